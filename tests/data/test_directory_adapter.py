import json

import numpy as np
import pytest

import alignbench
from alignbench import InputError
from alignbench.io.labels import Warp, read_labels

NAN = np.nan


@pytest.fixture
def load_piece(tmp_path, music):
    """A function that writes label files, each with a 12 s recording, and loads them."""

    def load_files(files, kind="pairwise", audio=True):
        (tmp_path / "piece").mkdir(exist_ok=True)
        for name, text in files.items():
            (tmp_path / "piece" / name).write_text(text, encoding="utf-8")
            if audio:
                music.write_recording(tmp_path / "piece" / f"{name[0]}.WAV", [0, 11], rate=4000)
        return alignbench.load_dataset("folder", tmp_path, kind=kind)

    return load_files


def get_event_seconds(corpus):
    return [performance.event_seconds for performance in corpus.pieces[0].performances]


def test_load_pairs_unique_labels_across_formats(load_piece):
    corpus = load_piece(
        {
            "a.txt": "1.0\t1.0\t1.1\n2.0\t2.0\t1.10\n3.0\t3.0\t2\n",
            "b.CSV": "Measure;Start\n2;4,5\n1.10;3,5\n1.9;2,5\n",
        }
    )
    np.testing.assert_array_equal(get_event_seconds(corpus), [[NAN, 1, 2, 3], [2.5, NAN, 3.5, 4.5]])
    assert (corpus.origin, corpus.transferred) == ("recorded", False)


@pytest.mark.parametrize("text", ["1000\n2000\n3000\n", "1\n2\n14\n", "-2\n2\n3\n"])
def test_load_rejects_labels_outside_audio(load_piece, tmp_path, text):
    with pytest.raises(InputError, match=r"b\.txt.* s is outside b\.WAV"):
        load_piece({"a.txt": "1\n2\n12.5\n", "b.txt": text})
    findings = alignbench.check_data(tmp_path).findings
    assert [(item.file, item.kind) for item in findings if item.is_blocking] == [
        ("piece/b.txt", "outside")
    ]


def test_load_pairs_non_unique_labels_by_time_order(load_piece):
    corpus = load_piece(
        {
            "a_annotations.txt": "1.0\t1.0\tb\n2.0\t2.0\tdb\n3.0\t3.0\tb\n",
            "b.txt": "2.5\n1.5\n3.5\n",
        }
    )
    np.testing.assert_array_equal(get_event_seconds(corpus), [[1, 2, 3], [1.5, 2.5, 3.5]])


def test_load_distinguishes_cut_from_unlabelled_events(load_piece):
    def format_labels(indices, seconds):
        return "".join(f"{t:.2f},e{n}\n" for n, t in zip(indices, seconds, strict=True))

    all_indices, played_indices = np.arange(12), [0, 1, 2, 3, 8, 9, 10, 11]
    corpus = load_piece(
        {
            "a.csv": format_labels(all_indices, all_indices),
            "b.csv": format_labels(played_indices, all_indices[:8]),
            "c.csv": format_labels(all_indices[:6], all_indices[:6]),
        }
    )
    _, cut_performance, partial_performance = corpus.pieces[0].performances
    assert np.isnan(cut_performance.event_seconds).sum() == 4
    assert not cut_performance.unlabelled.any()
    assert partial_performance.unlabelled.tolist() == [False] * 6 + [True] * 6


TEN_EVENTS = "".join(f"{n}.5,e{n}\n" for n in range(10))


@pytest.mark.parametrize(
    ("files", "message"),
    [
        (
            {"a.txt": "1\n2\n3\n", "b.txt": "1\n2\n", "c.txt": "1\n2\n3\n"},
            r"b\.txt: the file has 2 events where a\.txt has 3",
        ),
        (
            {"a.txt": "1.5,1.0\n2.5,2.0\n", "b.txt": "1.5,1\n2.5,2\n"},
            r"b\.txt, line 1: '1' and most other labels",
        ),
        (
            {"a.txt": TEN_EVENTS, "b.txt": TEN_EVENTS.replace("e4", "e3")},
            r"b\.txt, line 5: the label 'e3' is also at line 4",
        ),
        ({"a.txt": "1\n", "a.csv": "1\n"}, "also has a.txt"),
        ({"a.txt": "1\n", "b.doc": ""}, r"b\.WAV: there is no label file"),
        ({"a.txt": "1\nx\n", "b.txt": ""}, r"(?s)a\.txt, line 2.*b\.txt: the file holds no times"),
    ],
)
def test_load_reports_unreadable_or_unpaired_files(load_piece, files, message):
    with pytest.raises(InputError, match=message):
        load_piece(files)


