"""Candidate notes, and each recording's evidence for them."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy.ndimage import maximum_filter1d, uniform_filter1d

from alignbench.differences.profile import FULL_SCALE, HOP_SECONDS, STEPS_PER_DECIBEL, Profile
from alignbench.differences.timeline import Timeline

MEASURES = "onset", "nearby onset", "log onset", "sustain", "level", "rise", "fundamental"

_PRESENCE_WEIGHTS = np.array([8.41, 5.54, 1.11, 5.49, 7.23, 0.49, -2.74])
"""For `MEASURES`: from logistic regressions of added and missing notes on development data."""
_MIN_ONSET_PROBABILITY = 0.12
_MAX_STRIDE_FRAMES = 6
_NEAR_FRAMES, _FAR_FRAMES = 3, 10
"""The tolerances for alignment errors, and for spread chords and melody lead."""
_AFTER_FRAMES, _BEFORE_FRAMES = np.arange(2, 10), np.arange(-9, -3)
_PARTIALS = 12, 19, 24, 28
"""The semitones below a candidate at which a note would have it as a partial."""
_LEVEL_RANGE_DB = 35
"""Levels further below the loudest pitch of the moment count as silence."""


class NoteEvidence(NamedTuple):
    """N candidates: the peaks, over time, of any recording's onset probability at a pitch."""

    steps: np.ndarray
    pitch_indices: np.ndarray
    values: np.ndarray
    """`(K, N, len(MEASURES))`, NaN where a recording has no counterpart."""


def collect_note_evidence(profiles: Sequence[Profile], timeline: Timeline) -> NoteEvidence:
    """Return the candidates of the tested steps of `timeline`, in step order."""
    is_present = np.isfinite(timeline.seconds)
    frames = np.rint(np.nan_to_num(timeline.seconds) / HOP_SECONDS).astype(int)
    peaks = np.zeros((len(frames), profiles[0].onsets.shape[1]), np.uint8)
    totals = np.zeros(peaks.shape, np.float32)
    for index, profile in enumerate(profiles):
        onsets = profile.onsets.take(frames[:, index], axis=0, mode="clip")
        # An onset is about two frames wide, so a slow recording's steps can pass over it.
        strides = np.diff(frames[:, index], prepend=0)
        for lag in range(1, _MAX_STRIDE_FRAMES):
            rows = np.flatnonzero((strides > max(lag, 2)) & (strides <= _MAX_STRIDE_FRAMES))
            skipped = profile.onsets.take(frames[rows, index] - lag, axis=0, mode="clip")
            onsets[rows] = np.maximum(onsets[rows], skipped)
        onsets *= is_present[:, [index]]
        np.maximum(peaks, onsets, out=peaks)
        totals += onsets
    totals += np.linspace(0, 0.5, len(totals), dtype=np.float32)[:, None]  # breaks ties
    steps, pitches = np.nonzero(
        (totals == maximum_filter1d(totals, 2 * _NEAR_FRAMES + 3, axis=0))
        & (maximum_filter1d(peaks, 3, axis=0) >= _MIN_ONSET_PROBABILITY * FULL_SCALE)
        & timeline.is_subject.any(axis=1, keepdims=True)
    )
    values = np.stack(
        [
            _measure_candidates(profile, frames[steps, index], pitches)
            for index, profile in enumerate(profiles)
        ]
    )
    values[~is_present[steps].T] = np.nan
    _remove_equalisation(values[..., MEASURES.index("level")], pitches)
    return NoteEvidence(steps, pitches, values)


def compute_presence(values: np.ndarray) -> np.ndarray:
    """Return one number per recording and candidate that increases with the note's evidence."""
    return values[..., : len(MEASURES)] @ _PRESENCE_WEIGHTS


def _measure_candidates(profile: Profile, frames: np.ndarray, pitches: np.ndarray) -> np.ndarray:
    """Return `MEASURES` at `frames` and `pitches`, each with a range of about 1."""

    def gather_frames(values: np.ndarray, offsets: np.ndarray, interval: int = 0) -> np.ndarray:
        rows = np.clip(frames[:, None] + offsets, 0, len(values) - 1)
        return values[rows, np.maximum(pitches[:, None] - interval, 0)].astype(np.float32)

    onset, nearby_onset = (
        gather_frames(profile.onsets, np.arange(-radius, radius + 1)).max(axis=1) / FULL_SCALE
        for radius in (_NEAR_FRAMES, _FAR_FRAMES)
    )
    loudest = uniform_filter1d(profile.levels.max(axis=1).astype(np.float32), 25)
    floor = loudest.take(frames + 5, mode="clip") - STEPS_PER_DECIBEL * _LEVEL_RANGE_DB
    after, before = (
        np.maximum(levels - floor, 0) / (STEPS_PER_DECIBEL * _LEVEL_RANGE_DB)
        for levels in (
            gather_frames(profile.levels, _AFTER_FRAMES).max(axis=1),
            gather_frames(profile.levels, _BEFORE_FRAMES).mean(axis=1),
        )
    )
    sustain = gather_frames(profile.sustains, _AFTER_FRAMES).mean(axis=1) / FULL_SCALE
    log_onset = np.log(np.sqrt(onset * nearby_onset) + 0.01) / 4
    fundamentals = [gather_frames(profile.onsets, np.arange(-4, 5), step) for step in _PARTIALS]
    fundamental = np.max(fundamentals, axis=(0, 2)) / FULL_SCALE
    return np.column_stack(
        [onset, nearby_onset, log_onset, sustain, after, after - before, fundamental]
    )


def _remove_equalisation(levels: np.ndarray, pitches: np.ndarray) -> None:
    """Subtract, in place, each recording's usual offset at each pitch: its room and microphone."""
    deviations = levels - np.nanmean(levels, axis=0)
    for pitch in np.unique(pitches):
        columns = pitches == pitch
        padded = np.pad(deviations[:, columns], ((0, 0), (2, 2)))  # shrinks a rare pitch's offset
        levels[:, columns] -= np.nanmedian(padded, axis=1, keepdims=True)
