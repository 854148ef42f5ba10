"""Neural-linear: Thompson sampling on the features that a network has learned."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from cbgym.agent.agent import Agent
from cbgym.agent.policy import Policy
from cbgym.agent.settings import Count, NonNegative, Positive
from cbgym.base.arguments import require_memory, whole
from cbgym.base.arrays import Floats, Ints
from cbgym.engine.state import compiled, state

from ..models.embedded import count_parts
from ..models.neural_features import Neural, copy_layers, neural_fields, train
from .linear_thompson import IndependentDraws, SharedDraws

FIRST_FIT = 50


class NeuralLinear(Agent):
    """`LinearThompson` on the last hidden layer of a network that predicts each arm's reward.

    This is the NeuralLinear of Riquelme, Tucker and Snoek (2018), "Deep Bayesian Bandits
    Showdown", section 3, with one `scale` in place of a posterior over the noise. It ignores
    the context for 50 updates. Then, and each time that their number has doubled or grown by
    `memory`, a new ReLU network is trained on the rounds in memory, and the regression is redone
    on them. Where the observation holds arm features, the network is shown one arm's, and all arms
    share the regression.

    A round costs a pass through the network and O(K·h²) at worst, for a last layer of h units.
    Training starts from Python, so `cbgym.run` plays this agent round by round.

    Args:
        scale: How widely to sample. By default it follows the rewards, as for `LinearThompson`.
        ridge: The weight of the prior that the regression's coefficients are 0.
        network: A fitted `MLPRegressor` or `MLPClassifier`, whose hidden layers are used and
            never retrained. For any other pre-trained features, see `LinearThompson`'s
            `feature_map`.
        hidden: The sizes of the hidden layers to train.
        steps: The steps of Adam in a training, each on 128 rounds.
        memory: How many of the latest rounds to train on.

    >>> from gymnasium.spaces import Box, Discrete
    >>> agent = NeuralLinear(Box(-1, 1, (1,)), Discrete(2), seed=0)
    >>> for x in np.linspace(-1, 1, 50):
    ...     agent.update([x], arm=1, reward=abs(x) - 0.5)
    >>> [int(agent.scores([x]).argmax()) for x in (-1, 0, 1)]
    [1, 0, 1]
    """

    scale: NonNegative | None = None
    ridge: Positive = 1.0
    network: Any = None
    hidden: Sequence[int] = (64, 32)
    steps: Count = 200
    memory: Count = 10_000

    def build_policy(self) -> Policy:
        space, dim, network = self.observation_space, self.context_dim, self.network
        n_parts, activation, memory = count_parts(space, self.n_arms), "relu", self.memory
        self._sizes = [whole("hidden", n) for n in np.ravel(self.hidden).tolist() or [self.hidden]]
        if network is not None:
            self._sizes = _hidden_sizes(network, dim // n_parts)
            activation, memory = network.activation, 0
        layers = neural_fields(self.n_arms, n_parts, dim, self._sizes, activation, self.ridge)
        require_memory(8 * memory * dim, f"keeping {memory:,} rounds", "lower memory")
        self._model = NeuralWithMemory(
            **layers,
            n_arms=self.n_arms,
            contexts=np.zeros((memory, dim)),
            arms=np.zeros(memory, np.int64),
            rewards=np.zeros(memory),
            clock=np.array([0, FIRST_FIT if memory else -1]),
        )
        if network is not None:
            copy_layers(self._model.network, network.coefs_, network.intercepts_)
        rule = SharedDraws if n_parts > 1 else IndependentDraws
        return rule.over(self._model, space, self.n_arms, self.scale)

    def update(
        self, context: ArrayLike, arm: int, reward: float, probability: float | None = None
    ) -> None:
        """Learn from any round, and retrain the network if that is due."""
        super().update(context, arm, reward, probability)
        if self._model.clock[0] >= self._model.clock[1] > 0:
            self._retrain()

    def _retrain(self) -> None:
        model = self._model
        n = min(model.clock[0], len(model.arms))
        contexts, arms, rewards = model.contexts[:n], model.arms[:n], model.rewards[:n]
        parts = contexts.reshape(n, model.n_parts, -1)[np.arange(n), arms % model.n_parts]
        outputs = arms * (model.n_parts == 1)
        layers = train(parts, outputs, rewards, self._sizes, self.steps, self.rng)
        copy_layers(model.network, *layers)
        model.embedded_context[0], model.clock[1] = np.nan, model.clock[0] + n
        self.call(_regress_again, contexts, arms, rewards)


@compiled
def _regress_again(session: Any, contexts: Floats, arms: Ints, rewards: Floats) -> None:
    model = session.policy.model
    model.linear.restart()
    model.linear.shift_prior(session.policy.prior[0])
    for row in range(len(arms)):
        session.show(contexts, row)
        model.linear.learn(model.features(session.x), arms[row], rewards[row], 1.0)


@state
class NeuralWithMemory(Neural):
    """Also keeps the latest rounds, to train on."""

    n_arms: int
    contexts: Floats
    arms: Ints
    rewards: Floats
    clock: Ints  # the number of updates, now and at the next training

    def learn_features(self, context: Floats, arm: int, reward: float) -> None:
        if len(self.arms):
            row = self.clock[0] % len(self.arms)
            for i in range(len(context)):
                self.contexts[row, i] = context[i]
            self.arms[row], self.rewards[row] = arm, reward
        self.clock[0] += 1

    def restart(self) -> None:
        self.linear.restart()
        self.clock[0] = 0

    def is_valid(self) -> bool:
        return bool(self.clock[0] >= 0 and np.isin(self.arms, range(self.n_arms)).all())


def _hidden_sizes(network: Any, n_inputs: int) -> list[int]:
    if len(getattr(network, "coefs_", ())) < 2:
        raise ValueError(
            "network must be a fitted MLPRegressor or MLPClassifier with a hidden layer, "
            f"got {network!r}"
        )
    if len(network.coefs_[0]) != n_inputs:
        raise ValueError(f"network must take {n_inputs} inputs, not {len(network.coefs_[0])}")
    return [len(weights) for weights in network.coefs_[1:]]
