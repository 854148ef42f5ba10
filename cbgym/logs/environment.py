"""`LoggedReplay-v0`: a log as a Gymnasium environment."""

from typing import Any

import gymnasium as gym
import numpy as np
from gymnasium.error import ResetNeeded
from gymnasium.vector import AutoresetMode, SyncVectorEnv

from cbgym.base.arguments import arm_index
from cbgym.base.arrays import Bools, Singles
from cbgym.envs.base import SharesArguments
from cbgym.logs.files import read_log
from cbgym.logs.log import Log
from cbgym.spaces import ContextSpace, kind_of


class LoggedReplay(SharesArguments, gym.Env[Any, Any]):
    """A log's rounds in a shuffled order, shuffled anew when they run out.

    The log knows one arm's reward r in each round. That arm pays r / p and the others 0, so every
    arm's mean is its true one, and any training loop learns the right thing. To learn from plain
    rewards, as in replay, use `info["logged_reward"]` in the rounds where `info["accepted"]` is 1.

    Args:
        log: A `Log`, or anything that `read_log` takes.
        **reading: Options for `read_log`.
    """

    def __init__(self, log: Any = None, render_mode: str | None = None, **reading: Any) -> None:
        if log is None:
            raise ValueError('give the log: gymnasium.make("LoggedReplay-v0", log="clicks.csv")')
        if render_mode is not None:
            raise ValueError("LoggedReplay-v0 has nothing to render")
        if not isinstance(log, Log):
            log = read_log(log, **reading)
        elif reading:
            raise ValueError(f"a log that is already read takes no {', '.join(reading)}")
        if log.slots is not None:
            raise ValueError(
                "this log holds lists; replay its first slots: log.as_single_rounds(log.slots == 0)"
            )
        self.log: Log = log
        self.metadata = {"render_modes": []}
        space = log.observation_space  # but without its reward range, which weighting stretches
        known = kind_of(space), getattr(space, "feature_map", None)
        self.observation_space = ContextSpace(space.low, space.high, len(space.low), *known)
        self.action_space = log.action_space
        shares = 1 if log.counts is None else log.counts / log.counts.mean()
        self._weights = shares / log.probabilities
        self._heaviest, self._worst = float(self._weights.max()), float(log.rewards.min())
        self._is_masked = not log.offers.are_complete
        self._unseen: list[int] = []
        self._row, self._open = -1, False

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Singles, dict[str, Any]]:
        """Show the next round or, given a seed, the first round of a new order."""
        super().reset(seed=seed)
        if seed is not None or not self._unseen:
            self._unseen = self.np_random.permutation(len(self.log)).tolist()
        self._row, self._open = self._unseen.pop(), True
        return self.log.contexts[self._row].copy(), {}

    def step(self, action: Any) -> tuple[Singles, float, bool, bool, dict[str, Any]]:
        """Play an arm. An unavailable one pays the worst reward, and is flagged in the info."""
        if not self._open:
            raise ResetNeeded("an episode is one round: call reset() before each step()")
        log, row = self.log, self._row
        arm, self._open = arm_index(action, log.n_arms), False
        weight = self._weights.item(row) if arm == log.actions.item(row) else 0.0
        info = {
            "matched": float(weight > 0),
            "accepted": float(self.np_random.random() * self._heaviest < weight),
            "logged_arm": float(log.actions.item(row)),
            "logged_reward": log.rewards.item(row),
            "probability": log.probabilities.item(row),
        }
        reward = weight * info["logged_reward"]
        if self._is_masked:
            info["unavailable"] = float(arm not in log.offers.arms_in(row))
            reward = self._worst if info["unavailable"] else reward
        return log.contexts[row].copy(), reward, True, False, info

    def action_masks(self) -> Bools:
        """Which arms are available in the current round."""
        if self._row < 0:
            raise ResetNeeded("there is no current round yet: call reset() first")
        mask = np.zeros(self.log.n_arms, bool)
        mask[self.log.offers.arms_in(self._row)] = True
        return mask


def make_vector(num_envs: int, **arguments: Any) -> SyncVectorEnv:
    """Copies that share one log and reset in the same step, so that every step is a round."""
    log = LoggedReplay(**arguments).log
    return SyncVectorEnv(
        [lambda: LoggedReplay(log)] * num_envs, autoreset_mode=AutoresetMode.SAME_STEP
    )
