"""UCB that forgets, for arms whose means change."""

import numpy as np

from cbgym.agent.arm_statistics import Totals
from cbgym.agent.settings import Count, NonNegative, PositiveFraction, scaled
from cbgym.base.arguments import require_memory
from cbgym.base.arrays import Floats, Ints
from cbgym.engine.state import state

from .ucb import UCB


class SlidingWindowUCB(UCB):
    """Plays the highest mean + alpha·sqrt(2 ln t / n), counting only the last `window` updates.

    This is SW-UCB of Garivier and Moulines (2011), "On Upper-Confidence Bound Policies for
    Switching Bandit Problems". An arm with no update in the window comes first. It ignores the
    context. A round costs O(K).

    Args:
        window: With B changes in T rounds, the paper takes 2·sqrt(T·ln T / B).
        alpha: Scales the bonus. For rewards from 0 to 1, the paper's ξ is 2·alpha². By
            default it follows the size of the rewards.

    >>> from gymnasium.spaces import Box, Discrete
    >>> agent = SlidingWindowUCB(Box(0, 1), Discrete(2), window=2, alpha=0)
    >>> for arm, reward in [(0, 1), (1, 1), (1, 0)]:
    ...     agent.update(None, arm, reward)
    >>> agent.scores(None)
    array([inf, 0.5])
    """

    alpha: NonNegative = scaled(0.5)
    window: Count = 1000

    def build_statistics(self) -> Totals:
        require_memory(16 * self.window, f"a window of {self.window:,} rounds", "shorten it")
        counts, sums = np.zeros((2, self.n_arms))
        arms, rewards = np.full(self.window, -1), np.zeros(self.window)
        return Window(counts, sums, arms, rewards, cursor=np.zeros(1, np.int64))


class DiscountedUCB(UCB):
    """Plays the highest mean + alpha·sqrt(2 ln t / n), where each update fades the earlier ones.

    An update weighs `discount` to the power of its age, in the mean, in n and in t. This is D-UCB
    of Garivier and Moulines (2011), "On Upper-Confidence Bound Policies for Switching Bandit
    Problems". Untried arms come first. It ignores the context. A round costs O(K).

    Args:
        discount: With B changes in T rounds, the paper takes 1 - sqrt(B / T) / 4.
        alpha: Scales the bonus. For rewards from 0 to 1, the paper's ξ is alpha² / 2. By
            default it follows the size of the rewards.

    >>> from gymnasium.spaces import Box, Discrete
    >>> agent = DiscountedUCB(Box(0, 1), Discrete(1), discount=0.25, alpha=0)
    >>> agent.update(None, arm=0, reward=0)
    >>> agent.update(None, arm=0, reward=1)
    >>> agent.scores(None)
    array([0.8])
    """

    alpha: NonNegative = scaled(0.5)
    discount: PositiveFraction = 0.999

    def build_statistics(self) -> Totals:
        return Discounted(np.zeros(self.n_arms), np.zeros(self.n_arms), self.discount)


@state
class Forgetting(Totals):
    def forgets(self) -> bool:
        return True

    def remembered(self) -> float:
        t = 0.0
        for count in self.counts:
            t += count
        return max(t, 1.0)


@state
class Window(Forgetting):
    arms: Ints  # a ring of the last updates; -1 where it is not yet full
    rewards: Floats
    cursor: Ints

    def add(self, arm: int, reward: float) -> None:
        slot = self.cursor[0]
        if self.arms[slot] >= 0:
            self.counts[self.arms[slot]] -= 1
            self.sums[self.arms[slot]] -= self.rewards[slot]
        self.counts[arm] += 1
        self.sums[arm] += reward
        self.arms[slot], self.rewards[slot] = arm, reward
        self.cursor[0] = slot + 1 if slot + 1 < len(self.arms) else 0
        if self.cursor[0] == 0:  # subtracting leaves rounding errors, so recompute the sums
            for each in range(len(self.sums)):
                self.sums[each] = 0.0
            for i in range(len(self.arms)):
                self.sums[self.arms[i]] += self.rewards[i]

    def restart(self) -> None:
        self.counts.fill(0.0)
        self.sums.fill(0.0)
        self.arms.fill(-1)
        self.cursor.fill(0)

    def is_valid(self) -> bool:
        return bool(self.cursor.max() < self.arms.shape[-1] and self.counts.min() >= 0)


@state
class Discounted(Forgetting):
    discount: float

    def add(self, arm: int, reward: float) -> None:
        for each in range(len(self.counts)):
            kept = self.discount if self.counts[each] > 1e-200 else 0.0  # before it underflows
            self.counts[each] *= kept
            self.sums[each] *= kept
        self.counts[arm] += 1
        self.sums[arm] += reward
