"""What an agent has learned: reading it by name, and copying it out of a state and back in."""

import functools
from collections.abc import Callable, Iterator
from typing import Any, Generic, TypeVar, cast, get_type_hints

import numpy as np
from numpy.typing import NDArray

from cbgym.engine.state import is_state

Arrays = dict[str, NDArray[Any]]
_T = TypeVar("_T")
_SETTINGS = int, float, str, tuple, np.generic, type(None)  # not saved, since they are built again
_AGENT_ATTRIBUTES = (  # those that `Agent` itself sets
    *("observation_space", "action_space", "n_arms", "n_inputs", "context_dim", "rng", "policy"),
    *("transform", "reward_range", "reward_hint", "weighted", "sees", "arguments", "arms"),
    *("encoder", "training_rounds", "_last", "_last_batch", "_masked", "_given", "_built"),
)


class learned(Generic[_T]):
    """Like `property`, for a learned value such as `agent.counts`. An array is a read-only copy.

    Unlike a property, it leaves a user's subclass free to have an attribute of the same name.
    """

    def __init__(self, read: Callable[[Any], _T]) -> None:
        self._read, self.__doc__ = read, read.__doc__

    def __get__(self, agent: Any, owner: type | None = None) -> _T:
        value: Any = self if agent is None else self._read(agent)
        if isinstance(value, np.ndarray):
            value = value.copy()
            value.flags.writeable = False
        return value  # type: ignore[no-any-return]


def learned_arrays(agent: Any) -> Arrays:
    """All that an agent's policy and transform have learned, by path. These are not copies."""
    arrays: Arrays = {}
    for name, part in _parts(agent):
        saved = {"": part} if isinstance(part, np.ndarray) else part.saved()
        arrays |= {f"{name}/{key}": array for key, array in saved.items()}
    return arrays


def restore(agent: Any, arrays: Arrays, fresh: tuple[str, ...] = ()) -> None:
    """Copy these `learned_arrays` into a new agent. Paths that start with one of `fresh` are left.

    Compiled code does not check its indices, so values that it could never have made are refused:
    NaN, negative or huge counters, `arms` that do not exist, and whatever a state's own
    `is_valid()` rejects.
    """
    for name, part in _parts(agent):
        if name.startswith(fresh):
            continue
        prefix = f"{name}/"
        saved = {k.removeprefix(prefix): v for k, v in arrays.items() if k.startswith(prefix)}
        if not isinstance(part, np.ndarray):
            part.restore(saved)
        elif "" not in saved or _form(saved[""]) != _form(part):
            raise ValueError(f"{name} differs")
        elif _is_built_in(agent) and not _is_possible(name, saved[""], part, agent.n_arms):
            raise ValueError(f"{name} holds an impossible value")
        else:
            part[...] = saved[""]
    for name, part in _states("policy", getattr(agent, "policy", None)):
        if hasattr(part, "is_valid") and not part.is_valid():
            raise ValueError(f"{name} holds an impossible value")


def own_attributes(agent: Any) -> dict[str, Any]:
    """The attributes that a user's subclass has added."""
    if type(agent).__module__.startswith("cbgym."):
        return {}
    ours = {*_AGENT_ATTRIBUTES, *agent._settings}
    if type(agent).build_policy.__module__.startswith("cbgym."):
        ours.update(agent._built or ())
    return {name: value for name, value in agent.__getstate__().items() if name not in ours}


def is_saveable_part(value: Any) -> bool:
    return is_state(value) or hasattr(value, "saved")


def _form(array: NDArray[Any]) -> tuple[Any, ...]:
    return array.shape, array.dtype.kind


def _is_built_in(agent: Any) -> bool:
    """Only built-in policies are validated. A user's policy is compiled with bounds checks."""
    return type(getattr(agent, "policy", None)).__module__.startswith("cbgym.")


def _is_possible(name: str, saved: NDArray[Any], start: NDArray[Any], n_arms: int) -> bool:
    if saved.dtype.kind == "i":
        limit = n_arms if name.endswith(".arms") else 2**62
        return bool(saved.min(initial=0) >= start.min(initial=0) and saved.max(initial=0) < limit)
    return saved.dtype.kind != "f" or bool(np.isnan(start).any() or not np.isnan(saved).any())


def _states(name: str, value: Any) -> Iterator[tuple[str, Any]]:
    if is_state(value):
        for field in _kept_fields(cast(Any, type(value))):
            yield from _states(f"{name}.{field}", getattr(value, field))
        yield name, value


def same_arrays(a: Arrays, b: Arrays) -> bool:
    return a.keys() == b.keys() and all(a[key].tobytes() == b[key].tobytes() for key in a)


def _parts(agent: Any) -> Iterator[tuple[str, Any]]:
    """Every array that is not scratch, and every object with `saved()` and `restore(arrays)`."""

    def walk(name: str, value: Any) -> Iterator[tuple[str, Any]]:
        if is_state(value):
            for field in _kept_fields(cast(Any, type(value))):
                yield from walk(f"{name}.{field}", getattr(value, field))
        elif isinstance(value, np.ndarray) or hasattr(value, "saved"):
            yield name, value
        elif not (isinstance(value, _SETTINGS) or callable(value) or value is agent.rng):
            raise ValueError(
                f"{name} is a {type(value).__name__}, which cannot be saved; give it saved() and "
                "restore(arrays), or annotate it as Scratch if it learns nothing"
            )

    yield from walk("policy", getattr(agent, "policy", None))
    yield from walk("transform", agent.transform)
    for name, value in own_attributes(agent).items():
        if is_saveable_part(value):
            yield from walk(f"self.{name}", value)


@functools.cache
def _kept_fields(cls: Any) -> list[str]:
    hints = get_type_hints(cls, include_extras=True)
    return [
        name for name in cls._fields if "scratch" not in getattr(hints[name], "__metadata__", ())
    ]
