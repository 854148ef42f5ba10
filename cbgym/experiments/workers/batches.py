"""Sharing runs among workers.

A worker is given many runs, and returns after about a quarter of a second with those that it has
played. So short runs are sent and stored in groups, long ones come back one at a time, and their
length need not be known in advance.
"""

import collections
import concurrent.futures
import dataclasses
import math
import time
import traceback
from collections.abc import Iterable, Iterator
from typing import NamedTuple, Protocol

from cbgym.agent.names import AgentFactory
from cbgym.experiments.meter import Tick
from cbgym.experiments.series import play_seeds
from cbgym.experiments.setting import Setting
from cbgym.results.curves import CurveCollector, Curves

_SECONDS = 0.25  # a worker returns its finished runs about this often
_MAX_RUNS, _MAX_CELLS = 10_000, 1000  # in a batch

Batch = list[tuple[str, AgentFactory, list[int]]]
"""For some cells of one environment and one grid: the key, the agent and the seeds to play."""


@dataclasses.dataclass(frozen=True, eq=False)
class Cell:
    """One agent in one environment.

    Attributes:
        key: Its name. In a study, the digest of all that decides its numbers, except the seed.
        family: What the agents of one grid share.
    """

    key: str
    setting: Setting
    factory: AgentFactory
    family: str
    seeds: list[int]


class Failure(NamedTuple):
    """The traceback of a run, and its exception if that could be sent back."""

    traceback: str
    error: BaseException | None = None


class Outcome(NamedTuple):
    """By key, the runs that were played, and those that failed."""

    played: dict[str, Curves]
    failed: dict[str, Failure]


class Pool(Protocol):
    """Workers that play batches."""

    max_crashes: int
    """How many workers a cell may crash before it has failed."""
    crash_errors: tuple[type[BaseException], ...]
    """What a future raises when its worker crashes."""

    def size(self) -> int: ...

    def submit(self, setting: Setting, batch: Batch) -> concurrent.futures.Future[Outcome]: ...

    def close(self) -> None: ...


def play_batch(setting: Setting, batch: Batch, tick: Tick = lambda rounds: None) -> Outcome:
    """Play at least one of the runs, and more while the next is likely to end in time."""
    played: dict[str, CurveCollector] = collections.defaultdict(CurveCollector)
    failed: dict[str, Failure] = {}
    start = last = time.perf_counter()

    def steps() -> Iterator[None]:
        for key, factory, seeds in batch:
            done = 0
            try:
                for curves in () if key in failed else play_seeds(setting, factory, seeds, tick):
                    played[key].add(curves)
                    done += len(curves.seeds)
                    yield
            except (Exception, SystemExit) as error:
                failed[key] = Failure(f"With seed {seeds[done]}:\n{traceback.format_exc()}", error)
                yield

    for _ in steps():
        now = time.perf_counter()
        if (now - start) + (now - last) > _SECONDS:
            break
        last = now
    return Outcome({key: collector.curves() for key, collector in played.items()}, failed)


def play_cells(work: Iterable[tuple[Cell, list[int]]], pool: Pool) -> Iterator[list[Outcome]]:
    """Play the given seeds of each cell, and yield what has come in. A failure ends a cell."""
    queue = _Queue(work)
    running: dict[concurrent.futures.Future[Outcome], list[tuple[Cell, list[int]]]] = {}
    while queue.runs or running:
        size = pool.size()
        while len(running) < size and (batch := queue.take(size)):
            jobs = [(cell.key, cell.factory, seeds) for cell, seeds in batch]
            running[pool.submit(batch[0][0].setting, jobs)] = batch
        outcomes = []
        for future in concurrent.futures.wait(running, 1, "FIRST_COMPLETED").done:
            batch = running.pop(future)
            try:
                outcome = future.result()
            except pool.crash_errors as crash:
                queue.crashes.update(cell.key for cell, _ in batch)
                lost = [c.key for c, _ in batch if queue.crashes[c.key] >= pool.max_crashes]
                why = f"{crash}\nIts process died: it crashed, exited or ran out of memory."
                outcome = Outcome({}, dict.fromkeys(lost, Failure(why)))
            queue.put_back(batch, outcome)
            outcomes.append(outcome)
        yield outcomes


class _Queue:
    """The runs that are waiting for a worker."""

    def __init__(self, work: Iterable[tuple[Cell, list[int]]]) -> None:
        self._waiting = collections.deque(work)
        self._failed: set[str] = set()
        self.runs = sum(len(seeds) for _, seeds in self._waiting)
        self.crashes: collections.Counter[str] = collections.Counter()

    def take(self, workers: int) -> list[tuple[Cell, list[int]]]:
        """A batch that leaves enough for the others. After a crash, a cell is retried alone."""
        room = min(_MAX_RUNS, math.ceil(self.runs / (2 * workers - 1)))
        batch: list[tuple[Cell, list[int]]] = []
        while room and self._waiting and (not batch or self._joins(batch)):
            cell, seeds = self._waiting.popleft()
            if cell.key not in self._failed:
                seeds, rest = seeds[:room], seeds[room:]
                self._waiting.extendleft([(cell, rest)] if rest else [])
                batch.append((cell, seeds))
                room -= len(seeds)
            self.runs -= len(seeds)
        return batch

    def put_back(self, batch: list[tuple[Cell, list[int]]], outcome: Outcome) -> None:
        """Put the runs that a worker did not finish back in the queue."""
        self._failed.update(outcome.failed)
        for cell, seeds in reversed(batch):
            done = set(outcome.played[cell.key].seeds if cell.key in outcome.played else ())
            if done:
                del self.crashes[cell.key]
            if rest := [seed for seed in seeds if seed not in done]:
                self._waiting.appendleft((cell, rest))
                self.runs += len(rest)

    def _joins(self, batch: list[tuple[Cell, list[int]]]) -> bool:
        first, cell = batch[0][0], self._waiting[0][0]
        alike = cell.setting is first.setting and cell.family == first.family
        has_crashed = self.crashes[cell.key] or self.crashes[first.key]
        return alike and not has_crashed and len(batch) < _MAX_CELLS
