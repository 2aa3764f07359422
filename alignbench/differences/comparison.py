"""The comparison of notes, loudness and local tempo between aligned recordings."""

from collections.abc import Iterator, Mapping, Sequence
from itertools import chain, zip_longest
from typing import NamedTuple

import numpy as np

from alignbench.core.alignment import Alignment
from alignbench.core.errors import InputError
from alignbench.differences import passages
from alignbench.differences.extraction import (
    Tests,
    extract_note_findings,
    extract_passage_findings,
)
from alignbench.differences.findings import Comparison, Finding, Kind
from alignbench.differences.naming import estimate_key_signature
from alignbench.differences.note_classifier import NOTE_KINDS, classify_notes, load_weights
from alignbench.differences.note_evidence import (
    NoteEvidence,
    collect_note_evidence,
    compute_presence,
)
from alignbench.differences.note_scores import compute_chance_counts, mark_discoveries, score_notes
from alignbench.differences.order_statistics import compute_median
from alignbench.differences.passage_outliers import compute_outlier_statistics
from alignbench.differences.passages import BLOCK_STEPS, QUANTITIES, Curves, Passages
from alignbench.differences.profile import PITCHES, Profile
from alignbench.differences.significance import (
    compute_permutation_p_values,
    compute_t_statistic,
    count_splits,
    standardise_cells,
)
from alignbench.differences.timeline import MIN_TESTED_RECORDINGS, Timeline, build_timeline

_PLAYED_PROBABILITY = 0.3
_MIN_CLEAR_ONSETS = 8


class _Measurements(NamedTuple):
    timeline: Timeline
    notes: NoteEvidence
    passages: Mapping[Kind, Passages]
    curves: Mapping[Kind, Curves]


def compare_profiles(
    profiles: Sequence[Profile],
    alignment: Alignment,
    first_group: Sequence[int] | None = None,
    *,
    alpha: float = 0.05,
    permutations: int = 9999,
    seed: int = 0,
) -> Comparison:
    """Compare each recording with the rest or, if `first_group` is given, with the other group."""
    count, timeline = len(profiles), build_timeline(alignment)
    if not timeline.is_subject.any():
        raise InputError("The recordings share no passage that can be compared.")
    notes = collect_note_evidence(profiles, timeline)
    is_played = compute_median(notes.values[..., 0], axis=0)[0] > _PLAYED_PROBABILITY
    is_music = timeline.is_subject.any(axis=1)
    if is_played.sum() >= _MIN_CLEAR_ONSETS:  # leave out the silence and the final decay
        is_music[: notes.steps[is_played][0]] = is_music[notes.steps[is_played][-1] :] = False
    curves = passages.compute_curves(profiles, timeline, is_music)
    measured = _Measurements(
        timeline,
        notes,
        {
            kind: passages.measure_passages(curve.deviations, QUANTITIES[kind])
            for kind, curve in curves.items()
        },
        curves,
    )
    is_compared = timeline.is_subject.any(axis=1)
    if first_group is None and count >= MIN_TESTED_RECORDINGS:
        is_tested = True
        note_findings = sorted(_test_each_note(profiles, timeline, notes, alpha), key=_get_sort_key)
        findings = _merge_rankings(
            mark_discoveries(note_findings, alpha),
            sorted(_measure_each_passage(measured, alpha), key=_get_sort_key),
            alpha,
        )
    else:
        group = list(first_group or [0])
        is_tested = first_group is not None and count_splits(count, len(group)) * alpha >= 1
        findings = _test_groups(measured, group, alpha, permutations if is_tested else 0, seed)
        if first_group is None:
            findings = [finding._replace(recording=0) for finding in findings]
        is_compared &= np.isfinite(timeline.seconds).all(axis=1)
        findings.sort(key=_get_sort_key)
    return Comparison(
        candidates=findings,
        is_tested=is_tested,
        alpha=alpha,
        first_group=first_group,
        untested_fraction=_measure_untested_fraction(timeline, is_compared),
        key_signature=estimate_key_signature(PITCHES[notes.pitch_indices[is_played]]),
        curves={kind: curve.deviations for kind, curve in curves.items()},
        curve_seconds=timeline.common_seconds[BLOCK_STEPS // 2 :: BLOCK_STEPS][
            : curves["tempo"].deviations.shape[1]
        ],
    )


def _measure_untested_fraction(timeline: Timeline, is_compared: np.ndarray) -> float:
    """Return the fraction of the recordings' aligned seconds that no comparison includes."""
    lengths = np.nan_to_num(np.diff(timeline.seconds, axis=0))
    compared = (lengths * timeline.is_subject[1:] * is_compared[1:, None]).sum()
    total = (np.fmax.reduce(timeline.seconds) - np.fmin.reduce(timeline.seconds)).sum()
    return float(np.clip(1 - compared / (total or 1), 0, 1))


