"""The distribution of a state's duration, and the update of the tempo by an observed duration.

Durations are in frames, and a tempo is the log of frames per unit of the reference's axis.
"""

import math

from alignbench_plugins.numerics.jit import compile_internal_kernel, compile_kernel

_MIN_FRAMES = 3.0
"""The expected duration of a grace note, and the least of any state."""
_JITTER_FRAMES = 1.5
_TIMING_VARIANCE = 0.033
_DRIFT_VARIANCE_PER_FRAME = 0.0003
_CHANGE_WEIGHT = 0.12
_PAUSE_WEIGHT = 0.003
_CHANGE_TEMPO_VARIANCE = 0.04
_CHANGE_TIMING_VARIANCE = 0.3
_CHANGE_BIAS = 0.2
"""The mean log ratio of a changed to an expected duration: performers mostly linger."""
_PAUSE_FRAMES = 75.0
_MAX_VARIANCE = 0.5
_LOGISTIC_SCALE = math.sqrt(3) / math.pi


@compile_internal_kernel()
def compute_expected_frames(length: float, tempo: float) -> float:
    return max(length * math.exp(tempo), _MIN_FRAMES)


@compile_internal_kernel(fastmath=True, error_model="numpy")
def _compute_variances(expected_frames: float, variance: float) -> tuple[float, float]:
    """Return the variances of the tempo after its drift, and of the timing."""
    return (
        variance + _DRIFT_VARIANCE_PER_FRAME * min(expected_frames, 100.0),
        _TIMING_VARIANCE + (_JITTER_FRAMES / expected_frames) ** 2,
    )


@compile_internal_kernel(fastmath=True, error_model="numpy")
def _compute_tail(error: float, variance: float) -> float:
    """Return the probability that a logistic variable with `variance` exceeds `error`."""
    return 1 / (1 + math.exp(error / (_LOGISTIC_SCALE * math.sqrt(variance))))


@compile_internal_kernel(fastmath=True, error_model="numpy")
def _compute_pause_tail(frames: float, expected_frames: float) -> float:
    """Return the survival function of a log-logistic distribution with scale 1."""
    median = 2 * expected_frames + _PAUSE_FRAMES
    return median / (median + frames)


@compile_kernel(fastmath=True, error_model="numpy")
def compute_survival(frames: float, expected_frames: float, variance: float) -> float:
    """Return the probability of a duration above `frames`, for a tempo with `variance`."""
    error = math.log(frames / expected_frames)
    variance, noise = _compute_variances(expected_frames, variance)
    change_variance = _CHANGE_TEMPO_VARIANCE + _CHANGE_TIMING_VARIANCE
    return (
        (1 - _CHANGE_WEIGHT - _PAUSE_WEIGHT) * _compute_tail(error, variance + noise)
        + _CHANGE_WEIGHT * _compute_tail(error - _CHANGE_BIAS, variance + noise + change_variance)
        + _PAUSE_WEIGHT * _compute_pause_tail(frames, expected_frames)
    )


@compile_kernel(fastmath=True, error_model="numpy")
def update_tempo(
    frames: float, expected_frames: float, tempo: float, variance: float
) -> tuple[float, float]:
    """Return the tempo's mean and variance after a duration of `frames`.

    They are those of the mixture of each component's Kalman update. A pause changes neither.
    """
    error = math.log(frames / expected_frames)
    variance, noise = _compute_variances(expected_frames, variance)
    tail = _compute_pause_tail(frames, expected_frames)
    total = _PAUSE_WEIGHT * _LOGISTIC_SCALE * tail * (1 - tail)
    mean, square = 0.0, total * variance
    for weight, prior_variance, timing_variance, bias in (
        (1 - _CHANGE_WEIGHT - _PAUSE_WEIGHT, variance, noise, 0.0),
        (
            _CHANGE_WEIGHT,
            variance + _CHANGE_TEMPO_VARIANCE,
            noise + _CHANGE_TIMING_VARIANCE,
            _CHANGE_BIAS,
        ),
    ):
        error_variance = prior_variance + timing_variance
        tail = _compute_tail(error - bias, error_variance)
        density = weight * tail * (1 - tail) / math.sqrt(error_variance)
        gain = (expected_frames > _MIN_FRAMES) * prior_variance / error_variance
        total += density
        mean += density * gain * error
        square += density * ((1 - gain) * prior_variance + (gain * error) ** 2)
    mean /= total
    return tempo + mean, min(square / total - mean**2, _MAX_VARIANCE)
