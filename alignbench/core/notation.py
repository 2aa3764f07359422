"""Notes with identifiers, as structured arrays, and the content of a score or MIDI file."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, Literal

import numpy as np

type NoteArray = np.ndarray
"""A structured array of notes in onset order. Field names follow partitura's note arrays."""

NOTE_FIELDS: dict[str, tuple[Any, Any]] = {
    "id": (str, ""),  # the MusicXML or match-file identifier, the same in every pass
    "pitch": (np.int16, 0),  # the sounding MIDI pitch
    "onset_quarter": (float, np.nan),
    "duration_quarter": (float, np.nan),
    "onset_sec": (float, np.nan),
    "duration_sec": (float, np.nan),
    "velocity": (np.int16, 64),
    "part": (np.int16, 0),
    "voice": (np.int16, 0),
    "is_grace": (bool, False),
    "has_trill": (bool, False),  # also a mordent or a turn
    "has_arpeggio": (bool, False),
    "has_tremolo": (bool, False),
    "bar_index": (np.int32, -1),  # the row of `Notation.bars`
}
"""The type and default of each field of a `NoteArray`."""

BAR_FIELDS: dict[str, tuple[Any, Any]] = {
    "number": (str, ""),  # as printed
    "written_index": (np.int32, 0),  # the bar's index in the score before repeats are unfolded
    "pass_number": (np.int16, 1),  # 1 the first time that this written bar is played
    "onset_quarter": (float, np.nan),
    "duration_quarter": (float, np.nan),
    "onset_sec": (float, np.nan),  # MIDI only
    "ts_beats": (np.int16, 4),
    "ts_beat_type": (np.int16, 4),
}
"""The type and default of each field of `Notation.bars`."""

_QUARTER_DECIMALS = 9
_TIE_TOLERANCE_QUARTERS = 0.02


@dataclass(frozen=True, kw_only=True, eq=False)
class Notation:
    """The notes and bars of a score or MIDI file in playing order, with repeats unfolded."""

    notes: NoteArray
    bars: np.ndarray
    """A structured array with `BAR_FIELDS`; empty if the file has no metre."""
    axis: Literal["quarters", "seconds"]
    """The unit of positions in this input: quarter notes for notation, seconds for MIDI."""
    tempo_marks: np.ndarray = field(default_factory=lambda: np.empty((0, 2)))
    """Rows of (onset in quarters, quarters per minute); empty if the file has none."""
    pedal_seconds: np.ndarray = field(default_factory=lambda: np.empty((0, 2)))
    """Rows of (press, release) of a MIDI file's sustain pedal, which note durations exclude."""
    written: WrittenScore | None = None
    """The score before unfolding, with its repeat structure. None for MIDI."""


@dataclass(frozen=True, kw_only=True, eq=False)
class WrittenScore:
    """A score with each bar once, in written order, and the orders in which it can be played."""

    notes: NoteArray
    """One row per notehead, in onset order. Tied notes are not merged."""
    starts_tie: np.ndarray
    stops_tie: np.ndarray
    bars: np.ndarray
    tempo_marks: np.ndarray
    successors: tuple[tuple[int, ...], ...]
    """For each bar, the indices of the bars that may follow it, in increasing order."""
    final_bars: tuple[int, ...]
    """The indices of the bars with which a complete performance may end."""
    continuation_bars: tuple[int, ...] = ()
    """The indices of the bars that start at a repeat sign or jump mark inside a printed bar."""

    def unfold(self, written_indices: Sequence[int] | np.ndarray) -> Notation:
        """Return the notation of any sequence of written bars, with ties merged along it."""
        order = np.asarray(written_indices, dtype=int)
        if len(order) == 0 or order.min() < 0 or order.max() >= len(self.bars):
            raise ValueError(
                f"written_indices must hold one or more indices from 0 to {len(self.bars) - 1}."
            )
        bars = self.bars[order]
        onsets = np.r_[0, np.cumsum(bars["duration_quarter"])[:-1]]
        shifts = onsets - bars["onset_quarter"]
        bars["onset_quarter"] = onsets.round(_QUARTER_DECIMALS)
        pass_counts: Counter[int] = Counter()
        for bar_index, written_index in enumerate(order.tolist()):
            pass_counts[written_index] += 1
            bars["pass_number"][bar_index] = pass_counts[written_index]

        bounds = np.searchsorted(self.notes["bar_index"], np.arange(len(self.bars) + 1))
        rows = np.concatenate([np.arange(*bounds[index : index + 2]) for index in order.tolist()])
        notes = self.notes[rows]
        notes["bar_index"] = np.repeat(np.arange(len(order)), np.diff(bounds)[order])
        note_onsets = notes["onset_quarter"] + shifts[notes["bar_index"]]
        notes["onset_quarter"] = note_onsets.round(_QUARTER_DECIMALS)
        return Notation(
            notes=_merge_ties(notes, self.starts_tie[rows], self.stops_tie[rows], order),
            bars=bars,
            axis="quarters",
            tempo_marks=self._unfold_tempo_marks(order, shifts),
            written=self,
        )

    def _unfold_tempo_marks(self, order: np.ndarray, shifts: np.ndarray) -> np.ndarray:
        """Return the marks along `order`. A jump restores the tempo in force at its target."""
        onsets, tempi = self.tempo_marks.T
        bounds = np.searchsorted(onsets, np.r_[self.bars["onset_quarter"], np.inf])
        marks: dict[float, float] = {}
        current_tempo = None
        for index, shift in zip(order, shifts, strict=True):
            start = self.bars["onset_quarter"][index]
            for row in range(max(bounds[index] - 1, 0), bounds[index + 1]):
                if onsets[row] >= start or tempi[row] != current_tempo:
                    onset = round(max(onsets[row], start) + shift, _QUARTER_DECIMALS)
                    marks[onset] = current_tempo = tempi[row]
        return np.array(list(marks.items())).reshape(-1, 2)


