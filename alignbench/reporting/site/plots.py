"""Building the charts of a leaderboard. A chart is omitted if its metric fields are missing."""

import re
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence

from alignbench.cases import OptionalMetricMembers
from alignbench.core.result_schema import format_condition
from alignbench.metrics.fields import ToleranceField
from alignbench.plugin_api.specs import MetricField
from alignbench.reporting import table_model
from alignbench.reporting.case_scores import select_scores
from alignbench.reporting.leaderboard_rows import LeaderboardRow
from alignbench.reporting.metric_format import MetricFormat, format_seconds
from alignbench.reporting.ranking import TaskLeaderboard
from alignbench.reporting.site.charts import Axis, Chart, HeatMap, HeatMapCell, Point, Series
from alignbench.reporting.site.series_styles import COLOURS, GREY, SeriesStyle

type Styles = Mapping[str, SeriesStyle]

_TOLERANCE_LABEL = re.compile(
    r"(?P<subject>.*?) ?[Ww]ithin (?P<tolerance>\d+(\.\d+)?) (?P<unit>\w+)"
)
_MIN_PLOTTED_SECONDS = 1e-4


def build_charts(table: TaskLeaderboard, styles: Styles) -> Iterator[Chart]:
    """Yield the charts of metric values against tolerance, numeric condition and run time."""
    for chart in (
        *_build_tolerance_charts(table, styles),
        _build_condition_chart(table, styles),
        _build_speed_chart(table, styles),
    ):
        if chart:
            yield chart


def build_condition_heat_map(table: TaskLeaderboard) -> HeatMap | None:
    """Return the ranking field by entrant and condition, or None for fewer than two conditions."""
    if (grid := table_model.build_condition_grid(table)) is None:
        return None
    values = [cell.value for row in grid.rows for cell in row if cell.value is not None]
    low, high = min(values, default=0), max(values, default=0)

    def build_cell(cell: table_model.Cell) -> HeatMapCell:
        if cell.value is None:
            return HeatMapCell(cell.text, None)
        intensity = (cell.value - low) / (high - low) if high > low else 0.5
        text = table.rank_format.format_value(cell.value)
        return HeatMapCell(text, intensity if table.task.better == "higher" else 1 - intensity)

    cells = [[build_cell(cell) for cell in row[1:]] for row in grid.rows]
    return HeatMap(grid.caption, [row[0].text for row in grid.rows], grid.headings[1:], cells)


def build_confusion_matrices(table: TaskLeaderboard, row: LeaderboardRow) -> Iterator[HeatMap]:
    """Yield the confusion matrices of the first and last condition, if the metric has them."""
    if table.metric is None or not OptionalMetricMembers.from_module(table.metric[1]).confusion:
        return
    name, module = table.metric
    summaries = row.result.conditions
    for summary in summaries[:: max(len(summaries) - 1, 1)]:
        cases = [case for case in row.cases if case.condition == summary.condition]
        if not cases:
            continue
        pieces, fractions = module.confusion(select_scores(cases, name))
        cells = [
            [
                HeatMapCell(f"{100 * fraction:.0f}", fraction)
                if fraction >= 0.005
                else HeatMapCell("", None)
                for fraction in matrix_row
            ]
            for matrix_row in fractions.tolist()
        ]
        title = f"Answers of {row.label} (%), {format_condition(summary.condition)}"
        numbers = [str(number) for number in range(1, len(pieces) + 1)]
        labels = [f"{piece}  {number}" for piece, number in zip(pieces, numbers, strict=True)]
        yield HeatMap(title, labels, numbers, cells)


def _parse_tolerance(field: MetricField) -> tuple[str, str, float] | None:
    """Return the subject, unit and tolerance of a field, declared or as in "Beats within 50 ms"."""
    if isinstance(field, ToleranceField):
        return field.subject, field.tolerance_unit, field.tolerance
    if field.unit == "fraction" and (match := _TOLERANCE_LABEL.fullmatch(field.label)):
        return match["subject"] or "Accuracy", match["unit"], float(match["tolerance"])
    return None


def _build_tolerance_charts(table: TaskLeaderboard, styles: Styles) -> Iterator[Chart | None]:
    """Yield a chart for each field family with at least two tolerances."""
    families: dict[tuple[str, str], dict[float, MetricFormat]] = defaultdict(dict)
    for field_format in (table.formats[name] for name in table.field_names):
        if parsed := _parse_tolerance(field_format.field):
            subject, unit, tolerance = parsed
            families[subject, unit][tolerance] = field_format
    for (subject, unit), format_by_tolerance in families.items():
        if len(format_by_tolerance) > 1:
            yield _build_tolerance_chart(table, styles, subject, unit, format_by_tolerance)


