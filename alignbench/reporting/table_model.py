"""Format-independent table contents as plain text. The formats only escape and lay them out."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from alignbench.core.result_schema import format_condition, summarise_timings
from alignbench.reporting.leaderboard_rows import LeaderboardRow
from alignbench.reporting.metric_format import (
    MISSING,
    MetricFormat,
    format_p_value,
    format_seconds,
)
from alignbench.reporting.ranking import TaskLeaderboard
from alignbench.reporting.statistics import ALPHA

DEVELOPED_MARK = "†"
REIMPLEMENTATION_MARK = "‡"
REIMPLEMENTATION_LEGEND = (
    f"{REIMPLEMENTATION_MARK} A reimplementation, not the code of the method's authors."
)
SIGNED_ERROR_FIELD = "median_signed_error_ms"
NOT_WORSE_MARK = "•"
MARK_LEGEND = f"{NOT_WORSE_MARK} Not significantly worse than the leader (paired test at {ALPHA})."
RANKING_LEGEND = (
    "Rank orders entrants by the ranking figure, and equal figures share a rank. Failed cases "
    "count as misses. Time is the mean per case and memory the most that a case added, each on "
    "the machine that ran the entrant."
)


class Cell(NamedTuple):
    """One table cell. `note` is the tooltip in HTML."""

    text: str
    value: float | None = None
    """The numeric key for sorting and shading."""
    is_bold: bool = False
    note: str = ""


class Grid(NamedTuple):
    """A table with one row per entrant, whose label is in the column at index `name_column`."""

    caption: str
    headings: list[str]
    rows: list[list[Cell]]
    name_column: int = 0


def build_ranking_grid(table: TaskLeaderboard) -> Grid:
    """Return the main grid: rank, metric values, failure count, time and memory."""
    secondary_formats = table.formats.select_secondary(table.field_names)
    headings = ["Rank", "Entrant", table.rank_format.heading, "95% interval"]
    headings += [
        *(field_format.heading for field_format in secondary_formats),
        "Failed",
        "Time (s)",
        "Peak (MiB)",
    ]
    rows = [
        [
            Cell(str(row.rank or MISSING), row.rank),
            build_name_cell(row, shows_library=True),
            _build_ranking_cell(row, table.rank_format),
            Cell(format_interval(row, table.rank_format), row.interval and row.interval[0]),
            *(_build_value_cell(row, field_format) for field_format in secondary_formats),
            Cell(str(row.summary.failed), row.summary.failed),
            Cell(format_seconds(row.seconds_per_case), row.seconds_per_case),
            Cell(f"{row.peak_mib:.0f}", row.peak_mib),
        ]
        for row in table.rows
    ]
    return Grid(f"Ranked by {table.rank_format.heading}", headings, rows, name_column=1)


def build_summary_grid(table: TaskLeaderboard, max_rows: int = 10) -> Grid:
    """Return the first `max_rows` rows with only rank, label, ranking field and time."""
    full_grid = build_ranking_grid(table)
    column_indices = (0, 1, 2, -2)
    rows = [[row[column] for column in column_indices] for row in full_grid.rows[:max_rows]]
    return full_grid._replace(
        headings=[full_grid.headings[column] for column in column_indices], rows=rows
    )


def build_piece_grid(table: TaskLeaderboard) -> Grid | None:
    """Return the ranking field by piece, or None for fewer than two pieces."""
    pieces = sorted({piece for piece_values in table.by_piece.values() for piece in piece_values})
    if len(pieces) < 2:
        return None
    rows = [
        [
            build_name_cell(row),
            *(
                Cell(table.rank_format.format_value(value), value)
                for value in map(piece_values.get, pieces)
            ),
        ]
        for row, piece_values in zip(table.rows, table.by_piece.values(), strict=True)
    ]
    return Grid(f"{table.rank_format.heading} by piece", ["Entrant", *pieces], rows)


def build_field_grid(table: TaskLeaderboard) -> Grid:
    """Return the values of every metric field."""
    field_formats = [table.formats[field_name] for field_name in table.field_names]
    rows = [
        [
            build_name_cell(row),
            *(_build_value_cell(row, field_format) for field_format in field_formats),
        ]
        for row in table.rows
    ]
    return Grid(
        "Every figure", ["Entrant", *(field_format.heading for field_format in field_formats)], rows
    )


def build_condition_grid(table: TaskLeaderboard) -> Grid | None:
    """Return the ranking field by condition, or None for fewer than two conditions."""
    if not table.by_condition:
        return None
    headings, rows = ["Entrant"], [[build_name_cell(row)] for row in table.rows]
    for ranking in table.scored_conditions:
        heading, by_label = (
            format_condition(ranking.condition),
            {row.label: row for row in ranking.rows},
        )
        # A condition may lack the ranking field: unrelated pieces have only a false match rate.
        field_names = list(
            dict.fromkeys(field_name for row in ranking.rows for field_name in row.summary.metrics)
        )
        fallback_format = (
            None if table.task.rank_by in field_names else table.formats[field_names[0]]
        )
        headings.append(f"{heading}: {fallback_format.heading}" if fallback_format else heading)
        for cells, overall in zip(rows, table.rows, strict=True):
            if (row := by_label.get(overall.label)) is None:
                cells.append(Cell(MISSING))
            else:
                cells.append(
                    Cell(_build_value_cell(row, fallback_format).text)
                    if fallback_format
                    else _build_ranking_cell(row, table.rank_format)
                )
    return Grid(f"{table.rank_format.heading} by condition", headings, rows)


def build_signed_error_grid(table: TaskLeaderboard) -> Grid | None:
    """Return the median signed error in each condition that has one, or None without any.

    A task without conditions has this grid only if it declares a slow attack.
    """
    rankings = [
        ranking
        for ranking in table.by_condition or ([table.overall] if table.task.slow_attack else [])
        if any(SIGNED_ERROR_FIELD in row.summary.metrics for row in ranking.rows)
    ]
    if not rankings:
        return None
    field_format = table.formats[SIGNED_ERROR_FIELD]
    columns = [
        {row.label: _build_value_cell(row, field_format) for row in ranking.rows}
        for ranking in rankings
    ]
    return Grid(
        "Median signed error in ms, positive where the map is late in the second recording",
        ["Entrant", *(format_condition(ranking.condition) for ranking in rankings)],
        [
            [build_name_cell(row), *(column.get(row.label, Cell(MISSING)) for column in columns)]
            for row in table.rows
        ],
    )


def build_timing_grid(table: TaskLeaderboard) -> Grid | None:
    """Return the task kind's own time measurements, or None if it makes none."""
    timings = [summarise_timings(row.cases) for row in table.rows]
    names = list(dict.fromkeys(name for values in timings for name in values))
    rows = [
        [
            build_name_cell(row),
            *(
                Cell(MISSING if value is None else f"{value:.3f}", value)
                for value in map(values.get, names)
            ),
        ]
        for row, values in zip(table.rows, timings, strict=True)
    ]
    caption = "Compute time on the machine that ran the entrant; neither ranked nor verified"
    headings = ["Entrant", *(name.replace("_", " ").capitalize() for name in names)]
    return Grid(caption, headings, rows) if names else None


