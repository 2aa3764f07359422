"""The registered feature `pitch-timbre`: continuous pitch and spectral envelope, every 20 ms."""

from functools import cache

import numpy as np

from alignbench import Frames, Recording
from alignbench.dsp import midi_to_hertz
from alignbench_plugins.notes.spectrum import HOP_SAMPLES, HOP_SECONDS, SAMPLE_RATE
from alignbench_plugins.numerics.stft import compute_magnitudes

PITCH_ORDERS = np.arange(1, 9)
"""Orders of the Fourier coefficients that describe pitch salience on the circle of one octave."""
PITCH_COLUMNS = slice(0, 2 * len(PITCH_ORDERS))
"""The real and imaginary part of each coefficient, interleaved."""
CEPSTRUM_COLUMNS = slice(PITCH_COLUMNS.stop, PITCH_COLUMNS.stop + 13)

_PITCH_WINDOW_SAMPLES = 768
_ENVELOPE_WINDOW_SAMPLES = 384
_CANDIDATE_PITCHES = np.arange(40, 96, 0.25)
_HARMONICS = np.array([1, 2, 3, 5, 7, 11, 13])
"""Only the first and the prime harmonics count, which suppresses subharmonic candidates."""
_SALIENCE_EXPONENT = 4
_MEL_BAND_COUNT = 26
_MEL_RANGE_HERTZ = (80, 5400)
_FLOOR_FRACTION = 0.01
"""Floor of the band magnitudes, as a fraction of the 90th percentile of the frames' mean."""
_BLOCK_FRAMES = 2048


def compute_pitch_timbre(recording: Recording) -> Frames:
    """Return float32 frames with `PITCH_COLUMNS` and `CEPSTRUM_COLUMNS`, on the notes' grid."""
    samples = recording.audio(SAMPLE_RATE)
    frame_count = len(samples) // HOP_SAMPLES + 1
    values = np.empty((frame_count, CEPSTRUM_COLUMNS.stop), np.float32)
    bands = np.empty((frame_count, _MEL_BAND_COUNT), np.float32)
    for start in range(0, frame_count, _BLOCK_FRAMES):
        stop = min(start + _BLOCK_FRAMES, frame_count)
        long_spectra, short_spectra = (
            compute_magnitudes(samples, start, stop, window=window, hop=HOP_SAMPLES)
            for window in (_PITCH_WINDOW_SAMPLES, _ENVELOPE_WINDOW_SAMPLES)
        )
        values[start:stop, PITCH_COLUMNS] = _compute_pitch_coefficients(long_spectra)
        bands[start:stop] = np.sqrt(np.square(short_spectra) @ _build_mel_filterbank())
    floor = _FLOOR_FRACTION * np.quantile(bands.mean(axis=1), 0.9) + 1e-12
    values[:, CEPSTRUM_COLUMNS] = np.log1p(bands / floor) @ _build_cosine_basis(0)
    return Frames(values, HOP_SECONDS)


def get_pitch_phasors(contour: np.ndarray) -> np.ndarray:
    """Return a complex copy of the `PITCH_COLUMNS` of `contour`, one column per order."""
    return np.array(contour[:, PITCH_COLUMNS], np.float32).view(np.complex64)


def transpose_contour(contour: np.ndarray, semitones: float) -> np.ndarray:
    """Return `contour` shifted up by `semitones`, which may be fractional."""
    rotation = np.exp(2j * np.pi * PITCH_ORDERS * semitones / 12).astype(np.complex64)
    shifted = contour.astype(np.float32)
    shifted[:, PITCH_COLUMNS] = (get_pitch_phasors(contour) * rotation).view(np.float32)
    return shifted


def shift_formants(contour: np.ndarray, bands: float) -> np.ndarray:
    """Return `contour` with its spectral envelope moved up by `bands` mel bands."""
    shifted = contour.astype(np.float32)
    shifted[:, CEPSTRUM_COLUMNS] @= _build_cosine_basis(-bands).T @ _build_cosine_basis(0)
    return shifted


@cache
def _build_cosine_basis(offset_bands: float) -> np.ndarray:
    """Return the orthonormal DCT-II basis, `(bands, orders)`, sampled `offset_bands` higher."""
    orders = np.arange(CEPSTRUM_COLUMNS.stop - CEPSTRUM_COLUMNS.start)
    positions = (np.arange(_MEL_BAND_COUNT) + 0.5 + offset_bands) / _MEL_BAND_COUNT
    scales = np.sqrt(np.where(orders, 2, 1) / _MEL_BAND_COUNT)
    return (scales * np.cos(np.pi * np.outer(positions, orders))).astype(np.float32)


def _compute_pitch_coefficients(spectra: np.ndarray) -> np.ndarray:
    """Return the Fourier coefficients of each frame's distribution over pitch classes."""
    roots = np.sqrt(spectra)
    salience = np.maximum(roots @ _build_harmonic_templates(), 0)
    salience /= salience.max(axis=1, keepdims=True) + 1e-12
    salience **= _SALIENCE_EXPONENT
    salience /= salience.sum(axis=1, keepdims=True) + 1e-12
    phasors = np.exp(2j * np.pi * np.outer(_CANDIDATE_PITCHES, PITCH_ORDERS) / 12)
    return salience @ phasors.astype(np.complex64).view(np.float32)


@cache
def _build_harmonic_templates() -> np.ndarray:
    """Return `(bins, candidates)`: SWIPE' cosine lobes, positive at the harmonics."""
    hertz = np.fft.rfftfreq(_PITCH_WINDOW_SAMPLES, 1 / SAMPLE_RATE)[:, None]
    ratios = hertz / midi_to_hertz(_CANDIDATE_PITCHES)
    distances = np.abs(ratios[..., None] - _HARMONICS)
    lobes = np.where(distances < 0.25, 1, 0.5 * (distances < 0.75)).sum(axis=2)
    templates = lobes * np.cos(2 * np.pi * ratios) / np.sqrt(np.maximum(hertz, 1) * (hertz + 230))
    norms = np.sqrt((np.maximum(templates, 0) ** 2 * (hertz + 230)).sum(axis=0))
    return (templates / norms).astype(np.float32)


@cache
def _build_mel_filterbank() -> np.ndarray:
    """Return `(bins, bands)` triangles that are equally spaced on the mel scale."""
    mels = np.log1p(np.fft.rfftfreq(_ENVELOPE_WINDOW_SAMPLES, 1 / SAMPLE_RATE) / 700)
    low, high = np.log1p(np.divide(_MEL_RANGE_HERTZ, 700))
    centres, spacing = np.linspace(low, high, _MEL_BAND_COUNT + 2, retstep=True)
    return np.maximum(1 - np.abs(mels[:, None] - centres[1:-1]) / spacing, 0).astype(np.float32)
