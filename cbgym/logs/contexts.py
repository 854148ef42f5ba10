"""A log's features in the three forms that policies read. Each is made when first needed."""

import functools
import re
from typing import Any

import numpy as np
import pandas as pd
from pandas.api.types import is_numeric_dtype
from scipy.sparse import csr_array, hstack

from cbgym.base.arrays import Ints, Singles
from cbgym.features import Encoder
from cbgym.features.encoder import MAX_CELLS, natural_order
from cbgym.features.encodings import LIMIT, Number
from cbgym.features.rows import Rows, is_table, to_pandas
from cbgym.features.tables.columns import name_key
from cbgym.logs.arms import Arm
from cbgym.logs.columns import POSITION
from cbgym.logs.errors import LogError, floats, require
from cbgym.logs.offers import Offers
from cbgym.logs.tallies import Hashes
from cbgym.logs.training_rounds import hash_contexts

MAX_COLUMNS = 1_000  # of a table made from sparse features
_UNNAMED = re.compile(r"(U\.)?context_\d+")  # the entries of an array, as a file names them


class Contexts:
    """The features of all rounds, shared by a log and its parts.

    Args:
        given: An array, a table, sparse `Rows`, or None for no context.
        rewarded_arms: Each round's arm if its reward was above average, or else -1.
        encoder: What turns named features into numbers; by default it is fitted to them.
        arms: The offers, the arms' features and the arms' names. An agent on arrays has no other
            way to see an arm feature that changes, so those join a table made from `Rows`.
    """

    def __init__(
        self,
        given: Any,
        rewarded_arms: Ints,
        encoder: Encoder | None,
        arms: tuple[Offers, Rows, list[Arm]],
    ) -> None:
        self._encoder, self._arms, self._rewarded_arms = encoder, arms, rewarded_arms
        n = len(rewarded_arms)
        if isinstance(given, Rows) and given.names and all(map(_UNNAMED.fullmatch, given.names)):
            given = _dense(_matrix(given), list(given.names), None)
        if is_table(given):
            given = to_pandas(given).rename(columns=str)
            is_array = all(map(_UNNAMED.fullmatch, given.columns))
            if encoder is None and is_array and all(map(is_numeric_dtype, given.dtypes)):
                given = given.to_numpy(np.float32, na_value=np.nan)
        self.given: Any = given if isinstance(given, pd.DataFrame | Rows) else _array(given, n)
        if len(self.given) != n:
            raise LogError(f"contexts has {len(self.given)} rows, but the log needs {n}")

    @property
    def are_absent(self) -> bool:
        """Whether there is no context at all."""
        return not (self.table.size if isinstance(self.given, Rows) else self.given.size)  # type: ignore[union-attr]

    @functools.cached_property
    def table(self) -> pd.DataFrame | None:
        """The named features as a table, or None for an array."""
        return self._table(self._encoder)

    @functools.cached_property
    def encoder(self) -> Encoder | None:
        """Small numbers are left as they are, for policies that were written for them."""
        if self._encoder is not None or (table := self.table) is None:
            return self._encoder
        if not len(table.columns):
            return None
        if all(
            is_numeric_dtype(column) and column.abs().le(LIMIT).all(skipna=False) is np.True_
            for _, column in table.items()
        ):
            return Encoder([Number(name, 0.0, 1.0, False) for name in table.columns])
        return Encoder.fit(table, self._rewarded_arms)

    @functools.cached_property
    def array(self) -> Singles:
        """The (n, d) numbers that an `Agent` reads. With no features, each is a single 1."""
        array = self.given if isinstance(self.given, np.ndarray) else np.empty(0, np.float32)
        if self.table is not None and self.encoder is not None:
            array = self.encoder.transform(self.table)
        return array if array.size else np.ones((len(self.given), 1), np.float32)

    @functools.cached_property
    def hashes(self) -> Hashes:
        """A number for each round, which is the same in whatever format its features were read."""
        is_array = isinstance(self.given, np.ndarray)
        return hash_contexts(self.given if is_array else self.named(slice(None), False))

    def encoded_by(self, encoder: Encoder, rounds: Any) -> Singles:
        """Some rounds' named features, through another encoder."""
        return encoder.transform(self._table(encoder, rounds))  # type: ignore[arg-type]

    def named(self, rounds: Any, with_position: bool) -> Rows:
        """Some rounds' features, raw and sparse."""
        if isinstance(self.given, Rows):
            return self.given.take(rounds)
        table = self.columns(rounds)
        position = [name for name in table.columns if name_key(name) == POSITION]
        return Rows.of(table if with_position else table.drop(columns=position))

    def columns(self, rounds: Any) -> pd.DataFrame:
        """Some rounds' features as a table, in which an array's entries get names."""
        if self.table is None:
            return pd.DataFrame(self.given[rounds]).add_prefix("context_")
        return pd.DataFrame(self.table.iloc[rounds])

    def _table(self, encoder: Encoder | None, rounds: Any = slice(None)) -> pd.DataFrame | None:
        if not isinstance(self.given, Rows):
            return self.given.iloc[rounds] if isinstance(self.given, pd.DataFrame) else None
        offers, arm_rows, arms = self._arms
        by_menu, names = _changing_features(offers, arm_rows, arms)
        blocks = _matrix(self.given.take(rounds)), by_menu[offers.menus[rounds]]
        return _dense(hstack(blocks), [*self.given.names, *names], encoder)


