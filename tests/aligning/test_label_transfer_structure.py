"""Label transfer through repeats, reordering and false starts, with a plugin that knows them."""

import csv
import json
from pathlib import Path

import numpy as np
import pytest

import alignbench
from alignbench.aligning.map_files import load_alignment
from alignbench.io.labels import read_labels

A, B, C = np.arange(36).reshape(3, 12).tolist()
NAMES = [f"{index // 4 + 1}.{index % 4 + 1}" for index in range(36)]
STRUCTURES = {
    "repeats": [A, A + B, B + C],
    "reordering": [C, A, B],
    "false start": [A[:7], A + B + C],
    "repeat and cut": [A, A, C],
}
ARGUMENTS = ["align", "a.wav", "b.wav", "--plugin", "known.py", "-a", "known"]


@pytest.fixture
def write_takes(music, tmp_path, monkeypatch):
    """Return a function that writes a.wav, b.wav with `passes`, and their true aligner."""
    monkeypatch.chdir(tmp_path)

    def write_files(passes, low_confidence_row=None):
        events = np.concatenate(passes)
        a_seconds = music.generate_onsets(36)
        b_seconds = music.generate_onsets(len(events), seed=1, beat=0.45)
        music.write_recording(tmp_path / "a.wav", a_seconds)
        music.write_recording(tmp_path / "b.wav", b_seconds, notes=events)
        confidence = np.where(np.arange(len(events)) == low_confidence_row, 0.2, 0.98)
        segments = []
        for rows in np.split(np.arange(len(events)), np.cumsum(list(map(len, passes)))[:-1]):
            times = np.column_stack([a_seconds[events[rows]], b_seconds[rows]])
            segments.append(
                ([*times.tolist(), (times[-1] + 0.2).tolist()], [*confidence[rows].tolist(), 1])
            )
        Path("known.py").write_text(
            "import alignbench\n\n@alignbench.entrant('known', kind='pairwise')\n"
            "def align_known(recordings, anchors=None):\n"
            f"    segments = [alignbench.Alignment(*item) for item in {segments}]\n"
            "    return alignbench.SegmentedAlignment.from_segments(segments)\n"
        )
        return events, a_seconds, b_seconds

    return write_files


def read_report_table(name):
    return list(csv.DictReader(Path("transferred/transfer-report", name).read_text().splitlines()))


def load_occurrences(recording_index):
    (piece,) = alignbench.load_dataset("folder", "transferred").pieces
    return np.sort(piece.performances[recording_index].get_occurrences(), order="seconds")


@pytest.mark.parametrize("names", [NAMES, ["db", "b", "b", "b"] * 9], ids=["ids", "no ids"])
@pytest.mark.parametrize("structure", STRUCTURES)
def test_transfer_labels_every_pass_in_a_valid_dataset(
    command, music, write_takes, structure, names
):
    events, a_seconds, b_seconds = write_takes(STRUCTURES[structure])
    music.write_labels(Path("a.txt"), a_seconds, names)
    assert command(*ARGUMENTS, "--labels", "a.txt").status == 0
    labels = read_labels("transferred/b.txt")
    assert labels.names == [names[event] for event in events]
    assert labels.seconds == pytest.approx(b_seconds, abs=1e-3)
    occurrences = load_occurrences(1)
    assert occurrences["event"].tolist() == events.tolist()
    assert occurrences["seconds"] == pytest.approx(b_seconds, abs=1e-3)
    messages = [finding.message for finding in alignbench.check_data("transferred").findings]
    assert [message[:17] for message in messages] == ["The file lacks 12"] * ("cut" in structure)
    tempi = [float(row["b.wav"]) for row in read_report_table("tempo.csv") if row["b.wav"]]
    true_tempi = 60 / np.diff(b_seconds)[np.diff(events) == 1]
    assert len(tempi) >= len(set(events)) - 3
    assert np.abs(np.subtract.outer(tempi, true_tempi)).min(axis=1).max() < 0.5
    alignment = load_alignment("transferred/transfer-report/map.json")
    assert len(alignment.segments) == len(STRUCTURES[structure])
    assert alignment.paths[1].samefile("transferred/b.wav")


