import os
import tracemalloc

import numpy as np
import pytest
import scipy.signal
import soundfile

from alignbench import InputError
from alignbench.io.audio import decode as decoding
from alignbench.io.audio.decode import decode_audio, measure_duration_seconds

VBR = {"flags": "+qscale", "global_quality": "472"}
FFMPEG_OPTIONS = {
    "cbr.mp3": {"codec": "libmp3lame"},
    "vbr.mp3": {"codec": "libmp3lame", "codec_options": VBR},
    "bare.mp3": {"codec": "libmp3lame", "codec_options": VBR, "options": {"write_xing": "0"}},
    "cover.MP3": {"codec": "libmp3lame", "container": "mp3", "art": True},
    "aac.m4a": {"codec": "aac"},
    "web.m4a": {"codec": "aac", "options": {"movflags": "faststart"}},
    "alac.m4a": {"codec": "alac"},
    "raw.aac": {"codec": "aac"},
    "a.opus": {"codec": "libopus"},
    "a.webm": {"codec": "libopus"},
}
SOUNDFILE_SUBTYPES = {
    "u8.wav": "PCM_U8",
    "16.WAV": "PCM_16",
    "24.wav": "PCM_24",
    "float.wav": "FLOAT",
    "double.wav": "DOUBLE",
    "16.flac": "PCM_16",
    "24.flac": "PCM_24",
    "a.aiff": "PCM_16",
    "a.ogg": "VORBIS",
}


@pytest.fixture(scope="module")
def source_samples(music):
    return music.synthesize_chords(music.generate_onsets(10, start=0), rate=48_000)


@pytest.fixture(scope="module")
def audio_directory(music, source_samples, tmp_path_factory):
    directory = tmp_path_factory.mktemp("codecs")
    for name, options in FFMPEG_OPTIONS.items():
        music.encode_audio(directory / name, [source_samples, source_samples], 48_000, **options)
    for name, subtype in SOUNDFILE_SUBTYPES.items():
        soundfile.write(directory / name, np.c_[source_samples, source_samples], 48_000, subtype)
    return directory


def assert_same_sound(actual, expected, rate):
    lag = scipy.signal.correlate(actual, expected).argmax() - (len(expected) - 1)
    assert lag == 0
    assert -1 <= len(actual) - len(expected) < 0.06 * rate
    sample_count = min(len(actual), len(expected))
    assert np.std(actual[:sample_count] - expected[:sample_count]) < 0.2 * np.std(expected)


@pytest.mark.parametrize("name", [*FFMPEG_OPTIONS, *SOUNDFILE_SUBTYPES])
def test_decode_preserves_length_and_timing_for_each_codec(audio_directory, source_samples, name):
    samples, rate = decode_audio(audio_directory / name)
    assert (rate, samples.dtype) == (48_000, np.float32)
    assert_same_sound(samples, source_samples, rate)
    assert measure_duration_seconds(audio_directory / name) == pytest.approx(len(samples) / rate)


@pytest.mark.parametrize(("rate", "channels"), [(4000, 1), (44_100, 6), (192_000, 2), (8000, 12)])
def test_decode_supports_any_rate_and_channel_count(music, tmp_path, rate, channels):
    onsets = music.generate_onsets(6)
    soundfile.write(
        tmp_path / "a.wav",
        np.tile(music.synthesize_chords(onsets, rate=rate), (channels, 1)).T,
        rate,
    )
    assert_same_sound(
        decode_audio(tmp_path / "a.wav", 4000).samples,
        music.synthesize_chords(onsets, rate=4000),
        4000,
    )


def test_decode_supports_eight_planar_channels(source_samples, tmp_path):
    soundfile.write(tmp_path / "a.ogg", np.tile(source_samples[:48_000], (8, 1)).T, 48_000)
    assert (
        np.corrcoef(decode_audio(tmp_path / "a.ogg").samples, source_samples[:48_000])[0, 1] > 0.95
    )


def test_decode_streaming_equals_whole_file_resampling(audio_directory):
    expected = decode_audio(audio_directory / "24.flac").resample(11_025).samples
    np.testing.assert_allclose(
        decode_audio(audio_directory / "24.flac", 11_025).samples, expected, atol=1e-5
    )


@pytest.mark.parametrize(
    ("gains", "level"), [((1, -1), 1), ((1, -0.8), 0.9), ((0, 1), 0.5), ((1e-4, -1e-4), 1e-4)]
)
def test_decode_prevents_channel_cancellation(source_samples, tmp_path, gains, level):
    soundfile.write(tmp_path / "a.wav", np.outer(source_samples, gains), 48_000, "FLOAT")
    np.testing.assert_allclose(
        decode_audio(tmp_path / "a.wav").samples, level * source_samples, atol=1e-6 * level
    )


@pytest.mark.parametrize(
    "name", ["Dvořák – 1 #2?.wav", "concat:a|b.wav", "-%03d.wav", "none", "wrong.mp3", "\udce9.wav"]
)
def test_decode_accepts_unusual_file_names(
    audio_directory, source_samples, tmp_path, monkeypatch, name
):
    monkeypatch.chdir(tmp_path)
    os.link(audio_directory / "16.WAV", name)
    assert len(decode_audio(type(tmp_path)(name)).samples) == len(source_samples)


def test_decode_ignores_trailing_latin1_tags(audio_directory, source_samples, tmp_path):
    tags = b"APETAGEX" + bytes(300) + b"TAG" + "Dvorák".encode("latin-1").ljust(125, b"\0")
    (tmp_path / "a.mp3").write_bytes((audio_directory / "bare.mp3").read_bytes() + tags)
    assert_same_sound(decode_audio(tmp_path / "a.mp3").samples, source_samples, 48_000)


