"""Wrappers that hold rewards back: delayed feedback and batched updates."""

import collections
import copy
import math
from collections.abc import Callable
from typing import Any, NamedTuple

import gymnasium as gym
import numpy as np
from gymnasium.utils import RecordConstructorArgs

from cbgym.base.arguments import number, whole
from cbgym.base.seeding import generator
from cbgym.envs.wrappers.regret import RegretTracker


class Feedback(NamedTuple):
    """A reward that has arrived, with the round (counted from 0) that earned it.

    For a list, `arm` and `reward` are arrays with an entry for each slot.
    """

    context: Any
    arm: Any
    reward: Any
    round: int


class _LateFeedback(gym.Wrapper[Any, Any, Any, Any]):
    """`step` pays the sum of the rewards that arrive with it, and `feedback` lists them."""

    def __init__(self, env: gym.Env[Any, Any]) -> None:
        super().__init__(env)
        self._inner = feedback_holder(env)
        self._has_lists = isinstance(env.action_space, gym.spaces.MultiDiscrete)
        self._restart(None)

    def _restart(self, seed: int | None) -> None:
        self.feedback: list[Feedback] = []
        self._waiting: dict[float, list[Feedback]] = collections.defaultdict(list)
        self._round = 0
        self._rng = generator(seed, "delays")

    def _hold(self, feedback: Feedback) -> None:
        raise NotImplementedError

    def reset(self, *, seed: int | None = None, options: Any = None) -> tuple[Any, dict[str, Any]]:
        context, info = self.env.reset(seed=seed, options=options)
        if seed is not None:
            self._restart(seed)
        self._context = copy.copy(context)
        return context, info

    def step(self, action: Any) -> tuple[Any, float, bool, bool, dict[str, Any]]:
        observation, reward, terminated, truncated, info = self.env.step(action)
        if self._has_lists:  # the info must not give the rewards away
            now = Feedback(self._context, np.array(action), info.pop("rewards", None), self._round)
        else:
            now = Feedback(self._context, int(action), float(reward), self._round)
        for feedback in self._inner.feedback if self._inner else [now]:
            self._hold(feedback)
        self.feedback = self._waiting.pop(self._round, [])
        self._round += 1
        rewards = (feedback.reward for feedback in self.feedback)
        arrived = math.fsum(map(np.nansum, rewards) if self._has_lists else rewards)
        return observation, arrived, terminated, truncated, info


def feedback_holder(env: gym.Env[Any, Any]) -> _LateFeedback | None:
    """The outermost wrapper that holds rewards back, if any."""
    outside = None  # the innermost wrapper around it that may change contexts or rewards
    while isinstance(env, gym.Wrapper) and not isinstance(env, _LateFeedback):
        if not isinstance(env, RegretTracker):
            outside = type(env).__name__
        env = env.env
    if not isinstance(env, _LateFeedback):
        return None
    if outside:
        raise ValueError(
            f"late feedback would miss whatever {outside} changes; "
            f"put {outside} inside {type(env).__name__}"
        )
    return env


def draw_delay(delay: Callable[[np.random.Generator], float], rng: np.random.Generator) -> float:
    """One delay from the user's function."""
    if not (rounds := delay(rng)) >= 0:
        raise ValueError(f"a delay must be at least 0 rounds, got {rounds}")
    return rounds


class DelayedFeedback(_LateFeedback, RecordConstructorArgs):
    """Each reward arrives some rounds late. After each step, learn from `env.feedback`.

    Args:
        env: Any one-step environment.
        delay: A number of rounds, or a function that draws one from the generator that it is
            given. `math.inf` is a reward that never comes.
        expiry: A reward that would take more rounds than this is lost, and `default_reward`
            arrives in its place after this many.
        default_reward: See `expiry`.

    >>> env = DelayedFeedback(gym.make("BernoulliBandit-v0", means=[0, 1]), delay=1)
    >>> _ = env.reset(seed=0), env.step(1), env.reset(), env.step(0)
    >>> [(late.round, late.arm, late.reward) for late in env.feedback]
    [(0, 1, 1.0)]
    """

    def __init__(
        self,
        env: gym.Env[Any, Any],
        delay: int | Callable[[np.random.Generator], float],
        expiry: int | None = None,
        default_reward: float = 0.0,
    ) -> None:
        RecordConstructorArgs.__init__(
            self, delay=delay, expiry=expiry, default_reward=default_reward
        )
        super().__init__(env)
        self._delay = delay if callable(delay) else whole("delay", delay, low=0)
        self._expiry = math.inf if expiry is None else whole("expiry", expiry, low=0)
        self._default_reward = number("default_reward", default_reward)

    def _hold(self, feedback: Feedback) -> None:
        delay = draw_delay(self._delay, self._rng) if callable(self._delay) else self._delay
        if delay > self._expiry:
            default: Any = self._default_reward
            default = np.full(len(feedback.arm), default) if self._has_lists else default
            delay, feedback = self._expiry, feedback._replace(reward=default)
        if delay < math.inf:
            self._waiting[self._round + math.ceil(delay)].append(feedback)


class BatchedFeedback(_LateFeedback, RecordConstructorArgs):
    """Rewards arrive together, in `env.feedback`, after every `batch_size` rounds."""

    def __init__(self, env: gym.Env[Any, Any], batch_size: int) -> None:
        RecordConstructorArgs.__init__(self, batch_size=batch_size)
        super().__init__(env)
        self._size = whole("batch_size", batch_size)

    def _hold(self, feedback: Feedback) -> None:
        self._waiting[self._round - self._round % self._size + self._size - 1].append(feedback)
