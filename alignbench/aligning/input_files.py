"""The files of one alignment, whose features later steps can reuse."""

from collections.abc import Iterable

from alignbench.core.path_types import StrPath
from alignbench.io.audio.file_audio import FileAudio
from alignbench.plugin_api.computation_cache import ComputationCache
from alignbench.plugin_api.recording import Recording
from alignbench.plugin_api.registry import Registry


class InputFiles:
    """Each source as a `Recording`. Features stay in memory for the lifetime of this object."""

    def __init__(self, sources: Iterable[FileAudio], plugins: Iterable[StrPath]) -> None:
        self.registry = Registry.from_plugin_files(plugins)
        self.sources = list(sources)
        cache = ComputationCache.create_in_memory(self.registry)
        self.recordings = [Recording(source, cache) for source in self.sources]
