"""NumPy calls and builtins that Numba lacks, or accepts in fewer forms than Python does."""

import ast
import operator
from typing import Any

import numba
import numpy as np
from numba.core import types
from numba.cpython.unsafe.tuple import tuple_setitem

from cbgym.engine.jit.integers import CHECKED, are_integers
from cbgym.engine.jit.overloads import Function, by_type, depth, dtype_of, is_absent, plain


@by_type
def as_operand(value: Any) -> Function:
    """NumPy takes a list wherever it takes an array."""
    if isinstance(value, types.List | types.RangeType):
        return lambda value: array(value)
    return lambda value: value


@by_type
def array(value: Any, dtype: Any = None) -> Function:
    if not is_absent(dtype):
        return lambda value, dtype=None: asarray(value).astype(dtype)
    if isinstance(value, types.Array):
        return lambda value, dtype=None: value.copy()
    if isinstance(value, types.RangeType):
        return lambda value, dtype=None: np.arange(value.start, value.stop, value.step)
    if depth(value) < 2:
        return lambda value, dtype=None: np.array(value)
    element = dtype_of(value)

    def stacked(value: Any, dtype: Any = None) -> Any:
        shape = asarray(value[0]).shape
        result = np.empty((len(value),) + shape, element)  # noqa: RUF005
        for i in range(len(value)):
            row = asarray(value[i])
            if row.shape != shape:
                raise ValueError("the rows of an array must have the same shape")
            result[i] = row
        return result

    return stacked


@by_type
def asarray(value: Any, dtype: Any = None) -> Function:
    if isinstance(value, types.Array):
        return lambda value, dtype=None: np.asarray(value, dtype)
    return lambda value, dtype=None: array(value, dtype)


@by_type
def stack(rows: Any, axis: Any = None) -> Function:
    """Numba stacks only tuples."""
    if is_absent(axis):
        return lambda rows, axis=None: asarray(rows)
    return lambda rows, axis=None: np.stack(rows, axis)


@by_type
def vstack(rows: Any) -> Function:
    return (lambda rows: asarray(rows)) if depth(rows) == 2 else lambda rows: np.vstack(rows)


@plain
def flatnonzero(values: Any) -> Any:
    found, count = np.empty(values.size, np.int64), 0
    for i, value in enumerate(values.flat):
        found[count] = i
        count += value != 0
    return found[:count]


@by_type
def clip(value: Any, a_min: Any, a_max: Any) -> Function:
    if is_absent(a_min):
        return lambda value, a_min, a_max: np.minimum(value, a_max)
    if is_absent(a_max):
        return lambda value, a_min, a_max: np.maximum(value, a_min)
    return lambda value, a_min, a_max: np.minimum(np.maximum(value, a_min), a_max)


@by_type
def divide(left: Any, right: Any, out: Any = None, where: Any = True) -> Function:
    if is_absent(out):
        return lambda left, right, out=None, where=True: np.divide(left, right)

    def into(left: Any, right: Any, out: Any = None, where: Any = True) -> Any:
        out[:] = np.where(where, left / right, out)
        return out

    return into


@plain
def argsort(values: Any, kind: str = "quicksort") -> Any:
    order = np.argsort(values, kind="mergesort")
    ordered = values[order]
    if kind != "stable" and np.any(ordered[1:] == ordered[:-1]):
        with numba.objmode(order="intp[::1]"):  # only NumPy knows how it orders ties
            order = np.argsort(values, kind=kind)  # type: ignore[arg-type]
    return order


def _reduction(whole: Function) -> Function:
    """A reduction that also takes `axis` and `keepdims`."""

    @plain
    def along(values: Any, axis: int) -> Any:
        """The results, in the shape of `values` with a 1 for the axis."""
        axis %= values.ndim
        shape = tuple_setitem(values.shape, axis, 1)
        after = 1
        for size in np.array(values.shape)[axis + 1 :]:
            after *= size
        block = np.ascontiguousarray(values).reshape(-1, values.shape[axis], after)
        results = [whole(block[i, :, j]) for i in range(len(block)) for j in range(after)]
        return np.array(results).reshape(shape)

    def choose(values: Any, axis: Any = None, keepdims: Any = None) -> Function:
        if not is_absent(keepdims):  # the translation drops `keepdims=False`
            return lambda values, axis=0, keepdims=None: along(as_operand(values), axis)
        if is_absent(axis) or depth(values) == 1:
            return lambda values, axis=None, keepdims=None: whole(asarray(values))
        return lambda values, axis=None, keepdims=None: _squeeze(along(asarray(values), axis), axis)

    return by_type(choose)


@plain
def _squeeze(values: Any, axis: int) -> Any:
    """`values` without an axis of length 1."""
    shape = values.shape[1:]
    for i in range(axis % values.ndim):
        shape = tuple_setitem(shape, i, values.shape[i])
    return np.ascontiguousarray(values).reshape(shape)


