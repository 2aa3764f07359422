"""The Python counterparts of `alignbench show --export` and `--view`."""

from pathlib import Path

from alignbench.core.path_types import StrPath
from alignbench.inspection.case_files import write_case_files
from alignbench.inspection.case_loading import load_cases
from alignbench.plugin_api.registry import PluginFiles, load_registry
from alignbench.results.result import Result
lazy from alignbench.inspection.case_view import serve_case
lazy from alignbench.player.server import ViewServer


def export_case(
    result: Result,
    case_id: str,
    directory: StrPath,
    *,
    results: StrPath = "results",
    data: StrPath | None = None,
    plugins: PluginFiles = (),
) -> Path:
    """Write a case's audio and its true and predicted times, and return their directory.

    Args:
        result: The result that contains the case.
        case_id: A value of the `case` column of `Result.to_frame`.
        directory: The files go to its subdirectory `TASK/ENTRANT/CASE`.
        results: The directory with the saved predictions, if they are not in the cache.
        data: The `data` of the run, if it had any.
        plugins: Plugin files to load.

    Raises:
        InputError: The case is unknown, has no audio or no stored prediction, the data differs
            from the run's, or another file has the name of an output.
    """
    (item,) = load_cases(result, [case_id], load_registry(plugins), results, data)
    return write_case_files(item, Path(directory))


def view_case(
    result: Result,
    case_id: str,
    *,
    port: int = 0,
    results: StrPath = "results",
    data: StrPath | None = None,
    plugins: PluginFiles = (),
) -> ViewServer:
    """Serve a case in the player, read-only, with the truth beside the prediction.

    The arguments are those of `export_case`, and `port` and the result are those of `view`.
    """
    (item,) = load_cases(result, [case_id], load_registry(plugins), results, data)
    return serve_case(item, port)
