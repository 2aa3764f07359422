"""`onset-dtw` under realistic conditions. The audio is generated unless a test uses `real_data`."""

from dataclasses import replace

import numpy as np
import pytest

import alignbench
from alignbench import InputError, NoMatch, Recording
from alignbench.core.notes import Notes
from alignbench_datasets.synthesis.rendered_audio import Instrument, RenderedAudio
from alignbench_plugins.aligners.onset_dtw import refinement


@pytest.mark.parametrize("piece", ["barcarolle", "march", "toccata", "waltz"])
def test_onset_dtw_has_subframe_accuracy(aligner, piece):
    performances = aligner.get_performance(piece, 0), aligner.get_performance(piece, 1)
    alignment = aligner.run_entrant(*performances)
    assert aligner.compute_hit_rate(alignment, *performances) >= 0.98
    assert np.median(aligner.compute_errors(alignment, *performances)) < 0.006
    assert not np.isnan(alignment.seconds).any()
    assert np.median(alignment.confidence) > 0.8


@pytest.mark.parametrize(
    ("effects", "min_hit_rate"),
    [
        ({"reverb": {"seconds": 2.6, "direct_db": -6}}, 0.97),
        ({"noise": {"snr_db": 3}}, 0.97),
        ({"band_limit": {"low_hz": 300, "high_hz": 2000}}, 0.98),
        ({"instrument": {"name": "guitar"}}, 0.98),
        ({"instrument": {"name": "voice"}}, 0.95),
        ({"instrument": {"name": "strings"}}, 0.85),
        ({"tape": {"cents": 0, "drift_cents": 80}}, 0.98),
        ({"tempo": {"factor": 2}}, 0.98),
        ({"tempo": {"factor": 0.45}}, 0.98),
        ({"applause": {"inside_seconds": 7}}, 0.98),
        ({"silence": {"inside_seconds": 25, "before_seconds": 40}}, 0.98),
    ],
    ids=str,
)
def test_onset_dtw_is_robust_to_effect(aligner, effects, min_hit_rate):
    performances = (
        aligner.get_performance("sonatina", 0),
        aligner.get_performance("sonatina", 1, **effects),
    )
    alignment = aligner.run_entrant(*performances)
    assert aligner.compute_hit_rate(alignment, *performances) >= min_hit_rate
    assert not np.isnan(alignment.seconds[:-4]).any()  # closing silence has no counterpart


@pytest.mark.parametrize(
    ("effects", "cents"),
    [
        ({"transpose": {"cents": -101}}, -101),
        ({"transpose": {"cents": 50}}, 50),
        ({"transpose": {"semitones": 7, "cents": -20}}, 680),
        ({"transpose": {"semitones": -12}}, -1200),
        ({"tape": {"cents": 40, "drift_cents": 30}}, 40),
    ],
    ids=str,
)
def test_onset_dtw_aligns_and_reports_pitch_shift(aligner, effects, cents):
    performances = (
        aligner.get_performance("sonatina", 0),
        aligner.get_performance("sonatina", 1, **effects),
    )
    alignment = aligner.run_entrant(*performances)
    assert aligner.compute_hit_rate(alignment, *performances) >= 0.98
    tuning, key = (alignment.findings[name] for name in ("tuning_cents", "key_shift_semitones"))
    assert np.diff(tuning) + 100 * np.diff(key) == pytest.approx(
        cents, abs=15 if "tape" in effects else 4
    )


@pytest.mark.parametrize("effect", ["excerpt", "cut"])
@pytest.mark.parametrize("short_index", [0, 1])
def test_onset_dtw_maps_missing_music_to_nan(aligner, effect, short_index):
    performances = [aligner.get_performance("nocturne", 0)]
    performances.insert(short_index, aligner.get_performance("nocturne", 1, **{effect: {}}))
    alignment = aligner.run_entrant(*performances)
    assert aligner.compute_hit_rate(alignment, *performances) >= 0.97
    assert aligner.count_false_matches(alignment, performances, 1 - short_index, short_index) <= 3
    assert np.isnan(alignment.seconds[:, short_index]).sum() in (2, 4)


@pytest.mark.parametrize("start", [0, 0.3, 0.7])
def test_onset_dtw_matches_first_occurrence_of_skipped_repeat(aligner, start):
    performances = [
        aligner.get_performance(
            "nocturne", k, repeat={"taken": not k, "start": start, "share": 0.3}
        )
        for k in range(2)
    ]
    alignment = aligner.run_entrant(*performances)
    assert aligner.compute_hit_rate(alignment, *performances) >= 0.96
    assert aligner.count_false_matches(alignment, performances, 0, 1) <= 4