def test_transfer_selects_complete_take_in_both_directions(music, write_takes):
    events, a_seconds, b_seconds = write_takes(STRUCTURES["false start"])
    music.write_labels(Path("a.txt"), a_seconds, NAMES)
    music.write_labels(Path("b.txt"), b_seconds, [f"row {row}" for row in range(len(events))])
    arguments = {"algorithm": "known", "plugins": ["known.py"]}
    forward = alignbench.transfer_labels(["a.wav", "b.wav"], "a.txt", **arguments)
    assert forward.seconds[:, 1] == pytest.approx(b_seconds[7:], abs=1e-3)
    backward = alignbench.transfer_labels(["a.wav", "b.wav"], "b.txt", **arguments)
    assert backward.seconds[:, 0] == pytest.approx(
        [np.nan] * 7 + [*a_seconds], abs=1e-3, nan_ok=True
    )


@pytest.mark.parametrize("passes", [[A + B, A + B + C], [C, A + B]], ids=["repeat", "reordering"])
@pytest.mark.parametrize("recording_count", [2, 3])
def test_transfer_finds_structure_with_default_aligner(music, write_takes, passes, recording_count):
    events, a_seconds, b_seconds = write_takes(passes)
    music.write_recording(Path("c.wav"), music.generate_onsets(36, seed=2))
    music.write_labels(Path("a.txt"), a_seconds, NAMES)
    transfer = alignbench.transfer_labels(["a.wav", "b.wav", "c.wav"][:recording_count], "a.txt")
    assert transfer.occurrences[1].event_indices.tolist() == events.tolist()
    errors = np.abs(transfer.occurrences[1].seconds - b_seconds)
    is_segment_start = np.diff(events, prepend=-2) != 1  # where the aligner is least precise
    assert (errors <= np.where(is_segment_start, 0.15, 0.05)).all()


def test_transfer_in_group_uses_segments_of_pair(music, write_takes):
    _, a_seconds, _ = write_takes([A + B, A + B + C])
    music.write_recording(Path("c.wav"), music.generate_onsets(36, seed=2))
    music.write_labels(Path("a.txt"), a_seconds, NAMES)
    pair, group = (
        alignbench.transfer_labels(paths, "a.txt").occurrences[1].seconds
        for paths in (["a.wav", "b.wav"], ["a.wav", "b.wav", "c.wav"])
    )
    assert group == pytest.approx(pair, abs=1e-6)


def test_transfer_uses_labelled_pass_of_partly_labelled_source(command, music, write_takes):
    _, a_seconds, b_seconds = write_takes([A, A + B + C])
    music.write_labels(Path("b.txt"), b_seconds[np.r_[:12, 24:48]], NAMES)
    assert command(*ARGUMENTS, "--labels", "b.txt").status == 0
    assert read_labels("transferred/a.txt").seconds == pytest.approx(a_seconds, abs=1e-3)
    assert [row["event"] for row in read_report_table("tempo.csv") if not row["b.wav"]] == [
        "12",
        "36",
    ]


def format_textgrid(seconds):
    rows = zip([0, *seconds], [*seconds, seconds[-1] + 0.2], ["", *NAMES], strict=True)
    header = '"ooTextFile"\n"TextGrid"\n0 30 <exists> 1\n"IntervalTier" "beats" 0 30 37\n'
    return header + "".join(f'{start} {end} "{name}"\n' for start, end, name in rows)


def format_jams(seconds):
    data = [{"time": t, "duration": 0, "value": n} for t, n in zip(seconds, NAMES, strict=True)]
    return json.dumps({"annotations": [{"namespace": "segment_open", "data": data}]})


def format_svl(seconds):
    rows = zip(seconds, NAMES, strict=True)
    points = "".join(f'<point frame="{t * 44_100:.0f}" label="{n}"/>' for t, n in rows)
    return f'<sv><model sampleRate="44100"/><dataset>{points}</dataset></sv>'


def format_elan(seconds):
    rows = zip(seconds, NAMES, strict=True)
    beats = "".join(f"beats\t\t{t:.3f}\t{t + 0.1:.3f}\t{n}\n" for t, n in rows)
    return beats + f"form\t\t{seconds[24] - 0.01:.3f}\t{seconds[30]:.3f}\tcoda\n"


