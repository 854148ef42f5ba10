"""A weighted average of six models of the reward, which forgets after a change."""

import math

import numpy as np
from numpy.random import Generator

from cbgym.base.arrays import Floats
from cbgym.engine.state import Derived, compiled, state

from .challenger import Challenger, challenger
from .clusters import Clusters, clusters
from .memory import Memory, memory
from .model import UncertainModel
from .neighbours import Neighbours, neighbours
from .polynomial import Polynomial, logistic_model, quadratic_model
from .replay import Replay, replay
from .reward_summary import RewardSummary
from .ridge import Ridge, ridge_model
from .stacking import Stacking, stacking

LINEAR, LOGISTIC, QUADRATIC, NETWORK, NEIGHBOURS, CLUSTERS = range(6)
COSTS = 0.0, 0.0, 0.4, 0.4, 0.4, 0.4  # in `Stacking`: the simple two are preferred


@state
class Ensemble(UncertainModel):
    """Estimates are the average of the six models. Widths are the linear regression's.

    The linear regression predicts the reward minus `centre`. The other five predict its place
    in the range of the rewards, and are used once there are features and two different rewards.
    """

    linear: Ridge
    logistic: Polynomial
    quadratic: Polynomial
    network: Replay
    neighbours: Neighbours
    clusters: Clusters
    stacking: Stacking
    challenger: Challenger
    memory: Memory
    rewards: RewardSummary
    centre: Floats  # the mean reward, at the last `refit`
    fitted_span: Floats  # the span of the rewards then
    context: Derived  # the one that the next two are for; NaN if they are out of date
    z_scores: Derived
    predictions: Derived  # of each model, for each arm; the first is NaN until it is asked

    def predict(self, x: Floats) -> None:
        self.ask(x, False)

    def ask(self, x: Floats, every_model: bool) -> None:
        """Fill `predictions` for every model, or for those that have weight. Then average them."""
        predictions, weights = self.predictions, self.stacking.weights
        low, span = self.rewards.ends[0], self.rewards.span()
        if self.is_new(x):
            self.memory.standardise(x, self.z_scores)
            self.linear.predict(self.z_scores)
            for arm in range(len(self.estimates)):
                self.estimates[arm] = self.centre[0] + self.linear.estimates[arm]
                predictions[LINEAR, arm] = (self.estimates[arm] - low) / (span or 1.0)
            for model in range(LOGISTIC, NEIGHBOURS):
                predictions[model, 0] = math.nan
        if not (len(x) and span):
            return
        for model in range(LOGISTIC, NETWORK):
            if math.isnan(predictions[model, 0]) and (every_model or weights[model]):
                regression = self.logistic if model == LOGISTIC else self.quadratic
                regression.predict(self.z_scores, predictions[model])
        weight = weights[NETWORK] + weights[NEIGHBOURS] + weights[CLUSTERS]
        if math.isnan(predictions[NETWORK, 0]) and (every_model or weight):
            network, held, prior = self.network.perceptron, self.memory, predictions[NETWORK]
            held.encode(x, network.inputs(0))
            network.predict(prior)
            self.neighbours.predict(held, self.rewards, network, prior, predictions[NEIGHBOURS])
            self.clusters.predict(network.inputs(0), predictions[CLUSTERS])
        for arm in range(len(self.estimates)):
            self.estimates[arm] = low + span * self.stacking.average(predictions[:, arm])

    def is_new(self, x: Floats) -> bool:
        """Make x the `context`, and say whether that changed it."""
        is_new = len(x) == 0
        for i in range(len(x)):
            is_new |= self.context[i] != x[i]
            self.context[i] = x[i]
        return is_new

    def width(self, arm: int) -> float:
        return self.linear.width(arm)

    def bound_widths(self, out: Floats) -> None:
        self.linear.bound_widths(out)

    def learn(self, x: Floats, arm: int, reward: float, weight: float) -> None:
        held, rewards = self.memory, self.rewards
        if held.added[0] == 0:
            self.centre[0] = reward
        self.ask(x, True)
        self.context.fill(math.nan)
        if len(x) and rewards.span():
            target = (rewards.clip(reward) - rewards.ends[0]) / rewards.span()
            age = rewards.age[0] + 2
            penalty = rewards.noise_share() * math.log(age)
            self.stacking.learn(self.predictions[:, arm], target, 1 - 2 / age, penalty)
        rewards.observe(reward, self.estimates[arm])
        held.add(x, arm, reward)

        target, estimate = (
            rewards.clip(reward) - self.centre[0],
            self.estimates[arm] - self.centre[0],
        )
        since = self.challenger.learn(
            self.z_scores, arm, target, estimate, rewards.squared_error[0]
        )
        if since:
            rewards.age[0] = held.keep_latest(since)
        self.refit(since > 0)
        if len(x) and rewards.span():
            weights = self.stacking.weights
            self.network.train(held, rewards, weights[NETWORK] + weights[NEIGHBOURS])

    def refit(self, has_changed: bool) -> None:
        """Teach the regressions the newest round; or start again, if a scale is out of date.

        They start again only while the memory holds every round that is not forgotten.
        """
        held, rewards, n = self.memory, self.rewards, self.memory.size()
        span, first = rewards.span(), n - 1
        if n == rewards.age[0] and not 0.8 * span <= self.fitted_span[0] <= 1.25 * span:
            has_changed = True
        if held.measure_if_due() or has_changed:
            first, self.fitted_span[0] = 0, span
            self.centre[0], mean, variance = _moments(held, rewards)
            self.linear.restart()
            self.clusters.restart()
            for model in range(LOGISTIC, NETWORK):
                (self.logistic if model == LOGISTIC else self.quadratic).restart(n, mean, variance)
        if has_changed:  # a network cannot unlearn a softmax by itself
            self.network.perceptron.competition[0] = 0.0
        for i in range(first, n):
            row = held.row(i)
            arm, reward = held.arms[row], held.rewards[row]
            held.standardise(held.contexts[row], self.z_scores)
            self.linear.learn(self.z_scores, arm, rewards.clip(reward) - self.centre[0], 1.0)
            for model in range(LOGISTIC, NETWORK if len(self.z_scores) else LOGISTIC):
                regression = self.logistic if model == LOGISTIC else self.quadratic
                regression.learn(self.z_scores, arm, rewards.fraction(reward))
            if len(self.z_scores):
                self.clusters.learn(held.encoded(row), arm, rewards.fraction(reward))

    def is_valid(self) -> bool:
        return bool(self.memory.arms.max() < len(self.estimates))


