"""The Python counterparts of `alignbench view`."""

from collections.abc import Callable, Iterable, Sequence
from contextlib import ExitStack, closing
from pathlib import Path

from alignbench.core.path_types import StrPath
from alignbench.differences.file_comparison import Marker
from alignbench.io.label_options import LabelOptions
from alignbench.player.export import list_exported_files, write_export
from alignbench.player.inputs import LabelFiles, load_inputs
from alignbench.player.server import ViewServer, open_listener
from alignbench.player.session import Session


def view(
    paths: Iterable[StrPath] | StrPath,
    labels: LabelFiles = (),
    algorithm: str | None = None,
    *,
    out: StrPath | None = None,
    port: int = 0,
    plugins: Iterable[StrPath] = (),
    time_columns: str | None = None,
    time_unit: str | None = None,
    tier: str | None = None,
    markers: Sequence[Marker] = (),
    on_listen: Callable[[str], object] | None = None,
) -> ViewServer:
    """Align recordings, and serve a page on loopback to listen to them and correct their labels.

    Args:
        paths: Audio files and at most one MusicXML or MIDI score, or a saved map.
        labels: Label files, as for `transfer_labels`.
        algorithm: The aligner, as for `align`.
        out: The directory for corrections. By default `transferred`, or `transferred-N` if that
            holds other files.
        port: The TCP port; by default a free one.
        plugins: Plugin files to load.
        time_columns: As for `transfer_labels`.
        time_unit: As for `transfer_labels`.
        tier: As for `transfer_labels`.
        markers: Differences to show, from `FileComparison.list_markers`.
        on_listen: Called with the page's address before aligning, such as `webbrowser.open`. The
            page then loads in the meantime.

    Returns:
        The running server. Open its `url`, then call `wait` or `close`.

    Raises:
        InputError: An input, `out` or `port` is invalid.
        NoMatch: No two recordings contain the same music.
    """
    options = LabelOptions(time_columns=time_columns, time_unit=time_unit, tier=tier)
    with ExitStack() as cleanup:
        listener = cleanup.enter_context(open_listener(port))
        server = cleanup.enter_context(ViewServer(None, listener))
        if on_listen:
            on_listen(server.url)
        inputs = load_inputs(paths, labels, algorithm, options, plugins, markers)
        cleanup.callback(inputs.close)
        server.start_session(Session(inputs, None if out is None else Path(out)))
        cleanup.pop_all()
    return server


def export_view(
    paths: Iterable[StrPath] | StrPath,
    directory: StrPath,
    labels: LabelFiles = (),
    algorithm: str | None = None,
    *,
    out: StrPath | None = None,
    plugins: Iterable[StrPath] = (),
    time_columns: str | None = None,
    time_unit: str | None = None,
    tier: str | None = None,
    markers: Sequence[Marker] = (),
) -> Path:
    """Write the page of `view`, read-only, to `directory`, and return its `index.html`.

    The page includes the audio, and the corrections that `view` made with the same arguments.

    Raises:
        InputError: An input is invalid, or `directory` is neither empty nor an earlier export.
    """
    list_exported_files(Path(directory))
    options = LabelOptions(time_columns=time_columns, time_unit=time_unit, tier=tier)
    with closing(load_inputs(paths, labels, algorithm, options, plugins, markers)) as inputs:
        return write_export(Session(inputs, None if out is None else Path(out)), Path(directory))
