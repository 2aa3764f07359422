"""Turning tested notes and passages into findings, one for each musical event."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from alignbench.differences.findings import Finding, Kind
from alignbench.differences.note_evidence import NoteEvidence
from alignbench.differences.passages import BLOCK_STEPS, NOTABLE_STATISTIC, QUANTITIES, Passages
from alignbench.differences.profile import HOP_SECONDS, PITCHES
from alignbench.differences.timeline import Timeline

_SAME_CHORD_STEPS = 7
_MAX_WRONG_SEMITONES = 4
_NOTE_STEPS = round(0.25 / HOP_SECONDS)
"""The length given to a note's finding."""
_MIN_CANDIDATE_COUNT = 100
"""Per subject and aspect, at least this many of the strongest candidates are kept."""


class Tests(NamedTuple):
    """One subject's tests of N cells."""

    statistics: np.ndarray
    p_values: np.ndarray
    strengths: np.ndarray
    """The order of the cells; NaN for one that cannot be a finding."""

    def list_strongest(self, alpha: float) -> np.ndarray:
        """Return the indices of every significant cell, then of the next ones, strongest first."""
        indices = np.flatnonzero(np.isfinite(self.strengths))
        indices = indices[np.argsort(-self.strengths[indices], kind="stable")]
        return indices[: (self.p_values[indices] <= alpha).sum() + _MIN_CANDIDATE_COUNT]


def find_neighbours(evidence: NoteEvidence, index: int) -> np.ndarray:
    """Return the indices of the candidates in the same chord within a major third of `index`."""
    step = evidence.steps[index]
    bounds = np.searchsorted(evidence.steps, step + np.array([-1, 1]) * (_SAME_CHORD_STEPS + 0.5))
    indices = np.arange(*bounds)
    intervals = np.abs(evidence.pitch_indices[indices] - evidence.pitch_indices[index])
    return indices[intervals <= _MAX_WRONG_SEMITONES]


def extract_note_findings(
    tests: Tests, evidence: NoteEvidence, timeline: Timeline, subject: int | None, alpha: float
) -> Iterator[Finding]:
    """Yield the notes of `subject`. An added note beside a missing one is a wrong note."""
    is_used, pitches = np.zeros(len(evidence.steps), bool), PITCHES[evidence.pitch_indices]
    for index in tests.list_strongest(alpha):
        if is_used[index]:
            continue
        neighbours, is_added = find_neighbours(evidence, index), tests.statistics[index] > 0
        is_used[neighbours[pitches[neighbours] == pitches[index]]] = True
        partners = neighbours[
            ~is_used[neighbours]
            & np.isfinite(tests.strengths[neighbours])
            & ((tests.statistics[neighbours] > 0) != is_added)
        ]
        kind: Kind = "added" if is_added else "missing"
        partner_pitch = None
        if len(partners):
            kind, partner_pitch = (
                "wrong",
                int(pitches[partners[tests.strengths[partners].argmax()]]),
            )
            is_used[partners[pitches[partners] == partner_pitch]] = True
        played, expected = (int(pitches[index]), partner_pitch)[:: 1 if is_added else -1]
        step, statistic = evidence.steps[index], tests.statistics[index]
        yield Finding(
            kind,
            subject,
            timeline.common_seconds[step],
            timeline.common_seconds[step] + _NOTE_STEPS * HOP_SECONDS,
            timeline.seconds[[step, step]],
            abs(statistic) if kind == "wrong" else statistic,
            tests.p_values[index],
            pitch=played,
            expected_pitch=expected,
        )


def extract_passage_findings(
    kind: Kind,
    tests: Tests,
    effects: np.ndarray,
    passages: Passages,
    timeline: Timeline,
    subject: int | None,
    alpha: float,
) -> list[Finding]:
    """Return the strongest passages of `subject` that do not overlap and reach `min_effect`."""
    quantity = QUANTITIES[kind]
    is_free = np.isfinite(tests.strengths) & (np.abs(effects) >= quantity.min_effect)
    findings: list[Finding] = []
    while is_free.any():
        index = np.where(is_free, tests.strengths, -np.inf).argmax()
        is_notable = subject is not None and tests.strengths[index] >= NOTABLE_STATISTIC
        if len(findings) >= _MIN_CANDIDATE_COUNT and not (
            is_notable or tests.p_values[index] <= alpha
        ):
            break
        extent = index if subject is None else _extend_passage(index, effects, passages, is_free)
        start, stop = passages.starts[extent], passages.stops[extent]
        is_free &= (passages.stops <= start) | (passages.starts >= stop)
        steps = np.array([start, stop]) * BLOCK_STEPS
        start_seconds, end_seconds = timeline.common_seconds[steps]
        findings.append(
            Finding(
                kind,
                subject,
                start_seconds,
                end_seconds,
                timeline.seconds[steps],
                tests.statistics[index],
                tests.p_values[index],
                np.exp(effects[extent]) if kind == "tempo" else effects[extent],
                is_notable=bool(is_notable),
            )
        )
    return findings


def _extend_passage(
    index: np.intp, effects: np.ndarray, passages: Passages, is_free: np.ndarray
) -> np.intp:
    """Return the free passage that contains `index` and fits a shift best, by least squares.

    The outlier statistic penalises a change's edges, so its strongest passage is too short.
    """
    is_around = (passages.starts <= passages.starts[index]) & (
        passages.stops >= passages.stops[index]
    )
    fits = np.sign(effects[index]) * effects * np.sqrt(passages.stops - passages.starts)
    return np.where(is_free & is_around, fits, -np.inf).argmax()
