"""Reading a user's score, MIDI or MusicXML, as events and bar lines in quarter notes."""

from dataclasses import dataclass, replace

import numpy as np

from alignbench.core.corpus import Score
from alignbench.core.errors import InputError
from alignbench.core.notation import Notation
from alignbench.core.path_types import StrPath
from alignbench.io.notation import read_notation
from alignbench.io.notation.midi import build_metre_bars

_GRID_DIVISIONS = 48
"""Divisions of a quarter note on which most notes of a notated MIDI file begin."""
_BEAT_DECIMALS = 6


@dataclass(frozen=True, eq=False)
class ScoreFile:
    """A score whose `bar_beats` are its start, every later downbeat, and its end."""

    score: Score
    has_pickup: bool
    """Whether the first bar is incomplete."""
    bar_numbers: list[str]
    """The printed number of the bar that starts at each of `score.bar_beats` but the last."""
    written_indices: np.ndarray
    """The index of each of those bars in the written score."""
    notation: Notation
    """All notes, on an axis of quarter notes."""
    start_quarter: float
    """The position in `notation` of beat 0 of `score`, which omits empty opening bars."""


def read_score(path: StrPath, *, repeats: bool = True) -> ScoreFile:
    """Read a score. Simultaneous notes form one event; grace notes and drums are excluded.

    Args:
        path: A MIDI or MusicXML file.
        repeats: Whether to unfold the repeats of a MusicXML score.

    Raises:
        InputError: The file is invalid, has no notes, or is an unquantised MIDI performance.
    """
    notation = read_notation(path, repeats=repeats, jumps=repeats)
    try:
        is_midi = notation.axis == "seconds"
        return build_score_file(_convert_to_quarters(notation) if is_midi else notation)
    except InputError as error:
        raise InputError(error.problem, path=path) from None


def build_score_file(notation: Notation) -> ScoreFile:
    """Return the events and bar lines of `notation`, whose axis must be quarter notes."""
    notes, bars = _get_notes_and_bars(notation)
    sorted_notes = notes[np.lexsort((-notes[:, 1], -notes[:, 2], notes[:, 0]))]
    beats, event_indices = np.unique(sorted_notes[:, 0], return_index=True)
    starts, ends, full_lengths = bars.T
    # A short bar is an upbeat if it opens the piece or completes the short bar before it.
    missing_beats = full_lengths - (ends - starts)
    is_upbeat = np.zeros(len(bars), dtype=bool)
    is_upbeat[0] = missing_beats[0] > _measure_first_bar_remainder(notation) + 1e-3
    for bar in range(1, len(bars)):
        is_upbeat[bar] = (
            not is_upbeat[bar - 1] and ends[bar] - starts[bar] < missing_beats[bar - 1] + 1e-3
        )
    first_bar_index = max(int(np.searchsorted(starts, beats[0], side="right")) - 1, 0)
    is_later_downbeat = (starts > starts[first_bar_index]) & (starts <= beats[-1]) & ~is_upbeat
    end = ends[np.searchsorted(starts, beats[-1], side="right") - 1]
    score = Score(
        event_beats=beats - starts[first_bar_index],
        bar_beats=np.r_[starts[first_bar_index], starts[is_later_downbeat], end]
        - starts[first_bar_index],
        duration_beats=sorted_notes[event_indices, 1],
        pitch=sorted_notes[event_indices, 2].astype(int),
    )
    opening_bars = notation.bars[np.r_[first_bar_index, np.flatnonzero(is_later_downbeat)]]
    return ScoreFile(
        score=score,
        has_pickup=bool(is_upbeat[first_bar_index]),
        bar_numbers=opening_bars["number"].tolist(),
        written_indices=opening_bars["written_index"],
        notation=notation,
        start_quarter=float(starts[first_bar_index]),
    )


def _measure_first_bar_remainder(notation: Notation) -> float:
    """Return the quarters of the first printed bar that follow a repeat sign inside it."""
    if (written := notation.written) is None:
        return 0
    start = stop = notation.bars["written_index"][0] + 1
    while stop in written.continuation_bars:
        stop += 1
    return float(written.bars["duration_quarter"][start:stop].sum())


def _convert_to_quarters(midi: Notation) -> Notation:
    """Return a MIDI score on the axis of quarter notes, in 4/4 if it has no time signature."""
    notes, onsets = midi.notes.copy(), midi.notes["onset_quarter"]
    if np.isnan(onsets).any():
        raise InputError("the MIDI times are not in beats. Export it from a score editor.")
    steps = onsets * _GRID_DIVISIONS
    if np.isclose(steps, np.rint(steps), rtol=0).mean() < 0.5:
        raise InputError(
            "most notes are off the beat grid, as in a recorded performance. "
            "Give the notated score, exported from a score editor."
        )
    bars = midi.bars if len(midi.bars) else build_metre_bars({}, onsets.max())
    notes["bar_index"] = np.searchsorted(bars["onset_quarter"], onsets, side="right") - 1
    return replace(midi, notes=notes, bars=bars, axis="quarters")


def _get_notes_and_bars(notation: Notation) -> tuple[np.ndarray, np.ndarray]:
    """Return notes as (onset, duration, pitch) and bars as (start, end, full length)."""
    notes, bars = notation.notes[~notation.notes["is_grace"]], notation.bars
    if len(notes) == 0:
        raise InputError("the score has only grace notes.")
    starts, full_lengths = bars["onset_quarter"], 4 * bars["ts_beats"] / bars["ts_beat_type"]
    note_rows = np.column_stack([notes["onset_quarter"], notes["duration_quarter"], notes["pitch"]])
    bar_rows = np.column_stack([starts, starts + bars["duration_quarter"], full_lengths])
    return note_rows.round(_BEAT_DECIMALS), bar_rows.round(_BEAT_DECIMALS)