def _array(contexts: Any, n: int) -> Singles:
    if contexts is None:
        return np.empty((n, 0), np.float32)
    array = floats("contexts", getattr(contexts, "toarray", lambda: contexts)(), np.float32)
    if array.ndim == 1:
        array = array[:, None]
    if array.ndim != 2 or len(array) != n:
        raise LogError(f"contexts has shape {array.shape}, but the log needs ({n}, features)")
    require(np.isfinite(array), array, "the context holds {}, where a finite number is needed")
    return array


def _matrix(rows: Rows) -> Any:
    matrix = csr_array(
        (rows.values, rows.ids, rows.starts), (len(rows), len(rows.names)), copy=True
    )
    matrix.sum_duplicates()
    return matrix


def _changing_features(offers: Offers, arm_rows: Rows, arms: list[Arm]) -> tuple[Any, list[str]]:
    """Each menu's arm features. Constant ones are left out, since the arm implies them."""
    table, n_menus = offers.table.tocoo(), offers.table.shape[0]
    if len(arm_rows) == len(arms):
        return csr_array((n_menus, 0)), []
    entries, width = _matrix(arm_rows)[table.data - 1].tocoo(), max(1, len(arm_rows.names))
    pairs = table.col[entries.row].astype(np.int64) * width + entries.col
    keys, places = np.unique(pairs, return_inverse=True)
    sample = np.zeros(len(keys))
    sample[places] = entries.data
    same = np.bincount(places, entries.data == sample[places], len(keys))
    changing = same < np.bincount(table.col, minlength=len(arms))[keys // width]
    by_menu = csr_array((entries.data, (table.row[entries.row], places)), (n_menus, len(keys)))
    names = [f"arm {arms[key // width]}: {arm_rows.names[key % width]}" for key in keys[changing]]
    return by_menu[:, changing], names


def _dense(matrix: Any, names: list[str], encoder: Encoder | None) -> pd.DataFrame:
    """The features as columns: those that `encoder` knows, or else the most frequent."""
    matrix, n = matrix.tocsc(), matrix.shape[0]
    places = {name: place for place, name in enumerate(names)}
    if encoder is not None:
        names = encoder.columns
    elif len(names) > MAX_COLUMNS and not all(map(_UNNAMED.fullmatch, names)):
        uses = np.diff(matrix.indptr)
        order = np.argsort(-uses, kind="stable")[:MAX_COLUMNS]
        names = [names[place] for place in order if uses[place] > max(1, n // 1000)]
    if 2 * n * len(names) > MAX_CELLS:
        raise LogError(
            f"{n:,} rounds of {len(names):,} features are too many for a dense table; "
            "use a cbgym.Bandit, which reads them sparsely"
        )
    names = sorted(set(names), key=natural_order)
    matrix.resize(n, matrix.shape[1] + 1)  # a column of zeros, for features that never occur
    dense = matrix[:, [places.get(name, -1) for name in names]].toarray(order="F")
    return pd.DataFrame(dense, columns=names, copy=False)
