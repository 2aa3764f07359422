"""The sentences around a leaderboard table: its description, legends, caveats and credit."""

from collections import defaultdict
from collections.abc import Iterator, Sequence

from alignbench.core.result_schema import format_condition, get_condition_name
from alignbench.reporting.disclosures import format_condition_params
from alignbench.reporting.leaderboard_rows import LeaderboardRow
from alignbench.reporting.metric_format import (
    format_p_value,
)
from alignbench.reporting.ranking import TaskLeaderboard
from alignbench.reporting.table_model import DEVELOPED_MARK, MARK_LEGEND, REIMPLEMENTATION_LEGEND


def describe_task(table: TaskLeaderboard) -> str:
    """Return a sentence with the data origin, dataset, case count and sort direction."""
    task = table.task
    cases = f"{task.case_count:,} case{'' if task.case_count == 1 else 's'}"
    return f"{table.origin} ({task.dataset.name}), {cases}; {task.better} is better."


def generate_notes(table: TaskLeaderboard, *, shows_times: bool = True) -> Iterator[str]:
    """Yield the caveats and legends of `table`; the one on run times only if `shows_times`."""
    reasons = {row.unranked_reason for row in table.rows}
    if not table.task.standard:
        changes = f" ({' '.join(table.variant_options)})" if table.variant_options else ""
        yield f"Not a standard task{changes}: comparable only within this table."
    if table.task.fingerprint != table.task.compute_fingerprint():
        yield "The task in these results does not match its fingerprint: the files were changed."
    if table.task.dataset.transferred:
        yield "Some of the labels were transferred by an aligner, not annotated."
    yield from describe_inference(table)
    yield from describe_slow_attack(table)
    yield from describe_entrants(table.rows)
    if shows_times:
        yield from describe_processors(table.rows)
    if "oracle" in reasons:
        yield "An oracle sees the ground truth, so it is not ranked."
    if "incomplete" in reasons:
        yield "An incomplete entry has not run every case, so it is not ranked."
    if "inconsistent" in reasons:
        yield "An inconsistent entry's score is not what its cases give, so it is not ranked."
    if table.repeated_labels:
        yield f"The newest of several results is shown for {', '.join(table.repeated_labels)}."


def describe_entrants(rows: Sequence[LeaderboardRow]) -> Iterator[str]:
    """Yield the legends of the marks in `rows`, and the parameters that vary by condition."""
    labels_by_overlap, labels_by_params = defaultdict(list), defaultdict(list)
    for row in rows:
        if overlap := row.disclosure.overlap:
            labels_by_overlap["; ".join(overlap)].append(row.label)
        if params := row.result.entrant.condition_params:
            labels_by_params[format_condition_params(params)].append(row.label)
    for description, labels in labels_by_overlap.items():
        yield f"{DEVELOPED_MARK} {', '.join(labels)}: {description}."
    if any(row.disclosure.is_reimplementation for row in rows):
        yield REIMPLEMENTATION_LEGEND
    for description, labels in labels_by_params.items():
        yield f"{', '.join(labels)} ran with {description}."


def describe_processors(rows: Sequence[LeaderboardRow]) -> Iterator[str]:
    """Yield a caveat if the times in `rows` were measured on several processors."""
    labels_by_processor = defaultdict(list)
    for row in rows:
        labels_by_processor[row.result.provenance.processor or "unknown"].append(row.label)
    if len(labels_by_processor) > 1:
        groups = (f"{name}: {', '.join(labels)}" for name, labels in labels_by_processor.items())
        yield f"Times are comparable only on the same processor ({'; '.join(groups)})."


def describe_slow_attack(table: TaskLeaderboard) -> Iterator[str]:
    """Yield the caveat for the task, or for those of its conditions that have a slow attack."""
    declared = table.task.slow_attack
    actual_names = {
        get_condition_name(summary.condition) for summary in table.results[-1].conditions
    }
    names = (
        [name for name in declared if name in actual_names] if isinstance(declared, list) else []
    )
    if declared is True or names:
        yield (
            f"In {', '.join(names) or 'this task'}, notes have a slow attack, so the true onset is "
            "a convention. A constant lag, which the signed error shows, counts as misses there."
        )


def format_friedman_test(table: TaskLeaderboard) -> str:
    """Return a sentence with the Friedman test of `table`, or "" if there is none."""
    if (test := table.overall.friedman) is None:
        return ""
    return (
        f"Friedman's test across {test.pieces} pieces: "
        f"χ²({len(test.mean_ranks) - 1}) = {test.statistic:.1f}, {format_p_value(test.p_value)}."
    )


def format_data_credit(table: TaskLeaderboard) -> str:
    """Return the dataset's citation and licence."""
    dataset = table.task.dataset
    parts = (
        f"Data: {dataset.citation or dataset.name}",
        dataset.licence and f"Licence: {dataset.licence}",
    )
    return " ".join(f"{part.rstrip('.')}." for part in parts if part)


def describe_inference(table: TaskLeaderboard) -> Iterator[str]:
    """Yield the significance mark's legend, and why any ranking has no intervals or marks."""
    if any(ranking.leader for ranking in (table.overall, *table.by_condition)):
        yield MARK_LEGEND
    if table.overall.no_inference_reason:
        yield f"No intervals or significance marks: {table.overall.no_inference_reason}."
        return
    conditions_by_reason = defaultdict(list)
    for ranking in table.by_condition:
        if reason := ranking.no_inference_reason:
            conditions_by_reason[reason].append(format_condition(ranking.condition))
    for reason, conditions in conditions_by_reason.items():
        yield f"No intervals or significance marks for {'; '.join(conditions)}: {reason}."
