"""Estimation of each score event's played time from audio and bar times.

This is the semi-automatic method of Serrà, Özaslan and Arcos (2013): detect onsets, match them to
the events spread evenly over each bar, and impute the events that no onset matches.
"""

from typing import Literal, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from alignbench.core.audio_source import ArrayAudio, Sound
from alignbench.core.corpus import Score
from alignbench.core.errors import InputError
from alignbench.core.onset_matching import match_onsets
from alignbench.deviations.sequences import compute_notated_seconds
from alignbench.plugin_api.entrant_parsing import parse_entrant_configs
from alignbench.plugin_api.prediction_validation import validate_onsets
from alignbench.plugin_api.recording import Recording

PAPER_DETECTOR = "aubio-kl:threshold=0.53,silence_db=-67"
ATTACK_SECONDS = 0.007
"""The time from a note's onset to its peak sample, as estimated in the paper."""
_WINDOW_PERCENTILE = 90

Imputation = Literal["peak", "neighbours"]


class DetectedEvents(NamedTuple):
    """The estimated time of each score event."""

    seconds: np.ndarray
    imputed: np.ndarray
    """True where no detected onset matched, so that the time is an estimate."""


def played_seconds(
    recording: Recording,
    score: Score,
    bar_seconds: ArrayLike,
    detector: str = PAPER_DETECTOR,
    impute: Imputation = "peak",
) -> DetectedEvents:
    """Estimate the time of every event of `score` in `recording`; the defaults follow the paper.

    Args:
        recording: The audio, which is peak-normalised before detection.
        score: The events and bar lines.
        bar_seconds: One time per element of `score.bar_beats`, NaN where unknown.
        detector: An `onsets` entrant, in the syntax of `alignbench run -a`.
        impute: The estimate for an unmatched event. `peak` is just before the waveform's peak in
            the event's window. `neighbours`, which is more accurate, shifts the notated time by the
            interpolated offset of the adjacent matched events.
    """
    if impute not in ("peak", "neighbours"):
        raise InputError(f"impute={impute!r} must be 'peak' or 'neighbours'.")
    configs = parse_entrant_configs(detector, recording.computation_cache.registry)
    if len(configs) != 1 or configs[0].entrant.kind != "onsets":
        raise InputError(
            f"detector={detector!r} must be a single onset detector, such as aubio-kl."
        )
    expected = compute_notated_seconds(
        score.event_beats, score.bar_beats, bar_seconds, window_bars=1
    )
    window_seconds = _compute_window_seconds(score, bar_seconds, expected)

    samples, rate = recording.sound()
    peak = max(samples.max(initial=0), -samples.min(initial=0))
    if peak == 0:
        raise InputError("The recording is silent.")
    sound = Sound(samples / peak, rate)
    normalised_recording = Recording(ArrayAudio(sound), recording.computation_cache)
    onsets = validate_onsets(configs[0](normalised_recording), normalised_recording.duration)

    seconds = match_onsets(expected, onsets, window_seconds)
    imputed = np.isnan(seconds)
    if impute == "peak":
        seconds[imputed] = [
            _impute_from_peak(sound, centre, window_seconds) for centre in expected[imputed]
        ]
    else:
        seconds[imputed] = np.maximum(_impute_from_neighbours(expected, seconds)[imputed], 0)
    return DetectedEvents(seconds, imputed)


def _compute_window_seconds(score: Score, bar_seconds: ArrayLike, expected: np.ndarray) -> float:
    """Return the 90th percentile of note durations, or else of inter-onset intervals."""
    if score.duration_beats is None:
        durations = np.diff(expected)
    else:
        end_positions = score.event_beats + score.duration_beats
        durations = (
            compute_notated_seconds(end_positions, score.bar_beats, bar_seconds, window_bars=1)
            - expected
        )
    if not (durations > 0).any():
        raise InputError("The score has no note with a duration.")
    return float(np.percentile(durations[durations > 0], _WINDOW_PERCENTILE))


def _impute_from_neighbours(expected: np.ndarray, matched_seconds: np.ndarray) -> np.ndarray:
    matched_indices = np.flatnonzero(~np.isnan(matched_seconds))
    if len(matched_indices) == 0:
        return expected
    matched_indices = matched_indices[np.argsort(expected[matched_indices], kind="stable")]
    return expected + np.interp(
        expected, expected[matched_indices], (matched_seconds - expected)[matched_indices]
    )


def _impute_from_peak(sound: Sound, centre: float, window_seconds: float) -> float:
    """Return the window's peak time minus `ATTACK_SECONDS`, or `centre` if the window is silent."""
    start, end = (
        max(round((centre + sign * window_seconds / 2) * sound.rate), 0) for sign in (-1, 1)
    )
    magnitude = np.abs(sound.samples[start:end])
    if not magnitude.any():
        return centre
    return max((start + int(magnitude.argmax())) / sound.rate - ATTACK_SECONDS, 0.0)
