"""One run's stream of rounds: its randomness, its clock and its blocks."""

import bisect
from typing import Any

import numpy as np
from numpy.typing import NDArray

from cbgym.base.arrays import Floats, Ints, Singles
from cbgym.base.seeding import generator
from cbgym.problems.block import Block
from cbgym.problems.rounds import RoundSource, check_rounds

BLOCK_BYTES = 2**19  # small enough to stay in the processor's cache
_SIZES = (2, 10, 20, 50, 100, 200, 500, 1000, 2000, 5000, 10_000, 20_000, 50_000)
_NO_ROWS = np.empty(0, np.int64)


class Stream:
    """All that belongs to one run of a problem. `Problem.draw` takes what it needs from here.

    Block sizes follow a fixed schedule, so every reader of a seed meets the very same rounds,
    however many it plays.

    Attributes:
        played: The arms played so far; kept only for an adaptive problem.
        state: Whatever else a problem carries from one block to the next.
        timed: Whether the problem has asked for `times`.
    """

    def __init__(
        self,
        problem: RoundSource,
        source: np.random.Generator | int,
        block_bytes: int = BLOCK_BYTES,
    ) -> None:
        self.problem = problem
        self.played: list[int] = []
        self.state: dict[str, Any] = {}
        self.timed = problem.adaptive
        self._block_bytes = block_bytes
        self.reseed(source, clock=0)

    def reseed(self, source: np.random.Generator | int, clock: int) -> None:
        """Take all further randomness from one raw draw of `source`, and go on from `clock`."""
        self._seed = source if isinstance(source, int) else int(source.bit_generator.random_raw())
        self._generators: dict[str, np.random.Generator] = {}
        self._unseen: Ints = _NO_ROWS
        self._clock = clock
        self._drawn = 0
        # A row's size is known only after a draw, so the first block is a guess, and kept small.
        guess = 8 * (self.problem.n_arms + self.problem.context_dim)
        self._most = min(self._block_bytes // 512, max(self._block_bytes // 5 // guess, 200))

    def rng(self, purpose: str) -> np.random.Generator:
        """An independent generator for each name, such as `"contexts"` or `"noise"`.

        Call each once a block, and the rounds will not depend on the size of the blocks.
        """
        if purpose not in self._generators:
            self._generators[purpose] = generator(self._seed, f"rounds/{purpose}")
        return self._generators[purpose]

    def uniform(self, n: int, dim: int, purpose: str = "contexts") -> Singles:
        """`n` contexts, uniform in [-1, 1]."""
        contexts = self._bits(n * dim, purpose).astype(np.float32)
        contexts *= 2.0**-31
        return contexts.reshape(*contexts.shape[:-1], n, dim)

    def coins(self, n: int, purpose: str = "noise") -> Floats:
        """`n` draws, uniform in [0, 1) in steps of 2⁻³²."""
        coins: Floats = np.multiply(self._bits(n, purpose).view(np.uint32), 2.0**-32)
        return coins

    def _bits(self, n: int, purpose: str) -> NDArray[np.int32]:
        """Half a raw draw each, which is twice as fast as `Generator.random`."""
        return self.rng(purpose).bit_generator.random_raw((n + 1) // 2).view(np.int32)[:n]

    def times(self, n: int) -> Ints:
        """The numbers of the `n` rounds being drawn, counted from 0."""
        self.timed = True
        return np.arange(self._clock, self._clock + n)

    def rows(self, n: int, n_rows: int) -> Ints:
        """The next `n` rows of a data set that is shuffled anew for each pass."""
        if len(self._unseen) < n:
            passes = -((len(self._unseen) - n) // n_rows)
            orders = self.rng("rows").permuted(np.tile(np.arange(n_rows), (passes, 1)), axis=1)
            self._unseen = np.append(self._unseen, orders)
        rows, self._unseen = self._unseen[:n], self._unseen[n:]
        return rows

    def next_block(self) -> Block:
        """Draw and check the next block. Blocks start small, so that short runs are cheap.

        Blocks end at round numbers, as horizons do, so little is drawn in vain. Their sizes are
        even, so no half of a raw draw is discarded.
        """
        size = _SIZES[max(bisect.bisect(_SIZES, self._most) - 1, 0)]
        n = 1 if self.problem.adaptive else size - self._drawn % size
        block = self._draw_block(n)
        self._clock, self._drawn = self._clock + n, self._drawn + n
        drawn = [part for part in block.parts if part.shape[-2] == n]
        row_bytes = max(8, sum(part.itemsize * part.shape[-1] for part in drawn))
        self._most = max(min(10 * self._drawn, self._block_bytes // row_bytes), min(size, 100))
        return block

    def _draw_block(self, n: int) -> Block:
        return check_rounds(self.problem, self.problem.draw(n, self), n)
