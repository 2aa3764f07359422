import json
import shutil

import numpy as np
import pytest
import soundfile

import alignbench
from alignbench.data.checks.event_order import check_order
from alignbench.data.checks.findings import CheckInput
from alignbench.io.labels.event_matching import PairedEvents

EVENT_COUNT = 120
LABELS = [f"{n // 4 + 1}.{n % 4 + 1}" for n in range(EVENT_COUNT)]


@pytest.fixture(scope="module")
def clean_directory(music, tmp_path_factory):
    data_directory = tmp_path_factory.mktemp("clean")
    for seed, name in enumerate("abc"):
        onsets = music.generate_onsets(EVENT_COUNT, seed=seed)
        music.write_recording(data_directory / f"piece/{name}.wav", onsets, rate=11_025)
        music.write_labels(data_directory / f"piece/{name}.txt", onsets, LABELS)
    return data_directory


@pytest.fixture
def data_directory(clean_directory, tmp_path):
    return shutil.copytree(clean_directory, tmp_path / "data")


@pytest.fixture
def true_seconds(music):
    return music.generate_onsets(EVENT_COUNT, seed=1)


def get_findings_by_kind(data_directory):
    """Return the findings by kind, asserting that all concern recording b."""
    findings = alignbench.check_data(data_directory).findings
    assert all(finding.file.startswith("piece/b.") for finding in findings), findings
    return {finding.kind: finding for finding in findings}


def test_check_command_accepts_clean_data(clean_directory, command):
    result = command("data", "check", clean_directory)
    assert (result.status, result.out) == (0, "No findings in 3 recordings.\n")


def test_check_data_accepts_tap_jitter(data_directory, music, true_seconds):
    music.write_labels(
        data_directory / "piece/b.txt",
        true_seconds + np.random.default_rng(0).normal(0, 0.02, EVENT_COUNT),
        LABELS,
    )
    assert get_findings_by_kind(data_directory) == {}


@pytest.mark.parametrize("name", ["k265", "vienna-tapes"])
def test_check_data_accepts_recorded_datasets(real_data, name):
    assert alignbench.check_data(real_data(name)).findings == []


def test_check_data_accepts_dataset_name():
    report = alignbench.check_data("demo")
    assert (report.findings, report.audio_count) == ([], 0)
    assert report.recording_count > 10


@pytest.mark.parametrize("offset", [0.05, -0.12, 0.4, 7.3])
def test_check_data_reports_offset_correction(data_directory, music, true_seconds, offset):
    music.write_labels(data_directory / "piece/b.txt", true_seconds + offset, LABELS)
    assert get_findings_by_kind(data_directory)["offset"].values["offset_seconds"] == pytest.approx(
        -offset, abs=0.015
    )


@pytest.mark.parametrize("ppm", [500, -3000, 88_435])
def test_check_data_reports_drift_correction(data_directory, music, true_seconds, ppm):
    labels = (true_seconds - 0.2) / (1 + ppm / 1e6)
    music.write_labels(data_directory / "piece/b.txt", labels, LABELS)
    values = get_findings_by_kind(data_directory)["drift"].values
    corrected = labels * (1 + values["drift_ppm"] / 1e6) + values["offset_seconds"]
    assert corrected == pytest.approx(true_seconds, abs=0.015)
    assert values["drift_ppm"] == pytest.approx(ppm, abs=60)


def test_check_data_detects_200_ppm_drift_in_two_minutes(tmp_path, music):
    onsets = music.generate_onsets(300)
    music.write_recording(tmp_path / "piece/b.wav", onsets, rate=11_025)
    music.write_labels(tmp_path / "piece/b.txt", onsets * (1 - 200e-6))
    assert get_findings_by_kind(tmp_path)["drift"].values["drift_ppm"] == pytest.approx(200, abs=25)


