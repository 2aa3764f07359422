"""The columns of a label table: their values, and the roles assigned to them."""

import math
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Literal, NamedTuple

import numpy as np

from alignbench.io.label_options import format_option_hint
from alignbench.io.labels.metre import parse_bars_and_beats
from alignbench.io.labels.table.tokenizer import count_decimals, parse_numbers, parse_time

type TimeRole = Literal["start", "end", "duration"]

TOLERANCE_SECONDS = 0.016
"""The rounding error allowed between a start, an end and a duration with two decimals each."""
_MISSING_VALUES = frozenset({"", "nan", "n/a", "na", "?", "--undefined--"})
_UNITS_SECONDS = 1 / np.array([1, 1000, 16e3, 22_050, 32e3, 44_100, 48e3, 96e3])


@dataclass(frozen=True, eq=False)
class Column:
    """The cells of one column in the data rows."""

    index: int
    texts: Sequence[str]

    @cached_property
    def values(self) -> np.ndarray:
        """The cells as numbers, with clock times in seconds; NaN for other text."""
        return parse_numbers(self.texts, parse_time)

    @cached_property
    def is_numeric(self) -> bool:
        """Whether at least half of the cells that are not `NaN` or `n/a` are numbers."""
        count = np.isfinite(self.values).sum()
        return bool(count) and (
            2 * count >= len(self.texts)
            or 2 * count >= sum(not (text and is_missing(text)) for text in self.texts)
        )

    @cached_property
    def is_clock(self) -> bool:
        return ":" in "".join(self.texts)

    @cached_property
    def is_fractional(self) -> bool:
        return bool((np.floor(self.values) < self.values).any())

    @cached_property
    def has_bars_and_beats(self) -> bool:
        """Whether the cells count bars and beats, as `7.3 8.1` does."""
        return bool(parse_bars_and_beats(tuple(self.texts)))

    @cached_property
    def decimal_count(self) -> int:
        """The maximum number of decimals in a sample of about 50 cells."""
        return max(map(count_decimals, self.texts[:: len(self.texts) // 50 + 1]), default=0)

    def find_unit_seconds(self, seconds: np.ndarray) -> float | None:
        """Return the unit in which this column equals `seconds`, if there is one."""
        last_error = np.abs(self.values[-1] * _UNITS_SECONDS - seconds[-1])
        units = _UNITS_SECONDS[~(last_error > TOLERANCE_SECONDS)].tolist()
        return next((unit for unit in units if is_close(self.values * unit, seconds)), None)


class TimeColumn(NamedTuple):
    column: Column
    role: TimeRole
    unit_seconds: float = 1.0

    @property
    def seconds(self) -> np.ndarray:
        return self.column.values * (1 if self.column.is_clock else self.unit_seconds)


@dataclass(frozen=True, kw_only=True)
class Layout:
    """The roles of a table's columns. A transfer rewrites `times` and nothing else."""

    format: str
    times: Sequence[TimeColumn]
    """A start first. A role recurs if the table gives it in several notations."""
    unresolved: Sequence[Column] = ()
    """Columns that may hold times but have no known role. Any of them prevents a transfer."""
    label: Sequence[Column] = ()
    """The columns that together make the label."""
    tier: Column | None = None
    is_column_per_tier: bool = False
    """Whether `label` is a tier, so that rows with an empty label belong to other tiers."""
    bar: Column | None = None
    beat: Column | None = None
    position: Column | None = None

    def format_roles(self) -> str:
        """Return the value of `--time-columns` that selects these columns."""
        roles = [f"{time.role}={time.column.index + 1}" for time in self.times]
        roles += [f"label={column.index + 1}" for column in self.label] or ["label="]
        return ",".join(roles + ([f"tier={self.tier.index + 1}"] if self.tier else []))


def is_missing(text: str) -> bool:
    return text.casefold() in _MISSING_VALUES


def is_close(first: np.ndarray, second: np.ndarray) -> bool:
    """Return whether two arrays of seconds overlap and agree wherever both have a value."""
    errors = np.abs(first - second)
    return bool(np.isfinite(errors).any() and not (errors > TOLERANCE_SECONDS).any())


def compute_median(values: np.ndarray) -> float:
    """Return the lower median of the finite `values`; NaN if there are none."""
    values = np.sort(values[np.isfinite(values)])
    return float(values[(len(values) - 1) // 2]) if len(values) else math.nan


def is_near_start(column: Column, start_seconds: np.ndarray) -> bool:
    """Return whether `column` rises with the starts and stays near them, as a time would."""
    if not (column.is_numeric and column.is_fractional) or len(start_seconds) < 3:
        return False
    intervals = np.abs(np.diff(start_seconds))
    max_distance = 2 * compute_median(intervals[intervals > 0])
    is_near = np.abs(column.values - start_seconds) <= max(
        max_distance, 0.1 * np.ptp(start_seconds)
    )
    is_rising = (np.diff(column.values) > 0).mean() > 0.6
    return bool(is_near.mean() > 0.8 and is_rising) and not column.has_bars_and_beats


def is_possible_label(column: Column) -> bool:
    """Return false for measurements, such as tempo or loudness, whose values are not ids."""
    if not column.is_numeric or (np.diff(column.values) >= 0).all():
        return True
    counts = Counter(column.texts)
    return 2 * sum(counts[text] for text in counts if count_decimals(text) > 2) < counts.total()


def describe_columns(columns: Sequence[Column], conjunction: str) -> str:
    """Return the numbers and first cells of `columns`, for an error message."""
    return f" {conjunction} ".join(
        f"column {column.index + 1} ({', '.join(text[:16] for text in column.texts[:3])})"
        for column in columns
    )


def format_columns_hint(example: str) -> str:
    return (
        f"List every time column with {format_option_hint('time_columns', example)}; "
        "the roles are start, end and duration."
    )
