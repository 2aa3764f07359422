"""The distinction between a further pass and a theme that recurs in the piece.

Both match frames that already have a counterpart. A player who repeats jumps straight back from the
end of one pass. A theme that fills a cut, or lies outside an excerpt, is not reached that way.
"""

from itertools import compress

import numpy as np

from alignbench_plugins.aligners.onset_dtw.coarse_features import CoarseFeatures
from alignbench_plugins.aligners.onset_dtw.local_alignment import (
    encode_cells,
    select_diagonal_cells,
)

type FeaturePair = tuple[CoarseFeatures, CoarseFeatures]

EDGE_NOVELTY = 20.0
"""Two positions with less music than this between them are adjacent."""
_TOLERANCE_FRAMES = 10
_MIN_NEW_NOVELTY, _SUBSTANTIAL_NOVELTY = 12.0, 50.0
"""Music without another counterpart: required in one recording, and sufficient in both."""
_WHOLE_FRACTION = 0.9
_MUTUAL_FRACTION = 0.5
_MAX_EXCERPT_COVERAGE, _MAX_SPANNING_COVERAGE = 0.8, 0.45
"""Of all segments, and of one that spans a recording: a half if the other takes every repeat."""


def drop_recurrences(
    segments: list[np.ndarray], features: FeaturePair, mutual_keys: np.ndarray
) -> list[np.ndarray]:
    """Return `segments` without those that are recurrences, which are removed shortest first.

    `mutual_keys` encodes the cells that are on the paths along both recordings. A segment that
    consists mostly of those is no recurrence, unless one recording is an excerpt of the other.
    """
    if len(segments) < 2:
        return segments
    segments = sorted(segments, key=len, reverse=True)
    index, is_excerpt = len(segments) - 1, _is_excerpt(segments, features)
    while index > 0:
        others = segments[:index] + segments[index + 1 :]
        keys = encode_cells(select_diagonal_cells(segments[index]))
        is_mutual = not is_excerpt and np.isin(keys, mutual_keys).mean() > _MUTUAL_FRACTION
        if not is_mutual and _is_recurrence(segments[index], others, features, is_excerpt):
            segments, index = others, len(others)
        index -= 1
    return _select_connected(segments, features, is_excerpt)


def _is_excerpt(segments: list[np.ndarray], features: FeaturePair) -> bool:
    """Return whether one recording matches only part of the other. `segments[0]` is the longest."""

    def compute_coverage(segments: list[np.ndarray]) -> float:
        """Return the matched fraction of the music of the recording with the lower one."""
        return min(
            1 - novelty[_find_unmatched_frames(segments, features, k)].sum() / novelty.sum()
            for k, novelty in enumerate(recording.novelty for recording in features)
        )

    return compute_coverage(segments) < _MAX_EXCERPT_COVERAGE or (
        spans_recording(segments[0], features)
        and compute_coverage(segments[:1]) < _MAX_SPANNING_COVERAGE
    )


def _find_unmatched_frames(segments: list[np.ndarray], features: FeaturePair, k: int) -> np.ndarray:
    """Return a mask of the frames of recording `k` that are outside all `segments`."""
    is_unmatched = np.ones(len(features[k].novelty), bool)
    for segment in segments:
        is_unmatched[segment[0, k] : segment[-1, k] + 1] = False
    return is_unmatched


def _select_connected(
    segments: list[np.ndarray], features: FeaturePair, is_excerpt: bool
) -> list[np.ndarray]:
    """If any segments span a recording, return only those and the ones that jumps connect to them.

    Two recurrences of an excerpt's theme can be adjacent, and each then resembles a repeat of the
    other.
    """
    is_connected = np.array([spans_recording(segment, features) for segment in segments])
    if not is_connected.any():
        return segments
    is_linked = _is_whole_repeat if is_excerpt else is_jump_back
    is_jump = np.array(
        [[any(is_linked(a, b, features, k) for k in range(2)) for b in segments] for a in segments]
    )
    for _ in segments:
        is_connected |= (is_jump | is_jump.T)[is_connected].any(axis=0)
    return list(compress(segments, is_connected))


