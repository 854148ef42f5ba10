"""Adding up regret, for `cbgym.run` and `RegretTracker`, in memory that does not grow."""

from typing import Any

import numpy as np

from cbgym.base.arrays import Floats, Ints
from cbgym.engine.binding import Binding
from cbgym.engine.state import compiled, signed, state, unsigned
from cbgym.envs.wrappers.benchmarks import Benchmark
from cbgym.problems.block import Block
from cbgym.problems.clicks import ROUNDING, expected_clicks, is_new

compiled(is_new)
compiled(expected_clicks)


@state
class _Totals:
    """`leads`, `sums` and `curves` have a row for each copy of the environment."""

    checkpoints: Ints
    position: Ints  # rounds played, and checkpoints passed
    n_groups: int
    leads: Floats  # how far each competitor is ahead of the learner
    sums: Floats  # of rewards, of optimal choices and of luck
    curves: Floats  # regret and the three sums, at each checkpoint
    pulls: Ints  # since the checkpoint before: a table for each copy, or one for all

    def add_rows(
        self,
        copy: int,
        counts: Ints,
        competitors: Floats,
        best: Floats,
        means: Floats,
        arms: Ints,
        rewards: Floats,
        rows: range,
        steady: bool,
    ) -> None:
        """Add rounds in order, so that the totals round as a hand-written loop's do."""
        leads, sums = self.leads[copy], self.sums[copy]
        lead, earned, optimal, luck = leads[0], sums[0], 0, sums[2]
        for row in rows:
            at, arm = unsigned(0) if steady else row, unsigned(arms[row])
            mean = means[at, arm]
            lead += competitors[at, 0] - mean
            earned += rewards[row]
            optimal += mean == best[at, 0]
            luck += rewards[row] - mean
            counts[arm] += 1
        sums[0], sums[1], sums[2] = earned, sums[1] + optimal, luck
        if len(leads) == 1:  # the usual case, which stays in registers
            leads[0] = lead
            return
        for row in rows:
            share = means[row, arms[row]] / self.n_groups  # the groups' leads are added up
            for competitor in range(len(leads)):
                leads[competitor] += competitors[row, competitor] - share

    def record(self, copy: int, checkpoint: int) -> None:
        leads = self.leads[copy]
        regret = leads[0]
        if len(leads) > 1:
            regret, size = 0.0, len(leads) // self.n_groups
            for first in range(0, len(leads), size):
                highest = -np.inf
                for competitor in range(first, first + size):
                    highest = leads[competitor] if leads[competitor] > highest else highest
                regret += highest
        self.curves[copy, 0, checkpoint] = regret
        for i in range(3):
            self.curves[copy, 1 + i, checkpoint] = self.sums[copy, i]


@state
class _ListTotals(_Totals):
    """For lists, whose only competitor is the best list. `arms` and `rewards` are by slot."""

    examination: Floats
    stops: bool

    def add_rows(
        self,
        copy: int,
        counts: Ints,
        competitors: Floats,
        best: Floats,
        means: Floats,
        arms: Ints,
        rewards: Floats,
        rows: range,
        steady: bool,
    ) -> None:
        sums = self.sums[copy]
        lead, earned, optimal, expected = self.leads[copy, 0], 0, 0, 0.0
        row, end = unsigned(rows.start), unsigned(rows.stop)
        while row < end:
            stop = _end_of_repeats(arms, row, end) if steady else row + unsigned(1)
            mean = expected_clicks(means[row], arms[row], self.examination, self.stops)
            repeats, gap = signed(stop - row), best[row, 0] - mean
            for _ in range(repeats if gap > ROUNDING else 0):
                lead += gap
            optimal += repeats * (gap <= ROUNDING)
            expected += repeats * mean
            for slot in range(len(self.examination)):
                counts[unsigned(arms[row, slot])] += repeats
            row = stop
        for slot in range(len(self.examination)):
            for row in rows:
                earned += rewards[row, slot] > 0
        self.leads[copy, 0] = lead
        sums[0], sums[1], sums[2] = sums[0] + earned, sums[1] + optimal, sums[2] + earned - expected


