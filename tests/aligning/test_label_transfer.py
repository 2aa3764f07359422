import csv
import shutil
from pathlib import Path

import numpy as np
import pytest
import soundfile

import alignbench
from alignbench import InputError
from alignbench.aligning.file_alignment import FileAlignment
from alignbench.aligning.label_transfer.time_mapping import build_warp
from alignbench.io.labels import read_labels

pytestmark = pytest.mark.usefixtures("memoized_aligners", "memoized_tempo_plots")

EVENT_COUNT = 72
EVENT_NAMES = [f"{n // 12 + 1}.{n % 12 + 1}" for n in range(EVENT_COUNT)]  # with 1.1 and 1.10
RETAINED_INDICES = np.r_[:24, 48:EVENT_COUNT]
AUDIO_NAMES = ["a.wav", "b.wav", "c.wav"]


@pytest.fixture(scope="module")
def reference_seconds(music):
    """Event seconds per recording; recording c omits the middle third."""
    seconds = np.full((EVENT_COUNT, 3), np.nan)
    seconds[:, 0], seconds[:, 1] = (
        music.generate_onsets(EVENT_COUNT),
        music.generate_onsets(EVENT_COUNT, seed=1, beat=0.45),
    )
    seconds[RETAINED_INDICES, 2] = music.generate_onsets(len(RETAINED_INDICES), seed=2)
    return seconds


@pytest.fixture(scope="module")
def audio_directory(music, reference_seconds, tmp_path_factory):
    directory = tmp_path_factory.mktemp("takes")
    for name, seconds in zip(AUDIO_NAMES, reference_seconds.T, strict=True):
        played = np.flatnonzero(~np.isnan(seconds))
        music.write_recording(directory / name, seconds[played], notes=played)
    return directory


@pytest.fixture(autouse=True)
def _working_directory(audio_directory, music, reference_seconds, tmp_path, monkeypatch):
    """Copy the three recordings and the second one's labels to the working directory."""
    shutil.copytree(audio_directory, tmp_path, dirs_exist_ok=True)
    music.write_labels(tmp_path / "beats.txt", reference_seconds[:, 1], EVENT_NAMES)
    monkeypatch.chdir(tmp_path)


def read_report_table(name):
    with Path("transferred/transfer-report", name).open(newline="", encoding="utf-8") as file:
        return list(csv.DictReader(file))


def snapshot_files():
    return {path: path.read_bytes() for path in Path().rglob("*") if path.is_file()}


def test_transfer_command_writes_labels_tables_and_clicks(command, reference_seconds):
    result = command("align", *AUDIO_NAMES, "--labels", "beats.txt", "--clicks")
    assert result.status == 0
    assert "beats.txt as the labels of b.wav" in result.err
    assert "c.wav omits 24 " in result.err
    assert Path("transferred/b.txt").read_bytes() == Path("beats.txt").read_bytes()
    complete, cut = read_labels("transferred/a.txt"), read_labels("transferred/c.txt")
    assert (complete.names, cut.names) == (EVENT_NAMES, [EVENT_NAMES[n] for n in RETAINED_INDICES])
    assert complete.seconds == pytest.approx(reference_seconds[:, 0], abs=0.05)
    assert cut.seconds == pytest.approx(reference_seconds[RETAINED_INDICES, 2], abs=0.05)

    beats = read_report_table("beats.csv")
    assert [row["label"] for row in beats] == EVENT_NAMES
    assert [float(row["c.wav"]) for row in beats if row["c.wav"]] == pytest.approx(cut.seconds)
    tempi = [float(row["b.wav"]) for row in read_report_table("tempo.csv")[:-1]]
    assert tempi == pytest.approx(60 / np.diff(reference_seconds[:, 1]), abs=0.01)
    review_rows = read_report_table("doubtful.csv")
    assert review_rows == sorted(review_rows, key=lambda row: -float(row["doubt"]))
    assert {("c.wav", "24"), ("c.wav", "49")} <= {
        (row["recording"], row["event"]) for row in review_rows
    }

    clicked, rate = soundfile.read("transferred/transfer-report/a.clicks.flac")
    music = soundfile.read("a.wav")[0]
    added = np.flatnonzero(np.abs(clicked - 0.6 * music / np.abs(music).max()) > 0.05) / rate
    assert added[np.diff(added, prepend=-1) > 0.1] == pytest.approx(complete.seconds, abs=0.001)


