"""Train the note model: `python -m alignbench_plugins.aligners.note_align.training FONT...`."""

import argparse
from collections.abc import Sequence
from itertools import cycle
from pathlib import Path

import numpy as np

from alignbench import load_dataset
from alignbench_plugins.aligners.note_align.note_model import Weights, estimate_notes
from alignbench_plugins.aligners.note_align.refinement import compute_refinement_features
from alignbench_plugins.aligners.note_align.training.aligned_examples import (
    AlignedExample,
    align_example,
)
from alignbench_plugins.aligners.note_align.training.examples import load_examples
from alignbench_plugins.aligners.note_align.training.optimizer import (
    initialize_weights,
    train_weights,
)
from alignbench_plugins.aligners.note_align.training.refinement import train_perceptron

_BATCH_SIZE = 50
_MIDI_COUNT = 2
"""The number of examples in each batch that are aligned as MIDI rather than as audio."""
_PIANISTS = ("p0[7-9]", "p1[01]")


def run_training() -> None:
    """Render performances with fluidsynth, and train the note models on them."""
    parser = argparse.ArgumentParser(description=run_training.__doc__)
    parser.add_argument("fonts", nargs="+", type=Path, help="SoundFonts, used in turn")
    parser.add_argument("-o", "--output", type=Path, required=True, help="the weights file")
    parser.add_argument(
        "--cache", type=Path, required=True, help="a directory in which rendered clips are reused"
    )
    parser.add_argument("--batches", type=int, default=5, help=f"of {_BATCH_SIZE} examples")
    parser.add_argument("--steps", type=int, default=4000)
    options = parser.parse_args()
    pieces = load_dataset("vienna4x22", recordings=_PIANISTS, kind="score").pieces
    examples = [
        aligned
        for seed, font in zip(range(options.batches), cycle(options.fonts))
        for index, item in enumerate(load_examples(seed, font, pieces, _BATCH_SIZE, options.cache))
        if (aligned := align_example(item, is_midi=index < _MIDI_COUNT))
    ]
    weights = train_note_model(examples, options.steps)
    arrays = train_perceptron(*build_refinement_rows(weights, examples))
    np.savez(options.output, allow_pickle=False, **weights._asdict(), **arrays)


def train_note_model(examples: Sequence[AlignedExample], steps: int) -> Weights:
    rows = [row for example in examples for row in example.list_rows()]
    rng = np.random.default_rng(0)
    weights = initialize_weights(rng, len(rows[0][0]), len(rows[0][1]))
    for _ in train_weights(rng, weights, rows, steps):
        pass
    return weights


def build_refinement_rows(
    weights: Weights, examples: Sequence[AlignedExample]
) -> tuple[np.ndarray, np.ndarray]:
    """Return the refinement features and the note model's error for each note in audio."""
    features, true_shifts = [], []
    for windows, lag_features, note_features, true_frames, waveform in examples:
        if waveform is not None:
            block = lag_features.transpose(1, 0, 2).astype(np.float32, "C"), note_features
            estimates = estimate_notes(weights, windows, [block])
            features.append(compute_refinement_features(estimates, waveform))
            true_shifts.append(true_frames - estimates.frames)
    return np.concatenate(features), np.concatenate(true_shifts)


if __name__ == "__main__":
    run_training()