@compiled
def _end_of_repeats(lists: Ints, start: int, end: int) -> int:
    """The first row with another list than the row `start`."""
    for row in range(start + unsigned(1), end):
        differences = 0
        for slot in range(lists.shape[1]):
            differences |= lists[row, slot] ^ lists[start, slot]
        if differences:
            return row
    return end


class Tally:
    """Totals at each checkpoint. One that is not yet reached holds the totals so far.

    Rounds past the last checkpoint are left out.

    Attributes:
        regret: Expected regret, (copies, checkpoints).
        reward: The rewards received, (copies, checkpoints).
        optimal: The number of rounds in which a best arm or list was played, (copies, checkpoints).
        luck: The rewards received minus their means, (copies, checkpoints).
        pulls: (copies, checkpoints, arms), or with `pooled`, one table for all copies together.
    """

    def __init__(
        self,
        checkpoints: Ints,
        n_arms: int,
        benchmark: Benchmark,
        copies: int = 1,
        pooled: bool = False,
    ) -> None:
        self._benchmark = benchmark
        self._arrays: dict[str, Any] = {
            "checkpoints": checkpoints,
            "position": np.zeros(2, np.int64),
            "leads": np.zeros((copies, benchmark.n_competitors)),
            "sums": np.zeros((copies, 3)),
            "curves": np.zeros((copies, 4, len(checkpoints))),
            "pulls": np.zeros((1 if pooled else copies, len(checkpoints), n_arms), np.int64),
        }
        self._bind()

    regret = property(lambda self: self._arrays["curves"][:, 0])
    reward = property(lambda self: self._arrays["curves"][:, 1])
    optimal = property(lambda self: self._arrays["curves"][:, 2])
    luck = property(lambda self: self._arrays["curves"][:, 3])
    pulls = property(lambda self: self._arrays["pulls"].cumsum(axis=1))

    @property
    def rounds(self) -> int:
        """How many have been counted."""
        return int(self._arrays["position"][0])

    def add(self, block: Block, arms: Ints, rewards: Floats) -> None:
        """Count the first rounds of a block, one for each arm or list played."""
        competitors = self._benchmark.competitors(block)
        best = competitors if self._benchmark.clicks else block.best
        tables = competitors, best, block.means, arms, rewards
        self._loop(*(tables if block.means.ndim == 3 else [table[None] for table in tables]))

    def _bind(self) -> None:
        totals = _Totals(n_groups=self._benchmark.n_groups, **self._arrays)
        table, played = totals.curves, (totals.pulls[0], totals.sums)
        if clicks := self._benchmark.clicks:
            totals = _ListTotals(n_groups=1, **self._arrays, **clicks._asdict())
            played = totals.pulls, table
        self._loop = Binding(totals).bind(_add, table, table, table, *played)

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "_loop"}

    def __setstate__(self, saved: dict[str, Any]) -> None:
        vars(self).update(saved)
        self._bind()


@compiled
def _add(
    totals: _Totals, competitors: Floats, best: Floats, means: Floats, arms: Ints, rewards: Floats
) -> None:
    steady = means.strides[1] == 0 and competitors.strides[1] == 0
    played, passed = totals.position[0], totals.position[1]
    for i in range(unsigned(len(arms))):
        others, top, own, chosen, paid = competitors[i], best[i], means[i], arms[i], rewards[i]
        pulls = totals.pulls[i if len(totals.pulls) > 1 else unsigned(0)]
        start, played, passed = 0, totals.position[0], totals.position[1]
        while start < len(chosen) and passed < len(totals.checkpoints):
            stop = min(len(chosen), start + totals.checkpoints[passed] - played)
            rows = range(unsigned(start), unsigned(stop))
            counts = pulls[unsigned(passed)]
            if steady:  # as a constant, it lets the compiler make a far tighter loop
                totals.add_rows(i, counts, others, top, own, chosen, paid, rows, True)
            else:
                totals.add_rows(i, counts, others, top, own, chosen, paid, rows, False)
            totals.record(i, unsigned(passed))
            start, played = stop, played + stop - start
            passed += played == totals.checkpoints[passed]
    totals.position[0], totals.position[1] = played, passed
