"""The entrant `note-follow`."""

import math

import numpy as np

from alignbench import Recording, ScoreInput, check_range
from alignbench_plugins.followers.note_follow.front_end import CausalFrontEnd
from alignbench_plugins.followers.note_follow.reference import (
    build_recording_reference,
    build_score_reference,
)
from alignbench_plugins.followers.note_follow.tracker import Tracker

_SAMPLE_RATE_RANGE = (4000, 768_000)


class NoteFollower:
    """Follows a performance of `reference`, which is a score, a MIDI file or a recording."""

    def __init__(self, reference: ScoreInput | Recording, *, sample_rate: int) -> None:
        check_range("sample_rate", sample_rate, *_SAMPLE_RATE_RANGE)
        states = (
            build_recording_reference(reference)
            if isinstance(reference, Recording)
            else build_score_reference(reference.notation)
        )
        _load_front_end(sample_rate)
        self._front_end, self._tracker = CausalFrontEnd(sample_rate), Tracker(states)
        self._output = math.nan, 0.0, 0.0

    def process_block(self, samples: np.ndarray) -> tuple[float, float] | None:
        """Return the position at the end of `samples` and a confidence; `None` before the music."""
        for probabilities, relabelled_semitones in self._front_end.process_block(samples):
            if relabelled_semitones:
                self._tracker.transpose(relabelled_semitones)
            self._output = self._tracker.process_frame(probabilities)
        position, confidence, velocity = self._output
        if math.isnan(position):
            return None
        return position + velocity * self._front_end.get_pending_frames(), confidence


def _load_front_end(sample_rate: int) -> None:
    """Run its kernels on throwaway state, so that no block waits for the compiler."""
    list(CausalFrontEnd(sample_rate).process_block(np.zeros(sample_rate // 10)))
