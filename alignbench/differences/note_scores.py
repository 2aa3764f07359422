"""Each recording's scores for added and missing notes, and their p-values."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from alignbench.differences.extraction import find_neighbours
from alignbench.differences.findings import Finding
from alignbench.differences.note_classifier import NOTE_KINDS
from alignbench.differences.note_evidence import MEASURES, NoteEvidence
from alignbench.differences.order_statistics import compute_median

_MIN_LOG_ODDS = -4.0
_MIN_PARTNER_LOG_ODDS, _BONUS_LOG_ODDS = -2.0, -1.0
"""A wrong note's other half needs the first, and adds its excess over the second."""
_MIN_ONSET_EXCESS = 0.1
"""A note with the others' onset probability is neither added nor missing, whatever its context."""
_MAX_DISPLACEMENT_STEPS, _MIN_DISPLACED_EXCESS = 50, 0.4
_DOUBTFUL_STRENGTHS = -3.0, -0.5
"""Ordinary variation gives many strengths in this range, and real differences give few."""
_MIN_EXPOSURE_PER_TEST = 0.001
_MAX_DISCOVERY_RANK = 5


class NoteScores(NamedTuple):
    """K recordings' scores at N candidates."""

    strengths: np.ndarray
    """`(K, N)`: the log-odds, plus a bonus from a wrong note's other half; NaN for no finding."""
    kind_indices: np.ndarray
    """`(K, N)`: indices of `NOTE_KINDS`."""
    exposures: np.ndarray
    """`(2,)`: each kind's count of doubtful candidates, to which chance findings are proportional.

    It is higher where performers vary more, or where notes are transcribed less reliably.
    """


def score_notes(log_odds: np.ndarray, evidence: NoteEvidence) -> NoteScores:
    """Return the scores of `log_odds`, shape `(K, 2, N)`, of which at least one is finite."""
    kind_indices, best = log_odds.argmax(axis=1), log_odds.max(axis=1)
    test_count = np.isfinite(best).sum()
    best[best < _MIN_LOG_ODDS] = np.nan
    onsets = evidence.values[..., MEASURES.index("onset")]
    onset_excesses = onsets - compute_median(onsets, axis=0)
    is_added = kind_indices == NOTE_KINDS.index("added")
    best[np.where(is_added, onset_excesses, -onset_excesses) < _MIN_ONSET_EXCESS] = np.nan
    for subject, index in np.argwhere(np.isfinite(best)):
        if _is_displaced(evidence, onset_excesses[subject], index, is_added[subject, index]):
            best[subject, index] = np.nan
    strengths = best.copy()
    for subject, index in np.argwhere(best > _MIN_PARTNER_LOG_ODDS):
        neighbours = find_neighbours(evidence, index)
        partners = neighbours[kind_indices[subject, neighbours] != kind_indices[subject, index]]
        strengths[subject, partners[best[subject, partners] < _MIN_PARTNER_LOG_ODDS]] = np.nan
        if best[subject, index] > _BONUS_LOG_ODDS:
            bonuses = best[subject, partners] - _BONUS_LOG_ODDS
            strengths[subject, index] += np.fmax.reduce(bonuses, initial=0)
    is_doubtful = (strengths > _DOUBTFUL_STRENGTHS[0]) & (strengths < _DOUBTFUL_STRENGTHS[1])
    counts = np.bincount(kind_indices[is_doubtful], minlength=len(NOTE_KINDS))
    return NoteScores(strengths, kind_indices, counts + 1 + _MIN_EXPOSURE_PER_TEST * test_count)


def _is_displaced(
    evidence: NoteEvidence, onset_excesses: np.ndarray, index: int, is_added: bool
) -> bool:
    """Return whether the opposite difference at the same pitch is near: an early or late note.

    `onset_excesses` is one recording's onset probability less the median's, at each candidate.
    """
    limits = evidence.steps[index] + np.array([-1, 1]) * _MAX_DISPLACEMENT_STEPS
    near = slice(*np.searchsorted(evidence.steps, limits))
    excesses = onset_excesses[near][evidence.pitch_indices[near] == evidence.pitch_indices[index]]
    return bool(((-excesses if is_added else excesses) > _MIN_DISPLACED_EXCESS).any())


def compute_chance_counts(scores: NoteScores, null: Mapping[str, np.ndarray]) -> np.ndarray:
    """Return the expected number of chance findings as strong as each of `scores.strengths`.

    For each kind, chance exceeds a strength s `rates` × exp(−s / `scales`) times per unit of
    exposure. The kinds share the error rate equally.
    """
    factors = len(NOTE_KINDS) * scores.exposures * null["rates"]
    scales = null["scales"][scores.kind_indices]
    return factors[scores.kind_indices] * np.exp(-scores.strengths / scales)


def mark_discoveries(ranked: list[Finding], alpha: float) -> list[Finding]:
    """Mark as notable the findings that pass the Benjamini-Hochberg procedure at `alpha`.

    A family-wise p-value is 1 − exp(−c), where c chance findings are expected to be as strong. So
    the first k findings have a false discovery rate of c / k. Limiting k also bounds the chance
    of any false finding, however many slips the recordings have.
    """
    p_values = np.array([finding.p_value for finding in ranked])
    limits = -np.expm1(-alpha * np.arange(1, len(ranked) + 1).clip(max=_MAX_DISCOVERY_RANK))
    count = np.flatnonzero(p_values <= limits).max(initial=-1) + 1
    return [finding._replace(is_notable=True) for finding in ranked[:count]] + ranked[count:]
