"""Saving the attributes that a user's subclass adds to an agent, such as its own counters."""

import collections
import functools
import inspect
from typing import Any

import gymnasium as gym
import numpy as np

from cbgym.agent.learned import Arrays, is_saveable_part, own_attributes

_CONTAINERS = {kind.__name__: kind for kind in (list, tuple, set, frozenset)}


def pack_attributes(agent: Any, arrays: Arrays) -> dict[str, Any]:
    """These attributes as JSON. Arrays go to `arrays`, and a value that cannot be saved raises."""
    packed = {}
    for name, value in own_attributes(agent).items():
        # The constructor makes code and spaces again, and `load_agent` asks for argument objects.
        is_code = inspect.isroutine(value) or isinstance(
            value, type | functools.partial | gym.Space
        )
        if is_code or value is agent.rng or is_saveable_part(value):
            continue
        try:
            packed[name] = _pack(value, arrays)
        except TypeError as error:
            if not any(value is argument for argument in agent.arguments.values()):
                raise ValueError(
                    f"self.{name} is or holds an object of type {error}, which cannot be saved; "
                    "give it saved() and restore(arrays), or leave it out in __getstate__"
                ) from None
    return packed


def restore_attributes(agent: Any, packed: dict[str, Any], arrays: Arrays) -> None:
    for name, item in packed.items():
        value = _unpack(item, arrays, fresh := vars(agent).get(name))
        if value is not fresh:
            setattr(agent, name, value)


def _pack(value: Any, arrays: Arrays) -> Any:
    if isinstance(value, np.ndarray | np.generic) and not value.dtype.hasobject:
        arrays[key := f"attribute{len(arrays)}"] = np.asarray(value)
        return ["array" if isinstance(value, np.ndarray) else "scalar", key]
    if value is None or isinstance(value, int | float | str):
        return value
    if isinstance(value, np.random.Generator):
        return ["generator", _pack(value.bit_generator.state, arrays)]
    if type(value) in (dict, collections.defaultdict, collections.Counter):
        return ["dict", [[_pack(k, arrays), _pack(v, arrays)] for k, v in value.items()]]
    if type(value) is collections.deque:
        return ["deque", [_pack(list(value), arrays), value.maxlen]]
    if type(value) in _CONTAINERS.values():
        return [type(value).__name__, [_pack(item, arrays) for item in value]]
    raise TypeError(type(value).__name__)


def _unpack(item: Any, arrays: Arrays, fresh: Any = None) -> Any:
    """The value that `_pack` described.

    `fresh` is the value that the constructor made. It is filled in place if possible, because other
    attributes may refer to it.
    """
    match item:
        case ["array", key]:
            array = arrays[key]
            fits = isinstance(fresh, np.ndarray) and fresh.flags.writeable
            if not (fits and (fresh.shape, fresh.dtype) == (array.shape, array.dtype)):
                return array
            fresh[...] = array
            return fresh
        case ["scalar", key]:
            return arrays[key][()]
        case ["generator", packed]:
            state = _unpack(packed, arrays)
            kinds = {kind.__name__: kind for kind in np.random.BitGenerator.__subclasses__()}
            if not isinstance(fresh, np.random.Generator):
                fresh = np.random.Generator(kinds[state["bit_generator"]]())
            fresh.bit_generator.state = state
            return fresh
        case ["dict", pairs]:
            fresh = fresh if isinstance(fresh, dict) else {}  # a defaultdict keeps its factory
            fresh.clear()
            fresh.update({_unpack(k, arrays): _unpack(v, arrays) for k, v in pairs})
            return fresh
        case ["deque", [packed, length]]:
            return collections.deque(_unpack(packed, arrays), length)
        case [kind, items]:
            return _CONTAINERS[kind](_unpack(each, arrays) for each in items)
    return item
