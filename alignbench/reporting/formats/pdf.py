"""The leaderboard as vector figures for one column of a paper, one page per task."""

import io
import textwrap
import warnings
from collections import defaultdict
from collections.abc import Callable, Sequence
from typing import Any

import matplotlib
from matplotlib.axes import Axes
from matplotlib.backends.backend_pdf import PdfPages
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from alignbench.core.errors import InputError, format_suggestion
from alignbench.core.result_schema import format_condition
from alignbench.io.plotting import COLOURS, create_figure
from alignbench.metrics.fields import ToleranceField
from alignbench.reporting.leaderboard_rows import LeaderboardRow
from alignbench.reporting.ranking import TaskLeaderboard
from alignbench.reporting.table_model import build_name_cell

_MM_PER_INCH = 25.4
_LINE_INCHES = 0.14
_NAME_CHARACTERS = 22
_MARKERS = "osD^v<>PXhp"  # one more than COLOURS, so that the pairs do not repeat
_STYLE: dict[Any, Any] = {
    "pdf.fonttype": 42,  # publishers reject the default, Type 3
    "font.size": 8,
    "text.parse_math": False,
    "axes.linewidth": 0.6,
    "axes.axisbelow": True,
    "grid.color": "0.9",
    "grid.linewidth": 0.6,
    "lines.linewidth": 1,
    "lines.markersize": 4,
}


def render_figures(tables: Sequence[TaskLeaderboard], chart: str, width_mm: float) -> bytes:
    """Return a PDF with the `chart` of each table. The same results give the same bytes."""
    if chart not in _CHARTS:
        raise InputError(f"Unknown chart {chart!r}. {format_suggestion(chart, _CHARTS)}")
    content = io.BytesIO()
    with matplotlib.rc_context(), warnings.catch_warnings():
        matplotlib.rcdefaults()  # a user's `savefig.bbox` would change the width
        matplotlib.rcParams.update(_STYLE)
        warnings.filterwarnings("ignore", "Glyph .* missing")
        figures = [_CHARTS[chart](table, width_mm / _MM_PER_INCH) for table in tables]
        subject = "; ".join(f"{table.title} {table.task.fingerprint}" for table in tables)
        with PdfPages(content, metadata={"CreationDate": None, "Subject": subject}) as pages:
            for table, figure in zip(tables, figures, strict=True):
                if len(tables) > 1:
                    figure.suptitle(table.title, size=8, weight="bold")
                    figure.set_figheight(figure.get_figheight() + 1.5 * _LINE_INCHES)
                pages.savefig(figure)
    return content.getvalue()


def _plot_ranking(table: TaskLeaderboard, width: float) -> Figure:
    """Plot each entrant's value and 95% interval."""
    names = [_format_name(row) for row in table.rows]
    figure, axes = _create_dot_plot(table, names, width, line_count=1.3)
    for index, row in enumerate(table.rows):
        _plot_estimate(axes, table, row, index, _get_style(index))
    values = [table.rank_format.format_value(row.value) for row in table.rows]
    value_axis = axes.secondary_yaxis("right")
    value_axis.set_yticks(range(len(values)), values)
    value_axis.tick_params(length=0)
    value_axis.spines["right"].set_visible(False)
    return figure


def _plot_conditions(table: TaskLeaderboard, width: float) -> Figure:
    """Plot each entrant's value and 95% interval in each condition that has the ranking field."""
    rankings = [
        item for item in table.by_condition if any(row.value is not None for row in item.rows)
    ]
    if not rankings:
        raise InputError(f"chart='conditions' needs several conditions; {table.title} has none.")
    names = [textwrap.fill(format_condition(item.condition), _NAME_CHARACTERS) for item in rankings]
    line_count = max(1.3, 0.35 * len(table.rows))
    figure, axes = _create_dot_plot(table, names, width, line_count=line_count)
    indices = {row.label: index for index, row in enumerate(table.rows)}
    for position, ranking in enumerate(rankings):
        if position % 2:
            axes.axhspan(position - 0.5, position + 0.5, color="0.95", linewidth=0, zorder=0)
        for row in ranking.rows:
            index = indices[row.label]
            offset = 0.8 * ((index + 0.5) / len(indices) - 0.5)
            _plot_estimate(axes, table, row, position + offset, _get_style(index))
    _add_legend(figure, table)
    return figure


