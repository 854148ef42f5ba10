"""Rows of named features, held sparsely: memory follows the features that are present."""

import itertools
from array import array
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import pandas as pd
import pyarrow as pa
from numpy.typing import ArrayLike, NDArray
from pandas.api.types import is_bool_dtype, is_datetime64_any_dtype, is_numeric_dtype

from cbgym.base.arrays import Floats, Ints
from cbgym.features.named import LARGEST, Features, flatten, flatten_row
from cbgym.features.tables.messages import TOO_LARGE, TableError, cell_error
from cbgym.features.tables.text import is_text

BLOCK_ROWS = 8192  # few enough to stay in the processor's cache while each column is written


@dataclass(frozen=True, eq=False)
class Rows:
    """A sparse table. Row i has the features `names[ids[j]]` for `starts[i] <= j < starts[i + 1]`.

    Names are those of `flatten`: `plan=pro` with the value 1 is a category, and `age` a number.

    >>> rows = Rows.of(pd.DataFrame({"plan": ["pro", None], "age": [31, 45]}))
    >>> list(rows)
    [[('age', 31.0), ('plan=pro', 1.0)], [('age', 45.0)]]
    """

    names: Sequence[str]
    starts: Ints
    ids: NDArray[np.int32]
    values: Floats

    @classmethod
    def of(cls, source: Any) -> "Rows":
        """The rows of a pandas, Polars or Arrow table, or of a sequence of dicts."""
        if isinstance(source, Rows):
            return source
        if is_table(source):
            return _from_table(to_pandas(source))
        return cls.from_pairs(sorted(flatten_row(row)) for row in source)

    @classmethod
    def from_pairs(cls, rows: Iterable[Iterable[tuple[str, float]]]) -> "Rows":
        """Rows that are already flat."""
        builder = RowsBuilder()
        for features in rows:
            builder.add(features)
        return builder.build()

    @classmethod
    def empty(cls, n: int) -> Self:
        """n rows with no features."""
        return cls([], np.zeros(n + 1, np.int64), np.empty(0, np.int32), np.empty(0))

    def __len__(self) -> int:
        return len(self.starts) - 1

    def row(self, i: int) -> Features:
        """The features of one row."""
        part = slice(self.starts[i], self.starts[i + 1])
        names = map(self.names.__getitem__, self.ids[part].tolist())
        return list(zip(names, self.values[part].tolist(), strict=True))

    def __iter__(self) -> Iterator[Features]:
        for first in range(0, len(self), BLOCK_ROWS):
            part = self.take(slice(first, first + BLOCK_ROWS))
            names = map(self.names.__getitem__, part.ids.tolist())
            pairs = list(zip(names, part.values.tolist(), strict=True))
            yield from (pairs[start:end] for start, end in itertools.pairwise(part.starts.tolist()))

    def padded(self, n: int) -> "Rows":
        """These rows, and then `n` empty ones."""
        return Rows(self.names, np.pad(self.starts, (0, n), "edge"), self.ids, self.values)

    def take(self, rows: slice | ArrayLike) -> "Rows":
        """Some rows, chosen by a slice, row numbers or a mask. They share `names` with these."""
        index: Any = rows if isinstance(rows, slice) else np.asarray(rows)
        if isinstance(index, slice) and len(span := range(len(self))[index]) and span.step == 1:
            starts = self.starts[span.start : span.stop + 1]
            part = slice(starts[0], starts[-1])
            return Rows(self.names, starts - starts[0], self.ids[part], self.values[part])
        starts, places = spans(self.starts[:-1][index], self.starts[1:][index])
        return Rows(self.names, starts, self.ids[places], self.values[places])


class RowsBuilder:
    """Gathers `Rows` one row at a time."""

    def __init__(self) -> None:
        self._names: dict[str, int] = {}
        self._starts, self._ids, self._values = array("q", [0]), array("i"), array("d")

    def __len__(self) -> int:
        return len(self._starts) - 1

    def add(self, features: Iterable[tuple[str, float]]) -> None:
        names = self._names
        for name, value in features:
            self._ids.append(names.setdefault(name, len(names)))
            self._values.append(value)
        self._starts.append(len(self._values))

    def build(self) -> Rows:
        starts, ids, values = map(np.array, (self._starts, self._ids, self._values))
        return Rows(list(self._names), starts, ids, values)


