"""Lists in a log. A list has a row for each slot, and `slots` counts those rows from 0."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from cbgym.base.arrays import Ints
from cbgym.features.rows import Rows, is_table, spans, to_pandas
from cbgym.logs.errors import LogError, require
from cbgym.logs.offers import Offers

MAX_SLOTS = 1_000


def slots_of(lists: Any, n: int) -> Ints:
    """Each row's place in its list, given the name or number of each row's list."""
    if np.shape(lists) != (n,):
        raise LogError(f"lists has shape {np.shape(lists)}, but the log needs {(n,)}")
    codes, names = pd.factorize(pd.Series(lists))[0], np.asarray(lists)
    require(codes >= 0, names, "the list is {}, where a name or number is needed")
    steps = np.diff(codes, prepend=-1)
    require(steps >= 0, names, "the rows of the list {!r} must follow each other")
    slots = np.arange(n) - np.flatnonzero(steps)[codes]
    require(slots < MAX_SLOTS, names, f"the list {{!r}} has over {MAX_SLOTS:,} slots")
    return np.asarray(slots, np.int64)


def for_each_slot(values: Any, shape: tuple[int, ...]) -> Any:
    """An array or table with a row for each of n lists, with each row repeated for its k slots."""
    n, k = shape
    if values is None:
        return None
    rows = np.arange(n).repeat(k)
    if isinstance(values, Offers):
        return values[rows]
    if len(values) != n:
        raise LogError(f"there are {n:,} lists, and {len(values):,} contexts, masks or counts")
    if is_table(values):
        return to_pandas(values).iloc[rows]
    return values.take(rows) if isinstance(values, Rows) else np.asarray(values)[rows]


def flattened(name: str, values: Any, shape: tuple[int, ...]) -> Any:
    """Values for each slot of each list, or for each slot of all lists, as one column."""
    if values is None or np.ndim(values) == 0:
        return values
    if np.shape(values) not in (shape, shape[1:]):
        raise LogError(f"{name} has shape {np.shape(values)}, but the lists need {shape}")
    return np.broadcast_to(values, shape).flatten()


def check_lists(slots: Ints, actions: Ints, arms: list[Any], positions: Ints) -> None:
    """Refuse an arm that is twice in a list, and slots that are out of order."""
    names = np.array(arms, object)[actions]
    pairs = np.cumsum(slots == 0) * (actions.max() + 1) + actions
    require(~pd.Index(pairs).duplicated(), names, "the arm {!r} is twice in one list")
    is_later = (slots == 0) | (np.diff(positions, prepend=0) > 0)
    require(is_later, positions, "a list has a position twice, or its positions do not rise")


def with_placed_arms(offers: Offers, slots: Ints, actions: Ints) -> Offers:
    """The arms that each slot allows, where a table lists only those left for it."""
    later = np.flatnonzero(slots)
    if not len(later) or (offers[later].rows_of(actions[later - 1]) >= 0).any():
        return offers
    changes = offers[later - 1].by_round().astype(bool) != offers[later].by_round().astype(bool)
    if changes.nnz > len(later):
        return offers
    return replace(offers, menus=offers.menus[np.arange(len(slots)) - slots])


def whole_lists(slots: Ints, index: Any) -> Ints:
    """The rows that an index selects. A slice takes the lists whose first slot is in it."""
    rows = np.arange(len(slots))[index]
    starts = np.flatnonzero(slots == 0)
    firsts = rows[slots[rows] == 0]
    sizes = np.diff(starts, append=len(slots))[np.searchsorted(starts, firsts)]
    whole = spans(firsts, firsts + sizes)[1]
    if not isinstance(index, slice) and not np.array_equal(whole, rows):
        raise LogError(
            "a slot's propensity is given the slots before it, so only whole lists can be "
            "selected, such as log[log.lists < 100]"
        )
    return whole
