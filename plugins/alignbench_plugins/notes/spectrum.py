"""The network's input: tuned, level-normalised spectra on a grid of semitones."""

from functools import lru_cache

import numpy as np

from alignbench.dsp import midi_to_hertz
from alignbench_plugins.numerics.stft import compute_magnitudes

SAMPLE_RATE = 11_025
HOP_SAMPLES = 220
HOP_SECONDS = HOP_SAMPLES / SAMPLE_RATE
PITCHES = np.arange(28, 112)
"""MIDI numbers: seven octaves, from 41 Hz to just under the Nyquist frequency."""
CHANNELS = 4

_LONG_WINDOW_SAMPLES = 1536
_SHORT_WINDOW_SAMPLES = 512
_GAIN = 300.0
"""Compression is logarithmic down to the local level divided by this factor."""
_INPUT_MEAN = 3.0
_CENTS_STEP = 5


def compute_pitch_spectra(
    samples: np.ndarray, start: int, level: np.ndarray, cents: float
) -> np.ndarray:
    """Return spectra of shape `(pitches, CHANNELS, len(level))`, from frame `start`.

    Channels 0 and 1 use a long window for pitch resolution, on the pitch and a quarter tone above.
    Channel 2 uses a short window for time resolution, and channel 3 is its mean over all pitches.
    """
    stop = start + len(level)
    steps = round(cents / _CENTS_STEP)
    spectra = np.empty((len(PITCHES), CHANNELS, len(level)), dtype=np.float32)
    gain = (_GAIN / level).astype(np.float32)
    for window, channels in (
        (_LONG_WINDOW_SAMPLES, slice(0, 2)),
        (_SHORT_WINDOW_SAMPLES, slice(2, 3)),
    ):
        bank = _build_filterbank(window, channels.stop - channels.start, steps * _CENTS_STEP)
        bins = compute_magnitudes(samples, start, stop, window=window, hop=HOP_SAMPLES).T
        bands = np.vstack([triangles @ bins[span] for span, triangles in bank])
        bands *= gain
        bands += 1
        np.log(bands.reshape(len(PITCHES), -1, len(level)), out=spectra[:, channels])
    spectra[:, 3] = spectra[:, 2].mean(axis=0)
    spectra -= _INPUT_MEAN
    return spectra


@lru_cache(maxsize=48)
def _build_filterbank(window: int, per_semitone: int, cents: int) -> list[tuple[slice, np.ndarray]]:
    """Return each octave's bin slice and `(bands, bins)` triangles, at least 2 bins wide."""
    pitches = PITCHES[0] + np.arange(len(PITCHES) * per_semitone) / per_semitone + cents / 100
    centres = (midi_to_hertz(pitches) * window / SAMPLE_RATE).astype(np.float32)[:, None]
    widths = np.maximum(centres * (2 ** (1 / 12 / per_semitone) - 1), 1)
    bins = np.arange(window // 2 + 1, dtype=np.float32)
    octaves = np.split(np.maximum(1 - np.abs(bins - centres) / widths, 0), len(PITCHES) // 12)
    spans = [
        slice(nonzero_bins.min(), nonzero_bins.max() + 1)
        for nonzero_bins in (filters.nonzero()[1] for filters in octaves)
    ]
    return [(span, octave[:, span].copy()) for span, octave in zip(spans, octaves, strict=True)]
