"""Timeline estimation: add the recordings one by one, then realign each to the others."""

from collections.abc import Callable, Sequence

import numpy as np

from alignbench import NoMatch
from alignbench.dsp import find_runs
from alignbench_plugins.aligners.anchors import locate_anchors
from alignbench_plugins.aligners.consensus.passes import Link, count_repeated_steps, create_links
from alignbench_plugins.aligners.consensus.timeline import (
    detect_pauses,
    extend_timeline,
    warp_frames,
)
from alignbench_plugins.aligners.onset_dtw.confidence import compute_confidence, compute_predictors
from alignbench_plugins.aligners.onset_dtw.contour_features import WeightedContours
from alignbench_plugins.aligners.onset_dtw.pipeline import match_notes
from alignbench_plugins.aligners.onset_dtw.refinement import refine_segment
from alignbench_plugins.notes.contour import transpose_contour
from alignbench_plugins.notes.features import transpose_notes

_MAX_GROUP_ATTEMPTS = 4
"""The search stops after this many initial recordings have failed to match a majority."""
_TEMPLATE_RECORDINGS = 3
_DIAGONAL_LOG_ODDS = 3.0
"""Higher than for a pair: a tempo differs less from the median than from another performance."""


class RecordingGroup:
    """Matching recordings on one timeline. `anchors` has shape `(m, K)`, in frames."""

    def __init__(
        self,
        initial_index: int,
        notes: np.ndarray,
        anchors: np.ndarray,
        load_contour: Callable[[int], np.ndarray],
    ) -> None:
        self.table = np.full((len(notes), anchors.shape[1]), np.nan)
        self.table[:, initial_index] = np.arange(len(notes))
        self.semitones = {initial_index: 0}
        """Each member's key shift from the initial recording, by column."""
        self.links: list[Link] = []
        self._notes = {initial_index: notes}
        self._anchors = anchors
        self._load_contour = load_contour
        self._contour_weights: list[float] = []

    def __len__(self) -> int:
        return len(self._notes)

    def add_recording(self, column: int, notes: np.ndarray) -> bool:
        """Add a recording and its unmatched music to the timeline. Return whether it matched."""
        try:
            pair_match = match_notes(
                self._compute_template(self._notes),
                notes,
                self._get_anchor_pairs(column),
                lambda: (self._compute_template(self._get_contours()), self._load_contour(column)),
            )
        except NoMatch:
            return False
        for points, confidence in pair_match.other_passes:
            self.links += create_links(self.table, column, points, confidence)
        self.table = extend_timeline(self.table, column, pair_match.rows)
        self._notes[column] = transpose_notes(notes, -pair_match.semitones)
        self.semitones[column] = pair_match.semitones
        self._contour_weights.append(pair_match.contour_weight)
        return True

    def refine_timeline(self) -> np.ndarray:
        """Realign each member to the others' mean. Return the minimum confidence per step."""
        weight = float(np.median(self._contour_weights))
        streams = [self._notes, self._get_contours()] if weight else [self._notes]
        totals = [self._allocate_template(stream) for stream in streams]
        for total, stream in zip(totals, streams, strict=True):
            for column, values in stream.items():
                total += warp_frames(values, self.table[:, column])
        other_counts = (~np.isnan(self.table)).sum(axis=1, dtype=np.float32) - 1
        divisors = np.maximum(other_counts, 1)[:, None]
        confidence = np.full(len(self.table), np.nan)
        for column, notes in self._notes.items():
            frames, anchors = self.table[:, column], self._get_anchor_pairs(column)
            for total, stream in zip(totals, streams, strict=True):
                total -= warp_frames(stream[column], frames)
            template = np.maximum(totals[0], 0) / divisors[..., None]
            contours = (
                WeightedContours(totals[1] / divisors, streams[1][column], weight)
                if weight
                else None
            )
            is_paused = detect_pauses(frames)
            confidence[is_paused] = 0
            for start, stop in find_runs((other_counts > 0) & ~np.isnan(frames) & ~is_paused):
                steps = np.arange(start, stop)
                guide_path = np.column_stack([steps, frames[steps]])
                segment = refine_segment(
                    template, notes, guide_path, anchors, _DIAGONAL_LOG_ODDS, contours
                )
                frames[steps] = np.interp(steps, *segment.points.T).clip(*frames[steps[[0, -1]]])
                is_edge = bool(start > 0), bool(stop < len(frames))
                predictors = compute_predictors(segment.local_predictors, is_edge)
                member_confidence = np.interp(
                    steps, segment.points[:, 0], compute_confidence(predictors)
                )
                confidence[steps] = np.fmin(confidence[steps], member_confidence)
            for total, stream in zip(totals, streams, strict=True):
                total += warp_frames(stream[column], frames)
        return np.nan_to_num(confidence)

    def _get_contours(self) -> dict[int, np.ndarray]:
        """Return each member's contour in the initial recording's key, by column."""
        return {
            column: transpose_contour(self._load_contour(column), -semitones)
            for column, semitones in self.semitones.items()
        }

    def _compute_template(self, stream: dict[int, np.ndarray]) -> np.ndarray:
        """Return each step's mean over at most `_TEMPLATE_RECORDINGS` members, for speed."""
        total = self._allocate_template(stream)
        count = np.zeros(len(total), np.float32)
        for column, values in stream.items():
            frames = self.table[:, column]
            is_used = (count < _TEMPLATE_RECORDINGS) & ~np.isnan(frames) & ~detect_pauses(frames)
            total[is_used] += warp_frames(values, frames[is_used])
            count[is_used] += 1
        np.divide(total.T, np.maximum(count, 1), out=total.T)
        return total

    def _get_anchor_pairs(self, column: int) -> np.ndarray:
        """Return the anchors of `column` as `(m, 2)` pairs of timeline step and frame."""
        others = self._anchors.copy()
        others[:, column] = np.nan
        pairs = np.column_stack([locate_anchors(self.table, others), self._anchors[:, column]])
        pairs = pairs[~np.isnan(pairs).any(axis=1)]
        return np.maximum.accumulate(pairs[np.argsort(pairs[:, 1])])

    def _allocate_template(self, stream: dict[int, np.ndarray]) -> np.ndarray:
        return np.zeros((len(self.table), *next(iter(stream.values())).shape[1:]), np.float32)


