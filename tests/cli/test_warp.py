"""`alignbench warp` and `warp` on synthesised tones, whose attacks are measured in the output."""

import functools
from pathlib import Path

import mido
import numpy as np
import pytest
import soundfile
from numpy.testing import assert_allclose

from alignbench import Axis, InputError, NoMatch, save_alignment, warp
from alignbench.aligning.file_alignment import FileAlignment
from alignbench.aligning.time_stretch.phase_vocoder import stretch_samples
from tests.support.musicxml import build_note, build_repeat, write_musicxml
from tests.support.user_files import generate_onsets, write_recording

pytestmark = pytest.mark.usefixtures("working_directory")
RATE = 16_000
HERTZ = 500 + 400 * np.arange(8)


@functools.cache
def synthesize_tones(onsets, duration):
    ages = np.arange(round(duration * RATE)) / RATE - np.array(onsets)[:, None]
    tones = (ages >= 0) * np.exp(-8 * ages.clip(0)) * np.sin(2 * np.pi * HERTZ[:, None] * ages)
    return tones.sum(axis=0)


def write_tones(name, onsets, duration, amplitude=0.3):
    """Write a decaying tone of each of `HERTZ` at its onset."""
    soundfile.write(name, amplitude * synthesize_tones(tuple(onsets), duration), RATE, "FLOAT")


def assert_attacks(path, expected_onsets, tone_indices=range(8), channel=0):
    samples = soundfile.read(path, always_2d=True)[0][:, channel]
    frames = np.lib.stride_tricks.sliding_window_view(np.pad(samples, 80), 160)[::8]
    times, phases = 8 * np.arange(len(frames)) / RATE, np.outer(np.arange(160), HERTZ) / RATE
    envelopes = np.abs(frames * np.hanning(160) @ np.exp(-2j * np.pi * phases)).T
    for onset, index in zip(expected_onsets, tone_indices, strict=True):
        is_near, envelope = np.abs(times - onset) < 0.2, envelopes[index]
        actual = times[is_near][np.argmax(envelope[is_near] > envelope.max() / 2)]
        assert actual == pytest.approx(onset, abs=0.0075), index


def build_alignment(segments, paths=("a.wav", "b.wav"), **fields):
    durations = [soundfile.info(p).duration if p.endswith(".wav") else np.nan for p in paths]
    return FileAlignment.from_segments(
        segments,
        paths=[Path(path) for path in paths],
        durations=np.array(durations),
        problems={},
        aligner="test",
        **fields,
    )


@pytest.fixture
def onsets():
    """The onsets in b.wav, which lasts 5 s. a.wav is 10 s of silence."""
    soundfile.write("a.wav", np.zeros(10 * RATE), RATE)
    write_tones("b.wav", onsets := 0.5 + 0.5 * np.arange(8), 5)
    return onsets


def stretch(samples, ratio):
    count = round(ratio * samples.shape[1])
    blocks = stretch_samples(samples, RATE, lambda seconds: seconds / ratio, 0, count)
    return np.hstack([block for _, block in blocks])


def test_stretch_samples_reconstructs_input_at_ratio_one():
    samples = np.random.default_rng(0).normal(size=(2, 3 * RATE)).astype(np.float32)
    assert_allclose(stretch(samples, 1), samples, atol=1e-3)


