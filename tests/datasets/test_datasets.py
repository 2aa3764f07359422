import json
import shutil

import numpy as np
import pytest
import soundfile
from numpy.testing import assert_array_equal

from alignbench import InputError, MissingDataError, Registry, digest, load_dataset
from alignbench.runner.plan import plan_task
from alignbench_datasets.adapters import demo
from alignbench_datasets.catalog import alignbench_datasets
from alignbench_datasets.synthesis import rendered_audio

# Origin, minimum piece count, minimum recording count of the first piece, a piece and its events.
EXPECTED = {
    "demo": ("generated", 6, 10, "barcarolle", 185),
    "vienna4x22": ("rendered", 4, 22, "Chopin_op10_no3", 166),
    "asap": ("rendered", 11, 10, "Beethoven/Piano_Sonatas/17-1_no_repeat", 1625),
    "mazurkabl": ("times", 20, 34, "M06-1", 337),
    "guitarset": ("recorded", 2, 1, "BN1-129-Eb_comp", 133),
    "vienna-tapes": ("recorded", 1, 3, None, None),
    "k265": ("recorded", 1, 5, None, None),
    "arme": ("recorded", 1, 3, "Haydn_op74_no1", 156),
    "makam": ("recorded", 17, 2, "Gel/whole", 15),
}
# These have their own tests: the first has no local copy, and the others have no performances.
UNLOADED_DATASETS = ("matchmaker", "rooms", "audience")
ETUDE = "Chopin/Etudes_op_10/2"


@pytest.mark.parametrize(
    "dataset",
    [item for item in alignbench_datasets() if item.name not in UNLOADED_DATASETS],
    ids=lambda dataset: dataset.name,
)
def test_load_dataset_returns_consistent_corpus(dataset, real_data, monkeypatch):
    assert dataset.licence and dataset.citation and dataset.summary
    if dataset.needs_folder:
        real_data(dataset.name)
    with monkeypatch.context() as patch:
        patch.delattr(rendered_audio, "render_notes")  # loading never renders
        corpus = load_dataset(
            dataset.name, kind="onsets" if "guitar" in dataset.name else "pairwise"
        )
    origin, piece_count, recording_count, piece_name, event_count = EXPECTED[dataset.name]
    first_performances = corpus.pieces[0].performances
    assert (
        corpus.origin == origin
        and len(corpus.pieces) >= piece_count
        and len(first_performances) >= recording_count
    )
    if piece_name is not None:
        [piece] = [piece for piece in corpus.pieces if piece.name == piece_name]
        assert len(piece.performances[0].event_seconds) == event_count

    hashes = [
        performance.source_hash for piece in corpus.pieces for performance in piece.performances
    ]
    assert len(set(hashes)) == len(hashes)
    for piece in corpus.pieces:
        for performance in piece.performances:
            missing = np.isnan(performance.event_seconds)
            seconds = performance.event_seconds[~missing]
            assert seconds.min() >= 0 and np.mean(np.diff(seconds) >= 0) > 0.95
            assert_array_equal(
                missing, False if performance.unlabelled is None else performance.unlabelled
            )
            assert (performance.audio is None) == (origin == "times")
            assert performance.audio is None or seconds.max() < performance.audio.get_duration()
            assert (
                performance.onset_seconds is None or (np.diff(performance.onset_seconds) >= 0).all()
            )
            if piece.score:
                assert len(performance.event_seconds) == len(piece.score.event_beats)
                assert len(performance.bar_seconds) == len(piece.score.bar_beats)
                assert (
                    np.diff(performance.bar_seconds[~np.isnan(performance.bar_seconds)]) > 0
                ).all()
        if piece.score:
            assert (np.diff(piece.score.event_beats) >= 0).all()
            assert (np.diff(piece.score.bar_beats) > 0).all()


@pytest.mark.parametrize("name", ["vienna4x22", "asap", "mazurkabl", "guitarset"])
def test_load_dataset_reports_fetch_command_for_empty_directory(name, tmp_path):
    with pytest.raises(MissingDataError, match=f"alignbench data fetch {name}"):
        load_dataset(name, tmp_path, kind="onsets")