def test_transfer_output_loads_as_dataset_without_event_ids(music, reference_seconds):
    music.write_labels(Path("b.txt"), reference_seconds[:, 1])
    alignbench.transfer_labels(AUDIO_NAMES, "b.txt", out="corpus/piece")
    corpus = alignbench.load_dataset("folder", "corpus")
    assert corpus.transferred
    (piece,) = corpus.pieces
    np.testing.assert_allclose(
        [p.event_seconds for p in piece.performances], reference_seconds.T, atol=0.05
    )


def test_transfer_preserves_label_text_and_escapes_formulas(reference_seconds):
    names = ["=1+1", "<b>; Thème", *EVENT_NAMES[2:]]
    rows = [
        f'"{n}";{t:.3f}'.replace(f"{t:.3f}", f"{t:.3f}".replace(".", ","))
        for n, t in zip(names, reference_seconds[:, 0], strict=True)
    ]
    Path("a.csv").write_bytes("\r\n".join(["Etude", "Label;Start", *rows]).encode("utf-8-sig"))
    alignbench.transfer_labels(AUDIO_NAMES[:2], "a.csv", out="transferred")
    assert (
        Path("transferred/b.csv")
        .read_bytes()
        .startswith('\ufeffEtude\r\nLabel;Start\r\n"=1+1";0,'.encode())
    )
    assert read_labels("transferred/b.csv").names == names
    assert [row["label"] for row in read_report_table("beats.csv")[:2]] == ["'=1+1", "<b>; Thème"]


@pytest.mark.parametrize("audio_names", [AUDIO_NAMES[:2], AUDIO_NAMES])
def test_transfer_applies_corrections_exactly(music, reference_seconds, audio_names):
    corrected = (reference_seconds[[10, 60], 0] + [0.123456, -0.1]).round(6)
    music.write_labels(Path("fixes.txt"), corrected, [EVENT_NAMES[10], EVENT_NAMES[60]])
    transfer = alignbench.transfer_labels(
        audio_names, {"a.wav": "fixes.txt", "b": "beats.txt"}, out="out"
    )
    written = read_labels("out/a.txt").seconds
    assert written[[10, 60]].tolist() == corrected.tolist()
    assert np.delete(written, [10, 60]) == pytest.approx(
        np.delete(reference_seconds[:, 0], [10, 60]), abs=0.05
    )
    sources = transfer.seconds[[10, 60], 1]
    assert transfer.alignment.transfer(sources, 1, 0) == pytest.approx(corrected, abs=1e-6)


def test_transfer_rerun_preserves_edited_labels(command, music, reference_seconds):
    music.write_labels(Path("beats.txt"), reference_seconds[:, 1])
    arguments = ("align", *AUDIO_NAMES, "--labels", "beats.txt")
    assert command(*arguments).status == command(*arguments).status == 0

    seconds = read_labels("transferred/c.txt").seconds
    seconds[30] += 0.1
    edited = music.write_labels(Path("transferred/c.txt"), seconds).read_bytes()
    for _ in range(2):
        before, rejected = snapshot_files(), command(*arguments)
        assert (rejected.status, snapshot_files() == before) == (1, True)
        assert "--labels transferred/c.txt" in rejected.err
        assert command(*arguments, "--labels", "transferred/c.txt").status == 0
        assert Path("transferred/c.txt").read_bytes() == edited
        assert float(read_report_table("beats.csv")[54]["c.wav"]) == pytest.approx(
            seconds[30], abs=1e-6
        )
    assert command(*arguments, "--overwrite").status == 0
    assert Path("transferred/c.txt").read_bytes() != edited


def test_transfer_to_input_directory_preserves_files(command):
    Path("beats.txt").rename("b.txt")
    Path("a.txt").write_text("my notes")
    before = snapshot_files()
    assert command("align", *AUDIO_NAMES, "--labels", "b.txt", "--out", ".").status == 1
    assert snapshot_files() == before
    del before[Path("a.txt")]
    assert (
        command("align", *AUDIO_NAMES, "--labels", "b.txt", "--out", ".", "--overwrite").status == 0
    )
    assert (
        command("align", *AUDIO_NAMES[:2], "--labels", "b.txt", "--out", ".", "--overwrite").status
        == 0
    )
    assert before.items() <= snapshot_files().items()


