"""Small vectors and matrices for compiled code, and fast arithmetic on them.

Arrays from `vectors` and `matrices` may be longer than asked for: each row is padded with zeros to
a whole number of lanes. The arithmetic here needs such arrays, and the zeros change no result.
"""

from cbgym.base.arguments import require_memory
from cbgym.base.arrays import Floats
from cbgym.engine.lanes import (
    WIDTH,
    aligned,
    at_least,
    fma,
    kernel,
    load,
    padded,
    products,
    splat,
    store,
    take,
    total,
    with_lane,
)
from cbgym.engine.state import unsigned


def vectors(*shape: int) -> Floats:
    """Zeros, whose last axis has at least the given length."""
    return aligned(*shape[:-1], padded(shape[-1]))


def matrices(*shape: int) -> Floats:
    """Zeros, whose last two axes have at least the given lengths."""
    return vectors(*shape[:-2], padded(shape[-2]), shape[-1])


def require_matrices(
    count: int, dim: int, hint: str = 'SquareCB(model="adagrad") needs only a vector an arm'
) -> None:
    """Refuse at once if `count` matrices of size `dim` would not fit in memory."""
    need = f"keeping {count:,} {'matrix' if count == 1 else 'matrices'} of {dim:,} by {dim:,}"
    require_memory(8 * count * padded(dim) ** 2, need, hint)


@kernel
def assign(y: Floats, x: Floats) -> None:
    """y[:len(x)] = x, for any x that fits."""
    for i in range(0, len(x), WIDTH):
        lanes = load(y, i)
        for lane in range(min(WIDTH, len(x) - i)):
            lanes = with_lane(lanes, lane, x[unsigned(i + lane)])
        store(y, i, lanes)


@kernel
def starts_with(y: Floats, x: Floats) -> bool:
    """Whether y[:len(x)] equals x, for any x that fits."""
    every = (1 << WIDTH) - 1
    same: int = every
    for i in range(0, len(x), WIDTH):
        old = load(y, i)
        new = take(x, i, old)
        same &= at_least(old, new) & at_least(new, old)
    return same == every


@kernel
def copy(y: Floats, x: Floats) -> None:
    """y[:] = x."""
    for i in range(0, len(y), WIDTH):
        store(y, i, load(x, i))


@kernel
def fill(y: Floats, value: float) -> None:
    """y[:] = value."""
    for i in range(0, len(y), WIDTH):
        store(y, i, splat(value))


@kernel
def dot(x: Floats, y: Floats) -> float:
    """x·y."""
    lanes = splat(0.0)
    for i in range(0, len(x), WIDTH):
        lanes = fma(load(x, i), load(y, i), lanes)
    result: float = total(lanes)
    return result


@kernel
def add_scaled(y: Floats, scale: float, x: Floats) -> None:
    """y += scale * x."""
    for i in range(0, len(y), WIDTH):
        store(y, i, fma(splat(scale), load(x, i), load(y, i)))


@kernel
def add_outer(matrix: Floats, scale: float, x: Floats) -> None:
    """matrix += scale * x·xᵀ."""
    for i in range(len(x)):
        add_scaled(matrix[i], scale * x[i], x)


@kernel
def scale_rows(matrix: Floats, factor: float) -> None:
    """matrix *= factor."""
    for row in range(len(matrix)):
        for i in range(0, matrix.shape[1], WIDTH):
            store(matrix, (row, i), splat(factor) * load(matrix, (row, i)))


@kernel
def quadratic_form(matrix: Floats, x: Floats) -> float:
    """xᵀ·matrix·x."""
    result = 0.0
    for i in range(len(x)):
        result += x[i] * dot(matrix[i], x)
    return result


@kernel
def multiply(matrix: Floats, x: Floats, out: Floats) -> None:
    """out = matrix @ x."""
    for row in range(0, matrix.shape[0], WIDTH):
        store(out, row, products(matrix, row, x, matrix.shape[1]))


@kernel
def multiply_lower(matrix: Floats, x: Floats, out: Floats) -> None:
    """out = matrix @ x, for a lower triangular matrix."""
    for row in range(0, len(out), WIDTH):
        store(out, row, products(matrix, row, x, row + WIDTH))
