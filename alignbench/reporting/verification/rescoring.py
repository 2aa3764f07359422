"""Result checks that need the dataset: planned cases, predictions and a rerun."""

import logging
import os
import random
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from alignbench.cases import Case, Prediction
from alignbench.core.concurrency import get_cpu_count
from alignbench.core.errors import AlignbenchError, MissingDataError
from alignbench.plugin_api.computation_cache import ComputationCache
from alignbench.plugin_api.entrant_config import EntrantConfig, describe_missing_libraries
from alignbench.plugin_api.environments.builder import EnvironmentBuildError
from alignbench.plugin_api.environments.target import EnvironmentTarget
from alignbench.plugin_api.file_parameters import hash_file_parameters, restore_file_parameters
from alignbench.plugin_api.libraries import get_library_version
from alignbench.plugin_api.source_hash import compute_code_hash
from alignbench.reporting.verification.consistency import (
    CheckUnavailableError,
    describe_differences,
)
from alignbench.reporting.verification.context import VerificationContext
from alignbench.reporting.verification.declarations import pin_recorded_environment
from alignbench.reporting.verification.drift import ROUNDING_TOLERANCE, check_drift, compare_fields
from alignbench.reporting.verification.recomputation import recompute_scores
from alignbench.results.result import Result
from alignbench.runner.entrant_selection import build_program_entrant
from alignbench.runner.evaluation import Evaluation, RunOptions
from alignbench.runner.execution.local_executor import open_executor
from alignbench.runner.execution.memory_limit import get_default_memory_mib
from alignbench.runner.execution.messages import Outcome
from alignbench.runner.path_store import restore_paths
from alignbench.runner.plan import Plan
from alignbench.runner.provenance import describe_machine
from alignbench.runner.scheduler import generate_outcomes

_EXTENDED_SAMPLE_SIZE = 50
# A case that exceeded a limit on one machine may use this fraction of it on another.
_MIN_LIMIT_FRACTION = 0.1

_FINGERPRINT_COMPONENTS = {
    "sources_hash": "source files",
    "case_ids_hash": "cases",
    "versions": "versions of the kind, metrics or effects",
    "dataset": "dataset",
}


def check_data(result: Result, context: VerificationContext) -> Iterator[str]:
    """Check that the task, planned again from the data, has the same fingerprint and cases."""
    record = result.task
    if record.kind not in context.registry.kinds:
        raise CheckUnavailableError(f"The task kind {record.kind} is not installed.")
    if record.dataset.name not in context.registry.datasets:
        raise CheckUnavailableError(f"The dataset {record.dataset.name} is not installed.")
    needs_data_option = (
        "--data" in result.provenance.command and not record.standard and not context.data
    )
    hint = "The result was run with --data; pass the same --data to verify."
    try:
        plan = context.get_plan(result)
    except AlignbenchError as error:
        if needs_data_option or isinstance(error, MissingDataError):
            raise CheckUnavailableError(hint if needs_data_option else str(error)) from None
        raise
    if plan.record.fingerprint != record.fingerprint:
        if needs_data_option:
            raise CheckUnavailableError(hint)
        components = [
            description
            for key, description in _FINGERPRINT_COMPONENTS.items()
            if getattr(record, key) != getattr(plan.record, key)
        ]
        yield (
            f"On this machine's data the task has the fingerprint {plan.record.fingerprint[:8]}, "
            f"not {record.fingerprint[:8]}. "
            f"What differs: {', '.join(components) or 'its definition'}."
        )
        return
    source = "the task has"
    transferred = record.dataset.transferred, plan.record.dataset.transferred
    yield from describe_differences("task.dataset.transferred", *transferred, source)
    planned = {case.id: case for case in plan.cases}
    for case in result.cases:
        for key in ("piece", "recordings", "condition"):
            values = getattr(case, key), getattr(planned[case.id], key)
            yield from describe_differences(f"Case {case.id}: {key}", *values, source)
    failed = {case.id: None for case in result.cases if case.status != "ok"}
    yield from _compare_scores_exactly(result, plan, failed, "a failed case scores")


def check_predictions(
    result: Result, context: VerificationContext, locations: Sequence[Path]
) -> Iterator[str]:
    """Check the recorded scores against those of the saved or cached predictions."""
    plan = context.get_plan(result)
    case_predictions, is_saved = context.get_predictions(result, locations)
    predictions: dict[str, Prediction | None] = {
        case.id: None for case in result.cases if case.status != "ok"
    }
    if is_saved:
        missing = (
            case.id
            for case in result.cases
            if case.id not in case_predictions and case.id not in predictions
        )
        yield from (f"Case {name} is not among the saved predictions." for name in missing)
    elif not case_predictions:
        raise CheckUnavailableError(
            "Predictions are neither saved with the result (--save-predictions) nor in the cache."
        )
    predictions |= case_predictions
    if is_saved or _is_same_environment(result):
        yield from _compare_scores_exactly(result, plan, predictions, "its prediction gives")
    else:
        for comparison in compare_fields(result, plan, case_predictions):
            yield from check_drift(comparison, "this machine's cached prediction gives")
    if not is_saved and (missing_count := len(result.cases) - len(predictions)):
        raise CheckUnavailableError(
            f"{missing_count} of {len(result.cases)} predictions are not in the cache."
        )


