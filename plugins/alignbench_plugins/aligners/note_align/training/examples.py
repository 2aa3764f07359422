"""Training examples: a score with its true onsets, and a rendered performance of it."""

from collections.abc import Sequence
from itertools import batched
from pathlib import Path
from typing import NamedTuple

import numpy as np

from alignbench import Piece, build_note_array
from alignbench_plugins.notes.training.acoustics import add_vibrato, simulate_recording
from alignbench_plugins.notes.training.music import generate_parts
from alignbench_plugins.notes.training.synthesis import render_parts

_CLIP_SECONDS = 20.0
_SAMPLE_COUNT = 245_760
_PEDALLED_FRACTION = 0.6
_INNER_OMISSION_FACTOR = 3.0
"""How much more often a note is omitted if it is not the highest of its chord."""
# General MIDI programs.
_PIANOS = (0, 0, 0, 1, 2)
_PLUCKED = (4, 6, 11, 24, 24, 25, 45, 46)
SUSTAINED = (19, 21, 40, 40, 40, 41, 42, 42, 48, 48, 49, 52, 53, 56, 60, 65, 68, 70, 71, 73, 73)


class Example(NamedTuple):
    notes: np.ndarray
    """The score. `onset_sec` has the true onsets, and NaN for an omitted note."""
    played_rows: np.ndarray
    """Start, end, pitch and velocity of each sounding note, wrong notes included."""
    samples: np.ndarray


def load_examples(
    seed: int, sound_font: Path, pieces: Sequence[Piece], count: int, cache_directory: Path
) -> list[Example]:
    """Return the result of `generate_examples`, which is stored in `cache_directory`."""
    path = cache_directory / f"{sound_font.stem}-{seed}-{count}.npz"
    if not path.exists():
        examples = generate_examples(seed, sound_font, pieces, count)
        cache_directory.mkdir(parents=True, exist_ok=True)
        partial_path = path.with_suffix(".partial.npz")
        np.savez(partial_path, *(array for example in examples for array in example))
        partial_path.replace(path)
    with np.load(path) as archive:
        return [Example(*arrays) for arrays in batched(archive.values(), 3, strict=True)]


def generate_examples(
    seed: int, sound_font: Path, pieces: Sequence[Piece], count: int
) -> list[Example]:
    """Return `count` examples, about half from performances of `pieces` and the rest generated."""
    rng = np.random.default_rng(seed)
    clips, parts, programs = [], [], []
    for _ in range(count):
        family = (_PIANOS, _PLUCKED, SUSTAINED)[rng.choice(3, p=[0.55, 0.13, 0.32])]
        notes = _sample_excerpt(rng, pieces) if rng.random() < 0.45 else _generate_notes(rng)
        if family is SUSTAINED and rng.random() < 0.4:  # a single line
            notes = notes[np.lexsort((notes["pitch"], notes["onset_quarter"]))]
            notes = notes[np.diff(notes["onset_quarter"], append=np.inf) > 0]
            gaps = np.diff(notes["onset_sec"], append=np.inf) + rng.uniform(-0.03, 0.03)
            notes["duration_sec"] = np.fmin(notes["duration_sec"], gaps).clip(0.04)
        _omit_notes(rng, notes)
        has_pedal = family is not SUSTAINED and rng.random() < _PEDALLED_FRACTION
        played = _build_played_rows(rng, notes, has_pedal=has_pedal)
        is_low = played[:, 2] < np.median(played[:, 2]) * (family is SUSTAINED)
        clip_parts = [rows for rows in (played[is_low], played[~is_low]) if len(rows)]
        clips.append((notes, clip_parts, family))
        parts += clip_parts
        programs += rng.choice(family, len(clip_parts)).tolist()
    part_audio = iter(render_parts(parts, programs, sound_font, _SAMPLE_COUNT))
    examples = []
    for notes, clip_parts, family in clips:
        mix = np.zeros(_SAMPLE_COUNT)
        for _ in clip_parts:
            has_vibrato = family is SUSTAINED and rng.random() < 0.4
            mix += add_vibrato(rng, next(part_audio)) if has_vibrato else next(part_audio)
        samples = simulate_recording(rng, mix).astype(np.float16)
        examples.append(Example(notes, np.vstack(clip_parts), samples))
    return examples


