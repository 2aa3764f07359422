"""Confidence intervals and paired comparisons.

Cases that share a recording are not independent, so the bootstrap resamples recordings within
pieces and weights each observation by the product of its recordings' counts (Owen 2007, "The
pigeonhole bootstrap"). All entrants use the same resamples, which pairs their differences.

An interval depends on one entrant's observations only, and a p-value on those of two.
"""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import combinations
from typing import NamedTuple

import numpy as np
lazy from scipy.special import chdtrc, stdtr, stdtrit

from alignbench.cases import Observation
from alignbench.core.hashing import derive_seed

ALPHA = 0.05
MIN_RECORDINGS = 5
RESAMPLE_COUNT = 2000
_DECIMALS = 12  # Rounding makes ranks and tests independent of floating-point summation error.


class _Stratum(NamedTuple):
    """Sampling units that are resampled together, each identified by its recording names."""

    name: str
    units: Sequence[tuple[str, ...]]
    totals: np.ndarray
    """Units × entrants, like `weights`."""
    weights: np.ndarray

    @property
    def recordings(self) -> list[str]:
        return sorted({name for unit in self.units for name in unit})

    @property
    def values(self) -> np.ndarray:
        return _divide_or_nan(self.totals.sum(axis=0), self.weights.sum(axis=0))


@dataclass(frozen=True, eq=False)
class Estimates:
    """Estimates of one metric field for E entrants; bootstrap results are NaN with too few data."""

    by_piece: np.ndarray
    """Pieces × E, NaN where an entrant has no observation."""
    values: np.ndarray
    margins: np.ndarray
    """Half the width of each 95% interval."""
    p_values: np.ndarray
    """E × E, two-sided, with no correction for multiple comparisons."""
    recording_counts: np.ndarray
    difference_margins: np.ndarray
    """E × E: half the width of the 95% interval of each paired difference."""


class FriedmanResult(NamedTuple):
    """Friedman's chi-squared test. The field names are keys of the JSON export."""

    statistic: float
    p_value: float
    pieces: int
    mean_ranks: np.ndarray


def compute_estimates(
    entrants: Sequence[Iterable[Observation]], min_recordings: int = MIN_RECORDINGS
) -> Estimates:
    """Estimate each entrant's mean over pieces, its 95% margin and the pairwise p-values.

    Args:
        entrants: The observations of each entrant.
        min_recordings: Entrants with fewer recordings get NaN margins and p-values.
    """
    pieces = _aggregate_by_piece(entrants)
    entrant_count = len(entrants)
    by_piece = np.array([piece.values for piece in pieces]).reshape(len(pieces), entrant_count)
    values = _divide_or_nan(np.nansum(by_piece, axis=0), np.isfinite(by_piece).sum(axis=0))
    margins = np.full(entrant_count, np.nan)
    pairwise = np.full((entrant_count, entrant_count, 2), np.nan)
    recording_counts = np.zeros(entrant_count, dtype=int)
    # The resamples depend on the set of units, so entrants share a bootstrap only if they have
    # observations of the same units. Two groups are compared on the union of their units.
    groups = _group_by_units(pieces, entrant_count)
    for group in groups:
        selected = _select_entrants(pieces, group)
        recording_counts[group] = sum(len(piece.recordings) for piece in selected)
        if recording_counts[group[0]] >= min_recordings:
            margins[group], pairwise[np.ix_(group, group)] = _run_bootstrap(selected, values[group])
    for first_group, second_group in combinations(
        (group for group in groups if np.isfinite(margins[group[0]])), 2
    ):
        joint_indices = first_group + second_group
        _, joint_pairwise = _run_bootstrap(
            _select_entrants(pieces, joint_indices), values[joint_indices]
        )
        block = joint_pairwise[: len(first_group), len(first_group) :]
        pairwise[np.ix_(first_group, second_group)] = block
        pairwise[np.ix_(second_group, first_group)] = block.swapaxes(0, 1)
    p_values, difference_margins = pairwise[..., 0], pairwise[..., 1].round(_DECIMALS)
    return Estimates(
        by_piece, values, margins.round(_DECIMALS), p_values, recording_counts, difference_margins
    )


def apply_holm_correction(p_values: np.ndarray) -> np.ndarray:
    """Return Holm's step-down adjustment of `p_values`, a family of shape `(tests,)`."""
    order = np.argsort(p_values, kind="stable")
    adjusted = np.empty(len(order))
    adjusted[order] = np.maximum.accumulate(p_values[order] * np.arange(len(order), 0, -1))
    return np.minimum(adjusted, 1)


