"""`alignbench.compare`: the paired difference of two entrants, by the leaderboard's statistics."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from alignbench.core.errors import InputError
from alignbench.core.result_schema import Condition
from alignbench.plugin_api.registry import PluginFiles, load_registry
from alignbench.reporting import statistics, table_notes
from alignbench.reporting.grouping import build_leaderboards
from alignbench.reporting.inference import MIN_INFERENCE_RECORDINGS, explain_no_inference
from alignbench.reporting.leaderboard_rows import LeaderboardRow, Ranking
from alignbench.reporting.ranking import TaskLeaderboard
from alignbench.reporting.result_files import Sources, read_results
from alignbench.reporting.selection import find_results, select_result, select_table


@dataclass(frozen=True, kw_only=True)
class Comparison:
    """Two entrants' values of a task's ranking field, over all cases or over one condition."""

    task: str
    fingerprint: str
    field: str
    better: str
    """`higher` or `lower`."""
    first: str
    second: str
    condition: Condition
    first_value: float | None
    second_value: float | None
    case_count: int
    difference: float | None = None
    """`first_value` minus `second_value`."""
    interval: tuple[float, float] | None = None
    """The 95% interval of `difference`; `None`, like `p_value`, without inference."""
    p_value: float | None = None
    """Two-sided and paired, as in the leaderboard's win table."""
    holm_p_value: float | None = None
    """A condition's `p_value` after Holm's correction for the number of tested conditions."""
    recording_count: int = 0
    no_inference_reason: str = ""
    """Why there is no interval and no p-value, or an empty string."""
    conditions: Sequence[Comparison] = ()
    """The comparison in each condition, if the task has several."""
    notes: Sequence[str] = ()
    """The leaderboard's caveats about the task and the two entrants."""


def compare(
    first: str,
    second: str,
    task: str | None = None,
    results: Sources = "results",
    *,
    plugins: PluginFiles = (),
) -> Comparison:
    """Return the difference between two entrants, its 95% interval and its p-value.

    Args:
        first: An entrant's label, or its name if the task has one configuration of it.
        second: The entrant whose value is subtracted.
        task: A task's name or fingerprint. It is optional if the two share only one task.
        results: What `alignbench.run` returned, result files, or directories of them.
        plugins: One or more files that register a metric which the results use.

    Raises:
        InputError: A name is unknown or ambiguous, or a result is incomplete or inconsistent.
    """
    return compare_rows(select_pair(first, second, task, results, plugins), first)


def select_pair(
    first: str, second: str, task: str | None, results: Sources, plugins: PluginFiles
) -> TaskLeaderboard:
    """Return the leaderboard of only the two entrants. The arguments are those of `compare`."""
    tables = build_leaderboards(read_results(results), load_registry(plugins))
    shared = [item for item in tables if find_results(item, first) and find_results(item, second)]
    if task is not None:
        is_shared = any(task == item.task.name for item in shared)
        table = select_table(shared if is_shared else tables, task)
    elif len(shared or tables) == 1:
        (table,) = shared or tables
    else:
        titles = ", ".join(item.title for item in shared) or "none"
        raise InputError(f"Give a task. Those with both {first!r} and {second!r} are: {titles}.")
    pair = [select_result(table, entrant) for entrant in (first, second)]
    if pair[0] is pair[1]:
        raise InputError(f"Both entrants are {pair[0].entrant.label!r}. Give two different ones.")
    selected = TaskLeaderboard(pair, table.registry)
    selected.title = table.title
    labels = {result.entrant.label for result in pair}
    selected.repeated_labels = sorted(labels.intersection(table.repeated_labels))
    return selected


def compare_rows(table: TaskLeaderboard, first: str) -> Comparison:
    """Compare the entrant `first` with the only other one of `table`."""
    first_result = select_result(table, first)
    overall, *conditions = (
        _compare_in_ranking(
            table, ranking, sorted(ranking.rows, key=lambda row: row.result is not first_result)
        )
        for ranking in (table.overall, *table.by_condition)
    )
    tested = [index for index, item in enumerate(conditions) if item.p_value is not None]
    p_values = np.array([conditions[index].p_value for index in tested])
    for index, p_value in zip(tested, statistics.apply_holm_correction(p_values), strict=True):
        conditions[index] = replace(conditions[index], holm_p_value=float(p_value))
    inference_notes = set(table_notes.describe_inference(table))
    all_notes = table_notes.generate_notes(table, shows_times=False)
    notes = [note for note in all_notes if note not in inference_notes]
    return replace(overall, conditions=conditions, notes=notes)


def _compare_in_ranking(
    table: TaskLeaderboard, ranking: Ranking, rows: Sequence[LeaderboardRow]
) -> Comparison:
    for row in rows:
        if len(rows) < 2 or row.unranked_reason in ("incomplete", "inconsistent"):
            raise InputError(
                f"{table.title}: the result of {row.label} is "
                f"{row.unranked_reason or 'inconsistent'}, so it cannot be compared. Run it again."
            )
    first, second = rows
    comparison = Comparison(
        task=table.task.name,
        fingerprint=table.task.fingerprint,
        field=table.task.rank_by,
        better=table.task.better,
        first=first.label,
        second=second.label,
        condition=ranking.condition,
        first_value=first.value,
        second_value=second.value,
        case_count=first.summary.cases,
    )
    if first.value is None or second.value is None:
        return replace(comparison, no_inference_reason=f"{table.task.rank_by} is undefined")
    difference = first.value - second.value
    comparison = replace(comparison, difference=difference)
    if table.metric is None:
        return replace(comparison, no_inference_reason=ranking.no_inference_reason)
    estimates = statistics.compute_estimates(
        [table.collect_observations(row, row.cases) for row in rows], MIN_INFERENCE_RECORDINGS
    )
    margin = float(estimates.difference_margins[0, 1])
    recording_count = int(estimates.recording_counts.min())
    comparison = replace(comparison, recording_count=recording_count)
    if reason := table.dataset_no_inference_reason or explain_no_inference(recording_count, margin):
        return replace(comparison, no_inference_reason=reason)
    low, high = table.rank_format.field.bounds
    interval = max(difference - margin, low - high), min(difference + margin, high - low)
    return replace(
        comparison,
        interval=(float(interval[0]), float(interval[1])),
        p_value=float(estimates.p_values[0, 1]),
    )
