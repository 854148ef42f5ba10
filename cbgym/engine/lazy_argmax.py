"""The arm with the highest index, found without computing every index in every round.

An arm's index changes only when the arm is played, or when the time t grows, and it is not meant
to fall as t grows. So an idle arm's index at the end of a short window of rounds is a ceiling for
the whole window. While the leader's index is above the other arms' ceilings, it is played again.

The arms are exactly those of computing every index. If an index is ever seen to fall, every index
is computed in every round from then on.
"""

import math
from typing import Literal, Protocol

import numpy as np
from numpy.random import Generator

from cbgym.base.arrays import Bools, Floats
from cbgym.engine.argmax import best_arm
from cbgym.engine.state import Scratch, ScratchInts, compiled, state

_TRIAL = 128  # an index that is not known to rise is computed in full for this many rounds
_ALWAYS = 2**62
_LEADER, _BAR_END, _WINDOW_END, _FULL_ROUNDS = range(4)


class Indexes(Protocol):
    def index(self, arm: int, t: int) -> float: ...

    def is_above(self, level: float, arm: int, t: int) -> bool:
        """True only if the arm's index is above this level."""
        ...


@state
class LazyArgmax:
    ceilings: Scratch  # each arm's index at the end of the window, or infinity if that is unknown
    bar: Scratch  # until round _BAR_END, only the leader's index can be above this
    marks: ScratchInts
    is_trusted: bool

    def forget(self, arm: int) -> None:
        """Call this when an arm has been played."""
        leader = self.marks[_LEADER]
        if arm != leader:  # a late reward. Only the leader's ceiling is renewed within a window.
            self.marks[_BAR_END], self.marks[_LEADER] = -1, arm
            if self.ceilings[leader] == math.inf:
                self.marks[_WINDOW_END] = -1
        self.ceilings[arm] = math.inf

    def forget_all(self) -> None:
        """Call this when the formula has changed."""
        for arm in range(len(self.ceilings)):
            self.ceilings[arm] = math.inf
        self.marks[_BAR_END] = self.marks[_WINDOW_END] = -1

    def rounds_with_bar(self, arm: int, t: int) -> int:
        """The number of rounds from t in which an index above `bar` makes this arm the best."""
        return int(self.marks[_BAR_END] - t + 1) if arm == self.marks[_LEADER] else 0

    def choose(
        self, indexes: Indexes, t: int, mask: Bools, rng: Generator, out: Floats
    ) -> tuple[int, float]:
        """What `best_arm` gives for the indexes at time t."""
        marks, leader = self.marks, self.marks[_LEADER]
        if t <= marks[_BAR_END] and mask[leader] and indexes.is_above(self.bar[0], leader, t):
            return leader, 1.0
        if not marks[_FULL_ROUNDS]:
            if t > marks[_WINDOW_END]:
                self.start_window(indexes, t)
            elif self.ceilings[leader] == math.inf:
                self.renew_ceiling(indexes, leader, t)
        winner = -1
        if not marks[_FULL_ROUNDS]:
            winner, marks[_BAR_END] = self.highest_ceiling(), marks[_WINDOW_END]
            if not (mask[winner] and indexes.is_above(self.bar[0], winner, t)):
                winner = self.compare_close_arms(indexes, winner, t, mask, out)
                if winner == leader:
                    self.lower_bar(indexes, t, mask, out)
        if marks[_FULL_ROUNDS]:
            self.compare_all(indexes, t, mask, out)
        elif winner >= 0:
            marks[_LEADER] = winner
            return winner, 1.0
        marks[_BAR_END] = -1
        marks[_LEADER], probability = best_arm(out, mask, rng)
        return marks[_LEADER], probability

    def start_window(self, indexes: Indexes, t: int) -> None:
        ceilings, fell = self.ceilings, False
        # With many arms, many indexes are close, and a shorter window tells them apart.
        end = self.marks[_WINDOW_END] = t + (t // 128 if len(ceilings) <= 32 else t // 512)
        if not self.is_trusted:
            for arm in range(len(ceilings)):
                if ceilings[arm] == math.inf:
                    ceilings[arm] = indexes.index(arm, t)
        for arm in range(len(ceilings)):
            earlier, ceilings[arm] = ceilings[arm], ceiling_of(indexes.index(arm, end))
            fell |= (ceiling_of(ceilings[arm]) < earlier) & (earlier < math.inf)
        if fell and not self.is_trusted:
            self.marks[_FULL_ROUNDS] = _ALWAYS

    def renew_ceiling(self, indexes: Indexes, arm: int, t: int) -> None:
        self.ceilings[arm] = ceiling_of(indexes.index(arm, self.marks[_WINDOW_END]))
        if not self.is_trusted and not indexes.index(arm, t) <= self.ceilings[arm]:
            self.marks[_FULL_ROUNDS] = _ALWAYS

    def highest_ceiling(self) -> int:
        """The arm with the highest ceiling. The second highest ceiling becomes the bar."""
        best, bar, found = -math.inf, -math.inf, 0
        for arm in range(len(self.ceilings)):
            ceiling = self.ceilings[arm]
            lower = best if best < ceiling else ceiling
            found = arm if ceiling > best else found
            best, bar = ceiling if ceiling > best else best, lower if lower > bar else bar
        self.bar[0] = bar
        return found

    def compare_close_arms(
        self, indexes: Indexes, first: int, t: int, mask: Bools, out: Floats
    ) -> int:
        """The arm with the highest index, or -1 for a tie. It sets the bar for that arm.

        `out` gets the index of each arm that could have been the highest, and -infinity elsewhere.
        """
        ceilings, winner, tied = self.ceilings, first, not mask[first]
        best = require_number(indexes.index(first, t)) if mask[first] else -math.inf
        first_index = best
        for arm in range(len(out)):
            out[arm] = -math.inf
            if ceilings[arm] >= best and mask[arm] and arm != first:
                index = out[arm] = require_number(indexes.index(arm, t))
                if index >= best:
                    winner, best, tied = arm, index, index == best
                if index > ceilings[arm]:
                    self.marks[_FULL_ROUNDS] = _ALWAYS
        out[first] = first_index
        if winner != first:
            self.bar[0] = ceilings[first]
        return -1 if tied else winner

    def lower_bar(self, indexes: Indexes, t: int, mask: Bools, out: Floats) -> None:
        """If the leader is under the bar, use a shorter window for the arms that are close."""
        leader, ceilings = self.marks[_LEADER], self.ceilings
        lead, share, bar = out[leader], 1.0, -math.inf
        for arm in range(len(out)):
            if ceilings[arm] >= lead and arm != leader:
                if not (mask[arm] and ceilings[arm] - out[arm] < math.inf):
                    return
                share = min(share, (lead - out[arm]) / (ceilings[arm] - out[arm]))
        end = t + int(share / 2 * (self.marks[_WINDOW_END] - t))
        for arm in range(len(out)):
            if arm != leader:
                is_close = ceilings[arm] >= lead
                bar = max(bar, ceiling_of(indexes.index(arm, end)) if is_close else ceilings[arm])
        self.bar[0], self.marks[_BAR_END] = bar, end

    def fill(self, indexes: Indexes, t: int, mask: Bools, out: Floats) -> None:
        """Compute every index."""
        for arm in range(len(out)):
            out[arm] = indexes.index(arm, t)
        for arm in range(len(out)):
            require_number(out[arm] if mask[arm] else 0.0)

    def compare_all(self, indexes: Indexes, t: int, mask: Bools, out: Floats) -> None:
        self.fill(indexes, t, mask, out)
        if self.marks[_FULL_ROUNDS] < _ALWAYS:
            self.marks[_FULL_ROUNDS] -= 1
            for arm in range(len(out)):
                if ceiling_of(indexes.index(arm, t + 1)) < out[arm]:
                    self.marks[_FULL_ROUNDS] = _ALWAYS


def lazy_argmax(n_arms: int, rises: Literal["surely", "perhaps", "no"]) -> LazyArgmax:
    """`rises` says whether an idle arm's index is known to stay level or rise as t grows."""
    marks = np.array([0, -1, -1, {"surely": 0, "perhaps": _TRIAL, "no": _ALWAYS}[rises]])
    return LazyArgmax(np.full(n_arms, math.inf), np.zeros(1), marks, rises == "surely")


@compiled
def ceiling_of(index: float) -> float:
    """A number above the index by far more than its rounding error. NaN gives infinity."""
    ceiling = index + 1e-9 * abs(index)
    return ceiling if ceiling < math.inf else math.inf


@compiled
def require_number(index: float) -> float:
    if math.isnan(index):
        raise ValueError("index() gave NaN; look for 0 / 0, or a root or logarithm below 0")
    return index
