"""Reading a service's database, live or not: its log as dsjson, and its past models."""

import contextlib
import functools
import itertools
import os
from array import array
from collections.abc import Iterator, Mapping
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

import numpy as np
import orjson

from cbgym.agent.agent import Agent
from cbgym.bandit.bandit import Bandit
from cbgym.base.arguments import choice
from cbgym.base.files import atomic
from cbgym.features.named import flatten
from cbgym.logs.database.connection import Connection
from cbgym.logs.database.location import Location, locate, shown
from cbgym.logs.database.menus import Menus, unpack
from cbgym.logs.database.schema import Facts, Row, decisions
from cbgym.logs.database.snapshots import snapshot
from cbgym.logs.errors import LogError
from cbgym.logs.training_rounds import hash_rounds, remember
from cbgym.logs.writing import Slot, format_decision, format_list
from cbgym.service.models import Model, find_checkpoint


def export(database: Location, path: str | os.PathLike[str]) -> int:
    """Write the decisions whose wait is over as dsjson, atomically. Returns their number.

    Features are written flat, as names and numbers: Vowpal Wabbit silently drops a line that
    holds a list of text. A decision that was never activated is marked `_skipLearn`. A list
    is one line, and counts once.
    """
    target, count = Path(path).expanduser(), 0
    choice("dsjson suffix", target.suffix.lower(), [".dsjson", ".json"])
    if target.resolve() == Path(locate(database)).resolve():
        raise ValueError(f"{path} is the database itself")
    with reading(database) as db, atomic(target) as file:
        os.chmod(file.name, 0o600)
        menus = Menus(db)

        @functools.lru_cache(256)
        def actions_of(menu: bytes) -> list[dict[str, Any]]:
            return [{"_tag": id, f"id={id}": 1, **dict(rest)} for id, rest in menus.arms(menu)]

        rows = decisions(db, ", ".join(Row._fields), 0, Facts.read(db)["joined"])
        for _, event in itertools.groupby(map(Row._make, rows), lambda row: row.id):
            slots = list(event)
            if slots[0].position == 0:  # or else its first slots were pruned
                file.write(f"{_line(slots, actions_of(slots[0].arms))}\n".encode())
                count += 1
    return count


def rebuild(
    database: Location, event: str | None = None, *, load_with: Mapping[str, Any] | None = None
) -> Bandit | Agent:
    """The present agent, or the one that made the decision `event`, learned afresh from the log.

    It starts from the earliest checkpoint of its version after which no decision was removed.
    Deploy it to go back to that moment.
    """
    with reading(database) as db:
        facts = Facts.read(db)
        version, updates = facts["version"], -1
        if event is not None:
            if not (found := db.rows("SELECT version, updates FROM decisions WHERE id = ?", event)):
                raise LogError(f"it has no decision {event!r}")
            version, updates = found[0]
        where = "version = ? AND joined >= ?"
        where += "" if updates < 0 else f" AND updates <= {updates}"
        removed = min(facts["last_removed"], facts["joined"])
        if (row := find_checkpoint(db, where, version, removed, first=True)) is None:
            raise LogError("decisions that this model learned from have been erased or pruned")
        model = Model.load(row, load_with or {})
        model.catch_up(db, Menus(db), facts["joined"], updates)
        mark_learned(db, model.agent, model.learned())
    return model.agent


def relearned(database: Location) -> Model:
    """A new default model that has learned from the log as it is now, and from nothing else."""
    with reading(database) as db:
        facts, query = Facts.read(db), "SELECT learning FROM versions WHERE version = ?"
        [(learning,)] = db.rows(query, facts["version"])
        model = Model(Bandit(seed=0), None, learning=True)
        model.catch_up(db, Menus(db), facts["joined"])
    model.inherited, model.learning = model.learned(), bool(learning)
    return model


def mark_learned(db: Connection, agent: Bandit | Agent, ranges: list[list[int]]) -> None:
    """Record in an agent which rounds of the log it has learned, so that `evaluate` skips them."""
    arms: dict[str, int] = {}
    numbers, actions, rewards = array("q"), array("q"), array("d")
    end = Facts.read(db)["joined"] if ranges else 0
    for number, active, arm, reward in decisions(db, "number, active, arm, reward", 0, end):
        if active:
            numbers.append(number)
            actions.append(arms.setdefault(arm, len(arms)))
            rewards.append(reward)
    spans = np.searchsorted(numbers, ranges, "right").tolist()
    if learned := [np.arange(first, last) for first, last in spans if first < last]:
        hashes = hash_rounds(list(arms), np.array(actions), np.array(rewards))
        record = getattr(agent, "training_rounds", None)
        agent.training_rounds = remember(record, hashes, np.array(rewards), np.concatenate(learned))


@contextlib.contextmanager
def reading(database: Location) -> Iterator[Connection]:
    try:
        with snapshot(database) as db:
            yield db
    except LogError as error:
        raise LogError(f"cannot read {shown(database)}: {error}") from None


def _line(rows: list[Row], actions: list[dict[str, Any]]) -> str:
    """A decision, or all slots of a list."""
    first, slots = rows[0], list[Slot]()
    details: dict[str, Any] = {} if first.active else {"_skipLearn": True}
    details |= {
        "Timestamp": datetime.fromtimestamp(first.time, UTC).strftime("%Y-%m-%dT%H:%M:%S.%f0Z"),
        "EventId": first.id,
        "VWState": {"m": f"{first.version}/{first.updates}"},
    }
    contexts = [dict(flatten(orjson.loads(row.context))) for row in rows]
    shared = {k: v for k, v in contexts[0].items() if all(c.get(k) == v for c in contexts)}
    for row, context in zip(rows, contexts, strict=True):
        gone = set(unpack(row.excluded)) if row.excluded else ()
        allowed = [place for place in range(len(actions)) if place not in gone]
        placed = {slot.chosen for slot in slots}
        shares = _shares(row, [place for place in allowed if place not in placed])
        own = {name: value for name, value in context.items() if name not in shared}
        slots.append(Slot(row.chosen, row.reward, shares, allowed if gone else None, own, row.slot))
    if first.slot:
        return format_list(shared, actions, slots, **details)
    offered, chosen = [actions[place] for place in shares], allowed.index(first.chosen)
    return format_decision(shared, offered, chosen, first.reward, [*shares.values()], **details)


def _shares(row: Row, places: list[int]) -> dict[int, float]:
    """Of a whole catalogue only the best arms' probabilities are stored. The rest share evenly."""
    ranked = zip(unpack(row.ranking), unpack(row.shares), strict=True)
    known = {place: row.floor + row.scale * share for place, share in ranked}
    rest = max(0.0, 1 - sum(known.values())) / max(1, len(places) - len(known))
    return {place: known.get(place, rest) for place in places}
