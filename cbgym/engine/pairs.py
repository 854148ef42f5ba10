"""A hash table that numbers pairs of keys, for models with one weight for each pair seen."""

import numpy as np
from numpy.typing import NDArray

from cbgym.base.arrays import Ints
from cbgym.engine.lanes import aligned
from cbgym.engine.state import ScratchInts, compiled, state, unsigned

KEY_MASK = (1 << 31) - 1  # keys have 31 bits, so that no product below overflows
_NUMBER_BITS = 25
_BUCKET = 8  # slots that are searched together, with no branch: one line of the processor's cache


@state
class PairIndex:
    """Gives the numbers 1, 2, 3, ... to pairs of keys, in the order in which they are added.

    >>> index = pair_index(capacity=4)
    >>> int(index.add(7, 9)), int(index.add(9, 7)), int(index.find(7, 9)), int(index.find(7, 7))
    (1, 2, 1, 0)
    """

    pairs: NDArray[np.int32]  # the two keys of each number; row 0 is unused
    used: Ints  # the highest number given
    slots: ScratchInts  # 0, or a tag of the pair joined to its number

    def count(self) -> int:
        count: int = self.used[0]
        return count

    def room(self) -> int:
        """How many more pairs can be added."""
        return len(self.pairs) - 1 - self.count()

    def find(self, first: int, second: int) -> int:
        """The number of a pair, or 0 if it was never added."""
        start, tag = self.locate(first, second)
        while True:
            found = 0
            for slot in range(_BUCKET):
                entry = self.slots[unsigned(start + slot)]
                found |= entry if entry >> _NUMBER_BITS == tag else 0
            if (found != 0) | (self.slots[unsigned(start + _BUCKET - 1)] == 0):
                return found & ((1 << _NUMBER_BITS) - 1)
            start = (start + _BUCKET) & (len(self.slots) - 1)

    def touch(self, first: int, second: int) -> int:
        """Read the memory that `find` will. Many such reads overlap, which searches do not."""
        entry: int = self.slots[unsigned(self.locate(first, second)[0])]
        return entry

    def add(self, first: int, second: int) -> int:
        """The number of a pair, which is added if it is new. It is 0 if there is no room."""
        number = self.find(first, second)
        if number == 0 and self.room() > 0:
            self.used[0] = number = self.count() + 1
            self.pairs[number, 0], self.pairs[number, 1] = first, second
            self.insert(number)
        return number

    def locate(self, first: int, second: int) -> tuple[int, int]:
        """Where the search for a pair starts, and a tag of 38 bits that tells it from others."""
        start = ((first * 0x9E3779B1) ^ (second * 0x85EBCA77)) >> 22
        tag = ((first * 0xC2B2AE3D) ^ (second * 0x27D4EB2F)) & ((1 << 38) - 1)
        return start & (len(self.slots) - _BUCKET), tag

    def insert(self, number: int) -> None:
        slot, tag = self.locate(np.int64(self.pairs[number, 0]), np.int64(self.pairs[number, 1]))  # type: ignore[arg-type]
        while self.slots[slot] != 0:
            slot = (slot + 1) & (len(self.slots) - 1)
        self.slots[slot] = tag << _NUMBER_BITS | number


@compiled
def fill_slots(index: PairIndex) -> None:
    """Make the pairs that were copied into an empty index findable."""
    for number in range(1, index.count() + 1):
        index.insert(number)


def pair_index(capacity: int) -> PairIndex:
    """An empty index with room for this many pairs, at most 2²⁴."""
    slots = max(_BUCKET, 1 << (2 * capacity - 1).bit_length())
    pairs = np.zeros((capacity + 1, 2), np.int32)
    return PairIndex(pairs, np.zeros(1, np.int64), aligned(slots).view(np.int64))


@compiled
def join_keys(key: int, number: int) -> int:
    """A key for one variant of another key, such as one bin of a number."""
    mixed = (key ^ ((number & KEY_MASK) * 0x9E3779B1 >> 16)) & KEY_MASK
    return (mixed * 0x85EBCA77 >> 20 ^ number >> 31) & KEY_MASK
