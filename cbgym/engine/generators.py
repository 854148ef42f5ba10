"""Many of NumPy's SFC64 generators in one table, since making one costs as much as 200 rounds.

NumPy keeps this generator's numbers the same in every version, and a test compares the two.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from cbgym.engine.state import compiled, state, unsigned

Words = NDArray[np.uint64]


@state
class Generators:
    words: Words  # four rows, with a column for each generator

    def raw(self, i: int | slice) -> Any:
        """Generator i's `random_raw()`."""
        words = self.words
        a, b, c, counter = words[0, i], words[1, i], words[2, i], words[3, i]
        result = a + b + counter
        words[0, i] = b ^ (b >> unsigned(11))
        words[1, i] = c + (c << unsigned(3))
        words[2, i] = (c << unsigned(24) | c >> unsigned(40)) + result
        words[3, i] = counter + unsigned(1)
        return result

    def random(self, i: int | slice) -> Any:
        """Generator i's `random()`."""
        return (self.raw(i) >> unsigned(11)) * 2.0**-53


def generators(seeds: Words) -> Generators:
    """A generator for each row of words from a `SeedSequence`."""
    table = Generators(np.ones((4, len(seeds)), np.uint64))
    table.words[:3] = seeds.T[:3]
    for _ in range(12):
        table.raw(slice(None))
    return table


@compiled
def fill_raw(table: Generators, out: Words) -> None:
    """Fill each row with its generator's next raw numbers."""
    for first in range(0, len(out), 8):  # eight at a time keep the processor busy
        for j in range(unsigned(out.shape[1])):
            for i in range(unsigned(first), unsigned(min(first + 8, len(out)))):
                out[i, j] = table.raw(i)
