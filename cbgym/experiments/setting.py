"""All that the runs of an experiment share, and how one run is played in it."""

import dataclasses
import functools
import inspect
import itertools
import warnings
from collections.abc import Callable, Mapping, Sequence
from contextlib import ExitStack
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
from cbgym.envs.base import LIST_ARGUMENTS, Listener, base_of, bases_of
from cbgym.envs.single import BanditEnv
from cbgym.envs.tally import Tally
from cbgym.envs.vector import Stacked
from cbgym.envs.wrappers.benchmarks import Benchmark
from cbgym.envs.wrappers.feedback import BatchedFeedback, DelayedFeedback, feedback_holder
from cbgym.envs.wrappers.ledger import Recorder
from cbgym.envs.wrappers.regret import RegretTracker
from cbgym.experiments import admission, wrapped
from cbgym.experiments.late import Lateness
from cbgym.experiments.meter import Meter, Metrics, Tick, check_metrics
from cbgym.experiments.play import (
    Played,
    play_blocks,
    play_compiled,
    play_rounds,
    play_vector,
    runs_compiled,
)
from cbgym.problems.advice import Policies
from cbgym.problems.block import Block
from cbgym.results.curves import Curves
from cbgym.spaces import count_arms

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
        agent = admission.trial_agent(self._fitted(factory), self._spaces(env))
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
            self._fitted(factory)(*self._spaces(env), seed=seed), env, seed, tick
        )

    def play_agent(self, agent: Any, env: Env, seed: int, tick: Tick) -> Curves:
        """`play`, with the agent and the environment already built for this seed."""
        problem = base_of(env).problem
        benchmark = Benchmark(self.benchmark.name, problem, self.policies)
        tally = Tally(self.checkpoints, problem.n_arms, benchmark)
        looped: Any = self._for_loops(agent, env) if self.may_loop(env) else None
        compiled = runs_compiled(looped, problem)
        meter = Meter(agent, self.metrics, self.checkpoints, tick)
        columns: list[Sequence[Any]] = []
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
                columns += [_columns(played)] if self.log else []
        else:
            columns = self._play_environment(agent, env, seed, tally, meter)
        seconds = np.array([meter.finish()])
        jit.write_back(agent)
        logs = [_log(columns, *self._spaces(env))] if self.log else []
        return self.curves([seed], tally, logs=logs, seconds=seconds, metrics=meter.values)

    def curves(self, seeds: list[int], tally: Tally, **others: Any) -> Curves:
        """The runs of a tally that has a copy for each seed."""
        regret = tally.regret - tally.luck if self.realised else tally.regret
        return Curves(seeds, regret, tally.reward, tally.optimal, tally.pulls.sum(axis=0), **others)

    def watch(self, play: Callable[[], Curves]) -> Curves:
        """Call `play`. A study notes here which files the runs open."""
        return play()

    def _play_environment(
        self, agent: Any, like: Env, seed: int, tally: Tally, meter: Meter
    ) -> list[Sequence[Any]]:
        """Play through real environments, and give the columns of any log."""
        recorder, rows = Recorder(functools.partial(_add_in_order, tally)), []
        listeners: list[Listener] = (
            [recorder, meter] if isinstance(agent, LoopOwner) else [recorder]
        )

        def make_env() -> Env:
            env: Env = BanditEnv(base_of(like).problem) if self.may_loop(like) else self.build(seed)
            for base, listener in itertools.product(bases_of(env), listeners):
                base.listeners.append(listener)
                undo.callback(base.listeners.remove, listener)
            meter.env = meter.env or env
            env = DelayedFeedback(env, self.delay) if self.delay != 0 else env
            return BatchedFeedback(env, self.batch_size) if self.batch_size != 1 else env

        with ExitStack() as undo:
            if isinstance(like, VectorEnv):
                play_vector(agent, make_env(), seed, self.rounds, meter)
            elif isinstance(agent, LoopOwner):
                agent.play(make_env, self.rounds)
            else:
                rows = list(play_rounds(agent, make_env(), seed, self.rounds, self.log, meter))
        recorder.flush()
        if tally.rounds < self.rounds:
            raise ValueError(f"only {tally.rounds} of {self.rounds} rounds were really played")
        return [list(zip(*rows, strict=True))]

    def _fitted(self, factory: AgentFactory) -> AgentFactory:
        """Where an action is a list, an agent that chooses one arm plays inside a `Ranker`."""
        spaces = self._spaces(self.sample)
        if not spaces[1].shape:
            return factory
        if self._last_fitted[0] is not factory:
            context = self.build(0).reset(seed=0)[0]
            context = context[0] if isinstance(self.sample, VectorEnv) else context
            self._last_fitted[:] = factory, admission.for_lists(factory, spaces, context)
        return self._last_fitted[1]  # type: ignore[no-any-return]

    @functools.cached_property
    def _last_fitted(self) -> list[Any]:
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


def _add_in_order(tally: Tally, block: Block, arms: Any, rewards: Any) -> None:
    """Count the rounds of a vector environment's copies as one run."""
    if isinstance(block, Stacked):
        block = block.in_order()
        arms, rewards = (x.swapaxes(0, 1).reshape(-1, *x.shape[2:]) for x in (arms, rewards))
    tally.add(block, arms, rewards)


def _is_bare(env: Env) -> bool:
    """Whether nothing stands between an agent and the problem."""
    while isinstance(env, gym.Wrapper) and type(env) is RegretTracker:
        env = env.env
    return type(env) is BanditEnv


def _columns(played: Played) -> Sequence[Any]:
    block, arms, rewards, probabilities = played
    return block.contexts[: len(arms)], arms, rewards, probabilities, block.available[: len(arms)]


def _log(pieces: list[Sequence[Any]], observation_space: Any, action_space: Any) -> Any:
    from cbgym.logs.log import Log

    contexts, arms, rewards, probabilities, masks = map(np.concatenate, zip(*pieces, strict=True))
    n_arms, lists = count_arms(action_space), None
    if arms.ndim == 2:  # a row for each slot, except those that repeat an arm
        is_first = np.triu(arms[:, :, None] == arms[:, None], 1).sum(axis=1) == 0
        lists = np.nonzero(is_first)[0]
        contexts, masks, rewards = contexts[lists], masks[lists], np.nan_to_num(rewards)
        arms, rewards, probabilities = (x[is_first] for x in (arms, rewards, probabilities))
    return Log(
        contexts,
        arms,
        rewards,
        probabilities,
        n_arms,
        available=masks[:, :n_arms] if masks.ndim == 2 else None,
        lists=lists,
        observation_space=observation_space,
    )
