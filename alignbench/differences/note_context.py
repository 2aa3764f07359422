"""Each recording's context of a candidate note: its partials, and its neighbours in pitch and time.

A transcription misses a note that another masks, and mistakes a partial or an early note for an
extra one. These measures let the classifier check it against the spectrum.
"""

from collections.abc import Sequence

import numpy as np
from scipy.ndimage import uniform_filter1d

from alignbench.differences.note_evidence import NoteEvidence
from alignbench.differences.order_statistics import compute_median
from alignbench.differences.profile import FULL_SCALE, HOP_SECONDS, STEPS_PER_DECIBEL, Profile
from alignbench.differences.timeline import Timeline

_PARTIAL_SEMITONES = 0, 12, 19, 24, 28, 31
_LEVEL_SEMITONES = -12, -1, 1, 11, 13
_ONSET_SEMITONES = (-1, 1), (-2, 2), (-4, -3, 3, 4), (-12,), (-19,), (12,)
_COUNT_RADII_STEPS = 7, 15, 30
_SEARCH_FRAMES = np.arange(-10, 11)
_AFTER_FRAMES, _BEFORE_FRAMES = np.array([3, 5, 7]), np.array([-7, -5])
_LATE_FRAMES = np.array([10, 13, 16])
_REFERENCE_FRAMES = 75
_LEVEL_RANGE_DB = 50
"""Levels further below the mean maximum of the surrounding `_REFERENCE_FRAMES` count as silence."""


def measure_contexts(
    profiles: Sequence[Profile], timeline: Timeline, evidence: NoteEvidence
) -> np.ndarray:
    """Return `evidence.values` with the context measures appended, `(K, N, M)`."""
    frames = np.rint(np.nan_to_num(timeline.seconds.T) / HOP_SECONDS).astype(int)
    is_absent = np.isnan(evidence.values[..., 0])
    spectra = np.array(
        [
            profile.levels.take(row[evidence.steps] + _AFTER_FRAMES[1], axis=0, mode="clip")
            for profile, row in zip(profiles, frames, strict=True)
        ],
        np.float32,
    )
    spectra[is_absent] = np.nan
    # Each recording's usual offset at each pitch is its room and microphone.
    deviations = np.pad(spectra - compute_median(spectra, axis=0), ((0, 0), (1, 0), (0, 0)))
    equalisations = compute_median(deviations, axis=1)
    contexts = np.array(
        [
            _measure_context(profile, row, offsets, evidence)
            for profile, row, offsets in zip(profiles, frames, equalisations, strict=True)
        ],
        np.float32,
    )
    contexts[is_absent] = np.nan
    return np.concatenate([evidence.values, contexts], axis=2, dtype=np.float32)


def _measure_context(
    profile: Profile, step_frames: np.ndarray, equalisation: np.ndarray, evidence: NoteEvidence
) -> np.ndarray:
    """Return `(N, M)` measures. `step_frames` is the recording's frame at every timeline step."""
    frames, pitches = step_frames[evidence.steps], evidence.pitch_indices
    levels = profile.levels - equalisation
    floor = uniform_filter1d(levels.max(axis=1), _REFERENCE_FRAMES).take(frames, mode="clip")
    floor -= STEPS_PER_DECIBEL * _LEVEL_RANGE_DB

    def gather_frames(
        values: np.ndarray, offsets: np.ndarray, interval: int = 0, centres: np.ndarray = frames
    ) -> np.ndarray:
        columns = pitches + interval
        rows = np.clip(centres + offsets[:, None], 0, len(values) - 1)
        is_inside = (columns >= 0) & (columns < values.shape[1])
        return values[rows, columns * is_inside] * is_inside

    def measure_onset(offsets: np.ndarray, interval: int = 0) -> np.ndarray:
        return np.sqrt(gather_frames(profile.onsets, offsets, interval).max(axis=0) / FULL_SCALE)

    def measure_level(
        offsets: np.ndarray, interval: int = 0, centres: np.ndarray = frames
    ) -> np.ndarray:
        excess = gather_frames(levels, offsets, interval, centres) - floor
        return np.maximum(excess, 0).mean(axis=0) / (STEPS_PER_DECIBEL * _LEVEL_RANGE_DB)

    # The note's own onset corrects the alignment, which follows the whole chord.
    weights = np.exp(-0.5 * (_SEARCH_FRAMES[:, None] / _SEARCH_FRAMES[-1]) ** 2)
    likelihoods = (gather_frames(profile.onsets, _SEARCH_FRAMES) + 0.1 * FULL_SCALE) * weights
    shifts = _SEARCH_FRAMES[likelihoods.argmax(axis=0)]
    columns = [np.abs(shifts) / _SEARCH_FRAMES[-1], measure_level(_LATE_FRAMES)]
    for interval in _PARTIAL_SEMITONES:
        after = measure_level(_AFTER_FRAMES, interval, frames + shifts)
        columns += [after, after - measure_level(_BEFORE_FRAMES, interval, frames + shifts)]
    columns += [measure_level(_AFTER_FRAMES, interval) for interval in _LEVEL_SEMITONES]
    columns += [
        np.max([measure_onset(np.arange(-4, 5), interval) for interval in intervals], axis=0)
        for intervals in _ONSET_SEMITONES
    ]
    columns += [measure_onset(sign * np.arange(5, 22)) for sign in (-1, 1)]
    columns += [
        gather_frames(profile.sustains, offsets).mean(axis=0) / FULL_SCALE
        for offsets in (_BEFORE_FRAMES, _LATE_FRAMES)
    ]
    chords = uniform_filter1d(profile.onsets.sum(axis=1) / FULL_SCALE, 7)
    columns.append(np.sqrt(np.maximum(chords.take(frames, mode="clip"), 0)))

    # An early or late note leaves the number of onsets in a wider window unchanged.
    totals = profile.onsets.cumsum(axis=0, dtype=np.int32)
    for radius in _COUNT_RADII_STEPS:
        reaches = [
            sign * (step_frames.take(evidence.steps + sign * radius, mode="clip") - frames)
            for sign in (-1, 1)
        ]
        before, after = np.clip(reaches, radius // 2, 2 * radius)
        first, last = np.clip([frames - before, frames + after], 0, len(totals) - 1)
        columns.append(np.log1p((totals[last, pitches] - totals[first, pitches]) / FULL_SCALE))
    return np.column_stack(columns)
