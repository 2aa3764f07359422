"""The search for all passes: repeats, false starts and reordered sections.

Each recording in turn is explained by the other, with jumps. Music that recurs in both needs no
jump, and so gives no segment. Segments of the two paths that coincide are merged.
"""

from collections.abc import Callable
from functools import cache
from itertools import permutations
from typing import NamedTuple

import numpy as np

from alignbench_plugins.aligners.onset_dtw.assignment import (
    ASSIGNED_PENALTY,
    compute_copy_probabilities,
    search_assignments,
)
from alignbench_plugins.aligners.onset_dtw.coarse_features import CoarseFeatures
from alignbench_plugins.aligners.onset_dtw.jump_position import delay_jumps
from alignbench_plugins.aligners.onset_dtw.jump_problem import (
    REUSE_PENALTY,
    JumpProblem,
    count_matches,
)
from alignbench_plugins.aligners.onset_dtw.local_alignment import encode_cells, stack_diagonal_cells
from alignbench_plugins.aligners.onset_dtw.match_significance import (
    compute_segment_scores,
)
from alignbench_plugins.aligners.onset_dtw.overlaps import trim_overlaps
from alignbench_plugins.aligners.onset_dtw.recurrences import drop_recurrences
from alignbench_plugins.aligners.onset_dtw.structure import (
    FeaturePyramid,
    compute_stall_weights,
    select_pooling_factor,
)

_MIN_UNMATCHED_NOVELTY = 12.0
"""A chain that omits less than this, about a second of music, in every gap needs no search."""
_CELLS_PER_FRAME = 3000
_THRESHOLD_FRACTION = 0.5
"""A cell scores positively above this fraction of the correlation along the chain."""
_MIN_THRESHOLD = 0.3
_ASSIGNMENT_POOLING = 2
"""Assignments are searched at this multiple of the pooling factor."""
_MIN_CROSSING_FRAMES = 20
_CHAIN_END_CELLS = 30
_MIN_COINCIDENT_FRAMES = 5
_MAX_OVERSHOOT_FRAMES = 10
"""Where two paths end this close together, the later end must match as well as the rest."""
_MIN_RELATIVE_CORRELATION = 0.8
_MIN_SCORE, _SUFFICIENT_SCORE = 8.0, 100.0


class PassMatch(NamedTuple):
    segments: list[np.ndarray]
    """In any order; empty if the monotonic chain omits no music."""
    compute_probabilities: Callable[[np.ndarray], np.ndarray] = lambda cells: np.ones(len(cells))
    """Returns the probability that each of `(n, 2)` cells is not in the wrong copy of its music."""


