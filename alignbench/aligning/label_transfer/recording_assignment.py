"""Assignment of label files to recordings: by argument, by file name or by onset times."""

import logging
from collections import Counter
from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np

from alignbench.aligning.label_transfer.label_fit import find_mismatch
from alignbench.core.concurrency import map_collecting_errors
from alignbench.core.errors import InputError
from alignbench.io.audio.onset_strength import HOP_SECONDS, OnsetStrength, OverheardAudio
from alignbench.io.dataset_directory import find_matching_stem
from alignbench.io.labels import Labels
from alignbench.io.labels.events import MAX_OVERRUN_SECONDS
from alignbench.io.output_paths import is_same_file_as_any

_MIN_Z, _MIN_Z_FOR_FIRST = 4.5, 3.5  # standard deviations above chance
# Fewer labels can match onsets by chance. The first recording has the highest prior.
_MIN_LABEL_COUNT, _MIN_LABEL_COUNT_FOR_FIRST = 8, 4


def make_unique_stems(paths: Sequence[Path]) -> list[str]:
    """Return a unique stem per path, adding the directory, suffix or number on a collision."""
    stems = [path.stem for path in paths]
    for rename in (
        lambda index, path: f"{path.absolute().parent.name}-{path.stem}",
        lambda index, path: f"{path.stem}-{path.suffix[1:]}",
        lambda index, path: f"{path.stem}-{index + 1}",
    ):
        counts = Counter(stem.casefold() for stem in stems)
        renamed = [
            rename(index, path) if counts[stem.casefold()] > 1 else stem
            for index, (stem, path) in enumerate(zip(stems, paths, strict=True))
        ]
        if len({stem.casefold() for stem in renamed}) == len(paths):
            return renamed
    return [f"{index + 1}-{stem}" for index, stem in enumerate(stems)]


def find_recording_by_filename(labels: Path, paths: Sequence[Path]) -> int | None:
    """Return the index of the recording that `labels` is named after, or `None` if not unique."""
    stems = make_unique_stems(paths)
    if stem := find_matching_stem(labels, stems):
        return stems.index(stem)
    sibling_indices = [
        index
        for index, path in enumerate(paths)
        if is_same_file_as_any(path.parent, [labels.parent])
        and find_matching_stem(labels, [path.stem])
    ]
    return sibling_indices[0] if len(sibling_indices) == 1 else None


def find_recording_by_argument(recording: Path, paths: Sequence[Path]) -> int:
    """Return the index in `paths` of `recording`, which is a path, a file name or a stem."""
    indices = [index for index, path in enumerate(paths) if is_same_file_as_any(recording, [path])][
        :1
    ]
    indices = indices or [
        index for index, path in enumerate(paths) if str(recording) in (path.name, path.stem)
    ]
    if len(indices) != 1:
        raise InputError(
            f"{recording}: labels were specified for this file, which is not one of the recordings."
        )
    return indices[0]


def validate_label_fit(files: Mapping[int, Labels], sources: Sequence[OverheardAudio]) -> None:
    """Raise `InputError` if a label file contradicts the recording at its index in `sources`."""
    outcomes = map_collecting_errors(OverheardAudio.get_onset_strength, sources)
    onset_strengths = {
        source_index: outcome
        for source_index, outcome in enumerate(outcomes)
        if isinstance(outcome, OnsetStrength)
    }
    for index, file in files.items():
        if index not in onset_strengths or not (
            mismatch := find_mismatch(file.seconds, index, onset_strengths)
        ):
            continue
        cause = f"{file.path}: the label times do not match the onsets of {sources[index].path}"
        if mismatch.matching_index is not None:
            matching = sources[mismatch.matching_index].path
            raise InputError(
                f"{cause}, but do match those of {matching}. Give --labels {matching}={file.path}."
            )
        duration = len(onset_strengths[index].flux) * HOP_SECONDS
        if np.nanmax(file.seconds) <= duration + MAX_OVERRUN_SECONDS:  # else the range check raises
            raise InputError(
                f"{cause}. They were made for another recording, or have an offset or drift, which "
                "`alignbench data check` measures. Include the recording that they were made for."
            )


def find_recording_by_onsets(
    labels: Labels,
    sources: Sequence[OverheardAudio],
    candidates: Sequence[int],
    *,
    may_assume_first: bool,
) -> int:
    """Return the index in `candidates` of the recording whose onsets best match `labels`.

    Without a significant match, return 0 if `may_assume_first` and the labels are within that
    recording's duration; otherwise raise `InputError`.
    """
    outcomes = map_collecting_errors(lambda index: sources[index].get_onset_strength(), candidates)
    min_duration = np.nanmax(labels.seconds) - MAX_OVERRUN_SECONDS
    agreement = {
        index: onset_strength.measure_agreement(labels.seconds)
        for index, onset_strength in zip(candidates, outcomes, strict=True)
        if isinstance(onset_strength, OnsetStrength)
        and min_duration <= len(onset_strength.flux) * HOP_SECONDS
    }
    max_agreement = max(agreement.values(), default=0)
    # Recordings with almost equal agreement have the same timing; select the first.
    selected_index = next(
        (index for index, value in agreement.items() if value >= 0.9 * max_agreement), None
    )
    has_enough_labels = np.isfinite(labels.seconds).sum() >= (
        _MIN_LABEL_COUNT_FOR_FIRST if selected_index == 0 else _MIN_LABEL_COUNT
    )
    if (
        selected_index is not None
        and has_enough_labels
        and max_agreement >= (_MIN_Z_FOR_FIRST if selected_index == 0 else _MIN_Z)
    ):
        reason = "their times meet its notes"
    elif may_assume_first and 0 in agreement:
        selected_index, reason = 0, "it comes first"
    else:
        raise InputError(
            f"{labels.path}: cannot tell which recording these labels were made for. Name the file "
            f"after its recording, or give --labels RECORDING={labels.path}."
        )
    message = "Taking %s as the labels of %s, because %s."
    logging.getLogger("alignbench").info(message, labels.path, sources[selected_index].path, reason)
    return selected_index
