"""Keeping the served model up to date.

One server, the learner, ends the waits and writes the checkpoints. That fixes what is learned, and
in which order. The others follow by applying the same updates, as a database's replicas do, which
costs the same however large the model is.
"""

import functools
import math
import time
from collections.abc import Mapping
from typing import Any, Literal

from cbgym.bandit.bandit import Bandit
from cbgym.logs.database.menus import Menus
from cbgym.service.catalogue import Items, change_catalogue
from cbgym.service.checkpoints import SMALL, Saved, add_checkpoint, add_version, is_due
from cbgym.service.clock import Clock
from cbgym.service.errors import Conflict, StorageError
from cbgym.service.joining import close_due
from cbgym.service.models import Model, compress, find_checkpoint, to_bytes
from cbgym.service.stores import Store

SLICE = 500  # the most decisions that are learned while callers wait


class Learner:
    """The model learns only what has been committed as final, so a crash cannot put it ahead.

    Attributes:
        due: As far as this process knows, no decision's wait ends before this.
        erasures: How many erasures the model reflects.
    """

    def __init__(
        self, store: Store, menus: Menus, clock: Clock, every: int | None, given: Mapping[str, Any]
    ) -> None:
        self._store, self._menus, self._clock, self.given = store, menus, clock, given
        self._checkpoint_every, self.due = every, -math.inf
        self._size = 0  # of the model, when it was last compressed
        with store.writing():
            if not store.facts["version"]:
                first = Model(Bandit(seed=0), None, learning=True)
                packed = compress(to_bytes(first.agent))
                add_version(store, first, packed, "the default agent", clock.wall())
        self._load()

    def current(self) -> Model:
        """The model, for a caller that holds the store."""
        if self.model.is_interrupted:
            self._load()
        return self.model

    def join(self, now: float | None = None) -> None:
        """End the waits that are over and learn from them, letting other calls in between."""
        if now is None:
            with self._store.writing():
                now = self._clock.read()[1]
        while not self.join_slice(now):
            time.sleep(0.001)

    def join_slice(self, now: float) -> bool:
        """Do a part of `join`. Returns whether that was all."""
        with self._store.writing():
            joined = self._store.facts["joined"]
            self.due = close_due(self._store, now, SLICE)
            if self._store.facts["joined"] > joined:
                self._store.notify()
        return self._learn_slice() and self.due > now

    def follow(self) -> None:
        """Catch up with the versions, erasures and final decisions that the database has."""
        facts, model = self._store.facts, self.model
        has_gap = model.learning and model.joined < facts["last_pruned"]
        if facts["version"] != model.version or facts["erasures"] != self.erasures or has_gap:
            self._load()
        while not self._learn_slice():
            time.sleep(0.001)

    def save(self, when: Literal["due", "closing", "always"] = "due") -> None:
        """Write a checkpoint of what has been learned since the last one."""
        store, every = self._store, self._checkpoint_every
        with store.locked():
            model, erasures = self.current(), self.erasures
            if not model.learning or (new := model.joined - store.facts["saved_joined"]) <= 0:
                return
            due = functools.partial(is_due, store.facts, new, every=every, now=self._clock.wall())
            if when == "due" and not due(self._size):
                return
            state, saved = (model.version, model.joined, model.updates), to_bytes(model.agent)
        self._size = len(packed := compress(saved))
        is_wanted = when == "always" or (when == "closing" and (every or self._size <= SMALL))
        if is_wanted or due(self._size):
            with store.writing():
                if store.facts["erasures"] == erasures:  # or it would bring back what was erased
                    add_checkpoint(store, Saved(*state, packed), self._clock.wall())

    def replace(
        self, model: Model, origin: str, catalogue: Items | None = None, erasures: int | None = None
    ) -> int:
        """Make a model the next version. It learns from the decisions that are joined from now.

        For a model that came from this database, `erasures` is their count when it was read.
        """
        store = self._store
        model.bandit.check_reward(store.facts["default_reward"])
        model.bandit.warm()
        packed = compress(to_bytes(model.agent))
        with store.locked():
            self.save("always")
            with store.writing():
                if erasures not in (None, store.facts["erasures"]):
                    raise Conflict("that model may hold what was erased just now; try again")
                model.joined = store.facts["joined"]
                add_version(store, model, packed, origin, self._clock.wall())
                if catalogue:
                    change_catalogue(store, catalogue, None)
            self.model, self._size = model, len(packed)
        return model.version

    def _learn_slice(self) -> bool:
        """Returns whether the model has been through all final decisions."""
        with self._store.locked() as db:
            model, joined = self.current(), self._store.facts["joined"]
            if model.joined < joined:
                model.catch_up(db, self._menus, min(joined, model.joined + SLICE))
            return bool(model.joined >= joined)

    def _load(self) -> None:
        """Take the latest checkpoint and the log after it. The old model serves meanwhile."""
        store = self._store
        with store.locked() as db:
            erasures, row = store.facts["erasures"], find_checkpoint(db, "TRUE")
        if row is None:
            raise StorageError(f"{store.name} is damaged: it holds no model")
        model = Model.load(row, self.given)
        while True:
            with store.locked() as db:
                model.catch_up(db, self._menus, min(store.facts["joined"], model.joined + SLICE))
                if model.joined >= store.facts["joined"]:
                    self.model, self.erasures = model, erasures
                    return
            time.sleep(0.001)
