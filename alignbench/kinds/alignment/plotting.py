"""The timed events and the plot of one case of an alignment task."""

import numpy as np
lazy from matplotlib.axes import Axes

from alignbench.cases import Case, Prediction
from alignbench.core.segmented_alignment import (
    SegmentedAlignment,
    convert_from_arrays,
    get_segments,
)
from alignbench.kinds.timed_events import TimedEvents, plot_signed_errors
from alignbench.metrics.occurrences import find_nearest_occurrences, get_reference


def plot(axes: Axes, case: Case, prediction: Prediction | None) -> None:
    """Plot the signed error of each event of `list_timed_events`."""
    targets = list_timed_events(case, prediction)
    plot_signed_errors(axes, targets)
    (source,) = set(range(len(targets) + 1)) - {events.audio_index for events in targets}
    target_name = case.recordings[1 - source] if len(targets) == 1 else "each other recording"
    axes.set_xlabel(f"Time in {target_name} (s), from {case.recordings[source]}")


def list_timed_events(case: Case, prediction: Prediction | None) -> list[TimedEvents]:
    """Return the other recordings' events, as transferred from the one with the most misses."""
    indices, alignment = range(case.truth.shape[1]), None
    if prediction is not None:
        parsed = convert_from_arrays(prediction)
        alignment = SegmentedAlignment(parsed.seconds, segments=get_segments(parsed))
    return max(
        (
            [_transfer_events(case, alignment, source, k) for k in indices if k != source]
            for source in indices
        ),
        key=lambda targets: sum((~events.is_hit).sum() for events in targets),
    )


def _transfer_events(
    case: Case, alignment: SegmentedAlignment | None, source: int, target: int
) -> TimedEvents:
    """Pair each answer with the nearest occurrence of its event, as the metrics do."""
    reference = get_reference(case)
    queries, truth = reference[source], reference[target]
    truth = truth[np.isin(truth["event"], queries["event"])]
    indices, answers = np.empty(0, int), np.empty(0)
    if alignment is not None:
        indices, answers = alignment.transfer_all(queries["seconds"], source, target)
    events = queries["event"][indices]
    is_paired = np.isin(events, truth["event"])
    nearest = find_nearest_occurrences(truth, events[is_paired], answers[is_paired])
    unanswered = np.delete(truth["seconds"], nearest)
    ignored_events = () if case.ignored is None else np.flatnonzero(case.ignored[:, target])
    unpaired = answers[~is_paired & ~np.isin(events, ignored_events)]
    return TimedEvents(
        target,
        np.r_[truth["seconds"][nearest], unanswered, np.full(len(unpaired), np.nan)],
        np.r_[answers[is_paired], np.full(len(unanswered), np.nan), unpaired],
    )
