"""Pairing the events of several label files."""

import math
from collections import Counter
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

import numpy as np

from alignbench.core.errors import InputError
from alignbench.core.occurrences import build_occurrences
from alignbench.io.labels.events import Event, Labels
from alignbench.io.labels.label_order import validate_label_order
from alignbench.io.labels.repeats import are_ids_with_repeats, select_primary_rows
from alignbench.io.transfer_manifest import EventRecord

_MISSING_EVENT = Event(math.nan, "", "")


class PairedEvents(NamedTuple):
    events: list[Event]
    """Each event of the piece, taken from the first file that contains it."""
    seconds: np.ndarray
    """Shape `(event_count, file_count)`: the primary occurrence, or NaN if a file has none."""
    occurrences: Mapping[int, np.ndarray] = {}
    """All occurrences of each file that repeats an event, by file index."""


class _Column(NamedTuple):
    """One file's events in time order, and their indices among the events of the piece."""

    events: list[Event]
    indices: Sequence[int]

    def select_primary_events(self, event_count: int) -> list[Event]:
        selected = [_MISSING_EVENT] * event_count
        for row in select_primary_rows(self.indices).tolist():
            selected[self.indices[row]] = self.events[row]
        return selected


def pair_events(
    files: Sequence[Labels], records: Mapping[Path, EventRecord] | None = None
) -> PairedEvents:
    """Pair events by label if every file's labels are unique, and otherwise by time order.

    Labels that are unique apart from repeated passages are paired by label if the files' sequences
    differ. A repeated label is then a further occurrence of one event.

    Args:
        files: The label files of one piece.
        records: Per file, the events that a transfer omitted or repeated; used to pair by order.

    Raises:
        InputError: The labels or the event counts are inconsistent.
    """
    file_records = [(records or {}).get(file.path, EventRecord()) for file in files]
    if all(file.has_ids for file in files):
        return _pair_by_label(files, file_records)
    if not all(
        are_ids_with_repeats([event.label for event in _sort_events(file)]) for file in files
    ):
        return _combine_columns(*_pair_by_order(files, file_records))
    with suppress(InputError):
        columns, event_count = _pair_by_order(files, file_records)
        label_by_index: dict[int, str] = {}
        if all(
            label_by_index.setdefault(index, event.label) == event.label
            for column in columns
            for event, index in zip(*column, strict=True)
        ):
            return _combine_columns(columns, event_count)
    return _pair_by_label(files, file_records)


def _combine_columns(columns: Sequence[_Column], event_count: int) -> PairedEvents:
    rows = list(
        zip(*(column.select_primary_events(event_count) for column in columns), strict=True)
    )
    return PairedEvents(
        [
            next((event for event in row if event is not _MISSING_EVENT), _MISSING_EVENT)
            for row in rows
        ],
        np.array([[event.seconds for event in row] for row in rows]),
        {
            file_index: build_occurrences(indices, [event.seconds for event in events])
            for file_index, (events, indices) in enumerate(columns)
            if len(set(indices)) < len(indices)
        },
    )


def _sort_events(file: Labels) -> list[Event]:
    """Return the events sorted by time, or in score order. Untimed events keep their index."""
    if file.score:
        return list(file.events)
    timed_events = iter(
        sorted(
            (event for event in file.events if not math.isnan(event.seconds)),
            key=lambda event: event.seconds,
        )
    )
    return [event if math.isnan(event.seconds) else next(timed_events) for event in file.events]


def _check_encodings(files: Sequence[Labels]) -> None:
    """Reject labels that may differ only because another code page was read as Windows-1252."""
    unicode_names = {name for file in files if file.encoding != "cp1252" for name in file.names}
    for file in files:
        if all(name.isascii() for name in unicode_names.difference(file.names)):
            continue
        for event in file.events:
            if not event.label.isascii() and event.label not in unicode_names:
                raise InputError(
                    f"the label {event.label!r}, read as Windows-1252, matches no label "
                    "in the Unicode files. Save the file in UTF-8.",
                    path=file.path,
                    location=event.location,
                )