@pytest.mark.parametrize(
    ("name", "formatter"),
    [
        ("a.TextGrid", format_textgrid),
        ("a.jams", format_jams),
        ("a.svl", format_svl),
        ("a.txt", format_elan),
    ],
)
def test_transfer_repeats_and_reorders_labels_in_each_format(command, write_takes, name, formatter):
    events, a_seconds, b_seconds = write_takes([C, A, A + B])
    Path(name).write_text(formatter(a_seconds.tolist()))
    assert command(*ARGUMENTS, "--labels", name, "--tier", "1").status == 0
    occurrences = load_occurrences(1)
    assert occurrences["event"].tolist() == events.tolist()
    assert occurrences["seconds"] == pytest.approx(b_seconds, abs=2e-3)


def test_transfer_writes_other_passes_of_match_file_as_insertions(command, write_takes):
    _, a_seconds, b_seconds = write_takes([A, A + B + C])
    Path("a.match").write_text(
        "info(midiClockUnits,500).\ninfo(midiClockRate,500000).\n"
        + "".join(
            f"snote(n{n},[C,n],4,{n // 4 + 1}:{n % 4 + 1},0,1/4,{n},{n + 1},[v1])"
            f"-note(p{n},60,{t * 1000:.0f},{t * 1000 + 100:.0f},64,0,0).\n"
            for n, t in enumerate(a_seconds)
        )
    )
    assert command(*ARGUMENTS, "--labels", "a.match").status == 0
    labels = read_labels("transferred/b.match")
    assert labels.seconds == pytest.approx(b_seconds[12:], abs=2e-3)
    assert labels.onset_seconds == pytest.approx(b_seconds, abs=2e-3)


@pytest.mark.parametrize("names", [NAMES, None], ids=["ids", "no ids"])
def test_transfer_rerun_accepts_edited_file_with_repeats(command, music, write_takes, names):
    events, a_seconds, b_seconds = write_takes([C, A, A + B])
    music.write_labels(Path("a.txt"), a_seconds, names)
    command(*ARGUMENTS, "--labels", "a.txt")
    b_seconds[15] += 0.05
    music.write_labels(Path("transferred/b.txt"), b_seconds, names and [names[n] for n in events])
    assert command(*ARGUMENTS, "--labels", "a.txt", "--labels", "transferred/b.txt").status == 0
    assert load_occurrences(1)["event"].tolist() == events.tolist()
    assert load_occurrences(1)["seconds"] == pytest.approx(b_seconds, abs=1e-3)


def test_transfer_applies_correction_to_nearest_pass(command, music, write_takes):
    _, a_seconds, b_seconds = write_takes([A, A + B + C])
    b_seconds[5] += 0.1
    music.write_labels(Path("a.txt"), a_seconds, NAMES)
    music.write_labels(Path("b_fixed.txt"), b_seconds[5:6], NAMES[5:6])
    assert command(*ARGUMENTS, "--labels", "a.txt", "--labels", "b_fixed.txt").status == 0
    assert read_labels("transferred/b.txt").seconds == pytest.approx(b_seconds, abs=1e-3)


def test_review_list_starts_with_low_confidence_then_jumps(command, music, write_takes):
    _, a_seconds, b_seconds = write_takes([A, A + B + C], low_confidence_row=5)
    music.write_labels(Path("a.txt"), a_seconds, NAMES)
    command(*ARGUMENTS, "--labels", "a.txt")
    seconds = [float(row["seconds"]) for row in read_report_table("doubtful.csv")]
    assert [seconds[0], *sorted(seconds[1:3])] == pytest.approx(b_seconds[[5, 11, 12]], abs=2e-3)


@pytest.mark.parametrize(
    ("structure", "message"),
    [
        ("repeats", "b.wav repeats or restarts passages of a.wav: 0.5–"),
        ("reordering", "b.wav has the passages of a.wav in another order: "),
        ("repeat and cut", "a.wav has no counterpart at "),
    ],
)
def test_align_command_reports_structure_and_saves_segments(
    command, write_takes, structure, message
):
    write_takes(STRUCTURES[structure])
    result = command(*ARGUMENTS, "-o", "map.json", "--plot", "map.png")
    assert message in result.err
    assert ("no counterpart" in result.err) == ("cut" in structure)
    assert len(load_alignment("map.json").segments) == 3
