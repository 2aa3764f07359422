"""The best path of frames through a graph of score states, with free start, end and cuts."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from alignbench_plugins.numerics.jit import compile_kernel

FORBIDDEN = 1e9
"""The cost of a transition that does not exist."""
_BLOCK_FRAMES = 64
_MAX_STORED_CELLS = 150_000_000
"""Back pointers take a byte per cell. Beyond this count they are recomputed from checkpoints."""
_STAY, _STEP, _DOUBLE_STEP, _ENTER, _SKIP, _FIRST_JUMP = range(6)
_MAX_SKIPPED_STATES = 100

type RewardFunction = Callable[[int, int], tuple[np.ndarray, np.ndarray]]
"""Maps a start and a stop frame to the `(frames, states)` float32 rewards of entering a state and
of being in it."""


@dataclass(frozen=True, eq=False)
class StateGraph:
    step_costs: np.ndarray
    """For each state, the cost of entering it from the preceding state."""
    start_costs: np.ndarray
    end_costs: np.ndarray
    """The costs of starting and of ending a segment in each state."""
    jumps: np.ndarray
    """Rows of (source, target): further transitions, sorted by target."""
    jump_cost: float
    double_step_cost: float
    """The additional cost of entering two consecutive states in one frame."""
    cut_cost: float
    """The cost of each segment after the first."""
    skip_cost: float = FORBIDDEN
    """Replaces `cut_cost` within `_MAX_SKIPPED_STATES` after the best earlier segment's end."""


