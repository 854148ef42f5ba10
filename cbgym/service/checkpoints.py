"""Storing models: new versions, their checkpoints, and which checkpoints are kept."""

from typing import NamedTuple

import orjson

from cbgym.logs.database.schema import Facts
from cbgym.service.models import Model
from cbgym.service.stores import Store

HOUR, DAY = 3600, 86_400
EVERY = 10_000  # the default number of decisions between checkpoints
MAX_EVERY = 500_000  # for a large model it rises to at most this
BYTES_PER_DECISION = 25  # writing checkpoints takes at most this much, and so does keeping old ones
SMALL = 1 << 16  # bytes: such a model is always saved when the service closes
LATEST, HOURS, DAYS = 3, 24, 14  # how many of the latest, hourly and daily checkpoints are kept
MIN_ROOM = 1 << 20


class Saved(NamedTuple):
    """A model's state at one moment."""

    version: int
    joined: int
    updates: int
    packed: bytes


def is_due(facts: Facts, new: int, size: int, every: int | None, now: float) -> bool:
    """Whether to store a model of this size, which has learned `new` decisions since the last time.

    A restart can learn those again from the log, so a large model is stored less often.
    """
    every = every or min(MAX_EVERY, max(EVERY, size // BYTES_PER_DECISION))
    longest = min(HOUR, facts["keep_days"] * DAY / 2 or HOUR)  # pruning waits for a checkpoint
    return bool(new >= every or now >= facts["saved_time"] + longest)


def add_version(store: Store, model: Model, packed: bytes, origin: str, now: float) -> None:
    """In a transaction, make a model the next version. It learns from after `model.joined`."""
    store.facts["version"] = model.version = store.facts["version"] + 1
    store.facts["lacking_features"] = store.facts["saved_joined"] = model.updates = 0
    row = model.version, now, origin, int(model.learning), orjson.dumps(model.features)
    store.db.insert("versions", [(*row, model.joined, orjson.dumps(model.inherited))])
    model.start = model.joined
    add_checkpoint(store, Saved(model.version, model.joined, 0, packed), now)
    store.notify()


def add_checkpoint(store: Store, saved: Saved, now: float) -> None:
    """In a transaction, store a state, unless another server has stored a later one."""
    db, facts = store.db, store.facts
    if saved.version != facts["version"] or saved.joined < facts["saved_joined"]:
        return
    facts["checkpoint"] += 1
    facts.update(saved_joined=saved.joined, saved_time=now)
    row = facts["checkpoint"], saved.version, now, saved.joined, saved.updates, saved.packed
    db.insert("checkpoints", [row])
    rows = db.rows("SELECT checkpoint, version, time, length(agent) FROM checkpoints ORDER BY 1")
    room = max(MIN_ROOM, BYTES_PER_DECISION * (store.last - facts["pruned"]))
    outdated = {row[0] for row in rows} - _kept(rows, now, room)
    db.for_each("DELETE FROM checkpoints WHERE checkpoint = ?", [(number,) for number in outdated])


def _kept(rows: list[tuple[int, int, float, int]], now: float, room: int) -> set[int]:
    """The checkpoints to keep.

    These are each version's first and last, and the latest two. While `room` bytes allow, they also
    include one a day, one an hour and the `LATEST` few.
    """
    first = {version: number for number, version, *_ in reversed(rows)}
    last = {version: number for number, version, *_ in rows}
    kept = {*first.values(), *last.values(), *(row[0] for row in rows[-2:])}
    daily = {row[2] // DAY: row for row in reversed(rows) if row[2] > now - DAYS * DAY}
    hourly = {row[2] // HOUR: row for row in reversed(rows) if row[2] > now - HOURS * HOUR}
    for number, _, _, size in [*daily.values(), *hourly.values(), *rows[-LATEST:]]:
        if number not in kept and (room := room - size) >= 0:
            kept.add(number)
    return kept
