"""Supervision of one worker process: enforcement of time, memory and output limits."""

import contextlib
import os
import selectors
import signal
import socket
import subprocess
import sys
import time
from dataclasses import replace
from multiprocessing.connection import Connection
from pathlib import Path

import psutil

from alignbench.core.result_schema import Status
from alignbench.runner.execution.memory_limit import get_default_memory_mib
from alignbench.runner.execution.messages import MAX_LOG_BYTES, Job, Outcome, WorkerConfig

_THREAD_VARIABLES = (
    *("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS", "BLIS_NUM_THREADS"),
    *("VECLIB_MAXIMUM_THREADS", "NUMEXPR_NUM_THREADS", "NUMBA_NUM_THREADS"),
    *("TF_NUM_INTRAOP_THREADS", "JULIA_NUM_THREADS", "RAYON_NUM_THREADS"),
)
_POLL_INTERVAL_SECONDS = 0.05
_DESCENDANT_POLL_INTERVAL_SECONDS = 0.25  # listing children reads the whole process table
_MIN_PREPARATION_TIMEOUT_SECONDS = 300  # for imports, rendering and compilation
_WARM_UP_EXTRA_SECONDS = 3
_LOG_TAIL_BYTES = 4000
_LOG_BUFFER_BYTES = 2**16  # a crash appends the list of extension modules, which is discarded


