"""Finding the delimiter, the header and the data rows of delimited text."""

import re
from collections.abc import Sequence
from itertools import islice, pairwise, starmap
from operator import itemgetter
from pathlib import Path

from alignbench.core.errors import InputError
from alignbench.io.label_options import LabelOptions
from alignbench.io.labels.events import Labels
from alignbench.io.labels.table.columns import Column, format_columns_hint
from alignbench.io.labels.table.known_layouts import match_known_layout
from alignbench.io.labels.table.named_columns import build_named_layout, is_header, parse_heading
from alignbench.io.labels.table.table import Table
from alignbench.io.labels.table.tokenizer import (
    DELIMITERS,
    Row,
    Rows,
    count_decimals,
    is_time,
    parse_time,
    quote_excerpt,
    split_lines,
    split_rows,
)

_SAMPLE_LINE_COUNT = 40
_COMMA_PATTERN = re.compile(r"\s*(\d+),(\d+)")
_MISTYPED_TIME_PATTERN = re.compile(r"\W?\d+[.,:．]\d|#|(nan?|n/a|-?inf)$", re.IGNORECASE)


def read_table(path: Path, text: str, options: LabelOptions) -> Labels:
    """Parse delimited `text`, inferring its delimiter, header and column roles.

    Raises:
        InputError: A row is invalid, or the table is ambiguous.
    """
    lines = split_lines(text)
    delimiter = _detect_delimiter(lines)
    has_later_column = bool(re.search(r"[2-9]", options.time_columns or ""))
    if has_later_column and delimiter not in text:  # so its commas are not decimal marks
        delimiter = ","
    rows = split_rows(lines, delimiter)
    header, body = _split_header(path, rows, options)
    if header and "#" in text and parse_heading(header.get_cell(0))[0] != "start":
        # `#1` in a first column of labels is not a comment.
        line_numbers = set(body.line_numbers)
        body = rows.select_indices(
            [
                index
                for index, row in enumerate(rows)
                if row.line_number in line_numbers
                or (row > header and re.match(r"#\d", row.get_cell(0)))
            ]
        )
    texts = body.split_columns()
    texts += [[""] * len(body)] * ((len(header.cells) if header else 1) - len(texts))
    columns = list(starmap(Column, enumerate(texts)))
    if not header:
        _check_one_time_per_row(path, body)
        if "," in text and not has_later_column:
            _check_commas(path, body, columns)
    if header or options.time_columns:
        layout = build_named_layout(path, header, columns, options)
    else:
        layout = match_known_layout(path, columns, delimiter, options.parse_unit_seconds())
    table = Table(path, rows, body, layout, header, len(columns))
    return Labels(
        path=path,
        format=layout.format,
        columns=table.parse_events(options.tier),
        rewrite_times=table.rewrite_times,
        validate_rewritable=table.validate_rewritable,
        column_roles=None if header else layout.format_roles(),
        time_unit="ms" if not header and layout.times[0].unit_seconds == 0.001 else None,
    )


def _detect_delimiter(lines: Sequence[str]) -> str:
    """Return the best delimiter for the first lines, not counting a long comment above them."""
    first_index = next((index for index, line in enumerate(lines) if line[0] not in "#%\r\n"), 0)
    sample = lines[max(first_index - 2, 0) : first_index + _SAMPLE_LINE_COUNT]
    sample_text, text = "".join(sample), "".join(lines[first_index:])
    late_delimiters = [item for item in DELIMITERS if item in text and item not in sample_text]
    sample = [
        *sample,
        *(next(line for line in reversed(lines) if item in line) for item in late_delimiters),
    ]
    sample_text = "".join(sample)
    candidates = [delimiter for delimiter in DELIMITERS if delimiter in sample_text + "\t"]
    if len(candidates) == 1:
        return candidates[0]
    rows_by_delimiter = {delimiter: split_rows(sample, delimiter) for delimiter in candidates}
    counts = {
        delimiter: sum(row.has_time for row in _select_content(rows))
        for delimiter, rows in rows_by_delimiter.items()
    }
    best = [delimiter for delimiter in candidates if counts[delimiter] == max(counts.values())]
    return max(best, key=lambda item: _score_tie(rows_by_delimiter[item])) if best[1:] else best[0]


def _score_tie(rows: Rows) -> tuple[bool, bool, int]:
    """Return a sort key for the delimiter of `rows`: not a space, a header, leading numbers."""
    content = _select_content(rows)
    has_columns = bool(content) and len(content[-1].cells) > 1
    return (
        rows.delimiter != " ",
        has_columns and any(len(row.cells) > 1 and is_header(row) for row in islice(rows, 30)),
        sum(is_time(row.get_cell(0)) for row in content),
    )


def _select_content(rows: Rows) -> Rows:
    """Return `rows` without empty rows, comments and Audacity's frequency-range rows."""
    if "".join(map(itemgetter(0), rows.texts)).isalnum():
        return rows
    return rows.select_indices(
        [
            index
            for index, text in enumerate(rows.texts)
            if text[0].isalnum()
            or (text[0] != "\\" and any((row := rows[index]).texts) and not row.is_comment)
        ]
    )


