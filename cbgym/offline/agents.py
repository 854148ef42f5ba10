"""Asking an agent or a `Bandit` about a log's rounds, a block of rounds at a time."""

import copy
import random
from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd
from scipy.sparse import csr_array

from cbgym.agent.adapter import Adapter
from cbgym.agent.loop_owner import LoopOwner
from cbgym.agent.names import catalogue
from cbgym.base.arguments import arm_index
from cbgym.base.arrays import Bools, Floats, Ints, Singles
from cbgym.base.seeding import generator
from cbgym.features.rows import Rows
from cbgym.logs.log import Log
from cbgym.offline.blocks import BLOCK_CELLS, PolicyBlock, slices

_ODD = np.uint64(0x9E3779B97F4A7C15)
_SAMPLES = 1000


def is_bandit(policy: Any) -> bool:
    return hasattr(policy, "offer_in")  # importing the class would load the compiler


def is_agent(policy: Any) -> bool:
    """Whether this is an agent or a `Bandit`. One that cannot learn from a log is refused."""
    if isinstance(policy, type):
        given = "" if is_bandit(policy) else "log.observation_space, log.action_space"
        raise ValueError(f"give an agent, not its class: {policy.__name__}({given})")
    name = type(policy).__name__
    if isinstance(policy, LoopOwner):
        raise ValueError(
            f"{name} cannot be driven by a log; train a model on LoggedReplay-v0, and evaluate "
            "lambda context: model.predict(context)[0]"
        )
    if getattr(policy, "sees", "context") != "context":
        raise ValueError(
            f"{name} needs all arms' {policy.sees}, and a log holds one reward a round"
        )
    return hasattr(policy, "act") or is_bandit(policy)


def is_uniform(agent: Any) -> bool:
    return type(agent).__name__ == "Uniform" and type(agent) is catalogue()["uniform"]


def independent_copy(agent: Any, seed: int | None) -> Any:
    """A copy of the agent whose random draws are independent of the original's.

    An agent that was built with the logger's seed would otherwise repeat the logger's draws, and
    agree with the log far too often.
    """
    copies: dict[int, Any] = {}
    twin, fresh = copy.deepcopy(agent, copies), generator(seed, "candidate")
    for part in copies.values():
        if isinstance(part, np.random.Generator):
            entropy = [part.integers(2**63), fresh.integers(2**63)]
            part.bit_generator.state = type(part.bit_generator)(entropy).state
        elif isinstance(part, np.random.RandomState | random.Random):
            part.seed(int(part.random() * 2**32) ^ int(fresh.integers(2**32)))
    return twin


class AgentView:
    """A log as an agent on arrays sees it. Its arms are matched to the log's by name.

    Attributes:
        places: The agent's number for each of the log's arms, or -1 if it does not have it.
    """

    def __init__(self, log: Log, agent: Any, contexts: Singles | None = None) -> None:
        arms, self.places = log.arms_of(agent)
        if (self.places < 0).all():
            raise ValueError(f"the agent's arms are {arms[:20]}, and the log's {log.arms[:20]}")
        self.log, self.n_arms = log, len(arms)
        self.contexts = contexts_for(log, agent) if contexts is None else contexts
        self._same = np.array_equal(self.places, np.arange(len(arms)))
        self.is_masked = not (log.offers.are_complete and (self.places >= 0).sum() == len(arms))

    def blocks(self) -> Iterator[slice]:
        return slices(np.broadcast_to(max(self.n_arms, self.log.n_arms), len(self.log)))

    def masks(self, rounds: slice) -> Bools:
        """Which of the agent's arms were available in these rounds."""
        if not self.is_masked:
            return np.broadcast_to(True, (len(self.contexts[rounds]), self.n_arms))
        masks: Bools = self.to_agent(self.log.offers[rounds].mask())
        if not (some := masks.any(axis=1)).all():
            row = self.log.rows[rounds][some.argmin()]
            raise ValueError(f"none of the agent's arms is available in round {row} of the log")
        return masks

    def to_agent(self, table: Any) -> Any:
        """A table with a column for each of the log's arms, as one for the agent's."""
        if self._same:
            return table
        ordered = np.zeros((len(table), self.n_arms), table.dtype)
        ordered[:, self.places[self.places >= 0]] = table[:, self.places >= 0]
        return ordered

    def to_log(self, table: Floats) -> Floats:
        """The reverse of `to_agent`."""
        return table if self._same else table[:, self.places] * (self.places >= 0)


