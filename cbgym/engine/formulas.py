"""Compiles methods of an ordinary object that only calculate, from their arguments and from `self`.

The object itself cannot be compiled. So the attributes that the methods read become the fields of
a state, and the methods become that state's.
"""

import dis
import functools
import inspect
import itertools
import operator
from collections.abc import Callable, Iterator
from types import CellType, CodeType, FunctionType
from typing import Any, NamedTuple

import numba
import numpy as np
from numba.core import types
from numba.extending import lower_builtin, type_callable

from cbgym.engine.pipelines import compile_inlined
from cbgym.engine.state import compiled, state


class NotCompilableError(Exception):
    """Its text says why, in a few words."""


class Formula(NamedTuple):
    """Some methods of a class, those that they call, and the attributes that they read."""

    methods: tuple[tuple[str, FunctionType], ...]
    attributes: tuple[str, ...]
    is_built_in: bool

    def state_of(self, owner: object) -> Any:
        """A state that has the methods, and the owner's attributes as they are now."""
        values = [_field(name, getattr(owner, name)) for name in self.attributes]
        return _state(self, *values or [0.0])


def find_formula(cls: type, *names: str) -> Formula:
    """The formula that starts from these methods."""
    methods: dict[str, FunctionType] = {}
    attributes, pending = set(), list(names)
    while pending:
        name = pending.pop()
        if not inspect.isfunction(member := inspect.getattr_static(cls, name, None)):
            attributes.add(name)
        elif name not in methods:
            methods[name] = member
            pending += _read_from_self(member.__code__)
    is_built_in = all(function.__module__.startswith("cbgym.") for function in methods.values())
    return Formula(tuple(sorted(methods.items())), tuple(sorted(attributes)), is_built_in)


def check_compiles(formula_state: Any, method: str) -> None:
    """Raise `NotCompilableError` unless the method compiles for floats, and gives a number."""
    kinds = [(x.dtype, x.ndim) if isinstance(x, np.ndarray) else type(x) for x in formula_state]
    key, problems = (method, *kinds), type(formula_state)._problems
    if numba.config.DISABLE_JIT:
        return
    if key not in problems:
        function = getattr(type(formula_state), method)
        floats = [types.float64] * (function.__code__.co_argcount - 1)
        try:
            found = compile_inlined(function, (numba.typeof(formula_state), *floats)).signature
            is_number = isinstance(found.return_type, types.Integer | types.Float | types.Boolean)
            problems[key] = None if is_number else "it does not always return a number"
        except Exception:  # Numba raises many kinds, and running it as Python shows a real mistake
            problems[key] = "it uses more than numbers, `math` and NumPy's functions of numbers"
    if problems[key]:
        raise NotCompilableError(problems[key])


def rescaled(formula_state: Any, fields: int, factor: float) -> Any:
    """A copy in which field i is multiplied by `factor` if bit i of `fields` is set."""
    values = (v * factor if fields >> i & 1 else v for i, v in enumerate(formula_state))
    return type(formula_state)(*values)


def _build_rescaled(context: Any, builder: Any, signature: Any, values: Any) -> Any:
    result, fields, factor = values
    for i, kind in enumerate(signature.args[0]):
        if kind == types.float64 and i < 63:
            value = builder.extract_value(result, i)
            chosen = builder.icmp_signed(
                "!=", builder.and_(fields, fields.type(1 << i)), fields.type(0)
            )
            value = builder.select(chosen, builder.fmul(value, factor), value)
            result = builder.insert_value(result, value, i)
    return result


type_callable(rescaled)(lambda context: lambda formula_state, fields, factor: formula_state)
lower_builtin(rescaled, types.BaseNamedTuple, types.Integer, types.Float)(_build_rescaled)


