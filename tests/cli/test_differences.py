"""`alignbench differences` on rendered performances of a generated piece."""

import csv
from dataclasses import replace

import numpy as np
import pytest
import soundfile
import typer
from typer.testing import CliRunner

from alignbench import InputError, load_dataset
from alignbench.cli.differences import _format_summary, run_differences_command
from alignbench.differences.findings import Comparison, Finding
from alignbench.differences.naming import format_pitch

FILE_NAMES = ["=a[b]$x$.wav", *(f"take{index}.wav" for index in range(1, 9))]
PITCH_CLASSES = "C", "C#", "D", "D#", "E", "F", "F#", "G", "G#", "A", "A#", "B"


@pytest.fixture(scope="module")
def performances(tmp_path_factory):
    """Render nine performances with random timing and velocity. Four have the same wrong note."""
    directory, rng = tmp_path_factory.mktemp("takes"), np.random.default_rng(0)
    source = load_dataset("demo", pieces=["sonatina"]).pieces[0].performances[0].audio
    notes = source.notes.select_notes(source.notes.end_seconds < 16)
    middle_indices = np.flatnonzero(np.abs(notes.start_seconds - 8) < 2)
    wrong_index = middle_indices[(notes.end_seconds - notes.start_seconds)[middle_indices].argmax()]
    spans = []
    for index, name in enumerate(FILE_NAMES):
        time_map = np.arange(17), np.cumsum(rng.uniform(0.8, 1.2, 17))
        performed_notes = notes._replace(
            start_seconds=np.interp(notes.start_seconds, *time_map),
            end_seconds=np.interp(notes.end_seconds, *time_map),
            pitch=notes.pitch + (np.arange(len(notes.pitch)) == wrong_index) * (index < 4),
            velocity=notes.velocity + rng.integers(-5, 6, len(notes.pitch)),
        )
        soundfile.write(directory / name, *replace(source, notes=performed_notes).read())
        np.save((directory / name).with_suffix(".npy"), performed_notes.start_seconds)
        # The centres of windows that overlap the note or its decay.
        spans.append(
            (
                performed_notes.start_seconds[wrong_index] - 0.125,
                performed_notes.end_seconds[wrong_index] + 0.2,
            )
        )
    return directory, spans, notes.pitch[wrong_index]


@pytest.fixture
def differences_command(performances, monkeypatch):
    monkeypatch.chdir(performances[0])
    app = typer.Typer()
    app.command()(run_differences_command)

    def invoke_command(*arguments, options=("--window", "0.25", "-a", "cpm-multiscale")):
        arguments = [*options, *map(str, arguments)]
        return CliRunner().invoke(app, arguments, catch_exceptions=False)

    return invoke_command


def read_rows(path):
    with path.open(newline="") as file:
        return list(csv.DictReader(file))


def test_differences_between_groups_reports_only_wrong_note(
    differences_command, performances, tmp_path
):
    _, spans, pitch = performances
    table, plot = tmp_path / "regions.csv", tmp_path / "regions.png"
    result = differences_command(
        *FILE_NAMES[:4], "vs", *FILE_NAMES[4:], "-o", table, "--plot", plot
    )
    assert result.exit_code == 0
    assert "1 difference (*) stands out" in result.stdout
    (row,) = read_rows(table)
    assert row["bin"] == PITCH_CLASSES[(pitch + (float(row["t"]) > 0)) % 12]
    assert float(row["p_value"]) == pytest.approx(1 / 126, rel=0.01)
    for name, (start, end) in zip(FILE_NAMES[1:], spans[1:], strict=True):
        assert start < float(row[name]) < end
    assert plot.read_bytes().startswith(b"\x89PNG")


def test_differences_without_groups_escapes_recording_name(
    differences_command, performances, tmp_path
):
    table, plot = tmp_path / "regions.csv", tmp_path / "regions.svg"
    result = differences_command(
        FILE_NAMES[0], *FILE_NAMES[4:], "-o", table, "--plot", plot, "--top", 3
    )
    assert FILE_NAMES[0] in result.stdout
    rows = read_rows(table)
    (row,) = [row for row in rows if row["significant"] == "yes"]
    assert (len(rows), row["subject"]) == (3, f"'{FILE_NAMES[0]}")
    assert performances[1][0][0] < float(row[f"'{FILE_NAMES[0]}"]) < performances[1][0][1]


