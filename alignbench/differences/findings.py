"""The result of a comparison of notes, loudness and tempo."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Literal, NamedTuple

import numpy as np

type Kind = Literal["wrong", "missing", "added", "loudness", "tempo", "feature"]

RANKED_COUNT = 10
"""The number of findings that a comparison without a significance test lists by default."""


class Finding(NamedTuple):
    """One way in which a recording differs from the rest, or the first group from the second."""

    kind: Kind
    recording: int | None
    """The index of the recording; `None` for the first group."""
    start_seconds: float
    end_seconds: float
    """On the common timeline, the mean of the recordings' times."""
    recording_seconds: np.ndarray
    """`(2, K)`: the start and the end in each recording, NaN for no counterpart."""
    statistic: float
    """The standardised effect size; negative for a missing note, softer, slower or less."""
    p_value: float = math.nan
    """Corrected for the whole comparison; NaN without a test.

    Loudness and tempo are tested only between groups, and nothing is with too few recordings.
    """
    amount: float = math.nan
    """Decibels for `loudness`, and the ratio for `tempo`."""
    pitch: int | None = None
    """The MIDI pitch that the subject plays and the others do not, or a feature's bin."""
    expected_pitch: int | None = None
    """The MIDI pitch that the others play and the subject does not."""
    is_notable: bool = False
    """True if it is listed even without significance: a passage with a large `statistic`, or a note
    within the comparison's false discovery rate."""

    def is_reported(self, alpha: float) -> bool:
        """Return whether the finding is significant at `alpha`, or notable."""
        return self.is_notable or self.p_value <= alpha


@dataclass(frozen=True, kw_only=True, eq=False)
class Comparison:
    """The findings of one comparison, and the curves behind them."""

    candidates: Sequence[Finding]
    """The reported findings, then the strongest of the rest."""
    is_tested: bool
    """False if there are too few recordings for p-values."""
    alpha: float
    first_group: Sequence[int] | None
    untested_fraction: float
    """The fraction of the common timeline that too few recordings share."""
    key_signature: int = 0
    """The estimated number of sharps, or of flats if negative, for spelling pitches."""
    curves: Mapping[Kind, np.ndarray] = field(default_factory=dict)
    """`(K, blocks)` each: `loudness` in dB and log `tempo`, relative to the median recording."""
    curve_seconds: np.ndarray = field(default_factory=lambda: np.empty(0))
    """`(blocks,)`, on the common timeline. A repeat's blocks come last."""

    def select_findings(self, min_count: int = 0) -> list[Finding]:
        """Return the significant and the notable findings in time order, padded to `min_count`.

        Without a test, return the `min_count` or else `RANKED_COUNT` strongest, in that order.
        """
        if not self.is_tested:
            return list(self.candidates[: min_count or RANKED_COUNT])
        count = max(min_count, sum(finding.is_reported(self.alpha) for finding in self.candidates))
        return sorted(self.candidates[:count], key=lambda finding: finding.start_seconds)
