"""Named tuples of arrays whose methods run as Python or as compiled code.

Compiled code here may not allocate, which frees it from reference counting: whatever working
space it needs is a `Scratch` field of its state.
"""

import collections
import inspect
from collections.abc import Callable
from typing import Annotated, Any, TypeVar, cast, dataclass_transform

import numpy as np

from cbgym.base.arrays import Floats, Ints
from cbgym.engine.methods import declare_function, declare_methods

Scratch = Annotated[Floats, "scratch"]
"""Working space or a cache. It is not saved, so its first value must suit a trained state too."""
ScratchInts = Annotated[Ints, "scratch"]
DerivedInts = ScratchInts
Derived = Scratch
"""The same, for a value that follows from the context or the other fields, such as estimates."""

unsigned: Callable[[int], Any] = np.uint64
"""An index that compiled code need not check for a negative sign."""
signed: Callable[[int], Any] = np.int64
"""Compiled code turns a mix of signed and unsigned integers into a float. This avoids that."""

_T = TypeVar("_T")
_F = TypeVar("_F", bound=Callable[..., Any])


class _Declaration:
    """Tells Numba of some code, and again in any process that unpickles it.

    A script's classes and functions reach a worker by value, and their decorators do not run there.
    """

    def __init__(self, declare: Callable[[Any], object], code: Any) -> None:
        self._arguments = declare, code
        declare(code)

    def __reduce__(self) -> tuple[Any, ...]:
        return _Declaration, self._arguments


def compiled(function: _F) -> _F:
    """Let compiled code call a function. Called from Python, it stays plain Python."""
    vars(function)["_declaration"] = _Declaration(declare_function, function)
    return function


def compact(function: _F) -> _F:
    """Marks a long method or kernel that stays a call, and whose loops are not unrolled.

    A large agent then compiles much faster. Only what uses lanes gets vector instructions.
    """
    vars(function)["is_compact"] = True
    return function


@dataclass_transform(frozen_default=True)
def state(cls: type[_T]) -> type[_T]:
    """Make a class a named tuple of its annotated fields, with methods that can be compiled.

    Fields and methods are inherited. A field holds a number, a C-contiguous array or another
    state. If it holds any other object, the methods of the whole state run as plain Python.
    """
    bases = reversed(cls.__mro__)
    fields = list(dict.fromkeys(name for base in bases for name in inspect.get_annotations(base)))
    if not fields:
        raise TypeError(f"{cls.__name__} needs at least one field to be a state")
    namespace = {key: getattr(cls, key) for key in ("__module__", "__qualname__", "__doc__")}
    methods = [name for name, _ in inspect.getmembers(cls, inspect.isfunction) if name[:2] != "__"]
    namespace |= {"is_state": True, "_declaration": _Declaration(declare_methods, methods)}
    namespace |= {name: getattr(cls, name) for name in methods if hasattr(tuple, name)}
    joined = type(cls.__name__, (collections.namedtuple(cls.__name__, fields), cls), namespace)
    return cast(type[_T], joined)


def is_state(value: object) -> bool:
    return isinstance(value, tuple) and hasattr(value, "is_state")
