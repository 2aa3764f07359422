"""Onset detection, its scoring, and onset deviations from a user's files."""

import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

import mido
import numpy as np
import soundfile

from alignbench import Case, CaseInput, Recording
from alignbench.core.onset_matching import match_onsets
from alignbench.deviations.from_files import measure_deviations
from alignbench.io.score_file import read_score
from alignbench.kinds.onsets import Settings
from alignbench.metrics import onsets as metric
from alignbench_plugins.onsets.aubio_onsets import SAMPLE_RATE, detect_onsets
from benchmarks.measuring import Measurement, measure_min_seconds, measure_subprocess

_NOTES_PER_BAR, _NOTE_SECONDS = 8, 0.25
_TASK = Settings(format_version=1, name="onsets", kind="onsets")


def run_benchmarks(quick: bool) -> Iterator[Measurement]:
    for minutes in (0.5,) if quick else (3, 30):
        with tempfile.TemporaryDirectory() as directory:
            yield from _measure_onset_jobs(
                Path(directory), minutes, repeats=1 if quick or minutes > 3 else 3
            )


def _measure_onset_jobs(directory: Path, minutes: float, repeats: int) -> Iterator[Measurement]:
    rng = np.random.default_rng(7)
    count = round(60 * minutes / _NOTE_SECONDS)
    notated_seconds = 0.5 + _NOTE_SECONDS * np.arange(count)
    played_seconds, pitches = (
        notated_seconds + rng.uniform(-0.04, 0.04, count),
        rng.integers(48, 84, count),
    )
    files = directory / "take.wav", directory / "score.mid", directory / "bars.txt"
    samples = _synthesize_plucks(played_seconds, pitches)
    soundfile.write(files[0], samples, SAMPLE_RATE)
    _build_midi(pitches).save(files[1])
    np.savetxt(files[2], played_seconds[::_NOTES_PER_BAR])
    size = f"{minutes:g} min, {count:,} notes"

    def measure_job(job: str, function, note: str = "") -> Measurement:
        return Measurement(job, size, measure_min_seconds(function, repeats), note=note)

    recording = Recording.from_samples(samples, SAMPLE_RATE)
    for method in ("energy", "complex", "kl") if minutes <= 3 else ("kl",):
        yield measure_job(
            f"aubio-{method}", lambda m=method: detect_onsets(m, recording), "aubio's own time"
        )
    detected_seconds = np.sort(
        np.r_[played_seconds + rng.normal(0, 0.02, count), rng.choice(notated_seconds, count // 5)]
    )
    case = Case(id="", input=CaseInput(), truth=played_seconds, sources=[])
    metric.score(_TASK, case, None)
    yield measure_job(
        "onsets metric",
        lambda: metric.score(_TASK, case, {"seconds": detected_seconds}),
        "mir_eval's matching at four tolerances",
    )
    yield measure_job(
        "match onsets to a score", lambda: match_onsets(notated_seconds, detected_seconds, 1.0)
    )
    yield measure_job("read a MIDI score", lambda: read_score(files[1]))
    yield measure_job("deviations, from Python", lambda: measure_deviations(*files))
    outputs = "-o", directory / "table.csv", "--plot", directory / "plot.png"
    seconds, peak_mib = measure_subprocess(
        [sys.executable, "-m", "alignbench", "deviations", *files, *outputs]
    )
    yield Measurement("alignbench deviations, with a plot", size, seconds, peak_mib=peak_mib)


def _synthesize_plucks(seconds: np.ndarray, pitches: np.ndarray) -> np.ndarray:
    decay_seconds = np.arange(SAMPLE_RATE // 2) / SAMPLE_RATE
    tones = {
        pitch: 0.3
        * np.exp(-12 * decay_seconds)
        * ((440 * 2 ** ((pitch - 69) / 12) * decay_seconds) % 1 - 0.5)
        for pitch in set(pitches)
    }
    samples = np.zeros(round(seconds[-1] * SAMPLE_RATE) + SAMPLE_RATE, dtype=np.float32)
    for start, pitch in zip(np.rint(seconds * SAMPLE_RATE).astype(int), pitches, strict=True):
        samples[start : start + len(decay_seconds)] += tones[pitch]
    return samples


def _build_midi(pitches: np.ndarray) -> mido.MidiFile:
    track = mido.MidiTrack()
    for pitch in pitches.tolist():
        track += [
            mido.Message("note_on", note=pitch),
            mido.Message("note_off", note=pitch, time=240),
        ]
    return mido.MidiFile(ticks_per_beat=480, tracks=[track])
