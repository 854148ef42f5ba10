"""Filling a list from an `IndexAgent`. All three classes give the same lists."""

import math
from typing import Any

from cbgym.agent.click_source import ClickSource
from cbgym.agent.index_policy import MeanIndexPolicy
from cbgym.agent.slots import ScoreSlots
from cbgym.base.arrays import Floats, Ints
from cbgym.engine.lazy_top import LazyTop, lazy_top, take_top
from cbgym.engine.state import signed, state, unsigned


@state
class IndexSlots(ScoreSlots):
    """The index's t counts rounds, however many slots each of them shows."""

    def choose(self, arms: Ints, probabilities: Floats) -> None:
        session: Any = self.session
        policy = session.policy
        policy.argmax.fill(policy.indexes(), policy.updates[0], session.mask, session.out)
        take_top(session.out, session.mask, session.rng, arms, probabilities)

    def learn(self, arms: Ints, rewards: Floats, probabilities: Floats) -> None:
        policy: Any = self.session.policy
        t = policy.updates[0]
        for slot in range(len(arms)):
            if self.counts_as_seen(arms[slot], slot, rewards[slot]):
                self.session.learn(arms[slot], rewards[slot], probabilities[slot])
        policy.updates[0] = t + 1
        self.note_round(arms)

    def note_round(self, arms: Ints) -> None:
        pass


@state
class LazyIndexSlots(IndexSlots):
    """For an index that surely never falls while its arm is idle."""

    top: LazyTop

    def choose(self, arms: Ints, probabilities: Floats) -> None:
        session: Any = self.session
        policy = session.policy
        self.top.check_formula(policy.updates[0], policy.rewards.unit())
        self.top.choose(policy.indexes(), session.mask, session.rng, arms, probabilities)

    def note_round(self, arms: Ints) -> None:
        for slot in range(len(arms)):
            self.top.forget(arms[slot])
        self.top.advance(1)


@state
class MeanIndexSlots(LazyIndexSlots):
    """For an index of the plain mean, where every slot that the user reaches is seen."""

    def streak(self, source: ClickSource, start: int, stop: int) -> int:
        """Show the last list again while its indexes stay in order, and above the bar."""
        policy: Any = self.session.policy
        top, counts, sums = self.top, policy.model.counts, policy.model.sums
        leaders, n_slots, t = top.leaders, unsigned(top.n_slots), policy.updates[0]
        most, played = min(self.longest_streak(), signed(stop - start)), 0
        formula, bar = policy.indexes().formula, top.bar()
        while played < most:
            index, in_order = math.inf, True
            for slot in range(n_slots):
                above, arm = index, unsigned(leaders[slot])
                index = formula.index(sums[arm] / counts[arm], counts[arm], float(t + played))
                in_order &= index < above
            if not (in_order & (index > bar)):
                break
            row, reached = start + unsigned(played), True
            for slot in range(n_slots):
                arm = unsigned(leaders[slot])
                clicked, goes_on = source.pay_slot(row, slot, arm, reached)
                counts[arm] += reached
                sums[arm] += clicked
                policy.rewards.pass_over(arm, reached)
                reached = goes_on
            played += 1
        for slot in range(top.n_slots if played else 0):
            policy.argmax.forget(leaders[slot])
        policy.updates[0] += played
        top.advance(played)
        return played

    def longest_streak(self) -> int:
        """The rounds for which the bar holds, and no reward needs to be measured."""
        policy: Any = self.session.policy
        top, (low, high) = self.top, policy.rewards.usual_range()
        top.check_formula(policy.updates[0], policy.rewards.unit())
        most = top.rounds_with_bar() if low <= 0 and high >= 1 else 0
        for slot in range(top.n_slots):
            most = min(most, policy.rewards.rounds_unmeasured(top.leaders[slot]))
        return most


def index_slots(session: Any, examination: Floats, zeros: Floats) -> IndexSlots:
    """The quickest of the three that suits the session's policy."""
    policy, fields = session.policy, (session, examination, zeros)
    if not policy.argmax.is_trusted:
        return IndexSlots(*fields)
    top = lazy_top(len(zeros), len(examination))
    if isinstance(policy, MeanIndexPolicy) and examination.min() == 1:
        return MeanIndexSlots(*fields, top)
    return LazyIndexSlots(*fields, top)
