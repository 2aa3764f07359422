"""Every file that the page can request, by relative URL, for the server and for the export."""

from base64 import b64encode
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from pydantic_core import to_json

from alignbench.aligning.label_transfer.recording_assignment import make_unique_stems
from alignbench.core.alignment import Alignment
from alignbench.core.monotonic_part import select_monotonic_part
from alignbench.player.analysis import compute_gains, describe_bars
from alignbench.player.audio_store import CHUNK_SAMPLES, PEAK_SAMPLES, SAMPLE_RATE
from alignbench.player.session import Session

_STATIC_DIRECTORY = Path(__file__).parent / "static"
_LISTEN_HERE_HOP_SECONDS = 0.02


def list_static_resources() -> dict[str, Callable[[], bytes]]:
    return {path.name: path.read_bytes for path in _STATIC_DIRECTORY.iterdir()}


def list_resources(session: Session, *, is_export: bool) -> dict[str, Callable[[], bytes]]:
    """Return a function that produces each resource. An export has compressed audio."""
    audio_format, inputs = "flac" if is_export else "wav", session.inputs

    def encode_document(describe: Callable[[], object]) -> bytes:
        with session.lock:
            return encode_json(describe())

    resources = list_static_resources()
    documents: dict[str, Callable[[], object]] = {
        "view.json": lambda: _describe_view(session, audio_format, is_export),
        "bars.json": lambda: describe_bars(session.state, inputs),
        "listen-here.json": lambda: _describe_for_listen_here(session),
    }
    resources |= {name: partial(encode_document, describe) for name, describe in documents.items()}
    for index, store in enumerate(inputs.stores):
        resources[f"audio/{index}/waveform.bin"] = partial(bytes, store.waveform)
        for chunk in range(len(store.chunk_peaks)):
            name = f"audio/{index}/{chunk}.{audio_format}"
            resources[name] = partial(store.encode_chunk, chunk, audio_format)
    if inputs.score:
        resources |= inputs.score.list_resources()
    return resources


def encode_json(document: object) -> bytes:
    """Encode each NumPy array as Base64 of float64, which is far faster to write and to parse."""

    def encode_array(array: np.ndarray) -> str:
        return b64encode(array.astype("<f8").tobytes()).decode()

    return to_json(document, inf_nan_mode="null", fallback=encode_array)


def describe_status(session: Session) -> dict[str, Any]:
    return {
        "revision": session.revision,
        "can_undo": bool(session.undo_stack),
        "can_redo": bool(session.redo_stack),
        "has_unsaved_edits": session.has_unsaved_edits,
        "output_directory": _replace_surrogates(str(session.output_directory)),
    }


def _describe_view(session: Session, audio_format: str, is_export: bool) -> dict[str, Any]:
    inputs = session.inputs
    gains = compute_gains(session.state, inputs.stores)
    return {
        "sample_rate": SAMPLE_RATE,
        "chunk_samples": CHUNK_SAMPLES,
        "peak_samples": PEAK_SAMPLES,
        "audio_format": audio_format,
        "reference": inputs.reference,
        "recordings": [
            {
                "name": name,
                "duration": store.duration,
                "gain": gain,
                "peak": store.peak,
                "chunk_peaks": store.chunk_peaks,
            }
            for name, store, gain in zip(_get_names(session), inputs.stores, gains, strict=True)
        ],
        "has_notation": bool(inputs.score and inputs.score.is_engraved),
        "problems": [] if is_export else list(map(_replace_surrogates, inputs.problems)),
        "differences": _describe_differences(session),
        "unreferenced_passages": [
            [rows.round(4).tolist() for rows in passages]
            for passages in inputs.unreferenced_passages
        ],
        "content": session.state.create_snapshot(),
        "status": None if is_export or session.is_read_only else describe_status(session),
    }


def _describe_differences(session: Session) -> list[dict[str, Any]]:
    """Return each marker's text, and its interval in each recording that the view shows."""
    indices = {path.resolve(): index for index, path in enumerate(session.inputs.paths)}
    differences = []
    for text, intervals in session.inputs.markers:
        shown = [
            {"recording": indices[path.resolve()], "start": start, "end": end}
            for path, (start, end) in intervals.items()
            if path.resolve() in indices
        ]
        if shown:
            differences.append({"text": _replace_surrogates(text), "intervals": shown})
    return differences


def _describe_for_listen_here(session: Session) -> dict[str, Any]:
    """Return the monotonic map on the reference's 20 ms grid, interpolated across its gaps."""
    inputs, names = session.inputs, _get_names(session)
    grid = np.arange(0, inputs.stores[inputs.reference].duration, _LISTEN_HERE_HOP_SECONDS)
    audio = {}
    for name, passages in zip(names, session.state.passages, strict=True):
        rows = select_monotonic_part([Alignment(rows[:, :2]) for rows in passages]).seconds
        times = np.interp(grid, *rows[np.isfinite(rows).all(axis=1)].T)
        audio[name] = {"times": times.round(4).tolist()}
    return {"header": {"ref": names[inputs.reference]}, "body": {"audio": audio}}


def _get_names(session: Session) -> list[str]:
    """Return unique file names, without the directories that an export must not publish."""
    paths = session.inputs.paths
    stems = make_unique_stems(paths)
    return [
        _replace_surrogates(stem + path.suffix) for stem, path in zip(stems, paths, strict=True)
    ]


def _replace_surrogates(text: str) -> str:
    return text.encode(errors="replace").decode()
