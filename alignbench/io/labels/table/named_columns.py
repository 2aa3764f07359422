"""Column roles that the user states, by headings or with `--time-columns`."""

import re
from collections.abc import Sequence
from dataclasses import replace
from functools import lru_cache
from pathlib import Path

from alignbench.core.errors import InputError
from alignbench.io.label_options import LabelOptions, format_option_hint, select_tier
from alignbench.io.labels.table.columns import (
    Column,
    Layout,
    TimeColumn,
    TimeRole,
    describe_columns,
    format_columns_hint,
    is_close,
    is_near_start,
    is_possible_label,
)
from alignbench.io.labels.table.tokenizer import Row

_TIME_ROLES: tuple[TimeRole, ...] = ("start", "end", "duration")
_HEADINGS_BY_ROLE = {
    "start": "time|times|start|starttime|timestart|begin|begintime|onset|onsets|onsettime"
    "|timestamp|beattime|t|tmin|xmin|timecode|zeit|temps|tiempo",
    "end": "end|endtime|timeend|stop|stoptime|offset|offsettime|tmax|xmax|ende",
    "duration": "duration|dur|length|dauer",
    "label": "label|labels|name|id|text|marker|annotation|event",
    "tier": "tier|tiername",
    "bar": "bar|measure|barnumber|measurenumber|barno|takt|mesure",
    "beat": "beat|beatnumber|beatno|beatinbar|schlag",
    "position": "position|scoreposition|scorebeat|scorebeats|scoreonset",
}
_ROLE_BY_HEADING = {
    heading: role for role, headings in _HEADINGS_BY_ROLE.items() for heading in headings.split("|")
}
_UNIT_PATTERN = re.compile(
    r"(?:^|[\W_]+)(?:in[\W_]+)?(?:(?P<clock>(?:hh?:)?(?:mm?|min):(?:ss?|sec)(?:[.,]\w+)?)"
    r"|(?P<seconds>s|ss\.msec|se[ckg]s?|seconde?s?|sekunden|segundos)"
    r"|(?P<ms>ms|msec|milliseconds?)|(?P<samples>samples?|frames?|pal|ntsc)"
    r"|(?P<minutes>min|minutes))\W*$"
)
_ELAN_HEADING_PATTERN = re.compile(r".+ - (hh:mm:ss\.ms|ss\.msec|msec)")


@lru_cache(maxsize=1024)
def parse_heading(text: str) -> tuple[str | None, str]:
    """Return the role and the unit of a heading such as `Start time (ms)`."""
    text = re.sub(r"(?<=[a-z])(?=[A-Z][a-z])", " ", text[:100]).casefold()
    unit = _UNIT_PATTERN.search(text)
    word = re.sub(r"[\W_]+", "", text[: unit.start()] if unit else text)
    role = "start" if unit and not word else _ROLE_BY_HEADING.get(word)
    return role, (unit and unit.lastgroup) or ""


def is_header(row: Row) -> bool:
    return not row.has_time and any(parse_heading(text)[0] == "start" for text in row.texts)


def build_named_layout(
    path: Path, header: Row | None, columns: Sequence[Column], options: LabelOptions
) -> Layout:
    """Return the layout that `header` and `options.time_columns`, which has priority, state.

    Raises:
        InputError: The start column or its unit is ambiguous.
    """
    headings = [header.get_cell(column.index) if header else "" for column in columns]
    by_role: dict[str | None, list[Column]] = {}
    for column, heading in zip(columns, headings, strict=True):
        role = parse_heading(heading)[0]
        by_role.setdefault(
            None if options.time_columns and role in _TIME_ROLES else role, []
        ).append(column)
    stated = _parse_roles(path, options.time_columns, headings) if options.time_columns else {}
    stated_indices = {index for indices in stated.values() for index in indices}
    by_role = {
        role: [column for column in group if column.index not in stated_indices]
        for role, group in by_role.items()
    } | {role: [columns[index] for index in indices] for role, indices in stated.items()}
    times, unresolved = _resolve_times(path, header, by_role, options)
    other_columns = [
        column for column in by_role.get(None, []) if headings[column.index] or not header
    ]
    if not stated:
        unresolved += [
            column
            for column in other_columns
            if is_near_start(column, times[0].seconds)
            or (column.is_numeric and re.search(r"(?i)time\W*$", headings[column.index]))
            or (column.is_numeric and parse_heading(headings[column.index])[1])
        ]
    first = {role: group[0] for role, group in by_role.items() if group}
    is_elan = any(map(_ELAN_HEADING_PATTERN.fullmatch, headings))
    layout = Layout(
        format="ELAN" if is_elan else "table",
        times=times,
        unresolved=unresolved,
        tier=first.get("tier"),
        bar=first.get("bar"),
        beat=first.get("beat"),
        position=first.get("position"),
    )
    if "label" in stated:
        return replace(layout, label=by_role["label"])
    if not header:
        other_columns = [column for column in other_columns if any(column.texts)]
        if options.tier and not layout.tier and len(other_columns) > 1:
            return replace(layout, tier=other_columns[0], label=other_columns[-1:])
        label = [column for column in other_columns if not column.is_numeric]
        return replace(layout, label=label or list(filter(is_possible_label, other_columns)))
    if is_elan and not layout.tier:
        tiers = [
            column
            for column in (*other_columns, *by_role.get("label", ()), layout.bar, layout.beat)
            if column and headings[column.index].casefold() not in ("file", "file path")
        ]
        if tiers:
            tiers.sort(key=lambda column: column.index)
            index = select_tier(path, [headings[column.index] for column in tiers], options.tier)
            return replace(
                layout, label=[tiers[index]], is_column_per_tier=len(tiers) > 1, bar=None, beat=None
            )
    candidates = [[column] for column in by_role.get("label", [])]
    candidates += filter(
        None,
        (
            [first[role] for role in roles if role in first]
            for roles in (("bar", "beat"), ("position",))
        ),
    )
    if not candidates and len(other_columns) == 1:
        is_value = headings[other_columns[0].index].lower() == "value"
        candidates = [other_columns] if not is_value and is_possible_label(other_columns[0]) else []
    if len(candidates) > 1:
        candidates = [max(candidates, key=_has_unique_rows)]
    return replace(layout, label=candidates[0] if candidates else ())


