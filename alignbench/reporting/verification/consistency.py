"""Result checks that need no dataset. Each yields one message per problem."""

import math
from collections import Counter
from collections.abc import Iterator, Mapping
from typing import Any

from alignbench.cases import MetricModule
from alignbench.core.errors import AlignbenchError
from alignbench.metrics.aggregation import compute_mean_over_pieces
from alignbench.plugin_api.registry import Registry
from alignbench.reporting.case_scores import is_complete, select_scores
from alignbench.reporting.metric_format import MetricFormat, MetricFormats
from alignbench.results.result import Result
from alignbench.runner.plan import select_task
from alignbench.runner.scoring import summarise_cases
from alignbench.runner.task_loader import parse_task


class CheckUnavailableError(AlignbenchError):
    """A check needs a plugin, dataset or prediction that is unavailable on this machine."""


def describe_differences(
    location: str, recorded: Any, expected: Any, source: str, tolerance: float = 1e-12
) -> Iterator[str]:
    """Yield a message for each difference between two JSON values beyond rounding error.

    Args:
        location: The key path of the values, which starts each message.
        recorded: The value in the result file.
        expected: The recomputed or installed value.
        source: The phrase that introduces `expected`, such as "the cases give".
        tolerance: The absolute tolerance for floats.
    """
    if recorded == expected:
        return
    if isinstance(recorded, Mapping) and isinstance(expected, Mapping):
        parts = [
            (f"{location}.{key}", recorded.get(key), expected.get(key))
            for key in {**expected, **recorded}
        ]
    elif (
        isinstance(recorded, list)
        and isinstance(expected, list | tuple)
        and len(recorded) == len(expected)
    ):
        parts = [
            (f"{location}[{index}]", recorded[index], expected[index])
            for index in range(len(expected))
        ]
    else:
        are_numbers = isinstance(recorded, int | float) and isinstance(expected, float)
        if not (are_numbers and math.isclose(recorded, expected, abs_tol=tolerance)):
            yield (
                f"{location} is {_abbreviate_value(recorded)}, "
                f"but {source} {_abbreviate_value(expected)}."
            )
        return
    for part in parts:
        yield from describe_differences(*part, source, tolerance)


def check_fingerprint(result: Result, registry: Registry) -> Iterator[str]:
    """Check the task record against its fingerprint and its definition."""
    task = result.task
    if task.fingerprint != task.compute_fingerprint():
        yield "task.fingerprint does not match the task record in the file."
    recorded = {"name": task.name, "kind": task.kind, "rank_by": task.rank_by}
    defined = {key: task.definition.get(key) for key in recorded}
    yield from describe_differences("task", recorded, defined, "its definition has")
    dataset = task.definition.get("dataset", task.dataset.name)
    yield from describe_differences(
        "task.dataset.name", task.dataset.name, dataset, "its definition has"
    )


def check_installed_task(result: Result, registry: Registry) -> Iterator[str]:
    """Check that a result marked as standard has the definition of the installed task."""
    record = result.task
    if not record.standard:
        return
    if record.limits:
        yield f"task.standard is true, but the run used task.limits={record.limits}."
    if record.name not in registry.tasks:
        raise CheckUnavailableError(f"The task {record.name} is not installed.")
    installed = select_task(record.name, registry).task
    claimed = parse_task(record.definition, registry, "The task's definition")
    recorded, expected = (
        task.model_dump(mode="json", exclude=task.NOT_IN_FINGERPRINT)
        for task in (claimed, installed)
    )
    source = "the installed task has"
    yield from describe_differences("task.definition", recorded, expected, source)
    dataset = registry.datasets[installed.dataset]
    recorded = {"name": record.dataset.name, "version": record.dataset.version}
    expected = {"name": dataset.name, "version": dataset.version}
    yield from describe_differences("task.dataset", recorded, expected, source)


