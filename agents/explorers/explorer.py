"""The base of agents that turn any model's estimates into a distribution over the arms."""

from typing import Annotated, Any, Literal

import numpy as np
from numpy.random import Generator

from cbgym.agent.agent import Agent
from cbgym.agent.learned import learned
from cbgym.agent.policy import count_available
from cbgym.agent.reward_scale import RewardScale, reward_scale
from cbgym.agent.settings import Positive, between
from cbgym.base.arrays import Bools, Floats, Ints
from cbgym.engine.state import compiled, state
from cbgym.spaces import HashedSpace

from ..models.choice import ModelChoice, ModelFactory, chosen_model, coefficients
from ..models.features import layout_for
from ..models.model import Model, ModelPolicy

Weighting = Literal["importance", "doubly-robust"] | None
Fields = tuple[Any, RewardScale, Floats, Ints, bool, float | None]


class Explorer(Agent):
    """The base of an agent that explores over any reward model. All of them take these settings.

    Args:
        model: `"averages"`, `"ridge"`, `"logistic"`, `"adagrad"` or a scikit-learn estimator. By
            default averages with no context, AdaGrad for hashed features, and else ridge.
        ridge: The weight of the prior, for `"ridge"` and `"logistic"`.
        learning_rate: The size of `"adagrad"`'s steps, in typical rewards.
        refit: An estimator is refitted whenever its data have grown by this factor.
        adaptive: Whether to follow the location and size of the rewards, and clip outliers.
            False takes rewards as they are, and so does giving a setting in units of reward.
    """

    model: ModelChoice = None
    ridge: Positive = 1.0
    learning_rate: Positive = 2.0
    refit: Annotated[float, between(1, 1e38)] = 1.25
    adaptive: bool = True

    def models(self, usual: str = "ridge", first_fit: int = 10) -> ModelFactory:
        """A factory for the chosen model. It also sets `n_inputs` and `reward_range` to match."""
        space, features = self.observation_space, None
        model = chosen_model(self.model, space, usual)
        if model == "averages":
            self.n_inputs = 0
        elif not isinstance(space, HashedSpace):
            features = layout_for(space, self.n_arms, self.context_dim)
            self.transform, self.n_inputs = features.transform, features.n_inputs
        settings = self.ridge, self.learning_rate, self.refit, self.rng, first_fit
        factory = ModelFactory(model, self.n_arms, features or space, *settings)
        if factory.predicts_probabilities:
            self.reward_range = (0.0, 1.0)
            self.reward_hint = 'model="ridge" and scikit-learn regressors take any rewards'
        return factory

    def weighted_model(self, models: ModelFactory, weighting: Weighting) -> Model:
        self.weighted = weighting is not None
        return models.build_doubly_robust() if weighting == "doubly-robust" else models.build()

    def fields(self, model: Any, min_probability: float, *in_units: float | None) -> Fields:
        """The fields of a new `Exploration`. `in_units` are the settings in units of reward."""
        adaptive = self.adaptive and all(setting is None for setting in in_units)
        scale = reward_scale(self.observation_space, adaptive)
        floor = min_probability or None  # None compiles to nothing
        return model, scale, np.zeros(1), np.zeros(1, np.int64), self.weighted, floor

    @learned
    def theta(self) -> Floats:
        """θ of a ridge or logistic model: a row for each arm, or one vector if arms share it."""
        policy: Any = self.policy
        return coefficients(policy.model, self.n_arms)

    @learned
    def counts(self) -> Floats:
        """For `"averages"`: each arm's number of rewards, with their weights."""
        policy: Any = self.policy
        counts: Floats = policy.model.counts
        return counts

    @learned
    def means(self) -> Floats:
        """For `"averages"`: each arm's estimate."""
        if self.n_inputs:
            raise AttributeError("the estimates depend on the context: use scores(context)")
        return self.scores(())


@state
class Exploration(ModelPolicy):
    """The base of such an agent's rule. Write `explore`."""

    updates: Ints
    weighted: bool
    min_probability: float | None

    def predict(self, x: Floats) -> None:
        """Bring up to date whatever `explore` reads."""
        self.model.predict(x)

    def explore(self, mask: Bools, out: Floats) -> None:
        """Fill `out` with the distribution for the model's current estimates."""
        raise NotImplementedError

    def probabilities(self, x: Floats, mask: Bools, rng: Generator, out: Floats) -> None:
        self.predict(x)
        self.explore(mask, out)
        raise_to_floor(out, mask, self.min_probability)

    def learn(self, x: Floats, arm: int, reward: float, probability: float, rng: Generator) -> None:
        self.model.learn(x, arm, self.observe(x, arm, reward), self.weight(probability))
        self.updates[0] += 1

    def wanted_prior(self) -> float:
        return self.reward_scale.origin()

    def weight(self, probability: float) -> float:
        """The importance of a round, capped so that its square cannot overflow."""
        return 1 / max(probability, 1e-9) if self.weighted else 1.0


@compiled
def raise_to_floor(probabilities: Floats, mask: Bools, floor: float | None) -> None:
    """Raise each available arm to `floor`, or to 1 / K if that is less.

    The other arms lose probability, in proportion to what they have above the floor.
    """
    if floor is None:
        return
    n_arms = count_available(mask)
    least, excess = min(floor, 1 / n_arms), 0.0
    for arm in range(len(mask)):
        probabilities[arm] = max(probabilities[arm] - least, 0.0)
        excess += probabilities[arm]
    kept = max(1 - n_arms * least, 0.0) / excess if excess > 0 else 0.0
    for arm in range(len(mask)):
        probabilities[arm] = least * mask[arm] + kept * probabilities[arm]
