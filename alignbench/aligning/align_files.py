"""Alignment of users' files. An unusable file is reported and the others are aligned."""

from collections.abc import Iterable, Mapping, Sequence
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from alignbench.aligning.file_alignment import PER_RECORDING_FINDINGS, FileAlignment
from alignbench.aligning.input_files import InputFiles
from alignbench.aligning.invocation import call_aligner
from alignbench.core.alignment import Alignment
from alignbench.core.concurrency import map_collecting_errors
from alignbench.core.errors import InputError, NoMatch
from alignbench.core.path_types import StrPath
from alignbench.core.segmented_alignment import get_segments
from alignbench.io.audio.decode import check_header
from alignbench.io.audio.file_audio import FileAudio
from alignbench.io.notation.reader import MIDI_SUFFIXES, MUSICXML_SUFFIXES
from alignbench.plugin_api.entrant_config import EntrantConfig
from alignbench.plugin_api.entrant_parsing import parse_entrant_configs
from alignbench.plugin_api.registry import Registry
lazy from alignbench.aligning.scores.align_score import align_with_score


def align(
    paths: Iterable[StrPath],
    algorithm: str | None = None,
    *,
    anchors: ArrayLike | None = None,
    plugins: Iterable[StrPath] = (),
) -> FileAlignment:
    """Align two or more audio, MIDI or MusicXML files.

    The MusicXML file, or else the first MIDI file, is a score. Each other file is then aligned with
    it, and the result is a `ScoreFileAlignment`, with `list_notes()` and `save_notes(path)`.

    Args:
        paths: The files.
        algorithm: `NAME[:key=value,…]`. The default is `onset-dtw` for two recordings,
            `consensus` for more, and `note-align` for a score.
        anchors: Corresponding times or score positions, shape `(m, len(paths))`, NaN where unknown.
        plugins: Plugin files to load.

    Returns:
        The alignment. An unreadable or unmatched file has a NaN column and an entry in `problems`.

    Raises:
        InputError: An argument is invalid, or fewer than two files are readable.
        NoMatch: No two files contain the same music.
    """
    files = InputFiles(map(FileAudio, validate_audio_paths(paths)), plugins)
    return align_input_files(files, algorithm, anchors)


def validate_audio_paths(paths: Iterable[StrPath]) -> list[Path]:
    """Return `paths` as a list of `Path`; raise `InputError` if there are fewer than two."""
    path_list = (
        [Path(paths)] if isinstance(paths, str | PathLike) else [Path(path) for path in paths]
    )
    if len(path_list) < 2:
        raise InputError(f"Give at least two recordings to align; got {len(path_list)}.")
    return path_list


def find_score_index(paths: Sequence[Path]) -> int | None:
    """Return the index of the MusicXML file, or else of the first MIDI file, if there is one."""
    xml_indices, midi_indices = (
        [index for index, path in enumerate(paths) if path.suffix.lower() in suffixes]
        for suffixes in (MUSICXML_SUFFIXES, MIDI_SUFFIXES)
    )
    if len(xml_indices) > 1:
        first, second = (paths[index] for index in xml_indices[:2])
        raise InputError(f"{first} and {second} are both MusicXML scores. Give only one.")
    return next(iter(xml_indices + midi_indices), None)


