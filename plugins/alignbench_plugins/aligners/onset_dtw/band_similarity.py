"""Dot products of two sequences, for the cells of a band only."""

import numpy as np

from alignbench_plugins.dtw import Band
from alignbench_plugins.numerics.jit import compile_kernel
from alignbench_plugins.numerics.simd import (
    LANES,
    allocate_aligned_zeros,
    broadcast_scalar,
    load_vector,
    multiply_add,
    store_vector,
)


def compute_band_products(first: np.ndarray, second: np.ndarray, band: Band) -> np.ndarray:
    """Return `first[i] @ second[j]` for the cells of a monotonic `band`, in row-major order."""
    rows, columns = band.shape
    if first.shape != (rows, second.shape[1]) or len(second) != columns:
        raise ValueError(
            f"first.shape={first.shape} and second.shape={second.shape} are incompatible with "
            f"band.shape={band.shape}."
        )
    first, second = (np.require(values, np.float32, ["C", "W"]) for values in (first, second))
    if band.cells == rows * columns:
        return (first @ second.T).ravel()
    products = np.empty(band.cells, np.float32)
    tile = allocate_aligned_zeros((first.shape[1], LANES), np.float32)
    sums = allocate_aligned_zeros((columns + 3, LANES), np.float32)
    _multiply_simd(first, second, band.start, band.stop, band.offsets, tile, sums, products)
    return products


@compile_kernel(nogil=True)
def _multiply_simd(
    first: np.ndarray,
    second: np.ndarray,
    start: np.ndarray,
    stop: np.ndarray,
    offsets: np.ndarray,
    tile: np.ndarray,
    sums: np.ndarray,
    products: np.ndarray,
) -> None:
    # `tile` holds a row of `first` in each lane, and is multiplied by 4 rows of `second` at once.
    last = len(second) - 1
    for row in range(0, len(first), LANES):
        row_count = min(LANES, len(first) - row)
        for lane in range(row_count):
            for k in range(len(tile)):
                tile[k, lane] = first[row + lane, k]
        for j in range(start[row], stop[row + row_count - 1], 4):
            a = b = c = d = broadcast_scalar(np.float32(0))
            for k in range(len(tile)):
                x = load_vector(tile, k * LANES)
                a = multiply_add(x, broadcast_scalar(second[j, k]), a)
                b = multiply_add(x, broadcast_scalar(second[min(j + 1, last), k]), b)
                c = multiply_add(x, broadcast_scalar(second[min(j + 2, last), k]), c)
                d = multiply_add(x, broadcast_scalar(second[min(j + 3, last), k]), d)
            store_vector(sums, j * LANES, a)
            store_vector(sums, (j + 1) * LANES, b)
            store_vector(sums, (j + 2) * LANES, c)
            store_vector(sums, (j + 3) * LANES, d)
        for lane in range(row_count):
            i = row + lane
            for j in range(start[i], stop[i]):
                products[np.uintp(offsets[i] + j)] = sums[np.uintp(j), lane]
