"""The small problem on which `check_agent` tries an agent, and the hand-written loop."""

from typing import Any, NamedTuple

import numpy as np

from cbgym.agent.adapter import Adapter
from cbgym.agent.agent import Agent
from cbgym.agent.names import AgentFactory
from cbgym.base.arguments import arm_index
from cbgym.envs.single import BanditEnv
from cbgym.envs.wrappers.regret import RegretTracker
from cbgym.problems.problem import Problem, Rounds
from cbgym.problems.stream import Stream

N_ARMS = 3


class ContractError(Exception):
    """A broken rule, in words for the agent's author."""


class Clicks(Problem):
    """Rewards of 0 or 1, which every agent takes, and four contexts or none."""

    n_arms, reward_range = N_ARMS, (0.0, 1.0)

    def __init__(self, context: bool = True, masked: bool = True) -> None:
        self.context_dim, self._masked = 2 * context, masked

    def draw(self, n: int, stream: Stream) -> Rounds:
        contexts = np.sign(stream.uniform(n, 2))
        means = 0.5 + contexts @ [[0.2, -0.2, 0.0], [0.1, 0.2, -0.3]]
        available = stream.rng("arms").random((n, N_ARMS)) < [0.8, 1, 0.8]
        return Rounds(
            means if self.context_dim else [0.3, 0.5, 0.7],
            contexts if self.context_dim else None,
            coins=stream.coins(n),
            available=available if self._masked else None,
        )


class Played(NamedTuple):
    arms: list[int]
    regrets: list[float]


def play(agent: Any, seed: int, rounds: int, context: bool = True) -> Played:
    """The hand-written loop. If `act` takes a mask, the available arms change."""
    adapter = Adapter(agent, N_ARMS)
    bare = BanditEnv(Clicks(context, adapter.takes_mask()))
    env, played = RegretTracker(bare), Played([], [])
    shown, _ = env.reset(seed=seed)
    for _ in range(rounds):
        mask, original = bare.action_masks(), shown.copy()
        arm, probability = adapter.choose(shown, mask.copy())
        _check_arm(arm, mask, strict=isinstance(agent, Agent))
        if not np.array_equal(shown, original):
            raise ContractError("act changed the context that it was given; work on a copy")
        _, reward, _, _, info = env.step(arm)
        adapter.update(shown, arm, reward, probability)
        if not np.array_equal(shown, original):
            raise ContractError("update changed the context that it was given; work on a copy")
        played.arms.append(int(arm))
        played.regrets.append(info["cumulative_regret"])
        shown, _ = env.reset()
    return played


def _check_arm(arm: Any, mask: Any, strict: bool) -> None:
    try:
        arm_index(arm, N_ARMS)
    except ValueError:
        raise ContractError(
            f"act must return an arm, an integer from 0 to 2, got {arm!r}"
        ) from None
    if strict and type(arm) is not int:
        raise ContractError(f"act must return a Python int, got {arm!r}")
    if not mask[arm]:
        raise ContractError(f"act chose arm {arm}, which the mask {mask.tolist()} rules out")


def build(factory: AgentFactory, seed: int = 0, rounds: int = 0, context: bool = True) -> Any:
    """An agent for the problem, after it has played this many rounds."""
    env = BanditEnv(Clicks(context))
    agent = factory(env.observation_space, env.action_space, seed=seed)
    if rounds:
        play(agent, 1, rounds, context)
    return agent
