"""Onset strength of a recording, and its agreement with a list of times.

The spectral flux here is independent of the aligners, so it can check the labels they produce.
"""

from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
lazy from scipy import fft

from alignbench.core.audio_source import Sound
from alignbench.core.path_types import StrPath
from alignbench.dsp import frame_samples, smooth_hann
from alignbench.io.audio.file_audio import FileAudio

SAMPLE_RATE = 11_025
_HOP_SAMPLES, _WINDOW_SAMPLES = 128, 512
HOP_SECONDS = _HOP_SAMPLES / SAMPLE_RATE
_LEAD_SAMPLES = 48  # the flux peaks before an attack reaches the middle of the window
_BLOCK_FRAMES = 512
_MAX_LAG_FRAMES = 6


@dataclass(frozen=True, eq=False)
class OnsetStrength:
    flux: np.ndarray
    """Spectral flux of square-root magnitudes per frame; its peak times are level-independent."""

    @classmethod
    def from_samples(cls, samples: np.ndarray) -> OnsetStrength:
        """Compute the onset strength of mono `samples` at `SAMPLE_RATE`."""
        samples = np.asarray(samples, dtype=np.float32)
        window = np.hanning(_WINDOW_SAMPLES).astype(np.float32)
        flux = np.zeros(len(samples) // _HOP_SAMPLES + 1, dtype=np.float32)
        for first_frame in range(0, len(flux), _BLOCK_FRAMES):
            frame_count = min(_BLOCK_FRAMES, len(flux) - first_frame)
            start = (first_frame - 1) * _HOP_SAMPLES - _WINDOW_SAMPLES // 2 - _LEAD_SAMPLES
            frames = frame_samples(
                samples,
                start,
                frame_count + 1,
                window_samples=_WINDOW_SAMPLES,
                hop_samples=_HOP_SAMPLES,
            )
            magnitudes = np.sqrt(np.abs(fft.rfft(frames * window)))
            flux[first_frame : first_frame + frame_count] = np.maximum(
                np.diff(magnitudes, axis=0), 0
            ).sum(axis=1)
        return cls(flux)

    @cached_property
    def salience(self) -> np.ndarray:
        """The z-score of the flux relative to its local level, smoothed over 20 ms."""
        excess_flux = np.maximum(self.flux - smooth_hann(self.flux, 43), 0)
        level = np.sqrt(smooth_hann(excess_flux**2, 345))
        relative = smooth_hann(np.sqrt(excess_flux / (level + 0.1 * level.max() + 1e-12)), 5)
        return (relative - relative.mean()) / (relative.std() + 1e-12)

    def interpolate_salience(self, seconds: np.ndarray) -> np.ndarray:
        """Return the salience interpolated at `seconds`; zero outside the recording."""
        frames = np.arange(len(self.flux))
        return np.interp(seconds / HOP_SECONDS, frames, self.salience, left=0, right=0)

    def compute_peak_salience(self, seconds: np.ndarray) -> np.ndarray:
        """Return the maximum salience within two frames of each of `seconds`."""
        return self.interpolate_salience(seconds + HOP_SECONDS * np.arange(-2, 3)[:, None]).max(
            axis=0
        )

    def measure_width_seconds(self, seconds: np.ndarray) -> float:
        """Return the mean duration, in seconds, of the flux peaks at `seconds`."""
        frame_indices = np.round(seconds / HOP_SECONDS).astype(int)[:, None] + np.arange(-12, 13)
        mean_peak = self.flux.take(frame_indices, mode="clip").mean(axis=0)
        return float(
            (mean_peak - mean_peak.min()).sum() / (np.ptp(mean_peak) + 1e-12) * HOP_SECONDS
        )

    def measure_agreement(self, seconds: np.ndarray) -> float:
        """Return the z-score of the salience at `seconds` against chance, at the best lag."""
        tap_frames = np.unique(np.round(seconds[~np.isnan(seconds)] / HOP_SECONDS))
        lags = np.arange(-_MAX_LAG_FRAMES, _MAX_LAG_FRAMES + 1)
        saliences = self.interpolate_salience((tap_frames + lags[:, None]) * HOP_SECONDS)
        return float(saliences.sum(axis=1).max() / np.sqrt(len(tap_frames)))


@dataclass(frozen=True, init=False)
class OverheardAudio(FileAudio):
    """A file that caches its onset strength when first read, to avoid decoding twice."""

    _cache: list[OnsetStrength] = field(compare=False)

    def __init__(self, path: StrPath) -> None:
        super().__init__(path)
        object.__setattr__(self, "_cache", [])

    def read(self, rate: int | None = None) -> Sound:
        sound = super().read(rate)
        if not self._cache:
            self._cache.append(OnsetStrength.from_samples(sound.resample(SAMPLE_RATE).samples))
        return sound

    def get_onset_strength(self) -> OnsetStrength:
        if not self._cache:
            self.read(SAMPLE_RATE)
        return self._cache[0]
