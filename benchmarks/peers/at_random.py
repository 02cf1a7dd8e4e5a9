"""Random search. Each candidate changes a random share of the options, so that some are mild."""

import random
from contextlib import suppress

from arena import JOBS, Arena, Candidate, OutOfTime


def search(arena: Arena) -> None:
    chance = random.Random(arena.seed)
    space, batch = arena.spaces[arena.compiler], arena.starts()
    native = batch[-1]

    def draw() -> dict[str, str]:
        share = len(space) ** -chance.random()
        return native | {
            name: chance.choice(flags)
            for name, flags in space.items()
            if chance.random() < share
        }

    while True:
        arena.costs(
            [Candidate(arena.compiler, list(settings.values())) for settings in batch]
        )
        batch = [draw() for _ in range(JOBS)]


if __name__ == "__main__":
    with suppress(OutOfTime):
        search(Arena())
