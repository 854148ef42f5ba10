"""Playing one agent under many seeds, without paying for the set-up of each.

Setting up a run takes longer than a thousand rounds of UCB. So one agent is restarted for each
seed, and short runs are seeded, checked and added up in groups. The results are exactly those of
`Setting.play`.
"""

import functools
import math
import time
from collections.abc import Callable, Iterator
from typing import Any, Self

import numpy as np
from gymnasium.envs.registration import EnvSpec

from cbgym.agent.index_group import COLUMNS, can_group
from cbgym.agent.names import AgentFactory
from cbgym.agent.restart import Restarter, restarter
from cbgym.base.arguments import imported
from cbgym.base.seed_batch import SeedBatch
from cbgym.base.seeding import first_draw
from cbgym.engine.binding import is_interpreted
from cbgym.envs.base import base_of, with_plain_integers
from cbgym.envs.registry import registered
from cbgym.envs.tally import Tally
from cbgym.experiments.group_streams import GroupStream
from cbgym.experiments.groups import Way, draw_group, play_in_turn, play_side_by_side
from cbgym.experiments.meter import Tick
from cbgym.experiments.play import runs_compiled
from cbgym.experiments.setting import Setting
from cbgym.problems.problem import Problem
from cbgym.results.curves import Curves

_FEW_SEEDS = 4  # fewer are quicker one at a time
_MANY_SEEDS = 100  # fewer do not repay compiling another loop
_GROUP_SECONDS = 0.04
_GROUP_BYTES = 2**23  # of rounds. Larger groups wait for memory.
_HASHED_TOGETHER = 1024


def play_seeds(
    setting: Setting, factory: AgentFactory, seeds: list[int], tick: Tick
) -> Iterator[Curves]:
    """Yield the runs of these seeds in order, one or more at a time."""
    done, series, pace = 0, None, math.inf
    while done < len(seeds):
        if done == 1:  # the first run shows any mistake in the agent or the setting
            series = _Series.of(setting, factory, seeds, tick)
        began = time.perf_counter()
        curves = (series and series.play(done, pace)) or setting.play(factory, seeds[done], tick)
        done += len(curves.seeds)
        pace = min(pace, (time.perf_counter() - began) / len(curves.seeds))
        yield curves


class _Series:
    def __init__(self, setting: Setting, restart: Restarter, seeds: list[int], tick: Tick) -> None:
        self._setting, self._restart, self._seeds, self._tick = setting, restart, seeds, tick
        self._problem: Problem = base_of(setting.sample).problem
        self._may_group = (
            setting.plays_in_groups
            and restart.agent.sees == "context"
            and not (setting.log or setting.lateness or self._problem.click_rule)
        )
        dim = self._problem.context_dim
        run_bytes = 8 * setting.rounds * (3 + dim + (self._problem.n_arms if dim else 0))
        self._most = min(_GROUP_BYTES // run_bytes, _HASHED_TOGETHER // 4)
        self._facts = _facts(self._problem)
        self._first_draws: dict[int, int] = {}
        self._batch = SeedBatch([])
        # The seconds that a seed took in each group, by the way it was played.
        self._paces: dict[Way, list[float]] = {play_in_turn: []}
        self._has_many_seeds = (
            len(seeds) >= _MANY_SEEDS and max(seeds) < 2**64 and not is_interpreted()
        )
        if self._has_many_seeds and self._most >= COLUMNS and can_group(restart.agent.policy):
            self._most -= self._most % COLUMNS
            self._paces[play_side_by_side] = []

    @classmethod
    def of(
        cls, setting: Setting, factory: AgentFactory, seeds: list[int], tick: Tick
    ) -> Self | None:
        """None if each seed needs its own agent. A metric, for example, may keep or change it."""
        env, problem = setting.sample, base_of(setting.sample).problem
        if len(seeds) <= _FEW_SEEDS or setting.metrics or not setting.may_loop(env):
            return None
        spaces = env.observation_space, env.action_space
        restart = restarter(factory, spaces)
        is_fit = restart and runs_compiled(restart.agent, problem)
        return cls(setting, restart, seeds, tick) if restart and is_fit else None

    def play(self, start: int, pace: float) -> Curves | None:
        """The next runs, if each takes about `pace` seconds. None if the agent cannot serve."""
        setting, left, way = self._setting, len(self._seeds) - start, self._next_way()
        size = int(_GROUP_SECONDS / max(pace, 1e-6)) if way is play_in_turn else left
        size = min(size, left, self._most)
        if self._may_group and size >= _FEW_SEEDS:
            try:
                curves = setting.watch(functools.partial(self._play_group, way, start, size))
            except Exception:  # one at a time, the runs either work or give the exact error
                self._may_group = False
            else:
                self._tick(len(curves.seeds) * setting.rounds)
                return curves
        if setting.fresh_instances:
            return None
        seed = self._seeds[start]
        run = self._restart(seed), setting.sample, seed, self._tick
        return setting.watch(functools.partial(setting.play_agent, *run))

    def _play_group(self, way: Way, start: int, size: int) -> Curves:
        setting, seeds = self._setting, self._seeds[start : start + size]
        if seeds[-1] not in self._first_draws:
            self._hash_seeds(self._seeds[start : start + _HASHED_TOGETHER])
        n_arms = self._problem.n_arms
        tally = Tally(setting.checkpoints, n_arms, setting.benchmark, size, pooled=True)
        began = time.perf_counter()
        with self._batch.in_use():
            firsts = [self._first_draws[seed] for seed in seeds]
            stream = GroupStream(list(map(self._problem_for, seeds)), firsts, self._has_many_seeds)
            blocks = draw_group(stream, setting.rounds)
            if blocks[0][0].masked:
                way, self._paces = play_in_turn, {play_in_turn: []}
            drawn = time.perf_counter()
            way(self._restart, seeds, blocks)
            self._paces[way].append((time.perf_counter() - drawn) / size)
        for played in blocks:
            tally.add(*played)
        seconds = np.full(size, (time.perf_counter() - began) / size)
        return setting.curves(seeds, tally, seconds=seconds)

    def _next_way(self) -> Way:
        """Which is faster depends on the formula and the processor, so each way is timed."""
        paces = self._paces
        if paces[play_in_turn] and play_side_by_side in paces and len(paces[play_side_by_side]) < 2:
            return play_side_by_side  # twice, since the first time includes compiling
        return min(paces, key=lambda way: min(paces[way], default=0.0))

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
