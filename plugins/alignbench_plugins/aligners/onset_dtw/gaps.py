"""Classification of gaps between segments: a pause, a poorly matched part, or a cut."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from alignbench_plugins.aligners.onset_dtw.coarse_features import BASE_FRAMES, CoarseFeatures
from alignbench_plugins.aligners.onset_dtw.local_alignment import select_diagonal_cells
from alignbench_plugins.notes.features import FULL_SCALE
from alignbench_plugins.notes.network import ONSET_CHANNEL
from alignbench_plugins.notes.spectrum import HOP_SECONDS

_FRAMES_PER_SECOND = round(1 / HOP_SECONDS)
_ONSET_THRESHOLDS, _ONSET_EXPONENTS = np.array([0.25, 0.7]) * FULL_SCALE, np.array([4, 16])
"""Of the soft thresholds for any onset and for a strong onset."""
_MIN_SHARED_PAUSE_FRAMES = 2 * _FRAMES_PER_SECOND
_BASE_ACTIVITY_FRAMES = 1.2 * _FRAMES_PER_SECOND
_ACTIVITY_FRACTION = 0.15
"""A gap has no music if its activity is at most the base plus this fraction of its length."""
_EXTENSION_FRAMES = 5 * _FRAMES_PER_SECOND
"""Maximum extension of a segment into a gap that is not a cut."""
_CUT_EXTENSION_FRAMES = _FRAMES_PER_SECOND // 8
_MAX_IMBALANCE_FRAMES = _FRAMES_PER_SECOND
"""Maximum difference between the two extensions. More would match notes to the pause."""
_MIN_ENDING_FRAMES = _FRAMES_PER_SECOND // 3
"""If both recordings continue this long after the last segment, it is a ritardando, not a cut."""
JUMP_LEAD_FRAMES = 4
"""A pass starts this long before the centre of its first coarse frame, to include the onset."""
_MAX_EDGE_FRAMES, _MIN_EDGE_ACTIVITY_FRAMES = 60, 4
"""An excerpt's unmatched start or end is aligned if it is this short and has this much activity."""
_MAX_LENGTH_RATIO = 3
_MAX_STALL_FRAMES = 3 * _FRAMES_PER_SECOND // 2


class OnsetActivity:
    """Cumulative onset activity, scaled to frames at the recording's mean onset density."""

    def __init__(self, notes: np.ndarray, features: CoarseFeatures) -> None:
        presence = features.presence.repeat(BASE_FRAMES)[: len(notes)]
        strongest = notes[:, ONSET_CHANNEL].max(axis=1)[:, None] / _ONSET_THRESHOLDS
        onsets = 1 - 1 / (1 + strongest**_ONSET_EXPONENTS)
        onsets *= presence[:, None]
        scales = presence.sum() / (onsets.sum(axis=0) + 1e-9)
        self._cumulative = np.vstack([(0, 0), onsets.cumsum(axis=0)]) * scales

    def measure_range(self, start: float, stop: float, *, strong_only: bool) -> float:
        totals = self._cumulative[:, int(strong_only)]
        return float(totals[int(stop)] - totals[int(start)])


class Guides(NamedTuple):
    paths: list[np.ndarray]
    cuts: list[bool]
    """Whether there is a cut before each path, and after the last."""
    pauses: list[np.ndarray]
    """The last point of a path before each pause that it crosses."""


def split_at_stalls(segments: list[np.ndarray]) -> list[np.ndarray]:
    """Split `segments` wherever one recording stalls for over `_MAX_STALL_FRAMES`.

    A stall is a pause or a short cut; `bridge_gaps` classifies it like any other gap.
    """
    parts = []
    for segment in segments:
        diagonal = select_diagonal_cells(segment)
        is_stall = np.diff(diagonal, axis=0).max(axis=1) > _MAX_STALL_FRAMES
        parts += np.split(diagonal, np.flatnonzero(is_stall) + 1)
    return parts