def find_best_path(
    graph: StateGraph, compute_rewards: RewardFunction, frame_count: int
) -> tuple[list[np.ndarray], float]:
    """Return the best path's segments and its total reward. Frames outside segments score 0.

    A segment has a row of (state, frame) for each state that it enters, and a last row with its
    last state and frame.
    """
    state_count = len(graph.step_costs)
    chunk_frames = max(_MAX_STORED_CELLS // state_count, 1)
    pointers = np.empty((min(chunk_frames, frame_count), state_count), np.uint8)
    # Per frame, the best path that has ended before it: its reward, last state and last frame.
    exits = np.full((frame_count + 1, 3), -np.inf)
    costs = np.array([graph.step_costs, graph.start_costs, graph.end_costs], np.float32)
    scalar_costs = np.array(
        [graph.jump_cost, graph.double_step_cost, graph.cut_cost, graph.skip_cost], np.float32
    )
    first_jumps = np.searchsorted(graph.jumps[:, 1], np.arange(state_count))
    jump_ranks = np.arange(len(graph.jumps)) - first_jumps[graph.jumps[:, 1]]
    jumps = np.column_stack([graph.jumps, _FIRST_JUMP + jump_ranks]).astype(np.int64)
    jumps = jumps[jumps[:, 2] <= np.iinfo(np.uint8).max]

    def advance_chunk(chunk_start: int, scores: np.ndarray) -> np.ndarray:
        scores, chunk_stop = scores.copy(), min(chunk_start + chunk_frames, frame_count)
        for start in range(chunk_start, chunk_stop, _BLOCK_FRAMES):
            _advance_scores(
                scores,
                *compute_rewards(start, min(start + _BLOCK_FRAMES, chunk_stop)),
                costs,
                jumps,
                scalar_costs,
                start,
                pointers[start - chunk_start :],
                exits,
            )
        return scores

    checkpoints = [np.full(state_count + 2, -FORBIDDEN, np.float32)]
    for chunk_start in range(0, frame_count, chunk_frames):
        checkpoints.append(advance_chunk(chunk_start, checkpoints[-1]))

    segments: list[np.ndarray] = []
    loaded_chunk, exit_row = len(checkpoints) - 2, exits[-1].copy()
    pointer = _SKIP
    while pointer == _SKIP or exit_row[0] > graph.cut_cost:
        state, frame = int(exit_row[1]), int(exit_row[2])
        rows, pointer = [(state, frame)], _STAY
        while pointer not in (_ENTER, _SKIP):
            if frame // chunk_frames != loaded_chunk:
                loaded_chunk = frame // chunk_frames
                advance_chunk(loaded_chunk * chunk_frames, checkpoints[loaded_chunk])
            pointer = pointers.item(frame % chunk_frames, state)
            if pointer != _STAY:
                rows.append((state, frame))
            if pointer == _DOUBLE_STEP:
                rows.append((state - 1, frame))
            if pointer >= _FIRST_JUMP:
                state = int(graph.jumps[first_jumps[state] + pointer - _FIRST_JUMP, 0])
            elif pointer < _ENTER:
                state -= pointer
            frame -= 1
        segments.insert(0, np.array(rows[::-1]))
        exit_row = exits[frame + 1].copy()
    return segments, float(exits[-1, 0])


@compile_kernel(nogil=True, fastmath={"nnan", "nsz", "reassoc"})
def _advance_scores(
    scores: np.ndarray,
    entry_rewards: np.ndarray,
    stay_rewards: np.ndarray,
    costs: np.ndarray,
    jumps: np.ndarray,
    scalar_costs: np.ndarray,
    first_frame: int,
    pointers: np.ndarray,
    exits: np.ndarray,
) -> None:
    """Advance `scores`, which has two unreachable states prepended, by one block of frames."""
    jump_cost, double_step_cost, cut_cost, skip_cost = scalar_costs
    step_costs, start_costs, end_costs = costs[0], costs[1], costs[2]
    count = len(step_costs)
    updated, step_gains = np.empty(count, np.float32), np.zeros(count + 1, np.float32)
    for row in range(len(entry_rewards)):
        frame, entry, stay, codes = (
            first_frame + row,
            entry_rewards[row],
            stay_rewards[row],
            pointers[row],
        )
        outside = np.float32(max(exits[frame, 0] - cut_cost, 0.0))
        for state in range(count):
            step_gains[state + 1] = entry[state] - step_costs[state]
        for state in range(count):
            best, code = scores[state + 2], np.uint8(_STAY)
            step = scores[state + 1] + step_gains[state + 1]
            double = scores[state] + step_gains[state] + step_gains[state + 1] - double_step_cost
            enter = outside + entry[state] - start_costs[state]
            code, best = np.uint8(_STEP) if step > best else code, max(step, best)
            code, best = np.uint8(_DOUBLE_STEP) if double > best else code, max(double, best)
            code, best = np.uint8(_ENTER) if enter > best else code, max(enter, best)
            updated[state], codes[state] = best, code
        if exits[frame, 0] > 0:
            first = int(exits[frame, 1]) + 2
            for state in range(first, min(first + _MAX_SKIPPED_STATES, count)):
                skip = exits[frame, 0] - skip_cost + entry[state] - start_costs[state]
                if skip > updated[state]:
                    updated[state], codes[state] = skip, _SKIP
        for index in range(len(jumps)):
            source, target = jumps[index, 0], jumps[index, 1]
            jump = scores[source + 2] + entry[target] - jump_cost
            if jump > updated[target]:
                updated[target], codes[target] = jump, jumps[index, 2]
        for state in range(count):
            score = updated[state] + stay[state]
            scores[state + 2], updated[state] = score, score - end_costs[state]
        for column in range(3):  # a slice assignment takes Numba seconds to compile
            exits[frame + 1, column] = exits[frame, column]
        threshold, improved_count = np.float32(exits[frame, 0]), 0
        for state in range(count):
            improved_count += updated[state] > threshold
        if improved_count:
            best_exit, best_state = threshold, 0
            for state in range(count):
                if updated[state] > best_exit:
                    best_exit, best_state = updated[state], state
            exits[frame + 1, 0], exits[frame + 1, 1] = best_exit, best_state
            exits[frame + 1, 2] = frame
