"""Order statistics of recordings' measures, which are NaN where a recording has no counterpart."""

import numpy as np


def compute_median(values: np.ndarray, axis: int) -> np.ndarray:
    """Return the median of the finite values, with `axis` kept; NaN where there are none."""
    ordered = np.sort(values, axis=axis)
    counts = np.isfinite(values).sum(axis=axis, keepdims=True)
    lower, upper = (np.take_along_axis(ordered, i, axis) for i in ((counts - 1) // 2, counts // 2))
    return (lower + upper) / 2


def select_among_others(ordered: np.ndarray, own: np.ndarray, ranks: np.ndarray) -> np.ndarray:
    """Return the order statistics at `ranks` of the rows of `ordered` without the row `own`.

    `ordered` is sorted along axis 0 and includes `own`, so one sort serves every recording.
    """
    lower, upper = (np.take_along_axis(ordered, ranks + shift, axis=0) for shift in (0, 1))
    return np.where(lower < own, lower, upper)
