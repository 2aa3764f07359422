"""Tests of the passages that the page gets from an alignment."""

from pathlib import Path

import numpy as np

from alignbench import Alignment
from alignbench.aligning.file_alignment import FileAlignment
from alignbench.player.passages import extract_passages


def list_ranges(segments, event_positions=()):
    """Return the corners of the passages of `segments`, which are (start, end, confidence)."""
    alignment = FileAlignment.from_segments(
        [
            Alignment(np.linspace(start, end, 7), np.full(7, value))
            for start, end, value in segments
        ],
        paths=[Path("a.wav"), Path("b.wav")],
        durations=np.array([40, 40]),
        problems={},
        aligner="test",
    )
    passages = extract_passages(alignment, 0, 1, np.array(event_positions))
    return [rows[[0, -1], :2].tolist() for rows in passages]


def test_extract_passages_retains_doubtful_matches():
    ranges = list_ranges([((10, 0), (30, 20), 0.9), ((0, 15), (5, 20), 0.1)])
    assert ranges == [[[10, 0], [30, 20]], [[0, 15], [5, 20]]]


def test_extract_passages_splits_a_run_where_it_stops_reusing_seconds():
    assert list_ranges([((0, 0), (20, 20), 1), ((20, 0), (30, 5), 1), ((30, 15), (40, 25), 1)]) == [
        [[0, 0], [20, 20]],
        [[35, 20], [40, 25]],
        [[20, 0], [30, 5]],
        [[30, 15], [35, 20]],
    ]


def test_extract_passages_makes_the_labelled_pass_primary():
    segments = [((0, 0), (10, 10), 1), ((10, 0), (20, 10), 1)]
    assert list_ranges(segments)[0] == [[0, 0], [10, 10]]
    assert list_ranges(segments, [12, 15])[0] == [[10, 0], [20, 10]]
