"""A score aligned with the reference recording: its bars, its beats and its engraving."""

import json
import subprocess
import sys
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import cached_property, partial
from pathlib import Path
from typing import Any

import numpy as np

from alignbench.aligning.align_files import align
from alignbench.aligning.scores.beats import Beat, has_metrical_grid, list_beats
from alignbench.aligning.scores.result import ScoreFileAlignment
from alignbench.core.alignment import Alignment
from alignbench.core.errors import NoMatch
from alignbench.core.notation import Notation, WrittenScore
from alignbench.io.notation import read_notation
from alignbench.player.state import Event

_ENGRAVING_TIMEOUT_SECONDS = 300


@dataclass(frozen=True, eq=False)
class AlignedScore:
    notation: Notation
    """The score as the reference plays it."""
    alignment: Alignment
    """From time on the score's axis to position."""
    engraving: dict[str, Any] | None
    """The output of `alignbench.player.engraving`; `None` for MIDI or after a failure."""

    @property
    def is_engraved(self) -> bool:
        return self.engraving is not None

    @cached_property
    def rows(self) -> np.ndarray:
        """The matched rows of `alignment`, shape `(n, 2)`."""
        return self.alignment.seconds[np.isfinite(self.alignment.seconds).all(axis=1)]

    @cached_property
    def played_beats(self) -> dict[float, Beat]:
        """The beats of the played part, by position."""
        beats: dict[float, Beat] = {}
        low, high = self.rows[[0, -1], 0] + [-1e-6, 1e-6]
        candidates = [beat for beat in list_beats(self.notation) if low <= beat.position <= high]
        positions = self.alignment.transfer([beat.position for beat in candidates])
        for beat, position in zip(candidates, positions.round(4).tolist(), strict=True):
            if np.isfinite(position):
                beats.setdefault(position, beat)
        return beats

    def list_events(self) -> list[Event]:
        """Return the played beats, labelled `BAR.BEAT`."""
        return [
            Event(
                position,
                f"{beat.bar_number}.{beat.number}",
                position,
                beat=beat.number,
                score_beats=beat.played_beats,
            )
            for position, beat in self.played_beats.items()
        ]

    def list_resources(self) -> dict[str, Callable[[], bytes]]:
        if self.engraving is None:
            return {}
        description = {
            "rows": self.rows.round(4).tolist(),
            "played_bars": self.notation.bars[["onset_quarter", "written_index"]].tolist(),
            "written_bars": self.engraving["bars"],
        }
        texts = {f"score/{index}.svg": svg for index, svg in enumerate(self.engraving["systems"])}
        texts["score/score.json"] = json.dumps(description)
        return {name: partial(str.encode, text) for name, text in texts.items()}


def align_score(path: Path, reference_path: Path, problems: list[str]) -> AlignedScore | None:
    """Align the score with the reference. What cannot be shown is appended to `problems`."""
    notation = read_notation(path)
    if not has_metrical_grid(notation):
        problems.append(f"{path}: its notes do not fit its bars, so it cannot serve as a score.")
        return None
    with ThreadPoolExecutor(1) as pool:
        written = notation.written
        engraving = pool.submit(_engrave_score, path, written, problems) if written else None
        try:
            alignment = align([path, reference_path])
        except NoMatch as error:
            problems.append(str(error))
            return None
    assert isinstance(alignment, ScoreFileAlignment)
    performance = alignment.performances[1]
    return AlignedScore(
        performance.notation, performance.alignment, engraving.result() if engraving else None
    )


def _engrave_score(path: Path, written: WrittenScore, problems: list[str]) -> dict[str, Any] | None:
    """Run Verovio in another process, because it holds the GIL and may crash on unusual scores."""
    command = [sys.executable, "-P", "-m", "alignbench.player.engraving", str(path.absolute())]
    try:
        process = subprocess.run(
            command, capture_output=True, check=True, timeout=_ENGRAVING_TIMEOUT_SECONDS
        )
    except subprocess.SubprocessError:
        problems.append(f"{path}: Verovio failed to engrave the score, so it is not shown.")
        return None
    engraving = json.loads(process.stdout)
    bar_count = len(written.bars) - len(written.continuation_bars)
    if len(engraving["bars"]) != bar_count:
        problems.append(
            f"{path}: Verovio engraved {len(engraving['bars'])} bars of {bar_count}, so the "
            "score is not shown."
        )
        return None
    bars = engraving["bars"]
    for index in written.continuation_bars:  # Verovio engraves a divided bar as one
        start, bar = float(written.bars["duration_quarter"][index - 1]), bars[index - 1]
        notes = [(round(offset - start, 6), note_id) for offset, note_id in bar["notes"]]
        bars.insert(index, bar | {"notes": [note for note in notes if note[0] >= 0]})
        bar["notes"] = bar["notes"][: len(notes) - len(bars[index]["notes"])]
    return engraving
