"""A partially collapsed Gibbs sampler for the hierarchical CPM.

Classes, impulses, the parent and the variances are drawn with the class traces integrated out.
Conditioning on them would freeze the chain: a trace fitted to a series always favours that series,
and a trace drawn without an impulse never shows one. The traces are redrawn before they are used.
"""

import math

import numpy as np
from scipy.special import softmax

from alignbench_plugins.cpm.hierarchical import kernels
from alignbench_plugins.cpm.hierarchical.model import Priors, State
from alignbench_plugins.cpm.lattice import StepBand

_LOG_CLASS_VARIANCE_PROPOSAL_SIGMAS = (2.0, 0.3, 0.05, 0.01)
"""One Metropolis step at each scale, since the posterior narrows with the amount of data."""


class GibbsSampler:
    """One Markov chain over `state`.

    Attributes:
        class_probabilities: `(K, C)`: the distributions from which the classes were last drawn.
    """

    def __init__(
        self,
        series: list[np.ndarray],
        bands: list[StepBand],
        is_unlabelled: np.ndarray,
        priors: Priors,
        state: State,
        rng: np.random.Generator,
    ) -> None:
        """`bands` must come from `prune_band`. Only series with `is_unlabelled` change class."""
        self.state = state
        self.class_probabilities = np.eye(len(state.class_traces))[state.classes]
        self._series, self._bands, self._priors, self._rng = series, bands, priors, rng
        self._unlabelled_indices = np.flatnonzero(is_unlabelled).tolist()
        self._squares = np.sum([np.einsum("nb,nb->b", x, x, dtype=float) for x in series], axis=0)
        # Σu² and Σux over the frames at each step of each class.
        self._weight = np.zeros(state.class_traces.shape[:2])
        self._total = np.zeros(state.class_traces.shape)

    def run_sweep(self, *, fix_classes: bool = False, fix_noise: bool = False) -> None:
        """Draw every variable once, except the classes if `fix_classes` and σ² if `fix_noise`."""
        for index in range(len(self._series)):
            self._sample_path_and_gain(index)
        self._weight[:], self._total[:] = 0, 0
        for index, label in enumerate(self.state.classes):
            self._accumulate_series(index, self._weight[label], self._total[label])
        if not fix_classes:
            for index in self._unlabelled_indices:
                self._sample_class(index)

        squared_scores = self._compute_squared_scores()
        self._sample_impulses(squared_scores)
        self._sample_class_variance(squared_scores)
        prior_variance = self._compute_prior_variance()
        shrinkage = 1 / (1 + prior_variance * self._weight[..., None])
        self._sample_parent(shrinkage)
        residual = self._compute_residual(self._weight, self._total)
        posterior_variance = prior_variance * shrinkage
        if not fix_noise:
            self._sample_noise_variance(residual, posterior_variance)
        self._sample_parent_variance()
        self._sample_class_traces(residual, posterior_variance)

    def _sample_path_and_gain(self, index: int) -> None:
        state, frames, band = self.state, self._series[index], self._bands[index]
        trace, precision = state.class_traces[state.classes[index]], 1 / state.noise_variance
        rows = kernels.sample_path(
            frames,
            (state.gains[index] * trace[band.steps]).astype(np.float32),
            np.sqrt(precision).astype(np.float32),
            band.low,
            band.high,
            self._priors.jumps,
            self._rng.random(len(frames)),
        )
        state.paths[index] = np.arange(len(trace))[band.steps][rows]
        means, prior_precision = trace[state.paths[index]], self._priors.gain_sigma**-2
        gain_precision = prior_precision + np.einsum("nb,nb->b", means, means) @ precision
        information = prior_precision + (frames * means).sum(axis=0) @ precision
        state.gains[index] = self._rng.normal(information / gain_precision, gain_precision**-0.5)

    def _accumulate_series(self, index: int, weight: np.ndarray, total: np.ndarray) -> None:
        path, gain = self.state.paths[index], self.state.gains[index]
        kernels.accumulate_frames(self._series[index], path, gain, weight, total)

    def _compute_residual(self, weight: np.ndarray, total: np.ndarray) -> np.ndarray:
        """Return Σu(x − uz) over the frames at each step, from their `weight` and `total`."""
        return total - weight[..., None] * self.state.parent

    def _compute_prior_variance(self) -> np.ndarray:
        """Return the `(C, M, B)` variance of the class traces around the parent, over σ²."""
        return self.state.class_variance + self._priors.impulse_variance * self.state.impulses

    def _compute_squared_scores(self) -> np.ndarray:
        """Return the `(C, M, B)` squared residual sums in units of σ²."""
        return self._compute_residual(self._weight, self._total) ** 2 / self.state.noise_variance

    def _sample_class(self, index: int) -> None:
        """Draw the class of series `index` from its leave-one-out predictive densities."""
        state = self.state
        weight, total = np.zeros(len(state.parent)), np.zeros(state.parent.shape)
        self._accumulate_series(index, weight, total)
        self._weight[state.classes[index]] -= weight
        self._total[state.classes[index]] -= total
        self.class_probabilities[index] = softmax(
            self._compute_class_evidence(self._weight + weight, self._total + total)
            - self._compute_class_evidence(self._weight, self._total)
        )
        label = self._rng.choice(len(self._weight), p=self.class_probabilities[index])
        state.classes[index] = label
        self._weight[label] += weight
        self._total[label] += total

    def _compute_class_evidence(self, weight: np.ndarray, total: np.ndarray) -> np.ndarray:
        """Return the `(C,)` log evidence of classes with the sums `weight` and `total`."""
        state = self.state
        sums = kernels.sum_by_state(
            self._compute_residual(weight, total) ** 2 / state.noise_variance, state.impulses
        )
        return self._compute_grouped_evidence(state.class_variance, weight, *sums)

    def _compute_grouped_evidence(
        self, class_variance: float, weight: np.ndarray, scores: np.ndarray, counts: np.ndarray
    ) -> np.ndarray:
        """Return the `(C,)` log evidence from the `scores` and `counts` of `sum_by_state`."""
        variances = class_variance + np.array([0, self._priors.impulse_variance])[:, None, None]
        return _compute_log_evidence(variances, weight, scores, counts).sum(axis=(0, 2))

    def _sample_impulses(self, squared_scores: np.ndarray) -> None:
        priors, variance = self._priors, self.state.class_variance
        for label, scores in enumerate(squared_scores):
            weight = self._weight[label, :, None]
            self.state.impulses[label] = kernels.sample_binary_chains(
                _compute_log_evidence(variance + priors.impulse_variance, weight, scores)
                - _compute_log_evidence(variance, weight, scores),
                priors.impulse_probability,
                priors.impulse_start_probability,
                priors.impulse_end_probability,
                self._rng.random(scores.shape),
            )

    def _sample_class_variance(self, squared_scores: np.ndarray) -> None:
        state, (minimum, maximum) = self.state, self._priors.class_variance_range
        sums = self._weight, *kernels.sum_by_state(squared_scores, state.impulses)
        evidence = self._compute_grouped_evidence(state.class_variance, *sums).sum()
        for sigma in _LOG_CLASS_VARIANCE_PROPOSAL_SIGMAS:
            proposal = state.class_variance * math.exp(self._rng.normal(0, sigma))
            if minimum <= proposal <= maximum:
                proposal_evidence = self._compute_grouped_evidence(proposal, *sums).sum()
                if self._rng.exponential() > evidence - proposal_evidence:
                    state.class_variance, evidence = proposal, proposal_evidence

    def _sample_parent(self, shrinkage: np.ndarray) -> None:
        state, priors = self.state, self._priors
        precision = np.einsum("cmb,cm->mb", shrinkage, self._weight) / state.noise_variance
        information = np.einsum("cmb,cmb->mb", shrinkage, self._total) / state.noise_variance
        precision[0] += 1 / priors.variance
        information[0] += priors.mean / priors.variance
        state.parent = kernels.sample_random_walks(
            precision, information, state.parent_variance, self._rng.normal(size=precision.shape)
        )

    def _sample_noise_variance(self, residual: np.ndarray, posterior_variance: np.ndarray) -> None:
        state = self.state
        squares = (
            self._squares
            - np.einsum("mb,cmb->b", state.parent, self._total + residual)
            - np.einsum("cmb,cmb,cmb->b", residual, residual, posterior_variance)
        )
        state.noise_variance = self._sample_inverse_gamma(
            np.maximum(squares, 0), sum(map(len, self._series))
        )

    def _sample_parent_variance(self) -> None:
        increments = np.diff(self.state.parent, axis=0)
        self.state.parent_variance = self._sample_inverse_gamma(
            np.einsum("mb,mb->b", increments, increments), len(increments)
        )

    def _sample_inverse_gamma(self, squares: np.ndarray, count: int) -> np.ndarray:
        """Return `(B,)` variances, given the sum of `squares` of `count` values in each bin."""
        gammas = self._rng.gamma(self._priors.gamma_shape + count / 2, size=len(squares))
        return (self._priors.gamma_scale + squares / 2) / gammas

    def _sample_class_traces(self, residual: np.ndarray, posterior_variance: np.ndarray) -> None:
        state = self.state
        traces = self._rng.standard_normal(residual.shape)
        traces *= np.sqrt(posterior_variance * state.noise_variance)
        traces += posterior_variance * residual
        traces += state.parent
        state.class_traces = traces


def _compute_log_evidence(
    variance: float | np.ndarray,
    weight: np.ndarray,
    squared_scores: np.ndarray,
    count: int | np.ndarray = 1,
) -> np.ndarray:
    """Return the log Bayes factor of a class trace with `variance` × σ² against the parent itself.

    `squared_scores` is summed over `count` bins that have the same `variance` and `weight`.
    """
    inflation = 1 + variance * weight
    return squared_scores * (variance / inflation / 2) - count * np.log(inflation) / 2
