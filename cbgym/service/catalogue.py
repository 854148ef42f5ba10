"""The registered arms, and the menu that a request makes of them and of its own."""

from collections.abc import Collection, Sequence
from typing import Any, NamedTuple, TypeVar

import orjson

from cbgym.bandit.catalogue import refuse_repeats
from cbgym.bandit.offer import Arm as HashedArm
from cbgym.bandit.offer import Offer
from cbgym.features.named import Features, flatten
from cbgym.logs.database.connection import marks
from cbgym.logs.database.menus import Arm, Menus, merged, pack, whole_catalogue
from cbgym.service.requests import Offered, arm_id, checked_id, to_json
from cbgym.service.stores import Store

_CACHE_BYTES = 2 << 20
_FEW = 10_000  # up to this many arms are looked up by id; a statement cannot take many more
_T = TypeVar("_T")


class Menu(NamedTuple):
    stored: bytes
    ids: Sequence[str]
    offer: Offer
    size: int  # the number of the arms' features
    places: dict[str, int] | None = None  # each id's place, if that is already known


class _Recent(dict[bytes, _T]):
    """A cache of values by their JSON text. It is emptied when they are too many or too long.

    A value is kept only when its text comes a second time. Features that are new in every request
    would push out the others, and keep the garbage collector busy.
    """

    def __init__(self, most: int) -> None:
        self._most, self._bytes, self._hashes = most, 0, set[int]()

    def keep(self, text: bytes, value: _T) -> _T:
        if hash(text) not in self._hashes:
            if len(self._hashes) >= self._most:
                self._hashes.clear()
            self._hashes.add(hash(text))
            return value
        if len(self) >= self._most or self._bytes > _CACHE_BYTES:
            self.clear()
            self._bytes = 0
        self[text] = value
        self._bytes += len(text)
        return value


class Catalogue:
    """One version of the registered arms. The caller holds the store."""

    def __init__(self, store: Store, menus: Menus, earlier: "Catalogue | None" = None) -> None:
        self.version: int = store.facts["catalogue"]
        stored = whole_catalogue(self.version)
        self._items: list[int] = menus.entries(stored)
        kept = dict(zip(earlier._items, earlier.whole.offer.arms, strict=True)) if earlier else {}
        arms = [kept.get(item) or HashedArm.of(*menus.arm(item)) for item in self._items]
        ids, size = [str(arm.name) for arm in arms], sum([len(arm.features) for arm in arms])
        self._places = {id: place for place, id in enumerate(ids)}
        self.whole: Menu = Menu(stored, ids, Offer.join(arms), size, self._places)
        self._mean_size = self.whole.size // max(1, len(ids))
        query = "SELECT id FROM items WHERE is_number = 1 AND removed IS NULL"
        self._numbered = {id for (id,) in store.db.rows(query)}
        self._menus, self._known = _Recent[Menu](256), _Recent[HashedArm](10_000)

    def menu(self, arms: Offered | None) -> Menu:
        """The menu for a request's arms or, with None, for the whole catalogue."""
        if arms is None:
            if not self._items:
                raise ValueError("list the arms to choose from, or register a catalogue first")
            return self.whole
        if not any(arms.values()) and arms.keys() <= self._places.keys():
            return self._registered(list(arms))
        text = to_json([*arms.items()])
        return self._menus.get(text) or self._menus.keep(text, self._described(text))

    def name(self, id: str) -> str | int:
        """An arm's id as it was registered."""
        return int(id) if id in self._numbered else id

    def _registered(self, ids: list[str]) -> Menu:
        """The menu of a request that only names registered arms."""
        places = list(map(self._places.__getitem__, ids))
        stored = pack(list(map(self._items.__getitem__, places)), self._items[-1])
        return Menu(stored, ids, self.whole.offer[places], len(ids) * self._mean_size)

    def _described(self, text: bytes) -> Menu:
        entries = orjson.loads(text)
        known, keep, read = self._known.get, self._known.keep, self._read_arm
        arms = [known(key := orjson.dumps(each)) or keep(key, read(*each)) for each in entries]
        ids = [id for id, _ in entries]
        if not self._places.keys().isdisjoint(ids):
            for entry in entries:
                if entry[0] in self._places:
                    entry[0] = self._items[self._places[entry[0]]]
            text = orjson.dumps(entries)
        return Menu(text, ids, Offer.join(arms), sum([len(arm.features) for arm in arms]))

    def _read_arm(self, id: str, given: dict[str, Any]) -> HashedArm:
        if checked_id(id, "an arm's id") in self._places:
            features = merged(self.whole.offer.arm(self._places[id]).features, given)
        else:
            features = flatten(given)
        return HashedArm.of(id, features)


def offer_of(arms: list[Arm]) -> Offer:
    return Offer([id for id, _ in arms], [features for _, features in arms])


Items = dict[str, tuple[int, bytes]]  # by id: whether it was given as a number, and its features


def checked_items(offer: Offer) -> Items:
    ids = [checked_id(arm_id(name), "an arm's id") for name in offer.names]
    refuse_repeats(ids, "offered")
    return {
        id: (int(not isinstance(arm.name, str)), to_json(_summed(arm.features)))
        for id, arm in zip(ids, offer.arms, strict=True)
    }


def change_catalogue(store: Store, added: Items, removed: Collection[str] | None) -> None:
    """In a transaction, add or refresh some arms, and remove others or, with None, all others."""
    db, facts = store.db, store.facts
    query = "SELECT id, item, is_number, features FROM items WHERE removed IS NULL"
    ids = [*added, *(removed or ())]
    if removed is not None and 0 < len(ids) <= _FEW:
        rows = db.rows(f"{query} AND id IN {marks(ids)}", *ids)
    else:
        rows = db.rows(query)
    present = {id: (item, (is_number, features)) for id, item, is_number, features in rows}
    if unknown := [id for id in removed or () if id not in present]:
        raise ValueError(f"the arm {unknown[0]!r} is not registered")
    new = {id: item for id, item in added.items() if id not in present or present[id][1] != item}
    old = {*(present.keys() - added.keys() if removed is None else removed), *new} & present.keys()
    if not new and not old:
        return
    facts["catalogue"] = version = facts["catalogue"] + 1
    db.for_each(
        "UPDATE items SET removed = ?, until = ? WHERE item = ?",
        [(version, store.last, present[id][0]) for id in old],
    )
    numbered = enumerate(new.items(), facts["items"] + 1)
    db.insert("items", [(n, id, *item, version, None, None) for n, (id, item) in numbered])
    facts["items"] += len(new)
    facts["arms"] += len(new) - len(old)
    store.notify()


def _summed(features: Features) -> dict[str, float]:
    totals: dict[str, float] = {}
    for name, value in features:
        totals[name] = totals.get(name, 0.0) + value
    return totals
