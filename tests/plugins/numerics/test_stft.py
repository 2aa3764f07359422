"""The STFT kernel, compared with NumPy's FFT in double precision."""

import numpy as np
import pytest

from alignbench.dsp import frame_samples
from alignbench_plugins.numerics.stft import compute_magnitudes


@pytest.mark.parametrize(
    ("window", "hop"),
    [(2048, 2048), (1536, 220), (768, 220), (512, 220), (384, 220), (70, 3), (8, 11), (2, 1)],
)
@pytest.mark.parametrize(("start", "stop"), [(-35, 40), (2, 3), (1, 17)])
def test_magnitudes_match_numpy(window, hop, start, stop):
    samples = np.random.default_rng(window).normal(size=30 * hop + 5).astype(np.float32)
    frames = frame_samples(
        samples, start * hop - window // 2, stop - start, window_samples=window, hop_samples=hop
    )
    expected = np.abs(np.fft.rfft(frames * np.hanning(window + 1)[:-1])) / window
    actual = compute_magnitudes(samples, start, stop, window=window, hop=hop)
    np.testing.assert_allclose(actual, expected, rtol=0, atol=1e-6 * expected.max())


@pytest.mark.parametrize("window", [0, 511])
def test_magnitudes_reject_empty_or_odd_window(window):
    with pytest.raises(ValueError, match=f"positive and even; got {window}"):
        compute_magnitudes(np.zeros(1000, np.float32), 0, 1, window=window, hop=100)
