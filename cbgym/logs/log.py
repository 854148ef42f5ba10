"""A log: the context, arm, reward and propensity of each past round."""

import os
from collections.abc import Sequence
from typing import Any

import numpy as np
from gymnasium.spaces import Box
from numpy.typing import ArrayLike, NDArray

from cbgym.base.seeding import generator
from cbgym.features.rows import Rows
from cbgym.logs import slots
from cbgym.logs.arm_features import rows_for_arms
from cbgym.logs.arms import Arm, number_arms
from cbgym.logs.contexts import Contexts
from cbgym.logs.errors import LogError, check_shape, floats, numbers, require
from cbgym.logs.offers import Offers
from cbgym.logs.propensities import estimate_propensities
from cbgym.logs.rounds import LoggedRounds
from cbgym.logs.writing import write_log

NO_PROPENSITIES = (
    "the log has no propensities (the probability with which each arm was drawn), and no estimate "
    "can be trusted without them; to have them estimated, pass estimate_probabilities=True"
)
NO_PROPENSITY_COLUMN = (
    f"{NO_PROPENSITIES}, or give their column or, as in an A/B test, one number for every round: "
    "probability=0.5"
)
_LARGEST = 1e38  # of a reward or of 1 / propensity, so that squares of their products are finite


class Log(LoggedRounds):
    """Past rounds, in the order in which they were played.

    Args:
        contexts: (n, d) numbers, a DataFrame of named features, or None for no context.
        actions: The arm played in each round, as a whole number or a name. For lists, (n, k)
            arms. `rewards` and `probabilities` are then (n, k) too, and the log has a row a slot.
        rewards: The reward of each round; higher is better. In (n, k), NaN is a slot that was not
            seen, which earned 0.
        probabilities: The probability with which the logger drew the arm that it played, or one
            number for all rounds. In a list it is given the slots before.
        n_arms: Says that the arms are numbered from 0 to `n_arms - 1`, played or not. Otherwise
            the arms are those that were played, sorted.
        arms: The arms in the order of a policy's columns. With names here, whole numbers in
            `actions` are positions in this list.
        arm_features: A DataFrame indexed by arm, or a dict from each arm to its features.
        available: (n, K) flags of the arms available in each round, where they vary. For a slot
            they include the arms that were placed before it.
        counts: How many rounds each row stands for, where the log was subsampled.
        positions: The slot, from 0, in which each arm was shown; for (n, K, slots) policies.
        lists: For lists of any length that are given as a row a slot: the list of each row.
        encoder: What turns named features into `contexts`; by default it is fitted to them.
        observation_space: The space of the contexts, where it tells agents more than a shape.
        estimate_probabilities: Fit a model of the logger, for a log that has no propensities.

    Attributes:
        arms: The arms' names or numbers.
        actions: The place in `arms` of the arm played in each round.
        offers: The arms available in each round, held sparsely.
        arm_rows: The arms' features. An arm whose features changed has several rows.
        row_arms: The place in `arms` of each of those rows.
        notes: How a reader took the source, and what it skipped or left out.
        slots: In a log of lists, each row's place in its list, from 0. Otherwise None.
        rows: Each round's place in the whole log, of which this may be a part.

    >>> log = Log(actions=["tea", "coffee"], rewards=[1, 0], probabilities=[0.5, 0.5])
    >>> log.arms, log.actions
    (['coffee', 'tea'], array([1, 0]))
    """

    def __init__(
        self,
        contexts: Any = None,
        actions: ArrayLike | None = None,
        rewards: ArrayLike | None = None,
        probabilities: ArrayLike | None = None,
        n_arms: int | None = None,
        *,
        arms: Sequence[Arm] | None = None,
        arm_features: Any = None,
        available: ArrayLike | Offers | None = None,
        counts: ArrayLike | None = None,
        positions: ArrayLike | None = None,
        lists: ArrayLike | None = None,
        encoder: Any = None,
        observation_space: Box | None = None,
        estimate_probabilities: bool = False,
    ) -> None:
        labels = np.asarray(actions)
        if labels.ndim == 2 and labels.size and lists is None:
            shape, labels = labels.shape, labels.ravel()
            contexts, available, counts, lists = (
                slots.for_each_slot(each, shape)
                for each in (contexts, available, counts, range(shape[0]))
            )
            rewards = floats("rewards", slots.flattened("rewards", rewards, shape), np.float64)
            rewards = np.where(np.isnan(rewards), 0, rewards)
            probabilities = slots.flattened("probabilities", probabilities, shape)
            positions = slots.flattened("positions", positions, shape)
        if labels.ndim != 1 or not len(labels):
            raise LogError(f"actions must list an arm for each round, got shape {labels.shape}")
        n = len(labels)
        if not isinstance(available, Offers | None):
            available = np.asarray(available, bool)
            if arms is None and n_arms is None and available.ndim == 2:
                n_arms = available.shape[1]
        self.actions, self.arms = number_arms(labels, arms, n_arms)
        self.rewards = numbers("rewards", rewards, (n,))
        require(abs(self.rewards) < _LARGEST, self.rewards, "the reward {} is too large")
        self.rows, self.notes, self._space = np.arange(n), [], observation_space
        self.slots = None if lists is None else slots.slots_of(lists, n)
        self._whole = self.arms, self.actions, self.rewards
        self._whole_slots = self.slots
        self._set_offers(available, arm_features, labels)
        rewarded_arms = np.where(self.rewards > self.rewards.mean(), self.actions, -1)
        self._contexts = Contexts(
            contexts, rewarded_arms, encoder, (self.offers, self.arm_rows, self.arms)
        )

        self.counts = self.positions = None
        if counts is not None:
            self.counts = numbers("counts", counts, (n,))
            require(self.counts > 0, self.counts, "the count is {}, and must be above 0")
        if positions is not None:
            self.positions = numbers("positions", positions, (n,)).astype(np.int64)
            require(self.positions >= 0, self.positions, "the position is {}; they count from 0")
        if self.slots is not None:
            self.positions = self.slots if self.positions is None else self.positions
            slots.check_lists(self.slots, self.actions, self.arms, self.positions)
            if self.counts is not None:
                is_same = self.counts == self.counts[self.rows - self.slots]
                require(is_same, self.counts, "the count is {}, and differs within one list")
            if probabilities is None:
                raise LogError("a log of lists needs each slot's propensity, given those before it")

        self.estimated = probabilities is None
        if probabilities is None:
            if not estimate_probabilities:
                raise LogError(NO_PROPENSITIES)
            probabilities = estimate_propensities(self, generator(0, "propensities"))
        if isinstance(probabilities, float | int | np.number):
            probabilities = np.full(n, probabilities)
        self.probabilities = numbers("probabilities", probabilities, (n,))
        require(
            (self.probabilities > 1 / _LARGEST) & (self.probabilities <= 1),
            self.probabilities,
            "the propensity is {}, and must be above 0 (1e-38 at least) and at most 1",
        )

    def _set_offers(self, available: Any, arm_features: Any, labels: NDArray[Any]) -> None:
        if available is None:
            self.offers = Offers.everything(len(self), self.n_arms)
        else:
            if not isinstance(available, Offers):
                check_shape("available", available, (len(self), self.n_arms))
                available = Offers.from_mask(available)
            self.offers = available
            require(self.played >= 0, labels, "the arm {!r} was played but not available")
        self.row_arms = np.arange(self.n_arms)
        if not isinstance(arm_features, Rows):
            self.arm_rows = rows_for_arms(arm_features, self.arms, self.notes)
            return
        self.arm_rows = arm_features  # a reader's, to which the offers point
        self.row_arms = self.offers.row_arms(len(arm_features))

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the log, atomically, as `.parquet`, `.csv`, `.dsjson` or, for lists, `.vw`."""
        write_log(self, path)

    def __repr__(self) -> str:
        size = f"{self.n_lists:,} {'rounds' if self.slots is None else 'lists'}"
        return f"<Log of {size} and {self.n_arms:,} arms>"
