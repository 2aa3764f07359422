"""Column roles of a table without a header.

A column gets a time role only if its values fit a tool's layout. Any other column that could hold
times is `unresolved`.
"""

import re
from collections.abc import Sequence
from dataclasses import replace
from itertools import groupby, takewhile
from pathlib import Path

import numpy as np

from alignbench.core.errors import InputError
from alignbench.io.labels.table.columns import (
    TOLERANCE_SECONDS,
    Column,
    Layout,
    TimeColumn,
    TimeRole,
    compute_median,
    describe_columns,
    format_columns_hint,
    is_close,
    is_near_start,
    is_possible_label,
)

_MIN_PITCH = 20  # in Hz or as a MIDI note number
_GROUPED_NUMBER_PATTERN = re.compile(r"\d{1,3}([\s']\d{3})+([.,]\d+)?")
_TIMECODE_PATTERN = re.compile(r"\d+:\d\d:\d\d[:;]\d\d")


def match_known_layout(
    path: Path, columns: Sequence[Column], delimiter: str, unit_seconds: float | None
) -> Layout:
    """Return the layout that the values fit. Raises `InputError` if the start is ambiguous."""
    candidates = (
        column
        for column in columns
        if column.is_numeric or _GROUPED_NUMBER_PATTERN.fullmatch(column.texts[-1])
    )
    first = next(candidates, columns[0])
    layout = _match_redundant_times(columns, first, unit_seconds or 1.0) or _match_single_times(
        path, columns, first, delimiter, unit_seconds or 1.0
    )
    last_index = max(time.column.index for time in layout.times)
    if _has_elan_tiers(columns, layout, last_index):
        is_whole = not any(
            column.is_clock
            or column.is_fractional
            or (column.decimal_count and column.values[-1] < 1000)
            for column, *_ in layout.times
        )
        label = [
            column
            for column in columns[last_index + 1 :]
            if not _TIMECODE_PATTERN.fullmatch(column.texts[0])
        ]
        layout = replace(layout, format="ELAN", tier=columns[0], label=label[:1])
        if label[1:] and label[0].is_numeric and layout.times[-1].role != "duration":
            layout = replace(layout, unresolved=label[:1])  # a duration that is not end - begin
        if is_whole and unit_seconds is None:  # ELAN writes seconds with a decimal point
            times = [time._replace(unit_seconds=0.001) for time in layout.times]
            layout = replace(layout, times=times)
    known_columns = [*(time.column for time in layout.times), *layout.unresolved]
    suspects = [
        column
        for column in columns
        if column not in known_columns
        and (
            _TIMECODE_PATTERN.fullmatch(column.texts[0])
            or is_near_start(column, layout.times[0].seconds)
        )
    ]
    return replace(layout, unresolved=[*layout.unresolved, *suspects])


def _match_redundant_times(
    columns: Sequence[Column], first: Column, unit_seconds: float
) -> Layout | None:
    """Match times that confirm each other: several notations, or `start + duration = end`."""
    groups = [[TimeColumn(first, "start", unit_seconds)]]
    for column in columns[first.index + 1 :]:
        if _TIMECODE_PATTERN.fullmatch(column.texts[0]):
            continue
        if not column.is_numeric:
            break
        unit = column.find_unit_seconds(groups[-1][0].seconds)
        notations = [(time.column.is_clock, time.unit_seconds) for time in groups[-1]]
        is_full = len(groups) > 1 and len(groups[-1]) == len(groups[0])
        if (
            unit
            and not is_full
            and column.values.any()
            and (column.is_clock, unit) not in notations
        ):
            groups[-1].append(TimeColumn(column, "start", unit))
        else:
            groups.append([TimeColumn(column, "start", unit_seconds)])
    notation_count = len(groups[0])
    groups = list(takewhile(lambda group: len(group) == notation_count, groups))
    start, *others = (group[0].seconds for group in groups)
    roles: tuple[TimeRole, ...]
    is_counting = not any(group[0].column.is_fractional for group in groups) and not first.index
    if len(others) > 1 and not is_counting and is_close(others[0] - start, others[1]):
        roles = ("start", "end", "duration")
    elif len(others) > 1 and not is_counting and is_close(others[1] - start, others[0]):
        roles = ("start", "duration", "end")
    elif notation_count == 1:
        return None
    elif others:
        roles = ("start", "duration" if (others[0] < start).mean() >= 0.5 else "end")
    else:
        roles = ("start",)
    times = [
        time._replace(role=role)
        for role, group in zip(roles, groups, strict=False)
        for time in group
    ]
    label = columns[: first.index] or columns[times[-1].column.index + 1 :]
    return Layout(format="table", times=times, label=label)


