"""Wrappers that track regret from the hidden means."""

import operator
from collections.abc import Callable
from typing import Any, SupportsFloat

import gymnasium as gym
import numpy as np
from gymnasium.utils import RecordConstructorArgs
from gymnasium.vector import VectorEnv, VectorWrapper

from cbgym.base.arrays import Bools, Ints
from cbgym.envs.base import base_of, bases_of
from cbgym.envs.mistakes import SEED_ONCE
from cbgym.envs.wrappers.ledger import Ledger
from cbgym.problems.advice import Policies


class _Regrets:
    """The measures of a run: each a number, or an array with an entry per copy."""

    _ledgers: list[Ledger]

    @property
    def rounds(self) -> int:
        """The number of rounds played since the last seeded reset."""
        return self._ledgers[0].rounds

    @property
    def cumulative_regret(self) -> Any:
        """Expected regret against the best arm, or the best list, of each round."""
        return self._read(lambda ledger: ledger.cumulative_regret + 0.0)

    @property
    def fixed_arm_regret(self) -> Any:
        """Expected regret against the best fixed arm in hindsight. It may be negative."""
        return self._total("regret", "fixed-arm")

    @property
    def policy_regret(self) -> Any:
        """Expected regret against the best of `policies`, or the best expert, in hindsight."""
        return self._total("regret", "policy")

    @property
    def realised_regret(self) -> Any:
        """`cumulative_regret`, with the rewards received in place of their means."""
        return self.cumulative_regret - self._total("luck")

    @property
    def realised_fixed_arm_regret(self) -> Any:
        """`fixed_arm_regret`, with the rewards received in place of their means."""
        return self.fixed_arm_regret - self._total("luck")

    @property
    def realised_policy_regret(self) -> Any:
        """`policy_regret`, with the rewards received in place of their means."""
        return self.policy_regret - self._total("luck")

    @property
    def pulls(self) -> Ints:
        """How often each arm was played."""
        return np.asarray(self._total("pulls"))

    @property
    def optimal_share(self) -> Any:
        """The share of rounds in which a best arm was played."""
        return self._total("optimal") / max(1, self.rounds)

    def _total(self, *names: str) -> Any:
        return self._read(lambda ledger: ledger.total(*names))

    def _read(self, measure: Callable[[Ledger], Any]) -> Any:
        if self._ledgers[0].watcher.repeats_one_round:
            raise ValueError(SEED_ONCE)
        return measure(self._ledgers[0])


class RegretTracker(_Regrets, gym.Wrapper[Any, Any, Any, Any], RecordConstructorArgs):
    """Totals regret across the one-step episodes, and adds it to each step's info.

    The info gains `regret` and `cumulative_regret`, against the best arm of each round. Regret is
    that of the arm the base environment really played, whatever wrappers lie between. A seeded
    reset starts the totals again. Given a vector environment, this is a `VectorRegretTracker`.

    Args:
        env: A cbgym environment, wrapped or not.
        policies: For `policy_regret`: functions from a context to an arm or to a distribution.

    >>> env = RegretTracker(gym.make("BernoulliBandit-v0", means=[0.25, 0.75]))
    >>> _ = env.reset(seed=0)
    >>> env.step(0)[4]
    {'regret': 0.5, 'cumulative_regret': 0.5}
    """

    def __new__(cls, env: Any = None, *arguments: Any, **keywords: Any) -> Any:
        if isinstance(env, VectorEnv):
            return VectorRegretTracker(env, *arguments, **keywords)
        return super().__new__(cls)

    def __init__(self, env: gym.Env[Any, Any], policies: Policies | None = None) -> None:
        RecordConstructorArgs.__init__(self, policies=policies, _disable_deepcopy=True)
        gym.Wrapper.__init__(self, env)
        self._ledger = Ledger(base_of(env), policies)
        self._ledgers = [self._ledger]

    def step(self, action: Any) -> tuple[Any, SupportsFloat, bool, bool, dict[str, Any]]:
        ledger = self._ledger
        ledger.regret = 0.0  # under an autoreset wrapper, a step may play no round
        result = self.env.step(action)
        result[4]["regret"] = ledger.regret
        result[4]["cumulative_regret"] = ledger.cumulative_regret
        return result

    def action_masks(self) -> Any:
        """Which arms are available in the current round."""
        return self.env.get_wrapper_attr("action_masks")()


class VectorRegretTracker(_Regrets, VectorWrapper):
    """`RegretTracker` for `gymnasium.make_vec`. Its keys go in the info and in `final_info`."""

    def __init__(self, env: VectorEnv[Any, Any, Any], policies: Policies | None = None) -> None:
        super().__init__(env)
        self._ledgers = [Ledger(base, policies) for base in bases_of(env)]
        self._is_native = base_of(env) is env.unwrapped  # type: ignore[comparison-overlap]

    def step(self, actions: Any) -> tuple[Any, Any, Any, Any, Any]:
        for ledger in self._ledgers:
            ledger.regret = ledger.regret * 0.0  # a step that only resets plays no round
        result = self.env.step(actions)
        infos: Any = result[4]
        for key in ("regret", "cumulative_regret"):
            values = self._read(operator.attrgetter(key))
            if isinstance(infos, list):  # from DictInfoToList
                for info, value in zip(infos, values, strict=True):
                    info[key] = info.get("final_info", info)[key] = value
                continue
            for info in (infos, infos.get("final_info", infos)):
                info[key], info[f"_{key}"] = values.copy(), np.ones(self.num_envs, bool)
        return result

    def action_masks(self) -> Any:
        """Which arms are available in each copy's current round."""
        return vector_masks(self)

    def _read(self, measure: Callable[[Ledger], Any]) -> Any:
        values = [measure(ledger) for ledger in self._ledgers]
        return values[0] if self._is_native else np.array(values)


def vector_masks(envs: VectorEnv[Any, Any, Any]) -> Bools:
    """The available arms in the current round of each copy, shaped (copies, arms)."""
    base: Any = envs.unwrapped
    return np.asarray(base.call("action_masks") if hasattr(base, "call") else base.action_masks())
