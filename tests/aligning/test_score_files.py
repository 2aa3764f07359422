"""`align` with a score. The recordings are generated, with known onsets."""

import csv
from pathlib import Path

import mido
import numpy as np
import pytest
import soundfile

import alignbench
from alignbench.aligning.passages import find_unmatched_intervals
from alignbench.aligning.scores.beats import list_beats
from alignbench.aligning.scores.common_unfolding import merge_unfoldings, move_to_common_axis
from alignbench.core.onset_matching import match_onsets
from alignbench.io.labels import read_labels

PITCHES = np.random.default_rng(0).integers(55, 84, 48)
A, B = np.arange(48).reshape(2, 24).tolist()
TAKES = {"a": A + A + B, "b": A + B + B}
SECONDS_PER_NOTE = {"a": 0.3, "b": 0.36}
STEPS = ["C", "C#", "D", "D#", "E", "F", "F#", "G", "G#", "A", "A#", "B"]


def write_score(path, bars, metre=(3, 4), repeats=()):
    """Write `bars`, which are (number, pitches), with one note per unit of the metre."""
    text = ""
    for index, (number, pitches) in enumerate(bars):
        text += f'<measure number="{number}"><attributes><divisions>{metre[1]}</divisions><time>'
        text += f"<beats>{metre[0]}</beats><beat-type>{metre[1]}</beat-type></time></attributes>"
        if any(index == first for first, _ in repeats):
            text += '<barline location="left"><repeat direction="forward"/></barline>'
        for count, pitch in enumerate(pitches):
            name = STEPS[pitch % 12]
            text += f'<note id="n{index}-{count}"><pitch><step>{name[0]}</step>'
            text += f"<alter>{len(name) - 1}</alter><octave>{pitch // 12 - 1}</octave></pitch>"
            text += "<duration>4</duration></note>"
        if any(index == last for _, last in repeats):
            text += '<barline location="right"><repeat direction="backward"/></barline>'
        text += "</measure>"
    Path(path).write_text(f'<score-partwise><part id="P">{text}</part></score-partwise>')


def write_midi(path, pitches, ticks, metre=3):
    track = mido.MidiTrack([mido.MetaMessage("time_signature", numerator=metre)])
    for pitch, length in zip(pitches.tolist(), ticks, strict=True):
        track.append(mido.Message("note_on", note=pitch))
        track.append(mido.Message("note_off", note=pitch, time=int(length)))
    mido.MidiFile(tracks=[track]).save(path)


def get_true_seconds(name, count=72):
    return 0.5 + SECONDS_PER_NOTE[name] * np.arange(count)


def write_take(name, notes):
    time = np.arange(6000) / 16_000
    samples = np.zeros(round((get_true_seconds(name, len(notes))[-1] + 1) * 16_000))
    for start, pitch in zip(get_true_seconds(name, len(notes)), PITCHES[notes], strict=True):
        phase = 2 * np.pi * 440 * 2 ** ((pitch - 69) / 12) * time
        tone = sum(np.sin(harmonic * phase) / harmonic for harmonic in (1, 2, 3))
        samples[round(start * 16_000) :][:6000] += 0.2 * tone * np.exp(-12 * time)
    soundfile.write(f"{name}.wav", samples, 16_000)


def read_table(path):
    return list(csv.DictReader(Path(path).read_text().splitlines()))


@pytest.fixture(autouse=True)
def _working_directory(tmp_path, monkeypatch):
    """Write a.musicxml, whose bars are numbered from 11, and two takes with different repeats."""
    monkeypatch.chdir(tmp_path)
    bars = list(enumerate(PITCHES.reshape(-1, 3).tolist(), 11))
    write_score("a.musicxml", bars, repeats=[(0, 7), (8, 15)])
    for name, notes in TAKES.items():
        write_take(name, notes)


