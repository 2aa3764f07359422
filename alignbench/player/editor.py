"""The user's edits, each computed as a `Change` without modifying the state."""

import math
import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import count

import numpy as np

from alignbench.core.errors import InputError
from alignbench.io.labels import Labels
from alignbench.player.audio_store import AudioStore
from alignbench.player.realignment import realign_window
from alignbench.player.state import (
    POSITION,
    SECONDS,
    Change,
    Event,
    Label,
    Patch,
    State,
    is_in_passage,
    map_to_positions,
    map_to_seconds,
)

_MIN_SEPARATION_SECONDS = 0.005
_MAX_RESTORE_DISTANCE_SECONDS = 0.15
_MAX_EXTRAPOLATION_SECONDS = 0.5


@dataclass(frozen=True)
class Editor:
    """Each public method raises `InputError` for an edit that would contradict other labels."""

    state: State
    stores: Sequence[AudioStore]
    source_file: Labels | None

    def move_label(self, label_id: int, seconds: float) -> Change:
        """Make the label an anchor at `seconds`. In the reference, move the event itself."""
        label = self._get_label(label_id)
        self._validate_seconds(label.recording, seconds)
        if label.recording == self.state.reference:
            return self._move_event(label.event, seconds)
        change = Change()
        self._add_anchor(change, label_id, label, self.state.events[label.event].position, seconds)
        return change

    def confirm_label(self, label_id: int) -> Change:
        """Make the label an anchor at its current time."""
        label = self._get_label(label_id)
        return Change(labels={label_id: Label(label.recording, label.event, label.seconds, True)})

    def delete_label(self, label_id: int) -> Change:
        """Mark the event as omitted by one recording. In the reference, delete the event."""
        self._validate_events_editable()
        label = self._get_label(label_id)
        if label.recording != self.state.reference:
            return Change(labels={label_id: None})
        return Change({label.event: None}, dict.fromkeys(self._select_labels(label.event)))

    def rename_label(self, label_id: int, text: str) -> Change:
        """Change the text of the label's event, in every recording."""
        self._validate_events_editable()
        event_id = self._get_label(label_id).event
        if self.source_file and not any(self.source_file.names):
            raise InputError(f"{self.source_file.path.name} has no label texts, only times.")
        texts = {event.text for key, event in self.state.events.items() if key != event_id}
        if self.source_file and self.source_file.has_ids and (not text or text in texts):
            raise InputError(f"Each event needs a unique, non-empty label; got {text!r}.")
        return Change({event_id: self._set_text(self.state.events[event_id], text)})

    def add_label(self, recording: int, seconds: float) -> Change:
        """Restore the event that `recording` omits at `seconds`, or else add a new event."""
        self._validate_events_editable()
        state = self.state
        if not 0 <= recording < len(self.stores):
            raise InputError(f"There is no recording with index {recording}.")
        self._validate_seconds(recording, seconds)
        labels = [label for _, label in state.list_labels(recording)]
        if any(abs(label.seconds - seconds) < _MIN_SEPARATION_SECONDS for label in labels):
            raise InputError(f"There is already a label at {seconds:.3f} s.")
        distance, passage = min(
            (abs(seconds - np.clip(seconds, *rows[[0, -1], SECONDS])), index)
            for index, rows in enumerate(state.passages[recording])
        )
        position = float(map_to_positions(state.passages[recording][passage], seconds))
        label_ids, change = count(max(state.labels, default=-1) + 1), Change()

        nearest_id = min(
            state.events, key=lambda key: abs(state.events[key].position - position), default=None
        )
        if nearest_id is not None:
            nearest_position = state.events[nearest_id].position
            is_omitted = not any(
                label.event == nearest_id and state.find_passage(label) == passage
                for label in labels
            )
            offset = abs(nearest_position - position)
            if is_omitted and (distance > 0 or offset < _MAX_RESTORE_DISTANCE_SECONDS):
                label = Label(recording, nearest_id, seconds)
                self._add_anchor(change, next(label_ids), label, nearest_position, seconds)
                return change
            if offset < _MIN_SEPARATION_SECONDS:
                raise InputError(f"There is already an event at {seconds:.3f} s.")
        if distance > _MAX_EXTRAPOLATION_SECONDS:
            raise InputError(f"The reference has no counterpart of {seconds:.1f} s.")
        self._validate_seconds(state.reference, position)

        event_id = max(state.events, default=-1) + 1
        change.events[event_id] = self._set_text(Event(position, ""), self._create_text(position))
        change.labels[next(label_ids)] = Label(recording, event_id, seconds, True)
        for index in range(len(state.passages)):
            for rows in state.list_primary_passages(index):
                is_tapped = rows is state.passages[recording][passage]
                if not is_tapped and is_in_passage(rows, POSITION, position):
                    time = float(map_to_seconds(rows, position))
                    is_anchor = index == state.reference
                    change.labels[next(label_ids)] = Label(index, event_id, time, is_anchor)
        return change

    def _move_event(self, event_id: int, position: float) -> Change:
        self._validate_events_editable()
        state, event = self.state, self.state.events[event_id]
        for key, other in state.events.items():
            side = math.copysign(1, event.position - other.position)
            if key != event_id and side * (position - other.position) < _MIN_SEPARATION_SECONDS:
                raise InputError(f"A label of the reference cannot pass {_describe_event(other)}.")
        change = Change({event_id: replace(event, position=position)})
        for label_id, label in self._select_labels(event_id).items():
            if label.recording == state.reference:
                change.labels[label_id] = replace(label, seconds=position)
            elif label.is_anchor:
                self._add_anchor(change, label_id, label, position, label.seconds)
            else:
                rows = state.passages[label.recording][state.find_passage(label)]
                seconds = map_to_seconds(rows, position).clip(
                    0, self.stores[label.recording].duration
                )
                change.labels[label_id] = replace(label, seconds=float(seconds))
        return change

    def _add_anchor(
        self, change: Change, label_id: int, label: Label, position: float, seconds: float
    ) -> None:
        """Add to `change` the anchor, the re-aligned window, and the labels that move with it."""
        state, recording = self.state, label.recording
        passage = state.find_passage(label)
        neighbours = {
            key: other
            for key, other in state.list_labels(recording)
            if key != label_id and state.find_passage(other) == passage
        }
        anchors = []
        for other in neighbours.values():
            if other.is_anchor:
                event = state.events[other.event]
                side = math.copysign(1, position - event.position)
                if side * (seconds - other.seconds) < _MIN_SEPARATION_SECONDS:
                    raise InputError(
                        f"The label cannot pass the anchor {_describe_event(event)}. "
                        "Move or delete that anchor first."
                    )
                anchors.append((event.position, other.seconds))
        old_rows = state.passages[recording][passage]
        start, stop, new_rows = realign_window(
            old_rows,
            np.array([position, seconds]),
            np.reshape(anchors, (-1, 2)),
            [self.stores[state.reference], self.stores[recording]],
        )
        change.patches.append(Patch(recording, passage, start, stop, new_rows))
        change.labels[label_id] = Label(recording, label.event, seconds, True)
        rows = np.vstack([old_rows[:start], new_rows, old_rows[stop:]])
        low = rows[start - 1, POSITION] if start else -np.inf
        high = old_rows[stop, POSITION] if stop < len(old_rows) else np.inf
        for key, other in neighbours.items():
            other_position = state.events[other.event].position
            if not other.is_anchor and low < other_position < high:
                time = map_to_seconds(rows, other_position).clip(0, self.stores[recording].duration)
                change.labels[key] = replace(other, seconds=float(time))

    def _set_text(self, event: Event, text: str) -> Event:
        """Return `event` with `text`, and with its bar and beat if the other texts state theirs."""
        numbers = _parse_bar_and_beat(text)
        if numbers and any(
            _parse_bar_and_beat(other.text) == (other.bar, other.beat)
            for other in self.state.events.values()
        ):
            return replace(event, text=text, bar=numbers[0], beat=numbers[1])
        return replace(event, text=text)

    def _create_text(self, position: float) -> str:
        """Return the text of a new event: the preceding text, with a suffix if texts are unique."""
        if self.source_file and not any(self.source_file.names):
            return ""
        events = [event for _, event in self.state.list_events() if event.text]
        preceding = [event for event in events if event.position < position] or events[:1]
        if not preceding:
            return ""
        if self.source_file and not self.source_file.has_ids:
            return preceding[-1].text
        texts = {event.text for event in events}
        if (text := _create_beat_text(preceding[-1], events, position)) and text not in texts:
            return text
        stem = preceding[-1].text.partition("+")[0]
        return next(text for number in count(1) if (text := f"{stem}+{number}") not in texts)

    def _select_labels(self, event_id: int) -> dict[int, Label]:
        return {key: label for key, label in self.state.labels.items() if label.event == event_id}

    def _get_label(self, label_id: int) -> Label:
        if label_id not in self.state.labels:
            raise InputError(f"There is no label with the identifier {label_id}.")
        return self.state.labels[label_id]

    def _validate_seconds(self, recording: int, seconds: float) -> None:
        if not 0 <= seconds <= (duration := self.stores[recording].duration):
            raise InputError(f"{seconds:.3f} s is outside the recording of {duration:.3f} s.")

    def _validate_events_editable(self) -> None:
        if self.source_file and self.source_file.score:
            raise InputError(
                "The events of a match file are fixed by its score. "
                "Its labels can only be moved, in the recordings other than its own."
            )


