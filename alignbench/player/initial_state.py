"""The passages, events and labels of a view before any edit.

`columns` are the alignment's columns that the view shows; a recording's index is its index there.
"""

from collections.abc import Sequence

import numpy as np

from alignbench.aligning.file_alignment import FileAlignment
from alignbench.aligning.label_transfer.result import Transfer
from alignbench.aligning.label_transfer.review_scores import rank_events_for_review
from alignbench.aligning.label_transfer.time_mapping import build_warp, compute_label_confidence
from alignbench.player.corrected_labels import list_file_events
from alignbench.player.passages import extract_passages
from alignbench.player.state import Change, Event, Label, Patch

_REVIEW_THRESHOLD = 0.5
_MIN_REVIEW_COUNT = 10


def list_patches(
    alignment: FileAlignment, reference: int, columns: Sequence[int], change: Change
) -> list[Patch]:
    """Return the patches that create the passages, for the events of `change`."""
    positions = np.array([event.position for event in change.events.values() if event])
    return [
        Patch(recording, index, 0, 0, rows)
        for recording, column in enumerate(columns)
        for index, rows in enumerate(extract_passages(alignment, reference, column, positions))
    ]


def convert_transfer(transfer: Transfer, columns: Sequence[int]) -> Change:
    """Return the events and labels of `transfer`. Events with the same time become one."""
    events = list_file_events(transfer.files[transfer.source])
    event_ids = {event.position: index for index, event in enumerate(events)}
    reviews = {(item.recording, item.seconds): item for item in rank_events_for_review(transfer)}
    labels = {}
    for recording, column in enumerate(columns):
        given_seconds = set(transfer.files[column].seconds if column in transfer.files else ())
        rows, times, *_ = transfer.occurrences[column]
        for position, seconds in zip(transfer.seconds[rows, transfer.source], times, strict=True):
            if position in event_ids:
                review = reviews.get((column, seconds))
                labels[recording, position, seconds] = Label(
                    recording,
                    event_ids[position],
                    float(seconds),
                    seconds in given_seconds,
                    review.review_score if review else 0,
                    review.reason if review else "",
                )
    return Change(dict(enumerate(events)), dict(enumerate(labels.values())))


def place_events(
    events: Sequence[Event], alignment: FileAlignment, reference: int, columns: Sequence[int]
) -> Change:
    """Return `events` with their labels in every recording, ranked for review by confidence."""
    positions = np.array([event.position for event in events])
    anchors = (
        np.empty((0, len(alignment.paths))) if alignment.anchors is None else alignment.anchors
    )
    labels, candidates = [], []
    for recording, column in enumerate(columns if events else ()):
        if column == reference:
            labels += [Label(recording, *item, True) for item in enumerate(positions.tolist())]
            continue
        warp = build_warp(alignment, reference, column, positions)
        mapped = np.atleast_2d(warp.map_starts(positions))
        event_ids, times = np.nonzero(np.isfinite(mapped))[1], mapped[np.isfinite(mapped)]
        scores = 1 - compute_label_confidence(
            alignment, reference, column, positions[event_ids], times
        )
        for event_id, seconds, score in zip(
            event_ids.tolist(), times.tolist(), scores, strict=True
        ):
            if (np.abs(anchors[:, column] - seconds) < 1e-4).any():
                labels.append(Label(recording, event_id, seconds, True))
            else:
                candidates.append((float(score), recording, event_id, seconds))
    for rank, (score, recording, event_id, seconds) in enumerate(sorted(candidates, reverse=True)):
        is_listed = score >= _REVIEW_THRESHOLD or rank < _MIN_REVIEW_COUNT
        reason = "the alignment's confidence is lowest here" if is_listed else ""
        labels.append(Label(recording, event_id, seconds, False, score * is_listed, reason))
    return Change(dict(enumerate(events)), dict(enumerate(labels)))
