"""How long HTTP requests take. The counts go to the database, so all servers report the same."""

import bisect
import collections
import math
import time

from cbgym.service.stores import Store

# The upper ends of the buckets, in seconds.
BOUNDS = (*(round(m * 10.0**e, 6) for e in range(-4, 1) for m in (1, 2.5, 5)), math.inf)
_ADD = """INSERT INTO requests VALUES (?, ?, ?, ?, ?) ON CONFLICT (route, status, bound) DO UPDATE
SET count = requests.count + excluded.count, seconds = requests.seconds + excluded.seconds"""


class Latency:
    """One thread adds requests, and any other may flush them."""

    def __init__(self, store: Store) -> None:
        self._store, self._flushed = store, 0.0
        self._new: collections.deque[tuple[str, int, float]] = collections.deque(maxlen=1_000_000)
        self._totals: dict[tuple[str, int, float], list[float]] = {}
        self.add = self._new.append  # takes (route, status, seconds)

    def flush(self, older_than: float = 0.0) -> None:
        if not (self._new or self._totals) or time.monotonic() < self._flushed + older_than:
            return
        with self._store.locked():
            for _ in range(len(self._new)):
                route, status, seconds = self._new.popleft()
                key = route, status, BOUNDS[bisect.bisect_left(BOUNDS, seconds)]
                total = self._totals.setdefault(key, [0, 0.0])
                total[0] += 1
                total[1] += seconds
            rows = [(*key, *sums) for key, sums in self._totals.items()]
            with self._store.writing() as db:
                db.for_each(_ADD, rows)
            self._totals, self._flushed = {}, time.monotonic()