def _pair_by_label(files: Sequence[Labels], records: Sequence[EventRecord]) -> PairedEvents:
    """Pair the events on the union of all labels, in the order of the file that has the most."""
    _check_encodings(files)
    longest_file, _ = max(
        zip(files, records, strict=True),
        key=lambda pair: (len(set(pair[0].names)), not pair[1].event_indices),
    )
    order = list(dict.fromkeys(event.label for event in _sort_events(longest_file)))
    for file, record in zip(files, records, strict=True):
        shared_count = len(set(file.names) & set(longest_file.names))
        if 2 * shared_count < len(set(file.names)) and not record.omitted:
            unmatched_event = next(
                event for event in file.events if event.label not in longest_file.names
            )
            raise InputError(
                f"{unmatched_event.label!r} and most other labels are "
                f"not in {longest_file.path.name}, "
                f"which begins with {longest_file.names[0]!r}. Labels are "
                "compared as text: spell them alike, or remove them to pair events by order.",
                path=file.path,
                location=unmatched_event.location,
            )
        ordered_labels = set(order)
        insertions_after: dict[str | None, list[str]] = {}
        previous_label = None
        for label in dict.fromkeys(event.label for event in _sort_events(file)):
            if label in ordered_labels:
                previous_label = label
            else:
                insertions_after.setdefault(previous_label, []).append(label)
        order = insertions_after.get(None, []) + [
            label for name in order for label in (name, *insertions_after.get(name, ()))
        ]
    if all((np.diff([event.position for event in _sort_events(file)]) > 0).all() for file in files):
        positions = {event.label: event.position for file in files for event in file.events}
        order.sort(key=positions.__getitem__)  # disjoint excerpts have no other order
    index_by_label = {label: index for index, label in enumerate(order)}
    columns = [
        _Column(events, [index_by_label[event.label] for event in events])
        for events in map(_sort_events, files)
    ]
    return _combine_columns(columns, len(order))


def _pair_by_order(
    files: Sequence[Labels], records: Sequence[EventRecord]
) -> tuple[list[_Column], int]:
    """Return the files' columns, indexed by time order and `records`, and the event count."""
    max_event_count = max(
        len(set(record.event_indices)) or len(file.events)
        for file, record in zip(files, records, strict=True)
    )
    columns, padded_columns = [], []
    for file, record in zip(files, records, strict=True):
        events, indices = _sort_events(file), record.event_indices
        if indices:
            event_count = len(set(indices)) + len(record.omitted)
            if len(indices) != len(events) or max(indices) >= event_count:
                raise InputError(
                    f"the file has {len(events)} events where the transfer wrote {len(indices)} "
                    "with repeats or in another order, so they cannot be paired. Move events "
                    "without adding or removing any, or label each event of the source uniquely.",
                    path=file.path,
                )
        else:
            # A file with `max_event_count` events has had its omitted events added by the user.
            omitted = set(record.omitted if len(events) < max_event_count else ())
            event_count = len(events) + len(omitted)
            indices = [index for index in range(event_count) if index not in omitted][: len(events)]
        columns.append(_Column(events, indices))
        padded_columns.append(columns[-1].select_primary_events(event_count))
    event_count = _validate_event_counts(files, padded_columns)
    validate_label_order(files, padded_columns)
    return columns, event_count


def _validate_event_counts(files: Sequence[Labels], columns: Sequence[list[Event]]) -> int:
    """Return the common length of `columns`, which have a placeholder for each omitted event."""
    expected_count = Counter(map(len, columns)).most_common(1)[0][0]
    reference_file, expected_events = next(
        pair for pair in zip(files, columns, strict=True) if len(pair[1]) == expected_count
    )
    id_error = _find_id_error(files)
    for file, events in zip(files, columns, strict=True):
        if (
            id_error
            and [event.label for event in events] != [event.label for event in expected_events]
            and _MISSING_EVENT not in events + expected_events
        ):
            raise id_error
        if len(events) != expected_count:
            raise InputError(
                f"the file has {len(file.events)} events where {reference_file.path.name} has "
                f"{len(reference_file.events)}, and without a unique label on each event "
                "they are paired by "
                f"order.{_describe_first_mismatch(events, expected_events)} "
                "Add or remove events, or label each uniquely.",
                path=file.path,
            )
    return expected_count


def _find_id_error(files: Sequence[Labels]) -> InputError | None:
    """Return an error for the first empty or duplicate label if over 80% of labels are unique."""
    if not all(len(set(file.names)) > max(2, 0.8 * len(file.events)) for file in files):
        return None
    file = next(file for file in files if not file.has_ids)
    event_by_label: dict[str, Event] = {}
    for event in file.events:
        if not event.label:
            return InputError(
                "the event has no label and cannot be paired.",
                path=file.path,
                location=event.location,
            )
        if (earlier_event := event_by_label.setdefault(event.label, event)) is not event:
            return InputError(
                f"the label {event.label!r} is also at "
                f"{earlier_event.location}, so the events cannot be paired. Remove or rename one.",
                path=file.path,
                location=event.location,
            )
    return None


def _describe_first_mismatch(events: Sequence[Event], expected_events: Sequence[Event]) -> str:
    """Return a sentence naming the location of the first label mismatch, or an empty string."""
    for event, expected_event in zip(events, expected_events, strict=False):
        if event.label and expected_event.label and event.label != expected_event.label:
            return f" Their labels first differ at {event.location}."
    return ""
