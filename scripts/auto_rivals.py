"""Auto's regret beside the best other agent's, on each one-arm environment, as Markdown.

    python scripts/auto_rivals.py [ID ...] [--cache FILE]

All agents have their defaults. The other agents take far longer than Auto, so `--cache` keeps
their results in a JSON file. Adversarial environments are left out, and so are those that need a
data file.
"""

import argparse
import json
import math
from pathlib import Path

from threadpoolctl import threadpool_limits

import cbgym

ANY = ["linucb", "linear-thompson", "logistic-ucb", "logistic-thompson", "epsilon-greedy"]
ANY += ["explore-then-commit", "softmax", "squarecb", "fastcb", "bagging", "cover", "regcb"]
BLIND = ["greedy", "ucb", "ucb-tuned", "moss", "kl-ucb", "bayes-ucb", "robust-ucb", "thompson"]
BLIND += ["gaussian-thompson", "gradient", "tsallis-inf", "sliding-window-ucb", "discounted-ucb"]
BLIND += ["glr-klucb", "m-ucb"]
SMOOTH = ["kernel-ucb", "neural-linear"]
FINITE = ["per-context", "per-context:agent=thompson", "per-context:agent=kl-ucb"]

PLAIN = "BernoulliBandit GaussianBandit UniformBandit BoundedBandit SubGaussianBandit"
PLAIN += " FiniteVarianceBandit StochasticBandit FourArmedBernoulli TenArmedTestbed RareRewards"
PLAIN += " MinimaxHard SwitchingBandit"
CONTEXTUAL = "LinearContextual LinearArmFeatures LogisticContextual NonlinearContextual Wheel"
CONTEXTUAL += " DriftingContextual NewsRecommendation AdPlacement Treatment MobileHealth"
GROUPS = [  # environments, rounds, seeds, other agents
    (PLAIN, 10_000, 100, BLIND + ANY),
    ("FiniteContextual LateContexts", 10_000, 20, FINITE + ANY + SMOOTH),
    ("LinearBandit", 10_000, 20, [*BLIND, *ANY, "phased-elimination"]),
    (CONTEXTUAL, 10_000, 20, ANY + SMOOTH),
    ("Digits Iris Wine BreastCancer", 2000, 10, ANY + SMOOTH),
]
FEWER = {"kernel-ucb": 3, "neural-linear": 3, "bagging": 20, "cover": 20}  # seeds of slow agents


def regret(env: str, agent: str, rounds: int, seeds: int) -> float:
    """The mean regret, or infinity if the agent refuses the environment's rewards."""
    seeds = min(seeds, FEWER.get(agent, seeds))
    try:
        results = cbgym.run(env, [agent], rounds=rounds, seeds=seeds, n_jobs=1, progress=False)
    except ValueError as error:
        if "takes rewards from" not in str(error):
            raise
        return math.inf
    return float(results.regret[agent][:, -1].mean())


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("ids", nargs="*", metavar="ID", help="by default, all")
    parser.add_argument("--cache", type=Path)
    arguments = parser.parse_args()
    cache = arguments.cache
    known = json.loads(cache.read_text()) if cache and cache.exists() else {}
    print("| Environment | Seeds | `auto` | Best other agent | Its regret | Ratio |")
    print("|---|--:|--:|---|--:|--:|")
    for names, rounds, seeds, rivals in GROUPS:
        for env in (f"{name}-v0" for name in names.split()):
            if arguments.ids and env not in arguments.ids:
                continue
            theirs = known.setdefault(env, {})
            for agent in rivals:
                if agent not in theirs:
                    theirs[agent] = regret(env, agent, rounds, seeds)
            if cache:
                cache.write_text(json.dumps(known, indent=1))
            ours, best = regret(env, "auto", rounds, seeds), min(theirs, key=theirs.get)
            cells = f"`{env}`", seeds, f"{ours:,.1f}", f"`{best}`", f"{theirs[best]:,.1f}"
            print("|", *(f"{cell} |" for cell in cells), f"{ours / theirs[best]:.2f} |", flush=True)


if __name__ == "__main__":
    with threadpool_limits(1):
        main()
