"""The compiled side of `Ranker`: filling a list from a one-arm policy, and learning from it."""

from typing import Any

from cbgym.agent.click_source import ClickSource
from cbgym.agent.policy import check_scores
from cbgym.agent.session import Session
from cbgym.base.arrays import Floats, Ints
from cbgym.engine.argmax import count_available
from cbgym.engine.lazy_top import finish_list, take_top
from cbgym.engine.state import state, unsigned


@state
class Slots:
    """Asks the policy once for each slot, without the arms that are already in the list.

    If too few arms are available, the last slots repeat the first arm, and so pay nothing.
    """

    session: Session
    examination: Floats
    zeros: Floats  # for each arm and slot, how many rewards of 0 the policy is still to be given

    def choose(self, arms: Ints, probabilities: Floats) -> None:
        """Fill in the list. Its probabilities may be NaN."""
        self.ask(arms, probabilities, None)

    def decide(self, arms: Ints, probabilities: Floats) -> None:
        """Fill in the list, and each arm's probability given the slots before it."""
        self.ask(arms, probabilities, True)

    def ask(self, arms: Ints, probabilities: Floats, logged: bool | None) -> None:
        session, size = self.session, min(len(arms), count_available(self.session.mask))
        for slot in range(size):
            if logged is None:  # None, so that only one of the two calls is compiled
                arms[slot], probabilities[slot] = session.choose()
            else:
                arms[slot], probabilities[slot] = session.decide()
            session.mask[arms[slot]] = False
        finish_list(size, session.mask, arms, probabilities)

    def learn(self, arms: Ints, rewards: Floats, probabilities: Floats) -> None:
        for slot in range(len(arms)):
            if self.counts_as_seen(arms[slot], slot, rewards[slot]):
                self.session.learn(arms[slot], rewards[slot], probabilities[slot])

    def streak(self, source: ClickSource, start: int, stop: int) -> int:
        """Play these rows while the last list is sure to repeat, and return how many were played.

        This is only a shortcut, so a subclass need not write it.
        """
        return 0

    def counts_as_seen(self, arm: int, slot: int, reward: float) -> bool:
        """Whether the policy should learn from a slot's reward.

        Under position bias, a 0 may only mean that nobody looked. So just enough zeros are kept
        that an arm's count is the expected number of looks, and its mean is clicks per look.
        """
        if self.examination[slot] == 1 or reward != reward:
            return reward == reward
        at = unsigned(arm), slot
        self.zeros[at] += self.examination[slot]
        counts = reward != 0 or self.zeros[at] > 0.5
        self.zeros[at] -= counts
        return bool(counts)


@state
class ScoreSlots(Slots):
    """For a policy that plays the highest score: one set of scores fills all slots."""

    def choose(self, arms: Ints, probabilities: Floats) -> None:
        session = self.session
        session.policy.scores(session.x, session.out)
        if session.policy.is_checked():
            check_scores(session.out, session.mask)
        take_top(session.out, session.mask, session.rng, arms, probabilities)

    def decide(self, arms: Ints, probabilities: Floats) -> None:
        self.choose(arms, probabilities)


@state
class DrawSlots(Slots):
    """For a policy with `draw_scores(rng, out)`: one draw for each arm fills all slots."""

    def choose(self, arms: Ints, probabilities: Floats) -> None:
        session: Any = self.session
        session.policy.draw_scores(session.rng, session.out)
        take_top(session.out, session.mask, session.rng, arms, probabilities)
