"""What is measured in each recording before the recordings are compared."""

from dataclasses import dataclass

import numpy as np
from scipy import fft

from alignbench.curves.loudness import PowerMeter
from alignbench.dsp import frame_samples, midi_to_hertz, slice_with_zeros
from alignbench.plugin_api.recording import Recording

SAMPLE_RATE, HOP_SAMPLES = 11_025, 220
HOP_SECONDS = HOP_SAMPLES / SAMPLE_RATE
PITCHES = np.arange(28, 112)
"""The frame rate and the MIDI pitches of the feature `pitch-onsets`."""
FULL_SCALE = 255
STEPS_PER_DECIBEL = 2

_CENTS_OFFSET = 128
_WINDOW_SAMPLES = 2048
_BLOCK_FRAMES = 256


@dataclass(frozen=True, kw_only=True, eq=False)
class Profile:
    """Measurements of one recording, with one row per `HOP_SECONDS`."""

    onsets: np.ndarray
    """`(frames, pitches)`, uint8: the probability that a note starts, times `FULL_SCALE`."""
    sustains: np.ndarray
    """The same for the probability that a note sounds."""
    levels: np.ndarray
    """`(frames, pitches)`, uint8: the spectrum in steps of 0.5 dB, with its maximum at 255."""
    powers: np.ndarray
    """`(frames,)`: the K-weighted power."""


def measure_profile(recording: Recording, key_shift: int = 0) -> Profile:
    """Measure `recording`, and transpose its pitches down by `key_shift` semitones."""
    values = recording.feature("pitch-onsets").values
    samples, frame_count = recording.audio(SAMPLE_RATE), len(values)
    cents = float(np.median(values[:, -1])) - _CENTS_OFFSET

    def transpose_pitches(frames: np.ndarray) -> np.ndarray:
        padded = np.pad(frames, ((0, 0), (abs(key_shift),) * 2))
        return padded[:, abs(key_shift) + key_shift :][:, : len(PITCHES)]

    blocks = slice_with_zeros(samples, 0, frame_count * HOP_SAMPLES)
    return Profile(
        onsets=transpose_pitches(values[:, : len(PITCHES)]),
        sustains=transpose_pitches(values[:, len(PITCHES) : -1]),
        levels=transpose_pitches(_compute_levels(samples, frame_count, cents)),
        powers=PowerMeter(SAMPLE_RATE, HOP_SAMPLES).measure_powers(blocks[None]),
    )


def _compute_levels(samples: np.ndarray, frame_count: int, cents: float) -> np.ndarray:
    centres = midi_to_hertz(PITCHES + cents / 100) * _WINDOW_SAMPLES / SAMPLE_RATE
    widths = np.maximum(centres * (2 ** (1 / 18) - 1), 1)
    bins = np.arange(_WINDOW_SAMPLES // 2 + 1)[:, None]
    filterbank = np.maximum(1 - np.abs(bins - centres) / widths, 0).astype(np.float32)
    window = np.hanning(_WINDOW_SAMPLES).astype(np.float32)
    frames = frame_samples(
        samples,
        -_WINDOW_SAMPLES // 2,
        frame_count,
        window_samples=_WINDOW_SAMPLES,
        hop_samples=HOP_SAMPLES,
    )
    powers = np.vstack(
        [
            np.abs(fft.rfft(frames[row : row + _BLOCK_FRAMES] * window, norm="forward")) ** 2
            @ filterbank
            for row in range(0, frame_count, _BLOCK_FRAMES)
        ]
    )
    decibels = 10 * np.log10(powers / (powers.max() or 1) + 1e-20)
    return np.maximum(FULL_SCALE + 0.5 + STEPS_PER_DECIBEL * decibels, 0).astype(np.uint8)
