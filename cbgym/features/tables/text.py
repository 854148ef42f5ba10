"""Cells as text. Work on a column is done once for each distinct value, not once a row."""

import re
import unicodedata
from typing import Any, Final

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray
from pandas.api.types import is_object_dtype, is_string_dtype

from cbgym.base.arrays import Bools
from cbgym.features.tables.messages import TableError

Codes = NDArray[np.signedinteger[Any]]

STRING: Final = pd.StringDtype("pyarrow")
MISSING = ("", "na", "n/a", "#n/a", "n.a.", "nan", "nat", "null", "none", "?", "-", "--", "–", "—")


def cell_text(cell: object) -> str:
    """A cell as a CSV file would hold it, so that 1, 1.0 and "1" are one value."""
    if isinstance(cell, float | np.floating):
        return "" if np.isnan(cell) else str(cell).removesuffix(".0")
    return "" if cell is None or cell is pd.NA or cell is pd.NaT else str(cell).strip()


def fold(word: str) -> str:
    """One spelling for `Leeds`, `LEEDS` and `Leeds.`; the codes `a` and `A` stay apart."""
    word = unicodedata.normalize("NFKC", word)
    return word.casefold().removesuffix(".") if len(word) > 1 else word


def is_text(values: pd.Series | pd.Index) -> bool:
    """Whether the type of `values` admits nothing but text."""
    return is_string_dtype(values.dtype) and not is_object_dtype(values.dtype)


def sample(column: pd.Series, size: int) -> pd.Series:
    """At most `size` cells from all over the column, and always the same ones."""
    if len(column) <= size:
        return column
    return column.iloc[np.sort(np.random.default_rng(0).choice(len(column), size, replace=False))]


def distinct(column: pd.Series) -> tuple[Codes, pd.Series]:
    """`(codes, words)`, where `words[codes]` is the trimmed column, with "" for blank cells."""
    codes, values = _factorize(column)
    if not is_text(values):
        values = pd.Index([cell_text(value) for value in values], dtype=object)
    elif not values.hasnans and values.str.strip().equals(values):
        return codes, pd.Series(values, dtype=STRING)
    merged, words = pd.factorize(pd.Series(values, dtype=STRING).fillna("").str.strip())
    return merged.take(codes), pd.Series(words)


def _factorize(column: pd.Series) -> tuple[Codes, pd.Index]:
    if isinstance(values := column.array, pd.Categorical):
        used = np.zeros(len(values.categories) + 1, bool)
        used[values.codes[:1000]] = True
        if not used[:-1].all():
            used[values.codes] = True
        if used[:-1].all() and not column.hasnans:
            return values.codes, values.categories
    if isinstance(values, pd.arrays.ArrowExtensionArray) and is_text(column) and len(column):
        # `pandas.factorize` would copy the codes twice, the second time at eight bytes each.
        chunks = values.__arrow_array__().dictionary_encode("encode").chunks
        found = pd.Index(pd.array(chunks[-1].dictionary, STRING))
        indices, smallest = [chunk.indices for chunk in chunks], np.min_scalar_type(-len(found) - 1)
        return np.concatenate(indices, dtype=smallest), found
    try:
        codes, found = pd.factorize(column, use_na_sentinel=False)
    except (TypeError, NotImplementedError):
        raise TableError(
            f"column {column.name!r} holds lists or objects; give each value a column of its own"
        ) from None
    return codes, pd.Index(found)


def categorical(column: pd.Series, codes: Codes, words: pd.Series) -> pd.Series:
    """`column` as pandas categories, given its `distinct` values. Blank cells are missing."""
    filled = (words != "").to_numpy(bool)
    if not filled.all():
        codes = np.where(filled, filled.cumsum() - 1, -1)[codes]
    values = pd.Categorical.from_codes(codes, pd.Index(words[filled]), validate=False)
    return pd.Series(values, column.index, name=column.name)


def matches(words: pd.Series, pattern: str) -> Bools:
    """`Series.str.fullmatch` in any letter case, without its milliseconds of set-up."""
    found = pc.match_substring_regex(pa.array(words.array), f"^(?:{pattern})$", ignore_case=True)
    return np.asarray(found.fill_null(False), bool)


def is_missing(words: pd.Series) -> Bools:
    """Which words say that a number or a date is absent."""
    return matches(words, "|".join(map(re.escape, MISSING)))