def test_check_data_detects_injected_errors_in_real_recording(real_data, tmp_path):
    (piece,) = real_data("vienna-tapes").iterdir()
    for name, transform in ("p20", lambda t: t + 0.1), ("p21", lambda t: t * 1.001):
        shutil.copyfile(piece / f"{name}.flac", tmp_path / f"{name}.flac")
        rows = np.loadtxt(piece / f"{name}.txt", dtype=str, delimiter="\t")
        (tmp_path / f"{name}.txt").write_text(
            "".join(f"{transform(float(t)):.4f},{n}\n" for t, _, n in rows)
        )
    offset, drift = alignbench.check_data(tmp_path).findings
    assert offset.values == {"offset_seconds": pytest.approx(-0.1, abs=0.015)}
    assert drift.values["drift_ppm"] == pytest.approx(-1000, abs=250)


@pytest.mark.parametrize(
    ("selection", "kind"), [(slice(80), "ends-early"), (slice(40, None), "starts-late")]
)
def test_check_data_reports_partial_label_coverage(
    data_directory, music, true_seconds, selection, kind
):
    music.write_labels(data_directory / "piece/b.txt", true_seconds[selection], LABELS[selection])
    findings = get_findings_by_kind(data_directory)
    assert findings.keys() == {kind, "structure"}
    assert findings[kind].values["unlabelled_seconds"] == pytest.approx(16, abs=2)


def test_check_data_reports_labels_past_audio_end(data_directory, music, true_seconds):
    music.write_recording(data_directory / "piece/b.wav", true_seconds[:100], tail=0.2)
    assert get_findings_by_kind(data_directory)["outside"].values["count"] == 20


@pytest.mark.parametrize("gap", [0, 0.04])
def test_check_data_reports_double_tap(data_directory, music, true_seconds, gap):
    music.write_labels(
        data_directory / "piece/b.txt",
        np.insert(true_seconds, 51, true_seconds[50] + gap),
        [*LABELS[:51], "x", *LABELS[51:]],
    )
    assert "line 52" in get_findings_by_kind(data_directory)["duplicate"].message


def test_check_data_reports_unordered_events(data_directory, music, true_seconds):
    true_seconds[[30, 31]] = true_seconds[[31, 30]]
    music.write_labels(data_directory / "piece/b.txt", true_seconds, LABELS)
    findings = get_findings_by_kind(data_directory)
    assert findings.keys() == {"unordered"}
    assert "line 32" in findings["unordered"].message


def test_check_data_reports_count_mismatch_as_blocking(data_directory, music, true_seconds):
    music.write_labels(data_directory / "piece/b.txt", np.delete(true_seconds, 7))
    finding = get_findings_by_kind(data_directory)["unpaired"]
    assert finding.is_blocking
    assert "119 events where a.txt has 120" in finding.message


def test_check_data_reports_unlabelled_repeat(data_directory, music):
    notes, onsets = np.r_[:60, 30:EVENT_COUNT], music.generate_onsets(EVENT_COUNT + 30, seed=1)
    music.write_recording(data_directory / "piece/b.wav", onsets, notes=notes)
    music.write_labels(data_directory / "piece/b.txt", np.delete(onsets, np.s_[60:90]), LABELS)
    assert "after '15.4'" in get_findings_by_kind(data_directory)["structure"].message


def test_check_data_reports_downbeat_mismatch(data_directory, music):
    for seed, name in enumerate("abc"):
        # With the other files' vocabulary, the labels of b.txt would not pair.
        names = list("1234") if name == "b" else ["db", "b", "b", "b"]
        labels = [names[(n - (name == "b" and n > 50)) % 4] for n in range(EVENT_COUNT)]
        music.write_labels(
            data_directory / f"piece/{name}.txt",
            music.generate_onsets(EVENT_COUNT, seed=seed),
            labels,
        )
    assert "line 53" in get_findings_by_kind(data_directory)["structure"].message


def test_check_data_reports_audio_edit(data_directory, music, true_seconds):
    music.write_recording(
        data_directory / "piece/b.wav", true_seconds + 0.15 * (np.arange(EVENT_COUNT) >= 80)
    )
    assert get_findings_by_kind(data_directory)["mismatch"].values[
        "start_seconds"
    ] == pytest.approx(true_seconds[80], abs=4)


