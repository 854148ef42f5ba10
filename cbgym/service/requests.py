"""What a caller asks or reports, checked once. Features are kept as canonical JSON."""

import datetime
import json
import re
import reprlib
from collections.abc import Collection, Iterable, Mapping, Sequence
from numbers import Integral
from typing import Any, NamedTuple

import orjson
import pandas as pd

from cbgym.bandit.catalogue import refuse_repeats
from cbgym.bandit.offer import Offer
from cbgym.features.named import LARGEST, flatten
from cbgym.features.rows import is_table

MAX_BYTES = 1 << 20
MAX_FEATURES = 32_768  # in a context
MAX_SLOTS = 100
MAX_ID = 256
_CONTROL = re.compile(r"[\x00-\x1f\ud800-\udfff]")
_JSON = orjson.OPT_SORT_KEYS | orjson.OPT_PASSTHROUGH_DATETIME

# Each arm's features, by its id. Thousands of pairs would keep the garbage collector busy.
Offered = dict[str, dict[str, Any]]


class Context(NamedTuple):
    text: bytes  # a JSON object
    features: dict[str, Any]  # what that text reads as
    size: int  # the number of features
    is_flat: bool  # whether every value is plain text or a number


class Slot(NamedTuple):
    """One place to fill. A single decision has one slot, whose id is ""."""

    id: str
    context: Context
    baseline: str | None  # the arm that the caller would have shown
    excluded: Collection[str] = ()


class Request(NamedTuple):
    id: str | None
    arms: Offered | None  # None for the whole catalogue
    slots: list[Slot]
    deferred: bool


class Report(NamedTuple):
    """Rewards as pairs of a slot's id and a value or, with `None`, an activation."""

    id: str
    rewards: list[tuple[str, Any]] | None


def checked_context(features: Any) -> Context:
    text = to_json(features if type(features) is dict else as_dict(features))
    features = orjson.loads(text)
    size, is_flat = len(features), True
    for value in features.values():
        kind = type(value)
        if kind is not str and not ((kind is int or kind is float) and -LARGEST < value < LARGEST):
            size, is_flat = len(flatten(features)), False  # which also checks them
            break
    if size > MAX_FEATURES:
        raise ValueError(f"a context may have {MAX_FEATURES:,} features")
    return Context(text, features, size, is_flat)


def checked_arms(ids: Sequence[Any], features: Iterable[Any]) -> Offered:
    arms = {
        id if type(id) is str else arm_id(id): f if type(f) is dict else as_dict(f)
        for id, f in zip(ids, features, strict=True)
    }
    if not arms:
        raise ValueError("a decision needs at least one arm")
    if len(arms) < len(ids):
        refuse_repeats(list(map(arm_id, ids)), "offered")
    return arms


def check_slots(ids: list[str]) -> None:
    if not 0 < len(ids) <= MAX_SLOTS:
        raise ValueError(f"a request needs from 1 to {MAX_SLOTS} slots, got {len(ids)}")
    if len({checked_id(id, "a slot's id") for id in ids}) < len(ids):
        raise ValueError("two slots have the same id")


def split_arms(arms: Any) -> tuple[list[Any], Iterable[Any]]:
    """The ids and their features, from a list of ids, a dict from id to features or a table."""
    if type(arms) is dict or isinstance(arms, Mapping):
        return list(arms), arms.values()
    if type(arms) is not list and is_table(arms):
        offer = Offer.of(arms)
        return offer.names, [dict(arm.features) for arm in offer.arms]
    if isinstance(arms, str | bytes) or not isinstance(arms, Iterable):
        raise ValueError(
            f"arms must be a list of ids or a dict from id to features, got {reprlib.repr(arms)}"
        )
    ids = list(arms)
    return ids, [{}] * len(ids)


def arm_id(id: Any) -> str:
    if isinstance(id, bool) or not isinstance(id, str | Integral):
        raise ValueError(f"an arm's id must be text or a whole number, got {reprlib.repr(id)}")
    return str(id)


def checked_id(id: Any, what: str = "an event id") -> str:
    if not isinstance(id, str) or len(id) > MAX_ID or not id.strip() or _CONTROL.search(id):
        raise ValueError(
            f"{what} must be text of 1 to {MAX_ID} characters, with no control characters; "
            f"got {reprlib.repr(id)}"
        )
    return id


def as_dict(features: Any) -> dict[str, Any]:
    """One dict, from one or a list of them. A name in several gathers its values in a list."""
    if type(features) is list and len(features) == 1 and type(features[0]) is dict:
        return features[0]
    if isinstance(features, pd.Series):
        return {str(name): value for name, value in features.dropna().items()}
    if features is None or isinstance(features, dict | Mapping):
        return dict(features or {})
    if not isinstance(features, list | tuple) or not all(isinstance(f, dict) for f in features):
        raise ValueError(
            "features must be named: give an object (a dict) or a list of them, "
            f"not {reprlib.repr(features)}"
        )
    gathered: dict[str, list[Any]] = {}
    for part in features:
        for name, value in part.items():
            gathered.setdefault(name, []).append(value)
    return {name: values if len(values) > 1 else values[0] for name, values in gathered.items()}


def to_json(value: Any) -> bytes:
    try:
        text = orjson.dumps(value, _plain, _JSON)
        if b"null" in text:  # which is also how orjson writes NaN and infinity
            json.dumps(value, allow_nan=False, default=_plain)
    except TypeError as error:
        raise ValueError(f"features must be JSON, and not deeply nested: {error}") from None
    except ValueError:
        raise ValueError("features must be finite; leave out a missing one, or give None") from None
    if len(text) > MAX_BYTES:
        raise ValueError(
            f"the features take more than {MAX_BYTES >> 20} MiB as JSON; "
            "if they are the arms', register those once"
        )
    return text


def _plain(value: Any) -> Any:
    """A NumPy value as Python's, and a date as the features that a `Bandit` makes of it."""
    if isinstance(value, datetime.date):
        return dict(name.removeprefix("t.").split("=") for name, _ in flatten({"t": value}))
    return value.tolist()