@pytest.mark.parametrize("beat_seconds", [0.27, 0.15])
def test_onset_dtw_aligns_sixteen_identical_bars(aligner, beat_seconds):
    def generate_performance(seed, step):
        starts = 0.3 + np.cumsum(np.random.default_rng(seed).uniform(0.9, 1.1, 64) * step)
        notes = Notes(starts, starts + step, np.tile([48, 55, 64, 60], 16), np.full(64, 70))
        audio = RenderedAudio(notes, Instrument.from_name())
        return replace(aligner.get_performance("march", 0), audio=audio, event_seconds=starts)

    performances = generate_performance(1, 0.3), generate_performance(2, beat_seconds)
    assert aligner.compute_hit_rate(aligner.run_entrant(*performances), *performances) == 1


@pytest.mark.parametrize("gain", [1e-5, 1e4])
def test_onset_dtw_is_invariant_to_gain(aligner, gain):
    first, second = aligner.get_performance("march", 0), aligner.get_performance("march", 1)
    scaled = aligner.replace_audio(
        second, gain * aligner.read_samples(second), second.event_seconds
    )
    expected, actual = (
        aligner.run_entrant(first, b).transfer(first.event_seconds) for b in (second, scaled)
    )
    assert actual == pytest.approx(expected, abs=0.002)


@pytest.mark.parametrize("entrant", ["onset-dtw", "consensus"])
def test_aligner_matches_onset_at_first_sample(aligner, entrant):
    *others, last = (
        aligner.get_performance("march", k) for k in range(2 if entrant == "onset-dtw" else 3)
    )
    start = last.event_seconds[0]
    samples = aligner.read_samples(last)[round(start * aligner.rate) :]
    alignment = aligner.run_entrant(
        aligner.replace_audio(last, samples, last.event_seconds - start), *others
    )
    assert alignment.transfer(0.0) == pytest.approx(others[0].event_seconds[0], abs=0.03)


@pytest.mark.parametrize("event_count", [2, 4, 12])
def test_onset_dtw_aligns_few_notes(aligner, event_count):
    def truncate_performance(performance):
        end = round(performance.event_seconds[event_count] * aligner.rate) - 200
        return aligner.replace_audio(
            performance,
            aligner.read_samples(performance)[:end],
            performance.event_seconds[:event_count],
        )

    performances = (
        truncate_performance(aligner.get_performance("march", 0)),
        truncate_performance(aligner.get_performance("march", 1)),
    )
    assert aligner.compute_hit_rate(aligner.run_entrant(*performances), *performances) == 1


def test_onset_dtw_matches_dissimilar_timbres(aligner):
    organ = aligner.get_performance(
        "barcarolle", 0, instrument={"name": "organ"}, reverb={"seconds": 4}
    )
    degraded = aligner.get_performance(
        "barcarolle", 1, reverb={}, band_limit={}, noise={"snr_db": -3}
    )
    assert (
        np.mean(
            aligner.compute_errors(aligner.run_entrant(organ, degraded), organ, degraded) < 0.25
        )
        > 0.9
    )


def test_onset_dtw_maps_identical_recordings_to_identity(aligner):
    seconds = aligner.run_entrant(*[aligner.get_performance("toccata", 0)] * 2).seconds
    assert seconds[:, 0] == pytest.approx(seconds[:, 1], abs=1e-3)


def test_chunked_refinement_matches_single_chunk(aligner, monkeypatch):
    performances = aligner.get_performance("waltz", 0), aligner.get_performance("waltz", 1)
    unchunked = aligner.run_entrant(*performances)
    monkeypatch.setattr(refinement, "_MAX_CHUNK_FRAMES", 700)
    assert aligner.run_entrant(*performances).seconds == pytest.approx(unchunked.seconds, abs=1e-3)


@pytest.mark.parametrize(
    "pieces", [("march", "waltz"), ("sonatina", "nocturne"), ("barcarolle", "toccata")]
)
def test_onset_dtw_rejects_different_pieces(aligner, pieces):
    with pytest.raises(NoMatch, match="not the same music"):
        aligner.run_entrant(*(aligner.get_performance(piece, 0) for piece in pieces))


@pytest.mark.parametrize(
    "samples",
    [np.zeros(0), np.ones(1), np.zeros(50_000), np.random.default_rng(0).normal(size=100_000)],
    ids=["empty", "one sample", "silence", "noise"],
)
def test_onset_dtw_rejects_recording_without_notes(aligner, samples):
    music = aligner.get_performance("march", 0)
    without_notes = aligner.replace_audio(music, samples, music.event_seconds)
    for performances in (music, without_notes), (without_notes, without_notes):
        with pytest.raises(NoMatch, match="holds no notes"):
            aligner.run_entrant(*performances)


