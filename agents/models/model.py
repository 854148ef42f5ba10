"""The interface of a reward model, and the base of every rule that explores over one."""

from numpy.random import Generator

from cbgym.agent.policy import Policy, best_arm
from cbgym.agent.reward_scale import RewardScale
from cbgym.base.arrays import Bools, Floats
from cbgym.engine.pruning import Factors, pruned_argmax
from cbgym.engine.state import Derived, compiled, state


@state
class Model:
    """The base of a reward model.

    Attributes:
        estimates: Each arm's predicted reward, after `predict`. It may have more entries than arms.
    """

    estimates: Derived

    def predict(self, context: Floats) -> None:
        """Fill `estimates` for this context."""
        raise NotImplementedError

    def estimate(self, context: Floats, arm: int) -> float:
        """One arm's predicted reward."""
        self.predict(context)
        estimate: float = self.estimates[arm]
        return estimate

    def learn(self, context: Floats, arm: int, reward: float, weight: float) -> None:
        """Take in one round, as if it had been seen `weight` times."""
        raise NotImplementedError

    def shift_prior(self, amount: float) -> None:
        """Add to the reward that the model expects where it has no data. That starts at 0."""

    def restart(self) -> None:
        """Forget every round. It is called with the prior back at 0."""


class UncertainModel(Model):
    """A model that also knows how unsure it is, about the context last given to `predict`."""

    def predict_available(self, context: Floats, mask: Bools) -> None:
        """`predict`, for a caller that will read only the arms in the mask."""
        self.predict(context)

    def width(self, arm: int) -> float:
        """The standard error of an arm's estimate, for noise of unit variance."""
        raise NotImplementedError

    def bound_widths(self, out: Floats) -> None:
        """Fill `out` with upper bounds on the widths. Cheap ones let a rule skip poor arms."""
        for arm in range(len(out)):
            out[arm] = self.width(arm)

    def draw_errors(self, rng: Generator, out: Floats) -> None:
        """Where arms share their parameters: one joint draw of all the estimates' errors."""
        raise NotImplementedError


@state
class OverLinear(UncertainModel):
    """The base of a model that is built on a linear one. By default it is that model."""

    linear: UncertainModel  # its `estimates` are this model's too

    def predict(self, context: Floats) -> None:
        self.linear.predict(context)

    def estimate(self, context: Floats, arm: int) -> float:
        return self.linear.estimate(context, arm)

    def shift_prior(self, amount: float) -> None:
        self.linear.shift_prior(amount)

    def restart(self) -> None:
        self.linear.restart()

    def width(self, arm: int) -> float:
        return self.linear.width(arm)

    def bound_widths(self, out: Floats) -> None:
        self.linear.bound_widths(out)

    def draw_errors(self, rng: Generator, out: Floats) -> None:
        self.linear.draw_errors(rng, out)


@state
class ModelPolicy(Policy):
    """The base of a rule that learns a model, and keeps the model's prior near the rewards."""

    model: UncertainModel
    reward_scale: RewardScale
    prior: Floats  # the reward that the model expects where it has no data

    def scores(self, x: Floats, out: Floats) -> None:
        self.point_estimates(x, out)

    def point_estimates(self, x: Floats, out: Floats) -> None:
        self.model.predict(x)
        for arm in range(len(out)):
            out[arm] = self.model.estimates[arm]

    def learn(self, x: Floats, arm: int, reward: float, probability: float, rng: Generator) -> None:
        self.model.learn(x, arm, self.observe(x, arm, reward), 1.0)

    def observe(self, x: Floats, arm: int, reward: float) -> float:
        """Show a round to the reward scale, and return the reward for the model to learn."""
        scale = self.reward_scale
        if scale.adaptive:
            reward = scale.clip(reward)
            if scale.observe(reward, self.model.estimate(x, arm)):
                if scale.was_misled():
                    scale.drop_extremes()
                    self.shift_prior(-self.prior[0])
                    self.prior[0] = 0.0
                    self.restart()
                self.shift_prior(self.wanted_prior() - self.prior[0])
                self.prior[0] = self.wanted_prior()
        return reward

    def wanted_prior(self) -> float:
        return self.reward_scale.mean()

    def shift_prior(self, amount: float) -> None:
        self.model.shift_prior(amount)

    def restart(self) -> None:
        self.model.restart()

    def score(self, arm: int) -> float:
        """For `best`: an arm's estimate plus its factor times its width."""
        raise NotImplementedError

    def best(
        self, factors: Factors, bounds: Floats, mask: Bools, rng: Generator, out: Floats
    ) -> tuple[int, float]:
        """The arm with the highest `score`, and its probability, given `model.bound_widths`."""
        arm = pruned_argmax(self, self.model.estimates, factors, bounds, mask, out)
        return (arm, 1.0) if arm >= 0 else best_arm(out, mask, rng)


@compiled
def stretched(scale: RewardScale, reward: float) -> float:
    """`ModelPolicy.observe` for a rule that needs rewards from 0 to 1."""
    scale.observe(reward, scale.mean())
    return scale.fraction(reward)
