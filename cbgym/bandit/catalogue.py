"""The arms that a bandit knows, and the features that late rewards still need."""

import operator
import zlib
from collections import Counter, OrderedDict
from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np

from cbgym.bandit.offer import Arm, Name, Offer, arm_name, listed_names
from cbgym.base.arguments import unknown
from cbgym.features.named import column_of, flatten_row
from cbgym.features.rows import is_table

REMEMBERED = 100_000  # the most removed arms, and the most recent decisions, that are kept
_SCALARS = frozenset({str, int, float, bool, type(None)})


class Catalogue:
    """Arms by name, in the order in which they were added.

    Attributes:
        removed: The arms removed last, whose rewards may still arrive.
        shown: For recent decisions, the arm as it was then. Its features may have changed since.
    """

    def __init__(self) -> None:
        self.arms: dict[str, Arm] = {}
        self.removed: OrderedDict[str, Arm] = OrderedDict()
        self.shown: OrderedDict[tuple[int, str], Arm] = OrderedDict()
        self._given: dict[str, tuple[Any, Arm]] = {}  # to see quickly that an arm is unchanged
        self._all: Offer | None = None
        self._places: dict[str, int] = {}

    def read(self, arms: Any) -> tuple[Offer, list[Arm]]:
        """The offer for a user's `arms`, and those of them that `add` has yet to be given.

        None is all arms, and a list of names is some of them. A dict or a table brings features.
        """
        if arms is None:
            return self.all(), []
        if type(arms) is dict and (unchanged := self._unchanged(arms)):
            return Offer.join(unchanged), []
        if isinstance(arms, Mapping):
            offer = Offer.join([self.read_one(name, features) for name, features in arms.items()])
        elif isinstance(arms, Offer) or is_table(arms):
            offer = Offer.of(arms)
        else:
            return self._select(listed_names(arms)), []
        names = [str(arm.name) for arm in offer.arms]
        refuse_repeats(names)
        known = self.arms.get
        return offer, [
            arm for name, arm in zip(names, offer.arms, strict=True) if known(name) is not arm
        ]

    def read_new(self, arms: Any) -> list[Arm]:
        """The arms to `add` for a user's `arms`. A bare name leaves a known arm as it is."""
        if isinstance(arms, Mapping | Offer) or is_table(arms):
            return self.read(arms)[1]
        names = listed_names(arms)
        refuse_repeats(list(map(str, names)))
        new = [name for name in names if str(name) not in self.arms]
        return [self.removed.get(str(name)) or Arm.of(name, []) for name in new]

    def add(self, arms: Iterable[Arm]) -> None:
        for arm in arms:
            if self.arms.get(name := str(arm.name)) != arm:
                self._all = None
            self.arms[name] = arm
            self.removed.pop(name, None)

    def remove(self, names: Any) -> None:
        for name in dict.fromkeys(str(self._known(name).name) for name in listed_names(names)):
            self.removed[name], self._all = self.arms.pop(name), None
            self._given.pop(name, None)
        while len(self.removed) > REMEMBERED:
            self.removed.popitem(last=False)

    def all(self) -> Offer:
        if self._all is None:
            self._all, self._places = Offer.join(list(self.arms.values())), {}
        return self._all

    def find(self, name: Any) -> Arm:
        """An arm that is in the catalogue, or was recently removed."""
        return self.removed.get(str(name := arm_name(name))) or self._known(name)

    def show(self, user: bytes, arm: Arm) -> None:
        """Note that this arm was chosen for the user with these hashed features."""
        if arm.features:
            self.shown[zlib.crc32(user), str(arm.name)] = arm
            if len(self.shown) > REMEMBERED:
                self.shown.popitem(last=False)

    def as_shown(self, user: bytes, name: Any) -> Arm:
        """An arm as it was when it was last chosen for this user, or else as it is now."""
        return self.shown.get((zlib.crc32(user), str(name))) or self.find(name)

    def completed(self, arm: Arm) -> Arm:
        """An arm of a log, with this catalogue's features for the columns that the log lacks."""
        known = self.arms.get(name := str(arm.name)) or self.removed.get(name)
        if known is None:
            return arm
        columns = {column_of(feature) for feature, _ in arm.features}
        more = [pair for pair in known.features if column_of(pair[0]) not in columns]
        return Arm.of(known.name, arm.features + more)

    def read_one(self, name: Any, features: Any) -> Arm:
        """An arm with these features. It is not added."""
        given = self._given.get(key := str(name))
        try:
            if given is not None and given[0] == features:
                return given[1]
        except (ValueError, TypeError):  # arrays do not compare as one truth value
            pass
        if features is None and key in self.arms:
            return self.arms[key]
        arm = Arm.of(name, flatten_row(features))
        if len(self._given) > 2 * len(self.arms) + REMEMBERED:
            self._given.clear()
        if features is not None:
            self._given[key] = _frozen(features), arm
        return arm

    def _unchanged(self, arms: dict[Any, Any]) -> tuple[Arm, ...] | None:
        """These arms, if all are here and were last given with just these features."""
        try:
            given, found = zip(*map(self._given.__getitem__, arms), strict=True)
            is_same = given == tuple(arms.values())
        except (KeyError, ValueError, TypeError):
            return None
        is_here = all(map(operator.is_, map(self.arms.get, arms), found))
        return found if is_same and is_here else None

    def _known(self, name: Name) -> Arm:
        if (arm := self.arms.get(str(name))) is None:
            if str(name) in self.removed:
                raise ValueError(f"the arm {name!r} was removed; add it again with add_arms")
            if len(self.arms) <= 30:
                raise unknown("arm", name, self.arms)
            raise ValueError(f"unknown arm {name!r}; add it first with add_arms")
        return arm

    def _select(self, names: list[Name]) -> Offer:
        arms = list(map(self._known, names))
        refuse_repeats(keys := list(map(str, names)))
        if self._all is None and len(arms) < len(self.arms) / 4:  # encoding all would cost more
            return Offer.join(arms)
        whole = self.all()
        self._places = self._places or {name: place for place, name in enumerate(self.arms)}
        return whole[np.fromiter(map(self._places.__getitem__, keys), np.int64)]


def refuse_repeats(names: list[str], verb: str = "given") -> None:
    if len(set(names)) < len(names):
        [(again, _)] = Counter(names).most_common(1)
        raise ValueError(f"the arm {again!r} is {verb} twice")


def _frozen(value: Any) -> Any:
    """A copy that is equal to `value` only while that holds the same plain data."""
    if type(value) in _SCALARS or isinstance(value, np.generic):
        return value
    if type(value) is dict:
        return {key: _frozen(item) for key, item in value.items()}
    return type(value)(map(_frozen, value)) if type(value) in (list, tuple) else object()