def test_differences_names_wrong_note_and_its_bar(differences_command, performances, tmp_path):
    _, spans, pitch = performances
    table, plot, labels = (tmp_path / name for name in ("notes.csv", "notes.svg", "take1.csv"))
    onset_seconds = np.unique(np.load("take1.npy").round(2))[::4]
    rows = (f"{time},{index // 2 + 1},{index % 2 + 1}" for index, time in enumerate(onset_seconds))
    labels.write_text("\n".join(["time,bar,beat", *rows]))
    result = differences_command(
        FILE_NAMES[1], *FILE_NAMES[4:7], "--labels", labels, "-o", table, "--plot", plot, options=()
    )
    (row,) = [row for row in read_rows(table) if row["kind"] not in ("tempo", "loudness")]
    expected_bar = (np.searchsorted(onset_seconds, spans[1][0] + 0.15) - 1) // 2 + 1
    played, expected = row["description"].split(" where the others play ")
    assert (row["subject"], row["location"]) == ("take1.wav", f"bar {expected_bar}")
    assert played in {format_pitch(pitch + 1, key) for key in (-5, 5)}
    assert expected in {format_pitch(pitch, key) for key in (-5, 0, 5)}
    assert (row["bin"], row["significant"]) == (PITCH_CLASSES[(pitch + 1) % 12], "yes")
    assert list(row)[7:11] == [FILE_NAMES[1], *FILE_NAMES[4:7]]
    assert spans[1][0] < float(row["take1.wav"]) < spans[1][1]
    assert played in result.stdout and plot.stat().st_size
    assert "1 note (*) stands out" in result.stdout
    assert "loudness and tempo have no significance test" in result.stdout


def test_differences_of_two_recordings_ranks_by_effect_size(differences_command, tmp_path):
    result = differences_command(*FILE_NAMES[3:5], "-o", tmp_path / "pair.csv", options=())
    first, *_ = read_rows(tmp_path / "pair.csv")
    assert (first["kind"], first["p_value"], first["significant"]) == ("wrong", "", "no")
    assert "where take4.wav plays" in first["description"]
    assert "too few recordings for a significance test" in result.stdout


def test_format_summary_states_false_discovery_rate_without_padding():
    findings = [
        Finding("missing", 0, 0, 1, np.zeros((2, 3)), -1, p_value, is_notable=p_value < 0.1)
        for p_value in (0.01, 0.08, 0.6)
    ]
    comparison = Comparison(
        candidates=findings, is_tested=True, alpha=0.05, first_group=None, untested_fraction=0
    )
    assert "up to p = 0.08 have a false discovery rate" in _format_summary(comparison, findings)
    assert "false discovery rate" not in _format_summary(comparison, findings[::2])


def test_differences_skips_corrupt_file(differences_command, tmp_path):
    (tmp_path / "broken.wav").write_text("not audio")
    result = differences_command(tmp_path / "broken.wav", *FILE_NAMES[4:8])
    assert result.exit_code == 1
    assert "broken.wav" in result.stderr
    assert result.stdout.startswith("No difference stands out")


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["a.wav", "b.wav", "vs", "c.wav"], "Groups of 2 and 1 cannot"),
        (["a.wav", "b.wav", "vs"], "some, but not all"),
        (["a.wav", "vs", "b.wav", "vs", "c.wav"], "vs once"),
        (["a.wav", "./a.wav"], "given twice"),
        (["a.wav", "b.wav", "a.mid", "b.mid"], "at most one score"),
        (["a.wav", "b.wav", "a.mid", "--labels", "a.txt"], "Omit it or --labels"),
        (["a.wav", "b.wav", "--feature", "croma"], "Did you mean 'chroma'"),
        (["a.wav", "b.wav", "--plot", "x.bmp"], "must end in"),
        ([*FILE_NAMES[:2], "-o", FILE_NAMES[1]], "one of the inputs"),
    ],
)
def test_differences_rejects_invalid_arguments_before_decoding(
    differences_command, arguments, message
):
    with pytest.raises(InputError, match=message):
        differences_command(*arguments)
