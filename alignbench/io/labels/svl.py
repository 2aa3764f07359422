"""Sonic Visualiser's layer files."""

from copy import deepcopy
from pathlib import Path
from xml.etree import ElementTree
from xml.etree.ElementTree import Element

import numpy as np

from alignbench.core.errors import InputError
from alignbench.io.label_options import select_tier
from alignbench.io.labels.events import Labels, Warp
from alignbench.io.labels.metre import build_events
from alignbench.io.labels.table.tokenizer import parse_number, parse_numbers

_PROLOGUE = '<?xml version="1.0" encoding="UTF-8"?>\n<!DOCTYPE sonic-visualiser>\n'


def read_svl(path: Path, text: str, tier: str | None) -> Labels:
    """Parse the layer `tier`, or the first time-instants layer, or the first layer with points."""
    try:
        root = ElementTree.fromstring(text)
    except ElementTree.ParseError as error:
        raise InputError(f"the XML is damaged: {error}.", path=path) from None
    if root.tag == "ANNOTATION_DOCUMENT":
        raise InputError(
            "an ELAN document is not supported. Export it as tab-delimited text.", path=path
        )
    layers = _find_layers(path, root)
    if tier is not None and len(layers) > 1:
        name_by_model = {
            layer.get("model"): layer.get("presentationName") or layer.get("name")
            for layer in root.iter("layer")
        }
        names = [
            name_by_model.get(model.get("id")) or model.get("name", "") for model, *_ in layers
        ]
        layers = [layers[select_tier(path, names, tier)]]
    if not layers:
        raise InputError("found no Sonic Visualiser layer with points.", path=path)
    instant_model_ids = {
        element.get("model")
        for element in root.iter("layer")
        if element.get("type") == "timeinstants"
    }
    _, dataset, sample_rate = min(
        layers, key=lambda layer: layer[0].get("id") not in instant_model_ids
    )
    points = dataset.findall("point")
    frames = parse_numbers([point.get("frame", "") for point in points], parse_number)
    if (is_invalid := np.isnan(frames)).any():
        location = f"point {is_invalid.argmax() + 1}"
        raise InputError("'frame' is missing or not a number.", path=path, location=location)
    labels = [point.get("label", "").strip() for point in points]
    return Labels(
        path=path,
        format="SVL",
        columns=build_events("point", frames / sample_rate, labels),
        rewrite_times=lambda warp: _rewrite_times(path, text, warp),
    )


def _find_layers(path: Path, root: Element) -> list[tuple[Element, Element, float]]:
    """Return `(model, dataset, sample_rate)` for each model that has points."""
    datasets = {
        element.get("id"): element
        for element in root.iter("dataset")
        if element.find("point") is not None
    }
    models = list(root.iter("model"))
    if len(models) == len(datasets) == 1:
        datasets = {models[0].get("dataset"): next(iter(datasets.values()))}
    layers = [
        (model, datasets[model.get("dataset")], parse_number(model.get("sampleRate", "")))
        for model in models
        if model.get("dataset") in datasets
    ]
    if not all(sample_rate > 0 for *_, sample_rate in layers):
        raise InputError(
            "a model has no sampleRate, so frames cannot be converted to seconds.", path=path
        )
    return layers


def _rewrite_times(path: Path, text: str, warp: Warp) -> str:
    """Return the XML with points mapped by `warp`, without those that have no counterpart."""
    root = ElementTree.fromstring(text)
    for model, dataset, sample_rate in _find_layers(path, root):
        points = dataset.findall("point")
        starts = [parse_number(point.get("frame", "")) / sample_rate for point in points]
        durations = [parse_number(point.get("duration", "0")) / sample_rate for point in points]
        ends = [start + duration for start, duration in zip(starts, durations, strict=True)]
        # Sonic Visualiser draws frames at the rate of the open recording, not of the model.
        target_rate = warp.sample_rate or sample_rate
        mapped_points = []
        for index, start, end in warp.map_rows(starts, ends):
            mapped_points.append(point := deepcopy(points[index]))
            point.set("frame", str(round(start * target_rate)))
            if "duration" in point.attrib:
                point.set("duration", str(round((end - start) * target_rate)))
        dataset[:] = mapped_points
        # A coarse resolution would make Sonic Visualiser snap the points when they are dragged.
        model.attrib.update(
            sampleRate=f"{target_rate:.10g}",
            start="0",
            end=str(round(warp.duration_seconds * target_rate)),
            resolution="1",
        )
    return _PROLOGUE + ElementTree.tostring(root, encoding="unicode") + "\n"
