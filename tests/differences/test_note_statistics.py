"""The note classifier's predictors, and the null distribution of its scores."""

import numpy as np
import pytest

from alignbench.differences.findings import Finding
from alignbench.differences.note_classifier import NOTE_KINDS, generate_predictors
from alignbench.differences.note_evidence import NoteEvidence
from alignbench.differences.note_scores import (
    NoteScores,
    compute_chance_counts,
    mark_discoveries,
    score_notes,
)
from benchmarks.difference_weights import fit_null


@pytest.mark.parametrize("count", [3, 4, 9])
def test_generate_predictors_matches_leave_one_out_statistics(count):
    values = np.random.default_rng(count).integers(0, 4, (count + 1, 50, 2)).astype(np.float32)
    values[np.arange(50) % (count + 1), np.arange(50)] = np.nan
    for subject, predictors in enumerate(generate_predictors(values, np.zeros(50))):
        rows = np.isfinite(values[subject, :, 0])
        others = np.delete(values, subject, axis=0)[:, rows]
        median = np.nanmedian(others, axis=0)
        low, high = (
            sign * np.nanquantile(sign * others, 0.15, 0, method="lower") for sign in (1, -1)
        )
        expected = np.hstack([median, values[subject, rows] - median, low - median, high - median])
        np.testing.assert_array_equal(predictors[rows, :8], expected)


def generate_null_scores(rng):
    kind_indices = rng.integers(0, 2, (6, 200))
    strengths = rng.logistic(np.array([-7, -5])[kind_indices], np.array([0.6, 0.9])[kind_indices])
    return NoteScores(strengths, kind_indices, np.array([10.0, 30.0]))


def test_compute_chance_counts_gives_stated_false_alarm_rate():
    rng = np.random.default_rng(0)
    null = fit_null([generate_null_scores(rng) for _ in range(400)])
    counts = [compute_chance_counts(generate_null_scores(rng), null).min() for _ in range(1000)]
    for alpha in 0.05, 0.5:
        assert np.mean(-np.expm1(-np.array(counts)) <= alpha) == pytest.approx(alpha, rel=0.35)


def test_compute_chance_counts_is_proportional_to_exposure_of_own_kind():
    scores = generate_null_scores(np.random.default_rng(0))
    null = fit_null([scores])
    raised = scores._replace(exposures=scores.exposures * [3, 1])
    ratios = compute_chance_counts(raised, null) / compute_chance_counts(scores, null)
    np.testing.assert_allclose(ratios, np.where(scores.kind_indices == 0, 3, 1))


def test_score_notes_counts_doubtful_candidates_and_requires_onset_difference():
    log_odds, onsets = np.full((3, 2, 4), -9.0), np.ones((3, 4, 1))
    log_odds[0, NOTE_KINDS.index("missing")] = [-2, -1, 2, 2]
    onsets[0, :3] = 0
    scores = score_notes(log_odds, NoteEvidence(100 * np.arange(4), np.zeros(4, int), onsets))
    np.testing.assert_array_equal(scores.strengths[0], [-2, -1, 2, np.nan])
    assert np.diff(scores.exposures) == pytest.approx(2)


@pytest.mark.parametrize(
    ("chance_counts", "expected_count"),
    [
        ([0.06, 0.5], 0),
        ([0.06, 0.09, 0.16], 2),
        ([0.001, 0.11, 0.14, 0.21], 3),
        ([0.001] * 20 + [0.24, 0.26], 21),
        ([], 0),
    ],
)
def test_mark_discoveries_applies_limited_step_up_rule(chance_counts, expected_count):
    ranked = [
        Finding("missing", 0, 0, 1, np.zeros((2, 3)), -1, -np.expm1(-count))
        for count in chance_counts
    ]
    is_notable = [finding.is_notable for finding in mark_discoveries(ranked, 0.05)]
    assert is_notable == [index < expected_count for index in range(len(ranked))]
