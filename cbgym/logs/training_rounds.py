"""Recognising the rounds that an agent was fitted to, so that it is not scored on them.

One matching round proves nothing, since a new log can repeat it by chance. So a log is cut into
stretches that are long enough never to repeat, and the agent keeps a hash of each stretch's arms
and rewards. A rolling hash finds them again wherever they are: in the same file, in another
format, or in a file that has since grown or lost its first rows. For rounds that have lost their
order, the agent also keeps a tally: see `tallies`.

The record has an entry for each `fit`: the sizes of its two parts, a row for every 64 rounds, and
the tally. A row is the length of their stretch, its hash, their offset in it, and a bit for each
round that was learned from.
"""

import zlib
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from cbgym.base.arrays import Bools, Floats, Ints
from cbgym.features.rows import Rows
from cbgym.logs.arms import Arm
from cbgym.logs.tallies import Hashes, Tally

MAX_WORDS = 1 << 21  # 16 MB. Beyond that, the oldest tallies go, and then the oldest rows.
_BASE = 0x9E3779B97F4A7C15
_BITS = 64
_UNUSUAL_REWARDS = 16  # on average in a stretch, since a stretch of only zeros would repeat
_MAX_REPEATS = 2  # a stretch that is found more often is a pattern, and no evidence


def hash_rounds(arms: Sequence[Arm], actions: Ints, rewards: Floats) -> Hashes:
    """A number for each round, from its arm's name and its reward."""
    return _mixed(_hash_names(arms)[actions], rewards)


def hash_contexts(contexts: Rows | NDArray[np.float32]) -> Hashes:
    """A number for each round, from its features in any order."""
    if isinstance(contexts, np.ndarray):
        weights = _mixed(np.arange(contexts.shape[1], dtype=np.uint64), np.ones(1)) | np.uint64(1)
        sums = np.einsum("ij,j->i", (contexts + np.float32(0)).view(np.uint32), weights)
    else:
        features = _mixed(_hash_names(contexts.names)[contexts.ids], contexts.values)
        totals = np.append(np.uint64(0), (features * (contexts.values != 0)).cumsum())
        sums = np.diff(totals[contexts.starts])
    return np.asarray(sums ^ sums >> np.uint64(32))


def remember(
    record: Hashes | None,
    hashes: Hashes,
    rewards: Floats,
    learned: Ints,
    tally: Tally | None = None,
) -> Hashes:
    """The record with these rounds of a whole log added."""
    rows = _stretches(hashes, rewards, learned).ravel()[-MAX_WORDS // 4 :]
    new = rows, np.empty(0, np.uint64) if tally is None else tally.packed()
    entries = [old for old in _entries(record) if not all(map(np.array_equal, old, new))] + [new]
    excess, words = sum(2 + len(a) + len(b) for a, b in entries) - MAX_WORDS, []
    for place, (rows, counts) in enumerate(entries[:-1]):
        if excess > 0:
            entries[place], excess = (rows, counts[:0]), excess - len(counts)
    for rows, counts in entries:
        if excess > 0:
            excess -= 2 + len(rows)
        else:
            words += [np.array([len(rows), len(counts)], np.uint64), rows, counts]
    return np.concatenate(words)


def recognise(record: Hashes, hashes: Hashes) -> Bools:
    """Which rounds of a whole log are in the record, by their order."""
    rows = np.concatenate([rows for rows, _ in _entries(record)]).reshape(-1, 4)
    return _found_in_order(rows, hashes)


def tallies_in(record: Hashes) -> list[Tally]:
    return [Tally.unpacked(counts) for _, counts in _entries(record) if len(counts)]


def _entries(record: Hashes | None) -> list[tuple[Hashes, Hashes]]:
    entries = []
    while record is not None and len(record):
        rows, counts, record = np.split(record[2:], record[:2].astype(np.int64).cumsum())
        entries.append((rows, counts))
    return entries


def _hash_names(names: Sequence[Arm]) -> Hashes:
    return np.array([zlib.crc32(str(name).encode(errors="replace")) for name in names], np.uint64)


def _mixed(names: Hashes, values: Floats) -> Hashes:
    with np.errstate(over="ignore"):
        bits = (values + 0.0).astype(np.float32).view(np.uint32)
    mixed = (names << np.uint64(32) | bits) * np.uint64(_BASE)
    return (mixed ^ mixed >> np.uint64(29)) * np.uint64(_BASE)


def _stretches(hashes: Hashes, rewards: Floats, learned: Ints) -> Hashes:
    n = len(hashes)
    unusual = int(np.count_nonzero(rewards != np.median(rewards))) or 1
    length = min(n, _BITS << max(0, int(np.log2(_UNUSUAL_REWARDS * n / unusual / _BITS)) + 1))
    flags = np.zeros(-(-n // _BITS) * _BITS, bool)
    flags[learned] = True
    bits = np.packbits(flags, bitorder="little").view("<u8")
    firsts = np.flatnonzero(bits) * _BITS
    starts = np.minimum(firsts // length * length, n - length)
    columns = np.full(len(firsts), length), _rolling(hashes, length)[starts], firsts - starts
    return np.column_stack([column.astype(np.uint64) for column in (*columns, bits[bits > 0])])


def _found_in_order(record: Hashes, hashes: Hashes) -> Bools:
    found = np.zeros(len(hashes), bool)
    for length in np.unique(record[record[:, 0] <= len(hashes), 0]).tolist():
        _, known, offsets, bits = record[record[:, 0] == length].T
        stretches = _rolling(hashes, length)
        starts = np.flatnonzero(np.isin(stretches, known))
        starts = starts[np.argsort(stretches[starts])]
        first, end = (np.searchsorted(stretches[starts], known, side) for side in ("left", "right"))
        flags = np.unpackbits(bits.astype("<u8")[:, None].view(np.uint8), 1, bitorder="little")
        for repeat in range(_MAX_REPEATS):
            hits = np.flatnonzero((first + repeat < end) & (end - first <= _MAX_REPEATS))
            row, bit = np.nonzero(flags[hits])
            places = starts[first[hits] + repeat] + offsets[hits].astype(np.int64)
            found[(places[row] + bit).clip(0, len(found) - 1)] = True
    return found


def _rolling(hashes: Hashes, length: int) -> Hashes:
    """Σ_j hashes[i + j]·BASE^j modulo 2^64, over `length` rounds, for each start i."""
    n = len(hashes)
    powers = np.full(n, _BASE, np.uint64).cumprod()
    inverses = np.full(n - length + 1, pow(_BASE, -1, 1 << 64), np.uint64).cumprod()
    sums = np.concatenate([np.zeros(1, np.uint64), (hashes * powers).cumsum()])
    return np.asarray((sums[length:] - sums[:-length]) * inverses, np.uint64)
