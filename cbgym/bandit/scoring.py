"""The compiled loops that score arms for the default learner."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from cbgym.agents.named.maillard import maillard  # type: ignore[import-not-found]
from cbgym.agents.named.priors import POSITION, group_of  # type: ignore[import-not-found]
from cbgym.agents.named.sparse_logistic import sigmoid  # type: ignore[import-not-found]
from cbgym.bandit.learning import Learning, position_key
from cbgym.base.arrays import Floats, Ints
from cbgym.engine.state import compiled, unsigned
from cbgym.features.hashed import Entries
from cbgym.features.terms import CONSTANT, MAX_TERMS, Terms


class EncodedArms(NamedTuple):
    """Arms as terms. Many arms share a term, such as a brand, and its effect is worked out once.

    Attributes:
        starts: Each arm's part of `terms`.
        terms: For each term of each arm, its row in `distinct`, and its value.
        distinct: Row 0 holds counters. Each later one has a term's key and column, the last round
            that needed it, and one entry of the list of terms that this round needs.
        effects: The mean and the variance of each distinct term's effect, for one user.
        scores: The means and the variances of the arms' log-odds, for one user. During a trial,
            a third row holds the keys of the arms' names.
        memo: Empty, or the working space of `score_by_term`.
    """

    starts: Ints
    terms: NDArray[Any]
    distinct: NDArray[Any]
    effects: Floats
    scores: Floats
    memo: Floats


_CHUNK = 32  # terms whose weights are fetched from memory together
_NO_MEMO = np.empty((0, 0))
_TERM = np.dtype([("row", np.uint32), ("value", np.float32)], align=True)
_DISTINCT = np.dtype(
    [(name, np.int64) for name in ("key", "column", "round", "needed")], align=True
)


def encoded_arms(n_arms: int, n_entries: int) -> EncodedArms:
    """Room for arms with this many features in all."""
    size = MAX_TERMS * n_entries + 2
    starts, terms = np.empty(n_arms + 1, np.int64), np.empty(size, _TERM)
    distinct, effects = np.empty(size, _DISTINCT), np.empty((size, 2))
    return EncodedArms(starts, terms, distinct, effects, np.zeros((3, n_arms)), _NO_MEMO)


@compiled
def encode_arms(learning: Learning, starts: Ints, entries: Entries, out: EncodedArms) -> int:
    """Fill `out` and return 0, or return the length of an arm that is too long for the space.

    The constant term is left out, since it is the same for all arms.
    """
    arm, distinct = learning.arm, out.distinct
    # This column serves as a small hash table. If it misses a term, that term is listed twice.
    seen = out.effects[:, 0]
    seen[:] = 0
    place = count = 0
    for row in range(len(starts) - 1):
        if MAX_TERMS * (starts[row + 1] - starts[row]) >= len(arm.keys):
            return int(starts[row + 1] - starts[row])
        out.starts[row] = place
        for j in range(1, learning.arms.write(entries, starts[row], starts[row + 1], arm, 0)):
            slot = arm.keys[j] * (len(seen) - 1) >> 31
            if seen[slot] and distinct[int(seen[slot])]["key"] != arm.keys[j]:
                slot += 1
            if not seen[slot] or distinct[int(seen[slot])]["key"] != arm.keys[j]:
                seen[slot] = count = count + 1
                term = distinct[count]
                term["key"], term["column"], term["round"] = arm.keys[j], arm.columns[j], 0
            out.terms[place]["row"], out.terms[place]["value"] = int(seen[slot]), arm.values[j]
            place += 1
    out.starts[len(starts) - 1], distinct[0]["key"], distinct[0]["round"] = place, count, 0
    return 0


@compiled
def score_arms(
    learning: Learning, user: Terms, n_user: int, arms: EncodedArms, available: Ints
) -> int:
    """Fill `arms.scores` for the available arms (all, if none is listed), and count them."""
    distinct, effects, is_all = arms.distinct, arms.effects, len(available) == 0
    distinct[0]["round"] += 1
    now, count = distinct[0]["round"], 0
    for k in range(len(available)):
        for j in range(arms.starts[available[k]], arms.starts[available[k] + 1]):
            distinct[count + 1]["needed"] = row = arms.terms[j]["row"]
            count += distinct[row]["round"] != now
            distinct[row]["round"] = now
    count = distinct[0]["key"] if is_all else count
    for first in range(1, count + 1, _CHUNK):
        chunk, touched = range(first, min(first + _CHUNK, count + 1)), 0
        for k in chunk:
            key = distinct[k if is_all else distinct[k]["needed"]]["key"]
            for i in range(n_user):
                touched ^= learning.model.index.touch(user.keys[i], key)
        distinct[0]["column"] = touched  # or the compiler would drop the reads
        for k in chunk:
            row = k if is_all else distinct[k]["needed"]
            key, column = distinct[row]["key"], distinct[row]["column"]
            effects[row, 0], effects[row, 1] = learning.model.effect(user, n_user, key, column)

    n_arms = len(arms.starts) - 1 if is_all else len(available)
    for k in range(n_arms):
        arm, mean, variance = k if is_all else available[k], 0.0, 0.0
        for j in range(arms.starts[arm], arms.starts[arm + 1]):
            term = arms.terms[unsigned(j)]
            mean += effects[term["row"], 0] * term["value"]
            variance += effects[term["row"], 1] * term["value"] ** 2
        arms.scores[0, k], arms.scores[1, k] = mean, variance
    return n_arms


@compiled
def score_by_term(learning: Learning, n_user: int, arms: EncodedArms, available: Ints) -> int:
    """`score_arms` for one of many users with the same arms. Users share most of their terms.

    A row of `memo` holds what one term adds to each arm's mean, then to each variance, then the
    term's key plus 1. Row 0 is working space.
    """
    user, one, memo, n_arms = learning.user, learning.arm, arms.memo, arms.memo.shape[1] // 2
    for k in range(2 * n_arms):
        memo[0, k] = 0.0
    for i in range(n_user):
        row, x = unsigned(1 + (user.keys[i] * (len(memo) - 1) >> 31)), user.values[i]
        if memo[row, -1] != user.keys[i] + 1:
            score_arms(
                learning, one, one.put(0, user.keys[i], user.columns[i], 1.0), arms, available
            )
            memo[row, -1] = user.keys[i] + 1
            for k in range(n_arms):
                memo[row, k], memo[row, n_arms + k] = arms.scores[0, k], arms.scores[1, k]
        for k in range(n_arms):
            memo[0, unsigned(k)] += x * memo[row, unsigned(k)]
            memo[0, unsigned(n_arms + k)] += x * x * memo[row, unsigned(n_arms + k)]
    for k in range(n_arms):
        arms.scores[0, k], arms.scores[1, k] = memo[0, k], memo[0, n_arms + k]
    return int(n_arms)


@compiled
def share(learning: Learning, scores: Floats, n_arms: int, out: Floats) -> None:
    """Write the distribution over arms with these means and variances."""
    key, on_trial = learning.model.key_on_trial(), -1
    for k in range(n_arms if key >= 0 else 0):
        on_trial = k if scores[2, k] == key else on_trial
    maillard(scores[0], scores[1], n_arms, learning.model.rewards.count(), on_trial, out)


@compiled
def score_rounds(
    learning: Learning,
    rounds: Ints,
    users: Entries,
    arms: EncodedArms,
    offered: Ints,
    out: Floats,
) -> None:
    """Write each round's distribution to `out`, end to end, or else its expected rewards.

    A row of `rounds` holds the start and the end of its part of `users`, the same for `offered`,
    and the position for which rewards are wanted, or -1.
    """
    model, place = learning.model, 0
    for row in range(len(rounds)):
        n_user = learning.users.write(users, rounds[row, 0], rounds[row, 1], learning.user, 0)
        available = offered[rounds[row, 2] : rounds[row, 3]]
        if len(arms.memo):
            n_arms = score_by_term(learning, n_user, arms, available)
        else:
            n_arms = score_arms(learning, learning.user, n_user, arms, available)
        if rounds[row, 4] < 0:
            for k in range(n_arms if model.key_on_trial() >= 0 else 0):
                name = arms.terms[arms.starts[available[k] if len(available) else k]]
                arms.scores[2, k] = arms.distinct[name["row"]]["key"]
            share(learning, arms.scores, n_arms, out[place:])
        else:
            slot = model.index.find(position_key(rounds[row, 4]), CONSTANT)
            base = model.effect(learning.user, n_user, CONSTANT, CONSTANT)[0]
            base += model.posterior(slot, group_of(POSITION, CONSTANT))[0]
            for k in range(n_arms):
                out[place + k] = model.rewards.reward(sigmoid(base + arms.scores[0, k]))
        place += n_arms
