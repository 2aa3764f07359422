"""Splitting delimited text into cells, and parsing and formatting numbers."""

import csv
import io
import math
import re
from bisect import bisect_left
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cache
from itertools import count, repeat, zip_longest
from typing import NamedTuple

import numpy as np

DELIMITERS = ("\t", ";", ",", "|", " ")  # in order of priority, for ties

_NUMBER_PATTERN = re.compile(r"[-−+]?(\d+[.,]?\d*|[.,]\d+)([eE][-−+]?\d{1,2})?", re.ASCII)
_CLOCK_PATTERN = re.compile(r"(?:(\d+):)?(\d+):([0-5]\d(?:[.,]\d+)?)", re.ASCII)
_TIME_PATTERN = re.compile(f"{_NUMBER_PATTERN.pattern}|{_CLOCK_PATTERN.pattern}", re.ASCII)
_COMMENT_PATTERN = re.compile(r'\s*"?(%|#(?!N/A|[A-Z/0]+[!?]))')  # but not a spreadsheet's `#REF!`
_FRACTION_PATTERN = re.compile(r"[.,](\d+)")


class Row(NamedTuple):
    line_number: int
    text: str
    """The row's original text, with its line ending."""
    cells: list[str]
    is_quoted: bool
    """Whether CSV quoting was removed from `cells`."""

    @property
    def is_comment(self) -> bool:
        return bool(_COMMENT_PATTERN.match(self.text))

    @property
    def texts(self) -> Iterator[str]:
        if '"' not in self.text:
            return map(str.strip, self.cells)
        return map(self.get_cell, range(len(self.cells)))

    @property
    def has_time(self) -> bool:
        return any(map(_TIME_PATTERN.fullmatch, self.texts))

    def get_cell(self, column: int) -> str:
        """Return the stripped text of a cell; empty if `column` is out of range."""
        if column >= len(self.cells):
            return ""
        text = self.cells[column].strip()
        if not self.is_quoted and text[:1] == '"' and re.fullmatch(r'"([^"]|"")*"', text):
            return text[1:-1].replace('""', '"')
        return text

    def replace_cells(self, changes: dict[int, str], delimiter: str) -> Row:
        """Return the row with the cells in `changes`, keyed by column index, replaced."""
        if not changes:
            return self
        cells = [changes.get(column, cell) for column, cell in enumerate(self.cells)]
        pattern = _compile_cell_pattern(delimiter, self.is_quoted)
        columns = count()

        def replace_cell(match: re.Match[str]) -> str:
            if (text := changes.get(next(columns))) is None:
                return match[0]
            is_quoted = '"' in match[2] or delimiter in text
            padded = match[2].replace(match[2].strip(), f'"{text}"' if is_quoted else text)
            return match[1] + padded

        return self._replace(text=pattern.sub(replace_cell, self.text), cells=cells)


@cache
def _compile_cell_pattern(delimiter: str, is_quoted: bool) -> re.Pattern[str]:
    """Return a pattern whose groups are the delimiter before a cell, and the cell as written."""
    if delimiter == " ":
        return re.compile(r"(\s*)(\S+)")
    quoted = r' *"[^"]*(?:""[^"]*)*"|' if is_quoted else ""
    return re.compile(rf"(^|[{delimiter}])({quoted}[^{delimiter}\r\n]*)")


@dataclass(frozen=True)
class Rows:
    """A sequence of rows, each split on access. A `Row` per line would double the reading time."""

    line_numbers: Sequence[int]
    texts: Sequence[str]
    delimiter: str
    quoted_cells: Mapping[int, list[str]] | None = None
    """Each row's cells by line number, if CSV quoting applies."""

    def __len__(self) -> int:
        return len(self.texts)

    def __getitem__(self, index: int) -> Row:
        return self._build_row(self.line_numbers[index], self.texts[index])

    def __iter__(self) -> Iterator[Row]:
        return map(self._build_row, self.line_numbers, self.texts, strict=True)

    def _build_row(self, line_number: int, text: str) -> Row:
        if self.quoted_cells:
            return Row(line_number, text, self.quoted_cells[line_number], True)
        separator = None if self.delimiter == " " else self.delimiter
        return Row(line_number, text, text.rstrip("\r\n").split(separator), False)

    def select_indices(self, indices: Sequence[int]) -> Rows:
        line_numbers = [self.line_numbers[index] for index in indices]
        return replace(self, line_numbers=line_numbers, texts=[self.texts[i] for i in indices])

    def split_at_line(self, line_number: int) -> tuple[Rows, Rows]:
        """Return the rows above `line_number`, and the rest."""
        index = bisect_left(self.line_numbers, line_number)
        above, rest = (
            replace(self, line_numbers=self.line_numbers[part], texts=self.texts[part])
            for part in (slice(index), slice(index, None))
        )
        return above, rest

    def split_columns(self) -> list[list[str]]:
        """Return the stripped texts of each column, with empty cells where a row is short."""
        joined = self.delimiter.join(self.texts)
        if '"' in joined or self.delimiter == " ":
            return list(map(list, zip_longest(*[row.texts for row in self], fillvalue="")))
        if joined.count(self.delimiter) < len(self):
            return [list(map(str.strip, self.texts))]
        counts = list(map(str.count, self.texts, repeat(self.delimiter)))
        stride = max(counts) + 1
        if sum(counts) < len(counts) * (stride - 1):
            joined = self.delimiter.join(
                text + self.delimiter * (stride - 1 - count)
                for text, count in zip(self.texts, counts, strict=True)
            )
        cells = list(map(str.strip, joined.split(self.delimiter)))
        return [cells[column::stride] for column in range(stride)]


