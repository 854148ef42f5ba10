"""Which features of users a bandit has learned from."""

import functools
import re
from collections import Counter

import numpy as np

from cbgym.features.named import Features, column_of
from cbgym.features.rows import Rows
from cbgym.features.tables.columns import name_key
from cbgym.features.terms import exact_key

MAX_NAMES = 100_000
_column = functools.lru_cache(1 << 14)(column_of)


class FeatureCounts:
    """How many rounds had each feature, and each column. The rarest are dropped when many."""

    def __init__(self) -> None:
        self.rounds = 0
        self.names: Counter[str] = Counter()
        self.columns: Counter[str] = Counter()

    def add(self, features: Features) -> None:
        self.rounds += 1
        names, columns = self.names, self.columns
        for name, _ in features:
            names[name] = names.get(name, 0) + 1
        for column in {_column(name) for name, _ in features}:
            columns[column] = columns.get(column, 0) + 1
        if len(names) > MAX_NAMES:
            self._trim()

    def add_rows(self, rows: Rows) -> None:
        self.rounds += len(rows)
        ids, places, counts = np.unique(rows.ids, return_inverse=True, return_counts=True)
        names = [rows.names[i] for i in ids.tolist()]
        self.names.update(dict(zip(names, counts.tolist(), strict=True)))
        numbers: dict[str, int] = {}
        owners = [numbers.setdefault(column_of(name), len(numbers)) for name in names]
        columns = np.array(owners, np.int32)[places]
        is_first = np.diff(columns, prepend=-1) != 0  # a column's features lie together in a row
        is_first[rows.starts[:-1][np.diff(rows.starts) > 0]] = True
        totals = np.bincount(columns[is_first], minlength=len(numbers))
        self.columns.update(dict(zip(numbers, totals.tolist(), strict=True)))
        if len(self.names) > MAX_NAMES:
            self._trim()

    def forget(self, features: Features) -> None:
        """Drop these categories, however they were spelled."""
        keys = {exact_key(*feature) for feature in features}
        for name in [name for name in self.names if "=" in name and exact_key(name, 1) in keys]:
            del self.names[name]

    def usual_columns(self) -> list[str]:
        """The columns that at least half of the rounds had."""
        return sorted(name for name, count in self.columns.items() if 2 * count >= self.rounds)

    def _trim(self) -> None:
        self.names = Counter(dict(self.names.most_common(MAX_NAMES // 2)))
        self.columns = Counter(dict(self.columns.most_common(MAX_NAMES // 2)))


def missing_columns(columns: list[str], features: Features) -> list[str]:
    """Those of these columns that the features do not have, in any letter case."""
    present = {_column(name) for name, _ in features}
    if present.issuperset(columns):
        return []
    present = {name_key(x) for name, _ in features for x in (_column(name), name.partition("=")[0])}
    whole = (re.sub(r"\.(month|weekday|hour)$", "", column) for column in columns)  # a date's parts
    pairs = zip(columns, whole, strict=True)
    return [column for column, date in pairs if present.isdisjoint(map(name_key, (column, date)))]