def _parse_bar_and_beat(text: str) -> tuple[float, float] | None:
    match = re.fullmatch(r"(\d{1,9})[.:](\d{1,9}(?:\.\d+)?)", text)
    return (float(match[1]), float(match[2])) if match else None


def _create_beat_text(neighbour: Event, events: Sequence[Event], position: float) -> str | None:
    """Return a `BAR:BEAT` text next to that of `neighbour`; `None` if it has another form.

    The beat is the next whole one if the bar lacks it, and otherwise a fraction.
    """
    matches = [re.fullmatch(r"(\w+):(\d+(?:\.\d+)?)", event.text) for event in events]
    beats = [(match[1], float(match[2])) for match in matches if match]
    if len(beats) < len(events):
        return None
    bar, beat = beats[events.index(neighbour)]
    if position < neighbour.position:
        return f"{bar}:{beat - 1 if beat >= 2 else beat / 2:g}"
    later_beats = [other for other_bar, other in beats if other_bar == bar and other > beat]
    limit = min(later_beats, default=math.floor(max(other for _, other in beats)) + 1)
    return f"{bar}:{whole if (whole := math.floor(beat) + 1) < limit else (beat + limit) / 2:g}"


def _describe_event(event: Event) -> str:
    return repr(event.text) if event.text else f"at {event.position:.3f} s of the reference"
