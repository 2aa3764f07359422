"""The axis of the page's curves: bars or, if none are known, labels or intervals of time."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from alignbench.curves.bar_grid import BarGrid, build_bar_grid, locate_bars
from alignbench.io.labels import Event as FileEvent
from alignbench.io.labels import Labels
from alignbench.player.inputs import AlignedInputs
from alignbench.player.score import AlignedScore
from alignbench.player.state import POSITION, State, map_to_seconds

_INTERVAL_SECONDS = 2.0
_EDGE_TOLERANCE_SECONDS = 0.16


@dataclass(frozen=True)
class BarAxis:
    grid: BarGrid
    positions: np.ndarray
    """Of each event of `grid`."""
    event_ids: Sequence[int] | None
    """The state's event for each event of `grid`; `None` if those have no labels."""
    unit: str
    tempo_title: str
    are_notes: bool = False

    def list_bar_starts(self) -> list[float]:
        """Return the position of each bar."""
        return self.positions[np.unique(self.grid.bar_indices, return_index=True)[1]].tolist()

    def locate_bars(self, state: State, recording: int) -> np.ndarray:
        """Return the result of `curves.bar_grid.locate_bars` for `recording`."""
        if self.event_ids is None:
            return self._map_bars(state.list_primary_passages(recording))
        indices = {event_id: index for index, event_id in enumerate(self.event_ids)}
        labels = [label for _, label in state.list_labels(recording) if label.event in indices]
        return locate_bars(
            self.grid,
            np.array([indices[label.event] for label in labels], int),
            np.array([label.seconds for label in labels]),
            are_notes=self.are_notes,
        )

    def _map_bars(self, passages: list[np.ndarray]) -> np.ndarray:
        """Return each bar's interval from the first of `passages` that has the most of it."""
        intervals = np.full((3, len(self.grid.names)), np.nan)
        for rows in passages:
            distances = self.positions - self.positions.clip(*rows[[0, -1], POSITION])
            indices = np.flatnonzero(np.abs(distances) <= _EDGE_TOLERANCE_SECONDS)
            seconds = map_to_seconds(rows, self.positions[indices])
            located = locate_bars(self.grid, indices, seconds, are_notes=False)
            is_longer = located[2] > np.nan_to_num(intervals[2]) + 1e-6
            intervals[:, is_longer] = located[:, is_longer]
        return intervals


def build_bar_axis(state: State, inputs: AlignedInputs) -> BarAxis:
    """Return the bars that the labels number, or else the score's, or else the labels' own."""
    file, score = inputs.source_file, inputs.score
    events = _convert_events(state)
    numbered_events = {key: event for key, event in events.items() if np.isfinite(event.bar)}
    if len(numbered_events) > 1:
        return _build_label_axis(numbered_events, file)
    if score and len(score.played_beats) > 1:
        return _build_score_axis(state, score, has_beat_labels=file is None)
    if len(events) > 1:
        return _build_label_axis(events, file)
    return _build_time_axis(inputs.stores[state.reference].duration)


def _convert_events(state: State) -> dict[int, FileEvent]:
    """Return the events by identifier, in time order."""
    return {
        key: FileEvent(
            event.position,
            event.text,
            "",
            bar=np.nan if event.bar is None else event.bar,
            beat=np.nan if event.beat is None else event.beat,
            position=np.nan if event.score_beats is None else event.score_beats,
        )
        for key, event in state.list_events()
    }


def _build_label_axis(events: Mapping[int, FileEvent], file: Labels | None) -> BarAxis:
    grid = build_bar_grid(list(events.values()), file.score if file else None)
    return BarAxis(
        grid,
        np.array([event.seconds for event in events.values()]),
        list(events),
        grid.axis_unit,
        f"{grid.tempo_unit.capitalize()}s a minute",
        are_notes=bool(file and file.are_notes),
    )


def _build_score_axis(state: State, score: AlignedScore, *, has_beat_labels: bool) -> BarAxis:
    """Return the played bars. If the beats are the labels, the bars follow their corrections."""
    beats, positions = list(score.played_beats.values()), list(score.played_beats)
    event_ids = None
    if has_beat_labels:
        keys = {event.score_beats: key for key, event in state.events.items()}
        event_ids = [keys.get(beat.played_beats, -1) for beat in beats]
        positions = [
            state.events[key].position if key >= 0 else position
            for key, position in zip(event_ids, positions, strict=True)
        ]
    events = [
        FileEvent(np.nan, "", "", beat.written_index, beat.number, beat.played_beats)
        for beat in beats
    ]
    played_steps, written_steps = np.diff(
        [(beat.played_beats, beat.written_beats) for beat in beats], axis=0
    ).T
    is_jump = (played_steps > 1 + 1e-3) | (np.abs(played_steps - written_steps) > 1e-3)
    grid = build_bar_grid(events, is_jump=is_jump)
    names = [beats[row].bar_number for row in np.unique(grid.bar_indices, return_index=True)[1]]
    return BarAxis(
        grid._replace(names=names), np.array(positions), event_ids, "bar", "Beats a minute"
    )


def _build_time_axis(duration: float) -> BarAxis:
    starts = np.arange(0, duration, _INTERVAL_SECONDS)
    positions = np.r_[starts, duration]
    grid = BarGrid(
        names=[f"{start // 60:.0f}:{start % 60:02.0f}" for start in starts],
        bar_indices=np.minimum(np.arange(len(positions)), len(starts) - 1),
        step_lengths=np.diff(positions) * 100 / 60,
        axis_unit="label",
        tempo_unit="label",
    )
    title = "Tempo in per cent of the reference's"
    return BarAxis(grid, positions, None, "time in the reference", title)