def find_passes(
    chain: list[np.ndarray], first: FeaturePyramid, second: FeaturePyramid, anchors: np.ndarray
) -> PassMatch:
    """Return segments that explain more than the monotonic `chain`, which contains `anchors`."""
    x, y = first(1), second(1)
    if not chain or max(map(np.max, _measure_gaps(chain, x, y))) < _MIN_UNMATCHED_NOVELTY:
        return PassMatch([])
    correlation = max(_compute_correlation([s], x, y) for s in _select_long_segments(chain))
    factor = select_pooling_factor(len(x.vectors), len(y.vectors), _CELLS_PER_FRAME, min_factor=1)
    threshold = max(_THRESHOLD_FRACTION * correlation, _MIN_THRESHOLD)
    weights, _ = compute_stall_weights(chain, x, y)

    @cache
    def build_problem(factor: int) -> JumpProblem:
        return JumpProblem(first(factor), second(factor), weights, threshold, factor)

    def explain_recordings(
        guide: list[np.ndarray], penalty: float
    ) -> tuple[list[np.ndarray], bool]:
        """Return the segments found near `guide`, and whether the jump paths have a crossing."""
        paths = _find_jump_paths(build_problem(factor), guide, penalty, x, y)
        segments = [
            segment
            for segment in _merge_paths([*paths[0], *paths[1]], chain, x, y)
            if _is_significant(segment, x, y, correlation)
        ]
        keys = [encode_cells(stack_diagonal_cells(path)) for path in paths]
        retained = drop_recurrences(segments, (x, y), np.intersect1d(keys[0], keys[1]))
        return trim_overlaps(retained, chain, build_problem(1)), _has_crossing(segments)

    segments, has_crossing = explain_recordings(chain, REUSE_PENALTY)
    if not (has_crossing and _omits_music_of_both(chain, x, y)):
        return PassMatch(segments)
    problem = build_problem(_ASSIGNMENT_POOLING * factor)
    assignments = search_assignments(
        problem, [segment // problem.factor for segment in chain], anchors / problem.factor
    )
    if not assignments:
        return PassMatch(segments)
    guide = [_upsample_path(path, problem.factor, x, y) for path in assignments[0].segments]
    candidates = segments, explain_recordings(guide, ASSIGNED_PENALTY)[0]
    return PassMatch(
        max(candidates, key=lambda candidate: _score_explanation(build_problem(1), candidate)),
        lambda cells: compute_copy_probabilities(problem, assignments, cells / problem.factor),
    )


def _find_jump_paths(
    problem: JumpProblem,
    guide: list[np.ndarray],
    penalty: float,
    x: CoarseFeatures,
    y: CoarseFeatures,
) -> list[list[np.ndarray]]:
    """Return the path along each recording. They, `guide`, `x` and `y` have factor 1."""
    paths = []
    for directed, order in (
        (problem, slice(None)),
        (problem.swap_recordings(), slice(None, None, -1)),
    ):
        path = directed.find_path(
            [segment[:, order] // problem.factor for segment in guide], penalty
        )
        path = delay_jumps(path, directed.x, directed.y, directed.stall_weights)
        paths.append([_upsample_path(segment[:, order], problem.factor, x, y) for segment in path])
    return paths


def _merge_paths(
    paths: list[np.ndarray], chain: list[np.ndarray], x: CoarseFeatures, y: CoarseFeatures
) -> list[np.ndarray]:
    """Return `paths`, joined where they share cells, and extended to the ends of `chain`."""
    segments: list[np.ndarray] = []
    for path in paths:
        segments = _merge_segment(segments, path, x, y)
    # The reward for a corner can give an excerpt's first or last notes to a chance match.
    for end in chain[0][:_CHAIN_END_CELLS], chain[-1][-_CHAIN_END_CELLS:]:
        if len(extended := _merge_segment(segments, end, x, y)) == len(segments):
            segments = extended
    return segments


def _has_crossing(segments: list[np.ndarray]) -> bool:
    """Return whether the starts of two segments have opposite orders in the two recordings."""
    return any(
        min(second[0, 0] - first[0, 0], first[0, 1] - second[0, 1]) > _MIN_CROSSING_FRAMES
        for first, second in permutations(segments, 2)
    )


def _omits_music_of_both(chain: list[np.ndarray], x: CoarseFeatures, y: CoarseFeatures) -> bool:
    return bool(min(map(np.max, _measure_gaps(chain, x, y))) >= _MIN_UNMATCHED_NOVELTY)


def _score_explanation(problem: JumpProblem, segments: list[np.ndarray]) -> float:
    """Return the score of `segments`, in which each frame of both recordings counts once."""
    counts = [
        count_matches(segments, k, len(f.vectors)) for k, f in enumerate((problem.x, problem.y))
    ]
    score = problem.score_jumps(segments)
    for segment in segments:
        cell_counts = np.column_stack([c[i] for c, i in zip(counts, segment.T, strict=True)])
        score += (problem.score_cells(segment) / cell_counts).sum()
        score -= min(REUSE_PENALTY * (cell_counts > 1).sum(), problem.jump_cost / 2)
    return score


def _measure_gaps(
    chain: list[np.ndarray], x: CoarseFeatures, y: CoarseFeatures
) -> list[np.ndarray]:
    """Return, per recording, the novelty before, between and after the segments of `chain`."""
    starts = np.array([(0, 0), *(segment[-1] + 1 for segment in chain)])
    stops = np.array([*(segment[0] for segment in chain), (len(x.novelty), len(y.novelty))])
    totals = (np.append(0, features.novelty.cumsum()) for features in (x, y))
    return [total[stops[:, k]] - total[starts[:, k]] for k, total in enumerate(totals)]


def _select_long_segments(segments: list[np.ndarray]) -> list[np.ndarray]:
    return [segment for segment in segments if 2 * len(segment) >= max(map(len, segments))]


def _compute_correlation(segments: list[np.ndarray], x: CoarseFeatures, y: CoarseFeatures) -> float:
    i, j = stack_diagonal_cells(segments).T
    return float(np.vdot(x.vectors[i], y.vectors[j]) / (x.presence[i] @ y.presence[j] + 1e-6))


def _upsample_path(
    path: np.ndarray, factor: int, x: CoarseFeatures, y: CoarseFeatures
) -> np.ndarray:
    """Return `path` in frames of factor 1, with unit steps."""
    steps = np.diff(path, axis=0, prepend=path[:1] - 1).repeat(factor, axis=0)
    points = path[0] * factor - 1 + steps.cumsum(axis=0)
    return points[(points < (len(x.vectors), len(y.vectors))).all(axis=1)]


def _merge_segment(
    segments: list[np.ndarray], path: np.ndarray, x: CoarseFeatures, y: CoarseFeatures
) -> list[np.ndarray]:
    """Return `segments` with `path` added, and joined to those with which it shares cells."""
    separate = []
    for segment in segments:
        _, i, j = np.intersect1d(encode_cells(segment), encode_cells(path), return_indices=True)
        if len(i) < _MIN_COINCIDENT_FRAMES:
            separate.append(segment)
            continue
        head = max(segment[: i[0]], path[: j[0]], key=len)
        short_tail, tail = sorted([segment[i[-1] :], path[j[-1] :]], key=len)
        if 0 < len(overhang := tail[len(short_tail) :]) < _MAX_OVERSHOOT_FRAMES:
            actual, expected = (_compute_correlation([cells], x, y) for cells in (overhang, path))
            tail = tail if actual > _MIN_RELATIVE_CORRELATION * expected else short_tail
        path = np.vstack([head, segment[i[0] : i[-1]], tail])
    return [*separate, path]


def _is_significant(
    segment: np.ndarray, x: CoarseFeatures, y: CoarseFeatures, chain_correlation: float
) -> bool:
    score = compute_segment_scores([segment], x, y)[0, 0]
    return score > _SUFFICIENT_SCORE or (
        score > _MIN_SCORE
        and _compute_correlation([segment], x, y) > _MIN_RELATIVE_CORRELATION * chain_correlation
    )
