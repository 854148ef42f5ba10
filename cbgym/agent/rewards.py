"""How an agent that ignores the context reads its rewards: as they are, or moved to 0 to 1."""

import math
from typing import Any

import numpy as np

from cbgym.agent.reward_scale import RewardScale, reward_scale
from cbgym.base.arguments import LARGEST, numbers
from cbgym.base.arrays import Floats
from cbgym.engine.state import state

Range = tuple[float, float]

# Rewards that stay in their stated range get the textbook rule. The exception is rewards that
# cover less than this share of it, from which that rule would learn almost nothing.
_MIN_COVER = 1 / 20


@state
class AnyRewards:
    """Rewards of any size. Only an outlier is changed.

    Measuring takes longer than a round of UCB. So once an arm has had 64 rewards, a falling share
    of its usual ones is measured: about 1,000 of the first 100,000.
    """

    scale: RewardScale
    plays: Floats  # how many of each arm's rewards were measured
    waits: Floats  # and how many more are passed over before the next
    squared_errors: Floats  # of each arm's predictions, summed
    noise: Floats

    def unit(self) -> float:
        """The width of the rewards' range, or if they have none, their noise.

        So it is 1 for both textbook cases: rewards from 0 to 1, and standard Gaussian noise.
        """
        is_noise = self.scale.adaptive and not self.scale.is_bounded()
        return float(self.noise[0]) if is_noise else self.scale.unit()

    def noise_bound(self) -> float:
        """The measured noise, or the most that rewards in their range can have: half its width."""
        return self.unit() / 2 if self.scale.adaptive and self.scale.is_bounded() else self.unit()

    def take(self, arm: int, reward: float, prediction: float) -> tuple[float, bool]:
        """The reward to learn from, and whether the unit may have changed."""
        low, high = self.usual_range()
        if self.rounds_unmeasured(arm) > 0 and low <= reward <= high:
            self.pass_over(arm, 1)
            return reward, False
        reward = self.scale.clip(reward)
        self.plays[arm] += 1
        self.waits[arm] = np.floor(self.plays[arm] * self.plays[arm] / 64**2)
        self.squared_errors[arm] += (reward - prediction) ** 2
        changed = self.scale.observe(reward, prediction)
        if changed:
            self.measure_noise()
        return reward, changed

    def rounds_unmeasured(self, arm: int) -> int:
        """For how many of this arm's rewards in the `usual_range` `take` will only `pass_over`."""
        return int(self.waits[arm]) if self.scale.adaptive else 2**62

    def usual_range(self) -> tuple[float, float]:
        return self.scale.inner_range() if self.scale.adaptive else (-math.inf, math.inf)

    def pass_over(self, arm: int, rounds: int) -> None:
        self.waits[arm] -= rounds * self.scale.adaptive

    def restart_if_misled(self) -> bool:
        """True if an outlier was taken unclipped. The agent must then forget its few rounds."""
        if not self.scale.was_misled():
            return False
        self.scale.drop_extremes()
        for arm in range(len(self.plays)):
            self.plays[arm] = self.waits[arm] = self.squared_errors[arm] = 0.0
        self.noise[0] = self.scale.noise()
        return True

    def measure_noise(self) -> None:
        """All arms count alike. Otherwise a quiet favourite would hide a noisy, unlucky arm."""
        total = tried = 0.0
        for arm in range(len(self.plays)):
            if self.scale.count() == 1:  # nothing could have predicted the first reward
                self.squared_errors[arm] = 0.0
            total += self.squared_errors[arm] / max(self.plays[arm], 1.0)
            tried += self.plays[arm] > 0
        self.noise[0] = max(math.sqrt(total / tried), self.scale.noise())

    def original(self, taken: Any) -> Any:
        """The reward that `take` turns into this."""
        return taken


@state
class BoundedRewards:
    """Rewards in a known range, which are moved to the range from 0 to 1."""

    scale: RewardScale
    low: float
    width: float

    def unit(self) -> float:
        return 1.0

    def take(self, arm: int, reward: float, prediction: float) -> tuple[float, bool]:
        return self.fraction(reward), False

    def restart_if_misled(self) -> bool:
        return False

    def fraction(self, reward: float) -> float:
        """Take in a reward, and give its place in the range."""
        place = (reward - self.low) / self.width
        self.scale.observe(place, place)
        return self.scale.fraction(place)

    def original(self, taken: Any) -> Any:
        return self.low + self.width * self.scale.at_fraction(taken)


Rewards = AnyRewards | BoundedRewards


def any_rewards(agent: Any, adaptive: bool) -> AnyRewards:
    """With `adaptive=False` nothing is measured or changed, and the unit is 1."""
    scale = reward_scale(agent.observation_space, adaptive, _MIN_COVER)
    plays, waits, squared_errors = np.zeros((3, agent.n_arms))
    return AnyRewards(scale, plays, waits, squared_errors, np.ones(1))


def bounded_rewards(agent: Any, otherwise: str) -> BoundedRewards:
    """Make `agent` refuse rewards outside its `reward_range`, and name an agent for those.

    A range of None becomes 0 to 1, or the space's if that is finite and reaches outside it. A
    range that was given is used as it is, however narrow the rewards are.
    """
    given = agent.reward_range
    if given is None:
        low, high = getattr(agent.observation_space, "reward_range", None) or (0, 1)
        outside = 0 < high - low < math.inf and (low < 0 or high > 1)
        given = (low, high) if outside else (0, 1)
    ends = numbers("reward_range", given).tolist()
    if len(ends) != 2 or not -LARGEST <= ends[0] < ends[1] <= LARGEST:
        raise ValueError(f"reward_range must be (low, high) with low < high, got {given}")
    scale = reward_scale(None, agent.reward_range is None, _MIN_COVER)
    agent.reward_range = ends[0], ends[1]
    agent.reward_hint = f"{otherwise} takes any rewards, or for bounded ones pass reward_range"
    return BoundedRewards(scale, ends[0], ends[1] - ends[0])
