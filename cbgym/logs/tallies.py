"""Recognising training rounds in a shuffled, sorted or filtered copy of their log.

A tally counts the rounds of each kind, where a kind is a context, an arm and a reward. A new round
can be of an old kind by chance, so no round is judged alone. The log as a whole is a copy if, in
the contexts that both logs have, it holds all old rounds or nothing but old rounds, and the counts
of its unusual rewards agree too exactly for chance. Rounds of one kind cannot be told apart, so it
does not matter which of them are then left out.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from cbgym.base.arrays import Bools, Ints
from cbgym.base.seeding import generator

Hashes = NDArray[np.uint64]

MAX_KINDS = 1 << 19
_OUTCOME_BITS = np.uint64(24)
_MIN_EVIDENCE = 16  # for a copy: -ln of the chance that a new log would agree so well
_AGREEMENTS = 50  # a copy may have one edited round for this many kinds whose counts agree


class Tally(NamedTuple):
    """The kinds of a log, sorted. Only the first `MAX_KINDS` are kept.

    Attributes:
        counts: The rounds of each kind in the whole log.
        learned: Those of them that the agent was fitted to.
        is_unusual: Whether the kind's reward differs from the median.
    """

    kinds: Hashes
    counts: Ints
    learned: Ints
    is_unusual: Bools

    @classmethod
    def of(cls, kinds: Hashes, is_learned: Bools, is_unusual: Bools) -> "Tally":
        """From an entry for each round."""
        known, counts = np.unique(kinds, return_counts=True)
        known, counts = known[:MAX_KINDS], counts[:MAX_KINDS]
        learned, unusual = (_count(known, kinds[flags]) for flags in (is_learned, is_unusual))
        return cls(known, counts, learned, unusual > 0)

    def packed(self) -> Hashes:
        numbers = self.counts << 32 | self.learned << 1 | self.is_unusual
        return np.concatenate([self.kinds, numbers.astype(np.uint64)])

    @classmethod
    def unpacked(cls, words: Hashes) -> "Tally":
        kinds, numbers = words.reshape(2, -1)
        numbers = numbers.astype(np.int64)
        return cls(kinds, numbers >> 32, (numbers & 0xFFFFFFFF) >> 1, numbers & 1 == 1)


def kinds_of(contexts: Hashes, outcomes: Hashes) -> Hashes:
    """A number for each round, whose high bits depend on its context alone."""
    return contexts << _OUTCOME_BITS | outcomes >> np.uint64(64) - _OUTCOME_BITS


def recognise(tallies: list[Tally], kinds: Hashes, found: Bools) -> Bools:
    """The rounds that were learned from, including those already `found` by their order."""
    known, counts = np.unique(kinds, return_counts=True)
    learned = np.zeros(len(known), np.int64)
    for tally in tallies:
        learned += _learned(tally, known, counts)
    missing = learned - _count(known, kinds[found])
    if not (missing > 0).any():
        return found
    rows = generator(0, "look-alikes").permutation(np.flatnonzero(~found))
    rows = rows[np.argsort(kinds[rows], kind="stable")]
    ranks = np.arange(len(rows)) - np.searchsorted(kinds[rows], kinds[rows])
    found = found.copy()
    found[rows[ranks < missing[np.searchsorted(known, kinds[rows])]]] = True
    return found


def _learned(tally: Tally, kinds: Hashes, counts: Ints) -> Ints:
    """How many of a log's rounds of each kind were learned from; none unless it is a copy."""
    is_judged = kinds <= tally.kinds[-1] if len(tally.kinds) == MAX_KINDS else kinds >= 0
    places = np.searchsorted(tally.kinds, kinds).clip(max=len(tally.kinds) - 1)
    is_old, present = tally.kinds[places] == kinds, np.zeros(len(tally.kinds), np.int64)
    present[places[is_old]] = counts[is_old]
    is_compared = tally.is_unusual & (present > 0)
    agreeing = present[is_compared & (present == tally.counts)]
    # Whatever its mean, a Poisson count is exactly c with a chance under 1 / sqrt(2πc).
    evidence = np.log(2 * np.pi * agreeing).sum() / 2
    if evidence < _MIN_EVIDENCE or 2 * len(agreeing) < is_compared.sum():
        return np.zeros_like(counts)
    old, new = tally.kinds >> _OUTCOME_BITS, kinds >> _OUTCOME_BITS
    lacking = np.isin(old[present < tally.counts], new).sum()
    extra = np.isin(new[is_judged & (counts > tally.counts[places] * is_old)], old).sum()
    if _AGREEMENTS * min(lacking, extra) > len(agreeing):
        return np.zeros_like(counts)
    return np.where(is_judged, _share_learned(tally, present)[places] * is_old, counts)


def _share_learned(tally: Tally, present: Ints) -> Ints:
    """Where a copy has only some rounds of a kind, how many of those were learned from.

    Kinds that were learned wholly, or not at all, show how much of each part the copy has kept.
    """
    present, rest = np.minimum(present, tally.counts), tally.counts - tally.learned
    learned, unlearned = (
        part * (present[other == 0].sum() + 1e-9) / (part[other == 0].sum() + 1e-9)
        for part, other in ((tally.learned, rest), (rest, tally.learned))
    )
    expected = present * learned / (learned + unlearned)
    rounded = np.floor(expected + generator(0, "rounding").uniform(1e-6, 1 - 1e-6, len(rest)))
    return np.asarray(rounded.clip(present - rest, np.minimum(tally.learned, present)), np.int64)


def _count(known: Hashes, kinds: Hashes) -> Ints:
    """How often each of the sorted `known` is among `kinds`."""
    kinds = np.sort(kinds)
    return np.asarray(np.searchsorted(kinds, known, "right") - np.searchsorted(kinds, known))