def _match_single_times(
    path: Path, columns: Sequence[Column], first: Column, delimiter: str, unit_seconds: float
) -> Layout:
    """Match Audacity's, Sonic Visualiser's and pYIN's layouts, and `label time`."""
    start = TimeColumn(first, "start", unit_seconds)
    second, third, fourth = (
        columns[index] if index < len(columns) and columns[index].is_numeric else None
        for index in range(first.index + 1, first.index + 4)
    )
    has_end = second is not None and _is_end(first, second, third, columns, delimiter)
    for column in columns[first.index + 1 :]:
        if (
            column.is_numeric
            and not (has_end and column is second)
            and _is_rival_start(first, column)
        ):
            raise InputError(
                f"{describe_columns([first, column], 'or')} could be the time. "
                + format_columns_hint(f"start={column.index + 1}"),
                path=path,
            )

    def build_layout(name: str, column: Column, role: TimeRole, label_index: int) -> Layout:
        times = [start, TimeColumn(column, role, unit_seconds)]
        return Layout(
            format=name, times=times, label=columns[: first.index] or columns[label_index:]
        )

    if second and has_end:
        return build_layout("Audacity", second, "end", first.index + 2)
    candidates = [column for column in (second, third) if column and _is_duration(first, column)]
    if (
        second
        and second.is_fractional
        and is_close(second.values[:-1], np.diff(first.values))
        and len(first.texts) > 3
    ):
        return build_layout("table", second, "duration", first.index + 2)  # contiguous segments
    if second and third and _is_pitch(first, third) and not _is_pitch(first, second):
        label = columns[third.index + 1 :]
        if second in candidates:
            return replace(build_layout("note list", second, "duration", 0), label=label)
        if second.is_fractional:
            return Layout(format="note list", times=[start], label=label, unresolved=[second])
    if first.index:
        label = columns[: first.index]
        return Layout(format="table", times=[start], label=label, unresolved=candidates)
    if second and third:
        # With nothing after it, a third column as short as `1.10` is a label.
        is_note = _is_pitch(first, second) and not _is_pitch(first, third)
        has_fitting_durations = is_note and third in candidates and len(first.texts) >= 8
        if has_fitting_durations or third.decimal_count > (0 if len(columns) > 3 else 2):
            has_level = (
                fourth and columns[4:] and (any(columns[4].texts) or fourth.values.max() <= 1)
            )
            layout = build_layout("Sonic Visualiser", third, "duration", 4 if has_level else 3)
            is_region = third in candidates and (
                second not in candidates or third.decimal_count == 9
            )
            is_known = is_note or is_region
            return (
                layout if is_known else replace(layout, times=[start], unresolved=[second, third])
            )
    if (
        second
        and _has_audacity_notation(first, second, delimiter)
        and (second.values >= first.values).all()
    ):
        candidates.append(second)  # the ends of nested regions, or values
    is_bar_and_beat = (
        second
        and third
        and not second.decimal_count
        and ((np.diff(second.values) >= 0).all() or not third.decimal_count)
    )
    has_value = second and columns[2:] and any(columns[2].texts) and not is_bar_and_beat
    label = columns[2 if has_value else 1 :]
    return Layout(
        format="Sonic Visualiser" if columns[1:] else "plain",
        times=[start],
        label=() if len(label) == 1 and not is_possible_label(label[0]) else label,
        unresolved=candidates,
    )


