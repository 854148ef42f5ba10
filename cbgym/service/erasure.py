"""Erasing a person's decisions: finding them, and clearing the log, the models and the files."""

import itertools
from collections import Counter
from collections.abc import Collection, Iterator, Mapping
from typing import Any

import orjson

from cbgym.bandit.bandit import Bandit
from cbgym.features.named import flatten
from cbgym.logs.database.connection import Connection, marks
from cbgym.logs.database.schema import Facts, decisions, last_number
from cbgym.logs.database.snapshots import snapshot
from cbgym.service.errors import StorageError
from cbgym.service.models import compress, decompress, from_bytes, to_bytes
from cbgym.service.removal import CHUNK, COLUMNS, remove
from cbgym.service.stores import Store


class Filter:
    """Whose decisions to erase: each name has one of its values, as the request wrote it."""

    def __init__(self, where: Mapping[str, Any]) -> None:
        if not isinstance(where, Mapping):
            raise ValueError(f"where must be a dict, such as {{'user': 'u123'}}; got {where!r}")
        self._wanted: dict[str, set[str]] = {}
        for name, given in where.items():
            values = list(given) if isinstance(given, list | tuple | set) else [given]
            if not name or not values or not all(isinstance(x, str | int | float) for x in values):
                raise ValueError(f"{name!r} must be a feature's name, with text or numbers to find")
            self._wanted[name] = set(map(_as_text, values))
        texts = [orjson.dumps(text).strip(b'"') for text in next(iter(self._wanted.values()), ())]
        self._clues = texts if len(texts) <= 20 else [b""]  # to skip most contexts unread
        self.names, self.other_names = list(where), set[str]()

    def categories(self) -> dict[str, list[str]]:
        """The categories whose decisions are all erased.

        There are none if several names must match, since other people may share each one.
        """
        return {name: sorted(x) for name, x in self._wanted.items() if len(self._wanted) == 1}

    def matches(self, context: bytes) -> bool:
        if not any(clue in context for clue in self._clues):
            return False
        found = set()
        for name, text in _leaves(orjson.loads(context), ""):
            for wanted, values in self._wanted.items():
                if text in values and name == wanted:
                    found.add(name)
                elif text in values and _last_word(name) == _last_word(wanted):
                    self.other_names.add(name)
        return len(found) == len(self._wanted)


def erase(store: Store, location: Any, where: Filter, events: Collection[str]) -> int:
    """Delete the matching events and their stray rewards, from the files too. Returns the count."""
    ids = set(events)

    def search(db: Connection, after: int, until: int) -> None:
        rows = decisions(db, "number, id, context", after, until if where.names else after)
        ids.update(id for _, id, context in rows if where.matches(context))

    with snapshot(location) as db:  # so that the long search does not block callers
        search(db, 0, searched := last_number(db, Facts.read(db)))
    with store.writing() as db:
        search(db, searched, store.last)
    if not ids and where.other_names:
        scrub(store)  # this may be the second run of an erasure that could not finish
        raise ValueError(
            f"no decision matches, but some have that value as {sorted(where.other_names)[:5]}; "
            "give the feature's whole name"
        )
    count, left, erased = 0, iter(ids), Counter[str]()
    while chunk := list(itertools.islice(left, CHUNK)):
        with store.writing() as db:
            query = f"SELECT context FROM decisions WHERE id IN {marks(chunk)}"
            for (context,) in db.rows(query, *chunk):
                erased.update(_categories(context))
            rows = db.rows(f"SELECT {COLUMNS} FROM decisions WHERE id IN {marks(chunk)}", *chunk)
            remove(store, rows, "forgotten")
            strays = db.rows(f"DELETE FROM strays WHERE id IN {marks(chunk)} RETURNING 1", *chunk)
            store.facts["unscrubbed"] += len(rows) + len(strays)
            store.facts["erasures"] += bool(rows)
        count += len(rows)
    if (own := _not_in_log(location, erased)) or where.categories():
        _forget_in_models(store, where.categories(), own)
    scrub(store)
    return count


def _categories(context: bytes) -> list[str]:
    return [name for name, _ in flatten(orjson.loads(context)) if "=" in name]


def _not_in_log(location: Any, counts: Counter[str]) -> dict[str, int]:
    """Those of these categories that no decision has, in any letter case."""
    absent = set(map(str.casefold, counts))
    with snapshot(location) as db:
        for _, context in decisions(db, "number, context", 0, last_number(db, Facts.read(db))):
            if not absent:
                break
            absent.difference_update(map(str.casefold, _categories(context)))
    return {name: count for name, count in counts.items() if name.casefold() in absent}


def _forget_in_models(store: Store, named: dict[str, list[str]], own: dict[str, int]) -> None:
    """Drop the names and the weights of some categories from every stored default `Bandit`.

    `own` counts those that only the erased decisions had, such as an email address. A model keeps
    one that it has seen more often than that, since it also knows it from other people.
    """
    done, has_changed = 0, False
    while True:
        with store.writing() as db:
            query = (
                "SELECT checkpoint, agent FROM checkpoints WHERE checkpoint > ? ORDER BY 1 LIMIT 1"
            )
            if not (found := db.rows(query, done)):
                store.facts["erasures"] += has_changed  # so every server loads its model again
                return
        done, saved = found[0][0], decompress(found[0][1])
        try:
            bandit = from_bytes(saved, {}, "the model")
        except ValueError:
            continue  # a user's own class
        if not isinstance(bandit, Bandit) or bandit.agent is not None:
            continue
        size = len(to_bytes(bandit))
        theirs = {name: 1 for name, count in own.items() if bandit.rounds_with(name) <= count}
        bandit.forget(named | theirs)
        if len(saved := to_bytes(bandit)) != size:
            packed, has_changed = compress(saved), True
            with store.writing() as db:
                db.rows("UPDATE checkpoints SET agent = ? WHERE checkpoint = ?", packed, done)
                store.facts["unscrubbed"] += 1


def scrub(store: Store) -> None:
    """Finish an erasure, this one or one that was interrupted."""
    if not (pending := store.facts["unscrubbed"]):
        return
    try:
        store.scrub()
    except StorageError as error:
        raise StorageError(
            f"the decisions have left the log, but not yet the files' bytes ({error}); "
            "run the same erasure again"
        ) from None
    with store.writing():
        store.facts["unscrubbed"] = max(0, store.facts["unscrubbed"] - pending)


def _last_word(name: str) -> str:
    """`user.User_Id`, `_userId` and `userid` are likely to mean the same."""
    return "".join(filter(str.isalnum, name.lower().rpartition(".")[2]))


def _as_text(value: Any) -> str:
    """123, 123.0 and "123" are the same id."""
    if isinstance(value, float) and value.is_integer():
        value = int(value)
    return str(value) if isinstance(value, str) else orjson.dumps(value).decode()


def _leaves(value: Any, name: str) -> Iterator[tuple[str, str]]:
    """Every plain value with its dotted name, also those that are not learned from."""
    if isinstance(value, dict):
        for key, item in value.items():
            yield from _leaves(item, f"{name}.{key}" if name else key)
    elif isinstance(value, list):
        for item in value:
            yield from _leaves(item, name)
    elif value is not None:
        yield name, _as_text(value)
