"""A block: drawn rounds, checked once and laid out for the environments and the runner."""

import functools
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from cbgym.base.arrays import Floats, Ints


def payout(mean: Any, scale: Any, noise: Any, binary: bool) -> Any:
    """The reward of an arm: of numbers or of arrays, in Python or in a compiled loop."""
    return (noise < mean) * 1.0 if binary else mean + scale * noise


class Block:
    """Rounds as tables with a row per round and, except for `contexts`, a column per arm.

    What does not change from row to row, or from arm to arm, is stored once and broadcast. An
    unavailable arm has the worst reward as its mean and no noise, so it needs no special case.
    Where an action is a list, `noise` has a column per slot, and a `ClickModel` pays.
    A vector environment stacks its copies' tables along a further, leading axis.
    """

    best_list: Floats | None = None  # like `best`, once a `ClickModel` has worked it out

    def __init__(self, size: int, n_arms: int, binary: bool, *parts: NDArray[Any]) -> None:
        self.size, self.n_arms, self.binary, self.parts = size, n_arms, binary, parts
        contexts, *tables = parts
        self.contexts = spread(contexts, size, contexts.shape[-1])
        self.means, self.scale, self.noise, self.available = [
            spread(table, size, n_arms if table.shape[-1] == 1 else table.shape[-1])
            for table in tables
        ]
        self.masked = parts[-1].shape[-1] > 1

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self.size, self.n_arms, self.binary, *self.parts)

    @functools.cached_property
    def best(self) -> Floats:
        """The highest mean of each round, as a table of one column."""
        means = self.parts[1]
        # NumPy reduces along short, contiguous rows slowly.
        if means.flags.c_contiguous and means.shape[-1] <= 32 <= means.shape[-2]:
            best = functools.reduce(np.maximum, means.T).T
        else:
            best = means.max(axis=-1)
        return spread(np.ascontiguousarray(best)[..., None], self.size, 1)

    def pay(self, row: int, arm: Any) -> Any:
        """The reward of an arm in one round."""
        mean, noise = self.means.item(row, arm), self.noise.item(row, arm)
        return payout(mean, self.scale.item(row, arm), noise, self.binary)

    def regret(self, row: int, arm: Any) -> Any:
        """How far an arm's mean lies below the best in one round."""
        return self.best.item(row, 0) - self.means.item(row, arm)

    def rewards(self, rows: int | slice = slice(None)) -> Floats:
        """The reward of every arm."""
        mean, scale, noise = (part[..., rows, :] for part in (self.means, self.scale, self.noise))
        return np.asarray(payout(mean, scale, noise, self.binary))

    def take(self, rows: Ints) -> Self:
        """A block of these rows alone."""
        parts = (part if part.shape[-2] == 1 else part.take(rows, axis=-2) for part in self.parts)
        return type(self)(len(rows), self.n_arms, self.binary, *parts)


def spread(part: NDArray[Any], rows: int, columns: int) -> NDArray[Any]:
    """`numpy.broadcast_to` for the last two axes, at a fifth of its cost."""
    *copies, height, width = part.shape
    if (height, width) == (rows, columns):
        return part
    *outer, down, across = part.strides
    strides = (*outer, down * (height > 1), across * (width > 1))
    return np.ndarray((*copies, rows, columns), part.dtype, part, 0, strides)
