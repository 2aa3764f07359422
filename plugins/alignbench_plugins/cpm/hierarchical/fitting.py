"""Initialisation and execution of the hierarchical CPM's Markov chains."""

from collections import defaultdict
from collections.abc import Hashable, Sequence

import numpy as np
from numpy.typing import ArrayLike

from alignbench import check_count, check_range
from alignbench_plugins.cpm.hierarchical.classes import compute_initial_classes, encode_labels
from alignbench_plugins.cpm.hierarchical.diagnostics import compute_split_r_hat
from alignbench_plugins.cpm.hierarchical.model import Priors, State, compute_contrasts
from alignbench_plugins.cpm.hierarchical.posterior import HierarchicalFit
from alignbench_plugins.cpm.hierarchical.sampler import GibbsSampler
from alignbench_plugins.cpm.initial_paths import build_guide_band
from alignbench_plugins.cpm.lattice import prune_band
from alignbench_plugins.cpm.model import Fit
from alignbench_plugins.cpm.multiscale import fit_multiscale
from alignbench_plugins.cpm.validation import compute_sigma, validate_series

_PATH_PROBE_COUNT = 16
_PILOT_SWEEP_COUNT = 10


def fit_hierarchical(
    series: Sequence[ArrayLike],
    classes: Sequence[Hashable] | None = None,
    *,
    class_count: int | None = None,
    chains: int = 2,
    warmup: int = 40,
    draws: int = 60,
    radius: int = 8,
    temperature: float = 3.0,
    impulse_scale: float = 5.0,
    impulse_rate: float = 1e-5,
    impulse_steps: float = 8.0,
    min_effect: float = 1.75,
    seed: int = 0,
) -> HierarchicalFit:
    """Align classes of series together, and infer where the classes differ, by Gibbs sampling.

    Args:
        series: Frames × bins arrays on a common scale, as for `fit_multiscale`.
        classes: A label for each series, or `None` for one whose class is to be inferred.
            `range(len(series))` compares each series with the others.
        class_count: The number of classes to find if no series has a label. The default is one.
        chains: The number of Markov chains.
        warmup: The sweeps discarded at the start of each chain.
        draws: The sweeps kept from each chain.
        radius: The maximum distance in steps from the path of `fit_multiscale`.
        temperature: σ² is fixed at this multiple of a pilot chain's. The model assumes independent
            bins and frames, which for music makes it overconfident and freezes the paths.
        impulse_scale: The standard deviation of a difference, in units of the noise's.
        impulse_rate: The prior probability that a difference starts at a step, per bin and class.
        impulse_steps: The prior mean length of a difference.
        min_effect: An impulse counts as a difference if its class is this many `sigma` from the
            others. Musical features have heavier tails than the model's noise.
        seed: The seed of the random number generator.
    """
    data = [np.ascontiguousarray(frames, np.float32) for frames in validate_series(series)]
    labels, class_indices = encode_labels(classes, class_count, len(data))
    check_count("chains", chains, 1)
    check_count("warmup", warmup, 0)
    check_count("draws", draws, 4)
    check_count("radius", radius, 2)
    check_count("seed", seed, 0)
    check_range("temperature", temperature, 1, 100)
    check_range("impulse_scale", impulse_scale, 0, 1e3)
    check_range("min_effect", min_effect, 0)
    check_range("impulse_rate", impulse_rate, 0, 0.5)
    check_range("impulse_steps", impulse_steps, 1, 1e6)

    initial = fit_multiscale(data)
    longest_jump = initial.model.longest_jump
    bands = [
        prune_band(build_guide_band(path, radius, longest_jump), 0, longest_jump)
        for path in initial.paths
    ]
    priors = Priors(
        mean=initial.model.trace.mean(axis=0),
        variance=np.maximum(*compute_sigma(data)) ** 2,
        jumps=initial.model.jumps[0],
        impulse_variance=float(impulse_scale) ** 2,
        impulse_start_probability=float(impulse_rate) if len(labels) > 1 else 0.0,
        impulse_end_probability=1 / impulse_steps,
    )
    is_unlabelled = (class_indices < 0) & (len(labels) > 1)
    class_indices = compute_initial_classes(data, initial, class_indices, len(labels))

    def start_chain(rng: np.random.Generator) -> GibbsSampler:
        state = _build_initial_state(initial, class_indices, len(labels), priors, rng)
        return GibbsSampler(data, bands, is_unlabelled, priors, state, rng)

    samplers = map(start_chain, np.random.default_rng(seed).spawn(1 + chains))
    noise_variance = temperature * _estimate_noise_variance(next(samplers))
    recorder = _DrawRecorder(min_effect)
    for sampler in samplers:
        sampler.state.noise_variance = noise_variance
        for sweep in range(warmup + draws):
            # Until impulses tell the classes apart, a draw would randomise the initial classes.
            sampler.run_sweep(fix_classes=sweep < warmup // 2, fix_noise=True)
            if sweep >= warmup:
                recorder.record_draw(sampler.state, sampler.class_probabilities)
    return recorder.summarise_draws(data, labels, chains, draws)


def _estimate_noise_variance(pilot: GibbsSampler) -> np.ndarray:
    """Return σ² after a few sweeps, in which impulses take over the classes' differences."""
    for _ in range(_PILOT_SWEEP_COUNT):
        pilot.run_sweep(fix_classes=True)
    return pilot.state.noise_variance


def _build_initial_state(
    initial: Fit, classes: np.ndarray, class_count: int, priors: Priors, rng: np.random.Generator
) -> State:
    """Return a state at `initial`'s trace. Its tempered σ disperses the chains' first paths."""
    trace = initial.model.trace
    return State(
        parent=trace,
        impulses=np.zeros((class_count, *trace.shape), bool),
        class_traces=np.tile(trace, (class_count, 1, 1)),
        classes=classes.copy(),
        paths=list(initial.paths),
        gains=np.ones(len(classes)),
        noise_variance=initial.model.sigma**2,
        parent_variance=priors.variance,
        class_variance=float(np.exp(rng.uniform(*np.log(priors.class_variance_range)))),
    )


class _DrawRecorder:
    """Running sums for the posterior means, and every draw of the monitored quantities."""

    def __init__(self, min_effect: float) -> None:
        self._min_effect = min_effect
        self._sums: dict[str | int, np.ndarray] = defaultdict(lambda: np.zeros(()))
        self._monitored: dict[str, list[ArrayLike]] = defaultdict(list)

    def record_draw(self, state: State, class_probabilities: np.ndarray) -> None:
        values: dict[str | int, np.ndarray] = {
            "parent_trace": state.parent,
            "class_traces": state.class_traces,
            "difference_probabilities": _detect_differences(state, self._min_effect),
            "class_probabilities": class_probabilities,
            "sigma": state.frame_sigma,
            "gains": state.gains,
        }
        for key, value in (*values.items(), *enumerate(state.paths)):
            self._sums[key] = self._sums[key] + value
        monitored: dict[str, ArrayLike] = {
            "class_variance": state.class_variance,
            "impulse_fraction": state.impulses.mean(),
            "relative_gains": state.gains / np.abs(state.gains).mean(),
            "classes": state.classes.copy(),
            "paths": _probe_paths(state.paths),
        }
        for name, draw in monitored.items():
            self._monitored[name].append(draw)

    def summarise_draws(
        self, series: list[np.ndarray], labels: tuple[Hashable, ...], chains: int, draws: int
    ) -> HierarchicalFit:
        means = {key: total / (chains * draws) for key, total in self._sums.items()}
        return HierarchicalFit(
            series=series,
            min_effect=self._min_effect,
            labels=labels,
            paths=[mean for key, mean in means.items() if isinstance(key, int)],
            r_hat={
                name: compute_split_r_hat(np.stack(np.split(np.array(values), chains)))
                for name, values in self._monitored.items()
            },
            **{key: mean for key, mean in means.items() if isinstance(key, str)},
        )


def _detect_differences(state: State, min_effect: float) -> np.ndarray:
    """Return the `(C, M, B)` mask of impulses of at least `min_effect` × `frame_sigma`."""
    impulses, class_count = state.impulses, len(state.impulses)
    if class_count == 1:
        return impulses
    if class_count == 2:
        impulses = impulses | impulses[::-1]
    thresholds = min_effect * state.frame_sigma
    return impulses & (np.abs(compute_contrasts(state.class_traces)) >= thresholds)


def _probe_paths(paths: list[np.ndarray]) -> np.ndarray:
    """Return, for evenly spaced frames of each series, the corresponding frame of the next series.

    Latent steps themselves are not identified: a warp of the trace and all paths changes no fit.
    """
    fractions = (np.arange(_PATH_PROBE_COUNT) + 0.5) / _PATH_PROBE_COUNT
    return np.array(
        [
            np.searchsorted(following, path[(fractions * len(path)).astype(int)])
            for path, following in zip(paths, [*paths[1:], paths[0]], strict=True)
        ]
    )
