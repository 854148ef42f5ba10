"""The agents with no context, in `run`, each beside our own Thompson sampling."""

import math
import time
from collections.abc import Iterator
from typing import Any

import numpy as np

import cbgym

from .core import runs
from .timing import Job, Row, race, seconds

AGENTS = (
    *("greedy", "ucb-delta", "ucb-tuned", "moss", "kl-ucb", "bayes-ucb", "robust-ucb"),
    *("sliding-window-ucb", "discounted-ucb", "gaussian-thompson", "gradient"),
    *("hedge", "exp3", "exp3-ix", "tsallis-inf", "exp4", "ab-test", "oracle"),
)


class UsersUCB(cbgym.IndexAgent):
    alpha: float = 1.0

    def index(self, mean: float, count: float, t: float) -> float:
        return mean + self.alpha * math.sqrt(2 * math.log(t) / count)


def coins(agent: Any, n_arms: int, rounds: int, seeds: int) -> Job:
    """Coins of means from 0.1 to 0.9. Hedge and EXP4 get the problems that they are made for."""
    if agent == "hedge":
        shown = {"sequence": "phases", "full_information": True}
        return runs("AdversarialBandit-v0", agent, rounds, seeds, n_arms=n_arms, **shown)
    if agent == "exp4":
        return runs("ExpertAdvice-v0", agent, rounds, seeds, n_arms=n_arms)
    return runs("BernoulliBandit-v0", agent, rounds, seeds, means=np.linspace(0.1, 0.9, n_arms))


def sweep(n_arms: int, rounds: int, seeds: int) -> Iterator[Row]:
    jobs = [coins(agent, n_arms, rounds, seeds) for agent in ("thompson", *AGENTS)]
    theirs, *ours = (
        rounds * seeds / taken for taken in seconds(*jobs, repeats=2, clock=time.process_time)
    )
    for agent, rate in zip(AGENTS, ours, strict=True):
        job = f"`run`, {agent}, K={n_arms:,}, {seeds:,} × {rounds:,}"
        yield Row(job, "our `thompson`", rate, theirs, "rounds/s", rate / theirs, None)


def users_row() -> Row:
    ours, theirs = (coins(agent, 10, 100_000, 32) for agent in (UsersUCB, "ucb"))
    return race("`run`, a user's `IndexAgent`, K=10, 32 × 100,000", ours, "our `ucb`", theirs, 0.8)


def targets() -> Iterator[Row]:
    yield users_row()
    for env, rounds, seeds in (
        ("BernoulliBandit-v0", 1000, 200),
        ("BernoulliBandit-v0", 100_000, 16),
        ("RareRewards-v0", 20_000, 50),
    ):
        ours, theirs = (runs(env, agent, rounds, seeds) for agent in ("kl-ucb", "thompson"))
        job = f"`run`, kl-ucb, {env}, K=10, {seeds:,} × {rounds:,}"
        yield race(job, ours, "our `thompson`", theirs, 1)


def rows() -> Iterator[Row]:
    yield from targets()
    yield from sweep(10, 50_000, 8)
    yield from sweep(1000, 50_000, 1)
