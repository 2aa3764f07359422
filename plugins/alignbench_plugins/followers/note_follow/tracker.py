"""The position and confidence after each frame of note probabilities.

A wide beam runs `FINAL_LAG` frames behind the input, on final evidence. In each frame a copy of
its best hypotheses, the preview, is advanced to the present on provisional evidence.
"""

import math
from typing import Any

import numba
import numpy as np

from alignbench_plugins.followers.note_follow.beam import advance_beam
from alignbench_plugins.followers.note_follow.evidence import (
    FINAL_LAG,
    MAX_SHIFT,
    PITCH_COUNT,
    Evidence,
    allocate_evidence,
    compute_energy,
    update_evidence,
)
from alignbench_plugins.followers.note_follow.hypotheses import Beam, allocate_beam, prune_beam
from alignbench_plugins.followers.note_follow.output import (
    CLUSTER_RADIUS,
    select_hypothesis,
    update_position,
)
from alignbench_plugins.followers.note_follow.reference import Reference
from alignbench_plugins.followers.note_follow.relocation import (
    Relocator,
    add_jumps,
    build_relocator,
    detect_event,
    update_origin,
)
from alignbench_plugins.numerics.jit import compile_internal_kernel, compile_kernel

_BEAM_WIDTH = 16.0
_BEAM_SIZE = 96
_PREVIEW_WIDTH = 4.5
_PREVIEW_SIZE = 10
_INCUMBENT_BONUS = 1.5
_INITIAL_PEAK = 0.5
_PEAK_UPDATE_RATE = 0.1
_ESTABLISHED_FRAMES = 50
_PLAYING_IDLE_SCORE = -10.0
_GOOD_FIT = 0.6
_POOR_FIT = 0.25
_FIT_UPDATE_RATE = 0.25
_MIN_FIT_SCORE = -2.0
_LOST_CONFIDENCE = 0.5
_STATUS = np.dtype(
    [
        ("position", "f8"),
        ("confidence", "f8"),
        ("velocity", "f8"),
        ("fit", "f8"),  # the running mean cosine of events with their states
        ("typical_peak", "f8"),  # the running mean of each event's highest probability
        ("state", "i8"),
        ("shift", "i8"),
        ("held_frames", "i8"),
        ("playing_frames", "i8"),
    ]
)


class Tracker:
    """Follows `reference` through frames of the causal network's output."""

    def __init__(self, reference: Reference) -> None:
        status, self._beam = np.zeros(1, _STATUS), allocate_beam()
        status["position"], status["fit"], status["typical_peak"] = np.nan, _GOOD_FIT, _INITIAL_PEAK
        evidence, relocator = allocate_evidence(), build_relocator(reference)
        self._arguments = status, evidence, self._beam, allocate_beam(), relocator, reference
        # Resolving the overload once saves the type inspection of every array in every frame.
        types = numba.float32[:, ::1], *map(numba.typeof, self._arguments)
        self._track_frame = _track_frame.compile(types)  # type: ignore[attr-defined]

    def transpose(self, semitones: int) -> None:
        """Expect every pitch `semitones` higher from now on."""
        rows = self._beam.rows
        rows["shift"] = np.clip(rows["shift"] + semitones, -MAX_SHIFT, MAX_SHIFT)

    def process_frame(self, probabilities: np.ndarray) -> tuple[float, float, float]:
        """Return the position (NaN before the music), the confidence and the velocity.

        The velocity is the advance of the position over the next frame, if no onset is detected.
        """
        return self._track_frame(np.ascontiguousarray(probabilities, np.float32), *self._arguments)


