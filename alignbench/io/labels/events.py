"""The format-independent content of a label file."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from alignbench.core.corpus import Score
from alignbench.io.label_options import LabelOptions

MAX_OVERRUN_SECONDS = 1.0
"""The furthest that a label may lie outside its recording."""


class Event(NamedTuple):
    seconds: float
    """NaN for a spreadsheet row whose time is empty: the recording lacks that event."""
    label: str
    location: str
    """The event's location in its file, for messages, such as `line 12`."""
    bar: float = math.nan
    beat: float = math.nan
    """The one-based beat within the bar."""
    position: float = math.nan
    """Beats from the start of the score."""


class EventColumns(NamedTuple):
    """The times and labels of events. Most callers need no more, so rows are built on demand."""

    seconds: np.ndarray
    names: list[str]
    build_rows: Callable[[], list[Event]]

    @classmethod
    def from_rows(cls, events: list[Event]) -> EventColumns:
        seconds = np.array([event.seconds for event in events], float)
        return cls(seconds, [event.label for event in events], lambda: events)


class MappedSpan(NamedTuple):
    """One row of a rewritten file."""

    source_index: int
    """The index of the source row whose other cells it copies."""
    start_seconds: float
    end_seconds: float


class Warp(NamedTuple):
    """A mapping from times in a source recording to times in a target recording.

    Both functions map shape `(n,)` to `(n,)`, or to `(segment_count, n)` for several segments.
    """

    map_starts: Callable[[np.ndarray], np.ndarray]
    """Maps start times in seconds; NaN where the target recording has no counterpart."""
    map_ends: Callable[[np.ndarray], np.ndarray]
    """Maps the end times of regions, clipped to the end of the matching segment."""
    duration_seconds: float
    """The duration of the target recording in seconds."""
    sample_rate: int | None = None
    """The target recording's sample rate, for formats that count frames."""

    def map_rows(self, starts: ArrayLike, ends: ArrayLike) -> list[MappedSpan]:
        """Return one row per counterpart of each region, with `end >= start`.

        The rows are in source order for one segment, and in target time order for several. Empty
        regions stay empty.
        """
        source_starts, source_ends = np.array(starts, dtype=float), np.array(ends, dtype=float)
        target_starts = np.atleast_2d(self.map_starts(source_starts))
        target_ends = np.fmax(
            target_starts,
            np.where(source_ends > source_starts, self.map_ends(source_ends), target_starts),
        )
        is_mapped = ~np.isnan(target_starts)
        columns = np.nonzero(is_mapped)[1], target_starts[is_mapped], target_ends[is_mapped]
        spans = list(map(MappedSpan, *(column.tolist() for column in columns), strict=True))
        if len(target_starts) > 1:
            spans.sort(key=lambda span: span.start_seconds)
        return spans


@dataclass(frozen=True, kw_only=True, eq=False)
class Labels:
    """The events of one file, in the file's order."""

    path: Path
    format: str
    columns: EventColumns
    rewrite_times: Callable[[Warp], str]
    """Returns the file's text with times mapped by a `Warp`, and other content unchanged."""
    validate_rewritable: Callable[[], None] = lambda: None
    """Raises `InputError` if `rewrite_times` would, because a column's role is unknown."""
    options: LabelOptions = field(default_factory=LabelOptions)
    """The options with which the file was read."""
    column_roles: str | None = None
    """For a table without a header, the `--time-columns` that reproduces its column roles."""
    time_unit: str | None = None
    """For a table without a header, the `--time-unit` if it is milliseconds."""
    encoding: str = "utf-8"
    """The codec for the text that `rewrite_times` returns."""
    are_notes: bool = False
    """Whether the events are notes or chords, which unlike taps may coincide."""
    onset_seconds: np.ndarray | None = None
    """The onset of each performed note, if the format distinguishes notes from events."""
    score: Score | None = None
    """The file's score, if any; `events` is then in score order."""

    @cached_property
    def events(self) -> Sequence[Event]:
        return self.columns.build_rows()

    @property
    def seconds(self) -> np.ndarray:
        return self.columns.seconds

    @property
    def names(self) -> list[str]:
        return self.columns.names

    @property
    def has_ids(self) -> bool:
        """Whether every event has a non-empty, unique label."""
        return all(self.names) and len(set(self.names)) == len(self.names)
