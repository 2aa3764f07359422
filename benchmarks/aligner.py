"""`onset-dtw` and `consensus`, from files to map, on music that they were not tuned on."""

import contextlib
import itertools
import sys
import tempfile
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import numpy as np
import soundfile

import alignbench
from alignbench.core.notes import Notes
from alignbench_datasets.synthesis.rendered_audio import Instrument, RenderedAudio
from alignbench_datasets.synthesis.styles import generate_piece
from benchmarks.measuring import Measurement, measure_min_seconds, measure_subprocess

_COMMAND = [sys.executable, "-m", "alignbench", "align"]
_SINGLE_THREAD_ENVIRONMENT = {"NUMBA_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1"}
_FIRST_SEED = 4000
_CD_RATE = 44_100


def run_benchmarks(quick: bool) -> Iterator[Measurement]:
    with tempfile.TemporaryDirectory() as name:
        directory = Path(name)
        alignbench.align(_write_performances(directory, 3, 10)[0])
        seconds = 15 if quick else 120
        paths, onsets = _write_performances(directory, 2, seconds)
        yield from _compare_with_synctoolbox(
            f"2 × {seconds} s stereo FLAC", [*map(_convert_to_flac, paths)], onsets, quick
        )
        if not quick:
            with contextlib.suppress(alignbench.MissingDataError):
                yield from _compare_with_synctoolbox(
                    "2 Vienna Ballades, WAV", *_write_ballades(directory), quick
                )
        yield from _measure_length_scaling(directory, [30] if quick else [360, 3600])
        yield from _measure_consensus(directory, *((3, 20) if quick else (12, 300)))


def _compare_with_synctoolbox(
    size: str, paths: list[Path], onsets: list[np.ndarray], quick: bool
) -> Iterator[Measurement]:
    directory = paths[0].parent
    command = [*_COMMAND, *paths, "-o", directory / "map.csv"]
    peer, peer_call_seconds, peer_command_seconds = "", None, None
    if not quick:
        peer = "synctoolbox"
        alignbench.align(_write_performances(directory, 2, 10)[0], peer)
        peer_call_seconds = measure_min_seconds(partial(alignbench.align, paths, peer), repeats=1)
        peer_command_seconds, _ = measure_subprocess([*command, "-a", peer])
    note = _describe_accuracy(alignbench.align(paths), onsets)
    call_seconds = measure_min_seconds(partial(alignbench.align, paths))
    yield Measurement(
        "onset-dtw: alignbench.align", size, call_seconds, peer, peer_call_seconds, note=note
    )
    for job, env in [
        ("alignbench align", {}),
        ("the same on one core", _SINGLE_THREAD_ENVIRONMENT),
    ]:
        elapsed_seconds, peak_mib = min(
            measure_subprocess(command, env) for _ in range(1 if quick else 2)
        )
        yield Measurement(
            f"onset-dtw: {job}", size, elapsed_seconds, peer, peer_command_seconds, peak_mib
        )


def _measure_length_scaling(directory: Path, lengths: list[int]) -> Iterator[Measurement]:
    times: list[float] = []
    for seconds in lengths:
        paths, onsets = _write_performances(directory, 2, seconds)
        elapsed_seconds, peak_mib = measure_subprocess(
            [*_COMMAND, *paths, "-o", directory / "map.csv"]
        )
        note = _describe_accuracy(_read_alignment(directory / "map.csv"), onsets)
        note += f"; {elapsed_seconds / times[0]:.1f}× the time of the row above" if times else ""
        times.append(elapsed_seconds)
        size = f"2 × {seconds} s WAV"
        yield Measurement(
            "onset-dtw: alignbench align", size, elapsed_seconds, peak_mib=peak_mib, note=note
        )


def _measure_consensus(directory: Path, count: int, seconds: int) -> Iterator[Measurement]:
    paths, onsets = _write_performances(directory, count, seconds)
    elapsed_seconds, peak_mib = measure_subprocess([*_COMMAND, *paths, "-o", directory / "map.csv"])
    note, size = (
        _describe_accuracy(_read_alignment(directory / "map.csv"), onsets),
        f"{count} × {seconds} s WAV",
    )
    yield Measurement(
        "consensus: alignbench align", size, elapsed_seconds, peak_mib=peak_mib, note=note
    )


def _write_performances(
    directory: Path, count: int, seconds: int
) -> tuple[list[Path], list[np.ndarray]]:
    """Write `count` performances of a generated medley; return their paths and onset times."""
    pieces: list[tuple[np.ndarray, ...]] = []
    total_seconds = 0.0
    while total_seconds < seconds:
        start, end, pitch, velocity = generate_piece(_FIRST_SEED + len(pieces))
        pieces.append((start + total_seconds, end + total_seconds, pitch, velocity))
        total_seconds += end.max()
    medley = Notes(*map(np.concatenate, zip(*pieces, strict=True)))
    medley = medley.select_notes(medley.end_seconds < seconds - 1)
    paths, onsets = [], []
    for index in range(count):
        beats = np.random.default_rng([seconds, index]).lognormal(0, 0.15, seconds)
        warped_seconds = np.append(0, beats.cumsum()) * seconds / beats.sum()
        start, end = (
            np.interp(times, np.arange(seconds + 1), warped_seconds) for times in medley[:2]
        )
        sound = RenderedAudio(Notes(start, end, *medley[2:]), Instrument.from_name()).read()
        paths.append(directory / f"{seconds}-{index}.wav")
        soundfile.write(paths[-1], sound.samples, sound.rate)
        onsets.append(start)
    return paths, onsets


def _convert_to_flac(path: Path) -> Path:
    """Write `path` as 44.1 kHz, 16-bit stereo FLAC, and return the new path."""
    samples = alignbench.FileAudio(path).read(_CD_RATE).samples
    flac_path = path.with_suffix(".flac")
    soundfile.write(flac_path, np.column_stack([samples, 0.8 * np.roll(samples, 7)]), _CD_RATE)
    return flac_path


def _write_ballades(directory: Path) -> tuple[list[Path], list[np.ndarray]]:
    """Write two rendered performances of about 2 min; return paths and common event times."""
    corpus = alignbench.load_dataset("vienna4x22", pieces=["Chopin_op38"], recordings=["p1[23]"])
    performances = corpus.pieces[0].performances
    paths = [directory / f"{performance.name}.wav" for performance in performances]
    for path, performance in zip(paths, performances, strict=True):
        soundfile.write(path, *performance.audio.read())
    events = np.array([performance.event_seconds for performance in performances])
    return paths, list(events[:, ~np.isnan(events).any(axis=0)])


def _read_alignment(path: Path) -> alignbench.Alignment:
    return alignbench.Alignment(np.genfromtxt(path, delimiter=",", skip_header=1))


def _describe_accuracy(alignment: alignbench.Alignment, onsets: list[np.ndarray]) -> str:
    errors = [
        np.abs(alignment.transfer(onsets[i], i, j) - onsets[j])
        for i, j in itertools.pairwise(range(len(onsets)))
    ]
    return f"{np.mean(np.concatenate(errors) <= 0.05):.1%} within 50 ms"