@compile_kernel(error_model="numpy", _nrt=False)
def _track_frame(
    probabilities: np.ndarray,
    status_array: np.ndarray,
    evidence: Evidence,
    beam: Beam,
    preview: Beam,
    relocator: Relocator,
    reference: Reference,
) -> tuple[float, float, float]:
    status = status_array[0]
    is_established = status.playing_frames >= _ESTABLISHED_FRAMES
    update_evidence(evidence, probabilities, status.typical_peak)
    advance_beam(beam, evidence, np.int64(FINAL_LAG), reference, _BEAM_WIDTH)
    is_event = detect_event(relocator, evidence, beam.header[0].frame)
    if is_event:
        is_lost = status.confidence < _LOST_CONFIDENCE
        add_jumps(relocator, beam, evidence, reference, status.shift, is_lost, _BEAM_WIDTH)
    relocator.header[0].event_score -= prune_beam(beam, _BEAM_WIDTH, np.int64(_BEAM_SIZE))

    _copy_to_preview(beam, preview, status)
    for lag in range(FINAL_LAG - 1, -1, -1):
        prune_beam(preview, _PREVIEW_WIDTH, np.int64(_PREVIEW_SIZE))
        advance_beam(preview, evidence, lag, reference, _PREVIEW_WIDTH)
    prune_beam(preview, _PREVIEW_WIDTH, np.int64(_BEAM_SIZE))

    status.velocity = status.confidence = 0.0
    if preview.header[0].idle_score == 0:
        if not is_established:  # a false start
            status.position, status.state, status.shift, status.playing_frames = np.nan, 0, 0, 0
        return status.position, 0.0, 0.0
    index, probability = select_hypothesis(preview)
    hypothesis = preview.rows[index]
    update_position(status, hypothesis, preview.header[0].frame, reference)
    status.shift = hypothesis.shift
    status.playing_frames += beam.header[0].idle_score < _PLAYING_IDLE_SCORE
    if is_event:
        _update_fit(status, beam, evidence.onset_probabilities[FINAL_LAG], reference)
    fit = (status.fit - _POOR_FIT) / (_GOOD_FIT - _POOR_FIT)
    status.confidence = probability * min(max(fit, 0.0), 1.0)
    if is_event and is_established and status.confidence >= _LOST_CONFIDENCE:
        update_origin(relocator, hypothesis.state, hypothesis.tempo)
    return status.position, status.confidence, status.velocity


@compile_internal_kernel(_nrt=False)
def _copy_to_preview(beam: Beam, preview: Beam, status: Any) -> None:
    """Copy `beam`, with a bonus near the last output so that equal passages do not alternate."""
    source, target = beam.header[0], preview.header[0]
    target.count, target.frame, target.idle_score = source.count, source.frame, source.idle_score
    for index in range(source.count):
        preview.rows[index] = beam.rows[index]
        if status.playing_frames and abs(beam.rows[index].state - status.state) <= CLUSTER_RADIUS:
            preview.rows[index].score += _INCUMBENT_BONUS


@compile_internal_kernel(error_model="numpy", _nrt=False)
def _update_fit(status: Any, beam: Beam, event: np.ndarray, reference: Reference) -> None:
    """Update `fit` and `typical_peak` of `status` by the onset probabilities `event`."""
    peak, cosine, event_energy = 0.0, 0.0, compute_energy(event)
    for pitch in range(PITCH_COUNT):
        peak = max(peak, event[pitch])
    if status.playing_frames >= _ESTABLISHED_FRAMES:
        status.typical_peak += _PEAK_UPDATE_RATE * (peak - status.typical_peak)
    for index in range(beam.header[0].count):
        row = beam.rows[index]
        if row.score > _MIN_FIT_SCORE:
            weights, product = reference.onsets[row.state], 0.0
            for pitch in range(max(-row.shift, 0), PITCH_COUNT - max(row.shift, 0)):
                product += weights[pitch] * event[pitch + row.shift]
            cosine = max(cosine, product / math.sqrt(compute_energy(weights) * event_energy + 1e-9))
    rate = _FIT_UPDATE_RATE * min(peak / status.typical_peak, 1.0)
    status.fit += rate * (cosine - status.fit)
