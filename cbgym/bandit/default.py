"""The default learner at work: it finds room for new weights, and calls the compiled loops."""

from collections import Counter
from collections.abc import Sequence
from typing import Any, Self

import numpy as np
import pandas as pd

from cbgym.agent.learned import Arrays
from cbgym.agents.named.priors import estimate_priors  # type: ignore[import-not-found]
from cbgym.agents.named.sparse_logistic import (  # type: ignore[import-not-found]
    PRECISION,
    SparseLogistic,
    sparse_logistic,
)
from cbgym.bandit import scoring
from cbgym.bandit.default_arrays import restore_arrays, saved_arrays
from cbgym.bandit.explanation import explain_weights
from cbgym.bandit.learner import Outcomes, SlotScorer, User
from cbgym.bandit.learning import Learning, learn, review, room_needed
from cbgym.bandit.offer import Arm, Offer
from cbgym.base.arguments import number, whole
from cbgym.base.arrays import Floats, Ints
from cbgym.engine.binding import Binding
from cbgym.engine.pairs import fill_slots
from cbgym.features.hashed import ENTRY, Entries, Hashed, hash_names, hash_rows
from cbgym.features.named import LARGEST, Features
from cbgym.features.rows import Rows
from cbgym.features.terms import MAX_TERMS, N_COLUMNS, empty_terms, exact_key, term_encoder

MAX_WEIGHTS = 1 << 22  # about 170 MB; then the half that has learned least is dropped
_FIRST_WEIGHTS = 1 << 12
_BLOCK = 1 << 16  # rounds that are hashed at once
_MEMO_CELLS = 1 << 22  # terms × arms whose scores are kept while many users are scored
_FIRST_ESTIMATE = 50  # rounds before the priors are estimated


