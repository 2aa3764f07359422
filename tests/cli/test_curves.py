"""`alignbench curves` and `compute_curves` on generated labels and tones."""

import csv
import io
from pathlib import Path

import numpy as np
import pytest
import soundfile
from numpy.testing import assert_allclose

from alignbench import InputError, compute_curves, plot_curves
from alignbench.io.transfer_manifest import Manifest
from tests.support.user_files import write_labels

pytestmark = pytest.mark.usefixtures("working_directory")
NAN = np.nan


def write_beats(name, bars, tempi, beat_count=3):
    """Write labels `BAR.BEAT` for `bars` at `tempi`, and return the path."""
    intervals = np.repeat(60 / np.broadcast_to(tempi, len(bars)), beat_count)
    labels = [f"{bar}.{beat + 1}" for bar in bars for beat in range(beat_count)]
    return write_labels(Path(name), np.cumsum(intervals) - intervals, labels)


def write_tone(name, amplitudes, rate=48_000):
    """Write a 997 Hz tone in both channels, with one of `amplitudes` every 1.5 s."""
    envelope = np.repeat(amplitudes, round(1.5 * rate))
    tone = envelope * np.sin(2 * np.pi * 997 * np.arange(len(envelope)) / rate)
    soundfile.write(name, np.c_[tone, tone], rate)


def test_compute_curves_does_not_take_long_final_note_for_one_beat():
    beats_by_bar = [[1, 2, 2.5, 3, 4], [1, 2, 3], [1, 2, 3], [1], [1], [1, 2, 3, 4], [1, 2]]
    rows = [
        f"{2 * bar + (beat - 1) / 2},{bar + 1},{beat}\n"
        for bar, beats in enumerate(beats_by_bar)
        for beat in beats
    ]
    Path("notes.csv").write_text("time,bar,beat\n" + "".join(rows))
    assert_allclose(compute_curves("notes.csv").tempo, [[120, 120, 120, NAN, NAN, 120, 120]])


def test_curves_command_writes_tempo_loudness_and_mean(command):
    for name, tempo in ("=a", 120), ("b", 480):
        write_beats(f"piece/{name}.txt", [1, 2, 3], tempo)
        write_tone(f"piece/{name}.wav", [0.1, 0.01, 0.1])
    for _ in range(2):
        result = command("curves", "piece", "-o", "piece/curves.csv", "--plot", "curves.svg")
        assert not result.status, result.err
    rows = list(csv.DictReader(Path("piece/curves.csv").read_text().splitlines()))
    assert [row["recording"] for row in rows[::3]] == ["'=a", "b", "(group mean)"]
    tempi = [float(row["beats_per_minute"]) for row in rows]
    assert_allclose(tempi, np.repeat([120, 480, 240], 3))
    # ITU-R BS.1770 calibrates this tone, at a peak of -20 dBFS, to -20 LUFS.
    assert_allclose([float(row["loudness_lufs"]) for row in rows[:3]], [-20, -40, -20], atol=0.3)
    assert "Loudness (LUFS)" in Path("curves.svg").read_text()


def test_curves_command_applies_label_options(command):
    Path("a.txt").write_text("".join(f"{index}\t{500 * index + 70}\n" for index in range(9)))
    result = command("curves", "a.txt", "--time-columns", "start=2", "--time-unit", "ms")
    rows = list(csv.DictReader(io.StringIO(result.out)))
    assert [row["labels_per_minute"] for row in rows] == ["120.0"] * 8 + [""]
    assert "--beats-per-bar" in result.err


def test_curves_command_preserves_inputs_and_unrelated_files(command):
    for path in [write_beats(name, [1, 2, 3], 60) for name in ("piece/a.txt", "notes.csv")]:
        content = path.read_text()
        assert command("curves", "piece", "-o", path).status
        assert path.read_text() == content


def test_compute_curves_ignores_own_table_among_labels():
    write_beats("piece/a.txt", [1, 2, 3], 60)
    compute_curves("piece").save_table("piece/curves.csv")
    assert compute_curves("piece").names == ["a"]


@pytest.mark.parametrize("arguments", [["a.wav"], ["a.wav", "a.txt"], ["a.txt", "a.wav"]])
def test_compute_curves_pairs_audio_with_labels(arguments):
    write_beats("a.txt", [1, 2], 120)
    write_tone("a.wav", [0.1, 0.1])
    curves = compute_curves(arguments)
    assert curves.names == ["a"] and np.isfinite(curves.loudness).all()


def test_compute_curves_omits_missing_passage():
    write_beats("a.txt", range(1, 9), 60)
    write_beats("b.txt", [1, 2, 3, 5, 6, 7, 8], [90] * 3 + [180] * 4)
    curves = compute_curves(["a.txt", "b.txt"], smooth=5)
    assert_allclose(curves.tempo[1], [90] * 3 + [NAN] + [180] * 4, rtol=1e-4)
    assert curves.compute_mean("tempo")[3] == pytest.approx(60)


