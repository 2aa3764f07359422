"""`alignbench view`."""

import sys
import threading
from contextlib import suppress
from pathlib import Path
from typing import Annotated, Any
lazy import webbrowser

import typer

from alignbench.cli.label_options import (
    TierOption,
    TimeColumnsOption,
    TimeUnitOption,
    parse_label_argument,
)
from alignbench.cli.options import PluginsOption, create_algorithm_option
lazy from alignbench.player.api import export_view, view


def run_view_command(
    inputs: Annotated[
        list[Path],
        typer.Argument(
            metavar="INPUT...",
            help="Audio files and at most one MusicXML or MIDI score, or a saved MAP.json.",
            readable=False,
        ),
    ],
    labels: Annotated[
        list[str] | None,
        typer.Option(
            metavar="[RECORDING=]FILE",
            help="Show these labels on every recording. Repeat the option to add anchors.",
        ),
    ] = None,
    algorithm: Annotated[str | None, create_algorithm_option("The aligner, as for align.")] = None,
    out: Annotated[
        Path | None,
        typer.Option(metavar="DIR", help="The directory for corrections.  [default: transferred]"),
    ] = None,
    port: Annotated[
        int, typer.Option(metavar="N", help="The port on 127.0.0.1; 0 selects a free one.")
    ] = 0,
    export: Annotated[
        Path | None,
        typer.Option(metavar="DIR", help="Write a read-only page for a static host, and exit."),
    ] = None,
    browser: Annotated[bool, typer.Option(help="Open the page in the default browser.")] = True,
    time_columns: TimeColumnsOption = None,
    time_unit: TimeUnitOption = None,
    tier: TierOption = None,
    plugins: PluginsOption = None,
) -> None:
    """Listen to aligned recordings in the browser, compare them and correct their labels.

    Prints the page's address, and serves it until interrupted. Each correction is on disk at once,
    and the same command resumes from it.
    """
    options: dict[str, Any] = {
        "labels": [parse_label_argument(argument) for argument in labels or []],
        "algorithm": algorithm,
        "out": out,
        "plugins": plugins or (),
        "time_columns": time_columns,
        "time_unit": time_unit,
        "tier": tier,
    }
    if export:
        print(export_view(inputs, export, **options))
    else:
        serve_view(inputs, port=port, browser=browser, **options)


def serve_view(inputs: list[Path], *, browser: bool = True, **options: Any) -> None:
    """Print the address of a view with `options`, and serve it until interrupted."""

    def open_browser(url: str) -> None:
        if browser and sys.stdout.isatty() and any(path.exists() for path in inputs):
            # A text-mode browser blocks until it exits.
            threading.Thread(target=webbrowser.open, args=(url,), daemon=True).start()

    with suppress(KeyboardInterrupt), view(inputs, on_listen=open_browser, **options) as server:
        print(server.url, flush=True)
        directory = server.session.output_directory
        print(f"Corrections are kept in {directory}. Press Ctrl+C to stop.", file=sys.stderr)
        server.wait()
