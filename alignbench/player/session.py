"""One view's state with its undo history, journal and output directory."""

import threading
from collections.abc import Callable
from itertools import count
from pathlib import Path

from alignbench.aligning.label_transfer.output_directory import OutputDirectory
from alignbench.core.errors import InputError
from alignbench.io.dataset_directory import REPORT_DIRECTORY
from alignbench.io.output_paths import is_same_file_as_any
from alignbench.player.corrected_transfer import save_transfer, validate_writable
from alignbench.player.editor import Editor
from alignbench.player.inputs import AlignedInputs
from alignbench.player.journal import Entry, Journal, fill_score_beats
from alignbench.player.state import Change, State


class Session:
    """Callers hold `lock` while they use `state` or call a method."""

    is_read_only = False

    def __init__(self, inputs: AlignedInputs, output_directory: Path | None) -> None:
        self.inputs, self.lock = inputs, threading.Lock()
        self.output_directory = _select_output_directory(inputs, output_directory)
        self.state = State(len(inputs.paths), inputs.reference)
        self.revision = 0
        self.has_unsaved_edits = False
        self.undo_stack: list[Change] = []
        self.redo_stack: list[Change] = []
        self._saved_digests: dict[str, str] = {}
        self._journal = Journal(_get_journal_path(inputs, self.output_directory))
        entries = self._journal.read_entries()
        fill_score_beats(entries, inputs.initial_change)
        for entry in entries or [Entry("start", inputs.initial_change)]:
            self._apply_entry(entry)

    def apply_edit(self, compute_change: Callable[[Editor], Change]) -> Change:
        editor = Editor(self.state, self.inputs.stores, self.inputs.source_file)
        return self._commit_entry(Entry("edit", compute_change(editor)))

    def undo_edit(self) -> Change:
        return self._commit_entry(Entry("undo")) if self.undo_stack else Change()

    def redo_edit(self) -> Change:
        return self._commit_entry(Entry("redo")) if self.redo_stack else Change()

    def save_labels(self) -> Change:
        digests = save_transfer(self.state, self.inputs, self.output_directory, self._saved_digests)
        return self._commit_entry(Entry("save", saved_digests=digests))

    def _commit_entry(self, entry: Entry) -> Change:
        if self._journal.is_empty:  # a later alignment of the same files may differ
            self._journal.append_entry(Entry("start", self.inputs.initial_change))
        self._journal.append_entry(entry)
        return self._apply_entry(entry)

    def _apply_entry(self, entry: Entry) -> Change:
        """Apply `entry`, and return its change of the state."""
        change = entry.change
        match entry.action:
            case "start":
                self.state.apply_change(change)
            case "edit":
                self.undo_stack.append(self.state.apply_change(change))
                self.redo_stack.clear()
            case "undo":
                self.redo_stack.append(self.state.apply_change(change := self.undo_stack.pop()))
            case "redo":
                self.undo_stack.append(self.state.apply_change(change := self.redo_stack.pop()))
            case "save":
                self._saved_digests = entry.saved_digests
        self.has_unsaved_edits = entry.action not in ("start", "save")
        self.revision += 1
        return change


def _get_journal_path(inputs: AlignedInputs, output_directory: Path) -> Path:
    return output_directory / ".view" / f"{inputs.key}.jsonl"


def _select_output_directory(inputs: AlignedInputs, requested: Path | None) -> Path:
    """Return `requested`, or the `transferred[-N]` with the journal, or the first usable one."""
    for path in [requested] if requested else sorted(Path().glob("transferred*")):
        if _get_journal_path(inputs, path).is_file():
            return path.absolute()
    if requested:
        _validate_output_directory(inputs, requested)
        return requested.absolute()
    for number in count(1):
        path = Path("transferred" if number == 1 else f"transferred-{number}")
        try:
            _validate_output_directory(inputs, path)
            break
        except InputError:
            if not path.exists():
                raise
    return path.absolute()


def _validate_output_directory(inputs: AlignedInputs, path: Path) -> None:
    input_paths = [file.path for file in inputs.label_files] + [inputs.map_path]
    written_directories = [path, path / REPORT_DIRECTORY]
    for input_path in filter(None, input_paths):
        if is_same_file_as_any(input_path.parent, written_directories):
            raise InputError(
                f"the directory holds the input {input_path.name}. Choose another --out.", path=path
            )
    if inputs.label_files:
        directory = OutputDirectory(path, inputs.paths, inputs.label_files, has_clicks=False)
        validate_writable(directory, "Choose another --out.")
    elif path.exists() and (path.is_file() or any(path.glob("[!.]*"))):
        raise InputError("this is not an empty directory. Choose another --out.", path=path)
