"""The leaderboard as data: CSV for spreadsheets and JSON for programs, at full precision."""

import json
from collections.abc import Sequence
from typing import Any

lazy import pandas as pd

from alignbench.core.result_schema import format_condition
from alignbench.io.csv_file import escape_cell
from alignbench.reporting import table_notes
from alignbench.reporting.disclosures import format_condition_params, format_libraries
from alignbench.reporting.leaderboard_rows import LeaderboardRow, Ranking
from alignbench.reporting.ranking import TaskLeaderboard
from alignbench.results.case_table import list_case_records


def render_csv(tables: Sequence[TaskLeaderboard]) -> str:
    """Return CSV with a row per task and entrant (condition `all`), plus one per condition."""
    records: list[dict[str, Any]] = [
        _serialize_row(table, ranking, row) | {"condition": format_condition(ranking.condition)}
        for table in tables
        for ranking in (table.overall, *table.by_condition)
        for row in ranking.rows
    ]
    for record in records:
        metric_values = record.pop("metrics")
        record |= {name: value for name, value in metric_values.items() if name not in record}
    return _format_records(records)


def render_case_csv(tables: Sequence[TaskLeaderboard]) -> str:
    """Return CSV with a row per task, entrant and case, as in `Result.to_frame`."""
    records = [
        record
        for table in tables
        for row in table.rows
        for record in list_case_records(
            row.result.task, row.result.entrant, row.result.cases, table.registry
        )
    ]
    return _format_records(records)


def _format_records(records: Sequence[dict[str, Any]]) -> str:
    columns = list(dict.fromkeys(key for record in records for key in record))
    rows = [[escape_cell(record.get(key)) for key in columns] for record in records]
    # The object dtype keeps integer columns with empty cells from becoming floats.
    frame = pd.DataFrame(rows, columns=[escape_cell(key) for key in columns], dtype=object)
    return str(frame.to_csv(index=False, lineterminator="\n"))


def render_json(tables: Sequence[TaskLeaderboard]) -> str:
    """Return JSON with each table's task, notes, overall ranking and per-condition rankings."""
    entries = [
        {
            "title": table.title,
            "task": table.task.model_dump(),
            "notes": list(table_notes.generate_notes(table)),
            **_serialize_ranking(table, table.overall),
            "conditions": [_serialize_ranking(table, ranking) for ranking in table.by_condition],
        }
        for table in tables
    ]
    return json.dumps({"leaderboard_version": 1, "tables": entries}, allow_nan=False) + "\n"


def _serialize_ranking(table: TaskLeaderboard, ranking: Ranking) -> dict[str, Any]:
    """Return `ranking` as JSON data. Only the overall ranking has per-piece values and tests."""
    rows = [_serialize_row(table, ranking, row) for row in ranking.rows]
    labels = [row.label for row in ranking.ranked_rows]
    for row, beats in zip(rows, ranking.beats, strict=False):
        row["beats"] = [label for label, is_better in zip(labels, beats, strict=True) if is_better]
    if ranking.condition:
        return {"condition": ranking.condition, "rows": rows}
    for row in rows:
        row["by_piece"] = table.by_piece[row["algorithm"]]
    friedman = None
    if friedman_result := ranking.friedman:
        mean_ranks = dict(zip(labels, friedman_result.mean_ranks.tolist(), strict=True))
        friedman = friedman_result._asdict() | {"mean_ranks": mean_ranks}
    return {"rows": rows, "recordings": ranking.recording_count, "friedman": friedman}


def _serialize_row(table: TaskLeaderboard, ranking: Ranking, row: LeaderboardRow) -> dict[str, Any]:
    """Return `row` as JSON data, with unrounded values."""
    interval_low, interval_high = row.interval or (None, None)
    return {
        "task": table.task.name,
        "algorithm": row.label,
        "condition": row.summary.condition,
        "rank": row.rank,
        "rank_by": table.task.rank_by,
        "score": row.value,
        "interval_low": interval_low,
        "interval_high": interval_high,
        "unranked": row.unranked_reason,
        "developed_on_task": row.developed_on_task,
        "cases": row.summary.cases,
        "failed": row.summary.failed,
        "seconds": row.summary.seconds,
        "peak_mib": row.peak_mib,
        "dataset": table.task.dataset.name,
        "origin": table.task.dataset.origin,
        "standard": table.task.standard,
        "fingerprint": table.task.fingerprint,
        "not_worse_than_leader": row.not_worse_than_leader,
        "p_value_vs_leader": row.p_value_vs_leader,
        "leader": ranking.leader.label if ranking.leader else None,
        "no_inference_reason": ranking.no_inference_reason,
        "libraries": format_libraries(row.disclosure.libraries),
        "development_overlap": "; ".join(row.disclosure.overlap),
        "is_reimplementation": row.disclosure.is_reimplementation,
        "condition_params": format_condition_params(row.result.entrant.condition_params),
        "seconds_per_case": row.seconds_per_case,
        "metrics": row.summary.metrics,
    }
