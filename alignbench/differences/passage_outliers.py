"""The passages in which one recording's loudness or tempo departs from what the others predict."""

import numpy as np
from scipy.ndimage import uniform_filter1d

from alignbench.differences.passages import Curves, Passages, Quantity
from alignbench.differences.timeline import MIN_TESTED_RECORDINGS

_OUTLIER_BLOCKS, _OUTLIER_SPREADS = 15, 2.0
"""The regression discounts a moving average of this length beyond this many standard deviations."""
_PHRASE_BLOCKS, _VARIANCE_BLOCKS = 9, 5
_RIDGE_BLOCKS = 30
_REGRESSION_ITERATIONS = 3
_DISPERSION_PENALTY = 0.7
_SPREAD_SHRINKAGE = 0.4
_FITTED_OTHER_COUNT = 5
"""Against fewer recordings, the prediction's rare errors are larger."""
_MEDIAN_ABSOLUTE_NORMAL = 0.6745


def compute_outlier_statistics(
    curves: Curves, passages: Passages, quantity: Quantity
) -> np.ndarray:
    """Return each recording's standardised residual in each passage, shape `(K, N)`.

    It has no p-value. Performers really differ in every passage, so a null distribution would be
    the tail of a population of performers, which neither K recordings nor a permutation estimates.
    """
    statistics = np.full(passages.means.shape, np.nan)
    is_tested = np.isfinite(curves.deviations).sum(axis=0) >= MIN_TESTED_RECORDINGS
    if not (is_tested.any() and statistics.size):
        return statistics
    min_spread = quantity.min_effect / 20
    deviations = np.where(is_tested, curves.deviations, np.nan)
    residuals = _regress_on_others(deviations, curves.median, min_spread)
    residuals = residuals.clip(-quantity.max_residual, quantity.max_residual)
    weights = np.where(np.isfinite(residuals), 1.0, np.nan)
    if quantity.has_local_variance:
        variances = _smooth_rows(_average_others(residuals**2, min_spread**2), _VARIANCE_BLOCKS)
        weights /= variances + np.median(variances[np.isfinite(residuals)])
    # A spread far below that of different performers understates how far rare passages stray.
    spread = _estimate_scale(_smooth_rows(residuals, _OUTLIER_BLOCKS), min_spread)
    shrinkage = min(spread / quantity.performer_spread, 1) ** _SPREAD_SHRINKAGE

    terms = weights, weights * residuals, weights * residuals**2, np.isnan(residuals)
    sums = np.pad(np.nancumsum(terms, axis=2), ((0, 0), (0, 0), (1, 0)))
    totals = sums[..., passages.stops] - sums[..., passages.starts]
    totals[0, totals[3] > 0] = np.nan
    means, squares = totals[1:3] / totals[0]
    # A changed level shifts the whole passage, while a ritardando or an accent shifts a part.
    plateaus = np.abs(means) - _DISPERSION_PENALTY * np.sqrt(np.maximum(squares - means**2, 0))
    plateaus = np.sign(means) * np.maximum(plateaus, 0)
    lengths = passages.stops - passages.starts
    precisions = np.sqrt(totals[0] / lengths / np.nanmean(weights))
    for length in np.unique(lengths):
        columns = lengths == length
        statistics[:, columns] = shrinkage * _standardise_passages(
            (plateaus * precisions)[:, columns], (means * precisions)[:, columns], quantity
        )
    return statistics


def _standardise_passages(values: np.ndarray, means: np.ndarray, quantity: Quantity) -> np.ndarray:
    """Divide `values` by the spread of `means`, which are passages of one length."""
    pooled = _estimate_scale(means, quantity.min_effect / 20)
    own = np.array([[_estimate_scale(row, pooled / 2)] for row in means])
    squares = (means / pooled) ** 2
    other_squares = np.nansum(squares, axis=0) - squares
    other_counts = np.isfinite(squares).sum(axis=0) - 1
    variances = (quantity.pooled_weight + other_squares) / (quantity.pooled_weight + other_counts)
    variances *= np.maximum((1 + 1 / other_counts.clip(1)) / (1 + 1 / _FITTED_OTHER_COUNT), 1)
    return values / (pooled * (own / pooled) ** quantity.own_weight * np.sqrt(variances))


def _regress_on_others(
    deviations: np.ndarray, median: np.ndarray | None, min_spread: float
) -> np.ndarray:
    """Return each row's residual from a robust ridge regression, NaN where the row is.

    The predictors are the other rows, which share gestures with it, and any `median` curve's slow
    and fast part, which a performer may exaggerate or flatten.
    """
    slow = np.nan_to_num(_smooth_rows(deviations, _OUTLIER_BLOCKS))
    limit = _OUTLIER_SPREADS * _estimate_scale(slow[np.isfinite(deviations)], min_spread)
    # One recording's outlying passage must not predict the same passage in the others.
    winsorised = deviations - slow + slow.clip(-limit, limit)
    residuals = np.full(deviations.shape, np.nan)
    for subject, baseline in enumerate(_average_others(winsorised, 0)):
        is_present = np.isfinite(deviations[subject])
        if not is_present.any():
            continue
        others = np.delete(winsorised, subject, axis=0) - baseline
        predictors = np.vstack([np.ones(len(baseline)), others])
        if median is not None:
            common = median + baseline
            common -= np.nanmean(common)
            phrases = _smooth_rows(common, _PHRASE_BLOCKS)
            predictors = np.vstack([predictors, phrases, common - phrases])
        residuals[subject, is_present] = _fit_robust_ridge(
            np.nan_to_num(predictors[:, is_present]),
            (deviations[subject] - baseline)[is_present],
            min_spread,
        )
    return residuals


def _fit_robust_ridge(predictors: np.ndarray, target: np.ndarray, min_spread: float) -> np.ndarray:
    """Return the residual. Row 0 of `predictors` is the intercept, which has no penalty."""
    residual, is_penalised = target, np.arange(len(predictors)) > 0
    for _ in range(_REGRESSION_ITERATIONS):
        slow = uniform_filter1d(residual, _OUTLIER_BLOCKS)
        weights = 1 / (1 + (slow / (_OUTLIER_SPREADS * _estimate_scale(slow, min_spread))) ** 4)
        penalty = _RIDGE_BLOCKS * (np.average(target**2, weights=weights) + min_spread**2)
        weighted = predictors * weights
        gram = weighted @ predictors.T + np.diag(penalty * is_penalised)
        residual = target - np.linalg.solve(gram, weighted @ target) @ predictors
    return residual


def _average_others(values: np.ndarray, prior: float) -> np.ndarray:
    """Return, for each row, `prior` plus the mean of the other rows' finite values."""
    is_finite, filled = np.isfinite(values), np.nan_to_num(values)
    return prior + (filled.sum(axis=0) - filled) / (is_finite.sum(axis=0) - is_finite).clip(1)


def _smooth_rows(values: np.ndarray, length: int) -> np.ndarray:
    """Return a moving average in which NaN counts as zero and stays NaN."""
    return np.where(np.isnan(values), np.nan, uniform_filter1d(np.nan_to_num(values), length))


def _estimate_scale(values: np.ndarray, minimum: float) -> float:
    """Return a robust standard deviation of the finite `values` around zero, at least `minimum`."""
    magnitudes = np.abs(values[np.isfinite(values)])
    median = float(np.median(magnitudes)) if magnitudes.size else 0
    return max(median / _MEDIAN_ABSOLUTE_NORMAL, minimum)
