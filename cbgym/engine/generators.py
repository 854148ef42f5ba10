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
        w = self.words
        result, w[0, i], w[1, i], w[2, i], w[3, i] = _step(w[0, i], w[1, i], w[2, i], w[3, i])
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
def _step(a: Any, b: Any, c: Any, counter: Any) -> tuple[Any, Any, Any, Any, Any]:
    """The next number, and the next four words."""
    result, rotated = a + b + counter, c << unsigned(24) | c >> unsigned(40)
    a, b = b ^ (b >> unsigned(11)), c + (c << unsigned(3))
    return result, a, b, rotated + result, counter + unsigned(1)


@compiled
def fill_raw(table: Generators, out: Words) -> None:
    """Fill each row with its generator's next raw numbers."""
    w = table.words
    for i in range(len(out)):
        a, b, c, counter = w[0, i], w[1, i], w[2, i], w[3, i]  # so that they stay in registers
        for j in range(out.shape[1]):
            out[i, j], a, b, c, counter = _step(a, b, c, counter)
        w[0, i], w[1, i], w[2, i], w[3, i] = a, b, c, counter
