"""Checking label times against the onsets in their recording."""

from collections.abc import Iterator

import numpy as np

from alignbench.data.checks.clock_drift import ClockCorrection, fit_clock
from alignbench.data.checks.findings import CheckInput, Finding, format_locations
from alignbench.dsp import find_runs
from alignbench.io.audio.onset_strength import HOP_SECONDS, SAMPLE_RATE, OnsetStrength

_MAX_OFFSET_SECONDS = 0.03
_SOFT_ONSET_SECONDS, _SOFT_LEAD_SECONDS = 0.115, 0.07  # bowed notes start before the peak
_MAX_DRIFT_SECONDS = 0.015  # from the first label to the last
_MIN_EVENTS_TO_FIT, _MIN_EVENTS_TO_REJECT = 8, 24
_WINDOW_EVENTS = 32
_MIN_UNLABELLED_SECONDS, _MIN_UNLABELLED_ONSETS = 4.0, 8
_PITCH_WINDOW, _PITCH_BANDS = np.hanning(2048), 32
_NOISE_FLATNESS = 0.4  # noise has 0.56 within any narrow band, whatever its colour


def check_against_audio(subject: CheckInput, samples: np.ndarray) -> Iterator[Finding]:
    """Yield findings on the subject's times against mono `samples` at `SAMPLE_RATE`."""
    onset_strength, duration_seconds = (
        OnsetStrength.from_samples(samples),
        len(samples) / SAMPLE_RATE,
    )
    for description, overruns in (
        ("before the start of the audio", -subject.seconds),
        (
            f"past the end of the audio, at {duration_seconds:.1f} s",
            subject.seconds - duration_seconds,
        ),
    ):
        if locations := [
            subject.locations[row] for row in np.flatnonzero(overruns > 0.05).tolist()
        ]:
            values = {"count": len(locations), "overrun_seconds": float(overruns.max())}
            message = (
                f"Labels lie up to {overruns.max():.2f} s {description}: "
                f"{format_locations(locations)}."
            )
            yield Finding(subject.file, "outside", message, values)
    seconds = np.unique(subject.seconds)
    seconds = seconds[np.abs(seconds) < 1.2 * duration_seconds + 60]
    if len(seconds) < _MIN_EVENTS_TO_FIT:
        return
    if clock := fit_clock(seconds, onset_strength):
        has_soft_onsets = onset_strength.measure_width_seconds(clock(seconds)) > _SOFT_ONSET_SECONDS
        yield from _check_clock(subject.file, clock, seconds, has_soft_onsets)
        seconds = clock(seconds)
        yield from _check_segments(
            subject.file, seconds[seconds < duration_seconds], onset_strength
        )
    elif len(seconds) >= _MIN_EVENTS_TO_REJECT:
        yield Finding(
            subject.file,
            "mismatch",
            "The labels match no onsets in the audio, at any offset or drift. Unless the music has "
            "only soft attacks, the labels belong to another recording.",
        )
    yield from _check_coverage(subject.file, seconds, onset_strength, samples)


def _check_clock(
    file: str, clock: ClockCorrection, seconds: np.ndarray, has_soft_onsets: bool
) -> Iterator[Finding]:
    """Yield a drift or offset finding if `clock` exceeds the tolerances."""
    total_drift_seconds = clock.drift * (seconds[-1] - seconds[0])
    offset_seconds = float(np.mean(clock(seconds) - seconds))
    if abs(total_drift_seconds) > _MAX_DRIFT_SECONDS and abs(clock.drift) > 4 * clock.drift_error:
        yield Finding(
            file,
            "drift",
            f"The labels drift against the audio by {clock.drift * 1e6:+.0f} ppm, "
            f"{abs(total_drift_seconds) * 1000:.0f} ms in all. Correction: multiply each time by "
            f"{1 + clock.drift:.6f}, then add {clock.offset_seconds:+.3f} s.",
            {"drift_ppm": clock.drift * 1e6, "offset_seconds": clock.offset_seconds},
        )
    elif (
        not -_MAX_OFFSET_SECONDS
        < offset_seconds
        < (_SOFT_LEAD_SECONDS if has_soft_onsets else _MAX_OFFSET_SECONDS)
    ):
        yield Finding(
            file,
            "offset",
            f"The labels are {abs(offset_seconds) * 1000:.0f} ms "
            f"{'early' if offset_seconds > 0 else 'late'} "
            f"against the audio. Correction: add {offset_seconds:+.3f} s to each time.",
            {"offset_seconds": offset_seconds},
        )


