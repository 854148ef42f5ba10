"""Choosing where `run` plays an agent's seeds: here, on threads or in other processes."""

import contextlib
import math
from collections.abc import Generator, Iterator

from cbgym.engine.binding import work_seconds
from cbgym.envs.base import base_of
from cbgym.experiments.meter import Tick
from cbgym.experiments.series import play_seeds
from cbgym.experiments.workers.batches import Cell, Pool, play_cells
from cbgym.experiments.workers.pools import Processes, Threads, can_pickle, count_cores
from cbgym.results.curves import Curves

_THREAD_WORK = 300_000  # rounds × arms × features; below it a run is mostly Python's set-up
_PROCESS_SECONDS = 4.0  # starting the processes takes about half of this
_SAMPLE_SECONDS = 0.2  # less says little about the pace of the other runs
_LONG_RUN = 1_000_000  # rounds that take seconds in Python, whatever the agent


class SeedPlayer:
    """Plays the agents of one `run`, which share any processes that it starts."""

    def __init__(self, n_jobs: int | None, tick: Tick) -> None:
        self._asked, self._size, self._tick = n_jobs is not None, n_jobs or count_cores(), tick
        self._processes: Processes | None = None

    def play(self, cell: Cell, compiled: bool) -> Generator[Curves, None, None]:
        """Yield runs as they finish. Compiled loops release the GIL; others need processes."""
        setting, seeds, problem = cell.setting, cell.seeds, base_of(cell.setting.sample).problem
        workers = min(self._size, len(seeds))
        work = setting.rounds * problem.n_arms * (problem.context_dim + 1)
        if compiled and workers > 1 and (self._asked or work >= _THREAD_WORK):
            with contextlib.closing(Threads(workers, self._tick)) as threads:
                yield from _play_in(threads, cell, seeds)
            return
        pace = math.inf if self._asked or setting.rounds >= _LONG_RUN else 0.0
        done, seconds, runs = 0, 0.0, play_seeds(setting, cell.factory, seeds, self._tick)
        while left := len(seeds) - done:
            if min(workers, left) > 1 and pace * left > _PROCESS_SECONDS:
                if can_pickle(setting, cell.factory):
                    self._processes = self._processes or Processes(workers)
                    for curves in _play_in(self._processes, cell, seeds[done:]):
                        self._tick(len(curves.seeds) * setting.rounds)
                        yield curves
                    return
                workers = 1
            began = work_seconds()
            yield (curves := next(runs))
            took = work_seconds() - began
            if done or took > 2 * _PROCESS_SECONDS:  # the first run may include imports
                seconds += took
            done += len(curves.seeds)
            pace = seconds / max(done - 1, 1) if seconds > _SAMPLE_SECONDS else 0.0

    def close(self) -> None:
        if self._processes:
            self._processes.close()


def _play_in(pool: Pool, cell: Cell, seeds: list[int]) -> Iterator[Curves]:
    """Unlike a study, a run ends at its first failure."""
    for outcomes in play_cells([(cell, seeds)], pool):
        for played, failed in outcomes:
            yield from played.values()
            for traceback, error in failed.values():
                if error and isinstance(pool, Processes):  # its own traceback stayed there
                    error.add_note(traceback)
                raise error or RuntimeError(traceback)
