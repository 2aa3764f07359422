"""Users' files: decoding, `alignbench-sv`, label transfer and `data check`."""

import shutil
import sys
import tempfile
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import numpy as np
import soundfile
import soxr

import alignbench
from alignbench.core.concurrency import map_collecting_errors
from alignbench.core.directories import get_data_directory
from alignbench.io.audio.decode import decode_audio
from alignbench.io.dataset_directory import find_pieces
from alignbench.io.labels import read_labels
from benchmarks.measuring import Measurement, measure_min_seconds, measure_subprocess

_RATE = 44_100
_COMMAND = [sys.executable, "-m", "alignbench"]
_SONIC_VISUALISER_COMMAND = [
    sys.executable,
    "-c",
    "from alignbench.cli.sonic_visualiser import main; main()",
]


def run_benchmarks(quick: bool) -> Iterator[Measurement]:
    with tempfile.TemporaryDirectory() as name:
        directory = Path(name)
        pair = _write_performances(directory / "pair", 2, 20 if quick else 120, ".wav")
        yield from _measure_decoding(directory, pair[0], quick)
        yield _measure_sonic_visualiser(pair)
        yield from _measure_label_transfer(directory, *((3, 20) if quick else (12, 300)))
        yield from () if quick else _measure_recorded_transfer(directory)


def _write_performances(directory: Path, count: int, seconds: int, suffix: str) -> list[Path]:
    """Write `count` stereo performances of one generated piece, each with a beat label file."""
    chords = np.random.default_rng(77).integers([36, 55, 67], [55, 67, 88], (4 * seconds, 3))
    time = np.arange(_RATE // 2) / _RATE
    partials = 440 * 2 ** ((np.arange(88)[:, None] - 69) / 12) * np.arange(1, 4)
    tones = np.sin(2 * np.pi * partials[..., None] * time).sum(axis=1) * np.exp(-9 * time) / 16

    def write_performance(index: int) -> Path:
        generator = np.random.default_rng([77, index])
        steps = np.exp(0.2 * np.sin(np.arange(len(chords)) / (7 + index)))
        steps *= generator.uniform(0.9, 1.1, len(steps))
        onsets = np.cumsum(steps) / steps.sum() * (seconds - 1)
        samples = np.zeros(seconds * _RATE, dtype=np.float32)
        for onset, chord in zip(onsets, chords, strict=True):
            samples[round(onset * _RATE) :][: len(time)] += tones[chord].sum(axis=0)
        path = directory / f"take{index:02}{suffix}"
        _write_audio(path, np.c_[samples, 0.7 * samples])
        path.with_suffix(".txt").write_text("".join(f"{t:.4f}\n" for t in onsets[::2]))
        return path

    directory.mkdir()
    return [Path(str(path)) for path in map_collecting_errors(write_performance, range(count))]


def _write_audio(path: Path, stereo: np.ndarray) -> None:
    mp3 = {"bitrate_mode": "CONSTANT", "compression_level": 0.4}
    soundfile.write(path, stereo, _RATE, **(mp3 if path.suffix == ".mp3" else {}))


def _measure_decoding(directory: Path, wav: Path, quick: bool) -> Iterator[Measurement]:
    def decode_with_soundfile(path: Path) -> None:
        samples, rate = soundfile.read(path, dtype="float32")
        soxr.resample(samples.mean(axis=1), rate, 11_025)

    stereo = soundfile.read(wav, dtype="float32")[0]
    for suffix, repeat_count in [(".wav", 1), (".flac", 1), (".mp3", 1), (".wav", 10)][: 4 - quick]:
        _write_audio(path := directory / f"decode{suffix}", np.tile(stereo, (repeat_count, 1)))
        yield Measurement(
            f"decode {suffix[1:].upper()} to 11,025 Hz",
            f"{repeat_count * len(stereo) / _RATE:.0f} s stereo",
            measure_min_seconds(partial(decode_audio, path, 11_025)),
            "soundfile and soxr",
            measure_min_seconds(partial(decode_with_soundfile, path)),
        )


def _measure_sonic_visualiser(pair: list[Path]) -> Measurement:
    size = f"2 × {soundfile.info(pair[0]).duration:.0f} s WAV"
    seconds, peak_mib = min(
        measure_subprocess([*_SONIC_VISUALISER_COMMAND, *pair]) for _ in range(2)
    )
    return Measurement("alignbench-sv", size, seconds, peak_mib=peak_mib)


def _measure_label_transfer(directory: Path, count: int, length: int) -> Iterator[Measurement]:
    paths = _write_performances(
        directory / "group", count, length, ".flac"
    )  # as slow to read as MP3, quick to write
    size = f"{count} × {length} s FLAC"
    beats = shutil.copyfile(paths[-1].with_suffix(".txt"), directory / "beats.txt")
    alignbench.align(_write_performances(directory / "warm", 3, 10, ".wav"))
    command = [*_COMMAND, "align", *paths, "--labels", beats, "--out", directory / "out"]
    seconds, peak_mib = measure_subprocess(command)
    reference_seconds, estimated_seconds = (
        np.array(
            [
                performance.event_seconds
                for performance in alignbench.load_dataset("folder", source_directory)
                .pieces[0]
                .performances
            ]
        )
        for source_directory in (directory / "group", directory / "out")
    )
    error_seconds = np.abs(estimated_seconds - reference_seconds)[:-1]
    note = f"{np.mean(error_seconds <= 0.05):.1%} of beats within 50 ms"
    yield Measurement("alignbench align --labels", size, seconds, peak_mib=peak_mib, note=note)
    seconds, peak_mib = measure_subprocess([*_COMMAND, "data", "check", directory / "group"])
    yield Measurement("alignbench data check", size, seconds, peak_mib=peak_mib)


def _measure_recorded_transfer(directory: Path) -> Iterator[Measurement]:
    """Time the transfer of the first recording's labels in each available recorded dataset."""
    for name in ("k265", "vienna-tapes"):
        if (get_data_directory() / name).is_dir():
            recordings = list(find_pieces(get_data_directory() / name)[0].recordings.values())
            paths = [recording.audio[0] for recording in recordings]
            run_transfer = partial(
                alignbench.transfer_labels, paths, recordings[0].labels[0], out=directory / name
            )
            transfer = run_transfer()
            rows = {label: row for row, label in enumerate(transfer.labels)}
            errors = [
                abs(transfer.seconds[rows[event.label], index] - event.seconds)
                for index, recording in enumerate(recordings[1:], 1)
                for event in read_labels(recording.labels[0]).events
                if event.label in rows
            ]
            note = f"{np.mean(np.array(errors) <= 0.05):.1%} of events within 50 ms"
            yield Measurement(
                "transfer_labels", name, measure_min_seconds(run_transfer, 1), note=note
            )