def test_demo_is_deterministic_and_independent_of_selection(monkeypatch):
    monkeypatch.setattr(demo, "_generate_piece", demo._generate_piece.__wrapped__)  # not memoized
    corpus = load_dataset("demo")
    performances = [performance for piece in corpus.pieces for performance in piece.performances]
    assert (
        digest(
            [(performance.audio.notes, performance.event_seconds) for performance in performances]
        )
        == "d881d5df331d14d7abc71b31bb8fe7cb"
    )
    [selected] = load_dataset("demo", pieces=["waltz"], recordings=["p10"]).pieces[0].performances
    assert selected.source_hash == performances[-1].source_hash
    assert min(len(piece.score.event_beats) for piece in corpus.pieces) >= 170


def test_vienna_ballade_excerpt_duration_matches_thesis(real_data):
    real_data("vienna4x22")
    [ballade] = load_dataset("vienna4x22", pieces=["Chopin_op38"]).pieces
    spans = [
        performance.event_seconds[39] - performance.event_seconds[0]
        for performance in ballade.performances
    ]
    assert (round(min(spans)), round(max(spans))) == (20, 26)
    assert np.mean(spans) == pytest.approx(22.5, abs=0.25)


@pytest.fixture
def vienna_subset(real_data, tmp_path):
    (tmp_path / "match").mkdir()
    for path in real_data("vienna4x22").glob("match/Schubert*p0[12].match"):
        shutil.copyfile(path, tmp_path / "match" / path.name)
    return tmp_path


def test_vienna_loads_recorded_audio_and_other_instruments(vienna_subset):
    with pytest.raises(MissingDataError, match=r"no15_p01\.wav is missing.*audio\.zip"):
        load_dataset("vienna4x22", vienna_subset, audio="recorded")
    with pytest.raises(InputError, match="rendered"):
        load_dataset("vienna4x22", vienna_subset, audio="real")
    (vienna_subset / "audio").mkdir()
    soundfile.write(vienna_subset / "audio/Schubert_D783_no15_p01.wav", np.zeros(8000), 8000)
    corpora = [
        load_dataset("vienna4x22", vienna_subset, recordings=["p01"], **params)
        for params in ({"audio": "recorded"}, {}, {"instrument": "guitar"}, {"instrument": "organ"})
    ]
    performances = [corpus.pieces[0].performances[0] for corpus in corpora]
    assert [corpus.origin for corpus in corpora] == ["recorded", *["rendered"] * 3]
    assert performances[0].audio.get_duration() == pytest.approx(1)
    assert (
        len({performance.source_hash for performance in performances})
        == len({t.audio.key for t in performances})
        == 4
    )


def test_vienna_rejects_truncated_match_file(vienna_subset):
    path = vienna_subset / "match/Schubert_D783_no15_p02.match"
    path.write_bytes(b"".join(path.read_bytes().splitlines(keepends=True)[:200]))
    with pytest.raises(InputError, match=r"p02\.match: the score differs"):
        load_dataset("vienna4x22", vienna_subset)


def test_asap_loads_robust_performances_with_majority_score(real_data, tmp_path, caplog):
    (tmp_path / ETUDE).mkdir(parents=True)
    original = (real_data("asap") / ETUDE / "Shi01.match").read_bytes()
    other = (real_data("asap") / "Chopin/Etudes_op_10/5/Bach02.match").read_bytes()
    files = {"A": other, "B": original, "C": original, "NotRobust": b"unread", "Unlisted": b""}
    for name, content in files.items():
        (tmp_path / ETUDE / f"{name}.match").write_bytes(content)
    rows = {"A": "1.0", "B": "1.0", "C": "1.0", "NotRobust": "0.0", "Absent": "1.0"}
    lines = [f"{robust},{ETUDE}/{name}.match" for name, robust in rows.items()]
    (tmp_path / "metadata.csv").write_text(
        "\n".join(["robust_note_alignment,match_file", *lines, ","])
    )
    [piece] = load_dataset("asap", tmp_path).pieces
    assert (piece.name, [performance.name for performance in piece.performances]) == (
        ETUDE,
        ["B", "C"],
    )
    assert "excluded A," in caplog.text


def test_mazurkabl_reads_upbeat_and_empty_cell_and_rejects_short_row(tmp_path):
    (tmp_path / "beat_time").mkdir()
    path = tmp_path / "beat_time/M01-1beat_time.csv"
    text = ",measure_number,beat_number,pidA,pidB\n0,1,2,1,2\n1,2,0,1.5,3\n2,2,1,2,\n"
    path.write_text(text)
    [piece] = load_dataset("mazurkabl", tmp_path).pieces
    assert_array_equal(piece.score.event_beats - piece.score.bar_beats, [-1, 0, 1])
    assert_array_equal(piece.performances[1].event_seconds, [2, 3, np.nan])
    assert_array_equal(piece.performances[1].bar_seconds, [3])
    path.write_text(text + "3,2,2,2.5\n")
    with pytest.raises(InputError, match="line 5: expected 5 numbers"):
        load_dataset("mazurkabl", tmp_path)