def split_lines(text: str) -> list[str]:
    """Return the lines with their endings. Unlike in `str.splitlines`, only CR and LF end one."""
    return io.StringIO(text, newline="").readlines()


def split_rows(lines: Sequence[str], delimiter: str) -> Rows:
    """Split `lines` into rows, applying CSV quoting only where it is valid.

    Audacity and hand-typed files do not quote, so a quotation mark may be part of a label.
    """
    if delimiter not in "\t " and '"' in "".join(lines):
        reader = csv.reader(lines, delimiter=delimiter, strict=True, skipinitialspace=True)
        texts, cells_by_line, start = [], {}, 0
        with suppress(csv.Error):
            for cells in reader:
                cells_by_line[start + 1] = cells
                texts.append("".join(lines[start : reader.line_num]))
                start = reader.line_num
            return Rows(list(cells_by_line), texts, delimiter, cells_by_line)
    return Rows(range(1, len(lines) + 1), lines, delimiter)


def parse_number(text: str) -> float:
    """Parse `1.5` or `1,5`; return NaN for other text."""
    if not _NUMBER_PATTERN.fullmatch(text):
        return math.nan
    value = float(text.replace(",", ".").replace("−", "-"))
    return value if math.isfinite(value) else math.nan


def parse_numbers(texts: Sequence[str], parse_text: Callable[[str], float]) -> np.ndarray:
    """Return `parse_text` of each text, but convert a column of plain decimals at once."""
    joined = "".join(texts)
    if joined.isascii() and joined.replace(".", "").replace(",", "").encode().isdigit():
        decimals = " ".join(texts).replace(",", ".").split(" ") if "," in joined else texts
        with suppress(ValueError):  # an empty cell, or one such as `1.2.3`
            values = np.fromiter(map(float, decimals), float, len(texts))
            return np.where(np.isfinite(values), values, np.nan)
    if not re.search(r"\n[-+−]?[.,]?\d", "\n" + "\n".join(texts)):
        return np.full(len(texts), np.nan)
    return np.array([parse_text(text) for text in texts])


def parse_time(text: str) -> float:
    """Parse a number, `m:ss.s` or `h:mm:ss.s` as seconds; return NaN for other text."""
    if ":" in text and (clock := _CLOCK_PATTERN.fullmatch(text)):
        return 3600 * float(clock[1] or 0) + 60 * float(clock[2]) + parse_number(clock[3])
    return parse_number(text)


def is_time(text: str) -> bool:
    return bool(_TIME_PATTERN.fullmatch(text))


def count_decimals(text: str) -> int:
    return len(fraction[1]) if (fraction := _FRACTION_PATTERN.search(text)) else 0


def format_time(example: str, value: float, decimal_mark: str, decimal_count: int) -> str:
    """Format `value` in the notation of `example`: a number, `m:ss.s` or `h:mm:ss.s`."""
    if ":" not in example or value < 0:
        return f"{value:z.{decimal_count}f}".replace(".", decimal_mark)
    minutes, seconds = divmod(round(value, decimal_count), 60)
    width = example.index(":")
    clock = f"{minutes:0{width}.0f}"
    if example.count(":") > 1:
        clock = f"{minutes // 60:0{width}.0f}:{minutes % 60:02.0f}"
    return f"{clock}:{seconds:0{decimal_count + 3}.{decimal_count}f}".replace(".", decimal_mark)


def quote_excerpt(text: str) -> str:
    return repr(text.strip()[:40])
