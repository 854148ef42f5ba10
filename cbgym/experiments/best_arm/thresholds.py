"""The evidence that the stopping rule asks for after t rounds."""

import math
from collections.abc import Callable

import numpy as np

from cbgym.base.arguments import choice, number
from cbgym.base.arrays import Floats

Threshold = str | Callable[[int, float], float]

_MAX_KEPT = 2_000_000

_FORMULAS: dict[str, Callable[[Floats, float, int], Floats]] = {
    "safe": lambda t, delta, n_arms: np.log(2 * t * max(n_arms - 1, 1)) - math.log(delta),
    "heuristic": lambda t, delta, n_arms: np.log(np.log(t) + 1) - math.log(delta),
}


class Thresholds:
    """A table that all runs share, and that grows as far as the longest of them."""

    def __init__(self, threshold: Threshold, delta: float, n_arms: int) -> None:
        self._rule = threshold if callable(threshold) else choice("threshold", threshold, _FORMULAS)
        self._delta, self._n_arms, self._table = delta, n_arms, np.empty(0)
        self.between(0, 2)

    def between(self, start: int, stop: int) -> Floats:
        """The thresholds after rounds `start` + 1 to `stop`."""
        table = self._table
        if stop <= len(table):
            return table[start:stop]
        if start > len(table) or stop > _MAX_KEPT:
            return self._compute(start, stop)
        table = self._table = np.append(table, self._compute(len(table), stop))
        return table[start:]

    def _compute(self, start: int, stop: int) -> Floats:
        if isinstance(self._rule, str):
            rounds = np.arange(start + 1, stop + 1, dtype=np.float64)
            return _FORMULAS[self._rule](rounds, self._delta, self._n_arms)
        values = (self._rule(t, self._delta) for t in range(start + 1, stop + 1))
        return np.array([number("the threshold", value) for value in values]).clip(0)
