"""Invocation of an entrant on a score and a recording."""

from typing import Any

import numpy as np

from alignbench.aligning.file_alignment import PER_RECORDING_FINDINGS
from alignbench.aligning.invocation import call_aligner
from alignbench.core.alignment import Alignment
from alignbench.core.score_alignment import ScoreAlignment
from alignbench.core.segmented_alignment import SegmentedAlignment
from alignbench.plugin_api.entrant_config import EntrantConfig
from alignbench.plugin_api.recording import Recording
from alignbench.plugin_api.score_input import ScoreInput
from alignbench.plugin_api.score_validation import validate_score_alignment

_TEMPO_RANGE_QUARTERS_PER_MINUTE = (10, 1000)


def call_score_aligner(
    config: EntrantConfig, score: ScoreInput, recording: Recording, **arguments: Any
) -> ScoreAlignment:
    """Run the entrant of `config` and return its validated alignment.

    `arguments` may hold `anchors`. An aligner of recordings receives the default
    unfolding, rendered on a piano at the constant tempo that gives it the recording's duration.
    """
    if config.entrant.kind == "score":
        output = config(score, recording, **arguments)
    else:
        output = _align_rendered_score(config, score, recording, arguments.get("anchors"))
    return validate_score_alignment(output, score.notation, recording.duration)


def _align_rendered_score(
    config: EntrantConfig, score: ScoreInput, recording: Recording, anchors: np.ndarray | None
) -> Alignment:
    length = np.max(score.onsets + np.nan_to_num(score.durations)) - score.onsets.min()
    tempo = np.clip(60 * length / max(recording.duration, 1), *_TEMPO_RANGE_QUARTERS_PER_MINUTE)
    rendered = score.render("soundfont", quarters_per_minute=round(tempo))
    if anchors is not None:
        anchors = np.column_stack([rendered.convert_to_seconds(anchors[:, 0]), anchors[:, 1]])
    alignment = call_aligner(config, [rendered.recording, recording], anchors)
    findings = {
        name: value[-1] if name in PER_RECORDING_FINDINGS and isinstance(value, list) else value
        for name, value in alignment.findings.items()
    }

    def convert_rows(part: Alignment) -> tuple[np.ndarray, np.ndarray | None]:
        positions = rendered.convert_to_positions(part.seconds[:, 0])
        return np.column_stack([positions, part.seconds[:, 1]]), part.confidence

    if not isinstance(alignment, SegmentedAlignment):
        return Alignment(*convert_rows(alignment), findings)
    segments = [Alignment(*convert_rows(segment)) for segment in alignment.segments]
    return SegmentedAlignment(*convert_rows(alignment), findings, segments=segments)
