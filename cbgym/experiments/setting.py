"""All that the runs of an experiment share, and how one run is played in it."""

import dataclasses
import functools
import inspect
import warnings
from collections.abc import Callable, Mapping
from typing import Any, ClassVar

import gymnasium as gym
import numpy as np
from gymnasium.envs.registration import EnvSpec
from gymnasium.vector import VectorEnv

from cbgym.agent import jit
from cbgym.agent.loop_owner import LoopOwner
from cbgym.agent.names import AgentFactory, name_of
from cbgym.base.arguments import flag, imported, whole
from cbgym.base.arrays import Ints
from cbgym.envs.base import LIST_ARGUMENTS, base_of
from cbgym.envs.single import BanditEnv
from cbgym.envs.tally import Tally
from cbgym.envs.wrappers.benchmarks import Benchmark
from cbgym.envs.wrappers.feedback import BatchedFeedback, DelayedFeedback, feedback_holder
from cbgym.envs.wrappers.regret import RegretTracker
from cbgym.experiments import admission, wrapped
from cbgym.experiments.late import Lateness
from cbgym.experiments.meter import Meter, Metrics, Tick, check_metrics
from cbgym.experiments.play import (
    play_blocks,
    play_compiled,
    runs_compiled,
)
from cbgym.experiments.play_envs import play_envs
from cbgym.experiments.run_log import Columns, columns_of, log_of
from cbgym.problems.advice import Policies
from cbgym.results.curves import Curves

Env = Any
"""A Gymnasium environment, or a vector environment."""

_INSTANCES_TRIED = 30  # a problem may have as few as two