def _build_tolerance_chart(
    table: TaskLeaderboard,
    styles: Styles,
    subject: str,
    unit: str,
    format_by_tolerance: dict[float, MetricFormat],
) -> Chart | None:
    def get_points(row: LeaderboardRow) -> list[Point]:
        entries = (
            (tolerance, field_format, row.summary.metrics.get(field_format.name))
            for tolerance, field_format in sorted(format_by_tolerance.items())
        )
        return [
            Point(
                tolerance,
                field_format.scale_value(value),
                f"{field_format.heading}: {field_format.format_value(value)}",
            )
            for tolerance, field_format, value in entries
            if value is not None
        ]

    largest = max(format_by_tolerance)
    description = format_by_tolerance[largest].field.description
    return _build_chart(
        table,
        styles,
        f"{subject} within each tolerance",
        f"Tolerance ({unit})",
        f"{subject} within tolerance (%)",
        get_points,
        description=description.replace(f"{largest:g} {unit}", f"x {unit}"),
    )


def _build_condition_chart(table: TaskLeaderboard, styles: Styles) -> Chart | None:
    """Return the ranking field against the condition, if all conditions are one integer key."""
    conditions = [ranking.condition for ranking in table.by_condition]
    keys = {key for condition in conditions for key in condition}
    if len(keys) != 1 or not all(isinstance(condition.get(*keys), int) for condition in conditions):
        return None
    (key,) = keys
    points_by_label: dict[str, list[Point]] = defaultdict(list)
    for ranking in sorted(table.by_condition, key=lambda item: item.condition[key]):
        for row in ranking.rows:
            size = int(ranking.condition[key])
            points_by_label[row.label] += _build_ranking_points(
                table, row, size, format_condition(ranking.condition)
            )
    title = f"{table.rank_format.label} against {key}"
    return _build_chart(
        table,
        styles,
        title,
        key.capitalize(),
        table.rank_format.heading,
        lambda row: points_by_label[row.label],
        description="A vertical line is a 95% interval.",
    )


def _build_speed_chart(table: TaskLeaderboard, styles: Styles) -> Chart | None:
    def get_points(row: LeaderboardRow) -> list[Point]:
        seconds = max(row.seconds_per_case, _MIN_PLOTTED_SECONDS)
        return _build_ranking_points(
            table, row, seconds, f"{format_seconds(row.seconds_per_case)} s per case"
        )

    title = f"{table.rank_format.label} against time"
    return _build_chart(
        table,
        styles,
        title,
        "Seconds per case",
        table.rank_format.heading,
        get_points,
        description="Further left is faster. A vertical line is a 95% interval.",
        is_discrete=False,
    )


def _build_ranking_points(
    table: TaskLeaderboard, row: LeaderboardRow, x: float, x_description: str
) -> list[Point]:
    """Return the point of `row` at `x` as a list, which is empty if the row has no value."""
    if row.value is None:
        return []
    scale_value = table.rank_format.scale_value
    interval = (
        (scale_value(row.interval[0]), scale_value(row.interval[1])) if row.interval else None
    )
    return [
        Point(
            x,
            scale_value(row.value),
            f"{x_description}: {table.rank_format.format_value(row.value)}",
            interval,
        )
    ]


def _build_chart(
    table: TaskLeaderboard,
    styles: Styles,
    title: str,
    x_label: str,
    y_label: str,
    get_points: Callable[[LeaderboardRow], Sequence[Point]],
    *,
    description: str,
    is_discrete: bool = True,
) -> Chart | None:
    """Return a chart with one series per row, or None if no row has a point.

    If `is_discrete`, the x values themselves are the ticks.
    """
    series = [
        Series(
            table_model.build_name_cell(row).text,
            row_points,
            styles[row.label] if index < len(COLOURS) else GREY,
        )
        for index, row in enumerate(table.rows)
        if (row_points := get_points(row))
    ]
    if not series:
        return None
    x_values = [point.x for item in series for point in item.points]
    y_values = [
        y for item in series for point in item.points for y in (point.y, *(point.interval or ()))
    ]
    x_axis = Axis(x_label, x_values, logarithmic=min(x_values) >= 0, ticks_at_values=is_discrete)
    return Chart(title, x_axis, Axis(y_label, y_values), series, description)
