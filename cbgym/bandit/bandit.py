"""`Bandit`: the one place where named users and arms meet a learner."""

import os
import sys
from collections.abc import Sequence
from typing import Any, BinaryIO, NamedTuple, Self

import numpy as np
import pandas as pd

from cbgym.agent.archive import write_archive
from cbgym.agent.learned import Arrays
from cbgym.bandit.choosing import fixed_learner, learner_for, unpack_learner
from cbgym.bandit.core import BanditCore, non_empty
from cbgym.bandit.drawing import draw_each, draw_one
from cbgym.bandit.fixed import FixedLearner
from cbgym.bandit.inputs import (
    MAX_POSITION,
    aligned,
    checked_rows,
    read_user,
)
from cbgym.bandit.learner import Learner, User
from cbgym.bandit.offer import Arm, Name, Offer, listed_names
from cbgym.bandit.packing import FORMAT, pack_bandit, unpack_catalogue, unpack_seen
from cbgym.bandit.seen import missing_columns
from cbgym.base.arguments import positive, whole
from cbgym.base.arrays import Floats
from cbgym.base.files import atomic
from cbgym.base.seeding import generator
from cbgym.features.named import false_features, flatten_row
from cbgym.features.rows import Rows, is_table

_CELLS = 1 << 21  # users × arms that are scored at once; the users in a block share work


class Choice(NamedTuple):
    """An arm, and the probability with which it was really drawn."""

    arm: Name
    probability: float