def spans(firsts: Ints, ends: Ints) -> tuple[Ints, Ints]:
    """The ranges from each first to its end, joined: where each one starts, and all the numbers.

    >>> spans(np.array([5, 0]), np.array([7, 1]))
    (array([0, 2, 3]), array([5, 6, 0]))
    """
    sizes = ends - firsts
    starts = np.concatenate([[0], sizes.cumsum()])
    return starts, np.arange(starts[-1]) + np.repeat(firsts - starts[:-1], sizes)


def is_table(source: Any) -> bool:
    """Whether this is a DataFrame of pandas or Polars, or an Arrow table."""
    return isinstance(source, pd.DataFrame) or (
        hasattr(source, "columns") and hasattr(source, "__arrow_c_stream__")
    )


def to_pandas(table: Any) -> pd.DataFrame:
    """Any table for which `is_table` holds, as a pandas DataFrame."""
    return table if isinstance(table, pd.DataFrame) else pd.DataFrame(pa.table(table).to_pandas())


def _from_table(table: pd.DataFrame) -> Rows:
    """The same as `flatten` on each row, with the work done once for each distinct cell."""
    table = table.rename(columns=str)
    if table.columns.has_duplicates:
        raise TableError(f"two columns are named {table.columns[table.columns.duplicated()][0]!r}")
    parts = [_from_column(table[name]) for name in sorted(table.columns) if name[:1] != "_"]
    names = [name for part in parts for name in part.names]
    first_ids = np.cumsum([0, *(len(part.names) for part in parts)]).tolist()
    if all(len(part.ids) == len(table) and _has_no_gap(part) for part in parts):
        return _side_by_side(names, parts, first_ids, len(table))
    starts = sum((part.starts for part in parts), np.zeros(len(table) + 1, np.int64))
    ids, values, free = np.empty(starts[-1], np.int32), np.empty(starts[-1]), starts[:-1]
    for part, first_id in zip(parts, first_ids, strict=False):
        ends = free + np.diff(part.starts)
        places, free = spans(free, ends)[1], ends
        ids[places], values[places] = part.ids + first_id, part.values
    return Rows(names, starts, ids, values)


def _side_by_side(names: list[str], parts: list[Rows], first_ids: list[int], n: int) -> Rows:
    """Columns that each give exactly one feature a row."""
    ids, values = np.empty((n, len(parts)), np.int32), np.empty((n, len(parts)))
    for start in range(0, n, BLOCK_ROWS):
        block = slice(start, start + BLOCK_ROWS)
        for i, part in enumerate(parts):
            ids[block, i], values[block, i] = part.ids[block] + first_ids[i], part.values[block]
    return Rows(names, np.arange(n + 1) * len(parts), ids.ravel(), values.ravel())


def _has_no_gap(rows: Rows) -> bool:
    return bool((rows.starts[1:] > rows.starts[:-1]).all())


def _from_column(column: pd.Series) -> Rows:
    name = str(column.name)
    if is_numeric_dtype(column) and not is_bool_dtype(column):
        values = column.to_numpy(np.float64, na_value=np.nan)
        if (huge := abs(values) >= LARGEST).any():
            raise cell_error(column, huge, TOO_LARGE)
        present = ~np.isnan(values)
        return _single([name], present, np.zeros(len(values), np.int32), values)
    if is_datetime64_any_dtype(column):
        column = pd.Series(pd.to_datetime(column, utc=True)).dt.floor("h")
    try:
        codes, cells = pd.factorize(column)
    except (TypeError, NotImplementedError):  # the cells are lists or dicts
        return Rows.from_pairs(flatten({name: cell}) for cell in column)
    if isinstance(cells, pd.CategoricalIndex):
        cells = cells.astype(cells.categories.dtype)
    if is_text(cells):
        names = [f"{name}={cell}" for cell in cells.tolist()]
        return _single(names, codes >= 0, codes.astype(np.int32), np.broadcast_to(1.0, len(codes)))
    return Rows.from_pairs(flatten({name: cell}) for cell in [*cells, None]).take(codes)


def _single(names: list[str], present: Any, ids: NDArray[np.int32], values: Floats) -> Rows:
    """Rows of one feature each, or of none where it is not `present`."""
    if present.all():
        return Rows(names, np.arange(len(ids) + 1), ids, values)
    return Rows(names, np.concatenate([[0], present.cumsum()]), ids[present], values[present])
