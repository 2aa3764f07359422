"""The inputs of the note model: what the activations and the score say around each note."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from scipy.ndimage import convolve1d, uniform_filter1d

from alignbench_plugins.aligners.note_align.state_timing import StateTiming
from alignbench_plugins.notes.features import FULL_SCALE
from alignbench_plugins.notes.network import FRAME_CHANNEL, ONSET_CHANNEL
from alignbench_plugins.notes.spectrum import PITCHES

LAGS = np.arange(-18, 19)
"""The candidate frames of a note, relative to the nearest frame of its state."""
_CONTEXT_FRAMES = 8
_WIDE_LAGS = np.arange(LAGS[0] - _CONTEXT_FRAMES, LAGS[-1] + _CONTEXT_FRAMES + 1)
_BLOCK_NOTES = 256
_QUALITY_NOTES = 31
_EVIDENCE_SCALE = np.float32(0.4)
_CLAIM_KERNEL = (0.5, 0.9, 1, 0.9, 0.5)


class NoteWindows(NamedTuple):
    """The distinct (state, pitch) pairs of the played segments, in that order."""

    states: np.ndarray
    columns: np.ndarray
    centres: np.ndarray
    """The frame at lag 0."""
    note_rows: np.ndarray
    """For each note of the score, its row in these arrays, or -1."""


def build_note_windows(timing: StateTiming) -> NoteWindows:
    """Return the windows of the notes in the played segments of `timing`."""
    states, columns = np.nonzero(timing.states.onsets * np.isfinite(timing.frames)[:, None])
    rows = np.full(timing.states.onsets.shape, -1, np.int32)
    rows[states, columns] = np.arange(len(states))
    note_rows = rows[timing.states.note_states, timing.states.note_columns]
    return NoteWindows(states, columns, np.rint(timing.frames[states]).astype(int), note_rows)


def generate_note_features(
    timing: StateTiming, windows: NoteWindows, activations: np.ndarray, evidence: np.ndarray
) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """Yield float32 features for blocks of `windows`: `(n, notes, LAGS)` and `(m, notes)`."""
    states, columns, centres, _ = windows
    frames = (centres[:, None] + _WIDE_LAGS).clip(0, len(evidence) - 1).astype(np.int32)
    distances = ((centres - timing.frames[states])[:, None] + _WIDE_LAGS).astype(np.float32)
    cells = frames * np.int64(len(PITCHES))
    own_evidence = evidence.take(cells + columns[:, None])
    onset_bytes, sustain_bytes = (
        np.ascontiguousarray(activations[:, channel]) for channel in (ONSET_CHANNEL, FRAME_CHANNEL)
    )

    # A first estimate of each note's posterior tells the other notes which onsets are taken.
    weights = np.exp(own_evidence) * (1 + distances**2 / 4) ** -1.5
    total_weights = weights.sum(axis=1, keepdims=True)
    own_claims = convolve1d(weights / (total_weights + 2), _CLAIM_KERNEL, mode="constant")
    claims = np.zeros(evidence.shape, np.float32)
    np.add.at(claims.ravel(), (cells + columns[:, None]).ravel(), own_claims.ravel())
    strengths = np.log(total_weights[:, 0])

    chord_starts = np.flatnonzero(np.diff(states, prepend=-1))
    chords = np.cumsum(np.diff(states, prepend=-1) > 0) - 1
    sizes = np.diff(chord_starts, append=len(states))[chords]
    ranks = np.arange(len(states)) - chord_starts[chords]
    chord_claims = np.add.reduceat(own_claims, chord_starts)
    chord_evidence = np.add.reduceat(own_evidence, chord_starts)
    lags = np.diff(timing.frames[states[chord_starts]], prepend=-np.inf, append=np.inf).clip(0, 200)
    previous_lags, next_lags = lags.astype(np.float32)[[chords, chords + 1]]
    is_ornament = np.diff(timing.states.chords, prepend=-1, append=-1) == 0
    broadband = np.log1p(onset_bytes.sum(axis=1, dtype=np.uint16) / np.float32(FULL_SCALE))

    def shift_columns(interval: int) -> np.ndarray:
        return (columns + interval).clip(0, len(PITCHES) - 1)

    onsets, sustains = timing.states.onsets, timing.states.sustains
    peaks = LAGS[0] - _CONTEXT_FRAMES + weights.argmax(axis=1)
    note_features = np.array(
        [
            columns / 42 - 1,
            np.log(sizes),
            sizes == 1,
            (ranks == 0) & (sizes > 1),
            (ranks == sizes - 1) & (sizes > 1),
            (ranks + 0.5) / sizes - 0.5,
            is_ornament[states],
            is_ornament[states + 1],
            np.log1p(previous_lags) - 2.5,
            np.log1p(next_lags) - 2.5,
            np.log(timing.deviations[states] + 0.5),
            _EVIDENCE_SCALE * strengths,
            _EVIDENCE_SCALE
            * (np.bincount(chords, strengths)[chords] - strengths)
            / np.maximum(sizes - 1, 1),
            _EVIDENCE_SCALE * uniform_filter1d(strengths, _QUALITY_NOTES),
            uniform_filter1d(np.log1p(np.abs(peaks)), _QUALITY_NOTES),
            sustains[np.maximum(states - 1, 0), columns] * (states > 0),
            sustains[np.minimum(states + 1, len(sustains) - 1), columns],
            *(onsets[states, shift_columns(interval)] for interval in (-19, -12, 12)),
        ],
        np.float32,
    )

    for start in range(0, len(states), _BLOCK_NOTES):
        rows = np.arange(start, min(start + _BLOCK_NOTES, len(states)))

        def read_track(values: np.ndarray, interval: int, rows: np.ndarray = rows) -> np.ndarray:
            shifted_columns = (columns[rows, None] + interval).clip(0, len(PITCHES) - 1)
            return values.take(cells[rows] + shifted_columns)

        other_counts = np.maximum(sizes[rows, None] - 1, 1).astype(np.float32)
        distance = distances[rows]
        tracks = [
            (_EVIDENCE_SCALE * own_evidence[rows], (-6, -4, -2, -1, 0, 1, 2, 4, 6)),
            (read_track(onset_bytes, 0) / np.float32(FULL_SCALE), (-1, 0, 1)),
            (
                read_track(sustain_bytes, 0) * np.float32(2 / FULL_SCALE),
                (-8, -3, 0, 3, 8),
            ),
            (_EVIDENCE_SCALE * read_track(evidence, 12), (-1, 1)),
            *((_EVIDENCE_SCALE * read_track(evidence, step), (0,)) for step in (-12, 19)),
            (_EVIDENCE_SCALE * np.maximum(read_track(evidence, -1), read_track(evidence, 1)), (0,)),
            (np.minimum(read_track(claims, 0) - own_claims[rows], 1.5), (-2, 0, 2)),
            *((np.minimum(read_track(claims, step), 1.5), (0,)) for step in (-19, -12, 12)),
            (own_claims[rows], (0,)),
            (broadband[frames[rows]], (-3, -1, 0, 1, 3)),
            ((chord_claims[chords[rows]] - own_claims[rows]) / other_counts, (-3, 0, 3)),
            (
                _EVIDENCE_SCALE
                * (chord_evidence[chords[rows]] - own_evidence[rows])
                / other_counts,
                (-1, 1),
            ),
            (own_claims[rows - 1] * (ranks[rows, None] > 0), (-4, 0)),
            (
                own_claims[(rows + 1) % len(states)] * (ranks[rows] < sizes[rows] - 1)[:, None],
                (0, 4),
            ),
            (np.tanh(distance / 2), (0,)),
            (distance / 10, (0,)),
            (np.log1p(distance**2) / 2 - 1.5, (0,)),
            (np.tanh((distance + previous_lags[rows, None]) / 4) - 1, (0,)),
            (np.tanh((next_lags[rows, None] - distance) / 4) - 1, (0,)),
        ]
        lag_features = [
            track[:, _CONTEXT_FRAMES + tap :][:, : len(LAGS)]
            for track, taps in tracks
            for tap in taps
        ]
        yield np.array(lag_features, np.float32), note_features[:, rows]