def _get_sort_key(finding: Finding) -> tuple[float, float]:
    return np.nan_to_num(finding.p_value), -abs(finding.statistic)


def _merge_rankings(first: list[Finding], second: list[Finding], alpha: float) -> list[Finding]:
    """Interleave two rankings that have no common scale, with the reported findings first."""
    findings = filter(None, chain.from_iterable(zip_longest(first, second)))
    return sorted(findings, key=lambda finding: not finding.is_reported(alpha))


def _test_each_note(
    profiles: Sequence[Profile], timeline: Timeline, notes: NoteEvidence, alpha: float
) -> Iterator[Finding]:
    if not len(notes.steps):
        return
    scores = score_notes(classify_notes(profiles, timeline, notes, load_weights()), notes)
    chance_counts = compute_chance_counts(scores, load_weights())
    presence = compute_presence(notes.values)
    deviations = np.abs(presence - compute_median(presence, axis=0))
    deviations /= np.sqrt(np.nanmean(deviations**2)) or 1
    statistics = np.where(scores.kind_indices == NOTE_KINDS.index("added"), 1, -1) * deviations
    for subject, counts in enumerate(chance_counts):
        tests = Tests(statistics[subject], -np.expm1(-counts), -counts)
        yield from extract_note_findings(tests, notes, timeline, subject, alpha)


def _measure_each_passage(measured: _Measurements, alpha: float) -> Iterator[Finding]:
    timeline = measured.timeline
    for kind, cells in measured.passages.items():
        statistics = compute_outlier_statistics(measured.curves[kind], cells, QUANTITIES[kind])
        statistics[~timeline.is_subject[cells.starts * BLOCK_STEPS].T] = np.nan
        p_values = np.full(len(cells.starts), np.nan)
        for subject in range(len(statistics)):
            others = compute_median(np.delete(cells.means, subject, axis=0), axis=0)[0]
            effects, own = cells.means[subject] - others, statistics[subject]
            tests = Tests(own, p_values, np.where(own * effects > 0, np.abs(own), np.nan))
            yield from extract_passage_findings(
                kind, tests, effects, cells, timeline, subject, alpha
            )


def _test_groups(
    measured: _Measurements, group: list[int], alpha: float, permutations: int, seed: int
) -> list[Finding]:
    """Test all aspects against one permutation distribution; with `permutations=0`, only rank."""
    timeline, notes = measured.timeline, measured.notes
    in_group = np.isin(np.arange(len(notes.values)), group)
    aspects = [(compute_presence(notes.values), notes.steps)] + [
        (cells.scores, cells.starts * BLOCK_STEPS) for cells in measured.passages.values()
    ]
    blocks = []
    for values, steps in aspects:
        is_complete = np.isfinite(values).all(axis=0)
        if len(values) > 2:  # one recording's repeat is no evidence about its group
            is_complete &= timeline.is_subject[steps].all(axis=1)
        blocks.append(np.zeros((*values.shape, 1), np.float32))
        if is_complete.any():
            centred = values[:, is_complete] - values[:, is_complete].mean(axis=0)
            blocks[-1][:, is_complete] = standardise_cells(centred[..., None])
    cells = np.concatenate(blocks, axis=1)
    statistics = compute_t_statistic(cells[group].sum(axis=0)[:, 0], len(group), len(cells))
    p_values = np.full(len(statistics), np.nan)
    if permutations and cells.size:
        (p_values,) = compute_permutation_p_values(cells, group, permutations, seed)
    columns = [statistics, p_values, np.where(statistics == 0, np.nan, np.abs(statistics))]
    bounds = np.cumsum([block.shape[1] for block in blocks])[:-1]
    note_tests, *passage_tests = (Tests(*part) for part in np.split(np.array(columns), bounds, 1))

    # A note that both groups play, one of them more clearly, is neither added nor missing.
    onsets = np.sort([notes.values[mask, :, 0].mean(axis=0) for mask in (in_group, ~in_group)], 0)
    note_tests.strengths[~(onsets[1] - 2 * onsets[0] > _PLAYED_PROBABILITY)] = np.nan
    findings = list(extract_note_findings(note_tests, notes, timeline, None, alpha))
    for (kind, item), tests in zip(measured.passages.items(), passage_tests, strict=True):
        effects = item.means[in_group].mean(axis=0) - item.means[~in_group].mean(axis=0)
        findings += extract_passage_findings(kind, tests, effects, item, timeline, None, alpha)
    return findings