class DefaultLearner:
    """Sparse Bayesian logistic regression, with Maillard sampling. See `Learner`."""

    agent = None

    def __init__(self) -> None:
        sides = term_encoder(), term_encoder()
        self._rounds, self._next_estimate = 0, _FIRST_ESTIMATE
        space = empty_terms(64), empty_terms(64), empty_terms(1024)
        self._names: tuple[object, Hashed | None] = None, None
        self._identity = object()
        self._use(Learning(sparse_logistic(_FIRST_WEIGHTS), *sides, *space))

    def reserve(self, arms: Sequence[Arm]) -> None:
        pass

    def check_reward(self, reward: Any) -> float:
        if type(reward) is float and -LARGEST <= reward <= LARGEST:
            return reward
        return number("reward", reward, -LARGEST, LARGEST)

    def columns(self, seen: list[str]) -> list[str]:
        return seen

    def distribution_over(self, user: User, offer: Offer) -> Floats:
        return self.score_offer(user, offer)[0]

    def score_offer(self, user: User, offer: Offer) -> tuple[Floats, Floats]:
        entries, arms = np.frombuffer(user.hashed, ENTRY), self._encode(offer.whole)
        self._make_space(len(entries))
        round, out = np.array([[0, len(entries), 0, len(offer.places), -1]]), np.empty(len(offer))
        self._call(scoring.score_rounds, round, entries, arms, offer.places, out)
        return out, arms.scores[0, : len(out)].copy()

    def slot_scorer(self, user: User, offer: Offer) -> SlotScorer:
        self.score_offer(user, offer)
        scores = self._encode(offer.whole).scores[:, : len(offer)].copy()

        def score_offer(rows: Ints) -> tuple[Floats, Floats]:
            chosen, out = scores.take(rows, axis=1), np.empty(len(rows))
            self._call(scoring.share, chosen, len(rows), out)
            return out, chosen[0]

        return score_offer

    def point_estimates(self, user: User, offer: Offer) -> Floats:
        return self.score_offer(user, offer)[1]

    def score_rounds(
        self, users: Rows, offer: Offer, starts: Ints | None, rows: Ints, positions: Ints | None
    ) -> Floats:
        hashed, arms = self._hash(users), self._encode(offer.whole)
        rounds = np.empty((5, len(users)), np.int64)
        rounds[0], rounds[1] = hashed.starts[:-1], hashed.starts[1:]
        rounds[4] = -1 if positions is None else positions
        if starts is None:
            rounds[2], rounds[3], rows = 0, len(offer.places), offer.places
        else:
            rounds[2], rounds[3] = starts[:-1], starts[1:]
            rows = offer.places[rows] if len(offer.places) else rows
        if starts is None and len(users) >= 16:
            n_terms = max(4096, 128 * _longest(hashed))  # a number has many bins
            memo = np.zeros((min(n_terms, 2 + _MEMO_CELLS // len(offer)), 2 * len(offer) + 1))
            arms = arms._replace(memo=memo)
        out = np.empty(len(users) * len(offer) if starts is None else len(rows))
        self._call(scoring.score_rounds, rounds.T, hashed.entries, arms, rows, out)
        return out

    def update(
        self, user: User, arm: Arm, reward: float, probability: float | None, position: int
    ) -> None:
        users, arms = np.frombuffer(user.hashed, ENTRY), np.frombuffer(arm.hashed, ENTRY)
        _check_pairs(room_needed(len(users), len(arms)))
        self._make_space(max(len(users), len(arms)))
        self._learn(np.array([[0, len(users), 0, len(arms), position, reward, 1.0]]), users, arms)

    def learn(self, users: Rows, offer: Offer, outcomes: Outcomes) -> None:
        rows, played = np.unique(outcomes.played, return_inverse=True)
        arms, n_entries = offer[rows].hashed(), np.diff(self._hashed_names(users).starts)
        blocks = [slice(first, first + _BLOCK) for first in range(0, len(users), _BLOCK)]
        for block in blocks:  # before anything changes
            part = users.take(block)
            sizes = np.diff(np.append(0, n_entries[part.ids].cumsum())[part.starts])
            _check_pairs(room_needed(sizes, np.diff(arms.starts)[played[block]]).max())
        self._make_space(_longest(arms))
        for block in blocks:
            starts, entries = self._hash(users.take(block))
            parts = (
                starts[:-1],
                starts[1:],
                arms.starts[played[block]],
                arms.starts[1 + played[block]],
            )
            rest = outcomes.positions[block], outcomes.rewards[block], outcomes.counts[block]
            self._learn(np.array([*parts, *rest], np.float64).T, entries, arms.entries)

    def explain(self, users: Counter[str], arms: Sequence[Arm]) -> pd.DataFrame:
        return explain_weights(self._learning, users, arms)

    def forget(self, features: Features) -> None:
        model = self._learning.model
        keys = [exact_key(*feature) for feature in features]
        kept = np.flatnonzero(~np.isin(model.index.pairs[: model.index.count() + 1, 0], keys))
        self._use(self._learning._replace(model=_keeping(model, kept, len(model.groups) - 1)))

    def pack(self) -> tuple[dict[str, Any], Arrays]:
        capacity = len(self._learning.model.groups) - 1
        header = {"kind": "default", "capacity": capacity, "rounds": self._rounds}
        return header | {"next_estimate": self._next_estimate}, dict(saved_arrays(self._learning))

    @classmethod
    def unpack(cls, header: dict[str, Any], arrays: Arrays) -> Self:
        """The learner that `pack` described."""
        learner, capacity = cls(), header["capacity"]
        if not _FIRST_WEIGHTS <= capacity <= MAX_WEIGHTS:
            raise ValueError(f"it claims room for {capacity} weights")
        learner._rounds = whole("rounds", header["rounds"], low=0)
        learner._next_estimate = whole(
            "next_estimate", header["next_estimate"], learner._rounds + 1
        )
        learning = learner._learning._replace(model=sparse_logistic(capacity))
        restore_arrays(learning, arrays)
        learner._use(learning)
        return learner

    def __reduce__(self) -> tuple[Any, ...]:
        return self.unpack, self.pack()

    def _use(self, learning: Learning) -> None:
        self._learning: Any = learning
        self._binding = Binding(learning)
        self._longest_row = len(learning.user.keys)
        self._bound: dict[Any, Any] = {}

    def _call(self, loop: Any, *arguments: Any) -> Any:
        if (bound := self._bound.get(loop)) is None:
            bound = self._bound[loop] = self._binding.bind(loop, *arguments)
        return bound(*arguments)

    def _learn(self, rounds: Floats, users: Entries, arms: Entries) -> None:
        while len(rounds):
            due = rounds[: self._next_estimate - self._rounds]
            done = self._call(learn, due, users, arms)
            self._rounds, rounds = self._rounds + done, rounds[done:]
            if done < len(due):
                first_user, end_user, first_arm, end_arm = map(int, rounds[0, :4])
                self._make_room(room_needed(end_user - first_user, end_arm - first_arm))
            elif self._rounds == self._next_estimate:  # seldom, since it reads every weight
                self._next_estimate += _FIRST_ESTIMATE + self._rounds // 25
                self._call(review, sums := np.zeros((N_COLUMNS**2, 4)))
                estimate_priors(self._learning.model.priors, sums)

    def _encode(self, offer: Offer) -> scoring.EncodedArms:
        tag = self._identity, self._learning.arms.version.item()
        known, arms = offer.encoded
        if known != tag:
            hashed = offer.hashed()
            arms = scoring.encoded_arms(len(offer), len(hashed.entries))
            while longest := self._call(scoring.encode_arms, *hashed, arms):
                self._make_space(longest)
            offer.encoded = tag, arms
        encoded: scoring.EncodedArms = arms
        return encoded

    def _hashed_names(self, users: Rows) -> Hashed:
        """The parts of a table share its names, so those of the last table are kept."""
        names, hashed = self._names
        if names is not users.names or hashed is None:
            self._names = users.names, (hashed := hash_names(users.names))
        return hashed

    def _hash(self, users: Rows) -> Hashed:
        hashed = hash_rows(users, self._hashed_names(users))
        self._make_space(_longest(hashed))
        return hashed

    def _make_space(self, n_features: int) -> None:
        """Make working space for a user or an arm with this many features."""
        if (size := 1 + MAX_TERMS * n_features) > self._longest_row:
            self._use(
                self._learning._replace(user=empty_terms(2 * size), arm=empty_terms(2 * size))
            )

    def _make_room(self, needed: int) -> None:
        """Make room for a round with this many weights."""
        learning = self._learning
        if needed > len(learning.weights.keys):
            learning = learning._replace(weights=empty_terms(2 * needed))
        while needed > learning.model.index.room():
            learning = learning._replace(model=_with_more_room(learning.model))
        self._use(learning)


def _with_more_room(model: SparseLogistic) -> SparseLogistic:
    capacity, used = len(model.groups) - 1, model.index.count() + 1
    kept: Any = slice(used)
    if capacity >= MAX_WEIGHTS:
        learned = model.evidence[:used, PRECISION] * model.priors[model.groups[:used]]
        learned[0] = np.inf
        kept = np.sort(np.argsort(-learned, kind="stable")[: capacity // 2])
    return _keeping(model, kept, min(2 * capacity, MAX_WEIGHTS))


def _keeping(model: SparseLogistic, kept: Any, capacity: int) -> SparseLogistic:
    """The model with only these weights, and room for `capacity`."""
    empty = sparse_logistic(capacity)
    larger = model._replace(index=empty.index, evidence=empty.evidence, groups=empty.groups)
    used = len(model.groups[kept])
    larger.evidence[:used], larger.groups[:used] = model.evidence[kept], model.groups[kept]
    larger.index.pairs[:used], larger.index.used[0] = model.index.pairs[kept], used - 1
    Binding(larger.index).call(fill_slots)
    return larger


def _check_pairs(needed: int) -> None:
    if needed > MAX_WEIGHTS // 2:
        raise ValueError(
            "a round has too many features: the number of the user's, times the number of the "
            f"arm's, must stay under about {MAX_WEIGHTS // 2 // MAX_TERMS**2:,}"
        )


def _longest(rows: Hashed) -> int:
    return int(np.diff(rows.starts).max(initial=0))
