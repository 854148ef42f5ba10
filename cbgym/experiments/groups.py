"""Two ways to play a group of short runs. Both give the arms that `play_compiled` would.

All tables here have a row for each seed. A group that cannot be played raises an error, and its
seeds then play alone.
"""

import itertools
from collections.abc import Callable
from typing import Any

import numpy as np

from cbgym.agent.index_group import index_group, play_block
from cbgym.agent.restart import Restarter
from cbgym.base.arrays import Floats, Ints
from cbgym.base.seed_batch import seed_states
from cbgym.base.seeding import key_of
from cbgym.engine.binding import Binding
from cbgym.experiments.group_streams import GroupStream
from cbgym.experiments.play import play_loop
from cbgym.problems.block import Block

Blocks = list[tuple[Block, Ints, Floats]]
"""Each block of the runs, with the tables in which to write its arms and rewards."""
Way = Callable[[Restarter, list[int], Blocks], None]


def draw_group(stream: GroupStream, rounds: int) -> Blocks:
    """All the rounds of these runs."""
    blocks: Blocks = []
    while rounds > 0:
        block = stream.next_block()
        shape, rounds = (len(block.means), min(rounds, block.size)), rounds - block.size
        blocks.append((block, np.empty(shape, np.int64), np.empty(shape)))
    if len({block.masked for block, _, _ in blocks}) > 1:
        raise ValueError("one loop must serve all blocks")
    return blocks


def play_in_turn(restart: Restarter, seeds: list[int], blocks: Blocks) -> None:
    """One agent plays each seed to its end, and is then restarted."""
    calls = []  # for each block, each seed's arguments
    for block, arms, rewards in blocks:
        available = block.available if block.masked else itertools.repeat(None)
        tables = block.contexts, block.means, block.scale, block.noise, available
        binary, no_log, start, stop = map(itertools.repeat, (block.binary, None, 0, arms.shape[1]))
        calls.append(list(zip(*tables, binary, arms, rewards, no_log, start, stop, strict=False)))
    loop = restart.agent.bind(play_loop, *calls[0][0])
    for seed, *its_calls in zip(seeds, *calls, strict=True):
        restart(seed)
        for arguments in its_calls:
            if loop(*arguments) >= 0:
                raise ValueError("a reward is out of range")


def play_side_by_side(restart: Restarter, seeds: list[int], blocks: Blocks) -> None:
    """A copy of an `IndexAgent` plays each seed, where all arms are always available."""
    session, binary = restart(seeds[0]).session, all(block.binary for block, _, _ in blocks)
    policy: Any = session.policy
    group = Binding(index_group(policy, seed_states(seeds, key_of("agent")), binary))
    for block, arms, rewards in blocks:
        tables = [table.swapaxes(0, 1) for table in (block.means, block.scale, block.noise)]
        arguments = *tables, block.binary, session.low, session.high, arms.T, rewards.T
        if block.masked or not group.call(play_block, *arguments):
            raise ValueError("these rounds need the agent's own loop")
