"""The terms of a sparse model: categories as they are, and numbers as a trend and as bins."""

import math

import numpy as np

from cbgym.base.arrays import Floats, Ints
from cbgym.engine.pairs import PairIndex, join_keys, pair_index
from cbgym.engine.state import Scratch, ScratchInts, compiled, state
from cbgym.features.hashed import CATEGORY, NUMBER, Entries, parts_of

CONSTANT = 0  # the key and the column of the term that every row starts with
N_COLUMNS = 128  # later columns all share the last number
MAX_NUMBERS = 1024  # later numeric features count only as present or absent
MAX_TERMS = 3  # the most terms that one feature gives
EXACT, TREND, BIN = range(3)

_COUNT, _MEAN, _SQUARES, _CENTRE, _SPREAD = range(5)
_ENOUGH = 1024  # after this many values, a number's centre and spread are fixed
_LIMIT = 3.0  # standard scores are clipped to this size
_FEW = 4  # a column with more terms in one row is scaled down to the weight of this many


@state
class Terms:
    """Working space for the terms of one row or more. A term has a key, a column and a value."""

    keys: ScratchInts
    columns: ScratchInts
    values: Scratch

    def put(self, place: int, key: int, column: int, value: float) -> int:
        self.keys[place], self.columns[place], self.values[place] = key, column, value
        return place + 1


@state
class TermEncoder:
    """Learns which columns there are and how large each number is, and writes a row's terms.

    A number gives its standard score, the bin that it falls in and, if it is whole, its exact
    value. So its units do not matter, and its effect need not be a straight line. A number
    that is always 0 or 1 is read as False or True, since files and requests spell it both ways.
    """

    columns: PairIndex
    numbers: PairIndex
    moments: Floats  # a row for each of `numbers`
    version: Ints  # grows whenever the terms of some row may have changed
    counts: ScratchInts  # by column; all 0 between calls

    def observe(self, entries: Entries, first: int, end: int) -> None:
        """Learn from the row with these entries."""
        known = self.columns.count()
        for i in range(first, end):
            key, column, kind, value = read_entry(entries, i)
            self.columns.add(column, EXACT)
            if kind == NUMBER and (value != 1 or self.numbers.find(key, 0)):
                self.columns.add(column, TREND)
                self.columns.add(column, BIN)
                self.measure(self.numbers.add(key, 0), value)
        self.version[0] += self.columns.count() - known

    def measure(self, number: int, value: float) -> None:
        moments = self.moments[number]
        if number == 0 or moments[_COUNT] >= _ENOUGH:
            return
        moments[_COUNT] += 1
        step, count = value - moments[_MEAN], int(moments[_COUNT])
        moments[_MEAN] += step / count
        moments[_SQUARES] += step * (value - moments[_MEAN])
        if count >= 8 and count & (count - 1) == 0:  # seldom, since weights must then adjust
            moments[_CENTRE], moments[_SPREAD] = moments[_MEAN], (moments[_SQUARES] / count) ** 0.5
            self.version[0] += 1
            if moments[_SPREAD] == 0:  # it may start to vary later
                moments[_COUNT] = min(count, _ENOUGH // 2)

    def scale(self, key: int) -> tuple[float, float]:
        """A number's centre and spread. The spread is 0 until the number is seen to vary."""
        moments = self.moments[self.numbers.find(key, 0)]
        return moments[_CENTRE], moments[_SPREAD]

    def column(self, key: int, kind: int) -> int:
        number = self.columns.find(key, kind)
        return number if number else N_COLUMNS - 1

    def write(self, entries: Entries, first: int, end: int, out: Terms, start: int) -> int:
        """Write a row's terms to `out`, from `start` on. Returns where they end."""
        place = out.put(start, CONSTANT, CONSTANT, 1.0)
        for i in range(first, end):
            key, column, kind, value = read_entry(entries, i)
            if kind == CATEGORY:
                place = out.put(place, key, self.column(column, EXACT), min(max(value, -1.0), 1.0))
                continue
            centre, spread = self.scale(key)  # an id has no spread, unless it is "31" for 31
            if spread > 0 and abs(centre * (1 - centre) - spread**2) < 1e-9:  # only 0s and 1s
                if value == 0:
                    continue
                spread = 0.0
            is_whole = abs(value) < 1e18 and value == math.floor(value)
            if is_whole or spread == 0:
                exact = join_keys(key, int(value) if is_whole else 1)
                place = out.put(place, exact, self.column(column, EXACT), 1.0)
            if spread > 0:
                score = min(max((value - centre) / spread, -_LIMIT), _LIMIT)
                place = out.put(place, key, self.column(column, TREND), score)
                level, step = find_bin(value, spread)
                if level > 0 or not is_whole:
                    binned = bin_key(key, level, step)
                    place = out.put(place, binned, self.column(column, BIN), 1.0)
        if place - start > _FEW:
            self.balance(out, start, place)
        return place

    def balance(self, terms: Terms, start: int, end: int) -> None:
        """Keep a long text or list from outweighing all other columns."""
        for i in range(start, end):
            self.counts[terms.columns[i]] += 1
        for i in range(start, end):
            if self.counts[terms.columns[i]] > _FEW:
                terms.values[i] *= math.sqrt(_FEW / self.counts[terms.columns[i]])
        for i in range(start, end):
            self.counts[terms.columns[i]] = 0


@compiled
def read_entry(entries: Entries, i: int) -> tuple[int, int, int, float]:
    entry = entries[i]
    return np.int64(entry["key"]), np.int64(entry["column"]), entry["kind"], entry["value"]  # type: ignore[return-value]


@compiled
def find_bin(value: float, spread: float) -> tuple[int, int]:
    """`(level, step)` for the bin from step·2^level up to the next step.

    A bin is about half a standard deviation wide. Near 0 bins are narrower, since most values of a
    skewed number, such as a price, lie there.

    >>> find_bin(31.0, 16.0)
    (3, 3)
    """
    level = math.frexp(min(spread, max(abs(value), spread / 4)))[1] - 2
    return level, math.floor(min(max(math.ldexp(value, -level), -1e15), 1e15))


@compiled
def bin_key(key: int, level: int, step: int) -> int:
    return join_keys(join_keys(key, -level - 2000), step)


def exact_key(name: str, value: float) -> int:
    """The key of the term that only this value of a feature gives."""
    part = parts_of(name)[0]
    return part.key if part.kind == CATEGORY else join_keys(part.key, int(part.value * value))


def term_encoder() -> TermEncoder:
    """An encoder that has seen nothing."""
    columns, numbers = pair_index(N_COLUMNS - 3), pair_index(MAX_NUMBERS)
    moments, version = np.zeros((MAX_NUMBERS + 1, 5)), np.zeros(1, np.int64)
    return TermEncoder(columns, numbers, moments, version, np.zeros(N_COLUMNS, np.int64))


def empty_terms(size: int) -> Terms:
    """Room for this many terms."""
    return Terms(np.zeros(size, np.int64), np.zeros(size, np.int64), np.zeros(size))
