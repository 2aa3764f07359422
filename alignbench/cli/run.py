"""`alignbench run`."""

import json
import time
from collections.abc import Sequence
from pathlib import Path
from typing import Annotated

import typer

from alignbench.cli.options import (
    CommandsOption,
    DataOption,
    PersistentOption,
    PluginsOption,
    create_algorithm_option,
    parse_assignments,
    parse_commands,
)
lazy from alignbench.cli.console import create_progress_bar, error_console, output_console
lazy from alignbench.io.yaml_file import parse_yaml
lazy from alignbench.plugin_api.registry import Registry
lazy from alignbench.reporting.formats.terminal import render_results
lazy from alignbench.results.result import Result
lazy from alignbench.runner.run import ResultSaveError, run

_PROGRESS_LOG_INTERVAL_SECONDS = 5


def run_run_command(
    tasks: Annotated[
        list[str] | None,
        typer.Argument(
            metavar="[TASK]...",
            help="Names or YAML files. By default pairwise, multiple and identification.",
        ),
    ] = None,
    algorithms: Annotated[
        list[str] | None,
        create_algorithm_option(
            "An entrant; a list as a value is a sweep. By default those the task lists.",
        ),
    ] = None,
    data: DataOption = None,
    settings: Annotated[
        list[str] | None,
        typer.Option("--set", metavar="KEY=VALUE", help="Set a task key to a YAML value."),
    ] = None,
    plugins: PluginsOption = None,
    command_arguments: CommandsOption = None,
    persistent_names: PersistentOption = None,
    trained_on: Annotated[
        list[str] | None,
        typer.Option(
            metavar="NAME=DATA[,DATA]",
            help="The tasks or datasets that a --command was developed on.",
        ),
    ] = None,
    timeout: Annotated[
        float | None,
        typer.Option(metavar="SECONDS", help="The time limit per case. By default the task's."),
    ] = None,
    memory: Annotated[
        float | None,
        typer.Option(
            metavar="MIB",
            help="The memory limit per worker. By default half the available memory, at most 8192.",
        ),
    ] = None,
    jobs: Annotated[
        int | None,
        typer.Option(
            "-j", "--jobs", metavar="N", help="The worker count. By default one per core."
        ),
    ] = None,
    threads: Annotated[
        int,
        typer.Option(metavar="N", help="The thread limit per worker; divides the default --jobs."),
    ] = 1,
    scheduler: Annotated[
        str | None, typer.Option(metavar="ADDRESS", help="Run the cases on this Dask scheduler.")
    ] = None,
    out: Annotated[Path, typer.Option(metavar="DIR", help="The output directory.")] = Path(
        "results"
    ),
    save_predictions: Annotated[
        bool, typer.Option("--save-predictions", help="Save predictions next to the results.")
    ] = False,
    no_cache: Annotated[
        bool, typer.Option("--no-cache", help="Neither read nor write the cache.")
    ] = False,
    as_json: Annotated[bool, typer.Option("--json", help="Print rows as JSON.")] = False,
) -> None:
    """Run entrants on tasks, save a result for each pair, and print the leaderboard."""
    parsed_settings = {
        key: parse_yaml(value, f"--set {key}")
        for key, value in parse_assignments(settings, "--set").items()
    }
    try:
        with create_progress_bar() as progress_display:
            task_id, last_log_time = (
                progress_display.add_task("Starting", total=None),
                time.monotonic(),
            )

            def report_progress(title: str, completed: int, total: int) -> None:
                nonlocal last_log_time
                progress_display.update(
                    task_id, description=title, completed=completed, total=total or None
                )
                if (
                    progress_display.disable
                    and time.monotonic() - last_log_time > _PROGRESS_LOG_INTERVAL_SECONDS
                ):
                    last_log_time = time.monotonic()
                    error_console.print(
                        f"{title} ({completed} of {total} cases)" if total else title
                    )

            results = run(
                tasks or (),
                algorithms or (),
                data=data,
                settings=parsed_settings,
                plugins=plugins or (),
                commands=parse_commands(command_arguments, persistent_names, trained_on),
                timeout=timeout,
                memory_mib=memory,
                jobs=jobs,
                threads=threads,
                scheduler=scheduler,
                out=out,
                save_predictions=save_predictions,
                use_cache=not no_cache,
                progress=report_progress,
            )
    except ResultSaveError as error:
        _print_results(error.results, plugins or (), as_json)
        raise
    _print_results(results, plugins or (), as_json)
    error_console.print(f"Results are in {out}.")


def _print_results(results: Sequence[Result], plugins: Sequence[Path], as_json: bool) -> None:
    if as_json:
        print(json.dumps([row for result in results for row in result.rows()], indent=2))
        return
    for table in render_results(results, Registry.from_plugin_files(plugins)):
        output_console.print(table)
