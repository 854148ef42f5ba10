"""The order in which a table's rounds are learned.

A learner that takes one round at a time assumes that the first rounds are like the others. In a
table that was sorted by its reward or by a number such as the age, they are not.
"""

from collections.abc import Iterable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from cbgym.base.arrays import Floats, Ints

SAMPLE = 128  # rows. So many values are never in order by chance.
FEW = 8  # rows that differ from the usual value; fewer may well all come first or last


def sample_rows(n_rows: int) -> Ints:
    """Evenly spaced rows: enough to show whether a column is sorted."""
    return np.linspace(0, n_rows - 1, min(n_rows, SAMPLE)).astype(np.int64)


def order_if_sorted(rewards: Floats, columns: Iterable[NDArray[Any]]) -> Ints | None:
    """A fixed random order of the rounds if they are sorted, and otherwise None.

    Args:
        rewards: Of every round. They also count as sorted if each long stretch is, such as a day.
        columns: Other numbers, from the `sample_rows`.
    """
    if len(rewards) <= 2 * FEW:
        return None
    if _is_sorted(rewards, _steps_down_by_chance(rewards) / 10) or any(map(_is_sorted, columns)):
        return np.random.default_rng(0).permutation(len(rewards))
    return None


def _is_sorted(values: NDArray[Any], exceptions: float = 0) -> bool:
    ups, downs = (values[1:] > values[:-1]).sum(), (values[1:] < values[:-1]).sum()
    return bool(min(ups, downs) <= exceptions and (values != np.median(values)).sum() >= FEW)


def _steps_down_by_chance(values: Floats) -> float:
    """How often a value is below the one before it, on average over all orders."""
    shares = np.unique(values, return_counts=True)[1] / len(values)
    return float(len(values) * (1 - shares @ shares) / 2)