def _check_segments(
    file: str, seconds: np.ndarray, onset_strength: OnsetStrength
) -> Iterator[Finding]:
    """Yield a finding per segment whose labels miss the onsets, as after an edit or a repeat."""
    window_events = min(_WINDOW_EVENTS, len(seconds) // 3)
    if window_events < _WINDOW_EVENTS // 2:
        return
    mean_salience = np.convolve(
        onset_strength.interpolate_salience(seconds),
        np.full(window_events, 1 / window_events),
        "valid",
    )
    reference_salience = np.percentile(mean_salience, 80)
    for start, stop in find_runs(mean_salience < 0.5 * reference_salience).tolist():
        if reference_salience > 1.2 and mean_salience[start:stop].min() < 0.15 * reference_salience:
            start_seconds = seconds[start + window_events // 2 if start else 0]
            end_seconds = seconds[stop + window_events // 2 if stop < len(mean_salience) else -1]
            yield Finding(
                file,
                "mismatch",
                f"From about {start_seconds:.0f} s to {end_seconds:.0f} s the labels "
                "do not match the onsets, unlike elsewhere. "
                "Look for an audio edit or a different repeat structure.",
                {"start_seconds": start_seconds, "end_seconds": end_seconds},
            )


def _check_coverage(
    file: str, seconds: np.ndarray, onset_strength: OnsetStrength, samples: np.ndarray
) -> Iterator[Finding]:
    """Yield findings for strong onsets well before the first label or after the last."""
    flux = onset_strength.flux
    peaks = np.flatnonzero((flux > np.roll(flux, 1)) & (flux >= np.roll(flux, -1)))
    peaks = peaks[onset_strength.salience[peaks] > 1.5]
    times = peaks * HOP_SECONDS
    is_labelled = (times >= seconds[0]) & (times <= seconds[-1])
    if not is_labelled.any():
        return
    prominence = flux[peaks] - np.minimum(flux.take(peaks - 4, mode="clip"), flux[peaks])
    onset_seconds = times[prominence >= np.percentile(prominence[is_labelled], 30)]
    is_pitched = np.array([_is_pitched(samples, time) for time in onset_seconds], dtype=bool)
    if 2 * is_pitched[(onset_seconds >= seconds[0]) & (onset_seconds <= seconds[-1])].mean() > 1:
        onset_seconds = onset_seconds[
            is_pitched
        ]  # excludes applause; percussion music keeps all onsets
    max_gap_seconds = max(_MIN_UNLABELLED_SECONDS, 3 * np.percentile(np.diff(seconds), 90))
    trailing, leading = (
        onset_seconds[onset_seconds > seconds[-1] + 0.1],
        onset_seconds[onset_seconds < seconds[0] - 0.1],
    )
    if len(trailing) >= _MIN_UNLABELLED_ONSETS and trailing[-1] - seconds[-1] > max_gap_seconds:
        message = (
            f"The labels end early, at {seconds[-1]:.1f} s; notes continue to {trailing[-1]:.1f} s."
        )
        yield Finding(
            file, "ends-early", message, {"unlabelled_seconds": trailing[-1] - seconds[-1]}
        )
    if len(leading) >= _MIN_UNLABELLED_ONSETS and seconds[0] - leading[0] > max_gap_seconds:
        message = (
            f"The labels start late, at {seconds[0]:.1f} s; notes begin at {leading[0]:.1f} s."
        )
        yield Finding(file, "starts-late", message, {"unlabelled_seconds": seconds[0] - leading[0]})


def _is_pitched(samples: np.ndarray, seconds: float) -> bool:
    """Return whether the window starting at `seconds` is tonal, by per-band spectral flatness."""
    frame = samples[round(seconds * SAMPLE_RATE) :][: len(_PITCH_WINDOW)]
    spectrum = np.fft.rfft(frame * _PITCH_WINDOW[: len(frame)], len(_PITCH_WINDOW))
    power = np.abs(spectrum[1:].reshape(_PITCH_BANDS, -1)) ** 2 + 1e-20
    geometric_mean_sum = np.exp(np.log(power).mean(axis=1)).sum()
    return bool(geometric_mean_sum < _NOISE_FLATNESS * power.mean(axis=1).sum())
