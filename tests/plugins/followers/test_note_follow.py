"""`note-follow` on generated melodies, and its kernels against brute force."""

import numpy as np
import pytest
import soxr
from scipy import stats

import alignbench
from alignbench import ArrayScore, FileScore, InputError, Notation, Recording, ScoreInput
from alignbench.dsp import midi_to_hertz
from alignbench_datasets.synthesis.noise_models import generate_applause, generate_pink_noise
from alignbench_plugins.followers.note_follow.entrant import NoteFollower
from alignbench_plugins.followers.note_follow.front_end import CausalFrontEnd
from alignbench_plugins.followers.note_follow.relocation import build_pair_index
from alignbench_plugins.followers.note_follow.tempo import compute_survival, update_tempo
from alignbench_plugins.notes.causal.architecture import CONTEXT_FRAMES, INPUT_MEAN
from alignbench_plugins.notes.causal.network import StreamingNetwork
from alignbench_plugins.notes.causal.training.batches import initialize_causal_layers, sample_crops
from alignbench_plugins.notes.causal.training.examples import build_target
from alignbench_plugins.notes.causal.training.legato import synthesize_legato
from alignbench_plugins.notes.network import compute_activations, save_layers
from tests.support.scores import format_musicxml, perform_bars

RATE, BLOCK_SAMPLES = 22_050, 441
PITCHES = np.random.default_rng(0).integers(55, 82, 20_000)


def build_score(note_count=200, axis="quarters", pitches=PITCHES):
    unit, length = ("quarter", 1.0) if axis == "quarters" else ("sec", 0.3)
    columns = {
        f"onset_{unit}": length * np.arange(note_count),
        f"duration_{unit}": np.full(note_count, length),
    }
    notes = alignbench.build_note_array(pitch=pitches[:note_count], **columns)
    return ScoreInput(
        ArrayScore(Notation(notes=notes, bars=alignbench.build_bar_array(), axis=axis))
    )


def synthesize_melody(pitches, durations=0.3):
    """Return the onsets in seconds and the samples."""
    onsets = 0.5 + np.r_[0, np.cumsum(np.broadcast_to(durations, len(pitches)))]
    seconds = np.arange(round(onsets[-1] * RATE)) / RATE
    current = np.searchsorted(onsets[:-1], seconds, side="right") - 1
    elapsed = np.maximum(seconds - onsets[current], 0)
    phase = 2 * np.pi * midi_to_hertz(pitches)[current] * elapsed
    tone = sum(np.sin(partial * phase) / partial**2 for partial in (1, 2, 3))
    return onsets[:-1], (0.3 * tone * np.exp(-6 * elapsed)).astype(np.float32)


