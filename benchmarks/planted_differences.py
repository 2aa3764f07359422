"""Planting known differences in the notes of real performances."""

from collections.abc import Iterator, Sequence
from contextlib import ExitStack
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from alignbench import Recording, load_dataset
from alignbench.aligning.invocation import align_with
from alignbench.core.audio_source import ArrayAudio
from alignbench.core.corpus import Performance, Piece
from alignbench.core.notes import Notes
from alignbench.differences.profile import SAMPLE_RATE, Profile, measure_profile
from alignbench.plugin_api.computation_cache import ComputationCache
from alignbench.runner.execution.audio_cache import AudioCache
from alignbench_datasets.effects.recorded_sounds import add_room

KINDS = "wrong", "missing", "added", "loudness", "tempo"
NOTE_TOLERANCE_SECONDS = 0.2
_PASSAGE_SECONDS = 4, 6
_RAMP_SECONDS = 0.5
_DECIBELS = 7, 10
_TEMPO_RATIOS = 1.3, 1.5
_NOTE_INTERVALS = -2, -1, 1, 2
_MIN_NOTE_SECONDS = 0.1


class Change(NamedTuple):
    """A difference in terms of the score, which can be planted in any performance."""

    kind: str
    """One of `KINDS`, or `accented` or `displaced`, which must not be reported."""
    note_id: str
    """The changed note, or the first note of the passage."""
    amount: float
    """Semitones from that note, decibels, the tempo ratio, or seconds of displacement."""
    length_seconds: float = 0


class Truth(NamedTuple):
    """A difference in the seconds of one recording."""

    kind: str
    start_seconds: float
    end_seconds: float
    pitch: int = 0
    """The played pitch or, for a missing note, the omitted one."""
    amount: float = 0

    def get_pitch(self, kind: str) -> int | None:
        """Return the pitch that is `added` or `missing`, if any. A wrong note has both."""
        if self.kind == "wrong":
            return self.pitch - int(self.amount) * (kind == "missing")
        return self.pitch if self.kind == kind else None


