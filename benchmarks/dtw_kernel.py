"""The DTW core beside tslearn, dtaidistance, librosa and dtw-python, on one thread.

Exact DTW is also timed in a subprocess that compiles for AVX2 alone, if the CPU has AVX-512.
"""

import contextlib
import io
import json
import math
import os
import subprocess
import sys
import tempfile
import tracemalloc
import warnings
from collections.abc import Callable, Iterator
from dataclasses import asdict, replace
from functools import partial

import numpy as np
from llvmlite.binding import get_host_cpu_features

from alignbench_plugins.dtw import all_pairs, coarse_to_fine, dtw, dtw_cost
from benchmarks.measuring import Measurement, measure_cpu_seconds

type Aligner = Callable[[np.ndarray, np.ndarray], object]
type Shape = tuple[int, int]

_VARIANTS = (("float64", "euclidean"), ("float64", "sqeuclidean"), ("float32", "euclidean"))


def run_benchmarks(quick: bool) -> Iterator[Measurement]:
    rng = np.random.default_rng(20)
    frame_counts = [500] if quick else [500, 2000, 5000]
    shapes = [(frames, dimensions) for frames in frame_counts for dimensions in (12, 84)]
    peers, avx2_rows = _load_peers(), _measure_with_avx2(shapes)
    for index, shape in enumerate(shapes):
        peer, peer_seconds = _find_fastest_peer(shape, peers)
        for row in _measure_exact_dtw(shape) + (avx2_rows[index] if avx2_rows else []):
            yield replace(row, peer=peer, peer_seconds=peer_seconds)
    yield from _measure_banded_dtw(rng, 2000 if quick else 20_000)
    for count, length in [(100, 25)] if quick else [(100, 5), (100, 25), (100, 170), (316, 170)]:
        yield _measure_all_pairs(rng.normal(size=(count, length)))
    for frames in (18_000,) if quick else (18_000, 180_000):
        x = np.repeat(rng.random((frames // 10, 12), np.float32), 10, axis=0)
        call = partial(coarse_to_fine, x, x[np.arange(frames) % 7 > 0])
        yield _measure_call("coarse_to_fine", f"{frames:,} × 12", call)


def _load_peers() -> dict[str, Aligner]:
    """Return each library's fastest public function for the exact path, after a warm-up call."""
    with contextlib.redirect_stdout(io.StringIO()), warnings.catch_warnings(action="ignore"):
        import dtw as dtw_python
        import librosa
        import tslearn.metrics
        from dtaidistance.dtw import warping_path_fast

    peers: dict[str, Aligner] = {
        "tslearn": tslearn.metrics.dtw_path,
        "dtaidistance": partial(warping_path_fast, use_ndim=True),
        "librosa": lambda x, y: librosa.sequence.dtw(x.T, y.T),
        "dtw-python": partial(dtw_python.dtw, step_pattern="symmetric1"),
    }
    for peer in peers.values():
        peer(*np.ones((2, 20, 12)))
    return peers


def _generate_pair(shape: Shape) -> tuple[np.ndarray, int]:
    """Return two sequences of `shape`, and how many times to repeat a call on them."""
    return np.random.default_rng(20).random((2, *shape)), max(1, 10_000_000 // shape[0] ** 2)


def _find_fastest_peer(shape: Shape, peers: dict[str, Aligner]) -> tuple[str, float]:
    """Each peer uses its default cost: squared in tslearn and dtaidistance, else Euclidean."""
    pair, repeats = _generate_pair(shape)
    times = {
        name: measure_cpu_seconds(partial(peer, *pair), min(repeats, 10))
        for name, peer in peers.items()
    }
    return min(times.items(), key=lambda item: item[1])


def _measure_exact_dtw(shape: Shape, job: str = "dtw with path") -> list[Measurement]:
    pair, repeats = _generate_pair(shape)
    return [
        _measure_call(
            job,
            f"{shape[0]:,} × {shape[1]}, {dtype}, {distance}",
            partial(dtw, *pair.astype(dtype), distance=distance),
            repeats=max(3, min(repeats, 10)),
        )
        for dtype, distance in _VARIANTS
    ]


def _measure_with_avx2(shapes: list[Shape]) -> list[list[Measurement]]:
    """Return `_measure_exact_dtw` of each shape without AVX-512; empty if the CPU lacks it."""
    if not get_host_cpu_features().get("avx512f"):
        return []
    with tempfile.TemporaryDirectory() as cache_directory:
        target = {"NUMBA_CPU_NAME": "haswell", "NUMBA_CPU_FEATURES": "+avx2,+fma"}
        output = subprocess.check_output(
            [sys.executable, "-m", "benchmarks.dtw_kernel", json.dumps(shapes)],
            env={**os.environ, **target, "NUMBA_CACHE_DIR": cache_directory},
        )
    return [[Measurement(**row) for row in rows] for rows in json.loads(output)]


def _measure_banded_dtw(rng: np.random.Generator, frames: int) -> Iterator[Measurement]:
    from dtaidistance.dtw_ndim import distance_fast

    x, y = rng.random((2, frames, 12))
    radius = frames // 50
    peer_seconds = measure_cpu_seconds(
        partial(distance_fast, x, y, window=radius + 1, use_pruning=False)
    )
    size = f"{frames:,} × 12, radius {radius}"
    call = partial(dtw_cost, x, y, band=radius)
    yield _measure_call("dtw_cost in a band", size, call, "dtaidistance", peer_seconds)
    yield _measure_call("dtw in a band", size, partial(dtw, x, y, band=radius))


def _measure_all_pairs(sequences: np.ndarray) -> Measurement:
    from dtaidistance.dtw import distance_matrix_fast

    count, length = sequences.shape
    radius = math.ceil(length / 10)
    peer = partial(distance_matrix_fast, sequences, window=radius + 1, parallel=False)
    call = partial(all_pairs, sequences, radius=radius, distance="sqeuclidean")
    size = f"{count} sequences of {length}"
    return _measure_call("all_pairs", size, call, "dtaidistance", measure_cpu_seconds(peer))


def _measure_call(
    job: str,
    size: str,
    call: Callable[[], object],
    peer: str = "",
    peer_seconds: float | None = None,
    repeats: int = 3,
) -> Measurement:
    """Return the time and peak allocation of `call`, after a warm-up call."""
    call()
    tracemalloc.start()
    call()
    peak_mib = tracemalloc.get_traced_memory()[1] / 2**20
    tracemalloc.stop()
    seconds = measure_cpu_seconds(call, repeats)
    return Measurement(job, size, seconds, peer, peer_seconds, peak_mib, "memory beyond the input")


if __name__ == "__main__":  # the subprocess of `_measure_with_avx2`
    groups = [_measure_exact_dtw(shape, "dtw with path, AVX2") for shape in json.loads(sys.argv[1])]
    print(json.dumps(groups, default=asdict))
