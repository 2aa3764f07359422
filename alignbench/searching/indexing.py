"""The index of a directory, which is kept in the cache directory and follows its files."""

import errno
import logging
import os
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor, as_completed
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import numpy as np
from threadpoolctl import threadpool_limits

from alignbench.core.concurrency import get_thread_count
from alignbench.core.directories import get_cache_directory
from alignbench.core.errors import InputError
from alignbench.core.hashing import digest, file_digest, get_file_stamp
from alignbench.io.audio.file_audio import FileAudio
from alignbench.io.dataset_directory import find_pieces
from alignbench.plugin_api.computation_cache import ComputationCache
from alignbench.plugin_api.cost_record import CostRecord
from alignbench.plugin_api.disk_cache import CacheEntry, DiskCache
from alignbench.plugin_api.entrant_config import EntrantConfig
from alignbench.plugin_api.file_parameters import hash_file_parameters
from alignbench.plugin_api.recording import Recording
from alignbench.plugin_api.retriever import CollectionIndex, Embedding
from alignbench.plugin_api.source_hash import compute_code_hash
from alignbench.searching.index_file import read_index_file, write_index_file
from alignbench.searching.occurrences import OccurrenceRetriever

type ProgressCallback = Callable[[str, int, int], None]
"""Receives a description, the completed count and the total count."""

_SECTION = "search"
_logger = logging.getLogger(__name__)


class DirectoryIndex(NamedTuple):
    """The index of the readable `paths`, and the error of each other audio file."""

    paths: list[Path]
    collection_index: CollectionIndex
    errors: dict[Path, InputError]


@dataclass(frozen=True)
class _HashedAudio(FileAudio):
    """An audio file whose content hash is known."""

    path: Path
    content_hash: str

    def get_recipe(self) -> object:
        return self.content_hash


class Indexer:
    """Embeds files with one entrant, and loads or builds a directory's index."""

    def __init__(self, config: EntrantConfig, cache: ComputationCache) -> None:
        self.config, self.cache = config, cache
        self.retriever = OccurrenceRetriever(config)
        self._disk_cache = DiskCache(get_cache_directory())

    def embed_file(self, path: Path) -> Embedding:
        """Return the embedding of an audio file. An unchanged file is not read again."""
        if not path.is_file():
            raise InputError(
                "not a regular file." if path.exists() else f"{os.strerror(errno.ENOENT)}.",
                path=path,
            )
        key = digest(path.resolve(), get_file_stamp(path))
        if (entry := self._disk_cache.read_entry(_SECTION, key)) is None:
            entry = CacheEntry({}, {"hash": file_digest(path)})
            self._disk_cache.write_entry(_SECTION, key, entry)
        source = _HashedAudio(path, entry.metadata["hash"])
        return self.retriever.embed(Recording(source, self.cache))

    def load_index(self, directory: Path, report_progress: ProgressCallback) -> DirectoryIndex:
        """Return the saved index if it is current; otherwise build and save it."""
        paths = _list_audio_files(directory)
        names = [str(path.relative_to(directory)) for path in paths]
        config = self.config
        key = digest(directory.resolve(), config.entrant.name, config.resolved_params)
        index_path = self._disk_cache.get_path(_SECTION, key)
        state = digest(names, [*map(_get_stamp, paths)], self._compute_code_hash())
        entry = read_index_file(index_path)
        if (
            entry
            and entry.metadata["state"] == state
            and self.cache.is_current(entry.metadata["code"])
        ):
            # A read error may be temporary, so the skipped files are tried again.
            skipped_paths = [paths[index] for index in entry.metadata["skipped"]]
            embeddings, errors, _ = self._embed_files(skipped_paths, report_progress)
            if not embeddings:
                index = CollectionIndex(entry.arrays, np.array(entry.metadata["is_indexed"]))
                return DirectoryIndex([path for path in paths if path not in errors], index, errors)
        del entry
        embeddings, errors, cost_record = self._embed_files(paths, report_progress)
        report_progress("Building the index", len(paths), len(paths))
        index = self.retriever.build_index(embeddings)
        if cost_record.cacheable and _is_array_mapping(index.entrant_index):
            metadata = {
                "state": state,
                "code": cost_record.code_hashes,
                "skipped": [position for position, path in enumerate(paths) if path in errors],
                "is_indexed": index.is_indexed.tolist(),
            }
            try:
                write_index_file(index_path, CacheEntry(index.entrant_index, metadata))
            except OSError as error:
                _logger.warning("The index was not saved: %s", error)
        return DirectoryIndex([path for path in paths if path not in errors], index, errors)

    def _compute_code_hash(self) -> str:
        """Hash the entrant, its files, the audio decoder and the libraries."""
        entrant = self.config.entrant
        return digest(
            compute_code_hash(entrant),
            hash_file_parameters(entrant, self.config.resolved_params),
            self.cache.compute_audio_key(_HashedAudio(Path(), "")),
        )

    def _embed_files(
        self, paths: Sequence[Path], report_progress: ProgressCallback
    ) -> tuple[list[Embedding], dict[Path, InputError], CostRecord]:
        """Return the readable files' embeddings, the others' errors, and the code that ran."""
        records: list[CostRecord] = []

        def embed_catching_errors(path: Path) -> Embedding | InputError:
            with self.cache.record_costs() as record:
                records.append(record)
                try:
                    return self.embed_file(path)
                except InputError as error:
                    return error if error.path else InputError(str(error), path=path)
                except OSError as error:
                    return InputError(f"{error.strerror or error}.", path=path)

        thread_count = 1 if self.config.entrant.environment else get_thread_count()
        with ExitStack() as stack:
            if min(thread_count, len(paths)) > 1:  # BLAS threads would compete with the pool's
                stack.enter_context(threadpool_limits(limits=1, user_api="blas"))
            pool = ThreadPoolExecutor(thread_count)
            stack.callback(pool.shutdown, cancel_futures=True)
            report_progress("Indexing", 0, len(paths))
            futures = {path: pool.submit(embed_catching_errors, path) for path in paths}
            for completed_count, future in enumerate(as_completed(futures.values()), 1):
                future.result()
                report_progress("Indexing", completed_count, len(paths))
        outcomes = {path: future.result() for path, future in futures.items()}
        return (
            [outcome for outcome in outcomes.values() if not isinstance(outcome, InputError)],
            {path: error for path, error in outcomes.items() if isinstance(error, InputError)},
            CostRecord(
                code_hashes={k: v for record in records for k, v in record.code_hashes.items()},
                cacheable=all(record.cacheable for record in records),
            ),
        )


def _list_audio_files(directory: Path) -> list[Path]:
    try:
        pieces = find_pieces(directory)
    except InputError:
        if directory.is_dir():
            raise InputError("the directory contains no audio files.", path=directory) from None
        raise
    return sorted(
        path for piece in pieces for files in piece.recordings.values() for path in files.audio
    )


def _get_stamp(path: Path) -> tuple[int, int] | None:
    try:
        return get_file_stamp(path)
    except OSError:
        return None


def _is_array_mapping(index: object) -> bool:
    return type(index) is dict and all(
        type(name) is str and type(array) is np.ndarray and not array.dtype.hasobject
        for name, array in index.items()
    )
