import csv
import io
import os
import zipfile
from dataclasses import replace
from functools import cache

import numpy as np
import pretty_midi
import pytest
import soundfile
import typer
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from typer.testing import CliRunner

import alignbench
from alignbench import InputError, Recording, Score
from alignbench.cli.deviations import run_deviations_command
from alignbench.core.onset_matching import match_onsets
from alignbench.deviations import onset_deviations
from alignbench.deviations.from_audio import PAPER_DETECTOR, played_seconds
from alignbench.deviations.from_files import measure_deviations
from alignbench.io.score_file import read_score

SAMPLE_RATE = 22_050
BEATS = np.arange(32.0)
BAR_BEATS = np.arange(0, 33.0, 4)
PLAYED_SECONDS = 0.5 + 0.5 * BEATS + np.where(BEATS % 4, 0.06 * np.sin(2.1 * BEATS), 0)
BAR_SECONDS = 0.5 + 0.5 * BAR_BEATS
PITCHES = 60 + (7 * np.arange(32)) % 17
SCORE = Score(event_beats=BEATS, bar_beats=BAR_BEATS, duration_beats=np.ones(32))


def synthesise_plucked_notes(times=PLAYED_SECONDS, pitches=PITCHES):
    note_time, samples = (
        np.arange(SAMPLE_RATE) / SAMPLE_RATE,
        np.zeros(18 * SAMPLE_RATE, dtype=np.float32),
    )
    for start, pitch in zip(np.rint(times * SAMPLE_RATE).astype(int), pitches, strict=True):
        phase = 2 * np.pi * 440 * 2 ** ((pitch - 69) / 12) * note_time
        tone = sum(np.sin(k * phase) / k for k in range(1, 9))
        samples[start : start + SAMPLE_RATE] += 0.3 * np.exp(-10 * note_time) * tone
    return samples


def write_midi(path, beats=BEATS, pitches=PITCHES, metres=((0, 4, 4),)):
    midi, piano = (
        pretty_midi.PrettyMIDI(resolution=480, initial_tempo=60),
        pretty_midi.Instrument(0),
    )
    notes = zip(beats, pitches, strict=False)
    piano.notes = [pretty_midi.Note(80, int(pitch), beat, beat + 1) for beat, pitch in notes]
    drums = pretty_midi.Instrument(0, is_drum=True)
    drums.notes = [pretty_midi.Note(80, 38, 2.5, 3)]
    midi.instruments = [piano, drums]
    midi.time_signature_changes = [
        pretty_midi.TimeSignature(*metre, beat) for beat, *metre in metres
    ]
    midi.write(str(path))
    return path


def build_musicxml(*bars):
    attributes = "<attributes><divisions>1</divisions><time><beats>3</beats>"
    attributes += "<beat-type>4</beat-type></time></attributes>"
    body = "".join(
        f'<measure number="{n}">{attributes if n == 0 else ""}{bar}</measure>'
        for n, bar in enumerate(bars)
    )
    parts = '<part-list><score-part id="P"><part-name>P</part-name></score-part></part-list>'
    return f'<score-partwise version="3.1">{parts}<part id="P">{body}</part></score-partwise>'


def build_note_xml(step, quarters, before="", after=""):
    duration = f"<duration>{quarters}</duration>" if quarters else ""
    pitch = f"<pitch><step>{step}</step><octave>4</octave></pitch>"
    return f"<note>{before}{pitch}{duration}{after}<voice>1</voice></note>"


MUSICXML_WITH_REPEAT = build_musicxml(
    build_note_xml("C", 1),
    build_note_xml("B", 0, "<grace/>") + build_note_xml("D", 3, after='<tie type="start"/>'),
    build_note_xml("D", 1, after='<tie type="stop"/>')
    + build_note_xml("E", 1)
    + build_note_xml("G", 1, "<chord/>")
    + '<barline location="right"><repeat direction="backward"/></barline>',
    build_note_xml("F", 1),
    build_note_xml("A", 3),
)