def test_transfer_rejects_directory_of_other_transfer(command):
    command("align", *AUDIO_NAMES, "--labels", "beats.txt", "-a", "stretch")
    assert "c.wav" in command("align", *AUDIO_NAMES[:2], "--labels", "beats.txt").err
    command("align", *AUDIO_NAMES[:2], "--labels", "beats.txt", "-a", "stretch", "--overwrite")
    assert len(alignbench.load_dataset("folder", "transferred").pieces[0].performances) == 2
    assert Path("c.wav").exists()


def test_transfer_skips_unreadable_recording(command):
    Path("bad.mp3").write_text("not audio")
    result = command(
        "align", "bad.mp3", *AUDIO_NAMES[:2], "--labels", "b.wav=beats.txt", "-o", "out"
    )
    assert (result.status, "bad.mp3" in result.err) == (1, True)
    assert sorted(path.name for path in Path("out").glob("*.txt")) == ["a.txt", "b.txt"]


def test_transfer_disambiguates_equal_file_names(reference_seconds):
    for audio_name, directory in zip(AUDIO_NAMES, "xy", strict=False):
        Path(directory).mkdir()
        Path(audio_name).rename(f"{directory}/take.wav")
    alignbench.transfer_labels(
        ["x/take.wav", "y/take.wav"], Path("beats.txt").rename("y/take.txt"), out="out"
    )
    assert read_labels("out/x-take.txt").seconds == pytest.approx(reference_seconds[:, 0], abs=0.05)


def test_transfer_rejects_invalid_labels(music, reference_seconds):
    music.write_labels(Path("marks.txt"), [3.3, 9.1])
    music.write_labels(Path("a.txt"), reference_seconds[:, 0] * 1000)
    music.write_labels(Path("c.txt"), [5.0, 4.0], EVENT_NAMES[:2])
    for labels, message in [
        ("marks.txt", "cannot tell which recording"),
        ("a.txt", "line 1: 500 s is past the end"),
        (["beats.txt", "c.txt"], "same order"),
        ({"d.wav": "beats.txt"}, "not one of the recordings"),
    ]:
        with pytest.raises(InputError, match=message):
            alignbench.transfer_labels(AUDIO_NAMES, labels, "stretch", out="out")
    assert not Path("out").exists()


def test_review_list_ranks_misplaced_beat_first(command, reference_seconds):
    perturbed = reference_seconds[:, :2].copy()
    perturbed[40, 0] += 0.2
    Path("planted.py").write_text(
        "import alignbench\n\n@alignbench.entrant('planted', kind='pairwise')\n"
        f"def planted(recordings):\n    return {perturbed.tolist()}\n"
    )
    command(
        "align",
        *AUDIO_NAMES[:2],
        "--labels",
        "beats.txt",
        "--plugin",
        "planted.py",
        "-a",
        "planted",
    )
    assert read_report_table("doubtful.csv")[0]["label"] == EVENT_NAMES[40]


@pytest.mark.parametrize(("name", "source"), [("k265", 0), ("vienna-tapes", 1)])
def test_transfer_is_within_50_ms_on_recorded_data(real_data, name, source):
    (piece,) = alignbench.load_dataset("folder", real_data(name)).pieces
    paths = [performance.audio.path for performance in piece.performances]
    files = [next(f for f in p.parent.glob(f"{p.stem}.*") if f != p) for p in paths]
    shutil.copyfile(files[source], "beats.txt")
    transfer = alignbench.transfer_labels(paths, "beats.txt")
    assert transfer.source == source
    errors = [
        abs(transfer.seconds[transfer.labels.index(event.label), index] - event.seconds)
        for index in transfer.warps
        for event in read_labels(files[index]).events
    ]
    assert np.mean(np.array(errors) <= 0.05) >= 0.98


def test_transfer_excludes_recording_without_events(music, reference_seconds):
    transfer = alignbench.transfer_labels(
        AUDIO_NAMES, music.write_labels(Path("a.txt"), reference_seconds[30:40, 0]), out="out"
    )
    assert list(transfer.alignment.problems) == [2]
    assert len(alignbench.load_dataset("folder", "out").pieces[0].performances) == 2