@plain
def _length(values: Any) -> Any:
    return np.sqrt(np.sum(values * values))


_euclidean = _reduction(_length)


@by_type
def norm(values: Any, ord: Any = None, axis: Any = None, keepdims: Any = None) -> Function | None:
    if is_absent(ord):
        return lambda values, ord=None, axis=None, keepdims=None: _euclidean(values, axis, keepdims)
    return (lambda values, ord=None: np.linalg.norm(values, ord)) if is_absent(axis) else None


@plain
def _logsumexp(values: Any) -> Any:
    return values.max() + np.log(np.exp(values - values.max()).sum())


@plain
def _softmax(values: Any) -> Any:
    weights = np.exp(values - values.max())
    return weights / weights.sum()


@plain
def _expit(values: Any) -> Any:
    return 1 / (1 + np.exp(-values))


@plain
def pick(pairs: Any, largest: bool) -> Any:
    """`max` or `min` with a key, given (item, key) pairs: the first item whose key is best."""
    if not len(pairs):
        raise ValueError("max and min need at least one item")
    best = pairs[0]
    for pair in pairs:
        if pair[1] > best[1] if largest else pair[1] < best[1]:
            best = pair
    return best[0]


@plain
def formatted(template: str, values: Any) -> Any:
    """An f-string. Numba cannot format numbers, so Python does."""
    with numba.objmode(text="unicode_type"):
        text = template.format(*values)
    return text  # noqa: RET504 (objmode cannot return)


@by_type
def power(base: Any, exponent: Any) -> Function:
    """`**` as a call, since Numba would multiply out a constant power, and round differently."""
    if are_integers(base, exponent):
        checked = CHECKED[operator.pow]
        return lambda base, exponent: checked(base, exponent)
    return lambda base, exponent: base**exponent


@by_type
def operate(
    operation: Any, left: Any, right: Any, left_is_python: Any, right_is_python: Any
) -> Any:
    """Arithmetic as in NumPy 2, where a Python number does not widen a float32 operand."""
    if not isinstance(left_is_python, types.Literal):
        return None

    def narrows(number: Any, is_python: Any, other: Any) -> bool:
        single = getattr(other, "dtype", other) == types.float32
        return bool(is_python.literal_value and isinstance(number, types.Number) and single)

    if are_integers(left, right) and (checked := CHECKED.get(operation.typing_key)):
        return lambda operation, left, right, _, __: checked(left, right)
    if narrows(left, left_is_python, right):
        return lambda operation, left, right, _, __: operation(np.float32(left), right)
    if narrows(right, right_is_python, left):
        return lambda operation, left, right, _, __: operation(left, np.float32(right))
    return lambda operation, left, right, _, __: operation(left, right)


_NAMES = "sum", "prod", "mean", "var", "max", "min", "argmax", "argmin", "any", "all"
_REDUCTIONS = {name: _reduction(getattr(np, name)) for name in _NAMES}


@by_type
def variance(values: Any, axis: Any = None, ddof: Any = 0, keepdims: Any = None) -> Function:
    biased = _REDUCTIONS["var"]

    def corrected(values: Any, axis: Any = None, ddof: int = 0, keepdims: Any = None) -> Any:
        n = asarray(values).size if axis is None else asarray(values).shape[axis]
        return biased(values, axis, keepdims) * (n / (n - ddof))

    return corrected


deviation = plain(
    lambda values, axis=None, ddof=0, keepdims=None: np.sqrt(variance(values, axis, ddof, keepdims))
)

OPERATORS: dict[type, Function] = {
    ast.Add: operator.add,
    ast.Sub: operator.sub,
    ast.Mult: operator.mul,
    ast.Pow: power,
    ast.Div: operator.truediv,
}
FUNCTIONS: dict[Any, Function] = {getattr(np, name): _REDUCTIONS[name] for name in _NAMES} | {
    np.amax: _REDUCTIONS["max"],
    np.amin: _REDUCTIONS["min"],
    np.argsort: argsort,
    np.array: array,
    np.asarray: asarray,
    np.clip: clip,
    np.divide: divide,
    np.flatnonzero: flatnonzero,
    np.linalg.norm: norm,
    np.squeeze: _squeeze,
    np.std: deviation,
    np.var: variance,
    np.vstack: vstack,
    np.stack: stack,
    any: _REDUCTIONS["any"],
    all: _REDUCTIONS["all"],
}
SCIPY_SPECIAL = {"expit": _expit, "logsumexp": _reduction(_logsumexp), "softmax": _softmax}
METHODS: dict[str, Function] = _REDUCTIONS | {
    "argsort": argsort,
    "clip": clip,
    "popleft": plain(lambda items: items.pop(0)),
    "squeeze": _squeeze,
    "std": deviation,
    "var": variance,
    "tolist": plain(lambda values: list(values)),
}
