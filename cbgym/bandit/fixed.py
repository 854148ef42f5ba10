"""An agent that is used as it is, with what it has already learned."""

from collections import Counter
from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from cbgym.agent.learned import Arrays
from cbgym.bandit.learner import SlotScorer, User
from cbgym.bandit.numbered import NumberedLearner
from cbgym.bandit.offer import Arm, Name, Offer
from cbgym.base.arrays import Bools, Floats, Ints
from cbgym.features.named import Features, false_features
from cbgym.features.rows import Rows
from cbgym.spaces import HashedSpace, kind_of


class FixedLearner(NumberedLearner):
    """An agent with its own arms and contexts. An arm that it does not know is never chosen.

    Its context comes from the listed `features`, or else from its encoder, or else from a user's
    one list of numbers.
    """

    def __init__(self, agent: Any, names: Sequence[Name], features: Sequence[str] | None) -> None:
        self.use(agent, n_arms := getattr(agent, "n_arms", len(names)))
        self.names = list(names)
        self.places = {str(name): place for place, name in enumerate(names)}
        if not len(self.places) == len(names) == n_arms:
            raise ValueError(f"the agent needs {n_arms} different names for its arms")
        self._features = None if features is None else list(features)
        self._encoder: Any = getattr(agent, "encoder", None)
        space: Any = getattr(agent, "observation_space", None)
        self.ignores_context = not getattr(agent, "n_inputs", True) or kind_of(space) == "none"
        self._blank = np.ones(getattr(space, "shape", None) or ())
        if features is not None and not self.ignores_context:
            size = getattr(agent, "context_dim", len(features))
            if len(features) != size:
                raise ValueError(f"the agent needs {size} features, not {len(features)}")

    def reserve(self, arms: Sequence[Arm]) -> None:
        for arm in arms:
            if str(arm.name) not in self.places:
                raise ValueError(
                    f"the agent does not know the arm {arm.name!r}, and has already learned with "
                    "its own arms. For arms that come and go, give Bandit a name, a class or a "
                    "new agent"
                )

    def columns(self, seen: list[str]) -> list[str]:
        if self.ignores_context or (self._features is None and self._encoder is None):
            return []
        names = self._encoder.columns if self._features is None else self._features
        return sorted({name.partition("=")[0] for name in names})

    def share_of_unknown(self, known: Bools) -> float:
        if not known.any():
            names = ", ".join(list(self.places)[:20])
            raise ValueError(f"the agent knows none of these arms, only {names}")
        return 0.0

    def context(self, user: User) -> Any:
        if self.ignores_context:
            return self._blank
        features = user.features + false_features(user.given)
        if self._features is not None:
            row = _row(features, [name for name in self._features if "=" in name])
            for name in self._features:
                if not isinstance(row.get(name), float):
                    raise ValueError(f"the agent needs a number for the feature {name!r}")
            return np.array([row[name] for name in self._features])
        if (encoder := self._encoder) is not None:
            # Where all were plain numbers, as in a log of sparse features, an absent one is 0.
            zeros = encoder.columns if encoder.columns == encoder.names else []
            return encoder.transform(_row(features, zeros)).astype(np.float64)
        return _listed_numbers(user.features)

    def probe(self, *names: str) -> Any:
        if self._features is not None and not self.ignores_context:
            return np.isin(self._features, names).astype(float)
        return super().probe(*names)

    def check(self, user: User, arm: Arm, probability: float | None) -> None:
        super().check(user, arm, probability)
        self.reserve([arm])
        if hasattr(self.agent, "inputs"):
            self.agent.inputs(np.asarray(self.context(user))[None])

    def update(
        self, user: User, arm: Arm, reward: float, probability: float | None, position: int
    ) -> None:
        super().check(user, arm, probability)
        self.reserve([arm])
        self.adapter.update(self.context(user), self.places[str(arm.name)], reward, probability)

    def pack(self) -> tuple[dict[str, Any], Arrays]:
        header, arrays = self.pack_agent()
        own = {"kind": "fixed", "places": self.names, "features": self._features}
        return header | own, arrays


class HashedLearner(NumberedLearner):
    """An agent on a `HashedSpace`, which takes any named arms: an action is a place in an offer."""

    def __init__(self, agent: Any) -> None:
        self.use(agent, agent.n_arms)
        self._space: HashedSpace = agent.observation_space

    def reserve(self, arms: Sequence[Arm]) -> None:
        pass

    def columns(self, seen: list[str]) -> list[str]:
        return seen

    def distribution_over(self, user: User, offer: Offer) -> Floats:
        return self.score_offer(user, offer)[0]

    def slot_scorer(self, user: User, offer: Offer) -> SlotScorer:
        return lambda rows: self.score_offer(user, offer[rows])

    def score_offer(self, user: User, offer: Offer) -> tuple[Floats, Floats]:
        x, mask = self._pack(user, offer.arms), np.arange(self._space.slots) < len(offer)
        return self.distribution(x, mask)[mask], self.agent.scores(x)[mask]

    def point_estimates(self, user: User, offer: Offer) -> Floats:
        return self.score_offer(user, offer)[1]

    def score_rounds(
        self, users: Rows, offer: Offer, starts: Ints | None, rows: Ints, positions: Ints | None
    ) -> Floats:
        parts = [np.empty(0)]
        for i, user in enumerate(self.each_user(users)):
            available = offer if starts is None else offer[rows[starts[i] : starts[i + 1]]]
            parts.append(self.score_offer(user, available)[positions is not None])
        return np.concatenate(parts)

    def check(self, user: User, arm: Arm, probability: float | None) -> None:
        super().check(user, arm, probability)
        self._pack(user, [arm])

    def update(
        self, user: User, arm: Arm, reward: float, probability: float | None, position: int
    ) -> None:
        super().check(user, arm, probability)
        self.adapter.update(self._pack(user, [arm]), 0, reward, probability)

    def explain(self, users: Counter[str], arms: Sequence[Arm]) -> pd.DataFrame:
        raise ValueError("an agent on a HashedSpace keeps no names to explain")

    def pack(self) -> tuple[dict[str, Any], Arrays]:
        header, arrays = self.pack_agent()
        return header | {"kind": "hashed"}, arrays

    def _pack(self, user: User, arms: Sequence[Arm]) -> Any:
        named = [{f"_id={arm.name}": 1.0, **dict(arm.features)} for arm in arms]
        return self._space.pack(dict(user.features), named)


def _row(features: Features, zeros: Sequence[str]) -> dict[str, Any]:
    """A user as a row of a table (`plan`: "pro"), and as flat features (`plan=pro`: 1).

    The names in `zeros` are 0 unless the user has them, in any letter case.
    """
    row: dict[str, Any] = dict(features)
    row.update(name.partition("=")[::2] for name, _ in features if "=" in name)
    respelled = {name.lower(): value for name, value in row.items() if "=" not in name}
    return row | {name: row.get(name, respelled.get(name.lower())) or 0.0 for name in zeros}


def _listed_numbers(features: Features) -> Floats:
    """The numbers of a user such as `{"x": [0.5, 2]}`, or of a log's unnamed columns."""
    stems = [name.rstrip("0123456789") for name, _ in features]
    places = [name[len(stem) :] for (name, _), stem in zip(features, stems, strict=True)]
    if len(set(stems)) != 1 or set(places) != set(map(str, range(len(places)))):
        raise ValueError(
            "the agent needs one list of numbers as its context, such as {'x': [0.5, 2]}; to give "
            "them by name, pass the list of names as features="
        )
    return np.array([value for _, value in features])[np.argsort(list(map(int, places)))]