def build_win_grid(table: TaskLeaderboard, max_columns: int = 12) -> Grid | None:
    """Return row-minus-column differences against the first `max_columns` ranked entrants.

    An asterisk marks a significant difference. Return None without pairwise tests.
    """
    ranking = table.overall
    if len(ranking.p_values) < 2:
        return None

    def build_cell(row_index: int, column_index: int) -> Cell:
        if row_index == column_index:
            return Cell("")
        difference = (ranking.rows[row_index].value or 0) - (ranking.rows[column_index].value or 0)
        is_win, is_loss = (
            bool(ranking.beats[row_index, column_index]),
            bool(ranking.beats[column_index, row_index]),
        )
        magnitude = table.rank_format.format_value(abs(difference))
        sign = ("+" if difference > 0 else "−") if float(magnitude) else ""
        text = sign + magnitude + ("*" if is_win or is_loss else "")
        return Cell(
            text,
            is_win - is_loss,
            is_bold=is_win,
            note=format_p_value(ranking.p_values[row_index, column_index]),
        )

    column_rows = ranking.ranked_rows[:max_columns]
    rows = [
        [
            build_name_cell(row),
            *(build_cell(row_index, column_index) for column_index in range(len(column_rows))),
        ]
        for row_index, row in enumerate(ranking.ranked_rows)
    ]
    caption = (
        f"{table.rank_format.heading}, row minus column; * is p < {ALPHA}, each pair on its own"
    )
    if len(ranking.ranked_rows) > max_columns:
        caption += f"; the columns are the first {max_columns}"
    return Grid(caption, ["Entrant", *(row.label for row in column_rows)], rows)


def build_name_cell(row: LeaderboardRow, *, shows_library: bool = False) -> Cell:
    """Return the label with its marks and, if `shows_library`, its main library's version."""
    text = row.label + (DEVELOPED_MARK if row.developed_on_task else "")
    text += REIMPLEMENTATION_MARK if row.disclosure.is_reimplementation else ""
    if shows_library and row.disclosure.libraries:
        name, version = next(iter(row.disclosure.libraries.items()))
        text += (
            f" ({version})" if row.result.entrant.name.startswith(name) else f" ({name} {version})"
        )
    reason = f" ({row.unranked_reason})" if row.unranked_reason else ""
    return Cell(text + reason)


def format_interval(row: LeaderboardRow, field_format: MetricFormat) -> str:
    return "–".join(map(field_format.format_value, row.interval)) if row.interval else MISSING


def compute_column_widths(grid: Grid) -> list[int]:
    """Return each column's width in characters, with headings wrapped between words."""
    return [
        max(map(len, [*heading.split(), *(row[column].text for row in grid.rows)]))
        for column, heading in enumerate(grid.headings)
    ]


def split_grid(grid: Grid, widths: Sequence[float], max_width: float) -> Iterator[Grid]:
    """Yield grids no wider than `max_width`, each repeating the first column."""
    parts: list[list[int]] = [[0]]
    for column in range(1, len(widths)):
        if (
            len(parts[-1]) > 1
            and sum(widths[index] for index in parts[-1]) + widths[column] > max_width
        ):
            parts.append([0])
        parts[-1].append(column)
    for part in parts:
        rows = [[row[column] for column in part] for row in grid.rows]
        yield Grid(grid.caption, [grid.headings[column] for column in part], rows)


def _build_value_cell(row: LeaderboardRow, field_format: MetricFormat) -> Cell:
    value = row.summary.metrics.get(field_format.name)
    return Cell(field_format.format_value(value), value)


def _build_ranking_cell(row: LeaderboardRow, field_format: MetricFormat) -> Cell:
    """Return the cell of the ranking field, with its interval and significance mark."""
    note = f"95% interval {format_interval(row, field_format)}" if row.interval else ""
    cell = _build_value_cell(row, field_format)._replace(note=note)
    if row.not_worse_than_leader:
        return cell._replace(text=f"{NOT_WORSE_MARK} {cell.text}", is_bold=True)
    return cell
