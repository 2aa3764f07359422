"""An entrant's failure is isolated to its case, and its child processes are terminated."""

import os
import signal
import subprocess
import sys
import time

import psutil
import pytest

import alignbench

RUN_OPTIONS = {"data": "toy", "settings": {"max_recordings": 3, "pieces": ["*0"]}}

# Each failure is triggered only by the pair of the 10 s and 12 s recordings.
FAILING_ENTRANT_SOURCE = """
import ctypes, os, subprocess, sys, time

@alignbench.entrant("failing", kind="pairwise")
def align_or_fail(recordings):
    if [r.duration for r in recordings] == [10, 12]:
        print("about to fail")
        {statement}
    return line(recordings)
"""

FAILURES = {
    "exception": ("1 / 0", "error", "ZeroDivisionError"),
    "interrupt": ("raise KeyboardInterrupt", "error", "KeyboardInterrupt"),
    "exit": ("sys.exit(3)", "crash", "SystemExit: 3"),
    "hard exit": ("os._exit(0)", "crash", "status 0"),
    "segfault": ("import scipy.signal; ctypes.string_at(0)", "crash", "signal 11"),
    "hang holding the GIL": ("ctypes.PyDLL(None).sleep(600)", "timeout", "timeout_seconds=3"),
    "memory limit": (
        "[np.ones(2**22) for _ in range(60)], time.sleep(9)",
        "memory",
        "memory_mib=600",
    ),
    "allocation failure": ("np.ones(2**50)", "memory", "MemoryError"),
    "output limit": ("[print('x' * 2**16) for _ in iter(int, 1)]", "output", "10 MiB"),
    "wrong shape": ("return np.zeros((2, 5))", "invalid", "Transpose"),
    "returns None": ("return None", "invalid", "None"),
    "decreasing times": ("return line(recordings)[::-1]", "invalid", "out of order"),
    "frames": ("return line(recordings) * 50", "invalid", "not frames"),
}


@pytest.mark.parametrize("statement, status, expected_message", FAILURES.values(), ids=FAILURES)
def test_entrant_failure_affects_one_case(plugin, statement, status, expected_message):
    plugin_file = plugin(FAILING_ENTRANT_SOURCE.format(statement=statement))
    failing, baseline = alignbench.run(
        "pairwise",
        ["failing", "line"],
        plugins=plugin_file,
        timeout=3 if status == "timeout" else 60,
        memory_mib=600,
        jobs=1,
        **RUN_OPTIONS,
    )
    assert [case.status for case in failing.cases] == [status, "ok", "ok"]
    assert expected_message in failing.cases[0].message
    assert ("xxx" if status == "output" else "about to fail") in failing.cases[0].log
    assert failing.metrics["within_10ms"] == failing.metrics["coverage"] == pytest.approx(2 / 3)
    assert baseline.status == {"ok": 3}
    assert baseline.metrics["within_10ms"] == 1


def test_traceback_has_line_number_without_directory(plugin, working_directory):
    plugin_file = plugin(FAILING_ENTRANT_SOURCE.format(statement="open(__file__ + '.weights')"))
    (result,) = alignbench.run(
        "pairwise", "failing", plugins=plugin_file, jobs=1, out="out", **RUN_OPTIONS
    )
    assert 'File "mine.py", line' in result.cases[0].log
    assert str(working_directory) not in result.get_path(working_directory / "out").read_text()


def test_timeout_excludes_compilation_and_stops_compiled_loop(plugin):
    source = """
        import numba

        @numba.njit
        def loop_if_positive(x):
            while x > 0:
                x = x * 0.5 + 1
            return x

        @alignbench.entrant("looping", kind="pairwise")
        def align_with_loop(recordings):
            if recordings[0].duration >= 10:
                loop_if_positive(float(recordings[0].duration == 12))
            return line(recordings)
    """
    (result,) = alignbench.run(
        "pairwise", "looping", plugins=plugin(source), timeout=1, jobs=1, **RUN_OPTIONS
    )
    assert [case.status for case in result.cases] == ["ok", "ok", "timeout"]


def test_warm_up_crash_does_not_fail_cases(plugin):
    source = """
        import os

        @alignbench.entrant("exiting", kind="pairwise")
        def align_or_exit(recordings):
            return line(recordings) if recordings[0].sound().rate == RATE else os._exit(1)
    """
    (result,) = alignbench.run("pairwise", "exiting", plugins=plugin(source), jobs=1, **RUN_OPTIONS)
    assert result.status == {"ok": 3}


def test_workers_isolate_entrants_of_different_packages(plugin):
    source = """
        @alignbench.entrant("patching", kind="pairwise")
        def align_and_patch(recordings):
            type(recordings[0]).duration = 1.0
            return line(recordings)
    """
    _, baseline = alignbench.run(
        "pairwise", ["patching", "stretch"], plugins=plugin(source), jobs=1, **RUN_OPTIONS
    )
    assert baseline.metrics["within_10ms"] == 1


SPAWNING_ENTRANT_SOURCE = """
import os, subprocess, time

@alignbench.entrant("parent", kind="pairwise")
def align_and_spawn(recordings, hang=False):
    if recordings[0].duration >= 10:
        for pid in open("pids").read().split():
            assert not os.path.exists(f"/proc/{pid}"), "a child outlived its case"
        children = [subprocess.Popen(["sleep", "600"], start_new_session=s) for s in (False, True)]
        with open("pids", "a") as file:
            print(os.getpid(), *(child.pid for child in children), file=file)
        while hang:
            import ctypes; ctypes.PyDLL(None).sleep(600)
    return line(recordings)
"""


def wait_until(condition):
    deadline = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.05)


def get_live_pids(scratch):
    return [
        pid for pid in map(int, (scratch / "pids").read_text().split()) if psutil.pid_exists(pid)
    ]


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux lets a process adopt orphans")
class TestChildProcesses:
    def test_children_are_killed_after_each_case(self, plugin, working_directory):
        (working_directory / "pids").touch()
        (result,) = alignbench.run(
            "pairwise", "parent", plugins=plugin(SPAWNING_ENTRANT_SOURCE), jobs=1, **RUN_OPTIONS
        )
        assert result.status == {"ok": 3}
        assert not get_live_pids(working_directory)

    @pytest.mark.parametrize("signal_number", [signal.SIGINT, signal.SIGKILL])
    def test_children_are_killed_when_run_terminates(
        self, plugin, working_directory, signal_number
    ):
        (working_directory / "pids").touch()
        command = ["run", "pairwise", "--data", "toy", "-j1", "-a", "parent:hang=true"]
        with subprocess.Popen(
            [
                sys.executable,
                "-m",
                "alignbench",
                *command,
                "--plugin",
                plugin(SPAWNING_ENTRANT_SOURCE),
            ],
            stderr=subprocess.PIPE,
            preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
        ) as process:
            wait_until(lambda: len(get_live_pids(working_directory)) == 3)
            os.kill(process.pid, signal_number)
            assert b"Traceback" not in process.communicate(timeout=60)[1]
        assert process.returncode != 0
        wait_until(lambda: not get_live_pids(working_directory))
