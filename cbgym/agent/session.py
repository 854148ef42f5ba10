"""The compiled side of an agent, which `act`, `update` and every compiled loop share."""

import math
from typing import Any

from numpy.random import Generator
from numpy.typing import NDArray

from cbgym.agent.policy import Policy, best_arm, check_distribution, check_scores
from cbgym.base.arguments import LARGEST as LARGEST
from cbgym.base.arrays import Bools, Floats, Ints
from cbgym.engine.state import Scratch, compiled, state

_BAD_CHOICE, _BAD_DECISION = (
    f"the policy's {method}() must give an available arm, and a probability above 0 and at most 1"
    for method in ("choose", "decide")
)


@state
class Session:
    """A policy with its random stream, the current round, and the rewards that it accepts."""

    policy: Policy
    rng: Generator
    x: Scratch
    mask: Bools
    out: Scratch
    last: Floats  # the arm just chosen and its probability; -1 once an update has followed
    low: float
    high: float

    def has_good_context(self) -> bool:
        """Whether the current context is finite, and too small to overflow."""
        sound = True
        for i in range(len(self.x)):
            sound &= abs(self.x[i]) <= LARGEST
        return sound

    def show(self, contexts: NDArray[Any], row: int) -> None:
        """Make a row of checked contexts the current one."""
        for i in range(len(self.x)):
            self.x[i] = contexts[row, i]

    def restrict(self, available: Bools, row: int) -> None:
        for arm in range(len(self.mask)):
            self.mask[arm] = available[row, arm]

    def choose(self) -> tuple[int, float]:
        arm, probability = self.policy.choose(self.x, self.mask, self.rng, self.out)
        if self.policy.is_checked() and not self.is_allowed(arm, probability):
            raise ValueError(_BAD_CHOICE)
        return arm, probability

    def decide(self) -> tuple[int, float]:
        arm, probability = self.policy.decide(self.x, self.mask, self.rng, self.out)
        if self.policy.is_checked() and not (self.is_allowed(arm, probability) and probability > 0):
            raise ValueError(_BAD_DECISION)
        return arm, probability

    def is_allowed(self, arm: int, probability: float) -> bool:
        """Whether the arm is available, and the probability is possible or NaN (unknown)."""
        impossible = probability <= 0 or probability > 1 + 1e-9
        return bool(0 <= arm < len(self.mask) and self.mask[arm] and not impossible)

    def fill_probabilities(self) -> None:
        self.policy.probabilities(self.x, self.mask, self.rng, self.out)
        if self.policy.is_checked():
            check_distribution(self.out, self.mask)

    def learn(self, arm: int, reward: float, probability: float) -> None:
        self.policy.learn(self.x, arm, reward, probability, self.rng)


@compiled
def act(session: Session) -> int:
    """The arm, or -1 for a bad context."""
    if not session.has_good_context():
        return -1
    arm, session.last[1] = session.choose()
    session.last[0] = arm
    return int(arm)


@compiled
def decide(session: Session) -> int:
    if not session.has_good_context():
        return -1
    arm, session.last[1] = session.decide()
    session.last[0] = arm
    return int(arm)


@compiled
def update(session: Session, arm: int, reward: float, probability: float) -> int:
    if not session.has_good_context():
        return -1
    if math.isnan(probability) and arm == session.last[0]:
        probability = session.last[1]
    session.last[0] = -1 if arm == session.last[0] else session.last[0]
    session.learn(arm, reward, probability)
    return 0


@compiled
def score(session: Session, estimates: bool | None) -> int:
    """Write each arm's score, or its point estimate, to `out`."""
    if not session.has_good_context():
        return -1
    if estimates is None:  # None, so that only one of the two calls is compiled
        session.policy.scores(session.x, session.out)
    else:
        session.policy.point_estimates(session.x, session.out)
    return 0


@compiled
def score_rows(session: Session, contexts: Floats, estimates: bool | None, table: Floats) -> None:
    for row in range(len(table)):
        session.show(contexts, row)
        score(session, estimates)
        for arm in range(len(session.mask)):
            table[row, arm] = session.out[arm]


@compiled
def best_rows(session: Session, table: Floats, available: Bools, arms: Ints) -> None:
    """Fill `arms` with the available arm that has the highest score in each row."""
    for row in range(len(table)):
        session.restrict(available, row)
        for arm in range(len(session.mask)):
            session.out[arm] = table[row, arm]
        if session.policy.is_checked():
            check_scores(session.out, session.mask)
        arms[row] = best_arm(session.out, session.mask, session.rng)[0]


@compiled
def act_rows(session: Session, contexts: Floats, available: Bools, chosen: Floats) -> None:
    """Fill the two rows of `chosen` with each context's arm and its probability."""
    for row in range(len(available)):
        session.show(contexts, row)
        session.restrict(available, row)
        chosen[0, row], chosen[1, row] = session.choose()


@compiled
def decide_rows(session: Session, contexts: Floats, available: Bools, chosen: Floats) -> None:
    for row in range(len(available)):
        session.show(contexts, row)
        session.restrict(available, row)
        chosen[0, row], chosen[1, row] = session.decide()


@compiled
def distributions(session: Session, contexts: Floats, available: Bools, table: Floats) -> None:
    for row in range(len(table)):
        session.show(contexts, row)
        session.restrict(available, row)
        session.fill_probabilities()
        for arm in range(len(session.mask)):
            table[row, arm] = session.out[arm]


@compiled
def fit(
    session: Session, contexts: Floats, arms: Ints, rewards: Floats, probabilities: Floats
) -> None:
    for row in range(len(arms)):
        session.show(contexts, row)
        session.learn(arms[row], rewards[row], probabilities[row])
