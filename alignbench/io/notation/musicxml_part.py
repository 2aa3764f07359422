"""The notes, metre and tempo marks of the measures of one MusicXML part."""

import math
import re
from dataclasses import dataclass, field
from typing import NamedTuple
from xml.etree.ElementTree import Element

from alignbench.core.errors import InputError

ROUNDING_TOLERANCE_QUARTERS = 0.03
"""The largest error in a position or duration that is attributed to rounded tuplet durations."""
_STEP_SEMITONES = {"C": 0, "D": 2, "E": 4, "F": 5, "G": 7, "A": 9, "B": 11}
_UNIT_QUARTERS = {"breve": 8, "whole": 4, "half": 2, "quarter": 1, "eighth": 0.5, "16th": 0.25}
_TRILL_TAGS = {
    *("trill-mark", "wavy-line", "shake", "mordent", "inverted-mordent"),
    *("turn", "inverted-turn", "delayed-turn", "delayed-inverted-turn"),
}
_MAX_MAGNITUDE = 1e12


class Notehead(NamedTuple):
    """A pitched note. `onset_quarter` is relative to the start of its measure."""

    id: str
    pitch: int
    onset_quarter: float
    duration_quarter: float
    voice: int
    is_grace: bool
    has_trill: bool
    has_arpeggio: bool
    has_tremolo: bool
    starts_tie: bool
    stops_tie: bool


@dataclass
class Measure:
    """The content of one bar of one part. Positions are quarter notes from its start."""

    notes: list[Notehead] = field(default_factory=list)
    duration: float = 0
    """The extent of the notes and rests, excluding whole-bar rests."""
    rest_duration: float = 0
    """The duration of a whole-bar rest."""
    metre: tuple[int, int] | None = None
    tempo_marks: dict[float, float] = field(default_factory=dict)
    directions: list[tuple[float, Element]] = field(default_factory=list)
    """The `direction`, `sound` and `barline` elements with their positions."""


class PartReader:
    """Reads the measures of one part in written order, and holds its current attributes."""

    def __init__(self, part_index: int, marks_small_notes_as_cues: bool) -> None:
        self._part_index = part_index
        self._marks_small_notes_as_cues = marks_small_notes_as_cues
        self._staff_count = 1.0
        self._repeated_bar_count = 0
        self._measures: list[Measure] = []
        self._divisions = 1.0
        self._transpositions: dict[str | None, float] = {}
        self._clefs: dict[str, str | None] = {}
        self._voices: dict[str, int] = {}

    def read_measure(self, element: Element, bar_index: int) -> Measure:
        """Return the content of the part's next measure."""
        measure = Measure()
        position = onset = 0.0
        note_count = 0
        for child in element:
            match child.tag:
                case "note":
                    note_count += 1
                    duration = 0 if child.find("grace") is not None else self._read_duration(child)
                    if child.find("chord") is None:
                        onset, position = position, position + duration
                        if child.find("rest[@measure='yes']") is not None:
                            measure.rest_duration = duration
                        elif duration:
                            measure.duration = max(measure.duration, position)
                    if (
                        not self._is_silent_cue(child)
                        and (pitch := self._read_pitch(child)) is not None
                    ):
                        default_id = f"p{self._part_index + 1}b{bar_index + 1}n{note_count}"
                        note = self._read_notehead(child, default_id, pitch, onset, duration)
                        measure.notes.append(note)
                case "backup":
                    position = max(position - self._read_duration(child), 0)
                case "forward":
                    position += self._read_duration(child)
                    measure.duration = max(measure.duration, position)
                case "attributes":
                    self._read_attributes(child)
                    measure.metre = _read_metre(child) or measure.metre
                case "direction" | "sound" | "barline":
                    measure.directions.append((position, child))
                    if tempo := _read_tempo(child):
                        measure.tempo_marks[position] = tempo
        _share_chord_flags(measure.notes)
        if not measure.notes and 0 < self._repeated_bar_count <= len(self._measures):
            source = self._measures[-self._repeated_bar_count]
            measure.duration = source.duration
            measure.notes = [
                note._replace(id=f"p{self._part_index + 1}b{bar_index + 1}n{number}")
                for number, note in enumerate(source.notes, 1)
            ]
        self._measures.append(measure)
        return measure

    def _is_silent_cue(self, note: Element) -> bool:
        """Return whether `note` quotes another player. Small notes of a keyboard part do not."""
        is_small_note = self._marks_small_notes_as_cues and self._staff_count > 1
        return note.find("cue") is not None and not is_small_note

    def _read_attributes(self, element: Element) -> None:
        self._divisions = _read_number(element, "divisions", self._divisions)
        if self._divisions < 1 / _MAX_MAGNITUDE:
            raise InputError(f"<divisions> is {self._divisions:g}; expected a positive number.")
        self._staff_count = _read_number(element, "staves", self._staff_count)
        for style in element.findall("measure-style[measure-repeat]"):
            is_start = style.find("measure-repeat[@type='start']") is not None
            self._repeated_bar_count = (
                int(_read_number(style, "measure-repeat", 1)) if is_start else 0
            )
        for transpose in element.findall("transpose"):
            if (staff := transpose.get("number")) is None:
                self._transpositions.clear()
            octaves = _read_number(transpose, "octave-change", 0)
            self._transpositions[staff] = _read_number(transpose, "chromatic", 0) + 12 * octaves
        for clef in element.findall("clef"):
            self._clefs[clef.get("number", "1")] = clef.findtext("sign")

    def _read_duration(self, element: Element) -> float:
        if (duration := _read_number(element, "duration")) < 0:
            raise InputError(f"<duration> is {duration:g}; expected 0 or more.")
        return duration / self._divisions

    def _read_pitch(self, note: Element) -> int | None:
        """Return the sounding MIDI pitch, or None for a rest or an unpitched note."""
        pitch, staff = note.find("pitch"), note.findtext("staff", "1").strip()
        if pitch is None or self._clefs.get(staff) == "percussion":
            return None
        if note.findtext("notehead") == "slash":
            return None
        step = pitch.findtext("step", "").strip().upper()
        if step not in _STEP_SEMITONES:
            raise InputError(f"<step> is {step[:20]!r}; expected a letter from A to G.")
        semitones = _STEP_SEMITONES[step] + _read_number(pitch, "alter", 0)
        semitones += self._transpositions.get(staff, self._transpositions.get(None, 0))
        midi_pitch = round(12 * (_read_number(pitch, "octave") + 1) + semitones)
        if not 0 <= midi_pitch <= 127:
            raise InputError(f"a note has the MIDI pitch {midi_pitch}; expected 0 to 127.")
        return midi_pitch

    def _read_notehead(
        self, note: Element, default_id: str, pitch: int, onset: float, duration: float
    ) -> Notehead:
        notations = [item for group in note.findall("notations") for item in group.iter()]
        tags = {item.tag for item in notations}
        ties = note.findall("tie") + [item for item in notations if item.tag == "tied"]
        tie_types = {tie.get("type") for tie in ties}
        voice = note.findtext("voice", "1").strip()
        if voice not in self._voices:
            is_numeric = re.fullmatch(r"[0-9]{1,3}", voice)
            self._voices[voice] = int(voice) if is_numeric else 1000 + len(self._voices) % 1000
        return Notehead(
            id=note.get("id", "")[:64] or default_id,
            pitch=pitch,
            onset_quarter=onset,
            duration_quarter=duration,
            voice=self._voices[voice],
            is_grace=duration == 0,
            has_trill=not tags.isdisjoint(_TRILL_TAGS),
            has_arpeggio="arpeggiate" in tags,
            has_tremolo="tremolo" in tags,
            starts_tie="start" in tie_types,
            stops_tie="stop" in tie_types,
        )


