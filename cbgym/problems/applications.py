"""Synthetic stand-ins for applications. Every number is made up, and none is fitted to data."""

from typing import ClassVar

import numpy as np

from cbgym.base.arguments import whole
from cbgym.base.arrays import Bools, Floats, Singles
from cbgym.base.seeding import instance_rng
from cbgym.problems.contextual import Contextual
from cbgym.problems.feature_maps import FeatureMap
from cbgym.problems.linear import sigmoid
from cbgym.problems.stream import Stream

TOPICS = ("politics", "sport", "science", "culture")


class NewsRecommendation(Contextual):
    """Synthetic: show a reader one of the articles on the front page, and earn a click or not.

    A reader's interests in four topics sum to 1. An article has a topic and an appeal from 0 to
    1, which are its `arm_features`. The chance of a click is 0.02 + 0.5·interest + 0.35·appeal.
    At fixed intervals the oldest article is replaced. After the last article comes the first again.

    Args:
        n_arms: The number of articles in all.
        n_live: How many are on the front page at once.
        turnover: The rounds between one new article and the next.
        instance_seed: Fixes the articles' appeal.
    """

    context_range = (0.0, 1.0)
    feature_names = tuple(f"likes_{topic}" for topic in TOPICS)
    arm_feature_names = (*TOPICS, "appeal")

    def __init__(
        self,
        n_arms: int = 20,
        n_live: int | None = None,
        turnover: int = 500,
        instance_seed: int = 0,
    ) -> None:
        super().__init__(n_arms, len(TOPICS), None, availability=1)
        self.n_live = min(8, n_arms) if n_live is None else whole("n_live", n_live)
        if self.n_live > n_arms:
            raise ValueError(f"n_live must be at most n_arms={n_arms}, got {n_live}")
        self.turnover = whole("turnover", turnover)
        serials, topics = np.divmod(np.arange(n_arms), len(TOPICS))
        self.arm_names = [f"{TOPICS[t]}-{s + 1}" for s, t in zip(serials, topics, strict=True)]
        appeal = instance_rng(instance_seed).permutation(np.linspace(0, 1, n_arms) ** 2)
        about = np.eye(len(TOPICS))[topics]
        self.arm_features = np.column_stack([about, appeal])
        self.feature_map = FeatureMap("interactions", n_arms, len(TOPICS), self.arm_features)
        self._chances = 0.02 + 0.5 * about.T + 0.35 * appeal

    def contexts(self, n: int, stream: Stream) -> Singles:
        return stream.rng("contexts").dirichlet([0.25] * len(TOPICS), n).astype(np.float32)

    def means(self, contexts: Floats) -> Floats:
        return np.asarray(contexts @ self._chances)

    def available(self, n: int, stream: Stream) -> Bools:
        editions = stream.times(n) // self.turnover
        oldest = np.arange(editions[0], editions[-1] + 1)[:, None]
        pages = (np.arange(self.n_arms) - oldest) % self.n_arms < self.n_live
        return np.asarray(pages.take(editions - editions[0], axis=0))


class _Scenario(Contextual):
    """Named features, and for each named arm the log-odds of success as a sum of effects.

    Attributes:
        features: The share of people for whom each is 1, or None if it is uniform in [0, 1].
        effects: For each arm, its `"base"` log-odds and what each feature adds.
    """

    context_range = (0.0, 1.0)
    features: ClassVar[dict[str, float | None]]
    effects: ClassVar[dict[str, dict[str, float]]]

    def __init__(self, instance_seed: int = 0, availability: float = 1.0) -> None:
        super().__init__(len(self.effects), len(self.features), None, availability)
        self.arm_names, self.feature_names = list(self.effects), list(self.features)
        terms = "base", *self.features
        weights = np.array([[arm.get(term, 0) for arm in self.effects.values()] for term in terms])
        weights += instance_rng(instance_seed).normal(0, 0.1, weights.shape)
        self._base, self._weights = weights[0], weights[1:]
        self._shares = np.array(list(self.features.values()), float)

    def contexts(self, n: int, stream: Stream) -> Singles:
        draws = stream.rng("contexts").random((n, self.context_dim), np.float32)
        return np.where(np.isnan(self._shares), draws, draws < self._shares)

    def means(self, contexts: Floats) -> Floats:
        return sigmoid(self._base + contexts @ self._weights)


class AdPlacement(_Scenario):
    """Synthetic: choose where on a page to put an advertisement. Clicks are rare.

    Args:
        instance_seed: Fixes small changes to the effects.
        availability: The chance that a slot is free in a round.
    """

    features: ClassVar = {
        "on_phone": 0.6,
        "returning": 0.3,
        "from_search": 0.4,
        "page_length": None,
        "relevance": None,
    }
    effects: ClassVar = {
        "top-banner": {"base": -3.2, "returning": -1.2, "from_search": 0.9, "relevance": 1},
        "sidebar": {"base": -2.8, "on_phone": -2.5, "relevance": 1},
        "in-feed": {"base": -4.2, "on_phone": 1.3, "page_length": 0.5, "relevance": 1},
        "end-of-page": {"base": -3.2, "returning": 1.5, "page_length": -1.5, "relevance": 1},
    }


class Treatment(_Scenario):
    """Synthetic: choose a treatment, and see whether the patient recovers. The data are made up.

    Args:
        instance_seed: Fixes small changes to the effects.
        availability: The chance that a treatment can be given in a round.
    """

    features: ClassVar = {"age": None, "severity": None, "biomarker": 0.3, "weak_kidneys": 0.2}
    effects: ClassVar = {
        "usual-care": {"base": 1.8, "age": -0.5, "severity": -3.5},
        "low-dose": {"base": 1.0, "age": -0.5, "severity": -1.5, "weak_kidneys": -0.3},
        "high-dose": {"base": 1.0, "age": -1.8, "severity": 0.3, "weak_kidneys": -2},
        "targeted-drug": {"base": -0.3, "age": -0.5, "severity": -1, "biomarker": 2.8},
    }


class MobileHealth(_Scenario):
    """Synthetic: choose a message for a phone, or none, and see whether its owner gets moving.

    Args:
        instance_seed: Fixes small changes to the effects.
        availability: The chance that a choice is allowed in a round.
    """

    features: ClassVar = {
        "at_work": 0.4,
        "fine_weather": 0.5,
        "evening": 0.3,
        "steps_today": None,
        "stress": None,
    }
    effects: ClassVar = {
        "no-message": {"base": -0.9, "steps_today": 0.8},
        "suggest-walk": {"base": -0.7, "at_work": -1.2, "fine_weather": 1.8, "stress": -1},
        "suggest-stretch": {"base": -1.3, "at_work": 1.6, "evening": -0.5},
        "show-goal": {"base": -1.5, "evening": 1.5, "steps_today": 1.5, "stress": -1.2},
    }
