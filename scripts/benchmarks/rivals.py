"""The fastest ways that we know to do cbgym's jobs by hand, in NumPy and Gymnasium.

A simulation draws its rounds, plays them and returns the mean regret, as `cbgym.run` does.
"""

from typing import Any

import gymnasium as gym
import numpy as np
from scipy.linalg.blas import dger

from cbgym.base.arrays import Floats

from .timing import Job


def numpy_thompson(means: Floats, rounds: int, seeds: int) -> Job:
    """Beta Thompson sampling across seeds. NumPy's Beta sampler is faster than JAX's."""
    rng, runs = np.random.default_rng(0), np.arange(seeds)

    def run() -> float:
        outcomes = np.ones((2, seeds, len(means)))
        failures, successes = outcomes
        for coins in rng.random((rounds, seeds)):
            arms = rng.beta(successes, failures).argmax(axis=1)
            outcomes[(coins < means[arms]).astype(int), runs, arms] += 1
        return float(((outcomes.sum(axis=0) - 2) @ (means.max() - means)).mean())

    return Job(run, rounds * seeds)


def numpy_linucb_calls(contexts: Floats, rewards: Floats) -> Job:
    """LinUCB a round at a time from Python, on given rounds, with BLAS and no checks."""
    dim, n_arms = contexts.shape[1], rewards.shape[1]
    rounds = list(zip(contexts.astype(float), rewards.tolist(), strict=True))

    def run() -> None:
        inverses, weights = np.tile(np.eye(dim), (n_arms, 1, 1)), np.zeros((n_arms, dim))
        rows = inverses.reshape(-1, dim)
        for x, paid in rounds:
            directions = rows.dot(x).reshape(n_arms, dim)
            variances, estimates = directions.dot(x), weights.dot(x)
            arm = (estimates + np.sqrt(variances)).argmax()
            direction, shrink = directions[arm], 1 / (1 + variances[arm])
            weights[arm] += (paid[arm] - estimates[arm]) * shrink * direction
            dger(-shrink, direction, direction, a=inverses[arm].T, overwrite_a=True)

    return Job(run, len(rounds))


class EmptyEnv(gym.Env[Any, Any]):
    """A one-step environment that computes nothing."""

    observation_space = gym.spaces.Box(0, 1, (1,))
    action_space = gym.spaces.Discrete(10)

    def reset(self, *, seed: int | None = None, options: Any = None) -> Any:
        super().reset(seed=seed)
        return np.zeros(1, np.float32), {}

    def step(self, action: Any) -> Any:
        return np.zeros(1, np.float32), 0.0, True, False, {}


gym.register("Empty-v0", entry_point=EmptyEnv)


def env_rounds(env: gym.Env[Any, Any], rounds: int) -> Job:
    """`reset` and `step`, with no agent."""

    def run() -> None:
        for _ in range(rounds):
            env.reset()
            env.step(action)

    action = list(range(env.action_space.shape[0])) if env.action_space.shape else 0
    env.reset(seed=0)
    return Job(run, rounds)


def vector_rounds(envs: gym.vector.VectorEnv[Any, Any, Any], steps: int) -> Job:
    """Steps of a same-step vector environment, with no agent."""
    arms = np.zeros(envs.action_space.shape, np.int64)

    def run() -> None:
        for _ in range(steps):
            envs.step(arms)

    envs.reset(seed=0)
    return Job(run, steps * envs.num_envs)


def empty_vector_rounds(copies: int, steps: int) -> Job:
    """Steps of Gymnasium's `SyncVectorEnv`, over environments that compute nothing."""
    same_step = {"autoreset_mode": gym.vector.AutoresetMode.SAME_STEP}
    return vector_rounds(gym.make_vec("Empty-v0", copies, "sync", same_step), steps)
