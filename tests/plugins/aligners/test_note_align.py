"""`note-align` on generated scores and performances, and on recorded violin."""

from dataclasses import replace

import numpy as np
import pytest

import alignbench
from alignbench import (
    ArrayScore,
    InputError,
    NoMatch,
    Notation,
    Recording,
    Registry,
    ScoreInput,
    build_bar_array,
    build_note_array,
)
from alignbench.core.notation import WrittenScore
from alignbench.core.notes import Notes
from alignbench_datasets.effects.acoustics import add_reverb
from alignbench_datasets.synthesis.rendered_audio import Instrument, RenderedAudio
from alignbench_plugins.aligners.note_align import structure
from alignbench_plugins.aligners.note_align.playing_order import select_monotonic_segments

BAR_COUNT = 16
SCALE = (np.arange(36, 96, 12)[:, None] + (0, 2, 4, 5, 7, 9, 11)).ravel()
# Bars 0-3 are repeated, with the endings 4 and 5. Bar 15 has a D.C., and bar 9 the Fine.
SUCCESSORS = {3: (4, 5), 4: (0,), 15: (0,)}
FIRST_PASS, SECOND_PASS = [0, 1, 2, 3, 4], [0, 1, 2, 3, *range(5, BAR_COUNT)]
DA_CAPO = [0, 1, 2, 3, 5, 6, 7, 8, 9]


def build_score(seed=0, has_repeats=False):
    """Return a melody in eighths over a chord on each half note, in its default unfolding."""
    rng = np.random.default_rng(seed)
    rows = [(q, 0.5, SCALE[rng.integers(17, 28)]) for q in np.arange(0, 4 * BAR_COUNT, 0.5)]
    for quarter in range(0, 4 * BAR_COUNT, 2):
        rows += [(quarter, 2, pitch) for pitch in SCALE[rng.integers(5, 12) + np.array([0, 2, 4])]]
    onsets, durations, pitches = np.array(sorted(rows)).T
    bars = np.arange(BAR_COUNT)
    successors = {BAR_COUNT - 1: ()} | (SUCCESSORS if has_repeats else {})
    written = WrittenScore(
        notes=build_note_array(
            pitch=pitches, onset_quarter=onsets, duration_quarter=durations, bar_index=onsets // 4
        ),
        starts_tie=np.zeros(len(rows), bool),
        stops_tie=np.zeros(len(rows), bool),
        bars=build_bar_array(
            written_index=bars, onset_quarter=4 * bars, duration_quarter=np.full(BAR_COUNT, 4)
        ),
        tempo_marks=np.empty((0, 2)),
        successors=tuple(successors.get(bar, (bar + 1,)) for bar in range(BAR_COUNT)),
        final_bars=(9,) if has_repeats else (BAR_COUNT - 1,),
    )
    return written.unfold(FIRST_PASS + SECOND_PASS + DA_CAPO if has_repeats else bars)


def generate_onsets(score, seconds_per_quarter=0.45):
    """Return a time for each note, with rubato and timing noise."""
    quarters = score.notes["onset_quarter"]
    noise = np.random.default_rng(1).normal(0, 0.008, len(quarters))
    return 0.5 + seconds_per_quarter * (quarters + 0.6 * np.sin(quarters / 3)) + noise


def build_midi(score, seconds, semitones=0):
    """Return a MIDI input that plays each note of `score` at `seconds`, unless that is NaN."""
    notes = score.notes.copy()
    notes["onset_sec"], notes["duration_sec"] = seconds, 0.35 * notes["duration_quarter"] + 0.03
    notes["pitch"] += semitones
    notes = np.sort(notes[~np.isnan(seconds)], order="onset_sec")
    return ScoreInput(ArrayScore(Notation(notes=notes, bars=build_bar_array(), axis="seconds")))


def render_midi(midi, instrument="piano"):
    start, notes = midi.onsets, midi.notes
    played = Notes(start, start + midi.durations, notes["pitch"], notes["velocity"] + 15)
    audio = RenderedAudio(played, Instrument.from_name(instrument))
    performance = alignbench.Performance(name="", source_hash="", event_seconds=start, audio=audio)
    return Recording(add_reverb(performance, 0, seconds=1.2, direct_db=3).audio)


def align_notes(score, performance, **arguments):
    score = score if isinstance(score, ScoreInput) else ScoreInput(ArrayScore(score))
    return Registry.installed().entrants["note-align"](score, performance, **arguments)


def compute_hit_rate(result, seconds, tolerance_seconds=0.05):
    return np.mean(np.abs(result.onset_seconds - seconds)[~np.isnan(seconds)] <= tolerance_seconds)


