"""Gaps in the map of a MIDI score where the recording plays a passage that the file lacks."""

from dataclasses import replace

import numpy as np

from alignbench.aligning.passages import MIN_REPORTED_LENGTH
from alignbench.core.alignment import Alignment
from alignbench.core.score_alignment import ScoreAlignment
from alignbench.core.segmented_alignment import SegmentedAlignment
from alignbench.dsp import find_runs
from alignbench.plugin_api.recording import Recording

_TEMPO_STEP_COUNT = 10  # on each side
_MIN_ATTACK_COUNT = 4
_PITCH_COUNT = 84  # the first columns of the feature `pitch-onsets` hold onset probabilities
_ATTACK_THRESHOLD = 128  # a probability of 0.5
_CHORD_SPREAD_SECONDS = 0.15


def mask_inserted_passages(result: ScoreAlignment, recording: Recording) -> ScoreAlignment:
    """Return `result` with a gap between any two rows of its map that enclose unmatched notes.

    A MIDI score has no repeat signs, so an entrant may cross a short repeat as if it were one long
    note. The map would then interpolate across it. A fermata or pause has no attacks, and is kept.
    """
    alignment = result.alignment
    if result.notation.written is not None or isinstance(alignment, SegmentedAlignment):
        return result
    positions, seconds = alignment.seconds.T
    rows = [
        row + 1
        for row in _list_slow_steps(positions, seconds)
        if _count_attacks(recording, seconds[row], seconds[row + 1]) >= _MIN_ATTACK_COUNT
    ]
    if not rows:
        return result
    gaps = [[(positions[row - 1] + positions[row]) / 2, np.nan] for row in rows]
    confidence = None if alignment.confidence is None else np.insert(alignment.confidence, rows, 0)
    masked = Alignment(np.insert(alignment.seconds, rows, gaps, 0), confidence, alignment.findings)
    return replace(result, alignment=masked)


def _list_slow_steps(positions: np.ndarray, seconds: np.ndarray) -> list[int]:
    """Return each row whose step to the next exceeds the local tempo by `MIN_REPORTED_LENGTH`."""
    lengths, durations = np.diff(positions), np.diff(seconds)
    rows = np.flatnonzero((lengths > 0) & np.isfinite(durations))
    periods, slow_rows = durations[rows] / lengths[rows], []
    for index in np.flatnonzero(durations[rows] >= MIN_REPORTED_LENGTH):
        nearby = periods[max(index - _TEMPO_STEP_COUNT, 0) : index + _TEMPO_STEP_COUNT + 1]
        if (periods[index] - np.median(nearby)) * lengths[rows[index]] >= MIN_REPORTED_LENGTH:
            slow_rows.append(int(rows[index]))
    return slow_rows


def _count_attacks(recording: Recording, start_seconds: float, end_seconds: float) -> int:
    """Return the number of attacks between two chords, excluding their own."""
    feature = recording.feature("pitch-onsets")
    bounds = np.array([start_seconds + _CHORD_SPREAD_SECONDS, end_seconds - _CHORD_SPREAD_SECONDS])
    onsets = feature.values[slice(*np.searchsorted(feature.seconds, bounds)), :_PITCH_COUNT]
    return len(find_runs(onsets.max(axis=1) >= _ATTACK_THRESHOLD))
