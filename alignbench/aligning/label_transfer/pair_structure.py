"""Repeats and reordering against one recording of a group, which a pair resolves more reliably."""

from dataclasses import replace

import numpy as np

from alignbench.aligning.file_alignment import FileAlignment
from alignbench.aligning.input_files import InputFiles
from alignbench.aligning.invocation import call_aligner
from alignbench.aligning.passages import find_unmatched_intervals
from alignbench.core.alignment import Alignment
from alignbench.core.errors import NoMatch
from alignbench.core.segmented_alignment import get_segments
from alignbench.plugin_api.entrant_config import EntrantConfig

_MIN_GAP_SECONDS = 3.0


def add_pair_segments(alignment: FileAlignment, files: InputFiles, source: int) -> FileAlignment:
    """Align each recording that has a monotonic gap against index `source` again, as a pair.

    If the pair has several segments, they replace that recording's part in the group's segments.
    The monotonic part of `alignment` is unchanged.
    """
    recordings, registry = files.recordings, files.registry
    columns = [column for column in range(len(recordings)) if column not in alignment.problems]
    if len(columns) < 3 or source not in columns:
        return alignment
    config = EntrantConfig(registry.entrants[registry.kinds["pairwise"].default_entrant])
    group_seconds = [segment.seconds.copy() for segment in alignment.segments]
    monotonic, segments = replace(alignment, segments=()), []
    for target in columns:
        pair = [source, target]
        gaps = [gap for column in pair for gap in find_unmatched_intervals(monotonic, column, pair)]
        if not any(end - start >= _MIN_GAP_SECONDS for start, end in gaps):
            continue
        anchors = None if alignment.anchors is None else alignment.anchors[:, pair]
        try:
            result = call_aligner(config, [recordings[source], recordings[target]], anchors)
        except NoMatch:
            continue
        if len(parts := get_segments(result)) > 1:
            for seconds in group_seconds:
                seconds[:, target] = np.nan
            for part in parts:
                seconds = np.full((len(part.seconds), len(recordings)), np.nan)
                seconds[:, pair] = part.seconds
                segments.append(Alignment(seconds, part.confidence))
    if not segments:
        return alignment
    group_segments = [
        Alignment(seconds, segment.confidence)
        for seconds, segment in zip(group_seconds, alignment.segments, strict=True)
        if np.isfinite(seconds).any()
    ]
    return replace(alignment, segments=[*group_segments, *segments])
