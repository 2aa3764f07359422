"""JAMS, the JSON annotation format (Humphrey et al. 2014)."""

import json
import math
from itertools import chain
from pathlib import Path
from typing import Any

import numpy as np

from alignbench.core.errors import InputError
from alignbench.io.label_options import select_tier
from alignbench.io.labels.events import Event, EventColumns, Labels, Warp
from alignbench.io.labels.metre import build_events

_MAX_NUMBER = 1e12
_BEAT_NAMESPACES = ("beat", "beat_position")
_NOTE_NAMESPACES = ("note_midi", "note_hz")
_MEASUREMENT_NAMESPACES = (
    "tempo",
    "pitch_contour",
    "pitch_hz",
    "pitch_midi",
)  # specific to one recording


def read_jams(path: Path, text: str, tier: str | None, *, prefer_onsets: bool) -> Labels:
    """Parse the first annotation of the namespace `tier`, or a preferred one. Notes are merged."""
    try:
        annotations = [
            (annotation["namespace"], observations)
            for annotation in json.loads(text)["annotations"]
            if (observations := _get_observations(annotation))
        ]
        namespaces = [name for name, _ in annotations]
    except json.JSONDecodeError as error:
        raise InputError(
            f"the JSON is damaged: {error.msg}.", path=path, location=f"line {error.lineno}"
        ) from None
    except KeyError, TypeError, ValueError, RecursionError:
        raise InputError(
            "JAMS needs 'annotations', each with 'namespace' and 'data'.", path=path
        ) from None
    preferred_namespaces = (
        ["onset", *_NOTE_NAMESPACES, *_BEAT_NAMESPACES]
        if prefer_onsets
        else [*_BEAT_NAMESPACES, "onset", *_NOTE_NAMESPACES]
    )
    namespace = next(
        (
            name
            for name in preferred_namespaces + namespaces
            if name in namespaces and name not in _MEASUREMENT_NAMESPACES
        ),
        None,
    )
    if namespace is None:
        raise InputError("found no annotation of beats, onsets, notes or segments.", path=path)
    if tier is not None:
        names = [
            name
            for name in dict.fromkeys(map(str, namespaces))
            if name not in _MEASUREMENT_NAMESPACES
        ]
        namespace = names[select_tier(path, names, tier)]
    groups = [observations for name, observations in annotations if name == namespace]
    observations = list(chain(*groups)) if namespace in _NOTE_NAMESPACES else groups[0]
    columns = _parse_events(path, namespace, observations)
    if namespace in _NOTE_NAMESPACES:
        columns = EventColumns.from_rows(sorted(Event(*row[:3]) for row in columns.build_rows()))
    return Labels(
        path=path,
        format="JAMS",
        columns=columns,
        are_notes=namespace in _NOTE_NAMESPACES,
        rewrite_times=lambda warp: _rewrite_times(text, warp),
    )


def _get_observations(annotation: dict[str, Any]) -> list[dict[str, Any]]:
    """Return an annotation's observations as rows; dense annotations store them as columns."""
    data = annotation["data"]
    if isinstance(data, dict):
        return [dict(zip(data, row, strict=True)) for row in zip(*data.values(), strict=True)]
    return list(map(dict, data))


def _parse_number(value: Any) -> float:
    """Return a JSON number as a float; NaN for other types and magnitudes from `_MAX_NUMBER`."""
    is_valid = type(value) in (int, float) and abs(value) < _MAX_NUMBER
    return float(value) if is_valid else math.nan


def _parse_events(path: Path, namespace: str, observations: list[dict[str, Any]]) -> EventColumns:
    seconds = np.array([_parse_number(observation.get("time")) for observation in observations])
    if (is_invalid := np.isnan(seconds)).any():
        location = f"{namespace} {is_invalid.argmax() + 1}"
        raise InputError("'time' is missing or not a number.", path=path, location=location)
    values = [observation.get("value") for observation in observations]
    labels = [value.strip() if isinstance(value, str) else "" for value in values]
    if namespace == "beat":
        numbers: set[Any] = {value for value in values if type(value) in (int, float)}
        names = {number: f"{number:zg}" for number in numbers if abs(number) < _MAX_NUMBER}
        labels = [
            names.get(value, "") if type(value) in (int, float) else label
            for value, label in zip(values, labels, strict=True)
        ]
    if namespace != "beat_position":
        return build_events(namespace, seconds, labels)
    bars, beats = [math.nan] * len(values), [math.nan] * len(values)
    for index, value in enumerate(values):
        if isinstance(value, dict):
            bars[index] = _parse_number(value.get("measure"))
            beats[index] = _parse_number(value.get("position"))
            labels[index] = f"{bars[index]:g}:{beats[index]:g}"
    return build_events(namespace, seconds, labels, (), bars, beats)


def _rewrite_times(text: str, warp: Warp) -> str:
    """Return the document with times mapped by `warp`, without recording-specific annotations."""
    document = json.loads(text)
    document["annotations"] = [
        annotation
        for annotation in document["annotations"]
        if annotation.get("namespace") not in _MEASUREMENT_NAMESPACES
    ]
    for annotation in document["annotations"]:
        observations = _get_observations(annotation)
        starts = [_parse_number(observation.get("time")) for observation in observations]
        durations = np.nan_to_num(
            [_parse_number(observation.get("duration")) for observation in observations]
        )
        annotation["data"] = [
            observations[index] | {"time": round(start, 9), "duration": round(end - start, 9)}
            for index, start, end in warp.map_rows(starts, starts + durations)
        ]
        annotation.update(time=0, duration=warp.duration_seconds)
    metadata = document.get("file_metadata")
    document["file_metadata"] = (metadata if isinstance(metadata, dict) else {}) | {
        "duration": warp.duration_seconds
    }
    # JSON may escape a lone surrogate, which UTF-8 cannot encode.
    content = json.dumps(document, indent=2, ensure_ascii=False).encode(errors="backslashreplace")
    return content.decode() + "\n"
