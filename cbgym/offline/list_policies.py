"""A policy that fills a list slot by slot, each time from the arms that it has not yet placed."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd
from gymnasium.spaces import MultiDiscrete
from scipy.sparse import csr_array

from cbgym.base.arrays import Floats, Ints, Singles
from cbgym.base.seeding import generator
from cbgym.logs.errors import LogError, require
from cbgym.logs.log import Log
from cbgym.offline import agents
from cbgym.offline.blocks import PolicyBlock, slices
from cbgym.offline.policies import check_distributions, in_arm_order, places_of, policy_blocks


class ListPolicy:
    """An agent, a `Bandit`, fixed lists, or probabilities that are scaled to the arms left."""

    def __init__(self, log: Log, policy: Any, seed: int | None) -> None:
        if agents.is_uniform(getattr(policy, "agent", None)) and not agents.is_bandit(policy):
            policy = policy.agent  # a ranker's, whose probabilities say more than one draw
        self._log, self._policy, self._lists = log, policy, log.lists
        self.rng = generator(seed, "lists")
        self._contexts: Singles | None = None
        self._fixed: Any = None
        if isinstance(getattr(policy, "action_space", None), MultiDiscrete):
            self._fixed = _ranked(log, agents.independent_copy(policy, seed))
        elif not agents.is_agent(policy):
            self._fixed = _given(log, policy)
        elif not (agents.is_bandit(policy) or agents.is_uniform(policy)):
            self._contexts = agents.contexts_for(log, policy)

    def ask(self, rows: Ints, placed: Ints) -> Iterator[PolicyBlock]:
        """The distribution for the slot after the arms `placed`, for the users in these rows.

        Each block's `rounds` are places in `rows`.
        """
        for some in slices(self._log.offers[rows].sizes) if len(rows) else ():
            part = self._log.as_single_rounds(rows[some])
            part.offers = part.offers.without(placed[some])
            vars(part).pop("available", None)
            try:
                require(part.offers.sizes > 0, part.rows, "no arm is left for the policy's slot")
                for block in self._blocks(part, rows[some], placed.shape[1]):
                    yield block._replace(rounds=np.arange(some.start, some.stop)[block.rounds])
            except LogError as error:
                raise LogError(error.cause, int(rows[some][error.row or 0])) from None

    def _blocks(self, part: Log, rows: Ints, slot: int) -> Iterator[PolicyBlock]:
        if self._fixed is None:
            contexts = None if self._contexts is None else self._contexts_at(rows, slot)
            return policy_blocks(part, self._policy, int(self.rng.integers(2**31)), contexts)
        fixed, left = self._fixed[self._lists[rows]], part.offers.by_round().astype(bool)
        if fixed.dtype.kind == "i":
            entries = np.ones(len(rows)), fixed[:, slot], np.arange(len(rows) + 1)
            fixed = csr_array(entries, left.shape)
        table = csr_array(left * fixed)
        totals = table.sum(axis=1)
        cause = f"for slot {slot + 1}, the policy has no arm that is available and not yet placed"
        require(totals > 0, totals, cause)
        table.data /= np.repeat(totals, np.diff(table.indptr))
        return iter([PolicyBlock(slice(0, len(rows)), table)])

    def _contexts_at(self, rows: Ints, slot: int) -> Singles:
        """The users' contexts, in which the entries that only encode a position say `slot`."""
        log, everything = self._log, np.asarray(self._contexts)
        contexts = everything[rows]
        if log.slots is None and log.positions is not None:
            positions, firsts, codes = np.unique(log.positions, True, True)
            if slot in positions and (log.positions[rows] != slot).any():
                is_position = (everything == everything[firsts][codes]).all(axis=0)
                contexts[:, is_position] = everything[firsts[positions == slot][0], is_position]
        return contexts


def slot_blocks(log: Log, policy: Any, seed: int | None) -> Iterator[PolicyBlock]:
    """`policy_blocks`, except that an agent first fills the slots above each round's position.

    That is for a log such as the Open Bandit Dataset, whose rows are single slots of lists. Asked
    about each slot alone, an agent would show its best arm in all of them.
    """
    positions = log.positions
    if (
        positions is None
        or not agents.is_agent(policy)
        or agents.is_uniform(policy)
        or not 0 < positions.max() < log.offers.sizes.min()
    ):
        yield from policy_blocks(log, policy, seed)
        return
    ranker, rows = ListPolicy(log, policy, seed), np.arange(len(log))
    placed = np.empty((len(log), 0), np.int64)
    while len(rows):
        is_reached = positions[rows] == placed.shape[1]
        reached = rows[is_reached]
        for block in ranker.ask(reached, placed[is_reached]):
            yield block._replace(rounds=reached[block.rounds])
        rows, placed = rows[~is_reached], placed[~is_reached]
        drawn = np.empty(len(rows), np.int64)
        for block in ranker.ask(rows, placed):
            drawn[block.rounds] = block.draw(ranker.rng)
        placed = np.column_stack([placed, drawn])


def _ranked(log: Log, agent: Any) -> Ints:
    """One list for each of the log's, from an agent whose action is a whole list."""
    if log.slots is None:
        raise ValueError(f"{type(agent).__name__} plays lists, and the log holds single arms")
    firsts = log.as_single_rounds(log.slots == 0)
    contexts = agents.contexts_for(firsts, agent).copy()
    if firsts.available is None:
        lists = [np.array(agent.act(context)) for context in contexts]
    else:
        lists = [
            np.array(agent.act(*pair)) for pair in zip(contexts, firsts.available, strict=True)
        ]
    if (n_arms := int(agent.action_space.nvec[0])) != log.n_arms:
        raise ValueError(f"the log has {log.n_arms} arms, and the agent {n_arms}; see n_arms=")
    return _checked(log, np.array(lists, np.int64))


def _given(log: Log, policy: Any) -> Ints | Floats:
    """For each list: whole numbers that are its arms, or floats that are K probabilities."""
    if callable(policy):
        contexts = log.contexts[log.slots == 0]
        table = np.array([np.array(policy(context)) for context in contexts])
        if table.ndim != 2:
            raise ValueError("for a log of lists, a function must give a list of arms")
    else:
        is_named = isinstance(policy, pd.DataFrame) and policy.dtypes.iloc[0].kind != "f"
        table = np.asarray(policy if is_named else in_arm_order(log, policy, missing=0.0))
    are_shares = table.dtype.kind == "f"
    if (
        table.ndim not in (1, 2)
        or table.shape[:-1] not in ((), (log.n_lists,))
        or (are_shares and table.shape[-1] != log.n_arms)
    ):
        raise ValueError(
            f"the policy has shape {table.shape}, but the log needs a list of arms, or "
            f"{log.n_arms} probabilities, once or for each of its {log.n_lists:,} lists"
        )
    if are_shares:
        check_distributions(table := np.atleast_2d(table))
    else:
        table = _checked(log, np.atleast_2d(places_of(log, table.ravel()).reshape(table.shape)))
        if not np.diff(np.sort(table)).all():
            raise ValueError("the policy shows an arm twice in one list")
    return np.broadcast_to(table, (log.n_lists, table.shape[1]))


def _checked(log: Log, lists: Ints) -> Ints:
    n_slots = int(np.bincount(log.lists).max())
    if lists.shape[1] != n_slots:
        raise ValueError(f"the policy fills {lists.shape[1]} slots, and the log has {n_slots}")
    return lists
