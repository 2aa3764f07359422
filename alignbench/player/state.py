"""The editable content of a view, and the changes that build and modify it.

A *position* is a time on the common timeline, which is the reference recording's clock. `Change` is
the format of the initial content, of the journal and of the messages to the page.
"""

from dataclasses import dataclass, field
from typing import Annotated

import numpy as np
from pydantic import GetPydanticSchema, PlainSerializer
from pydantic_core import core_schema

POSITION, SECONDS, CONFIDENCE = range(3)
"""The columns of a passage: a monotonic, gapless map from positions to one recording's seconds."""

_Rows = Annotated[
    np.ndarray,
    GetPydanticSchema(
        lambda _, handler: core_schema.no_info_after_validator_function(
            lambda rows: np.reshape(rows, (-1, 3)), handler(list[list[float]])
        )
    ),
    PlainSerializer(np.ndarray.tolist, list),
]


@dataclass(frozen=True)
class Event:
    position: float
    text: str
    file_seconds: float | None = None
    """The event's position according to the label file or score; `None` if the user added it."""
    bar: float | None = None
    beat: float | None = None
    score_beats: float | None = None
    """Beats from the start of the score, with repeats unfolded."""


@dataclass(frozen=True)
class Label:
    """One occurrence of an event in a recording."""

    recording: int
    event: int
    seconds: float
    is_anchor: bool = False
    """Whether the user gave or confirmed `seconds`. Re-alignment never moves an anchor."""
    review_score: float = 0
    review_reason: str = ""


@dataclass(frozen=True)
class Patch:
    """Replaces the rows `start:stop` of a passage. The next unused `passage` index appends one."""

    recording: int
    passage: int
    start: int
    stop: int
    rows: _Rows


@dataclass(frozen=True)
class Change:
    """New values by identifier, with `None` for a deletion, and patches to apply in order."""

    events: dict[int, Event | None] = field(default_factory=dict)
    labels: dict[int, Label | None] = field(default_factory=dict)
    patches: list[Patch] = field(default_factory=list)


class State:
    def __init__(self, recording_count: int, reference: int) -> None:
        self.reference = reference
        self.events: dict[int, Event] = {}
        self.labels: dict[int, Label] = {}
        self.passages: list[list[np.ndarray]] = [[] for _ in range(recording_count)]
        """By recording. Of passages with the same seconds, the first is the primary one."""

    def apply_change(self, change: Change) -> Change:
        """Apply `change` and return its inverse."""
        inverse_patches = []
        for patch in change.patches:
            passages = self.passages[patch.recording]
            if patch.passage == len(passages):
                passages.append(np.empty((0, 3)))
            rows = passages[patch.passage]
            passages[patch.passage] = np.vstack(
                [rows[: patch.start], patch.rows, rows[patch.stop :]]
            )
            stop, old_rows = patch.start + len(patch.rows), rows[patch.start : patch.stop].copy()
            inverse_patches.append(
                Patch(patch.recording, patch.passage, patch.start, stop, old_rows)
            )
        return Change(
            _update_items(self.events, change.events),
            _update_items(self.labels, change.labels),
            inverse_patches[::-1],
        )

    def create_snapshot(self) -> Change:
        """Return the change that builds this state from an empty one."""
        patches = [
            Patch(recording, index, 0, 0, rows)
            for recording, passages in enumerate(self.passages)
            for index, rows in enumerate(passages)
        ]
        return Change({**self.events}, {**self.labels}, patches)

    def list_events(self) -> list[tuple[int, Event]]:
        """Return the events with their identifiers, by position."""
        return sorted(self.events.items(), key=lambda item: item[1].position)

    def list_labels(self, recording: int) -> list[tuple[int, Label]]:
        """Return the labels of `recording` with their identifiers, by time."""
        items = (item for item in self.labels.items() if item[1].recording == recording)
        return sorted(items, key=lambda item: item[1].seconds)

    def list_primary_passages(self, recording: int) -> list[np.ndarray]:
        """Return the passages of `recording`, without those that reuse an earlier one's seconds."""
        passages = self.passages[recording]
        return [
            rows
            for index, rows in enumerate(passages)
            if not any(
                is_in_passage(other, SECONDS, rows[[0, -1], SECONDS].mean())
                for other in passages[:index]
            )
        ]

    def find_passage(self, label: Label) -> int:
        """Return the index of the passage that is nearest to `label` at its event's position."""
        position, passages = self.events[label.event].position, self.passages[label.recording]
        if len(passages) == 1:
            return 0
        distances = [
            abs(position - np.clip(position, *rows[[0, -1], POSITION]))
            + abs(label.seconds - map_to_seconds(rows, position))
            for rows in passages
        ]
        return distances.index(min(distances))


def map_to_seconds(rows: np.ndarray, positions: np.ndarray | float) -> np.ndarray:
    """Map `positions` through the passage `rows`, with slope 1 beyond its ends."""
    return _extrapolate(positions, rows[:, POSITION], rows[:, SECONDS])


def map_to_positions(rows: np.ndarray, seconds: np.ndarray | float) -> np.ndarray:
    """Invert `map_to_seconds`."""
    return _extrapolate(seconds, rows[:, SECONDS], rows[:, POSITION])


def is_in_passage(rows: np.ndarray, column: int, values: np.ndarray | float) -> np.ndarray:
    return (rows[0, column] <= values) & (values <= rows[-1, column])


def _extrapolate(values: np.ndarray | float, source: np.ndarray, target: np.ndarray) -> np.ndarray:
    return np.interp(values, source, target) + (values - np.clip(values, source[0], source[-1]))


def _update_items[T](items: dict[int, T], values: dict[int, T | None]) -> dict[int, T | None]:
    """Set or delete `values` in `items`, and return the previous values."""
    previous = {key: items.pop(key, None) for key in values}
    items.update({key: value for key, value in values.items() if value is not None})
    return previous
