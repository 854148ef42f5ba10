"""Click models: how a user reads a list of arms, and what the list is worth.

The formulas take one list, in Python or in a compiled loop. They also take many lists at
once: each entry of `arms`, `coins` and `out` is then an array. A caller may pass `new`, with
each slot's answer from `is_new`, since asking slot by slot takes time that grows as slots².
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


def click(
    means: Any, arms: Any, coins: Any, examination: Any, stops: bool, out: Any, new: Any = None
) -> None:
    """Fill `out` with each slot's reward. The user passes over an arm that is repeated."""
    reached = True
    for slot in range(len(examination)):
        seen = reached & (is_new(arms, slot) if new is None else new[slot])
        chance = examination[slot] * means[arms[slot]]
        _, goes_on, out[slot] = read_slot(seen, chance, coins[slot], stops)
        reached = goes_on | (reached ^ seen)


def expected_clicks(means: Any, arms: Any, examination: Any, stops: bool, new: Any = None) -> Any:
    """The mean reward of a list."""
    total, reached = 0.0, 1.0
    for slot in range(len(examination)):
        counts = is_new(arms, slot) if new is None else new[slot]
        chance = reached * examination[slot] * means[arms[slot]] * counts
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
        means, places, new = _flat(block, row, arms)
        if arms.ndim == 1:
            paid, coins = [0.0] * len(arms), block.noise[row].tolist()
            click(means, places, coins, self.examination.tolist(), self.stops, paid, new)
            return np.array(paid)
        rewards = np.empty(arms.shape)
        click(means, places, block.noise[:, row].T, *self, rewards.T, new)
        return rewards

    def regret(self, block: Block, row: int, arms: Ints) -> Any:
        """How far a list's mean reward lies below the best list's in one round."""
        means, places, new = _flat(block, row, arms)
        mean = expected_clicks(means, places, self.examination.tolist(), self.stops, new)
        if arms.ndim == 1:
            gap = self.best(block).item(row, 0) - mean
            return gap if gap > ROUNDING else 0.0
        gap = self.best(block)[:, row, 0] - mean
        return np.where(gap > ROUNDING, gap, 0.0)

    def best(self, block: Block) -> Floats:
        """The mean reward of each round's best list, as a table of one column."""
        if block.best_list is None:
            best = np.ascontiguousarray(self._best(block.parts[1]))
            block.best_list = spread(best[..., None], block.size, 1)
        return block.best_list

    def _best(self, means: Floats) -> Any:
        """The best list has the highest means, in falling order."""
        slots, new = range(self.n_slots), [True] * self.n_slots
        if means.size == means.shape[-1]:  # for one round, Python's own floats are quicker
            falling, looks = np.sort(means, None)[::-1].tolist(), self.examination.tolist()
            return np.full(
                means.shape[:-1], expected_clicks(falling, slots, looks, self.stops, new)
            )
        return expected_clicks(np.sort(means).T[::-1], slots, *self, new).T


def _flat(block: Block, row: int, arms: Ints) -> tuple[Any, Any, Any]:
    """All copies' means in one row; and by slot, each arm's place there and whether it is new."""
    if arms.ndim == 1:  # Python's own numbers are quicker than NumPy's
        listed = arms.tolist()
        if len(set(listed)) == len(listed):
            return block.means[row].data, listed, [True] * len(listed)
        first: dict[int, int] = {}
        new = [first.setdefault(arm, slot) == slot for slot, arm in enumerate(listed)]
        return block.means[row].data, listed, new
    means, slots = block.means[:, row], np.arange(arms.shape[1])[:, None]
    places, top = arms.T + means.shape[1] * np.arange(len(arms)), np.empty(means.size, int)
    for slot in reversed(range(len(slots))):
        top[places[slot]] = slot
    return means.ravel(), places, top[places] == slots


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
