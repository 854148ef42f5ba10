"""Teaches Numba to call our functions, and the methods of a state's class, as inlined code."""

import functools
import inspect
from collections.abc import Callable
from typing import Any

from numba.core import types
from numba.core.imputils import impl_ret_borrowed
from numba.core.typing.templates import (
    AbstractTemplate,
    AttributeTemplate,
    fold_arguments,
    infer_global,
)
from numba.extending import infer_getattr, lower_builtin, models, register_model

from cbgym.engine.pipelines import compile_inlined

_names: set[str] = set()


def declare_function(function: Callable[..., Any], name: Any = None) -> None:
    """Make a function callable from compiled code: as itself, or as the object `name`."""
    name = name or function

    class Call(AbstractTemplate):  # type: ignore[misc]
        key = name

        def generic(self, arguments: Any, keywords: Any) -> Any:
            return _signature(function, arguments, keywords)

    infer_global(name, types.Function(Call))
    lower_builtin(name, types.VarArg(types.Any))(functools.partial(_call, function))


def declare_methods(names: list[str]) -> None:
    """Make named tuples' methods of these names callable from compiled code."""
    for name in set(names) - _names:
        _names.add(name)
        lower = lower_builtin((_Methods, name), types.BaseNamedTuple, types.VarArg(types.Any))
        lower(functools.partial(_call_method, name))


class _StateModel(models.TupleModel):  # type: ignore[misc]
    """Passes a state as one value. Numba would pass each of its hundreds of numbers on its own,
    and writing that code takes a sixth of the time to compile an agent."""

    def get_argument_type(self) -> Any:
        return self.get_value_type()

    def as_argument(self, builder: Any, value: Any) -> Any:
        return value

    def from_argument(self, builder: Any, value: Any) -> Any:
        return value


@register_model(types.NamedTuple)  # type: ignore[untyped-decorator]
def _model(manager: Any, kind: Any) -> Any:
    is_state = hasattr(kind.instance_class, "is_state")
    return (_StateModel if is_state else models.TupleModel)(manager, kind)


def _signature(function: Callable[..., Any], arguments: Any, keywords: Any) -> Any:
    parameters = inspect.signature(function)
    kinds = fold_arguments(
        parameters,
        arguments,
        keywords,
        lambda position, parameter, kind: kind,
        lambda position, parameter, default: types.Omitted(default),
        lambda position, parameter, kinds: types.StarArgTuple(kinds),
    )
    return compile_inlined(function, tuple(kinds)).signature.replace(pysig=parameters)


def _call(function: Any, context: Any, builder: Any, signature: Any, values: Any) -> Any:
    result = compile_inlined(function, signature.args)
    context.add_linking_libs([result.library])
    value = context.call_internal(builder, result.fndesc, result.signature, values)
    # It counted no references, but a user's own `numba.njit` function that calls it does.
    return impl_ret_borrowed(context, builder, result.signature.return_type, value)


def _call_method(name: str, context: Any, builder: Any, signature: Any, values: Any) -> Any:
    method = getattr(signature.args[0].instance_class, name)
    return _call(method, context, builder, signature, values)


@infer_getattr
class _Methods(AttributeTemplate):  # type: ignore[misc]
    key = types.BaseNamedTuple

    def generic_resolve(self, owner: Any, name: str) -> Any:
        function: Any = getattr(owner.instance_class, name, None)
        if not (hasattr(owner.instance_class, "is_state") and inspect.isfunction(function)):
            return None

        class Call(AbstractTemplate):  # type: ignore[misc]
            key = (_Methods, name)

            def generic(self, arguments: Any, keywords: Any) -> Any:
                if keywords or len(arguments) + 1 != function.__code__.co_argcount:
                    raise TypeError(f"{function.__qualname__} needs each argument, by position")
                return _signature(function, (owner, *arguments), {}).as_method()

        return types.BoundFunction(Call, owner)
