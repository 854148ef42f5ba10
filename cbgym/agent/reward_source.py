"""The environment's side of a compiled run."""

from cbgym.base.arrays import Floats, Ints
from cbgym.engine.state import compiled, state, unsigned
from cbgym.problems.block import payout

compiled(payout)


@state
class RewardSource:
    """Pays for arms from a block's tables, and records what was played."""

    means: Floats
    scale: Floats
    noise: Floats
    binary: bool
    low: float
    high: float
    arms: Ints
    rewards: Floats

    def pay(self, row: int, arm: int) -> tuple[float, bool]:
        """The reward, and whether it lies in the range that the agent accepts."""
        at = row, unsigned(arm)
        reward = payout(self.means[at], self.scale[at], self.noise[at], self.binary)
        self.arms[row], self.rewards[row] = arm, reward
        return reward, self.low <= reward <= self.high
