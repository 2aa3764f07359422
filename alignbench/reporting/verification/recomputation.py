"""Recomputing per-case scores from predictions, for comparison with a result."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from alignbench.cases import OptionalMetricMembers, Prediction, Scores
from alignbench.results.result import Result
from alignbench.runner.plan import Plan
from alignbench.runner.scoring import finalize_scores, score_case


def recompute_scores(
    result: Result, plan: Plan, predictions: Mapping[str, Prediction | None]
) -> dict[str, dict[str, Scores]]:
    """Return scores by case id and metric name for `predictions`, where None is a failed case.

    A metric's `settle` needs every case of `plan`. For a subset, the values that `settle` would
    replace or add cannot be recomputed, so they are copied from `result`.
    """
    scores_by_case = {
        case.id: score_case(plan, case, predictions[case.id])
        for case in plan.cases
        if case.id in predictions
    }
    if len(scores_by_case) == len(plan.cases):
        finalize_scores(plan, list(scores_by_case.values()))
    else:
        recorded = {case.id: case.scores for case in result.cases}
        for case_id, scores in scores_by_case.items():
            for name, metric in plan.metrics.items():
                if OptionalMetricMembers.from_module(metric).settle:
                    scores[name] = _copy_pooled_values(recorded[case_id][name], scores[name])
    _remove_unrecorded_keys(result, plan, scores_by_case)
    return scores_by_case


def _remove_unrecorded_keys(
    result: Result, plan: Plan, scores_by_case: Mapping[str, Mapping[str, Scores]]
) -> None:
    """Remove, in place, each of a metric's `OPTIONAL_SCORE_KEYS` that no case of `result` has."""
    for name, metric in plan.metrics.items():
        for key in OptionalMetricMembers.from_module(metric).OPTIONAL_SCORE_KEYS:
            if not any(key in case.scores[name] for case in result.cases):
                for scores in scores_by_case.values():
                    scores[name].pop(key, None)


def _copy_pooled_values(recorded: Any, recomputed: Any) -> Any:
    """Return `recomputed` with its arrays and absent keys taken from `recorded`, recursively."""
    if isinstance(recomputed, np.ndarray):
        return recorded
    if not (isinstance(recomputed, Mapping) and isinstance(recorded, Mapping)):
        return recomputed
    return {
        **recorded,
        **{key: _copy_pooled_values(recorded.get(key), value) for key, value in recomputed.items()},
    }
