"""Timing where the coarse levels of `onset-dtw` have little evidence."""

import numpy as np
import pytest

from alignbench_plugins.aligners.anchors import NO_ANCHORS
from alignbench_plugins.aligners.onset_dtw import gaps
from alignbench_plugins.aligners.onset_dtw.coarse_features import (
    compute_coarse_features,
    compute_salience,
)
from alignbench_plugins.aligners.onset_dtw.refinement import refine_segment


def generate_activations(onset_frames, frame_count):
    """Return note activations in which one pitch is struck at each of `onset_frames`."""
    notes = np.zeros((frame_count, 2, 84), np.uint8)
    for frame in onset_frames:
        notes[frame - 1 : frame + 2, 0, 40] = 150, 255, 150
        notes[frame : frame + 10, 1, 40] = 255
    return notes


def test_refine_segment_follows_slower_ending_on_repeated_note():
    rng = np.random.default_rng(0)
    hit_count = 0
    for _ in range(40):
        intervals = np.append(20, rng.integers(30, 55, 5))
        first, second = intervals.cumsum(), (intervals * rng.uniform(0.55, 0.9)).cumsum().round()
        frame_counts = np.array([first[-1] + 200, second[-1] + rng.integers(150, 260)], int)
        notes = map(generate_activations, (first, second.astype(int)), frame_counts, strict=True)
        guide = np.linspace(0, frame_counts - 1, frame_counts[0])
        points = refine_segment(*notes, guide, NO_ANCHORS).points
        hit_count += np.abs(np.interp(first, *points.T) - second).max() < 2
    assert hit_count >= 38


@pytest.mark.parametrize(("last_onset_frame", "expected_end_frame"), [(330, 339), (290, 306)])
def test_bridge_gaps_extends_excerpt_only_over_notes(last_onset_frame, expected_end_frame):
    notes = [
        generate_activations(range(10, last_onset_frame + 1, 20), 340),
        generate_activations(range(10, 980, 20), 1000),
    ]
    activities = tuple(
        gaps.OnsetActivity(values, compute_coarse_features(compute_salience(values), 1))
        for values in notes
    )
    segment = np.arange(0, 301, 5).repeat(2).reshape(-1, 2)
    guides = gaps.bridge_gaps([segment], np.array([339.0, 999.0]), activities)
    assert guides.paths[-1][-1].tolist() == [expected_end_frame] * 2


def test_onset_dtw_times_noisy_reverberant_chords_by_notes(aligner):
    effects = {"reverb": {"seconds": 2.5, "direct_db": -8}, "noise": {"snr_db": 0}}
    performances = [aligner.get_performance("waltz", k, seed=k, **effects) for k in range(2)]
    assert aligner.compute_hit_rate(aligner.run_entrant(*performances), *performances) >= 0.78
