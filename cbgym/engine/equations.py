"""Linear equations A·θ = b that stay solved while A gains x·xᵀ and b gains multiples of x.

Neither A nor b is stored. The factors of A⁻¹ and the solution θ are, and each change updates both
in O(d²). A caller has K vectors x at a time, which it names by their index from 0 to K - 1.
"""

import math
from typing import Any

import numpy as np
from numpy.random import Generator

from cbgym.base.arrays import Floats
from cbgym.engine.covariance import Covariance, covariance
from cbgym.engine.lanes import WIDTH, fma, kernel, load, products, put, root, splat, store, total
from cbgym.engine.state import Scratch, state
from cbgym.engine.vectors import (
    add_scaled,
    assign,
    copy,
    dot,
    fill,
    matrices,
    multiply,
    starts_with,
    vectors,
)

_MARGIN = 1 + 1e-9  # so that rounding cannot take a bound below its value
_UPDATES, _NEXT_BOUND = range(2)


@state
class Equations:
    """K systems that are all given the same x. Each starts from A = ridge·I and b = 0."""

    theta: Floats  # a row for each system
    inverses: Covariance
    dim: int
    x: Scratch
    squares: Scratch
    variances: Scratch  # xᵀA⁻¹x of each system; -1 until it is needed
    pending: Scratch  # what `add_to_a` leaves for `add_to_b`: 1 / (1 + weight·xᵀA⁻¹x), weight·θ·x
    ceilings: Scratch  # for each system, c and v such that xᵀA⁻¹x ≤ Σ c·x² + (v·x)²
    directions: Scratch
    counts: Scratch  # each system's updates, and the count at which its ceiling is next lowered

    def system(self, k: int) -> int:
        return k

    def vector(self, k: int) -> Floats:
        return self.x

    def set_x(self, x: Floats) -> None:
        """Set the x that the other methods use. Entries after the given ones stay as they are."""
        if len(x) and (x[0] != self.x[0] or not starts_with(self.x, x)):
            assign(self.x, x)
            fill(self.variances, -1.0)

    def theta_dot_x(self, k: int) -> float:
        """θ·x."""
        product: float = dot(self.theta[self.system(k)], self.vector(k))
        return product

    def every_theta_dot_x(self, out: Floats) -> None:
        """θ·x for each k. `out` is from `vectors(K)`."""
        multiply(self.theta, self.x, out)

    def x_inverse_a_x(self, k: int) -> float:
        """xᵀA⁻¹x."""
        if self.variances[k] < 0:
            self.variances[k] = self.inverses.variance(k, self.x)
        variance: float = self.variances[k]
        return variance

    def bound_norms(self, out: Floats) -> None:
        """An upper bound on sqrt(xᵀA⁻¹x) for each k, at a cost of O(d) each."""
        _bound_all(self.ceilings, self.directions, self.x, self.squares, out)

    def add_to_a(self, k: int, weight: float) -> None:
        """A += weight·x·xᵀ."""
        system, counts = self.system(k), self.counts
        share = 1 / (1 + weight * self.x_inverse_a_x(k))
        self.inverses.update(system, weight)
        self.pending[0], self.pending[1] = share, weight * self.theta_dot_x(k)
        self.variances[system] = -1.0
        counts[system, _UPDATES] += 1

    def add_to_b(self, k: int, factor: float) -> None:
        """b += factor·x. Call it straight after `add_to_a`: the two change θ in one pass."""
        system, counts = self.system(k), self.counts
        share, expected = self.pending[0], self.pending[1]
        add_scaled(self.theta[system], (factor - expected) * share, self.inverses.gain)
        if counts[system, _UPDATES] >= counts[system, _NEXT_BOUND]:
            counts[system, _NEXT_BOUND] *= 1.25
            self.inverses.fit_bound(system, self.ceilings[system], self.directions[system])

    def add_to_last_of_b(self, amount: float) -> None:
        """b[-1] += amount, in every system. The last column of A⁻¹ = U·D·Uᵀ is D[-1]·U[:, -1]."""
        last, inverses = self.dim - 1, self.inverses
        for system in range(len(self.counts)):
            step = amount * inverses.diagonals[system, last]
            add_scaled(self.theta[system], step, inverses.factors[system, last])

    def reset(self, ridge: float) -> None:
        """Go back to A = ridge·I and b = 0."""
        self.inverses.reset(ridge)
        self.theta.fill(0.0)
        self.ceilings.fill(1 / ridge)
        self.directions.fill(0.0)
        self.variances.fill(-1.0)
        for system in range(len(self.counts)):
            self.counts[system, _UPDATES] = 0.0
            self.counts[system, _NEXT_BOUND] = self.dim

    def solutions(self) -> Floats:
        """Each system's θ, as a row. For plain Python."""
        return self.theta[: len(self.counts), : self.dim]


