"""How one column becomes features: a number, a date or a category."""

import re
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from pandas.api.types import is_integer_dtype

from cbgym.base.arrays import Floats, Ints, Singles
from cbgym.features.tables.columns import ID_NAME
from cbgym.features.tables.dates import to_dates
from cbgym.features.tables.messages import TOO_LARGE, cell_error
from cbgym.features.tables.numbers import to_numbers
from cbgym.features.tables.text import cell_text, distinct, fold, sample

LIMIT = 10.0
MAX_CATEGORIES = 64
MAX_MANY = 4096  # the most categories for a column whose rare values matter
_MANY_CELLS = 1 << 28  # the most rows × values, if no outcomes show whether rare values matter
_OFTEN = 10  # a rare value needs this many rows to get a feature
_HUGE = 1e150  # the square of a larger number would overflow
CODE_NAME = re.compile(  # whole numbers in a column with such a name are categories
    r"(?i:(.*[\W_])?(zip(.?code)?|postcode|(user|customer|item|movie|product|store|shop)?id))"
    r"|.*[a-z]I[dD]"
)
_PERIODS = {"day": 1.0, "week": 7.0, "year": 365.2425}


@dataclass
class Number:
    """Standard scores, cut off at ±`LIMIT`. A missing cell is 0, and flagged if `fit` saw any."""

    column: str
    mean: float
    scale: float
    gaps: bool

    @classmethod
    def fit(cls, column: pd.Series) -> Self | None:
        values = cls.read(column)
        missing = np.isnan(values)
        known = values[~missing] if (gaps := bool(missing.any())) else values
        if len(known) == 0 or not (gaps or (known != known[0]).any()):
            return None
        if ID_NAME.fullmatch(str(column.name)) and _are_serial_numbers(known):
            return None  # in a file sorted by class, they would give the label away
        offsets = known - float(known[0])  # exactly 0 where a column with gaps is constant
        shift = offsets.mean()
        offsets -= shift
        scale = float(np.sqrt(np.einsum("i,i", offsets, offsets) / len(known)))
        return cls(str(column.name), float(known[0] + shift), scale or 1.0, gaps)

    @property
    def names(self) -> list[str]:
        return [self.column] + [f"{self.column} is missing"] * self.gaps

    @staticmethod
    def read(column: pd.Series) -> NDArray[Any]:
        if isinstance(column.dtype, np.dtype) and is_integer_dtype(column):
            return column.to_numpy()  # a float copy of every column would double the memory
        values = to_numbers(column)
        if (huge := (values > _HUGE) | (values < -_HUGE)).any():
            raise cell_error(column, huge, TOO_LARGE)
        return values

    def read_cell(self, cell: object) -> Floats:
        if cell is None or (isinstance(cell, int | float) and abs(cell) <= _HUGE):
            return np.array([cell], np.float64)
        return self.read(pd.Series([cell], name=self.column))

    def write(self, values: Floats, out: Singles) -> None:
        scores = values - self.mean
        scores *= 1 / self.scale
        missing = np.isnan(scores)
        scores[missing] = 0.0
        out[:, 0] = scores.clip(-LIMIT, LIMIT, out=scores)
        if self.gaps:
            out[:, 1] = missing


def _are_serial_numbers(values: Floats) -> bool:
    return bool((values == values.round()).all()) and pd.Index(values).is_unique


@dataclass
class Date(Number):
    """Time as a number, then the point on the circle of the day, the week and the year."""

    @property
    def names(self) -> list[str]:
        cycles = [f"{self.column} {wave}({name})" for name in _PERIODS for wave in ("sin", "cos")]
        return super().names + cycles

    @staticmethod
    def read(column: pd.Series) -> Floats:
        moments = to_dates(column).to_numpy("datetime64[us]")
        return np.asarray((moments - np.datetime64(0, "us")) / np.timedelta64(1, "D"), np.float64)

    def read_cell(self, cell: object) -> Floats:
        return self.read(pd.Series([cell], name=self.column))

    def write(self, values: Floats, out: Singles) -> None:
        super().write(values, out)
        for i, period in enumerate(_PERIODS.values()):
            turns = values / period
            angles = (2 * np.pi * (turns - np.floor(turns))).astype(np.float32)
            out[:, 2 * i - 6] = np.sin(angles)
            out[:, 2 * i - 5] = np.cos(angles)
        out[np.isnan(values), -6:] = 0.0


