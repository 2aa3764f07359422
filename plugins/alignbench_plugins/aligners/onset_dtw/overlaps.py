"""The division of a few seconds that two segments both match, as at a cut between similar bars."""

from itertools import permutations, product

import numpy as np

from alignbench_plugins.aligners.onset_dtw.jump_problem import JumpProblem
from alignbench_plugins.aligners.onset_dtw.local_alignment import encode_cells
from alignbench_plugins.aligners.onset_dtw.recurrences import FeaturePair, is_jump_back

_MAX_OVERLAP_NOVELTY = 60.0
_CHAIN_REWARD = 1.0
_MIN_REMAINING_FRAMES = 10
_MIN_CUT_NOVELTY, _MIN_CUT_FRACTION = 12.0, 0.5
"""More music than this between two passes, and than this fraction of one, makes a repeat a cut."""


def trim_overlaps(
    segments: list[np.ndarray], chain: list[np.ndarray], problem: JumpProblem
) -> list[np.ndarray]:
    """Return `segments`, divided at the best frame of each short overlap that is not a repeat.

    The cells of the monotonic `chain` take precedence.
    """
    chain_keys = encode_cells(np.vstack(chain))

    def accumulate_scores(segment: np.ndarray) -> np.ndarray:
        rewards = _CHAIN_REWARD * np.isin(encode_cells(segment), chain_keys)
        return np.append(0, (problem.score_cells(segment).sum(axis=1) + rewards).cumsum())

    segments = list(segments)
    for (i, j), axis in product(permutations(range(len(segments)), 2), range(2)):
        earlier, later = segments[i], segments[j]
        if _is_chance_overlap(earlier, later, segments, (problem.x, problem.y), axis):
            frames = np.arange(later[0, axis], earlier[-1, axis] + 2)
            stops, starts = (np.searchsorted(s[:, axis], frames) for s in (earlier, later))
            best = np.argmax(accumulate_scores(earlier)[stops] - accumulate_scores(later)[starts])
            segments[i], segments[j] = earlier[: stops[best]], later[starts[best] :]
    return segments


def _is_chance_overlap(
    earlier: np.ndarray,
    later: np.ndarray,
    segments: list[np.ndarray],
    features: FeaturePair,
    axis: int,
) -> bool:
    """Return whether `later` starts in the last seconds of `earlier` along `axis`, by chance."""
    start, end = later[0, axis], earlier[-1, axis]
    if start > end or min(start - earlier[0, axis], later[-1, axis] - end) < _MIN_REMAINING_FRAMES:
        return False
    other, overlap = 1 - axis, features[axis].measure_music(start, end + 1)
    max_gap = max(_MIN_CUT_NOVELTY, _MIN_CUT_FRACTION * overlap)
    is_repeat = any(  # further passes may lie between `earlier` and `later`
        abs(following[0, axis] - start) < _MIN_REMAINING_FRAMES
        and is_jump_back(earlier, following, features, other)
        and features[other].measure_music(earlier[-1, other], following[0, other]) < max_gap
        for following in segments
    )
    return overlap < _MAX_OVERLAP_NOVELTY and not is_repeat
