"""Reading a label file, with its format detected from the content."""

from dataclasses import replace
from pathlib import Path

import numpy as np

from alignbench.core.errors import InputError
from alignbench.core.path_types import StrPath
from alignbench.io.label_options import LabelOptions, read_directory_options
from alignbench.io.labels.events import Labels
from alignbench.io.labels.jams import read_jams
from alignbench.io.labels.match import parse_match_labels
from alignbench.io.labels.praat import read_praat
from alignbench.io.labels.svl import read_svl
from alignbench.io.labels.table.reader import read_table
from alignbench.io.text_file import read_text
from alignbench.io.transfer_manifest import read_manifest

MAX_MEGABYTES = 100


def read_labels(
    path: StrPath, options: LabelOptions | None = None, *, prefer_onsets: bool = False
) -> Labels:
    """Read the events of a label file.

    Args:
        path: A delimited text, Praat, JAMS, SVL or match file of at most `MAX_MEGABYTES`.
        options: Overrides the options that a transfer recorded for the file, which override those
            of the nearest `label-options.yaml`.
        prefer_onsets: Select onsets rather than beats from a file with several layers.

    Raises:
        InputError: The file is missing, invalid or ambiguous, or has no times.
    """
    path = Path(path)
    _check_file(path)
    defaults = read_directory_options(path.parent)
    if (manifest := read_manifest(path.parent)) and path.name in manifest.label_options:
        defaults = manifest.label_options[path.name].merge_defaults(defaults)
    options = (options or LabelOptions()).merge_defaults(defaults)
    text, encoding = read_text(path)
    labels = parse_labels(path, text, options, prefer_onsets=prefer_onsets)
    if labels.format in ("JAMS", "SVL"):  # required by JSON; declared in a rewritten layer
        encoding = "utf-8"
    return replace(labels, encoding=encoding, options=options)


def parse_labels(
    path: Path, text: str, options: LabelOptions, *, prefer_onsets: bool = False
) -> Labels:
    """Parse `text`, the content of `path`, in the format that its beginning or suffix indicates."""
    stripped_text, suffix = text.lstrip(), path.suffix.lower()
    is_commented_json = stripped_text.startswith("/") and '"annotations"' in text
    if stripped_text.startswith("{") or is_commented_json or suffix == ".jams":
        labels = read_jams(path, text, options.tier, prefer_onsets=prefer_onsets)
    elif stripped_text.startswith(("<?xml", "<!DOCTYPE", "<sv")) or suffix == ".svl":
        labels = read_svl(path, stripped_text, options.tier)
    elif stripped_text.startswith("info(") or suffix == ".match":
        labels = parse_match_labels(path, text)
    elif '"ooTextFile' in text[:500] or stripped_text.startswith('"Praat chronological'):
        labels = read_praat(path, text, options.tier)
    else:
        labels = read_table(path, text, options)
    if np.isnan(labels.seconds).all():
        raise InputError("the file holds no times.", path=path)
    return labels


def _check_file(path: Path) -> None:
    if not path.is_file():
        raise InputError("there is no such label file.", path=path)
    if path.stat().st_size > MAX_MEGABYTES * 10**6:
        raise InputError(f"a label file may have at most {MAX_MEGABYTES} MB.", path=path)
