"""Deviations through a score aligner. The entrant `lookup` returns times that each test sets."""

import csv
import io
from types import SimpleNamespace

import numpy as np
import pytest
import soundfile
import typer
from numpy.testing import assert_allclose, assert_array_equal
from typer.testing import CliRunner

from alignbench import Alignment, Entrant, InputError, NoMatch, Registry, ScoreAlignment
from alignbench.cli.deviations import run_deviations_command
from alignbench.deviations import onset_deviations
from alignbench.deviations.bar_labels import assign_by_time
from alignbench.deviations.from_alignment import find_outliers
from alignbench.deviations.from_files import measure_deviations
from alignbench.deviations.plotting import plot_deviations
from tests.support.musicxml import build_note, build_repeat, write_musicxml

BEATS = np.arange(48.0)
BAR_BEATS = np.arange(0, 49.0, 4)
PLAYED_SECONDS = 0.5 + 0.5 * BEATS + 0.04 * np.sin(2.1 * BEATS)
BAR_SECONDS = np.r_[PLAYED_SECONDS[::4], np.nan]
PLUGIN = """
import numpy as np
import alignbench

@alignbench.entrant("steady", kind="score")
def align_steadily(score, recording):
    return np.array([[0, 0], [score.onsets.max(), recording.duration - 1]])
"""


@pytest.fixture
def take(tmp_path):
    """Twelve bars of four chords, numbered from 11. The first four bars are repeated."""
    bars = [(build_note(duration=1) + build_note("<chord/>", "G", 1)) * 4] * 12
    bars[3] += build_repeat()
    score = write_musicxml(tmp_path, bars, numbers=range(11, 23))
    soundfile.write(tmp_path / "take.wav", np.full(26 * 8000, 0.1), 8000)
    state = SimpleNamespace(seconds=PLAYED_SECONDS.copy(), anchors=[], score=score, confidence=None)
    state.recording, state.bars = tmp_path / "take.wav", tmp_path / "bars.txt"

    def align_by_lookup(score, recording, *, anchors=None):
        state.anchors.append(anchors)
        notation = score.notation
        notation = notation.written.unfold(range(12)) if notation.written else notation
        seconds = np.add.outer(state.seconds, [0.01, -0.01]).ravel()
        alignment = Alignment(np.column_stack([BEATS, PLAYED_SECONDS]))
        confidence = state.confidence and np.full(len(seconds), state.confidence)
        return ScoreAlignment(
            notation=notation, onset_seconds=seconds, alignment=alignment, confidence=confidence
        )

    registry = Registry()
    registry.entrants.add(Entrant(name="lookup", kind="score", target=align_by_lookup), "tests")
    state.measure = lambda *bars, **options: measure_deviations(
        state.recording, score, *bars, registry=registry, **{"detector": "lookup", **options}
    )
    return state


def invoke_command(directory, *arguments):
    (directory / "steady.py").write_text(PLUGIN)
    app = typer.Typer()
    app.command()(run_deviations_command)
    options = "-a", "steady", "--plugin", directory / "steady.py"
    return CliRunner().invoke(app, list(map(str, (*arguments, *options))))


def test_measure_deviations_follows_aligned_repeats_without_bar_file(take):
    measured = take.measure()
    assert_allclose(measured.played_seconds, PLAYED_SECONDS)
    expected = onset_deviations(BEATS, PLAYED_SECONDS, BAR_BEATS, BAR_SECONDS)
    assert_allclose(measured.seconds, expected, atol=1e-12)
    assert [row[0] for row in measured.generate_rows()][1::4] == list(map(str, range(11, 23)))


def test_measure_deviations_imputes_unplayed_event(take):
    take.seconds[5] = np.nan
    measured = take.measure()
    assert np.flatnonzero(measured.imputed).tolist() == [5]
    assert measured.played_seconds[5] == pytest.approx(PLAYED_SECONDS[[4, 6]].mean())


@pytest.mark.parametrize(("row", "neighbour"), [(5, 6), (5, 4), (5, 7)])
def test_measure_deviations_imputes_event_on_another_onset(take, row, neighbour):
    take.seconds[row] = take.seconds[neighbour] - 0.01
    assert np.flatnonzero(take.measure().imputed).tolist() == [row]