def test_align_command_writes_map_notes_and_dataset_for_different_repeats(command):
    Path("bad.mp3").write_text("not audio")
    inputs = ["a.wav", "bad.mp3", "a.musicxml", "b.wav"]
    result = command(
        "align", *inputs, "-o", "map.json", "--notes", "notes.csv", "--plot", "map.png"
    )
    assert (result.status, "alignbench: bad.mp3" in result.err) == (1, True)
    assert "b.wav plays 72 of 72 notes, in bars 11–26, 19–26." in result.err

    alignment = alignbench.load_alignment("map.json")
    assert alignment.axes[2] == alignbench.Axis("quarters", "score")
    quarters = [5, 30, 60, 90]
    expected = get_true_seconds("a")[[5, 30, 60]].tolist()
    assert alignment.transfer(quarters, 2, 0) == pytest.approx(
        [*expected, np.nan], abs=0.05, nan_ok=True
    )
    assert np.isfinite(alignment.transfer(quarters, 2, 3)).sum() == 3

    rows, (piece,) = (
        read_table("notes.csv"),
        alignbench.load_dataset("folder", "transferred").pieces,
    )
    assert piece.score.bar_beats.tolist() == list(range(0, 48, 3))
    for (name, notes), performance in zip(TAKES.items(), piece.performances, strict=True):
        take_rows = [row for row in rows if row["recording"] == f"{name}.wav"]
        assert [
            (row["note_id"], row["bar"], int(row["pass"]), float(row["quarters"]))
            for row in take_rows
        ] == [
            (f"n{note // 3}-{note % 3}", str(11 + note // 3), notes[: row + 1].count(note), row)
            for row, note in enumerate(notes)
        ]
        onsets = [float(row["onset_seconds"]) for row in take_rows]
        assert onsets == pytest.approx(get_true_seconds(name), abs=0.05)
        assert read_labels(f"transferred/{name}.csv").names == [
            f"{11 + n // 3}.{n % 3 + 1}" for n in notes
        ]
        occurrences = np.sort(performance.occurrences, order="seconds")
        assert occurrences["event"].tolist() == notes
        assert occurrences["seconds"] == pytest.approx(get_true_seconds(name), abs=0.05)
    assert alignbench.check_data("transferred").findings == []


def test_transfer_labels_gives_valid_dataset_for_disjoint_excerpts():
    write_score("plain.musicxml", list(enumerate(PITCHES.reshape(-1, 3).tolist(), 1)))
    write_take("a", B)
    write_take("b", A)
    alignbench.transfer_labels(["plain.musicxml", "a.wav", "b.wav"], out="out")
    (piece,) = alignbench.load_dataset("folder", "out").pieces
    assert piece.score.event_beats.tolist() == list(range(48))
    expected = [np.nan] * 24 + get_true_seconds("a", 24).tolist()
    assert piece.performances[0].event_seconds == pytest.approx(expected, abs=0.05, nan_ok=True)


def test_align_command_preserves_existing_files(command):
    arguments = ["align", "a.musicxml", "a.wav"]
    Path("mine.csv").write_text("my notes")
    assert "Move it" in command(*arguments, "--notes", "mine.csv").err
    assert "inputs" in command(*arguments, "--notes", "a.musicxml").err
    assert "belongs to the labels" in command(*arguments, "--notes", "transferred/a.csv").err
    assert command(*arguments, "--out", ".").status == command(*arguments, "--out", ".").status == 0
    assert command(*arguments).out.startswith("a.musicxml,a.wav\n")
    Path("transferred/a.csv").write_text("edited")
    assert command(*arguments).status == 1
    result = command(*arguments, "--notes", "notes.csv")
    assert (result.status, "No beat labels were written" in result.err) == (0, True)
    assert (Path("transferred/a.csv").read_text(), len(read_table("notes.csv"))) == ("edited", 72)


def test_align_gives_exact_onsets_of_midi_performance():
    ticks = np.random.default_rng(1).integers(280, 400, 72)
    write_midi("take.mid", PITCHES[TAKES["a"]], ticks)
    alignment = alignbench.align(["take.mid", "a.musicxml"])
    expected = (np.cumsum(ticks) - ticks) / 960
    assert [row.onset_seconds for row in alignment.list_notes()] == pytest.approx(
        expected, abs=1e-5
    )
    assert alignment.transfer(np.arange(72), 1, 0) == pytest.approx(expected, abs=1e-3)


def test_match_onsets_gives_each_midi_note_to_one_score_note():
    estimates, onsets = np.array([1, 1.1, 2, 2.1, 3]), np.array([1.09, 2.06, 2.16, 3.2])
    np.testing.assert_array_equal(
        match_onsets(estimates, onsets, 0.3), [np.nan, 1.09, 2.06, 2.16, np.nan]
    )


@pytest.mark.parametrize(
    ("paths", "label_files"),
    [
        (["take.mid", "b.mid"], ["take.txt"]),
        (["take.mid", "a.wav", "copy.mid"], ["copy.txt"]),
        (["take.mid", "a.wav"], ["take.txt", "a.txt"]),
    ],
)
def test_transfer_labels_from_midi_labels_every_pass_of_repeat(paths, label_files):
    """Each bar has a label. The first MIDI file is aligned with all the other files."""
    bars = range(0, 48, 3)
    for name in "take", "copy":
        write_midi(f"{name}.mid", PITCHES, [320] * 48)
        Path(f"{name}.txt").write_text("".join(f"{note / 3:.6f}\tn{note}\n" for note in bars))
    write_midi("b.mid", PITCHES[TAKES["b"]], [300] * 72)
    Path("a.txt").write_text(f"{get_true_seconds('a')[54]}\tn30\n")
    name = Path(paths[1]).stem
    seconds = get_true_seconds("a") if name == "a" else np.arange(72) * 300 / 960
    occurrences = alignbench.transfer_labels(paths, label_files, out="out").occurrences[1]
    assert (3 * occurrences.event_indices).tolist() == TAKES[name][::3]
    assert occurrences.seconds == pytest.approx(seconds[::3], abs=0.05)


@pytest.mark.parametrize("has_repeat", [True, False])
def test_align_leaves_repeat_of_midi_score_unmatched_but_not_pause(has_repeat):
    write_midi("score.mid", PITCHES, [480] * 48)
    write_take("a", TAKES["a"])
    if not has_repeat:
        samples, rate = soundfile.read("a.wav")
        samples[round(7.7 * rate) : round(14.9 * rate)] = 0
        soundfile.write("a.wav", samples, rate)
    alignment = alignbench.align(["score.mid", "a.wav"])
    expected_gaps = [pytest.approx((7.4, 14.9), abs=0.05)] * has_repeat
    assert find_unmatched_intervals(alignment, 1, [0]) == expected_gaps


def test_align_command_labels_beats_only_of_quantised_midi_score(command):
    write_midi("score.mid", PITCHES[TAKES["a"]], [480] * 72)
    assert command("align", "score.mid", "a.wav", "--out", "beats").status == 0
    assert read_labels("beats/a.csv").seconds == pytest.approx(get_true_seconds("a"), abs=0.05)

    ticks = np.random.default_rng(1).integers(280, 400, 72)
    write_midi("take.mid", PITCHES[TAKES["a"]], ticks)
    result = command("align", "take.mid", "a.wav", "--out", "out")
    assert (result.status, "not on its beats" in result.err, Path("out").exists()) == (
        1,
        True,
        False,
    )
    np.savetxt("take.txt", (np.cumsum(ticks) - ticks) / 960, "%.6f")
    assert command("align", "take.mid", "a.wav", "--labels", "take.txt", "--clicks").status == 0
    assert read_labels("transferred/a.txt").seconds == pytest.approx(
        get_true_seconds("a"), abs=0.05
    )


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["a.wav", "b.wav", "--notes", "notes.csv"], "--notes requires"),
        (["a.musicxml", "b.xml", "a.wav"], "both MusicXML"),
        (["missing.musicxml", "a.wav"], "missing.musicxml"),
        (["a.musicxml", "missing.mid"], "missing.mid"),
        (["a.musicxml", "a.wav", "-a", "consensus"], "cannot align a score"),
    ],
)
def test_align_command_rejects_invalid_score_arguments(command, arguments, message):
    result = command("align", *arguments)
    assert (result.status, message in result.err) == (1, True)


