"""`warp`: writing one recording with the timing of a recording, score or MIDI file."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from alignbench.aligning.align_files import align
from alignbench.aligning.file_alignment import FileAlignment
from alignbench.aligning.map_files import load_alignment
from alignbench.aligning.pair_runs import list_pair_runs
from alignbench.aligning.passages import MIN_REPORTED_LENGTH, Interval
from alignbench.aligning.time_stretch import audio_files, score_timing
from alignbench.aligning.time_stretch.phase_vocoder import stretch_samples
from alignbench.aligning.time_stretch.time_maps import TimeMap, build_time_maps, detect_attacks
from alignbench.core.errors import InputError, NoMatch
from alignbench.core.notation import Notation
from alignbench.core.path_types import StrPath
from alignbench.core.validation import check_range
from alignbench.io.audio.decode import MultichannelSound, decode_audio, measure_duration_seconds
from alignbench.io.audio.frames import check_duration
from alignbench.io.audio.onset_strength import SAMPLE_RATE, OnsetStrength
from alignbench.io.notation.reader import MUSICXML_SUFFIXES, NOTATION_SUFFIXES, read_notation
from alignbench.io.output_paths import is_same_file_as_any

_RELEASE_SECONDS = 2.0  # of the recording, after the end of a score
_DURATION_TOLERANCE_SECONDS = 0.1


@dataclass(frozen=True, kw_only=True)
class WarpResult:
    """A description of the file that `warp` wrote."""

    duration_seconds: float
    silent_intervals: list[Interval]
    """The intervals of at least 2 s for which the recording has no counterpart."""
    gain: float
    """The factor by which the output was attenuated to prevent clipping, or 1."""
    tempo_marks: list[tuple[float, float]]
    """For a MusicXML reference, (position in quarters, quarters per minute) of each tempo."""


def warp(
    reference: StrPath,
    other: StrPath,
    output: StrPath,
    *,
    alignment: FileAlignment | StrPath | None = None,
    algorithm: str | None = None,
    tempo: float | None = None,
    mix: bool = False,
    plugins: Iterable[StrPath] = (),
) -> WarpResult:
    """Write `other` with the timing of `reference`, keeping its pitch, channels and sample rate.

    Args:
        reference: An audio, MusicXML or MIDI file.
        other: The audio file to stretch.
        output: A `.wav` or `.flac` path. Only an earlier output of `warp` is replaced.
        alignment: An alignment that includes both files, or the path of its `MAP.json`. By
            default, the files are aligned.
        algorithm: The aligner, as in `align`.
        tempo: Quarters per minute of a MusicXML reference. The default is its tempo marks or,
            without any, the recording's mean tempo.
        mix: Write the reference on the left channel and the stretched recording on the right.
        plugins: Plugin files to load.

    Raises:
        InputError: An argument or file is invalid, or `output` would destroy a file.
        NoMatch: The files do not contain the same music.
    """
    reference, other, output = Path(reference), Path(other), Path(output)
    _validate_arguments(reference, other, tempo)
    if alignment is not None and algorithm is not None:
        raise InputError("Give either a saved alignment or an algorithm, not both.")
    if alignment is not None and not isinstance(alignment, FileAlignment):
        alignment = load_alignment(alignment)
    inputs = [reference, other, *(alignment.paths if alignment else ())]
    audio_files.check_audio_output(output, inputs)
    alignment = alignment or align([reference, other], algorithm, plugins=plugins)
    columns = [_find_column(alignment, path) for path in (reference, other)]
    runs = [run.rows[:, :2] for run in list_pair_runs(alignment, *columns)]
    no_match = NoMatch(f"{other} has no passage in common with {reference}.")
    if not runs:
        raise no_match

    notation: Notation | None = None
    tempo_marks = np.empty((0, 2))
    if reference.suffix.lower() in NOTATION_SUFFIXES:
        notation = getattr(alignment, "notation", None)
        if notation is None or alignment.axes[columns[0]].role != "score":
            notation = read_notation(reference)
            notation = score_timing.restore_unfolding(notation, alignment.findings.get("bars"))
        if notation.axis == "quarters":
            tempo_marks = score_timing.select_tempo_marks(notation, runs, tempo)
            notation = score_timing.apply_tempo_marks(notation, tempo_marks)
            runs = [score_timing.convert_run_to_seconds(rows, tempo_marks) for rows in runs]
        duration = float(np.nanmax(notation.notes["onset_sec"] + notation.notes["duration_sec"]))
        check_duration(reference, duration)
    else:
        duration = measure_duration_seconds(reference)
        _check_mapped_duration(reference, duration, alignment.durations[columns[0]])

    mono = decode_audio(other, SAMPLE_RATE).samples
    _check_mapped_duration(other, len(mono) / SAMPLE_RATE, alignment.durations[columns[1]])
    time_maps = build_time_maps(runs, detect_attacks(OnsetStrength.from_samples(mono)))
    del mono
    if not time_maps:
        raise no_match
    if notation is not None:
        last_onset_seconds = notation.notes["onset_sec"].max()
        duration += _RELEASE_SECONDS
        if time_maps[-1].end_seconds >= last_onset_seconds:
            time_maps[-1] = replace(time_maps[-1], end_seconds=duration)

    if mix:
        samples, rate = _render_mix(notation or reference, other, time_maps, duration)
    else:
        source, rate = audio_files.decode_to_disk(other)
        samples = audio_files.allocate_on_disk(len(source), round(duration * rate))
        _add_passages(samples, source, rate, time_maps)
    audio_files.check_audio_output(output, inputs)  # it may have been created in the meantime
    return WarpResult(
        duration_seconds=samples.shape[1] / rate,
        silent_intervals=_find_silent_intervals(time_maps, duration),
        gain=audio_files.write_audio(output, samples, rate),
        tempo_marks=[(position, value) for position, value in tempo_marks.tolist()],
    )


def _validate_arguments(reference: Path, other: Path, tempo: float | None) -> None:
    if other.suffix.lower() in NOTATION_SUFFIXES:
        raise InputError("only audio can be stretched. Give a score as the reference.", path=other)
    if tempo is not None:
        check_range("tempo", tempo, 1, 2000)
        if reference.suffix.lower() not in MUSICXML_SUFFIXES:
            raise InputError(
                "tempo applies only to a MusicXML reference; this file has its own timing.",
                path=reference,
            )


def _find_column(alignment: FileAlignment, path: Path) -> int:
    """Return the column of `path`. A mapped file that no longer exists is matched by its name."""
    paths = list(enumerate(alignment.paths))
    columns = [index for index, item in paths if is_same_file_as_any(path, [item])][:1] or [
        index for index, item in paths if item.name == path.name and not item.exists()
    ]
    if len(columns) != 1:
        raise InputError(
            f"the file is not one of the map's inputs: {', '.join(map(str, alignment.paths))}.",
            path=path,
        )
    if problem := alignment.problems.get(columns[0]):
        raise NoMatch(problem)
    return columns[0]


def _check_mapped_duration(path: Path, actual_seconds: float, expected_seconds: float) -> None:
    if abs(actual_seconds - expected_seconds) > _DURATION_TOLERANCE_SECONDS:
        raise InputError(
            f"the file lasts {actual_seconds:.1f} s, but {expected_seconds:.1f} s in the map. "
            "Align again.",
            path=path,
        )


def _add_passages(
    output: np.ndarray, source: np.ndarray, rate: int, time_maps: list[TimeMap]
) -> None:
    """Add each stretched passage of `source` to `output`; both are `(channel_count, n)`."""
    for time_map in time_maps:
        start = max(round(time_map.start_seconds * rate), 0)
        stop = min(round(time_map.end_seconds * rate), output.shape[1])
        if start < stop:
            for index, block in stretch_samples(source, rate, time_map.map_to_source, start, stop):
                indices = np.arange(index, index + block.shape[1])
                if (time_map.compute_gains(np.r_[indices[:1], indices[-1:]] / rate) < 1).any():
                    block *= time_map.compute_gains(indices / rate)
                output[:, index : index + len(indices)] += block


def _render_mix(
    reference: Notation | Path, other: Path, time_maps: list[TimeMap], duration_seconds: float
) -> MultichannelSound:
    """Return the reference and the stretched recording, at equal RMS level where both sound."""
    source, rate = decode_audio(other)
    samples = audio_files.allocate_on_disk(2, round(duration_seconds * rate))
    _add_passages(samples[1:], source[None], rate, time_maps)
    del source
    sound = (
        decode_audio(reference, rate)
        if isinstance(reference, Path)
        else score_timing.render_notation(reference, rate)
    )
    samples[0, : len(sound.samples)] = sound.samples[: samples.shape[1]]
    energies = np.zeros(2)
    for time_map in time_maps:
        start, stop = (
            max(round(x * rate), 0) for x in (time_map.start_seconds, time_map.end_seconds)
        )
        energies += np.einsum("cs,cs->c", *[samples[:, start:stop]] * 2, dtype=float)
    if energies.all():
        samples[0] *= np.sqrt(energies[1] / energies[0])
    return MultichannelSound(samples, rate)


def _find_silent_intervals(time_maps: list[TimeMap], duration_seconds: float) -> list[Interval]:
    starts = [0.0, *(float(time_map.end_seconds) for time_map in time_maps)]
    ends = [*(float(time_map.start_seconds) for time_map in time_maps), duration_seconds]
    return [
        (start, end)
        for start, end in zip(starts, ends, strict=True)
        if end - start >= MIN_REPORTED_LENGTH
    ]
