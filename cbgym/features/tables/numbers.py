"""Numbers as people write them: `3,5`, `1,234.50`, `$12`, `(7)`, `45%`, `12 kg`, `yes`."""

import re

import numpy as np
import pandas as pd
from pandas.api.types import is_datetime64_any_dtype, is_numeric_dtype

from cbgym.base.arrays import Floats
from cbgym.features.tables.dates import SERIAL_ZERO, serial_range, to_dates
from cbgym.features.tables.messages import cell_error
from cbgym.features.tables.text import Codes, distinct, is_missing, matches, sample

UNKNOWN_MARK = "?"  # in place of the decimal mark, for a file that could have either
TRUTH = {"true": 1.0, "false": 0.0, "yes": 1.0, "no": 0.0}
CURRENCY = r"[a-z]{0,2}\$|[€£¥₹]|(?:usd|eur|gbp|chf|jpy|cny|inr|cad|aud) "
_UNIT = r"^[-+(]?[\d.,' ]*\d(?:e[-+]?\d+)?\)?-? ?([^\d\s.,()+-][^\d]{0,7})$"


def to_numbers(column: pd.Series) -> Floats:
    """A column that must hold numbers, as floats. Blank cells and words such as `n/a` are NaN.

    >>> to_numbers(pd.Series(["1.234,5", "(2)", "n/a"])).tolist()
    [1234.5, -2.0, nan]
    """
    if is_numeric_dtype(column):
        return _floats(column)
    if is_datetime64_any_dtype(column) and serial_range(column.name):  # it was read as dates
        return _floats((to_dates(column) - SERIAL_ZERO) / pd.Timedelta(days=1))
    codes, words = distinct(column)
    values = parse_numbers(column, codes, words)
    stray = np.isnan(values) & ~is_missing(words)
    if stray.any():
        raise cell_error(column, stray[codes], "is not a number")
    return values.take(codes)


def to_finite(column: pd.Series) -> Floats:
    """`to_numbers` for a column in which no cell may be missing."""
    values = to_numbers(column)
    if not np.isfinite(values).all():
        raise cell_error(column, ~np.isfinite(values), "stands where a finite number is needed")
    return values


def parse_numbers(
    column: pd.Series, codes: Codes, words: pd.Series, decimal: str | None = None
) -> Floats:
    """The value of each of a column's `distinct` words, or NaN.

    A column has one decimal mark: the one that reads more of it. Where both read as much, as in
    `1,234`, it is `decimal`, the mark that the rest of the file uses.
    """
    words = words.str.normalize("NFKC").str.lower().str.replace("−", "-").str.replace("’", "'")
    truth = words.isin(TRUTH)
    if (truth | is_missing(words) | words.isin(["0", "1"])).all() and truth.any():
        return _floats(words.map({**TRUTH, "0": 0.0, "1": 1.0}))

    words, scale = _without_unit(words)
    words = words.str.replace(r"^\((.*)\)$", r"-\1", regex=True)
    words = words.str.replace(r"^(.+)-$", r"-\1", regex=True)
    point, comma = _read(words, ".", ","), _read(words, ",", ".")
    lead = np.isnan(comma).sum() - np.isnan(point).sum()
    if lead == 0 and decimal in (None, UNKNOWN_MARK):
        doubtful, mark = np.abs(point) > np.abs(comma), "comma"
        if not doubtful.any():
            doubtful, mark = np.abs(point) < np.abs(comma), "point"
            # A program that writes 950 with no decimals would write 1.2, and not 1.200.
            padded = doubtful & words.str.endswith("0").to_numpy(bool)
            doubtful &= decimal == UNKNOWN_MARK or (padded.any() and (point == comma).any())
        if doubtful.any():
            raise cell_error(
                column,
                doubtful[codes],
                f"may have a decimal {mark} or a thousands {mark}; "
                'give the decimal mark with decimal="." or decimal=","',
            )
    return (comma if lead < 0 or (lead == 0 and decimal == ",") else point) / scale


def _without_unit(words: pd.Series) -> tuple[pd.Series, Floats]:
    """The words without the column's usual unit, and what to divide each by (100 for `%`)."""
    some = sample(words, 200)
    signs = some.str.extract(f"^[-(]?({CURRENCY})", expand=False).mode()
    if len(signs):
        words = words.str.replace(rf"^([-(]?){re.escape(signs[0].strip())} ?", r"\1", regex=True)
    units = some.str.extract(_UNIT, expand=False).mode()
    scale = np.ones(len(words))
    if len(units):
        if units[0] == "%":
            scale[words.str.endswith("%").to_numpy(bool)] = 100
        words = words.str.removesuffix(units[0]).str.rstrip()
    return words, scale


def _read(words: pd.Series, mark: str, group: str) -> Floats:
    whole = rf"(\d+|[1-9]\d{{0,2}}([{group} ']\d{{3}})+|[1-9]\d?([{group}]\d\d)+[{group}]\d{{3}})"
    form = rf"[-+]?(({whole}([{mark}]\d*)?|[{mark}]\d+)(e[-+]?\d+)?|inf|infinity)"
    digits = words.where(matches(words, form)).str.replace(f"[{group} '+]", "", regex=True)
    return _floats(digits.str.replace(mark, ".").astype("float64[pyarrow]"))


def _floats(column: pd.Series) -> Floats:
    return np.asarray(column.to_numpy(np.float64, na_value=np.nan), np.float64)
