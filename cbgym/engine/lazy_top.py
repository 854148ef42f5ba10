"""The k arms with the highest scores, and a way to find them without computing every index.

As in `lazy_argmax`, an idle arm's index at the end of a short window is a ceiling for the whole
window. While the arms of the last list are above all other arms' ceilings, only their order can
change. The lists are exactly those of computing every index.
"""

import math

import numpy as np
from numpy.random import Generator

from cbgym.base.arrays import Bools, Floats, Ints
from cbgym.engine.argmax import best_arm, count_available
from cbgym.engine.lazy_argmax import Indexes, ceiling_of, require_number
from cbgym.engine.state import Scratch, ScratchInts, compiled, state, unsigned

_NOW, _WINDOW_END = range(2)
_BAR, _UNIT = range(2)


@compiled
def take_top(
    scores: Floats, mask: Bools, rng: Generator, arms: Ints, probabilities: Floats
) -> None:
    """Fill each slot with the `best_arm` among those that are left."""
    size = min(len(arms), count_available(mask))
    for slot in range(size):
        arms[slot], probabilities[slot] = best_arm(scores, mask, rng)
        mask[arms[slot]] = False
    finish_list(size, mask, arms, probabilities)


@compiled
def finish_list(size: int, mask: Bools, arms: Ints, probabilities: Floats) -> None:
    """Make the first `size` arms available again, and repeat the first arm in the other slots."""
    for slot in range(size):
        mask[arms[slot]] = True
    for slot in range(size, len(arms)):
        arms[slot], probabilities[slot] = arms[0], 1.0


@state
class LazyTop:
    leaders: ScratchInts  # the last list, followed by room for the arms that tie with its end
    values: Scratch  # their indexes, falling. Among equals, the higher arm number comes first.
    ceilings: Scratch  # -infinity for an arm of the last list, and infinity where it is unknown
    levels: Scratch  # the highest ceiling, and the unit that the formula was given
    marks: ScratchInts
    n_slots: int

    def bar(self) -> float:
        """No arm outside the last list has a higher index, for `rounds_with_bar` rounds."""
        return float(self.levels[_BAR])

    def rounds_with_bar(self) -> int:
        return int(self.marks[_WINDOW_END] - self.marks[_NOW] + 1)

    def check_formula(self, t: int, unit: float) -> None:
        """Start again if the time or the formula has changed in any other way than expected."""
        if t != self.marks[_NOW] or unit != self.levels[_UNIT]:
            self.marks[_NOW], self.marks[_WINDOW_END], self.levels[_UNIT] = t, -1, unit

    def advance(self, rounds: int) -> None:
        self.marks[_NOW] += rounds

    def forget(self, arm: int) -> None:
        """Call this when an arm has been played."""
        if self.ceilings[unsigned(arm)] != -math.inf:
            self.ceilings[arm] = self.levels[_BAR] = math.inf

    def choose(
        self, indexes: Indexes, mask: Bools, rng: Generator, arms: Ints, probabilities: Floats
    ) -> None:
        """What `take_top` gives for the indexes now."""
        t, size, leaders = self.marks[_NOW], self.n_slots, self.leaders
        if t > self.marks[_WINDOW_END]:
            self.start_window(indexes, t)
        for slot in range(size):
            arm = arms[slot] = leaders[slot]
            self.insert(arm, indexes.index(arm, t) if mask[unsigned(arm)] else -math.inf, slot)
        is_contested = self.values[size - 1] <= self.levels[_BAR]
        if is_contested:
            size = self.add_close_arms(indexes, t, mask)
        for slot in range(self.n_slots):
            probabilities[slot] = self.break_tie(slot, size, rng)
        if is_contested:
            self.renew(indexes, arms)
        for slot in range(self.n_slots):
            arms[slot] = leaders[slot] if self.values[slot] > -math.inf else leaders[0]

    def start_window(self, indexes: Indexes, t: int) -> None:
        end = self.marks[_WINDOW_END] = t + t // 512
        bar = -math.inf
        for arm in range(len(self.ceilings)):
            if self.ceilings[arm] != -math.inf:
                self.ceilings[arm] = ceiling_of(indexes.index(arm, end))
                bar = max(bar, self.ceilings[arm])
        self.levels[_BAR] = bar

    def insert(self, arm: int, value: float, size: int) -> None:
        """Put an arm in its place among the first `size` leaders."""
        leaders, values, at, one = self.leaders, self.values, unsigned(size), unsigned(1)
        require_number(value)
        while at and (
            values[at - one] < value or (values[at - one] == value and leaders[at - one] < arm)
        ):
            leaders[at], values[at] = leaders[at - one], values[at - one]
            at -= one
        leaders[at], values[at] = arm, value

    def add_close_arms(self, indexes: Indexes, t: int, mask: Bools) -> int:
        """Insert each arm whose index is high enough for the list. Returns the new `size`."""
        values, size, last = self.values, self.n_slots, unsigned(self.n_slots - 1)
        for arm in range(len(mask) - 1, -1, -1):
            ceiling = self.ceilings[unsigned(arm)]
            if ceiling >= values[last] and ceiling != -math.inf and mask[arm]:
                value = indexes.index(arm, t)
                if not value < values[last]:
                    self.insert(arm, value, size)
                    size += 1
                    while values[unsigned(size - 1)] < values[last]:
                        size -= 1
        return size

    def break_tie(self, slot: int, size: int, rng: Generator) -> float:
        """Give a slot one of the arms that tie for it, and return that arm's probability."""
        leaders, values, ties = self.leaders, self.values, 1
        while slot + ties < size and values[unsigned(slot + ties)] == values[slot]:
            ties += 1
        if ties == 1 or values[slot] == -math.inf:
            return 1.0
        for at in range(slot + int(rng.random() * ties), slot, -1):
            leaders[at - 1], leaders[at] = leaders[at], leaders[at - 1]
        return 1 / ties

    def renew(self, indexes: Indexes, earlier: Ints) -> None:
        """Give a ceiling to each arm that has left the list, and set the bar."""
        ceilings, bar = self.ceilings, -math.inf
        for slot in range(self.n_slots):
            ceilings[unsigned(earlier[slot])] = math.inf
        for slot in range(self.n_slots):
            ceilings[unsigned(self.leaders[slot])] = -math.inf
        for arm in range(len(ceilings)):
            if ceilings[arm] == math.inf:
                ceilings[arm] = ceiling_of(indexes.index(arm, self.marks[_WINDOW_END]))
            bar = ceilings[arm] if ceilings[arm] > bar else bar
        self.levels[_BAR] = bar


def lazy_top(n_arms: int, n_slots: int) -> LazyTop:
    """For an index that never falls while its arm is idle."""
    leaders, ceilings = np.arange(n_arms), np.full(n_arms, math.inf)
    ceilings[:n_slots] = -math.inf
    return LazyTop(leaders, np.zeros(n_arms), ceilings, np.zeros(2), np.array([0, -1]), n_slots)
