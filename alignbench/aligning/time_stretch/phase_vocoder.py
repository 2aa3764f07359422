"""A phase vocoder with identity phase locking (Laroche and Dolson, 1999) for any channel count.

All channels get the same phase rotation, which preserves their level and phase differences.
Each frame is read at its absolute position in the source, so timing errors do not accumulate.
"""

from collections.abc import Callable, Iterator
from itertools import pairwise

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from scipy import fft

from alignbench.dsp import slice_with_zeros

WINDOW_SECONDS = 0.064
_OVERLAP = 4
_WINDOW_POWER_SUM = 1.5  # of squared Hann windows at that overlap
_BLOCK_FRAMES = 128
_ATTACK_POWER_RATIO = 4.0  # a peak that rises by this factor in one hop keeps its source phase


def stretch_samples(
    samples: np.ndarray,
    rate: int,
    map_to_source: Callable[[np.ndarray], np.ndarray],
    start: int,
    stop: int,
) -> Iterator[tuple[int, np.ndarray]]:
    """Yield consecutive blocks of the output samples `start` to `stop`, each with its index.

    Args:
        samples: Shape `(channel_count, sample_count)`; zero outside the array.
        rate: The sample rate in Hz.
        map_to_source: Maps seconds in the output to seconds in `samples`.
        start: The first output index.
        stop: The output index after the last.
    """
    hop = fft.next_fast_len(max(round(WINDOW_SECONDS * rate / _OVERLAP), 2), real=True)
    size = _OVERLAP * hop
    window = np.hanning(size + 1)[:-1].astype(np.float32)
    frame_starts = np.arange(start - size + hop, stop, hop)
    source_centres = np.rint(map_to_source((frame_starts + size // 2) / rate) * rate).astype(int)
    source_starts = source_centres - size // 2
    synthesis_window = window / _WINDOW_POWER_SUM
    rotation = np.ones(size // 2 + 1, np.complex64)
    overlap = np.zeros((len(samples), _OVERLAP - 1, hop), np.float32)
    previous_starts = np.r_[source_starts[0] - hop, source_starts]
    for first in range(0, len(frame_starts), _BLOCK_FRAMES):
        spectra = _compute_spectra(samples, previous_starts[first:][: _BLOCK_FRAMES + 1], window)
        starts = source_starts[first : first + _BLOCK_FRAMES]
        rotations = _propagate_rotations(
            rotation, spectra, _compute_spectra(samples, starts - hop, window)
        )
        rotation = rotations[-1] / np.abs(rotations[-1])
        frames = fft.irfft(spectra[:, 1:] * rotations)
        frames *= synthesis_window
        hops = np.zeros((len(samples), len(starts) + _OVERLAP - 1, hop), np.float32)
        hops[:, : _OVERLAP - 1] = overlap
        for index in range(_OVERLAP):
            hops[:, index : index + len(starts)] += frames[..., index * hop : (index + 1) * hop]
        block, overlap = hops[:, : len(starts)].reshape(len(samples), -1), hops[:, len(starts) :]
        offset = int(frame_starts[first])
        yield max(offset, start), block[:, max(start - offset, 0) : stop - offset]


def _compute_spectra(samples: np.ndarray, starts: np.ndarray, window: np.ndarray) -> np.ndarray:
    """Return the spectra of the frames at `starts`, shape `(channel_count, frame_count, bins)`."""
    first, stop = starts.min(), starts.max() + len(window)
    frames = np.empty((len(samples), len(starts), len(window)), np.float32)
    for channel, channel_frames in zip(samples, frames, strict=True):
        excerpt = np.ascontiguousarray(slice_with_zeros(channel, first, stop))
        np.multiply(
            sliding_window_view(excerpt, len(window))[starts - first], window, channel_frames
        )
    return fft.rfft(frames)


def _propagate_rotations(
    rotation: np.ndarray, spectra: np.ndarray, one_hop_earlier: np.ndarray
) -> np.ndarray:
    """Return the unit phasors that make each of `spectra[:, 1:]` continue the frame before it.

    `rotation` is that of `spectra[:, 0]`. A frame continues the source's `one_hop_earlier` frame
    without a rotation, so the rotation grows by the phase difference between that frame and the
    previous output frame. It is computed at the peaks, and each bin takes its nearest peak's.
    """
    channel_count, frame_count, bin_count = one_hop_earlier.shape
    powers = (np.abs(spectra[:, 1:]) ** 2).sum(axis=0)
    peaks, nearest_peaks = _find_nearest_peaks(powers)
    previous, earlier = (
        x.reshape(channel_count, -1).take(peaks, axis=1) for x in (spectra, one_hop_earlier)
    )
    angles = np.angle((previous * earlier.conj()).sum(axis=0))
    is_attack = powers.take(peaks) > _ATTACK_POWER_RATIO * (np.abs(earlier) ** 2).sum(axis=0)
    # After the peaks come the bins of `rotation`, and a 1 from which each attack starts.
    phasors = np.r_[np.cos(angles) + 1j * np.sin(angles), rotation, np.complex64(1)]
    phasors[: len(peaks)][is_attack] = 1
    parents = np.r_[len(peaks) + np.arange(bin_count), nearest_peaks.ravel()][peaks]
    parents[is_attack] = -1
    bounds = peaks.searchsorted(np.arange(frame_count + 1) * bin_count).tolist()
    for start, stop in pairwise(bounds):
        phasors[start:stop] *= phasors[parents[start:stop]]
    return phasors.take(nearest_peaks)


def _find_nearest_peaks(powers: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the flat indices of the frames' local maxima, and each bin's nearest among them."""
    bin_count = powers.shape[1]
    is_rising = np.empty((len(powers), bin_count + 1), bool)
    is_rising[:, 0], is_rising[:, -1] = True, False
    np.greater(powers[:, 1:], powers[:, :-1], out=is_rising[:, 1:-1])
    peaks = np.flatnonzero(is_rising[:, :-1] > is_rising[:, 1:])
    region_starts = np.r_[0, (peaks[:-1] + peaks[1:]) // 2 + 1, powers.size]
    frame_starts = np.arange(0, powers.size, bin_count)
    region_starts[peaks.searchsorted(frame_starts)] = frame_starts
    return peaks, np.arange(len(peaks)).repeat(np.diff(region_starts)).reshape(powers.shape)
