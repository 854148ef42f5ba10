"""Following one run as it plays: its progress, its running time and the user's metrics."""

import contextlib
import math
from collections.abc import Callable, Iterator, Mapping
from typing import Any

import numpy as np

from cbgym.base.arguments import scalar
from cbgym.base.arrays import Ints
from cbgym.base.seeding import rewinding
from cbgym.engine.binding import work_seconds
from cbgym.problems.block import Block
from cbgym.results.measurements import COLUMNS

Tick = Callable[[int], None]
"""Called with the number of rounds played since the last call. It may raise, to stop the run."""
Metrics = Mapping[str, Callable[[Any, Any], Any]]
"""Functions from the agent and the environment to a number, by name."""

_TICK_ROUNDS = 100  # the fewest that are worth reporting


def check_metrics(metrics: Any) -> None:
    """Require a dict from names to functions. A name must not be a column of the tables already."""
    if not isinstance(metrics, Mapping) or not all(map(callable, metrics.values())):
        example = '{"error": lambda agent, env: ...}'
        raise ValueError(f"metrics must be functions by name, such as {example}, got {metrics!r}")
    for name in metrics:
        if not isinstance(name, str) or not name:
            raise ValueError(f"a metric's name must be text, got {name!r}")
        if name in COLUMNS or any(name in (f"{each}_low", f"{each}_high") for each in metrics):
            raise ValueError(f"the tables already have a column {name!r}; rename this metric")


class Meter:
    """Counts a run's rounds, and measures the agent at each checkpoint.

    Attributes:
        env: The environment that metrics are given.
        rounds_left: Until the next measurement. A loop must call `advance` no later than that.
        values: Each metric at each checkpoint.
    """

    def __init__(self, agent: Any, metrics: Metrics, checkpoints: Ints, tick: Tick) -> None:
        self._agent, self._metrics, self._tick = agent, metrics, tick
        self.values = {name: np.full((1, len(checkpoints)), np.nan) for name in metrics}
        self.env: Any = None
        self._due = [*(checkpoints.tolist() if metrics else ()), 2**62]
        self.rounds_left: int = self._due[0]
        self._played = self._unreported = self._passed = 0
        self._start = work_seconds()

    def advance(self, rounds: int, block: Block | None = None, row: int = 0) -> bool:
        """Count rounds that the agent has learned from, and say whether it was then measured.

        A loop that plays without the environment gives the block and row of its last round.
        """
        self._played += rounds
        self._unreported += rounds
        if self._unreported >= _TICK_ROUNDS or block:
            self._tick(self._unreported)
            self._unreported = 0
        self.rounds_left -= rounds
        if self.rounds_left > 0:
            return False
        if block:
            self.env.point_at(block, row, self._played)
        with self._not_timed():
            now = {name: self._measure(name) for name in self._metrics}
        while self._due[self._passed] <= self._played:  # a batch may pass several checkpoints
            for name, value in now.items():
                self.values[name][0, self._passed] = value
            self._passed += 1
        self.rounds_left = self._due[self._passed] - self._played
        return True

    def record(self, block: Block, row: int, arm: Any, reward: Any) -> None:
        """As a listener, it follows an agent that runs its own loop."""
        self.advance(1)

    def restart(self) -> None:
        pass

    def finish(self) -> float:
        """End the run, and give the seconds that it took."""
        self._tick(self._unreported)
        return work_seconds() - self._start

    @contextlib.contextmanager
    def _not_timed(self) -> Iterator[None]:
        began = work_seconds()
        yield
        self._start += work_seconds() - began

    def _measure(self, name: str) -> float:
        rng = getattr(self._agent, "rng", None)  # measuring must not change the run
        with rewinding(rng) if isinstance(rng, np.random.Generator) else contextlib.nullcontext():
            try:
                value = self._metrics[name](self._agent, self.env)
            except Exception as error:
                error.add_note(f"It was raised by the metric {name!r}, for {self._agent!r}.")
                raise
        if value is not None and (np.ndim(value) or not hasattr(value, "__float__")):
            raise ValueError(f"the metric {name!r} must give one number or None, got {value!r}")
        return math.nan if value is None else float(scalar(value))
