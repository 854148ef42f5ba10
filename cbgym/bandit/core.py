"""The part of a `Bandit` that evaluation and the service build on."""

import threading
from typing import Any

from cbgym.agent.inputs import finite_reward
from cbgym.bandit.catalogue import Catalogue
from cbgym.bandit.inputs import (
    MAX_POSITION,
    checked_offers,
    checked_outcomes,
    checked_rows,
    read_user,
)
from cbgym.bandit.learner import Learner, SlotScorer
from cbgym.bandit.offer import Offer
from cbgym.bandit.order import shuffled_if_sorted
from cbgym.bandit.seen import FeatureCounts
from cbgym.base.arrays import Floats
from cbgym.features.rows import Rows


class BanditCore:
    """Scores and learns from prepared offers, with no random draw.

    Only `learn` changes anything. So what is learned depends on the sequence of rounds alone, and
    a log of them rebuilds it exactly.
    """

    _learner: Learner

    def __init__(self) -> None:
        self._catalogue, self._seen, self._lock = Catalogue(), FeatureCounts(), threading.RLock()

    def offer(self, arms: Any = None) -> Offer:
        """All arms, or those given as to `decide`, as an `Offer`. No arm is added."""
        with self._lock:
            return self._catalogue.read(arms)[0]

    def offer_in(self, log: Any) -> Offer:
        """A log's versions of its arms. Columns that the log lacks come from the known arms."""
        offer = Offer([log.arms[arm] for arm in log.row_arms.tolist()], log.arm_rows)
        with self._lock:
            return Offer.join(list(map(self._catalogue.completed, offer.arms)))

    def score_offer(self, context: Any, offer: Offer) -> tuple[Floats, Floats]:
        """The distribution over an offer that `decide` draws from, and each arm's score."""
        user = read_user(context)
        with self._lock:
            return self._learner.score_offer(user, non_empty(offer))

    def slot_scorer(self, context: Any, offer: Offer) -> SlotScorer:
        """`score_offer` for any of the offer's rows, to fill a list, until it next learns."""
        user = read_user(context)
        with self._lock:
            return self._learner.slot_scorer(user, non_empty(offer))

    def distributions(
        self, users: Any, offer: Offer, starts: Any = None, rows: Any = None
    ) -> Floats:
        """The distribution for each of n users, shaped (n, arms).

        Or, where user i is offered only the arms `rows[starts[i]:starts[i + 1]]`, like `rows`.
        """
        return self._weigh_many(Rows.of(users), offer, starts, rows, None)

    def expected_rewards(
        self, users: Any, offer: Offer, starts: Any = None, rows: Any = None, positions: Any = None
    ) -> Floats:
        """Like `distributions`, but each arm's predicted reward (or another agent's score)."""
        users, positions = Rows.of(users), 0 if positions is None else positions
        positions = checked_rows("position", positions, len(users), MAX_POSITION)
        return self._weigh_many(users, offer, starts, rows, positions)

    def learn(
        self,
        users: Any,
        offer: Offer,
        played: Any,
        rewards: Any,
        probabilities: Any = None,
        positions: Any = None,
        counts: Any = None,
        *,
        in_order: bool = True,
    ) -> None:
        """`update` for many rounds, where `played` holds rows of the offer. No arm is added.

        Without `in_order`, the default learner shuffles rounds that are sorted by some number.
        """
        users = Rows.of(users)
        columns = played, rewards, probabilities, positions, counts
        outcomes = checked_outcomes(len(offer), *columns, len(users))
        if len(users):
            self.check_reward(outcomes.rewards.min())
            self.check_reward(outcomes.rewards.max())
            if not in_order and self._learner.agent is None:
                users, outcomes = shuffled_if_sorted(users, outcomes)
            with self._lock:
                self._learner.learn(users, offer, outcomes)
                self._seen.add_rows(users)

    def check_reward(self, reward: Any) -> float:
        """A reward as a float, if `update` accepts it."""
        return self._learner.check_reward(
            reward if type(reward) is float else finite_reward(reward)
        )

    def _weigh_many(
        self, users: Rows, offer: Offer, starts: Any, rows: Any, positions: Any
    ) -> Floats:
        starts, rows = checked_offers(starts, rows, len(users), len(non_empty(offer)))
        with self._lock:
            flat = self._learner.score_rounds(users, offer, starts, rows, positions)
        return flat.reshape(len(users), len(offer)) if starts is None else flat

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "_lock"}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state, _lock=threading.RLock())


def non_empty(offer: Offer) -> Offer:
    """The offer, if it has an arm."""
    if not len(offer):
        raise ValueError("there is no arm to choose; add some with add_arms, or pass arms=")
    return offer