def test_check_data_reports_labels_of_another_recording(data_directory, music):
    music.write_labels(
        data_directory / "piece/b.txt",
        music.generate_onsets(EVENT_COUNT, seed=9, beat=0.37),
        LABELS,
    )
    assert "mismatch" in get_findings_by_kind(data_directory)


@pytest.mark.parametrize("cents", [35, -101])
def test_check_data_reports_tuning_deviation(data_directory, music, true_seconds, cents):
    music.write_recording(data_directory / "piece/b.wav", true_seconds, cents=cents)
    assert get_findings_by_kind(data_directory)["tuning"].values["cents"] == pytest.approx(
        cents, abs=5
    )


def test_check_command_continues_after_unreadable_files(
    data_directory, music, true_seconds, command
):
    (data_directory / "piece/a.wav").write_text("not audio")
    (data_directory / "piece/c.txt").write_text("1.0\noops\n")
    music.write_labels(data_directory / "piece/b.txt", true_seconds - 0.1, LABELS)
    music.write_labels(data_directory / "piece/d.txt", true_seconds)
    result = command("data", "check", data_directory, "--json")
    assert result.status == 1
    assert [(row["file"], row["kind"], row["stops_a_run"]) for row in json.loads(result.out)] == [
        ("piece/a.wav", "unreadable", True),
        ("piece/b.txt", "offset", False),
        ("piece/c.txt", "unreadable", True),
        ("piece/d.txt", "unused", False),
    ]
    assert (
        "piece/c.txt\n  unreadable: Line 2: 'oops'" in command("data", "check", data_directory).out
    )


def test_run_command_ignores_non_blocking_findings(data_directory, music, true_seconds, command):
    true_seconds[[30, 31]] = true_seconds[[31, 30]]
    music.write_labels(data_directory / "piece/b.txt", true_seconds + 0.5, LABELS)
    result = command(
        "run", "pairwise", "--data", data_directory, "-a", "stretch", "-j", "1", "--json"
    )
    assert (result.status, json.loads(result.out)[0]["cases"]) == (0, 3)


@pytest.mark.parametrize("offset", [0.0, 0.27, -1.25])
def test_check_data_resolves_offset_of_metronomic_beats(tmp_path, music, offset):
    onsets = 2 + 0.5 * np.arange(201)
    music.write_recording(tmp_path / "piece/b.wav", onsets, rate=11_025)
    music.write_labels(tmp_path / "piece/b.txt", onsets + offset)
    offsets = {
        kind: finding.values["offset_seconds"]
        for kind, finding in get_findings_by_kind(tmp_path).items()
    }
    assert offsets == ({"offset": pytest.approx(-offset, abs=0.015)} if offset else {})


def test_check_data_ignores_applause(data_directory):
    samples, rate = soundfile.read(data_directory / "piece/b.wav")
    generator = np.random.default_rng(0)
    clap = generator.normal(0, 0.1, 200) * np.exp(-np.arange(200) / 45)
    applause = np.convolve(generator.random(8 * rate) < 60 / rate, clap)
    soundfile.write(data_directory / "piece/b.wav", np.r_[samples, applause], rate)
    assert get_findings_by_kind(data_directory) == {}


def test_check_data_accepts_long_final_chord(tmp_path, music, true_seconds):
    music.write_labels(tmp_path / "piece/a.txt", true_seconds)
    music.write_labels(tmp_path / "piece/b.txt", np.r_[true_seconds[:-1], true_seconds[-1] + 8])
    assert get_findings_by_kind(tmp_path) == {}


def test_check_order_accepts_note_played_early_in_all_recordings():
    seconds = np.array([[0, 1, 0.3, 2], [0, 1.1, 0.5, 2], [0, 1, 1.5, 2]]).T
    subject = CheckInput("a", seconds[:, 0], list("wxyz"), True)
    assert not list(check_order(subject, PairedEvents([], seconds[:, :2]), 0))
    (finding,) = check_order(subject, PairedEvents([], seconds[:, ::2]), 0)
    assert finding.kind == "unordered"
