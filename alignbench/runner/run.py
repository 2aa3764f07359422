"""`alignbench.run`: evaluation of entrants on tasks."""

import logging
import math
import os
import shlex
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any

from alignbench.core.errors import AlignbenchError, InputError
from alignbench.core.result_schema import get_result_path
from alignbench.plugin_api.computation_cache import ComputationCache
from alignbench.plugin_api.entrant_config import EntrantConfig
from alignbench.plugin_api.environments.builder import EnvironmentBuildError
from alignbench.plugin_api.environments.target import get_resolution
from alignbench.plugin_api.registry import Registry
from alignbench.results.result import Result
from alignbench.runner.entrant_selection import Algorithm, Commands, select_entrants
from alignbench.runner.evaluation import Evaluation, RunOptions
from alignbench.runner.execution.local_executor import open_executor
from alignbench.runner.plan import build_plan, select_default_tasks, select_task
from alignbench.runner.prediction_store import write_prediction_archive
from alignbench.runner.provenance import build_command
from alignbench.runner.scheduler import generate_outcomes

MAX_THREAD_COUNT = 1024

type ProgressCallback = Callable[[str, int, int], None]
"""A callback that receives a description, the completed case count and the total case count."""


class ResultSaveError(AlignbenchError):
    """A result file could not be written. `results` holds all results of the finished run."""

    def __init__(self, error: OSError, output_directory: Path, results: list[Result]) -> None:
        super().__init__(f"Results could not be saved in {output_directory}: {error.strerror}.")
        self.results = results


def run(
    tasks: str | os.PathLike[str] | Sequence[str | os.PathLike[str]] = (),
    algorithms: Algorithm | Sequence[Algorithm] = (),
    *,
    data: str | os.PathLike[str] | None = None,
    settings: Mapping[str, Any] | None = None,
    plugins: str | os.PathLike[str] | Sequence[str | os.PathLike[str]] = (),
    commands: Commands | None = None,
    timeout: float | None = None,
    memory_mib: float | None = None,
    jobs: int | None = None,
    threads: int = 1,
    scheduler: str | None = None,
    out: str | os.PathLike[str] | None = None,
    save_predictions: bool = False,
    use_cache: bool = True,
    progress: ProgressCallback | None = None,
) -> list[Result]:
    """Evaluate entrants on tasks, as `alignbench run` does.

    Args:
        tasks: Task names or YAML files. By default pairwise, multiple and identification.
        algorithms: `NAME[:key=value,…]` or declared entrants. By default those of each task.
        data: A replacement dataset, as `NAME`, `NAME=PATH` or `PATH`.
        settings: Task keys to override, as with `--set`.
        plugins: Plugin files to load.
        commands: Command lines of external programs by entrant name, as with `--command`. A value
            may instead be a mapping with `command` and the other keys of a task file's program.
        timeout: The time limit per case in seconds. By default the task's.
        memory_mib: The resident memory limit per worker.
        jobs: The number of local workers. By default one per `threads` cores.
        threads: The thread limit of each worker's BLAS, OpenMP and Numba.
        scheduler: The address of a Dask scheduler to use instead of local workers.
        out: The output directory. If `None`, results are not saved.
        save_predictions: Whether to save the predictions next to each result.
        use_cache: If false, the shared cache is neither read nor written (`--no-cache`).
        progress: Called with a description and the completed and total case counts.

    Returns:
        One result per task and entrant configuration.

    Raises:
        InputError: An argument, task or dataset is invalid.
        ResultSaveError: The run finished, but a result could not be written to `out`.
    """
    for name, limit in {"timeout": timeout, "memory": memory_mib, "jobs": jobs}.items():
        if limit is not None and not 0 < limit < math.inf:
            raise InputError(f"{name}={limit} must be positive and finite.")
    if not isinstance(threads, int) or not 1 <= threads <= MAX_THREAD_COUNT:
        raise InputError(f"threads={threads!r} must be an integer from 1 to {MAX_THREAD_COUNT}.")
    registry = Registry.from_plugin_files(_convert_to_list(plugins))
    task_names = list(
        dict.fromkeys(
            task if isinstance(task, str) else Path(task) for task in _convert_to_list(tasks)
        )
    )
    data = data if data is None or isinstance(data, str) else Path(data)
    selections = [select_task(name, registry, data, settings) for name in task_names]
    selections = selections or select_default_tasks(registry, data, settings or {})
    configs = select_entrants(
        [selection.task for selection in selections],
        _convert_to_list(algorithms),
        commands or {},
        registry,
    )
    configs = _build_environments(configs, progress)
    output_directory = None if out is None else Path(out)

    # Cached features lower a case's memory, so a tighter memory limit requires recomputation.
    selections = [selection.apply_limits(timeout, memory_mib) for selection in selections]
    recompute = "memory_mib" in selections[0].limits
    options = RunOptions(os.urandom(8).hex(), timeout, memory_mib, use_cache, recompute, threads)
    limits = {
        "--timeout": timeout,
        "--memory": memory_mib,
        "--threads": threads if threads > 1 else None,
    }
    cache = ComputationCache.create_persistent(registry)
    evaluations: list[Evaluation] = []
    for selection, task_configs in zip(selections, configs, strict=True):
        if not task_configs:
            continue
        if progress:
            progress(f"{selection.task.name}: loading the dataset", 0, 0)
        try:
            plan = build_plan(selection, registry)
        except InputError as error:
            if task_names or not evaluations:
                raise
            logging.getLogger(__name__).warning(f"Skipped {error}")
            continue
        for config in task_configs:
            command = build_command(selection, config, commands or {}, registry, limits)
            evaluations.append(evaluation := Evaluation(plan, config, command, options, cache))
            if use_cache:
                evaluation.store_paths()
            # Predictions saved by an earlier run are replaced together with their result.
            if output_directory:
                result_path = get_result_path(plan.record, evaluation.record, output_directory)
                if save_predictions or result_path.with_suffix(".npz").exists():
                    evaluation.predictions = {}
    if output_directory:
        output_directory.mkdir(parents=True, exist_ok=True)

    case_count = sum(len(evaluation.plan.cases) for evaluation in evaluations)
    results: dict[Evaluation, Result] = {}
    save_error: OSError | None = None
    with open_executor(jobs, scheduler, threads) as executor:
        if progress:
            progress(_format_title(evaluations[0]), 0, case_count)
        for completed_count, (evaluation, case, outcome) in enumerate(
            generate_outcomes(evaluations, executor, use_cache=use_cache and not recompute), 1
        ):
            evaluation.add_outcome(case, outcome)
            if evaluation.is_complete:
                results[evaluation] = evaluation.build_result()
                _report_failures(evaluation, results[evaluation])
                if output_directory:
                    write_error = _save_result(results[evaluation], evaluation, output_directory)
                    save_error = write_error or save_error
            if progress:
                current = next((other for other in evaluations if other not in results), evaluation)
                progress(_format_title(current), completed_count, case_count)
    ordered_results = [results[evaluation] for evaluation in evaluations]
    if output_directory and save_error:
        raise ResultSaveError(save_error, output_directory, ordered_results)
    return ordered_results