@pytest.fixture
def input_paths(tmp_path):
    soundfile.write(tmp_path / "take.wav", synthesise_plucked_notes(), SAMPLE_RATE)
    np.savetxt(tmp_path / "bars.txt", BAR_SECONDS[:-1], "%.3f")
    return tmp_path / "take.wav", write_midi(tmp_path / "score.MID"), tmp_path / "bars.txt"


def invoke_command(*arguments):
    app = typer.Typer()
    app.command()(run_deviations_command)
    return CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False)


@given(st.integers(0, 10**6))
def test_match_onsets_finds_optimal_monotonic_matching(seed):
    rng = np.random.default_rng(seed)
    expected = np.sort(rng.uniform(0, 3, rng.integers(1, 12)).round(1))
    onsets, radius = np.sort(rng.uniform(0, 3, rng.integers(12))), rng.uniform(0.05, 1)

    @cache
    def compute_min_cost(i, j):
        if i == len(expected) or j == len(onsets):
            return len(expected) - i
        match_cost = ((expected[i] - onsets[j]) / radius) ** 2 + compute_min_cost(i + 1, j + 1)
        return min(match_cost, compute_min_cost(i, j + 1), 1 + compute_min_cost(i + 1, j))

    matched = match_onsets(expected, onsets, 2 * radius)
    assert (np.diff(matched[~np.isnan(matched)]) > 0).all()
    assert not (np.abs(matched - expected) > radius).any()
    cost = np.nan_to_num(((matched - expected) / radius) ** 2, nan=1).sum()
    assert cost == pytest.approx(compute_min_cost(0, 0), abs=1e-4)


@pytest.mark.parametrize("gain", [1, 1e-4])
def test_played_seconds_is_independent_of_gain(gain):
    played = played_seconds(
        Recording.from_samples(gain * synthesise_plucked_notes(), SAMPLE_RATE), SCORE, BAR_SECONDS
    )
    assert not played.imputed.any()
    assert_allclose(played.seconds, PLAYED_SECONDS, atol=0.02)


def test_peak_imputation_subtracts_attack_time():
    samples = np.zeros(18 * SAMPLE_RATE)
    peaks = np.rint(PLAYED_SECONDS * SAMPLE_RATE).astype(int)
    samples[peaks] = -0.5
    recording = Recording.from_samples(samples, SAMPLE_RATE)
    played = played_seconds(recording, SCORE, BAR_SECONDS, "aubio-kl:silence_db=0")
    assert played.imputed.all()
    assert_allclose(played.seconds, peaks / SAMPLE_RATE - 0.007)


def test_neighbour_imputation_interpolates_offset():
    is_played = BEATS != 10
    times = PLAYED_SECONDS.copy()
    times[9:12] = 0.5 + 0.5 * BEATS[9:12] + 0.08
    recording = Recording.from_samples(
        synthesise_plucked_notes(times[is_played], PITCHES[is_played]), SAMPLE_RATE
    )
    played = played_seconds(recording, SCORE, BAR_SECONDS, impute="neighbours")
    assert_array_equal(played.imputed, ~is_played)
    assert_allclose(played.seconds, times, atol=0.02)


def test_played_seconds_rejects_non_onset_entrant():
    with pytest.raises(InputError, match="onset detector"):
        played_seconds(
            Recording.from_samples(synthesise_plucked_notes(), SAMPLE_RATE),
            SCORE,
            BAR_SECONDS,
            "dtw",
        )


def test_read_score_handles_musicxml_ties_chords_and_repeats(tmp_path):
    (tmp_path / "a.musicxml").write_text(MUSICXML_WITH_REPEAT)
    with zipfile.ZipFile(tmp_path / "a.mxl", "w") as archive:
        archive.writestr("a.xml", MUSICXML_WITH_REPEAT)
        container = '<container><rootfiles><rootfile full-path="a.xml"/></rootfiles></container>'
        archive.writestr("META-INF/container.xml", container)
    for name in "a.musicxml", "a.mxl":
        score_file = read_score(tmp_path / name)
        assert score_file.has_pickup
        assert_array_equal(score_file.score.event_beats, [0, 1, 5, 6, 7, 11, 12, 13])
        assert_array_equal(score_file.score.pitch, [60, 62, 67, 60, 62, 67, 65, 69])
        assert_array_equal(score_file.score.duration_beats, [1, 4, 1, 1, 4, 1, 1, 3])
        assert_array_equal(score_file.score.bar_beats, [0, 1, 4, 7, 10, 13, 16])
    unrepeated = read_score(tmp_path / "a.mxl", repeats=False).score
    assert_array_equal(unrepeated.bar_beats, [0, 1, 4, 7, 10])


