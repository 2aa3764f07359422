"""Recordings of three Vienna pianists. Their score and note alignments are in `vienna4x22`."""

from dataclasses import replace
from pathlib import Path

import numpy as np

from alignbench import (
    Corpus,
    DataRequest,
    InputError,
    MissingDataError,
    Performance,
    Piece,
    Registry,
    digest,
    read_labels,
)
from alignbench_datasets.adapters.match_loader import read_performance

_PIECE = "Chopin_op10_no3"
_MAX_RESIDUAL_SECONDS = 0.001


def load_vienna_tapes(request: DataRequest) -> Corpus:
    """Load the labelled recordings. Notes are read from the sibling directory `vienna4x22`."""
    if "notes" not in request.required_fields:
        return Registry.installed().datasets["folder"].load()(request)
    tape_directory, score_directory = request.folder / _PIECE, request.folder.parent / "vienna4x22"
    audio_paths = {path.stem: path for path in tape_directory.glob("p*.flac")}
    loaded = []
    for name in request.select_recordings(audio_paths):
        match_path = score_directory / f"match/{_PIECE}_{name}.match"
        if not match_path.is_file():
            raise MissingDataError(
                f"{match_path} is missing. Run: alignbench data fetch vienna4x22"
            )
        loaded.append(read_performance(name, match_path, audio_paths[name], request))
    if not loaded:
        return Corpus(pieces=[], origin="recorded")
    performances = [
        _move_to_tape_axis(performance, tape_directory / f"{performance.name}.txt")
        for performance, *_ in loaded
    ]
    score = loaded[0].build_score(request, score_directory / f"musicxml/{_PIECE}.musicxml")
    piece = Piece(name=_PIECE, performances=performances, score=score)
    return Corpus(pieces=[piece], origin="recorded")


def _move_to_tape_axis(performance: Performance, label_path: Path) -> Performance:
    """Apply the offset and drift that map the events of `performance` to those in `label_path`."""
    match_seconds = np.sort(performance.event_seconds[np.isfinite(performance.event_seconds)])
    tape_seconds = np.sort(read_labels(label_path).seconds)
    if len(tape_seconds) != len(match_seconds):
        raise InputError(
            f"expected {len(match_seconds)} labels, one per event of the match file; got "
            f"{len(tape_seconds)}.",
            path=label_path,
        )
    convert = np.poly1d(np.polyfit(match_seconds, tape_seconds, 1))
    if (residual := np.abs(convert(match_seconds) - tape_seconds).max()) > _MAX_RESIDUAL_SECONDS:
        raise InputError(
            f"a label is {residual:.3f} s from the match times after an offset and a drift; the "
            f"limit is {_MAX_RESIDUAL_SECONDS} s.",
            path=label_path,
        )
    if (notes := performance.notes) is not None:
        notes = notes.copy()
        notes["onset_sec"] = convert(notes["onset_sec"])
    assert performance.onset_seconds is not None
    assert performance.bar_seconds is not None
    return replace(
        performance,
        source_hash=digest(performance.source_hash, tape_seconds),
        event_seconds=convert(performance.event_seconds),
        onset_seconds=convert(performance.onset_seconds),
        bar_seconds=convert(performance.bar_seconds),
        notes=notes,
    )
