"""Deviations from audio against those of match files: `python -m benchmarks.deviation_accuracy`.

It needs the k265-scores dataset, which is development data. Parentheses leave out imputed events.
"""

import tempfile
from pathlib import Path

import numpy as np

import alignbench
from alignbench import FileAudio
from alignbench.deviations import onset_deviations
from alignbench.deviations.from_audio import PAPER_DETECTOR
from alignbench.deviations.from_files import measure_deviations

_METHODS = {
    "default, no bar file": (False, None, None),
    "default, true bar times": (True, None, None),
    "aubio-complex, true bar times": (True, "aubio-complex", None),
    "the paper's, true bar times": (True, PAPER_DETECTOR, "peak"),
}
"""Whether each method is given the bar times, and its `detector` and `impute`."""


def main() -> None:
    [piece] = alignbench.load_dataset("k265-scores").pieces
    score = piece.score
    assert score is not None and score.path is not None and score.duration_beats is not None
    is_chord = score.duration_beats > 0
    beats = score.event_beats[is_chord]  # the piece is in 2/4, so a beat is a quarter note
    print(f"| Take | {' | '.join(_METHODS)} |\n| --- |{' ---: |' * len(_METHODS)}")
    with tempfile.TemporaryDirectory() as directory:
        bars = Path(directory, "bars.txt")
        for performance in piece.performances:
            audio, bar_seconds = performance.audio, performance.bar_seconds
            assert isinstance(audio, FileAudio) and bar_seconds is not None
            np.savetxt(bars, bar_seconds, "%.4f")
            seconds = performance.event_seconds[is_chord]
            expected = onset_deviations(beats, seconds, score.bar_beats, bar_seconds)
            is_played, cells = np.isfinite(expected), []
            for has_bars, detector, impute in _METHODS.values():
                measured = measure_deviations(
                    audio.path,
                    score.path,
                    bars if has_bars else None,
                    detector=detector,
                    impute=impute,  # type: ignore[arg-type]
                )
                actual = np.interp(beats, measured.score.event_beats, measured.seconds)
                is_found = np.interp(beats, measured.score.event_beats, measured.imputed) == 0
                overall, found = (
                    np.corrcoef(expected[rows], actual[rows])[0, 1]
                    for rows in (is_played, is_played & is_found)
                )
                cells.append(f"{overall:.3f} ({found:.3f})")
            print(f"| {performance.name} | {' | '.join(cells)} |")


if __name__ == "__main__":
    main()
