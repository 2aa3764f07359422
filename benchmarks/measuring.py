"""Timing and memory measurement for the benchmarks."""

import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass


@dataclass(frozen=True)
class Measurement:
    """One row of a report: a job's time on one input, optionally beside a peer's."""

    job: str
    size: str
    seconds: float
    peer: str = ""
    peer_seconds: float | None = None
    peak_mib: float | None = None
    note: str = ""


def measure_min_seconds(
    function: Callable[[], object], repeats: int = 3, clock: Callable[[], float] = time.perf_counter
) -> float:
    """Return the minimum time of `repeats` calls. Warm up a function that compiles first."""
    durations = []
    for _ in range(repeats):
        start_seconds = clock()
        function()
        durations.append(clock() - start_seconds)
    return min(durations)


def measure_cpu_seconds(function: Callable[[], object], repeats: int = 3) -> float:
    """Return the minimum CPU time of a single-threaded call, which load affects less."""
    return measure_min_seconds(function, repeats, time.process_time)


# A child's peak memory starts from its parent's, so a small process launches the measured one.
_LAUNCHER = """
import os, subprocess, sys, time
started = time.perf_counter()
child = subprocess.Popen(sys.argv[1:], stdout=subprocess.DEVNULL)
_, status, usage = os.wait4(child.pid, 0)
print(time.perf_counter() - started, usage.ru_maxrss)
sys.exit(os.waitstatus_to_exitcode(status))
"""


def measure_subprocess(
    argv: Sequence[object], env: Mapping[str, str] | None = None
) -> tuple[float, float]:
    """Run `argv` and return its wall time in seconds and its largest process's peak RSS in MiB.

    `env` is added to this process's environment.
    """
    with tempfile.TemporaryFile() as log:
        process = subprocess.run(
            [sys.executable, "-S", "-c", _LAUNCHER, *map(str, argv)],
            env={**os.environ, **(env or {})},
            stdout=subprocess.PIPE,
            stderr=log,
        )
        if process.returncode:
            log.seek(0)
            raise RuntimeError(f"{argv} failed:\n{log.read().decode(errors='replace')[-2000:]}")
    seconds, peak_rss = map(float, process.stdout.split())
    return seconds, peak_rss / (2**20 if sys.platform == "darwin" else 2**10)
