"""Tests of the engraving that the page gets for a score."""

from alignbench.io.notation import read_notation
from alignbench.player.score import _engrave_score
from tests.support.musicxml import build_note, write_musicxml


def test_engrave_score_divides_notes_at_repeat_inside_bar(tmp_path):
    quarter = build_note("<type>quarter</type>", duration=1)
    repeat = '<barline location="middle"><repeat direction="backward"/></barline>'
    attributes = "<attributes><divisions>1</divisions></attributes>"
    path = write_musicxml(tmp_path, [attributes + 3 * quarter + repeat + quarter, 4 * quarter])
    problems = []
    bars = _engrave_score(path, read_notation(path).written, problems)["bars"]
    assert problems == []
    assert [[offset for offset, _ in bar["notes"]] for bar in bars] == [
        [0, 1, 2],
        [0],
        [0, 1, 2, 3],
    ]
    assert bars[0]["id"] == bars[1]["id"] != bars[2]["id"]
