"""`Problem`, the base class of every bandit problem."""

import functools
import math
from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import Any

import gymnasium as gym
import numpy as np
from numpy.typing import ArrayLike

from cbgym.base.arguments import whole
from cbgym.problems.clicks import ClickModel
from cbgym.problems.feature_maps import FeatureMap
from cbgym.problems.rounds import Rounds as Rounds
from cbgym.problems.stream import Stream
from cbgym.spaces import ContextSpace, Kind, ListSpace

UNBOUNDED = (-math.inf, math.inf)


class Problem(ABC):
    """A bandit problem: set `n_arms` and any other attribute that applies, and write `draw`.

    One problem serves many runs at once, so `draw` must not change it.

    Attributes:
        n_arms: The number of arms.
        context_dim: The length of a context; 0 for none.
        context_range: The lowest and highest context: numbers, or one per entry.
        context_kind: What a context means; see `ContextSpace`.
        feature_map: The known map under which the means are linear.
        reward_range: The lowest and highest reward, infinite if unbounded; None if not stated.
        worst_reward: What an unavailable arm pays. No mean may lie below it.
        arm_names: A name for each arm.
        feature_names: A name for each entry of the context.
        notes: How the problem's data were read, and what was skipped or left out.
        image_shape: The height and width, if the context is a grey image. It is then drawn so.
        full_information: Whether a learner may see all arms' rewards after each round. Noise
            must then be drawn for each arm.
        adaptive: Whether `draw` reads `stream.played`. It is then asked for one round at a time.
        click_rule: Where an action is a list of arms, how the user reads it. `Lists` sets this.
    """

    n_arms: int
    context_dim: int = 0
    context_range: tuple[ArrayLike, ArrayLike] = (-1.0, 1.0)
    context_kind: Kind = "context"
    feature_map: FeatureMap | None = None
    reward_range: tuple[float, float] | None = None
    worst_reward: float = 0.0
    arm_names: Sequence[str] | None = None
    feature_names: Sequence[str] | None = None
    notes: Sequence[str] = ()
    image_shape: tuple[int, int] | None = None
    full_information: bool = False
    adaptive: bool = False
    click_rule: ClickModel | None = None

    @abstractmethod
    def draw(self, n: int, stream: Stream) -> Rounds:
        """The next `n` rounds, with all randomness taken from `stream`."""

    @functools.cached_property
    def benchmark(self) -> str:
        """What `cbgym.run` measures regret against by default. A subclass may set another."""
        return "policy" if self.context_kind == "advice" else "best-arm"

    def check_sizes(self) -> None:
        """Refuse attributes whose sizes contradict each other."""
        name = type(self).__name__
        n_arms = whole(f"{name}.n_arms", getattr(self, "n_arms", None))
        dim = whole(f"{name}.context_dim", self.context_dim, low=0)
        for attribute, size in (("arm_names", n_arms), ("feature_names", dim)):
            if (names := getattr(self, attribute)) is not None and len(names) != size:
                raise ValueError(f"{name}.{attribute} needs {size} names, got {len(names)}")
        if self.context_kind in ("arm-features", "advice") and dim % n_arms:
            raise ValueError(
                f"{name}.context_dim must be a multiple of n_arms={n_arms} for "
                f"{self.context_kind}, got {dim}"
            )
        if (psi := self.feature_map) and (psi.n_arms, psi.context_dim) != (n_arms, dim):
            raise ValueError(
                f"{name} has {n_arms} arms and context_dim={dim}, but its feature_map is for "
                f"{psi.n_arms} and {psi.context_dim}"
            )

    @functools.cached_property
    def context_limits(self) -> tuple[Any, Any]:
        """The lowest and highest finite context: two floats, unless they differ by entry."""
        space = self.observation_space()
        low, high = np.nan_to_num([space.low, space.high])
        is_cube = (low == low[0]).all() and (high == high[0]).all()
        return (float(low[0]), float(high[0])) if is_cube else (low, high)

    def action_space(self) -> gym.Space[Any]:
        """A new space for this problem's actions."""
        if self.click_rule is None:
            return gym.spaces.Discrete(self.n_arms)
        return ListSpace(self.n_arms, self.click_rule.n_slots, self.click_rule.examination)

    def observation_space(self) -> ContextSpace:
        """A new space for this problem's observations."""
        if not self.context_dim:
            return ContextSpace(0, 1, 1, "none", reward_range=self.reward_range)
        low, high = self.context_range
        return ContextSpace(
            low, high, self.context_dim, self.context_kind, self.feature_map, self.reward_range
        )
