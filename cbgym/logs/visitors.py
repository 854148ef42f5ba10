"""Whether a table has several rows for one visitor, or many visitors in one row."""

from typing import Any

import numpy as np
import pandas as pd
from pandas.api.types import is_scalar

from cbgym.base.arrays import Ints
from cbgym.features.tables.columns import name_key
from cbgym.features.tables.text import sample
from cbgym.logs.columns import VISITOR

_PEOPLE = "user", "visitor", "customer", "client", "account", "member", "cookie"
_VISITOR_NAMES = {
    *_PEOPLE,
    *(f"{who}id" for who in (*_PEOPLE, "device", "anonymous", "distinct", "userpseudo", "player")),
    *("uid", "email", name_key(VISITOR)),
}
_TOTAL_NAMES = {
    *(kind + who for kind in ("", "unique", "total") for who in ("visitors", "users")),
    *("sessions", "visits", "views", "impressions", "exposures", "trials", "participants"),
    *("pageviews", "recipients", "sent", "samplesize", "count", "n"),
}
_MIN_VISITORS = 20  # a column such as `client` with fewer values holds kinds of visitor
_MIN_TOTAL = 20  # a column such as `sessions` with a lower median may describe one visitor


def telling_names(source: Any) -> set[str]:
    """The names of the columns to read for this. One that holds lists or dicts is of no use."""
    names = _VISITOR_NAMES | _TOTAL_NAMES
    columns = _columns(source, names) if isinstance(source, pd.DataFrame) else []
    nested = [each.name for each in columns if not all(map(is_scalar, sample(each, 1000)))]
    return names - set(map(name_key, nested))


def number_visitors(table: pd.DataFrame, actions: Ints) -> Ints | None:
    """A number for each row's visitor, if some have several rows. A blank is a new visitor.

    Of several columns, such as the user and the account, it takes the one for which the arm was
    drawn: that whose visitors change arms least, and then that with the largest groups.
    """

    def changes(visitors: Ints) -> tuple[float, int]:
        _, first, places = np.unique(visitors, return_index=True, return_inverse=True)
        return (actions != actions[first][places]).sum() / (len(visitors) - len(first)), len(first)

    found = [
        np.where(codes < 0, len(ids) + np.arange(len(codes)), codes)
        for codes, ids in map(pd.factorize, _columns(table, _VISITOR_NAMES))
        if _MIN_VISITORS <= len(ids) < (codes >= 0).sum()
    ]
    return min(found, key=changes) if len(found) > 1 else next(iter(found), None)


def find_totals(table: pd.DataFrame) -> str | None:
    """The column that counts each row's visitors, if the rows seem to be sums, as for each day."""
    for column in [] if _columns(table, _VISITOR_NAMES) else _columns(table, _TOTAL_NAMES):
        digits = column.head(1000).astype(str).str.replace(r"[,.\s](?=\d{3}\b)", "", regex=True)
        counts = pd.to_numeric(digits, errors="coerce").fillna(0)
        only_numbers_rows = (np.diff(counts) == 1).all()
        if counts.median() >= _MIN_TOTAL and not only_numbers_rows:
            return str(column.name)
    return None


def _columns(table: pd.DataFrame, keys: set[str]) -> list[pd.Series]:
    return [column for name, column in table.items() if name_key(name) in keys]