@pytest.mark.parametrize("later_bars", [[17, 18, 19, 20], [1, 2, 3, 4]], ids=["cut", "repeat"])
def test_compute_curves_excludes_pause_at_jump(later_bars):
    labels = [f"{bar}.{beat}" for bar in [1, 2, 3, 4, *later_bars] for beat in (1, 2, 3)]
    seconds = np.r_[np.arange(12), 40 + np.arange(12) / 2]
    curves = compute_curves(write_labels(Path("a.txt"), seconds, labels), smooth=3)
    assert curves.bars == [str(bar) for bar in [1, 2, 3, 4, *later_bars]]
    assert_allclose(curves.tempo[0], [60] * 4 + [120] * 4)


def test_compute_curves_uses_one_pass_of_unshared_repeat():
    write_beats("a.txt", range(1, 9), 60)
    write_beats("b.txt", [1, 2, 3, 4, *range(1, 9)], [100] * 4 + [150] * 8)
    assert_allclose(compute_curves(["a.txt", "b.txt"]).tempo[1], [100] * 3 + [150] * 5, rtol=1e-4)


def test_compute_curves_follows_transfer_manifest():
    write_labels(Path("piece/a.txt"), np.arange(9.0))
    write_labels(Path("piece/b.txt"), [0, 0.5, 1, 1.5, 2, 2.5, 3])
    Manifest(aligner="", source="a.wav", omitted={"b.txt": [3, 4]}, written={}).write_file(
        Path("piece")
    )
    assert_allclose(compute_curves("piece").tempo[1], [120, 120, NAN, NAN, NAN, 120, 120, 120, NAN])


@pytest.mark.parametrize(
    "labels, options, bars, tempo, unit",
    [
        ("b db b b db b b db", {}, "0 1 2 3", [60, 60, 60, NAN], "beat"),
        ("3 1 2 3 1 2 3 1 2", {}, "0 1 2 3", [60] * 4, "beat"),
        ("1.1 2.1 3.1 4.1", {}, "1 2 3 4", [60, 60, 60, NAN], "bar"),
        ("m1 m2 m3 m9 m10", {}, "m1 m2 m3 m9 m10", [60, 60, NAN, 60, NAN], "label"),
        ("0 1 2 3 4 5", {"beats_per_bar": 2, "upbeats": 1}, "0 1 2 3", [60, 60, 60, NAN], "beat"),
        ("10 11 12 13 18 19", {"beats_per_bar": 2}, "1 2 5", [60] * 3, "beat"),
    ],
)
def test_compute_curves_derives_bars_from_labels(labels, options, bars, tempo, unit):
    path = write_labels(Path("a.txt"), 0.25 + np.arange(len(labels.split())), labels.split())
    curves = compute_curves(path, **options)
    assert (curves.bars, curves.tempo_unit) == (bars.split(), unit)
    assert_allclose(curves.tempo[0], tempo)


@pytest.mark.parametrize("seed", range(8))
def test_compute_curves_is_unchanged_by_untapped_beat(seed):
    beats = np.delete(np.arange(48), np.random.default_rng(seed).integers(48))
    labels = [f"{beat // 4 + 1}.{beat % 4 + 1}" for beat in beats]
    assert_allclose(compute_curves(write_labels(Path("a.txt"), beats / 2, labels)).tempo, 120)


def test_compute_curves_normalises_by_geometric_mean():
    curves = compute_curves(write_beats("a.txt", [1, 2, 3], [30, 60, 120]), normalise=True)
    assert_allclose(curves.tempo[0], [0.5, 1, 2])
    plot_curves(curves, "a.svg")
    assert "Loudness" not in Path("a.svg").read_text()


@pytest.mark.parametrize(
    "paths, options, message",
    [
        (["a.txt"], {"smooth": 2}, "odd number"),
        (["a.txt"], {"upbeats": 1}, "beats_per_bar"),
        (["a.txt"], {"beats_per_bar": 4}, "conflicts"),
        (["a.txt", "a.txt"], {}, "more than one input"),
        (["a.wav"], {}, "lasts 1.5 s"),
        (["b.wav"], {}, "no label file"),
        (["absent.txt"], {}, "no such file"),
        ([], {}, "at least one"),
    ],
)
def test_compute_curves_rejects_invalid_input(paths, options, message):
    write_beats("a.txt", [1, 2, 3], 60)
    for name in "a.wav", "b.wav":
        write_tone(name, [0.1], rate=8000)
    with pytest.raises(InputError, match=message):
        compute_curves(paths, **options)