@pytest.mark.parametrize("ratio", [0.3, 0.9, 1.5, 4])
def test_stretch_samples_preserves_pitch_and_level(ratio):
    tone = np.sin(2 * np.pi * 443.7 * np.arange(4 * RATE) / RATE).astype(np.float32)
    output = stretch(tone[None], ratio)[0, RATE // 4 : -RATE // 4]
    baseband = output * np.exp(-2j * np.pi * 443.7 * np.arange(len(output)) / RATE)
    assert 2 * abs(baseband.mean()) == pytest.approx(1, abs=0.01)


def test_stretch_samples_preserves_relations_between_channels():
    left, right = np.random.default_rng(0).normal(size=(2, RATE)).astype(np.float32)
    output = stretch(np.array([left, right, left - right / 2, -left]), 1.7)
    assert output.std() > 0.5
    assert_allclose(output[2:], [output[0] - output[1] / 2, -output[0]], atol=1e-4)


@pytest.mark.parametrize("seed", range(4))
def test_warp_moves_attacks_to_mapped_times(onsets, seed):
    targets = np.cumsum(np.random.default_rng(seed).uniform(0.2, 1.2, 8))
    alignment = build_alignment([np.c_[np.r_[0, targets, 10], np.r_[0, onsets, 5]]])
    warp("a.wav", "b.wav", "out.wav", alignment=alignment)
    assert_attacks("out.wav", targets)


def test_warp_fills_repeat_from_single_pass(onsets):
    alignment = build_alignment([[[0, 0], [2.5, 2.5]], [[2.5, 0.5], [9.25, 5]]])
    warp("a.wav", "b.wav", "out.wav", alignment=alignment)
    assert_attacks("out.wav", [*onsets[:4], *(1.75 + 1.5 * onsets)], [*range(4), *range(8)])


def test_warp_sustains_last_note_until_jump(onsets):
    alignment = build_alignment([[[0, 0], [2.1, 2.1]], [[2.5, 0.5], [7, 5]]])
    warp("a.wav", "b.wav", "out.wav", alignment=alignment)
    decay = slice(round(2.2 * RATE), round(2.4 * RATE))
    actual, expected = (soundfile.read(name)[0][decay].std() for name in ("out.wav", "b.wav"))
    assert actual == pytest.approx(expected, rel=0.1)


def test_warp_prefers_complete_take_to_false_start(onsets):
    alignment = build_alignment([[[0, 2], [2, 3]], [[0, 0], [10, 5]]])
    warp("a.wav", "b.wav", "out.wav", alignment=alignment)
    assert_attacks("out.wav", 2 * onsets)
    assert np.abs(soundfile.read("out.wav")[0][: round(0.9 * RATE)]).max() < 1e-3


def test_warp_fades_to_silence_in_unmatched_passage(onsets):
    soundfile.write("b.wav", np.full(5 * RATE, 0.5), RATE)
    alignment = build_alignment([[[0, 0], [2, 2], [4, np.nan], [7, 2], [10, 5]]])
    result = warp("a.wav", "b.wav", "out.wav", alignment=alignment)
    samples = soundfile.read("out.wav")[0]
    assert_allclose(result.silent_intervals, [(2, 7)], atol=0.06)
    assert not samples[round(2.06 * RATE) : round(6.94 * RATE)].any()
    assert_allclose(samples[[RATE, 8 * RATE]], 0.5, atol=1e-3)
    assert np.abs(np.diff(samples[RATE : 8 * RATE])).max() < 0.005


def test_warp_attenuates_instead_of_clipping(onsets):
    write_tones("b.wav", onsets, 5, amplitude=3)
    result = warp("a.wav", "b.wav", "out.flac", alignment=build_alignment([[[0, 0], [5, 5]]]))
    expected = result.gain * soundfile.read("b.wav")[0]
    assert_allclose(soundfile.read("out.flac")[0][: 5 * RATE], expected, atol=1e-3)


@pytest.mark.parametrize(
    "marks, tempo, quarter_seconds",
    [
        (("", ""), None, [0.5] * 8),
        (('<sound tempo="60"/>', '<sound tempo="200"/>'), None, [1, 1, 0.3, 0.3] * 2),
        (('<sound tempo="60"/>', ""), 80, [0.75] * 8),
    ],
    ids=["mean", "marks", "option"],
)
def test_warp_follows_score_tempo(onsets, marks, tempo, quarter_seconds):
    attributes = "<attributes><divisions>4</divisions></attributes>"
    bars = [mark + 2 * build_note() for mark in marks]
    # The map takes the repeat once, although the score asks for three passes.
    write_musicxml(Path(), [attributes + bars[0], bars[1] + build_repeat(3)])
    alignment = build_alignment(
        [[[0, 0.5], [8, 4.5]]],
        ("a.xml", "b.wav"),
        axes=[Axis("quarters", "score"), Axis()],
        findings={"bars": {"number": ["1", "2", "1", "2"], "position": [0, 2, 4, 6]}},
    )
    result = warp("a.xml", "b.wav", "out.wav", alignment=alignment, tempo=tempo)
    assert_attacks("out.wav", np.cumsum(quarter_seconds) - quarter_seconds)
    assert result.duration_seconds == pytest.approx(sum(quarter_seconds) + 2)


def test_warp_mixes_midi_reference_at_its_own_times(onsets):
    track = mido.MidiTrack()
    for _ in range(8):
        track += [mido.Message("note_on", note=72, time=720), mido.Message("note_off", note=72)]
        track[-1].time = 240
    mido.MidiFile(tracks=[track]).save("a.mid")
    targets = 0.75 + np.arange(8)
    alignment = build_alignment([np.c_[targets, onsets]], ("a.mid", "b.wav"))
    warp("a.mid", "b.wav", "out.wav", alignment=alignment, mix=True)
    assert_attacks("out.wav", targets, channel=1)
    left, right = soundfile.read("out.wav")[0].T
    assert np.argmax(np.abs(left) > 0.1 * left.max()) / RATE == pytest.approx(0.75, abs=0.015)
    assert left.std() == pytest.approx(right.std(), rel=0.2)


def test_warp_command_aligns_and_preserves_format(command):
    reference_onsets = generate_onsets(20)
    write_recording(Path("a.wav"), reference_onsets)
    write_recording(Path("b.wav"), generate_onsets(20, seed=1, beat=0.3), rate=32_000)
    soundfile.write("b.wav", soundfile.read("b.wav")[0][:, None] * [1, 0.5, 0.25], 32_000)
    result = command("warp", "a.wav", "b.wav", "-o", "out.wav")
    assert not result.status, result.err
    samples, rate = soundfile.read("out.wav")
    assert (rate, samples.shape[1]) == (32_000, 3)
    assert len(samples) / rate == pytest.approx(soundfile.info("a.wav").duration, abs=1e-3)
    for index in np.round(reference_onsets * rate).astype(int):
        assert samples[index + 800 :][:800].std() > 2 * samples[: index - 800][-800:].std()


def test_warp_command_reads_saved_map_and_replaces_own_output(command, onsets):
    save_alignment(build_alignment([[[0, 0], [10, 5]]]), "map.json")
    assert not command("warp", "map.json", "-o", "out.wav").status
    assert_attacks("out.wav", 2 * onsets)
    assert not command("warp", "b.wav", "a.wav", "--map", "map.json", "-o", "out.wav").status
    assert soundfile.info("out.wav").duration == 5


@pytest.mark.parametrize("name", ["a.wav", "b.wav", "link.wav", "other.wav", "text.wav", "a.mp3"])
def test_warp_preserves_existing_files(onsets, name):
    Path("link.wav").symlink_to("b.wav")
    soundfile.write("other.wav", np.ones(9) / 2, RATE)
    Path("text.wav").write_text("notes")
    contents = {path: path.read_bytes() for path in Path().glob("*.*")}
    with pytest.raises(InputError, match="output name"):
        warp("a.wav", "b.wav", name)
    assert contents == {path: path.read_bytes() for path in Path().glob("*.*")}


def test_warp_rejects_inconsistent_arguments(onsets):
    alignment = build_alignment([[[0, 0], [10, 5]]])
    write_tones("c.wav", onsets, 5)
    with pytest.raises(InputError, match="not one of the map's inputs"):
        warp("a.wav", "c.wav", "out.wav", alignment=alignment)
    with pytest.raises(InputError, match="only to a MusicXML"):
        warp("a.wav", "b.wav", "out.wav", tempo=60)
    with pytest.raises(InputError, match="only audio"):
        warp("a.wav", "b.mid", "out.wav")
    with pytest.raises(NoMatch):
        warp("a.wav", "b.wav", "out.wav", alignment=build_alignment([[[0, np.nan], [1, np.nan]]]))
    write_tones("b.wav", onsets, 6)
    with pytest.raises(InputError, match="Align again"):
        warp("a.wav", "b.wav", "out.wav", alignment=alignment)
    assert not Path("out.wav").exists()
