"""The check of regret."""

import dataclasses
from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from cbgym.base.arguments import choice, whole
from cbgym.classroom.checks import OnEnvironment, play
from cbgym.classroom.instances import draw_seed
from cbgym.classroom.student import Mistake, Student, Symptom
from cbgym.envs.base import base_of
from cbgym.envs.wrappers.benchmarks import BENCHMARKS, Benchmark
from cbgym.envs.wrappers.ledger import Recorder


class _Run(NamedTuple):
    regret: float
    random: float  # the regret of random play on the same rounds
    fixed_arm: float  # the regret of the best fixed arm
    favourite: float  # the share of the arm played most


@dataclasses.dataclass(frozen=True)
class Regret(OnEnvironment):
    """An agent's mean regret, as a share of that of random play on the same rounds.

    Attributes:
        env: An environment's id. Each run has an `instance_seed` drawn from the teacher's seed.
        at_most: The highest share that passes.
        at_least: The lowest, for an agent that is meant to fail.
        rounds: The length of a run.
        runs: The number of runs.
        env_kwargs: Its arguments, or a function that draws each run's from a NumPy generator.
        settings: Further arguments for the agent, or a function that draws them.
        regret: Against the `"best-arm"` of each round, the best `"fixed-arm"`, or `"policy"` for
            the best expert.
    """

    title: str = "has low regret"
    _: dataclasses.KW_ONLY
    at_most: float = np.inf
    at_least: float = -np.inf
    rounds: int = 1000
    runs: int = 3
    regret: str = "best-arm"

    def __post_init__(self) -> None:
        super().__post_init__()
        whole("rounds", self.rounds)
        whole("runs", self.runs)
        choice("regret", self.regret, BENCHMARKS)
        if np.isinf([self.at_least, self.at_most]).all():
            raise ValueError(f"{self.label}: give at_most, a share of random play's regret")

    def run(self, student: Student, rng: Generator) -> str:
        mean = _Run(*np.mean([self._play(student, rng) for _ in range(self.runs)], axis=0))
        if mean.random <= 0:
            raise ValueError(f"{self.label}: random play has no regret on {self.env}")
        share = mean.regret / mean.random
        found = (
            f"On {self.env}, your mean regret after {self.rounds:,} rounds is {mean.regret:.1f}, "
            f"which is {share:.0%} of random play's."
        )
        if share < self.at_least:
            raise Mistake(f"{found} It should be at least {self.at_least:.0%}.\n{self.hint}")
        if share > self.at_most:
            hint = f"{self._diagnose(mean)} {self.hint}".strip()
            raise Symptom(f"{found} It should be at most {self.at_most:.0%}.\n{hint}")
        return found

    def _diagnose(self, mean: _Run) -> str:
        if mean.regret > 1.2 * mean.random:
            return "Your agent prefers bad arms. Look for a wrong sign, or min in place of max."
        if mean.favourite > 0.97:
            return "Your agent stays with one arm, so it cannot find out that another is better."
        needs_context = bool(mean.fixed_arm > mean.random / 3)
        if mean.regret > 0.9 * mean.random:
            cause = "Your agent does not seem to learn. Does `update` change what `act` uses?"
            return cause + " Do both use the context?" * needs_context
        if needs_context and mean.regret > 0.9 * mean.fixed_arm:
            return "One fixed arm would do about as well. Does your agent use the context?"
        return "Your agent learns, but explores too much or too little."

    def _play(self, student: Student, rng: Generator) -> _Run:
        env, blocks = self.draw_env(rng), []
        benchmark = Benchmark(self.regret, base_of(env).problem)
        recorder = Recorder(lambda block, arms, rewards: blocks.append(block))
        base_of(env).listeners.append(recorder)
        agent = self.build(student, env, draw_seed(rng), self.draw_settings(rng))
        arms = play(agent, env, draw_seed(rng), self.rounds)
        recorder.flush()
        best = benchmark.best_total(np.concatenate([*map(benchmark.competitors, blocks)]).sum(0))
        means = np.concatenate([block.means for block in blocks])
        earned, totals = means[np.arange(len(arms)), arms].sum(), means.sum(axis=0)
        favourite = np.bincount(arms).max() / len(arms)
        return _Run(best - earned, best - totals.mean(), best - totals.max(), favourite)
