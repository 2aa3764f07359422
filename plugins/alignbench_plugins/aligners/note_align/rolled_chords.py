"""Detection of chords that are rolled slowly although the score has no arpeggio sign."""

import numpy as np

_MIN_NOTE_COUNT = 4
_SIMULTANEOUS_RADIUS_FRAMES = 6
_MIN_LAG_FRAMES, _MAX_LAG_FRAMES = 2, 30
_FRAMES_BEFORE, _FRAMES_AFTER = 60, 200
_MAX_EVIDENCE = 3.0
"""Clipping keeps a few strong notes from standing for the whole chord."""
_MIN_ROLLED_EVIDENCE = 1.8
_MIN_EVIDENCE_GAIN = 1.2
"""Mean evidence per note that a roll must reach, and must gain over a simultaneous chord."""


def find_rolled_chords(
    evidence: np.ndarray, onsets: np.ndarray, chord_frames: np.ndarray
) -> dict[int, np.ndarray]:
    """Return, by row of `onsets`, the frames of a rolled chord's pitches from the lowest up.

    `chord_frames` is non-decreasing, with NaN for chords that were not played.
    """
    rolls = {}
    timed_rows = np.flatnonzero(np.isfinite(chord_frames))
    frames, onsets = np.rint(chord_frames[timed_rows]).astype(int), onsets[timed_rows]
    candidates = np.flatnonzero(onsets.sum(axis=1) >= _MIN_NOTE_COUNT)
    lags = np.arange(-_SIMULTANEOUS_RADIUS_FRAMES, _SIMULTANEOUS_RADIUS_FRAMES + 1)
    peaks = evidence.take(frames[candidates] + lags[:, None], axis=0, mode="clip").max(axis=0)
    means = np.mean(np.minimum(peaks, _MAX_EVIDENCE), axis=1, where=onsets[candidates] > 0)
    for index, required in zip(candidates.tolist(), means + _MIN_EVIDENCE_GAIN, strict=True):
        if required > _MAX_EVIDENCE:
            continue
        columns, frame = np.flatnonzero(onsets[index]), frames[index]
        start = max(frame - _FRAMES_BEFORE, frames[index - 1] if index else 0)
        window = evidence[start : frame + _FRAMES_AFTER, columns]
        rows = _find_ascending_frames(np.minimum(window, _MAX_EVIDENCE) + 0.01 * window)
        if rows is None:
            continue
        found = np.minimum(window[rows, np.arange(len(columns))], _MAX_EVIDENCE).mean()
        # Neighbouring chords with the same pitches explain the onsets without a roll.
        is_neighbour = (frames >= start - 1) & (frames <= start + rows[-1] + _MAX_LAG_FRAMES)
        is_neighbour &= frames >= start + rows[0] - _SIMULTANEOUS_RADIUS_FRAMES
        is_neighbour[index] = False
        shared_fraction = onsets[is_neighbour][:, columns].any(axis=0).mean()
        if found >= max(required, _MIN_ROLLED_EVIDENCE) and shared_fraction < 0.5:
            rolls[int(timed_rows[index])] = start + rows
    return rolls


def _find_ascending_frames(scores: np.ndarray) -> np.ndarray | None:
    """Return the increasing row of each column of `scores` that maximises their sum, if any."""
    sources = np.arange(len(scores))[:, None] - np.arange(_MIN_LAG_FRAMES, _MAX_LAG_FRAMES + 1)
    totals, predecessors = scores[:, 0], []
    for column in scores.T[1:]:
        candidates = np.where(sources >= 0, totals[np.maximum(sources, 0)], -np.inf)
        predecessors.append(sources[np.arange(len(scores)), candidates.argmax(axis=1)])
        totals = candidates.max(axis=1) + column
    if not np.isfinite(totals.max()):
        return None
    rows = [totals.argmax()]
    for previous in reversed(predecessors):
        rows.append(previous[rows[-1]])
    return np.array(rows[::-1])
