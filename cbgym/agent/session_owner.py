"""The part of `Agent` that owns its `Session`: it passes contexts in, and calls compiled code."""

import functools
import math
from collections.abc import Callable
from typing import Any, Literal

import gymnasium as gym
import numpy as np
from numpy.typing import ArrayLike, NDArray

from cbgym.agent import session
from cbgym.agent.inputs import (
    bad_context,
    checked_contexts,
    checked_mask,
    checked_masks,
    encoded,
    is_batch,
    numeric_array,
)
from cbgym.agent.policy import Policy
from cbgym.agent.session import Session
from cbgym.base.arrays import Floats, Ints
from cbgym.base.seeding import rewinding
from cbgym.engine.binding import Binding
from cbgym.problems.block import Block

_ARRAY = np.ndarray  # `_show` runs in every round, and looking this up in NumPy is slow
_NUMBERS = float, int

# These are made on first use. They are made again after any of `_SOURCES` is assigned.
_CACHED = "session", "_binding", "_act", "_decide_entry", "_update", "_direct_copy"
_SOURCES = "policy", "rng", "reward_range", "n_inputs", "transform"


class SessionOwner:
    """`Agent` sets the attributes that are declared here, and describes them."""

    observation_space: gym.Space[Any]
    n_arms: int
    policy: Policy
    rng: np.random.Generator
    transform: Callable[[Floats], NDArray[Any]] | None
    reward_range: Any
    sees: Literal["context", "means", "rewards"]
    encoder: Any
    _lock: Any
    _last: Floats  # see `Session.last`
    _masked = False  # whether the session's mask may rule out an arm

    @functools.cached_property
    def context_dim(self) -> int:
        """The number of entries in a context."""
        if not isinstance(self.observation_space, gym.spaces.Box):
            raise ValueError(
                f"{type(self).__name__} needs a Box of contexts, got {self.observation_space!r}; "
                "wrap the environment in gymnasium.wrappers.FlattenObservation"
            )
        return math.prod(self.observation_space.shape)

    @functools.cached_property
    def n_inputs(self) -> int:
        return self.context_dim

    @functools.cached_property
    def session(self) -> Session:
        x, mask, out = np.zeros(self.n_inputs), np.ones(self.n_arms, bool), np.zeros(self.n_arms)
        low, high = map(float, self.reward_range)
        return Session(self.policy, self.rng, x, mask, out, self._last, low, high)

    def bind(self, loop: Callable[..., Any], *examples: Any) -> Callable[..., Any]:
        """`loop(session, ...)`, marked `@compiled`, for this agent and arguments like these."""
        self._masked = True  # the loop may leave a mask behind
        self.session.mask.fill(True)
        return self._binding.bind(loop, *examples)

    def call(self, loop: Callable[..., Any], *arguments: Any) -> Any:
        """Run `loop(session, *arguments)` on this agent, starting with every arm available."""
        with self._lock:
            return self.bind(loop, *arguments)(*arguments)

    def block_inputs(self, block: Block, n: int) -> NDArray[Any]:
        """The rows that the policy is given in the first n rounds of a block."""
        if (n_arms := block.means.shape[1]) != self.n_arms:
            raise ValueError(f"the problem has {n_arms} arms, and the agent {self.n_arms}")
        if self.sees != "context":
            return block.means if self.sees == "means" else block.rewards()
        return self.inputs(block.contexts[:n]) if self.transform else block.contexts

    def inputs(self, contexts: Any) -> NDArray[Any]:
        """n contexts, checked, as the rows that the policy is given."""
        if not self.n_inputs:
            return np.empty((len(contexts), 0), np.float32)
        contexts = encoded(contexts, self.encoder)
        table = checked_contexts(contexts, self.observation_space.shape, self.context_dim)
        if self.transform:
            table = np.asarray(self.transform(table.astype(np.float64)), np.float64)
        return table.reshape(len(table), self.n_inputs)

    @functools.cached_property
    def _binding(self) -> Binding:
        return Binding(self.session)

    @functools.cached_property
    def _act(self) -> Callable[[], int]:
        return self._binding.bind(session.act)

    @functools.cached_property
    def _decide_entry(self) -> Callable[[], int]:
        return self._binding.bind(session.decide)

    @functools.cached_property
    def _update(self) -> Callable[[int, float, float], int]:
        return self._binding.bind(session.update, 0, 0.0, 0.0)

    @functools.cached_property
    def _direct_copy(self) -> tuple[tuple[int, ...] | None, Floats | None]:
        """The shape of a context that can be copied straight to the policy, and where to."""
        if not self.n_inputs:
            return self.observation_space.shape, None
        is_copied = not self.transform and self.sees == "context"
        return (self.context_dim,) if is_copied else None, self.session.x

    def _show(self, context: Any) -> bool:
        """Give the policy one context. For a batch, do nothing and return False."""
        shape, x = self._direct_copy
        if type(context) is _ARRAY and context.shape == shape:
            if x is None:
                return True
            if context.dtype.kind in "fiub":
                x[...] = context
                return True
        elif type(context) is list and (len(context),) == shape and type(context[0]) in _NUMBERS:
            return x is None or self._show(numeric_array(context))
        elif context is not None and type(context) is not int:
            context = encoded(context, self.encoder) if self.n_inputs else context
            if is_batch(context, self.observation_space):
                return False
        if self.n_inputs:
            rows = numeric_array(context)[None] if self.sees == "context" else [context]
            self.session.x[...] = self.inputs(rows)[0]
        return True

    def _restrict(self, mask: ArrayLike | None) -> None:
        self.session.mask[...] = True if mask is None else checked_mask(mask, (self.n_arms,))
        vars(self)["_masked"] = mask is not None  # quicker than __setattr__

    def _per_arm(self, context: Any, estimates: bool | None = None) -> Floats:
        """Each arm's score, or with `estimates` its point estimate, for one context or a batch."""
        with self._lock:
            if not self._show(context):
                return self._score_rows(context, estimates)
            self._restrict(None)
            if self._binding.call(session.score, estimates) < 0:
                raise bad_context(context)
            return self.session.out.copy()

    def _score_rows(self, contexts: Any, estimates: bool | None = None) -> Floats:
        table = np.empty((len(inputs := self.inputs(contexts)), self.n_arms))
        self.call(session.score_rows, inputs, estimates, table)
        return table

    def _best_arms(self, table: Floats, masks: Any) -> Ints:
        """The available arm with the highest score in each row. Nothing changes."""
        arms = np.empty(len(table), np.int64)
        with self._lock, rewinding(self.rng):
            self.call(session.best_rows, table, checked_masks(masks, *table.shape), arms)
        return arms

    def __setattr__(self, name: str, value: Any) -> None:
        if name in _SOURCES:
            for stale in vars(self).keys() & _CACHED:
                del vars(self)[stale]
        super().__setattr__(name, value)

    def __getstate__(self) -> dict[str, Any]:
        return {k: value for k, value in vars(self).items() if k not in (*_CACHED, "_lock")}
