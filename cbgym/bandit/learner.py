"""What a `Bandit` asks of its learner."""

from collections import Counter
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple, Protocol

import pandas as pd

from cbgym.agent.learned import Arrays
from cbgym.bandit.offer import Arm, Offer
from cbgym.base.arrays import Floats, Ints
from cbgym.features.named import Features
from cbgym.features.rows import Rows

SlotScorer = Callable[[Any], tuple[Floats, Floats]]


class User(NamedTuple):
    """One context."""

    features: Features
    hashed: bytes
    given: Any = None  # the context as the caller gave it; None for a row of a table


class Outcomes(NamedTuple):
    """What happened in each of n rounds. All have been checked."""

    played: Ints  # a row of the offer
    rewards: Floats
    probabilities: Floats  # NaN where unknown
    positions: Ints
    counts: Floats


class Learner(Protocol):
    """Only `update`, `learn`, `reserve` and `forget` change a learner, and never if they raise.

    `starts` and `rows` list the offer's rows that are available in each round, end to end. With
    `starts` None, all are.
    """

    agent: Any

    def reserve(self, arms: Sequence[Arm]) -> None:
        """Get ready to choose among these arms too."""

    def check_reward(self, reward: Any) -> float:
        """A reward as a float, if it can be learned from."""

    def columns(self, seen: list[str]) -> list[str]:
        """The context's columns that it relies on, given those that it has usually seen."""

    def distribution_over(self, user: User, offer: Offer) -> Floats:
        """Each arm's probability."""

    def score_offer(self, user: User, offer: Offer) -> tuple[Floats, Floats]:
        """Each arm's probability, and its score."""

    def slot_scorer(self, user: User, offer: Offer) -> SlotScorer:
        """`score_offer` for any of the offer's rows, to fill a list, until it next learns."""

    def point_estimates(self, user: User, offer: Offer) -> Floats:
        """How good it believes each arm to be, with no bonus for exploring."""

    def score_rounds(
        self, users: Rows, offer: Offer, starts: Ints | None, rows: Ints, positions: Ints | None
    ) -> Floats:
        """Each round's distribution or, given `positions`, its expected rewards, end to end."""

    def update(
        self, user: User, arm: Arm, reward: float, probability: float | None, position: int
    ) -> None:
        """Learn from one round."""

    def learn(self, users: Rows, offer: Offer, outcomes: Outcomes) -> None:
        """Learn from many rounds, exactly as `update` would."""

    def explain(self, users: Counter[str], arms: Sequence[Arm]) -> pd.DataFrame:
        """What was learned about the users' features of these names, and about these arms."""

    def forget(self, features: Features) -> None:
        """Drop what was learned about these values of users' features."""

    def pack(self) -> tuple[dict[str, Any], Arrays]:
        """A JSON header, whose `"kind"` names the learner, and arrays."""
