"""The position of a jump where several positions explain the music equally well.

A path that skips a repeat may leave the first pass anywhere, and so may one that returns to a
section which is preceded by the same music. The latest position keeps the first pass whole.
"""

import numpy as np

from alignbench_plugins.aligners.onset_dtw.coarse_features import CoarseFeatures
from alignbench_plugins.aligners.onset_dtw.local_alignment import find_best_chain
from alignbench_plugins.aligners.onset_dtw.match_significance import compute_match_rewards
from alignbench_plugins.dtw import Band

_DELAY_REWARD = 0.07
"""Per row. Above the difference in correlation of two passes, and below that of a variation."""
_SKIP_COST = 0.7
_MAX_LOSS = 6.0
"""An extension ends where its gain falls this far below its maximum."""
_ENDING_REWARD = 2.0
"""For a pass that reaches the other recording's last note."""
_MIN_DELAY_ROWS = 6
_WINDOW_NOVELTY = 30.0
_MAX_NOTE_ROWS = 15
_MIN_PAUSE_ROWS, _PAUSE_NOVELTY = 10, 0.4
"""A jump at a pause is not moved. A frame of a pause that is skipped costs this novelty."""
_START_REWARD = 1e3


def delay_jumps(
    segments: list[np.ndarray], x: CoarseFeatures, y: CoarseFeatures, stall_weights: np.ndarray
) -> list[np.ndarray]:
    """Extend each of `segments`, ordered by row, into the next while it matches equally well."""
    result = segments[:1]
    last_onset = np.flatnonzero(y.novelty >= min(1, y.novelty.max()))[-1]
    for index, segment in enumerate(segments[1:], 1):
        if _is_pause(x[result[-1][-1, 0] + 1 : segment[0, 0]]):
            result.append(segment)
            continue
        extension = _find_extension(result[-1][-1], segment[-1, 0] + 1, x, y, stall_weights)
        rows = np.arange(extension[0, 0] + 1, extension[-1, 0] + 1)
        gains = (
            _score_rows(extension, rows, x, y)
            - _score_rows(segment, rows, x, y)
            + _DELAY_REWARD * x.presence[rows]
        )
        totals = np.append(0, gains.cumsum())
        is_lost = np.logical_or.accumulate(totals < np.maximum.accumulate(totals) - _MAX_LOSS)
        last_columns = extension[np.searchsorted(extension[:, 0], rows, "right") - 1, 1]
        totals[1:] += _ENDING_REWARD * (last_columns >= last_onset)
        delay = int(totals[~is_lost].argmax())
        if delay >= _MIN_DELAY_ROWS and rows[delay - 1] >= segment[0, 0] + _MIN_DELAY_ROWS:
            # The last note stays whole: the jump is at the next onset.
            row = rows[delay - 1] + 2
            row += np.flatnonzero(x.novelty[row : row + _MAX_NOTE_ROWS] > 1)[:1].sum()
            last_cell = extension[np.searchsorted(extension[:, 0], rows[delay - 1])]
            limits = last_cell + row - last_cell[0]
            addition = extension[(extension < limits).all(axis=1)][1:]
            remainder = segment[segment[:, 0] >= row]
            # A reordered section must not leave its own copy for one that another section matches.
            fixed_cells = np.vstack([*result, remainder, *segments[index + 1 :]])
            lost_count, gained_count = (
                len(np.setdiff1d(cells[:, 1], fixed_cells[:, 1])) for cells in (segment, addition)
            )
            if lost_count < 2 * gained_count + _MIN_DELAY_ROWS:
                result[-1], segment = np.vstack([result[-1], addition]), remainder
        if len(segment):
            result.append(segment)
    return result


def _is_pause(features: CoarseFeatures) -> bool:
    return len(features.novelty) >= _MIN_PAUSE_ROWS and features.novelty.mean() < _PAUSE_NOVELTY


def _find_extension(
    origin: np.ndarray, stop_row: int, x: CoarseFeatures, y: CoarseFeatures, weights: np.ndarray
) -> np.ndarray:
    """Return the contiguous path from the cell `origin`, for as long as it matches.

    It advances by half a short window at a time, in which skipping a whole pass never pays.
    """
    totals = x.novelty.cumsum(), y.novelty.cumsum()
    parts = [origin[None]]
    while True:
        row, column = parts[-1][-1]
        middle_row, end_row = np.searchsorted(
            totals[0], totals[0][row] + np.array([0.5, 1]) * _WINDOW_NOVELTY
        )
        end_column = np.searchsorted(totals[1], totals[1][column] + 2 * _WINDOW_NOVELTY)
        u, v = x[row : min(end_row + 1, stop_row)], y[column : end_column + 1]
        band = Band.build_full((len(u.vectors), len(v.vectors)))
        rewards = compute_match_rewards(u, v, band)
        rewards[0] = _START_REWARD
        stall_costs = weights[0] * u.novelty, weights[1] * v.novelty
        (path,) = find_best_chain(rewards, band, stall_costs, 0, contiguous=True).segments
        path = path[1:] + parts[-1][-1]
        is_kept = path[:, 0] <= middle_row
        if is_kept.all() or not is_kept.any():
            return np.vstack([*parts, path])
        parts.append(path[is_kept])


def _score_rows(
    path: np.ndarray, rows: np.ndarray, x: CoarseFeatures, y: CoarseFeatures
) -> np.ndarray:
    """Return the correlation of each of `rows` on `path`, less a cost for the music it skips."""
    indices = np.searchsorted(path[:, 0], rows).clip(max=len(path) - 1)
    skipped = y.novelty[path[:, 1]].clip(_PAUSE_NOVELTY) * (np.diff(path[:, 0], prepend=-1) == 0)
    return np.vecdot(x.vectors[rows], y.vectors[path[indices, 1]]) - _SKIP_COST * np.diff(
        skipped.cumsum()[indices], prepend=0
    )
