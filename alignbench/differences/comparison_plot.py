"""The figure of a comparison of notes, loudness and tempo."""

from collections.abc import Sequence
from itertools import zip_longest
from typing import Any

import numpy as np

from alignbench.core.path_types import StrPath
from alignbench.differences.file_comparison import FileComparison
from alignbench.differences.findings import Comparison, Finding
from alignbench.differences.naming import format_pitch
from alignbench.io.plotting import COLOURS, create_figure, save_figure

_MARKERS = {"wrong": "X", "missing": "v", "added": "^"}
_MAX_NAMED_NOTES = 40
_NAME_WIDTH_FRACTION = 0.04
"""The fraction of the time axis that a note's marker and name cover."""


def plot_comparison(result: FileComparison, findings: Sequence[Finding], path: StrPath) -> None:
    """Save a figure of the notes in `findings`, and of the curves with their passages in bold."""
    comparison = result.comparison
    group, seconds = comparison.first_group, comparison.curve_seconds
    subjects = ["first group"] if group else [name[-40:] for name in result.names]
    heights = [min(0.7 + 0.3 * len(subjects), 12), 2.2, 2.2]
    figure, axes = create_figure(3, size=(11, sum(heights) + 1), sharex=True, height_ratios=heights)
    colours = [
        COLOURS[(index not in group) if group else index % len(COLOURS)]
        for index in range(len(result.names))
    ]
    _plot_notes(axes[0], result, findings, subjects, colours)
    breaks = np.flatnonzero(np.diff(seconds) < 0) + 1
    for subplot, (kind, curves) in zip(axes[1:], comparison.curves.items(), strict=True):
        curves = 100 * np.expm1(curves) if kind == "tempo" else curves.copy()
        curves[:, breaks] = np.nan
        for curve, colour in zip(curves, colours, strict=True):
            subplot.plot(seconds, curve, color=colour, linewidth=0.7, alpha=0.6)
        for finding in (item for item in findings if item.kind == kind):
            is_inside = (finding.start_seconds <= seconds) & (seconds <= finding.end_seconds)
            for index in group or [finding.recording or 0]:
                bold = np.where(is_inside, curves[index], np.nan)
                subplot.plot(seconds, bold, color=colours[index], linewidth=2.8)
        unit = "Tempo (%)" if kind == "tempo" else "Loudness (dB)"
        subplot.set_ylabel(f"{unit}\nagainst the median")
    figure.suptitle(_format_title(comparison, findings))
    axes[-1].set_xlabel("Common timeline (s)")
    save_figure(figure, path)


def _format_title(comparison: Comparison, findings: Sequence[Finding]) -> str:
    if not comparison.is_tested:
        return f"The {len(findings)} largest differences, without a significance test"
    count = sum(finding.p_value <= comparison.alpha for finding in findings)
    title = f"{count} difference{'' if count == 1 else 's'} at p ≤ {comparison.alpha:g}"
    if len(findings) > count:
        title += f", and {len(findings) - count} not significant or not tested"
    return title


def _plot_notes(
    subplot: Any,
    result: FileComparison,
    findings: Sequence[Finding],
    subjects: Sequence[str],
    colours: Sequence[str],
) -> None:
    notes = [finding for finding in findings if finding.kind in _MARKERS]
    for kind, marker in _MARKERS.items():
        subplot.plot([], [], marker, color="grey", label=f"{kind} note")
    for finding in notes:
        row = finding.recording or 0
        subplot.plot(finding.start_seconds, row, _MARKERS[finding.kind], color=colours[row])
    if len(notes) <= _MAX_NAMED_NOTES:
        _name_notes(subplot, notes, result.comparison)
    subplot.set_yticks(range(len(subjects)), subjects, fontsize=9)
    for label, colour in zip(subplot.get_yticklabels(), colours, strict=False):
        label.set_color(colour)
    subplot.set_ylim(len(subjects) - 0.5, -0.5)
    subplot.grid(axis="y", alpha=0.3)
    subplot.legend(loc="lower right", bbox_to_anchor=(1, 1), ncols=3, frameon=False, fontsize=8)


def _name_notes(subplot: Any, notes: Sequence[Finding], comparison: Comparison) -> None:
    """Write each note's name beside its marker; names that would overlap follow the last marker."""
    width_seconds = _NAME_WIDTH_FRACTION * comparison.curve_seconds.max(initial=0)
    options = {"textcoords": "offset points", "fontsize": 8, "va": "center"}
    names: list[str] = []
    ordered = sorted(notes, key=lambda finding: (finding.recording or 0, finding.start_seconds))
    for finding, following in zip_longest(ordered, ordered[1:]):
        pitch = finding.pitch or finding.expected_pitch or 0
        names.append(format_pitch(pitch, comparison.key_signature))
        if (
            following is None
            or following.recording != finding.recording
            or following.start_seconds - finding.start_seconds > len(names) * width_seconds
        ):
            position = finding.start_seconds, finding.recording or 0
            subplot.annotate(", ".join(names), position, (6, 0), **options)
            names.clear()
