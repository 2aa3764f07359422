"""`compute_curves`: tempo and loudness by bar from label files and recordings."""

from collections.abc import Iterable
from os import PathLike
from pathlib import Path

import numpy as np

from alignbench.core.concurrency import map_parallel
from alignbench.core.errors import InputError
from alignbench.core.path_types import StrPath
from alignbench.core.validation import check_count
from alignbench.curves.bar_grid import build_bar_grid, locate_bars
from alignbench.curves.by_bar import (
    Quantity,
    compute_bar_tempo,
    find_breaks,
    normalise_curves,
    smooth_curves,
)
from alignbench.curves.inputs import CurveInput, find_inputs
from alignbench.curves.loudness import PowerMeter, compute_bar_loudness
from alignbench.curves.result import Curves
from alignbench.io.label_options import LabelOptions
from alignbench.io.labels.event_matching import PairedEvents, pair_events
from alignbench.io.labels.events import MAX_OVERRUN_SECONDS, Labels
from alignbench.io.labels.reader import read_labels
from alignbench.io.transfer_manifest import read_event_records
lazy from alignbench.io.audio.decode import stream_channels

MAX_SMOOTHING_BARS = 99
_POWER_BLOCK_SAMPLES = 128


def compute_curves(
    paths: StrPath | Iterable[StrPath],
    *,
    smooth: int = 1,
    normalise: bool = False,
    beats_per_bar: int | None = None,
    upbeats: int = 0,
    time_columns: str | None = None,
    time_unit: str | None = None,
    tier: str | None = None,
) -> Curves:
    """Measure the tempo and loudness of each bar in recordings of one piece.

    Args:
        paths: Directories, audio files that have a label file of the same stem, or label files.
            A label file without audio gives only the tempo.
        smooth: The odd number of bars in a moving average.
        normalise: Give each curve relative to its recording's mean.
        beats_per_bar: Group labels that mark beats, but no bars, into bars of this length.
        upbeats: With `beats_per_bar`, the number of labels before the first full bar.
        time_columns: The time columns of a table, such as `start=1,duration=2`.
        time_unit: The unit of a table's times: `s`, `ms`, `min`, or a rate such as `44100Hz`.
        tier: The name or one-based number of the tier that holds the events.

    Raises:
        InputError: An argument or file is invalid, or the files' events cannot be paired.
    """
    _validate_arguments(smooth, beats_per_bar, upbeats)
    inputs = find_inputs(map(Path, [paths] if isinstance(paths, str | PathLike) else paths))
    options = LabelOptions(time_columns=time_columns, time_unit=time_unit, tier=tier)
    files = [read_labels(item.labels, options) for item in inputs.values()]
    paired = pair_events(files, read_event_records([file.path for file in files]))
    if len(paired.events) < 2:
        raise InputError("a tempo needs at least two labels.", path=files[0].path)
    grid = build_bar_grid(paired.events, files[0].score, beats_per_bar, upbeats)
    starts, ends, lengths = np.stack(
        [
            locate_bars(grid, *_list_played_events(paired, index, file), are_notes=file.are_notes)
            for index, file in enumerate(files)
        ],
        axis=1,
    )
    tempo = compute_bar_tempo(starts, ends, lengths)
    if np.isnan(tempo).all():
        raise InputError("no two labels mark consecutive events.", path=files[0].path)
    loudness = map_parallel(
        lambda row: _measure_loudness(*row), list(zip(inputs.values(), starts, ends, strict=True))
    )

    is_break = find_breaks(starts, ends)

    def postprocess_curves(curves: np.ndarray, quantity: Quantity) -> np.ndarray:
        curves = normalise_curves(curves, quantity) if normalise else curves
        return smooth_curves(curves, quantity, smooth, is_break)

    return Curves(
        names=list(inputs),
        bars=grid.names,
        start_seconds=starts,
        end_seconds=ends,
        tempo=postprocess_curves(tempo, "tempo"),
        loudness=postprocess_curves(np.array(loudness), "loudness"),
        is_break=is_break,
        axis_unit=grid.axis_unit,
        tempo_unit=grid.tempo_unit,
        is_normalised=normalise,
        paths=[path for item in inputs.values() for path in item if path],
    )


def _validate_arguments(smooth: int, beats_per_bar: int | None, upbeats: int) -> None:
    if smooth not in range(1, MAX_SMOOTHING_BARS + 1, 2):
        raise InputError(f"smooth={smooth!r} must be an odd number from 1 to {MAX_SMOOTHING_BARS}.")
    if beats_per_bar is not None:
        check_count("beats_per_bar", beats_per_bar, 1)
    if upbeats not in range(beats_per_bar or 1):
        raise InputError(f"upbeats={upbeats!r} requires a larger beats_per_bar, and at least 0.")


def _list_played_events(
    paired: PairedEvents, column: int, file: Labels
) -> tuple[np.ndarray, np.ndarray]:
    """Return the event indices and times of file index `column`, in the order of playing."""
    if (occurrences := paired.occurrences.get(column)) is not None:
        ordered = np.sort(occurrences, order=["seconds", "event"])
        return ordered["event"], ordered["seconds"]
    indices = np.flatnonzero(np.isfinite(seconds := paired.seconds[:, column]))
    if file.score is None:  # a score's notes may sound slightly out of order
        indices = indices[np.argsort(seconds[indices], kind="stable")]
    return indices, seconds[indices]


def _measure_loudness(item: CurveInput, starts: np.ndarray, ends: np.ndarray) -> np.ndarray:
    if item.audio is None:
        return np.full(len(starts), np.nan)
    powers, meter, pending = [np.empty(0)], None, None
    for samples, rate in stream_channels(item.audio):
        meter = meter or PowerMeter(rate, _POWER_BLOCK_SAMPLES)
        samples = samples if pending is None else np.hstack([pending, samples])
        whole_count = samples.shape[1] - samples.shape[1] % _POWER_BLOCK_SAMPLES
        if whole_count:
            powers.append(meter.measure_powers(samples[:, :whole_count]))
        pending = samples[:, whole_count:]
    hop_seconds = _POWER_BLOCK_SAMPLES / rate
    duration = sum(map(len, powers)) * hop_seconds
    if (last_seconds := np.fmax.reduce(ends)) > duration + MAX_OVERRUN_SECONDS:
        raise InputError(
            f"a label is at {last_seconds:.1f} s, but {item.audio.name} lasts {duration:.1f} s. "
            "Check the file and --time-unit.",
            path=item.labels,
        )
    return compute_bar_loudness(np.concatenate(powers), hop_seconds, starts, ends)