def test_transfer_reports_segment_missing_from_source(command, music, reference_seconds):
    music.write_labels(Path("c.txt"), reference_seconds[RETAINED_INDICES, 2])
    result = command("align", "a.wav", "c.wav", "--labels", "c.txt")
    assert "a.wav has no counterpart in c.wav at 10." in result.err
    assert read_labels("transferred/a.txt").seconds == pytest.approx(
        reference_seconds[RETAINED_INDICES, 0], abs=0.05
    )


def test_transfer_round_trips_label_past_audio_end(music, reference_seconds):
    music.write_labels(Path("a.txt"), [*reference_seconds[:, 0], reference_seconds[-1, 0] + 1.2])
    first = alignbench.transfer_labels(AUDIO_NAMES[:2], "a.txt", out="out")
    second = alignbench.transfer_labels(AUDIO_NAMES[:2], ["a.txt", "out/b.txt"], out="out")
    np.testing.assert_allclose(second.seconds, first.seconds, atol=1e-6)


def test_transfer_preserves_cp1252_encoding(reference_seconds):
    text = "Zeit;Name\r\n" + "".join(f"{t:.3f};Thème\r\n" for t in reference_seconds[:, 0])
    Path("a.csv").write_bytes(text.encode("cp1252"))
    alignbench.transfer_labels(AUDIO_NAMES[:2], "a.csv", "stretch", out="out")
    assert Path("out/b.csv").read_bytes().decode("cp1252").count(";Thème\r\n") == EVENT_COUNT


def test_align_rejects_map_path_of_transfer_output(command):
    result = command("align", *AUDIO_NAMES, "--labels", "beats.txt", "-o", "transferred/a.txt")
    assert (result.status, Path("transferred").exists()) == (1, False)
    assert "belongs to the labels" in result.err
    assert "different names" in command("align", *AUDIO_NAMES, "-o", "m.png", "--plot", "m.png").err


def test_transfer_assigns_sparse_labels_to_first_recording(music, reference_seconds):
    music.write_labels(Path("sections.txt"), reference_seconds[::12, 0])
    assert alignbench.transfer_labels(AUDIO_NAMES, "sections.txt", "stretch").source == 0


@pytest.mark.parametrize(
    ("rows", "expected"),
    [
        ([[0, 0], [1, 0], [3, 2]], [np.nan, np.nan, 0, 0.5, 1, 1.5]),
        (
            [[0, 0], [0.5, 0.5], [1, np.nan], [1.6, 0.5], [3, 1.9]],
            [0, np.nan, np.nan, 0.48, 0.9, 1.4],
        ),
    ],
    ids=["a map that waits for an excerpt", "a map that resumes late"],
)
def test_build_warp_maps_beats_at_segment_boundary(rows, expected):
    alignment = FileAlignment(
        np.array(rows, float), paths=[], durations=np.array(rows[-1]), problems={}, aligner=""
    )
    beats = np.arange(6) / 2
    mapped = build_warp(alignment, 0, 1, beats).map_starts(beats)[0]
    assert mapped == pytest.approx(expected, nan_ok=True)


def test_build_warp_omits_label_that_doubles_the_beat_before_a_jump():
    rows = np.array([[0, 0], [1.1, 1.1], [1.5, np.nan], [2.07, 1.12], [3, 2.05]])
    alignment = FileAlignment(rows, paths=[], durations=rows[-1], problems={}, aligner="")
    beats = np.array([0.75, 1, 1.25, 1.75, 2, 2.25, 2.5])
    expected = [0.75, 1, np.nan, np.nan, np.nan, 1.3, 1.55]
    assert build_warp(alignment, 0, 1, beats).map_starts(beats)[0] == pytest.approx(
        expected, nan_ok=True
    )


def test_tempo_is_empty_for_non_increasing_positions():
    Path("a.csv").write_text("time,position\n1,0\n1.5,1\n1.6,1\n2.1,2\n2.6,0\n")
    alignbench.transfer_labels(AUDIO_NAMES[:2], "a.csv", "stretch", out="transferred")
    tempi = [row["a.wav"] and float(row["a.wav"]) for row in read_report_table("tempo.csv")]
    assert tempi == [120, "", 120, "", ""]
