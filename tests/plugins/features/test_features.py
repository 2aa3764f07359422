"""The features against SciPy, librosa and Sync Toolbox, and on degenerate audio."""

import subprocess
import tracemalloc

import librosa
import numpy as np
import pytest
from scipy import signal

from alignbench import InputError, Recording, Registry, Sound
from alignbench_plugins.features import filterbank

RATE = 22_050
NAMES = ["chroma", "stft-chroma", "cens", "match", "dlnco"]
ONSETS = 0.5 + 0.37 * np.arange(20)
PITCHES = 40 + 17 * np.arange(20) % 60


def synthesise_melody(rate=RATE, cents=0):
    samples = np.zeros(9 * rate)
    t = np.arange(rate) / rate
    for onset, pitch in zip(ONSETS, PITCHES, strict=True):
        phase = 2 * np.pi * 440 * 2 ** ((pitch - 69 + cents / 100) / 12) * t
        tone = (np.sin(phase) + np.sin(2 * phase) / 3) * np.exp(-8 * t) * np.minimum(200 * t, 1)
        samples[round(onset * rate) :][:rate] += tone
    return (samples / np.abs(samples).max()).astype(np.float32)


def compute_feature(name, samples, rate=RATE, **params):
    return Recording.from_samples(samples, rate).feature(name, **params)


def compute_cosine_similarity(a, b):
    return np.sum(a * b) / np.linalg.norm(a) / np.linalg.norm(b)