def align_input_files(
    files: InputFiles, algorithm: str | None, anchors: ArrayLike | None = None
) -> FileAlignment:
    """Align `files`; see `align` for the other arguments and the errors."""
    paths, registry = [source.path for source in files.sources], files.registry
    anchor_seconds = None if anchors is None else _validate_anchors(anchors, len(paths))
    if (score_index := find_score_index(paths)) is not None:
        config = _parse_single_entrant(
            algorithm or registry.kinds["score"].default_entrant, registry
        )
        return align_with_score(files.sources, score_index, config, registry, anchor_seconds)
    problems = _collect_error_messages(
        range(len(paths)), map_collecting_errors(check_header, paths)
    )

    # Corruption past the header is detected on failure; a prior check would decode twice.
    while True:
        usable_indices = [index for index in range(len(paths)) if index not in problems]
        if len(usable_indices) < 2:
            raise InputError("\n".join(problems[index] for index in sorted(problems)))
        kind = registry.kinds["pairwise" if len(usable_indices) == 2 else "multiple"]
        config = _parse_single_entrant(algorithm or kind.default_entrant, registry)
        group = [files.recordings[index] for index in usable_indices]
        try:
            alignment = call_aligner(
                config, group, None if anchor_seconds is None else anchor_seconds[:, usable_indices]
            )
            if not (np.isfinite(alignment.seconds).sum(axis=1) > 1).any():
                raise NoMatch("No segment of any recording matches another recording.")
            break
        except (InputError, NoMatch) as error:
            if decode_errors := _collect_error_messages(
                usable_indices, map_collecting_errors(lambda recording: recording.duration, group)
            ):
                problems |= decode_errors
            elif isinstance(error, NoMatch):
                message = f"{', '.join(str(paths[index]) for index in usable_indices)}: {error}"
                raise NoMatch("\n".join([*problems.values(), message])) from None
            else:
                raise

    def expand_columns(part: Alignment) -> np.ndarray:
        seconds = np.full((len(part.seconds), len(paths)), np.nan)
        seconds[:, usable_indices] = part.seconds
        return seconds

    segments = [
        Alignment(expand_columns(part), part.confidence) for part in get_segments(alignment)
    ]
    durations = np.full(len(paths), np.nan)
    durations[usable_indices] = [recording.duration for recording in group]
    is_present = np.isfinite(np.vstack([segment.seconds for segment in segments]))
    is_matched = is_present[is_present.sum(axis=1) > 1].any(axis=0)
    for index in usable_indices:
        if not is_matched[index]:
            problems[index] = (
                f"{paths[index]}: the recording is silent, or not the same music as the others."
            )
    return FileAlignment(
        expand_columns(alignment),
        alignment.confidence,
        _reindex_findings(alignment.findings, config, usable_indices, len(paths)),
        segments=segments,
        anchors=anchor_seconds,
        paths=paths,
        durations=durations,
        problems=dict(sorted(problems.items())),
        aligner=config.label,
    )


def _parse_single_entrant(text: str, registry: Registry) -> EntrantConfig:
    config, *extra_configs = parse_entrant_configs(text, registry)
    if extra_configs:
        raise InputError(f"{text}: aligning takes one value for each parameter, not a list.")
    return config


def _collect_error_messages(indices: Iterable[int], outcomes: Iterable[object]) -> dict[int, str]:
    """Return the message of each `InputError` in `outcomes`, keyed by its file index."""
    return {
        index: str(outcome)
        for index, outcome in zip(indices, outcomes, strict=True)
        if isinstance(outcome, InputError)
    }


def _validate_anchors(anchors: ArrayLike, file_count: int) -> np.ndarray:
    rows = np.asarray(anchors, dtype=float)
    if rows.ndim != 2 or rows.shape[1] != file_count:
        raise InputError(f"Anchors must have the shape (m, {file_count}); got {rows.shape}.")
    if np.isinf(rows).any():
        raise InputError("Anchors must not be infinite. Use NaN for an unknown time.")
    return rows


def _reindex_findings(
    findings: Mapping[str, Any], config: EntrantConfig, usable_indices: list[int], file_count: int
) -> dict[str, Any]:
    """Return `findings` indexed by input file instead of by position in `usable_indices`."""
    reindexed = dict(findings)
    for name in findings.keys() & {*PER_RECORDING_FINDINGS, *config.entrant.per_recording_findings}:
        values = dict(zip(usable_indices, findings[name], strict=False))
        reindexed[name] = [values.get(index) for index in range(file_count)]
    if "unmatched" in findings:
        reindexed["unmatched"] = [usable_indices[index] for index in findings["unmatched"]]
    return reindexed
