"""The coarse match of two recordings: by notes, or by contours where notes are unreliable."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cache, partial

import numpy as np

from alignbench import NoMatch
from alignbench_plugins.aligners.onset_dtw.coarse_features import (
    CoarseFeatures,
    compute_coarse_features,
    compute_salience,
)
from alignbench_plugins.aligners.onset_dtw.contour_match import (
    RELIABLE_NOTE_CORRELATION,
    ContourPyramid,
    compute_contour_weight,
    compute_path_correlation,
    estimate_contour_shifts,
    estimate_pitch_count,
)
from alignbench_plugins.aligners.onset_dtw.contour_significance import is_contour_match
from alignbench_plugins.aligners.onset_dtw.local_alignment import stack_diagonal_cells
from alignbench_plugins.aligners.onset_dtw.match_significance import (
    filter_significant_segments,
    require_music,
)
from alignbench_plugins.aligners.onset_dtw.structure import (
    FeaturePyramid,
    estimate_key_shift,
    find_matching_segments,
    select_octave,
)
from alignbench_plugins.notes.features import transpose_notes

type ContourLoader = Callable[[], tuple[np.ndarray, np.ndarray]]
"""Returns both recordings' contours. It is not called for polyphony with reliable notes."""

_MIN_CONTOUR_WEIGHT = 0.5
"""Segments are taken from the contours only if these have at least this weight."""
_MAX_MELODY_PITCH_COUNT = 3.0
"""One note and its reverberation."""
_CHORD_PITCH_COUNTS, _CHORD_WEIGHT = (5.0, 6.0), 0.4
"""Over this range, the maximum contour weight falls from 1: chords in noise still time by notes."""


@dataclass(frozen=True, eq=False)
class CoarseMatch:
    segments: list[np.ndarray]
    """Significant paths, in frames of `BASE_FRAMES`; empty if the recordings do not match."""
    semitones: int
    note_features: tuple[CoarseFeatures, CoarseFeatures]
    """In the first recording's key."""
    pyramids: tuple[FeaturePyramid, FeaturePyramid]
    """The features on which `segments` were found."""
    contour_weight: float = 0.0

    @property
    def cells(self) -> np.ndarray:
        return stack_diagonal_cells(self.segments)


def find_coarse_match(
    first: np.ndarray, second: np.ndarray, anchors: np.ndarray, load_contours: ContourLoader
) -> CoarseMatch:
    """Match the note arrays `first` and `second`. `anchors` is in frames of `BASE_FRAMES`.

    Raises:
        NoMatch: A recording has no music, or neither notes nor contours match.
    """
    x, y = compute_salience(first), compute_salience(second)
    require_music(1, first, x)
    require_music(2, second, y)

    @cache
    def build_note_pyramid(semitones: int) -> FeaturePyramid:
        strengths = compute_salience(transpose_notes(second, -semitones)) if semitones else y
        return cache(partial(compute_coarse_features, strengths))

    semitones = estimate_key_shift(x, y)
    notes = cache(partial(compute_coarse_features, x)), build_note_pyramid(semitones)
    match = CoarseMatch(
        _find_significant_segments(*notes, anchors), semitones, (notes[0](1), notes[1](1)), notes
    )
    vectors = (features.vectors for features in match.note_features)
    are_reliable = compute_path_correlation(match.cells, *vectors) >= RELIABLE_NOTE_CORRELATION
    pitch_counts = estimate_pitch_count(x), estimate_pitch_count(y)
    are_melodies = max(pitch_counts) < _MAX_MELODY_PITCH_COUNT
    if are_reliable and not are_melodies:
        return match

    first_contour, second_contour = load_contours()
    pyramids = ContourPyramid(first_contour, x), ContourPyramid(second_contour, y)
    max_weight = 1.0
    if match.segments:
        max_weight = float(np.interp(min(pitch_counts), _CHORD_PITCH_COUNTS, (1, _CHORD_WEIGHT)))
        weight = compute_contour_weight(match.cells, match.note_features, pyramids, are_melodies)
        match = replace(match, contour_weight=min(weight, max_weight))
        if are_reliable or not weight:
            return match
    shift, bands = estimate_contour_shifts(*pyramids)
    contours = (
        cache(pyramids[0].compute_features),
        cache(partial(pyramids[1].compute_features, semitones=shift, bands=bands)),
    )
    segments = _find_significant_segments(*contours, anchors)
    if segments and (match.segments or len(anchors) or is_contour_match(segments, *contours)):
        cells = stack_diagonal_cells(segments)
        semitones = select_octave(x, y, cells, round(shift))
        note_features = notes[0](1), build_note_pyramid(semitones)(1)
        weight = compute_contour_weight(cells, note_features, pyramids, are_melodies)
        if weight >= _MIN_CONTOUR_WEIGHT:
            return CoarseMatch(
                segments, semitones, note_features, contours, min(weight, max_weight)
            )
    if not match.segments and not len(anchors):
        raise NoMatch("The recordings are not the same music.")
    return match


def _find_significant_segments(
    first: FeaturePyramid, second: FeaturePyramid, anchors: np.ndarray
) -> list[np.ndarray]:
    segments = find_matching_segments(first, second, anchors)
    if len(anchors):  # anchors assert that the recordings match
        return segments
    return filter_significant_segments(segments, first(1), second(1))
