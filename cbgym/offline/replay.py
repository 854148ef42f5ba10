"""Replaying a log to a learning agent, so that it meets rounds as it would have met them live."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.random import Generator

from cbgym.agent.adapter import Adapter
from cbgym.agent.agent import Agent
from cbgym.agent.policy import Policy
from cbgym.agent.session import Session
from cbgym.base.arguments import arm_index
from cbgym.base.arrays import Bools, Floats, Ints
from cbgym.engine.state import compiled
from cbgym.logs.log import Log
from cbgym.offline.agents import AgentView, distribution, is_bandit
from cbgym.offline.blocks import slices

_STEPS = 16  # DR-ns keeps its ratios in a histogram, with this many bins to each halving
_BINS = 32 * _STEPS


def replay(log: Log, agent: Any, offered: Bools, rng: Generator) -> Bools:
    """The `offered` rounds in which the agent chose the logged arm, and learned from it.

    This is Li, Chu, Langford and Wang (2011). The caller thins the log until it is uniform.
    """
    kept = offered.copy()
    if not offered.any():
        return kept
    log = log if offered.all() else log[offered]
    if is_bandit(agent):
        kept[offered] = _teach_bandit(log, agent, rng.random(len(log)), None)[2]
        return kept
    view, matches = AgentView(log, agent), np.zeros(len(log), bool)
    for rounds in view.blocks():
        _play(_replay, view, rounds, agent, matches[rounds])
    kept[offered] = matches
    return kept


def nonstationary(
    log: Log, agent: Any, model: Any, propensities: Floats, quantile: float, rng: Generator
) -> tuple[Floats, Floats, Floats, int]:
    """DR-ns (Dudík, Erhan, Langford and Li 2012).

    Every round is scored, and the agent learns from it with probability c·π(a | x) / p. The rate c
    starts at the least propensity, where that is exact rejection sampling. It then follows the
    `quantile` of the ratios p / π(a | x) so far, which keeps more rounds at the cost of some bias.

    Returns each round's π(a | x), its direct term and its c, and the number of rounds learned from.
    """
    coins, least = rng.random(len(log)) * propensities, float(propensities.min())
    if is_bandit(agent):
        if quantile:
            raise ValueError("a Bandit is replayed only with quantile=0")
        chances, direct, kept = _teach_bandit(log, agent, coins / least, model)
        return chances, direct, np.full(len(log), least), int(kept.sum())
    view, outputs = AgentView(log, agent), np.empty((3, len(log)))
    given = propensities, coins, quantile, least, np.zeros(_BINS, np.int64)
    predictions = view.to_agent(model.predictions)
    learned = _play(_nonstationary, view, slice(None), agent, predictions, *given, outputs)
    return outputs[0], outputs[1], outputs[2], learned


@compiled
def _replay(
    session: Session, contexts: Floats, available: Bools, arms: Ints, rewards: Floats, kept: Bools
) -> None:
    for row in range(len(arms)):
        session.show(contexts, row)
        session.restrict(available, row)
        arm, probability = session.choose()
        kept[row] = arm == arms[row]
        if kept[row]:
            session.learn(arm, rewards[row], probability)


@compiled
def _nonstationary(
    session: Session,
    contexts: Floats,
    available: Bools,
    arms: Ints,
    rewards: Floats,
    predictions: Floats,
    propensities: Floats,
    coins: Floats,
    quantile: float,
    least: float,
    histogram: Ints,
    outputs: Floats,
) -> int:
    rate, learned = least, 0
    for row in range(len(arms)):
        session.show(contexts, row)
        session.restrict(available, row)
        session.fill_probabilities()
        chance, direct = session.out[arms[row]] if arms[row] >= 0 else 0.0, 0.0
        for arm in range(len(session.out)):
            direct += session.out[arm] * predictions[row, arm]
        outputs[0, row], outputs[1, row], outputs[2, row] = chance, direct, rate
        halvings = math.log2(max(1.0, chance / propensities[row]))
        histogram[min(_BINS - 1, math.ceil(_STEPS * halvings))] += 1
        if coins[row] < rate * chance:
            session.learn(arms[row], rewards[row], chance)
            learned += 1
            if quantile > 0:
                rate = max(least, _ratio_at(histogram, quantile * (row + 1)))
    return learned


@compiled
def _ratio_at(histogram: Ints, rank: float) -> float:
    """The ratio of this rank from the smallest, rounded down and at most 1."""
    step, count = _BINS - 1, histogram[_BINS - 1]
    while step > 0 and count < rank:
        step -= 1
        count += histogram[step]
    return float(0.5 ** (step / _STEPS))


def _play(
    loop: Callable[..., Any], view: AgentView, rounds: slice, agent: Any, *arguments: Any
) -> Any:
    log, contexts = view.log, view.contexts[rounds]
    given = view.masks(rounds), view.places[log.actions[rounds]], log.rewards[rounds], *arguments
    if isinstance(agent, Agent) and agent.is_compiled:
        agent.check_rewards(log.rewards[rounds])
        return agent.call(loop, agent.inputs(contexts), *given)
    scratch = np.zeros(contexts.shape[1]), np.ones(view.n_arms, bool), np.zeros(view.n_arms)
    unused = np.zeros(2), -math.inf, math.inf
    methods = _Methods(Adapter(agent, view.n_arms), view.is_masked)
    return loop(Session(methods, np.random.default_rng(0), *scratch, *unused), contexts, *given)


class _Methods(Policy):
    """Lets the loops above drive any agent through its public methods."""

    def __init__(self, adapter: Adapter, is_masked: bool) -> None:
        self.adapter, self.is_masked = adapter, is_masked

    def choose(self, x: Floats, mask: Bools, rng: Generator, out: Floats) -> tuple[int, float]:
        arm, probability = self.adapter.choose(*self._shown(x, mask))
        return arm_index(arm, len(mask)), probability or math.nan

    def probabilities(self, x: Floats, mask: Bools, rng: Generator, out: Floats) -> None:
        out[:] = distribution(self.adapter, *self._shown(x, mask))

    def learn(self, x: Floats, arm: int, reward: float, probability: float, rng: Generator) -> None:
        known = None if math.isnan(probability) else float(probability)
        self.adapter.update(x.astype(np.float32), int(arm), float(reward), known)

    def _shown(self, x: Floats, mask: Bools) -> tuple[Any, Bools | None]:
        return x.astype(np.float32), mask.copy() if self.is_masked else None


def _teach_bandit(log: Log, bandit: Any, bars: Floats, model: Any) -> tuple[Floats, Floats, Bools]:
    """Teach a `Bandit` each round in which its probability of the logged arm exceeds the bar.

    It does not change between those rounds, so it is asked about several at once. Returns each
    round's π(a | x) and direct term, and the rounds that were kept.
    """
    offer, named, played, n = bandit.offer_in(log), log.named, log.played, len(log)
    chances, direct, kept = np.zeros(n), np.zeros(n), np.zeros(n, bool)
    for block in slices(log.offers.sizes):
        menus = log.offers[block].by_round()
        rounds = np.repeat(np.arange(n)[block], np.diff(menus.indptr))
        rows, shares = menus.data - 1, np.zeros(menus.nnz)
        logged = np.flatnonzero(rows == played[rounds])
        first, step = 0, 1
        while first < len(logged):
            starts = menus.indptr[first : first + step + 1]
            cells, start = slice(starts[0], starts[-1]), block.start + first
            ahead = slice(start, start + len(starts) - 1)
            shares[cells] = bandit.distributions(
                named.take(ahead), offer, starts - starts[0], rows[cells]
            )
            chances[ahead] = shares[logged[first : first + step]]
            if not (passed := bars[ahead] < chances[ahead]).any():
                first, step = first + step, 2 * step
                continue
            gap = int(passed.argmax())
            one = slice(start + gap, start + gap + 1)
            slot = None if log.positions is None else log.positions[one]
            bandit.learn(named.take(one), offer, played[one], log.rewards[one], chances[one], slot)
            kept[one], first, step = True, first + gap + 1, step // 2 + gap + 1
        if model is not None:
            predictions = model.at(rounds, menus.indices)
            direct[block] = np.add.reduceat(shares * predictions, menus.indptr[:-1])
    return chances, direct, kept
