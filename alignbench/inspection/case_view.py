"""A case in the player: one recording in two rows, labelled with the truth and the prediction."""

import tempfile
from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path
from typing import NoReturn

import numpy as np

from alignbench.core.errors import InputError
from alignbench.inspection.case_files import encode_wav
from alignbench.inspection.case_loading import LoadedCase
from alignbench.io.label_options import LabelOptions
from alignbench.kinds.timed_events import TimedEvents
from alignbench.player.editor import Editor
from alignbench.player.inputs import AlignedInputs, load_inputs
from alignbench.player.server import ViewServer, open_listener
from alignbench.player.session import Session
from alignbench.player.state import Change, Event, Label, State

_TRUTH, _PREDICTION = range(2)
_READ_ONLY_MESSAGE = "A benchmark case is read-only."


class _CaseState(State):
    def list_events(self) -> list[tuple[int, Event]]:
        """Return only the true events, from which the page derives its curves."""
        true_ids = {label.event for _, label in self.list_labels(_TRUTH)}
        return [item for item in super().list_events() if item[0] in true_ids]


class _ReadOnlySession(Session):
    is_read_only = True

    def __init__(self, inputs: AlignedInputs, empty_directory: Path) -> None:
        super().__init__(inputs, empty_directory)
        self.state = _CaseState(len(inputs.paths), inputs.reference)
        self.state.apply_change(inputs.initial_change)

    def apply_edit(self, compute_change: Callable[[Editor], Change]) -> NoReturn:
        raise InputError(_READ_ONLY_MESSAGE)

    def save_labels(self) -> NoReturn:
        raise InputError(_READ_ONLY_MESSAGE)


def serve_case(item: LoadedCase, port: int) -> ViewServer:
    """Serve the recording with the most misses, or without timed events the first one alone."""
    events = max(item.list_timed_events(), key=lambda item: (~item.is_hit).sum(), default=None)
    name, source = item.list_audio()[events.audio_index if events else 0]
    name = name.replace("/", " ")
    with ExitStack() as cleanup, tempfile.TemporaryDirectory() as directory:
        listener = cleanup.enter_context(open_listener(port))
        (path := Path(directory, "case.wav")).write_bytes(encode_wav(source))
        inputs = load_inputs(path, (), None, LabelOptions(), ())
        cleanup.callback(inputs.close)
        inputs = replace(inputs, paths=[Path(name)])
        if events:
            (identity,) = inputs.initial_change.patches
            patches = [identity, replace(identity, recording=_PREDICTION)]
            inputs = replace(
                inputs,
                paths=[Path(f"Truth: {name}"), Path(f"Prediction: {name}")],
                stores=[*inputs.stores] * 2,
                initial_change=replace(_place_labels(events), patches=patches),
            )
        server = ViewServer(_ReadOnlySession(inputs, Path(directory, "unused")), listener)
        cleanup.pop_all()
    return server


def _place_labels(timed_events: TimedEvents) -> Change:
    """Return an event and a label per time. Each miss is listed for review, the largest first."""
    true_seconds = timed_events.true_seconds
    numbers = {
        seconds: str(number)
        for number, seconds in enumerate(np.unique(true_seconds[~np.isnan(true_seconds)]), 1)
    }
    unanswered = set(true_seconds[np.isnan(timed_events.predicted_seconds)])
    entries = [
        (_TRUTH, seconds, number, 0.0, "no answer" if seconds in unanswered else "")
        for seconds, number in numbers.items()
    ]
    for true, predicted, error_ms, is_hit in zip(
        true_seconds,
        timed_events.predicted_seconds,
        timed_events.errors_ms,
        timed_events.is_hit,
        strict=True,
    ):
        if np.isnan(true):
            entries.append((_PREDICTION, predicted, "?", 0.0, "no counterpart in the truth"))
        elif not np.isnan(predicted):
            reason = f"{abs(error_ms):.0f} ms {'late' if error_ms > 0 else 'early'}"
            entries.append(
                (_PREDICTION, predicted, numbers[true], abs(error_ms), "" if is_hit else reason)
            )
    change = Change()
    for index, (row, seconds, text, score, reason) in enumerate(entries):
        change.events[index] = Event(float(seconds), text)
        change.labels[index] = Label(row, index, float(seconds), False, float(score), reason)
    return change
