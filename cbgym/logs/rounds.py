"""What a log holds, and the views of it that agents and estimators read."""

import copy
import functools
import math
from collections.abc import Iterable
from typing import Any, Self

import numpy as np
import pandas as pd
from gymnasium.spaces import Box, Discrete
from numpy.typing import ArrayLike

from cbgym.base.arguments import number
from cbgym.base.arrays import Bools, Floats, Ints, Singles
from cbgym.base.seeding import generator
from cbgym.features import Encoder
from cbgym.features.rows import Rows
from cbgym.logs import tallies, training_rounds
from cbgym.logs.arms import Arm, places_among
from cbgym.logs.contexts import Contexts
from cbgym.logs.errors import LogError
from cbgym.logs.offers import Offers, are_surely_played
from cbgym.logs.slots import whole_lists
from cbgym.logs.tallies import Hashes
from cbgym.spaces import ContextSpace, kind_of

MAX_CELLS = 1 << 29  # of a dense table of rounds by arms
_SPARSE = 20
_BY_ROUND = (
    *("rows", "actions", "rewards", "probabilities", "counts", "positions", "slots"),
    *("visitors", "offers", "contexts", "available"),
)


class LoggedRounds:
    """The base of `Log`, which checks users' input and sets these attributes."""

    arms: list[Arm]
    actions: Ints
    rewards: Floats
    probabilities: Floats
    counts: Floats | None
    positions: Ints | None
    slots: Ints | None
    offers: Offers
    arm_rows: Rows
    row_arms: Ints
    rows: Ints
    visitors: Ints | None = None  # a number for each, if a table names them and some come again
    totals_column: str | None = None  # if each row of a table seems to add up many visitors
    estimated: bool
    notes: list[str]
    _contexts: Contexts
    _space: Box | None
    _whole: tuple[list[Arm], Ints, Floats]  # the arms, actions and rewards of all rounds
    _whole_slots: Ints | None
    _is_part = False

    def __len__(self) -> int:
        return len(self.actions)

    @property
    def n_arms(self) -> int:
        return len(self.arms)

    @property
    def lists(self) -> Ints:
        """The list of each row, from 0. A single arm counts as a list of one."""
        return np.arange(len(self)) if self.slots is None else np.cumsum(self.slots == 0) - 1

    @property
    def n_lists(self) -> int:
        return len(self) if self.slots is None else int(np.count_nonzero(self.slots == 0))

    @property
    def named(self) -> Rows:
        """Each round's raw features, held sparsely. A `Bandit` reads these, and `positions`."""
        return self._contexts.named(self._selection, self.positions is None)

    @property
    def has_context(self) -> bool:
        """Whether the rounds have any features."""
        given = self._contexts.given
        size = len(given.ids) if isinstance(given, Rows) else given.size
        return size > 0 and (self._space is None or kind_of(self._space) != "none")

    @property
    def is_sparse(self) -> bool:
        """Whether `contexts` would be far larger than the features that are present."""
        given = self._contexts.given
        if len(self.arm_rows) > _SPARSE * self.n_arms:  # features that change join the context
            return True
        return isinstance(given, Rows) and len(given.names) * len(given) > _SPARSE * max(
            len(given.ids), len(given)
        )

    @property
    def features(self) -> pd.DataFrame | None:
        """The named features as a table, or None if the contexts were given as an array."""
        table = self._contexts.table
        return table.iloc[self.rows] if self._is_part and table is not None else table

    def feature_columns(self) -> pd.DataFrame:
        """`features`, or for an array the columns `context_0`, `context_1` and so on."""
        table = self._contexts.columns(self._selection)
        return (
            table.iloc[:, :0]
            if self._space is not None and kind_of(self._space) == "none"
            else table
        )

    @functools.cached_property
    def contexts(self) -> Singles:
        """The features as (n, d) numbers. An `Agent` reads these."""
        return np.asarray(self._contexts.array[self._selection])

    @functools.cached_property
    def encoder(self) -> Encoder | None:
        """What turns `features` into `contexts`."""
        return self._contexts.encoder

    @functools.cached_property
    def available(self) -> Bools | None:
        """(n, K) flags of the arms available in each round, or None if all always were."""
        if self.offers.are_complete:
            return None
        self.check_dense("a flag")
        return self.offers.mask()

    @property
    def played(self) -> Ints:
        """The row of `arm_rows` that was played in each round."""
        return self.offers.rows_of(self.actions)

    @property
    def action_space(self) -> "Discrete[np.int64]":
        return Discrete(self.n_arms)

    @property
    def observation_space(self) -> Box:
        """The space to build an agent from: the environment's, or a box around the contexts."""
        if self._space is None and self._contexts.are_absent:
            self._space = ContextSpace(0, 1, 1, "none")
        elif self._space is None:
            reach = np.abs(self._contexts.array).max(axis=0).clip(min=1).astype(np.float32)
            self._space = Box(-reach, reach)
        return self._space

    @property
    def reward_range(self) -> tuple[float, float]:
        """The lowest and highest reward that the environment stated, or infinities."""
        return getattr(self._space, "reward_range", None) or (-math.inf, math.inf)

    def __getitem__(self, rows: slice | ArrayLike) -> Self:
        """Some of the rounds, chosen by a slice, row numbers or a mask. The arms stay the same.

        Lists stay whole: a slice takes those whose first slot is in it.
        """
        index = rows if isinstance(rows, slice) else np.atleast_1d(rows)
        return self._take(index if self.slots is None else whole_lists(self.slots, index))

    def as_single_rounds(self, rows: Any) -> Self:
        """These rows as rounds of their own, whose propensities may assume the slots before."""
        part = self._take(rows)
        part.slots = None
        return part

    def _take(self, index: Any) -> Self:
        part = copy.copy(self)
        part.notes, part._is_part = list(self.notes), True
        for name in _BY_ROUND:
            if (column := vars(self).get(name)) is not None:
                setattr(part, name, column[index])
        if not len(part):
            raise LogError(f"none of the log's {len(self):,} rounds was selected")
        return part

    def split(self, fraction: float = 0.5, seed: int | None = 0) -> tuple[Self, Self]:
        """A random `fraction` of the rounds to learn from, and the rest to evaluate on."""
        fraction = number("fraction", fraction, 0, 1)
        n = self.n_lists
        first = (generator(seed, "split").permutation(n) < round(fraction * n))[self.lists]
        return self[first], self[~first]

    def unweighted_sample(self, seed: int | None = 0) -> Self:
        """A sample in which all rows count alike: each is kept in proportion to its count."""
        if self.counts is None:
            return self
        draws = generator(seed, "even").random(self.n_lists)[self.lists]
        part = self[draws * self.counts.max() < self.counts]
        part.counts = None
        return part

    def as_read_by(self, agent: Any) -> Self:
        """The log with this agent's numbering of the arms and its encoding of the features."""
        arms, places = self.arms_of(agent)
        if (places < 0).any():
            raise ValueError(
                f"the log has the arm {self.arms[places.argmin()]!r}, and the agent only "
                f"{arms[:20]}. An Agent's arms are fixed; a cbgym.Bandit learns new ones"
            )
        same = self.encoded_for(agent)
        if arms != self.arms:
            same = copy.copy(same)
            same.arms, same.actions = arms, places[self.actions]
            same.offers = self.offers.renumbered(places, len(arms))
            same.row_arms = places[self.row_arms]
            vars(same).pop("available", None)
        return same

    def arms_of(self, agent: Any) -> tuple[list[Arm], Ints]:
        """The agent's arms, and the place among them of each of the log's; -1 if it has none."""
        if (arms := getattr(agent, "arms", None)) is not None and hasattr(agent, "encoder"):
            return list(arms), places_among(arms, self.arms)
        n_arms = int(getattr(getattr(agent, "action_space", None), "n", self.n_arms))
        if n_arms == self.n_arms:
            return self.arms, np.arange(n_arms)
        if ((places := places_among(range(n_arms), self.arms)) < 0).any():
            raise ValueError(f"the log has {self.n_arms} arms, and the agent {n_arms}")
        return list(range(n_arms)), places

    def encoded_for(self, agent: Any) -> Self:
        """The log, encoded as were the logs that this agent has been fitted to."""
        encoder = getattr(agent, "encoder", None)
        if not isinstance(encoder, Encoder) or isinstance(self._contexts.given, np.ndarray):
            return self
        if not getattr(agent, "n_inputs", True) or encoder is vars(self).get("encoder"):
            return self
        same = copy.copy(self)
        contexts = self._contexts.encoded_by(encoder, self._selection)
        same.contexts = contexts if contexts.size else np.ones((len(self), 1), np.float32)
        same.encoder = encoder
        return same

    def with_unplayed_arms(self, arms: Iterable[Arm]) -> Self:
        """The log with these arms too, if it is so short that it may lack them by chance."""
        known = set(map(str, self.arms))
        new = [arm for arm in dict.fromkeys(arms) if str(arm) not in known]
        is_plain = len(self.arm_rows) == self.n_arms and self.offers.are_complete
        n_arms = self.n_arms + len(new)
        if not new or not is_plain or are_surely_played(len(self._whole[1]) / n_arms, n_arms):
            return self
        wider = copy.copy(self)
        wider.arms, wider.row_arms = [*self.arms, *new], np.arange(n_arms)
        wider.offers = Offers.everything(len(self), n_arms)
        wider.arm_rows = self.arm_rows.take(np.argsort(self.row_arms)).padded(len(new))
        return wider

    def remember(self, record: Hashes | None) -> Hashes:
        """An agent's `training_rounds`, with these rounds added."""
        hashes, rewards = training_rounds.hash_rounds(*self._whole), self._whole[2]
        is_learned = np.zeros(len(hashes), bool)
        is_learned[self.rows] = True
        flags = map(self._by_list, (is_learned, rewards != np.median(rewards)))
        tally = tallies.Tally.of(self._kinds(hashes), *flags)
        return training_rounds.remember(record, hashes, rewards, self.rows, tally)

    def learned_by(self, agent: Any) -> Bools:
        """Which of these rounds the agent was fitted to. A list counts as a whole."""
        if (record := getattr(agent, "training_rounds", None)) is None:
            return np.zeros(len(self), bool)
        hashes, slots = training_rounds.hash_rounds(*self._whole), self._whole_slots
        found = self._by_list(training_rounds.recognise(record, hashes))
        counted = training_rounds.tallies_in(record)
        if found.sum() < sum(tally.learned.sum() for tally in counted):
            found = tallies.recognise(counted, self._kinds(hashes), found)
        lists = self.rows if slots is None else (np.cumsum(slots == 0) - 1)[self.rows]
        return np.asarray(found[lists])

    def _kinds(self, hashes: Hashes) -> Hashes:
        """What each round or list of the whole log looks like."""
        contexts, slots = self._contexts.hashes * np.uint64(self.has_context), self._whole_slots
        if slots is None:
            return tallies.kinds_of(contexts, hashes)
        in_order = hashes * (2 * slots + 1).astype(np.uint64)
        return tallies.kinds_of(contexts[slots == 0], self._by_list(in_order))

    def _by_list(self, column: Any) -> Any:
        """A column of the whole log, summed over each list. For flags, whether any is set."""
        if (slots := self._whole_slots) is None:
            return column
        return np.add.reduceat(column, np.flatnonzero(slots == 0), dtype=column.dtype)

    def check_dense(self, entry: str) -> None:
        """Refuse a table with this entry for each round and arm, if it would be too large."""
        if len(self) * self.n_arms > MAX_CELLS:
            raise LogError(
                f"{len(self):,} rounds and {self.n_arms:,} arms are too many to hold {entry} for "
                f"each pair; take a part, such as log[-{MAX_CELLS // self.n_arms}:]"
            )

    @property
    def _selection(self) -> Any:
        return self.rows if self._is_part else slice(None)
