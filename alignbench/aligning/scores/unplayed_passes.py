"""Removal of the passes of a repeat in which no note was played."""

from dataclasses import replace

import numpy as np

from alignbench.core.alignment import Alignment
from alignbench.core.score_alignment import ScoreAlignment
from alignbench.dsp import find_runs


def remove_unplayed_passes(performance: ScoreAlignment) -> ScoreAlignment:
    """Return `performance` in the unfolding that skips each repeat which it does not play.

    An entrant that returns a map, such as a pairwise one, is bound to the default unfolding. It
    describes a performance without repeats as an excerpt that starts in pass 2.
    """
    old, alignment = performance.notation, performance.alignment
    if old.written is None:
        return performance
    order = old.bars["written_index"]
    is_played = np.zeros(len(order), bool)
    is_played[old.notes["bar_index"][np.isfinite(performance.onset_seconds)]] = True
    is_retained = np.ones(len(order), bool)
    for start, stop in find_runs(~is_played).tolist():
        if start and len(rows := np.flatnonzero(order[start:stop] == order[start - 1])):
            is_retained[start : start + rows[-1] + 1] = False
        elif stop < len(order) and len(rows := np.flatnonzero(order[start:stop] == order[stop])):
            is_retained[start + rows[0] : stop] = False
    if is_retained.all():
        return performance

    new, old_bar_indices = old.written.unfold(order[is_retained]), np.flatnonzero(is_retained)
    row_by_key = {key: row for row, key in enumerate(old.notes[["bar_index", "id"]].tolist())}
    keys = zip(
        old_bar_indices[new.notes["bar_index"]].tolist(), new.notes["id"].tolist(), strict=True
    )
    note_rows = [row_by_key.get(key, -1) for key in keys]  # -1 for a note that was tied before

    positions = np.fmax.accumulate(np.nan_to_num(alignment.seconds[:, 0]))
    row_bars = np.maximum(np.searchsorted(old.bars["onset_quarter"], positions + 1e-6) - 1, 0)
    shifts = np.cumsum(old.bars["duration_quarter"] * ~is_retained)[row_bars]
    times = np.column_stack([(alignment.seconds[:, 0] - shifts).round(9), alignment.seconds[:, 1]])
    is_row_retained = is_retained[row_bars]
    return replace(
        performance,
        notation=new,
        onset_seconds=np.append(performance.onset_seconds, np.nan)[note_rows],
        confidence=None
        if performance.confidence is None
        else np.append(performance.confidence, 0)[note_rows],
        alignment=Alignment(
            times[is_row_retained],
            None if alignment.confidence is None else alignment.confidence[is_row_retained],
        ),
    )