def check_rerun(
    result: Result, context: VerificationContext, count: int, jobs: int | None
) -> Iterator[str]:
    """Rerun a random sample of cases and check their recorded statuses and scores.

    The sample has up to `count` successful and `count` failed cases. Only a registered entrant
    or the caller's command runs, never a command recorded in the result file.
    """
    plan, entrant_config = context.get_plan(result), _build_entrant_config(result, context)
    is_same_build = _rebuild_environment(entrant_config)
    thread_count = min(max(result.provenance.threads, 1), get_cpu_count())
    run_options = RunOptions(
        os.urandom(8).hex(), None, None, recompute=True, thread_count=thread_count
    )
    is_same_build &= thread_count == result.provenance.threads
    statuses = {case.id: case.status for case in result.cases}
    shuffled = random.SystemRandom().sample(plan.cases, len(plan.cases))
    succeeded = [case for case in shuffled if statuses[case.id] == "ok"]
    failed = [case for case in shuffled if statuses[case.id] != "ok"]
    case_predictions: dict[str, Prediction] = {}

    def run_cases(cases: Sequence[Case]) -> Iterator[str]:
        evaluation = Evaluation(
            replace(plan, cases=cases),
            entrant_config,
            (),
            run_options,
            ComputationCache.create_persistent(plan.registry),
        )
        with open_executor(jobs, None, thread_count) as executor:
            finished_cases = list(generate_outcomes([evaluation], executor, use_cache=False))
        for _, case, outcome in finished_cases:
            status = statuses[case.id]
            if status == "ok" and outcome.prediction is not None:
                case_predictions[case.id] = outcome.prediction
            elif status == "ok":
                yield f"Case {case.id} fails here ({outcome.status}): {outcome.message}"
            elif outcome.status == "ok" and not _is_near_limit(status, outcome, plan):
                yield f"Case {case.id} is recorded as failed ({status}), but it succeeds here."

    yield from run_cases(succeeded[:count] + failed[:count])
    source = "running it again gives"
    mismatches = list(_compare_scores_exactly(result, plan, case_predictions, source))
    if (
        is_same_build
        and _is_same_environment(result)
        and compute_code_hash(entrant_config.entrant) == result.entrant.code_hash
    ):
        yield from mismatches
        return
    # Provenance and code hash are editable, so the tolerance must leave no room for a real gain.
    comparisons = compare_fields(result, plan, case_predictions)
    is_favoured = any(gain > 0 for comparison in comparisons for gain in comparison.gains)
    if is_favoured and (extra_cases := succeeded[count:_EXTENDED_SAMPLE_SIZE]):
        yield from run_cases(extra_cases)
        comparisons = compare_fields(result, plan, case_predictions)
    problems = [
        problem for comparison in comparisons for problem in check_drift(comparison, source)
    ]
    yield from problems
    if mismatches and not problems:
        logging.getLogger(__name__).warning(
            f"{result.task.name}: {entrant_config.entrant.name} matches only within the tolerance "
            f"for another machine or code hash. {mismatches[0]}"
        )


def _build_entrant_config(result: Result, context: VerificationContext) -> EntrantConfig:
    """Return the installed entrant configured with the recorded parameters."""
    record, registry = result.entrant, context.registry
    entrant = registry.entrants.get(record.name)
    if program := context.programs.get(record.name):
        program = program.model_copy(update={"version": record.version, "params": record.params})
        entrant = build_program_entrant(program, result.task.kind, registry)
    elif entrant is None and record.summary.startswith("The program "):
        raise CheckUnavailableError(f"Pass --command {record.name}=PROGRAM to run it again.")
    if entrant is None or str(entrant.version) != record.version:
        raise CheckUnavailableError(f"Version {record.version} of {record.name} is not installed.")
    if problem := describe_missing_libraries(entrant):
        raise CheckUnavailableError(problem)
    params = restore_paths(record.params, record.file_hashes)
    if hash_file_parameters(entrant, params) != record.file_hashes or params == record.params:
        directories = [Path.cwd(), *(path.parent for path in registry.plugin_files)]
        params = restore_file_parameters(entrant, record.params, record.file_hashes, directories)
    return EntrantConfig(
        pin_recorded_environment(entrant, record), params, condition_params=record.condition_params
    )


def _rebuild_environment(config: EntrantConfig) -> bool:
    """Build the entrant's environment, if any; return whether it has the pinned versions."""
    target = config.entrant.target
    try:
        return not isinstance(target, EnvironmentTarget) or target.build().resolution == target.pins
    except EnvironmentBuildError as error:
        raise CheckUnavailableError(str(error)) from None


def _is_near_limit(status: str, outcome: Outcome, plan: Plan) -> bool:
    """Return whether a slower or smaller machine could explain the recorded failure `status`."""
    limits = plan.record.limits
    fractions = {
        "timeout": outcome.seconds / limits.get("timeout_seconds", plan.task.timeout_seconds),
        "memory": outcome.resident_mib / limits.get("memory_mib", get_default_memory_mib()),
    }
    return fractions.get(status, 0.0) >= _MIN_LIMIT_FRACTION


def _is_same_environment(result: Result) -> bool:
    """Return whether `result` records this machine's platform, processor and library versions."""
    provenance = result.provenance
    return (provenance.platform, provenance.processor) == describe_machine() and all(
        get_library_version(name) == version for name, version in provenance.packages.items()
    )


def _compare_scores_exactly(
    result: Result, plan: Plan, predictions: Mapping[str, Prediction | None], source: str
) -> Iterator[str]:
    """Yield the differences between recorded scores and those of `predictions` (None: failed)."""
    recorded = {case.id: case.scores for case in result.cases}
    for case_id, scores_by_metric in recompute_scores(result, plan, predictions).items():
        for metric_name, scores in scores_by_metric.items():
            location = f"Case {case_id}: {metric_name}"
            yield from describe_differences(
                location, recorded[case_id][metric_name], scores, source, ROUNDING_TOLERANCE
            )