def test_find_outliers_keeps_runs_of_doubtful_events():
    confidence = np.array([0.1, 1, 0.5, 1, 0.5, 0.5, 1, 0.1])
    is_outlier = find_outliers(BEATS[:8], PLAYED_SECONDS[:8], confidence)
    assert np.flatnonzero(is_outlier).tolist() == [2]
    assert find_outliers(*np.empty((3, 0))).size == 0


def test_measure_deviations_omits_cut_and_unplayed_ends(take):
    is_played = ((BEATS >= 2) & (BEATS < 20)) | ((BEATS >= 28) & (BEATS < 45))
    take.seconds = np.where(is_played, 0.5 * (BEATS - 8 * (BEATS >= 28)), np.nan)
    measured = take.measure()
    assert_array_equal(measured.score.event_beats, BEATS[is_played])
    assert_allclose(measured.seconds, 0, atol=1e-12)


def test_measure_deviations_rejects_take_without_two_bar_lines(take):
    take.seconds[3:] = np.nan
    with pytest.raises(NoMatch, match=r"take\.wav does not match"):
        take.measure()


@pytest.mark.parametrize("rows", [slice(0, 48, 4), slice(0, 48), slice(8, 30), slice(8, 24)])
def test_measure_deviations_anchors_bar_lines_at_labels(take, rows):
    """The 16 beats of the last case are as many as the downbeats with the repeat."""
    np.savetxt(take.bars, PLAYED_SECONDS[rows] + 0.02, "%.6f")
    take.measure(take.bars)
    beats = BEATS[rows][BEATS[rows] % 4 == 0].astype(int)
    expected = np.column_stack([beats, PLAYED_SECONDS[beats] + 0.02])
    assert_allclose(take.anchors[-1], expected, atol=1e-5)


def test_measure_deviations_takes_tempo_from_labels(take):
    np.savetxt(take.bars, BAR_SECONDS[:-1] + 0.02, "%.6f")
    expected = take.measure().seconds + 0.02
    assert_allclose(take.measure(take.bars, repeats=False).seconds, expected, atol=1e-5)


@pytest.mark.parametrize(
    ("missed_bars", "extra_beats"),
    [([3], [34]), ([8], [9]), ([5], [23.5]), ([5], [48]), ([0], [48]), ([], [18])],
)
@pytest.mark.parametrize("label", ["", "\tdb"])
def test_measure_deviations_ignores_count_of_faulty_marks(take, missed_bars, extra_beats, label):
    """Each file has as many labels as the score has downbeats or bar lines."""
    bars = np.delete(np.arange(12), missed_bars)
    seconds = np.sort(np.r_[BAR_SECONDS[bars], 0.5 + 0.5 * np.array(extra_beats)])
    take.bars.write_text("".join(f"{time:.6f}{label}\n" for time in seconds))
    expected = np.full(13, np.nan)
    expected[bars] = BAR_SECONDS[bars]
    actual = take.measure(take.bars, repeats=False).labelled_bar_seconds
    assert_allclose(actual[:12], expected[:12], atol=1e-5)


@pytest.mark.parametrize("slipped_beats", [slice(16, 32), slice(36, 48)])
def test_measure_deviations_counts_regular_labels_where_alignment_slips(take, slipped_beats):
    seconds = PLAYED_SECONDS.copy()
    seconds[slipped_beats] -= 2
    take.seconds = np.minimum.accumulate(seconds[::-1])[::-1] + 1e-3 * BEATS
    np.savetxt(take.bars, BAR_SECONDS[:-1], "%.6f")
    actual = take.measure(take.bars, repeats=False).labelled_bar_seconds
    assert_allclose(actual, BAR_SECONDS, atol=1e-5)