def _plot_tolerances(table: TaskLeaderboard, width: float) -> Figure:
    """Plot the family of tolerance fields that has the ranking field, or else the first one."""
    families: dict[tuple[str, str], list[ToleranceField]] = defaultdict(list)
    for name in table.field_names:
        if isinstance(field := table.formats[name].field, ToleranceField):
            families[field.subject, field.tolerance_unit].append(field)
    if not families:
        raise InputError(f"chart='tolerance' needs fields with tolerances; {table.title} has none.")
    fields = max(families.values(), key=lambda family: table.rank_format.field in family)
    figure, axes = create_figure(size=(width, 0.65 * width))
    for index, row in enumerate(table.rows):
        values = [100 * row.summary.metrics.get(field.name, float("nan")) for field in fields]
        axes.plot([field.tolerance for field in fields], values, **_get_style(index))
    tolerances = [field.tolerance for field in fields]
    axes.set_xscale("symlog", linthresh=min(filter(None, tolerances), default=1), linscale=0.3)
    axes.set_xticks(*zip(*_select_ticks(tolerances), strict=True))
    axes.autoscale(axis="x")
    axes.minorticks_off()
    axes.grid()
    axes.set(
        xlabel=f"Tolerance ({fields[0].tolerance_unit})",
        ylabel=f"{fields[0].subject} within tolerance (%)",
    )
    _add_legend(figure, table)
    return figure


def _select_ticks(tolerances: Sequence[int]) -> list[tuple[int, str]]:
    """Return each tolerance with its text, which is empty if it would overlap the previous one."""
    ticks, previous = [], -1
    for tolerance in sorted(tolerances):
        is_labelled = tolerance >= 1.45 * previous
        ticks.append((tolerance, str(tolerance) if is_labelled else ""))
        previous = tolerance if is_labelled else previous
    return ticks


def _create_dot_plot(
    table: TaskLeaderboard, names: Sequence[str], width: float, *, line_count: float
) -> tuple[Figure, Axes]:
    """Return axes with a row per name, each at least `line_count` lines of text high."""
    line_count = max(line_count, *(name.count("\n") + 1 for name in names))
    figure, axes = create_figure(size=(width, 0.5 + len(names) * line_count * _LINE_INCHES))
    axes.set_yticks(range(len(names)), names)
    heading = textwrap.fill(table.rank_format.heading, 30)
    axes.set(ylim=(len(names) - 0.5, -0.5), xlabel=heading)
    axes.tick_params(axis="y", length=0)
    axes.grid(axis="x")
    return figure, axes


def _plot_estimate(
    axes: Axes, table: TaskLeaderboard, row: LeaderboardRow, y: float, style: dict[str, Any]
) -> None:
    scale_value = table.rank_format.scale_value
    if row.interval:
        axes.plot(list(map(scale_value, row.interval)), [y, y], color=style["color"])
    if row.value is not None:
        axes.plot([scale_value(row.value)], [y], color=style["color"], marker=style["marker"])


def _add_legend(figure: Figure, table: TaskLeaderboard) -> None:
    """Add a legend of the entrants below the axes, and the height that it needs."""
    names = [_format_name(row) for row in table.rows]
    handles = [Line2D([], [], **_get_style(index)) for index in range(len(names))]
    for column_count in 3, 2, 1:
        legend = figure.legend(
            handles,
            names,
            loc="outside lower center",
            ncols=column_count,
            frameon=False,
            handlelength=1.4,
            columnspacing=1,
            labelspacing=0.3,
        )
        legend_width, legend_height = (
            size / figure.dpi for size in legend.get_window_extent().size
        )
        if legend_width <= figure.get_figwidth() or column_count == 1:
            break
        legend.remove()
    figure.set_figheight(figure.get_figheight() + legend_height)


def _get_style(index: int) -> dict[str, Any]:
    """Return the colour and marker of the entrant at `index`, which are the same in every chart."""
    return {"color": COLOURS[index % len(COLOURS)], "marker": _MARKERS[index % len(_MARKERS)]}


def _format_name(row: LeaderboardRow) -> str:
    return textwrap.fill(build_name_cell(row).text, _NAME_CHARACTERS)


_CHARTS: dict[str, Callable[[TaskLeaderboard, float], Figure]] = {
    "ranking": _plot_ranking,
    "conditions": _plot_conditions,
    "tolerance": _plot_tolerances,
}