@pytest.mark.parametrize(
    "content", [b"", b"a,b\n1,2,3\n", b"measure_number,beat_number,\xe8\n1,0,1\n"]
)
@pytest.mark.parametrize(
    ("name", "filename"), [("mazurkabl", "beat_time/M01-1beat_time.csv"), ("asap", "metadata.csv")]
)
def test_load_dataset_rejects_invalid_csv_file(name, filename, content, tmp_path):
    path = tmp_path / filename
    path.parent.mkdir(exist_ok=True)
    path.write_bytes(content)
    with pytest.raises(InputError) as error:
        load_dataset(name, tmp_path)
    assert error.value.path == str(path)


def test_guitarset_source_hash_covers_only_onsets_and_audio(tmp_path):
    def get_source_hash(onsets, amplitude=0.0, indent=None, **metadata):
        notes = [{"time": seconds, "duration": 0.1, "value": 60} for seconds in onsets]
        jams = {"annotations": [{"namespace": "note_midi", "data": notes}], **metadata}
        (tmp_path / "00_a.jams").write_text(json.dumps(jams, indent=indent))
        soundfile.write(tmp_path / "00_a_mic.wav", np.full(16000, amplitude), 8000)
        [piece] = load_dataset("guitarset", tmp_path, kind="onsets").pieces
        return piece.performances[0].source_hash

    expected = get_source_hash([0.3, 1.0])
    assert get_source_hash([1, 0.1 + 0.2], indent=2, file_metadata={"title": "a"}) == expected
    assert get_source_hash([0.301, 1.0]) != expected
    assert get_source_hash([0.3, 1.0], amplitude=0.1) != expected


def test_guitarset_loads_from_archive_directories(real_data, tmp_path):
    for pattern, directory in ("*solo.jams", "annotation"), ("*.wav", "audio_mono-mic"):
        (tmp_path / directory).mkdir()
        for path in real_data("guitarset").rglob(f"00_BN1-129-Eb{pattern}"):
            shutil.copyfile(path, tmp_path / directory / path.name)
    [piece] = load_dataset("guitarset", tmp_path, kind="onsets").pieces
    assert (piece.name, len(piece.performances[0].onset_seconds)) == ("BN1-129-Eb_solo", 71)
    with pytest.raises(InputError, match="only onsets"):
        load_dataset("guitarset", tmp_path)


@pytest.mark.parametrize(
    ("task", "dataset", "case_count"),
    [
        ("vienna-pairwise", "vienna4x22", 48),
        ("vienna-multiple", "vienna4x22", 24),
        ("vienna-robust", "vienna4x22", 216),
        ("asap-structure", "asap", 20),
        ("violin-pairwise", "arme", 3),
        ("singing-pairwise", "makam", 9),
        ("asap-pairwise", "asap", 36),
        ("tapes-pairwise", "vienna-tapes", 3),
        ("k265-pairwise", "k265", 10),
    ],
)
def test_tasks_exclude_development_data(task, dataset, case_count, real_data):
    for name in (dataset, "rooms", "audience") if task == "vienna-robust" else (dataset,):
        real_data(name)
    plan = plan_task(task)
    assert len({case.id for case in plan.cases}) == case_count
    names = {getattr(item, "name", item).partition(":")[0] for item in plan.task.entrants}
    assert names <= set(Registry.installed().entrants)
    assert not any(c.piece.startswith(("Haydn/", "Chopin/Ballades", "Aksam")) for c in plan.cases)
    if dataset == "vienna4x22":
        pianists = {name for case in plan.cases for name in case.recordings}
        assert pianists == {f"p{number}" for number in range(12, 23)}


def test_hall_condition_is_equal_in_vienna_and_asap_tasks(real_data):
    for name in "vienna4x22", "asap", "rooms", "audience":
        real_data(name)
    settings = {"max_recordings": 2, "pieces": ["Schubert*", ETUDE]}
    vienna, asap = (
        plan_task(n, settings=settings).task for n in ("vienna-robust", "asap-pairwise")
    )
    assert vienna.conditions["hall"] == asap.conditions["hall"]
