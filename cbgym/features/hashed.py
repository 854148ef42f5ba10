"""Named features as hashes. These depend on the names alone, and on nothing that was learned."""

import datetime
import functools
import itertools
import re
import struct
import unicodedata
import zlib
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from cbgym.base.arrays import Ints
from cbgym.features.encodings import CODE_NAME
from cbgym.features.named import Features, column_of, flatten
from cbgym.features.rows import Rows, spans
from cbgym.features.tables.columns import name_key
from cbgym.features.tables.numbers import TRUTH
from cbgym.features.tables.text import fold

CATEGORY, NUMBER, ID = range(3)  # an id is a whole number that stands for a category
MAX_WORDS = 64
ENTRY = np.dtype([("key", "i4"), ("column", "i2"), ("kind", "i2"), ("value", "f8")], align=True)
Entries = NDArray[Any]

_ENTRY = struct.Struct("ihhd")
unpack_entries = _ENTRY.iter_unpack
_WHOLE = re.compile(r"[0-9]{1,15}")
_DECIMAL = re.compile(r"-?[0-9]{1,15}(\.[0-9]{1,30})?")
_DATE = re.compile(r"[0-9]{4}-[0-9]{2}-[0-9]{2}")
_SEPARATOR = re.compile(r"[\s|,;]")
_WORD = re.compile(r"\w+(?:['-]\w+)*")


class Hashed(NamedTuple):
    """Rows of features. Row i has the entries from `starts[i]` to `starts[i + 1]`."""

    starts: Ints
    entries: Entries


class Part(NamedTuple):
    """What one feature stands for: itself, or one of its words."""

    label: str
    key: int
    column: str
    kind: int
    value: float  # for a category that is an id, the id


def key_of(text: str) -> int:
    """Text as 31 bits."""
    return zlib.crc32(text.encode("utf-8", "surrogatepass")) >> 1


def parts_of(name: str) -> list[Part]:
    """A feature, and the words, number or date that its text holds. Letter case does not matter.

    >>> [part.label for part in parts_of("genres=Action|Sci-Fi")]
    ['genres=Action|Sci-Fi', 'genres has action', 'genres has sci-fi']
    """
    column, is_category, text = name.partition("=")
    if not is_category:
        if CODE_NAME.fullmatch(name):
            return [Part(name, key_of(name_key(name)), name, ID, 1.0)]
        return [Part(name, key_of(name_key(name)), column_of(name), NUMBER, 1.0)]
    stem, text = name_key(column), text.strip()
    if _WHOLE.fullmatch(text):  # a table's reader makes 12 of "12" and of "012"
        return [Part(name, key_of(stem), column, ID, float(text))]
    if (truth := TRUTH.get(text.lower())) is not None:  # and 1 or 0 of "yes" or "no"
        return [Part(name, key_of(stem), column, NUMBER, truth)]
    also = _number_or_date(column, text)
    if not _SEPARATOR.search(text):
        return [Part(name, key_of(f"{stem}={fold(text)}"), column, CATEGORY, 1.0), *also]
    parts = [Part(name, key_of(f"{stem}=={fold(text)}"), f"{column} (whole)", CATEGORY, 1.0)]
    for word in list(dict.fromkeys(_WORD.findall(unicodedata.normalize("NFC", text).casefold())))[
        :MAX_WORDS
    ]:
        parts.append(Part(f"{column} has {word}", key_of(f"{stem}={word}"), column, CATEGORY, 1.0))
    return parts + also


def _number_or_date(column: str, text: str) -> list[Part]:
    """What the text would give in a table, whose reader finds numbers and dates."""
    if _DECIMAL.fullmatch(text) and not CODE_NAME.fullmatch(column):
        return [parts_of(column)[0]._replace(value=float(text))]
    if not _DATE.match(text):
        return []
    try:
        features = flatten({column: datetime.datetime.fromisoformat(text)})
    except (ValueError, OverflowError):
        return []
    return [part for name, _ in features for part in parts_of(name)]


def arm_key(arm: object) -> int:
    """The key of an arm's own name. Unlike other features, it keeps its letter case."""
    return key_of(f"={arm}")


def hash_row(features: Features) -> bytes:
    """The entries of one row."""
    return b"".join([_known(n) if value == 1 else _scaled(n, value) for n, value in features])


def hash_arm(arm: object, features: Features) -> bytes:
    """The entries of an arm: its name, then its features."""
    return _ENTRY.pack(arm_key(arm), _ARM_COLUMN, CATEGORY, 1.0) + hash_row(features)


def join_rows(rows: Sequence[bytes]) -> Hashed:
    """Rows that were hashed one at a time."""
    starts = np.array([0, *itertools.accumulate(map(len, rows))], np.int64) // _ENTRY.size
    return Hashed(starts, np.frombuffer(b"".join(rows), ENTRY))


def hash_names(names: Sequence[str]) -> Hashed:
    """A row for each name, to give to `hash_rows`."""
    return join_rows(list(map(_hash_name, names)))


def hash_rows(rows: Rows, names: Hashed) -> Hashed:
    """The same as `hash_row` on each row, given `hash_names(rows.names)`."""
    if len(names.entries) == len(rows.names):
        entries = names.entries.take(rows.ids)
        entries["value"] *= rows.values
        return Hashed(rows.starts, entries)
    starts, places = spans(names.starts.take(rows.ids), names.starts[1:].take(rows.ids))
    entries = names.entries.take(places)
    entries["value"] *= np.repeat(rows.values, np.diff(starts))
    return Hashed(starts[rows.starts], entries)


def _pack(part: Part) -> bytes:
    return _ENTRY.pack(part.key, column_key(part.column), part.kind, part.value)


@functools.lru_cache(4096)
def column_key(column: str) -> int:
    """A column's name as 15 bits. Two columns that get the same key only share a prior."""
    return key_of(name_key(column)) >> 16


def _hash_name(name: str) -> bytes:
    return b"".join(map(_pack, parts_of(name)))


class _Memo(dict[str, bytes]):
    def __missing__(self, name: str) -> bytes:
        if len(self) >= 100_000:
            self.clear()
        hashed = _hash_name(name)
        if len(name) <= 200:
            self[name] = hashed
        return hashed


_known = _Memo().__getitem__
_ARM_COLUMN = column_key("=arm")


def _scaled(name: str, value: float) -> bytes:
    if len(hashed := _known(name)) == _ENTRY.size:
        key, column, kind, x = _ENTRY.unpack(hashed)
        return _ENTRY.pack(key, column, kind, x * value)
    entries = unpack_entries(hashed)
    return b"".join([_ENTRY.pack(key, column, kind, x * value) for key, column, kind, x in entries])
