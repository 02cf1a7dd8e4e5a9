"""The script with link options, and then each of its builds with all of glibc's memory settings."""

from contextlib import suppress
from dataclasses import replace

from arena import LINK, MEMORY, Arena, Candidate, OutOfTime, expert_settings


def search(arena: Arena) -> None:
    stacks = [
        Candidate(it, [*expert_settings(it).values(), *LINK[it]], pgo=True)
        for it in arena.compilers
    ]
    builds = [Candidate(arena.compilers[0]), *stacks]
    arena.costs(builds)
    arena.costs([replace(it, tunables=":".join(MEMORY.values())) for it in builds])


if __name__ == "__main__":
    with suppress(OutOfTime):
        search(Arena())
