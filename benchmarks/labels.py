"""`read_labels` on each usual format, beside a reader that is told the format."""

import json
import tempfile
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

import pandas as pd
from mir_eval.io import load_delimited
from praatio.textgrid import PointTier, Textgrid, openTextgrid

from alignbench import read_labels
from alignbench.io.labels.metre import parse_bars_and_beats
from benchmarks.measuring import Measurement, measure_cpu_seconds

type Reader = Callable[[str], object]

_TABLES: dict[str, tuple[str, str, list[type]]] = {
    "plain": ("{time:.4f}", r"\s+", [float]),
    "beats": ("{time:.3f}\t{beat}", r"\s+", [float, int]),
    "Audacity": ("{time:.6f}\t{time:.6f}\te{index}", r"\s+", [float, float, str]),
    "Sonic Visualiser": ("{time:.9f},{bar}.{beat}", ",", [float, str]),
    "pYIN notes": ("{time:.9f},0.300000000,293.665", ",", [float, float, float]),
}
"""By format: a row's template, and the delimiter and column types for mir_eval."""


def run_benchmarks(quick: bool) -> Iterator[Measurement]:
    with tempfile.TemporaryDirectory() as directory:
        path = Path(directory, "labels")
        for count in (1000,) if quick else (1000, 10_000):
            for name, peer, read_with_peer in _write_each_format(path, count):
                assert len(read_labels(path).events) == count
                rows_seconds = measure_cpu_seconds(partial(_read_uncached, path, "events"), 10)
                yield Measurement(
                    f"read_labels, {name}",
                    f"{count:,} events",
                    measure_cpu_seconds(partial(_read_uncached, path, "seconds"), 10),
                    peer,
                    read_with_peer and measure_cpu_seconds(partial(read_with_peer, str(path)), 10),
                    note=f"{1000 * rows_seconds:.1f} ms with `events`, which infers the metre",
                )


def _read_uncached(path: Path, attribute: str) -> object:
    parse_bars_and_beats.cache_clear()
    return getattr(read_labels(path), attribute)


def _write_each_format(path: Path, count: int) -> Iterator[tuple[str, str, Reader | None]]:
    """Write each format to `path` in turn, and yield its name, its peer and the peer's reader."""
    rows = [
        {"index": index, "time": index * 0.51, "bar": index // 4 + 1, "beat": index % 4 + 1}
        for index in range(count)
    ]

    def format_rows(template: str) -> str:
        return "".join(f"{template}\n".format_map(row) for row in rows)

    for name, (template, delimiter, types) in _TABLES.items():
        path.write_text(format_rows(template))
        yield name, "mir_eval", partial(load_delimited, converters=types, delimiter=delimiter)
    path.write_text("bar;start\n" + format_rows("{index};{time:.3f}"))
    yield "spreadsheet", "pandas", partial(pd.read_csv, sep=";")
    grid = Textgrid()
    grid.addTier(PointTier("beats", [(row["time"], f"e{row['index']}") for row in rows]))
    grid.save(str(path), "long_textgrid", includeBlankSpaces=False)
    yield "TextGrid", "praatio", partial(openTextgrid, includeEmptyIntervals=False)
    points = format_rows('<point frame="{index}000" label="b"/>')
    path.write_text(f'<sv><model sampleRate="44100"/><dataset>{points}</dataset></sv>')
    yield "SVL", "", None
    beats = [{"time": row["time"], "duration": 0, "value": row["beat"]} for row in rows]
    path.write_text(json.dumps({"annotations": [{"namespace": "beat", "data": beats}]}))
    yield "JAMS", "", None
