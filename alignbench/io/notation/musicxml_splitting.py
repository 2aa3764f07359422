"""The division of a MusicXML measure into several bars at the repeat signs and marks inside it."""

from bisect import bisect_left, bisect_right
from collections.abc import Sequence
from xml.etree.ElementTree import Element

from alignbench.io.notation.musicxml_marks import collect_marks
from alignbench.io.notation.musicxml_part import ROUNDING_TOLERANCE_QUARTERS, Measure, Notehead
from alignbench.io.notation.repeat_structure import RepeatMarks

_DOUBLE_BAR_STYLES = ("light-light", "light-heavy", "heavy-light", "heavy-heavy")


class MeasureSplit:
    """The bars that one measure of all parts forms. Positions are quarters from its start."""

    def __init__(self, measures: Sequence[Measure], duration: float, pickup: float) -> None:
        """`pickup` is the duration of the score's pickup bar, or 0 without one."""
        self._measures, self._duration = measures, duration
        self._directions = [item for measure in measures for item in measure.directions]
        inner = [item for item in self._directions if self._is_inner(item[0])]
        positions = []
        if any(item.tag == "barline" or _has_marks(_read_marks([item])) for _, item in inner):
            positions = self._list_barline_positions() or self._list_sign_positions(pickup)
        self.starts = [0.0]
        """The start of each bar."""
        for position in sorted(positions):
            if position - self.starts[-1] > ROUNDING_TOLERANCE_QUARTERS:
                self.starts.append(position)
        self.ends = [*self.starts[1:], duration]

    def locate_note(self, note: Notehead) -> tuple[int, Notehead]:
        """Return the index of the bar in which `note` starts, and `note` relative to that bar."""
        index = bisect_right(self.starts, note.onset_quarter + ROUNDING_TOLERANCE_QUARTERS) - 1
        if index == 0:
            return 0, note
        return index, note._replace(onset_quarter=max(note.onset_quarter - self.starts[index], 0))

    def locate_mark(self, position: float, element: Element) -> tuple[int, float]:
        """Return the index of a mark's bar, and its position there as a fraction of the bar.

        A mark between two bars is at the end of the first.
        """
        if element.tag == "barline" and element.get("location") != "middle":
            is_left = element.get("location") == "left" or not position
            return (0, 0) if is_left else (len(self.starts) - 1, 1)
        index = bisect_left(self.starts, position - ROUNDING_TOLERANCE_QUARTERS, lo=1) - 1
        start, end = self.starts[index], self.ends[index]
        if end < self._duration and position > end - ROUNDING_TOLERANCE_QUARTERS:
            return index, 1
        return index, (position - start) / (end - start)

    def _is_inner(self, position: float) -> bool:
        return ROUNDING_TOLERANCE_QUARTERS < position < self._duration - ROUNDING_TOLERANCE_QUARTERS

    def _list_barline_positions(self) -> list[float]:
        """Return the inner bar lines with a mark, and inner double ones in a measure with marks."""
        positions = []
        for position, element in self._directions:
            if element.get("location") == "middle" and self._is_inner(position):
                elements = [element]
                if element.findtext("bar-style") in _DOUBLE_BAR_STYLES:
                    elements += [item for _, item in self._directions if item.tag != "barline"]
                if _has_marks(_read_marks(elements)):
                    positions.append(position)
        return positions

    def _list_sign_positions(self, pickup: float) -> list[float]:
        """Return the positions of each segno and Fine that stands between notes of all voices.

        Editors also attach a Fine to the last note of the piece, and a segno to the words "D.S."
        """
        marks = _read_marks([item for _, item in self._directions])
        has_double_barline = any(
            item.get("location", "right") == "right"
            and (
                item.findtext("bar-style") in _DOUBLE_BAR_STYLES or item.find("repeat") is not None
            )
            for _, item in self._directions
        )
        positions = []
        for position, element in self._directions:
            if element.tag != "barline" and self._is_inner(position):
                signs = _read_marks([element])
                if (signs.segnos or signs.forward_repeats) and not marks.jumps:
                    positions.append(position)
                elif signs.fines and not has_double_barline:
                    positions += self._list_fine_positions(position, pickup)
        return [position for position in positions if not self._is_sustained(position)]

    def _list_fine_positions(self, position: float, pickup: float) -> list[float]:
        """Return the end of the piece for a Fine at `position`, unless that is the bar line."""
        later_onsets = [
            note.onset_quarter
            for measure in self._measures
            for note in measure.notes
            if note.onset_quarter > position + ROUNDING_TOLERANCE_QUARTERS
        ]
        upbeat_start = self._duration - pickup
        next_onset = min(later_onsets, default=self._duration)
        is_before_upbeat = position < upbeat_start + ROUNDING_TOLERANCE_QUARTERS and (
            upbeat_start < next_onset + ROUNDING_TOLERANCE_QUARTERS
        )
        if is_before_upbeat and self._is_inner(upbeat_start):
            return [upbeat_start]
        return [position] if later_onsets else []

    def _is_sustained(self, position: float) -> bool:
        """Return whether a note starts before `position` and ends after it."""
        return any(
            ROUNDING_TOLERANCE_QUARTERS
            < position - note.onset_quarter
            < note.duration_quarter - ROUNDING_TOLERANCE_QUARTERS
            for measure in self._measures
            for note in measure.notes
        )


def _read_marks(elements: Sequence[Element]) -> RepeatMarks:
    marks = RepeatMarks([])
    for element in elements:
        collect_marks(marks, element, 0, 0.5)
    return marks


def _has_marks(marks: RepeatMarks) -> bool:
    """Return whether `marks` has a sign that affects the playing order."""
    repeats = marks.forward_repeats, marks.backward_repeats, marks.ending_starts, marks.ending_stops
    return any((*repeats, marks.jumps, marks.segnos, marks.codas, marks.to_codas, marks.fines))
