"""The thesis's comparison under transfer error, with p-values from resampling pianists."""

from collections.abc import Iterator

from alignbench import Result, Scored
from alignbench.cases import Observation
from alignbench.metrics import transfer
from alignbench.reporting.metric_format import format_p_value
from alignbench.reporting.statistics import ALPHA, compute_estimates
from alignbench_tasks.studies.report import Report
from alignbench_tasks.studies.robertson import plots
from alignbench_tasks.studies.robertson.experiments import GROUP_ENTRANTS, Experiments
from alignbench_tasks.studies.robertson.groups import format_sizes

_PRIMARY_METRIC = "within_50ms"
_PAIRWISE_EQUIVALENTS = {"cpm": "cpm", "star-dtw:step=slope-limited": "dtw:step=slope-limited"}
"""Pairwise entrant equivalent to each group entrant; the default is `dtw`."""
_BASELINE_NAMES = {
    "star-dtw-random": "DTW_All",
    "star-dtw-best": "DTW_Best",
    "star-dtw:step=slope-limited": "iterative DTW with a limited slope",
}


def add_transfer_section(report: Report, experiments: Experiments) -> None:
    """Append the transfer error of each group entrant by group size."""
    sizes = sorted({len(case.recordings) for case in experiments.groups.plan.cases})
    results = {
        label: {2: experiments.pairs.results[_PAIRWISE_EQUIVALENTS.get(label, "dtw")]}
        | dict.fromkeys(sizes, experiments.groups.results[label])
        for label in GROUP_ENTRANTS
    }
    report.add_heading("Under transfer error")
    report.add_paragraph(
        "Deviation asks how near the path comes to a true point. Transfer error asks what a user "
        "of the alignment meets: how far an event lands from its counterpart when carried from "
        "one recording to another. It does not grow merely because a group has more dimensions. "
        "`star-dtw-random` draws one reference per group, so it is a sample of DTW\\_All; "
        "`star-dtw-best` is DTW\\_Best; `star-dtw` takes the recording whose maps agree "
        "best with the other pairs', which needs no ground truth."
    )
    panels = {}
    for axis_label, name, factor in (
        ("Events within 50 ms (%)", _PRIMARY_METRIC, 100),
        ("Mean error (ms)", "mean_error_ms", 1),
    ):
        panels[axis_label] = {
            label: {
                size: factor * _get_metric(result, size, name) for size, result in by_size.items()
            }
            for label, by_size in results.items()
        }
        report.add_table(
            (f"{axis_label}, by size", 2, *sizes),
            [
                (label, *(f"{value:.1f}" for value in row.values()))
                for label, row in panels[axis_label].items()
            ],
        )
    report.add_figure(
        "transfer-error", plots.plot_metrics_by_size(panels), "Accuracy and error by group size."
    )
    _add_baseline_comparisons(report, results, sizes)


def _add_baseline_comparisons(
    report: Report, results: dict[str, dict[int, Result]], sizes: list[int]
) -> None:
    report.add_paragraph(
        "The CPM's lead in events within 50 ms, in percentage points. These p-values resample "
        "the pianists, since groups that share a recording are not independent; they are not "
        "corrected for the number of comparisons."
    )
    baselines = [label for label in results if label != "cpm"]
    differences: dict[str, dict[int, tuple[float, float]]] = {label: {} for label in baselines}
    for size in (2, *sizes):
        estimates = compute_estimates(
            [_collect_observations(results[label][size], size) for label in ("cpm", *baselines)]
        )
        for index, label in enumerate(baselines, 1):
            difference = 100 * (estimates.values[0] - estimates.values[index])
            differences[label][size] = difference, estimates.p_values[0, index]
    report.add_table(
        ("Over, by size", 2, *sizes),
        [
            (
                label,
                *(
                    f"{difference:+.1f} ({format_p_value(p_value)})"
                    for difference, p_value in by_size.values()
                ),
            )
            for label, by_size in differences.items()
        ],
    )
    for label, name in _BASELINE_NAMES.items():
        significant_differences = {
            size: difference
            for size, (difference, p_value) in differences[label].items()
            if size > 2 and p_value < ALPHA
        }
        winning_sizes = [
            size for size, difference in significant_differences.items() if difference > 0
        ]
        losing_sizes = [size for size in significant_differences if size not in winning_sizes]
        means = [
            [
                _get_metric(results[entrant][size], size, "mean_error_ms")
                for entrant in ("cpm", label)
            ]
            for size in sizes
        ]
        report.add_claim(
            f"Not in the thesis: under transfer error the CPM beats {name} at every size, both "
            "in events within 50 ms and in mean error",
            [
                *(size in winning_sizes for size in sizes),
                *(cpm_error < baseline_error for cpm_error, baseline_error in means),
            ],
            f"Its lead within 50 ms is "
            f"{', '.join(f'{differences[label][size][0]:+.1f}' for size in sizes)} "
            f"points by size: significantly ahead at {format_sizes(winning_sizes)}, and behind at "
            f"{format_sizes(losing_sizes)}. Its mean error is "
            f"{', '.join(f'{cpm_error:.0f}' for cpm_error, _ in means)} ms, against "
            f"{', '.join(f'{baseline_error:.0f}' for _, baseline_error in means)}.",
        )


def _get_metric(result: Result, size: int, name: str) -> float:
    """Return metric `name` for groups of `size` recordings, or NaN if it is absent."""
    (summary,) = (entry for entry in result.conditions if entry.condition.get("size", 2) == size)
    return summary.metrics.get(name, float("nan"))


def _collect_observations(result: Result, size: int) -> Iterator[Observation]:
    cases = (case for case in result.cases if len(case.recordings) == size)
    scored = [Scored(case.piece, case.recordings, case.scores["transfer"]) for case in cases]
    return transfer.observations(scored, _PRIMARY_METRIC)
