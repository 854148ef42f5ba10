"""Hashed features as the dense contexts that an ordinary agent takes."""

import functools
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
import pandas as pd

from cbgym.base.arrays import Floats, Ints
from cbgym.engine.binding import Binding
from cbgym.engine.state import compiled, state
from cbgym.features.encodings import LIMIT
from cbgym.features.hashed import (
    ID,
    NUMBER,
    Entries,
    Hashed,
    hash_row,
    hash_rows,
    join_rows,
    unpack_entries,
)
from cbgym.features.rows import Rows

Key = tuple[int, float]  # a feature's key and, for an id, its value
_NO_ID = -1.0


def keys_in(hashed: bytes) -> Iterator[tuple[Key, bool, float]]:
    """Each feature's key, whether it is a number, and its value."""
    for key, _, kind, value in unpack_entries(hashed):
        yield ((key, value), False, 1.0) if kind == ID else ((key, _NO_ID), kind == NUMBER, value)


def hashed_block(users: Rows) -> Hashed:
    """Some rows of a table. Only the names that they use are hashed."""
    ids, used = pd.factorize(users.ids)
    names = [users.names[i] for i in used.tolist()]
    hashed = join_rows([hash_row([(name, 1.0)]) for name in names])
    return hash_rows(Rows(names, users.starts, ids.astype(np.int32), users.values), hashed)


class Inputs(dict[Key, tuple[int, float, float]]):
    """Each feature's place in the context, its centre and its spread. It must not be changed."""

    def contexts(self, users: Hashed, width: int) -> Floats:
        """A row for each user. Features that have no place are left out."""
        self._fill(*users, contexts := np.zeros((len(users.starts) - 1, width)))
        return contexts

    @functools.cached_property
    def _fill(self) -> Callable[[Ints, Entries, Floats], None]:
        rows = np.array(sorted(key + value for key, value in self.items()), float).reshape(-1, 5)
        examples = *join_rows([]), rows
        return Binding(_Table(*map(np.array, rows.T))).bind(_fill, *examples)

    def __reduce__(self) -> tuple[Any, ...]:
        return Inputs, (dict(self),)


@state
class _Table:
    """`Inputs` as columns, in the order of the keys."""

    keys: Floats
    ids: Floats
    places: Floats
    centres: Floats
    spreads: Floats


@compiled
def _fill(table: _Table, starts: Ints, entries: Entries, contexts: Floats) -> None:
    for user in range(len(contexts)):
        for j in range(starts[user], starts[user + 1]):
            key, value, is_id = entries[j]["key"], entries[j]["value"], entries[j]["kind"] == ID
            at = np.searchsorted(table.keys, key)
            while at < len(table.keys) and table.keys[at] == key:
                if table.ids[at] == (value if is_id else _NO_ID):
                    x = ((1.0 if is_id else value) - table.centres[at]) / table.spreads[at]
                    contexts[user, int(table.places[at])] = min(max(x, -LIMIT), LIMIT)
                at += 1
