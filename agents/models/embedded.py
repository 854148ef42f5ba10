"""Ridge regression on features that are themselves learned."""

from typing import Any

import numpy as np

from cbgym.base.arrays import Floats
from cbgym.engine.state import Derived, state
from cbgym.engine.vectors import vectors
from cbgym.spaces import kind_of

from .features import end_to_end
from .model import OverLinear
from .ridge import mapped_ridge_model, ridge_model


@state
class Embedded(OverLinear):
    """The base of such a model. Write `embed`, and perhaps `learn_features`.

    A *part* is the input of `embed`. An ordinary context is one part, and each arm has its own
    regression on it. With arm features there is a part for each arm, and all share one regression.
    """

    n_parts: int
    embeddings: Derived  # of the parts, end to end
    embedded_context: Derived  # the context that they were made from; NaN if they are out of date

    def embed(self, part: Floats, out: Floats) -> None:
        """Fill `out` with the features of one part."""
        raise NotImplementedError

    def learn_features(self, context: Floats, arm: int, reward: float) -> None:
        """Let the features learn from a round, before the regression does."""

    def features(self, context: Floats) -> Floats:
        same = True
        for i in range(len(context)):
            same &= self.embedded_context[i] == context[i]
            self.embedded_context[i] = context[i]
        dim = len(context) // self.n_parts
        for i in range(0 if same else self.n_parts):
            self.embed(context[i * dim : (i + 1) * dim], self.embedding(i))
        return self.embeddings

    def embedding(self, arm: int) -> Floats:
        """The features of an arm's part, for the latest context."""
        size, part = len(self.embeddings) // self.n_parts, arm % self.n_parts
        return self.embeddings[part * size : (part + 1) * size]

    def predict(self, context: Floats) -> None:
        self.linear.predict(self.features(context))

    def estimate(self, context: Floats, arm: int) -> float:
        return self.linear.estimate(self.features(context), arm)

    def learn(self, context: Floats, arm: int, reward: float, weight: float) -> None:
        self.learn_features(context, arm, reward)
        self.linear.learn(self.features(context), arm, reward, weight)


def count_parts(space: Any, n_arms: int) -> int:
    return n_arms if kind_of(space) == "arm-features" else 1


def embedded_fields(
    n_arms: int, n_parts: int, context_dim: int, n_features: int, ridge: float
) -> dict[str, Any]:
    """The fields of a new `Embedded`, whose regression has an intercept too."""
    size = len(vectors(n_features))
    if n_parts == 1:
        linear = ridge_model(n_arms, size, ridge)
    else:
        linear = mapped_ridge_model(end_to_end(n_parts, size, intercept=True), ridge, shared=True)
    return {
        "estimates": linear.estimates,
        "linear": linear,
        "n_parts": n_parts,
        "embeddings": vectors(n_parts * size),
        "embedded_context": np.full(context_dim, np.nan),
    }
