"""Playing one agent, and keeping what it believed and did in every round."""

from typing import Any

import gymnasium as gym
import numpy as np

from cbgym.agent.loop_owner import LoopOwner
from cbgym.agent.names import AgentFactory, name_of
from cbgym.base.arrays import Floats
from cbgym.envs.base import base_of
from cbgym.envs.wrappers.benchmarks import Benchmark
from cbgym.experiments import admission
from cbgym.experiments.meter import Meter
from cbgym.experiments.play_envs import play_rounds
from cbgym.problems.block import Block
from cbgym.reports.beliefs import read_belief, read_values, uses_context
from cbgym.reports.lessons import Round, Story

_MAX_MAPS = 60


class _Watched(gym.Wrapper[Any, Any, Any, Any]):
    """Reads the agent's belief whenever a round starts, and listens to what is then played."""

    def __init__(self, env: Any, agent: Any, rounds: int, grid: Floats | None) -> None:
        super().__init__(env)
        self._agent, self._base, self._grid, self._length = agent, base_of(env), grid, rounds
        self._map_rounds = set(np.geomspace(1, rounds, _MAX_MAPS).round().astype(int) - 1)
        self._benchmark = Benchmark(None, self._base.problem)
        self._totals: Any = 0.0
        self._earned = 0.0
        self.story = Story([], {})
        self._base.listeners.append(self)

    def reset(self, **options: Any) -> Any:
        context, info = self.env.reset(**options)
        n_arms, turn = self._base.problem.n_arms, len(self.story.rounds)
        if turn < self._length:
            mask = self._base.action_masks()
            self._belief = read_belief(self._agent, context, n_arms, None if mask.all() else mask)
            if self._grid is not None and turn in self._map_rounds and uses_context(self._agent):
                self.story.maps[turn] = read_values(self._agent, self._grid, n_arms)[1]
        return context, info

    def restart(self) -> None:
        pass

    def record(self, block: Block, row: int, arm: Any, reward: Any) -> None:
        block = block.take(np.array([row]))
        self._totals = self._totals + self._benchmark.competitors(block)[0]
        self._earned += block.means[0, arm]
        regret = self._benchmark.best_total(self._totals) - self._earned
        shown = block.contexts[0], block.available[0], block.means[0]
        self.story.rounds.append(Round(*shown, self._belief, int(arm), float(reward), regret))


def record(
    env: gym.Env[Any, Any], factory: AgentFactory, rounds: int, seed: int, grid: Floats | None
) -> Story:
    """The run that `cbgym.run` plays under this seed. Maps show the agent's values on `grid`."""
    spaces, problem = (env.observation_space, env.action_space), base_of(env).problem
    trial = admission.trial_agent(factory, spaces)
    if isinstance(trial, LoopOwner):
        raise ValueError(f"{name_of(factory)} runs its own loop, so its rounds cannot be watched")
    admission.check_feedback(trial, problem, late=False, logged=False)
    admission.check_rewards(trial, problem)
    agent = factory(*spaces, seed=seed)
    watched = _Watched(env, agent, rounds, grid)
    meter = Meter(agent, {}, np.array([rounds]), lambda rounds: None)
    list(play_rounds(agent, watched, seed, rounds, False, meter))
    base_of(env).listeners.remove(watched)
    return watched.story
