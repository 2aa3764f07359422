"""STFT magnitudes, with one frame in each SIMD lane.

NumPy and SciPy are compiled for 128-bit vectors, and need separate passes for the window and the
magnitudes. This kernel is several times faster on a processor with wider vectors.

A frame of `window` real samples is transformed as `window / 2` complex ones, by decimation in time:
direct DFTs of the factor that is not a power of 4, then radix-4 butterflies.
"""

from functools import cache
from typing import Any, NamedTuple

import numpy as np

from alignbench.dsp import slice_with_zeros
from alignbench_plugins.numerics.jit import compile_internal_kernel, compile_kernel
from alignbench_plugins.numerics.simd import (
    LANES,
    allocate_aligned_zeros,
    broadcast_scalar,
    compute_sqrt,
    gather_strided,
    load_vector,
    multiply_add,
    store_vector,
)

_COMPLEX_STRIDE = 2 * LANES
"""The work array alternates vectors of real and of imaginary parts."""


class _Plan(NamedTuple):
    sample_indices: np.ndarray
    """Shape `(window / 2, terms)`: the samples of a frame that each output of a direct DFT sums."""
    coefficients: np.ndarray
    """Their complex coefficients, which include the window and the normalisation."""
    butterflies: np.ndarray
    """Rows of the first element's offset, the stride, and the twiddle factor's index in `roots`."""
    roots: np.ndarray