def compute_dense_ranks(values: Sequence[float]) -> list[int]:
    """Return 1 + the count of distinct higher `values`, so a duplicate changes no other rank."""
    _, indices = np.unique(-np.round(values, _DECIMALS), return_inverse=True)
    return [int(index) + 1 for index in indices]


def run_friedman_test(values: np.ndarray) -> FriedmanResult | None:
    """Run the tie-corrected Friedman test on `values`, shape `(pieces, entrants)`.

    Rank 1 is the highest value. Pieces with a non-finite value are dropped. Return None for fewer
    than 3 pieces or 2 entrants.
    """
    values = values[np.isfinite(values).all(axis=1)].round(_DECIMALS)
    piece_count, entrant_count = values.shape
    if piece_count < 3 or entrant_count < 2:
        return None
    ranks = (entrant_count + 1 + np.sign(values[:, None, :] - values[:, :, None]).sum(axis=2)) / 2
    centred = ranks - (entrant_count + 1) / 2
    sum_of_squares = (centred**2).sum()
    statistic = (
        (entrant_count - 1) * (centred.sum(axis=0) ** 2).sum() / sum_of_squares
        if sum_of_squares
        else 0.0
    )
    return FriedmanResult(
        float(statistic), float(chdtrc(entrant_count - 1, statistic)), piece_count, ranks.mean(0)
    )


def _aggregate_by_piece(entrants: Sequence[Iterable[Observation]]) -> list[_Stratum]:
    """Return one stratum per piece, with the observations summed by unit."""
    entrant_count = len(entrants)
    sums: dict[tuple[str, tuple[str, ...]], tuple[list[float], list[float]]]
    sums = defaultdict(lambda: ([0.0] * entrant_count, [0.0] * entrant_count))
    for index, observations in enumerate(entrants):
        for piece, recordings, total, weight in observations:
            totals, weights = sums[piece, recordings]
            totals[index] += total
            weights[index] += weight
    pieces: dict[str, dict[tuple[str, ...], np.ndarray]] = defaultdict(dict)
    for (piece, recordings), pair in sums.items():
        if any(pair[1]):
            unit = tuple(sorted(set(recordings)))
            pieces[piece][unit] = pieces[piece].get(unit, 0) + np.array(pair)
    strata = []
    for piece, by_unit in sorted(pieces.items()):
        stacked = np.array([by_unit[unit] for unit in sorted(by_unit)])
        strata.append(_Stratum(piece, sorted(by_unit), stacked[:, 0], stacked[:, 1]))
    return strata


def _group_by_units(pieces: Sequence[_Stratum], entrant_count: int) -> list[list[int]]:
    """Group entrant indices by the set of units in which the entrant has a nonzero weight."""
    observed = (
        np.concatenate([np.empty((0, entrant_count)), *(piece.weights for piece in pieces)]) != 0
    )
    groups: dict[bytes, list[int]] = defaultdict(list)
    for index, mask in enumerate(observed.T):
        groups[mask.tobytes()].append(index)
    return list(groups.values())


def _select_entrants(pieces: Sequence[_Stratum], indices: list[int]) -> list[_Stratum]:
    """Select the entrants at `indices`, dropping units and pieces in which all have zero weight."""
    selected = []
    for piece in pieces:
        if unit_indices := np.flatnonzero(piece.weights[:, indices].any(axis=1)).tolist():
            units, block = (
                [piece.units[index] for index in unit_indices],
                np.ix_(unit_indices, indices),
            )
            selected.append(_Stratum(piece.name, units, piece.totals[block], piece.weights[block]))
    return selected


