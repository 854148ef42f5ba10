"""What metrics and batched play cost in `run`."""

from collections.abc import Iterator
from typing import Any

import gymnasium as gym
import numpy as np

import cbgym

from .core import played
from .timing import Job, Row, race

ENV = "LinearContextual-v0"


class Batched:
    """An agent that does nothing with a batch, so that all time is the runner's."""

    def __init__(self, *spaces: Any, seed: int | None = None) -> None:
        pass

    def act(self, contexts: Any) -> Any:
        return np.zeros(len(contexts), int)

    def update(self, contexts: Any, arms: Any, rewards: Any) -> None:
        pass


def by_hand(rounds: int, n_envs: int) -> Job:
    def run() -> None:
        envs, agent = cbgym.RegretTracker(gym.make_vec(ENV, n_envs)), Batched()
        contexts, _ = envs.reset(seed=0)
        for _ in range(rounds // n_envs):
            arms = agent.act(contexts)
            following, rewards, *_ = envs.step(arms)
            agent.update(contexts, arms, rewards)
            contexts = following

    return Job(run, rounds)


def rows() -> Iterator[Row]:
    metrics = {"score": lambda agent, env: agent.scores(np.ones(8))[0]}
    for rounds, seeds in ((1_000_000, 1), (10_000, 20)):
        job = f"`run`, linucb, {seeds} × {rounds:,}, a metric at the default checkpoints"
        measured, plain = (played(ENV, "linucb", rounds, seeds, metrics=m) for m in (metrics, {}))
        yield race(job, measured, "no metric", plain, None, repeats=3)
    job = "`run`, an idle batched agent, 64 copies"
    ours = played(ENV, Batched, 256_000, 1, n_envs=64)
    yield race(job, ours, "the hand-written loop", by_hand(256_000, 64), None, repeats=3)
