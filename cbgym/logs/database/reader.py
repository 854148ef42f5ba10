"""A service's database as a `Log`."""

import contextlib
import functools
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import orjson

from cbgym.features.named import flatten
from cbgym.logs.arms import Arm
from cbgym.logs.database.location import Location
from cbgym.logs.database.menus import Menus, unpack
from cbgym.logs.database.schema import Facts, count_waiting, decisions, last_number
from cbgym.logs.database.snapshots import snapshot
from cbgym.logs.log import Log
from cbgym.logs.sparse import SparseLog

_COLUMNS = "number, active, context, arms, excluded, chosen, reward, probability, position, id"


def is_database(path: Path) -> bool:
    # Closing a file drops every lock that this process holds on it, so a live one is not opened.
    if path.suffix.lower() == ".db" or Path(f"{path.resolve()}-wal").exists():
        return True
    with contextlib.suppress(OSError), path.open("rb") as file:
        return file.read(16) == b"SQLite format 3\0"
    return False


def read(source: Location, arms: Sequence[Arm] | None, n_arms: int | None, **options: Any) -> Log:
    """The decisions whose wait is over."""
    rounds, ids = SparseLog(), set[str]()
    rounds.has_exact_names = True

    @functools.lru_cache(256)
    def number_menu(menu: bytes, excluded: bytes | None) -> int:
        gone = set(unpack(excluded)) if excluded else ()
        offered = [arm for place, arm in enumerate(menus.arms(menu)) if place not in gone]
        ids.update(id for id, _ in offered)
        return rounds.menu((id, tuple(features)) for id, features in offered)

    with snapshot(source) as db:
        facts, menus, event = Facts.read(db), Menus(db), None
        for row in decisions(db, _COLUMNS, 0, facts["joined"]):
            number, active, context, menu, excluded, chosen, reward, chance, position, id = row
            if not active:
                continue
            if position and id != event:
                rounds.skipped["slots whose list has lost its first slots"] += 1
                continue
            event = id
            if excluded:
                chosen -= sum(place < chosen for place in unpack(excluded))
            features, offer = flatten(orjson.loads(context)), number_menu(menu, excluded)
            rounds.add(number, features, offer, chosen, -reward, chance, 1, position, position > 0)
        waiting = count_waiting(facts, last_number(db, facts))
        rounds.skipped += {
            "decisions still in their wait for a reward": waiting,
            "decisions that were never activated": facts["never_activated"],
        }
    if arms is None and not all(id.isdecimal() for id in ids):
        arms = sorted(ids)  # "-1" and "2.0" are names here, and not numbers
    return rounds.build(arms, n_arms, **options)
