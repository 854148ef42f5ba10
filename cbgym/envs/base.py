"""What the single and the vector environment share."""

import dataclasses
from collections.abc import Callable
from typing import Any, Protocol

import gymnasium as gym
import numpy as np
from gymnasium.envs.registration import EnvSpec
from gymnasium.error import ResetNeeded
from gymnasium.vector import SyncVectorEnv, VectorEnv
from numpy.typing import NDArray

from cbgym.base.arguments import choice, imported, keywords, takes
from cbgym.base.arrays import Bools, Floats
from cbgym.base.seeding import generator
from cbgym.envs.mistakes import LoopWatcher, NeedsTracker
from cbgym.problems.block import Block
from cbgym.problems.feature_maps import FeatureMap
from cbgym.problems.lists import Lists
from cbgym.problems.problem import UNBOUNDED, Problem
from cbgym.problems.stream import Stream

ProblemSource = Problem | Callable[..., Problem] | str

LIST_ARGUMENTS = "n_slots", "click_model", "examination"
"""Every environment takes these. They turn its problem into `Lists`."""


def with_plain_integers(kwargs: dict[str, Any]) -> dict[str, Any]:
    """The arguments with NumPy's integers as Python's, since a product of sizes could overflow."""
    return {k: int(v) if isinstance(v, np.integer) else v for k, v in kwargs.items()}


class Listener(Protocol):
    """The base environment tells it which arm was really played, after any wrapper changed it."""

    def record(self, block: Block, row: int, arm: Any, reward: Any) -> None: ...
    def restart(self) -> None: ...


class _SharedArguments(dict[str, Any]):
    def __deepcopy__(self, memo: dict[int, Any]) -> "_SharedArguments":
        return _SharedArguments(self)


class SharesArguments:
    """Every wrapper deep-copies its environment's spec. With this, a data set in it is shared."""

    _spec: EnvSpec | None = None

    @property
    def spec(self) -> EnvSpec | None:
        return self._spec

    @spec.setter
    def spec(self, spec: EnvSpec | None) -> None:
        self._spec = spec and dataclasses.replace(spec, kwargs=_SharedArguments(spec.kwargs))


class ProblemEnv(SharesArguments):
    """A problem, the current round, and what a learner or a teacher may ask about them.

    Attributes:
        problem: The hidden problem.
        clock: The number of steps since the last seeded reset.
        listeners: The objects that are told about each round played.
    """

    cumulative_regret, fixed_arm_regret, policy_regret = (NeedsTracker() for _ in range(3))
    realised_regret, pulls, optimal_share = (NeedsTracker() for _ in range(3))

    def __init__(self, problem: ProblemSource, render_mode: str | None, **kwargs: Any) -> None:
        source = imported(problem)
        lists = {
            name: kwargs.pop(name)
            for name in LIST_ARGUMENTS
            if name in kwargs and (isinstance(source, Problem) or not takes(source, name))
        }
        if isinstance(source, Problem):
            if kwargs:
                raise ValueError(f"a problem that is already built takes no {', '.join(kwargs)}")
            self.problem = source
        else:
            keywords(source, kwargs)
            self.problem = source(**with_plain_integers(kwargs))
        if any(value is not None for value in lists.values()):
            self.problem = Lists(self.problem, **lists)
        self.problem.check_sizes()
        self._clicks = self.problem.click_rule
        self.render_mode = render_mode and choice("render_mode", render_mode, ["rgb_array"])
        self.listeners: list[Listener] = []
        self.clock = 0
        self.watcher = LoopWatcher(self.problem.n_arms, self.problem.context_dim > 0)
        self._block: Block | None = None
        self._row = 0

    @property
    def reward_range(self) -> tuple[float, float]:
        """The lowest and highest reward."""
        if self._clicks and not self._clicks.stops:
            return 0.0, float(self._clicks.n_slots)
        return self.problem.reward_range or UNBOUNDED

    @property
    def feature_map(self) -> FeatureMap | None:
        """The map ψ(context, arm) under which the means are linear, where one is known."""
        return self.problem.feature_map

    @property
    def mean_rewards(self) -> Floats:
        """Every arm's hidden mean in the current round. A learner must not read it."""
        if self._block is None and not self.problem.context_dim:
            means: Floats = Stream(self.problem, generator(0, "preview")).next_block().means[0]
            return means.copy()
        return self._current("means")

    def action_masks(self) -> Bools:
        """Which arms are available in the current round.

        For a list, the mask is repeated for each slot, as MaskablePPO expects.
        """
        available = self._current("available")
        return np.tile(available, self._clicks.n_slots) if self._clicks else available

    def point_at(self, block: Block, row: int, clock: int) -> None:
        """Make a round that was played without this environment its current round."""
        self._block, self._row, self.clock = block, row, clock

    def _current(self, table: str) -> NDArray[Any]:
        if self._block is None:
            raise ResetNeeded("there is no round yet: call reset() first")
        return np.array(getattr(self._block, table)[..., self._row, :])

    def _restart(self) -> None:
        self.clock, self._block = 0, None
        for listener in self.listeners:
            listener.restart()


def bases_of(env: gym.Env[Any, Any] | VectorEnv[Any, Any, Any]) -> list[ProblemEnv]:
    """The cbgym environment under any wrappers, or that of each copy of a `SyncVectorEnv`."""
    base = env.unwrapped
    if isinstance(base, ProblemEnv):
        return [base]
    if isinstance(base, SyncVectorEnv):
        return [base_of(copy) for copy in base.envs]
    if isinstance(base, VectorEnv):
        raise ValueError(
            f"{type(base).__name__} hides its copies: track each one, with "
            'gymnasium.make_vec(id, n, "async", wrappers=[RegretTracker])'
        )
    raise ValueError(
        f"{type(base).__name__} has no hidden means, so its regret cannot be known; "
        "only an environment over a cbgym.Problem has them"
    )


def base_of(env: gym.Env[Any, Any] | VectorEnv[Any, Any, Any]) -> ProblemEnv:
    """The cbgym environment under any wrappers; of several copies, the first."""
    return bases_of(env)[0]
