"""Auto beside the specialists, on noisy tables, and on rewards that are hard to learn from.

    python scripts/auto_cases.py [PART ...]

The parts are specialists, noisy, outlier and revenue. It prints the tables of docs/auto.md.
"""

import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

import gymnasium as gym
import numpy as np
import pandas as pd
from threadpoolctl import threadpool_limits

import cbgym
from cbgym.agents import Auto, SquareCB

SPECIALISTS = [  # environment, its arguments, rounds, seeds, specialist
    ("SwitchingBandit-v0", {}, 10_000, 30, "sliding-window-ucb"),
    ("AdversarialBandit-v0", {}, 10_000, 30, "exp3"),
    ("DriftingContextual-v0", {}, 10_000, 3, "linucb:discount=0.999"),
    ("NewsRecommendation-v0", {}, 10_000, 5, "linucb"),
    ("Wheel-v0", {"delta": 0.95}, 4000, 10, "linear-thompson:scale=1"),
]


def regrets(env: str, arguments: dict, agents: list[str], rounds: int, seeds: int) -> list[float]:
    options = {"env_kwargs": arguments, "n_jobs": 1, "progress": False}
    results = cbgym.run(env, agents, rounds=rounds, seeds=seeds, **options)
    return [regret[:, -1].mean() for regret in results.regret.values()]


def specialists() -> Iterator[tuple]:
    for env, arguments, rounds, seeds, rival in SPECIALISTS:
        ours, theirs = regrets(env, arguments, ["auto", rival], rounds, seeds)
        yield f"`{env}`", seeds, f"{ours:,.0f}", f"`{rival}`", f"{theirs:,.0f}"


def noisy_tables(n: int) -> Iterator[tuple[str, np.ndarray, np.ndarray]]:
    rng = np.random.default_rng(0)
    labels = rng.integers(5, size=n)
    yield (
        "Gaussian clusters",
        rng.normal(0, 0.6, (5, 12))[labels] + rng.normal(size=(n, 12)),
        labels,
    )
    x = rng.normal(size=(n, 40))
    yield "Irrelevant features", x, x[:, :3].sum(axis=1) + rng.logistic(size=n) > 0
    x = rng.normal(size=(n, 15))
    logits = x @ rng.normal(0, 0.4, (15, 3)) + [3, 0.5, 0]
    yield "Imbalanced classes", x, (logits + rng.gumbel(size=(n, 3))).argmax(axis=1)
    x = np.column_stack([rng.lognormal(size=(n, 3)), rng.random((n, 12)) < 0.3])
    logits = np.log(x[:, 0]) * (2 * x[:, 3] - 1) + x[:, 4:8] @ [1, -1, 1.5, -0.5]
    yield "Mixed types", x, logits + rng.logistic(size=n) > 0
    x = rng.normal(size=(n, 8))
    yield "A fifth of labels flipped", x, (x[:, 0] + x[:, 1] > 0) ^ (rng.random(n) < 0.2)


def noisy(n: int = 4000) -> Iterator[tuple]:
    with tempfile.TemporaryDirectory() as folder:
        for name, x, labels in noisy_tables(n):
            path = Path(folder, f"{name}.csv")
            pd.DataFrame(x).add_prefix("x").assign(label=labels).to_csv(path, index=False)
            table = {"path": path, "label": "label"}
            errors = regrets("Classification-v0", table, ["auto", "logistic-ucb"], n, 2)
            yield name, *(f"{each / n:.3f}" for each in errors)


def outlier() -> Iterator[tuple]:
    """Accuracy on Digits in each 1,000 rounds. The reward of round 4,000 is 10,000."""
    env = gym.make("Digits-v0")
    agent, rewards = Auto(env.observation_space, env.action_space, seed=0), []
    context, _ = env.reset(seed=0)
    for t in range(6000):
        arm = agent.act(context)
        rewards.append(env.step(arm)[1])
        agent.update(context, arm, 10_000.0 if t == 4000 else rewards[-1])
        context, _ = env.reset()
    yield "Digits", *np.reshape(rewards, (6, -1)).mean(axis=1).round(3)


def revenue(nights: int = 6, n: int = 50_000) -> Iterator[tuple]:
    """The share of the possible gain over uniform play, after the first of the nightly batches."""
    spaces = gym.spaces.Box(-np.inf, np.inf, (6,)), gym.spaces.Discrete(4)
    for cls in Auto, SquareCB:
        gains = np.zeros(2)
        for seed in range(3):
            rng, agent = np.random.default_rng(seed), cls(*spaces, seed=seed)
            theta = rng.normal(0, 0.12, (6, 4))
            for night in range(nights):
                x = rng.normal(size=(n, 6))
                chances, arms = 1 / (1 + np.exp(3.75 - x @ theta)), agent.act(x)
                played = chances[np.arange(n), arms]
                agent.update(x, arms, (rng.random(n) < played) * rng.lognormal(3.5, 1, n))
                if night:
                    gains += np.array([played.mean(), chances.max(axis=1).mean()]) - chances.mean()
        yield cls.__name__, f"{gains[0] / gains[1]:.3f}"


def main() -> None:
    parts = {part.__name__: part for part in (specialists, noisy, outlier, revenue)}
    with threadpool_limits(1):
        for name in sys.argv[1:] or parts:
            for cells in parts[name]():
                print("|", " | ".join(map(str, cells)), "|", flush=True)


if __name__ == "__main__":
    main()