@pytest.mark.parametrize("cents", [0, -100, 100])
def test_filterbank_matches_scipy_zero_phase_elliptic_filter(cents, monkeypatch):
    monkeypatch.setattr(filterbank, "_BLOCK_SAMPLES", 1500)  # many block boundaries
    noise = np.random.default_rng(0).normal(size=2 * RATE).astype(np.float32)
    centres, tested_pitches = np.arange(21) / 10, []
    for bands in filterbank.split_subbands(Sound(noise, RATE), cents):
        samples, rate = bands.sound
        window, padding = np.hanning(rate // 7), 40_000
        starts = np.rint(centres * rate).astype(int) - len(window) // 2 + padding
        padded = np.pad(samples.astype(float), padding) / np.abs(noise).max()
        for pitch, actual in zip(
            bands.pitches, bands.compute_energy(centres, window).T, strict=True
        ):
            hertz = librosa.midi_to_hz(pitch + cents / 100)
            edges = [0.98 * hertz, 1.02 * hertz], [0.96 * hertz, 1.04 * hertz]
            sos = signal.iirdesign(*edges, 1, 50, ftype="ellip", output="sos", fs=rate)
            power = signal.sosfiltfilt(sos, padded) ** 2
            expected = np.array([power[start:][: len(window)] @ window for start in starts])
            np.testing.assert_allclose(actual, expected, atol=2e-3 * expected.max())
            tested_pitches.append(pitch)
    assert sorted(tested_pitches) == list(range(21, 109))


SYNCTOOLBOX_SCRIPT = """
import sys
import numpy as np
from synctoolbox.feature import chroma, dlnco, pitch, pitch_onset, utils

samples, frame_count = np.load("samples.npy"), int(sys.argv[1])
energy, slow = (pitch.audio_to_pitch_features(samples, feature_rate=r) for r in (22050 / 1024, 10))
peaks = pitch_onset.audio_to_pitch_onset_features(samples)
np.savez(
    "features.npz",
    chroma=utils.normalize_feature(chroma.pitch_to_chroma(energy), 2, 1e-3).T,
    cens=chroma.pitch_to_CENS(slow, 10, 41, 10)[0].T,
    dlnco=dlnco.pitch_onset_features_to_DLNCO(peaks, frame_count).T,
)
"""


@pytest.fixture(scope="module")
def synctoolbox_features(tmp_path_factory, require_python):
    """The melody's features, computed in the environment of the `synctoolbox` entrant."""
    require_python("3.14")
    directory = tmp_path_factory.mktemp("synctoolbox")
    np.save(directory / "samples.npy", synthesise_melody())
    executable = Registry.installed().entrants["synctoolbox"].target.build().executable
    frame_count = len(compute_feature("dlnco", synthesise_melody()).values)
    command = [executable, "-I", "-c", SYNCTOOLBOX_SCRIPT, str(frame_count)]
    subprocess.run(command, cwd=directory, check=True)
    with np.load(directory / "features.npz") as archive:
        return dict(archive)


def test_chroma_matches_synctoolbox(synctoolbox_features):
    actual = compute_feature("chroma", synthesise_melody()).values
    differences = np.abs(actual - synctoolbox_features["chroma"][: len(actual)]).max(axis=1)
    assert np.percentile(differences, 90) < 0.02  # the rest are edges, which it reflects


def test_cens_matches_synctoolbox(synctoolbox_features):
    actual = compute_feature("cens", synthesise_melody()).values
    # Later frames reach the end of the audio, which it reflects.
    np.testing.assert_allclose(actual[:8], synctoolbox_features["cens"][:8], atol=0.02)


def test_dlnco_matches_synctoolbox(synctoolbox_features):
    actual = compute_feature("dlnco", synthesise_melody()).values
    assert compute_cosine_similarity(actual, synctoolbox_features["dlnco"]) > 0.99


def test_stft_chroma_matches_pooled_librosa_spectrogram():
    power = np.abs(librosa.stft(synthesise_melody(), n_fft=4096, hop_length=1024))[1:] ** 2
    pitch = np.rint(librosa.hz_to_midi(librosa.fft_frequencies(n_fft=4096)[1:]))
    pooled = np.transpose(
        [power[(pitch % 12 == k) & (pitch >= 21) & (pitch <= 108)].sum(axis=0) for k in range(12)]
    )
    norms = np.linalg.norm(pooled, axis=1, keepdims=True)
    actual, audible = compute_feature("stft-chroma", synthesise_melody()).values, norms[:, 0] > 1e-3
    np.testing.assert_allclose(actual[audible], pooled[audible] / norms[audible], atol=1e-4)
    expected = librosa.feature.chroma_stft(
        y=synthesise_melody(), n_fft=4096, hop_length=1024, tuning=0, norm=2
    )
    assert compute_cosine_similarity(actual[audible], expected.T[audible]) > 0.9


def test_match_feature_matches_pooled_librosa_spectrogram():
    samples = synthesise_melody(44_100) + np.random.default_rng(0).normal(0, 0.05, 9 * 44_100)
    samples /= np.abs(samples).max()
    power = np.abs(librosa.stft(samples, n_fft=2048, hop_length=882, window="hamming")) ** 2
    pitch = np.rint(librosa.hz_to_midi(np.arange(34, 1025) * 44_100 / 2048)).clip(max=127)
    bands = np.transpose([*power[:34], *(power[34:][pitch == p].sum(0) for p in range(78, 128))])
    rise = np.diff(bands, axis=0, prepend=0).clip(0)
    assert rise.shape[1] == 84
    actual = compute_feature("match", samples, 44_100).values
    np.testing.assert_allclose(actual, rise, rtol=1e-3, atol=0.05)
    relative = compute_feature("match", samples, 44_100, relative=True).values
    np.testing.assert_allclose(relative, rise / bands.sum(axis=1, keepdims=True), atol=1e-5)


@pytest.mark.parametrize("name", ["chroma", "stft-chroma", "dlnco"])
@pytest.mark.parametrize(("rate", "cents"), [(22_050, 0), (48_000, -70)])
def test_feature_peaks_at_note_pitch_class_and_time(name, rate, cents):
    frames = compute_feature(name, synthesise_melody(rate, cents), rate, tuning_cents=cents)
    note_frames = np.rint((ONSETS + (0 if name == "dlnco" else 0.08)) / frames.hop_seconds).astype(
        int
    )
    np.testing.assert_array_equal(frames.values[note_frames].argmax(axis=1), PITCHES % 12)


@pytest.mark.parametrize("name", NAMES)
def test_feature_is_invariant_to_gain(name):
    loud, quiet = (
        compute_feature(name, synthesise_melody()).values,
        compute_feature(name, synthesise_melody() * 2.0**-30).values,
    )
    assert compute_cosine_similarity(loud, quiet) > 0.9999


@pytest.mark.parametrize("name", NAMES)
@pytest.mark.parametrize("samples", [[], [1.0], np.zeros(RATE), np.ones(RATE)], ids=len)
def test_feature_is_finite_on_degenerate_audio(name, samples):
    frames = compute_feature(name, samples)
    assert len(frames.values) == int(len(samples) / RATE / frames.hop_seconds) + 1
    assert frames.values.dtype == np.float32
    assert np.isfinite(frames.values).all()


def test_silence_gives_uniform_chroma_and_zero_dlnco():
    np.testing.assert_allclose(compute_feature("chroma", np.zeros(RATE)).values, 12**-0.5)
    np.testing.assert_allclose(compute_feature("dlnco", np.zeros(RATE)).values, 0, atol=1e-9)


@pytest.mark.parametrize("note", [1, 3])
def test_dlnco_detects_note_at_first_sample(note):
    values = compute_feature("dlnco", synthesise_melody()[round(ONSETS[note] * RATE) :]).values
    assert values[:2, PITCHES[note] % 12].max() > 0.5


@pytest.mark.parametrize("name", NAMES)
@pytest.mark.parametrize("hop", [0, -1, float("nan"), 1024, "fast"])
def test_feature_rejects_invalid_hop(name, hop):
    with pytest.raises(InputError, match="hop_seconds"):
        compute_feature(name, np.zeros(RATE), hop_seconds=hop)


@pytest.mark.parametrize("name", NAMES)
def test_feature_memory_grows_slower_than_audio(name):
    rate = 44_100 if name == "match" else RATE

    def measure_peak_bytes(seconds):
        samples = np.resize(synthesise_melody(rate), seconds * rate)
        tracemalloc.start()
        compute_feature(name, samples, rate)
        peak_bytes = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        return peak_bytes

    assert measure_peak_bytes(120) - measure_peak_bytes(80) < 40 * rate * 4