def test_read_score_follows_midi_time_signatures(tmp_path):
    metres = [(0, 1, 4), (1, 4, 4), (9, 6, 8)]
    score_file = read_score(write_midi(tmp_path / "a.mid", BEATS[:14], metres=metres))
    assert score_file.has_pickup
    assert_array_equal(score_file.score.bar_beats, [0, 1, 5, 9, 12, 15])
    assert_array_equal(score_file.score.duration_beats, np.ones(14))
    offset_score = read_score(write_midi(tmp_path / "b.mid", BEATS[8:16])).score
    assert_array_equal(offset_score.bar_beats, [0, 4, 8])


def test_read_score_agrees_with_vienna_match_files(real_data):
    directory = real_data("vienna4x22") / "musicxml"
    for piece in alignbench.load_dataset("vienna4x22", recordings=["p01"]).pieces:
        actual = read_score(directory / f"{piece.name}.musicxml").score.event_beats
        expected = np.unique(piece.score.event_beats)
        assert_allclose(actual / actual[-1], (expected - expected[0]) / np.ptp(expected), atol=1e-5)


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("a.pdf", b"x", "MIDI or MusicXML"),
        ("a.mid", b"", "empty"),
        ("a.mid", b"not MIDI at all, just text", "not a readable MIDI"),
        ("a.xml", MUSICXML_WITH_REPEAT[:300].encode(), "not readable MusicXML"),
        ("a.xml", build_musicxml("").encode(), "a.xml"),
        ("a.xml", b"<html/>", "a.xml"),
    ],
)
def test_read_score_reports_invalid_file(tmp_path, name, content, cause):
    (tmp_path / name).write_bytes(content)
    with pytest.raises(InputError, match=cause):
        read_score(tmp_path / name)


def test_read_score_rejects_truncated_and_unquantised_midi(tmp_path):
    path = write_midi(tmp_path / "a.mid")
    path.write_bytes(path.read_bytes()[:-60])
    with pytest.raises(InputError, match="not a readable MIDI"):
        read_score(path)
    with pytest.raises(InputError, match="off the beat grid"):
        read_score(write_midi(path, 2.013 * PLAYED_SECONDS))


@given(st.integers(0, 10**6))
def test_read_score_raises_only_input_error_on_corrupt_midi(tmp_path_factory, seed):
    path, rng = (
        write_midi(tmp_path_factory.getbasetemp() / "damaged.mid"),
        np.random.default_rng(seed),
    )
    content = np.frombuffer(path.read_bytes(), np.uint8).copy()
    content[rng.integers(60, size=2)] = rng.integers(256, size=2)
    path.write_bytes(content.tobytes())
    try:
        assert (np.diff(read_score(path).score.bar_beats) > 0).all()
    except InputError as error:
        assert "damaged.mid" in str(error)


