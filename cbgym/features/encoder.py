"""`Encoder`: from named columns to a flat array of features."""

import re
from collections.abc import Hashable, Mapping, Sequence
from dataclasses import asdict
from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray
from pandas.api.types import is_datetime64_any_dtype, is_numeric_dtype

from cbgym.base.arrays import Ints, Singles
from cbgym.features.encodings import CODE_NAME, Category, Date, Number
from cbgym.features.packed import Packed
from cbgym.features.rows import BLOCK_ROWS
from cbgym.features.tables.columns import find_column, name_key
from cbgym.features.tables.kinds import interpret
from cbgym.features.tables.messages import TableError

FORMAT_VERSION = 1
MAX_CELLS = 1 << 31
_KINDS = {"Number": Number, "Date": Date, "Category": Category}


class Encoder:
    """Turns rows into float32 contexts, each value within ±10.

    Numbers are standardised, categories are one-hot, and dates give a trend and cycles. Constant
    columns, ids of rows and free text give nothing. Numbers and dates come first, then
    categories, each by name, so the order of columns or keys never matters.

    >>> encoder = Encoder.fit(pd.DataFrame({"plan": ["free", "pro"], "age": [20, 40]}))
    >>> encoder.names
    ['age', 'plan=free', 'plan=pro']
    >>> encoder.transform({"age": 50, "plan": "pro"})
    array([2., 0., 1.], dtype=float32)

    Attributes:
        columns: The columns that give features.
        names: The name of each feature.
    """

    def __init__(self, parts: Sequence[Number | Category]) -> None:
        self._numbers = [part for part in parts if isinstance(part, Number)]
        self._categories = [part for part in parts if isinstance(part, Category)]
        self._parts: list[Number | Category] = [*self._numbers, *self._categories]
        self._edges = np.cumsum([0, *(len(part.names) for part in self._parts)])
        self.columns = [part.column for part in self._parts]
        self.names = [name for part in self._parts for name in part.names]

    @classmethod
    def fit(cls, table: pd.DataFrame, outcomes: ArrayLike | None = None) -> Self:
        """Learn the scales and categories of every column of `table`.

        `outcomes`, such as each row's label, show whether a column with many values is worth a
        feature for each of them.
        """
        codes = None if outcomes is None else np.unique(outcomes, return_inverse=True)[1]
        names = sorted(table.columns, key=natural_order)
        parts = [_fit(interpret(table[name]), codes) for name in names]
        return cls([part for part in parts if part is not None])

    def transform(self, rows: pd.DataFrame | Mapping[str, object]) -> Singles:
        """The (n, d) features of a table, or the (d,) features of one dict.

        Names match in any letter case, and those that `fit` did not see are ignored. A table must
        have all of `columns`; a key that a dict lacks is a missing cell.
        """
        if isinstance(rows, pd.DataFrame):
            _check_size(len(rows), len(self.names))
            return self.pack(rows).unpack()
        respelled = {
            name_key(key): rows[key] for key in sorted(rows.keys() - self.columns, key=str)
        }
        cells = [rows[key] if key in rows else respelled.get(name_key(key)) for key in self.columns]
        columns = [part.read_cell(cell) for part, cell in zip(self._parts, cells, strict=True)]
        return self._assemble(columns, 1).unpack().ravel()

    def pack(self, table: pd.DataFrame) -> Packed:
        """The features of a table in a form that takes two bytes a cell for categories."""
        columns = [part.read(table[find_column(table, part.column)]) for part in self._parts]
        return self._assemble(columns, len(table))

    def _assemble(self, columns: Sequence[NDArray[Any]], n: int) -> Packed:
        split, edges = len(self._numbers), self._edges.tolist()
        _check_size(n, edges[split])
        dense = np.empty((n, edges[split]), np.float32)
        places = np.empty((n, len(self._categories)), np.int16)
        for start in range(0, n, BLOCK_ROWS):
            block = slice(start, start + BLOCK_ROWS)
            for i, part in enumerate(self._numbers):
                part.write(columns[i][block], dense[block, edges[i] : edges[i + 1]])
            for i, column in enumerate(columns[split:]):
                places[block, i] = column[block]
        return Packed(dense, places, self._edges[split:-1], len(self.names))

    def to_json(self) -> dict[str, Any]:
        """The encoder as plain data, for `json.dumps` and `from_json`."""
        columns = [{"kind": type(part).__name__, **asdict(part)} for part in self._parts]
        return {"version": FORMAT_VERSION, "columns": columns}

    @classmethod
    def from_json(cls, saved: Mapping[str, Any]) -> Self:
        """The encoder that `to_json` described."""
        if saved.get("version") != FORMAT_VERSION:
            raise TableError(
                f"the encoder has format {saved.get('version')!r}, and this cbgym reads format "
                f"{FORMAT_VERSION}; upgrade cbgym"
            )
        try:
            return cls([_KINDS[part.pop("kind")](**part) for part in map(dict, saved["columns"])])
        except (KeyError, TypeError) as error:
            raise TableError(f"the saved encoder is damaged: {error!r}") from None


def _check_size(n_rows: int, width: int) -> None:
    if n_rows * width > MAX_CELLS:
        raise TableError(
            f"{n_rows:,} rows of {width:,} features would take over {4 * MAX_CELLS >> 30} GiB; "
            "use fewer rows or columns"
        )


def _fit(column: pd.Series, outcomes: Ints | None) -> Number | Category | None:
    if is_datetime64_any_dtype(column):
        return Date.fit(column)
    if not is_numeric_dtype(column):
        return Category.fit(column, outcomes)
    is_id = CODE_NAME.fullmatch(str(column.name)) and (column.dropna() % 1 == 0).all()
    return Category.fit(column, outcomes) if is_id and not column.is_unique else Number.fit(column)


def natural_order(name: Hashable) -> tuple[str, str]:
    """Sorts `x2` before `x10`, in any letter case."""
    return re.sub(r"\d+", lambda digits: digits[0].zfill(12), name_key(name)), str(name)
