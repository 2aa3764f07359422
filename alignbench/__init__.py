"""A benchmark for aligning music performances. Names load on first use, so importing is cheap."""

import importlib
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from alignbench.api import *  # noqa: F403

_MODULES = {
    "aligning.files": ["align"],
    "aligning.nested": ["align_with"],
    "alignment": ["Alignment"],
    "audio.source": ["ArrayAudio", "AudioSource", "CroppedAudio", "FileAudio", "Sound"],
    "board.export": ["leaderboard"],
    "board.verification": ["verify"],
    "cases": ["Case", "CaseInput", "Observation", "Probe", "Scored"],
    "contract": ["check"],
    "corpus": ["Corpus", "DataRequest", "Performance", "Piece", "RemoteFile", "Score"],
    "cores": ["thread_count"],
    "data.checks.dataset": ["check_data"],
    "label_transfer.transfer": ["transfer_labels"],
    "data.loading": ["load_dataset"],
    "differences": ["find_differences"],
    "errors": ["AlignbenchError", "InputError", "InvalidPrediction", "MissingData", "NoMatch"],
    "hashing": ["derive_seed", "digest", "file_digest"],
    "hooks": ["hookimpl"],
    "recording": ["Frames", "Recording"],
    "registry": ["Registry"],
    "results": ["Result", "read_result"],
    "running.run": ["run"],
    "specs": [
        *("Command", "Dataset", "Effect", "Entrant", "Feature"),
        *("Metric", "TaskFile", "TaskKind", "entrant"),
    ],
    "task": ["Task"],
}
_HOMES = {name: module for module, names in _MODULES.items() for name in names}
if not TYPE_CHECKING:
    __all__ = sorted(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'alignbench' has no attribute {name!r}")
    return getattr(importlib.import_module(f"alignbench.{_HOMES[name]}"), name)
