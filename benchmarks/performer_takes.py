"""Takes by one performer: the real ones of `k265-scores`, and generated ones that vary as much."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import reduce
from typing import NamedTuple

import numpy as np

from alignbench import load_dataset, read_match
from alignbench.core.corpus import Performance, Piece
from alignbench.core.directories import get_data_directory
from alignbench_datasets.synthesis.pedals import apply_pedals
from alignbench_datasets.synthesis.rendered_audio import Instrument, RenderedAudio
from benchmarks import planted_differences as planting
from benchmarks.planted_differences import Pool

_K265_POOL_COUNT, _GENERATED_TAKE_COUNT = 4, 6
_GRID_SECONDS = 0.01
_TEMPO_RATIOS = 0.9, 1.1


class Variation(NamedTuple):
    """How K takes differ from their mean, apart from their overall level and tempo."""

    log_slowness: np.ndarray
    """`(K, steps)`: at every `_GRID_SECONDS` of the mean take."""
    log_velocities: np.ndarray
    """`(K, notes)`, in time order."""
    asynchronies: np.ndarray
    """`(K, notes)`: the seconds from each note's chord to the note."""


def load_k265() -> Piece:
    return load_dataset("k265-scores", kind="score").pieces[0]


def generate_k265_pools() -> Iterator[Pool]:
    """Yield pools of the five real takes, rendered from their MIDI, each with other changes."""
    piece, performances = load_k265(), []
    directory = get_data_directory() / "k265-scores/mec-variation/alignments/match"
    for performance in piece.performances:
        match = read_match(directory / f"{performance.name}.match")
        notes = apply_pedals(match.notes, match.sustain, match.soft)
        audio = RenderedAudio(notes, Instrument.from_name())
        performances.append(replace(performance, audio=audio))
    for seed in range(_K265_POOL_COUNT):
        yield planting.plant_pool(replace(piece, performances=performances), seed)


def measure_variation(performances: Sequence[Performance]) -> Variation:
    """Return the variation of the score notes that all of `performances` play."""
    score_ids = reduce(np.intersect1d, [item.notes["score_id"] for item in performances])
    rows = [
        np.intersect1d(item.notes["score_id"], score_ids[score_ids != ""], return_indices=True)[1]
        for item in performances
    ]
    notes = np.array([item.notes[row] for item, row in zip(performances, rows, strict=True)])
    notes = notes[:, np.argsort(notes["onset_sec"].mean(axis=0))]
    onsets = notes["onset_sec"]
    chords = np.cumsum(np.diff(onsets.mean(axis=0), prepend=-1) > 0.05) - 1
    chord_seconds = np.array([np.bincount(chords, row) for row in onsets]) / np.bincount(chords)

    def remove_means(values: np.ndarray) -> np.ndarray:
        values = values - values.mean(axis=0)
        return (values - values.mean(axis=1, keepdims=True)) / np.sqrt(1 - 1 / len(values))

    intervals = np.diff(chord_seconds)
    step_counts = np.rint(intervals.mean(axis=0) / _GRID_SECONDS).astype(int)
    return Variation(
        np.repeat(remove_means(np.log(intervals.clip(_GRID_SECONDS))), step_counts, axis=1),
        remove_means(np.log(notes["velocity"].astype(float))),
        remove_means(onsets - chord_seconds[:, chords]),
    )


def generate_take(
    performance: Performance, variation: Variation, rng: np.random.Generator
) -> Performance:
    """Return `performance` with random stretches of `variation`. Its notes and pedalling stay."""

    def draw_sequence(rows: np.ndarray, length: int) -> np.ndarray:
        shuffled = rng.permutation(rows) * rng.choice([-1, 1], (len(rows), 1))
        return np.resize(np.roll(shuffled, rng.integers(rows.size)), length)

    played, notes = performance.audio.notes, performance.notes.copy()
    grid = np.arange(0, played.end_seconds.max() + 1, _GRID_SECONDS)
    slowness = np.exp(draw_sequence(variation.log_slowness, len(grid)))
    warped = _GRID_SECONDS * np.cumsum(slowness) * rng.uniform(*_TEMPO_RATIOS)
    ranks = np.argsort(np.argsort(played.start_seconds))
    shifts = draw_sequence(variation.asynchronies, len(notes))[ranks]
    gains = np.exp(draw_sequence(variation.log_velocities, len(notes)))[ranks]
    start, end = (
        np.maximum(np.interp(seconds, grid, warped) + shifts, 0)
        for seconds in (played.start_seconds, played.end_seconds)
    )
    velocity = (played.velocity * gains).round().clip(1, 127)
    notes["onset_sec"], notes["velocity"] = start, (notes["velocity"] * gains).round().clip(1, 127)
    played = played._replace(start_seconds=start, end_seconds=end, velocity=velocity)
    return replace(
        performance,
        audio=replace(performance.audio, notes=played),
        notes=notes,
        event_seconds=np.interp(performance.event_seconds, grid, warped),
    )


def generate_take_pools(split: str) -> Iterator[Pool]:
    """Yield a pool per Vienna piece: six generated takes of one pianist, another for each piece."""
    variation = measure_variation(load_k265().performances)
    for seed, piece in enumerate(planting.load_pieces(split)):
        rng, source = np.random.default_rng(seed), piece.performances[seed]
        takes = [
            replace(generate_take(source, variation, rng), name=f"take{index}")
            for index in range(_GENERATED_TAKE_COUNT)
        ]
        yield planting.plant_pool(replace(piece, performances=takes), seed)