def check_completeness(result: Result, registry: Registry) -> Iterator[str]:
    """Check that `result` contains each case of its task exactly once."""
    counts = Counter(case.id for case in result.cases)
    yield from (
        f"Case {name} appears {count} times." for name, count in counts.items() if count > 1
    )
    if len(counts) != result.task.case_count:
        yield f"The result has {len(counts)} of the task's {result.task.case_count} cases."
    elif len(counts) == len(result.cases) and not is_complete(result):
        yield "The result's case ids do not match task.case_ids_hash."


def check_summaries(result: Result, registry: Registry) -> Iterator[str]:
    """Check every summary against its recomputation from the per-case scores."""
    source = "the cases give"
    statuses = Counter(case.status for case in result.cases)
    yield from describe_differences(
        "status", {key: count for key, count in result.status.items() if count}, statuses, source
    )
    metrics = _load_metrics(result, registry)
    overall, conditions = summarise_cases(result.cases, metrics)
    yield from describe_differences("metrics", result.metrics, overall, source)
    recorded, expected = (
        [summary.model_dump() for summary in summaries]
        for summaries in (result.conditions, conditions)
    )
    yield from describe_differences("conditions", recorded, expected, source)
    for case in result.cases:
        if case.seconds < 0 or case.peak_mib < 0:
            yield f"Case {case.id} has a negative cost: {case.seconds} s, {case.peak_mib} MiB."
    formats = MetricFormats(result.task, registry)
    yield from _check_bounds(result, formats)
    rank_by = result.task.rank_by
    for name, metric in metrics.items():
        if better := registry.metrics[name].ranks.get(rank_by):
            yield from describe_differences(
                "task.better", result.task.better, better, "the metric has"
            )
            yield from _check_ranking_field(result, name, metric, formats[rank_by])


def _check_bounds(result: Result, formats: MetricFormats) -> Iterator[str]:
    """Check that every summary value is within the bounds that its field declares."""
    summaries = {"metrics": result.metrics} | {
        f"conditions[{index}].metrics": summary.metrics
        for index, summary in enumerate(result.conditions if len(result.conditions) > 1 else ())
    }
    for location, values in summaries.items():
        for name, value in values.items():
            low, high = formats[name].field.bounds
            if value < low - 1e-9 or value > high + 1e-9:
                yield f"{location}.{name} is {value:g}, outside its bounds [{low:g}, {high:g}]."


def _check_ranking_field(
    result: Result, name: str, metric: MetricModule, field_format: MetricFormat
) -> Iterator[str]:
    """Check that the ranking field's observations are in range and agree with the summary."""
    rank_by = result.task.rank_by
    if field_format.is_fraction and result.task.better == "higher":
        for case in result.cases:
            max_fraction = 1 if case.status == "ok" else 0
            observations = metric.observations(select_scores([case], name), rank_by)
            if any(
                not 0 <= observation.total <= max_fraction * observation.weight * (1 + 1e-9)
                for observation in observations
            ):
                yield f"Case {case.id} ({case.status}) has an impossible {rank_by}."
    if rank_by in result.metrics:
        expected = compute_mean_over_pieces(
            metric.observations(select_scores(result.cases, name), rank_by)
        )
        yield from describe_differences(
            f"metrics.{rank_by}", result.metrics[rank_by], expected, "the cases give"
        )


def _load_metrics(result: Result, registry: Registry) -> dict[str, MetricModule]:
    """Load the task's metrics; raise `AlignbenchError` if a recorded version is not installed."""
    specs = [registry.metrics[name] for name in result.task.definition["metrics"]]
    for spec in specs:
        if (version := result.task.versions.get(f"metric:{spec.name}")) != spec.version:
            raise AlignbenchError(
                f"The result was scored by version {version} of the {spec.name} metric, "
                f"and version {spec.version} is installed. Run the task again."
            )
    return {spec.name: spec.load() for spec in specs}


def _abbreviate_value(value: Any) -> str:
    if isinstance(value, list) and len(repr(value)) > 60:
        return f"a list of {len(value)}"
    return "nothing" if value is None else f"{value!r:.60}"
