"""What every peer shares: the options, parallel builds, the output check and the clock.

A driver reads a task as JSON on stdin. Each time it has a new best it prints a line of JSON.
"""

import json
import math
import os
import signal
import statistics
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path

BUILD = Path(__file__).with_name("build")
JOBS = len(os.sched_getaffinity(0))
# A range of numbers is offered as this many values, evenly spaced in their logarithm.
RANGE_VALUES = 6
# A run that looks like a new best is repeated, so that luck seldom leads.
RUNS_OF_A_LEADER = 3
# A run is stopped at this many times the best one's time, which is then its cost.
SLOWEST = 3.0

# By option, the flags that it may be set to. The first is none, which leaves it as the build has it.
Space = dict[str, list[str]]

# By compiler, the options that usually win. An expert would take each one's last flag.
BIG_MOVES: dict[str, Space] = {
    "gcc": {
        "-O": ["", "-O2", "-O3"],
        "-march": ["", "-march=native"],
        "-flto": ["", "-flto=auto"],
    },
    "clang-19": {
        "-O": ["", "-O2", "-O3"],
        "-march": ["", "-march=native"],
        "-flto": ["", "-flto=thin", "-flto"],
    },
    "rustc": {
        "-Copt-level": ["", "-Copt-level=2", "-Copt-level=3"],
        "-Ctarget-cpu": ["", "-Ctarget-cpu=native"],
        "-Clto": ["", "-Clto=thin", "-Clto=fat"],
        "-Ccodegen-units": ["", "-Ccodegen-units=1"],
    },
}

# glibc's settings, which flagtune tries too. Each is one or more entries of GLIBC_TUNABLES.
MEMORY: dict[str, str] = {
    "huge pages": "glibc.malloc.hugetlb=1",
    "thresholds": "glibc.malloc.mmap_threshold=33554432"
    ":glibc.malloc.trim_threshold=268435456:glibc.malloc.top_pad=16777216",
    "cache": "glibc.malloc.tcache_count=4096",
}

# By compiler, the link options that give nothing up.
LINK: dict[str, list[str]] = {
    "gcc": ["-fno-plt"],
    "clang-19": ["-fno-plt"],
    "rustc": [],
}


@dataclass
class Candidate:
    compiler: str
    flags: list[str] = field(default_factory=list)
    pgo: bool = False
    tunables: str = ""


class OutOfTime(Exception):
    """The budget is spent."""


def expert_settings(compiler: str) -> dict[str, str]:
    return {name: flags[-1] for name, flags in BIG_MOVES[compiler].items()}


def spellings(value: str) -> list[str]:
    """The flags for one value of `flagtune space`, which may be a range such as `name=8..800`."""
    name, _, setting = value.rpartition("=")
    if ".." not in setting:
        return [value]
    low, high = (int(end) for end in setting.split(".."))
    steps = (step / (RANGE_VALUES - 1) for step in range(RANGE_VALUES))
    numbers = {low - 1 + round((high - low + 1) ** step) for step in steps}
    return [f"{name}={number}" for number in sorted(numbers)]


def finish(command: list[str], folder: str, seconds: float) -> bytes | None:
    """The output of a command that succeeds in time."""
    with subprocess.Popen(
        command,
        cwd=folder,
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.DEVNULL,
        start_new_session=True,
    ) as process:
        try:
            output, _ = process.communicate(timeout=seconds)
        except subprocess.TimeoutExpired:
            with suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)
            return None
        return output if process.returncode == 0 else None


class Arena:
    """The clock starts here, so a peer is not charged for loading its libraries."""

    def __init__(self) -> None:
        task = json.load(sys.stdin)
        self.seed: int = task["seed"]
        # The first is the one that the program's own build uses.
        self.compilers: list[str] = task["compilers"]
        # By compiler, all of its options but the big moves.
        self.spaces: dict[str, Space] = {
            compiler: {
                option["name"]: [
                    "",
                    *(flag for value in option["values"] for flag in spellings(value)),
                ]
                for option in space["options"]
                if option["name"] not in BIG_MOVES[compiler]
            }
            for compiler, space in zip(self.compilers, task["spaces"], strict=True)
        }
        self._budget: float = task["budget"]
        self._started = time.perf_counter()
        self._expected: bytes | None = None
        self._best = math.inf
        # What each folder holds, so that other memory settings need no build.
        self._built: dict[str, Candidate] = {}

    def costs(self, candidates: list[Candidate]) -> list[float]:
        """Builds them together and times each alone. The very first sets the expected output."""
        with ThreadPoolExecutor(JOBS) as pool:
            folders = list(pool.map(self._build, range(len(candidates)), candidates))
        return [self._cost(*pair) for pair in zip(candidates, folders, strict=True)]

    def _left(self) -> float:
        left = self._budget - (time.perf_counter() - self._started)
        if left <= 0:
            raise OutOfTime
        return left

    def _build(self, slot: int, candidate: Candidate) -> str | None:
        folder, kind = f"candidate{slot}", "pgo" if candidate.pgo else "plain"
        wanted = replace(candidate, tunables="")
        if self._built.pop(folder, None) != wanted:
            flags = " ".join(candidate.flags).split()
            command = [str(BUILD), folder, candidate.compiler, kind, *flags]
            if finish(command, ".", self._left()) is None:
                return None
        self._built[folder] = wanted
        return folder

    def _time(self, candidate: Candidate, folder: str) -> float:
        limit = min(self._left(), SLOWEST * self._best)
        started = time.perf_counter()
        setting = f"GLIBC_TUNABLES={candidate.tunables}"
        output = finish(["env", setting, "sh", "-c", os.environ["RUN"]], folder, limit)
        seconds = time.perf_counter() - started
        if self._expected is None:
            self._expected = output
        return (
            seconds
            if output is not None and output == self._expected
            else SLOWEST * self._best
        )

    def _cost(self, candidate: Candidate, folder: str | None) -> float:
        self._left()
        if folder is None:
            print(f"a build with {candidate.compiler} failed", file=sys.stderr)
            return SLOWEST * self._best
        times = [self._time(candidate, folder)]
        while min(times) < self._best and len(times) < RUNS_OF_A_LEADER:
            times.append(self._time(candidate, folder))
        cost = statistics.median(times)
        if cost < self._best:
            self._best = cost
            print(json.dumps(asdict(candidate)), flush=True)
        return cost
