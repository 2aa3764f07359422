"""Run the benchmarks and print one Markdown table per topic."""

import argparse
import importlib
import os
import re
import subprocess
import sys
import tempfile
from pathlib import Path

from benchmarks.measuring import Measurement

_TITLES = {"cpm": "CPM", "dtw_kernel": "DTW"}
_HEADER = (
    "| Job | Input | Time | Peak MiB | Peer | Peer's time | Speed-up | Note |\n"
    "| --- | --- | ---: | ---: | --- | ---: | ---: | --- |"
)


def list_topics() -> list[str]:
    files = Path(__file__).parent.glob("[a-z]*.py")
    return sorted(file.stem for file in files if "\ndef run_benchmarks(" in file.read_text())


def format_duration(seconds: float | None) -> str:
    if seconds is None:
        return ""
    if seconds >= 100:
        return f"{seconds:.0f} s"
    return f"{seconds:.3g} s" if seconds >= 0.9995 else f"{seconds * 1000:.3g} ms"


def format_row(measurement: Measurement) -> str:
    ratio = measurement.peer_seconds / measurement.seconds if measurement.peer_seconds else None
    cells = (
        *(measurement.job, measurement.size, format_duration(measurement.seconds)),
        "" if measurement.peak_mib is None else f"{measurement.peak_mib:.0f}",
        *(measurement.peer, format_duration(measurement.peer_seconds)),
        "" if ratio is None else f"{ratio:.0f}×" if ratio >= 20 else f"{ratio:.1f}×",
        measurement.note,
    )
    return f"| {' | '.join(cells)} |"


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
    parser.add_argument(
        "topic",
        nargs="*",
        help=f"of {', '.join(list_topics())}; by default all. commands:JOB,SIZE selects rows",
    )
    parser.add_argument("--quick", action="store_true", help="small inputs only")
    options = parser.parse_args()
    unknown = {topic for topic in options.topic if not topic.startswith("commands:")}
    if unknown := unknown - set(list_topics()):
        parser.error(f"no such topic: {', '.join(sorted(unknown))}")
    if len(options.topic) != 1:  # one process per topic isolates caches and peak memory
        command = [sys.executable, "-m", "benchmarks", *(["--quick"] if options.quick else [])]
        sys.exit(
            max([subprocess.call([*command, topic]) for topic in options.topic or list_topics()])
        )
    topic, *selection = re.split("[:,]", options.topic[0])
    with tempfile.TemporaryDirectory() as cache:
        os.environ["ALIGNBENCH_CACHE"] = cache
        module = importlib.import_module(f"benchmarks.{topic}")
        title = _TITLES.get(topic, topic.capitalize())
        print(f"### {title}\n\n{_HEADER}", flush=True)
        for measurement in module.run_benchmarks(options.quick, *selection):
            print(format_row(measurement), flush=True)
    print()


main()
