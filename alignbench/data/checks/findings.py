"""The input and output types of the data checks."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Literal, NamedTuple

import numpy as np

from alignbench.core.audio_source import AudioSource
from alignbench.io.labels.events import MAX_OVERRUN_SECONDS

type FindingKind = Literal[
    "unreadable", "unpaired", "offset", "drift", "mismatch", "ends-early", "starts-late",
    "outside", "duplicate", "unordered", "structure", "tuning", "unused",
]  # fmt: skip


@dataclass(frozen=True)
class Finding:
    file: str
    kind: FindingKind
    message: str
    values: Mapping[str, float] = field(default_factory=dict)
    """The numeric values in `message`, such as `offset_seconds`."""

    @property
    def is_blocking(self) -> bool:
        if self.kind == "outside":
            return self.values["overrun_seconds"] > MAX_OVERRUN_SECONDS
        return self.kind in ("unreadable", "unpaired")


class CheckInput(NamedTuple):
    """One recording's labels, from a user's file or from a dataset's adapter."""

    file: str
    seconds: np.ndarray
    """Event times in file order, without NaN."""
    locations: Sequence[str]
    are_notes: bool
    """Notes may coincide, and those of an arpeggio may be out of order. Taps may not."""
    audio_file: str = ""
    audio: AudioSource | None = None


def format_locations(locations: Sequence[str]) -> str:
    """Join the first three `locations`, followed by the count of the rest."""
    suffix = f" and {len(locations) - 3} more" if len(locations) > 3 else ""
    return ", ".join(locations[:3]) + suffix
