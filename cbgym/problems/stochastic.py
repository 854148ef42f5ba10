"""Bandits with no context, whose arms pay independent draws from one family of distributions."""

import math
from abc import abstractmethod
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from cbgym.base.arguments import number, numbers, whole
from cbgym.base.arrays import Floats
from cbgym.base.seeding import instance_rng
from cbgym.problems.problem import UNBOUNDED, Problem, Rounds
from cbgym.problems.rounds import lies_within
from cbgym.problems.stream import Stream

_ROUNDING = 1 + 1e-6


def per_arm(
    name: str, given: ArrayLike | None, n_arms: int | None, draw: Callable[..., Any]
) -> Floats:
    """The user's number for each arm or, given none, `draw(size=n_arms)`: 10 by default."""
    if given is None:
        return np.asarray(draw(size=whole("n_arms", 10 if n_arms is None else n_arms)), float)
    values = numbers(name, given)
    if n_arms not in (None, len(values)):
        raise ValueError(f"n_arms is {n_arms}, but {name} has {len(values)} entries")
    return values


def probabilities(means: Floats) -> Floats:
    """The means of arms that pay 0 or 1."""
    if not lies_within(means, 0, 1):
        raise ValueError(f"means must lie from 0 to 1, got {means.min():g} to {means.max():g}")
    return means


def deviations(noise_std: ArrayLike, n_arms: int) -> float | Floats:
    """One standard deviation for all arms, or one for each."""
    if np.ndim(noise_std) == 0:
        return number("noise_std", noise_std, low=0)
    stds = numbers("noise_std", noise_std)
    if len(stds) != n_arms or stds.min() < 0:
        raise ValueError(f"noise_std must be one number or {n_arms}, each at least 0, got {stds}")
    return stds


class Stochastic(Problem):
    """A distribution for each arm. A learner may know its class, and a teacher the instance.

    Attributes:
        means: The hidden means.
        sigma: All arms in the class are σ-sub-Gaussian; infinite if the class promises no σ.

    >>> coins = BernoulliBandit([0.1, 0.2])
    >>> coins.sigma, coins.variance_bound
    (0.5, 0.25)
    >>> coins.is_bounded(0, 1), coins.is_sub_gaussian(0.47), coins.is_sub_gaussian(0.46)
    (True, True, False)
    """

    means: Floats
    sigma: float = math.inf

    @property
    def variance_bound(self) -> float:
        """No arm in the class has a higher variance."""
        return self.sigma**2

    @abstractmethod
    def distributions(self) -> list[Any]:
        """The hidden, frozen SciPy distribution of each arm."""

    def is_bernoulli(self) -> bool:
        """Whether every arm pays only 0 or 1."""
        return self.is_bounded(0, 1) and all(
            math.isclose(arm.var(), arm.mean() * (1 - arm.mean())) for arm in self.distributions()
        )

    def is_uniform(self) -> bool:
        """Whether every arm is uniform on an interval."""
        return all(_has_shape(arm, "uniform") for arm in self.distributions())

    def is_gaussian(self, noise_std: float | None = None) -> bool:
        """Whether every arm is Gaussian, with this standard deviation if one is given."""
        return all(
            _has_shape(arm, "norm") and (noise_std is None or math.isclose(arm.std(), noise_std))
            for arm in self.distributions()
        )

    def is_bounded(self, low: float, high: float) -> bool:
        """Whether every reward lies from `low` to `high`."""
        ends = np.array([arm.support() for arm in self.distributions()])
        return bool(np.allclose(ends, ends.clip(low, high), rtol=1e-12, atol=1e-15))

    def has_variance_at_most(self, variance: float) -> bool:
        """Whether no arm's variance is higher."""
        return all(arm.var() <= variance * _ROUNDING for arm in self.distributions())

    def is_sub_gaussian(self, sigma: float) -> bool:
        """Whether E exp(λ(X - mean)) ≤ exp(λ²σ²/2) for every λ and arm.

        Bounded arms are checked numerically. For an unbounded arm that is not Gaussian the answer
        is no if its tails show it, and otherwise an error says that it cannot be decided.
        """
        return self.has_variance_at_most(sigma**2) and all(
            _has_shape(arm, "norm") or arm.var() == 0 or _has_light_tails(arm, sigma)
            for arm in self.distributions()
        )


def _has_shape(arm: Any, family: str) -> bool:
    """Whether an arm's distribution is SciPy's `family`, moved and scaled, under any name."""
    from scipy import stats

    model, scores = getattr(stats, family), np.linspace(-6, 6, 49)
    if not 0 < arm.std() < math.inf:
        return False
    own, models = (each.cdf(each.mean() + each.std() * scores) for each in (arm, model))
    return np.allclose(own, models, atol=1e-12)