def _has_elan_tiers(columns: Sequence[Column], layout: Layout, last_index: int) -> bool:
    """Return whether the table is tier, optional participant, times and annotation."""
    first_index = layout.times[0].column.index
    if first_index not in (1, 2) or last_index + 1 == len(columns):
        return False
    names = columns[0].texts
    block_count = len(list(groupby(names)))
    is_grouped = block_count == len(set(names)) <= max(1, len(names) // 2)
    return (
        (is_grouped and len(layout.times) > 1)
        or (first_index == 2 and not any(columns[1].texts))
        or len(layout.times) > 3
    )


def _is_rival_start(first: Column, column: Column) -> bool:
    """Return whether `column` may be the time, and `first` a count or a measurement."""
    steps = np.diff(column.values[np.isfinite(column.values)])
    if len(steps) < 2 or (steps <= 0).any() or first.is_clock:
        return False
    first_steps = np.diff(first.values)
    if not column.is_fractional:  # a count beside milliseconds or samples
        return bool(
            not first.decimal_count and steps.min() >= 50 and (np.abs(first_steps) < 10).all()
        )
    if not first.decimal_count:
        return True
    if (first_steps < 0).mean() > 0.25 and not column.has_bars_and_beats:
        return True
    if first.decimal_count < 3 and first.has_bars_and_beats:
        return len({text.partition(".")[0] for text in first.texts}) > 1
    return bool(not first.is_fractional and (first_steps == 1).all() and column.decimal_count > 2)


def _is_end(
    first: Column, second: Column, third: Column | None, columns: Sequence[Column], delimiter: str
) -> bool:
    """Return whether `second` holds the ends of regions rather than counts or measurements."""
    starts, ends = first.values, second.values
    is_complete = np.isfinite(starts + ends)
    is_ordered = (starts <= ends)[is_complete]
    if 2 * is_ordered.sum() <= len(is_ordered):
        return False
    if (starts == ends)[is_complete].all():
        return True
    if not second.is_fractional and len(starts) > 4 and (starts[1:] % 1 > 0).any():
        return False
    has_label = len(columns) > second.index + 1
    has_same_precision = first.decimal_count == second.decimal_count
    has_pitch = third is not None and _is_pitch(first, third)
    if has_pitch and not is_ordered.all() and _is_duration(first, second):
        return False
    if (
        third
        and _is_pitch(first, second)
        and _is_duration(first, third)
        and third.decimal_count > 2
        and not is_near_start(second, starts)
    ):
        return False
    if has_label and _has_audacity_notation(first, second, delimiter):
        # Regions may overlap or be nested, but most are shorter than the labelled time span.
        is_short = compute_median(ends - starts) < compute_median(starts[-1:] - starts[:1]) / 2
        if is_short or (np.diff(ends) > 0).all():
            return True
    if has_pitch and _is_duration(first, second):
        return False
    if (
        third
        and third.decimal_count
        and columns[3:]
        and second.decimal_count < first.decimal_count
        and not first.index
        and not is_near_start(second, starts)
    ):
        return False
    if len(starts) > 2 and second.has_bars_and_beats:
        return False
    if is_ordered.all() and (has_pitch or first.index) and is_near_start(second, starts):
        return True
    is_disjoint = ends[:-1] <= starts[1:] + 1e-3
    if len(starts) > 4 and is_disjoint.all() and is_ordered.all():
        return True
    return 2 * int(is_disjoint.sum()) >= len(is_disjoint) and (
        has_label or (has_same_precision and first.decimal_count > 1)
    )


def _has_audacity_notation(first: Column, second: Column, delimiter: str) -> bool:
    return delimiter == "\t" and first.decimal_count == second.decimal_count > 2


def _is_duration(first: Column, column: Column) -> bool:
    """Return whether `column`, read as durations, mostly ends each event before the next."""
    intervals = np.diff(first.values)
    is_disjoint = (column.values[:-1] <= 1.1 * intervals + TOLERANCE_SECONDS)[intervals > 0]
    return (
        (column.is_fractional or column.decimal_count > 2)
        and not (column.values < 0).any()
        and 3 * int(is_disjoint.sum()) >= 2 * len(is_disjoint)
        and (len(is_disjoint) > 0 or compute_median(column.values) < _MIN_PITCH)
        and not (len(intervals) > 1 and column.has_bars_and_beats)
    )


def _is_pitch(first: Column, column: Column) -> bool:
    """Return whether `column` is too large for durations, and does not count events or bars."""
    steps = np.diff(column.values)
    is_count = len(steps) > 2 and (steps >= 0).all() and 0 < steps.max() <= 1
    return compute_median(column.values) >= _MIN_PITCH and not (
        is_count or _is_duration(first, column)
    )
