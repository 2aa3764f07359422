"""Praat's TextGrid and PointProcess text files, in the long and the short form.

Both forms are one sequence of quoted strings and free-standing numbers; all else is a comment.
praatio writes TextGrids. Its parser is not used, because it drops minus signs, rejects exponents
and accepts truncated files.
"""

import math
import re
from itertools import compress
from pathlib import Path
from typing import NamedTuple

lazy from praatio.utilities.textgrid_io import getTextgridAsStr

from alignbench.core.errors import InputError
from alignbench.io.label_options import select_tier
from alignbench.io.labels.events import EventColumns, Labels, Warp
from alignbench.io.labels.metre import build_events

_TOKEN_PATTERN = re.compile(
    r'"[^"]*(?:""[^"]*)*"|![^\r\n]*|(?<![^\s=])[-+]?(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?(?!\S)',
    re.ASCII,
)
_MIN_STEP_SECONDS = 1e-4  # Praat discards empty intervals and coincident points


class _Entry(NamedTuple):
    start_seconds: float
    end_seconds: float
    text: str


class _Tier(NamedTuple):
    name: str
    has_intervals: bool
    entries: list[_Entry]

    def list_events(self) -> EventColumns:
        """Return the points, the labelled intervals, or else the boundaries between intervals."""
        labels = [entry.text.strip() for entry in self.entries]
        numbers = list(range(1, len(labels) + 1))
        if self.has_intervals:
            numbers = list(compress(numbers, labels)) or numbers[1:]
        return build_events(
            "interval" if self.has_intervals else "point",
            [self.entries[number - 1].start_seconds for number in numbers],
            [labels[number - 1] for number in numbers],
            numbers,
        )


class _TokenReader:
    def __init__(self, path: Path, text: str) -> None:
        self._path = path
        self._tokens = (token for token in _TOKEN_PATTERN.findall(text) if token[0] != "!")

    def read_string(self) -> str:
        token = next(self._tokens, "")
        if not token.startswith('"'):
            raise self._create_error("a quoted string", token)
        return token[1:-1].replace('""', '"')

    def read_number(self) -> float:
        token = next(self._tokens, "")
        if not token or token[0] == '"' or not math.isfinite(value := float(token)):
            raise self._create_error("a number", token)
        return value

    def read_count(self) -> int:
        """Skip a time domain, and return the item count after it."""
        return int([self.read_number() for _ in range(3)][-1])

    def validate_end(self) -> None:
        if token := next(self._tokens, ""):
            raise self._create_error("the end of the file", token)

    def _create_error(self, expected: str, token: str) -> InputError:
        return InputError(
            f"the Praat file is damaged or a size is wrong: expected {expected}, "
            f"found {token[:40] or 'the end of the file'}.",
            path=self._path,
        )


def read_praat(path: Path, text: str, tier: str | None) -> Labels:
    """Parse a PointProcess, or the tier `tier` of a TextGrid."""
    tokens = _TokenReader(path, text)
    file_type = tokens.read_string()
    object_class = tokens.read_string() if file_type.startswith("ooTextFile") else file_type
    if object_class == "TextGrid":
        tiers = [_read_tier(path, tokens) for _ in range(tokens.read_count())]
    elif object_class == "PointProcess":
        times = [tokens.read_number() for _ in range(tokens.read_count())]
        tiers, tier = [_Tier("", False, [_Entry(time, time, "") for time in times])], None
    else:
        raise InputError(
            f"a Praat {object_class!r} is not supported. Save a TextGrid or a PointProcess "
            "as a text file, or a Table as a tab-separated file.",
            path=path,
        )
    tokens.validate_end()
    events_by_tier = [item.list_events() for item in tiers]
    candidates = [events for events in events_by_tier if events.names]
    if len(candidates) > 1 or tier:
        candidates = [events_by_tier[select_tier(path, [item.name for item in tiers], tier)]]
    is_long = re.search(r"^\s*xmin\s*=", text[:200].replace("\r", "\n"), re.MULTILINE) is not None

    def rewrite_times(warp: Warp) -> str:
        mapped_tiers = [item._replace(entries=_map_entries(item, warp)) for item in tiers]
        formatter = _format_textgrid if object_class == "TextGrid" else _format_point_process
        entries = [entry for item in mapped_tiers for entry in item.entries]
        start_seconds = min([0, *(entry.start_seconds for entry in entries)])
        end_seconds = max([warp.duration_seconds, *(entry.end_seconds for entry in entries)])
        content = formatter(mapped_tiers, start_seconds, end_seconds, is_long)
        return re.sub(r"\r?\n", "\r\n", content) if "\r\n" in text[:200] else content

    columns = candidates[0] if candidates else EventColumns.from_rows([])
    return Labels(path=path, format=object_class, columns=columns, rewrite_times=rewrite_times)


