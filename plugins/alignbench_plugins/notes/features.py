"""The registered features `tuning` and `pitch-onsets`."""

from collections import deque
from collections.abc import Iterator
from itertools import batched, pairwise
from tempfile import SpooledTemporaryFile

import numpy as np

from alignbench import Frames, Recording, map_parallel
from alignbench_plugins.notes.level_tuning import LevelTuningCurves, estimate_level_and_tuning
from alignbench_plugins.notes.network import (
    CONTEXT_FRAMES,
    MIN_OUTPUT_FRAMES,
    compute_activations,
    load_trained_layers,
)
from alignbench_plugins.notes.spectrum import (
    HOP_SAMPLES,
    HOP_SECONDS,
    PITCHES,
    SAMPLE_RATE,
    compute_pitch_spectra,
)

FULL_SCALE = 255
"""Probabilities are stored as bytes, so that an hour of them takes 30 MB."""
_CENTS_OFFSET = 128
_COLUMN_COUNT = 2 * len(PITCHES) + 1
_BLOCK_FRAMES = 480
_BATCH_BLOCKS = 32
_MAX_BUFFER_BYTES = 4 << 20  # 8 minutes


def estimate_tuning(recording: Recording) -> Frames:
    """Return one frame with one value: the tuning offset in cents from A = 440 Hz."""
    samples = recording.audio(SAMPLE_RATE)
    return Frames(
        np.array([[np.median(estimate_level_and_tuning(samples).cents)]]),
        max(len(samples), 1) / SAMPLE_RATE,
    )


def compute_pitch_onsets(recording: Recording) -> Frames:
    """Return uint8 frames: the onset probabilities of `PITCHES`, then the sustain probabilities.

    The last column is the frame's tuning offset in cents, plus 128.
    """
    # The rows of a long recording stay on disk until its samples are released.
    with SpooledTemporaryFile(_MAX_BUFFER_BYTES) as buffer:
        for rows in _iterate_onset_blocks(recording.audio(SAMPLE_RATE)):
            buffer.write(rows.data)
        values = np.empty(buffer.tell(), np.uint8)
        buffer.seek(0)
        buffer.readinto(values.data)
    return Frames(values.reshape(-1, _COLUMN_COUNT), HOP_SECONDS)


def _iterate_onset_blocks(samples: np.ndarray) -> Iterator[np.ndarray]:
    """Yield consecutive blocks of the rows of `pitch-onsets`. Each has a constant tuning."""
    curves = estimate_level_and_tuning(samples)
    frame_count = len(samples) // HOP_SAMPLES + 1
    steps = (curves.step_seconds / HOP_SECONDS).astype(int)
    starts = np.union1d(np.arange(0, frame_count, _BLOCK_FRAMES), steps).tolist()
    for bounds in batched(pairwise([*starts, frame_count]), _BATCH_BLOCKS, strict=False):
        yield from map_parallel(lambda span: _compute_onset_block(samples, curves, *span), bounds)


def _compute_onset_block(
    samples: np.ndarray, curves: LevelTuningCurves, start: int, stop: int
) -> np.ndarray:
    output_frames = max(stop - start, MIN_OUTPUT_FRAMES)
    seconds = (start + np.arange(-CONTEXT_FRAMES, output_frames + CONTEXT_FRAMES)) * HOP_SECONDS
    cents = curves.get_cents((start + stop) / 2 * HOP_SECONDS)
    spectra = compute_pitch_spectra(
        samples, start - CONTEXT_FRAMES, curves.interpolate_level(seconds), cents
    )
    (output,) = deque(compute_activations(load_trained_layers(), spectra), maxlen=1)
    valid = output[..., : stop - start] * FULL_SCALE + 0.5
    rows = np.empty((stop - start, _COLUMN_COUNT), np.uint8)
    rows[:, :-1] = valid.astype(np.uint8).T.reshape(stop - start, -1)
    rows[:, -1] = np.clip(round(cents) + _CENTS_OFFSET, 0, FULL_SCALE)
    return rows


def compute_notes_and_tuning(recording: Recording) -> tuple[np.ndarray, float]:
    """Return `pitch-onsets` with shape `(frames, 2, pitches)`, and its median tuning in cents."""
    values = recording.feature("pitch-onsets").values
    notes = values[:, :-1].reshape(len(values), 2, len(PITCHES))
    return notes, float(np.median(values[:, -1])) - _CENTS_OFFSET


def transpose_notes(notes: np.ndarray, semitones: int) -> np.ndarray:
    """Return `notes` shifted up by `semitones`. Pitches that leave the range are dropped."""
    if not semitones:
        return notes
    shifted = np.roll(notes, semitones, axis=2)
    shifted[:, :, slice(semitones) if semitones > 0 else slice(semitones, None)] = 0
    return shifted
