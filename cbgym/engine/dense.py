"""The arithmetic of a dense layer, on arrays from `vectors` and `matrices`."""

import math
from typing import Any

from cbgym.base.arrays import Floats
from cbgym.engine.lanes import WIDTH, fma, if_at_least, kernel, larger, load, root, splat, store
from cbgym.engine.state import compact, compiled

BETA1, BETA2 = 0.9, 0.995
AVERAGE, MEAN, SQUARE = range(3)


@kernel
@compact
def adam_step(
    weights: Floats, gradient: Floats, history: Floats, rate: float, decay: float, averaging: float
) -> None:
    """One step of Adam with decoupled weight decay.

    `history` holds running averages of the weights, of the gradient and of its square. The tiny
    terms keep out subnormal numbers, which are slow.
    """
    for i in range(len(weights)):
        for j in range(0, weights.shape[1], WIDTH):
            g, weight = load(gradient, (i, j)), load(weights, (i, j))
            mean = _follow(history, (MEAN, i, j), g + splat(1e-30), 1 - BETA1)
            square = _follow(history, (SQUARE, i, j), g * g + splat(2e-10), 1 - BETA2)
            weight = weight - splat(rate) * (mean / root(square) + splat(decay) * weight)
            store(weights, (i, j), weight)
            _follow(history, (AVERAGE, i, j), weight, averaging)


@kernel
def _follow(averages: Floats, index: tuple[int, int, int], lanes: Any, rate: float) -> Any:
    """Move running averages towards `lanes`, and return them."""
    old = load(averages, index)
    new = fma(splat(rate), lanes - old, old)
    store(averages, index, new)
    return new


@kernel
@compact
def matmul(left: Floats, right: Floats, out: Floats) -> None:
    """out = left @ right, eight rows at a time. `left` may be a transposed view.

    BLAS would start threads for products this small, and round differently with their number.
    """
    for i in range(0, len(left), 8):
        for j in range(0, out.shape[1], WIDTH):
            a = b = c = d = e = f = g = h = splat(0.0)
            for k in range(len(right)):
                lanes = load(right, (k, j))
                a = fma(splat(left[i, k]), lanes, a)
                b = fma(splat(left[i + 1, k]), lanes, b)
                c = fma(splat(left[i + 2, k]), lanes, c)
                d = fma(splat(left[i + 3, k]), lanes, d)
                e = fma(splat(left[i + 4, k]), lanes, e)
                f = fma(splat(left[i + 5, k]), lanes, f)
                g = fma(splat(left[i + 6, k]), lanes, g)
                h = fma(splat(left[i + 7, k]), lanes, h)
            for row, lanes in enumerate((a, b, c, d, e, f, g, h)):
                store(out, (i + row, j), lanes)


@kernel
def relu(units: Floats) -> None:
    """Set the negative units to 0."""
    for j in range(0, len(units), WIDTH):
        store(units, j, larger(load(units, j), splat(0.0)))


@kernel
def relu_backward(units: Floats, errors: Floats) -> None:
    """Set the errors to 0 where the units are not positive."""
    zero = splat(0.0)
    for j in range(0, len(units), WIDTH):
        store(errors, j, if_at_least(zero, load(units, j), zero, load(errors, j)))


@compiled
def asinh(z: float) -> float:
    """Faster than `math.asinh`, which also keeps the digits of a very small result."""
    return math.copysign(math.log(abs(z) + math.sqrt(z * z + 1)), z)


@kernel
def column_squares(matrix: Floats, out: Floats) -> None:
    """The sum of the squares in each column."""
    for j in range(0, len(out), WIDTH):
        squares = splat(0.0)
        for i in range(len(matrix)):
            lanes = load(matrix, (i, j))
            squares = fma(lanes, lanes, squares)
        store(out, j, squares)


@kernel
def shrink_columns(matrix: Floats, amount: float, scratch: Floats) -> None:
    """Shorten each column except the first by `amount`, or to 0: a step of the group lasso."""
    column_squares(matrix, scratch)
    scratch[0] = math.inf
    for j in range(0, len(scratch), WIDTH):
        lengths = root(load(scratch, j) + splat(1e-20))
        factors = larger(splat(1.0) - splat(amount) / lengths, splat(0.0))
        for i in range(len(matrix)):
            store(matrix, (i, j), factors * load(matrix, (i, j)))