def _share_chord_flags(notes: list[Notehead]) -> None:
    """Copy an arpeggio or tremolo, which some editors write on one note, to its whole chord."""
    for flag in "has_arpeggio", "has_tremolo":
        keys = [(note.onset_quarter, note.voice, note.is_grace) for note in notes]
        chords = {key for key, note in zip(keys, notes, strict=True) if getattr(note, flag)}
        for index, key in enumerate(keys):
            if key in chords:
                notes[index] = notes[index]._replace(**{flag: True})  # type: ignore[arg-type]


def _read_number(parent: Element, tag: str, default: float | None = None) -> float:
    text = (parent.findtext(tag) or "").strip()
    if not text and default is not None:
        return default
    try:
        number = float(text)
    except ValueError:
        number = math.nan
    if not abs(number) < _MAX_MAGNITUDE:
        raise InputError(f"<{tag}> of <{parent.tag}> is {text[:20]!r}; expected a number.")
    return number


def _read_metre(attributes: Element) -> tuple[int, int] | None:
    """Return (beats, beat type), summing a composite signature such as 3+2/8 or 2/4 + 3/8."""
    if (time := attributes.find("time")) is None:
        return None
    terms = [
        (int(count), int(unit))
        for beats, beat_type in zip(time.findall("beats"), time.findall("beat-type"), strict=False)
        for count in re.findall(r"[0-9]{1,3}", beats.text or "")
        for unit in re.findall(r"[1-9][0-9]{0,2}", beat_type.text or "")[:1]
    ]
    common_unit = math.lcm(*(unit for _, unit in terms))
    beat_count = sum(count * common_unit // unit for count, unit in terms)
    return (beat_count, common_unit) if 0 < beat_count < 2**15 and common_unit < 2**15 else None


def _read_tempo(element: Element) -> float | None:
    """Return the quarters per minute of a `sound`, or else of a metronome mark."""
    candidates = [(sound.get("tempo", ""), 1.0) for sound in element.iter("sound")]
    for mark in element.iter("metronome"):
        dot_factor = 2 - 0.5 ** len(mark.findall("beat-unit-dot"))
        unit_quarters = _UNIT_QUARTERS.get(mark.findtext("beat-unit", ""), 0) * dot_factor
        candidates.append((mark.findtext("per-minute", ""), unit_quarters))
    for text, unit_quarters in candidates:
        number = re.search(r"[0-9]{1,4}(\.[0-9]+)?", text)
        if number and (tempo := float(number[0]) * unit_quarters):
            return tempo
    return None
