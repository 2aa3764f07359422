"""The regression of one recording's loudness or tempo on the others, on generated curves."""

import numpy as np
import pytest

from alignbench.differences.passage_outliers import compute_outlier_statistics
from alignbench.differences.passages import NOTABLE_STATISTIC, QUANTITIES, Curves, measure_passages

BLOCKS = np.arange(400)
PHRASES = 6 * np.sin(BLOCKS / 10) * (BLOCKS % 200 < 63)
PASSAGE = (BLOCKS >= 100) & (BLOCKS < 120)


def measure_peaks(deviations, kind="loudness", median=PHRASES):
    """Return each recording's largest statistic, and the first block of its passage."""
    noise = np.random.default_rng(0).normal(0, QUANTITIES[kind].min_effect / 2, deviations.shape)
    curves = Curves(deviations + noise, median)
    passages = measure_passages(curves.deviations, QUANTITIES[kind])
    statistics = np.nan_to_num(abs(compute_outlier_statistics(curves, passages, QUANTITIES[kind])))
    return statistics.max(axis=1), passages.starts[statistics.argmax(axis=1)]


def test_outlier_statistics_ignore_exaggerated_phrasing_and_find_changed_passage():
    deviations = np.zeros((6, len(BLOCKS)))
    deviations[0], deviations[1] = 0.7 * PHRASES, -7 * PASSAGE
    peaks, starts = measure_peaks(deviations)
    assert np.flatnonzero(peaks >= NOTABLE_STATISTIC).tolist() == [1]
    assert starts[1] == pytest.approx(100, abs=4)


def test_outlier_statistics_prefer_constant_tempo_change_to_pause():
    deviations = np.zeros((6, len(BLOCKS)))
    deviations[0, 300:303], deviations[1] = -2, -0.3 * PASSAGE
    peaks, _ = measure_peaks(deviations, "tempo", None)
    assert np.flatnonzero(peaks >= NOTABLE_STATISTIC).tolist() == [1]


def test_outlier_statistics_skip_cuts_and_absent_recording():
    deviations = np.zeros((5, len(BLOCKS)))
    deviations[0] = 8 * (PASSAGE | (BLOCKS > 380))
    deviations[1, :150] = deviations[2:, 350:] = deviations[4] = np.nan
    peaks, starts = measure_peaks(deviations)
    assert np.flatnonzero(peaks >= NOTABLE_STATISTIC).tolist() == [0]
    assert starts[0] == pytest.approx(100, abs=4)
    assert peaks[4] == 0
