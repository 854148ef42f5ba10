"""Inverses of growing Gram matrices, kept as factors so that they stay accurate.

The textbook Sherman-Morrison update of P = A⁻¹ subtracts nearly equal numbers, and on badly scaled
features P soon stops being positive. Bierman's update of P = U·D·Uᵀ, with U unit upper triangular
and D diagonal, cannot do that, and touches half as many numbers.
"""

import math

from numpy.random import Generator

from cbgym.base.arrays import Floats
from cbgym.engine.lanes import (
    WIDTH,
    aligned,
    fma,
    kernel,
    larger,
    last,
    load,
    padded,
    products,
    root,
    running,
    shifted,
    splat,
    store,
    total,
)
from cbgym.engine.state import Scratch, signed, state, unsigned
from cbgym.engine.vectors import add_scaled, fill, require_matrices


@state
class Covariance:
    """Several matrices P = (ridge·I + Σ weight·x·xᵀ)⁻¹. Vectors are padded with zeros."""

    factors: Floats  # Uᵀ of each, so that a column of U is contiguous
    diagonals: Floats  # D of each
    dim: int
    projections: Scratch  # Uᵀx of each, for the x last given to `variance`
    gain: Scratch
    steps: Scratch

    def variance(self, which: int, x: Floats) -> float:
        """xᵀPx."""
        variance: float = _project(
            self.factors[which], self.diagonals[which], x, self.projections[which]
        )
        return variance

    def update(self, which: int, weight: float) -> None:
        """Add weight·x·xᵀ to P⁻¹, for the x last given to `variance` for this matrix.

        Leaves the old P·x in `gain`: the direction in which a least-squares estimate moves.
        """
        f, diagonal = self.projections[which], self.diagonals[which]
        _bierman_update(self.factors[which], diagonal, f, weight, self.steps, self.gain, self.dim)

    def fit_bound(self, which: int, c: Floats, v: Floats) -> None:
        """Fill c and v so that xᵀPx ≤ Σ c·x² + (v·x)² for every x, now and after any `update`.

        v·vᵀ is the last term of U·D·Uᵀ. It is the intercept's, which is far from diagonal, since
        an arm is played in only some contexts. For the other terms, c is Gershgorin's bound after
        scaling to a unit diagonal. It costs O(d³).
        """
        factor, diagonal, end = self.factors[which], self.diagonals[which], self.dim - 1
        fill(c, 0.0)
        _gershgorin(factor, diagonal, end, self.gain, c)
        for i in range(self.dim):
            v[i] = math.sqrt(diagonal[end]) * factor[end, i]
            c[i] += 1e-12 * v[i] * v[i]  # covers the rounding of v·x

    def draw(self, which: int, rng: Generator) -> None:
        """Fill `gain` with a draw from N(0, P)."""
        fill(self.gain, 0.0)
        for j in range(self.dim):
            step = math.sqrt(self.diagonals[which, j]) * rng.standard_normal()
            add_scaled(self.gain, step, self.factors[which, j])

    def reset(self, ridge: float) -> None:
        """Set every P to I / ridge."""
        self.factors.fill(0.0)
        self.diagonals.fill(1 / ridge)
        for which in range(len(self.factors)):
            for i in range(len(self.gain)):
                self.factors[which, i, i] = 1.0


def covariance(count: int, dim: int, ridge: float) -> Covariance:
    """`count` matrices of size `dim`, each starting as I / ridge."""
    size = padded(dim)
    require_matrices(count, dim)
    factors = aligned(count, size, size)
    factors.reshape(count, -1)[:, :: size + 1] = 1
    diagonals = aligned(count, size)
    diagonals += 1 / ridge
    return Covariance(
        factors, diagonals, dim, aligned(count, size), aligned(size), aligned(2, WIDTH)
    )


@kernel
def _project(factor: Floats, diagonal: Floats, x: Floats, out: Floats) -> float:
    variance = splat(0.0)
    for row in range(0, len(x), WIDTH):
        f = products(factor, row, x, row + WIDTH)
        store(out, row, f)
        variance = fma(f * f, load(diagonal, row), variance)
    result: float = total(variance)
    return result


@kernel
def _bierman_update(
    factor: Floats,
    diagonal: Floats,
    projection: Floats,
    weight: float,
    steps: Floats,
    gain: Floats,
    dim: int,
) -> None:
    spread, inverse = splat(1 / weight), splat(weight)
    for first in range(0, len(gain), WIDTH):
        f, d = load(projection, first), load(diagonal, first)
        spread_before, inverse_before = spread, inverse
        spread = splat(last(spread)) + running(d * f * f)
        inverse = splat(1.0) / spread
        store(diagonal, first, d * shifted(spread_before, spread) * inverse)
        store(steps, (0, 0), splat(-1.0) * f * shifted(inverse_before, inverse))
        store(steps, (1, 0), d * f)
        store(gain, first, splat(0.0))
        for i in range(0, first + WIDTH, WIDTH):
            partial = load(gain, i)
            for j in range(unsigned(min(WIDTH, dim - first))):
                old = load(factor, (first + signed(j), i))
                store(factor, (first + signed(j), i), fma(splat(steps[0, j]), partial, old))
                partial = fma(splat(steps[1, j]), old, partial)
            store(gain, i, partial)


@kernel
def _gershgorin(factor: Floats, diagonal: Floats, size: int, scales: Floats, out: Floats) -> None:
    zero = splat(0.0)
    for i in range(0, size, WIDTH):
        variances = splat(1e-300)  # not 0, since the lanes past `size` divide by it too
        for j in range(i, size):
            column = load(factor, (j, i))
            variances = fma(splat(diagonal[j]) * column, column, variances)
        store(scales, i, splat(1.0) / root(variances))
    for k in range(size):  # row k of P, which is also its column, as far as the diagonal's block
        reach = zero
        for i in range(0, k + 1, WIDTH):
            entries = zero
            for j in range(k, size):
                entries = fma(splat(diagonal[j] * factor[j, k]), load(factor, (j, i)), entries)
            entries = larger(entries, zero - entries)
            reach = fma(entries, load(scales, i), reach)
            if i + WIDTH <= k:
                store(out, i, fma(entries, splat(scales[k]), load(out, i)))
        out[k] += total(reach)
    for i in range(0, size, WIDTH):
        store(out, i, load(out, i) / load(scales, i))
