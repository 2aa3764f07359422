"""Whether the match files confirm a finding: a difference that the pianist really played."""

from collections.abc import Sequence

import numpy as np

from alignbench.core.corpus import Performance
from alignbench.differences import Finding
from alignbench.differences.passages import QUANTITIES
from benchmarks.planted_differences import NOTE_TOLERANCE_SECONDS

VELOCITY_RATIO = 2
"""12 dB, because the renderer's gain is the square of the velocity."""


def remove_tempo_change(seconds: float, changed: Performance, original: Performance) -> float:
    """Return the time in `original` of `seconds` in its `changed` copy."""
    knots = np.array([changed.event_seconds, original.event_seconds])
    changed_knots, original_knots = np.sort(knots[:, np.isfinite(knots).all(axis=0)])
    return seconds + np.interp(seconds, changed_knots, original_knots - changed_knots)


def is_confirmed(
    finding: Finding, performances: Sequence[Performance], originals: Sequence[Performance]
) -> bool:
    """Return whether the match files of `originals` show `finding` of one of `performances`.

    The finding's times only identify the notes; its statistics are not used.
    """
    subject = finding.recording
    if subject is None:
        return False
    starts, ends = (
        list(map(remove_tempo_change, seconds, performances, originals, strict=True))
        for seconds in finding.recording_seconds
    )
    if finding.kind not in QUANTITIES:
        return _is_slip(finding, subject, starts, originals)
    effect = _measure_passage(finding.kind, subject, starts[subject], ends[subject], originals)
    return bool(effect * np.sign(finding.statistic) >= QUANTITIES[finding.kind].min_effect)


def _measure_passage(
    kind: str, subject: int, start: float, end: float, originals: Sequence[Performance]
) -> float:
    """Return the subject's level in dB or log tempo, less its own usual and the others' median."""
    notes = originals[subject].notes
    score_ids = notes["score_id"][(start <= notes["onset_sec"]) & (notes["onset_sec"] <= end)]

    def measure_notes(notes: np.ndarray) -> float:
        if kind == "loudness":
            return 10 * np.log10(np.mean(notes["velocity"].astype(float) ** 4))
        return -np.log(np.ptp(notes["onset_sec"]))

    for item in originals:
        score_ids = np.intersect1d(score_ids[score_ids != ""], item.notes["score_id"])
    if len(score_ids) < 2:
        return np.nan
    values = [
        measure_notes(item.notes[np.isin(item.notes["score_id"], score_ids)])
        - measure_notes(item.notes)
        for item in originals
    ]
    return values.pop(subject) - np.median(values)


def _is_slip(
    finding: Finding, subject: int, times: Sequence[float], originals: Sequence[Performance]
) -> bool:
    """Return whether either pitch of `finding` is a slip. An early or late note is none.

    A note is `missing` if the subject omits that score note or plays it 12 dB softer than the
    others' median. It is `added` in the opposite case, or if it is an insertion that most lack.
    """

    def find_notes(column: int, pitch: int | None) -> np.ndarray:
        notes = originals[column].notes
        is_near = np.abs(notes["onset_sec"] - times[column]) < NOTE_TOLERANCE_SECONDS
        return notes[is_near & (notes["pitch"] == pitch)]

    def measure_velocities(score_id: str, pitch: int | None) -> tuple[float, float]:
        """Return the subject's velocity and the others' median; 0 stands for an omission."""
        candidates = [
            item.notes[(item.notes["score_id"] == score_id) & (item.notes["pitch"] == pitch)]
            if score_id
            else find_notes(column, pitch)
            for column, item in enumerate(originals)
        ]
        velocities = [notes["velocity"].max(initial=0) for notes in candidates]
        return velocities.pop(subject), np.median(velocities)

    for score_id in find_notes(subject, finding.pitch)["score_id"]:
        own, usual = measure_velocities(score_id, finding.pitch)
        if own > VELOCITY_RATIO * usual:
            return True
    expected = [find_notes(column, finding.expected_pitch) for column in range(len(originals))]
    for score_id in np.unique(np.concatenate(expected)["score_id"]):
        own, usual = measure_velocities(score_id, finding.expected_pitch)
        if usual > VELOCITY_RATIO * own:
            return True
    return False
