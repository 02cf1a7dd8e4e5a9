"""OpenTuner's default bandit of techniques, through its ask and tell interface."""

import random
from contextlib import suppress

import numpy as np
import opentuner  # type: ignore[import-untyped]
from arena import BIG_MOVES, JOBS, Arena, Candidate, OutOfTime, expert_settings
from opentuner.api import TuningRunManager  # type: ignore[import-untyped]
from opentuner.measurement.interface import DefaultMeasurementInterface  # type: ignore[import-untyped]


def search(arena: Arena) -> None:
    random.seed(arena.seed)
    np.random.seed(arena.seed)
    compiler = arena.compilers[0]
    space = arena.spaces[compiler] | BIG_MOVES[compiler]
    manipulator = opentuner.ConfigurationManipulator()
    for name, flags in space.items():
        manipulator.add_parameter(opentuner.EnumParameter(name, flags))
    arguments = opentuner.default_argparser().parse_args(
        ["--database=sqlite://", f"--parallelism={JOBS}", "--no-dups", "--quiet"]
    )
    interface = DefaultMeasurementInterface(
        args=arguments,
        manipulator=manipulator,
        project_name="peers",
        program_name="program",
        program_version="1",
    )
    own = dict.fromkeys(space, "")
    # It takes its seeds from the end of the list.
    interface.seed_configurations = lambda: [own | expert_settings(compiler), own]
    tuner = TuningRunManager(interface, arguments)
    while True:
        wanted = tuner.get_desired_results()
        batch = [
            Candidate(compiler, list(each.configuration.data.values()))
            for each in wanted
        ]
        for each, cost in zip(wanted, arena.costs(batch), strict=True):
            tuner.report_result(each, opentuner.Result(time=cost))


if __name__ == "__main__":
    with suppress(OutOfTime):
        search(Arena())
