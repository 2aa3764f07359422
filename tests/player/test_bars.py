"""Tests of the page's bars and tempo curves."""

import re
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose

import alignbench
from alignbench.io.notation import read_notation
from alignbench.player.analysis import describe_bars
from alignbench.player.score import AlignedScore
from alignbench.player.state import Change, Label
from tests.support.musicxml import build_note, write_musicxml


def get_tempo(description):
    return np.array(description["curves"][0]["values"], dtype=float)


def test_tempo_by_bar_equals_that_of_the_saved_labels(write_takes, start_view):
    takes, client = write_takes([range(12), range(12), range(24, 36)]), start_view()
    client.post_edit("delete", label=client.get_label_id(1, 29))
    description = client.get_json("bars.json")
    assert [bar["name"] for bar in description["bars"]] == list("123456789")
    a_tempo, b_tempo = tempo = get_tempo(description)
    assert a_tempo[:8] == pytest.approx(240 / np.diff(takes.a[::4]), abs=0.01)
    expected = [*240 / np.diff(takes.b[:9:4]), 180 / (takes.b[11] - takes.b[8]), *[np.nan] * 3]
    assert_allclose(b_tempo[:6], expected, atol=0.01)
    client.post_edit("save")
    assert_allclose(tempo, alignbench.compute_curves("transferred").tempo, atol=0.01)


def test_tempo_by_bar_uses_the_score_positions_of_labels(write_takes, start_view):
    takes = write_takes()
    rows = (f"{time:.4f},{index // 4 + 1},{index / 2}\n" for index, time in enumerate(takes.a))
    Path("a.csv").write_text("time,bar,position\n" + "".join(rows))
    client = start_view(labels="a.csv")
    tempo = get_tempo(client.get_json("bars.json"))
    assert tempo[1, :8] == pytest.approx(120 / np.diff(takes.b[::4]), abs=0.02)

    client.post_edit("move", label=client.get_label_id(0, 5), seconds=takes.a[5] + 0.01)
    (journal,) = Path("transferred/.view").iterdir()
    earlier_format, count = re.subn(r',"score_beats":[\d.]+', "", journal.read_text())
    assert count == 37
    journal.write_text(earlier_format)
    assert start_view(labels="a.csv").state.events == client.state.events


def test_renamed_label_starts_its_bar(write_takes, start_view, music):
    takes = write_takes()
    music.write_labels(Path("a.txt"), np.delete(takes.a, 8), np.delete(takes.names, 8))
    client = start_view()
    client.post_edit("add", recording=0, seconds=takes.a[8])
    client.post_edit("rename", label=client.get_label_id(0, 8), text="3.1")
    assert client.get_json("bars.json")["bars"][2]["start"] == pytest.approx(takes.a[8])


@pytest.mark.parametrize(
    ("bar_indices", "quarters", "names"),
    [([0, 1, 2, 3], np.r_[0:6, 10:16], "1234"), ([0, 1, 3], np.r_[0:12], "124")],
    ids=["within bars", "whole bar"],
)
def test_score_bars_exclude_the_pause_at_a_cut(
    write_takes, start_view, bar_indices, quarters, names
):
    write_takes()
    session = start_view(["a.wav"], (), None).server.session
    attributes = "<attributes><divisions>1</divisions></attributes>"
    path = write_musicxml(Path(), [attributes + 4 * build_note(duration=1)] * 4)
    cut_row = 6 if len(bar_indices) == 4 else 8
    rows = np.c_[quarters, np.arange(12) / 2 + 3 * (np.arange(12) >= cut_row)]
    alignment = alignbench.Alignment(np.insert(rows, cut_row, np.nan, axis=0))
    score = AlignedScore(read_notation(path).written.unfold(bar_indices), alignment, None)
    events = dict(enumerate(score.list_events()))
    labels = {key: Label(0, key, event.position) for key, event in events.items()}
    session.state.apply_change(Change(events, labels))
    description = describe_bars(session.state, replace(session.inputs, score=score))
    assert [bar["name"] for bar in description["bars"]] == list(names)
    assert_allclose(get_tempo(description), 120)

    # A resumed journal holds the times of an earlier alignment of the score.
    realigned = replace(
        score, alignment=alignbench.Alignment(alignment.seconds + np.array([0, 0.01]))
    )
    resumed = describe_bars(session.state, replace(session.inputs, score=realigned))
    assert resumed["bars"] == description["bars"]
    assert_allclose(get_tempo(resumed), 120)
