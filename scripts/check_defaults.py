"""Play every agent's defaults on every environment that suits it, with shifted and scaled rewards.

    python scripts/check_defaults.py [--agents NAME ...] [--envs ID ...] [--rounds N] [--seeds N]

Each figure is regret as a share of uniform play's. The agent is given the environment's own
observation space, as under `TransformReward`, so the range that it states is out of date. An agent
fails if a share is above 0.9, or if changing the rewards raises its share by more than 0.1.
"""

import argparse
import functools
import sys
from typing import Any, NamedTuple

import gymnasium as gym
import numpy as np

from cbgym.agents import CATALOGUE
from cbgym.base.arrays import Floats
from cbgym.base.seeding import generator
from cbgym.problems.stream import Stream

CHANGES = [(0, 1), (100, 1), (0, 100), (0, 0.01), (-1e4, 50)]  # a shift and a factor
MAX_SHARE, TOLERANCE = 0.9, 0.1

ANY_MODEL = ["auto", "epsilon-greedy", "explore-then-commit", "softmax", "squarecb", "fastcb"]
ANY_MODEL += ["bagging", "cover", "regcb"]
LINEAR = ["linucb", "linear-thompson", "logistic-ucb", "logistic-thompson"]
SMOOTH = ["auto", "kernel-ucb", "neural-linear"]
LEARNERS = [
    name
    for name, cls in CATALOGUE.items()
    if getattr(cls, "sees", None) == "context"
    and name not in ("uniform", "exp4")
    and not name.startswith("cascade-")
    and not hasattr(cls, "identifies")
]
SUITED: dict[str, tuple[dict[str, Any], list[str]]] = {
    "GaussianBandit-v0": ({"means": [0, 0.25, 0.5, 0.75, 1], "noise_std": 0.5}, LEARNERS),
    "FourArmedBernoulli-v0": ({}, LEARNERS),
    "BernoulliBandit-v0": ({}, LEARNERS),
    "UniformBandit-v0": ({}, LEARNERS),
    "BoundedBandit-v0": ({}, LEARNERS),
    "SubGaussianBandit-v0": ({}, LEARNERS),
    "TenArmedTestbed-v0": ({}, LEARNERS),
    "FiniteVarianceBandit-v0": ({}, ["robust-ucb"]),
    "SwitchingBandit-v0": ({}, ["sliding-window-ucb", "discounted-ucb", "glr-klucb", "m-ucb"]),
    "FiniteContextual-v0": ({}, ["per-context", *LINEAR, *ANY_MODEL, *SMOOTH[1:]]),
    "LinearContextual-v0": ({}, LINEAR + ANY_MODEL + SMOOTH[1:]),
    "LinearArmFeatures-v0": ({}, LINEAR + ANY_MODEL + SMOOTH[1:]),
    "LinearBandit-v0": ({}, LINEAR + ANY_MODEL),
    "LogisticContextual-v0": ({}, LINEAR + ANY_MODEL + SMOOTH[1:]),
    "NewsRecommendation-v0": ({}, LINEAR + ANY_MODEL),
    "NonlinearContextual-v0": ({}, SMOOTH),
    "Digits-v0": ({}, LINEAR + ANY_MODEL),
}


class Table(NamedTuple):
    """Every arm's reward and regret in each round."""

    spaces: tuple[gym.Space[Any], gym.Space[Any]]
    contexts: Floats
    masks: Any
    rewards: Floats
    regrets: Floats


@functools.lru_cache(maxsize=64)
def draw(id: str, rounds: int, seed: int) -> Table:
    env = gym.make(id, **SUITED[id][0])
    stream, blocks = Stream(env.get_wrapper_attr("problem"), generator(seed, "rounds")), []
    while sum(block.size for block in blocks) < rounds:
        blocks.append(stream.next_block())
    parts = [(b.contexts, b.available, b.rewards(), b.best - b.means) for b in blocks]
    columns = (np.concatenate(column)[:rounds] for column in zip(*parts, strict=True))
    return Table((env.observation_space, env.action_space), *columns)


def share(name: str, id: str, shift: float, factor: float, rounds: int, seeds: int) -> float:
    """An agent's regret over uniform play's; NaN if it refuses these rewards."""
    regret = uniform = 0.0
    for seed in range(seeds):
        table = draw(id, rounds, seed)
        agent, rewards = CATALOGUE[name](*table.spaces, seed=seed), shift + factor * table.rewards
        if not agent.reward_range[0] <= rewards.min() <= rewards.max() <= agent.reward_range[1]:
            return np.nan
        masks, arms = [None] * rounds if table.masks.all() else table.masks, []
        for context, mask, paid in zip(table.contexts, masks, rewards.tolist(), strict=True):
            arms.append(arm := agent.act(context, mask))
            agent.update(context, arm, paid[arm])
        regret += table.regrets[np.arange(rounds), arms].sum()
        uniform += table.regrets.mean(axis=1, where=table.masks).sum()
    return regret / uniform


def shares(name: str, id: str, rounds: int, seeds: int, changes: Any = CHANGES) -> Floats:
    return np.array([share(name, id, *change, rounds, seeds) for change in changes])


def fails(found: Floats) -> bool:
    return bool((found > MAX_SHARE).any() or (found > found[0] + TOLERANCE).any())


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--agents", nargs="+", default=LEARNERS)
    parser.add_argument("--envs", nargs="+", default=list(SUITED))
    parser.add_argument("--rounds", type=int, default=5000)
    parser.add_argument("--seeds", type=int, default=10)
    given, failures = parser.parse_args(), 0
    for id in given.envs:
        print(f"\n{id:24}", *(f"{factor:g}r{shift:+g}".rjust(9) for shift, factor in CHANGES))
        for name in (name for name in SUITED[id][1] if name in given.agents):
            found = shares(name, id, given.rounds, given.seeds)
            if not np.isnan(found).all():
                failures += fails(found)
                cells = (f"{each:9.3f}".replace("nan", "  -") for each in found)
                print(f"  {name:22}", *cells, "FAILS" * fails(found), flush=True)
    sys.exit(f"{failures} failures" if failures else 0)


if __name__ == "__main__":
    main()
