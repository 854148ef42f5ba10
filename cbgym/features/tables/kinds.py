"""Deciding whether a column of text holds numbers, dates or categories."""

import numpy as np
import pandas as pd
from pandas.api.types import is_object_dtype, is_string_dtype

from cbgym.base.arrays import Floats, Ints
from cbgym.features.tables.dates import DATE, dates_if_serial, parse_dates
from cbgym.features.tables.messages import cell_error
from cbgym.features.tables.numbers import CURRENCY, TRUTH, parse_numbers
from cbgym.features.tables.text import categorical, distinct, is_missing, matches, sample

_NUMBER_LIKE = rf"([-+−(<>~ ]|{CURRENCY})*[.,]?\p{{Nd}}[^a-z]*(e[-+]?\d+)?\D{{0,9}}"
_MEASUREMENT = r"(\D*[^\w.,])?[\d,' ]*\d[.,]\d+\D*|-?\d+ [^\d\s]{1,9}"  # ca. 3.5 miles, 300 g
_VALUE = "|".join([_NUMBER_LIKE, _MEASUREMENT, DATE, *TRUTH])
_SPREADSHEET_ERROR = r"#(DIV/0!|VALUE!|REF!|NAME\?|NUM!|NULL!|#+)"
_SCALE_STEPS = 12


def interpret(column: pd.Series, decimal: str | None = None) -> pd.Series:
    """A column converted to the type that it holds. Only text and serial dates are converted."""
    return dates_if_serial(_interpret_text(column, decimal))


def _interpret_text(column: pd.Series, decimal: str | None) -> pd.Series:
    if isinstance(column.dtype, pd.CategoricalDtype) or not is_string_dtype(column.dtype):
        return column
    if is_object_dtype(column) and not all(map(pd.api.types.is_scalar, sample(column, 1000))):
        return column
    if is_object_dtype(column) or column.iloc[:1000].nunique() > 500:
        _, seen = distinct(sample(column, 1000))
        if len(seen) > 500 and matches(seen, _VALUE).mean() < 0.2:
            return column  # ids or free text, which are not worth a pass over every row

    codes, words = distinct(column)
    if not matches(words, _VALUE).any():
        return categorical(column, codes, words)
    present = ~is_missing(words)
    if matches(words[present], DATE).sum() > present.sum() / 2:
        return parse_dates(column, codes, words)
    values = parse_numbers(column, codes, words, decimal)
    stray = np.isnan(values) & present
    if not stray.any():
        numbers = pd.Series(values[codes], column.index, name=column.name)
        if matches(words[present], "true|false").all():  # as Parquet and JSON would hold them
            return numbers.astype("boolean" if numbers.hasnans else bool)
        return numbers
    if _meant_as_numbers(values, words[stray], np.bincount(codes)[stray], len(column)):
        raise cell_error(
            column,
            stray[codes],
            "is not a number, in a column of numbers. Correct or clear the cell; or name the "
            "column in text= if it holds categories, or in drop= to leave it out",
        )
    return categorical(column, codes, words)


def _meant_as_numbers(values: Floats, strays: pd.Series, counts: Ints, n_rows: int) -> bool:
    """Whether the words among a column's numbers are mistakes, and not part of a scale or codes."""
    numbers = values[~np.isnan(values)]
    if matches(strays, _MEASUREMENT).sum() > max(_SCALE_STEPS, len(strays) / 2):
        return True
    if len(numbers) == 0:
        return False
    if matches(strays, _SPREADSHEET_ERROR).any():
        return True
    if (numbers == numbers.round()).all():
        if len(numbers) <= _SCALE_STEPS and counts.min() > max(1, n_rows // 100):
            return False  # 1, 2, 3, more
        codes = ~matches(strays, _NUMBER_LIKE)
        if codes.sum() > max(_SCALE_STEPS, len(numbers) // 10):
            return False  # 113803, PC 17599, A/5 21171
    return len(numbers) >= len(strays) or bool(matches(strays, _MEASUREMENT).all())
