"""Reading a MusicXML or MIDI file, selected by its suffix."""

from pathlib import Path

from alignbench.core.errors import InputError
from alignbench.core.notation import Notation
from alignbench.core.path_types import StrPath
lazy from alignbench.io.notation.midi import read_midi
lazy from alignbench.io.notation.musicxml import read_musicxml

MIDI_SUFFIXES = (".mid", ".midi")
MUSICXML_SUFFIXES = (".musicxml", ".mxl", ".xml")
NOTATION_SUFFIXES = MIDI_SUFFIXES + MUSICXML_SUFFIXES


def read_notation(path: StrPath, *, repeats: bool = True, jumps: bool = True) -> Notation:
    """Read the pitched notes and the bars of a score or MIDI file, in playing order.

    Args:
        path: A MusicXML or MIDI file.
        repeats: Whether to take the repeats of a MusicXML score, or only its last endings.
        jumps: Whether to follow its D.C. and D.S. marks.

    Raises:
        InputError: The file is invalid, exceeds a limit, or has no notes.
    """
    path = Path(path)
    suffix = path.suffix.lower()
    try:
        if suffix not in NOTATION_SUFFIXES:
            raise InputError(
                f"a score is MIDI or MusicXML, and ends in one of {', '.join(NOTATION_SUFFIXES)}."
            )
        if path.stat().st_size == 0:
            raise InputError("the file is empty.")
        if suffix in MIDI_SUFFIXES:
            notation = read_midi(path)
        else:
            notation = read_musicxml(path, repeats=repeats, jumps=jumps)
        if len(notation.notes) == 0:
            raise InputError("the score has no notes.")
    except InputError as error:
        raise InputError(error.problem, path=path, location=error.location) from None
    return notation
