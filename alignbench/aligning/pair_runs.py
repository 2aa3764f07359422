"""The gapless runs of two inputs in an alignment, for tools that play or stretch audio."""

from typing import NamedTuple

import numpy as np

from alignbench.aligning.passages import split_matched_rows
from alignbench.core.segmented_alignment import SegmentedAlignment


class PairRun(NamedTuple):
    segment_index: int
    rows: np.ndarray
    """Rows of (source time, target time, confidence). The confidence is 1 if it is unknown."""


def list_pair_runs(alignment: SegmentedAlignment, source: int, target: int) -> list[PairRun]:
    """Return the runs of the input indices `source` and `target`."""
    return [
        PairRun(
            index,
            np.c_[
                segment.seconds[np.ix_(rows, [source, target])],
                np.ones(len(rows)) if segment.confidence is None else segment.confidence[rows],
            ],
        )
        for index, segment in enumerate(alignment.segments)
        for rows in split_matched_rows(segment, source, target)
    ]
