"""Tests of editing, the journal and saving, through the server."""

import json
from pathlib import Path

import numpy as np
import pytest

import alignbench
from alignbench.aligning.map_files import load_alignment
from alignbench.io.labels import read_labels


def test_move_realigns_neighbours_and_leaves_distant_labels(write_takes, start_view):
    errors = np.interp(np.arange(36), [13, 18, 23], [0, 0.5, 0]) ** 2 * 2
    takes, client = write_takes(errors=errors), start_view()
    before = client.get_seconds(1)
    assert client.post_edit("move", label=client.get_label_id(1, 18), seconds=takes.b[18]) is None
    after = client.get_seconds(1)
    assert after[18] == takes.b[18]
    assert after == pytest.approx(takes.b, abs=0.03)
    assert after[0] == before[0]


def test_move_cannot_cross_anchor_or_leave_recording(write_takes, start_view):
    takes, client = write_takes(), start_view()
    client.post_edit("confirm", label=client.get_label_id(1, 5))
    label = client.get_label_id(1, 4)
    assert "anchor '2.2'" in client.post_edit("move", label=label, seconds=takes.b[6])
    assert "outside the recording" in client.post_edit("move", label=label, seconds=99)
    assert "cannot pass '1.2'" in client.post_edit(
        "move", label=client.get_label_id(0, 0), seconds=3
    )
    assert client.get_seconds(1) == pytest.approx(takes.b, abs=1e-3)


@pytest.mark.parametrize("seed", range(3))
def test_random_edits_keep_map_monotonic_and_are_saved_and_undone(write_takes, start_view, seed):
    write_takes([range(24), range(12, 36)])
    client, generator = start_view(), np.random.default_rng(seed)
    state, initial = client.state, client.get_content()
    for action in generator.choice(["move", "move", "add", "delete", "confirm"], 16):
        label_id = int(generator.choice(list(state.labels)))
        label = state.labels[label_id]
        seconds = label.seconds + generator.normal(0, generator.choice([0.05, 1]))
        client.post_edit(action, label=label_id, recording=label.recording, seconds=seconds)
        for rows in state.passages[1]:
            assert (np.diff(rows[:, :2], axis=0) >= 0).all()
    assert client.post_edit("save") is None
    for recording, name in enumerate(["transferred/a.txt", "transferred/b.txt"]):
        labels, saved = [label for _, label in state.list_labels(recording)], read_labels(name)
        assert saved.seconds == pytest.approx([label.seconds for label in labels], abs=1e-3)
        assert saved.names == [state.events[label.event].text for label in labels]
    assert len(alignbench.load_dataset("folder", "transferred").pieces[0].performances) == 2
    assert len(client.server.session.undo_stack) > 5
    while client.server.session.undo_stack:
        client.post_edit("undo")
    assert client.get_content() == initial


@pytest.mark.parametrize("has_second_passage", [True, False])
def test_save_writes_both_labels_of_an_event_at_a_repeat(
    write_takes, start_view, has_second_passage
):
    takes, client = write_takes([range(12), range(36)]), start_view()
    passages = client.state.passages[1]
    if has_second_passage:  # it starts after its first label, which is at the end of the first
        passages[0][-1, 1], passages[1] = takes.b[12], passages[1][1:]
        assert client.state.find_passage(client.state.list_labels(1)[12][1]) == 1
    else:
        del passages[0]
    assert client.post_edit("save") is None
    assert read_labels("transferred/b.txt").seconds == pytest.approx(takes.b, abs=1e-3)


def test_add_restores_deleted_label_instead_of_creating_event(write_takes, start_view):
    takes, client = write_takes(), start_view()
    client.post_edit("delete", label=client.get_label_id(1, 7))
    assert (len(client.get_seconds(0)), len(client.get_seconds(1))) == (36, 35)
    client.post_edit("add", recording=1, seconds=takes.b[7] + 0.01)
    assert (len(client.state.events), client.get_seconds(1)[7]) == (36, takes.b[7] + 0.01)


def test_moving_reference_label_moves_the_event_in_other_recordings(write_takes, start_view):
    takes, client = write_takes(), start_view()
    client.post_edit("move", label=client.get_label_id(0, 7), seconds=takes.a[7:9].mean())
    assert client.get_seconds(1)[7] == pytest.approx(takes.b[7:9].mean(), abs=1e-3)


def format_labels(name, seconds, texts):
    rows = list(zip(seconds, texts, strict=True))
    match name:
        case "a.TextGrid":
            intervals = zip([0, *seconds], [*seconds, seconds[-1] + 0.2], ["", *texts], strict=True)
            header = '"ooTextFile"\n"TextGrid"\n0 30 <exists> 1\n"IntervalTier" "beats" 0 30 37\n'
            return header + "".join(f'{start} {end} "{text}"\n' for start, end, text in intervals)
        case "a.jams":
            data = [{"time": time, "duration": 0, "value": text} for time, text in rows]
            return json.dumps({"annotations": [{"namespace": "segment_open", "data": data}]})
        case "a.svl":
            points = "".join(f'<point frame="{t * 44_100:.0f}" label="{x}"/>' for t, x in rows)
            return f'<sv><model sampleRate="44100"/><dataset>{points}</dataset></sv>'
        case "a.csv":
            lines = (f"{text};{time:.3f}\r\n".replace(".", ",") for time, text in rows)
            return "label;time\r\n" + "".join(lines)
    return "".join(f"{time:.6f}\t{time:.6f}\t{text}\n" for time, text in rows)


