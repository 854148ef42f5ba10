"""Finding columns by name, however the name was typed."""

import difflib
import functools
import re
import unicodedata
from collections.abc import Hashable, Iterable

import numpy as np
import pandas as pd
from pandas.api.types import is_float_dtype

from cbgym.features.tables.messages import TableError
from cbgym.features.tables.text import sample

Column = str | int  # a name or, in a file with no header, a number from 1
Columns = Column | Iterable[Column]

NO_HEADER = "If the file has no header, pass header=False (--no-header); its columns count from 1"
ID_NAME = re.compile(
    r"(?i:(.*[\W_])?((u|uu|gu)?id|index|idx|key|row|no|nr|number|#)\.?|unnamed: \d+"
    r"|(user|customer|client|visitor|patient)(id)?|(cust|member|account|person|student|player"
    r"|device|cookie|session|visit|event|request|order|transaction|record|row)id)|.*[a-z]I[dD]"
)


@functools.lru_cache(4096, typed=True)
def name_key(name: Hashable) -> str:
    """A name without letter case or word breaks: `Item ID`, `item_id` and `itemId` agree."""
    return re.sub(r"[\s_-]+", "", unicodedata.normalize("NFKC", str(name))).casefold()


def listed(names: Columns) -> list[str]:
    """One name or several, as a list."""
    return [str(names)] if isinstance(names, str) or not np.iterable(names) else [*map(str, names)]


def is_id(column: pd.Series) -> bool:
    """Whether a column only numbers or names its rows: it has such a name, and few repeats.

    >>> is_id(pd.Series([17, 4, 9], name="userid")), is_id(pd.Series([17, 4, 9], name="paid"))
    (True, False)
    """
    if not ID_NAME.fullmatch(str(column.name)):
        return False
    cells = sample(column, 50_000).dropna()
    if is_float_dtype(cells) and (cells % 1 != 0).any():
        return False
    return cells.astype(str).nunique() > 0.9 * len(cells)


def match_column(table: pd.DataFrame, candidates: Columns) -> str | None:
    """The column for the first of these names that the table has, or None."""
    for name in listed(candidates):
        if name in table.columns:
            return name
        matches = [column for column in table.columns if name_key(column) == name_key(name)]
        if len(matches) > 1:
            raise TableError(f"{name!r} could be any of the columns {matches}; give the exact name")
        if matches:
            return matches[0]
    return None


def find_column(table: pd.DataFrame, candidates: Columns) -> str:
    """Like `match_column`, but a table with no such column is an error.

    >>> find_column(pd.DataFrame(columns=["Item ID", "Click"]), ["reward", "click"])
    'Click'
    """
    names = listed(candidates)
    if (found := match_column(table, names)) is not None:
        return found
    columns = {name_key(column): column for column in table.columns}
    near = [match for name in names for match in difflib.get_close_matches(name_key(name), columns)]
    guess = f" Did you mean {columns[near[0]]!r}?" if near else ""
    shown = ", ".join(map(repr, table.columns[:20])) + (", ..." if table.shape[1] > 20 else "")
    if names[0].isdecimal() and "1" not in table.columns:
        shown += f". {NO_HEADER}"
    raise TableError(
        f"there is no column {' or '.join(map(repr, names))}.{guess} The columns are {shown}"
    )