@pytest.mark.parametrize(
    "instrument, semitones, min_hit_rate", [("piano", 0, 0.98), ("clarinet", -2, 0.93)]
)
def test_note_align_finds_key_and_onsets_in_audio(instrument, semitones, min_hit_rate):
    score = build_score()
    seconds = generate_onsets(score)
    result = align_notes(score, render_midi(build_midi(score, seconds, semitones), instrument))
    assert result.findings["key_shift_semitones"] == semitones
    assert abs(result.findings["tuning_cents"]) < 10
    assert compute_hit_rate(result, seconds) >= min_hit_rate
    assert result.confidence.mean() == pytest.approx(compute_hit_rate(result, seconds), abs=0.05)


def test_note_align_resolves_onsets_below_the_frame_hop_at_any_gain():
    score = build_score()
    seconds = generate_onsets(score, 0.25)
    samples = render_midi(build_midi(score, seconds)).audio(11_025)
    loud, quiet = (
        align_notes(score, Recording.from_samples(gain * samples, 11_025)).onset_seconds
        for gain in (1, 0.01)
    )
    errors = loud - seconds
    assert abs(np.nanmedian(errors)) < 0.008
    assert np.nanmedian(np.abs(errors - np.nanmedian(errors))) < 0.003
    np.testing.assert_allclose(quiet, loud, atol=0.002)


def test_note_align_measures_melody_lead_in_audio():
    score = build_score()
    is_melody, quarters = score.notes["duration_quarter"] < 1, score.notes["onset_quarter"]
    seconds = generate_onsets(score) - 0.06 * is_melody
    errors = align_notes(score, render_midi(build_midi(score, seconds))).onset_seconds - seconds
    lead_error = np.nanmedian(errors[~is_melody]) - np.median(
        errors[is_melody & (quarters % 2 == 0)]
    )
    assert abs(lead_error) < 0.015


def test_note_align_marks_omitted_notes_in_audio():
    score = build_score()
    seconds = generate_onsets(score)
    omitted = np.flatnonzero(score.notes["onset_quarter"] % 8 == 1)
    seconds[omitted] = np.nan
    result = align_notes(score, render_midi(build_midi(score, seconds)))
    assert np.isnan(result.onset_seconds[omitted]).mean() >= 0.75
    assert compute_hit_rate(result, seconds) >= 0.98


@pytest.mark.parametrize("seconds_per_quarter, semitones", [(0.15, 0), (0.45, 7), (2.0, -12)])
def test_note_align_returns_exact_midi_onsets(seconds_per_quarter, semitones):
    score = build_score()
    seconds = generate_onsets(score, seconds_per_quarter)
    seconds[[20, 101]] = np.nan
    result = align_notes(score, build_midi(score, seconds, semitones))
    assert result.findings["key_shift_semitones"] == semitones
    np.testing.assert_array_equal(result.onset_seconds, seconds)


def test_note_align_finds_part_that_sounds_an_octave_lower():
    score = replace(build_score(), written=None)
    seconds, is_melody = generate_onsets(score), score.notes["duration_quarter"] < 1
    performance = build_midi(score, seconds)
    score.notes["part"] = is_melody
    score.notes["pitch"][is_melody] += 12
    np.testing.assert_array_equal(align_notes(score, performance).onset_seconds, seconds)


def test_note_align_accepts_midi_as_score():
    score = build_score()
    midi_score, seconds = build_midi(score, score.notes["onset_quarter"]), generate_onsets(score)
    result = align_notes(midi_score, build_midi(score, seconds))
    np.testing.assert_array_equal(np.sort(result.onset_seconds), np.sort(seconds))


@pytest.mark.parametrize(
    "order",
    [
        FIRST_PASS + SECOND_PASS + DA_CAPO,
        SECOND_PASS + DA_CAPO,
        FIRST_PASS * 2 + SECOND_PASS + FIRST_PASS + DA_CAPO,
        DA_CAPO,
        [*SECOND_PASS, *range(10, BAR_COUNT), *DA_CAPO],  # a repeat that is not written
    ],
)
def test_note_align_finds_playing_order(order):
    score = build_score(has_repeats=True)
    played = score.written.unfold(order)
    seconds = generate_onsets(played)
    result = align_notes(score, build_midi(played, seconds))
    assert result.notation.bars["written_index"].tolist() == order
    np.testing.assert_array_equal(result.onset_seconds, seconds)


@pytest.mark.parametrize("has_bars", [True, False])
@pytest.mark.parametrize("start, stop, is_cut", [(17, 41, False), (15, 42, True)])
def test_note_align_leaves_missing_passages_empty(start, stop, is_cut, has_bars):
    score = build_score() if has_bars else replace(build_score(), written=None)
    seconds, quarters = generate_onsets(score), score.notes["onset_quarter"]
    is_inside = (quarters >= start) & (quarters < stop)
    seconds[quarters >= (stop if is_cut else 0)] -= np.ptp(seconds[is_inside]) if is_cut else 7
    seconds[is_inside == is_cut] = np.nan
    result = align_notes(score, build_midi(score, seconds))
    np.testing.assert_array_equal(result.onset_seconds, seconds)
    assert np.isnan(result.alignment.transfer(30.0)) == is_cut


