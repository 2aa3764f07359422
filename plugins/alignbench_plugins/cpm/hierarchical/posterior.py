"""Summaries of the hierarchical CPM's posterior."""

from collections.abc import Hashable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from alignbench import check_range
from alignbench_plugins.cpm.model import invert_paths

_EXTENT_PROBABILITY = 0.1
"""A difference extends over the adjacent steps with this probability, so noise cannot split it."""
_STANDARD_ERROR_COUNT = 3
"""A difference must exceed `min_effect` by this many standard errors."""


class ClassDifference(NamedTuple):
    """Consecutive latent steps at which one bin of a class differs from the other classes."""

    class_index: int
    bin_index: int
    first_step: int
    last_step: int
    """Inclusive."""
    probability: float
    """The highest posterior probability among the steps."""
    effect_size: float
    """The mean of the class's series minus that of the others, in units of `sigma`."""
    standard_error: float
    """Of `effect_size`, from the spread between the series; zero with only two series."""


@dataclass(frozen=True, kw_only=True, eq=False)
class HierarchicalFit:
    """Posterior means for K series of B bins in C classes, on M latent steps."""

    series: list[np.ndarray]
    """The input."""
    min_effect: float
    labels: tuple[Hashable, ...]
    """The label of each class, in order of first appearance."""
    paths: list[np.ndarray]
    """For each series, the fractional latent step of every frame."""
    parent_trace: np.ndarray
    """`(M, B)`."""
    class_traces: np.ndarray
    """`(C, M, B)`."""
    difference_probabilities: np.ndarray
    """`(C, M, B)`: the probability of an impulse of at least `min_effect` × `sigma`. With two
    classes the data cannot tell which has it, so both rows count either's. With one it is zero."""
    class_probabilities: np.ndarray
    """`(K, C)`."""
    gains: np.ndarray
    """`(K,)`."""
    sigma: np.ndarray
    """`(B,)`: a frame's standard deviation around the parent, without an impulse."""
    r_hat: dict[str, np.ndarray]
    """Split R-hat of `class_variance`, `impulse_fraction`, `relative_gains` `(K,)`, `classes`
    `(K,)` and `paths` `(K, probes)`."""

    def frames(self) -> np.ndarray:
        """Return the fractional frame of each series at each latent step, as `Fit.frames` does."""
        return invert_paths(self.paths, len(self.parent_trace))

    def find_differences(self, min_probability: float = 0.95) -> list[ClassDifference]:
        """Return the differences that reach `min_probability`, by descending total effect.

        A difference must also be consistent among the series: the model takes every frame for an
        independent sample, so one series with an unusual chord can give its class an impulse. With
        two classes, each difference is listed once, for the second class.
        """
        check_range("min_probability", min_probability, _EXTENT_PROBABILITY, 1)
        if (class_count := len(self.labels)) == 1:
            return []
        frames, differences = self.frames(), []
        for index in range(class_count == 2, class_count):
            probabilities = self.difference_probabilities[index].T
            edges = np.diff(probabilities >= _EXTENT_PROBABILITY, prepend=False, append=False)
            for (bin_index, first), (_, stop) in np.argwhere(edges).reshape(-1, 2, 2).tolist():
                probability = float(probabilities[bin_index, first:stop].max())
                if probability < min_probability:
                    continue
                effect, error = self._estimate_effect(index, bin_index, frames[first:stop])
                if abs(effect) - _STANDARD_ERROR_COUNT * error >= self.min_effect:
                    differences.append(
                        ClassDifference(
                            index, bin_index, first, stop - 1, probability, effect, error
                        )
                    )
        return sorted(
            differences, key=lambda d: -abs(d.effect_size) * (d.last_step - d.first_step + 1)
        )

    def _estimate_effect(
        self, class_index: int, bin_index: int, frames: np.ndarray
    ) -> tuple[float, float]:
        """Return a class's mean less the other series', and its standard error, in `sigma`.

        Each series is one sample: its mean in `bin_index` at its column of `frames`.
        """
        means = np.array(
            [
                values[rows, bin_index].mean(dtype=float)
                for values, rows in zip(self.series, np.rint(frames.T).astype(int), strict=True)
            ]
        ) / (self.gains * self.sigma[bin_index])
        is_member = self.class_probabilities.argmax(axis=1) == class_index
        own, others = means[is_member], means[~is_member]
        if not (len(own) and len(others)):
            return 0.0, np.inf
        variance = (len(own) * own.var() + len(others) * others.var()) / max(len(means) - 2, 1)
        error = np.sqrt(variance * (1 / len(own) + 1 / len(others)))
        return float(own.mean() - others.mean()), float(error)
