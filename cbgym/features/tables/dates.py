"""Dates as people write them: `2024-03-31`, `31/03/2024`, `3/31/24 5:00 PM`, `31 Mar 2024`.

A spreadsheet may also save a date as its serial number: the days since the end of 1899.
"""

import re

import numpy as np
import pandas as pd
from pandas.api.types import is_datetime64_any_dtype, is_numeric_dtype

from cbgym.features.tables.messages import cell_error
from cbgym.features.tables.text import Codes, distinct, is_missing, matches

_MONTH = r"(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]{0,6}\.?"
_TIME = r"(,?[ T]\d\d?:\d\d[\d:.,]* ?([ap]m)? ?(Z|UTC|GMT|[-+][\d:]{2,5})?)?"
DATE = (
    r"(\d{4}[-/.]\d\d?[-/.]\d\d?|\d\d?[-/.]\d\d?[-/.]\d{4}|\d\d?/\d\d?/\d\d"
    rf"|\d\d?[- ]{_MONTH}[- ]\d\d(\d\d)?|{_MONTH} \d\d?,? \d{{4}}){_TIME}"
)
_YEAR_LAST = r"^(\d\d?)[-/.](\d\d?)[-/.](\d+)"

SERIAL_ZERO = pd.Timestamp("1899-12-30", tz="UTC")
_ANY_SERIAL = 3_000, 73_050  # 1908 to 2099; a smaller number is more likely a year or a count
_RECENT_SERIAL = 32_874, 54_789  # 1990 to 2049
_SERIALS_BY_NAME = {  # a name that may also mean a duration needs more likely values
    re.compile(r"\b(to|since|until|days)\b.*\bdate\b"): _RECENT_SERIAL,  # as in `spend_to_date`
    re.compile(r"\b(date|datetime|datum|dob|birthday|birthdate|timestamp)\b"): _ANY_SERIAL,
    re.compile(r"\b(time|day|when|created|updated|joined|signup|at|on)$"): _RECENT_SERIAL,
    re.compile(r"\b(added|modified|published|registered|released)$"): _RECENT_SERIAL,
}


def serial_range(name: object) -> tuple[int, int] | None:
    """The numbers that are serial dates in a column of this name, such as `order_date`."""
    words = re.sub(r"(?<=[a-z])(?=[A-Z])|[\W_]+", " ", str(name)).lower().strip()
    return next((ends for names, ends in _SERIALS_BY_NAME.items() if names.search(words)), None)


def dates_if_serial(column: pd.Series) -> pd.Series:
    """A column of numbers as dates, if both its name and all its values suggest that."""
    if not is_numeric_dtype(column) or not (ends := serial_range(column.name)):
        return column
    known = column.dropna()
    return _from_serial(column) if len(known) and known.between(*ends).all() else column


def _from_serial(days: pd.Series) -> pd.Series:
    seconds = (days.astype(float) * 86_400).round()
    return (SERIAL_ZERO + pd.to_timedelta(seconds, unit="s")).dt.as_unit("us")


def to_dates(column: pd.Series) -> pd.Series:
    """A column that must hold dates, in UTC. A time with no zone is taken to be in UTC."""
    if is_datetime64_any_dtype(column := dates_if_serial(column)):
        return pd.Series(pd.to_datetime(column, utc=True, cache=False))
    return parse_dates(column, *distinct(column))


def parse_dates(column: pd.Series, codes: Codes, words: pd.Series) -> pd.Series:
    """`to_dates`, given the column's `distinct` values."""
    text = words.where(matches(words, DATE), "")
    order = r"\2-\1" if _day_is_first(column, codes, text) else r"\1-\2"
    text = text.str.replace(_YEAR_LAST.replace(r"\d+", r"\d{4}"), rf"\3-{order}", regex=True)
    text = text.str.replace(_YEAR_LAST, rf"{order}-\3", regex=True)
    dates = pd.to_datetime(text, format="ISO8601", utc=True, errors="coerce").dt.as_unit("us")
    rest = dates.isna() & (text != "")
    if rest.any():
        slow = np.array(list(map(_parse_one, text[rest])), "datetime64[us]")
        dates = dates.fillna(pd.Series(slow, text.index[rest]).dt.tz_localize("UTC"))
    if (serial := matches(words, r"\d{5}([.,]\d+)?")).any():
        days = words[serial].str.replace(",", ".").astype(float)
        dates = dates.fillna(_from_serial(days[days.between(*_ANY_SERIAL)]))
    stray = dates.isna().to_numpy() & ~is_missing(words)
    if stray.any():
        raise cell_error(column, stray[codes], "is not a date, as the rest of the column is")
    return pd.Series(dates.array[codes], column.index, name=column.name)


def _parse_one(text: str) -> np.datetime64 | None:
    """A date in UTC. Under pandas 2, `to_datetime` would refuse a year such as 9999."""
    try:
        return pd.Timestamp(text).to_datetime64()
    except (ValueError, OverflowError):
        return None


def _day_is_first(column: pd.Series, codes: Codes, text: pd.Series) -> bool:
    def rows(pattern: str) -> pd.Series:
        return text.str.match(pattern).iloc[codes]

    above_12 = r"(1[3-9]|[23]\d)[-/.]"
    day_first, month_first = rows(above_12 + r"\d"), rows(r"\d\d?[-/.]" + above_12)
    if day_first.any() and month_first.any():
        raise cell_error(column, month_first, "has the month first, and other rows the day")
    if day_first.any() or month_first.any():
        return bool(day_first.any())
    doubtful = rows(r"\d\d?[-/]\d")  # dates with dots have the day first everywhere
    if doubtful.any():
        raise cell_error(
            column, doubtful, "may have the day or the month first; write dates as 2024-03-31"
        )
    return True
