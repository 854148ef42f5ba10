"""How the arms of a decision, its menu, are stored. A menu takes one of three forms.

- `*7`: the whole catalogue, as it was at version 7.
- An array of numbers from the table `items`.
- A JSON list of `[arm, features]`. The arm is an id, or the number of a registered item whose
  own features these add to or replace.
"""

from array import array
from collections.abc import Iterable, Sequence
from typing import Any

import orjson

from cbgym.features.named import Features, false_features, flatten
from cbgym.logs.database.connection import Connection

Arm = tuple[str, Features]
_BLOCK = 1000  # how many items are read at a time
_MAX_ITEMS = 1_000_000  # the most items that are kept in memory


def pack(numbers: Sequence[int], largest: int) -> bytes:
    """An array of whole numbers: a letter for their type, and then their bytes."""
    code = "B" if largest < 1 << 8 else "H" if largest < 1 << 16 else "I"
    return code.encode() + array(code, numbers).tobytes()


def unpack(packed: bytes) -> list[Any]:
    return array(chr(packed[0]), packed[1:]).tolist()


def whole_catalogue(version: int) -> bytes:
    return b"*%d" % version


def is_whole_catalogue(menu: bytes) -> bool:
    return menu[:1] == b"*"


def merged(registered: Features, given: dict[str, Any]) -> Features:
    """A registered arm's features, with those of a request added. A value of False removes one."""
    added = flatten(given)
    replaced = {name.partition("=")[0] for name, _ in added + false_features(given)}
    return [pair for pair in registered if pair[0].partition("=")[0] not in replaced] + added


class Menus:
    """Reads stored menus. Items never change, so it remembers those that it has read."""

    def __init__(self, db: Connection) -> None:
        self._db = db
        self._items: dict[int, Arm] = {}
        self._catalogue: tuple[bytes, list[int]] = b"", []

    def entries(self, menu: bytes) -> list[Any]:
        """An entry for each arm, for `arm` to read: an item's number, or a pair."""
        if menu[:1] == b"[":
            pairs: list[Any] = orjson.loads(menu)
            return pairs
        if not is_whole_catalogue(menu):
            return unpack(menu)
        if menu != self._catalogue[0]:
            part = "SELECT item FROM items WHERE added <= ? AND removed"  # each part uses the index
            found = self._db.rows(f"{part} IS NULL UNION ALL {part} > ?", *[int(menu[1:])] * 3)
            self._catalogue = menu, sorted([item for (item,) in found])
        return self._catalogue[1]

    def arm(self, entry: Any) -> Arm:
        """An arm's id, and all the features that it had."""
        if type(entry) is int:
            return self._item(entry)
        if type(entry[0]) is str:
            return entry[0], flatten(entry[1])
        id, registered = self._item(entry[0])
        return id, merged(registered, entry[1])

    def arms(self, menu: bytes) -> list[Arm]:
        return list(map(self.arm, self.entries(menu)))

    def as_requested(self, menu: bytes) -> list[list[Any]]:
        """Each arm's id, and the features that the request itself gave."""
        pairs: Iterable[Any] = (
            [entry, {}] if type(entry) is int else entry for entry in self.entries(menu)
        )
        return [[arm if type(arm) is str else self._item(arm)[0], given] for arm, given in pairs]

    def _item(self, item: int) -> Arm:
        if item not in self._items:
            if len(self._items) > _MAX_ITEMS:
                self._items.clear()
            first = item // _BLOCK * _BLOCK
            query = "SELECT item, id, features FROM items WHERE item >= ? AND item < ?"
            for number, id, features in self._db.rows(query, first, first + _BLOCK):
                self._items[number] = id, list(orjson.loads(features).items())
        return self._items[item]