def test_onset_dtw_confidence_is_low_in_masked_range(aligner):
    first, second = aligner.get_performance("waltz", 0), aligner.get_performance("waltz", 1)
    samples = aligner.read_samples(second).copy()
    masked = slice(15 * aligner.rate, 19 * aligner.rate)
    samples[masked] = np.random.default_rng(0).normal(0, samples.std(), 4 * aligner.rate)
    alignment = aligner.run_entrant(
        first, aligner.replace_audio(second, samples, second.event_seconds)
    )
    inside = np.abs(alignment.seconds[:, 1] - 17) < 1.5
    assert alignment.confidence[inside].max() < np.quantile(alignment.confidence[~inside], 0.2)


def test_onset_dtw_passes_through_anchors(aligner):
    performances = aligner.get_performance("waltz", 0), aligner.get_performance("waltz", 1)
    anchors = np.column_stack([performance.event_seconds[::7] for performance in performances])
    anchors[5, 1] += 0.2
    alignment = aligner.run_entrant(
        *performances, anchors=np.vstack([anchors[::-1], anchors[:2], (3, np.nan)])
    )
    assert (alignment.transfer(anchors[:, 0]) == anchors[:, 1]).all()
    assert (alignment.transfer(anchors[:, 1], 1, 0) == anchors[:, 0]).all()
    assert aligner.compute_hit_rate(alignment, *performances) >= 0.97


def test_onset_dtw_anchor_selects_second_occurrence(aligner):
    twice, once = (
        aligner.get_performance("nocturne", k, repeat={"taken": not k, "start": 0, "share": 0.3})
        for k in range(2)
    )
    second_occurrence = twice.event_seconds[np.isnan(once.event_seconds)]
    opening = once.event_seconds[: len(second_occurrence)]
    alignment = aligner.run_entrant(twice, once, anchors=[[second_occurrence[1], opening[1]]])
    assert alignment.transfer(opening[1:], 1, 0) == pytest.approx(second_occurrence[1:], abs=0.05)


@pytest.mark.parametrize("count", [2, 3])
@pytest.mark.parametrize("seed", range(4))
def test_aligner_satisfies_random_monotonic_anchors(aligner, count, seed):
    performances = [aligner.get_performance("march", k) for k in range(count)]
    rng = np.random.default_rng(seed)
    durations = [performance.audio.get_duration() for performance in performances]
    anchors = np.sort(rng.uniform(0, durations, (3**seed, count)), axis=0)
    anchors = np.vstack([np.zeros(count), anchors, durations][1 - seed % 2 : 2 + seed % 2])
    anchors[rng.random(anchors.shape) < 0.2] = np.nan
    alignment = aligner.run_entrant(*performances, anchors=anchors)
    for source, target in (0, 1), (count - 1, 0):
        pair_anchors = anchors[~np.isnan(anchors[:, [source, target]]).any(axis=1)]
        assert (
            alignment.transfer(pair_anchors[:, source], source, target) == pair_anchors[:, target]
        ).all()


@pytest.mark.parametrize(
    ("anchors", "message"),
    [
        ([[1, 5], [2, 4]], "cross: 1 s and 2 s in recording 1 correspond to 5 s and 4 s"),
        ([[1, 999]], "999 s lies outside recording 2"),
        ([[-1, 2]], "-1 s lies outside recording 1"),
        ([1, 2], "one column for each recording"),
    ],
)
def test_onset_dtw_rejects_invalid_anchors(aligner, anchors, message):
    with pytest.raises(InputError, match=message):
        aligner.run_entrant(
            aligner.get_performance("march", 0),
            aligner.get_performance("march", 1),
            anchors=anchors,
        )


@pytest.mark.parametrize("cents", [-45, 0, 23])
def test_tuning_feature_estimates_cents(cents):
    partials = np.outer([220, 277.183, 329.628], np.arange(1, 3)).ravel() * 2 ** (cents / 1200)
    samples = np.sin(2 * np.pi * np.outer(np.arange(44_100) / 22_050, partials)).sum(axis=1)
    values = Recording.from_samples(samples, 22_050).feature("tuning").values
    assert values == pytest.approx(np.array([[cents]]), abs=1)


@pytest.mark.parametrize(
    ("dataset", "entrant"),
    [
        ("k265", "consensus"),
        ("vienna-tapes", "consensus"),
        ("k265", "onset-dtw"),
        ("vienna-tapes", "onset-dtw"),
    ],
)
def test_aligner_is_accurate_on_recorded_audio(aligner, real_data, dataset, entrant):
    performances = alignbench.load_dataset(dataset, real_data(dataset)).pieces[0].performances
    performances = performances if entrant == "consensus" else (performances[0], performances[-1])
    assert aligner.compute_hit_rate(aligner.run_entrant(*performances), *performances) >= 0.98
