"""Named features: one set of rules from nested values to pairs of a name and a number."""

import datetime
import reprlib
from collections.abc import Iterable, Mapping
from numbers import Number
from typing import Any

import numpy as np
import pandas as pd

Features = list[tuple[str, float]]

LARGEST = 1e38
MAX_DEPTH = 32
MAX_NAME = 1000  # the longest name of a dict or a list, since each feature in it repeats the name


def flatten(value: Any, name: str = "", depth: int = 0) -> Features:
    """Features as named numbers, by Vowpal Wabbit's rules for JSON.

    A number is a value, text is a category, and True is 1. Dicts and lists nest. False, a missing
    value and a key that starts with `_` give nothing, except that `_text` gives its words. A date
    gives its month, weekday and hour.

    >>> flatten({"user": {"plan": "pro", "age": 0.3, "new": False, "_id": 7}, "at": [2, 5]})
    [('user.plan=pro', 1.0), ('user.age', 0.3), ('at.0', 2.0), ('at.1', 5.0)]
    """
    if depth > MAX_DEPTH:
        raise ValueError(f"features are nested more than {MAX_DEPTH} deep")
    if len(name) > MAX_NAME:
        raise ValueError(f"the name {name[:60]}... is longer than {MAX_NAME:,} characters")
    features: Features = []
    for key, item in _items(value, name):
        kind = type(item)
        if kind is str:
            features.append((f"{key}={item}", 1.0))
        elif (kind is int or kind is float) and -LARGEST < item < LARGEST:
            features.append((key, float(item)))
        elif isinstance(item := _plain(item, key), dict | list | str):
            features += flatten(item, key, depth + 1)
        elif item is not None:
            features.append((key, item))
    return features


def flatten_row(row: Any) -> Features:
    """`flatten` for one user or arm: a dict, a list of dicts, a pandas row, or None."""
    if type(row) is not dict:
        if row is None:
            return []
        if isinstance(row, Mapping | pd.Series):
            row = dict(row.items())
        elif not isinstance(row, list | tuple) or not all(isinstance(x, Mapping) for x in row):
            raise ValueError(
                "features must have names: give a dict, such as {'plan': 'pro', 'age': 31}, "
                f"not {reprlib.repr(row)}"
            )
        else:
            row = [dict(part) for part in row]
    return flatten(row)


def false_features(row: Any, prefix: str = "") -> Features:
    """The features that are False, as zeros. `flatten` leaves them out, though they were given."""
    found: Features = []
    for key, value in row.items() if isinstance(row, Mapping | pd.Series) else ():
        if value is False or value is np.False_:
            found.append((f"{prefix}{key}", 0.0))
        elif type(value) is dict:
            found += false_features(value, f"{prefix}{key}.")
    return found


def column_of(name: str) -> str:
    """The column that a feature comes from. The numbers in one dict or list count as one column.

    >>> column_of("user.plan=pro"), column_of("age"), column_of("embedding.17")
    ('user.plan', 'age', 'embedding')
    """
    column, is_category, _ = name.partition("=")
    return column if is_category else column.rpartition(".")[0] or column


def _items(value: Any, name: str) -> Iterable[tuple[str, Any]]:
    prefix = name and f"{name}."
    if isinstance(value, dict):
        items = [(prefix + key, item) for k, item in value.items() if (key := str(k))[:1] != "_"]
        if isinstance(text := value.get("_text"), str):
            items += [(prefix + word, 1.0) for word in text.split()]
        return items
    if isinstance(value, list):
        return [
            (name if isinstance(item, dict | str) else f"{prefix}{place}", item)
            for place, item in enumerate(value)
        ]
    return [(name, value)]


def _plain(item: Any, name: str) -> Any:
    """Any value as a dict, a list, text, a finite float or None."""
    if isinstance(item, dict | list):
        return item
    if item is None or item is pd.NA or item is pd.NaT:
        return None
    if isinstance(item, str):
        return str.__str__(item)
    if isinstance(item, bool | np.bool_):
        return 1.0 if item else None
    if isinstance(item, datetime.date | np.datetime64):
        return _calendar(pd.Timestamp(item))
    if isinstance(item, np.ndarray | np.generic):
        return _plain(item.tolist(), name)
    if isinstance(item, Mapping):
        return dict(item)
    if isinstance(item, tuple | set | frozenset):
        return list(item) if isinstance(item, tuple) else sorted(item, key=str)
    if isinstance(item, datetime.timedelta):
        return item.total_seconds()
    if isinstance(item, Number) and not isinstance(item, complex):
        number: Any = item
        if number != number:
            return None
        if abs(number) < LARGEST:
            return float(number)
        raise ValueError(f"{name[:60]} is {reprlib.repr(item)}, where a finite number is needed")
    raise ValueError(
        f"{name[:60]} is {reprlib.repr(item)}; a feature must be a number, text, a date, "
        "True or False, or a list or dict of those"
    )


def _calendar(moment: pd.Timestamp) -> dict[str, str] | None:
    if moment is pd.NaT:  # type: ignore[comparison-overlap]
        return None
    moment = moment.tz_convert("UTC") if moment.tzinfo else moment
    return {"month": str(moment.month), "weekday": str(moment.weekday()), "hour": str(moment.hour)}
