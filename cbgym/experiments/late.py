"""The compiled loops for rewards that arrive late, in batches, or both.

They play as `BatchedFeedback(DelayedFeedback(env, delay), batch_size)` does. When a reward arrives
does not depend on the arm played, so Python plans that for each block.
"""

import collections
import math
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from cbgym.agent.click_source import ClickSource
from cbgym.agent.reward_source import RewardSource
from cbgym.agent.session import Session, update
from cbgym.agent.slots import Slots
from cbgym.base.arrays import Bools, Floats, Ints
from cbgym.base.seeding import generator
from cbgym.engine.state import compiled, unsigned
from cbgym.envs.wrappers.feedback import draw_delay

_PLACE, _END = range(2)
_BAD_CONTEXT = "a context or its features are too large, or not finite"


class Lateness(NamedTuple):
    """When rewards arrive."""

    delay: int | Callable[[np.random.Generator], float]
    batch_size: int


class Schedule:
    """Plans where each round of a run waits for its reward, and when that arrives."""

    def __init__(
        self, lateness: Lateness, agent: Any, n_slots: int, rounds: int, seed: int
    ) -> None:
        self._delay: Any = lateness.delay
        self._batch_size, self._rounds = min(int(lateness.batch_size), rounds + 1), rounds
        self._waiting = np.empty((1, agent.n_inputs + 3 * n_slots))
        self._weighted = bool(agent.weighted) or None
        self._played = self._passed = 0  # rounds; those whose arrivals have been learned from
        self._rng = generator(seed, "delays") if callable(self._delay) else None
        self._due: dict[int, list[int]] = collections.defaultdict(list)  # places, by round
        self._free: list[int] = []
        self._n_places = 1  # place 0 takes the rounds whose rewards never arrive

    def arguments(self, n: int) -> tuple[Any, ...]:
        """The first arguments of a loop, for the next n rounds."""
        plan, arrivals = self._drawn(n, self._rng) if self._rng else self._fixed(n)
        if self._n_places > len(self._waiting):
            size = 1 << (self._n_places - 1).bit_length()
            self._waiting = np.resize(self._waiting, (size, self._waiting.shape[1]))
        self._played += n
        return self._waiting, plan, arrivals, self._weighted

    def _fixed(self, n: int) -> tuple[Ints, Ints]:
        """Rewards arrive in order, so the rounds wait in a ring."""
        delay, size = min(int(self._delay), self._rounds), self._batch_size
        self._n_places = 1 << min(delay + size, self._rounds).bit_length()
        plan = np.arange(self._played, self._played + n + 1) * np.ones((2, 1), np.int64)
        arrived = np.maximum(plan[_END] // size * size - delay, 0)
        plan[_PLACE] &= self._n_places - 1
        plan[_END] = arrived - arrived[0]
        return plan, np.arange(arrived[0], arrived[-1]) & (self._n_places - 1)

    def _drawn(self, n: int, rng: np.random.Generator) -> tuple[Ints, Ints]:
        places, ends, arrivals, due, free = [], [0], list[int](), self._due, self._free
        for t in range(self._played, self._played + n):
            place = 0
            if t + (delay := draw_delay(self._delay, rng)) < self._rounds:
                place = free.pop() if free else self._n_places
                self._n_places += place == self._n_places
                due[t + math.ceil(delay)].append(place)
            while (t + 1) % self._batch_size == 0 and self._passed <= t:
                arrivals += (arrived := due.pop(self._passed, ()))
                free += arrived
                self._passed += 1
            places.append(place)
            ends.append(len(arrivals))
        return np.array([[*places, 0], ends]), np.array(arrivals, np.int64)


@compiled
def late_loop(
    session: Session,
    waiting: Floats,
    plan: Ints,
    arrivals: Ints,
    weighted: bool | None,
    inputs: NDArray[Any],
    means: Floats,
    scale: Floats,
    noise: Floats,
    available: Bools | None,
    binary: bool,
    arms: Ints,
    rewards: Floats,
    probabilities: None,
    start: int,
    stop: int,
) -> int:
    """Play rows `start` to `stop`, and return -1; or the row of a reward that is out of range.

    A row of `waiting` holds a round's context, arm, reward and probability. `plan` gives the place
    where each round waits, and the part of `arrivals` that lists the places learned from after it.
    """
    source = RewardSource(means, scale, noise, binary, session.low, session.high, arms, rewards)
    d = len(session.x)
    for row in range(max(start, 0), stop):
        session.show(inputs, row)
        if available is not None:
            session.restrict(available, row)
        if weighted is None:
            (arm, session.last[1]), probability = session.choose(), math.nan
        else:
            arm, probability = session.decide()
        session.last[0] = arm
        reward, accepted = source.pay(row, arm)
        if not accepted:
            return row
        place = unsigned(plan[_PLACE, row])
        _keep_context(session, waiting, place)
        waiting[place, d], waiting[place, d + 1], waiting[place, d + 2] = arm, reward, probability
        for i in range(plan[_END, row], plan[_END, row + 1]):
            place = unsigned(arrivals[unsigned(i)])
            session.show(waiting, place)
            arm, reward = int(waiting[place, d]), waiting[place, d + 1]
            if update(session, arm, reward, waiting[place, d + 2]) < 0:
                raise ValueError(_BAD_CONTEXT)
    return -1


@compiled
def late_list_loop(
    slots: Slots,
    waiting: Floats,
    plan: Ints,
    arrivals: Ints,
    weighted: None,
    inputs: NDArray[Any],
    means: Floats,
    coins: Floats,
    available: Bools | None,
    examination: Floats,
    stops: bool,
    chances: Floats,
    lists: Ints,
    rewards: Floats,
    probabilities: None,
    start: int,
    stop: int,
) -> int:
    """`late_loop` for lists, where each slot has an arm, a reward and a probability."""
    source, session = ClickSource(means, coins, examination, stops, lists, rewards), slots.session
    d, k = len(session.x), len(chances)
    for row in range(start, stop):
        session.show(inputs, row)
        if available is not None:
            session.restrict(available, row)
        slots.choose(lists[row], chances)
        source.pay(row)
        _keep_context(session, waiting, plan[_PLACE, row])
        kept = waiting[plan[_PLACE, row], d:]
        for slot in range(k):
            kept.view(np.int64)[slot] = lists[row, slot]
            kept[k + slot], kept[2 * k + slot] = rewards[row, slot], math.nan
        for i in range(plan[_END, row], plan[_END, row + 1]):
            session.show(waiting, arrivals[i])
            if not session.has_good_context():
                raise ValueError(_BAD_CONTEXT)
            kept = waiting[arrivals[i], d:]
            slots.learn(kept[:k].view(np.int64), kept[k : 2 * k], kept[2 * k :])
    return -1


@compiled
def _keep_context(session: Session, waiting: Floats, place: int) -> None:
    for i in range(len(session.x)):
        waiting[place, i] = session.x[i]
