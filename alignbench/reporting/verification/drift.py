"""Comparing recorded and recomputed metric values, with tolerances for other machines."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from statistics import fmean

lazy from scipy.stats import binom

from alignbench.cases import Prediction
from alignbench.reporting.case_scores import compute_case_value
from alignbench.reporting.metric_format import MetricFormats
from alignbench.reporting.verification.recomputation import recompute_scores
from alignbench.results.result import Result
from alignbench.runner.plan import Plan

# Rendering and floating point differ between machines, and an alignment can then take another
# path. These bound the change in a fraction, or the relative change in any other field.
MAX_CASE_DRIFT, MAX_MEAN_DRIFT, MAX_FAVOURABLE_DRIFT = 0.10, 0.02, 0.005
ROUNDING_TOLERANCE = 2e-6  # Scores are stored to six decimals, and the last may differ by one.
_SIGN_TEST_LEVEL = 0.001


@dataclass(frozen=True)
class Comparison:
    """The recorded and recomputed values of one metric field."""

    field_name: str
    is_ranking: bool
    is_fraction: bool
    direction: int
    """1 if higher is better, else -1."""
    values: dict[str, tuple[float, float]]
    """Recorded and recomputed, by case id."""

    @property
    def gains(self) -> list[float]:
        """How much better the recorded value is, for each case in which the two differ."""
        gains = (
            self.direction * (recorded_value - recomputed_value)
            for recorded_value, recomputed_value in self.values.values()
        )
        return [gain for gain in gains if abs(gain) > ROUNDING_TOLERANCE]


def compare_fields(
    result: Result, plan: Plan, predictions: Mapping[str, Prediction]
) -> list[Comparison]:
    """Return a comparison over the cases in `predictions` for each rankable metric field."""
    formats = MetricFormats(result.task, plan.registry)
    recorded = {case.id: case for case in result.cases}
    recomputed = {
        case_id: recorded[case_id].model_copy(update={"scores": scores})
        for case_id, scores in recompute_scores(result, plan, predictions).items()
    }
    comparisons = []
    for name, metric in plan.metrics.items():
        for field_name, better in plan.registry.metrics[name].ranks.items():
            values = {
                case_id: (
                    compute_case_value(recorded[case_id], name, metric, field_name) or 0.0,
                    compute_case_value(case, name, metric, field_name) or 0.0,
                )
                for case_id, case in recomputed.items()
            }
            direction = 1 if better == "higher" else -1
            comparisons.append(
                Comparison(
                    field_name,
                    field_name == plan.task.rank_by,
                    formats[field_name].is_fraction,
                    direction,
                    values,
                )
            )
    return [comparison for comparison in comparisons if comparison.values]


def check_drift(comparison: Comparison, source: str) -> Iterator[str]:
    """Yield the differences that exceed the tolerances or systematically favour the result."""
    name, values = comparison.field_name, comparison.values
    is_fraction = comparison.is_fraction
    recorded_mean, recomputed_mean = (
        fmean(column) for column in zip(*values.values(), strict=True)
    )
    scale = 1.0 if is_fraction else abs(recomputed_mean)
    mean_gain = comparison.direction * (recorded_mean - recomputed_mean)
    if comparison.is_ranking:
        for case_id, (recorded_value, recomputed_value) in values.items():
            if abs(recorded_value - recomputed_value) > MAX_CASE_DRIFT * max(
                scale, abs(recomputed_value)
            ):
                yield (
                    f"Case {case_id}: {name} is {recorded_value:.4g}, "
                    f"but {source} {recomputed_value:.4g}."
                )
        has_enough_cases = len(values) * MAX_MEAN_DRIFT >= MAX_CASE_DRIFT
        exceeds_tolerance = mean_gain > MAX_FAVOURABLE_DRIFT * scale or (
            has_enough_cases and -mean_gain > MAX_MEAN_DRIFT * scale
        )
    else:
        exceeds_tolerance = (
            mean_gain
            > (MAX_MEAN_DRIFT if is_fraction else MAX_CASE_DRIFT) * scale + ROUNDING_TOLERANCE
        )
    if exceeds_tolerance:
        yield (
            f"The mean of {len(values)} cases: {name} is {recorded_mean:.4g}, "
            f"but {source} {recomputed_mean:.4g}."
        )
    gains = comparison.gains
    favourable_count = sum(gain > 0 for gain in gains)
    if comparison.is_ranking and binom.sf(favourable_count - 1, len(gains), 0.5) < _SIGN_TEST_LEVEL:
        yield (
            f"In {favourable_count} of the {len(gains)} cases that differ, "
            f"{name} is better than {source}."
        )
