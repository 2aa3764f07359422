"""The entrant `note-align`."""

from dataclasses import replace

import numpy as np
from threadpoolctl import threadpool_limits

from alignbench import InputError, Recording, ScoreAlignment, ScoreInput
from alignbench_plugins.aligners.note_align.partial_features import Waveform
from alignbench_plugins.aligners.note_align.pipeline import align_activations, align_midi
from alignbench_plugins.notes.features import compute_notes_and_tuning
from alignbench_plugins.notes.spectrum import SAMPLE_RATE


@threadpool_limits.wrap(limits=1, user_api="blas")  # the matrices are too small to parallelise
def align_score(
    score: ScoreInput, recording: Recording | ScoreInput, *, anchors: np.ndarray | None = None
) -> ScoreAlignment:
    """Align `score` note by note with `recording`, which is audio or a MIDI performance.

    `anchors` has rows of (position on the axis of `score`, seconds). The map passes through them,
    and the unfolding of `score` is kept.

    Raises:
        InputError: `anchors` is invalid, or `recording` is notation.
        NoMatch: `recording` is not a performance of `score`.
    """
    if isinstance(recording, ScoreInput):
        if recording.axis != "seconds":
            raise InputError("note-align needs audio or MIDI as the performance; got notation.")
        result, cents = align_midi(score.notation, recording.notation, anchors=anchors), 0.0
    else:
        # Each call of `audio` decodes the source again, so the front end reuses these samples.
        samples = recording.audio(SAMPLE_RATE)
        activations, cents = compute_notes_and_tuning(Recording.from_samples(samples, SAMPLE_RATE))
        result = align_activations(
            score.notation, activations, anchors=anchors, waveform=Waveform(samples, cents)
        )
    return replace(result, findings={"tuning_cents": cents, **result.findings})
