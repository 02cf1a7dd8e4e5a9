"""Optuna's TPE over the compiler, its big moves, its other flags, a profile and memory settings."""

import math
from contextlib import suppress

import optuna
from arena import (
    BIG_MOVES,
    JOBS,
    LINK,
    MEMORY,
    Arena,
    Candidate,
    OutOfTime,
    expert_settings,
)


def start(
    compiler: str, settings: dict[str, str], is_stack: bool
) -> dict[str, str | bool]:
    moves = {f"{compiler} {name}": flag for name, flag in settings.items()}
    switches = dict.fromkeys(["pgo", "link", *MEMORY], is_stack)
    return {"compiler": compiler, "other flags": False, **switches, **moves}


def is_on(trial: optuna.Trial, name: str) -> bool:
    return bool(trial.suggest_categorical(name, [False, True]))


def suggest(arena: Arena, trial: optuna.Trial) -> Candidate:
    compiler = str(trial.suggest_categorical("compiler", arena.compilers))
    space = BIG_MOVES[compiler]
    # Without this choice, hundreds of flags drawn at random would hide what the big moves gain.
    if is_on(trial, "other flags"):
        space = space | arena.spaces[compiler]
    flags = [
        str(trial.suggest_categorical(f"{compiler} {name}", choices))
        for name, choices in space.items()
    ]
    flags += LINK[compiler] if is_on(trial, "link") else []
    tunables = ":".join(it for name, it in MEMORY.items() if is_on(trial, name))
    return Candidate(compiler, flags, is_on(trial, "pgo"), tunables)


def search(arena: Arena) -> None:
    optuna.logging.set_verbosity(optuna.logging.ERROR)
    study = optuna.create_study(
        sampler=optuna.samplers.TPESampler(seed=arena.seed, constant_liar=True)
    )
    own = arena.compilers[0]
    study.enqueue_trial(start(own, dict.fromkeys(BIG_MOVES[own], ""), is_stack=False))
    for compiler in arena.compilers:
        study.enqueue_trial(start(compiler, expert_settings(compiler), is_stack=True))
    while True:
        trials = [study.ask() for _ in range(JOBS)]
        costs = arena.costs([suggest(arena, trial) for trial in trials])
        for trial, cost in zip(trials, costs, strict=True):
            study.tell(trial, math.log(cost))


if __name__ == "__main__":
    with suppress(OutOfTime):
        search(Arena())
