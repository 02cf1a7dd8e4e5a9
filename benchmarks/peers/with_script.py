"""What an expert would try: each compiler with -O3, the native instruction set, LTO and a profile."""

from contextlib import suppress

from arena import Arena, Candidate, OutOfTime, expert_settings


def search(arena: Arena) -> None:
    stacks = [
        Candidate(compiler, list(expert_settings(compiler).values()), pgo=True)
        for compiler in arena.compilers
    ]
    arena.costs([Candidate(arena.compilers[0]), *stacks])


if __name__ == "__main__":
    with suppress(OutOfTime):
        search(Arena())
