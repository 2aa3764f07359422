"""Loudness in LUFS, after ITU-R BS.1770, from the K-weighted power of short blocks."""

import numpy as np
lazy from scipy.signal import sosfilt

_OFFSET_DB = -0.691
_FLOOR_LUFS = -70.0
_RELATIVE_GATE_DB = -10.0
_GATING_BLOCK_SECONDS = 0.4
_CHANNEL_WEIGHTS = {
    1: [2],
    5: [1, 1, 1, 1.41, 1.41],
    6: [1, 1, 1, 0, 1.41, 1.41],
    8: [1, 1, 1, 0, 1, 1, 1.41, 1.41],
}
"""By channel count, for mono, 5.0, 5.1 and 7.1 in FFmpeg's order. Other channels weigh 1."""


class PowerMeter:
    """Measures consecutive parts of a recording. Mono counts as two equal channels, as heard."""

    def __init__(self, rate: int, block_samples: int) -> None:
        self._sections, self._block_samples = _design_k_weighting(rate), block_samples
        self._filter_state: np.ndarray | None = None

    def measure_powers(self, samples: np.ndarray) -> np.ndarray:
        """Return one power per block of `samples`, shape `(channel_count, n * block_samples)`."""
        if self._filter_state is None:
            self._filter_state = np.zeros((2, len(samples), 2))
        # The offset prevents slow subnormal arithmetic in digital silence.
        weighted, self._filter_state = sosfilt(
            self._sections, samples + np.float32(1e-15), zi=self._filter_state
        )
        blocks = weighted.reshape(len(samples), -1, self._block_samples)
        weights = np.array(_CHANNEL_WEIGHTS.get(len(samples), [1] * len(samples)), blocks.dtype)
        return weights @ np.einsum("cbs,cbs->cb", blocks, blocks) / self._block_samples


def compute_bar_loudness(
    powers: np.ndarray, hop_seconds: float, start_seconds: np.ndarray, end_seconds: np.ndarray
) -> np.ndarray:
    """Return the ungated loudness of each interval, at least -70 LUFS; NaN if it is empty."""
    energy = np.r_[0, np.cumsum(powers)]
    starts, ends = (np.clip(x / hop_seconds, 0, len(powers)) for x in (start_seconds, end_seconds))
    start_energy, end_energy = np.interp([starts, ends], np.arange(len(energy)), energy)
    return _convert_to_lufs(
        (end_energy - start_energy) / np.where(ends > starts, ends - starts, np.nan)
    )


def compute_integrated_loudness(powers: np.ndarray, hop_seconds: float) -> float:
    """Return the loudness of `powers` without silences and very quiet passages."""
    duration = len(powers) * hop_seconds
    starts = np.arange(0, max(duration - _GATING_BLOCK_SECONDS, 1e-9), _GATING_BLOCK_SECONDS / 4)
    levels = compute_bar_loudness(powers, hop_seconds, starts, starts + _GATING_BLOCK_SECONDS)
    levels = levels[levels > _FLOOR_LUFS]
    if not len(levels):
        return _FLOOR_LUFS
    linear = 10 ** (levels / 10)
    return float(
        10 * np.log10(linear[linear > linear.mean() * 10 ** (_RELATIVE_GATE_DB / 10)].mean())
    )


def _convert_to_lufs(powers: np.ndarray) -> np.ndarray:
    return np.maximum(_OFFSET_DB + 10 * np.log10(np.maximum(powers, 1e-20)), _FLOOR_LUFS)


def _design_k_weighting(rate: int) -> np.ndarray:
    """Return the standard's shelf and high-pass filters for `rate`, as second-order sections."""

    def design_section(hertz: float, quality: float) -> tuple[float, np.ndarray]:
        k = np.tan(np.pi * hertz / rate)
        return k, np.array([1 + k / quality + k**2, 2 * (k**2 - 1), 1 - k / quality + k**2])

    shelf_quality, high_gain = 0.7071752, 10 ** (3.9998439 / 20)
    k, shelf_poles = design_section(1681.9745, shelf_quality)
    band = high_gain**0.4996668 * k / shelf_quality
    shelf_zeros = [high_gain + band + k**2, 2 * (k**2 - high_gain), high_gain - band + k**2]
    _, poles = design_section(38.135471, 0.5003270)
    return np.array(
        [np.r_[shelf_zeros, shelf_poles] / shelf_poles[0], [1, -2, 1, *poles / poles[0]]]
    )
