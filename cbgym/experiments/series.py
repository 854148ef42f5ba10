"""Playing one agent under many seeds, without paying for the set-up of each.

Setting up a run takes longer than a thousand rounds of UCB. So one agent is restarted for each
seed, and short runs are seeded, checked and added up in groups. The results are exactly those of
`Setting.play`.
"""

import functools
import math
from collections.abc import Callable, Iterator
from typing import Any, Self

import numpy as np
from gymnasium.envs.registration import EnvSpec

from cbgym.agent.names import AgentFactory
from cbgym.agent.restart import Restarter, restarter
from cbgym.base.arguments import imported
from cbgym.base.seed_batch import SeedBatch
from cbgym.base.seeding import first_draw
from cbgym.engine.binding import work_seconds
from cbgym.envs.base import base_of, with_plain_integers
from cbgym.envs.registry import registered
from cbgym.envs.tally import Tally
from cbgym.experiments.group_plan import FEW_SEEDS, GroupPlan
from cbgym.experiments.group_streams import GroupStream
from cbgym.experiments.groups import Way, draw_group
from cbgym.experiments.meter import Tick
from cbgym.experiments.play import runs_compiled
from cbgym.experiments.setting import Setting
from cbgym.problems.problem import Problem
from cbgym.results.curves import Curves

_HASHED_TOGETHER = 1024


def play_seeds(
    setting: Setting, factory: AgentFactory, seeds: list[int], tick: Tick
) -> Iterator[Curves]:
    """Yield the runs of these seeds in order, one or more at a time."""
    done, series, pace = 0, None, math.inf
    while done < len(seeds):
        if done == 1:  # the first run shows any mistake in the agent or the setting
            series = _Series.of(setting, factory, seeds, tick)
        began = work_seconds()
        curves = (series and series.play(done, pace)) or setting.play(factory, seeds[done], tick)
        done += len(curves.seeds)
        pace = min(pace, (work_seconds() - began) / len(curves.seeds))
        yield curves


class _Series:
    def __init__(self, setting: Setting, restart: Restarter, seeds: list[int], tick: Tick) -> None:
        self._setting, self._restart, self._seeds, self._tick = setting, restart, seeds, tick
        self._problem: Problem = base_of(setting.sample).problem
        self._facts = _facts(self._problem)
        self._first_draws: dict[int, int] = {}
        self._batch = SeedBatch([])
        may_group = (
            setting.plays_in_groups
            and restart.agent.sees == "context"
            and not (setting.log or setting.lateness or self._problem.click_rule)
        )
        numbers = setting.rounds * (3 + self._problem.context_dim + 3 * self._problem.n_arms)
        self._plan = GroupPlan(restart.agent.policy, seeds, 8 * numbers) if may_group else None

    @classmethod
    def of(
        cls, setting: Setting, factory: AgentFactory, seeds: list[int], tick: Tick
    ) -> Self | None:
        """None if each seed needs its own agent. A metric, for example, may keep or change it."""
        env, problem = setting.sample, base_of(setting.sample).problem
        if len(seeds) <= FEW_SEEDS or setting.metrics or not setting.may_loop(env):
            return None
        spaces = env.observation_space, env.action_space
        restart = restarter(factory, spaces)
        is_fit = restart and runs_compiled(restart.agent, problem)
        return cls(setting, restart, seeds, tick) if restart and is_fit else None

    def play(self, start: int, pace: float) -> Curves | None:
        """The next runs, if each takes about `pace` seconds. None if the agent cannot serve."""
        setting, plan = self._setting, self._plan
        if plan and (group := plan.next_group(len(self._seeds) - start, pace)):
            try:
                curves = setting.watch(functools.partial(self._play_group, plan, *group, start))
            except Exception:  # one at a time, the runs either work or give the exact error
                plan.give_up(group[0])
            else:
                self._tick(len(curves.seeds) * setting.rounds)
                return curves
        if setting.fresh_instances:
            return None
        seed = self._seeds[start]
        run = self._restart(seed), setting.sample, seed, self._tick
        return setting.watch(functools.partial(setting.play_agent, *run))

    def _play_group(self, plan: GroupPlan, way: Way, size: int, start: int) -> Curves:
        setting, seeds = self._setting, self._seeds[start : start + size]
        if seeds[-1] not in self._first_draws:
            self._hash_seeds(self._seeds[start : start + _HASHED_TOGETHER])
        n_arms = self._problem.n_arms
        tally = Tally(setting.checkpoints, n_arms, setting.benchmark, size, pooled=True)
        began = work_seconds()
        with self._batch.in_use():
            firsts = [self._first_draws[seed] for seed in seeds]
            stream = GroupStream(list(map(self._problem_for, seeds)), firsts, plan.shares_draws)
            blocks = draw_group(stream, setting.rounds)
            drawn = work_seconds()
            way(self._restart, seeds, blocks)
            plan.record(way, blocks, work_seconds() - drawn)
        for played in blocks:
            tally.add(*played)
        return setting.curves(seeds, tally, seconds=np.full(size, (work_seconds() - began) / size))

    def _hash_seeds(self, seeds: list[int]) -> None:
        with SeedBatch(seeds).in_use():
            self._first_draws = {seed: first_draw(seed) for seed in seeds}
        self._batch = SeedBatch([*seeds, *self._first_draws.values()])

    def _problem_for(self, seed: int) -> Problem:
        if not self._setting.fresh_instances:
            return self._problem
        problem = self._build_problem(instance_seed=seed)
        problem.check_sizes()
        if _facts(problem) != self._facts:
            raise ValueError("the instances need agents and checks of their own")
        return problem

    @functools.cached_property
    def _build_problem(self) -> Callable[..., Problem]:
        """What `gymnasium.make` would call, without the environment around it."""
        spec = self._setting.env
        if not (isinstance(spec, EnvSpec) and spec.id in registered()):
            raise ValueError("only its environment can make this problem")
        kwargs = with_plain_integers({**spec.kwargs, **self._setting.env_kwargs})
        source = kwargs.pop("problem")
        source = imported(source)
        return functools.partial(source, **kwargs)


def _facts(problem: Problem) -> tuple[Any, ...]:
    """What an agent is told about a problem, and what its rounds are checked against."""
    kind, psi = type(problem), problem.feature_map
    space = None if kind.observation_space is Problem.observation_space else problem
    features = psi and (psi.kind if psi.arm_features is None else psi)
    sizes = problem.n_arms, problem.context_dim, problem.context_range, problem.reward_range
    return kind, space, features, problem.context_kind, sizes
