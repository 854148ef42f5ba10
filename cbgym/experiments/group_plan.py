"""How many short runs to play in the next group, and in which way. No result depends on this."""

from typing import Any

from cbgym.agent.index_group import COLUMNS, can_group
from cbgym.engine.binding import is_interpreted
from cbgym.experiments.groups import Blocks, Way, play_in_turn, play_side_by_side

FEW_SEEDS = 4  # fewer are quicker one at a time
_MANY_SEEDS = 100  # fewer do not repay compiling another loop
_MAX_SEEDS = 256
_TRIALS = 2  # of each way, since the machine may be busy for a moment
_GROUP_SECONDS = 0.04  # a group cannot be interrupted
_GROUP_BYTES = 2**23  # of rounds. Larger groups wait for memory.


class GroupPlan:
    """Which way is faster depends on the formula and the processor, so each way is timed.

    Args:
        policy: Of the agent that plays.
        seeds: Of all the runs.
        run_bytes: The most that one run's rounds can take. The first group shows the true size.
    """

    def __init__(self, policy: Any, seeds: list[int], run_bytes: int) -> None:
        self.shares_draws = (
            len(seeds) >= _MANY_SEEDS and max(seeds) < 2**64 and not is_interpreted()
        )
        self._run_bytes = run_bytes
        self._paces: dict[Way, list[float]] = {play_in_turn: []}  # seconds for a seed, by group
        if self.shares_draws and can_group(policy):
            self._paces[play_side_by_side] = []

    def next_group(self, seeds_left: int, pace: float) -> tuple[Way, int] | None:
        """The way and the size, if a run takes about `pace` seconds. None for a run alone."""
        quick = int(_GROUP_SECONDS / max(pace, 1e-6))
        size = min(seeds_left, quick, _GROUP_BYTES // self._run_bytes, _MAX_SEEDS)
        ways = [way for way in self._paces if way is play_in_turn or size >= COLUMNS]
        if size < FEW_SEEDS or not ways:
            return None
        untried = [way for way in ways if len(self._paces[way]) < _TRIALS]
        way = untried[-1] if untried else min(ways, key=lambda way: min(self._paces[way]))
        if way is play_side_by_side:
            return way, size if size == seeds_left else size - size % COLUMNS
        return way, COLUMNS if untried and len(ways) > 1 else size  # a few seeds show its pace

    def record(self, way: Way, blocks: Blocks, seconds: float) -> None:
        """Note the size of a group that was played, and the time that it took."""
        size = len(blocks[0][1])
        tables = [table for block, *played in blocks for table in (*block.parts, *played)]
        self._run_bytes = sum(table.nbytes for table in tables) // size
        self._paces[way].append(seconds / size)

    def give_up(self, way: Way) -> None:
        """A group has failed. Stop using the most special shortcut that it used."""
        if way is play_in_turn and self.shares_draws:
            self.shares_draws = False
        elif way is play_in_turn:
            self._paces.clear()
        else:
            del self._paces[way]
