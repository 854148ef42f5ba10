"""The compiled side of `IndexAgent`."""

import math
from typing import Any

from numpy.random import Generator

from cbgym.agent.arm_statistics import Totals
from cbgym.agent.policy import Policy
from cbgym.agent.reward_source import RewardSource
from cbgym.agent.rewards import AnyRewards, Rewards
from cbgym.base.arrays import Bools, Floats, Ints
from cbgym.engine.argmax import best_arm, share_best
from cbgym.engine.formulas import rescaled
from cbgym.engine.lazy_argmax import LazyArgmax
from cbgym.engine.state import Scratch, ScratchInts, compiled, signed, state, unsigned

CHUNK = 32


@state
class Indexes:
    """An agent's formula, applied to its arms."""

    model: Totals
    formula: Any
    remembered: float

    def time(self, t: int) -> float:
        return self.remembered if self.model.forgets() else float(t)

    def index(self, arm: int, t: int) -> float:
        if not self.model.counts[unsigned(arm)]:
            return math.inf
        return self.model.index(self.formula, unsigned(arm), self.time(t))

    def is_above(self, level: float, arm: int, t: int) -> bool:
        return self.model.is_above(self.formula, level, unsigned(arm), self.time(t))


@compiled
def add_reward(model: Totals, at: int, rewards: Rewards, arm: int, reward: float) -> bool:
    """Add an arm's reward to the model's entry `at`, and say whether the unit may have changed."""
    mean = model.mean_or(at, rewards.scale.mean())
    taken, unit_changed = rewards.take(unsigned(arm), reward, mean)
    model.add(at, taken)
    return unit_changed


@state
class IndexPolicy(Policy):
    model: Totals
    rewards: Rewards
    updates: Ints
    formula: Scratch  # a state with the agent's `index` method and the settings that it reads
    scaled: int  # a bit for each of the formula's fields that follows the rewards' unit
    argmax: LazyArgmax
    all_tried: ScratchInts

    def indexes(self) -> Indexes:
        formula = rescaled(self.formula, self.scaled, self.rewards.unit())
        return Indexes(self.model, formula, self.model.remembered())

    def scores(self, x: Floats, out: Floats) -> None:
        indexes = self.indexes()
        for arm in range(len(out)):
            out[arm] = indexes.index(arm, self.updates[0])

    def point_estimates(self, x: Floats, out: Floats) -> None:
        for arm in range(len(out)):
            out[arm] = self.rewards.original(self.model.point_estimate(arm))

    def find_untried(self, mask: Bools, out: Floats) -> bool:
        """Whether an available arm is untried. If so, `out` is highest at the untried arms."""
        if self.all_tried[0]:
            return False
        untried = available = False
        for arm in range(len(out)):
            out[arm] = is_untried = not self.model.counts[arm]
            untried, available = untried | is_untried, available | (is_untried & mask[arm])
        self.all_tried[0] = not (untried or self.model.forgets())
        return available

    def probabilities(self, x: Floats, mask: Bools, rng: Generator, out: Floats) -> None:
        if not self.find_untried(mask, out):
            self.argmax.fill(self.indexes(), self.updates[0], mask, out)
        share_best(out, mask, out)

    def choose(self, x: Floats, mask: Bools, rng: Generator, out: Floats) -> tuple[int, float]:
        if self.find_untried(mask, out):
            return best_arm(out, mask, rng)
        return self.argmax.choose(self.indexes(), self.updates[0], mask, rng, out)

    def learn(self, x: Floats, arm: int, reward: float, probability: float, rng: Generator) -> None:
        unit_changed = add_reward(self.model, unsigned(arm), self.rewards, arm, reward)
        self.updates[0] += 1
        self.argmax.forget(arm)
        if unit_changed:
            if self.rewards.restart_if_misled():
                self.model.restart()
                self.all_tried[0] = 0
            self.argmax.forget_all()

    def repeats(self, arm: int) -> bool:
        t, argmax = self.updates[0], self.argmax
        return argmax.rounds_with_bar(arm, t) > 0 and self.indexes().is_above(argmax.bar[0], arm, t)


@state
class MeanIndexPolicy(IndexPolicy):
    """For an index of the plain mean, which lets a streak be checked many rounds at a time."""

    rewards: AnyRewards
    sums: Scratch  # the leader's, before each round of a chunk and after the last
    coming: Scratch  # and its index

    def streak(self, x: Floats, arm: int, rng: Generator, source: RewardSource, rows: range) -> int:
        """Play a chunk as if the leader stays ahead, and keep the rounds until it does not.

        The index is taken at the first round's t. That is no higher, and ln t leaves the loop.
        """
        indexes, at, t, bar = self.indexes(), unsigned(arm), self.updates[0], self.argmax.bar[0]
        most = min(self.argmax.rounds_with_bar(arm, t), self.rewards.rounds_unmeasured(at))
        most = min(most, signed(len(rows)))
        if most <= 0 or not indexes.is_above(bar, arm, t):
            return 0
        (low, high), sums, coming = self.rewards.usual_range(), self.sums, self.coming
        count, total, played = self.model.counts[at], self.model.sums[at], 0
        kept = size = 2
        while kept == size:
            size = min(4 * size, CHUNK)
            kept, sums[0] = min(size, most - played), total
            for i in range(kept):
                reward, accepted = source.pay(unsigned(rows.start) + unsigned(played + i), arm)
                if not (accepted and low <= reward <= high):
                    kept = i
                    break
                total = sums[unsigned(i + 1)] = total + reward
            stays_ahead = True
            for i in range(size):
                index = indexes.formula.index(sums[i] / (count + i), count + i, float(t))
                coming[i] = index
                stays_ahead &= index > bar
            for i in range(0 if stays_ahead else kept):
                if not coming[i] > bar:
                    kept = i
                    break
            count, total, played = count + kept, sums[kept], played + kept
        self.model.counts[at], self.model.sums[at] = count, total
        self.updates[0] += played
        self.rewards.pass_over(at, played)
        return played
