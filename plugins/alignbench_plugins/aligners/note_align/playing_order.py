"""The graph of a written score's repeats, and the unfolding that a path through it implies."""

from collections.abc import Sequence

import numpy as np

from alignbench import Notation
from alignbench_plugins.aligners.note_align.coarse_match import build_state_graph
from alignbench_plugins.aligners.note_align.score_states import ScoreStates
from alignbench_plugins.aligners.note_align.viterbi import StateGraph

_MIN_SEGMENT_STATES = 4


def build_repeat_graph(folded: Notation, states: ScoreStates) -> StateGraph:
    """Return the graph of `states`, for the notation `folded` that has each written bar once."""
    assert folded.written is not None
    successors = folded.written.successors
    first_states = states.find_states(folded.bars["onset_quarter"])
    last_states = np.maximum(np.r_[first_states[1:], len(states.positions)] - 1, first_states)
    jumps = [
        (last_states[bar], first_states[target])
        for bar, targets in enumerate(successors)
        for target in targets
        if target != bar + 1
    ]
    blocked_bars = [bar for bar in range(1, len(successors)) if bar not in successors[bar - 1]]
    return build_state_graph(
        len(states.positions),
        np.array(jumps, int).reshape(-1, 2),
        first_states[blocked_bars],
        last_states[list(folded.written.final_bars)],
    )


def unfold_segments(
    folded: Notation, segments: list[np.ndarray]
) -> tuple[Notation, list[np.ndarray]]:
    """Return the score as played, and `segments` on its axis.

    Each segment has rows of (position in `folded`, frame). The bars before, between and after the
    segments are listed without repeats.
    """
    assert folded.written is not None
    bar_onsets, successors = folded.bars["onset_quarter"], folded.written.successors
    order: list[int] = []
    located_rows = []
    previous_position = -np.inf
    for positions, frames in (rows.T for rows in segments):
        bars = np.searchsorted(bar_onsets, positions + 1e-6) - 1
        is_new_bar = np.r_[True, (np.diff(bars) != 0) | (np.diff(positions) <= 0)]
        played_bars = bars[is_new_bar].tolist()
        if positions[0] > previous_position:
            if order and order[-1] == played_bars[0]:
                order.pop()
            else:
                order += _list_skipped_bars(successors, order[-1] if order else -1, played_bars[0])
        bar_indices = len(order) + is_new_bar.cumsum() - 1
        located_rows.append((bar_indices, positions - bar_onsets[bars], frames))
        order += played_bars
        previous_position = positions[-1]
    if order[-1] not in folded.written.final_bars:
        order += _list_skipped_bars(successors, order[-1], len(successors))
    played = folded.written.unfold(order)
    return played, [
        np.column_stack([played.bars["onset_quarter"][bar_indices] + offsets, frames])
        for bar_indices, offsets, frames in located_rows
    ]


def select_monotonic_segments(segments: list[np.ndarray]) -> list[np.ndarray]:
    """Return the chain of `segments` with the most rows, less rows that repeat a position."""
    chains: list[list[np.ndarray]] = []
    for rows in segments:
        candidates = [[rows]]
        for chain in chains:
            new_rows = rows[rows[:, 0] > chain[-1][-1, 0]]
            if len(new_rows) >= min(_MIN_SEGMENT_STATES, len(rows)):
                candidates.insert(0, [*chain, new_rows])
        chains.append(max(candidates, key=_count_rows))
    return max(chains, key=_count_rows)


def _count_rows(chain: list[np.ndarray]) -> int:
    return sum(map(len, chain))


def _list_skipped_bars(successors: Sequence[Sequence[int]], previous: int, stop: int) -> list[int]:
    """Return the bars that lead from the bar `previous`, or -1, to `stop`, both excluded.

    No backward jump is taken, because an unplayed pass would renumber the played ones.
    """
    bars = [previous]
    while bars[-1] < stop:
        targets = successors[bars[-1]] if bars[-1] >= 0 else ()
        bars.append(max([bars[-1] + 1, *(target for target in targets if target <= stop)]))
    return bars[1:-1]