def test_align_reports_missing_midi_file_and_aligns_the_rest():
    assert list(alignbench.align(["a.musicxml", "missing.mid", "a.wav"]).problems) == [1]


def test_list_beats_counts_dotted_beats_and_upbeats():
    bars = [(0, [60] * 3), (1, [60] * 6), (2, [60] * 3), ("2a", [60] * 3), (3, [60] * 6)]
    write_score("b.musicxml", bars, metre=(6, 8), repeats=[(0, 2)])
    beats = list_beats(alignbench.read_notation("b.musicxml"))
    labels = ["0.2", "1.1", "1.2", "2.1"] * 2 + ["2a.2", "3.1", "3.2"]
    assert [f"{beat.bar_number}.{beat.number}" for beat in beats] == labels
    assert [beat.position for beat in beats] == pytest.approx(1.5 * np.arange(11))


def test_move_to_common_axis_preserves_the_time_of_every_note():
    written, random = alignbench.read_notation("a.musicxml").written, np.random.default_rng(0)
    for _ in range(30):
        notations = [
            written.unfold(np.concatenate([np.arange(start, start + 4) for start in starts]))
            for starts in random.integers(0, 12, (3, 4))
        ]
        common, bar_indices = merge_unfoldings(notations)
        for notation, indices in zip(notations, bar_indices, strict=True):
            seconds = np.cumsum(random.uniform(0.1, 1, 48))
            rows = np.column_stack([notation.notes["onset_quarter"], seconds])
            performance = alignbench.ScoreAlignment(
                notation=notation, onset_seconds=seconds, alignment=alignbench.Alignment(rows)
            )
            mapped = move_to_common_axis(performance, common, indices).transfer(
                common.notes["onset_quarter"]
            )
            is_played = np.isin(common.notes["bar_index"], indices)
            assert common.notes["id"][is_played].tolist() == notation.notes["id"].tolist()
            assert mapped[is_played] == pytest.approx(seconds, abs=1e-5)
            assert np.isnan(mapped[~is_played]).all()