def find_largest_group(
    notes: Sequence[np.ndarray], anchors: np.ndarray, load_contour: Callable[[int], np.ndarray]
) -> RecordingGroup:
    """Return the largest group of matching recordings, whatever the order of `notes`."""

    def build_group(columns: list[int]) -> RecordingGroup:
        group = RecordingGroup(columns[0], notes[columns[0]], anchors, load_contour)
        rejected = [k for k in columns[1:] if not group.add_recording(k, notes[k])]
        for k in rejected if len(group) > 1 else ():  # later members may have extended the timeline
            group.add_recording(k, notes[k])
        return group

    remaining = sorted(range(len(notes)), key=lambda k: -int(notes[k].sum()))
    groups: list[RecordingGroup] = []
    while len(groups) < _MAX_GROUP_ATTEMPTS and len(remaining) > max(map(len, groups), default=0):
        groups.append(build_group(remaining))
        remaining = [k for k in remaining if k not in groups[-1].semitones]
    group = max(groups, key=len)
    repeated_counts = count_repeated_steps(group.table, group.links)
    initial_index = next(iter(group.semitones))
    if not repeated_counts[initial_index]:
        return group
    # A timeline that starts with one member's repeats gives the others more copies to confuse.
    distinct_counts = np.isfinite(group.table).sum(axis=0) - repeated_counts
    order = sorted(group.semitones, key=lambda k: repeated_counts[k] - distinct_counts[k])
    return group if order[0] == initial_index else max(build_group(order), group, key=len)
