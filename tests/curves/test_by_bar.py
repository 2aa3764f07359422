"""Tests of tempo and loudness curves."""

import numpy as np
import pytest
from scipy.stats import gmean

from alignbench import InputError
from alignbench.curves.by_bar import (
    compute_bar_tempo,
    compute_group_mean,
    normalise_curves,
    smooth_curves,
)
from alignbench.curves.loudness import PowerMeter, compute_bar_loudness, compute_integrated_loudness


def test_bar_tempo_is_nan_without_positive_duration():
    tempo = compute_bar_tempo(np.array([0, 2, 3, 3]), np.array([2, 3, 3, np.nan]), np.full(4, 3))
    np.testing.assert_array_equal(tempo, [90, 180, np.nan, np.nan])


@pytest.mark.parametrize(("quantity", "average"), [("tempo", gmean), ("loudness", np.mean)])
def test_smoothing_and_group_mean_match_brute_force(quantity, average):
    generator = np.random.default_rng(0)
    curves = generator.uniform(40, 200, (4, 30))
    curves[1:][generator.random((3, 30)) < 0.3] = np.nan
    is_break = np.tile(np.arange(29) == 11, (4, 1))
    smoothed = smooth_curves(curves, quantity, 5, is_break)
    means = compute_group_mean(curves, quantity)
    for (row, bar), value in np.ndenumerate(curves):
        start, stop = (0, 12) if bar < 12 else (12, 30)
        window, column = curves[row, max(bar - 2, start) : min(bar + 3, stop)], curves[:, bar]
        expected = np.nan if np.isnan(value) else average(window[np.isfinite(window)])
        assert smoothed[row, bar] == pytest.approx(expected, nan_ok=True)
        assert means[bar] == pytest.approx(average(column[np.isfinite(column)]))


def test_smoothing_rejects_even_window():
    with pytest.raises(InputError, match="window_bars=2"):
        smooth_curves(np.ones((1, 4)), "tempo", 2, np.zeros((1, 3), bool))


def test_normalisation_removes_constant_factor_or_offset():
    np.testing.assert_allclose(normalise_curves(np.array([[30, 120.0]]), "tempo"), [[0.5, 2]])
    np.testing.assert_allclose(normalise_curves(np.array([[-30, -20.0]]), "loudness"), [[-5, 5]])


@pytest.mark.parametrize("rate", [44_100, 48_000])
def test_loudness_of_calibration_tone_ignores_silence(rate):
    tone = 10 ** (-23 / 20) * np.sin(2 * np.pi * 997 * np.arange(20 * rate) / rate)
    meter, stereo = PowerMeter(rate, rate // 100), np.tile(np.r_[tone, 0 * tone], (2, 1))
    powers = np.concatenate([meter.measure_powers(part) for part in np.split(stereo, 4, axis=1)])
    assert compute_integrated_loudness(powers, 0.01) == pytest.approx(-23, abs=0.1)
    levels = compute_bar_loudness(
        powers, 0.01, np.array([1, 19, 30, np.nan]), np.array([2, 21, 31, 3])
    )
    np.testing.assert_allclose(levels, [-23, -26.01, -70, np.nan], atol=0.02)


def test_loudness_weights_surround_channels_and_ignores_lfe():
    """Without the fourth channel, and with 1.5 dB more for the last two, the sum is -23 LUFS."""
    amplitudes = 10 ** (np.array([[-28], [-28], [-24], [-10], [-30], [-30]]) / 20)
    samples = amplitudes * np.sin(2 * np.pi * 997 * np.arange(48_000) / 48_000)
    powers = PowerMeter(48_000, 480).measure_powers(samples)
    assert compute_integrated_loudness(powers, 0.01) == pytest.approx(-23, abs=0.1)
