"""Training examples aligned up to their chords, with the note model's inputs and targets."""

from typing import NamedTuple

import numpy as np

from alignbench import NoMatch, Notation, Recording, build_bar_array, build_note_array
from alignbench_plugins.aligners.note_align.activations import compute_score_activations
from alignbench_plugins.aligners.note_align.evidence import compute_onset_evidence
from alignbench_plugins.aligners.note_align.note_features import (
    NoteWindows,
    build_note_windows,
    generate_note_features,
)
from alignbench_plugins.aligners.note_align.partial_features import Waveform
from alignbench_plugins.aligners.note_align.state_timing import time_states
from alignbench_plugins.aligners.note_align.structure import match_structure
from alignbench_plugins.aligners.note_align.training.examples import Example
from alignbench_plugins.notes.features import compute_notes_and_tuning
from alignbench_plugins.notes.spectrum import HOP_SECONDS, SAMPLE_RATE


class AlignedExample(NamedTuple):
    windows: NoteWindows
    lag_features: np.ndarray
    """Float16, shape `(notes, features, LAGS)`."""
    note_features: np.ndarray
    true_frames: np.ndarray
    """NaN for an omitted note."""
    waveform: Waveform | None

    def list_rows(self) -> list[tuple[np.ndarray, np.ndarray, np.ndarray]]:
        """Return each note's lag features, note features and true lag."""
        true_lags = self.true_frames - self.windows.centres
        return list(zip(self.lag_features, self.note_features.T, true_lags, strict=True))


def align_example(example: Example, *, is_midi: bool) -> AlignedExample | None:
    """Align the audio or the played notes of `example`; None if they do not match its score."""
    if is_midi:
        start, end, pitch, _ = example.played_rows.T
        midi = build_note_array(pitch=pitch, onset_sec=start, duration_sec=end - start)
        performance = Notation(notes=midi, bars=build_bar_array(), axis="seconds")
        activations, waveform = compute_score_activations(performance).values, None
    else:
        recording = Recording.from_samples(example.samples, SAMPLE_RATE)
        activations, cents = compute_notes_and_tuning(recording)
        waveform = Waveform(example.samples, cents)
    notation = Notation(notes=example.notes, bars=build_bar_array(), axis="quarters")
    evidence, no_anchors = compute_onset_evidence(activations), np.empty((0, 2))
    try:
        structure = match_structure(notation, activations, evidence, no_anchors)
    except NoMatch:
        return None
    timing = time_states(structure, activations, evidence, no_anchors)
    windows = build_note_windows(timing)
    lag_blocks, note_blocks = zip(
        *generate_note_features(timing, windows, activations, evidence), strict=True
    )
    true_frames = np.full(len(windows.centres) + 1, np.nan)
    np.fmin.at(true_frames, windows.note_rows, example.notes["onset_sec"] / HOP_SECONDS)
    lag_features = np.concatenate(lag_blocks, axis=1).transpose(1, 0, 2).astype(np.float16, "C")
    return AlignedExample(windows, lag_features, np.hstack(note_blocks), true_frames[:-1], waveform)