def test_decode_accepts_wav_with_unknown_size(audio_directory, source_samples, tmp_path):
    content = bytearray((audio_directory / "16.WAV").read_bytes())
    content[4:8] = content[40:44] = b"\xff" * 4
    (tmp_path / "a.wav").write_bytes(content)
    assert len(decode_audio(tmp_path / "a.wav").samples) == len(source_samples)


@pytest.mark.parametrize(
    "name", ["16.WAV", "a.aiff", "16.flac", "vbr.mp3", "aac.m4a", "web.m4a", "a.ogg", "a.opus"]
)
@pytest.mark.parametrize("read_audio", [decode_audio, measure_duration_seconds])
def test_decode_rejects_truncated_file(audio_directory, tmp_path, name, read_audio):
    content = (audio_directory / name).read_bytes()
    (tmp_path / name).write_bytes(content[: len(content) * 2 // 3])
    with pytest.raises(InputError, match=rf"{name}: .*(truncated|damaged)"):
        read_audio(tmp_path / name)


def test_decode_reads_ogg_without_end_of_stream_flag(audio_directory, tmp_path):
    """Android's recorder and some voice messages leave the flag off a complete file."""
    content = (audio_directory / "a.opus").read_bytes()
    (tmp_path / "a.opus").write_bytes(content[: content.rindex(b"OggS\0\4")])
    samples = decode_audio(tmp_path / "a.opus").samples
    expected = decode_audio(audio_directory / "a.opus").samples
    assert len(samples) >= len(expected) - 48_000  # a page holds up to a second
    np.testing.assert_array_equal(samples, expected[: len(samples)])


@pytest.mark.parametrize("name", ["16.flac", "cbr.mp3", "a.ogg"])
def test_decode_rejects_corrupt_frames(audio_directory, tmp_path, name):
    content = bytearray((audio_directory / name).read_bytes())
    content[len(content) // 2 : len(content) // 2 + 3000] = bytes(range(250)) * 12
    (tmp_path / name).write_bytes(content)
    with pytest.raises(InputError, match="damaged"):
        decode_audio(tmp_path / name)


@pytest.mark.parametrize("suffix", ["wav", "mp3", "flac", "m4a", "txt"])
@pytest.mark.parametrize(
    "content", [b"", b"0.5\n1.0\n" * 500, np.random.default_rng(0).bytes(9999)], ids=len
)
def test_decode_rejects_non_audio(tmp_path, suffix, content):
    (tmp_path / f"a.{suffix}").write_bytes(content)
    with pytest.raises(InputError, match=rf"a\.{suffix}: .*(empty|audio)"):
        decode_audio(tmp_path / f"a.{suffix}")


def test_decode_rejects_empty_missing_and_nan_audio(tmp_path):
    soundfile.write(tmp_path / "a.wav", np.zeros(0), 8000)
    with pytest.raises(InputError, match="no audio samples"):
        decode_audio(tmp_path / "a.wav")
    with pytest.raises(InputError, match="no such file"):
        decode_audio(tmp_path / "b.wav")
    soundfile.write(tmp_path / "a.wav", np.r_[np.zeros(8000), np.nan], 8000, "FLOAT")
    with pytest.raises(InputError, match=r"near 1\.0 s"):
        decode_audio(tmp_path / "a.wav")


def test_decode_rejects_excess_duration_before_decoding(tmp_path, monkeypatch):
    soundfile.write(tmp_path / "a.flac", np.zeros(7 * 3600 * 10, np.int16), 10)
    monkeypatch.setattr(decoding, "_convert_to_float32", None)
    with pytest.raises(InputError, match="limit of 6 hours"):
        decode_audio(tmp_path / "a.flac")


def test_decode_peak_memory_is_near_result_size(tmp_path):
    soundfile.write(tmp_path / "a.wav", np.ones((44_100 * 120, 2), np.int16), 44_100)
    tracemalloc.start()
    samples = decode_audio(tmp_path / "a.wav", 11_025).samples
    peak_bytes = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak_bytes < 1.2 * samples.nbytes + 4e6


@pytest.mark.parametrize("name", ["a.au", "a.caf", "a.w64", "a.webm"])
def test_decode_detects_truncation_in_rare_containers(music, source_samples, tmp_path, name):
    path = tmp_path / name
    if path.suffix == ".webm":
        music.encode_audio(path, source_samples, 48_000, "libopus")
    else:
        soundfile.write(path, source_samples, 48_000)
    assert measure_duration_seconds(path) == pytest.approx(len(source_samples) / 48_000, abs=0.01)
    path.write_bytes(path.read_bytes()[: path.stat().st_size // 2])
    with pytest.raises(InputError, match="truncated"):
        decode_audio(path)


def test_decode_rejects_missing_flac_frame(audio_directory, tmp_path):
    content = bytearray((audio_directory / "16.flac").read_bytes())
    content[len(content) // 2 : len(content) // 2 + 100] = b""
    (tmp_path / "a.flac").write_bytes(content)
    with pytest.raises(InputError, match="damaged"):
        decode_audio(tmp_path / "a.flac")


def test_decode_removes_mp2_codec_delay(music, source_samples, tmp_path):
    path = music.encode_audio(tmp_path / "a.mp2", source_samples, 48_000, "mp2")
    assert_same_sound(decode_audio(path).samples, source_samples, 48_000)
