"""The main job, through each interface, beside hand-written JAX and NumPy."""

from collections.abc import Iterator
from functools import partial
from typing import Any

import gymnasium as gym
import numpy as np

import cbgym
from cbgym.agents import LinUCB
from cbgym.base.arrays import Floats

from . import jax_rivals, rivals
from .timing import Job, Row, race


def played(env: str, agent: Any, rounds: int, seeds: int, **options: Any) -> Job:
    """`cbgym.run` on one core, with any of its options."""
    run = partial(cbgym.run, env, [agent], rounds=rounds, seeds=seeds, n_jobs=1, **options)
    return Job(run, rounds * seeds)


def runs(env: str, agent: Any, rounds: int, seeds: int, **env_kwargs: Any) -> Job:
    """`cbgym.run` on one core, returning the mean regret."""

    def run() -> float:
        results = cbgym.run(
            env, {"": agent}, rounds=rounds, seeds=seeds, env_kwargs=env_kwargs, n_jobs=1
        )
        return float(results.regret[""][:, -1].mean())

    return Job(run, rounds * seeds)


def calls(build: Any, contexts: Floats, rewards: Floats) -> Job:
    """`act` and `update` from Python, on given rounds."""
    spaces = gym.spaces.Box(-1, 1, contexts.shape[1:]), gym.spaces.Discrete(rewards.shape[1])
    rounds = list(zip(contexts.astype(np.float32), rewards.tolist(), strict=True))

    def run() -> None:
        agent = build(*spaces, seed=0)
        for context, paid in rounds:
            arm = agent.act(context)
            agent.update(context, arm, paid[arm])

    return Job(run, len(rounds))


def linear_row(
    agent: str, dim: int, n_arms: int, rounds: int, seeds: int, target: float | None = 2
) -> Row:
    sizes = {"n_arms": n_arms, "context_dim": dim}
    theta = gym.make("LinearContextual-v0", **sizes).get_wrapper_attr("problem").theta
    rival = jax_rivals.jax_linear(theta.reshape(n_arms, dim), rounds, seeds, "thompson" in agent)
    job = f"`run`, {agent}, d={dim}, K={n_arms}, {seeds:,} × {rounds:,}"
    ours = runs("LinearContextual-v0", agent, rounds, seeds, **sizes)
    return race(job, ours, "JAX", rival, target, repeats=3)


def bernoulli_row(agent: str, n_arms: int, rounds: int, seeds: int, target: float | None) -> Row:
    means = np.linspace(0.1, 0.9, n_arms)
    jax, numpy = ("JAX", jax_rivals.jax_ucb), ("NumPy", rivals.numpy_thompson)
    name, rival = jax if agent == "ucb" else numpy
    job = f"`run`, {agent}, K={n_arms:,}, {seeds:,} × {rounds:,}"
    exact = "ucb:alpha=1" if agent == "ucb" else agent  # the rival's fixed formula
    ours = runs("BernoulliBandit-v0", exact, rounds, seeds, means=means)
    return race(job, ours, name, rival(means, rounds, seeds), target)


def interface_rows() -> Iterator[Row]:
    rng = np.random.default_rng(0)
    given = rng.uniform(-1, 1, (20_000, 20)), rng.normal(size=(20_000, 10))
    job = "`act`+`update`, linucb, d=20, K=10"
    yield race(
        job, calls(partial(LinUCB, alpha=1), *given), "NumPy", rivals.numpy_linucb_calls(*given), 2
    )

    ours, empty = (
        rivals.env_rounds(gym.make(id), 100_000) for id in ("LinearContextual-v0", "Empty-v0")
    )
    yield race("`gym.make`, `reset`+`step`", ours, "empty environment", empty, 1 / 3)

    empty = rivals.empty_vector_rounds(256, 100)
    ours = rivals.vector_rounds(gym.make_vec("LinearContextual-v0", 256), 10_000)
    yield race("`gym.make_vec`, 256 copies", ours, "`SyncVectorEnv`, empty", empty, 20)


def rows() -> Iterator[Row]:
    yield bernoulli_row("ucb", 10, 100_000, 32, 2)
    yield bernoulli_row("ucb", 100, 100_000, 32, 2)
    yield bernoulli_row("thompson", 10, 10_000, 32, 3)
    for agent in ("linucb:alpha=1", "linear-thompson:scale=1"):  # the rival's formulas
        for dim, n_arms, seeds in ((5, 3, 32), (20, 10, 32), (100, 10, 8), (20, 100, 8)):
            yield linear_row(agent, dim, n_arms, 10_000, seeds)
    yield linear_row("linucb", 20, 10, 10_000, 32)  # the default also measures the rewards
    yield from interface_rows()