def ask_agent(log: Log, agent: Any, contexts: Singles | None = None) -> Iterator[PolicyBlock]:
    """The probabilities of an agent on arrays. `contexts` replace the log's."""
    view = AgentView(log, agent, contexts)
    adapter = Adapter(agent, view.n_arms)
    in_batches = all(map(adapter.agrees_with_act, ("distributions", "probabilities")))
    if in_batches and not getattr(agent, "n_inputs", True) and not view.is_masked:
        # It ignores the context, so a few rounds are enough. A sampling agent is slow in each.
        some = view.contexts[: min(_SAMPLES, 1 + BLOCK_CELLS // view.n_arms)]
        yield PolicyBlock.of_one(len(log), view.to_log(agent.distributions(some)).mean(axis=0))
        return
    for rounds in view.blocks():
        contexts, masks = view.contexts[rounds], view.masks(rounds) if view.is_masked else None
        if in_batches:
            table = np.asarray(agent.distributions(contexts, masks))
        else:
            pairs = zip(contexts.copy(), [None] * len(contexts) if masks is None else masks)  # noqa: B905
            table = np.array([distribution(adapter, *pair) for pair in pairs])
        if masks is not None and (table * ~masks).any():
            raise ValueError(
                f"{type(agent).__name__} plays an arm that is not available; "
                "give its act() a parameter `mask`, and keep to that"
            )
        yield PolicyBlock(rounds, view.to_log(table))


def ask_bandit(log: Log, bandit: Any) -> Iterator[PolicyBlock]:
    """The probabilities of a `Bandit`. It is asked once about each distinct user and menu."""
    offer, named, offers = bandit.offer_in(log), log.named, log.offers
    groups, firsts = _group_identical(named, offers.menus)
    order = np.argsort(groups, kind="stable")
    edges = np.searchsorted(groups[order], np.arange(len(firsts) + 1))
    has_one_menu = offers.are_complete and np.array_equal(log.row_arms, np.arange(log.n_arms))
    for some in slices(offers.sizes[firsts]):
        users, rounds = named.take(firsts[some]), order[edges[some.start] : edges[some.stop]]
        if has_one_menu:
            table = bandit.distributions(users, offer)
        else:
            menus = offers[firsts[some]].by_round()
            shares = bandit.distributions(users, offer, menus.indptr, menus.data - 1)
            table = csr_array((shares, menus.indices, menus.indptr), menus.shape)
        yield PolicyBlock(rounds, table, groups[rounds] - some.start)


def _group_identical(users: Rows, menus: Ints) -> tuple[Ints, Ints]:
    """A group for the rounds with the same features and menu, and each group's first round."""
    keys = np.ascontiguousarray(users.values).view(np.uint64) ^ users.ids.astype(np.uint64) * _ODD
    for _ in range(2):
        keys ^= keys >> np.uint64(32)
        keys *= _ODD
    keys ^= keys >> np.uint64(32)
    totals = np.append(np.uint64(0), keys.cumsum())
    groups = pd.factorize(np.diff(totals[users.starts]) + menus.astype(np.uint64) * _ODD)[0]
    return groups, np.unique(groups, return_index=True)[1]


def distribution(adapter: Adapter, context: Any, mask: Bools | None) -> Floats:
    """The distribution behind an agent's `act`. If that is not known, one draw is used."""
    ask = adapter.probabilities if adapter.agrees_with_act("probabilities") else adapter.act
    return as_distribution(ask(context, mask), adapter.n_arms)


def as_distribution(answer: Any, n_arms: int) -> Floats:
    """An arm or K probabilities, as K probabilities."""
    if np.ndim(answer) == 0:
        return np.eye(1, n_arms, arm_index(answer, n_arms)).ravel()
    if np.shape(answer) != (n_arms,):
        raise ValueError(
            f"for one context, a policy must give an arm or {n_arms} probabilities, "
            f"not shape {np.shape(answer)}"
        )
    return np.array(answer, np.float64)


def contexts_for(log: Log, agent: Any) -> Singles:
    """The log's contexts as this agent has learned to read them."""
    if not getattr(agent, "n_inputs", True):
        return np.ones((len(log), 1), np.float32)
    if hasattr(getattr(agent, "encoder", None), "transform") or log.features is None:
        return log.encoded_for(agent).contexts
    if getattr(agent, "observation_space", log.observation_space) == log.observation_space:
        return log.contexts
    try:  # built for another space, it knows nothing of the log's scaling
        return log.contexts if log.encoder is None else log.features.to_numpy(np.float32)
    except (TypeError, ValueError):
        raise ValueError(
            "the agent was built for other contexts than the log's encoded ones; build it from "
            "log.observation_space, or name its inputs with Bandit(arms, agent=agent, features=...)"
        ) from None