@pytest.mark.parametrize("name", ["a.TextGrid", "a.jams", "a.svl", "a.csv", "a.txt"])
def test_save_writes_every_kind_of_edit_in_the_users_format(write_takes, start_view, name):
    takes, texts = write_takes(), [f"e{index}" for index in range(36)]
    Path(name).write_bytes(original := format_labels(name, takes.a, texts).encode())
    client = start_view(labels=name)
    assert client.post_edit("delete", label=client.get_label_id(0, 30)) is None
    assert client.post_edit("delete", label=client.get_label_id(1, 20)) is None
    assert client.post_edit("add", recording=1, seconds=takes.b[9:11].mean()) is None
    assert client.post_edit("rename", label=client.get_label_id(0, 2), text='<b> "é"; x') is None
    assert client.post_edit("save") is None
    texts[2] = '<b> "é"; x'
    a_texts = [*texts[:10], "e9+1", *texts[10:30], *texts[31:]]
    for recording, stem in enumerate("ab"):
        saved = read_labels(Path("transferred", name).with_stem(stem))
        assert saved.format == read_labels(name).format
        assert saved.names == [text for text in a_texts if (stem, text) != ("b", "e20")]
        assert saved.seconds == pytest.approx(client.get_seconds(recording), abs=1e-3)
    assert Path(name).read_bytes() == original


@pytest.mark.parametrize("name", ["a.csv", "a.jams"])
def test_added_label_gets_missing_or_fractional_beat(write_takes, start_view, name):
    takes = write_takes()
    rows = [(index // 4 + 1, index % 4 + 1, time) for index, time in enumerate(takes.a.tolist())]
    del rows[6]
    data = [{"time": t, "duration": 0, "value": {"measure": m, "position": b}} for m, b, t in rows]
    Path("a.csv").write_text("bar,beat,time\n" + "".join("{},{},{:.3f}\n".format(*x) for x in rows))
    Path("a.jams").write_text(
        json.dumps({"annotations": [{"namespace": "beat_position", "data": data}]})
    )
    client = start_view(labels=name)
    for seconds in takes.b[6], takes.b[10:12].mean():
        assert client.post_edit("add", recording=1, seconds=seconds) is None
    assert client.post_edit("save") is None
    saved = read_labels(Path("transferred", name).with_stem("b"))
    assert [saved.names[index] for index in (5, 6, 10, 11)] == ["2:2", "2:3", "3:3", "3:3.5"]
    assert saved.seconds == pytest.approx(client.get_seconds(1), abs=1e-3)


def test_tapped_labels_are_saved_without_a_label_file(write_takes, start_view):
    takes, client = write_takes(), start_view(labels=())
    for seconds in takes.b[3:9]:
        assert client.post_edit("add", recording=1, seconds=seconds) is None
        assert client.post_edit("save") is None
    assert read_labels("transferred/a.txt").seconds == pytest.approx(takes.a[3:9], abs=1e-3)


def test_saved_map_passes_through_anchor_and_is_never_replaced_as_input(write_takes, start_view):
    takes, client = write_takes(), start_view()
    client.post_edit("move", label=client.get_label_id(1, 9), seconds=takes.b[9] + 0.1)
    client.post_edit("save")
    map_path = "transferred/transfer-report/map.json"
    assert load_alignment(map_path).transfer(takes.a[9]) == pytest.approx(
        takes.b[9] + 0.1, abs=1e-3
    )
    reopened = start_view([map_path], algorithm=None)
    assert reopened.get_seconds(1) == pytest.approx(client.get_seconds(1), abs=1e-3)
    assert reopened.state.list_labels(1)[9][1].is_anchor
    assert reopened.server.session.output_directory.name == "transferred-2"
    with pytest.raises(alignbench.InputError, match=r"holds the input map\.json"):
        start_view([map_path], algorithm=None, out="transferred")


def test_saved_corrections_and_outside_edits_are_never_replaced(write_takes, start_view, command):
    write_takes()
    client = start_view()
    client.post_edit("delete", label=client.get_label_id(1, 3))
    client.post_edit("save")
    arguments = [
        "align",
        "a.wav",
        "b.wav",
        "--plugin",
        "known.py",
        "-a",
        "known",
        "--labels",
        "a.txt",
    ]
    assert "has been edited" in command(*arguments).err
    Path("transferred/b.txt").write_text("1.0\tmine\n")
    assert "has been edited. Move it away" in client.post_edit("save")
    assert Path("transferred/b.txt").read_text() == "1.0\tmine\n"


def test_journal_restores_history_after_incomplete_last_line(write_takes, start_view):
    write_takes()
    client = start_view()
    for index in 3, 4:
        client.post_edit("delete", label=client.get_label_id(1, index))
    client.post_edit("undo")
    with next(Path("transferred/.view").iterdir()).open("ab") as file:
        file.write(b'{"action": "ed')
    restarted = start_view()
    assert restarted.get_content() == client.get_content()
    assert restarted.post_edit("redo") is None
    assert len(start_view().get_seconds(1)) == 34
    assert "another `alignbench view`" in client.post_edit("undo")
