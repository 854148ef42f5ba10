"""The code and the attributes that some methods of an object can reach, with their types."""

import collections
from collections.abc import Iterator
from types import FunctionType
from typing import Any

import numba
import numpy as np
from numba.core import types

from cbgym.engine.jit.source import MISSING, Source, function_in, is_users, methods_of
from cbgym.engine.jit.structs import UNKNOWN, Deque, widen

PLAIN = bool, int, float, str, np.generic, np.ndarray, np.random.Generator, type(None)
LISTS = list, collections.deque
Fields = dict[str, dict[str, Any]]
"""For each class, the type of each attribute. An object inside another has a `Part` as its type."""


class Part(types.Dummy):  # type: ignore[misc]
    """An object of the class that has this name, before its fields' types are final."""


def label(cls: type) -> str:
    return cls.__qualname__


def is_part(value: object) -> bool:
    """Whether a value is an object whose attributes compiled code may use, such as an arm's."""
    is_space = type(value).__module__.startswith("gymnasium.spaces")
    return is_space or (is_users(type(value)) and hasattr(value, "__dict__"))


class Survey:
    """Finds what some methods use. It matches attributes by name, so it may find too much.

    Attributes:
        sources: Each function that can be called.
        classes: The class of each object that can be reached, by its label.
        fields: The attributes that compiled code can hold.
        unusable: Why it cannot hold each of the others.
    """

    def __init__(self, root: object, methods: tuple[str, ...]) -> None:
        self.sources: dict[FunctionType, Source] = {}
        self.classes: dict[str, type] = {}
        self.names, self.assigned = set(methods), set[str]()
        size = None
        while size != (size := (len(self.names), len(self.classes))):
            self.fields: Fields = {}
            self.unusable: dict[str, str] = {}
            self._seen: dict[int, object] = {}
            self._type_of(root)
            for cls in list(self.classes.values()):
                for name in sorted(self.names):
                    for function in methods_of(cls, name):
                        self._read(function)

    def lookups(self) -> Iterator[tuple[Source, tuple[str, ...]]]:
        """Each use of a global name."""
        return ((source, path) for source in self.sources.values() for path in source.paths)

    def _read(self, function: FunctionType) -> None:
        if function not in self.sources:
            source = self.sources[function] = Source(function)
            self.names |= source.attributes
            self.assigned |= source.assigned
            for path in source.paths:
                if (called := function_in(source.look_up(path))) and is_users(called):
                    self._read(called)

    def _type_of(self, value: Any) -> Any:
        """A value's type. A `TypeError` says why it has none."""
        if isinstance(value, PLAIN) or (isinstance(value, tuple) and _is_flat(value)):
            try:
                return numba.typeof(value)
            except Exception:  # Numba raises several kinds
                raise TypeError(f"holds {value!r:.60}, which is not made of numbers") from None
        if not (isinstance(value, LISTS) or is_part(value)):
            raise TypeError(f"holds a {type(value).__name__}")
        if id(value) in self._seen and (isinstance(value, LISTS) or is_users(type(value))):
            raise TypeError(f"holds a {type(value).__name__} that is also held elsewhere")
        self._seen[id(value)] = value
        if is_part(value):
            return self._part(value)
        item = UNKNOWN
        for each in value:
            if (item := widen(item, self._type_of(each))) is None:
                raise TypeError("is a list of different kinds of things")
        return types.List(item) if isinstance(value, list) else Deque(item, value.maxlen)

    def _part(self, value: Any) -> Part:
        name = label(type(value))
        if self.classes.setdefault(name, type(value)) is not type(value):
            raise TypeError(f"holds objects of two classes that are both named {name}")
        fields = self.fields.setdefault(name, {})
        for attribute in sorted(self.names):
            if attribute.startswith("__") or methods_of(type(value), attribute):
                continue
            if (held := getattr(value, attribute, MISSING)) is MISSING:
                continue
            try:
                kind = widen(fields.get(attribute, UNKNOWN), self._type_of(held))
                if kind is None:
                    raise TypeError(f"holds different kinds of things in each {name}")
                fields[attribute] = kind
            except TypeError as error:
                self.unusable[attribute] = f"`{attribute}` {error}"
        return Part(name)


def _is_flat(items: tuple[Any, ...]) -> bool:
    return type(items) is tuple and all(isinstance(item, PLAIN) for item in items)