@pytest.mark.parametrize("cut_quarters", [2, 8])
def test_note_align_gives_no_confident_onsets_in_short_cut(cut_quarters):
    score = build_score()
    quarters = score.notes["onset_quarter"]
    is_cut = (quarters >= 24) & (quarters < 24 + cut_quarters)
    seconds = np.where(is_cut, np.nan, 0.5 + 0.45 * (quarters - cut_quarters * (quarters >= 24)))
    result = align_notes(score, render_midi(build_midi(score, seconds)))
    is_confident = ~np.isnan(result.onset_seconds) & (result.confidence > 0.5)
    assert is_confident[is_cut].mean() < 0.15
    assert result.notation.bars["written_index"].tolist() == list(range(BAR_COUNT))
    assert compute_hit_rate(result, seconds) > 0.96


@pytest.mark.parametrize(
    "order, start_bar, stop_bar",
    [
        (DA_CAPO, 0, 4),  # starts in the second ending
        (SECOND_PASS, 0, 0),  # stops before the D.C.
        (SECOND_PASS, 6, 15),  # stops before the Fine
        (SECOND_PASS + DA_CAPO, 7, 12),  # a cut across the Fine
    ],
)
def test_note_align_lists_unplayed_bars_without_repeats(order, start_bar, stop_bar):
    score = build_score(has_repeats=True)
    played = score.written.unfold(order)
    seconds, bars = generate_onsets(played), played.notes["bar_index"]
    seconds[bars >= stop_bar] -= 1.8 * (stop_bar - start_bar) - 1
    seconds[(bars >= start_bar) & (bars < stop_bar)] = np.nan
    result = align_notes(score, build_midi(played, seconds))
    assert result.notation.bars["written_index"].tolist() == order
    np.testing.assert_array_equal(result.onset_seconds, seconds)


@pytest.mark.parametrize("has_sign", [True, False])
def test_note_align_follows_slow_roll_and_grace_notes(has_sign):
    ornaments = build_note_array(
        pitch=[85, 87, 42, 49, 54, 58, 61, 66],
        onset_quarter=[64] * 8,
        duration_quarter=[0, 0, *[4] * 6],
        is_grace=[True, True, *[False] * 6],
        has_arpeggio=[False, False, *[has_sign] * 6],
    )
    plain = build_score()
    score = replace(plain, notes=np.r_[plain.notes, ornaments], written=None)
    seconds = generate_onsets(score)
    seconds[-8:] += [0, 0.1, 0.2, 0.55, 0.9, 1.3, 1.7, 2.2]
    np.testing.assert_array_equal(
        align_notes(score, build_midi(score, seconds)).onset_seconds, seconds
    )


def test_note_align_follows_strummed_chords():
    rng = np.random.default_rng(0)
    pitches = SCALE[rng.integers(3, 14, (60, 1)) + np.array([0, 4, 7, 9, 11, 14])].ravel()
    quarters = np.arange(60).repeat(6)
    notes = build_note_array(
        pitch=pitches,
        onset_quarter=quarters,
        duration_quarter=[0.5] * 360,
        has_arpeggio=[True] * 360,
    )
    score = Notation(notes=notes, bars=build_bar_array(), axis="quarters")
    seconds = 0.5 + 0.2 * quarters + 0.012 * (np.arange(360) % 6)
    assert compute_hit_rate(align_notes(score, build_midi(score, seconds)), seconds) == 1


def test_note_align_anchor_selects_pass_and_lies_on_map():
    score = build_score(has_repeats=True)
    is_played = np.isin(score.notes["bar_index"], range(5, 9))  # bars 0-3, the second time
    seconds = np.where(is_played, generate_onsets(score) - 9, np.nan)
    tapped_seconds = seconds[score.notes["onset_quarter"] == 24].mean() + 0.06
    result = align_notes(score, build_midi(score, seconds), anchors=[[24, tapped_seconds]])
    np.testing.assert_array_equal(result.onset_seconds, seconds)
    assert result.alignment.transfer(24.0) == pytest.approx(tapped_seconds)


def test_note_align_keeps_negative_positions_with_anchors():
    score = replace(build_score(), written=None)
    seconds = generate_onsets(score)
    score.notes["onset_quarter"] -= 2
    result = align_notes(score, build_midi(score, seconds), anchors=[[0, seconds[7]]])
    assert result.alignment.transfer(-1.0) == pytest.approx(seconds[5])


