"""The columns that a user may choose for a table, and the grid of a choice."""

from collections.abc import Mapping
from typing import NamedTuple

from alignbench.core.errors import InputError, format_suggestion
from alignbench.core.result_schema import format_condition
from alignbench.reporting import table_model
from alignbench.reporting.ranking import TaskLeaderboard
from alignbench.reporting.table_model import Cell, Grid

TIME_HEADING = "Time per case (s)"


class Column(NamedTuple):
    heading: str
    cells: list[Cell]


def list_columns(table: TaskLeaderboard) -> dict[str, Column]:
    """Return every column by key: a metric field, a condition, or a key of the ranking grid."""
    columns: dict[str, Column] = {}
    if conditions := table_model.build_condition_grid(table):
        keys = [format_condition(ranking.condition) for ranking in table.scored_conditions]
        columns |= dict(zip(keys, _split_columns(conditions)[1:], strict=True))
    fields = _split_columns(table_model.build_field_grid(table))[1:]
    columns |= dict(zip(table.field_names, fields, strict=True))
    rank, _, value, interval, *_, failed, seconds, peak = _split_columns(
        table_model.build_ranking_grid(table)
    )
    return columns | {
        table.task.rank_by: value,
        "rank": rank,
        "interval": interval,
        "failed": failed,
        "seconds_per_case": seconds._replace(heading=TIME_HEADING),
        "peak_mib": peak,
    }


def build_selected_grid(table: TaskLeaderboard, headings_by_key: Mapping[str, str]) -> Grid:
    """Return the entrants and the columns with these keys. An empty heading keeps the default."""
    columns = list_columns(table)
    for key in headings_by_key:
        if key not in columns:
            raise InputError(
                f"{table.title} has no column {key!r}. {format_suggestion(key, columns)}"
            )
    headings = [heading or columns[key].heading for key, heading in headings_by_key.items()]
    rows = [
        [table_model.build_name_cell(row), *(columns[key].cells[index] for key in headings_by_key)]
        for index, row in enumerate(table.rows)
    ]
    conditions = {format_condition(ranking.condition) for ranking in table.by_condition}
    caption = f"ranked by {table.rank_format.heading}"
    if not conditions.isdisjoint(headings_by_key):
        caption += ", which is also the value shown for each condition"
    return Grid(caption, ["Entrant", *headings], rows)


def _split_columns(grid: Grid) -> list[Column]:
    return [
        Column(heading, [row[index] for row in grid.rows])
        for index, heading in enumerate(grid.headings)
    ]
