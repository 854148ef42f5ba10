"""`run` away from its best case: late rewards, logs, many short seeds and small problems."""

from collections.abc import Iterator
from functools import partial
from typing import Any

import gymnasium as gym
import numpy as np

from cbgym.agents import LinearThompson

from . import jax_rivals
from .core import bernoulli_row, linear_row, played
from .timing import Job, Row, race

LINEAR = "LinearContextual-v0"


def option_row(agent: str, option: str, value: Any, target: float) -> Row:
    ours, plain = (played(LINEAR, agent, 10_000, 8, **each) for each in ({option: value}, {}))
    return race(f"`run`, {agent}, `{option}={value}`", ours, "the plain run", plain, target)


def decide_rows() -> Iterator[Row]:
    env, rng = gym.make(LINEAR), np.random.default_rng(0)
    agent = LinearThompson(env.observation_space, env.action_space, seed=0)
    for t in range(1000):
        context, _ = env.reset(seed=None if t else 0)
        arm = agent.act(context)
        agent.update(context, arm, env.step(arm)[1])
    contexts = rng.uniform(-1, 1, (20_000, *context.shape)).astype(np.float32)
    batch = Job(partial(agent.decide, contexts), len(contexts))
    plain = played(LINEAR, "linear-thompson", 10_000, 8)
    yield race("`decide` on a batch, linear-thompson", batch, "the plain run", plain, 0.1)
    calls = Job(lambda: [*map(agent.decide, contexts)], len(contexts))
    yield race("`decide` on one context, linear-thompson", calls, "the plain run", plain, 0.1)


def fresh_row() -> Row:
    ours = played("BernoulliBandit-v0", "ucb:alpha=1", 1000, 2000, fresh_instances=True)
    rival = jax_rivals.jax_ucb(np.linspace(0.1, 0.9, 10), 1000, 2000)
    return race("`run`, ucb, K=10, 2,000 × 1,000, `fresh_instances`", ours, "JAX", rival, 0.5)


def rows() -> Iterator[Row]:
    yield option_row("linucb", "delay", 10, 0.5)
    yield option_row("linucb", "batch_size", 100, 0.5)
    yield option_row("linear-thompson", "log", True, 0.1)
    yield from decide_rows()
    yield bernoulli_row("ucb", 10, 1000, 2000, 0.5)
    yield fresh_row()
    yield bernoulli_row("thompson", 10, 1000, 2000, 3)
    yield linear_row("linucb:alpha=1", 8, 5, 1000, 1000, 1)
    for dim, n_arms in ((5, 3), (11, 7)):
        yield linear_row("linucb:alpha=1", dim, n_arms, 10_000, 32)
