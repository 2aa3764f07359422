"""The leaderboard as LaTeX floats for one column of a paper. They need only booktabs."""

import logging
import re
import textwrap
from collections.abc import Iterator, Mapping, Sequence

from alignbench.core.errors import InputError
from alignbench.reporting import table_model, table_notes
from alignbench.reporting.column_selection import TIME_HEADING, build_selected_grid
from alignbench.reporting.disclosures import format_libraries
from alignbench.reporting.formats.latex_text import escape_latex, estimate_width_points
from alignbench.reporting.metric_format import MISSING
from alignbench.reporting.ranking import TaskLeaderboard
from alignbench.reporting.table_model import Cell, Grid

COLUMN_WIDTH_MM = 82.0
HEADER = "% Written by alignbench leaderboard."

_POINTS_PER_MM = 72.27 / 25.4
_ROWS_PER_FLOAT = 40
_PADDING_POINTS = 3
_MAX_RESERVED_NAME_POINTS = 75  # a longer name wraps before a column is moved to another float
_MIN_HEADING_CHARACTERS = 7
_ENTRANT_MARKS = table_model.DEVELOPED_MARK, table_model.REIMPLEMENTATION_MARK
_FLOATS_PER_FLUSH = 18  # LaTeX fails with "Too many unprocessed floats"


def render_document(
    tables: Sequence[TaskLeaderboard],
    *,
    columns: Mapping[str, str] | None = None,
    label: str | None = None,
    width_mm: float = COLUMN_WIDTH_MM,
) -> str:
    """Return each table's ranking and per-condition values or, with `columns`, one float each."""
    if label is not None and not re.fullmatch(r"[A-Za-z0-9:._/-]+", label):
        raise InputError(f"label={label!r} may contain only ASCII letters, digits and :._/-")
    width = width_mm * _POINTS_PER_MM
    blocks = [rf"{HEADER} The preamble needs \usepackage{{booktabs}}."]
    for table in tables:
        grids = (
            [build_selected_grid(table, columns)] if columns else _build_default_grids(table, width)
        )
        parts = [
            grid._replace(rows=grid.rows[start : start + _ROWS_PER_FLOAT])
            for grid in grids
            for start in range(0, len(grid.rows), _ROWS_PER_FLOAT)
        ]
        base_label = label or f"tab:{re.sub(r'[^A-Za-z0-9]+', '-', table.title).strip('-')}"
        for index, grid in enumerate(parts):
            float_label = f"{base_label}:{index + 1}" if index else base_label
            caption = _render_caption(table, grid, base_label if index else None)
            shows_times = "seconds_per_case" in (columns or ()) or TIME_HEADING in grid.headings
            footnote = "" if index else _format_footnote(table, shows_times=shows_times)
            flush = "\\clearpage\n" if len(blocks) % _FLOATS_PER_FLUSH == 0 else ""
            blocks.append(flush + _render_float(grid, caption, float_label, footnote, width))
    return "\n\n".join(blocks) + "\n"


def _build_default_grids(table: TaskLeaderboard, width: float) -> Iterator[Grid]:
    """Yield the ranking with as many further columns as fit, then the per-condition grids."""
    keys = [table.task.rank_by]
    keys += ["interval"] if any(row.interval for row in table.rows) else []
    keys += ["failed"] if any(row.summary.failed for row in table.rows) else []
    keys += [item.name for item in table.formats.select_secondary(table.field_names)]
    keys += ["seconds_per_case", "peak_mib"]
    yield next(_split_to_fit(build_selected_grid(table, dict.fromkeys(keys, "")), width))
    signed_errors = table_model.build_signed_error_grid(table) if table.task.slow_attack else None
    for grid in filter(None, [table_model.build_condition_grid(table), signed_errors]):
        yield from _split_to_fit(grid, width)


def _split_to_fit(grid: Grid, width: float) -> Iterator[Grid]:
    name_width, *value_widths = _estimate_widths(grid)
    widths = [min(name_width, _MAX_RESERVED_NAME_POINTS), *value_widths]
    return table_model.split_grid(grid, widths, width)


def _estimate_widths(grid: Grid) -> list[float]:
    """Return each column's width in points, with the space before it."""
    return [
        2 * _PADDING_POINTS * bool(index)
        + max(
            *map(estimate_width_points, heading_lines),
            *(_estimate_cell_width(row[index]) for row in grid.rows),
        )
        for index, heading_lines in enumerate(_wrap_headings(grid))
    ]


def _estimate_cell_width(cell: Cell) -> float:
    return estimate_width_points(re.sub("^-", "+", cell.text), is_bold=cell.is_bold)


def _wrap_headings(grid: Grid) -> list[list[str]]:
    """Return each heading's lines, which are no longer than its column's cells or words."""
    return [
        textwrap.wrap(heading, max(width, _MIN_HEADING_CHARACTERS)) or [""]
        for heading, width in zip(
            grid.headings, table_model.compute_column_widths(grid), strict=True
        )
    ]