def _has_light_tails(arm: Any, sigma: float) -> bool:
    from scipy.special import logsumexp

    (low, high), mean = arm.support(), arm.mean()
    if math.isinf(high - low):
        far = np.geomspace(1, 1e9, 200)
        with np.errstate(all="ignore"):
            tails = np.maximum(arm.logsf(mean + sigma * far), arm.logcdf(mean - sigma * far))
        if (tails > -(far**2) / 2).any():
            return False
        raise ValueError(f"cannot tell whether the unbounded arm of mean {mean:g} is sub-Gaussian")
    edges = np.linspace(low, high, 20_001)
    masses = np.diff(arm.cdf(edges[1:]), prepend=0).clip(0)
    values = (edges[:-1] + edges[1:]) / 2
    values -= masses @ values
    values *= arm.std() / math.sqrt(masses @ values**2)  # undoes the grid's bias
    rates = np.outer([-1, 1], np.geomspace(1e-3, 1, 200)).ravel() * 2 * (high - low) / sigma**2
    log_moments = np.array([logsumexp(rate * values, b=masses) for rate in rates])
    return bool((log_moments <= (rates * sigma) ** 2 / 2 * _ROUNDING).all())


class BernoulliBandit(Stochastic):
    """Each arm pays 1 with a fixed probability, and else 0.

    Args:
        means: The probabilities. By default they are drawn uniformly from [0, 1]. The two best
            are then often almost equal (0.9517 and 0.9514 by default), so give means to teach.
        n_arms: How many to draw; 10 by default.
        instance_seed: Fixes the draw.
    """

    reward_range = (0.0, 1.0)
    sigma = 0.5

    def __init__(
        self, means: ArrayLike | None = None, n_arms: int | None = None, instance_seed: int = 0
    ) -> None:
        draw = instance_rng(instance_seed).random
        self.means = probabilities(per_arm("means", means, n_arms, draw))
        self.n_arms = len(self.means)

    def draw(self, n: int, stream: Stream) -> Rounds:
        return Rounds(self.means, coins=stream.coins(n))

    def distributions(self) -> list[Any]:
        from scipy.stats import bernoulli

        return [bernoulli(mean) for mean in self.means]


class GaussianBandit(Stochastic):
    """Each arm pays its mean plus Gaussian noise.

    Args:
        means: The means. By default they are drawn from N(0, 1).
        n_arms: How many to draw; 10 by default.
        noise_std: The standard deviation of the noise: one number, one for each arm, or None to
            draw one for each arm from [0.25, 2].
        instance_seed: Fixes the draws.
    """

    reward_range = UNBOUNDED

    def __init__(
        self,
        means: ArrayLike | None = None,
        n_arms: int | None = None,
        noise_std: ArrayLike | None = 1.0,
        instance_seed: int = 0,
    ) -> None:
        rng = instance_rng(instance_seed)
        self.means = per_arm("means", means, n_arms, rng.normal)
        self.n_arms = len(self.means)
        stds = rng.uniform(0.25, 2, self.n_arms) if noise_std is None else noise_std
        self.noise_std = deviations(stds, self.n_arms)
        self.sigma = 2.0 if noise_std is None else float(np.max(self.noise_std))

    def draw(self, n: int, stream: Stream) -> Rounds:
        noise = stream.rng("noise").standard_normal(n)
        return Rounds(self.means, noise=noise, scale=self.noise_std)

    def distributions(self) -> list[Any]:
        from scipy.stats import norm, rv_discrete

        arms = zip(*np.broadcast_arrays(self.means, self.noise_std), strict=True)
        return [norm(m, std) if std else rv_discrete(values=([m], [1])) for m, std in arms]


class UniformBandit(Stochastic):
    """Each arm pays uniformly from an interval of its own.

    Args:
        low: Each arm's lowest reward. By default both ends are drawn from [0, 1].
        high: Each arm's highest reward.
        n_arms: How many intervals to draw; 10 by default.
        instance_seed: Fixes the draw.
    """

    def __init__(
        self,
        low: ArrayLike | None = None,
        high: ArrayLike | None = None,
        n_arms: int | None = None,
        instance_seed: int = 0,
    ) -> None:
        if (low is None) != (high is None):
            raise ValueError("give both low and high, or neither")
        draw = instance_rng(instance_seed).random
        self.low = per_arm("low", low, n_arms, draw)
        self.n_arms = len(self.low)
        self.high = per_arm("high", high, self.n_arms, draw)
        if low is None:
            self.low, self.high = np.sort([self.low, self.high], axis=0)
        if (self.low >= self.high).any():
            raise ValueError(f"each low must lie below its high, got {self.low} and {self.high}")
        self.means = (self.low + self.high) / 2
        ends = (0.0, 1.0) if low is None else (float(self.low.min()), float(self.high.max()))
        self.reward_range, self.sigma = ends, (ends[1] - ends[0]) / math.sqrt(12)

    def draw(self, n: int, stream: Stream) -> Rounds:
        noise = stream.rng("noise").random(n) - 0.5
        return Rounds(self.means, noise=noise, scale=self.high - self.low)

    def distributions(self) -> list[Any]:
        from scipy.stats import uniform

        return [uniform(low, high - low) for low, high in zip(self.low, self.high, strict=True)]
