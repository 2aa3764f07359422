"""The entrant `hb-cpm`: the hierarchical Bayesian CPM on recordings."""

from collections.abc import Hashable, Sequence
from typing import Any

import numpy as np

from alignbench import Alignment, Recording
from alignbench_plugins.aligners.cpm import (
    compress_features,
    compute_model_features,
    convert_to_seconds,
    detect_skipped_steps,
    find_non_silent_range,
)
from alignbench_plugins.cpm import HierarchicalFit, fit_hierarchical
from alignbench_plugins.cpm.hierarchical.posterior import ClassDifference

_MAX_CONVERGED_R_HAT = 1.1
_PITCH_CLASS_COUNT = 12
_PARTIAL_SEMITONES = 4, 7
"""The pitch classes of a note's fifth and third partials, above its own."""


def align_hb_cpm(
    recordings: Sequence[Recording],
    *,
    feature: str,
    transposition: bool,
    classes: Sequence[Hashable],
    **options: Any,
) -> Alignment:
    """Return the map, with the classes, differences and convergence as its findings.

    `options` go to `fit_hierarchical`. Empty `classes` means that no recording has a label.
    """
    features = compute_model_features(recordings, feature, transposition)
    hop_seconds, bin_count = features[0].hop_seconds, features[0].values.shape[1]
    spans = [find_non_silent_range(frames.values) for frames in features]
    series = [compress_features(f.values)[span] for f, span in zip(features, spans, strict=True)]
    fitted = fit_hierarchical(series, classes if len(classes) else None, **options)
    frames = fitted.frames() + [span.start for span in spans]
    for column in frames.T:
        column[detect_skipped_steps(column, hop_seconds)] = np.nan
    findings = {
        "class_labels": list(fitted.labels),
        "class_probabilities": fitted.class_probabilities.round(4).tolist(),
        "differences": _list_differences(fitted, frames * hop_seconds, bin_count),
        "converged_fraction": {
            name: round(float(np.mean(r_hat <= _MAX_CONVERGED_R_HAT)), 3)
            for name, r_hat in fitted.r_hat.items()
        },
    }
    return Alignment(convert_to_seconds(frames, features, recordings), findings=findings)


def _list_differences(
    fitted: HierarchicalFit, seconds: np.ndarray, bin_count: int
) -> list[list[dict[str, float]]]:
    """Return for each recording the differences of its class, on its own time axis.

    Args:
        fitted: The posterior.
        seconds: `(M, K)` times of the latent steps, NaN where a recording skips them.
        bin_count: The number of the feature's own bins. The later bins are its rises, in which
            ordinary asynchronies between notes are as large as real differences.
    """
    differences = [d for d in fitted.find_differences() if d.bin_index < bin_count]
    if bin_count == _PITCH_CLASS_COUNT:
        differences = [d for d in differences if not any(_is_partial(d, x) for x in differences)]
    by_recording: list[list[dict[str, float]]] = []
    for times, class_index in zip(seconds.T, fitted.class_probabilities.argmax(1), strict=True):
        by_recording.append([])
        for difference in differences:
            is_own = difference.class_index == class_index
            span = times[difference.first_step : difference.last_step + 1]
            if (is_own or len(fitted.labels) == 2) and not np.isnan(span).all():
                by_recording[-1].append(
                    {
                        "start_seconds": round(float(np.nanmin(span)), 3),
                        "end_seconds": round(float(np.nanmax(span)), 3),
                        "bin": difference.bin_index,
                        "effect_size": round(difference.effect_size * (1 if is_own else -1), 2),
                        "standard_error": round(difference.standard_error, 2),
                        "probability": round(difference.probability, 4),
                    }
                )
    return by_recording


def _is_partial(difference: ClassDifference, other: ClassDifference) -> bool:
    """Return whether a partial of the note in `other` explains `difference` in chroma."""
    return (
        difference.class_index == other.class_index
        and (difference.bin_index - other.bin_index) % _PITCH_CLASS_COUNT in _PARTIAL_SEMITONES
        and difference.effect_size * other.effect_size > 0
        and abs(difference.effect_size) < abs(other.effect_size)
        and difference.first_step <= other.last_step
        and other.first_step <= difference.last_step
    )
