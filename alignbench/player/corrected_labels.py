"""The reference's label file with the user's corrections, in that file's own format."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from itertools import product
from pathlib import Path

import numpy as np

from alignbench.core.errors import InputError
from alignbench.io.label_options import LabelOptions
from alignbench.io.labels import Labels, Warp
from alignbench.io.labels.reader import parse_labels
from alignbench.player.label_texts import replace_label_texts
from alignbench.player.state import Event

_TOLERANCE_SECONDS = 0.002  # some formats round to milliseconds


def write_corrected_labels(
    source: Labels | None, events: Sequence[Event], duration_seconds: float, path: Path
) -> Labels:
    """Write `source`, changed to hold `events`, to `path`, and return the result as read back.

    Without a `source`, the file is a table of times and labels.

    Raises:
        InputError: The format of `source` cannot hold `events`.
    """
    if source is None:
        rows = (f"{e.position:.6f}\t{e.text or index + 1}\n" for index, e in enumerate(events))
        path.write_text(text := "time\tlabel\n" + "".join(rows), "utf-8")
        return parse_labels(path, text, LabelOptions())
    if list(events) == list_file_events(source):
        source.path.copy(path)
        return replace(source, path=path)

    text = source.rewrite_times(_build_warp(source, events, duration_seconds))
    positions = np.array([event.position for event in events])
    # New values may fit another layout; the source's column roles are then recorded.
    fixed_options = LabelOptions(time_columns=source.column_roles, time_unit=source.time_unit)
    for options, counts_from_end in product(
        (source.options, fixed_options.merge_defaults(source.options)), (True, False)
    ):
        with suppress(InputError):
            labels = parse_labels(source.path, text, options)
            indices = find_nearest_indices(positions, np.nan_to_num(labels.seconds))
            new_texts = [events[index].text for index in indices]
            renamed = replace_label_texts(text, labels, new_texts, counts_from_end)
            result = parse_labels(source.path, renamed, options)
            if result.column_roles == source.column_roles and _has_events(result, events):
                break
    else:
        raise InputError(
            "the corrected file does not read back with the added or renamed labels, so nothing "
            "was saved. Give them texts like those of the other labels.",
            path=source.path,
        )
    try:
        path.write_bytes(renamed.encode(source.encoding))
    except UnicodeEncodeError as error:
        raise InputError(
            f"the encoding {source.encoding} lacks {error.object[error.start]!r}. "
            "Rename the label.",
            path=source.path,
        ) from None
    return replace(result, path=path, encoding=source.encoding, options=options)


def _has_events(file: Labels, events: Sequence[Event]) -> bool:
    actual = list_file_events(file)
    return len(actual) == len(events) and all(
        first.text == second.text and abs(first.position - second.position) < _TOLERANCE_SECONDS
        for first, second in zip(actual, events, strict=True)
    )


def list_file_events(file: Labels) -> list[Event]:
    """Return one event per distinct time of `file`, in time order."""
    events = {
        seconds: Event(seconds, text, seconds, *(None if np.isnan(x) else x for x in numbers))
        for seconds, text, _, *numbers in reversed(file.events)
        if not np.isnan(seconds)
    }
    return [events[seconds] for seconds in sorted(events)]


def find_nearest_indices(sorted_values: np.ndarray, queries: np.ndarray) -> np.ndarray:
    """Return the index of the nearest of `sorted_values` for each of `queries`."""
    return np.searchsorted((sorted_values[1:] + sorted_values[:-1]) / 2, queries)


def _build_warp(source: Labels, events: Sequence[Event], duration_seconds: float) -> Warp:
    """Return a warp that moves and deletes rows, and copies the preceding row for a new event."""
    file_events = list_file_events(source)
    file_seconds = np.array([event.position for event in file_events])
    positions = {event.file_seconds: event.position for event in events}
    new_seconds = np.array([positions.get(event.position, np.nan) for event in file_events])
    added = np.array([event.position for event in events if event.file_seconds is None])
    with_text = [event.position for event in file_events if event.text]
    templates = np.array(with_text) if with_text else file_seconds
    templates = templates[np.maximum(np.searchsorted(templates, added) - 1, 0)]

    def map_times(seconds: np.ndarray) -> np.ndarray:
        nearest = find_nearest_indices(file_seconds, seconds)
        is_event = np.abs(file_seconds[nearest] - seconds) < 1e-6
        return np.where(is_event, new_seconds[nearest], seconds)

    def map_starts(seconds: np.ndarray) -> np.ndarray:
        mapped = np.full((1 + len(added), len(seconds)), np.nan)
        mapped[0] = map_times(seconds)
        if np.isin(file_seconds.round(6), seconds.round(6)).all():  # the tier of the events
            columns = [np.nanargmin(np.abs(seconds - template)) for template in templates]
            mapped[1 + np.arange(len(added)), columns] = added
        return mapped

    def map_ends(seconds: np.ndarray) -> np.ndarray:
        mapped = map_times(seconds)
        return np.where(np.isnan(mapped), seconds, mapped)

    return Warp(map_starts, map_ends, duration_seconds)
