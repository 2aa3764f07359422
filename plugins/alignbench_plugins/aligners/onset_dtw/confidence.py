"""Confidence: the probability that an event is transferred within 50 ms.

It is a logistic function of the predictors below. `python -m benchmarks.confidence --fit` writes
its coefficients.
"""

import json
from functools import cache
from pathlib import Path

import numpy as np

from alignbench.dsp import smooth_hann

COEFFICIENTS_PATH = Path(__file__).with_name("confidence.json")
LOCAL_PREDICTORS = (
    "log_lag_std",
    "onset_agreement",
    "agreement",
    "chord_shift",
    "tempo_deviation",
    "contour_weight",
)
PREDICTORS = (
    "intercept",
    *LOCAL_PREDICTORS,
    "mean_log_lag_std",
    "mean_agreement",
    "edge_proximity",
    "is_ambiguous",
)
_CONTEXT_ROWS = 401
_EDGE_ROWS = 15.0


def compute_predictors(
    local_predictors: np.ndarray,
    is_edge: tuple[bool, bool],
    is_ambiguous: np.ndarray | bool = False,
) -> np.ndarray:
    """Return `PREDICTORS` for each row of one segment.

    Args:
        local_predictors: One column for each of `LOCAL_PREDICTORS`.
        is_edge: Whether the segment starts, and ends, at a jump or gap.
        is_ambiguous: Per row, whether another pass matches the same music.
    """
    rows = np.arange(len(local_predictors))
    means = [
        smooth_hann(local_predictors[:, LOCAL_PREDICTORS.index(name)], _CONTEXT_ROWS, "symmetric")
        for name in ("log_lag_std", "agreement")
    ]
    proximity = np.exp(-np.column_stack([rows, rows[::-1]]) / _EDGE_ROWS) * is_edge
    ones = np.ones(len(rows))
    ambiguity = ones * is_ambiguous
    return np.column_stack([ones, local_predictors, *means, proximity.max(axis=1), ambiguity])


def compute_confidence(predictors: np.ndarray) -> np.ndarray:
    """Return a probability for each row of `compute_predictors`."""
    return 0.5 + 0.5 * np.tanh(predictors @ _load_coefficients() / 2)


@cache
def _load_coefficients() -> np.ndarray:
    coefficients = json.loads(COEFFICIENTS_PATH.read_bytes())
    return np.array([coefficients[name] for name in PREDICTORS])
