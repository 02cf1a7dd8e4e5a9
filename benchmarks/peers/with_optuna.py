"""Optuna's TPE. With `levers` it also gets flagtune's levers, the other compiler and profiles."""

import math
import sys
from contextlib import suppress

import optuna
from arena import JOBS, Arena, Candidate, OutOfTime

Start = dict[str, str | bool]


def lever_starts(arena: Arena) -> list[Start]:
    """Each compiler's first lever: alone, with a profile, and with LTO too. Then the other levers."""

    def start(compiler: str, levers: set[str], pgo: bool = False) -> Start:
        options: Start = {f"{compiler} {name}": "" for name in arena.spaces[compiler]}
        pulled: Start = {
            f"{compiler} lever {lever}": lever in levers
            for lever in arena.levers[compiler]
        }
        return options | pulled | {"compiler": compiler, "pgo": pgo}

    each = arena.levers.items()
    first = [
        start(compiler, {levers[0]}, pgo)
        for pgo in (False, True)
        for compiler, levers in each
    ]
    with_lto = [
        start(compiler, {levers[0], levers[-1]}, True) for compiler, levers in each
    ]
    ranks = range(1, max(map(len, arena.levers.values())))
    rest = [
        start(compiler, {levers[0], levers[at]})
        for at in ranks
        for compiler, levers in each
        if at < len(levers)
    ]
    return [start(arena.compiler, set()), *first, *with_lto, *rest]


def suggest(arena: Arena, trial: optuna.Trial, has_levers: bool) -> Candidate:
    compiler = str(trial.suggest_categorical("compiler", list(arena.spaces)))
    options = arena.spaces[compiler].items()
    candidate = Candidate(
        compiler,
        [
            str(trial.suggest_categorical(f"{compiler} {name}", it))
            for name, it in options
        ],
    )
    if has_levers:
        levers = arena.levers[compiler]
        candidate.flags += [
            it
            for it in levers
            if trial.suggest_categorical(f"{compiler} lever {it}", [False, True])
        ]
        candidate.pgo = bool(trial.suggest_categorical("pgo", [False, True]))
    return candidate


def search(arena: Arena, has_levers: bool) -> None:
    optuna.logging.set_verbosity(optuna.logging.ERROR)
    study = optuna.create_study(
        sampler=optuna.samplers.TPESampler(seed=arena.seed, constant_liar=True)
    )
    plain: list[Start] = [
        {f"{arena.compiler} {name}": flag for name, flag in it.items()}
        for it in arena.starts()
    ]
    for start in lever_starts(arena) if has_levers else plain:
        study.enqueue_trial(start)
    while True:
        trials = [study.ask() for _ in range(JOBS)]
        costs = arena.costs([suggest(arena, trial, has_levers) for trial in trials])
        for trial, cost in zip(trials, costs, strict=True):
            study.tell(trial, math.log(cost))


if __name__ == "__main__":
    with suppress(OutOfTime):
        search(Arena(), sys.argv[1:] == ["levers"])