def _run_bootstrap(pieces: Sequence[_Stratum], values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the margins of `values`, and each difference's p-value and margin, shape `(E, E, 2)`.

    All are NaN if there is no stratum.
    """
    if not (strata := list(_build_strata(pieces))):
        return np.full(len(values), np.nan), np.full((len(values), len(values), 2), np.nan)
    piece_counts = np.isfinite([piece.values for piece in pieces]).sum(axis=0)
    standard_errors, degrees_of_freedom = _compute_standard_errors(
        strata, np.maximum(piece_counts, 1)
    )
    margins = standard_errors * stdtrit(degrees_of_freedom, 1 - ALPHA / 2)
    differences = np.abs(values[:, None] - values).round(_DECIMALS)
    t_statistics = differences / np.maximum(standard_errors[:-1, :-1], 10.0**-_DECIMALS)
    p_values = 2 * stdtr(degrees_of_freedom[:-1, :-1], -t_statistics)
    return margins[-1, :-1], np.dstack([p_values, margins[:-1, :-1]])


def _build_strata(pieces: Sequence[_Stratum]) -> Iterator[tuple[_Stratum, int]]:
    """Yield each stratum to resample, with the number of pieces that it represents.

    A piece with one unit cannot vary, and would make any difference look certain. Such pieces
    are resampled whole, among themselves.
    """
    yield from ((piece, 1) for piece in pieces if len(piece.units) > 1 and all(piece.units))
    single_unit_pieces = [
        piece for piece in pieces if len(piece.units) == 1 or not all(piece.units)
    ]
    if len(single_unit_pieces) > 1:
        piece_values = np.array([piece.values for piece in single_unit_pieces])
        units = [(piece.name,) for piece in single_unit_pieces]
        yield (
            _Stratum("", units, np.nan_to_num(piece_values), np.isfinite(piece_values) * 1.0),
            len(single_unit_pieces),
        )


def _compute_standard_errors(
    strata: Sequence[tuple[_Stratum, int]], piece_counts: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Return the standard error and Welch's degrees of freedom of each pairwise difference.

    Both have shape `(entrants + 1, entrants + 1)`. The last entrant is constant zero, so the last
    row describes each entrant's own value.
    """
    column_count = len(piece_counts) + 1
    variance, welch_denominator = (
        np.zeros((column_count, column_count)),
        np.zeros((column_count, column_count)),
    )
    for stratum, piece_count in strata:
        counts = _resample_unit_counts(stratum)
        deviations = (
            _divide_or_nan(counts @ stratum.totals, counts @ stratum.weights) - stratum.values
        )
        deviations = np.pad(
            np.nan_to_num(deviations) * piece_count / piece_counts, ((0, 0), (0, 1))
        )
        covariance = np.cov(deviations, rowvar=False)
        variances = covariance.diagonal()
        independent_count = min(len(stratum.recordings), len(stratum.units))
        # A bootstrap of n items has (n - 1) / n of their variance.
        sample_size = (
            independent_count if max(map(len, stratum.units)) > 2 else len(stratum.recordings)
        )
        stratum_variance = (
            np.maximum(variances[:, None] + variances - 2 * covariance, 0)
            * sample_size
            / (sample_size - 1)
        )
        variance += stratum_variance
        welch_denominator += stratum_variance**2 / (independent_count - 1)
    return np.sqrt(variance), np.nan_to_num(_divide_or_nan(variance**2, welch_denominator), nan=1.0)


def _resample_unit_counts(stratum: _Stratum) -> np.ndarray:
    """Return unit counts, shape `(RESAMPLE_COUNT, units)`. Empty resamples are redrawn.

    For a group of three or more the product of counts is nearly always zero. A score that cannot
    be split by pair takes the mean product over its pairs, and such groups are resampled too.
    """
    membership = np.array([[name in unit for unit in stratum.units] for name in stratum.recordings])
    sizes = membership.sum(axis=0)
    pair_counts, is_group = np.maximum(sizes * (sizes - 1), 1), sizes > 2
    # NumPy has frozen RandomState's streams, so a table is the same under every version.
    generator = np.random.RandomState(derive_seed(stratum.name))
    resamples = np.empty((0, len(sizes)))
    while len(resamples) < RESAMPLE_COUNT:
        recording_counts = _draw_counts(generator, len(membership))
        sums = recording_counts @ membership
        counts = np.where(
            sizes > 1, (sums**2 - recording_counts**2 @ membership) / pair_counts, sums
        )
        if is_group.any():
            counts[:, is_group] *= _draw_counts(generator, int(is_group.sum()))
        resamples = np.concatenate(
            [resamples, counts[counts.any(axis=1)][: RESAMPLE_COUNT - len(resamples)]]
        )
    return resamples


def _draw_counts(generator: np.random.RandomState, item_count: int) -> np.ndarray:
    """Return item counts in draws with replacement, shape `(RESAMPLE_COUNT, item_count)`."""
    draws = generator.randint(item_count, size=(RESAMPLE_COUNT, item_count), dtype=np.int64)
    cells = draws + item_count * np.arange(RESAMPLE_COUNT)[:, None]
    return np.bincount(cells.ravel(), minlength=cells.size).reshape(cells.shape).astype(float)


def _divide_or_nan(totals: np.ndarray, weights: np.ndarray) -> np.ndarray:
    return np.divide(totals, weights, out=np.full(totals.shape, np.nan), where=weights != 0)
