"""The long-lived process that runs entrants.

For each job it sends `(stage, value)` messages, from which the supervisor selects the timeout:
`prepare`, `warm-up`, `case`, `compiling` (true while Numba compiles), and finally `done`, or
`retire` if the worker must be replaced.
"""

import contextlib
import faulthandler
import gc
import os
import pickle
import random
import resource
import sys
import threading
import time
import traceback
from dataclasses import replace
from multiprocessing.connection import Connection
from pathlib import Path
from typing import Any

import numpy as np
from numba.core import event

from alignbench.cases import KindModule, Prediction, Probe
from alignbench.core.directories import get_cache_directory
from alignbench.core.errors import (
    AlignbenchError,
    InvalidPrediction,
    OutputLimitError,
    ProgramCrashError,
)
from alignbench.core.hashing import digest
from alignbench.core.numba_cache_lock import install_numba_cache_lock
from alignbench.core.result_schema import Status
from alignbench.plugin_api.computation_cache import ComputationCache
from alignbench.plugin_api.disk_cache import DiskCache
from alignbench.plugin_api.entrant_config import EntrantConfig
from alignbench.plugin_api.environments.target import pin_environment
from alignbench.plugin_api.registry import Registry
from alignbench.plugin_api.resident_processes import RESIDENT_PROCESSES, ResidentTarget
from alignbench.plugin_api.score_input import create_entrant_inputs
from alignbench.plugin_api.source_hash import compute_source_hash
from alignbench.runner.execution.audio_cache import AudioCache
from alignbench.runner.execution.memory_meter import PeakMemoryMeter
from alignbench.runner.execution.messages import EntrantReference, Job, Outcome, WorkerConfig
from alignbench.runner.execution.process_reaper import adopt_orphans
from alignbench.runner.execution.stray_processes import has_stray_processes

_STATUS_BY_ERROR_TYPE: dict[type[BaseException], Status] = {
    InvalidPrediction: "invalid",
    OutputLimitError: "output",
    MemoryError: "memory",
    ProgramCrashError: "crash",
    SystemExit: "crash",
}


class Worker(event.Listener):
    """The job loop. It listens to Numba's compiler lock to exclude compilation from timings."""

    def __init__(self, channel: Connection, worker_config: WorkerConfig) -> None:
        directories = [
            *(str(Path(file).parent) for file in worker_config.plugin_files),
            *worker_config.search_path,
        ]
        sys.path += [
            directory for directory in dict.fromkeys(directories) if directory not in sys.path
        ]
        self._channel, self._send_lock, self._pid = channel, threading.Lock(), os.getpid()
        self._registry = Registry.from_plugin_files(worker_config.plugin_files)
        temporary_cache = DiskCache(
            Path(os.environ.get("TMPDIR", "/tmp"), f"alignbench-{worker_config.run_id}")
        )
        cache = DiskCache(get_cache_directory()) if worker_config.use_cache else temporary_cache
        self._computation_cache = self._active_cache = ComputationCache(
            self._registry, cache, temporary_cache
        )
        self._audio_cache = AudioCache(self._computation_cache)
        self._loaded_configs: dict[str, tuple[EntrantConfig, KindModule]] = {}
        self._memory_meter = PeakMemoryMeter()
        self._compile_start_times: list[float] = []

    def serve_jobs(self) -> None:
        working_directory = Path.cwd()
        while True:
            outcome = self._handle_job(self._channel.recv())
            if os.getpid() != self._pid:  # an entrant forked, and the child process returned
                os._exit(0)
            os.chdir(working_directory)
            sys.stdout, sys.stderr = sys.__stdout__, sys.__stderr__
            must_exit = outcome.status == "memory" or has_stray_processes()
            self._send_message("retire" if must_exit else "done", outcome)

    def on_start(self, _: Any) -> None:
        self._compile_start_times.append(time.perf_counter())
        if len(self._compile_start_times) == 1:
            self._send_message("compiling", True)

    def on_end(self, _: Any) -> None:
        start_time = self._compile_start_times.pop()
        if not self._compile_start_times:
            if cost_record := self._active_cache.get_active_cost_record():
                cost_record.excluded_seconds += time.perf_counter() - start_time
            self._send_message("compiling", False)

    def _send_message(self, stage: str, value: Any = None) -> None:
        if os.getpid() == self._pid:
            with self._send_lock:
                self._channel.send((stage, value))

    def _handle_job(self, job: Job) -> Outcome:
        try:
            if job.entrant_reference.key not in self._loaded_configs:
                self._loaded_configs[job.entrant_reference.key] = config, kind = self._load_entrant(
                    job.entrant_reference
                )
                if job.warm_up:
                    self._run_warm_up(config, kind)
            with contextlib.ExitStack() as exit_stack:
                audio = [self._audio_cache.open(source, exit_stack) for source in job.input.audio]
                return self._run_case(replace(job, input=replace(job.input, audio=audio)))
        except BaseException as error:
            return _build_failure_outcome(error)

    def _load_entrant(
        self, entrant_reference: EntrantReference
    ) -> tuple[EntrantConfig, KindModule]:
        if isinstance(entrant_reference.entrant, bytes):
            entrant = pickle.loads(entrant_reference.entrant)
        else:
            entrant = self._registry.entrants[entrant_reference.entrant]
            entrant = pin_environment(entrant, entrant_reference.pins)
            if (worker_hash := compute_source_hash(entrant)) != entrant_reference.source_hash:
                raise AlignbenchError(
                    f"Source hash mismatch for entrant {entrant.name!r}: expected "
                    f"{entrant_reference.source_hash[:8]}, worker has {worker_hash[:8]}. Its code, "
                    "libraries or declared inputs differ from those that the run started with."
                )
        if isinstance(target := entrant.load(), ResidentTarget):
            target.start()
        return EntrantConfig(entrant, entrant_reference.params), self._registry.kinds[
            entrant_reference.kind
        ].load()

    def _run_warm_up(self, config: EntrantConfig, kind: KindModule) -> None:
        """Run a probe to trigger lazy imports and compilation. Errors are left to the cases."""
        probe: Probe = kind.probes()[0]
        self._active_cache = ComputationCache.create_in_memory(self._registry)
        inputs = create_entrant_inputs(probe.input.items, self._active_cache)
        self._send_message("warm-up")
        with contextlib.suppress(Exception, SystemExit):
            kind.predict(
                config,
                inputs,
                probe.input.prepare_for_entrant(config.entrant, probe.truth).data,
            )
        self._send_message("prepare")

    def _run_case(self, job: Job) -> Outcome:
        config, kind = self._loaded_configs[job.entrant_reference.key]
        self._active_cache = (
            ComputationCache.create_in_memory(self._registry)
            if job.recompute
            else self._computation_cache
        )
        inputs = create_entrant_inputs(job.input.items, self._active_cache)
        input_hash = digest(dict(job.input.data)) if job.recompute else ""
        random.seed(job.input.seed)
        np.random.seed(job.input.seed % 2**32)  # noqa: NPY002 - entrants may use the global RNG
        resident_pids = [resident.process.pid for resident in RESIDENT_PROCESSES.values()]
        self._send_message("case", self._memory_meter.reset_baseline(resident_pids))
        with self._active_cache.record_costs() as cost_record:
            start_time = time.perf_counter()
            try:
                prediction = kind.predict(
                    replace(config, seed=job.input.seed), inputs, job.input.data
                )
                outcome = Outcome(
                    "ok",
                    _convert_to_arrays(prediction),
                    code=cost_record.code_hashes,
                    cacheable=cost_record.cacheable,
                )
            except BaseException as error:
                outcome = _build_failure_outcome(error)
            seconds = cost_record.compute_total_seconds(time.perf_counter() - start_time)
        if job.recompute and input_hash != digest(dict(job.input.data)):
            outcome = Outcome("invalid", message="The entrant modified its input. Modify a copy.")
        peak_mib, resident_mib = self._memory_meter.measure_mib()
        return replace(outcome, seconds=seconds, peak_mib=peak_mib, resident_mib=resident_mib)


