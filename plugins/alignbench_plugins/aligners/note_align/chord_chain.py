"""The posterior onset frames of a chain of chords, by the forward-backward method."""

import math

import numpy as np

from alignbench_plugins.numerics.jit import compile_internal_kernel, compile_kernel

_DEVIATION_FRAMES = 1.0
_DEGREES_OF_FREEDOM = 3.0
_LAG_OFFSET_FRAMES = 0.5
_MIN_WEIGHT = 1e-100


def compute_chain_posteriors(
    log_likelihoods: np.ndarray, starts: np.ndarray, offsets: np.ndarray, lag_models: np.ndarray
) -> np.ndarray:
    """Return the posterior probability of each frame in each chord's window.

    Args:
        log_likelihoods: The windows' values, concatenated.
        starts: The first frame of each window.
        offsets: The index in `log_likelihoods` of each window, and then the total length.
        lag_models: From each chord to the next, the expected lag in frames and the deviation of
            its logarithm.
    """
    if not (
        len(starts) == len(offsets) - 1 == len(lag_models) + 1
        and offsets[0] == 0
        and offsets[-1] == len(log_likelihoods)
        and (np.diff(offsets) > 0).all()
    ):
        raise ValueError(
            f"{len(starts)} starts need one more increasing offsets from 0 to "
            f"{len(log_likelihoods)} and one fewer lag_models; got {len(offsets)} and "
            f"{len(lag_models)}."
        )
    sizes = np.diff(offsets)
    maxima = np.maximum.reduceat(log_likelihoods, offsets[:-1]).astype(float)
    likelihoods = np.exp(log_likelihoods - maxima.repeat(sizes)) + _MIN_WEIGHT
    logs = np.log(np.arange((starts + sizes).max() - starts.min() + 1) + _LAG_OFFSET_FRAMES)
    forward, backward = np.zeros((2, len(likelihoods)))
    forward[: sizes[0]], backward[offsets[-2] :] = 1, 1
    work = np.empty((2, 2 * sizes.max()))
    _run_forward_backward(likelihoods, starts, offsets, lag_models, logs, forward, backward, work)
    posteriors = forward * backward
    return posteriors / np.add.reduceat(posteriors, offsets[:-1]).repeat(sizes)


@compile_internal_kernel(error_model="numpy")
def _fill_lag_weights(
    weights: np.ndarray, first_lag: int, count: int, model: np.ndarray, logs: np.ndarray
) -> None:
    """Store the density of `count` lags from `first_lag`: Student's t in the logarithm."""
    expected_lag, log_deviation = model[0], model[1]
    centre = expected_lag + _LAG_OFFSET_FRAMES
    scale = 1 / (_DEGREES_OF_FREEDOM * (log_deviation**2 + (_DEVIATION_FRAMES / centre) ** 2))
    log_centre = math.log(centre)
    for index in range(count):
        lag = first_lag + index
        base = 1 + scale * (logs[max(lag, 0)] - log_centre) ** 2
        divisor = base * base * max(lag, min(expected_lag, 5.0), 1.0)
        weights[index] = _MIN_WEIGHT if lag < 0 else 1 / divisor


@compile_internal_kernel(error_model="numpy", fastmath={"reassoc"})
def _store_normalized_product(first: np.ndarray, second: np.ndarray, result: np.ndarray) -> None:
    """Store `first * second`, scaled to a sum of 1, at the start of `result`."""
    total = 0.0
    for index in range(len(first)):
        result[index] = first[index] * second[index]
        total += result[index]
    for index in range(len(first)):
        result[index] /= total


@compile_kernel(nogil=True, error_model="numpy", fastmath={"reassoc", "contract"})
def _run_forward_backward(
    likelihoods: np.ndarray,
    starts: np.ndarray,
    offsets: np.ndarray,
    lag_models: np.ndarray,
    logs: np.ndarray,
    forward: np.ndarray,
    backward: np.ndarray,
    work: np.ndarray,
) -> None:
    """Complete `forward` from its first window and `backward` from its last."""
    weights, message = work[0], work[1]
    for chord in range(len(starts)):
        start, stop = offsets[chord], offsets[chord + 1]
        current = forward[start:stop]
        if chord:
            previous = forward[offsets[chord - 1] : start]
            first_lag = starts[chord] - starts[chord - 1] - len(previous) + 1
            count = len(current) + len(previous) - 1
            _fill_lag_weights(weights, first_lag, count, lag_models[chord - 1], logs)
            for source in range(len(previous)):
                weight, row = previous[source], weights[len(previous) - 1 - source :]
                for target in range(len(current)):
                    current[target] += weight * row[target]
        _store_normalized_product(current, likelihoods[start:stop], current)
    for chord in range(len(starts) - 1, 0, -1):
        start, stop = offsets[chord], offsets[chord + 1]
        current, previous = backward[start:stop], backward[offsets[chord - 1] : start]
        first_lag = starts[chord] - starts[chord - 1] - len(previous) + 1
        count = len(current) + len(previous) - 1
        _fill_lag_weights(weights, first_lag, count, lag_models[chord - 1], logs)
        _store_normalized_product(current, likelihoods[start:stop], message)
        for source in range(len(previous)):
            total, row = 0.0, weights[len(previous) - 1 - source :]
            for target in range(len(current)):
                total += message[target] * row[target]
            previous[source] = total