def _sample_excerpt(rng: np.random.Generator, pieces: Sequence[Piece]) -> np.ndarray:
    """Return score notes with a real performance's times, at another tempo and pitch."""
    piece = pieces[int(rng.integers(len(pieces)))]
    performed = piece.performances[int(rng.integers(len(piece.performances)))].notes
    assert performed is not None
    assert piece.score is not None
    notes = piece.score.create_source().notation.notes.copy()
    row_by_id = {id_: row for row, id_ in enumerate(performed["score_id"].tolist())}
    notes = notes[np.isin(notes["id"], performed["score_id"])]
    performed = performed[[row_by_id[id_] for id_ in notes["id"].tolist()]]
    _, chords = np.unique(notes["onset_quarter"], return_inverse=True)
    chord_seconds = (np.bincount(chords, performed["onset_sec"]) / np.bincount(chords))[chords]
    tempo_factor = np.exp(rng.uniform(-0.2, 0.9))
    seconds = chord_seconds / tempo_factor
    seconds -= rng.uniform(-5, seconds.max() - _CLIP_SECONDS + 5)
    asynchronies = (performed["onset_sec"] - chord_seconds) / np.sqrt(tempo_factor)
    notes["onset_sec"] = np.maximum(seconds + asynchronies, 0)
    notes["duration_sec"] = performed["duration_sec"] / tempo_factor * rng.uniform(1, 1.8)
    notes["velocity"] = np.clip(performed["velocity"] + rng.normal(5, 10), 10, 127)
    notes["pitch"] += rng.integers(-5, 10)
    return notes[(seconds > 0.3) & (seconds < _CLIP_SECONDS)]


def _generate_notes(rng: np.random.Generator) -> np.ndarray:
    """Return random music with asynchronies, rolled chords and timing noise."""
    rows = np.vstack(generate_parts(rng, _CLIP_SECONDS))
    rows = rows[np.argsort(rows[:, 0])]
    chord_starts = [rows[0, 0]]
    for start in rows[:, 0]:
        if start - chord_starts[-1] > 0.065:
            chord_starts.append(start)
    chords = np.searchsorted(chord_starts, rows[:, 0], side="right") - 1
    _, unique_rows = np.unique(chords * 128 + rows[:, 2], return_index=True)
    (start, end, pitch, velocity), chords = rows[unique_rows].T, chords[unique_rows]
    positions = np.array(chord_starts)
    lags = np.diff(positions, prepend=positions[0] - 0.3)
    noise = np.exp(rng.uniform(0.03, 0.15) * rng.standard_t(3, len(lags)).clip(-6, 6))
    performed_lags = lags * noise
    is_rolled = rng.random(len(lags)) < rng.choice([0, 0.04, 0.3]) * (lags > 0.2)
    sizes = np.bincount(chords)
    roll_seconds = is_rolled * rng.uniform(0.1, 0.7, len(lags)) * np.minimum(lags, 0.6)
    ranks_from_top = (sizes.cumsum() - 1)[chords] - np.arange(len(chords))
    jitter = rng.choice([0.005, 0.012, 0.02]) * rng.standard_t(4, len(chords)).clip(-6, 6)
    seconds = performed_lags.cumsum()[chords] + jitter
    seconds -= ranks_from_top * (roll_seconds / np.maximum(sizes - 1, 1))[chords]
    notes = build_note_array(
        pitch=pitch,
        onset_quarter=positions[chords],
        duration_quarter=np.minimum(end - start, 1.5),
        onset_sec=np.maximum(seconds, 0),
        duration_sec=end - start,
        velocity=velocity,
        has_arpeggio=(is_rolled & (rng.random(len(lags)) < 0.3))[chords],
    )
    return notes[performed_lags.cumsum()[chords] < _CLIP_SECONDS]


def _omit_notes(rng: np.random.Generator, notes: np.ndarray) -> None:
    """Set `onset_sec` of some random `notes` to NaN."""
    order = np.lexsort((notes["pitch"], notes["onset_quarter"]))
    is_inner = np.diff(notes["onset_quarter"][order], append=np.inf) == 0
    rates = rng.choice([0, 0.012, 0.04]) * np.where(is_inner, _INNER_OMISSION_FACTOR, 1)
    notes["onset_sec"][order[rng.random(len(notes)) < rates]] = np.nan


def _build_played_rows(
    rng: np.random.Generator, notes: np.ndarray, *, has_pedal: bool
) -> np.ndarray:
    """Return rows of start, end, pitch and velocity, with some wrong notes added."""
    notes = notes[~np.isnan(notes["onset_sec"])]
    starts = notes["onset_sec"]
    rows = np.column_stack(
        [starts, starts + notes["duration_sec"], notes["pitch"], notes["velocity"]]
    )
    wrong_rows = rows[rng.random(len(rows)) < rng.choice([0, 0.03])]
    wrong_rows[:, 2] += rng.choice([-2, -1, 1, 2], len(wrong_rows))
    rows = np.vstack([rows, wrong_rows])
    if has_pedal:
        period_seconds = rng.uniform(0.4, 2.0)
        rows[:, 1] = np.maximum(rows[:, 1], np.ceil(rows[:, 0] / period_seconds) * period_seconds)
    rows = rows[np.lexsort((rows[:, 0], rows[:, 2]))]
    limits = np.where(np.diff(rows[:, 2], append=0) == 0, np.roll(rows[:, 0], -1), np.inf)
    rows[:, 1] = np.minimum(rows[:, 1], np.minimum(limits - 0.002, _CLIP_SECONDS + 1.5))
    rows[:, 1] = np.maximum(rows[:, 1], rows[:, 0] + 0.001)
    return rows