@dataclass
class Category:
    """One 0/1 feature for each value, blank included. Rare and new values set none of them."""

    column: str
    values: list[str]

    def __post_init__(self) -> None:
        self._places = {value: place for place, value in enumerate(self.values)}

    @classmethod
    def fit(cls, column: pd.Series, outcomes: Ints | None = None) -> Self | None:
        """Keep all values. If there are many, keep the most common, unless the rare ones matter."""
        is_coded = isinstance(column.dtype, pd.CategoricalDtype)
        some = column if is_coded else sample(column, 50_000)  # enough to find the common values
        codes, words = distinct(some)
        if len(words) > MAX_CATEGORIES or (len(words) == len(some) > 20):
            counts = np.bincount(codes, minlength=len(words))
            values = _commonest(words, counts, max(2, len(some) // 1000 + 1), MAX_CATEGORIES)
            if np.sort(counts)[-MAX_MANY:].sum() > max(
                2 * min(len(words), MAX_MANY), len(some) / 2
            ):
                values = max(values, _many_values(column, outcomes, len(values)), key=len)
        else:
            values = list(set(map(fold, words.tolist()))) if len(words) > 1 else []
        return cls(str(column.name), sorted(values)) if values else None

    @property
    def names(self) -> list[str]:
        return [f"{self.column}={value}" for value in self.values]

    def read(self, column: pd.Series) -> NDArray[np.int16]:
        codes, words = distinct(column)
        return np.array([self._place(word) for word in words.tolist()], np.int16).take(codes)

    def read_cell(self, cell: object) -> NDArray[np.int16]:
        return np.array([self._place(cell_text(cell))], np.int16)

    def _place(self, word: str) -> int:
        return self._places.get(fold(word), -1)


def _commonest(words: pd.Series, counts: Ints, at_least: int, most: int) -> list[str]:
    totals = pd.Series(counts, pd.Index(words))[counts >= at_least]  # no id or free text is left
    totals = totals.groupby(totals.index.map(fold)).sum()
    return list(totals.sort_values(ascending=False, kind="stable").index[:most])


def _many_values(column: pd.Series, outcomes: Ints | None, n_common: int) -> list[str]:
    """All values that occur often enough, or none if the rare ones are not worth a feature each."""
    codes, words = distinct(column)
    counts = np.bincount(codes, minlength=len(words))
    values = _commonest(words, counts, _OFTEN, MAX_MANY)
    is_rare = np.argsort(np.argsort(-counts, kind="stable"))[codes] >= n_common
    if outcomes is None:
        is_worth = is_rare.mean() > 0.9 and len(column) * len(values) <= _MANY_CELLS
    else:
        is_worth = is_rare.mean() > 0.1 and _predicts(codes[is_rare], outcomes[is_rare])
    return values if is_worth else []


def _predicts(codes: NDArray[Any], outcomes: Ints) -> bool:
    """Whether two rows with one value share an outcome clearly more often than any two rows do."""

    def pairs(keys: NDArray[Any]) -> float:
        counts = np.unique(keys, return_counts=True)[1].astype(np.float64)
        return float(counts @ (counts - 1) / 2)

    same_value, chance = pairs(codes), pairs(outcomes) / max(pairs(np.zeros(len(codes))), 1)
    same_both = pairs(codes.astype(np.int64) * (outcomes.max() + 1) + outcomes)
    excess, expected = same_both - same_value * chance, same_value * (1 - chance)
    return bool(excess > max(0.03 * expected, 5 * np.sqrt(expected * chance)))
