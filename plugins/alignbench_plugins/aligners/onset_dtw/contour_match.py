"""Segment matching on contours, and the weight of contours relative to notes."""

from functools import cache, partial

import numpy as np

from alignbench_plugins.aligners.onset_dtw.coarse_features import (
    BASE_FRAMES,
    CoarseFeatures,
    compute_coarse_features,
    compute_presence,
    pool_activations,
)
from alignbench_plugins.aligners.onset_dtw.contour_features import (
    FORMANT_SHIFTS,
    TIMBRE_FRACTION,
    adapt_contour,
    compute_coarse_contour,
    estimate_formant_shift,
    estimate_pitch_offset,
)
from alignbench_plugins.aligners.onset_dtw.pitch_vectors import (
    compute_squared_norms,
    normalize_rows,
)
from alignbench_plugins.aligners.onset_dtw.structure import (
    KEY_SHIFTS,
    search_shifts,
    select_key_factor,
)
from alignbench_plugins.notes.contour import CEPSTRUM_COLUMNS, shift_formants, transpose_contour

RELIABLE_NOTE_CORRELATION = 0.8
"""At this correlation along the path, only single lines give their contours any weight."""
_UNRELIABLE_NOTE_CORRELATION = 0.7
_SHIFT_THRESHOLD = 0.3
_TIMBRE_RATIO_RANGE = (0.55, 0.85)
"""Ratios of timbre correlation to note correlation at which the contour weight is 0 and 1."""
_MELODY_WEIGHT = 0.3
"""Minimum weight for two single lines of like timbre, where it marks bow changes and tonguing."""
_MELODY_TIMBRE_RANGE = (0.5, 0.65)


class ContourPyramid:
    """One recording's coarse contour features, at any pooling factor and transposition."""

    def __init__(self, contour: np.ndarray, strengths: np.ndarray) -> None:
        self.frames = pool_activations(contour, BASE_FRAMES)
        self._get_note_features = cache(partial(compute_coarse_features, strengths))

    def compute_features(
        self,
        factor: int,
        semitones: float = 0,
        bands: float = 0,
        timbre_fraction: float = TIMBRE_FRACTION,
    ) -> CoarseFeatures:
        """Return features pooled by `factor`, `semitones` lower, with formants `bands` lower."""
        pooled = transpose_contour(pool_activations(self.frames, factor), -semitones)
        return compute_coarse_contour(
            shift_formants(pooled, -bands), self._get_note_features(factor), timbre_fraction
        )


def estimate_contour_shifts(first: ContourPyramid, second: ContourPyramid) -> tuple[float, float]:
    """Return how much higher `second` is: its pitch in semitones, and its formants in mel bands."""
    factor = select_key_factor(len(first.frames), len(second.frames))
    bands, _ = search_shifts(
        first.compute_features(factor, timbre_fraction=1),
        lambda bands: second.compute_features(factor, bands=bands, timbre_fraction=1),
        FORMANT_SHIFTS,
        factor,
        _SHIFT_THRESHOLD,
    )
    _, cells = search_shifts(
        first.compute_features(factor),
        lambda semitones: second.compute_features(factor, semitones, bands),
        KEY_SHIFTS,
        factor,
        _SHIFT_THRESHOLD,
    )
    if not len(cells):
        return 0.0, 0.0
    x, y = (
        pool_activations(pyramid.frames, factor)[indices]
        for pyramid, indices in zip((first, second), cells.T, strict=True)
    )
    return estimate_pitch_offset(x, y), estimate_formant_shift(x, y)


def estimate_pitch_count(strengths: np.ndarray) -> float:
    """Return the median number of simultaneous pitches in the salience `strengths`."""
    music = strengths[compute_presence(strengths) > 0.5]
    pitch_counts = music.sum(axis=1) ** 2 / compute_squared_norms(music)
    return float(np.median(pitch_counts)) if len(music) else np.inf


def compute_contour_weight(
    cells: np.ndarray,
    note_features: tuple[CoarseFeatures, CoarseFeatures],
    pyramids: tuple[ContourPyramid, ContourPyramid],
    are_melodies: bool,
) -> float:
    """Return a weight from 0 to 1: high if, at `cells`, notes agree poorly and timbre as well."""
    notes = compute_path_correlation(cells, *(features.vectors for features in note_features))
    first, second = (pyramid.frames for pyramid in pyramids)
    contours = first, adapt_contour(first, second, cells)
    timbre = compute_path_correlation(
        cells,
        *(
            normalize_rows(contour[:, CEPSTRUM_COLUMNS]) * features.presence[:, None]
            for contour, features in zip(contours, note_features, strict=True)
        ),
    )
    unreliability = np.interp(
        notes, (_UNRELIABLE_NOTE_CORRELATION, RELIABLE_NOTE_CORRELATION), (1, 0)
    )
    weight = unreliability * np.interp(timbre / max(notes, 1e-3), _TIMBRE_RATIO_RANGE, (0, 1))
    floor = np.interp(timbre, _MELODY_TIMBRE_RANGE, (0, _MELODY_WEIGHT)) if are_melodies else 0.0
    return float(max(weight, floor))


def compute_path_correlation(cells: np.ndarray, first: np.ndarray, second: np.ndarray) -> float:
    """Return the cosine similarity of the rows of `first` and `second` that `cells` pairs."""
    x, y = first[cells[:, 0]], second[cells[:, 1]]
    return float(np.vdot(x, y) / np.sqrt(np.vdot(x, x) * np.vdot(y, y) + 1e-9))
