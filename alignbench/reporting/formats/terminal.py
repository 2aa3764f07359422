"""The leaderboard as Rich renderables that fit 80 columns."""

import re
from collections.abc import Iterable, Iterator

from rich import box
from rich.console import RenderableType
from rich.table import Table as RichTable
from rich.text import Text

from alignbench.plugin_api.registry import Registry
from alignbench.reporting import table_model, table_notes
from alignbench.reporting.grouping import build_leaderboards
from alignbench.reporting.ranking import TaskLeaderboard
from alignbench.results.result import Result

WIDTH_COLUMNS = 80
_MAX_NAME_WIDTH = 24
_ABBREVIATIONS = {"Rank": "#", "Coverage": "Cover", "matches": "match", "Deviation": "Dev."}


def render_results(
    results: Iterable[Result], registry: Registry | None = None
) -> list[RenderableType]:
    """Return the renderables of every task in `results`, in print order."""
    return [part for table in build_leaderboards(results, registry) for part in render_table(table)]


def render_table(table: TaskLeaderboard) -> Iterator[RenderableType]:
    """Yield the title, ranking, per-condition values and notes of `table`."""
    yield Text.assemble(
        "\n",
        (replace_control_characters(table.title), "bold cyan"),
        "  ",
        replace_control_characters(table_notes.describe_task(table)),
    )
    yield render_grid(_drop_signed_columns(table_model.build_ranking_grid(table)))
    signed_errors = table_model.build_signed_error_grid(table) if table.task.slow_attack else None
    timings = table_model.build_timing_grid(table)
    for conditions in filter(
        None, [table_model.build_condition_grid(table), signed_errors, timings]
    ):
        yield Text(f"\n{replace_control_characters(conditions.caption)}", "italic")
        widths = [
            min(width, _MAX_NAME_WIDTH) + 2
            for width in table_model.compute_column_widths(conditions)
        ]
        yield from map(render_grid, table_model.split_grid(conditions, widths, WIDTH_COLUMNS))
    for note in table_notes.generate_notes(table):
        yield Text(replace_control_characters(note), "dim")


def _drop_signed_columns(grid: table_model.Grid) -> table_model.Grid:
    """Return `grid` without its signed errors if they would make the entrants' labels wrap."""
    widths = table_model.compute_column_widths(grid)
    if sum(widths) + len(widths) <= WIDTH_COLUMNS:
        return grid
    columns = [index for index, text in enumerate(grid.headings) if "signed" not in text.split()]
    return grid._replace(
        headings=[grid.headings[column] for column in columns],
        rows=[[row[column] for column in columns] for row in grid.rows],
    )


def render_grid(grid: table_model.Grid) -> RichTable:
    """Return `grid` as a Rich table, padded only if the padding fits in `WIDTH_COLUMNS`."""
    grid = grid._replace(headings=[_abbreviate_heading(heading) for heading in grid.headings])
    widths = table_model.compute_column_widths(grid)
    has_padding = sum(widths) + 2 * len(widths) <= WIDTH_COLUMNS
    table = RichTable(
        box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, padding=(0, int(has_padding), 0, 0)
    )
    for column, (heading, width) in enumerate(zip(grid.headings, widths, strict=True)):
        if column == grid.name_column:
            table.add_column(heading, overflow="fold")
        else:
            table.add_column(Text(heading), justify="right", width=width, overflow="fold")
    for row in grid.rows:
        table.add_row(
            *(
                Text(replace_control_characters(cell.text), "bold" if cell.is_bold else "")
                for cell in row
            )
        )
    return table


def _abbreviate_heading(heading: str) -> str:
    return " ".join(
        _ABBREVIATIONS.get(word, word) for word in replace_control_characters(heading).split()
    )


def replace_control_characters(text: str) -> str:
    """Return `text` with terminal control characters replaced by spaces."""
    return re.sub(r"[\x00-\x1f\x7f-\x9f]", " ", text)
