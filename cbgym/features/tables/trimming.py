"""Taking out the rows and columns of a table that hold no data."""

import re
from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from cbgym.base.arrays import Bools, Ints
from cbgym.features.tables.messages import left_out, skipped
from cbgym.features.tables.text import MISSING, cell_text, is_text

_RULE = re.compile(r"[-–—=:]*")
_TOTAL = re.compile(
    r"((grand|sub)[ -]?)?(totals?|totale|sum|summe|somme|gesamt(summe|ergebnis)?)( ?\(.*\))?:?",
    re.IGNORECASE,
)
_STATISTIC = re.compile(r"(average|avg|mean|median|count|min|max):?", re.IGNORECASE)


def trim(table: pd.DataFrame) -> tuple[pd.DataFrame, list[str]]:
    """The table without empty rows and nameless columns, rules, repeated headers and totals."""
    nameless = [name for name in table.columns if name.startswith("Unnamed: ")]
    blank = [name for name in nameless if _blank(table[name]).all()]
    table, notes = table.drop(columns=blank), left_out(blank, "empty, with no name")
    for why, find in _FINDERS.items():
        if len(table.columns) and len(rows := find(table)):
            notes += skipped(table.index[rows], why)
            table = table.iloc[np.delete(np.arange(len(table)), rows)]
    return table, notes


def _blank(column: pd.Series) -> Bools:
    if is_text(column):
        cells = pa.array(column.array)
        blank = pc.or_(pc.equal(cells, ""), pc.utf8_is_space(cells))
        return np.asarray(blank.fill_null(True), bool)
    return column.isna().to_numpy()


def _empty(table: pd.DataFrame) -> Ints:
    rows = np.arange(len(table))
    for column in sorted((column for _, column in table.items()), key=is_text):  # cheapest first
        if not len(rows := rows[_blank(column if len(rows) == len(table) else column.iloc[rows])]):
            break
    return rows


def _rule(table: pd.DataFrame) -> list[int]:
    """The first row, if it holds only dashes, which underline a header or stand for no unit."""
    is_rule = min(table.shape) > 1 and all(
        _RULE.fullmatch(cell_text(cell)) for cell in table.iloc[0]
    )
    return [0] if is_rule else []


def _headers(table: pd.DataFrame) -> list[int]:
    """The header again, as where two files were joined."""
    names = [name for name in table.columns if not name.startswith("Unnamed: ")]
    if len(names) < 2 or not all(is_text(table[name]) for name in names):
        return []
    rows = np.flatnonzero((table[names[-1]] == names[-1]).to_numpy(bool, na_value=False))
    if not len(rows):
        return []
    same = (table[names].iloc[rows] == names).fillna(False).all(axis="columns")
    return list(rows[same.to_numpy(bool)])


def _totals(table: pd.DataFrame) -> range:
    """The last rows, if each holds one word, such as `Total`, and otherwise only figures."""
    end = len(table)
    while end > max(1, len(table) - 10):
        cells = {name: cell_text(cell) for name, cell in table.iloc[end - 1].items()}
        filled = {
            name: cell for name, cell in cells.items() if cell.lower() not in (*MISSING, "all")
        }
        words = {name: cell for name, cell in filled.items() if not re.search(r"\d", cell)}
        words |= {name: cell for name, cell in filled.items() if _TOTAL.fullmatch(cell)}
        if len(words) != 1:
            break
        name, word = words.popitem()
        is_summary = _TOTAL.fullmatch(word) or (
            _STATISTIC.fullmatch(word) and ("" in cells.values() or _others_recur(table[name]))
        )
        if not is_summary or (table[name] == word).sum() > 1:  # or it is a category of that name
            break
        end -= 1
    return range(end, len(table))


def _others_recur(column: pd.Series) -> bool:
    """Whether all values except the names of summaries recur, as arms do and people do not."""
    counts = column.value_counts()
    once = map(str, counts.index[counts == 1])
    return counts.max() > 1 and all(_STATISTIC.fullmatch(v) or _TOTAL.fullmatch(v) for v in once)


_FINDERS: dict[str, Callable[[pd.DataFrame], Any]] = {
    "empty": _empty,
    "dashes": _rule,
    "the header again": _headers,
    "totals": _totals,
}