def _render_caption(table: TaskLeaderboard, grid: Grid, main_label: str | None) -> str:
    """Return the caption. One that follows the float `main_label` refers to its notes."""
    cells = [cell for row in grid.rows for cell in row[1:]]
    notes = (
        table_notes.describe_inference(table)
        if main_label
        else (note for note in table_notes.generate_notes(table) if note[0] in _ENTRANT_MARKS)
    )
    sentences = [
        f"{table.title}: {grid.caption}.",
        "" if main_label else table_notes.describe_task(table),
        *(note for note in notes if note != table_model.MARK_LEGEND),
    ]
    if any(cell.is_bold for cell in cells):
        mark = table_model.NOT_WORSE_MARK
        sentences.insert(2, table_model.MARK_LEGEND.replace(f"{mark} N", f"{mark} and bold: n"))
    if any(cell.text == MISSING for cell in cells):
        sentences.append("A dash is an undefined value.")
    sentences.append(f"Task fingerprint {table.task.fingerprint[:8]}.")
    reference = rf" Other marks and notes as in Table~\ref{{{main_label}}}." if main_label else ""
    return escape_latex(" ".join(sentences)).replace("dag{} ", "dag{}~") + reference


def _format_footnote(table: TaskLeaderboard, *, shows_times: bool) -> str:
    """Return the notes that explain no mark, and the credits for the data and the libraries."""
    notes = table_notes.generate_notes(table, shows_times=shows_times)
    sentences = [
        note for note in notes if note[0] not in (*_ENTRANT_MARKS, table_model.NOT_WORSE_MARK)
    ]
    main_libraries = dict.fromkeys(
        format_libraries(dict([next(iter(row.disclosure.libraries.items()))]))
        for row in table.rows
        if row.disclosure.libraries
    )
    libraries = f" Libraries: {', '.join(main_libraries)}." if main_libraries else ""
    return " ".join([*sentences, table_notes.format_data_credit(table)]) + libraries


def _render_float(grid: Grid, caption: str, label: str, footnote: str, width: float) -> str:
    """Return a `table`, or a `table*` if the values leave too little of `width` for the names."""
    name_width, *value_widths = _estimate_widths(grid)
    environment, required = "table", sum(value_widths) + min(name_width, _MAX_RESERVED_NAME_POINTS)
    if required > width:
        excess = f"{label} needs about {required / _POINTS_PER_MM:.0f} mm"
        environment, width = "table*", 2 * width
        if required > width:
            raise InputError(f"{excess}, which is more than two columns. Choose fewer columns.")
        logging.getLogger("alignbench").warning(f"{excess}, so it spans both columns (table*).")
    available = width - sum(value_widths)
    wraps_names = name_width > available
    name_spec = f"p{{{int(available)}pt}}" if wraps_names else "l"
    _, *headings = _wrap_headings(grid)
    rows = [
        [_render_name(name.text, wraps=wraps_names), *map(_render_cell, cells)]
        for name, *cells in grid.rows
    ]
    lines = [
        rf"\begin{{{environment}}}[htbp]",
        rf"\caption{{{caption}}}",
        rf"\label{{{label}}}",
        rf"\smallskip\centering\fontsize{{8}}{{9.5}}\selectfont"
        rf"\setlength{{\tabcolsep}}{{{_PADDING_POINTS}pt}}",
        rf"\begin{{tabular}}{{@{{}}{name_spec}{'r' * len(headings)}@{{}}}}",
        r"\toprule",
        " & ".join([escape_latex(grid.headings[0]), *map(_render_heading, headings)]) + r" \\",
        r"\midrule",
        *(" & ".join(row) + r" \\" for row in rows),
        r"\bottomrule",
        r"\end{tabular}",
        *([rf"\par\smallskip\raggedright {escape_latex(footnote)}\par"] if footnote else []),
        rf"\end{{{environment}}}",
    ]
    return "\n".join(lines)


def _render_name(name: str, *, wraps: bool) -> str:
    """Return `name`; if it `wraps`, with a permitted line break after each separator."""
    if not wraps:
        return escape_latex(name)
    words = [map(escape_latex, re.split(r"(?<=[-:,=_/])(?=.)", word)) for word in name.split()]
    return r"\raggedright\hangindent=1em " + " ".join(map(r"\allowbreak{}".join, words))


def _render_heading(lines: Sequence[str]) -> str:
    if len(lines) == 1:
        return escape_latex(lines[0])
    text = r"\\".join(map(escape_latex, lines))
    return rf"\begin{{tabular}}[b]{{@{{}}r@{{}}}}{text}\end{{tabular}}"


def _render_cell(cell: Cell) -> str:
    text = re.sub(r"^-\{\}(?=\d)", "$-$", escape_latex(cell.text))
    return rf"\textbf{{{text}}}" if cell.is_bold else text