@pytest.mark.parametrize(
    "anchors, message",
    [
        ([1, 2], "shape"),
        ([[4, 900]], "outside the recording"),
        ([[900, 4]], "outside the score"),
        ([[4, 9], [8, 3]], "must increase"),
    ],
)
def test_note_align_rejects_invalid_anchors(anchors, message):
    score = build_score()
    with pytest.raises(InputError, match=message):
        align_notes(score, build_midi(score, generate_onsets(score)), anchors=anchors)


def test_note_align_rejects_other_piece_and_noise():
    other = build_score(seed=5)
    with pytest.raises(NoMatch, match="not a performance"):
        align_notes(build_score(), render_midi(build_midi(other, generate_onsets(other))))
    with pytest.raises(NoMatch):
        align_notes(other, Recording.from_samples(np.random.default_rng(0).random(50_000), 11_025))


def test_note_align_rejects_notation_as_performance_and_long_inputs(monkeypatch):
    score = build_score()
    with pytest.raises(InputError, match="audio or MIDI"):
        align_notes(score, ScoreInput(ArrayScore(score)))
    with pytest.raises(InputError, match="hours"):
        align_notes(score, build_midi(score, generate_onsets(score) * 1e5))
    monkeypatch.setattr(structure, "MAX_CELLS", 1000)
    with pytest.raises(InputError, match="too long"):
        align_notes(score, build_midi(score, generate_onsets(score)))


def test_select_monotonic_segments_keeps_first_pass():
    first, second = (
        np.c_[np.arange(stop), frame + np.arange(stop)] for stop, frame in [(9, 0), (20, 9)]
    )
    rows = np.vstack(select_monotonic_segments([first, second]))
    assert rows[:, 0].tolist() == list(range(20))
    assert rows[:9].tolist() == first.tolist()


def test_pitch_onsets_of_midi_have_the_layout_of_audio():
    score = build_score()
    midi = build_midi(score, generate_onsets(score))
    actual, expected = (item.feature("pitch-onsets") for item in (midi, render_midi(midi)))
    assert actual.hop_seconds == expected.hop_seconds
    assert set(actual.values[:, -1]) == {128}
    pairs = [frames.values[:1000, :-1].ravel() for frames in (actual, expected)]
    assert np.corrcoef(pairs)[0, 1] > 0.6


def test_note_align_finds_repeats_in_recorded_violin(real_data):
    directory = real_data("bach-violin") / "bach-violin"
    name = "john-garner/john-garner_bwv1002_mov8"
    result = align_notes(
        ScoreInput(alignbench.FileScore(directory / "scores/bwv1002/bwv1002_mov8.mxl")),
        Recording(alignbench.FileAudio(directory / f"audio/{name}.mp3")),
    )
    bars = result.notation.bars
    assert bars["written_index"][bars["pass_number"] > 1].tolist() == list(range(21))
    labels = np.loadtxt(directory / f"alignments/{name}.csv", delimiter=",", skiprows=1)
    assert compute_hit_rate(result, np.sort(labels[:, 0]), 0.1) > 0.95


@pytest.mark.parametrize("seed", [*range(20), 64, 104])
def test_note_align_returns_valid_result_for_irregular_input(seed):
    rng = np.random.default_rng(seed)
    score = build_score(seed, has_repeats=True)
    written = score.written
    is_kept = rng.random(len(written.notes)) < rng.choice([0.02, 0.2, 1])
    is_kept[rng.integers(len(is_kept))] = True
    notes = written.notes[is_kept]
    for flag in "is_grace", "has_arpeggio", "has_trill":
        notes[flag] = rng.random(len(notes)) < rng.choice([0, 0.1, 1], p=[0.5, 0.4, 0.1])
    notes["pitch"] += rng.choice([0, -36, 36])
    no_ties = np.zeros(len(notes), bool)
    written = replace(written, notes=notes, starts_tie=no_ties, stops_tie=no_ties)
    score = written.unfold(score.bars["written_index"])
    seconds = generate_onsets(score, rng.uniform(0.2, 0.6))
    seconds -= seconds.min()
    anchor_rows = np.unique(score.notes["onset_quarter"], return_index=True)[1][
        :: rng.integers(1, 9)
    ]
    anchors = np.c_[score.notes["onset_quarter"], seconds][anchor_rows] if seed % 3 == 0 else None
    is_omitted = rng.random(len(seconds)) < rng.choice([0, 0.5])
    is_omitted[seconds.argmax()] = False
    performance = build_midi(score, np.where(is_omitted, np.nan, seconds))
    try:
        result = align_notes(score, performance, anchors=anchors)
    except NoMatch:
        assert is_omitted.any() or len(notes) < 20
        return
    is_played = ~np.isnan(result.onset_seconds)
    assert np.isin(result.onset_seconds[is_played], performance.onsets).all()
    if anchors is not None:
        np.testing.assert_allclose(result.alignment.transfer(anchors[:, 0]), anchors[:, 1])