class Supervisor:
    """The owner of one worker, which runs one job at a time.

    After a crash or an aborted job, `is_alive` is false and the supervisor must be replaced.
    """

    def __init__(self, worker_config: WorkerConfig) -> None:
        self.worker_config, self.is_alive = worker_config, True
        self.stage = "prepare"
        supervisor_socket, worker_socket = socket.socketpair()
        python_command, descriptor = [sys.executable, "-P"], str(worker_socket.fileno())
        reaper_command = [
            *python_command,
            str(Path(__file__).with_name("process_reaper.py")),
            descriptor,
        ]
        with worker_socket:
            self._reaper = subprocess.Popen(
                [
                    *reaper_command,
                    *python_command,
                    "-u",
                    "-m",
                    "alignbench.runner.execution.worker",
                    descriptor,
                ],
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=subprocess.PIPE,
                pass_fds=[worker_socket.fileno()],
                start_new_session=True,
                env=os.environ
                | dict.fromkeys(_THREAD_VARIABLES, str(worker_config.thread_count))
                | {"PYTHONHASHSEED": "0", "MPLBACKEND": "agg"},
            )
        assert self._reaper.stdin and self._reaper.stdout and self._reaper.stderr
        self._control_pipe, self._status_pipe = self._reaper.stdin, self._reaper.stdout
        self._log_pipe = self._reaper.stderr
        os.set_blocking(self._log_pipe.fileno(), False)
        self._channel = Connection(supervisor_socket.detach())
        self._selector = selectors.PollSelector()
        self._selector.register(self._channel, selectors.EVENT_READ)
        self._selector.register(self._log_pipe, selectors.EVENT_READ)
        self._descendants: list[psutil.Process] = []
        self._log_tail, self._log_byte_count = b"", 0
        self._default_memory_mib = get_default_memory_mib()
        self._channel.send(worker_config)

    def run_job(self, job: Job) -> Outcome:
        """Run `job` and return its outcome, with the tail of the worker's log if it failed."""
        self.stage, self._log_tail, self._log_byte_count = "prepare", b"", 0
        self._stage_start_time = time.monotonic()
        try:
            self._channel.send(job)
            outcome = self._wait_for_outcome(job)
        except EOFError, OSError:
            outcome = self._abort_job("crash", "")
        if outcome.status == "ok":
            return outcome
        tail = self._log_tail.partition(b"\nExtension modules: ")[0][-_LOG_TAIL_BYTES:]
        log = tail.decode(errors="replace")
        if len(tail) == _LOG_TAIL_BYTES:  # a truncated path cannot be redacted
            first_line, newline, rest = log.partition("\n")
            log = first_line.rpartition("/")[2] + newline + rest
        return replace(outcome, log=log + outcome.log)

    def is_idle(self) -> bool:
        """Return false if the worker exited between two jobs, so that the next is not failed."""
        return all(key.fileobj is not self._channel for key, _ in self._selector.select(0))

    def interrupt(self) -> None:
        """Request termination of the worker and its descendants. Thread-safe."""
        with contextlib.suppress(OSError, ValueError):
            os.write(self._control_pipe.fileno(), b"x")

    def close(self) -> str:
        """Terminate the worker and its descendants, wait, and return the exit message."""
        self.interrupt()
        self.is_alive, status = False, int(self._status_pipe.read() or -signal.SIGKILL)
        self._reaper.wait()
        self._read_log()
        for file in self._channel, self._control_pipe, self._status_pipe, self._log_pipe:
            file.close()
        if status >= 0:
            return f"The worker exited with status {status}."
        return f"The worker was terminated by signal {-status} ({signal.strsignal(-status)})."

    def _wait_for_outcome(self, job: Job) -> Outcome:
        """Poll the worker until it returns an outcome or exceeds a limit of `job`.

        Numba compilation is excluded from each stage's time, up to the preparation timeout.
        """
        preparation_timeout_seconds = max(job.timeout_seconds, _MIN_PREPARATION_TIMEOUT_SECONDS)
        stage_timeouts = {
            "prepare": preparation_timeout_seconds,
            "warm-up": job.timeout_seconds + _WARM_UP_EXTRA_SECONDS,
            "case": job.timeout_seconds,
        }
        memory_mib = job.memory_mib or self._default_memory_mib
        last_poll_time = last_listing_time = self._stage_start_time
        compile_start_time, compile_seconds, children_mib = None, 0.0, 0.0
        metered_pids: list[int] = []  # the worker reports the memory of these itself
        while True:
            readable = [key.fileobj for key, _ in self._selector.select(_POLL_INTERVAL_SECONDS)]
            if self._log_pipe in readable:
                self._read_log()
            if self._log_byte_count > MAX_LOG_BYTES:
                return self._abort_job(
                    "output", f"Entrant output exceeded {MAX_LOG_BYTES // 2**20} MiB."
                )
            now = time.monotonic()
            if self._channel in readable:
                stage, value = self._channel.recv()
                if stage in ("done", "retire"):
                    return self._finalize_outcome(job, stage, value, children_mib, memory_mib)
                if stage == "compiling":
                    compile_seconds += now - (compile_start_time or now)
                    compile_start_time = now if value else None
                else:
                    self.stage, self._stage_start_time, compile_seconds, children_mib = (
                        stage,
                        now,
                        0.0,
                        0.0,
                    )
                    self._log_byte_count, metered_pids = 0, value or []
            excluded_seconds = min(
                compile_seconds + now - (compile_start_time or now), preparation_timeout_seconds
            )
            if now - self._stage_start_time - excluded_seconds > stage_timeouts[self.stage]:
                return self._abort_job("timeout", _describe_timeout(stage_timeouts[self.stage]))
            if now - last_poll_time >= _POLL_INTERVAL_SECONDS:
                if (
                    now - last_listing_time >= _DESCENDANT_POLL_INTERVAL_SECONDS
                    or not self._descendants
                ):
                    last_listing_time, self._descendants = now, self._list_descendants()
                last_poll_time, process_mib = (
                    now,
                    [_get_resident_mib(process) for process in self._descendants],
                )
                unmetered_mib = (
                    mib
                    for process, mib in zip(self._descendants[1:], process_mib[1:], strict=True)
                    if process.pid not in metered_pids
                )
                children_mib = max(children_mib, sum(unmetered_mib))
                if sum(process_mib) > memory_mib:
                    failure = self._abort_job(
                        "memory", _describe_memory_error(sum(process_mib), memory_mib)
                    )
                    return replace(failure, peak_mib=sum(process_mib))

    def _finalize_outcome(
        self, job: Job, stage: str, outcome: Outcome, children_mib: float, memory_mib: float
    ) -> Outcome:
        """Add the children's memory to `outcome` and apply the limits to its reported usage."""
        self._read_log()
        if stage == "retire":
            self.close()
        peak_mib, resident_mib = (
            outcome.peak_mib + children_mib,
            outcome.resident_mib + children_mib,
        )
        outcome = replace(outcome, peak_mib=peak_mib, resident_mib=resident_mib)
        if outcome.status == "ok" and resident_mib > memory_mib:
            message = _describe_memory_error(resident_mib, memory_mib)
            return replace(outcome, status="memory", prediction=None, message=message)
        if outcome.status == "ok" and outcome.seconds > job.timeout_seconds:
            # `seconds` includes the original cost of cached features; the wall clock does not.
            message = _describe_timeout(job.timeout_seconds)
            return replace(outcome, status="timeout", prediction=None, message=message)
        return outcome

    def _abort_job(self, status: Status, message: str) -> Outcome:
        """Terminate the worker and return a failure. An empty `message` gives the exit message."""
        seconds = time.monotonic() - self._stage_start_time if self.stage == "case" else 0.0
        exit_message = self.close()
        return Outcome(status, seconds=seconds, message=message or exit_message)

    def _read_log(self) -> None:
        with contextlib.suppress(BlockingIOError):
            chunk = os.read(self._log_pipe.fileno(), 2**20)
            self._log_tail, self._log_byte_count = (
                (self._log_tail + chunk)[-_LOG_BUFFER_BYTES:],
                self._log_byte_count + len(chunk),
            )

    def _list_descendants(self) -> list[psutil.Process]:
        try:
            return psutil.Process(self._reaper.pid).children(recursive=True)
        except psutil.NoSuchProcess:
            return []


def _get_resident_mib(process: psutil.Process) -> float:
    try:
        return process.memory_info().rss / 2**20
    except psutil.Error:
        return 0.0


def _describe_timeout(timeout_seconds: float) -> str:
    return f"Case exceeded timeout_seconds={timeout_seconds:g}."


def _describe_memory_error(resident_mib: float, memory_mib: float) -> str:
    return f"Worker RSS {resident_mib:.0f} MiB exceeded memory_mib={memory_mib:g}."
