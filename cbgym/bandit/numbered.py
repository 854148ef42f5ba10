"""The base of learners that are ordinary agents, which know only numbered arms and arrays."""

import copy
import itertools
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

import numpy as np
import pandas as pd

from cbgym.agent.adapter import Adapter
from cbgym.agent.agent import Agent
from cbgym.agent.learned import Arrays
from cbgym.agent.packing import pack_agent
from cbgym.bandit.learner import Outcomes, SlotScorer, User
from cbgym.bandit.offer import Arm, Offer
from cbgym.base.arguments import number
from cbgym.base.arrays import Bools, Floats, Ints
from cbgym.features.hashed import hash_row
from cbgym.features.named import Features
from cbgym.features.rows import Rows

_SAMPLES = 100  # calls of `act`, for an agent that cannot state its probabilities
_EXPLAINED = 200  # `explain` shows at most this many features
BLOCK = 1024  # the most users whose contexts are held at once

Round = tuple[User, Arm, float, float | None]  # with its reward and its probability


class NumberedLearner:
    """A subclass says how a user becomes a context, and learns. See `Learner`.

    Attributes:
        places: Each known arm's number, by its name as text. Names are only ever added.
    """

    agent: Any
    adapter: Adapter
    places: dict[str, int]
    ignores_context = False  # whether every user has the same context

    def use(self, agent: Any, n_arms: int) -> None:
        name = type(agent).__name__
        if getattr(agent, "sees", "context") != "context":
            raise ValueError(f"{name} needs every arm's reward or mean, which a Bandit lacks")
        if not (hasattr(agent, "act") and hasattr(agent, "update")):
            raise ValueError(f"{name} cannot be a Bandit's learner: it needs act and update")
        self.agent, self.adapter = agent, Adapter(agent, n_arms)

    def context(self, user: User) -> Any:
        """The agent's context for a user."""
        raise NotImplementedError

    def contexts(self, users: Rows) -> Any:
        """`context` for each of a few users."""
        return list(map(self.context, self.each_user(users)))

    def each_user(self, users: Rows) -> Iterator[User]:
        """The users, with as much of each as this learner reads."""
        return (User(features, hash_row(features)) for features in users)

    def share_of_unknown(self, known: Bools) -> float:
        """The probability of each arm that has no number, given which of the offered have one."""
        raise NotImplementedError

    def update(
        self, user: User, arm: Arm, reward: float, probability: float | None, position: int
    ) -> None:
        raise NotImplementedError

    def update_each(self, rounds: Iterable[Round]) -> None:
        """`update` for rounds that have all been checked."""
        for each in rounds:
            self.update(*each, 0)

    def check(self, user: User, arm: Arm, probability: float | None) -> None:
        """Raise if `update` would."""
        if probability is None and self.adapter.needs_probability:
            name = type(self.agent).__name__
            raise ValueError(f"{name} needs the probability of the arm; keep it from decide()")

    def check_reward(self, reward: Any) -> float:
        reward = number("reward", reward)
        return float(getattr(self.agent, "check_reward", float)(reward))

    def distribution_over(self, user: User, offer: Offer) -> Floats:
        shares: Floats = self._shares([self.context(user)], self._places(offer))[0]
        return shares

    def score_offer(self, user: User, offer: Offer) -> tuple[Floats, Floats]:
        return self.slot_scorer(user, offer)(slice(None))

    def slot_scorer(self, user: User, offer: Offer) -> SlotScorer:
        places, x = self._places(offer), self.context(user)
        has_scores = hasattr(self.agent, "scores")
        scores = np.append(self.agent.scores(x), -np.inf)[places] if has_scores else None

        def score_offer(rows: Ints | slice) -> tuple[Floats, Floats]:
            shares = self._shares([x], places[rows])[0]
            return shares, shares if scores is None else scores[rows]

        return score_offer

    def point_estimates(self, user: User, offer: Offer) -> Floats:
        if not hasattr(self.agent, "point_estimates"):
            return self.score_offer(user, offer)[1]
        estimates = np.append(self.agent.point_estimates(self.context(user)), -np.inf)
        return estimates[self._places(offer)]

    def score_rounds(
        self, users: Rows, offer: Offer, starts: Ints | None, rows: Ints, positions: Ints | None
    ) -> Floats:
        places, parts = self._places(offer), [np.empty(0)]
        if starts is None and positions is None and self.ignores_context:
            return np.tile(self._shares([self.probe()], places)[0], len(users))
        for first in range(0, len(users), BLOCK):
            contexts = self.contexts(users.take(slice(first, first + BLOCK)))
            if starts is None and positions is None:
                parts.append(self._shares(contexts, places).ravel())
                continue
            for i, x in enumerate(contexts, first):
                available = places if starts is None else places[rows[starts[i] : starts[i + 1]]]
                if positions is None:
                    parts.append(self._shares([x], available)[0])
                else:
                    parts.append(np.append(self.agent.scores(x), 0.0)[available])
        return np.concatenate(parts)

    def learn(self, users: Rows, offer: Offer, outcomes: Outcomes) -> None:
        arms = [offer.arm(row) for row in outcomes.played.tolist()]
        given = [None if p != p else p for p in outcomes.probabilities.tolist()]
        users = Rows.empty(len(users)) if self.ignores_context else users
        for user, arm, probability in zip(self.each_user(users), arms, given, strict=True):
            self.check(user, arm, probability)
        # An agent takes no weights, so a row is kept in proportion to its count.
        kept = np.diff(np.floor(np.cumsum(outcomes.counts / outcomes.counts.max())), prepend=0) > 0
        rounds = zip(self.each_user(users), arms, outcomes.rewards.tolist(), given, strict=True)
        self.update_each(itertools.compress(rounds, kept.tolist()))

    def explain(self, users: Counter[str], arms: Sequence[Arm]) -> pd.DataFrame:
        """Each arm's score for a user with no features, and how each common feature changes it."""
        if not hasattr(self.agent, "scores"):
            raise ValueError(f"{type(self.agent).__name__} has no scores to explain")

        def scores(*names: str) -> Floats:
            found = self.agent.scores(self.probe(*names))
            return np.asarray(found, float)[list(self.places.values())]

        base, names = scores(), [name for name, _ in users.most_common(_EXPLAINED)]
        with np.errstate(invalid="ignore"):  # an untried arm's score may be infinite
            effects = np.array([base, *(scores(name) - base for name in names)])
        table = pd.DataFrame(
            {
                "user_feature": np.repeat(["", *names], len(base)),
                "arm_feature": [f"arm={name}" for name in self.places] * len(effects),
                "effect": effects.ravel(),
                "error": np.nan,
            }
        )
        table = table[(table["user_feature"] == "") | (table["effect"].abs() > 0)]
        return table.sort_values("effect", key=abs, ascending=False, ignore_index=True)

    def forget(self, features: Features) -> None:
        raise ValueError(f"{type(self.agent).__name__} cannot forget; fit a new bandit instead")

    def probe(self, *names: str) -> Any:
        """The context of a user who has only these features."""
        features = [(name, 1.0) for name in names]
        return self.context(User(features, hash_row(features)))

    def pack_agent(self) -> tuple[dict[str, Any], Arrays]:
        if not isinstance(self.agent, Agent):
            name = type(self.agent).__name__
            raise ValueError(f"{name} cannot be saved: only subclasses of cbgym.Agent can")
        header, arrays = pack_agent(self.agent)
        return {"agent": header}, {f"agent/{name}": array for name, array in arrays.items()}

    def _places(self, offer: Offer) -> Ints:
        """Each arm's number, or -1."""
        whole, tag = offer.whole, (self, len(self.places))
        if whole.encoded[0] != tag:
            whole.encoded = tag, np.array([self.places.get(str(name), -1) for name in whole.names])
        places: Ints = whole.encoded[1]
        return places if whole is offer else places[offer.places]

    def _shares(self, contexts: Any, places: Ints) -> Floats:
        """Each context's distribution over the arms with these numbers."""
        known = places >= 0
        numbers, shares = places[known], np.zeros((len(contexts), len(places)))
        n_unknown = len(places) - len(numbers)
        if n_unknown:
            shares += (share := self.share_of_unknown(known))
        if len(numbers):
            mask = np.zeros(self.adapter.n_arms, bool)
            mask[numbers] = True
            own = self._distributions(contexts, mask).take(numbers, axis=1)
            own[~own.any(axis=1)] = 1.0
            own /= own.sum(axis=1, keepdims=True)
            shares[:, known] = own * (1 - n_unknown * share) if n_unknown else own
        return shares

    def _distributions(self, contexts: Any, mask: Bools) -> Floats:
        """cbgym's own `probabilities` takes all contexts in one call."""
        is_ours = getattr(type(self.agent), "probabilities", None) is Agent.probabilities
        if is_ours and self.adapter.agrees_with_act("probabilities"):
            return np.asarray(self.agent.distributions(contexts, mask))
        return np.array([self.distribution(x, mask) for x in contexts])

    def distribution(self, x: Any, mask: Bools) -> Floats:
        """The agent's distribution, or an estimate. Arms are drawn from it, so logs are exact."""
        if self.adapter.agrees_with_act("probabilities"):
            return np.asarray(self.adapter.probabilities(x, mask), float)
        twin = Adapter(copy.deepcopy(self.agent), len(mask))
        arms = [int(twin.act(x, mask)) for _ in range(_SAMPLES)]
        counts: Floats = np.bincount(arms, minlength=len(mask)) + mask / mask.sum()
        return counts / (_SAMPLES + 1)
