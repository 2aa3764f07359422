"""`alignbench show`."""

import sys
import textwrap
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import Annotated
lazy import webbrowser

import typer

from alignbench.cli.options import DataOption, PluginsOption
from alignbench.core.errors import InputError, format_suggestion
from alignbench.plugin_api.registry import Registry
from alignbench.reporting.case_scores import compute_case_value
from alignbench.reporting.ranking import TaskLeaderboard
from alignbench.reporting.result_files import read_results
from alignbench.reporting.worst_cases import RankedCase, select_worst_cases
from alignbench.results.result import Result
lazy from alignbench.inspection.case_figure import plot_cases
lazy from alignbench.inspection.case_files import write_case_files
lazy from alignbench.inspection.case_loading import LoadedCase, load_cases, select_case
lazy from alignbench.inspection.case_view import serve_case
lazy from alignbench.io.output_paths import check_outputs
lazy from alignbench.io.plotting import describe_figure


def run_show_command(
    names: Annotated[
        list[str],
        typer.Argument(
            metavar="ENTRANT [TASK]", help="An entrant's label or name, and optionally a task."
        ),
    ],
    results: Annotated[
        Path, typer.Option("--results", "--out", metavar="DIR", help="The results directory.")
    ] = Path("results"),
    count: Annotated[int, typer.Option("-n", min=1, max=60, help="Cases per task.")] = 5,
    plot: Annotated[
        Path | None,
        typer.Option(metavar="FILE", help="Plot the cases and ground truth (PNG, SVG or PDF)."),
    ] = None,
    data: DataOption = None,
    plugins: PluginsOption = None,
    case_id: Annotated[
        str | None,
        typer.Option("--case", metavar="ID", help="Show this case instead of the worst."),
    ] = None,
    export: Annotated[
        Path | None,
        typer.Option(metavar="DIR", help="Write each case's audio, and true and predicted times."),
    ] = None,
    view: Annotated[
        bool, typer.Option("--view", help="Play the first case, with truth and prediction.")
    ] = False,
    port: Annotated[
        int, typer.Option(metavar="N", help="The port of --view on 127.0.0.1; 0 selects one.")
    ] = 0,
) -> None:
    """List an entrant's worst cases: failures with their logs, then the worst scores."""
    registry = Registry.from_plugin_files(plugins or ())
    matches = _select_results(results, names)
    if case_id is not None:
        matches = [
            result for result in matches if any(case.id == case_id for case in result.cases)
        ] or matches
    if view and len(matches) > 1:
        choices = ", ".join(f"{item.entrant.label} {item.task.name}" for item in matches)
        raise InputError(f"--view needs one result, but these match: {choices}.")
    if plot:
        check_outputs([describe_figure(plot)], [])

    loaded: list[tuple[LoadedCase, str]] = []
    for result in matches:
        table = TaskLeaderboard([result], registry)
        ranked_cases = _select_cases(table, case_id, count)
        print(f"{result.entrant.label} on {' '.join([result.task.name, *table.variant_options])}")
        texts = [_describe_outcome(result, item) for item in ranked_cases]
        for (case, _), text in zip(ranked_cases, texts, strict=True):
            print(f"  {case.id}: {text}")
            if case.status != "ok" and case.log:
                print(textwrap.indent(case.log.rstrip(), " " * 6))
        if plot or export or view:
            case_ids = [item.case.id for item in ranked_cases]
            loaded += zip(load_cases(result, case_ids, registry, results, data), texts, strict=True)
    if plot:
        plot_cases(loaded, plot)
    if (export or view) and not loaded:
        raise InputError("No case is listed. Choose one with --case.")
    if export:
        for item, _ in loaded:
            print(write_case_files(item, export))
    if view:
        _serve_until_interrupted(loaded[0][0], port)


def _select_results(directory: Path, names: Sequence[str]) -> list[Result]:
    matches = read_results(directory)
    for name in names:
        valid_names = {
            candidate
            for result in matches
            for candidate in (result.task.name, result.entrant.label, result.entrant.name)
        }
        matches = [
            result for result in matches if name in (result.task.name, result.entrant.label)
        ] or [result for result in matches if name == result.entrant.name]
        if not matches:
            raise InputError(
                f"{directory} has no result for {name!r}. {format_suggestion(name, valid_names)}"
            )
    return matches


def _select_cases(table: TaskLeaderboard, case_id: str | None, count: int) -> list[RankedCase]:
    if case_id is None:
        return select_worst_cases(table, table.rows[0], count)
    case = select_case(table.results[0], case_id)
    value = compute_case_value(case, *table.metric, table.task.rank_by) if table.metric else None
    return [RankedCase(case, value)]


def _describe_outcome(result: Result, item: RankedCase) -> str:
    if item.case.status != "ok":
        return f"{item.case.status}: {item.case.message}"
    return f"{result.task.rank_by} {'undefined' if item.value is None else f'{item.value:.4g}'}"


def _serve_until_interrupted(item: LoadedCase, port: int) -> None:
    with suppress(KeyboardInterrupt), serve_case(item, port) as server:
        print(server.url, flush=True)
        print(f"Playing {item.case.id}. Press Ctrl+C to stop.", file=sys.stderr)
        if sys.stdout.isatty():
            webbrowser.open(server.url)
        server.wait()
