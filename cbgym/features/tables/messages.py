"""What a reader tells its user: errors that name a cell, and notes on what it left out."""

from collections.abc import Collection, Iterable
from itertools import islice

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

TOO_LARGE = "is too large for a feature; correct or clear the cell"


class TableError(ValueError):
    """A table cannot be read, or could be read in more than one way."""


def cell_error(column: pd.Series, faulty: ArrayLike, cause: str) -> TableError:
    """The error for the first cell of `column` at which the mask `faulty` is true.

    >>> cell_error(pd.Series([0.5, 1.2], index=[2, 3], name="p"), [False, True], "is above 1")
    TableError("row 3, column 'p': '1.2' is above 1")
    """
    position = int(np.argmax(faulty))
    cell = column.iloc[position]
    shown = "a blank cell" if pd.isna(cell) is True else repr(str(cell)[:60])
    return TableError(f"row {column.index[position]}, column {column.name!r}: {shown} {cause}")


def first_few(names: Collection[object], most: int = 12) -> str:
    """The first names, and how many more there are.

    >>> first_few(["a", "b", "c"], most=2)
    'a, b and 1 more'
    """
    more = f" and {len(names) - most:,} more" if len(names) > most else ""
    return ", ".join(map(str, islice(names, most))) + more


def skipped(rows: Collection[object], why: str) -> list[str]:
    """A note on these rows, if there are any.

    >>> skipped([1, 2], "above the table")
    ['skipped 2 rows (above the table): 1, 2']
    """
    noun = "row" if len(rows) == 1 else "rows"
    return [f"skipped {len(rows):,} {noun} ({why}): {first_few(rows, 5)}"] if len(rows) else []


def left_out(columns: Iterable[object], why: str) -> list[str]:
    """A note on these columns, if there are any."""
    names = list(columns)
    noun = "column" if len(names) == 1 else "columns"
    return [f"left out {len(names):,} {noun} ({why}): {first_few(names, 30)}"] if names else []


def without_features(columns: Iterable[str], used: Collection[str]) -> list[str]:
    """A note on the columns that give no feature. `used` lists those that the encoder reads."""
    unused = dict.fromkeys(columns).keys() - set(used)
    why = "no feature: constant, empty, or with no value that is common enough"
    return left_out(sorted(unused), why)
