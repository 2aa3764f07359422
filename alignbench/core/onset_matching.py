"""One-to-one matching of expected times with onsets."""

from operator import attrgetter
from typing import NamedTuple

import numpy as np


class _Match(NamedTuple):
    """The last match of a linked list; `gain` is the list's cost reduction against no matches."""

    gain: float
    event: int
    seconds: float
    previous: _Match | None


def match_onsets(expected: np.ndarray, onsets: np.ndarray, window_seconds: float) -> np.ndarray:
    """Return the matched onset for each `expected` time, or NaN; one to one and monotonic.

    An onset must be in the window of `window_seconds` centred on its expected time. The matching
    minimises the sum of squared distances, where a miss costs as much as a match at the window's
    edge. `onsets` must be sorted.
    """
    radius_seconds, order = window_seconds / 2, np.argsort(expected, kind="stable")
    centres, times = expected[order], onsets.tolist()
    start_indices = np.searchsorted(onsets, centres - radius_seconds).tolist()
    end_positions = np.searchsorted(onsets, centres + radius_seconds, side="right").tolist()
    # best_matches[j] is the optimal matching of the events so far to the first j onsets.
    best_matches = [_Match(0.0, -1, np.nan, None)]
    for event, centre, start_index, end in zip(
        order, centres.tolist(), start_indices, end_positions, strict=True
    ):
        best_matches += [best_matches[-1]] * (end + 1 - len(best_matches))
        previous_best = best_matches[start_index]
        for j in range(start_index, end):
            gain = previous_best.gain + 1 - ((times[j] - centre) / radius_seconds) ** 2
            candidate, previous_best = (
                _Match(gain, event, times[j], previous_best),
                best_matches[j + 1],
            )
            best_matches[j + 1] = max(
                previous_best, best_matches[j], candidate, key=attrgetter("gain")
            )

    seconds, match = np.full(len(expected), np.nan), best_matches[-1]
    while match.previous is not None:
        seconds[match.event], match = match.seconds, match.previous
    return seconds