@state
class RowEquations(Equations):
    """The same, where x is a row for each k. There is a system for each k, or one for all."""

    def system(self, k: int) -> int:
        return min(k, len(self.counts) - 1)

    def vector(self, k: int) -> Floats:
        row: Floats = self.x[k]
        return row

    def set_x(self, x: Floats) -> None:
        for k in range(len(x)):
            copy(self.x[k], x[k])

    def every_theta_dot_x(self, out: Floats) -> None:
        for k in range(len(self.x)):
            out[k] = self.theta_dot_x(k)

    def x_inverse_a_x(self, k: int) -> float:
        return self.inverses.variance(self.system(k), self.x[k])

    def bound_norms(self, out: Floats) -> None:
        for k in range(len(self.x)):
            system, x = self.system(k), self.x[k]
            along = dot(self.directions[system], x)
            out[k] = _MARGIN * math.sqrt(_weighted_square(self.ceilings[system], x) + along * along)

    def draw_dot_x(self, rng: Generator, out: Floats) -> None:
        """e·x for each k, with one draw e ~ N(0, A⁻¹) from the first system."""
        self.inverses.draw(0, rng)
        for k in range(len(self.x)):
            out[k] = dot(self.inverses.gain, self.x[k])


def equations(count: int, dim: int, ridge: float, ends_in_one: bool) -> Equations:
    """`count` systems of size `dim`. If x always ends in 1, `set_x` takes the entries before it."""
    fields = _fields(count, dim, ridge)
    x = vectors(dim)
    x[dim - 1] = ends_in_one
    return Equations(x=x, **fields)


def row_equations(count: int, dim: int, ridge: float, n_rows: int) -> RowEquations:
    """One system of size `dim`, or `n_rows` of them. `set_x` takes `vectors(n_rows, dim)`."""
    return RowEquations(**_fields(count, dim, ridge), x=vectors(n_rows, dim))


def _fields(count: int, dim: int, ridge: float) -> dict[str, Any]:
    inverses = covariance(count, dim, ridge)  # first, since it refuses what would not fit
    ceilings, variances = matrices(count, dim), vectors(count)
    ceilings += 1 / ridge
    variances -= 1
    return {
        "theta": matrices(count, dim),
        "inverses": inverses,
        "dim": dim,
        "squares": vectors(dim),
        "variances": variances,
        "pending": np.zeros(2),
        "ceilings": ceilings,
        "directions": matrices(count, dim),
        "counts": np.full((count, 2), (0.0, dim)),
    }


@kernel
def _bound_all(
    ceilings: Floats, directions: Floats, x: Floats, squares: Floats, out: Floats
) -> None:
    for i in range(0, len(x), WIDTH):
        lanes = load(x, i)
        store(squares, i, lanes * lanes)
    for k in range(0, len(out), WIDTH):
        along = products(directions, k, x, len(x))
        bound = fma(along, along, products(ceilings, k, squares, len(x)))
        put(out, k, splat(_MARGIN) * root(bound))


@kernel
def _weighted_square(weights: Floats, x: Floats) -> float:
    lanes = zero = splat(0.0)
    for i in range(0, len(x), WIDTH):
        lanes = fma(fma(load(x, i), load(x, i), zero), load(weights, i), lanes)
    result: float = total(lanes)
    return result
