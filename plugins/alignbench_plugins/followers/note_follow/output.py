"""The reported state and position, from the weights of a beam's hypotheses."""

import math
from typing import Any

from alignbench_plugins.followers.note_follow.hypotheses import Beam
from alignbench_plugins.followers.note_follow.reference import Reference
from alignbench_plugins.numerics.jit import compile_internal_kernel

CLUSTER_RADIUS = 6
"""Hypotheses within this many states of each other agree on the passage."""

_REACHED_FRACTION = 0.55
_NEW_ONSET_WEIGHT = 0.62
"""The factor on the weight of an onset in the latest frame, which later audio may refute."""
_SETTLED_FRAMES = 3.0
"""The age of an onset at which that factor has risen to 1."""
_HOLD_FRAMES = 10
"""For how long a small step backwards is suppressed."""


@compile_internal_kernel(error_model="numpy", _nrt=False)
def select_hypothesis(beam: Beam) -> tuple[int, float]:
    """Return the row to report, and the fraction of the weight within two states of the best."""
    header, rows = beam.header[0], beam.rows
    best = 0
    for index in range(header.count):
        if rows[index].score > rows[best].score:
            best = index
    centre = state = rows[best].state
    total, cluster_weight, near_weight = math.exp(header.idle_score), 0.0, 0.0
    for index in range(header.count):
        weight, distance = math.exp(rows[index].score), abs(rows[index].state - centre)
        total += weight
        near_weight += weight * (distance <= 2)
        if distance <= CLUSTER_RADIUS:
            cluster_weight += weight
            state = min(state, rows[index].state)
    threshold = _REACHED_FRACTION * cluster_weight
    while _compute_reached_weight(beam, state + 1, centre + CLUSTER_RADIUS) >= threshold:
        state += 1
    for index in range(header.count):
        key = abs(rows[index].state - state), -rows[index].score
        if key < (abs(rows[best].state - state), -rows[best].score):
            best = index
    return best, near_weight / total


@compile_internal_kernel(error_model="numpy", _nrt=False)
def _compute_reached_weight(beam: Beam, state: int, last_state: int) -> float:
    """Return the weight from `state` to `last_state`, with recent onsets of `state` discounted."""
    header, total = beam.header[0], 0.0
    for index in range(header.count):
        row = beam.rows[index]
        if state <= row.state <= last_state:
            recency = max(1 - (header.frame - row.frame) / _SETTLED_FRAMES, 0.0)
            discount = (1 - _NEW_ONSET_WEIGHT) * recency * (row.state == state)
            total += (1 - discount) * math.exp(row.score)
    return total


@compile_internal_kernel(_nrt=False)
def update_position(status: Any, hypothesis: Any, frame: int, reference: Reference) -> None:
    """Set the `position`, `velocity` and `state` of `status` to those of `hypothesis`."""
    state, velocity = hypothesis.state, math.exp(-hypothesis.tempo)
    progress, span = (frame - hypothesis.frame + 0.5) * velocity, reference.spans[state]
    position = reference.positions[state] + min(progress, span)
    if position < status.position:
        status.held_frames += 1
        is_brief = status.held_frames <= _HOLD_FRAMES and status.state - state <= 2
        if state == status.state or is_brief:
            return
    status.position, status.state, status.held_frames = position, state, 0
    status.velocity = min(velocity, max(span - progress, 0.0))