def compute_magnitudes(
    samples: np.ndarray, start: int, stop: int, *, window: int, hop: int
) -> np.ndarray:
    """Return a zero-padded Hann STFT divided by `window`, shape `(stop - start, bins)`.

    Frame k is centred at `k * hop`. The result is a transposed view: a bin's frames are contiguous.
    """
    if window < 2 or window % 2:
        raise ValueError(f"window must be positive and even; got {window}.")
    plan = _build_plan(window)
    padded_count = -(-(stop - start) // LANES) * LANES
    column_count = padded_count + -(-((window - 1) // hop) // LANES) * LANES
    first_sample = start * hop - window // 2
    excerpt = slice_with_zeros(samples, first_sample, first_sample + column_count * hop)
    excerpt = np.ascontiguousarray(excerpt, np.float32).view()
    excerpt.flags.writeable = False  # Numba would compile a second version for writable arrays
    phases = allocate_aligned_zeros((hop, column_count), np.float32)
    column, phase = np.divmod(np.arange(window), hop)
    magnitudes = np.empty((window // 2 + 1, padded_count), np.float32)
    work = allocate_aligned_zeros((window, LANES), np.float32)
    offsets = (phase * column_count + column)[plan.sample_indices]
    _transform_frames(excerpt, phases, offsets, *plan[1:], work, magnitudes)
    return magnitudes[:, : stop - start].T


@cache
def _build_plan(window: int) -> _Plan:
    direct_size = window // 2
    while direct_size % 4 == 0:
        direct_size //= 4
    terms = np.arange(direct_size)
    points, butterflies = np.tile(terms, (direct_size, 1)), np.empty((0, 3), np.int64)
    # Depth-first order keeps the smaller transforms in the L1 cache.
    while (size := len(points)) < window // 2:
        points = np.vstack([4 * points + quarter for quarter in range(4)])
        k, stride = np.arange(size), size * _COMPLEX_STRIDE
        butterflies = np.vstack(
            [
                *(np.add(butterflies, (quarter * stride, 0, 0)) for quarter in range(4)),
                np.column_stack(
                    [k * _COMPLEX_STRIDE, np.full(size, stride), k * window // (4 * size)]
                ),
            ]
        )
    dft = np.exp(-2j * np.pi * np.outer(np.arange(len(points)) % direct_size, terms) / direct_size)
    sample_indices = np.hstack([2 * points, 2 * points + 1])
    coefficients = np.hstack([dft, 1j * dft]) * np.hanning(window + 1)[sample_indices] / window / 2
    roots = np.exp(-2j * np.pi * np.arange(window) / window)
    return _Plan(
        sample_indices, coefficients.astype(np.complex64), butterflies, roots.astype(np.complex64)
    )


@compile_internal_kernel()
def _multiply_complex(real: Any, imag: Any, factor: complex) -> tuple[Any, Any]:
    cosine, sine = broadcast_scalar(factor.real), broadcast_scalar(factor.imag)
    return real * cosine - imag * sine, multiply_add(real, sine, imag * cosine)


@compile_kernel(nogil=True)
def _transform_frames(
    samples: np.ndarray,
    phases: np.ndarray,
    offsets: np.ndarray,
    coefficients: np.ndarray,
    butterflies: np.ndarray,
    roots: np.ndarray,
    work: np.ndarray,
    magnitudes: np.ndarray,
) -> None:
    # In the polyphase layout of `phases`, the same sample of consecutive frames is contiguous.
    hop, column_count = phases.shape
    for column in range(0, column_count, LANES):
        for phase in range(hop):
            vector = gather_strided(samples, column * hop + phase, hop)
            store_vector(phases, phase * column_count + column, vector)

    size, term_count = offsets.shape
    frame_count = magnitudes.shape[1]
    for frame in range(0, frame_count, LANES):
        for point in range(size):
            real = imag = broadcast_scalar(np.float32(0))
            for term in range(term_count):
                x, factor = (
                    load_vector(phases, offsets[point, term] + frame),
                    coefficients[point, term],
                )
                real = multiply_add(x, broadcast_scalar(factor.real), real)
                imag = multiply_add(x, broadcast_scalar(factor.imag), imag)
            store_vector(work, point * _COMPLEX_STRIDE, real)
            store_vector(work, point * _COMPLEX_STRIDE + LANES, imag)

        for row in range(len(butterflies)):
            a, stride, root = butterflies[row, 0], butterflies[row, 1], butterflies[row, 2]
            b, c, d = a + stride, a + 2 * stride, a + 3 * stride
            a_real, a_imag = load_vector(work, a), load_vector(work, a + LANES)
            b_real, b_imag = _multiply_complex(
                load_vector(work, b), load_vector(work, b + LANES), roots[root]
            )
            c_real, c_imag = _multiply_complex(
                load_vector(work, c), load_vector(work, c + LANES), roots[2 * root]
            )
            d_real, d_imag = _multiply_complex(
                load_vector(work, d), load_vector(work, d + LANES), roots[3 * root]
            )
            store_vector(work, a, (a_real + c_real) + (b_real + d_real))
            store_vector(work, a + LANES, (a_imag + c_imag) + (b_imag + d_imag))
            store_vector(work, b, (a_real - c_real) + (b_imag - d_imag))
            store_vector(work, b + LANES, (a_imag - c_imag) - (b_real - d_real))
            store_vector(work, c, (a_real + c_real) - (b_real + d_real))
            store_vector(work, c + LANES, (a_imag + c_imag) - (b_imag + d_imag))
            store_vector(work, d, (a_real - c_real) - (b_imag - d_imag))
            store_vector(work, d + LANES, (a_imag - c_imag) + (b_real - d_real))

        # Separate the spectra of the even and the odd samples, and combine them.
        for k in range(size // 2 + 1):
            a, b = k * _COMPLEX_STRIDE, (size - k if k else 0) * _COMPLEX_STRIDE
            a_real, a_imag = load_vector(work, a), load_vector(work, a + LANES)
            b_real, b_imag = load_vector(work, b), load_vector(work, b + LANES)
            even_real, even_imag = a_real + b_real, a_imag - b_imag
            odd_real, odd_imag = _multiply_complex(a_imag + b_imag, b_real - a_real, roots[k])
            real, imag = even_real + odd_real, even_imag + odd_imag
            power = multiply_add(real, real, imag * imag)
            store_vector(magnitudes, k * frame_count + frame, compute_sqrt(power))
            real, imag = even_real - odd_real, even_imag - odd_imag
            power = multiply_add(real, real, imag * imag)
            store_vector(magnitudes, (size - k) * frame_count + frame, compute_sqrt(power))
