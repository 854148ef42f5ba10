"""Playing a run on a bare problem, block by block. It gives the arms that an environment would."""

import functools
import math
import time
from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

from cbgym.agent.adapter import Adapter
from cbgym.agent.agent import Agent
from cbgym.agent.click_source import ClickSource
from cbgym.agent.ranker import Ranker
from cbgym.agent.reward_source import RewardSource
from cbgym.agent.session import Session
from cbgym.agent.slots import Slots
from cbgym.base.arguments import arm_index
from cbgym.base.arrays import Bools, Floats, Ints
from cbgym.base.seeding import first_draw
from cbgym.engine.state import compiled, unsigned
from cbgym.experiments.late import Lateness, Schedule, late_list_loop, late_loop
from cbgym.experiments.meter import Meter
from cbgym.problems.block import Block
from cbgym.problems.problem import Problem
from cbgym.problems.stream import Stream

Played = tuple[Block, Ints, Floats, Floats | None]
"""A block, with the arms, rewards and (for a log) probabilities of its first rounds.

For lists, each of the three has a column for each slot.
"""

_SLICE_SECONDS = 0.02  # compiled code cannot be interrupted, so it returns about this often


@functools.cache
def _keep_freed_memory() -> None:
    """glibc returns freed memory to the system until it has seen a larger piece freed (mallopt(3)).

    Without this, getting each block's memory back can take longer than playing UCB on it.
    """
    np.empty(31 * 2**20, np.uint8)  # it ignores pieces over 32 MiB


def _blocks(problem: Problem, seed: int, rounds: int) -> Iterator[tuple[Block, int]]:
    _keep_freed_memory()
    stream = Stream(problem, first_draw(seed))
    while rounds > 0:
        block = stream.next_block()
        yield block, min(rounds, block.size)
        rounds -= block.size


@compiled
def play_loop(
    session: Session,
    inputs: NDArray[Any],
    means: Floats,
    scale: Floats,
    noise: Floats,
    available: Bools | None,
    binary: bool,
    arms: Ints,
    rewards: Floats,
    probabilities: Floats | None,
    start: int,
    stop: int,
) -> int:
    """Play rows `start` to `stop`, and return -1; or the row of a reward that is out of range."""
    source = RewardSource(means, scale, noise, binary, session.low, session.high, arms, rewards)
    row, end = unsigned(start), unsigned(stop)
    while row < end:
        session.show(inputs, row)
        if available is not None:
            session.restrict(available, row)
        if probabilities is None:
            arm, probability = session.choose()
        else:
            arm, probability = session.decide()
        reward, accepted = source.pay(row, arm)
        if not accepted:
            return np.int64(row)  # type: ignore[return-value]
        session.learn(arm, reward, probability)
        if probabilities is not None:
            probabilities[row] = probability
        row += unsigned(1)
        if available is None and probabilities is None and not len(session.x):
            rest = range(row, end)
            row += unsigned(session.policy.streak(session.x, arm, session.rng, source, rest))
    return -1


@compiled
def _list_loop(
    slots: Slots,
    inputs: NDArray[Any],
    means: Floats,
    coins: Floats,
    available: Bools | None,
    examination: Floats,
    stops: bool,
    chances: Floats,
    lists: Ints,
    rewards: Floats,
    probabilities: Floats | None,
    start: int,
    stop: int,
) -> int:
    """`play_loop` for lists. Every reward is 0 or 1, which the agent is known to accept."""
    source = ClickSource(means, coins, examination, stops, lists, rewards)
    row, end = unsigned(start), unsigned(stop)
    while row < end:
        slots.session.show(inputs, row)
        if available is not None:
            slots.session.restrict(available, row)
        if probabilities is None:
            slots.choose(lists[row], chances)
        else:
            slots.decide(lists[row], probabilities[row])
        source.pay(row)
        slots.learn(lists[row], rewards[row], chances)
        row += unsigned(1)
        if available is None and probabilities is None:
            row += unsigned(slots.streak(source, row, end))
    return -1


