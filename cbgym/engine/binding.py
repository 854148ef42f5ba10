"""Calling compiled functions of a state from Python, cheaply, with the code cached on disk."""

import contextlib
import functools
import gc
import hashlib
import pickle
import sys
import threading
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from types import FunctionType, ModuleType
from typing import Any

import numba
import numpy as np
from numba.core import config, types
from numba.core.caching import FunctionCache
from numba.core.registry import cpu_target
from numba.core.runtime import rtsys
from numba.extending import NativeValue, intrinsic, models, register_model, unbox
from numba.np.random import generator_core  # noqa: F401 (it says how a Generator is laid out)

from cbgym.engine.pipelines import OPTIONS, EntryCompiler
from cbgym.engine.state import is_state

_PLAIN = float, int, np.generic, np.random.Generator, type(None)
_PLAIN_TYPES = frozenset([*_PLAIN, bool])
_compiling = threading.Lock()
_this_thread = threading.local()
_known: dict[Any, tuple[int, dict[Any, Callable[..., Any]]]] = {}  # size and entries, by layout
_dispatchers: list[Any] = []  # an entry point does not keep its code alive


class _Packed(types.NamedTuple):  # type: ignore[misc]
    """A state that is passed as the address of a copy in Numba's own layout.

    Converting a tuple of arrays on every call would cost microseconds. The copy points into the
    arrays of the Python state, which its `Binding` keeps alive.
    """


register_model(_Packed)(models.TupleModel)


@unbox(_Packed)  # type: ignore[untyped-decorator]
def _unpack(kind: Any, address: Any, c: Any) -> Any:
    layout = c.context.get_value_type(kind).as_pointer()
    return NativeValue(c.builder.load(c.builder.bitcast(c.pyapi.long_as_voidptr(address), layout)))


@intrinsic  # type: ignore[untyped-decorator]
def _write(_: Any, state: Any, address: Any) -> Any:
    def build(context: Any, builder: Any, signature: Any, values: Any) -> None:
        builder.store(values[0], builder.inttoptr(values[1], values[0].type.as_pointer()))

    return types.none(state, address), build


def _pack(state: Any, address: int) -> None:
    _write(state, address)


def is_interpreted() -> bool:
    """Whether `NUMBA_DISABLE_JIT=1` has turned compiling off."""
    return bool(config.DISABLE_JIT)


def work_seconds() -> float:
    """A clock that stands still while this thread compiles code, or loads it from disk."""
    return time.perf_counter() - float(getattr(_this_thread, "compile_seconds", 0.0))


class Binding:
    """A state, ready to be passed to functions marked `@compiled`.

    Attributes:
        is_compiled: False if the state holds a Python object, so that calls are interpreted.
            Under `NUMBA_DISABLE_JIT=1` all calls are interpreted, but this does not change.
    """

    def __init__(self, state: Any) -> None:
        self._state, layout = state, _layout(state)
        self.is_compiled = layout is not None
        self._is_plain = layout is None or is_interpreted()
        if not self._is_plain:
            size, self._entries = _known.get(layout) or _known.setdefault(
                layout, (_size(state), {})
            )
            self._memory = np.empty(size, np.uint8)
            self._address = self._memory.ctypes.data
            self._entry(_pack, (0,))(state, self._address)

    def bind(self, function: Callable[..., Any], *examples: Any) -> Callable[..., Any]:
        """`function` with the state as its first argument, compiled for arguments like `examples`.

        The result checks nothing: an array of another dtype or rank would be misread.
        """
        if self._is_plain:
            return functools.partial(function, self._state)
        bound = functools.partial(self._entry(function, examples), self._address)
        vars(bound)["binding"] = self  # keeps the memory alive
        return bound

    def call(self, function: Callable[..., Any], *arguments: Any) -> Any:
        """`function(state, *arguments)`, for numbers, None, generators and arrays."""
        return self.bind(function, *arguments)(*arguments)

    def _entry(self, function: Any, examples: tuple[Any, ...]) -> Callable[..., Any]:
        kinds = [(x.dtype, x.ndim) if isinstance(x, np.ndarray) else type(x) for x in examples]
        key = (function, *kinds)
        if (entry := self._entries.get(key)) is None:
            began = work_seconds()
            with _compiling, _without_collection():
                entry = self._entries.get(key) or _compile(function, self._state, examples)
                self._entries[key] = entry
            _this_thread.compile_seconds = time.perf_counter() - began
        return entry