class Bandit(BanditCore):
    """Chooses among named arms for users with named features, and learns from the rewards.

    A number is a value, text is a category, and lists and dicts nest. New arms, columns and
    categories may turn up at any time. Threads may share a bandit, and bad input changes nothing.

    Args:
        arms: A list of names, `{name: features}`, or a DataFrame indexed by name.
        agent: Another learner than the default: a name such as `"linucb"`, a class or an agent.
        seed: Fixes the random draws.
        features: For an agent that has already learned from arrays: the name of each entry.

    Attributes:
        training_rounds: Fingerprints of the rounds given to `fit`, which `evaluate` leaves out.

    >>> bandit = Bandit(["tea", "coffee"], seed=0)
    >>> for plan in ["free", "pro"] * 200:
    ...     arm, probability = bandit.decide({"plan": plan})
    ...     bandit.update({"plan": plan}, arm, (arm == "tea") == (plan == "pro"), probability)
    >>> bandit.decide({"plan": "pro"}).arm
    'tea'
    """

    def __init__(
        self,
        arms: Any = None,
        agent: Any = None,
        *,
        seed: int | None = None,
        features: Sequence[str] | None = None,
    ) -> None:
        super().__init__()
        self.rng = generator(seed, "bandit")
        self.training_rounds: Any = None
        new = [] if arms is None else self._catalogue.read_new(arms)
        names, agent_seed = [arm.name for arm in new], int(self.rng.integers(1 << 31))
        self._start(learner_for(agent, names, features, agent_seed), new)

    @classmethod
    def wrap(cls, agent: Any, arms: Any = None, features: Sequence[str] | None = None) -> Self:
        """A bandit that keeps this very agent, with its arms and context, even if it is new."""
        bandit, names = cls(seed=0), [] if arms is None else listed_names(arms)
        bandit._start(fixed_learner(agent, names, features), [Arm.of(name, []) for name in names])
        return bandit

    @property
    def arms(self) -> list[Name]:
        """The names of the arms, in the order in which they were added."""
        with self._lock:
            return list(self._catalogue.all().names)

    @property
    def agent(self) -> Any:
        """The agent that learns, or None for the default learner."""
        return self._learner.agent

    @property
    def columns(self) -> list[str]:
        """The users' columns that it relies on: those in at least half of the rounds learned."""
        with self._lock:
            return self._learner.columns(self._seen.usual_columns())

    def missing(self, context: Any) -> list[str]:
        """Those of `columns` that this user lacks."""
        return missing_columns(self.columns, flatten_row(context) + false_features(context))

    def rounds_with(self, category: str) -> int:
        """How many of the rounds that it learned from had a category such as `"plan=pro"`."""
        return self._seen.names[category]

    def add_arms(self, arms: Any) -> None:
        """Add arms, given as to the constructor. Features replace those that an arm had."""
        with self._lock:
            self._add(self._catalogue.read_new(arms))

    def remove_arms(self, arms: Any) -> None:
        """Stop choosing the arms with these names. Their late rewards are still learned from."""
        with self._lock:
            self._catalogue.remove(arms)

    def decide(self, context: Any = None, arms: Any = None) -> Any:
        """Choose an arm for one user, or for each row of a table.

        Args:
            context: A dict of features, or a pandas or Polars DataFrame.
            arms: The available arms: known names, or `{name: features}` or a DataFrame, which
                also adds or refreshes them. By default, all.

        Returns:
            A `Choice`; or for a table, a table of the same kind and index with the columns `arm`
            and `probability`.
        """
        if type(context) is not dict and is_table(context):
            return self._decide_table(context, arms)
        return self._choose(context, 1, arms)[0]

    def rank(self, context: Any, k: int, arms: Any = None) -> list[Choice]:
        """Choose k different arms for one user, for slots from the first to the last.

        Each probability is that of the arm, given the slots before it. Give `update` each slot's
        `position`, so that it can tell a poor arm from a poor slot.
        """
        return self._choose(context, whole("k", k), arms)

    def recommend(self, context: Any = None, arms: Any = None) -> Name:
        """The arm that it believes best for one user, with no exploration. Nothing changes."""
        user = read_user(context)
        with self._lock:
            offer = non_empty(self.offer(arms))
            return offer.arm(int(self._learner.point_estimates(user, offer).argmax())).name

    def update(
        self,
        context: Any,
        arm: Any,
        reward: Any,
        probability: Any = None,
        position: Any = 0,
        features: Any = None,
    ) -> None:
        """Learn from one round or a table of them, however late, and in any order.

        Args:
            context: The user or the table, as given to `decide`.
            arm: The arm shown. With a table, this and the next three are columns or single values.
            reward: A click, revenue or any other number; higher is better.
            probability: The one that `decide` gave. Only some agents need it.
            position: The slot, from 0, in which the arm was shown.
            features: The arm's features at the decision, if this bandit did not make it.
        """
        if type(context) is not dict and is_table(context):
            if features is not None:
                raise ValueError("features= is for one round; for a table, use add_arms first")
            self._update_table(context, arm, reward, probability, position)
            return
        user, reward = read_user(context), self.check_reward(reward)
        if probability is not None and not (type(probability) is float and 0 < probability <= 1):
            probability = positive("probability", probability, high=1)
        if type(position) is not int or not 0 <= position < MAX_POSITION:
            position = checked_rows("position", position or 0, 1, MAX_POSITION).item()
        with self._lock:
            if type(arm) is Arm:  # the service knows which version of the arm it showed
                shown = arm
            elif features is None:
                shown = self._catalogue.as_shown(user.hashed, arm)
            else:
                shown = self._catalogue.read_one(arm, features)
            self._learner.update(user, shown, reward, probability, position)
            self._seen.add(user.features)

    def fit(self, log: Any) -> Self:
        """Learn from every round of a `cbgym.Log`, and add its arms with their features."""
        with self._lock:
            offer = self.offer_in(log)
            self.check_reward(log.rewards.min())
            self.check_reward(log.rewards.max())
            self._learner.reserve(offer.arms)  # it may refuse, and then nothing has been learned
            outcomes = log.rewards, log.probabilities, log.positions, log.counts
            self.learn(log.named, offer, log.played, *outcomes, in_order=False)
            latest = {str(arm.name): arm for arm in offer.arms}
            self._add([arm for name, arm in latest.items() if name not in self._catalogue.removed])
            self.training_rounds = log.remember(self.training_rounds)
        return self

    def explain(self) -> pd.DataFrame:
        """What has been learned, the clearest effects first.

        A row gives the `effect` of a `user_feature` together with an `arm_feature`, and its
        standard `error`. An empty name stands for every user or every arm. For the default learner
        an effect adds to the log-odds of a click, and a number's is for one standard deviation.
        """
        with self._lock:
            arms = [*self._catalogue.removed.values(), *self._catalogue.arms.values()]
            return self._learner.explain(self._seen.names, arms)

    def forget(self, features: Any) -> None:
        """Drop the names and weights of some categories of users, such as `{"user": "u123"}`.

        Weights that their rounds shared with other users' stay.
        """
        with self._lock:
            self._learner.forget(pairs := flatten_row(features))
            self._seen.forget(pairs)

    def save(self, path: str | os.PathLike[str] | BinaryIO) -> None:
        """Write the bandit atomically, or to an open file. `cbgym.load_agent` resumes it."""
        with self._lock:
            parts = self._learner, self._catalogue, self._seen, self.rng, self.training_rounds
            if isinstance(path, str | os.PathLike):
                with atomic(path) as file:
                    write_archive(file, *pack_bandit(*parts))
            else:
                write_archive(path, *pack_bandit(*parts))

    def warm(self) -> None:
        """Compile now, so that the first decision does not wait."""
        if self.agent is None:
            spare = Bandit(["a"])
            spare.update(None, spare.decide().arm, 0.0)
            spare.learn([{}], spare.offer(), 0, 0.0)

    def _start(self, learner: Learner, arms: list[Arm]) -> None:
        self._learner = learner
        if not arms and isinstance(learner, FixedLearner):
            arms = [Arm.of(name, []) for name in learner.names]
        self._add(arms)

    def _add(self, arms: list[Arm]) -> None:
        self._learner.reserve(arms)
        self._catalogue.add(arms)

    def _choose(self, context: Any, k: int, arms: Any) -> list[Choice]:
        user, choices = read_user(context), []
        with self._lock:
            offer, new = self._catalogue.read(arms)
            if k > len(non_empty(offer)):
                raise ValueError(f"{k} different arms cannot be chosen from {len(offer)}")
            if new:
                self._add(new)
            if k == 1:
                return [self._draw(user, offer, self._learner.distribution_over(user, offer))[1]]
            score_offer, left = self._learner.slot_scorer(user, offer), np.arange(len(offer))
            for _ in range(k):
                row, choice = self._draw(user, offer[left], score_offer(left)[0])
                choices.append(choice)
                left = left[left != left[row]]
        return choices

    def _draw(self, user: User, offer: Offer, shares: Floats) -> tuple[int, Choice]:
        row = draw_one(shares, self.rng)
        self._catalogue.show(user.hashed, arm := offer.arm(row))
        return row, Choice(arm.name, min(shares.item(row), 1.0))

    def _decide_table(self, table: Any, arms: Any) -> Any:
        users = Rows.of(table)
        rows, probabilities = np.empty(len(users), np.int64), np.empty(len(users))
        with self._lock:
            offer, new = self._catalogue.read(arms)
            step = max(64, _CELLS // len(non_empty(offer)))
            self._add(new)
            for first in range(0, len(users), step):
                block = slice(first, first + step)
                shares = self.distributions(users.take(block), offer)
                rows[block], probabilities[block] = draw_each(shares, self.rng)
        names = pd.Index(offer.names).take(rows)
        index = table.index if isinstance(table, pd.DataFrame) else None
        result = pd.DataFrame({"arm": names, "probability": probabilities}, index)
        if type(table).__module__.startswith("polars"):
            return sys.modules["polars"].from_pandas(result)
        return result

    def _update_table(self, table: Any, arms: Any, *columns: Any) -> None:
        users, arms = Rows.of(table), aligned("arm", arms, table)
        labels = "reward", "probability", "position"
        outcomes = [aligned(*pair, table) for pair in zip(labels, columns, strict=True)]
        arms = [arms] * len(users) if np.ndim(arms) == 0 else arms
        if len(arms) != len(users):
            raise ValueError(
                f"arm needs a value for each of {len(users):,} rows, not {len(arms):,}"
            )
        played, names = pd.factorize(pd.Series(arms), use_na_sentinel=False)
        with self._lock:
            offer = Offer.join([self._catalogue.find(name) for name in names])
            self.learn(users, offer, played, *outcomes, in_order=False)

    def __repr__(self) -> str:
        learner = "" if self.agent is None else f", {type(self.agent).__name__}"
        return (
            f"<Bandit: {len(self._catalogue.arms):,} arms, {self._seen.rounds:,} rounds{learner}>"
        )


def unpack_bandit(
    header: dict[str, Any], arrays: Arrays, path: object, cls: Any, given: dict[str, Any]
) -> Bandit:
    """The bandit that `save` wrote. `path` names the file in errors."""
    if (version := header.get("bandit_format")) != FORMAT:
        raise ValueError(f"{path} has format {version}, and this cbgym reads {FORMAT}; upgrade it")
    bandit = Bandit()
    own = {k.removeprefix("learner/"): v for k, v in arrays.items() if k.startswith("learner/")}
    try:
        bandit._learner = unpack_learner(header["learner"], own, path, cls, given)
        bandit._catalogue, bandit._seen = unpack_catalogue(header, arrays), unpack_seen(header)
        bandit.rng.bit_generator.state = header["rng"] | {"state": {"state": arrays["rng"]}}
    except (ValueError, LookupError, TypeError, AttributeError) as error:
        if str(error).startswith(str(path)):  # the agent's own error, such as a missing cls=
            raise
        raise ValueError(f"{path} is damaged: {error!r}") from None
    bandit.training_rounds = arrays.get("training_rounds")
    return bandit