def test_measure_deviations_rejects_counted_labels_only_if_alignment_is_confident(take):
    np.savetxt(take.bars, 1 + 1.7 * np.arange(12), "%.3f")
    take.confidence = 0.3
    assert take.measure(take.bars, repeats=False).labelled_bar_seconds[0] == 1
    take.confidence = 0.9
    with pytest.raises(InputError, match="Give the bar file that was made for it"):
        take.measure(take.bars, repeats=False)


def test_assign_by_time_skips_missed_and_extra_beat():
    labels = np.sort(np.r_[np.delete(np.arange(0, 23, 0.5), 10), 15.2])
    actual = assign_by_time(labels, 2.0 * np.arange(12), BAR_BEATS[:12])
    assert_array_equal(actual, 2.0 * np.arange(12))


def test_measure_deviations_rejects_labels_of_another_take(take):
    np.savetxt(take.bars, 1 + 1.7 * np.arange(12), "%.3f")
    with pytest.raises(InputError, match="12 bar times, but the score has 12 downbeats"):
        take.measure(take.bars)


@pytest.mark.parametrize(
    ("options", "cause"),
    [({"detector": "dtw"}, "score aligner or onset detector"), ({"impute": "peak"}, "an aligner")],
)
def test_measure_deviations_rejects_unsuitable_entrant(take, options, cause):
    with pytest.raises(InputError, match=cause):
        take.measure(**options)


def test_assign_by_time_counts_beats_where_alignment_is_wrong():
    aligned_seconds = 2.0 * np.arange(12)
    aligned_seconds[5] += 0.7
    aligned_seconds[6] += 0.25
    actual = assign_by_time(np.arange(0, 23, 0.5), aligned_seconds, BAR_BEATS[:12])
    assert_array_equal(actual, 2.0 * np.arange(12))


def test_plot_deviations_uses_written_bars_for_different_repeats(take):
    repeated = take.measure(detector="lookup")
    object.__setattr__(repeated, "written_indices", np.r_[0:4, 0:8])
    figure = plot_deviations({"_a": take.measure(), "b": repeated})
    x = figure.axes[0].lines[3].get_xdata()
    assert np.isnan(x[16]) and x[17] == 0
    assert [text.get_text() for text in figure.legends[0].texts] == ["_a", "b"]


def test_deviations_command_overlays_recordings_and_skips_bad_file(take, tmp_path):
    (other := tmp_path / "other.wav").write_bytes(take.recording.read_bytes())
    (bad := tmp_path / "bad.wav").write_text("not audio")
    plot = tmp_path / "plot.svg"
    result = invoke_command(tmp_path, take.score, take.recording, bad, other, "--plot", plot)
    rows = list(csv.DictReader(io.StringIO(result.stdout)))
    assert [row["recording"] for row in rows] == ["take"] * 64 + ["other"] * 64
    assert "bad: skipped" in result.stderr and "1 of 3" in str(result.exception)
    assert "other" in plot.read_text()


@pytest.mark.parametrize(
    "names", [("take.txt", "other.txt"), ("take_bars.txt", "other.wav.txt"), ("x.txt", "other.txt")]
)
def test_deviations_command_pairs_bar_files_by_name(take, tmp_path, names):
    (other := tmp_path / "other.wav").write_bytes(take.recording.read_bytes())
    for name, start_seconds in zip(names, (0.1, 0.2), strict=True):
        np.savetxt(tmp_path / name, start_seconds + 1.5 * np.arange(16), "%.3f")
    bars = [tmp_path / name for name in reversed(names)]
    result = invoke_command(tmp_path, take.recording, other, take.score, *bars)
    rows = list(csv.DictReader(io.StringIO(result.stdout)))
    assert [row["notated_seconds"] for row in rows[::64]] == ["0.1", "0.2"]


@pytest.mark.parametrize(
    ("names", "cause"),
    [
        ("a.wav a.pdf", "one score"),
        ("a.mid", "0 recordings"),
        ("a.wav b.wav a.mid a.txt", "1 bar"),
        ("a.wav b.wav a.mid a.txt a_bars.txt", "both named after a.wav"),
    ],
)
def test_deviations_command_rejects_wrong_inputs(tmp_path, names, cause):
    assert cause in str(invoke_command(tmp_path, *names.split()).exception)
