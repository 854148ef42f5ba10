"""One agent's runs, and how they are collected."""

import dataclasses
from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

import numpy as np

from cbgym.base.arrays import Floats, Ints


class Summary(NamedTuple):
    """The final regret with a 95% interval for its mean, and averages per round."""

    regret: Any
    regret_low: Any
    regret_high: Any
    average_reward: float
    optimal_share: float
    seeds: int


@dataclasses.dataclass(frozen=True, eq=False)
class Curves:
    """One agent's runs.

    Attributes:
        seeds: The seed of each run.
        regret: Cumulative, (seeds, checkpoints).
        reward: Cumulative, (seeds, checkpoints).
        optimal: The number of rounds in which a best arm was played, (seeds, checkpoints).
        pulls: (checkpoints, arms), summed over the seeds. After some seeds are left out they
            are unknown, and it has no columns.
        logs: A `Log` for each run, if they were asked for.
        files: In a study, the path and digest of each file that the runs opened.
        seconds: The running time of each run; NaN where it is not known.
        metrics: Each of the user's metrics, (seeds, checkpoints).
    """

    seeds: list[int]
    regret: Floats
    reward: Floats
    optimal: Floats
    pulls: Ints
    logs: list[Any] = dataclasses.field(default_factory=list)
    files: frozenset[tuple[str, str]] = frozenset()
    seconds: Floats = dataclasses.field(default_factory=lambda: np.empty(0))
    metrics: dict[str, Floats] = dataclasses.field(default_factory=dict)

    def __post_init__(self) -> None:
        if not len(self.seconds):
            object.__setattr__(self, "seconds", np.full(len(self.seeds), np.nan))

    def summary(self, rounds: int) -> Summary:
        """The summary, given the number of rounds in a run."""
        reward, optimal = (table[:, -1].mean() / rounds for table in (self.reward, self.optimal))
        return Summary(*mean_interval(self.regret[:, -1]), reward, optimal, len(self.seeds))


class CurveCollector:
    """Collects runs as they finish, and keeps only the sum of their pulls."""

    def __init__(self, parts: Iterable[Curves] = ()) -> None:
        self._rows: dict[int, int] = {}  # by seed, in the parts' tables joined end to end
        self._count = 0
        self._tables: list[list[Floats]] = []
        self._logs: dict[int, Any] = {}
        self._pulls: Any = 0
        self._metrics: list[str] = []
        self._files: frozenset[tuple[str, str]] = frozenset()
        for part in parts:
            self.add(part)

    def add(self, part: Curves) -> None:
        self._metrics = self._metrics or list(part.metrics)
        tables = [part.regret, part.reward, part.optimal, part.seconds]
        self._tables.append(tables + [part.metrics[name] for name in self._metrics])
        self._logs.update(zip(part.seeds, part.logs, strict=False))
        first, self._count = self._count, self._count + len(part.seeds)
        self._rows.update(zip(part.seeds, range(first, self._count), strict=True))
        self._pulls += part.pulls
        self._files |= part.files

    def curves(self, order: Sequence[int] | None = None) -> Curves:
        """All runs so far, with their seeds as they came or in the given order."""
        seeds = [seed for seed in order or self._rows if seed in self._rows]
        rows = [self._rows[seed] for seed in seeds]
        taken = slice(None) if rows == list(range(self._count)) else rows
        tables = (np.concatenate(parts)[taken] for parts in zip(*self._tables, strict=True))
        regret, reward, optimal, seconds, *values = tables
        kept = [self._logs[seed] for seed in seeds if seed in self._logs]
        metrics = dict(zip(self._metrics, values, strict=True))
        pulls = self._pulls if len(seeds) == len(self._rows) else self._pulls[:, :0]
        return Curves(seeds, regret, reward, optimal, pulls, kept, self._files, seconds, metrics)


def standard_error(values: Floats) -> Any:
    """The standard error of the mean over the first axis: NaN for a single run."""
    return values.std(axis=0, ddof=1) / np.sqrt(len(values)) if len(values) > 1 else np.nan


def mean_interval(values: Floats, miss: float = 0.05) -> tuple[Floats, Floats, Floats]:
    """The mean over the first axis, and Student's 95% interval for it: NaN for a single run."""
    from scipy.special import stdtrit

    mean = values.mean(axis=0)
    half = stdtrit(len(values) - 1, 1 - miss / 2) * standard_error(values)
    return mean, mean - half, mean + half
