"""Deleting decisions, and pruning the old ones as time passes."""

import collections
import itertools
from collections.abc import Callable
from typing import Any

from cbgym.logs.database.connection import Connection
from cbgym.service.checkpoints import DAY
from cbgym.service.joining import ending
from cbgym.service.stores import Store

CHUNK = 500  # the most decisions that are removed while callers wait
COLUMNS = "number, id, menu, active, rewarded"
_DELETE_UNUSED_MENU = """DELETE FROM menus WHERE menu = ? AND NOT EXISTS (SELECT 1 FROM decisions
WHERE number BETWEEN menus.menu AND menus.until AND decisions.menu = menus.menu) RETURNING 1"""


def prune(store: Store, wall: Callable[[], float], days: float, is_learning: bool) -> bool:
    """Delete some of what is older than `days`, except what a restart would have to learn.

    Gives whether that was all.
    """
    for _ in range(20):
        with store.writing() as db:
            oldest = wall() - days * DAY
            limit = store.facts["saved_joined" if is_learning else "joined"]
            query = f"SELECT {COLUMNS}, time FROM decisions WHERE number <= ? ORDER BY number"
            rows = [row[:-1] for row in _older(db, query, oldest, limit)]
            if rows:
                remove(store, rows, "pruned")
                store.facts["last_pruned"] = rows[-1][0]
                db.rows("DELETE FROM items WHERE until <= ?", rows[-1][0])
            if strays := _older(db, "SELECT stray, time FROM strays ORDER BY stray", oldest):
                db.rows("DELETE FROM strays WHERE stray <= ?", strays[-1][0])
        if len(rows) < CHUNK and len(strays) < CHUNK:
            return True
    return False


def _older(db: Connection, query: str, oldest: float, *values: Any) -> list[Any]:
    """The first rows of a query whose last column is a time, while they are before `oldest`."""
    if not any(row[-1] < oldest for row in db.rows(f"{query} LIMIT 1", *values)):
        return []
    rows = db.rows(f"{query} LIMIT {CHUNK}", *values)
    return list(itertools.takewhile(lambda row: row[-1] < oldest, rows))


def remove(store: Store, rows: list[Any], reason: str) -> None:
    """Delete decisions and the menus that only they used, and keep the counts true."""
    if not rows:
        return
    db, facts, numbers = store.db, store.facts, [row[0] for row in rows]
    db.for_each("DELETE FROM decisions WHERE number = ?", [(number,) for number in numbers])
    for menu in {row[2] for row in rows} - {None}:
        facts["menus_removed"] += len(db.rows(_DELETE_UNUSED_MENU, menu))
    endings = (ending(*row[3:]) for row in rows if row[0] <= facts["joined"])
    for name, count in collections.Counter(endings).items():
        facts[name] -= count
    facts[reason] += len(rows)
    facts["last_removed"] = max(facts["last_removed"], *numbers)
