"""Generated music, and writers for the audio and label files that users supply."""

import functools
import logging
import sys
from types import SimpleNamespace

import av
import numpy as np
import pytest
import soundfile

lazy from alignbench.cli.main import main

SAMPLE_RATE = 22_050


@functools.lru_cache(512)
def _synthesize_chord(pitches, rate, cents):
    time = np.arange(int(0.7 * rate)) / rate
    envelope = np.exp(-6 * time) * np.minimum(1, time / 0.002) * np.minimum(1, time[::-1] / 0.05)
    hertz = 440 * 2 ** ((np.array(pitches) - 69 + cents / 100) / 12)
    partials = [
        (frequency * harmonic, 1 / harmonic)
        for frequency in hertz
        for harmonic in (1, 2, 3)
        if frequency * harmonic < rate / 2
    ]
    tone = sum(level * np.sin(2 * np.pi * frequency * time) for frequency, level in partials)
    return 0.12 * envelope * tone


def synthesize_chords(onsets, *, seed=0, rate=SAMPLE_RATE, cents=0.0, notes=None, tail=1.0):
    """Synthesise a two-note chord, drawn from `seed`, at each onset; `notes` indexes the chords."""
    pitches = np.random.default_rng(seed).integers([43, 62], [60, 84], size=(2000, 2))
    samples = np.zeros(round((max(onsets) + tail) * rate) + rate)
    for onset, chord in zip(onsets, pitches if notes is None else pitches[notes], strict=False):
        tone, start = _synthesize_chord(tuple(chord), rate, cents), round(onset * rate)
        samples[start : start + len(tone)] += tone
    return samples[:-rate].astype(np.float32)


def generate_onsets(count=48, *, seed=0, beat=0.4, start=0.5):
    """Return `count` onset times in seconds, with rubato."""
    generator = np.random.default_rng([seed, 1])
    tempo_curve = 1 + 0.15 * np.sin(np.arange(count - 1) / 4 + generator.uniform(0, 6))
    intervals = beat * tempo_curve * generator.uniform(0.9, 1.1, count - 1)
    return start + np.concatenate([[0], np.cumsum(intervals)])


def encode_audio(
    path, samples, rate, codec, *, container=None, options=None, codec_options=None, art=False
):
    planes = np.ascontiguousarray(np.atleast_2d(samples), dtype=np.float32)
    layout = "mono" if len(planes) == 1 else "stereo"
    with av.open(str(path), "w", format=container, container_options=options or {}) as file:
        stream = file.add_stream(codec, rate=rate, layout=layout, options=codec_options or {})
        if art:
            cover = file.add_stream("png", width=8, height=8, pix_fmt="rgb24")
            picture = av.VideoFrame.from_ndarray(np.zeros((8, 8, 3), np.uint8), format="rgb24")
            file.mux(cover.encode(picture) + cover.encode(None))
        for start in range(0, planes.shape[1], 16_384):
            block = planes[:, start : start + 16_384].copy()
            frame = av.AudioFrame.from_ndarray(block, format="fltp", layout=layout)
            frame.rate, frame.pts = rate, start
            file.mux(stream.encode(frame))
        file.mux(stream.encode(None))
    return path


def write_recording(path, onsets, *, rate=SAMPLE_RATE, **options):
    path.parent.mkdir(parents=True, exist_ok=True)
    soundfile.write(path, synthesize_chords(onsets, rate=rate, **options), rate)
    return path


def write_labels(path, seconds, labels=None):
    """Write Sonic Visualiser text, or plain times without `labels`."""
    rows = [f"{time:.6f}" for time in seconds]
    if labels is not None:
        rows = [f"{row}\t{label}" for row, label in zip(rows, labels, strict=True)]
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text("\n".join(rows) + "\n", encoding="utf-8")
    return path


@pytest.fixture(scope="session")
def music():
    return SimpleNamespace(
        synthesize_chords=synthesize_chords,
        generate_onsets=generate_onsets,
        encode_audio=encode_audio,
        write_recording=write_recording,
        write_labels=write_labels,
        rate=SAMPLE_RATE,
    )


@pytest.fixture
def command(monkeypatch, capfd, tmp_path):
    """A function that runs `alignbench ...` in this process, in a temporary directory."""

    def run_command(*arguments):
        monkeypatch.setattr(sys, "argv", ["alignbench", *map(str, arguments)])
        monkeypatch.setattr(logging.getLogger("alignbench"), "handlers", [])
        with pytest.raises(SystemExit) as exit_info:
            main()
        out, err = capfd.readouterr()
        if isinstance(exit_info.value.code, str):
            return SimpleNamespace(status=1, out=out, err=err + exit_info.value.code)
        return SimpleNamespace(status=exit_info.value.code, out=out, err=err)

    monkeypatch.chdir(tmp_path)
    return run_command
