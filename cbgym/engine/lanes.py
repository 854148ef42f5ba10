"""Arithmetic on eight floats at once, inside functions marked `@kernel`.

A bandit's vectors are short, and the loops that LLVM vectorises by itself spend most of their
time on setting up and on leftovers. Spelling the lanes out is several times as fast, and fixes
the order of every sum, so that all callers round alike. Narrower processors split the lanes.

Lanes take `+`, `-`, `*` and `/`. `load` and `store` need rows that are `padded`.
"""

import functools
import math
from typing import Any

import numpy as np
from llvmlite import ir
from numba.core import types

from cbgym.base.arrays import Floats
from cbgym.engine.intrinsics import (
    EACH,
    INT,
    INTS,
    LANES,
    VECTOR,
    Array,
    call,
    fold,
    keep_rolled,
    load_inside,
    operation,
    repeat,
    select_larger,
    shuffle,
)
from cbgym.engine.intrinsics import WIDTH as WIDTH
from cbgym.engine.kernels import kernel as kernel


def padded(length: int) -> int:
    """The next multiple of `WIDTH`."""
    return -(-length // WIDTH) * WIDTH


def aligned(*shape: int) -> Floats:
    """Zeros that start on a cache line, so that no lanes straddle two."""
    size = math.prod(shape)
    spare = np.zeros(size + 7)
    start = -spare.ctypes.data % 64 // 8
    return spare[start : start + size].reshape(shape)


@operation(LANES)
def load(builder: Any, array: Array, index: Any) -> Any:
    """`array[index]` and the entries after it."""
    return builder.load(array.address(index), align=8)


@operation(types.none)
def store(builder: Any, array: Array, index: Any, lanes: Any) -> None:
    """Write to `array[index]` and the entries after it."""
    builder.store(lanes, array.address(index), align=8)


@operation(LANES)
def take(builder: Any, vector: Any, index: Any, fill: Any) -> Any:
    """`load` from a vector of any length, with `fill` past its end. A number fills every lane."""
    if isinstance(vector, Array):
        return load_inside(builder, vector, index, fill)
    return repeat(builder, vector)


@operation(types.none)
def put(builder: Any, vector: Array, index: Any, lanes: Any) -> None:
    """`store` as much as fits in a vector of any length."""
    arguments = lanes, vector.address(index), ir.IntType(32)(1), vector.inside(index)
    call(builder, f"masked.store.v{WIDTH}f64.p0", ir.VoidType(), *arguments)


@operation(LANES)
def where(builder: Any, mask: Array, index: Any, a: Any, b: Any) -> Any:
    """a where the flags from `mask[index]` on are set, and b where they are not or have ended."""
    unset = ir.VectorType(ir.IntType(8), WIDTH)(None)
    flags = load_inside(builder, mask, index, unset)
    return builder.select(builder.icmp_unsigned("!=", flags, unset), a, b)


@operation(LANES)
def with_lane(builder: Any, a: Any, lane: Any, number: Any) -> Any:
    """a, with one lane replaced. Loading lanes that were just stored one by one would stall."""
    keep_rolled(builder)
    chosen = builder.icmp_signed("==", INTS(list(EACH)), repeat(builder, lane))
    return builder.select(chosen, repeat(builder, number), a)


@operation(LANES)
def splat(builder: Any, number: Any) -> Any:
    """One float in every lane."""
    return repeat(builder, number)


@operation(LANES)
def fma(builder: Any, a: Any, b: Any, c: Any) -> Any:
    """a * b + c."""
    return call(builder, f"fmuladd.v{WIDTH}f64", VECTOR, a, b, c)


@operation(LANES)
def root(builder: Any, a: Any) -> Any:
    """The square roots."""
    return call(builder, f"sqrt.v{WIDTH}f64", VECTOR, a)


@operation(LANES)
def larger(builder: Any, a: Any, b: Any) -> Any:
    """a where it is above b, and else b."""
    return select_larger(builder, a, b)


@operation(types.int64)
def at_least(builder: Any, a: Any, b: Any) -> Any:
    """A bit for each lane, set where a >= b."""
    return builder.zext(builder.bitcast(builder.fcmp_ordered(">=", a, b), ir.IntType(WIDTH)), INT)


@operation(LANES)
def if_at_least(builder: Any, a: Any, b: Any, then: Any, otherwise: Any) -> Any:
    """`then` where a >= b, and `otherwise` elsewhere."""
    return builder.select(builder.fcmp_ordered(">=", a, b), then, otherwise)


@operation(types.float64)
def total(builder: Any, a: Any) -> Any:
    """The sum of the lanes."""
    return fold(builder, builder.fadd, a)


@operation(LANES)
def sums(builder: Any, *rows: Any) -> Any:
    """The total of each of eight, as the lanes of one."""
    for order in ((0, 8, 2, 10, 4, 12, 6, 14), *[(0, 1, 4, 5, 8, 9, 12, 13)] * 2):
        partners = [lane + order[2] // 2 for lane in order]
        rows = tuple(
            builder.fadd(shuffle(builder, a, b, order), shuffle(builder, a, b, partners))
            for a, b in zip(rows[::2], rows[1::2], strict=True)
        )
    return rows[0]


@operation(LANES)
def running(builder: Any, a: Any) -> Any:
    """The sum of each lane and those before it."""
    for step in (1, 2, 4):
        a = builder.fadd(a, shuffle(builder, VECTOR(None), a, (WIDTH + i - step for i in EACH)))
    return a


@operation(LANES)
def shifted(builder: Any, earlier: Any, a: Any) -> Any:
    """The last lane of `earlier`, then all but the last of a."""
    return shuffle(builder, earlier, a, (WIDTH - 1 + lane for lane in EACH))


@operation(types.float64)
def last(builder: Any, a: Any) -> Any:
    """The last lane."""
    return builder.extract_element(a, INT(WIDTH - 1))


def _tag_bits(builder: Any, count: Any) -> Any:
    zeros = call(builder, "ctlz.i64", INT, count, ir.IntType(1)(1))
    return builder.and_(builder.lshr(INT(-1), zeros), INT(2**48 - 1))  # so LLVM knows the sign


@operation(LANES)
def tagged(builder: Any, a: Any, index: Any, count: Any) -> Any:
    """a, with its last bits given up to hold each lane's position in a vector of `count`."""
    kept = repeat(builder, builder.not_(_tag_bits(builder, count)))
    positions = builder.add(repeat(builder, index), INTS(list(EACH)))
    bits = builder.or_(builder.and_(builder.bitcast(a, INTS), kept), positions)
    return builder.bitcast(bits, VECTOR)


@operation(types.int64)
def largest_tag(builder: Any, a: Any, count: Any) -> Any:
    """The position that `tagged` wrote in the largest lane."""
    top = fold(builder, functools.partial(select_larger, builder), a)
    return builder.and_(builder.bitcast(top, INT), _tag_bits(builder, count))


@kernel
def products(matrix: Floats, row: int, x: Floats, stop: int) -> Any:
    """The products of eight rows with x, up to the column `stop`."""
    a = b = c = d = e = f = g = h = splat(0.0)
    for i in range(0, stop, WIDTH):
        lanes = load(x, i)
        a = fma(load(matrix, (row, i)), lanes, a)
        b = fma(load(matrix, (row + 1, i)), lanes, b)
        c = fma(load(matrix, (row + 2, i)), lanes, c)
        d = fma(load(matrix, (row + 3, i)), lanes, d)
        e = fma(load(matrix, (row + 4, i)), lanes, e)
        f = fma(load(matrix, (row + 5, i)), lanes, f)
        g = fma(load(matrix, (row + 6, i)), lanes, g)
        h = fma(load(matrix, (row + 7, i)), lanes, h)
    return sums(a, b, c, d, e, f, g, h)