def bridge_gaps(
    segments: list[np.ndarray],
    last_frames: np.ndarray,
    activities: tuple[OnsetActivity, OnsetActivity],
    other_passes: Sequence[np.ndarray] = (),
) -> Guides:
    """Return the guide paths for refinement.

    `segments` are joined across short gaps and extended into long ones. `last_frames` holds the
    last frame index of each recording. A gap that holds one of `other_passes` is a jump, and is
    neither joined nor extended.
    """
    guides, cuts, pauses = [np.zeros((1, 2))], [False], []
    for index, following in enumerate([*segments, last_frames[None]]):
        start, stop = guides[-1][-1], following[0]
        lengths = stop - start
        is_boundary = index in (0, len(segments))
        middles = np.array([path[len(path) // 2] for path in other_passes]).reshape(-1, 2)
        is_jump = bool(((start < middles) & (middles < stop)).any())
        has_music = _has_music(start, stop, activities)
        max_length = min(2 * _EXTENSION_FRAMES, _MAX_LENGTH_RATIO * lengths.min())
        is_cut = bool(is_jump or (has_music and lengths.max() > max_length))
        is_balanced = not is_cut and lengths.max() <= min(
            2 * _EXTENSION_FRAMES, lengths.min() + 2 * _MAX_IMBALANCE_FRAMES
        )
        if is_pause := not (is_balanced or is_cut or has_music or is_boundary):
            pauses.append(start)
        if (
            is_balanced
            or is_pause
            or (
                is_cut
                and is_boundary
                and not is_jump
                and lengths.min() > _MIN_ENDING_FRAMES
                and lengths.max() < _EXTENSION_FRAMES
            )
        ):
            guides[-1] = np.vstack([guides[-1], following])
            continue
        extension = np.minimum(
            lengths / (1 if is_boundary else 2),
            _CUT_EXTENSION_FRAMES if is_cut else _EXTENSION_FRAMES,
        )
        has_edge_notes = is_cut and is_boundary and _has_edge_notes(start, stop, activities)
        if has_edge_notes:
            extension = np.maximum(extension, lengths.min())
        extension = np.minimum(extension, extension.min() + _MAX_IMBALANCE_FRAMES)
        end_extension = extension
        is_truncated = has_edge_notes or (is_boundary and lengths.min() <= _MIN_ENDING_FRAMES)
        if is_jump and not is_truncated:
            extension, end_extension = np.minimum(lengths, JUMP_LEAD_FRAMES), np.zeros(2)
        guides[-1] = np.vstack([guides[-1], start + end_extension])
        guides.append(np.vstack([stop - extension, following]))
        cuts.append(is_cut)
        if index == 0:
            del guides[0], cuts[0]
        if index == len(segments):
            return Guides(guides[:-1], cuts, pauses)
    return Guides(guides, [*cuts, False], pauses)


def _has_edge_notes(
    start: np.ndarray, stop: np.ndarray, activities: tuple[OnsetActivity, OnsetActivity]
) -> bool:
    """Return whether the shorter side of the gap from `start` to `stop` has a few last notes."""
    k = int(np.argmin(stop - start))
    activity = activities[k].measure_range(start[k], stop[k], strong_only=False)
    return bool(stop[k] - start[k] <= _MAX_EDGE_FRAMES and activity > _MIN_EDGE_ACTIVITY_FRAMES)


def _has_music(
    start: np.ndarray, stop: np.ndarray, activities: tuple[OnsetActivity, OnsetActivity]
) -> bool:
    """Return whether the gap from `start` to `stop` has music in either recording."""
    lengths = stop - start
    # Noise and coughs give weak onsets. Music that both recordings change is rare, pauses are not.
    is_shared = bool(lengths.min() > _MIN_SHARED_PAUSE_FRAMES)
    active_frames = np.array(
        [
            activity.measure_range(*span, strong_only=is_shared)
            for activity, *span in zip(activities, start, stop, strict=True)
        ]
    )
    limits = _BASE_ACTIVITY_FRAMES + _ACTIVITY_FRACTION * lengths
    return bool((np.minimum(active_frames, lengths) > limits).any())
