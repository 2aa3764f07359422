"""Match files as labels, with one event per score position."""

import math
import re
from collections.abc import Mapping
from pathlib import Path

import numpy as np

from alignbench.io.labels.events import Event, EventColumns, Labels, Warp
from alignbench.io.labels.repeats import select_primary_rows
from alignbench.io.match_file import parse_line, parse_match, split_lines

_NOTE_PREFIX_PATTERN = re.compile(r"^.*-note\(([^,]+)")


def parse_match_labels(path: Path, text: str) -> Labels:
    """Return the events of the match file `text`. `path` is used in error messages."""
    match = parse_match(path, text)
    downbeat_seconds = set(match.bar_seconds.tolist())
    events = [
        Event(
            seconds,
            label,
            f"beat {label}",
            beat=1 if seconds in downbeat_seconds else math.nan,
            position=position,
        )
        for seconds, label, position in zip(
            match.event_seconds.tolist(),
            match.event_labels,
            match.score.event_beats.tolist(),
            strict=True,
        )
    ]
    return Labels(
        path=path,
        format="match",
        columns=EventColumns.from_rows(events),
        rewrite_times=lambda warp: _rewrite_times(text, match.tick_seconds, warp),
        are_notes=True,
        onset_seconds=match.notes.start_seconds,
        score=match.score,
    )


def _rewrite_times(text: str, tick_seconds: float, warp: Warp) -> str:
    """Return `text` with note and pedal times mapped by `warp`, and all other fields unchanged.

    A matched note without a counterpart becomes a deletion; an insertion or pedal line is removed.
    A score note has one played note, so the notes of its other occurrences become insertions.
    """
    lines = split_lines(text)
    parsed_lines = sorted(
        (float(match[groups[0]]), index, match, groups)
        for index, line in enumerate(lines)
        if (match := parse_line(line)) and (groups := _get_time_groups(match))
    )
    starts = np.array([ticks for ticks, *_ in parsed_lines]) * tick_seconds
    # One list of spans per time field, from the first time of its line to the field.
    field_spans = [
        warp.map_rows(
            starts,
            [
                float(match[groups[min(field, len(groups) - 1)]]) * tick_seconds
                for *_, match, groups in parsed_lines
            ],
        )
        for field in range(max(len(groups) for *_, groups in parsed_lines))
    ]
    primary_rows = set(select_primary_rows([span.source_index for span in field_spans[0]]).tolist())
    output_lines, added_lines = list(lines), []
    for _, index, match, _ in parsed_lines:
        is_matched = "score_id" in match.re.groupindex
        output_lines[index] = (
            _replace_groups(lines[index], match, {"note": "deletion"}) if is_matched else ""
        )
    for row, spans in enumerate(zip(*field_spans, strict=True)):
        _, index, match, groups = parsed_lines[spans[0].source_index]
        fields = {
            group: str(round(span.end_seconds / tick_seconds))
            for group, span in zip(groups, spans, strict=False)
        }
        line = _replace_groups(lines[index], match, fields)
        if row in primary_rows:
            output_lines[index] = line
        else:
            added_lines.append(_NOTE_PREFIX_PATTERN.sub(rf"insertion-note(\1-r{row}", line.strip()))
    content = "".join(output_lines)
    if not added_lines:
        return content
    line_ending = "\r\n" if "\r\n" in text else "\n"
    return line_ending.join([content.rstrip("\r\n"), *added_lines, ""])


def _get_time_groups(match: re.Match[str]) -> list[str]:
    """Return the names of the line's groups that hold ticks, in order."""
    return [name for name, value in match.groupdict().items() if value and name.endswith("tick")]


def _replace_groups(line: str, match: re.Match[str], values: Mapping[str, str]) -> str:
    """Return `line` with the named groups of `match`, listed left to right, set to `values`."""
    content = match.string
    for group, value in reversed(list(values.items())):
        content = content[: match.start(group)] + value + content[match.end(group) :]
    return line.replace(line.strip(), content.strip(), 1)
