"""The inputs of the refinement model: each note's partials around its estimated onset."""

from typing import NamedTuple

import numpy as np

from alignbench.dsp import frame_samples, midi_to_hertz
from alignbench_plugins.aligners.note_align.note_features import NoteWindows
from alignbench_plugins.notes.spectrum import HOP_SAMPLES, PITCHES, SAMPLE_RATE

_WINDOW_SAMPLES = 384
_STEP_SAMPLES = 88
_STEPS = np.arange(-4, 6)
_BLOCK_NOTES = 128
_PARTIALS = np.arange(1, 11)
_PARTIAL_INTERVALS = np.rint(12 * np.log2(_PARTIALS)).astype(int)
_BAND_EDGE_BINS = (2, 24, 72)
"""The first bin of each broadband track: 57 Hz, 690 Hz and 2.1 kHz."""
_EPSILON = np.float32(1e-9)


class Waveform(NamedTuple):
    samples: np.ndarray
    """Mono audio at `SAMPLE_RATE`."""
    tuning_cents: float


def compute_partial_features(
    waveform: Waveform, windows: NoteWindows, onset_frames: np.ndarray
) -> np.ndarray:
    """Return float32 features, shape `(notes, n)`, that do not depend on the recording's gain."""
    hertz = midi_to_hertz(PITCHES[windows.columns] + waveform.tuning_cents / 100)
    frequencies = hertz[:, None] * _PARTIALS / SAMPLE_RATE
    chords = np.unique(windows.states, return_inverse=True)[1]
    overlaps = _count_overlaps(chords, windows.columns)
    blocks = (slice(row, row + _BLOCK_NOTES) for row in range(0, len(chords), _BLOCK_NOTES))
    tracks = np.concatenate(
        [
            _compute_attack_tracks(
                waveform.samples, onset_frames[rows], frequencies[rows], overlaps[rows]
            )
            for rows in blocks
        ]
    )

    # The other notes of the chord share part of the note's error, and mask its attack.
    starts, sizes = np.flatnonzero(np.diff(chords, prepend=-1)), np.bincount(chords)[chords]
    chord_tracks = np.add.reduceat(tracks[:, 0], starts)[chords] / sizes[:, None]
    chord_lags = [
        np.tanh(chord_frames[chords] - onset_frames)
        for chord_frames in (
            np.minimum.reduceat(onset_frames, starts),
            np.maximum.reduceat(onset_frames, starts),
            np.bincount(chords, onset_frames) / sizes[starts],
        )
    ]
    columns = [
        tracks.reshape(len(tracks), -1),
        chord_tracks,
        *chord_lags,
        np.minimum(overlaps[:, :4], 2),
    ]
    return np.column_stack(columns).astype(np.float32)


def _count_overlaps(chords: np.ndarray, columns: np.ndarray) -> np.ndarray:
    """Return, for each note and partial, how many other notes of its chord have that partial."""
    width = len(PITCHES) + _PARTIAL_INTERVALS[-1]
    cells = (chords * width + columns)[:, None] + _PARTIAL_INTERVALS
    return np.bincount(cells.ravel())[cells] - 1


def _compute_spectra(samples: np.ndarray, indices: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the magnitude spectra of the distinct frame `indices`, and the row of each index."""
    distinct, rows = np.unique(indices, return_inverse=True)
    frames = frame_samples(
        samples,
        distinct[0] * _STEP_SAMPLES - _WINDOW_SAMPLES // 2,
        np.ptp(distinct) + 1,
        window_samples=_WINDOW_SAMPLES,
        hop_samples=_STEP_SAMPLES,
    )[distinct - distinct[0]].astype(np.float32, copy=False)
    frames *= np.hanning(_WINDOW_SAMPLES).astype(np.float32)
    return np.abs(np.fft.rfft(frames, norm="forward")), rows


def _compute_attack_tracks(
    samples: np.ndarray, onset_frames: np.ndarray, frequencies: np.ndarray, overlaps: np.ndarray
) -> np.ndarray:
    """Return the rise of groups of partials and of bands, shape `(notes, tracks, steps)`."""
    indices, fractions = np.divmod(onset_frames * (HOP_SAMPLES / _STEP_SAMPLES), 1)
    indices = indices.astype(int)[:, None] + _STEPS
    spectra, rows = _compute_spectra(samples, indices)
    bins = np.rint(np.minimum(frequencies, 0.5) * _WINDOW_SAMPLES).astype(int)
    # The step axis comes first, because NumPy reduces a short last axis slowly.
    partials = spectra.take(rows.T[:, :, None] * spectra.shape[1] + bins)
    peaks = partials.max(axis=0)
    partials /= peaks + 0.03 * peaks.max(axis=1, keepdims=True) + _EPSILON
    rises = np.maximum(partials[-3:].mean(axis=0) - partials[:2].mean(axis=0), 0.05) ** 2
    weights = np.stack(
        [rises, rises / (1 + 8 * overlaps), rises * (_PARTIALS <= 2), rises * (_PARTIALS > 3)], 1
    ).astype(np.float32)
    weights /= weights.sum(axis=2, keepdims=True)
    bands = np.log(np.add.reduceat(np.sqrt(spectra), _BAND_EDGE_BINS, axis=1) + _EPSILON)
    tracks = np.hstack([weights @ partials.transpose(1, 2, 0), bands[rows].transpose(0, 2, 1)])
    slopes = np.diff(tracks).clip(-0.6, 0.6)
    return 6 * (slopes[..., :-1] + fractions[:, None, None] * np.diff(slopes))
