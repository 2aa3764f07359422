"""Deriving score positions from the bars and beats in labels."""

from collections.abc import Sequence

import numpy as np

from alignbench.core.corpus import Score
from alignbench.io.labels.bar_lengths import compute_bar_lengths, count_beats
from alignbench.io.labels.events import Event


def build_score(events: Sequence[Event]) -> Score | None:
    """Return the score positions of `events` and bar lines; `None` if they are undefined."""
    bar, beat, position = np.array([(event.bar, event.beat, event.position) for event in events]).T
    seconds = np.array([event.seconds for event in events])
    has_bar, has_beat, has_position = (
        not np.isnan(values).any() for values in (bar, beat, position)
    )
    if has_bar:
        is_bar_start = np.r_[True, np.diff(np.floor(bar)) != 0]
        if has_position:
            bar_beats = position[is_bar_start] - (beat[is_bar_start] - 1 if has_beat else 0)
        elif has_beat:
            bar_lengths = compute_bar_lengths(beat, seconds, is_bar_start)
            bar_beats = np.cumsum(bar_lengths) - bar_lengths
            position = bar_beats[np.cumsum(is_bar_start) - 1] + beat - 1
        elif (bar % 1).any():
            position, bar_beats = bar, np.floor(bar[is_bar_start])
        else:
            position, bar_beats = count_beats(seconds, is_bar_start)
    elif has_position:
        bar_beats = position[beat == 1]
    else:
        position, bar_beats = count_beats(seconds, beat == 1)
    bar_beats = bar_beats[np.diff(bar_beats, prepend=np.nan) != 0]  # a bar that a repeat divides
    if len(bar_beats) < 2 or (np.diff(bar_beats) <= 0).any() or (np.diff(position) < 0).any():
        return None
    return Score(event_beats=position, bar_beats=bar_beats)


def compute_bar_seconds(score: Score, event_seconds: np.ndarray) -> np.ndarray:
    """Return the time of the event on each bar line, NaN where there is none."""
    last_index = len(score.event_beats) - 1
    event_indices = np.minimum(
        np.searchsorted(score.event_beats, score.bar_beats - 1e-6), last_index
    )
    is_on_bar_line = np.abs(score.event_beats[event_indices] - score.bar_beats) < 1e-6
    return np.where(is_on_bar_line, event_seconds[event_indices], np.nan)
