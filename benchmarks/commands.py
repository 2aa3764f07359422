"""The commands on users' files and on results, each also as its Python function.

`python -m benchmarks commands:warp,curves,usual` selects jobs and sizes. A cold row starts from an
empty alignbench cache, and the warm row repeats it. Kernels are compiled in both.
"""

import os
import sys
import tempfile
from collections.abc import Callable, Iterator
from contextlib import chdir
from pathlib import Path
from typing import NamedTuple

import mido
import numpy as np
import soundfile
lazy import librosa

import alignbench as ab
from alignbench.deviations.from_files import measure_deviations
from alignbench.differences import compare_files
from alignbench_datasets.synthesis.rendered_audio import Instrument, RenderedAudio
from benchmarks.board import save_generated_results
from benchmarks.measuring import Measurement, measure_min_seconds, measure_subprocess

_SCALES = {"small": 0.1, "usual": 1, "large": 10}
_USUAL_SECONDS, _USUAL_ENTRANT_COUNT = 120, 20
_TAKES = ["takes/a.wav", "takes/b.wav", "takes/c.wav"]
_A, _B, _C = _TAKES


class Job(NamedTuple):
    arguments: str
    function: Callable[[], object]
    peer: str = ""
    peer_function: Callable[[], object] | None = None


def _follow_file() -> None:
    samples, sample_rate = soundfile.read(_A, dtype="float32")
    follower = ab.Follower("score.mid", sample_rate=sample_rate)
    for start in range(0, len(samples), 1024):
        follower.process_block(samples[start : start + 1024])


def _stretch_with_librosa() -> None:
    samples, sample_rate = soundfile.read(_B, dtype="float32")
    soundfile.write("peer.wav", librosa.effects.time_stretch(samples, rate=1.01), sample_rate)


def _export_first_case() -> None:
    result = ab.read_result(next(Path("results").glob("pairwise*/stretch*.json")))
    ab.export_case(result, result.cases[0].id, tempfile.mkdtemp(dir="."))


_AUDIO_JOBS = {
    "score": Job(f"align score.mid {_A} -o out.csv", lambda: ab.align(["score.mid", _A])),
    "deviations": Job(f"deviations {_A} score.mid", lambda: measure_deviations(_A, "score.mid")),
    "follow": Job(f"follow score.mid -i {_A}", _follow_file),
    "view": Job(f"view {_A} {_B} --export page", lambda: ab.export_view([_A, _B], "page")),
    "warp": Job(
        f"warp {_A} {_B} --map map.json -o out.wav",
        lambda: ab.warp(_A, _B, "out.wav", alignment="map.json"),
        "librosa, at one rate",
        _stretch_with_librosa,
    ),
    "curves": Job(
        f"curves {_A} {_B} {_C} --plot out.png",
        lambda: ab.plot_curves(ab.compute_curves(_TAKES), "out.png"),
    ),
    "search": Job("search clip.wav --in takes", lambda: ab.search("clip.wav", "takes")),
    "differences": Job(f"differences {_A} {_B} {_C}", lambda: compare_files(_TAKES)),
}
_RESULT_JOBS = {
    "compare": Job("compare entrant-0 entrant-1", lambda: ab.compare("entrant-0", "entrant-1")),
    "show": Job("show stretch pairwise -n 1 --export case", _export_first_case),
    "cases": Job("leaderboard -f cases", lambda: ab.leaderboard(format="cases")),
    "pdf": Job(
        "leaderboard --task task-0 -o out.pdf",
        lambda: ab.leaderboard(output="out.pdf", task="task-0"),
    ),
}


def run_benchmarks(quick: bool, *selection: str) -> Iterator[Measurement]:
    names = [*_AUDIO_JOBS, *_RESULT_JOBS]
    if unknown := set(selection) - {*names, *_SCALES}:
        sys.exit(f"unknown {sorted(unknown)}; select from {', '.join([*names, *_SCALES])}")
    names = [name for name in names if name in selection] or names
    sizes = [size for size in _SCALES if size in selection] or ["usual", "large"]
    for jobs, write_inputs in (_AUDIO_JOBS, _write_takes), (_RESULT_JOBS, _write_results):
        if selected_jobs := {name: job for name, job in jobs.items() if name in names}:
            for index, size in enumerate(["small"] if quick else sizes):
                with tempfile.TemporaryDirectory() as directory, chdir(directory):
                    description = write_inputs(_SCALES[size])
                    for name, job in selected_jobs.items():
                        yield from _measure_job(name, job, description, needs_warm_up=not index)


def _measure_job(name: str, job: Job, size: str, needs_warm_up: bool) -> Iterator[Measurement]:
    if needs_warm_up:
        job.function()
    peer_seconds = job.peer_function and measure_min_seconds(job.peer_function, 2)
    for interface in "Python", "command":
        os.environ["ALIGNBENCH_CACHE"] = str(Path(f"cache-{name}-{interface}").resolve())
        for state in "cold", "warm":
            label = f"{name}: {interface}, {state}"
            if interface == "Python":
                seconds = measure_min_seconds(job.function, 1)
                yield Measurement(label, size, seconds, job.peer, peer_seconds)
            else:
                argv = [sys.executable, "-m", "alignbench", *job.arguments.split()]
                seconds, peak_mib = measure_subprocess(argv)
                yield Measurement(
                    label, size, seconds, peak_mib=peak_mib, note=f"`{job.arguments}`"
                )


def _write_takes(scale: float) -> str:
    """Write a score of random chords, three renderings with beat labels, a map and a clip."""
    seconds, rng = round(scale * _USUAL_SECONDS), np.random.default_rng(8)
    chords = rng.integers([36, 55, 67], [55, 67, 88], (4 * seconds, 3))
    track = mido.MidiTrack()
    for chord in chords.tolist():
        track += [mido.Message("note_on", note=pitch) for pitch in chord]
        track += [
            mido.Message("note_off", note=pitch, time=0 if index else 240)
            for index, pitch in enumerate(chord)
        ]
    mido.MidiFile(ticks_per_beat=480, tracks=[track]).save("score.mid")
    Path("takes").mkdir()
    for path in map(Path, _TAKES):
        onsets = np.cumsum(rng.lognormal(0, 0.1, len(chords)) / 4)
        starts = np.repeat(onsets, 3)
        notes = ab.Notes(starts, starts + 0.2, chords.ravel(), rng.integers(55, 95, chords.size))
        samples, sample_rate = RenderedAudio(notes, Instrument.from_name()).read()
        soundfile.write(path, samples, sample_rate)
        labels = (f"{time:.3f},{i // 4 + 1}.{i % 4 + 1}\n" for i, time in enumerate(onsets[::2]))
        path.with_suffix(".txt").write_text("".join(labels))
    soundfile.write("clip.wav", samples[3 * sample_rate : 8 * sample_rate], sample_rate)
    ab.save_alignment(ab.align([_A, _B]), "map.json")
    return f"{seconds} s WAV"


def _write_results(scale: float) -> str:
    entrant_count = round(scale * _USUAL_ENTRANT_COUNT)
    (template,) = ab.run("pairwise", "stretch", out="results", save_predictions=True)
    save_generated_results(template, entrant_count, 1, Path("results"))
    return f"{entrant_count} entrants × {len(template.cases)} cases"
