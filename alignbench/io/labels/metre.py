"""Building events, with the bar and beat numbers that their label text implies."""

import math
import re
from collections import Counter
from collections.abc import Iterable, Sequence
from functools import lru_cache
from itertools import chain, filterfalse, islice, pairwise, repeat

import numpy as np
from numpy.typing import ArrayLike

from alignbench.io.labels.events import Event, EventColumns

type _Position = tuple[int, int]

_BEAT_PATTERN = re.compile(r"\d{1,2}")
_ASAP_PATTERN = re.compile(r"(db|bR?)(,.*)?")
_BAR_AND_BEAT_PATTERN = re.compile(r"(\d+)[.:](\d{1,2})")


def build_events(
    noun: str,
    seconds: ArrayLike,
    labels: Sequence[str],
    numbers: Iterable[int] = (),
    bars: Sequence[float] = (),
    beats: Sequence[float] = (),
    positions: Sequence[float] = (),
) -> EventColumns:
    """Return events located by `noun` and `numbers`, which by default count from 1.

    Unless `bars` or `beats` has a number, both are inferred from `labels`.
    """

    def build_rows() -> list[Event]:
        is_inferred = all(map(math.isnan, chain(bars, beats)))
        metre = *(_infer_metre(labels) if is_inferred else (bars, beats)), positions
        locations = [f"{noun} {number}" for number in numbers or range(1, len(labels) + 1)]
        columns = (values or repeat(math.nan) for values in metre)
        fields = zip(np.asarray(seconds).tolist(), labels, locations, *columns, strict=False)
        return list(map(tuple.__new__, repeat(Event), fields))  # `Event._make`, without its checks

    return EventColumns(np.array(seconds, float), list(labels), build_rows)


def _infer_metre(labels: Sequence[str]) -> tuple[Sequence[float], Sequence[float]]:
    """Return the bars and beats of labels like `db b b`, `3 1 2` or `7.3 8.1`; empty if unknown."""
    if not any(labels):
        return (), ()
    if _is_nearly_all_matching(_ASAP_PATTERN, labels):
        return (), [1 if label.partition(",")[0] == "db" else math.nan for label in labels]
    if labels.count("1") > 1 and _is_nearly_all_matching(_BEAT_PATTERN, labels):
        numbers = {label: int(label) for label in filter(_BEAT_PATTERN.fullmatch, set(labels))}
        beats = list(map(numbers.get, labels, repeat(math.nan)))
        unnamed_indices = [index for index, label in enumerate(labels[:-1]) if label not in numbers]
        for index in reversed(unnamed_indices):
            if beats[index + 1] > 1:  # an unnamed or an extra tap
                is_extra = index and beats[index - 1] == beats[index + 1] - 1
                beats[index] = math.nan if is_extra else beats[index + 1] - 1
        step_flags = [
            current in (1, previous + 1)
            for previous, current in pairwise(beats)
            if not math.isnan(previous + current)
        ]
        if _is_nearly_all_true(step_flags):
            return (), beats
    if positions := parse_bars_and_beats(tuple(labels)):
        if None in positions:
            positions = _fill_positions(positions)
        pairs = [position or (math.nan, math.nan) for position in positions]
        return [bar for bar, _ in pairs], [beat for _, beat in pairs]
    return (), ()


@lru_cache(maxsize=1)  # a table's column is parsed to find its role, and again for the events
def parse_bars_and_beats(labels: tuple[str, ...]) -> Sequence[_Position | None]:
    """Return `(bar, beat)` for consecutive labels like `7.3 8.1`; otherwise an empty list.

    A few labels may be other text, such as a tap's default name. Their position is `None`.
    """
    if not _is_nearly_all_matching(_BAR_AND_BEAT_PATTERN, labels):
        return []
    matches = map(_BAR_AND_BEAT_PATTERN.fullmatch, labels)
    positions = [(int(match[1]), int(match[2])) if match else None for match in matches]
    step_flags = [
        current in ((previous[0], previous[1] + 1), (previous[0] + 1, 1))
        for previous, current in pairwise(positions)
        if previous and current
    ]
    is_consecutive = _is_nearly_all_true(step_flags) and all(
        position[1] for position in positions if position
    )
    return positions if is_consecutive else []


def _fill_positions(positions: Sequence[_Position | None]) -> list[_Position | None]:
    """Fill each run of `None` that has exactly one tap per beat missing between its neighbours."""
    known = [(index, position) for index, position in enumerate(positions) if position]
    last_beats = Counter({bar: beat for _, (bar, beat) in known}.values())
    bar_length = max(last_beats, key=lambda beat: (last_beats[beat], beat))

    def add_beats(position: _Position, count: int) -> _Position:
        bar_count, beat_index = divmod(position[1] - 1 + count, max(bar_length, position[1]))
        return position[0] + bar_count, beat_index + 1

    filled = list(positions)
    for index in range(known[0][0]):
        filled[index] = add_beats(known[0][1], index - known[0][0])
    for (start, position), (stop, next_position) in pairwise([*known, (len(positions), None)]):
        if (
            position
            and stop - start > 1
            and next_position in (None, add_beats(position, stop - start))
        ):
            filled[start + 1 : stop] = [
                add_beats(position, step) for step in range(1, stop - start)
            ]
    return filled


def _is_nearly_all_matching(pattern: re.Pattern[str], labels: Sequence[str]) -> bool:
    """Return whether over 80% of `labels`, or all but one of at least four, match `pattern`."""
    max_mismatch_count = max((len(labels) - 1) // 5, len(labels) > 3)
    counts = Counter(labels)
    mismatches = islice(filterfalse(pattern.fullmatch, counts), max_mismatch_count + 1)
    return sum(map(counts.__getitem__, mismatches)) <= max_mismatch_count


def _is_nearly_all_true(flags: Sequence[bool]) -> bool:
    return sum(flags) > 0.8 * len(flags)
