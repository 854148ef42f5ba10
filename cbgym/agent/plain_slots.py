"""Filling a list from agents that are called through their Python methods."""

import math
from typing import Any, NamedTuple, Self

import numpy as np

from cbgym.agent.adapter import Adapter
from cbgym.base.arguments import arm_index
from cbgym.base.arrays import Bools, Floats, Ints


class PlainSession(NamedTuple):
    """Anyone's agent in one round, with the methods that `Slots` calls on a `Session`."""

    adapter: Adapter
    context: Any
    mask: Bools

    def has_good_context(self) -> bool:
        return True  # the agent checks its own contexts

    def choose(self) -> tuple[int, float]:
        return self._checked(self.adapter.act(self.context, self.mask.copy())), math.nan

    def decide(self) -> tuple[int, float]:
        arm, probability = self.adapter.decide(self.context, self.mask.copy())
        return self._checked(arm), probability

    def learn(self, arm: int, reward: float, probability: float) -> None:
        known = None if math.isnan(probability) else float(probability)
        self.adapter.update(self.context, int(arm), float(reward), known)

    def _checked(self, answer: Any) -> int:
        arm = arm_index(answer, len(self.mask))
        if not self.mask[arm] and self.adapter.takes_mask():
            raise ValueError(
                f"{type(self.adapter.agent).__name__} chose arm {arm}, which its mask rules out; "
                "in a list, the mask holds the arms that are left"
            )
        return arm


class AgentPerSlot:
    """Ranked bandits: each slot has its own agent, which learns from that slot's rewards.

    An agent that takes no mask may choose an arm that is not left. It then learns a reward of 0
    for that arm, and its slot shows a random one.
    """

    def __init__(self, agents: list[Any], n_arms: int, rng: np.random.Generator) -> None:
        self.agents, self._rng = agents, rng
        self._adapters = [Adapter(agent, n_arms) for agent in agents]
        self._last: tuple[list[int], list[float]] = [], []
        self._replaced: set[int] = set()  # slots of the last list

    def showing(self, context: Any, mask: Bools) -> Self:
        """Make this the current round."""
        self.session = PlainSession(self._adapters[0], context, mask)
        return self

    def choose(self, arms: Ints, probabilities: Floats) -> None:
        self._fill(arms, probabilities, self._adapters[0].needs_probability)

    def decide(self, arms: Ints, probabilities: Floats) -> None:
        if not self._adapters[0].takes_mask():
            name = type(self.agents[0]).__name__
            raise ValueError(f"true propensities of a list need a mask, and {name}.act takes none")
        self._fill(arms, probabilities, True)

    def learn(self, arms: Ints, rewards: Floats, probabilities: Floats) -> None:
        is_last = arms.tolist() == self._last[0]
        chances = self._last[1] if is_last and np.isnan(probabilities).all() else probabilities
        for slot, session in enumerate(self._sessions()):
            if not (math.isnan(rewards[slot]) or (is_last and slot in self._replaced)):
                session.learn(arms[slot], rewards[slot], chances[slot])

    def _fill(self, arms: Ints, probabilities: Floats, logged: bool) -> None:
        left, self._replaced = self.session.mask, set()
        for slot, session in enumerate(self._sessions()):
            if not left.any():
                arms[slot:], probabilities[slot:] = arms[0], 1.0
                break
            arm, probabilities[slot] = session.decide() if logged else session.choose()
            if not left[arm]:
                session.learn(arm, 0.0, probabilities[slot])
                arm = self._rng.choice(np.flatnonzero(left))
                self._replaced.add(slot)
            arms[slot], left[arm] = arm, False
        self._last = arms.tolist(), probabilities.tolist()

    def _sessions(self) -> list[PlainSession]:
        return [self.session._replace(adapter=adapter) for adapter in self._adapters]
