"""`alignbench compare`."""

import json
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import asdict
from pathlib import Path
from typing import Annotated

import typer

from alignbench.cli import console
from alignbench.cli.options import PluginsOption
lazy from alignbench.core.result_schema import format_condition
lazy from alignbench.reporting import statistics, table_model, table_notes
lazy from alignbench.reporting.comparison import Comparison, compare_rows, select_pair
lazy from alignbench.reporting.formats import terminal
lazy from alignbench.reporting.metric_format import MISSING, MetricFormat, format_p_value


def run_compare_command(
    first: Annotated[str, typer.Argument(metavar="ENTRANT", help="An entrant's label or name.")],
    second: Annotated[str, typer.Argument(metavar="OTHER", help="The entrant to subtract.")],
    task: Annotated[
        str | None,
        typer.Option(
            "--task", metavar="TASK", help="A name or fingerprint; optional if they share one task."
        ),
    ] = None,
    results: Annotated[
        Path, typer.Option("--results", metavar="DIR", help="The results directory.")
    ] = Path("results"),
    as_json: Annotated[bool, typer.Option("--json", help="Print unrounded JSON.")] = False,
    plugins: PluginsOption = None,
) -> None:
    """Print the difference between two entrants, with its 95% interval and p-value."""
    table = select_pair(first, second, task, results, plugins or ())
    comparison = compare_rows(table, first)
    if as_json:
        print(json.dumps(asdict(comparison), allow_nan=False))
        return
    _print_text(f"{table.title}  {table_notes.describe_task(table)}")
    _print_text(f"{table.rank_format.heading}. A is {comparison.first}, B is {comparison.second}.")
    console.output_console.print(terminal.render_grid(_build_grid(comparison, table.rank_format)))
    for line in *_describe_inference(comparison), *comparison.notes:
        _print_text(line)


def _print_text(text: str) -> None:
    print(terminal.replace_control_characters(text))


def _build_grid(comparison: Comparison, field_format: MetricFormat) -> table_model.Grid:
    def format_p(p_value: float | None) -> str:
        return MISSING if p_value is None else format_p_value(p_value).strip("p= ").replace(" ", "")

    headings = ["Condition", "A", "B", "A − B", "95% interval", "p"]
    headings += ["p (Holm)"] if comparison.conditions else []
    rows = [
        [
            format_condition(item.condition),
            *map(field_format.format_value, (item.first_value, item.second_value)),
            MISSING if item.difference is None else field_format.format_difference(item.difference),
            " to ".join(map(field_format.format_difference, item.interval or ())) or MISSING,
            *map(format_p, (item.p_value, item.holm_p_value)),
        ]
        for item in (comparison, *comparison.conditions)
    ]
    cells = [list(map(table_model.Cell, row[: len(headings)])) for row in rows]
    return table_model.Grid("", headings, cells)


def _describe_inference(comparison: Comparison) -> Iterator[str]:
    if comparison.p_value is None or comparison.difference is None:
        yield f"No interval or p-value: {comparison.no_inference_reason}."
        return
    test = f"{format_p_value(comparison.p_value)}, paired, {comparison.recording_count} recordings"
    if comparison.p_value < statistics.ALPHA:
        is_better = (comparison.difference > 0) == (comparison.better == "higher")
        verdict = "better" if is_better else "worse"
        yield f"{comparison.first} is significantly {verdict} than {comparison.second} ({test})."
    else:
        yield f"The difference is not significant ({test}). That does not show equality."
    conditions_by_reason = defaultdict(list)
    for item in comparison.conditions:
        if item.no_inference_reason:
            conditions_by_reason[item.no_inference_reason].append(format_condition(item.condition))
    for reason, conditions in conditions_by_reason.items():
        yield f"No interval or p-value for {'; '.join(conditions)}: {reason}."
