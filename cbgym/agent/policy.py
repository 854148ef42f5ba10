"""An agent's logic: how it scores, chooses and learns, as methods of a state.

In every method `x` is the context as float64 (empty for an agent that ignores it), `mask` says
which arms are available, and `out` has an entry per arm. Input has been checked by then.
"""

import math

from numpy.random import Generator

from cbgym.agent.reward_source import RewardSource
from cbgym.base.arrays import Bools, Floats
from cbgym.engine.argmax import best_arm as best_arm
from cbgym.engine.argmax import count_available as count_available
from cbgym.engine.argmax import draw as draw
from cbgym.engine.argmax import highest as highest
from cbgym.engine.argmax import share_best as share_best
from cbgym.engine.argmax import share_evenly as share_evenly
from cbgym.engine.state import compiled

SAMPLES = 1000


def _always(self: "Policy") -> bool:
    return True


def _never(self: "Policy") -> bool:
    return False


class Policy:
    """The base of a rule. Write `scores`, `probabilities` and `learn`; `choose` only for speed."""

    def __init_subclass__(cls) -> None:
        is_ours = cls.__module__.startswith("cbgym.")
        cls.is_checked = _never if is_ours else _always  # type: ignore[method-assign]

    def is_checked(self) -> bool:
        """Whether this rule's answers are checked in every round. A user's rule always is."""
        return True

    def scores(self, x: Floats, out: Floats) -> None:
        """Fill `out` with each arm's index or predicted reward."""
        raise NotImplementedError

    def point_estimates(self, x: Floats, out: Floats) -> None:
        """Like `scores`, with no bonus for exploring. Write it if `scores` has one."""
        self.scores(x, out)

    def probabilities(self, x: Floats, mask: Bools, rng: Generator, out: Floats) -> None:
        """Fill `out` with the distribution that `choose` draws from."""
        raise NotImplementedError

    def learn(self, x: Floats, arm: int, reward: float, probability: float, rng: Generator) -> None:
        """Learn from any round. `probability` is NaN where it was not given."""
        raise NotImplementedError

    def choose(self, x: Floats, mask: Bools, rng: Generator, out: Floats) -> tuple[int, float]:
        """An arm and its probability. `out` is free to use as working space."""
        self.probabilities(x, mask, rng, out)
        if self.is_checked():
            check_distribution(out, mask)
        return draw(out, rng)

    def decide(self, x: Floats, mask: Bools, rng: Generator, out: Floats) -> tuple[int, float]:
        """Like `choose`, for a log: the probability is always known."""
        return self.choose(x, mask, rng, out)

    def repeats(self, arm: int) -> bool:
        """Whether `choose`, having just given this arm, is sure to give it again with no draw.

        Write it only for speed: the runner then plays a streak in a loop that does little else.
        """
        return False

    def streak(self, x: Floats, arm: int, rng: Generator, source: RewardSource, rows: range) -> int:
        """Play and learn from these rows for as long as the arm `repeats`; say how many."""
        played = 0
        for row in rows:
            if not self.repeats(arm):
                break
            reward, accepted = source.pay(row, arm)
            if not accepted:
                break
            self.learn(x, arm, reward, 1.0, rng)
            played += 1
        return played


class Greedy(Policy):
    """The base of a rule that plays the highest score. Write `scores` and `learn`."""

    def mark_best(self, x: Floats, mask: Bools, out: Floats) -> None:
        """Make `out` highest at the best available arms. Write it only for speed."""
        self.scores(x, out)

    def probabilities(self, x: Floats, mask: Bools, rng: Generator, out: Floats) -> None:
        self.mark_best(x, mask, out)
        if self.is_checked():
            check_scores(out, mask)
        share_best(out, mask, out)

    def choose(self, x: Floats, mask: Bools, rng: Generator, out: Floats) -> tuple[int, float]:
        self.scores(x, out)
        if self.is_checked():
            check_scores(out, mask)
        return best_arm(out, mask, rng)


class Sampler(Policy):
    """The base of a rule whose distribution has no closed form. Write `sample` in its place.

    `probabilities` counts `SAMPLES` draws, and spreads one more over the available arms so that
    none is at zero. `decide` draws from that estimate, so what it logs is true.
    """

    def prepare(self, x: Floats) -> None:
        """Do the work that all samples for one context share."""

    def sample(self, mask: Bools, rng: Generator) -> int:
        """Draw an arm for the context last prepared."""
        raise NotImplementedError

    def checked_sample(self, mask: Bools, rng: Generator) -> int:
        arm = self.sample(mask, rng)
        if self.is_checked() and not (0 <= arm < len(mask) and mask[arm]):
            raise ValueError(
                "the policy's sample() gave an arm that is out of range or unavailable"
            )
        return arm

    def probabilities(self, x: Floats, mask: Bools, rng: Generator, out: Floats) -> None:
        self.prepare(x)
        self.count_samples(mask, rng, out)

    def count_samples(self, mask: Bools, rng: Generator, out: Floats) -> None:
        share_evenly(mask, out)
        for _ in range(SAMPLES):
            out[self.checked_sample(mask, rng)] += 1
        for arm in range(len(mask)):
            out[arm] /= SAMPLES + 1

    def choose(self, x: Floats, mask: Bools, rng: Generator, out: Floats) -> tuple[int, float]:
        self.prepare(x)
        return self.checked_sample(mask, rng), math.nan

    def decide(self, x: Floats, mask: Bools, rng: Generator, out: Floats) -> tuple[int, float]:
        self.probabilities(x, mask, rng, out)
        if self.is_checked():
            check_distribution(out, mask)
        return draw(out, rng)


@compiled
def check_scores(scores: Floats, mask: Bools) -> None:
    for arm in range(len(mask)):
        if mask[arm] and math.isnan(scores[arm]):
            raise ValueError("the policy's scores() gave NaN for an arm; look for 0 / 0")


@compiled
def check_distribution(probabilities: Floats, mask: Bools) -> None:
    total = 0.0
    for arm in range(len(mask)):
        if not probabilities[arm] >= 0:
            raise ValueError("the policy's probabilities() gave NaN or a negative number")
        if probabilities[arm] > 0 and not mask[arm]:
            raise ValueError("the policy's probabilities() must give 0 where mask[arm] is False")
        total += probabilities[arm]
    if abs(total - 1) > 1e-6:
        raise ValueError("the policy's probabilities() gave numbers that do not add up to 1")
