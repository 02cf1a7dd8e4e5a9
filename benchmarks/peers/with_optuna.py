"""Optuna's TPE over the compiler, its big moves, its other flags and a profile."""

import math
from contextlib import suppress

import optuna
from arena import BIG_MOVES, JOBS, Arena, Candidate, OutOfTime, expert_settings


def start(compiler: str, settings: dict[str, str], pgo: bool) -> dict[str, str | bool]:
    moves = {f"{compiler} {name}": flag for name, flag in settings.items()}
    return {"compiler": compiler, "pgo": pgo, "other flags": False, **moves}


def suggest(arena: Arena, trial: optuna.Trial) -> Candidate:
    compiler = str(trial.suggest_categorical("compiler", arena.compilers))
    space = BIG_MOVES[compiler]
    # Without this choice, hundreds of flags drawn at random would hide what the big moves gain.
    if trial.suggest_categorical("other flags", [False, True]):
        space = space | arena.spaces[compiler]
    flags = [
        str(trial.suggest_categorical(f"{compiler} {name}", choices))
        for name, choices in space.items()
    ]
    pgo = bool(trial.suggest_categorical("pgo", [False, True]))
    return Candidate(compiler, flags, pgo)


def search(arena: Arena) -> None:
    optuna.logging.set_verbosity(optuna.logging.ERROR)
    study = optuna.create_study(
        sampler=optuna.samplers.TPESampler(seed=arena.seed, constant_liar=True)
    )
    own = arena.compilers[0]
    study.enqueue_trial(start(own, dict.fromkeys(BIG_MOVES[own], ""), pgo=False))
    for compiler in arena.compilers:
        study.enqueue_trial(start(compiler, expert_settings(compiler), pgo=True))
    while True:
        trials = [study.ask() for _ in range(JOBS)]
        costs = arena.costs([suggest(arena, trial) for trial in trials])
        for trial, cost in zip(trials, costs, strict=True):
            study.tell(trial, math.log(cost))


if __name__ == "__main__":
    with suppress(OutOfTime):
        search(Arena())