def _read_tier(path: Path, tokens: _TokenReader) -> _Tier:
    has_intervals, name = tokens.read_string() == "IntervalTier", tokens.read_string()
    entries = []
    for index in range(tokens.read_count()):
        start = tokens.read_number()
        end = tokens.read_number() if has_intervals else start
        if end < start:
            location = f"tier {name!r}, interval {index + 1}"
            raise InputError("the label ends before it starts.", path=path, location=location)
        entries.append(_Entry(start, end, tokens.read_string()))
    return _Tier(name, has_intervals, sorted(entries, key=lambda entry: entry.start_seconds))


def _map_entries(tier: _Tier, warp: Warp) -> list[_Entry]:
    """Return the mapped entries with strictly increasing starts, and shared boundaries shared."""
    source = tier.entries
    spans = warp.map_rows(
        [entry.start_seconds for entry in source], [entry.end_seconds for entry in source]
    )
    starts: list[float] = []
    for span in spans:
        start = span.start_seconds
        if tier.has_intervals and (span.source_index or starts):
            start = start or _MIN_STEP_SECONDS
        elif tier.has_intervals and not source[0].text.strip():
            start = min(start, 0)  # a leading gap begins with the recording
        starts.append(round(max(start, starts[-1] + _MIN_STEP_SECONDS) if starts else start, 12))
    entries = []
    for span, start, next_span, next_start in zip(
        spans, starts, [*spans[1:], None], [*starts[1:], math.inf], strict=False
    ):
        entry, end = source[span.source_index], start
        if tier.has_intervals:
            is_gap = not entry.text.strip()
            end = warp.duration_seconds if is_gap else round(span.end_seconds, 12)
            end = min(max(end, start + _MIN_STEP_SECONDS), next_start)
            if next_span and (
                is_gap or source[next_span.source_index].start_seconds == entry.end_seconds
            ):
                end = next_start
        entries.append(_Entry(start, end, entry.text))
    return entries


def _format_textgrid(
    tiers: list[_Tier], start_seconds: float, end_seconds: float, is_long: bool
) -> str:
    domain = {"xmin": start_seconds, "xmax": end_seconds}
    items = [
        domain
        | {
            "class": "IntervalTier" if tier.has_intervals else "TextTier",
            "name": tier.name,
            "entries": [entry if tier.has_intervals else entry[::2] for entry in tier.entries],
        }
        for tier in tiers
    ]
    return getTextgridAsStr(
        domain | {"tiers": items},
        "long_textgrid" if is_long else "short_textgrid",
        includeBlankSpaces=True,
        minimumIntervalLength=0,
    )


def _format_point_process(
    tiers: list[_Tier], start_seconds: float, end_seconds: float, is_long: bool
) -> str:
    entries = tiers[0].entries
    fields = [
        ("xmin = ", start_seconds),
        ("xmax = ", end_seconds),
        ("nt = ", len(entries)),
        *([("t []:", "")] if is_long else []),
        *((f"    t [{number}] = ", entry.start_seconds) for number, entry in enumerate(entries, 1)),
    ]
    return 'File type = "ooTextFile"\nObject class = "PointProcess"\n\n' + "".join(
        f"{prefix}{value} \n" if is_long else f"{value}\n" for prefix, value in fields
    )
