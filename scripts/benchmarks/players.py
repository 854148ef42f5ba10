"""Other libraries' agents, played a round at a time on given rounds.

Each function prepares the contexts in its library's own form, which is not timed, and returns a
function that plays them with a fresh agent and gives the arms.
"""

import random
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from cbgym.base.arrays import Floats


class Given(NamedTuple):
    """Rounds drawn beforehand: contexts (no columns where there are none), and all rewards."""

    contexts: Floats
    means: Floats
    rewards: Floats

    @property
    def arms(self) -> list[int]:
        return list(range(self.means.shape[1]))

    def regret(self, played: list[int]) -> float:
        return float((self.means.max(axis=1) - self.means[np.arange(len(played)), played]).sum())


Play = Callable[[], list[int]]


def river(name: str, given: Given, **settings: Any) -> Play:
    from river import bandit

    arms, rewards = given.arms, given.rewards.tolist()
    contexts = [dict(enumerate(row)) for row in given.contexts.tolist()]

    def plain() -> list[int]:
        policy, played = getattr(bandit, name)(seed=0, **settings), []
        for paid in rewards:
            played.append(arm := policy.pull(arms))
            policy.update(arm, paid[arm])
        return played

    def contextual() -> list[int]:
        policy, played = getattr(bandit, name)(seed=0, **settings), []
        for context, paid in zip(contexts, rewards, strict=True):
            played.append(arm := policy.pull(arms, context))
            policy.update(arm, context, paid[arm])
        return played

    return contextual if given.contexts.size else plain


def mabwiser(name: str, given: Given, **settings: Any) -> Play:
    from mabwiser.mab import MAB, LearningPolicy

    arms, rewards = given.arms, given.rewards.tolist()
    contexts = [row[None] if row.size else None for row in given.contexts]

    def play() -> list[int]:
        policy, played = MAB(arms, getattr(LearningPolicy, name)(**settings), seed=0), []
        for t, (context, paid) in enumerate(zip(contexts, rewards, strict=True)):
            # It must be fitted before it predicts, and never explores an untried arm.
            played.append(arm := t if t < len(arms) else policy.predict(context))
            policy.partial_fit([arm], [paid[arm]], context)
        return played

    return play


def coba(name: str, given: Given, **settings: Any) -> Play:
    import coba

    contexts, rewards = [row or None for row in given.contexts.tolist()], given.rewards.tolist()
    actions: list[Any] = given.arms
    if given.contexts.size:
        actions = list(map(tuple, np.eye(len(actions)).tolist()))
    arms = {action: arm for arm, action in enumerate(actions)}

    def play() -> list[int]:
        learner, played = getattr(coba, name)(**settings), []
        for context, paid in zip(contexts, rewards, strict=True):
            action, probability = learner.predict(context, actions)
            played.append(arm := arms[action])
            learner.learn(context, action, paid[arm], probability)
        return played

    return play


def vowpal(flags: str, given: Given) -> Play:
    from vowpalwabbit import Workspace

    arms, rewards = given.arms, given.rewards.tolist()
    lines = ["| " + " ".join(f"x{i}:{v:.5g}" for i, v in enumerate(x)) for x in given.contexts]

    def play() -> list[int]:
        rng, played = random.Random(0), []
        with Workspace(f"--cb_explore {len(arms)} {flags} --quiet") as learner:
            for line, paid in zip(lines, rewards, strict=True):
                shares = learner.predict(line)
                played.append(arm := rng.choices(arms, shares)[0])
                learner.learn(f"{arm + 1}:{-paid[arm]}:{shares[arm]} {line}")
        return played

    return play


def vowpal_adf(flags: str, given: Given) -> Play:
    """For the explorers that exist only in the form with a line for each arm."""
    from vowpalwabbit import Workspace

    arms, rewards = given.arms, given.rewards.tolist()
    offered = [f"|a a{arm}" for arm in arms]
    rounds = [
        ["shared |x " + " ".join(f"x{i}:{v:.5g}" for i, v in enumerate(x)), *offered]
        for x in given.contexts
    ]

    def play() -> list[int]:
        rng, played = random.Random(0), []
        with Workspace(f"--cb_explore_adf -q xa {flags} --quiet") as learner:
            for lines, paid in zip(rounds, rewards, strict=True):
                shares = learner.predict(lines)
                played.append(arm := rng.choices(arms, shares)[0])
                labelled = lines.copy()
                labelled[arm + 1] = f"0:{-paid[arm]}:{shares[arm]} {offered[arm]}"
                learner.learn(labelled)
        return played

    return play
