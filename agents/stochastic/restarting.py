"""The base of rules that test for a change in the means, and start again after one."""

import math
from typing import Any

import numpy as np

from cbgym.agent.arm_statistics import Totals
from cbgym.agent.learned import learned
from cbgym.agent.settings import Probability
from cbgym.base.arrays import Floats
from cbgym.engine.state import state

from .bounded_index import BoundedIndexAgent

_NOW, _RESTARTED, _RESTARTS, _LONGEST_WAIT = range(4)


class RestartingAgent(BoundedIndexAgent):
    """Its statistics are a `Restarting`."""

    exploration: Probability | None = None

    def restarting_fields(self) -> tuple[Floats, Floats, Floats, Floats, float]:
        counts, sums, last_played = np.zeros((3, self.n_arms))
        share = math.nan if self.exploration is None else self.exploration
        return counts, sums, last_played, np.zeros(4), share

    @learned
    def restarts(self) -> int:
        """How many changes it has detected."""
        model: Any = self.policy.model
        return int(model.clock[_RESTARTS])


@state
class Restarting(Totals):
    """The rewards since the last change. Write `has_changed`.

    A change in an arm that is never played cannot be seen. So an arm that has waited for
    K / exploration rounds comes first.
    """

    last_played: Floats
    clock: Floats
    exploration: float  # NaN for the default schedule

    def has_changed(self, arm: int, reward: float, t: float) -> bool:
        """Take in an arm's reward, which `counts` and `sums` already hold, and test the arm."""
        raise NotImplementedError

    def add(self, arm: int, reward: float) -> None:
        clock, n_arms = self.clock, len(self.counts)
        t = clock[_NOW] = self.last_played[arm] = clock[_NOW] + 1
        self.counts[arm] += 1
        self.sums[arm] += reward
        if self.has_changed(arm, reward, t):
            clock[_RESTARTED], clock[_RESTARTS] = t, clock[_RESTARTS] + 1
            for each in range(n_arms):
                self.counts[each] = self.sums[each] = 0.0
        share = self.exploration
        if math.isnan(share):
            share = min(math.sqrt((clock[_RESTARTS] + 1) * math.log(t + 1) / t), 1.0) / 10
        clock[_LONGEST_WAIT] = n_arms / share if share else math.inf

    def index(self, formula: Any, arm: int, t: float) -> float:
        if self.clock[_NOW] - self.last_played[arm] >= self.clock[_LONGEST_WAIT]:
            return math.inf
        return float(formula.index(self.mean(arm), self.counts[arm], t))

    def forgets(self) -> bool:
        return True

    def remembered(self) -> float:
        return float(max(self.clock[_NOW] - self.clock[_RESTARTED], 1.0))