class _Cache(FunctionCache):  # type: ignore[misc]
    """A damaged file is compiled and written again, and a full disk only means no cache."""

    def load_overload(self, signature: Any, context: Any) -> Any:
        # Numba's own method first imports all that compiling needs, which takes far longer.
        rtsys.initialize(context)
        try:
            return self._load_overload(signature, context)
        except Exception:  # unpickling damaged bytes can raise anything
            with contextlib.suppress(OSError):
                self.flush()
            return None

    def save_overload(self, signature: Any, result: Any) -> None:
        with contextlib.suppress(OSError, EOFError, pickle.UnpicklingError):
            super().save_overload(signature, result)


def enable_cache(dispatcher: Any) -> None:
    """Keep a dispatcher's compiled code on disk."""
    with contextlib.suppress(RuntimeError):  # no folder is writable
        dispatcher._cache = _Cache(dispatcher.py_func)


@contextlib.contextmanager
def _without_collection() -> Iterator[None]:
    """The compiler makes millions of objects, and searching them for cycles slows it by a sixth."""
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_enabled:
            gc.enable()


def _size(state: Any) -> int:
    with _compiling:
        target = cpu_target.target_context
        return int(target.get_abi_sizeof(target.get_value_type(numba.typeof(state))))


def _layout(value: Any) -> Any:
    """What decides a value's Numba type, or None if it has none. Far quicker than `typeof`."""
    if type(value) in _PLAIN_TYPES:
        return type(value)
    if isinstance(value, np.ndarray):
        flags = value.flags
        return value.dtype, value.ndim, flags.c_contiguous, flags.forc, flags.writeable
    if is_state(value):
        fields = tuple(map(_layout, value))
        return None if None in fields else (type(value), fields)
    return type(value) if isinstance(value, _PLAIN) else None


def _compile(function: Any, state: Any, examples: tuple[Any, ...]) -> Callable[..., Any]:
    def type_of(value: Any) -> Any:
        if isinstance(value, np.ndarray):
            return types.Array(numba.from_dtype(value.dtype), value.ndim, "A")
        return numba.typeof(value)

    kind = numba.typeof(state)
    first = kind if function is _pack else _Packed(tuple(kind), kind.instance_class)
    signature = (first, *map(type_of, examples))

    # Numba's cache watches one file and is not safe for two processes that add different
    # signatures. So each entry is a function of its own, named after all the source it uses.
    entry = FunctionType(function.__code__, function.__globals__, closure=function.__closure__)
    modules = sorted({function.__module__, *_modules(state)})
    ours = all(module.startswith("cbgym.") for module in modules)
    if ours:
        sources = sorted({_digest(module) for start in modules for module in _imports(start)})
        digest = hashlib.sha256(repr((sources, modules, signature)).encode()).hexdigest()
        entry.__qualname__ = f"{function.__name__}_{digest[:20]}"
    is_long = any(isinstance(x, np.ndarray) for x in examples)
    options = OPTIONS | {"_nrt": function is _pack, "nogil": is_long}
    dispatcher = numba.njit(pipeline_class=EntryCompiler, **options)(entry)
    if ours:
        enable_cache(dispatcher)
    entry_point: Callable[..., Any] = dispatcher.compile(signature)
    _dispatchers.append(dispatcher)
    return entry_point


def _modules(value: Any) -> Iterator[str]:
    if is_state(value):
        yield type(value).__module__
        for field in value:
            yield from _modules(field)


@functools.cache
def _imports(start: str) -> set[str]:
    """A module, and every module of ours from which it takes a function or class, recursively."""
    found, pending = {start, __name__}, [start]
    while pending:
        for value in vars(sys.modules[pending.pop()]).values():
            module = (
                value.__name__
                if isinstance(value, ModuleType)
                else getattr(value, "__module__", "")
            )
            if str(module).startswith("cbgym.") and module not in found:
                found.add(module)
                pending.append(module)
    return found


@functools.cache
def _digest(module: str) -> str:
    return hashlib.sha256(Path(str(sys.modules[module].__file__)).read_bytes()).hexdigest()
