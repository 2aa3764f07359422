"""What the page derives from the current alignment: bars, curves and playback gains."""

from collections.abc import Sequence
from itertools import pairwise
from typing import Any

import numpy as np

from alignbench.curves.by_bar import (
    Quantity,
    compute_bar_tempo,
    compute_group_mean,
    find_breaks,
    normalise_curves,
    smooth_curves,
)
from alignbench.curves.loudness import compute_bar_loudness, compute_integrated_loudness
from alignbench.player.audio_store import PEAK_SECONDS, AudioStore
from alignbench.player.bar_axis import build_bar_axis
from alignbench.player.inputs import AlignedInputs
from alignbench.player.state import POSITION, SECONDS, State

_SMOOTHING_WINDOWS = (1, 3, 5, 9)


def compute_gains(state: State, stores: Sequence[AudioStore]) -> list[float]:
    """Return the largest gains that give each recording's passages equal loudness, unclipped.

    Each is compared with the reference in the same passages, so a quiet excerpt stays quiet.
    """

    def measure_loudness(store: AudioStore, passages: list[np.ndarray], column: int) -> float:
        ranges = [(rows[[0, -1], column] / PEAK_SECONDS).astype(int) for rows in passages]
        powers = np.concatenate([store.powers[start : end + 1] for start, end in ranges])
        return compute_integrated_loudness(powers, PEAK_SECONDS)

    differences = [
        measure_loudness(stores[state.reference], passages, POSITION)
        - measure_loudness(store, passages, SECONDS)
        for store, passages in zip(stores, state.passages, strict=True)
    ]
    gains = 10 ** (np.array(differences) / 20)
    return (0.9 * gains / (gains * [store.peak for store in stores]).max()).tolist()


def describe_bars(state: State, inputs: AlignedInputs) -> dict[str, Any]:
    """Return the bars, and their curves for every combination of the page's options."""
    axis = build_bar_axis(state, inputs)
    starts, ends, lengths = np.stack(
        [axis.locate_bars(state, index) for index in range(len(inputs.stores))], axis=1
    )
    is_break = find_breaks(starts, ends)
    loudness = [
        compute_bar_loudness(store.powers, PEAK_SECONDS, *times)
        for store, *times in zip(inputs.stores, starts, ends, strict=True)
    ]
    tempo = compute_bar_tempo(starts, ends, lengths)
    quantities: list[tuple[Quantity, Any, str, str]] = [
        ("tempo", tempo, axis.tempo_title, "Tempo relative to each recording's mean"),
        ("loudness", loudness, "Loudness in LUFS", "Decibels relative to each recording's mean"),
    ]
    curve_sets = []
    for quantity, values, *titles in quantities:
        for is_normalised in False, True:
            curves = normalise_curves(np.array(values), quantity) if is_normalised else values
            for window in _SMOOTHING_WINDOWS:
                smoothed = smooth_curves(np.array(curves), quantity, window, is_break)
                curve_sets.append(
                    {
                        "quantity": quantity,
                        "window": window,
                        "is_normalised": is_normalised,
                        "title": f"{titles[is_normalised]}, by {axis.unit}",
                        "values": smoothed.round(3).tolist(),
                        "mean": compute_group_mean(smoothed, quantity).round(3).tolist(),
                    }
                )
    edges = [*axis.list_bar_starts(), inputs.stores[state.reference].duration]
    return {
        "bars": [
            {"name": name, "start": start, "end": end}
            for name, (start, end) in zip(axis.grid.names, pairwise(edges), strict=True)
        ],
        "has_bar_numbers": axis.unit == "bar",
        "curves": curve_sets,
    }