def test_deviations_command_writes_table_and_plot(input_paths, tmp_path):
    result = invoke_command(*input_paths, "--plot", tmp_path / "plot.png")
    rows = list(csv.DictReader(io.StringIO(result.stdout)))
    expected = onset_deviations(BEATS, PLAYED_SECONDS, BAR_BEATS, BAR_SECONDS)
    assert_allclose([float(row["deviation_seconds"]) for row in rows], expected, atol=0.025)
    assert [int(row["bar"]) for row in rows] == list(1 + BEATS // 4)
    assert [int(row["pitch"]) for row in rows] == list(PITCHES)
    assert {row["imputed"] for row in rows} == {"0"}
    assert result.stderr == "32 events, 0 of them imputed.\n"
    assert (tmp_path / "plot.png").read_bytes().startswith(b"\x89PNG")
    invoke_command(*input_paths, "-o", tmp_path / "table.csv")
    assert (tmp_path / "table.csv").read_text() == result.stdout


@pytest.mark.parametrize("file_count", [2, 3])
def test_measure_deviations_selects_detector(input_paths, file_count):
    recording = Recording.from_samples(*soundfile.read(input_paths[0]))
    expected = played_seconds(recording, SCORE, BAR_SECONDS)
    measured = measure_deviations(*input_paths[:file_count], detector=PAPER_DETECTOR, impute="peak")
    assert_allclose(measured.played_seconds, expected.seconds)


def test_deviations_command_never_overwrites_input(input_paths):
    before = input_paths[2].read_bytes()
    with pytest.raises(InputError, match="one of the inputs"):
        invoke_command(*input_paths, "-o", input_paths[2])
    assert input_paths[2].read_bytes() == before


@pytest.mark.parametrize(
    "text",
    [
        "".join(f"{t}\n" for t in BAR_SECONDS),
        "".join(f"{t / 2}\t{t / 2}\t{'b' if (t - 1) % 4 else 'db'}\n" for t in range(1, 33)),
        "\ufeffBar;Time\r\n"
        + "".join(f"{n};{t}\r\n".replace(".", ",") for n, t in enumerate(BAR_SECONDS, 1)),
    ],
    ids=["with the final bar line", "ASAP beats", "spreadsheet"],
)
def test_measure_deviations_accepts_bar_file_formats(input_paths, text):
    expected_rows = list(measure_deviations(*input_paths).generate_rows())
    input_paths[2].write_text(text, encoding="utf-8")
    assert list(measure_deviations(*input_paths).generate_rows()) == expected_rows


@pytest.mark.parametrize(
    ("bars", "cause"),
    [
        (BAR_SECONDS[:5] + 1, "5 bar times, but the score has 8 downbeats"),
        (BAR_SECONDS[[0, 1, 1, 3, 4, 5, 6, 7]], "line 3"),
        (BAR_SECONDS * 1000, "past the end"),
    ],
)
def test_measure_deviations_rejects_inconsistent_bar_times(input_paths, bars, cause):
    np.savetxt(input_paths[2], bars, "%.3f")
    with pytest.raises(InputError, match=cause):
        measure_deviations(*input_paths)


def test_measure_deviations_numbers_pickup_and_places_extra_label(input_paths):
    write_midi(input_paths[1], BEATS[:29], PITCHES[3:], [(0, 1, 4), (1, 4, 4)])
    np.savetxt(input_paths[2], BAR_SECONDS[1:-1])
    measured = measure_deviations(*input_paths)
    assert_allclose(measured.played_seconds, PLAYED_SECONDS[3:], atol=0.025)
    assert [row[0] for row in measured.generate_rows()][:3] == ["bar", "0", "1"]
    np.savetxt(input_paths[2], BAR_SECONDS[1:])
    assert_allclose(measure_deviations(*input_paths).labelled_bar_seconds[1:-1], BAR_SECONDS[1:-1])


def test_measure_deviations_skips_missed_downbeat_and_warns_about_long_bar(input_paths):
    np.savetxt(input_paths[2], marks := np.delete(BAR_SECONDS, 3))
    measured = measure_deviations(*input_paths)
    assert_allclose(measured.played_seconds, PLAYED_SECONDS, atol=0.025)
    assert np.isnan(measured.labelled_bar_seconds[3]) and not list(measured.generate_warnings())
    miscounted = replace(measured, labelled_bar_seconds=np.r_[marks, np.nan])
    assert "tempo of bar 3" in " ".join(miscounted.generate_warnings())


def test_measure_deviations_accepts_path_like(input_paths):
    # os.DirEntry implements os.PathLike, and its str() is not its path.
    entries = [next(e for e in list(os.scandir(p.parent)) if e.name == p.name) for p in input_paths]
    assert_allclose(measure_deviations(*entries).seconds, measure_deviations(*input_paths).seconds)


def test_deviations_command_replaces_previous_table(input_paths, tmp_path):
    (tmp_path / "table.csv").write_text(
        invoke_command(*input_paths).stdout.partition("\n")[0] + "\r\n"
    )
    invoke_command(*input_paths, "-o", tmp_path / "table.csv")
    assert len((tmp_path / "table.csv").read_text().splitlines()) == 33
