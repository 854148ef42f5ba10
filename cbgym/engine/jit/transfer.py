"""Copying an object's attributes into the form that a struct is made from, and back."""

import collections
from typing import Any

import numba
import numpy as np
from numba.core import types
from numba.np.numpy_support import as_dtype

from cbgym.engine.jit.structs import Deque, Struct, widen
from cbgym.engine.jit.survey import LISTS, label

_SCALARS = bool, int, float, str, tuple, np.generic, type(None)


class MisfitError(Exception):
    """A value does not have the type that the code was compiled for."""


def export(value: Any, kind: Any, objects: list[Any], seen: set[int]) -> Any:
    """`value` as exactly this type. Each object met is added to `objects`."""
    if isinstance(kind, types.Optional):
        return None if value is None else export(value, kind.type, objects, seen)
    if isinstance(kind, types.Array):
        return _array(value, kind)
    if isinstance(kind, Struct) and kind.owner.partition(":")[2] == label(type(value)):
        objects.append(value)
        fields = kind.attributes.items()
        number = len(objects) - 1
        return number, *(export(getattr(value, n, None), k, objects, seen) for n, k in fields)
    if isinstance(kind, types.List) and isinstance(value, LISTS) and id(value) not in seen:
        seen.add(id(value))
        if getattr(value, "maxlen", None) == getattr(kind, "maxlen", None):
            return [export(item, kind.dtype, objects, seen) for item in value]
    elif isinstance(value, np.random.Generator):
        if isinstance(kind, types.NumPyRandomGeneratorType):
            return value
    elif isinstance(value, _SCALARS) and widen(kind, numba.typeof(value)) == kind:
        return as_dtype(kind).type(value) if isinstance(kind, types.Number) else value
    raise MisfitError


def _array(value: Any, kind: Any) -> Any:
    if not isinstance(value, np.ndarray) or value.ndim != kind.ndim:
        raise MisfitError
    in_order = {"C": value.flags.c_contiguous, "F": value.flags.f_contiguous, "A": True}
    dtype = as_dtype(kind.dtype)
    fits = np.can_cast(value.dtype, dtype) and (value.flags.writeable or not kind.mutable)
    if not (fits and in_order[kind.layout]):
        raise MisfitError
    return value.astype(dtype, copy=False)


def restore(value: Any, kind: Any, objects: list[Any], assigned: set[str], old: Any = None) -> Any:
    """Copy exported values back after compiled code has run, into the same objects and lists."""
    if value is None:
        return None
    kind = kind.type if isinstance(kind, types.Optional) else kind
    if isinstance(kind, Struct):
        owner = objects[value[0]]
        for (name, field), held in zip(kind.attributes.items(), value[1:], strict=True):
            before = vars(owner).get(name, getattr(type(owner), name, None))
            held = restore(held, field, objects, assigned, None if name in assigned else before)
            if name in assigned and (held is not None or before is not None):
                vars(owner)[name] = held
        return owner
    if isinstance(kind, types.List):
        items = [restore(item, kind.dtype, objects, assigned) for item in value]
        if old is None:
            return collections.deque(items, kind.maxlen) if isinstance(kind, Deque) else items
        old.clear()
        old.extend(items)
        return old
    return value