def _split_header(path: Path, rows: Rows, options: LabelOptions) -> tuple[Row | None, Rows]:
    """Return the header row, if any, and the data rows, skipping titles and comments."""
    content_rows = _select_content(rows)
    timed_rows = list(islice((row for row in content_rows if row.has_time), _SAMPLE_LINE_COUNT))
    if not timed_rows:
        if all(is_header(row) for row in content_rows):
            raise InputError("the file holds no times.", path=path)
        row = next(row for row in reversed([*islice(content_rows, 2)]) if not is_header(row))
        raise InputError(
            f"found no time in seconds in {quote_excerpt(row.text)}.",
            path=path,
            location=f"line {row.line_number}",
        )
    median_row = timed_rows[len(timed_rows) // 2]
    column = next(
        column for column in range(len(median_row.cells)) if is_time(median_row.get_cell(column))
    )
    # A title may hold a year, but a fraction in the median row's first numeric column is data.
    first_data_row = next(
        (row for row in timed_rows if count_decimals(row.get_cell(column))), median_row
    )
    for row in reversed(rows.split_at_line(first_data_row.line_number)[0]):
        if row.is_comment and not row.get_cell(0).strip("#%"):  # a marker in a cell of its own
            row = (
                row._replace(cells=row.cells[1:]) if len(row.cells) > len(median_row.cells) else row
            )
        if is_header(row) and (not row.is_comment or len(row.cells) == len(median_row.cells)):
            return row, content_rows.split_at_line(row.line_number + 1)[1]
    # A row above the first time is a title, unless it resembles a mistyped time.
    first = next(
        row
        for row in content_rows
        if (is_time(row.get_cell(column)) and not _is_year_title(row, first_data_row, column))
        or _has_same_shape(row, median_row)
        or _MISTYPED_TIME_PATTERN.match(row.get_cell(column))
        or any(is_time(text) and count_decimals(text) for text in row.texts)
    )
    titles, body = content_rows.split_at_line(first.line_number)
    if titles:
        row = titles[-1]
        if options.time_columns and len(row.cells) >= len(median_row.cells):
            return row, body
        # Above fractions, `Beat` may be a title; above whole numbers it heads a count.
        is_counter = first_data_row is median_row and not count_decimals(
            median_row.get_cell(column)
        )
        role = parse_heading(row.get_cell(column))[0]
        if role and (is_counter or role not in ("beat", "bar", "label")):
            raise InputError(
                f"no column is headed 'time' or 'start', and "
                f"{row.get_cell(column)!r} does not hold times. Head the column of seconds 'time'. "
                + format_columns_hint("start=1"),
                path=path,
                location=f"line {row.line_number}",
            )
    return None, body


def _has_same_shape(row: Row, data_row: Row) -> bool:
    """Return whether `row` has the columns of `data_row`, and its first cell or several numbers."""
    column_count = len(data_row.cells)
    is_full = len(row.cells) == column_count or row.text.count("\t") >= column_count
    return is_full and sum(map(is_time, row.texts)) + (row.cells[0] == data_row.cells[0]) > 1


def _is_year_title(row: Row, first_data_row: Row, column: int) -> bool:
    """Return whether `row` is a title such as `1987`, above much smaller fractional times."""
    year, first = row.get_cell(column), first_data_row.get_cell(column)
    is_year = re.fullmatch(r"(18|19|20)\d\d", year) and row.line_number < first_data_row.line_number
    return bool(is_year and count_decimals(first) and parse_time(first) < 1000)


def _check_commas(path: Path, rows: Rows, columns: Sequence[Column]) -> None:
    """Reject ambiguous rows like `1,5`: a decimal comma, or 1 s with the label 5."""
    if "." in rows[0].get_cell(0):
        return
    comma_matches = list(filter(None, map(_COMMA_PATTERN.match, rows.texts)))
    if not comma_matches or "." in "".join(columns[0].texts):
        return
    if rows.delimiter == ",":
        is_ambiguous = len(comma_matches) == len(rows) and "." not in "".join(columns[1].texts)
    else:
        integer_parts, fractions = (
            [match[1] for match in comma_matches],
            [match[2] for match in comma_matches],
        )
        is_increasing = all(
            int(previous) < int(current) for previous, current in pairwise(fractions)
        )
        is_count = is_increasing and (
            len(fractions) > 4 or int(fractions[-1]) - int(fractions[0]) == len(fractions) - 1
        )
        is_decimal = (
            len(set(integer_parts)) < len(integer_parts)
            or any(len(fraction) > 1 and fraction[0] == "0" for fraction in fractions)
            or (max(map(len, fractions)) > 2 and not is_count)
        )
        is_ambiguous = len(columns) == 1 and not is_decimal
    if is_ambiguous:
        raise InputError(
            f"in {quote_excerpt(rows[0].text)} the comma may be a decimal "
            "mark or may separate columns. "
            "Add a first row of headings, such as 'time' or 'time,label'. "
            + format_columns_hint("start=2"),
            path=path,
            location=f"line {rows[0].line_number}",
        )


def _check_one_time_per_row(path: Path, rows: Rows) -> None:
    values = [parse_time(text.strip("[]")) for text in rows[0].texts if text]
    is_list = len(values) > 3 or rows[0].text.lstrip().startswith("[")
    if len(rows) == 1 and is_list and all(left < right for left, right in pairwise(values)):
        raise InputError(
            "the times are all in one row. Give each its own line.",
            path=path,
            location=f"line {rows[0].line_number}",
        )