def _convert_to_arrays(prediction: Prediction) -> Prediction:
    arrays = {name: np.asarray(array) for name, array in prediction.items()}
    if any(array.dtype.hasobject for array in arrays.values()):
        raise InvalidPrediction("A prediction must be numeric or string arrays; got dtype=object.")
    return arrays


def _build_failure_outcome(error: BaseException) -> Outcome:
    """Return the outcome for `error`, with the harness frames removed from its traceback."""
    status: Status = next(
        (
            value
            for error_type, value in _STATUS_BY_ERROR_TYPE.items()
            if isinstance(error, error_type)
        ),
        "error",
    )
    prefix = "" if isinstance(error, AlignbenchError) else f"{type(error).__name__}: "
    harness_prefix = str(Path(__file__).parents[2]) + os.sep
    trace = traceback.TracebackException.from_exception(error)
    entrant_frames = [
        frame for frame in trace.stack if not frame.filename.startswith(harness_prefix)
    ]
    trace.stack = traceback.StackSummary.from_list(entrant_frames)
    log = "".join(trace.format()) if prefix or entrant_frames else ""
    is_refusal = isinstance(error, AlignbenchError) and status == "error"
    return Outcome(status, message=f"{prefix}{error}", log=log, is_refusal=is_refusal)


def _run_worker(descriptor: int) -> None:
    gc.set_threshold(20_000)  # importing Numba allocates many objects and little garbage
    faulthandler.enable(c_stack=False)  # a C stack would push the entrant's output out of the log
    adopt_orphans()
    with contextlib.suppress(ValueError, OSError):  # a case keeps one file open per recording
        hard_limit = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
        # The hard limit of macOS is infinite, which it can refuse as a soft limit.
        soft_limit = 10_240 if hard_limit == resource.RLIM_INFINITY else hard_limit
        resource.setrlimit(resource.RLIMIT_NOFILE, (soft_limit, hard_limit))
    install_numba_cache_lock()
    os.set_inheritable(descriptor, False)
    channel = Connection(descriptor)
    with contextlib.suppress(EOFError, ConnectionError):
        worker = Worker(channel, channel.recv())
        event.register("numba:compiler_lock", worker)
        worker.serve_jobs()


if __name__ == "__main__":
    _run_worker(int(sys.argv[1]))
