"""A label table whose column roles are assigned: its events, and its rewriting."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import compress
from pathlib import Path
from typing import Any

import numpy as np

from alignbench.core.errors import InputError
from alignbench.io.label_options import select_tier
from alignbench.io.labels.events import EventColumns, MappedSpan, Warp
from alignbench.io.labels.metre import build_events
from alignbench.io.labels.table.columns import (
    Layout,
    TimeColumn,
    describe_columns,
    format_columns_hint,
    is_missing,
)
from alignbench.io.labels.table.tokenizer import (
    Row,
    Rows,
    format_time,
    quote_excerpt,
    split_lines,
    split_rows,
)


@dataclass(frozen=True)
class Table:
    path: Path
    rows: Rows
    body: Rows
    """The data rows, which the columns of `layout` index."""
    layout: Layout
    header: Row | None
    column_count: int

    def parse_events(self, tier: str | None) -> EventColumns:
        """Return the events of `tier`. Raises `InputError` for an invalid row in any tier."""
        layout = self.layout
        self._validate_cells()
        self._validate_decimal_marks()
        starts, ends = self._compute_spans()
        for is_invalid, problem in (
            (ends < starts - 1e-9, "the label ends before it starts."),
            (np.isnan(starts) & ~np.isnan(ends), "the label has an end but no start."),
        ):
            if is_invalid.any():
                raise self._create_error(int(is_invalid.argmax()), problem)
        fields: list[Any] = [starts, self._join_labels(), self.body.line_numbers]
        fields += [
            column.values.tolist() if column else []
            for column in (layout.bar, layout.beat, layout.position)
        ]
        is_selected = fields[1]  # with a column per tier, the rows that have a label
        if layout.tier:
            names = list(dict.fromkeys(layout.tier.texts))
            name = names[select_tier(self.path, names, tier)]
            is_selected = [text == name for text in layout.tier.texts]
        if layout.tier or layout.is_column_per_tier:
            fields = [list(compress(field, is_selected)) for field in fields]
        return build_events("line", *fields)

    def _create_error(self, row_index: int, problem: str) -> InputError:
        location = f"line {self.body.line_numbers[row_index]}"
        return InputError(problem, path=self.path, location=location)

    def _compute_spans(self) -> tuple[np.ndarray, np.ndarray]:
        """Return the start and end of each data row in seconds; NaN where a row has none."""
        starts = self.layout.times[0].seconds
        ends = np.full(len(starts), np.nan)
        for role, origin in ("end", 0), ("duration", starts):
            for time in self.layout.times:
                if time.role == role:
                    ends = np.where(np.isnan(ends), origin + time.seconds, ends)
        return starts, ends

    def _join_labels(self) -> Sequence[str]:
        texts = [column.texts for column in self.layout.label]
        if len(texts) < 2:
            return texts[0] if texts else [""] * len(self.body)
        rows, delimiter = zip(*texts, strict=True), self.rows.delimiter
        if self.header:
            return [":".join(cells) if any(cells) else "" for cells in rows]
        return [delimiter.join(cells).rstrip(delimiter) for cells in rows]

    def _validate_cells(self) -> None:
        start = self.layout.times[0].column
        for column, role, _ in self.layout.times:
            for index in np.flatnonzero(np.isnan(column.values)).tolist():
                row, text = self.body[index], column.texts[index]
                if role == "start" and len(row.cells) <= start.index:
                    raise self._create_error(index, f"{quote_excerpt(row.text)} has no time.")
                if not is_missing(text):
                    raise self._create_error(
                        index, f"{quote_excerpt(text)} is not a time in seconds."
                    )
        if self.header and self.column_count > len(self.header.cells):
            for index, row in enumerate(self.body):
                if any(row.cells[len(self.header.cells) :]) and start.texts[index].isdigit():
                    raise self._create_error(
                        index,
                        f"{quote_excerpt(row.text)} has more cells than the header. If the commas "
                        "are decimal marks, separate columns with semicolons.",
                    )

    def _validate_decimal_marks(self) -> None:
        """Reject a possible thousands separator: `1,234` beside `2.5`, or in milliseconds."""
        column, _, unit_seconds = self.layout.times[0]
        joined = "".join(column.texts)
        if unit_seconds < 1:
            marks = "," if (column.values >= 1000).any() else ",."
        elif "," in joined and "." in joined:
            marks = ","
        else:
            return
        for index, text in enumerate(column.texts):
            if re.fullmatch(rf"[1-9]\d{{0,2}}[{marks}]\d{{3}}", text):
                raise self._create_error(
                    index,
                    f"the {'comma' if ',' in text else 'point'} in {text!r} may be a decimal mark "
                    "or may group thousands. Write the times with a decimal point and without "
                    "grouping.",
                )

    def validate_rewritable(self) -> None:
        """Raise `InputError` if a column may hold times but has no known role."""
        if unresolved := self.layout.unresolved:
            known = [time for time in self.layout.times if time.column not in unresolved]
            roles = ",".join(f"{time.role}={time.column.index + 1}" for time in known)
            raise InputError(
                f"{describe_columns(unresolved, 'and')} may hold times, but the role is unknown. "
                f"{format_columns_hint(roles)} Columns that are not listed stay unchanged.",
                path=self.path,
            )

    def rewrite_times(self, warp: Warp) -> str:
        """Return the table with one data row per mapped span. Titles and comments occur once."""
        self.validate_rewritable()
        blocks = {row.line_number: [row] for row in self.body}  # with Audacity's frequency rows
        other_rows: list[Row] = []
        block = other_rows
        for row in self.rows:
            if row.line_number in blocks:
                block = blocks[row.line_number]
            else:
                (block if row.text.startswith("\\") else other_rows).append(row)
        other_rows.reverse()
        has_comma = "," in "".join(self.layout.times[0].column.texts)
        output_rows: list[Row] = []
        for span in self._map_rows(warp):
            row, *attached_rows = blocks[self.body.line_numbers[span.source_index]]
            while other_rows and other_rows[-1].line_number < row.line_number:
                output_rows.append(other_rows.pop())
            changes = self._format_time_cells(span, "," if has_comma else ".")
            output_rows += [row.replace_cells(changes, self.rows.delimiter), *attached_rows]
        output_rows += reversed(other_rows)
        texts = [row.text for row in output_rows]
        line_ending = self.rows[0].text[len(self.rows[0].text.rstrip("\r\n")) :] or "\n"
        texts[:-1] = [text if text[-1] in "\r\n" else text + line_ending for text in texts[:-1]]
        content = "".join(texts)
        self._validate_output(content, output_rows)
        return content

    def _map_rows(self, warp: Warp) -> list[MappedSpan]:
        """Return the mapped rows, grouped by tier if reordered, so that tier numbers stay valid."""
        spans, tier = warp.map_rows(*self._compute_spans()), self.layout.tier
        if tier and (np.diff([span.source_index for span in spans]) <= 0).any():
            tier_indices = {name: index for index, name in enumerate(dict.fromkeys(tier.texts))}
            spans.sort(key=lambda span: tier_indices[tier.texts[span.source_index]])
        return spans

    def _format_time_cells(self, span: MappedSpan, decimal_mark: str) -> dict[int, str]:
        """Return the new text of each time cell whose value changes, by column index."""
        start, end = span.start_seconds, span.end_seconds
        is_elan = self.layout.format == "ELAN"  # whose times are whole milliseconds
        if is_elan:
            start, end = round(start, 3), round(end, 3)
        seconds = {"start": start, "end": end, "duration": end - start}
        changes = {}
        for time in self.layout.times:
            column = time.column
            value = seconds[time.role] / (1 if column.is_clock else time.unit_seconds)
            if abs(value - column.values[span.source_index]) > 1e-10:  # false for an empty cell
                changes[column.index] = format_time(
                    column.texts[span.source_index],
                    value,
                    decimal_mark,
                    _choose_decimal_count(time, is_elan),
                )
        return changes

    def _validate_output(self, content: str, expected_rows: Sequence[Row]) -> None:
        """Raise `InputError` unless `content` splits into the cells of `expected_rows`."""
        rows = split_rows(split_lines(content), self.rows.delimiter)
        actual, expected = (
            [list(row.texts) for row in group if any(row.texts)] for group in (rows, expected_rows)
        )
        if actual != expected:
            raise InputError(
                "rewriting the times would change other cells. Check the quotation marks.",
                path=self.path,
            )


def _choose_decimal_count(time: TimeColumn, is_elan: bool) -> int:
    if time.unit_seconds <= 0.001 and not (time.column.decimal_count or time.column.is_clock):
        return 0
    return 3 if is_elan else min(max(time.column.decimal_count, 6), 9)