def test_run_command_rejects_truncated_audio_before_starting(load_piece, tmp_path, command):
    load_piece({"a.txt": "1\n2\n", "b.txt": "1\n2\n"})
    audio = tmp_path / "piece/b.WAV"
    audio.write_bytes(audio.read_bytes()[:50_000])
    result = command("run", "pairwise", "--data", tmp_path, "-a", "stretch")
    assert result.status == 1
    assert "b.WAV: the file is truncated" in result.err
    assert not (tmp_path / "results").exists()


def test_load_ignores_hidden_and_unrelated_files(load_piece, tmp_path):
    (tmp_path / "__MACOSX").mkdir()
    (tmp_path / "__MACOSX/x.wav").touch()
    (tmp_path / "piece").mkdir()
    for name in "._a.wav", "README.txt", "~$a.csv", "cover.jpg":
        (tmp_path / "piece" / name).write_bytes(b"\0\1")
    assert len(get_event_seconds(load_piece({"a.txt": "1\n", "b.txt": "2\n"}))) == 2


def test_load_explains_layout_for_empty_directory(tmp_path):
    with pytest.raises(InputError, match="subdirectory"):
        alignbench.load_dataset("folder", tmp_path)


def test_load_does_not_pair_onsets(load_piece):
    corpus = load_piece({"a.txt": "1\n2\n3\n", "b.txt": "4\n"}, kind="onsets")
    np.testing.assert_array_equal(get_event_seconds(corpus), [[1, 2, 3], [4, NAN, NAN]])


@pytest.mark.parametrize(
    ("text", "beats", "lines", "bar_seconds"),
    [
        ("1.0,b\n2.0,db\n3.0,b\n4.0,db\n", [0, 1, 2, 3], [1, 3], [2, 4]),
        ("1.0,1.1\n2.0,1.2\n3.0,2.1\n4.0,2.2\n", [0, 1, 2, 3], [0, 2], [1, 3]),
        (
            "time,bar,beat\n1,1,1\n2,1,2.5\n3,2,1.5\n4,3,1\n",
            [0, 1.5, 2.5, 3],
            [0, 2, 3],
            [1, NAN, 4],
        ),
        ("time,bar,position\n1,1,0\n2,1,1.5\n3,2,4\n4,2,4.25\n", [0, 1.5, 4, 4.25], [0, 4], [1, 3]),
        ("start;measure\n1;1\n2;1,5\n3;2\n4;2,75\n", [1, 1.5, 2, 2.75], [1, 2], [1, 3]),
    ],
)
def test_load_builds_score_from_bars_without_audio(load_piece, text, beats, lines, bar_seconds):
    corpus = load_piece({"a.csv": text, "b.csv": text}, kind="identification", audio=False)
    piece = corpus.pieces[0]
    assert corpus.origin == "times"
    assert (piece.score.event_beats.tolist(), piece.score.bar_beats.tolist()) == (beats, lines)
    np.testing.assert_array_equal(piece.performances[0].bar_seconds, bar_seconds)


def test_load_rejects_identification_without_bars(load_piece):
    with pytest.raises(InputError, match="'bar' and 'beat'"):
        load_piece({"a.txt": "1\n2\n"}, kind="identification")


@pytest.mark.parametrize(("name", "shape"), [("k265", (5, 48)), ("vienna-tapes", (3, 166))])
def test_load_reads_recorded_datasets(real_data, name, shape):
    assert np.shape(get_event_seconds(alignbench.load_dataset("folder", real_data(name)))) == shape


def test_load_of_match_files_equals_vienna_adapter(real_data, tmp_path):
    for path in sorted(real_data("vienna4x22").rglob("Schubert*.match"))[:3]:
        (tmp_path / path.name).write_bytes(path.read_bytes())
    actual = alignbench.load_dataset("folder", tmp_path, kind="identification")
    expected = alignbench.load_dataset(
        "vienna4x22", pieces=["Schubert*"], max_recordings=3, kind="identification"
    )
    np.testing.assert_allclose(
        np.diff(get_event_seconds(actual)), np.diff(get_event_seconds(expected)), atol=1e-9
    )
    np.testing.assert_array_equal(
        actual.pieces[0].score.bar_beats, expected.pieces[0].score.bar_beats
    )


