"""The append-only file that makes each edit durable before the page shows it."""

import os
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Literal

from pydantic import TypeAdapter, ValidationError

from alignbench.core.errors import InputError
from alignbench.player.state import Change


@dataclass(frozen=True)
class Entry:
    """One line. The first is `start`, whose change builds the state before any edit."""

    action: Literal["start", "edit", "undo", "redo", "save"]
    change: Change = field(default_factory=Change)
    saved_digests: dict[str, str] = field(default_factory=dict)
    """For `save`, the digest of each written label file, by name."""


_ENTRY_ADAPTER = TypeAdapter(Entry)


def fill_score_beats(entries: list[Entry], initial_change: Change) -> None:
    """Copy `Event.score_beats`, which earlier journals lack, from `initial_change` to `entries`."""
    score_beats = {
        event.file_seconds: event.score_beats for event in initial_change.events.values() if event
    }
    for entry in entries:
        for key, event in entry.change.events.items():
            if event and event.score_beats is None and event.file_seconds is not None:
                value = score_beats.get(event.file_seconds)
                entry.change.events[key] = replace(event, score_beats=value)


class Journal:
    def __init__(self, path: Path) -> None:
        self.path = path
        self._complete_bytes = 0

    @property
    def is_empty(self) -> bool:
        return not self._complete_bytes

    def read_entries(self) -> list[Entry]:
        """Return the entries, without a last line that a crash left incomplete."""
        content = self.path.read_bytes() if self.path.is_file() else b""
        self._complete_bytes = content.rfind(b"\n") + 1
        entries = []
        for index, line in enumerate(content[: self._complete_bytes].splitlines()):
            try:
                entries.append(_ENTRY_ADAPTER.validate_json(line))
            except ValidationError:
                raise InputError(
                    "the journal of corrections is damaged. Delete this line and those after it.",
                    path=self.path,
                    location=f"line {index + 1}",
                ) from None
        return entries

    def append_entry(self, entry: Entry) -> None:
        """Write `entry` to the disk. Raises `InputError` if another process has appended one."""
        line = _ENTRY_ADAPTER.dump_json(entry) + b"\n"
        self.path.parent.mkdir(parents=True, exist_ok=True)
        with self.path.open("a+b") as file:
            file.seek(max(self._complete_bytes - 1, 0))
            if file.read().count(b"\n") != (not self.is_empty):
                raise InputError(
                    "another `alignbench view` has edited these recordings, or the journal was "
                    "removed. Restart this one.",
                    path=self.path,
                )
            file.truncate(self._complete_bytes)
            file.write(line)
            file.flush()
            os.fsync(file.fileno())
        self._complete_bytes += len(line)