@dataclasses.dataclass(frozen=True, eq=False)
class Setting:
    """An environment, a horizon and a way to measure. `cbgym.run` documents the fields."""

    env: EnvSpec | Callable[..., Env]
    checkpoints: Ints
    env_kwargs: Mapping[str, Any] = dataclasses.field(default_factory=dict)
    regret: str | None = None
    realised: bool = False
    policies: Policies | None = None
    fresh_instances: bool = False
    delay: int | Callable[[np.random.Generator], float] = 0
    batch_size: int = 1
    n_envs: int | None = None
    metrics: Metrics = dataclasses.field(default_factory=dict)
    log: bool = False
    plays_in_groups: ClassVar[bool] = True  # False where a subclass has its own `play_agent`

    def __post_init__(self) -> None:
        for name in ("realised", "fresh_instances", "log"):
            flag(name, getattr(self, name))
        check_metrics(self.metrics)
        whole("batch_size", self.batch_size)
        if not callable(self.delay):
            whole("delay", self.delay, low=0)
        if taken := {"id", "max_episode_steps"} & set(self.env_kwargs):  # `make`'s own
            raise ValueError(f"{min(taken)} is not a parameter of a one-step environment")
        if self.fresh_instances and "instance_seed" in self.env_kwargs:
            raise ValueError("fresh_instances sets instance_seed for each seed; leave one out")
        if self.n_envs is not None and whole("n_envs", self.n_envs) and callable(self.env):
            raise ValueError("n_envs needs an id; a function can make a vector environment itself")

    @property
    def rounds(self) -> int:
        return int(self.checkpoints[-1])

    @functools.cached_property
    def sample(self) -> Env:
        """One environment, never played. If it is bare, runs may share its problem."""
        if self.fresh_instances:
            if not takes_argument(self.env, "instance_seed"):
                name = self.env.id if isinstance(self.env, EnvSpec) else name_of(self.env)
                raise admission.no_instances(f"{name} is one fixed problem, with no instance_seed")
            seeds = range(_INSTANCES_TRIED)
            admission.check_instances(base_of(self.build(seed)).problem for seed in seeds)
        return self.build(0)

    @functools.cached_property
    def benchmark(self) -> Benchmark:
        return Benchmark(self.regret, base_of(self.sample).problem, self.policies)

    def check(self, factory: AgentFactory) -> bool:
        """Refuse an agent that cannot play here, before any run; say whether it runs compiled."""
        env, problem = self.sample, base_of(self.sample).problem
        agent = admission.trial_agent(self._with_ranker(factory), self._spaces(env))
        if isinstance(env, VectorEnv):
            if self.log or self.lateness:
                raise ValueError("log, delay and batch_size need a single environment")
            if _needs_env(agent):
                raise ValueError(f"{type(agent).__name__} needs a single environment")
        elif self.log or not isinstance(agent, LoopOwner):
            late = feedback_holder(env) is not None or self.lateness is not None
            admission.check_feedback(agent, problem, late, self.log)
        if _is_bare(env):
            admission.check_rewards(agent, problem)
        looped = self._for_loops(agent, env)
        return self.may_loop(env) and runs_compiled(looped, problem)

    def warn_of_lost_facts(self) -> None:
        """Say what agents are no longer told, because a wrapper changes the observations."""
        if lost := wrapped.lost_facts(base_of(self.sample).problem, self._spaces(self.sample)[0]):
            warnings.warn(
                f"A wrapper changes the observations, so agents are no longer told "
                f"{' or '.join(lost)}. They may learn more slowly. If this is still true, give the "
                "wrapper a cbgym.ContextSpace that says so.",
                stacklevel=3,
            )

    def play(self, factory: AgentFactory, seed: int, tick: Tick = lambda rounds: None) -> Curves:
        """One run, exactly as the hand-written loop with this seed."""
        env = self.build(seed) if self.fresh_instances else self.sample
        return self.play_agent(
            self._with_ranker(factory)(*self._spaces(env), seed=seed), env, seed, tick
        )

    def play_agent(self, agent: Any, env: Env, seed: int, tick: Tick) -> Curves:
        """`play`, with the agent and the environment already built for this seed."""
        problem = base_of(env).problem
        benchmark = Benchmark(self.benchmark.name, problem, self.policies)
        tally = Tally(self.checkpoints, problem.n_arms, benchmark)
        looped: Any = self._for_loops(agent, env) if self.may_loop(env) else None
        compiled = runs_compiled(looped, problem)
        meter = Meter(agent, self.metrics, self.checkpoints, tick)
        columns: list[Columns] = []
        needs_env = self.log or self.lateness or problem.click_rule or _needs_env(agent)
        if compiled or (self.may_loop(env) and not needs_env):
            meter.env = BanditEnv(problem) if self.metrics else None
            if compiled:
                options = self.rounds, self.log, self.lateness
                blocks = play_compiled(looped, problem, seed, *options, meter)
            else:
                blocks = play_blocks(agent, problem, seed, self.rounds, meter)
            for played in blocks:
                tally.add(*played[:3])
                columns += [columns_of(played)] if self.log else []
        else:
            build = functools.partial(self._build_for_play, env, seed, meter)
            columns = [play_envs(agent, build, seed, self.rounds, self.log, tally, meter)]
        seconds = np.array([meter.finish()])
        jit.write_back(agent)
        logs = [log_of(columns, *self._spaces(env))] if self.log else []
        return self.curves([seed], tally, logs=logs, seconds=seconds, metrics=meter.values)

    def curves(self, seeds: list[int], tally: Tally, **others: Any) -> Curves:
        """The runs of a tally that has a copy for each seed."""
        regret = tally.regret - tally.luck if self.realised else tally.regret
        return Curves(seeds, regret, tally.reward, tally.optimal, tally.pulls.sum(axis=0), **others)

    def watch(self, play: Callable[[], Curves]) -> Curves:
        """Call `play`. A study notes here which files the runs open."""
        return play()

    def _build_for_play(self, like: Env, seed: int, meter: Meter) -> Env:
        """A new environment, with any delay and batches. Metrics read the first one made."""
        env: Env = BanditEnv(base_of(like).problem) if self.may_loop(like) else self.build(seed)
        meter.env = meter.env or env
        env = DelayedFeedback(env, self.delay) if self.delay != 0 else env
        return BatchedFeedback(env, self.batch_size) if self.batch_size != 1 else env

    def _with_ranker(self, factory: AgentFactory) -> AgentFactory:
        """Where an action is a list, an agent that chooses one arm plays inside a `Ranker`."""
        spaces = self._spaces(self.sample)
        if not spaces[1].shape:
            return factory
        if self._last_ranker[0] is not factory:
            context = self.build(0).reset(seed=0)[0]
            context = context[0] if isinstance(self.sample, VectorEnv) else context
            self._last_ranker[:] = factory, admission.for_lists(factory, spaces, context)
        return self._last_ranker[1]  # type: ignore[no-any-return]

    @functools.cached_property
    def _last_ranker(self) -> list[Any]:
        """The latest factory, and the same inside a `Ranker`."""
        return [None, None]

    def _for_loops(self, agent: Any, env: Env) -> Any:
        return agent if self.log else jit.for_loops(agent, *self._spaces(env))

    def _spaces(self, env: Env) -> tuple[gym.Space[Any], gym.Space[Any]]:
        """What an agent is built from."""
        if isinstance(env, VectorEnv):
            return env.single_observation_space, env.single_action_space
        return wrapped.true_space(env, self._changes), env.action_space

    @functools.cached_property
    def _changes(self) -> wrapped.Changes:
        spare = wrapped.users_wrapper(self.sample) and wrapped.users_wrapper(self.build(0))
        return wrapped.find_changes(spare) if spare else wrapped.Changes()

    @property
    def lateness(self) -> Lateness | None:
        """None if each reward arrives at once."""
        on_time = self.delay == 0 and self.batch_size == 1
        return None if on_time else Lateness(self.delay, self.batch_size)

    def may_loop(self, env: Env) -> bool:
        """Whether runs may loop over its problem, in place of an environment of their own."""
        if self.metrics and isinstance(env, gym.Wrapper):  # they may read the wrapper
            return False
        return _is_bare(env) and not base_of(env).problem.adaptive  # an adversary may remember

    def build(self, seed: int) -> Env:
        """A new environment for this seed."""
        kwargs = {**self.env_kwargs, **({"instance_seed": seed} if self.fresh_instances else {})}
        if not isinstance(self.env, EnvSpec):
            env = self.env(**kwargs)
        elif self.n_envs is None:
            env = gym.make(self.env, **kwargs)
        else:
            env = gym.make_vec(self.env, self.n_envs, **kwargs)
        if not isinstance(env, gym.Env | VectorEnv):
            raise ValueError(f"env must make an environment, as gymnasium.make does: {env!r}")
        return env


def takes_argument(env: EnvSpec | Callable[..., Env], name: str, by_name: bool = False) -> bool:
    """Whether an environment takes this argument. With `by_name`, `**kwargs` does not count."""
    if isinstance(env, EnvSpec) and "problem" in env.kwargs and name in LIST_ARGUMENTS:
        return True
    maker = env.kwargs.get("problem", env.entry_point) if isinstance(env, EnvSpec) else env
    maker = imported(maker)
    parameters = inspect.signature(maker).parameters.values() if callable(maker) else ()
    return any(p.name == name or (p.kind is p.VAR_KEYWORD and not by_name) for p in parameters)


def _needs_env(agent: Any) -> bool:
    return isinstance(agent, LoopOwner) or getattr(agent, "sees", "context") != "context"


def _is_bare(env: Env) -> bool:
    """Whether nothing stands between an agent and the problem."""
    while isinstance(env, gym.Wrapper) and type(env) is RegretTracker:
        env = env.env
    return type(env) is BanditEnv