def follow_samples(reference, samples, rate=RATE):
    """Return rows of (position, confidence) for 20 ms blocks; NaN for `None`."""
    follower = NoteFollower(reference, sample_rate=rate)
    blocks = np.split(samples, np.arange(rate // 50, len(samples), rate // 50))
    return np.array([follower.process_block(block) or (np.nan, np.nan) for block in blocks])


def get_outputs_after(trace, onsets):
    """Return the last output within 100 ms after each of `onsets`."""
    return trace[((onsets + 0.1) * 50 + 1e-6).astype(int) - 1]


def assert_follows(trace, onsets, expected_indices):
    positions = get_outputs_after(trace, onsets)[:, 0]
    np.testing.assert_array_equal(np.floor(positions), expected_indices)


@pytest.mark.parametrize("durations", [0.14, 1.0, np.geomspace(0.5, 0.15, 16)])
def test_follower_tracks_tempo_without_hint(durations):
    onsets, samples = synthesize_melody(PITCHES[:16], durations)
    assert_follows(follow_samples(build_score(), samples), onsets, np.arange(16))


@pytest.mark.parametrize("generate_noise", [generate_applause, generate_pink_noise])
def test_follower_waits_through_noise(generate_noise):
    noise = 0.1 * generate_noise(3 * RATE, RATE, np.random.RandomState(0))
    onsets, samples = synthesize_melody(PITCHES[:8])
    trace = follow_samples(build_score(), np.r_[noise, samples])
    assert np.isnan(trace[:170]).all()
    assert_follows(trace, onsets[1:] + 3, np.arange(1, 8))


def test_follower_treats_rounding_errors_as_silence():
    _, samples = synthesize_melody(PITCHES[:8])
    assert np.isnan(follow_samples(build_score(), 1e-7 * samples)).all()


def test_follower_holds_position_through_pause():
    onsets, samples = synthesize_melody(PITCHES[:16], np.where(np.arange(16) == 9, 12, 0.3))
    samples += np.random.default_rng(0).normal(0, 0.001, len(samples))
    trace = follow_samples(build_score(), samples)
    assert (np.floor(trace[int(50 * onsets[9]) + 50 : int(50 * onsets[10]), 0]) == 9).all()
    assert_follows(trace, onsets, np.arange(16))


def test_follower_survives_wrong_notes():
    is_wrong = np.arange(24) % 5 == 4
    onsets, samples = synthesize_melody(PITCHES[:24] + is_wrong)
    trace = follow_samples(build_score(), samples)
    assert_follows(trace, onsets[~is_wrong], np.flatnonzero(~is_wrong))


@pytest.mark.parametrize(("played_count", "target"), [(0, 90), (12, 15_000), (20, 3)])
def test_follower_relocates_within_three_seconds(played_count, target):
    indices = np.r_[:played_count, target : target + 16]
    onsets, samples = synthesize_melody(PITCHES[indices])
    trace = follow_samples(build_score(len(PITCHES)), samples)
    assert_follows(trace, onsets[-7:], indices[-7:])


def test_follower_switches_between_equal_passages_when_they_differ():
    pitches = np.r_[PITCHES[:60], PITCHES[20:36], PITCHES[100:130]]
    onsets, samples = synthesize_melody(pitches[60:82])
    trace = follow_samples(build_score(len(pitches), pitches=pitches), samples)
    assert_follows(trace, onsets[4:16], np.arange(24, 36))
    assert_follows(trace, onsets[17:], np.arange(77, 82))


def test_follower_stays_in_passage_that_occurs_twice():
    pitches = np.r_[PITCHES[:30], PITCHES[:30]]
    onsets, samples = synthesize_melody(pitches[:40])
    trace = follow_samples(build_score(len(pitches), pitches=pitches), samples)
    assert_follows(trace, onsets, np.arange(40))


def test_follower_counts_each_repeated_note_once():
    pitches = np.r_[[67] * 7, PITCHES[:10]]
    onsets, samples = synthesize_melody(pitches[:10], 0.6)
    trace = follow_samples(build_score(len(pitches), pitches=pitches), samples)
    assert_follows(trace, onsets, np.arange(10))


def test_follower_passes_omitted_short_notes():
    is_played = np.arange(24) % 3 != 2
    positions = np.cumsum(np.resize([1 / 16, 1, 15 / 16], 24)) - 1 / 16
    notes = alignbench.build_note_array(
        pitch=PITCHES[:24], onset_quarter=positions, duration_quarter=np.ones(24)
    )
    notation = Notation(notes=notes, bars=alignbench.build_bar_array(), axis="quarters")
    onsets, samples = synthesize_melody(PITCHES[:24][is_played])
    assert_follows(follow_samples(ScoreInput(ArrayScore(notation)), samples), onsets, np.arange(16))


@pytest.mark.parametrize("semitones", [-1, 0.45, -0.5, 2, -12])
def test_follower_adapts_to_tuning_and_key(semitones):
    onsets, samples = synthesize_melody(PITCHES[:14] + semitones)
    assert_follows(follow_samples(build_score(), samples), onsets[4:], np.arange(4, 14))


def test_follower_tracks_tuning_drift_past_a_semitone_boundary():
    onsets, samples = synthesize_melody(PITCHES[:130] - np.linspace(0, 1.2, 130))
    assert_follows(follow_samples(build_score(), samples), onsets[-20:], np.arange(110, 130))


def test_follower_takes_skipped_repeat_at_once(tmp_path):
    (tmp_path / "score.musicxml").write_text(format_musicxml())
    _, onsets, sound = perform_bars([0, 1, 2, 3])
    trace = follow_samples(ScoreInput(FileScore(tmp_path / "score.musicxml")), sound.samples)
    assert_follows(trace, onsets, np.r_[:8, 16:24])


@pytest.mark.parametrize("source", ["midi", "recording"])
def test_follower_reports_seconds_of_reference(source):
    reference_onsets, reference_samples = synthesize_melody(PITCHES[:12])
    reference = Recording.from_samples(reference_samples, RATE)
    if source == "midi":
        reference, reference_onsets = build_score(12, "seconds"), reference_onsets - 0.5
    onsets, samples = synthesize_melody(PITCHES[:12], 0.4)
    positions = get_outputs_after(follow_samples(reference, samples), onsets)[:, 0]
    np.testing.assert_allclose(positions, reference_onsets + 0.075, atol=0.05)


def test_confidence_falls_when_other_music_starts():
    onsets, samples = synthesize_melody(np.r_[PITCHES[:15], PITCHES[500:520]])
    confidences = get_outputs_after(follow_samples(build_score(), samples), onsets)[:, 1]
    assert confidences[5:15].min() > 0.8
    assert confidences[20:].mean() < 0.3


@pytest.mark.parametrize(("rate", "gain"), [(8000, 1), (44_100, 1e-4), (48_000, 32_768)])
def test_follower_accepts_any_sample_rate_and_level(rate, gain):
    onsets, samples = synthesize_melody(PITCHES[:10])
    trace = follow_samples(build_score(), gain * soxr.resample(samples, RATE, rate), rate)
    assert_follows(trace, onsets, np.arange(10))


def test_follower_ignores_non_finite_samples():
    onsets, samples = synthesize_melody(PITCHES[:10])
    samples[[100, 200]] = np.nan, np.inf
    assert_follows(follow_samples(build_score(), samples), onsets, np.arange(10))


def test_follower_output_depends_only_on_consumed_samples():
    _, samples = synthesize_melody(PITCHES[:10])
    trace = follow_samples(build_score(), samples)
    follower, rng = NoteFollower(build_score(), sample_rate=RATE), np.random.default_rng(0)
    for start in range(0, 150, 50):
        section = samples[start * BLOCK_SAMPLES : (start + 50) * BLOCK_SAMPLES].copy()
        boundaries = np.sort(rng.integers(len(section), size=start))
        *_, output = map(follower.process_block, np.split(section, boundaries))
        assert output == tuple(trace[start + 49])


def test_follower_accepts_score_with_one_note():
    onsets, samples = synthesize_melody(PITCHES[:4])
    assert_follows(follow_samples(build_score(1), samples), onsets[:1], [0])


def test_follower_rejects_silent_reference():
    with pytest.raises(InputError, match="no note"):
        NoteFollower(Recording.from_samples(np.zeros(RATE), RATE), sample_rate=RATE)


@pytest.mark.parametrize("cents", [-35, 20])
def test_front_end_estimates_tuning(cents):
    front_end = CausalFrontEnd(RATE)
    list(front_end.process_block(synthesize_melody(PITCHES[:15] + cents / 100)[1]))
    assert front_end.cents == pytest.approx(cents, abs=4)


def test_streaming_network_equals_training_network(tmp_path):
    rng = np.random.default_rng(0)
    layers = initialize_causal_layers(rng)
    for layer in layers:
        layer.bias[:] += rng.normal(0, 0.1, layer.bias.shape)
    save_layers(layers, tmp_path / "weights.npz")
    values = rng.uniform(0, 5, (60, 84, 9)).astype(np.float32)
    with np.load(tmp_path / "weights.npz") as arrays:
        network = StreamingNetwork(arrays)
    logits = np.stack([network.process_frame(frame) for frame in values], axis=2)
    padded = np.pad(values, ((CONTEXT_FRAMES, 0), (0, 0), (0, 0))) - INPUT_MEAN
    *_, expected = compute_activations(layers, padded.transpose(1, 2, 0))
    np.testing.assert_allclose(stats.logistic.cdf(logits).swapaxes(0, 1), expected, rtol=1e-4)


def test_training_crop_delays_onset_target_by_each_lag():
    target = build_target([np.array([[2.95, 3.5, 60, 64]])])[None]
    crops = sample_crops(np.random.default_rng(0), target, target)
    values, outputs = next(crop for crop in crops if crop[1][32, :8].max(axis=1).min() > 0.9)
    onset_frame = values[32, 0].argmax() - CONTEXT_FRAMES
    np.testing.assert_array_equal(outputs[32, :8].argmax(axis=1), onset_frame + np.arange(8))


@pytest.mark.parametrize("seed", range(3))
def test_legato_synthesis_has_period_of_note(seed):
    samples = synthesize_legato(np.random.default_rng(seed), np.array([[0, 1, 57, 64]]), 11_025)
    correlation = [samples[lag:] @ samples[:-lag] for lag in range(30, 80)]
    assert 30 + np.argmax(correlation) == pytest.approx(11_025 / 220, abs=1.5)


def test_pair_index_equals_brute_force():
    onsets = np.random.default_rng(0).random((40, 6)) < 0.3
    starts, states = build_pair_index(onsets.astype(np.float32))
    for key, (first, second) in enumerate(np.ndindex(6, 6)):
        expected = np.flatnonzero(onsets[:-1, first] & onsets[1:, second]) + 1
        np.testing.assert_array_equal(states[starts[key] : starts[key + 1]], expected)


@pytest.mark.parametrize("frames", [5, 18, 23, 400])
def test_duration_survival_equals_logistic_mixture(frames):
    variance = 0.02 + 0.0003 * 20 + 0.033 + (1.5 / 20) ** 2
    scales = [*np.sqrt(3 * np.array([variance, variance + 0.34])) / np.pi, 1]
    tails = stats.logistic.sf(np.log(frames), np.log([20, 20, 115]) + np.array([0, 0.2, 0]), scales)
    survival = compute_survival(float(frames), 20.0, 0.02)
    assert survival == pytest.approx(tails @ [0.877, 0.12, 0.003])
    tempo, _ = update_tempo(float(frames), 20.0, 3.0, 0.02)
    assert np.sign(tempo - 3) == np.sign(frames - 20)
    assert abs(tempo - 3) <= abs(np.log(frames / 20)) / 2
