"""Functions that are always compiled, because they use vector instructions."""

import contextlib
import functools
from collections.abc import Callable, Iterator
from typing import Any

from numba.core import config
from numba.core.registry import CPUDispatcher

from cbgym.engine.methods import declare_function
from cbgym.engine.pipelines import OPTIONS, EntryCompiler

_config: Any = config


def kernel(function: Callable[..., Any]) -> Any:
    """Marks a function that uses lanes. It is compiled even where its caller is interpreted."""

    @functools.cache
    def entry() -> Any:
        options = OPTIONS | {"nopython": True}
        return _AlwaysCompiled(function, targetoptions=options, pipeline_class=EntryCompiler)

    @functools.wraps(function)
    def from_python(*arguments: Any) -> Any:
        return entry()(*arguments)

    declare_function(function, from_python)
    return from_python


class _AlwaysCompiled(CPUDispatcher):  # type: ignore[misc]
    """Under `NUMBA_DISABLE_JIT=1` agents run as plain Python, but lanes have no Python form."""

    def compile(self, signature: Any) -> Any:
        with _jit_enabled():
            return super().compile(signature)


@contextlib.contextmanager
def _jit_enabled() -> Iterator[None]:
    before, _config.DISABLE_JIT = _config.DISABLE_JIT, 0
    try:
        yield
    finally:
        _config.DISABLE_JIT = before
