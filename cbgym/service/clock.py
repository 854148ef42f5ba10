"""The clock for waits. It runs only while the service can take a reward.

A running service writes the time, a beat, to its database twice a second. A longer gap since the
last beat is an outage, a frozen machine or a jump of the system's clock, and is not counted.
"""

import math
from collections.abc import Callable

from cbgym.service.stores import Store

BEAT = 0.5
MAX_GAP = 2.0


class Clock:
    """If the caller gives a clock, as in a simulation, no step forward is taken for an outage."""

    def __init__(self, store: Store, given: Callable[[], float] | None) -> None:
        self._store, self.wall = store, given or store.time
        self._longest_gap = math.inf if given else MAX_GAP

    def read(self, *, resuming: bool = False, beat: float = BEAT) -> tuple[float, float]:
        """In a transaction: the seconds since 1970, and the time on this clock."""
        facts, wall = self._store.facts, self.wall()
        gap = wall - facts["beat"]
        if resuming or self._store.failure or not 0 <= gap <= self._longest_gap:
            facts["stopped"] += gap
            facts["beat"] = wall
        elif gap > beat:
            facts["beat"] = wall
        return wall, wall - facts["stopped"]
