"""The pairwise pipeline: from two recordings' note activations to a map in frames."""

from dataclasses import dataclass
from functools import cache, partial
from itertools import pairwise

import numpy as np

from alignbench_plugins.aligners.anchors import NO_ANCHORS
from alignbench_plugins.aligners.onset_dtw.coarse_features import (
    BASE_FRAMES,
)
from alignbench_plugins.aligners.onset_dtw.coarse_match import (
    CoarseMatch,
    ContourLoader,
    find_coarse_match,
)
from alignbench_plugins.aligners.onset_dtw.confidence import compute_confidence, compute_predictors
from alignbench_plugins.aligners.onset_dtw.contour_features import WeightedContours
from alignbench_plugins.aligners.onset_dtw.gaps import (
    JUMP_LEAD_FRAMES,
    OnsetActivity,
    bridge_gaps,
    split_at_stalls,
)
from alignbench_plugins.aligners.onset_dtw.passes import find_passes
from alignbench_plugins.aligners.onset_dtw.pauses import refine_across_pauses
from alignbench_plugins.aligners.onset_dtw.refinement import RefinedSegment
from alignbench_plugins.aligners.onset_dtw.repeats import Passes, select_chain
from alignbench_plugins.notes.features import transpose_notes

_NEGLIGIBLE_FRAMES = 3
_MAX_DROPOUT_FRAMES = 40
"""Without further passes, a coarse chain whose gaps are this short needs no revision."""
_MAX_EDGE_SHIFT_FRAMES = 30
_MIN_CLOSING_FRAMES = 100
"""Sound or silence that outlasts the last segment by this much has no counterpart."""


@dataclass(frozen=True, eq=False)
class PairMatch:
    rows: np.ndarray
    """Shape `(n, 2)`, in frames, covering both recordings; NaN where one has no counterpart."""
    confidence: np.ndarray
    other_passes: list[tuple[np.ndarray, np.ndarray]]
    """The rows and confidence of the repeats, false starts and reordered sections `rows` omit."""
    predictors: list[tuple[np.ndarray, np.ndarray]]
    """The rows of each refined segment, and the predictors of their confidence."""
    semitones: int
    """Key shift of the second recording from the first."""
    contour_weight: float
    """From 0 if only notes were used, to 1."""


def match_notes(
    first: np.ndarray, second: np.ndarray, anchors: np.ndarray, load_contours: ContourLoader
) -> PairMatch:
    """Align two arrays from `compute_notes_and_tuning`. The path passes near each anchor."""
    last_frames = np.array([len(first), len(second)]) - 1.0
    anchors = np.minimum(anchors, last_frames)
    load_contours = cache(load_contours)
    match = find_coarse_match(first, second, anchors / BASE_FRAMES, load_contours)
    second = transpose_notes(second, -match.semitones)
    pass_match = find_passes(match.segments, *match.pyramids, anchors / BASE_FRAMES)
    chain, other_passes = (
        [np.minimum(path * BASE_FRAMES + BASE_FRAMES // 2, last_frames) for path in paths]
        for paths in _resolve_structure(match, pass_match.segments, anchors / BASE_FRAMES)
    )
    x, y = match.note_features
    activities = OnsetActivity(first, x), OnsetActivity(second, y)
    guides, cuts, pauses = bridge_gaps(
        split_at_stalls(chain), last_frames, activities, other_passes
    )
    weight = match.contour_weight
    contours = WeightedContours(*load_contours(), weight) if weight else None
    refine = partial(refine_across_pauses, (first, second), contours=contours)
    segments = [refine(guide, pauses, anchors) for guide in guides]
    other_segments = [
        refine(np.vstack([np.maximum(path[0] - JUMP_LEAD_FRAMES, 0), path]), [], NO_ANCHORS)
        for path in other_passes
    ]
    predictors = _collect_predictors([*segments, *other_segments], last_frames, len(segments))
    scored = [
        (
            points,
            compute_confidence(values) * pass_match.compute_probabilities(points / BASE_FRAMES),
        )
        for points, values in predictors
    ]
    rows, confidence = _build_rows(scored[: len(segments)], cuts, last_frames)
    return PairMatch(rows, confidence, scored[len(segments) :], predictors, match.semitones, weight)


def _collect_predictors(
    segments: list[RefinedSegment], last_frames: np.ndarray, chain_length: int
) -> list[tuple[np.ndarray, np.ndarray]]:
    """Return the points and predictors of `segments`, whose first `chain_length` are monotonic."""
    starts, ends = (np.array([segment.points[k] for segment in segments]) for k in (0, -1))
    results = []
    for index, (points, local_predictors) in enumerate(segments):
        is_ambiguous = np.zeros(len(points), bool)
        for other in range(chain_length if index < chain_length else 0, len(segments)):
            if other != index:
                is_ambiguous |= ((starts[other] < points) & (points < ends[other])).any(axis=1)
        is_edge = (
            bool(starts[index].any()),
            bool((ends[index] < last_frames - _NEGLIGIBLE_FRAMES).any()),
        )
        results.append((points, compute_predictors(local_predictors, is_edge, is_ambiguous)))
    return results


def _resolve_structure(
    match: CoarseMatch, segments: list[np.ndarray], anchors: np.ndarray
) -> Passes:
    """Return the monotonic chain of `match`, and the passes that are not in it."""
    first, second = match.pyramids
    passes = select_chain(segments, (first(1), second(1)), anchors) if segments else None
    if passes and (passes.others or _is_better_chain(passes.chain, match.segments)):
        return passes
    return Passes(match.segments, [])


def _is_better_chain(revised: list[np.ndarray], original: list[np.ndarray]) -> bool:
    """Return whether `revised` matches more music than `original`, or moves a cut in it."""
    revised_frames, original_frames = (
        sum(np.ptp(segment, axis=0).min() for segment in chain) for chain in (revised, original)
    )
    gaps = [(later[0] - earlier[-1]).max() for earlier, later in pairwise(original)]
    return revised_frames > original_frames + _MAX_EDGE_SHIFT_FRAMES or (
        max(gaps, default=0) > _MAX_DROPOUT_FRAMES and not _have_same_ends(revised, original)
    )


def _have_same_ends(first: list[np.ndarray], second: list[np.ndarray]) -> bool:
    """Return whether two chains differ only in the exact positions of their gaps."""
    return len(first) == len(second) and all(
        np.abs(a[[0, -1]] - b[[0, -1]]).max() <= _MAX_EDGE_SHIFT_FRAMES
        for a, b in zip(first, second, strict=True)
    )


def _build_rows(
    segments: list[tuple[np.ndarray, np.ndarray]], cuts: list[bool], last_frames: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Return the rows and confidence of all `segments`, with the end points of unmatched ranges."""
    table: list[np.ndarray] = []
    previous_end = np.zeros(2)
    for segment, is_cut in zip([*segments, None], cuts, strict=True):
        ends = np.array([previous_end, last_frames if segment is None else segment[0][0]])
        has_gap = ends[1] - ends[0] > _NEGLIGIBLE_FRAMES
        if is_cut or (segment is None and np.ptp(ends, axis=0).max() > _MIN_CLOSING_FRAMES):
            spans = [
                np.where(column_mask, ends, np.nan)
                for column_mask in np.eye(2, dtype=bool)[has_gap]
            ]
        else:
            spans = [ends] if has_gap.any() else []
        table += [np.column_stack([span, np.zeros(2)]) for span in spans]
        if segment is not None:
            table.append(np.column_stack(segment))
            previous_end = segment[0][-1]
    rows = np.vstack(table)
    return rows[:, :2], rows[:, 2]
