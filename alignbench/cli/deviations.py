"""`alignbench deviations`."""

from collections.abc import Iterator
from itertools import islice
from pathlib import Path
from typing import Annotated, Literal

import typer

from alignbench.cli.console import error_console
from alignbench.cli.label_options import TierOption, TimeColumnsOption, TimeUnitOption
from alignbench.cli.options import PluginsOption, create_algorithm_option
from alignbench.core.errors import AlignbenchError, InputError
from alignbench.io.dataset_directory import AUDIO_SUFFIXES
from alignbench.io.output_paths import check_outputs, describe_table
lazy from alignbench.aligning.label_transfer.recording_assignment import find_recording_by_filename
lazy from alignbench.deviations.from_files import measure_deviations, select_entrant
lazy from alignbench.deviations.measurement import COLUMNS, Deviations
lazy from alignbench.deviations.plotting import plot_deviations
lazy from alignbench.io.csv_file import format_csv, write_csv
lazy from alignbench.io.notation import NOTATION_SUFFIXES
lazy from alignbench.io.plotting import describe_figure, save_figure
lazy from alignbench.io.score_file import read_score
lazy from alignbench.plugin_api.registry import Registry


def run_deviations_command(
    inputs: Annotated[
        list[Path],
        typer.Argument(
            metavar="RECORDING... SCORE [BARS...]",
            help="Audio files; their score, as MusicXML or MIDI; and optionally a label file of "
            "downbeats or beats for each.",
        ),
    ],
    out: Annotated[
        Path | None,
        typer.Option(
            "--out", "-o", dir_okay=False, help="Write the CSV table here, not to standard output."
        ),
    ] = None,
    plot: Annotated[
        Path | None,
        typer.Option(dir_okay=False, help="Plot the deviations in this .png, .svg or .pdf file."),
    ] = None,
    algorithm: Annotated[
        str | None,
        create_algorithm_option(
            "A score aligner or an onset detector. Default: the score aligner."
        ),
    ] = None,
    impute: Annotated[
        Literal["neighbours", "peak"] | None,
        typer.Option(
            help="Use an onset detector, and impute an undetected onset from its neighbours or at "
            "the waveform's peak."
        ),
    ] = None,
    repeats: Annotated[
        bool, typer.Option(help="Whether a performer may take a MusicXML score's repeats.")
    ] = True,
    time_columns: TimeColumnsOption = None,
    time_unit: TimeUnitOption = None,
    tier: TierOption = None,
    plugins: PluginsOption = None,
) -> None:
    """Measure how early or late each note or chord of one or more performances is played."""
    score, bars_by_recording = _sort_inputs(inputs)
    outputs = [describe_table(out, "a table of deviations", COLUMNS)] if out else []
    if plot:
        outputs.append(describe_figure(plot))
    check_outputs(outputs, [*inputs, *(plugins or [])])
    registry = Registry.from_plugin_files(plugins or ())
    is_single = len(bars_by_recording) == 1
    if not is_single:  # an error that is common to all recordings is reported once
        select_entrant(algorithm, impute, registry)
        read_score(score, repeats=repeats)

    has_unique_stems = len({path.stem for path in bars_by_recording}) == len(bars_by_recording)
    results: dict[str, Deviations] = {}
    for recording, bars in bars_by_recording.items():
        name = recording.stem if has_unique_stems else str(recording)
        prefix = "" if is_single else f"{name}: "
        try:
            results[name] = deviations = measure_deviations(
                recording,
                score,
                bars,
                detector=algorithm,
                impute=impute,
                repeats=repeats,
                registry=registry,
                time_columns=time_columns,
                time_unit=time_unit,
                tier=tier,
            )
        except (AlignbenchError, OSError) as error:
            if is_single:
                raise
            error_console.print(f"{prefix}skipped. {error}")
            continue
        error_console.print(
            f"{prefix}{len(deviations.imputed)} events, {deviations.imputed.sum()} of them imputed."
        )
        for warning in deviations.generate_warnings():
            error_console.print(f"Warning: {prefix}{warning}")

    if results:
        rows = deviations.generate_rows() if is_single else _generate_named_rows(results)
        if out:
            write_csv(out, rows)
        else:
            typer.echo(format_csv(rows), nl=False)
        if plot:
            save_figure(plot_deviations(results), plot)
    if failure_count := len(bars_by_recording) - len(results):
        raise InputError(f"{failure_count} of {len(bars_by_recording)} recordings were skipped.")


def _sort_inputs(paths: list[Path]) -> tuple[Path, dict[Path, Path | None]]:
    """Return the score, and each recording's bar file: the one named after it, or else by order."""
    indices = [
        index for index, path in enumerate(paths) if path.suffix.lower() in NOTATION_SUFFIXES
    ]
    if len(indices) != 1:
        raise InputError(
            f"expected one score, MIDI or MusicXML ({', '.join(NOTATION_SUFFIXES)}); "
            f"got {len(indices)} among {', '.join(map(str, paths))}."
        )
    score, recordings, bars = paths[indices[0]], paths[: indices[0]], list[Path]()
    for path in paths[indices[0] + 1 :]:
        (recordings if path.suffix.lower() in AUDIO_SUFFIXES else bars).append(path)
    if not recordings or len(bars) not in (0, len(recordings)):
        raise InputError(
            "expected one or more recordings, and a bar file for each or for none; got "
            f"{len(recordings)} recordings and {len(bars)} bar files."
        )
    named_bars: dict[int, Path] = {}
    unnamed_bars = []
    for path in bars:
        if (index := find_recording_by_filename(path, recordings)) is None:
            unnamed_bars.append(path)
        elif named_bars.setdefault(index, path) is not path:
            raise InputError(
                f"{named_bars[index]} and {path} are both named after {recordings[index]}. "
                "Give one bar file for each recording."
            )
    remaining_bars = iter(unnamed_bars)
    return score, {
        path: named_bars.get(index) or next(remaining_bars, None)
        for index, path in enumerate(recordings)
    }


def _generate_named_rows(results: dict[str, Deviations]) -> Iterator[list[object]]:
    yield [*COLUMNS, "recording"]
    for name, deviations in results.items():
        yield from ([*row, name] for row in islice(deviations.generate_rows(), 1, None))