def _build_environments(
    configs_by_task: list[list[EntrantConfig]], progress: ProgressCallback | None
) -> list[list[EntrantConfig]]:
    """Build each environment, and return the configurations without those whose build failed."""
    entrants = {
        config.entrant.name: config.entrant
        for configs in configs_by_task
        for config in configs
        if config.entrant.environment is not None
    }
    errors: dict[str, EnvironmentBuildError] = {}
    for name, entrant in entrants.items():
        if progress:
            progress(f"{name}: building its environment", 0, 0)
        try:
            get_resolution(entrant)
        except EnvironmentBuildError as error:
            errors[name] = error
    runnable = [
        [config for config in configs if config.entrant.name not in errors]
        for configs in configs_by_task
    ]
    if not any(runnable):
        raise EnvironmentBuildError("\n".join(map(str, errors.values())))
    for build_error in errors.values():
        logging.getLogger(__name__).warning(f"Skipped: {build_error}")
    return runnable


def _convert_to_list(value: Any) -> list[Any]:
    if isinstance(value, Sequence) and not isinstance(value, str):
        return list(value)
    return [value] if value else []


def _format_title(evaluation: Evaluation) -> str:
    return f"{evaluation.plan.task.name}: {evaluation.config.label}"


def _save_result(result: Result, evaluation: Evaluation, output_directory: Path) -> OSError | None:
    """Write `result` and any collected predictions. Return the error instead of raising it."""
    try:
        result.save(output_directory)
        if evaluation.predictions is not None:
            write_prediction_archive(result, evaluation.predictions, output_directory)
    except OSError as error:
        return error
    return None


def _report_failures(evaluation: Evaluation, result: Result) -> None:
    if failed_cases := [case for case in result.cases if case.status != "ok"]:
        logging.getLogger(__name__).warning(
            f"{_format_title(evaluation)}: {len(failed_cases)} of {len(result.cases)} cases "
            f"failed. First failure ({failed_cases[0].status}): "
            f"{failed_cases[0].message.rstrip('.')}. "
            f"`alignbench show {shlex.quote(evaluation.config.label)}` prints the logs."
        )
