"""Assembling the parts of a MusicXML score on common bars."""

from collections import Counter
from pathlib import Path
from xml.etree.ElementTree import Element

import numpy as np

from alignbench.core.errors import InputError
from alignbench.core.notation import Notation, WrittenScore, build_bar_array, build_note_array
from alignbench.io.notation.limits import MAX_NOTES
from alignbench.io.notation.musicxml_document import load_document
from alignbench.io.notation.musicxml_marks import collect_marks
from alignbench.io.notation.musicxml_part import (
    ROUNDING_TOLERANCE_QUARTERS,
    Measure,
    Notehead,
    PartReader,
)
from alignbench.io.notation.musicxml_splitting import MeasureSplit
from alignbench.io.notation.repeat_structure import RepeatMarks, RepeatStructure

_QUARTER_DECIMALS = 9


def read_musicxml(path: Path, *, repeats: bool, jumps: bool) -> Notation:
    """Read a MusicXML score. A repeat or a jump in any part applies to all parts."""
    parts, marks_small_notes_as_cues = load_document(path)
    longest_part = max(parts, key=len)
    marks = RepeatMarks([])
    readers = [
        PartReader(part_index, marks_small_notes_as_cues) for part_index in range(len(parts))
    ]
    bar_rows: list[tuple[float, float, int, int]] = []
    note_rows: list[tuple[int, int, Notehead]] = []
    tempo_marks: dict[float, float] = {}
    onset, pickup, metre = 0.0, 0.0, None
    for measure_index, measure_element in enumerate(longest_part):
        number, first_bar = _get_bar_number(measure_element, measure_index), len(bar_rows)
        try:
            measures = [
                reader.read_measure(part[measure_index], measure_index)
                if measure_index < len(part)
                else Measure()
                for reader, part in zip(readers, parts, strict=True)
            ]
            metre = next((measure.metre for measure in measures if measure.metre), metre)
            beats, beat_type = metre or (4, 4)
            duration = _compute_bar_duration(measures, 4 * beats / beat_type)
            if measure_index == 0 and duration < 4 * beats / beat_type:
                pickup = duration
            split = MeasureSplit(measures, duration, pickup)
            for part_index, measure in enumerate(measures):
                note_rows += [
                    (first_bar + index, part_index, note)
                    for index, note in map(split.locate_note, measure.notes)
                ]
                if len(note_rows) > MAX_NOTES:
                    raise InputError(f"the score has over {MAX_NOTES} notes.")
                for position, element in measure.directions:
                    index, fraction = split.locate_mark(position, element)
                    collect_marks(marks, element, first_bar + index, fraction)
                for position, tempo in measure.tempo_marks.items():
                    tempo_marks.setdefault(round(onset + position, _QUARTER_DECIMALS), tempo)
        except InputError as error:
            raise InputError(error.problem, location=f"bar {number}") from None
        for start, end in zip(split.starts, split.ends, strict=True):
            bar_rows.append(
                (round(onset + start, _QUARTER_DECIMALS), end - start, beats, beat_type)
            )
            marks.bar_numbers.append(number)
        marks.continuation_bars.update(range(first_bar + 1, len(bar_rows)))
        onset += duration
    if not note_rows:
        raise InputError("the score has no notes.")

    onsets, durations, beat_counts, beat_types = np.array(bar_rows).T
    bars = build_bar_array(
        number=marks.bar_numbers,
        written_index=np.arange(len(onsets)),
        onset_quarter=onsets,
        duration_quarter=durations,
        ts_beats=beat_counts,
        ts_beat_type=beat_types,
    )
    notes, starts_tie, stops_tie = _build_notes(note_rows, bars)
    marks.ending_starts.pop(len(bars), None)  # a bracket that opens at the final bar line
    structure = RepeatStructure(marks)
    order = structure.compute_order(repeats=repeats, jumps=jumps)
    if np.bincount(notes["bar_index"], minlength=len(bars))[order].sum() > MAX_NOTES:
        raise InputError(f"the score has over {MAX_NOTES} notes with its repeats.")
    successors, final_bars = structure.compute_transitions()
    return WrittenScore(
        notes=notes,
        starts_tie=starts_tie,
        stops_tie=stops_tie,
        bars=bars,
        tempo_marks=np.reshape(sorted(tempo_marks.items()), (-1, 2)),
        successors=successors,
        final_bars=final_bars,
        continuation_bars=tuple(sorted(marks.continuation_bars)),
    ).unfold(order)


def _get_bar_number(measure: Element, index: int) -> str:
    return (measure.get("text") or measure.get("number", "")).strip()[:32] or str(index + 1)


def _compute_bar_duration(measures: list[Measure], metre_quarters: float) -> float:
    """Return the duration of the longest part. Whole-bar rests count only if all parts rest."""
    duration = max(measure.duration for measure in measures)
    duration = duration or max(measure.rest_duration for measure in measures) or metre_quarters
    is_complete = abs(duration - metre_quarters) < ROUNDING_TOLERANCE_QUARTERS
    return metre_quarters if is_complete else duration


def _build_notes(
    rows: list[tuple[int, int, Notehead]], bars: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return the notes in onset order, and whether each starts and stops a tie."""
    bar_indices, part_indices, noteheads = zip(*rows, strict=True)
    columns = dict(zip(Notehead._fields, zip(*noteheads, strict=True), strict=True))
    starts_tie, stops_tie = np.array(columns.pop("starts_tie")), np.array(columns.pop("stops_tie"))
    id_counts: Counter[str] = Counter()
    unique_ids = []
    for note_id in columns.pop("id"):
        id_counts[note_id] += 1
        unique_ids.append(note_id if id_counts[note_id] == 1 else f"{note_id}~{id_counts[note_id]}")
    notes = build_note_array(id=unique_ids, bar_index=bar_indices, part=part_indices, **columns)
    note_bars = bars[notes["bar_index"]]
    positions = np.minimum(notes["onset_quarter"], note_bars["duration_quarter"])
    notes["onset_quarter"] = (note_bars["onset_quarter"] + positions).round(_QUARTER_DECIMALS)
    # Grace notes precede the notes at their onset, and keep their written order.
    pitch_keys = np.where(notes["is_grace"], -1, notes["pitch"])
    order = np.lexsort((pitch_keys, notes["onset_quarter"], notes["bar_index"]))
    return notes[order], starts_tie[order], stops_tie[order]