def _read_from_self(code: CodeType) -> Iterator[str]:
    for first, second in itertools.pairwise(dis.get_instructions(code)):
        loaded = first.argval[-1:] if isinstance(first.argval, tuple) else (first.argval,)
        is_self = "LOAD_FAST" in first.opname and loaded == code.co_varnames[:1]
        if is_self and second.opname in ("LOAD_ATTR", "LOAD_METHOD"):
            yield second.argval


def _field(name: str, value: Any) -> Any:
    if name.startswith("_"):
        raise NotCompilableError(f"self.{name} starts with an underscore")
    if isinstance(value, bool | np.bool_):
        return bool(value)
    if isinstance(value, int | float | np.integer | np.floating):
        return float(value)  # compiled integers overflow, and their negative powers are 0
    if value is None or isinstance(value, np.random.Generator):
        return value
    if isinstance(value, np.ndarray) and value.dtype.kind in "fiub":
        return value
    raise NotCompilableError(f"self.{name} is a {type(value).__name__}")


def _state(formula: Formula, *values: Any) -> Any:
    # Compiled code keeps the values of global names, so new values need new code.
    functions = map(operator.itemgetter(1), formula.methods)
    outside = () if formula.is_built_in else tuple(map(_outside_values, functions))
    return _state_class(formula, outside)(*values)


@functools.cache
def _state_class(formula: Formula, outside: tuple[Any, ...]) -> Any:
    def reduce(self: Any) -> tuple[Any, ...]:
        return _state, (formula, *self)

    methods = {name: f if formula.is_built_in else _frozen(f) for name, f in formula.methods}
    owners = sorted({function.__qualname__.partition(".")[0] for _, function in formula.methods})
    name = "Formula" + "".join(filter(str.isidentifier, owners))
    fields = dict.fromkeys(formula.attributes or ["unused"], Any)
    ours = [f.__module__ for _, f in formula.methods] if formula.is_built_in else ["formula"]
    cls: Any = state(type(name, (), methods | {"__annotations__": fields, "__module__": ours[0]}))
    cls.__reduce__, cls._problems = reduce, {}
    if formula.is_built_in:  # the cache on disk finds a class by its name
        formula.methods[0][1].__globals__[name] = cls
    return cls


def _outside(function: FunctionType) -> dict[str, Any]:
    """The global and enclosing names that a function uses, with their values."""
    code, cells = function.__code__, function.__closure__ or ()
    names = {
        name: function.__globals__[name] for name in code.co_names if name in function.__globals__
    }
    return names | {
        name: cell.cell_contents for name, cell in zip(code.co_freevars, cells, strict=True)
    }


def _is_helper(value: Any, function: FunctionType) -> bool:
    return inspect.isfunction(value) and value.__module__ == function.__module__


def _outside_values(function: FunctionType, callers: tuple[Any, ...] = ()) -> tuple[Any, ...]:
    if function in callers or _draws_globally(function):
        raise NotCompilableError("it calls itself, or draws from another generator than self.rng")

    def key(value: Any) -> Any:
        if _is_helper(value, function):
            return value, _outside_values(value, (*callers, function))
        return value.tobytes() if isinstance(value, np.ndarray) else repr(value)

    return tuple(map(key, _outside(function).values()))


def _frozen(function: FunctionType) -> Callable[..., Any]:
    """A copy of a user's function, which calls compiled copies of the user's other functions."""
    outside = {
        name: compiled(_frozen(value)) if _is_helper(value, function) else value
        for name, value in _outside(function).items()
    }
    cells = tuple(CellType(outside[name]) for name in function.__code__.co_freevars)
    scope = function.__globals__ | outside
    return FunctionType(function.__code__, scope, None, function.__defaults__, cells)


def _draws_globally(function: FunctionType) -> bool:
    """Whether it uses `random` or `np.random`, whose seeds compiled code does not follow."""
    modules = [getattr(value, "__name__", "") for value in _outside(function).values()]
    from_numpy = "numpy" in modules and "random" in function.__code__.co_names
    return from_numpy or any(name in ("random", "numpy.random") for name in modules)
