"""Many copies of one state, held as one whose arrays have a leading axis, so that they compile."""

import operator
from collections.abc import Callable
from typing import Any, TypeVar, cast

import numpy as np
from numba.core import types
from numba.extending import lower_builtin, type_callable

from cbgym.engine.state import is_state

_S = TypeVar("_S")


def stacked(one: _S, count: int) -> _S:
    """`count` copies of a state. Its methods are not for calling: take a `member` first."""
    arrays = {id(array): array for array in arrays_of(one)}  # two fields may hold the same one
    copies = {key: np.repeat(array[None], count, axis=0) for key, array in arrays.items()}
    return each_array(one, lambda array: copies[id(array)])


def member(stack: _S, index: int) -> _S:
    """One of the copies, as views. Compiled code may call this too."""
    return each_array(stack, operator.itemgetter(index))


def arrays_of(one: object) -> list[Any]:
    """Every array in a state, in order."""
    arrays: list[Any] = []
    each_array(one, arrays.append)
    return arrays


def each_array(value: _S, change: Callable[[Any], Any]) -> _S:
    """A copy of a state, with `change(array)` in place of each array."""
    if is_state(value):
        return type(value)(*(each_array(field, change) for field in cast(Any, value)))
    return cast(_S, change(value)) if isinstance(value, np.ndarray) else value


def _member_type(kind: Any) -> Any:
    if isinstance(kind, types.BaseNamedTuple):
        return types.BaseTuple.from_types(list(map(_member_type, kind)), kind.instance_class)
    return kind.copy(ndim=kind.ndim - 1) if isinstance(kind, types.Array) else kind


def _build_member(context: Any, builder: Any, signature: Any, values: Any) -> Any:
    def take(kind: Any, value: Any) -> Any:
        if isinstance(kind, types.BaseNamedTuple):
            fields = [take(field, builder.extract_value(value, i)) for i, field in enumerate(kind)]
            return context.make_tuple(builder, _member_type(kind), fields)
        if isinstance(kind, types.Array):
            row = _member_type(kind)(kind, signature.args[1])
            return context.get_function(operator.getitem, row)(builder, (value, values[1]))
        return value

    return take(signature.args[0], values[0])


type_callable(member)(lambda context: lambda stack, index: _member_type(stack))
lower_builtin(member, types.BaseNamedTuple, types.Integer)(_build_member)
