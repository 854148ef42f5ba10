"""`Ranker`: any agent that chooses one arm, made to choose a list."""

import functools
import math
import os
import threading
from collections.abc import Callable
from typing import Any, cast

import gymnasium as gym
import numpy as np
from numpy.typing import ArrayLike

from cbgym.agent.adapter import Adapter
from cbgym.agent.archive import write_archive
from cbgym.agent.index_policy import IndexPolicy
from cbgym.agent.index_slots import index_slots
from cbgym.agent.inputs import bad_context, checked_mask, checked_masks, finite_reward, is_batch
from cbgym.agent.names import AgentFactory, find_agent
from cbgym.agent.packing import pack_agent
from cbgym.agent.plain_slots import AgentPerSlot, PlainSession
from cbgym.agent.policy import Greedy
from cbgym.agent.slots import DrawSlots, ScoreSlots, Slots
from cbgym.base.arguments import arm_list, positive
from cbgym.base.arrays import Bools, Floats, Ints
from cbgym.base.files import atomic
from cbgym.base.seeding import generator
from cbgym.engine.binding import Binding
from cbgym.engine.state import compiled
from cbgym.spaces import ListSpace

_ONE_ARM_METHODS = "fit", "predict", "probabilities", "distributions"


class Ranker:
    """Fills a list from the top: each slot gets the agent's choice among the arms that are left.

    The agent then learns from each slot that was seen, as from a round of its own. Any of cbgym's
    agents that is built from a list's action space becomes a `Ranker` by itself. Its settings and
    what it has learned are attributes of the ranker too.

    An agent whose `act` takes no mask, or that weights rewards by their probability, gets a copy
    for each slot: the ranked bandits of Radlinski, Kleinberg and Joachims (2008), "Learning
    Diverse Rankings with Multi-Armed Bandits".

    Args:
        agent: The name or the class of an agent that chooses one arm.
        **settings: Its settings.

    Attributes:
        agent: That agent; with a copy for each slot, the first slot's.

    >>> ranker = Ranker(gym.spaces.Box(0, 1), gym.spaces.MultiDiscrete([3, 3]), "ucb")
    >>> ranker.update(None, arms=[0, 1], rewards=[0, 1])
    >>> ranker.act(None), ranker.counts
    (array([2, 1]), array([1., 1., 0.]))
    """

    agent: Any
    action_space: ListSpace
    _zeros: Floats
    _per_slot: AgentPerSlot | None
    _lock: Any
    _session: Slots | None = None
    _binding: Binding
    _bound: dict[Any, Callable[..., Any]]

    def __init__(
        self,
        observation_space: gym.Space[Any],
        action_space: gym.Space[Any],
        agent: str | AgentFactory,
        *,
        seed: int | None = None,
        **settings: Any,
    ) -> None:
        space, factory = ListSpace.of(action_space), agent if callable(agent) else find_agent(agent)
        one_arm = gym.spaces.Discrete(space.n_arms)
        build = functools.partial(factory, observation_space, one_arm, **settings)
        first, per_slot = build(seed=seed), None
        if not (adapter := Adapter(first, space.n_arms)).takes_mask() or adapter.needs_probability:
            rng = generator(seed, "slots")
            others = [build(seed=int(each)) for each in rng.integers(2**31, size=space.n_slots - 1)]
            per_slot = AgentPerSlot([first, *others], space.n_arms, rng)
        vars(self).update(agent=first, observation_space=observation_space, action_space=space)
        vars(self).update(n_arms=space.n_arms, n_slots=space.n_slots, _per_slot=per_slot)
        vars(self).update(_zeros=np.zeros((space.n_arms, space.n_slots)), _lock=threading.RLock())

    def act(self, context: Any, mask: ArrayLike | None = None) -> Ints:
        """A list of different arms, among those that `mask` marks. A batch gives a row for each.

        If too few arms are available, the last slots repeat the first arm, and pay nothing.
        """
        return self._fill(_choose, context, mask)[0]

    def decide(self, context: Any, mask: ArrayLike | None = None) -> tuple[Ints, Floats]:
        """A list, and the probability of each of its arms given the slots before it, for a log."""
        return self._fill(_decide, context, mask)

    def update(self, context: Any, arms: Any, rewards: Any, probability: Any = None) -> None:
        """Learn from a list and its `info["rewards"]`, or from a batch of them."""
        n_lists = np.shape(arms)[:1] if np.ndim(arms) == 2 else ()
        if n_lists == (0,) and not np.size(rewards):
            return
        columns = self._checked(arms, rewards, probability, (*n_lists, self.n_slots))
        rounds: Any = [(context, *columns)]
        if n_lists:
            contexts = [None] * len(arms) if context is None else context
            if len(contexts) != len(arms):
                raise ValueError(f"the batch has {len(contexts)} contexts, and {len(arms)} lists")
            if hasattr(self.agent, "session"):
                inputs = self.agent.inputs(contexts)  # refuse a bad row before any is learned
            if self.is_compiled:
                self._call_on_rows(_learn_rows, inputs, *columns)
                return
            rounds = zip(contexts, *columns, strict=True)
        with self._lock:
            for shown, *row in rounds:
                if not self._call(_learn, shown, None, *row):
                    raise bad_context(shown)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the ranker to exactly this path, atomically. `cbgym.load_agent` resumes it."""
        if self._per_slot or not hasattr(self.agent, "session"):
            raise ValueError(f"a ranker over {type(self.agent).__name__} is saved with pickle")
        with self._lock, atomic(path) as file:
            header, arrays = pack_agent(self.agent)
            arrays |= {"examination": self.action_space.examination, "zeros": self._zeros}
            write_archive(file, header, arrays)

    @classmethod
    def from_call(cls, agent: type, given: tuple[Any, ...], named: dict[str, Any]) -> "Ranker":
        """The ranker for `agent(*given, **named)`, in which the action space is that of a list."""
        settings = dict(named)
        spaces = [
            *given[:2],
            *map(settings.pop, ("observation_space", "action_space")[len(given) :]),
        ]

        def build(*spaces: Any, seed: int | None) -> Any:
            return agent(*spaces, *given[2:], **settings | ({} if seed is None else {"seed": seed}))

        return cls(spaces[0], spaces[1], build, seed=settings.get("seed"))

    @classmethod
    def resume(cls, agent: Any, examination: Floats, zeros: Floats) -> "Ranker":
        """A saved ranker, around its loaded agent."""
        space = ListSpace(agent.n_arms, len(examination), examination)
        ranker = cls(agent.observation_space, space, lambda *spaces, seed: agent)
        ranker._zeros[...] = zeros
        return ranker

    @property
    def is_compiled(self) -> bool:
        """Whether a compiled loop plays exactly as calls to these methods would."""
        return not self._per_slot and getattr(self.agent, "is_compiled", False) is True

    def bind(self, loop: Callable[..., Any], *examples: Any) -> Callable[..., Any]:
        """`loop(slots, ...)`, marked `@compiled`, for this ranker and arguments like these."""
        self.session.session.mask.fill(True)
        vars(self.agent)["_masked"] = True  # the loop may leave a mask behind
        return self._binding.bind(loop, *examples)

    @property
    def session(self) -> Slots:
        """The compiled side of the ranker. A new setting of the agent makes a new one."""
        if self._is_stale():
            slots = self._slots(self.agent.session)
            vars(self).update(_session=slots, _binding=Binding(slots), _bound={})
        return cast(Slots, self._session)

    def _is_stale(self) -> bool:
        return self._session is None or self._session.session is not self.agent.session

    def _slots(self, session: Any) -> Slots:
        policy, fields = session.policy, (session, self.action_space.examination, self._zeros)
        rule = type(policy).probabilities  # a subclass may add exploration of its own
        if rule is IndexPolicy.probabilities:
            return index_slots(*fields)
        if hasattr(policy, "draw_scores"):
            return DrawSlots(*fields)
        return (ScoreSlots if rule is Greedy.probabilities else Slots)(*fields)

    def _fill(self, function: Callable[..., bool], context: Any, mask: Any) -> tuple[Ints, Floats]:
        if mask is not None and np.shape(mask)[-1:] == (self.n_arms * self.n_slots,):
            mask = np.asarray(mask)[..., : self.n_arms]  # an environment repeats it for each slot
        if context is not None and is_batch(context, self.observation_space):
            return self._fill_batch(function, context, mask)
        arms, probabilities = np.empty(self.n_slots, np.int64), np.empty(self.n_slots)
        with self._lock:
            if not self._call(function, context, mask, arms, probabilities):
                raise bad_context(context)
        return arms, probabilities

    def _fill_batch(self, function: Any, contexts: Any, masks: Any) -> tuple[Ints, Floats]:
        shape = len(contexts), self.n_slots
        arms, probabilities = np.empty(shape, np.int64), np.empty(shape)
        available = checked_masks(masks, len(contexts), self.n_arms)
        if self.is_compiled:
            inputs, logged = self.agent.inputs(contexts), function is _decide or None
            self._call_on_rows(_fill_rows, inputs, available, arms, probabilities, logged)
        else:
            for row, context in enumerate(contexts):
                mask = None if masks is None else available[row]
                arms[row], probabilities[row] = self._fill(function, context, mask)
        return arms, probabilities

    def _call_on_rows(self, loop: Callable[..., None], *arguments: Any) -> None:
        with self._lock:
            self.bind(loop, *arguments)(*arguments)

    def _call(self, function: Callable[..., bool], context: Any, mask: Any, *arrays: Any) -> bool:
        if self.is_compiled:
            if self._is_stale() or function not in self._bound:
                bound = self.bind(function, *arrays)
                self._bound[function] = bound
            if not self.agent._show(context):
                raise ValueError("a batch of contexts needs a list of arms for each")
            self.agent._restrict(mask)
            return bool(self._bound[function](*arrays))
        shape = (self.n_arms,)
        available = np.ones(shape, bool) if mask is None else checked_mask(mask, shape).copy()
        if self._per_slot:
            return function(self._per_slot.showing(context, available), *arrays)
        session: Any = PlainSession(self._adapter, context, available)
        return function(Slots(session, self.action_space.examination, self._zeros), *arrays)

    @functools.cached_property
    def _adapter(self) -> Adapter:
        return Adapter(self.agent, self.n_arms)

    def _checked(
        self, arms: Any, rewards: Any, probabilities: Any, shape: tuple[int, ...]
    ) -> tuple[Ints, Floats, Floats]:
        check = getattr(self.agent, "check_reward", finite_reward)
        arms, given = arm_list(arms, self.n_arms, shape), np.asarray(rewards)
        if given.shape != shape or given.dtype.kind not in "fiub":
            raise ValueError(
                f'a list needs a reward for each of its {self.n_slots} slots, as in info["rewards"]'
                f" from step(), got {rewards!r}"
            )
        for reward in set(given[given == given].tolist()):  # NaN marks a slot that was not seen
            check(reward)
        if probabilities is None:
            return arms, given.astype(np.float64), np.full(shape, math.nan)
        if (chances := np.asarray(probabilities)).shape != shape or chances.dtype.kind not in "fiu":
            raise ValueError(f"a list needs a probability for each slot, got {probabilities!r}")
        for end in chances.min(), chances.max():
            positive("probability", end, high=1)
        return arms, given.astype(np.float64), chances.astype(np.float64)

    def __getattr__(self, name: str) -> Any:
        if name in _ONE_ARM_METHODS:
            raise AttributeError(f"{name} is for single arms, so only ranker.agent has it")
        if name.startswith("_") or name == "agent":
            raise AttributeError(name)
        return getattr(self.agent, name)

    def __setattr__(self, name: str, value: Any) -> None:
        for agent in self._per_slot.agents if self._per_slot else [self.agent]:
            setattr(agent, name, value)

    def __getstate__(self) -> dict[str, Any]:
        made_again = "_session", "_binding", "_bound", "_lock"
        return {name: value for name, value in vars(self).items() if name not in made_again}

    def __setstate__(self, saved: dict[str, Any]) -> None:
        vars(self).update(saved, _lock=threading.RLock())

    def __repr__(self) -> str:
        return f"Ranker({self.agent!r}, n_slots={self.n_slots})"


@compiled
def _choose(slots: Slots, arms: Ints, probabilities: Floats) -> bool:
    is_good = slots.session.has_good_context()
    if is_good:
        slots.choose(arms, probabilities)
    return is_good


@compiled
def _decide(slots: Slots, arms: Ints, probabilities: Floats) -> bool:
    is_good = slots.session.has_good_context()
    if is_good:
        slots.decide(arms, probabilities)
    return is_good


@compiled
def _learn(slots: Slots, arms: Ints, rewards: Floats, probabilities: Floats) -> bool:
    is_good = slots.session.has_good_context()
    if is_good:
        slots.learn(arms, rewards, probabilities)
    return is_good


@compiled
def _fill_rows(
    slots: Slots, inputs: Floats, available: Bools, arms: Ints, chances: Floats, logged: bool | None
) -> None:
    for row in range(len(arms)):
        slots.session.show(inputs, row)
        slots.session.restrict(available, row)
        if logged is None:  # None, so that only one of the two calls is compiled
            slots.choose(arms[row], chances[row])
        else:
            slots.decide(arms[row], chances[row])


@compiled
def _learn_rows(slots: Slots, inputs: Floats, arms: Ints, rewards: Floats, chances: Floats) -> None:
    for row in range(len(arms)):
        slots.session.show(inputs, row)
        slots.learn(arms[row], rewards[row], chances[row])