def _merge_ties(
    notes: NoteArray, starts_tie: np.ndarray, stops_tie: np.ndarray, order: np.ndarray
) -> NoteArray:
    """Merge each tied note into the first note of its chain. A tie needs both of its ends."""
    onsets, durations = notes["onset_quarter"], notes["duration_quarter"]
    bar_indices, voices = notes["bar_index"], notes["voice"]
    is_attack = np.ones(len(notes), dtype=bool)
    first_rows = np.arange(len(notes))
    open_rows: dict[tuple[int, int], list[int]] = defaultdict(list)
    ends = onsets + durations
    for row in np.flatnonzero(starts_tie | stops_tie).tolist():
        bar_index = bar_indices[row]
        candidates = open_rows[notes["part"][row], notes["pitch"][row]]
        candidates[:] = [other for other in candidates if bar_indices[other] >= bar_index - 1]
        matches = []
        for other in candidates if stops_tie[row] else ():
            gap = onsets[row] - ends[other]
            is_adjacent = abs(gap) < _TIE_TOLERANCE_QUARTERS
            # The notes of a broken chord are tied over a gap, but never over a jump.
            bar_step = bar_index - bar_indices[other]
            is_sequential = order[bar_index] - order[bar_indices[other]] == bar_step
            if is_adjacent or (gap > 0 and is_sequential):
                matches.append((not is_adjacent, voices[other] != voices[row], gap, other))
        if matches:
            previous_row = min(matches)[-1]
            candidates.remove(previous_row)
            first_row = first_rows[row] = first_rows[previous_row]
            durations[first_row] = round(ends[row] - onsets[first_row], _QUARTER_DECIMALS)
            notes["is_grace"][first_row] &= notes["is_grace"][row]
            for flag in "has_trill", "has_tremolo":
                notes[flag][first_row] |= notes[flag][row]
            is_attack[row] = False
        if starts_tie[row]:
            candidates.append(row)
    return notes[is_attack]


def build_note_array(**columns: Any) -> NoteArray:
    """Return a `NoteArray` from equally long columns. Omitted fields get their defaults."""
    return _build_records(NOTE_FIELDS, columns)


def build_bar_array(**columns: Any) -> np.ndarray:
    """Return an array for `Notation.bars`. Omitted fields get their defaults."""
    return _build_records(BAR_FIELDS, columns)


def _build_records(fields: dict[str, tuple[Any, Any]], columns: dict[str, Any]) -> np.ndarray:
    if unknown := columns.keys() - fields.keys():
        raise TypeError(f"Unknown fields {sorted(unknown)}; expected some of {list(fields)}.")
    row_count = len(next(iter(columns.values()), ()))
    arrays = [
        np.asarray(columns.get(name, [default] * row_count), dtype)
        for name, (dtype, default) in fields.items()
    ]
    return np.rec.fromarrays(arrays, names=list(fields)).view(np.ndarray)
