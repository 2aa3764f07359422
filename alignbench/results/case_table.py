"""One labelled row per case of a result."""

import logging
from collections.abc import Sequence
from typing import Any

from alignbench.cases import MetricModule, OptionalMetricMembers, Scored
from alignbench.core.errors import InputError
from alignbench.core.result_schema import CaseResult, EntrantRecord, TaskRecord, format_condition
from alignbench.plugin_api.registry import Registry


def list_case_records(
    task: TaskRecord, entrant: EntrantRecord, cases: Sequence[CaseResult], registry: Registry
) -> list[dict[str, Any]]:
    """Return a record per case. All have the same keys, with NaN for an undefined value."""
    metrics = {}
    for name in task.definition.get("metrics", ()):
        if name in registry.metrics:
            metrics[name] = registry.metrics[name].load()
        else:
            logging.getLogger("alignbench").warning(
                f"The metric {name!r} is not installed, so its fields have no columns. "
                "Pass its file as a plugin."
            )
    case_values = [_compute_values(case, metrics) | case.timings for case in cases]
    defined_names = dict.fromkeys(name for values in case_values for name in values)
    declared_names = [field.name for name in metrics for field in registry.metrics[name].fields]
    ordered_names = [task.rank_by, *declared_names, *defined_names]
    field_names = [name for name in dict.fromkeys(ordered_names) if name in defined_names]
    records = []
    for case, values in zip(cases, case_values, strict=True):
        record = {
            "task": task.name,
            "algorithm": entrant.label,
            "case": case.id,
            "piece": case.piece,
            "recordings": "; ".join(case.recordings),
            "condition": format_condition(case.condition),
            "status": case.status,
            "message": case.message,
            "seconds": case.seconds,
            "peak_mib": case.peak_mib,
            "fingerprint": task.fingerprint,
        }
        fields = {name: values.get(name, float("nan")) for name in field_names}
        # The key order is that of the left operand, and the labels win over a field of their name.
        records.append(record | case.condition | fields | record)
    return records


def _compute_values(case: CaseResult, metrics: dict[str, MetricModule]) -> dict[str, float]:
    values: dict[str, float] = {}
    for name, metric in metrics.items():
        try:
            scores = case.scores[name]
            if OptionalMetricMembers.from_module(metric).settle:
                # Pivots determine a case's own median only if it is near the pooled one, so a
                # column of such medians would be a biased sample.
                scores = {key: [] if _is_pivots(item) else item for key, item in scores.items()}
            values |= metric.summarise([Scored(case.piece, case.recordings, scores)])
        except (LookupError, TypeError, ValueError) as error:
            raise InputError(
                f"The {name} metric cannot read the scores of case {case.id} ({error!r}). "
                "`alignbench verify` checks a result."
            ) from error
    return values


def _is_pivots(value: object) -> bool:
    """Return whether `value` has the format of `encode_median_pivots`."""
    return isinstance(value, list) and all(
        isinstance(row, list) and list(map(type, row)) == [float, int, int] for row in value
    )