def draw_changes(piece: Piece, rng: np.random.Generator) -> list[Change]:
    """Return one change of each kind, each in its own fifth of `piece`.

    A changed note is any note that all performances play, however short, soft or doubled.
    """
    assert piece.score is not None and piece.score.notes is not None
    notes = piece.score.notes
    is_played = [np.isin(notes["id"], item.notes["score_id"]) for item in piece.performances]
    notes = notes[np.all(is_played, axis=0)]
    changes = []
    for kind, section in zip(rng.permutation(KINDS), np.array_split(notes, 5), strict=True):
        sign = rng.choice([-1, 1])
        if kind in ("loudness", "tempo"):
            note = rng.choice(section[: len(section) // 2])
            amount = (
                sign * rng.uniform(*_DECIBELS)
                if kind == "loudness"
                else rng.uniform(*_TEMPO_RATIOS) ** sign
            )
            changes.append(Change(str(kind), note["id"], amount, rng.uniform(*_PASSAGE_SECONDS)))
        else:
            note = rng.choice(section)
            chord = notes["pitch"][notes["onset_quarter"] == note["onset_quarter"]]
            intervals = [step for step in _NOTE_INTERVALS if note["pitch"] + step not in chord]
            changes.append(Change(str(kind), note["id"], rng.choice(intervals)))
    return changes


def plant_changes(
    performance: Performance, changes: list[Change]
) -> tuple[Performance, list[Truth]]:
    """Return the changed performance and the planted differences."""
    start, end, pitch, velocity = (column.copy() for column in performance.audio.notes)
    velocity, planted = velocity.astype(float), []
    grid = np.arange(-1, end.max() + 1, 0.01)
    slowness = np.ones(len(grid))
    for kind, note_id, amount, length in changes:
        (index,) = np.flatnonzero(performance.notes["score_id"] == note_id)
        onset = start[index]
        knots = onset + np.array([0, 0, length, length]) + np.tile([-0.5, 0.5], 2) * _RAMP_SECONDS
        if kind == "loudness":  # the renderer's gain is the square of the velocity
            velocity *= 10 ** (amount * np.interp(start, knots, [0, 1, 1, 0]) / 40)
        elif kind == "tempo":
            slowness /= amount ** np.interp(grid, knots, [0, 1, 1, 0])
        elif kind == "missing":
            velocity[index] = 0
        elif kind == "accented":
            velocity[index] *= 10 ** (amount / 40)
        elif kind == "displaced":
            start[index] = max(onset + amount, 0)
            end[index] = max(end[index], start[index] + _MIN_NOTE_SECONDS)
        else:
            if kind == "added":
                start, end, pitch, velocity = (
                    np.append(column, column[index]) for column in (start, end, pitch, velocity)
                )
                index = -1
            pitch[index] += amount
        planted.append(Truth(kind, onset, onset + length, int(pitch[index]), amount))

    def warp_seconds(seconds: np.ndarray) -> np.ndarray:
        return np.interp(seconds, grid, grid + 0.01 * np.cumsum(slowness - 1))

    notes = Notes(warp_seconds(start), warp_seconds(end), pitch, velocity.round().clip(0, 127))
    order = np.argsort(start, kind="stable")
    changed = replace(
        performance,
        audio=replace(performance.audio, notes=notes.select_notes(order[velocity[order] > 0])),
        event_seconds=warp_seconds(performance.event_seconds),
    )
    truths = [Truth(item.kind, *warp_seconds(np.array(item[1:3])), *item[3:]) for item in planted]
    return changed, truths


class Pool(NamedTuple):
    """Performances of one piece, aligned together, from which trials select columns."""

    performances: list[Performance]
    truths: list[list[Truth]]
    profiles: list[Profile]
    seconds: np.ndarray

    def select_columns(self, columns: Sequence[int]) -> Pool:
        return Pool(*([items[i] for i in columns] for items in self[:3]), self.seconds[:, columns])


def load_pieces(split: str) -> Sequence[Piece]:
    """Return the Vienna 4x22 pieces by pianists 1-11 (`development`) or 12-22 (`test`)."""
    names = [f"p{number + 11 * (split == 'test'):02}" for number in range(1, 12)]
    return load_dataset("vienna4x22", kind="score", recordings=names).pieces


def plant_individually(
    piece: Piece, seed: int, count: int
) -> list[tuple[Performance, list[Truth]]]:
    """Return `count` performances as they are, then each again with changes of its own."""
    rng, performances = np.random.default_rng(seed + 10 * count), piece.performances[:count]
    return [
        plant_changes(performance, draw_changes(piece, rng) if is_changed else [])
        for is_changed in (False, True)
        for performance in performances
    ]


def render_recordings(performances: Sequence[Performance], room_split: str = "") -> list[Recording]:
    """Render `performances`; with `room_split`, each pianist in one of four measured rooms."""
    if room_split:
        names = sorted({performance.name for performance in performances})
        performances = [
            add_room(item, 0, split=room_split, index=names.index(item.name) % 4)
            for item in performances
        ]
    cache, audio_cache = ComputationCache(), AudioCache(ComputationCache.create_persistent())
    with ExitStack() as stack:
        sounds = [audio_cache.open(item.audio, stack).read(SAMPLE_RATE) for item in performances]
    return [Recording(ArrayAudio(sound), cache) for sound in sounds]


def build_pool(planted: list[tuple[Performance, list[Truth]]], recordings: list[Recording]) -> Pool:
    performances, truths = map(list, zip(*planted, strict=True))
    profiles = [measure_profile(recording) for recording in recordings]
    return Pool(performances, truths, profiles, align_with("consensus", recordings).seconds)


def plant_pool(piece: Piece, seed: int, count: int | None = None, room_split: str = "") -> Pool:
    """Return the pool of `plant_individually`; by default of all the performances of `piece`."""
    planted = plant_individually(piece, seed, count or len(piece.performances))
    return build_pool(planted, render_recordings([item for item, _ in planted], room_split))


def generate_pools(split: str, has_rooms: bool) -> Iterator[Pool]:
    """Yield a pool per piece: eleven pianists in one acoustic, or six in different rooms."""
    for seed, piece in enumerate(load_pieces(split)):
        yield plant_pool(piece, seed, 6, split) if has_rooms else plant_pool(piece, seed)
