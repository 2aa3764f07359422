"""Selection of the monotonic chain from segments that repeat or cross.

A chain changes segments only where a player jumps, so it holds whole passes. It takes the first
pass of a repeat, the take after a false start, and the pass that keeps an excerpt contiguous.
"""

from itertools import permutations, product
from typing import NamedTuple

import numpy as np

from alignbench.dsp import find_runs
from alignbench_plugins.aligners.onset_dtw.coarse_features import CoarseFeatures
from alignbench_plugins.aligners.onset_dtw.local_alignment import encode_cells
from alignbench_plugins.aligners.onset_dtw.recurrences import (
    EDGE_NOVELTY,
    FeaturePair,
    is_jump_back,
    measure_margins,
    spans_recording,
)

_LATER_PASS_WEIGHT = 0.75
_PART_COST = 4.0
_SPLICE_WEIGHT = 0.35
"""Fraction of a segment's omitted start that is lost if the chain enters where no player jumps."""
_MIN_PART_FRAMES = 5
_MAX_OVERLAP_FRAMES = 20
_ANCHOR_RADIUS = 10
_ANCHOR_WEIGHT = 1e5
_ONSET_NOVELTY = 0.6
_RESTART_PASS_FRAMES, _RESTART_PAUSE_FRAMES = (30, 100, 200), (5, 14, 20)
"""By the length of a false start, how much longer than the other recording it then pauses."""


class Passes(NamedTuple):
    chain: list[np.ndarray]
    """Monotonic segments, in order."""
    others: list[np.ndarray]
    """All other segments."""


def select_chain(
    segments: list[np.ndarray], features: FeaturePair, anchors: np.ndarray
) -> Passes | None:
    """Divide `segments` into a chain through all `anchors` and the rest; `None` if impossible."""
    segments = sorted(segments, key=lambda segment: segment[-1].sum())
    stops = _find_stop_indices(segments, features, anchors)
    later_weight = _LATER_PASS_WEIGHT if _prefers_first_pass(segments, features) else 1.0
    candidates = [segment[:stop] for segment, stop in zip(segments, stops, strict=True) if stop]
    values = [
        _compute_cell_values(candidate, candidates, features, later_weight)
        + _ANCHOR_WEIGHT
        * np.bincount(_locate_anchors(candidate, anchors), minlength=len(candidate))
        for candidate in candidates
    ]
    chain = _find_best_parts(candidates, values, features, anchors)
    if not chain or len(_locate_anchors(np.vstack(chain), anchors)) < len(anchors):
        return None
    cells = np.vstack(chain)
    parts = [
        _trim_overlap(segment[start:stop], cells)
        for segment in segments
        for start, stop in find_runs(~np.isin(encode_cells(segment), encode_cells(cells)))
    ]
    others = [
        part for part in parts if len(part) and np.ptp(part, axis=0).min() >= _MIN_PART_FRAMES
    ]
    return Passes(chain, others)


def _trim_overlap(path: np.ndarray, cells: np.ndarray) -> np.ndarray:
    """Return `path` without a few cells at its ends whose frames both have a match in `cells`."""
    is_matched = np.isin(path[:, 0], cells[:, 0]) & np.isin(path[:, 1], cells[:, 1])
    head, tail = (int(np.logical_and.accumulate(is_matched[::step]).sum()) for step in (1, -1))
    return path[
        head * (head <= _MAX_OVERLAP_FRAMES) : len(path) - tail * (tail <= _MAX_OVERLAP_FRAMES)
    ]


def _locate_anchors(path: np.ndarray, anchors: np.ndarray) -> np.ndarray:
    """Return the index in `path` of each anchor that is within `_ANCHOR_RADIUS` of it."""
    indices = np.searchsorted(path.sum(axis=1), anchors.sum(axis=1)).clip(0, len(path) - 1)
    return indices[np.abs(path[indices] - anchors).max(axis=1) <= _ANCHOR_RADIUS]


