"""The compiled loops that teach the default learner."""

from typing import Any

from cbgym.agents.named.priors import POSITION, group_of  # type: ignore[import-not-found]
from cbgym.agents.named.sparse_logistic import SparseLogistic  # type: ignore[import-not-found]
from cbgym.base.arrays import Floats
from cbgym.engine.pairs import join_keys
from cbgym.engine.state import compiled, state
from cbgym.features.hashed import Entries
from cbgym.features.terms import CONSTANT, MAX_TERMS, TermEncoder, Terms


@state
class Learning:
    """The model, the encoders of its two sides, and working space for one round."""

    model: SparseLogistic
    users: TermEncoder
    arms: TermEncoder
    user: Terms
    arm: Terms
    weights: Terms

    def learn(self, n_user: int, n_arm: int, position: int, reward: float, count: float) -> None:
        """Learn from the round whose terms are in `user` and `arm`."""
        user, arm, n = self.user, self.arm, 0
        for i in range(n_user):
            for j in range(n_arm):
                group, x = group_of(user.columns[i], arm.columns[j]), user.values[i] * arm.values[j]
                n = self.weights.put(n, self.weight(user.keys[i], arm.keys[j], group), group, x)
        if position:
            group = group_of(POSITION, CONSTANT)
            n = self.weights.put(
                n, self.weight(position_key(position), CONSTANT, group), group, 1.0
            )
        self.model.learn(self.weights, n, reward, count)
        self.model.follow_outlier(arm.keys[1], reward)  # an arm's first term is its name

    def weight(self, user_key: int, arm_key: int, group: int) -> int:
        """The weight of a pair, which is added if it is new."""
        known = self.model.index.count()
        weight: int = self.model.index.add(user_key, arm_key)
        if weight > known:
            self.model.groups[weight] = group
        return weight


@compiled
def position_key(position: int) -> int:
    return join_keys(1, position)


@compiled
def room_needed(n_user: Any, n_arm: Any) -> Any:
    """The most weights in a round whose user and arm have this many features."""
    return (1 + MAX_TERMS * n_user) * (1 + MAX_TERMS * n_arm) + 1


@compiled
def learn(learning: Learning, rounds: Floats, users: Entries, arms: Entries) -> int:
    """Learn from rounds, and return how many: it stops at one for which the model has no room.

    A row of `rounds` holds the start and the end of its part of `users`, the same for `arms`, its
    position, its reward and its count.
    """
    for row in range(len(rounds)):
        user = int(rounds[row, 0]), int(rounds[row, 1])
        arm = int(rounds[row, 2]), int(rounds[row, 3])
        needed = room_needed(user[1] - user[0], arm[1] - arm[0])
        if needed > min(learning.model.index.room(), len(learning.weights.keys)):
            return row
        learning.users.observe(users, user[0], user[1])
        learning.arms.observe(arms, arm[0], arm[1])
        n_user = learning.users.write(users, user[0], user[1], learning.user, 0)
        n_arm = learning.arms.write(arms, arm[0], arm[1], learning.arm, 0)
        learning.learn(n_user, n_arm, int(rounds[row, 4]), rounds[row, 5], rounds[row, 6])
    return len(rounds)


@compiled
def review(learning: Learning, out: Floats) -> None:
    learning.model.review(out)
