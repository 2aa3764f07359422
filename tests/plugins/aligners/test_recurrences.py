"""Which further segments of an excerpt or a complete recording are passes."""

import numpy as np
import pytest

from alignbench_plugins.aligners.onset_dtw.coarse_features import CoarseFeatures
from alignbench_plugins.aligners.onset_dtw.recurrences import drop_recurrences


@pytest.mark.parametrize(
    ("starts", "expected_count"),
    [
        pytest.param([0, 100], 1, id="theme stated twice, long before the excerpt"),
        pytest.param([400, 500], 3, id="two false starts"),
    ],
)
def test_drop_recurrences_keeps_only_segments_connected_to_spanning_one(starts, expected_count):
    features = tuple(CoarseFeatures(np.ones((n, 1)), np.ones(n), np.ones(n)) for n in (1000, 300))
    segments = [
        np.arange(length)[:, None] + (start, 0)
        for start, length in [(600, 300), *((start, 100) for start in starts)]
    ]
    retained = drop_recurrences(segments, features, np.empty(0, int))
    assert len(retained) == expected_count
    assert retained[0][0].tolist() == [600, 0]


@pytest.mark.parametrize(
    ("start", "length", "is_repeat"),
    [
        pytest.param((500, 0), 100, True, id="first pass from the excerpt's start"),
        pytest.param((400, 100), 200, False, id="theme before the excerpt, without its start"),
        pytest.param((900, 200), 100, True, id="second pass to the excerpt's end"),
        pytest.param((900, 0), 100, False, id="theme after the excerpt, without its end"),
    ],
)
def test_drop_recurrences_keeps_only_whole_repeats_of_excerpt(start, length, is_repeat):
    features = tuple(CoarseFeatures(np.ones((n, 1)), np.ones(n), np.ones(n)) for n in (1500, 300))
    segments = [np.arange(300)[:, None] + (600, 0), np.arange(length)[:, None] + start]
    assert len(drop_recurrences(segments, features, np.empty(0, int))) == 1 + is_repeat