def _find_stop_indices(
    segments: list[np.ndarray], features: FeaturePair, anchors: np.ndarray
) -> list[int]:
    """Return each segment's length without a final pass that a restart or an anchor supersedes."""
    stops = [len(segment) for segment in segments]
    for (index, earlier), (_, later) in permutations(enumerate(segments), 2):
        for k, other in (0, 1), (1, 0):
            falls_short = later[-1, other] < earlier[-1, other] - _ANCHOR_RADIUS
            if falls_short or not is_jump_back(earlier, later, features, k):
                continue
            stop = int(np.searchsorted(earlier[:, other], later[0, other]))
            second_pass = later[later[:, other] <= earlier[-1, other]]
            if len(_locate_anchors(earlier[min(stop, len(earlier) - 1) :], anchors)):
                continue
            if len(_locate_anchors(second_pass, anchors)) or _is_restart(
                earlier, later, features, k
            ):
                stops[index] = min(stops[index], stop if stop >= _MIN_PART_FRAMES else 0)
    return stops


def _is_restart(earlier: np.ndarray, later: np.ndarray, features: FeaturePair, k: int) -> bool:
    """Return whether recording `k` pauses after `earlier` and gets further in `later`."""
    other = features[1 - k]
    if other.measure_music(earlier[-1, 1 - k], later[-1, 1 - k]) < EDGE_NOVELTY:
        return False
    last_own, last_other = (
        _find_last_onset(features[axis], earlier[-1, axis]) for axis in (k, 1 - k)
    )
    following = np.flatnonzero(other.novelty[earlier[-1, 1 - k] + 1 :] > _ONSET_NOVELTY)
    expected = earlier[-1, 1 - k] + 1 + following[:1].sum() - last_other
    pass_frames = earlier[-1, 1 - k] - later[0, 1 - k]
    min_excess = np.interp(pass_frames, _RESTART_PASS_FRAMES, _RESTART_PAUSE_FRAMES)
    return bool(later[0, k] - last_own - expected >= min_excess)


def _find_last_onset(features: CoarseFeatures, frame: int) -> int:
    return int(np.flatnonzero(features.novelty[: frame + 1] > _ONSET_NOVELTY).max(initial=0))


def _prefers_first_pass(segments: list[np.ndarray], features: FeaturePair) -> bool:
    """Return `False` for an excerpt that one segment explains."""
    margins = np.array([measure_margins(segment, features) for segment in segments])
    is_complete = (margins.max(axis=1).min(axis=0) < EDGE_NOVELTY).all()
    return bool(is_complete) or not any(spans_recording(s, features) for s in segments)


def _compute_cell_values(
    segment: np.ndarray, segments: list[np.ndarray], features: FeaturePair, later_weight: float
) -> np.ndarray:
    """Return the match that each cell of `segment` adds, weighted if it is in a second pass."""
    x, y = features
    shorter = int(np.argmin([x.novelty.sum(), y.novelty.sum()]))
    is_new_frame = np.diff(segment[:, shorter], prepend=-1) > 0
    values = np.vecdot(x.vectors[segment[:, 0]], y.vectors[segment[:, 1]]) * is_new_frame
    is_later = np.zeros(len(segment), bool)
    for other, k in product(segments, range(2)):
        if is_jump_back(other, segment, features, k):
            is_later |= (other[0, 1 - k] <= segment[:, 1 - k]) & (
                segment[:, 1 - k] <= other[-1, 1 - k]
            )
    return np.where(is_later, later_weight * values, values)


def _find_best_parts(
    segments: list[np.ndarray], values: list[np.ndarray], features: FeaturePair, anchors: np.ndarray
) -> list[np.ndarray]:
    """Return the most valuable chain. Each part runs from past its predecessor to its own end."""
    chains: list[tuple[float, list[np.ndarray]]] = [(0.0, [])]
    for index in np.argsort([segment[-1].sum() for segment in segments], stable=True):
        segment, remaining = segments[index], values[index][::-1].cumsum()[::-1]
        jump_origins = [
            (1 - k, other[-1, 1 - k])
            for other, k in product(segments, range(2))
            if is_jump_back(other, segment, features, k)
        ]
        options = [(remaining[0] - _PART_COST, [segment])]
        for value, parts in chains[1:]:
            end = parts[-1][-1]
            start = max(np.searchsorted(segment[:, k], end[k], "right") for k in range(2))
            if start > len(segment) - _MIN_PART_FRAMES:
                continue
            is_jump = any(abs(end[k] - frame) <= _ANCHOR_RADIUS for k, frame in jump_origins)
            loss = (
                0 if is_jump or len(anchors) else _SPLICE_WEIGHT * (remaining[0] - remaining[start])
            )
            options.append(
                (value + remaining[start] - loss - _PART_COST, [*parts, segment[start:]])
            )
        chains.append(max(options, key=lambda option: option[0]))
    return max(chains, key=lambda chain: chain[0])[1]
