"""What the synthetic contextual problems share: their noise and their changing arm sets."""

import functools
from abc import abstractmethod
from collections.abc import Callable

import numpy as np
from numpy.typing import ArrayLike

from cbgym.base.arguments import number, numbers, positive, whole
from cbgym.base.arrays import Bools, Floats, Singles
from cbgym.base.seeding import generator
from cbgym.problems.problem import UNBOUNDED, Problem, Rounds
from cbgym.problems.stochastic import deviations
from cbgym.problems.stream import Stream

ArmFunction = Callable[[Floats, int], float]
Noise = ArrayLike | ArmFunction | None


def tabulate(name: str, function: ArmFunction, contexts: Floats, n_arms: int) -> Floats:
    """A user's `function(context, arm)`, for every context and arm."""
    table = [[function(x.copy(), arm) for arm in range(n_arms)] for x in contexts]
    return numbers(f"the table of {name}(context, arm)", table, ndim=2)


def gaussian(noise_std: Noise) -> Noise:
    """Refuse None, which means clicks, for a problem whose means are not probabilities."""
    if noise_std is None:
        raise ValueError("noise_std must be a number, one for each arm, or a function; 0 for none")
    return noise_std


class Contextual(Problem):
    """Means that are a function of the context. A subclass writes `means`, and maybe `contexts`.

    Args:
        n_arms: The number of arms.
        context_dim: The length of a context.
        noise_std: The standard deviation of Gaussian noise: a number, one for each arm, or a
            function `(context, arm)`. With None the means are probabilities, and arms pay 0 or 1.
        availability: The chance that an arm is available in a round. If none is, one is added.
        worst_reward: What an unavailable arm pays; by default a number below every mean.
    """

    def __init__(
        self,
        n_arms: int,
        context_dim: int,
        noise_std: Noise,
        availability: float,
        worst_reward: float | None = None,
    ) -> None:
        self.n_arms, self.context_dim = whole("n_arms", n_arms), whole("context_dim", context_dim)
        self.availability = positive("availability", availability, high=1)
        self.noise_std = (
            noise_std if noise_std is None or callable(noise_std) else deviations(noise_std, n_arms)
        )
        self.reward_range = (0.0, 1.0) if noise_std is None else UNBOUNDED
        if worst_reward is not None:
            self.worst_reward = number("worst_reward", worst_reward)

    @abstractmethod
    def means(self, contexts: Floats) -> Floats:
        """Every arm's hidden mean in each of n contexts, shaped (n, arms)."""

    def contexts(self, n: int, stream: Stream) -> Singles:
        """The next `n` contexts: uniform in [-1, 1], unless a subclass says otherwise."""
        return stream.uniform(n, self.context_dim)

    def available(self, n: int, stream: Stream) -> Bools | None:
        """The available arms in the next `n` rounds; None for all."""
        if self.availability == 1:
            return None
        draws = stream.rng("available").random((n, self.n_arms))
        return np.asarray(draws <= draws.min(axis=1, keepdims=True).clip(self.availability))

    def draw(self, n: int, stream: Stream) -> Rounds:
        contexts = self.contexts(n, stream)
        exact = contexts.astype(np.float64)
        means, available = self._means_now(exact, stream), self.available(n, stream)
        scale = self.noise_std
        if scale is None:
            return Rounds(means, contexts, coins=stream.coins(n), available=available)
        if callable(scale):
            scale = tabulate("noise_std", scale, exact, self.n_arms)
            number("noise_std(context, arm)", scale.min(), low=0)
        noise = stream.rng("noise").standard_normal(n)
        return Rounds(means, contexts, noise, scale, available=available)

    def _means_now(self, contexts: Floats, stream: Stream) -> Floats:
        return self.means(contexts)

    @functools.cached_property
    def worst_reward(self) -> float:  # type: ignore[override]
        """0 for clicks. Else the lowest mean in a sample of contexts, minus those means' range."""
        if self.noise_std is None:
            return 0.0
        means = self.means(self._typical_contexts())
        return float(means.min() - np.ptp(means))

    def _typical_contexts(self) -> Floats:
        return self.contexts(2000, Stream(self, generator(0, "typical"))).astype(np.float64)
