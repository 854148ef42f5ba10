"""The features of a log's arms: from a table of items, or from columns that depend on the arm."""

import os
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from cbgym.bandit.offer import NAME_COLUMNS, split_names
from cbgym.base.arrays import Ints
from cbgym.features import TableError, encode_labels, match_column, read_table
from cbgym.features.rows import Rows, is_table, to_pandas
from cbgym.features.tables.unpacking import reading
from cbgym.logs.arms import Arm, places_among
from cbgym.logs.errors import LogError
from cbgym.logs.offers import are_surely_played

_CHANCE = 10  # -ln of the chance that an ordinary column agrees so well with the arms


def read_items(source: Any, action: str | None = None) -> pd.DataFrame:
    """A table of arms' features, indexed by arm.

    Args:
        source: A dict from each arm to its features, a DataFrame or a file. A table names its arms
            in the index, or in a column called as the log's column of arms or by a usual name.
        action: The log's column of arms.
    """
    if isinstance(source, Mapping):
        if not all(isinstance(row, Mapping) for row in source.values()):
            raise LogError("arm_features must give a dict of features for each arm")
        return pd.DataFrame(list(source.values()), pd.Index(list(source), name="arm"))
    keys = [] if action is None else [action]
    if is_table(source):
        return _indexed(to_pandas(source), keys)
    if not isinstance(source, str | os.PathLike):
        raise LogError(f"arm_features must be a table or a dict, not {type(source).__name__}")
    with reading(path := Path(source).expanduser()):
        table = read_table(path, text=[*keys, *NAME_COLUMNS])
        if (key := match_column(table, [*keys, *NAME_COLUMNS])) is None:
            raise TableError(f"it needs a column of arms, called {[*keys, 'arm'][0]!r}")
        encode_labels(table[key])  # while errors can still name the file and its rows
        Rows.of(table.drop(columns=key))
        return _indexed(table, [key])


def _indexed(table: pd.DataFrame, keys: list[str]) -> pd.DataFrame:
    table = table.drop(columns=[name for name in table if str(name).startswith("Unnamed: ")])
    if table.index.name is None and (key := match_column(table, keys)) is not None:
        table = table.set_index(key)
    try:
        labels, table = split_names(table)
    except ValueError as error:
        raise LogError(f"in arm_features, {error}") from None
    codes, names = encode_labels(pd.Series(labels))
    index = pd.Index(names, name="arm")[codes]
    if index.has_duplicates:
        raise TableError(
            f"the arm {index[index.duplicated()].tolist()[0]!r} has two rows of features"
        )
    return table.set_axis(index)


def with_catalogue(played: list[Any], items: pd.DataFrame, n: int, notes: list[str]) -> list[Any]:
    """The arms played in n rounds, and the other items if the log may lack them by chance."""
    others = items.index[places_among(played, items.index) < 0].tolist()
    if len(others) == len(items):
        return played  # no name matches, and `rows_for_arms` will raise the error for that
    if others and are_surely_played(n / (n_arms := len(played) + len(others)), n_arms):
        notes.append(
            f"{len(others):,} items, such as {others[0]!r}, were never played, so they are not "
            "among the log's arms"
        )
        return played
    return [*played, *others]


def rows_for_arms(source: Any, arms: Sequence[Arm], notes: list[str]) -> Rows:
    """A row of features for each arm. An arm that the source lacks has none."""
    if source is None:
        return Rows.empty(len(arms))
    items = read_items(source)
    names, rows = items.index.tolist(), Rows.of(items)
    places = places_among(names, arms)
    _check_known(places >= 0, names, arms, notes)
    return rows.padded(1).take(places)  # a place of -1 gets the empty row


def _check_known(known: Any, names: Sequence[Arm], arms: Sequence[Arm], notes: list[str]) -> None:
    """Note the arms that `arm_features` lacks, and refuse it if it has none of them."""
    if not known.any():
        raise LogError(
            f"arm_features describes the arms {list(names[:3])}, ..., and the log's are "
            f"{list(arms[:3])}, ...; index it by arm"
        )
    if not known.all():
        notes.append(
            f"{np.count_nonzero(~known):,} arms, such as {arms[known.argmin()]!r}, are not in "
            "arm_features, and are known by name alone"
        )


def follows_arm(column: pd.Series, actions: Ints, example: Ints) -> bool:
    """Whether a column depends only on the arm played, as an item's price does.

    Args:
        example: One round in which each arm was played.
    """
    for rounds in (slice(2000), slice(None)):  # most columns fail on the first few rounds
        mine, theirs = column.iloc[rounds], column.iloc[example[actions[rounds]]]
        codes = pd.factorize(pd.concat([mine, theirs], ignore_index=True))[0] + 1
        if (codes[: len(mine)] != codes[len(mine) :]).any():
            return False
    shares = np.bincount(codes) / len(codes)
    repeats = np.count_nonzero(example[actions] != np.arange(len(actions)))
    return bool(-repeats * np.log(shares @ shares) > _CHANCE)
