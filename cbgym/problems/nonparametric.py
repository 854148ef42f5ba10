"""Bandits with no context, whose arms have distributions of different shapes."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from scipy import stats

from cbgym.base.arguments import number, positive
from cbgym.base.seeding import instance_rng
from cbgym.problems.problem import UNBOUNDED, Rounds
from cbgym.problems.stochastic import Stochastic, per_arm
from cbgym.problems.stream import Stream


class StochasticBandit(Stochastic):
    """Each arm pays draws from any SciPy distribution that has a mean.

    Args:
        distributions: A frozen distribution for each arm, such as `scipy.stats.gamma(2)`. By
            default a Gaussian, an exponential, a Poisson and a beta distribution.
    """

    def __init__(self, distributions: Sequence[Any] | None = None) -> None:
        if distributions is None:
            distributions = stats.norm(0.5), stats.expon(0, 0.8), stats.poisson(1), stats.beta(2, 5)
        # SciPy's newer classes are refused: pickled for a worker, any `Normal` becomes N(0, 1).
        self._arms: list[Any] = list(distributions) if np.iterable(distributions) else []
        complete = (hasattr(arm, "rvs") and not getattr(arm, "numargs", 0) for arm in self._arms)
        if not self._arms or not all(complete):
            raise ValueError(
                "distributions must list a frozen SciPy distribution for each arm, such as "
                f"[scipy.stats.norm(0, 1), scipy.stats.gamma(2)], got {distributions!r}"
            )
        self.n_arms = len(self._arms)
        self.means = np.array([arm.mean() for arm in self._arms], float)
        for arm in np.flatnonzero(~np.isfinite(self.means)):
            raise ValueError(
                f"the distribution of arm {arm} has no finite mean, so regret is not defined"
            )
        ends = np.array([arm.support() for arm in self._arms])
        self._set_range(float(ends.min()), float(ends.max()))

    def _set_range(self, low: float, high: float) -> None:
        """Set the reward range, and limit the noise so that rounding cannot leave that range."""
        self.reward_range, self.sigma = (low, high), (high - low) / 2
        room = np.array([[low], [high]]) - self.means
        outside = (self.means + room < low) | (self.means + room > high)
        self._noise_limits = np.where(outside, np.nextafter(room, 0), room)

    def draw(self, n: int, stream: Stream) -> Rounds:
        rewards = [
            arm.rvs(size=n, random_state=stream.rng(f"noise/{index}"))
            for index, arm in enumerate(self._arms)
        ]
        return Rounds(
            self.means, noise=np.clip(np.transpose(rewards) - self.means, *self._noise_limits)
        )

    def distributions(self) -> list[Any]:
        return list(self._arms)


class BoundedBandit(StochasticBandit):
    """Each arm pays from [low, high], by a beta distribution: U-shaped, flat, skewed or peaked.

    Args:
        means: The means, strictly inside the range. By default they are drawn from it.
        n_arms: How many to draw; 10 by default.
        low: The lowest reward.
        high: The highest reward.
        instance_seed: Fixes the means and the shapes.
    """

    def __init__(
        self,
        means: ArrayLike | None = None,
        n_arms: int | None = None,
        low: float = 0.0,
        high: float = 1.0,
        instance_seed: int = 0,
    ) -> None:
        low, high = number("low", low), number("high", high)
        width, rng = positive("high - low", high - low), instance_rng(instance_seed)
        means = per_arm("means", means, n_arms, lambda size: low + width * rng.beta(2, 2, size))
        if not low < means.min() <= means.max() < high:
            raise ValueError(f"means must lie strictly between {low:g} and {high:g}, got {means}")
        shares = (means - low) / width
        peaks = rng.permutation(np.geomspace(0.5, 30, len(means)))
        shapes = zip(peaks * shares, peaks * (1 - shares), strict=True)
        super().__init__([stats.beta(a, b, low, width) for a, b in shapes])
        self.means = means
        self._set_range(low, high)


class _Shaped(StochasticBandit):
    """Each arm has one of `shapes`, moved to the arm's mean and scaled to standard deviation σ."""

    shapes: Sequence[tuple[Any, ...]]

    def __init__(
        self,
        means: ArrayLike | None = None,
        n_arms: int | None = None,
        sigma: float = 1.0,
        instance_seed: int = 0,
    ) -> None:
        rng, sigma = instance_rng(instance_seed), positive("sigma", sigma)
        means, arms = per_arm("means", means, n_arms, rng.normal), []
        turns = np.resize(rng.permutation(len(self.shapes)), len(means))
        for mean, turn in zip(means, turns.tolist(), strict=True):
            family, *shape = self.shapes[turn]
            scale = sigma / family.std(*shape)
            arms.append(family(*shape, loc=mean - scale * family.mean(*shape), scale=scale))
        super().__init__(arms)
        self.means, self._std = means, sigma
        self._set_range(*UNBOUNDED)

    @property
    def variance_bound(self) -> float:
        return self._std**2


class SubGaussianBandit(_Shaped):
    """σ-sub-Gaussian arms: Gaussian, uniform, triangular, arcsine and almost two-valued.

    Each of these is as light in the tails as a Gaussian of the same variance, which is σ².

    Args:
        means: The means. By default they are drawn from N(0, 1).
        n_arms: How many to draw; 10 by default.
        sigma: The σ of the class.
        instance_seed: Fixes the means, and which arm has which shape.
    """

    shapes = (
        (stats.norm,),
        (stats.uniform,),
        (stats.triang, 0.5),
        (stats.arcsine,),
        (stats.beta, 0.1, 0.1),
    )

    def __init__(
        self,
        means: ArrayLike | None = None,
        n_arms: int | None = None,
        sigma: float = 1.0,
        instance_seed: int = 0,
    ) -> None:
        super().__init__(means, n_arms, sigma, instance_seed)
        self.sigma = math.sqrt(self.variance_bound)


class FiniteVarianceBandit(_Shaped):
    """Heavy-tailed arms of variance σ²: Student's t, Pareto, log-normal and Laplace distributions.

    This class contains the σ-sub-Gaussian one. None of these arms is sub-Gaussian for any σ.

    Args:
        means: The means. By default they are drawn from N(0, 1).
        n_arms: How many to draw; 10 by default.
        sigma: The square root of the class's bound on the variance.
        instance_seed: Fixes the means, and which arm has which shape.
    """

    shapes = ((stats.t, 3), (stats.pareto, 3), (stats.lognorm, 1), (stats.laplace,))
