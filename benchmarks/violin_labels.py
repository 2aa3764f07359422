"""Who is wrong when `note-align` misses a violin label: `python -m benchmarks.violin_labels`.

The labels of `bach-violin` are automatic. For each of Garner's notes, which are development data,
a plain spectrum gives the rise of its partials at the label and at the estimate.
"""

import numpy as np

import alignbench
from alignbench import FileScore, Performance, Piece, Recording, ScoreInput
from alignbench.core.unfoldings import get_pass_numbers
from alignbench.dsp import midi_to_hertz, slice_with_zeros

_SAMPLE_RATE = 22_050
_WINDOW_SAMPLES = 2048
_PARTIALS = np.arange(1, 6)
_TOLERANCE_SECONDS = 0.1
_MARGIN_DECIBELS = 3


def main() -> None:
    corpus = alignbench.load_dataset("bach-violin", recordings=["john-garner_*"], kind="score")
    errors, label_rises, estimate_rises = np.hstack(
        [_compare_onsets(piece, item) for piece in corpus.pieces for item in piece.performances]
    )
    lag, is_miss = np.median(errors), np.abs(errors) > _TOLERANCE_SECONDS
    gains = (estimate_rises - label_rises)[is_miss]
    print(f"Answered notes: {len(errors)}, of which {is_miss.sum()} are over 100 ms off")
    print(
        f"Median error: {1000 * lag:.0f} ms; without it, "
        f"{np.sum(np.abs(errors - lag) > _TOLERANCE_SECONDS)} are over 100 ms off"
    )
    print(
        f"Misses whose partials rise {_MARGIN_DECIBELS} dB more at the estimate: "
        f"{np.sum(gains > _MARGIN_DECIBELS)}; at the label: {np.sum(gains < -_MARGIN_DECIBELS)}"
    )
    for name, rows in ("hits", ~is_miss), ("misses", is_miss):
        print(
            f"Median rise of {name}: {np.median(estimate_rises[rows]):.1f} dB at the estimate, "
            f"{np.median(label_rises[rows]):.1f} dB at the label"
        )


def _compare_onsets(piece: Piece, performance: Performance) -> np.ndarray:
    """Return each answered note's error in seconds, and its rise at the label and the estimate."""
    assert piece.score is not None and piece.score.path is not None
    assert performance.audio is not None and performance.notes is not None
    recording = Recording(performance.audio)
    result = ScoreInput(FileScore(piece.score.path)).align_with("note-align", recording)
    keys = zip(result.notation.notes["id"], get_pass_numbers(result.notation), strict=True)
    estimates = dict(zip((f"{id_}-{n}" for id_, n in keys), result.onset_seconds, strict=True))
    samples, rows = recording.audio(_SAMPLE_RATE), []
    for id_, pitch, label in performance.notes[["score_id", "pitch", "onset_sec"]].tolist():
        if np.isfinite(estimate := estimates.get(id_, np.nan)):
            hertz = midi_to_hertz(np.array(pitch + result.findings["tuning_cents"] / 100))
            rises = [_measure_rise(samples, float(hertz), time) for time in (label, estimate)]
            rows.append([estimate - label, *rises])
    return np.array(rows).T


def _measure_rise(samples: np.ndarray, hertz: float, seconds: float) -> float:
    """Return the partials' mean gain in dB from the 93 ms before `seconds` to the 93 ms after."""
    centre = round(seconds * _SAMPLE_RATE)
    frames = slice_with_zeros(samples, centre - _WINDOW_SAMPLES, centre + _WINDOW_SAMPLES)
    spectra = np.abs(np.fft.rfft(frames.reshape(2, -1) * np.hanning(_WINDOW_SAMPLES)))
    bins = np.rint(_PARTIALS * hertz * _WINDOW_SAMPLES / _SAMPLE_RATE).astype(int)
    before, after = spectra[:, bins[:, None] + (-1, 0, 1)].max(axis=2) + 1e-9
    return float(20 * np.log10(after / before).mean())


if __name__ == "__main__":
    main()