MATCH_TEMPLATE = """info(matchFileVersion,{version}).
info(midiClockUnits,500).
info(midiClockRate,500000).
snote(n1,[C,n],4,1:1,0,1/4,0.0,1.0,[v1])-note(a,{pitch},1000,1500,{rest}).
snote(n2,[C,n],4,1:2,0,1/4,1.0,2.0,[v1])-note(b,{pitch},2000,2500,{rest}).
snote(n3,[C,n],4,2:1,0,1/4,2.0,3.0,[v1])-note(c,{pitch},3000,3500,{rest}).
insertion-note(d,{pitch},2000,2100,{rest}).
sustain(1200,127).
"""


@pytest.mark.parametrize(
    ("version", "pitch", "rest"), [("1.0.0", "60", "64,0,0"), ("5.0", "[C,n],4", "3600,64")]
)
def test_rewrite_preserves_match_format(tmp_path, version, pitch, rest):
    path = tmp_path / "a.match"
    path.write_text(MATCH_TEMPLATE.format(version=version, pitch=pitch, rest=rest))
    labels = read_labels(path)
    assert (
        labels.seconds.tolist(),
        [event.seconds for event in labels.events if event.beat == 1],
    ) == ([1, 2, 3], [1, 3])
    path.write_text(
        labels.rewrite_times(Warp(lambda t: np.where(t == 2, NAN, 2 * t), lambda t: 2 * t, 9))
    )
    np.testing.assert_array_equal(read_labels(path).seconds, [2, NAN, 6])
    assert read_labels(path).onset_seconds.tolist() == [2, 6]
    assert "sustain(2400,127)." in path.read_text()
    assert f"{pitch},2000,3000,{rest.replace('3600', '7200')})" in path.read_text()


@pytest.mark.parametrize(
    ("task", "options", "field"),
    [
        ("multiple", ["-a", "stretch", "--set", "groups={3: 1}"], "within_1000ms"),
        ("onsets", ["-a", "aubio-kl"], "f_measure"),
        ("identification", ["-a", "nn-euclidean", "--set", "lengths=[8]"], "accuracy"),
    ],
)
def test_run_command_accepts_directory_for_each_task_kind(
    music, tmp_path, command, task, options, field
):
    for piece in range(2):
        for recording_index in range(3):
            onsets = music.generate_onsets(32, seed=piece) * (1 + recording_index / 10)
            path = music.write_recording(
                tmp_path / f"data/{piece}/{recording_index}.wav", onsets, seed=piece
            )
            music.write_labels(path.with_suffix(".txt"), onsets, ["db", "b", "b", "b"] * 8)
    result = command("run", task, "--data", "data", *options, "-j", "1", "--json")
    assert result.status == 0, result.err
    assert json.loads(result.out)[0]["metrics"][field] > 0.9


def format_passes(*passes):
    labels = [f"bar {bar}" for bars in passes for bar in bars]
    return "".join(f"{index / 4:.2f},{label}\n" for index, label in enumerate(labels))


def test_load_reads_repeated_labels_as_occurrences(load_piece):
    first, second = range(6), range(6, 12)
    files = {
        "a.csv": format_passes(first, first, second),
        "b.csv": format_passes(first, second, second),
    }
    a, b = load_piece(files).pieces[0].performances
    assert np.bincount(a.occurrences["event"]).tolist() == [2] * 6 + [1] * 6
    assert np.bincount(b.occurrences["event"]).tolist() == [1] * 6 + [2] * 6
    assert (a.event_seconds * 4).tolist() == list(range(6, 18))
    assert (b.event_seconds * 4).tolist() == list(range(12))


def test_load_pairs_equal_sequences_with_repeats_by_order(load_piece):
    text = format_passes(range(6), range(12))
    assert np.shape(get_event_seconds(load_piece({"a.csv": text, "b.csv": text}))) == (2, 18)


def test_load_does_not_read_beat_numbers_as_repeats(load_piece):
    files = {"a.csv": format_passes(*[range(6)] * 5), "b.csv": format_passes(*[range(6)] * 4)}
    with pytest.raises(InputError, match="has 24 events where"):
        load_piece(files)