def runs_compiled(agent: Any, problem: Problem) -> bool:
    """Whether `play_compiled` may play this agent. It checks no indices, so all sizes must fit."""
    if not (isinstance(agent, Ranker if problem.click_rule else Agent) and agent.is_compiled):
        return False
    if problem.click_rule and agent.action_space != problem.action_space():
        return False
    width = (problem.context_dim or 1) if agent.sees == "context" else problem.n_arms
    fits = agent.n_inputs in (0, width) or agent.transform is not None
    return fits and agent.n_arms == problem.n_arms


def play_compiled(
    agent: Any,
    problem: Problem,
    seed: int,
    rounds: int,
    logged: bool,
    lateness: Lateness | None,
    meter: Meter,
) -> Iterator[Played]:
    """One of our agents on a bare problem, in one compiled loop."""
    step, masked, clicks = 16, None, problem.click_rule
    code: Any
    code, slots = (_list_loop, (clicks.n_slots,)) if clicks else (play_loop, ())
    schedule = lateness and Schedule(lateness, agent, math.prod(slots), rounds, seed)
    if schedule:
        code = late_list_loop if clicks else late_loop
    for block, n in _blocks(problem, seed, rounds):
        arms, rewards = np.empty((n, *slots), np.int64), np.empty((n, *slots))
        probabilities = np.empty((n, *slots)) if logged else None
        available = block.available if block.masked else None
        tables: tuple[Any, ...] = block.scale, block.noise, available, block.binary
        if clicks:
            tables = block.noise, available, *clicks, np.full(slots, np.nan)
        inputs, waiting = agent.block_inputs(block, n), schedule.arguments(n) if schedule else ()
        arguments = *waiting, inputs, block.means, *tables, arms, rewards, probabilities
        if block.masked != masked:
            loop, masked = agent.bind(code, *arguments, 0, 0), block.masked
        done = 0
        while done < n:
            stop, began = min(n, done + step, done + meter.rounds_left), time.perf_counter()
            if (refused := loop(*arguments, done, stop)) >= 0:
                agent.check_reward(rewards[refused])
            pace = (stop - done) / max(time.perf_counter() - began, 1e-6)
            step = max(1, int(pace * _SLICE_SECONDS))
            if meter.advance(stop - done, block, stop - 1):  # a metric may have used the agent
                loop = agent.bind(code, *arguments, 0, 0)
            done = stop
        yield block, arms, rewards, probabilities


def play_blocks(
    agent: Any, problem: Problem, seed: int, rounds: int, meter: Meter
) -> Iterator[Played]:
    """Anyone's agent on a bare problem, with no environment in between."""
    adapter, n_arms = Adapter(agent, problem.n_arms), problem.n_arms
    act, update = agent.act, agent.update
    for block, n in _blocks(problem, seed, rounds):
        # With few arms, working out all their rewards at once is quicker than one a round.
        arms, rewards, pay = [], [], block.rewards(slice(n)).item if n_arms <= 32 else block.pay
        masks = block.available[:n].copy() if block.masked and adapter.takes_mask() else None
        plain = masks is None and adapter.is_plain
        counted, due = 0, meter.rounds_left - 1
        for row, context in enumerate(block.contexts[:n].copy()):
            if plain:
                arm = act(context)
            else:
                arm, probability = adapter.choose(context, None if masks is None else masks[row])
            played = arm if type(arm) is int and 0 <= arm < n_arms else arm_index(arm, n_arms)
            reward = pay(row, played)
            if plain:
                update(context, arm, reward)
            else:
                adapter.update(context, arm, reward, probability)
            arms.append(played)
            rewards.append(reward)
            if row == due:
                meter.advance(row + 1 - counted, block, row)
                counted, due = row + 1, row + meter.rounds_left
        meter.advance(n - counted, block, n - 1)
        yield block, np.array(arms, np.int64), np.array(rewards, np.float64), None
