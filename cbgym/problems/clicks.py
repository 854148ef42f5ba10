"""Click models: how a user reads a list of arms, and what the list is worth.

The formulas take one list, in Python or in a compiled loop. They also take many lists at
once: each entry of `arms`, `coins` and `out` is then an array.
"""

import math
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from cbgym.base.arguments import choice, whole
from cbgym.base.arrays import Floats, Ints
from cbgym.problems.block import Block, spread
from cbgym.spaces import checked_examination

ROUNDING = 1e-12  # a list this close to the best is a best list, in another order
_UNSEEN_SKIPPED_CLICKED = np.array([math.nan, 0.0, 1.0])


def is_new(arms: Any, slot: int) -> Any:
    """Whether no earlier slot holds this slot's arm."""
    new = True
    for earlier in range(slot):
        new = new & (arms[earlier] != arms[slot])
    return new


def read_slot(seen: Any, chance: Any, coin: Any, stops: bool) -> tuple[Any, Any, Any]:
    """Whether the slot is clicked, whether the user goes on, and the reward: 1, 0 or NaN."""
    clicked = seen & (coin < chance)
    return clicked, seen ^ (clicked & stops), _UNSEEN_SKIPPED_CLICKED[1 * seen + clicked]


def click(means: Any, arms: Any, coins: Any, examination: Any, stops: bool, out: Any) -> None:
    """Fill `out` with each slot's reward. The user passes over an arm that is repeated."""
    reached = True
    for slot in range(len(examination)):
        seen, chance = reached & is_new(arms, slot), examination[slot] * means[arms[slot]]
        _, goes_on, out[slot] = read_slot(seen, chance, coins[slot], stops)
        reached = goes_on | (reached ^ seen)


def expected_clicks(means: Any, arms: Any, examination: Any, stops: bool) -> Any:
    """The mean reward of a list."""
    total, reached = 0.0, 1.0
    for slot in range(len(examination)):
        chance = reached * examination[slot] * means[arms[slot]] * is_new(arms, slot)
        total, reached = total + chance, reached - stops * chance
    return total


class ClickModel(NamedTuple):
    """A user reads from the top. An arm's mean is the chance of a click if the user looks at it.

    The methods take a block of one environment, or the stacked blocks of a vector environment.

    Attributes:
        examination: For each slot, the chance that a user who gets that far looks at it.
        stops: Whether the user leaves after the first click.
    """

    examination: Floats
    stops: bool

    @property
    def n_slots(self) -> int:
        return len(self.examination)

    def pay(self, block: Block, row: int, arms: Ints) -> Floats:
        """Each slot's reward in one round."""
        if arms.ndim == 1:  # Python's own numbers are quicker than NumPy's
            paid = [0.0] * len(arms)
            means, coins = block.means[row].data, block.noise[row].tolist()
            click(means, arms.tolist(), coins, self.examination.tolist(), self.stops, paid)
            return np.array(paid)
        rewards, coins = np.empty(arms.shape), block.noise[:, row].T
        click(*_flat(block.means[:, row], arms), coins, *self, rewards.T)
        return rewards

    def regret(self, block: Block, row: int, arms: Ints) -> Any:
        """How far a list's mean reward lies below the best list's in one round."""
        best = self.best(block)
        if arms.ndim == 1:
            means, looks = block.means[row].data, self.examination.tolist()
            gap = best.item(row, 0) - expected_clicks(means, arms.tolist(), looks, self.stops)
            return gap if gap > ROUNDING else 0.0
        gap = best[:, row, 0] - expected_clicks(*_flat(block.means[:, row], arms), *self)
        return np.where(gap > ROUNDING, gap, 0.0)

    def best(self, block: Block) -> Floats:
        """The mean reward of each round's best list, as a table of one column."""
        if block.best_list is None:
            best = np.ascontiguousarray(self._best(block.parts[1]))
            block.best_list = spread(best[..., None], block.size, 1)
        return block.best_list

    def _best(self, means: Floats) -> Any:
        """The best list has the highest means, in falling order."""
        slots = range(self.n_slots)
        if means.size == means.shape[-1]:  # for one round, Python's own floats are quicker
            falling, looks = np.sort(means, None)[::-1].tolist(), self.examination.tolist()
            return np.full(means.shape[:-1], expected_clicks(falling, slots, looks, self.stops))
        return expected_clicks(np.sort(means).T[::-1], slots, *self).T


def _flat(means: Floats, arms: Ints) -> tuple[Any, Any]:
    """All copies' means in one row, and by slot, the place there of each copy's arm."""
    return means.ravel(), arms.T + means.shape[1] * np.arange(len(arms))


def click_model_for(name: str | None, n_slots: int, examination: ArrayLike | None) -> ClickModel:
    """The model of this name. By default `"position"` given `examination`, else `"semi"`."""
    name = name or ("semi" if examination is None else "position")
    n_slots = whole("n_slots", n_slots)
    if choice("click_model", name, ["cascade", "position", "semi"]) != "position":
        if examination is not None:
            raise ValueError(f'examination belongs to click_model="position", not to {name!r}')
        examination = np.ones(n_slots)
    elif examination is None:
        examination = 1 / np.log2(2 + np.arange(n_slots))
    return ClickModel(checked_examination(examination, n_slots), name == "cascade")
