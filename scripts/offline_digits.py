"""Plot agents' real average reward on digits beside their estimates from an ε-greedy log.

    python scripts/offline_digits.py [PLOT.png]

Fixed agents are fitted to one log and estimated from others; their real reward is exact, from the
labels. Learning agents start afresh, and are set beside live runs of as many rounds as were kept.
"""

import sys

import gymnasium as gym
import numpy as np
import pandas as pd
from matplotlib.figure import Figure

import cbgym
from cbgym.agent.names import find_agent
from cbgym.offline.evaluator import FIXED, LEARNING, Evaluator
from cbgym.offline.models import predict_rewards

ENV, LOGGER, ROUNDS, LOGS = "Digits-v0", "epsilon-greedy:epsilon=0.3", 20_000, 10
AGENTS = ["uniform", "epsilon-greedy:epsilon=0.5", "epsilon-greedy", "linucb"]


def measure() -> pd.DataFrame:
    """A row for each log, agent and estimator."""
    training, *logs = cbgym.run(ENV, [LOGGER], rounds=ROUNDS, seeds=LOGS + 1, log=True).logs[LOGGER]
    spaces = (training.observation_space, training.action_space)
    digits = gym.make(ENV).unwrapped.problem
    rng, rows = np.random.default_rng(0), []
    models = [predict_rewards(g.contexts, g.actions, g.rewards, g.n_arms, rng) for g in logs]
    images, labels = digits.contexts(np.arange(len(digits.labels))), digits.labels
    for name in AGENTS:
        fitted = find_agent(name)(*spaces, seed=0).fit(training[:2000])
        exact = fitted.distributions(images)[np.arange(len(labels)), labels].mean()
        live = cbgym.run(ENV, [name], rounds=ROUNDS // 10, seeds=20, progress=False)
        averages = live.reward[name].mean(axis=0) / live.rounds
        for seed, (log, model) in enumerate(zip(logs, models, strict=True)):
            table = fitted.distributions(log.contexts)
            for estimator in FIXED + LEARNING:
                judge = Evaluator(log, estimator, reward_model=model, seed=seed)
                learns = estimator in LEARNING
                policy = find_agent(name)(*spaces, seed=seed) if learns else table
                estimate = judge.estimate(judge.evidence(policy))
                real = np.interp(estimate.rounds, live.rounds, averages) if learns else exact
                rows.append({"agent": name, "estimator": estimator, "real": real, **vars(estimate)})
    return pd.DataFrame(rows)


def plot(table: pd.DataFrame) -> Figure:
    """The first log's estimates."""
    figure = Figure(figsize=(11, 3.4), layout="constrained")
    axes = figure.subplots(1, len(AGENTS), sharey=True)
    for ax, (name, rows) in zip(axes, table.groupby("agent", sort=False), strict=True):
        first = rows.drop_duplicates("estimator")
        ax.hlines(first["estimator"], first["low"], first["high"], color="#0072B2")
        ax.plot(first["value"], first["estimator"], "o", color="#0072B2", label="offline estimate")
        ax.plot(first["real"], first["estimator"], "|", color="#D55E00", ms=16, mew=2, label="real")
        ax.set(title=name, xlabel="average reward")
    axes[0].invert_yaxis()
    figure.legend(
        *axes[0].get_legend_handles_labels(), loc="outside upper center", ncols=2, frameon=False
    )
    return figure


if __name__ == "__main__":
    table = measure()
    plot(table).savefig(sys.argv[1] if sys.argv[1:] else "offline-digits.png", dpi=90)
    print("| Estimator | Mean error | Root mean square error | Interval covers | Rounds |")
    print("|---|--:|--:|--:|--:|")
    for estimator, rows in table.groupby("estimator", sort=False):
        errors = rows["value"] - rows["real"]
        covers = rows["real"].between(rows["low"], rows["high"])
        print(
            f"| `{estimator}` | {errors.mean():+.4f} | {(errors**2).mean() ** 0.5:.4f} "
            f"| {covers.sum()} of {len(rows)} | {rows['rounds'].mean():,.0f} |"
        )