def _has_unique_rows(columns: Sequence[Column]) -> bool:
    return len(set(zip(*(column.texts for column in columns), strict=True))) == len(
        columns[0].texts
    )


def _parse_roles(path: Path, time_columns: str, headings: Sequence[str]) -> dict[str, list[int]]:
    """Parse `start=2,duration=length` into zero-based indices. `2,3` means `start=2,end=3`."""
    names = [heading.casefold() for heading in headings]
    indices_by_role: dict[str, list[int]] = {}
    for item_index, item in enumerate(time_columns.casefold().split(",")):
        role, _, name = (part.strip() for part in item.rpartition("="))
        role = role or ("end" if item_index else "start")
        indices = indices_by_role.setdefault(role, [])
        if role not in (*_TIME_ROLES, "label", "tier"):
            problem = f"{role!r} is not start, end, duration, label or tier"
        elif role == "label" and not name:
            continue
        else:
            index = (
                int(name) - 1 if name.isdecimal() else names.index(name) if name in names else -1
            )
            problem = f"the file has no column {name!r}, only columns 1 to {len(names)}"
            if any(index in group for group in indices_by_role.values()):
                problem = f"column {name} is listed twice"
            elif name and 0 <= index < len(names):
                indices.append(index)
                continue
        raise InputError(f"--time-columns {time_columns}: {problem}.", path=path)
    if "start" not in indices_by_role:
        raise InputError(f"--time-columns {time_columns}: a start column is required.", path=path)
    return indices_by_role


def _resolve_times(
    path: Path, header: Row | None, by_role: dict[str | None, list[Column]], options: LabelOptions
) -> tuple[list[TimeColumn], list[Column]]:
    """Return the time columns with their units, and the columns that contradict them."""
    location = f"line {header.line_number}" if header else ""
    times: list[TimeColumn] = []
    unresolved: list[Column] = []

    def get_unit_name(column: Column) -> str:
        return parse_heading(header.get_cell(column.index))[1] if header else ""

    def get_unit_seconds(column: Column) -> float | None:
        unit_name = get_unit_name(column)
        if column.is_clock and unit_name != "samples":
            is_mixed = unit_name == "clock" and not all(
                ":" in text for text in column.texts if text
            )
            return None if is_mixed else 1.0
        default = None if unit_name else times[0].unit_seconds if times else 1.0
        return (
            {"seconds": 1.0, "ms": 0.001}.get(unit_name) or options.parse_unit_seconds() or default
        )

    for role in _TIME_ROLES:
        reference = None
        for column in sorted(
            by_role.get(role, []), key=lambda column: not get_unit_seconds(column)
        ):
            if reference is None:
                unit_seconds = get_unit_seconds(column)
            else:
                unit_seconds = column.find_unit_seconds(reference.seconds)
            if unit_seconds:
                times.append(TimeColumn(column, role, unit_seconds))
                reference = reference or times[-1]
            elif not times:
                raise InputError(
                    f"the unit of {describe_columns([column], '')} is unknown. Give the times in "
                    f"seconds, or state it with {format_option_hint('time_unit', '44100Hz')}.",
                    path=path,
                    location=location,
                )
            elif reference and (
                options.time_columns or (role == "start" and get_unit_name(column) != "samples")
            ):
                raise InputError(
                    f"{describe_columns([reference.column, column], 'and')} differ, and could each "
                    f"be the {'time' if role == 'start' else role}. "
                    + format_columns_hint(f"start={times[0].column.index + 1}"),
                    path=path,
                    location=location,
                )
            elif any(column.texts):
                unresolved.append(column)
    seconds = {time.role: time.seconds for time in times}
    if len(seconds) == 3 and not is_close(seconds["end"] - seconds["start"], seconds["duration"]):
        unresolved += [
            time.column
            for time in times
            if time.role == "duration" and time.column.is_numeric and by_role["end"][0].is_numeric
        ]
    return times, unresolved