@compiled
def _moments(held: Memory, rewards: RewardSummary) -> tuple[float, float, float]:
    """The mean of the clipped rewards, and the mean and variance of their places in the range."""
    centre = mean = square = 0.0
    for i in range(held.size()):
        reward = held.rewards[held.row(i)]
        fraction = rewards.fraction(reward)
        centre += (rewards.clip(reward) - centre) / (i + 1)
        mean += (fraction - mean) / (i + 1)
        square += (fraction**2 - square) / (i + 1)
    return centre, mean, square - mean**2


def ensemble(n_arms: int, dim: int, rewards: RewardSummary, rng: Generator) -> Ensemble:
    held = memory(dim)
    return Ensemble(
        estimates=np.zeros(n_arms),
        linear=ridge_model(n_arms, dim),
        logistic=logistic_model(n_arms, dim),
        quadratic=quadratic_model(n_arms, dim),
        network=replay(n_arms, dim, rng),
        neighbours=neighbours(n_arms, dim, len(held.arms)),
        clusters=clusters(n_arms, dim),
        stacking=stacking(np.array(COSTS)),
        challenger=challenger(n_arms, dim),
        memory=held,
        rewards=rewards,
        centre=np.zeros(1),
        fitted_span=np.zeros(1),
        context=np.full(dim, math.nan),
        z_scores=np.zeros(dim),
        predictions=np.zeros((len(COSTS), n_arms)),
    )
