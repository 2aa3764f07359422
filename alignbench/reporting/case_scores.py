"""Access to the per-case scores of a result."""

from collections.abc import Iterable

from alignbench.cases import MetricModule, Scored
from alignbench.core.hashing import digest
from alignbench.core.result_schema import CaseResult
from alignbench.results.result import Result


def select_scores(cases: Iterable[CaseResult], metric_name: str) -> list[Scored]:
    """Return the scores that the metric named `metric_name` stored for `cases`."""
    return [Scored(case.piece, case.recordings, case.scores[metric_name]) for case in cases]


def compute_case_value(
    case: CaseResult, metric_name: str, metric: MetricModule, field_name: str
) -> float | None:
    """Return the value of `field_name` for `case` alone, or None if its weight is zero."""
    total = weight = 0.0
    for observation in metric.observations(select_scores([case], metric_name), field_name):
        total, weight = total + observation.total, weight + observation.weight
    return total / weight if weight else None


def is_complete(result: Result) -> bool:
    """Return whether `result` contains every case of its task exactly once."""
    ids = sorted(case.id for case in result.cases)
    return len(ids) == result.task.case_count and digest(ids) == result.task.case_ids_hash