def is_jump_back(earlier: np.ndarray, later: np.ndarray, features: FeaturePair, k: int) -> bool:
    """Return whether recording `k` goes from the end of `earlier` to earlier music in `later`."""
    return bool(
        later[0, 1 - k] < earlier[-1, 1 - k]
        and later[0, k] > max(earlier[-1, k] - _TOLERANCE_FRAMES, earlier[0, k])
        and features[k].measure_music(earlier[-1, k], later[0, k]) < 2 * EDGE_NOVELTY
    )


def measure_margins(segment: np.ndarray, features: FeaturePair) -> np.ndarray:
    """Return the music before and after `segment`, with one row per recording."""
    return np.array(
        [
            [recording.measure_music(0, start), recording.measure_music(end + 1, None)]
            for recording, start, end in zip(features, segment[0], segment[-1], strict=True)
        ]
    )


def spans_recording(segment: np.ndarray, features: FeaturePair) -> bool:
    """Return whether `segment` matches nearly all the music of either recording."""
    totals = np.array([recording.novelty.sum() for recording in features])
    omitted = measure_margins(segment, features).sum(axis=1)
    return bool((omitted < (1 - _WHOLE_FRACTION) * totals).any())


def _is_recurrence(
    segment: np.ndarray, others: list[np.ndarray], features: FeaturePair, is_excerpt: bool
) -> bool:
    new_music, own_music = np.empty((2, 2))
    for k, recording in enumerate(features):
        frames = slice(segment[0, k], segment[-1, k] + 1)
        is_new = _find_unmatched_frames(others, features, k)
        new_music[k] = recording.novelty[frames] @ is_new[frames]
        own_music[k] = recording.novelty[frames].sum()
    if new_music.max() < _MIN_NEW_NOVELTY:
        return True
    if (new_music >= np.minimum(own_music / 2, _SUBSTANTIAL_NOVELTY)).all():
        return False
    k = int(new_music.argmax())
    if spans_recording(segment, features):
        return False
    if is_excerpt:
        return not any(
            _is_whole_repeat(segment, other, features, k)
            or _is_whole_repeat(other, segment, features, k)
            for other in others
        )
    return not any(
        _is_first_pass(segment, other, features, k) or _is_repeat(other, segment, features, k)
        for other in others
    )


def _is_whole_repeat(earlier: np.ndarray, later: np.ndarray, features: FeaturePair, k: int) -> bool:
    """Return whether recording `k` jumps back within `earlier`, and `later` reaches its end again.

    The edges of an excerpt can make the occurrences of a theme adjacent, but rarely both whole.
    """
    other = features[1 - k]
    omitted = (other.measure_music(later[end, 1 - k], earlier[end, 1 - k]) for end in (0, -1))
    return is_jump_back(earlier, later, features, k) and max(omitted) < EDGE_NOVELTY


def _is_first_pass(earlier: np.ndarray, later: np.ndarray, features: FeaturePair, k: int) -> bool:
    """Return whether `later` repeats `earlier`, which recording `k` did not skip ahead to reach."""
    skipped_music = features[1 - k].measure_music(later[0, 1 - k], earlier[0, 1 - k])
    preceding_music = features[k].measure_music(0, earlier[0, k])
    return min(skipped_music, preceding_music) < EDGE_NOVELTY and _is_repeat(
        earlier, later, features, k
    )


def _is_repeat(earlier: np.ndarray, later: np.ndarray, features: FeaturePair, k: int) -> bool:
    """Return whether recording `k` jumps back for a repeat, a restart or a da capo."""
    if not is_jump_back(earlier, later, features, k):
        return False
    other = features[1 - k]
    distances = (
        other.measure_music(later[-1, 1 - k], earlier[-1, 1 - k]),
        other.measure_music(*sorted((earlier[0, 1 - k], later[0, 1 - k]))),
        other.measure_music(0, later[0, 1 - k]),
        features[k].measure_music(later[-1, k], None),
    )
    return min(distances) < EDGE_NOVELTY
