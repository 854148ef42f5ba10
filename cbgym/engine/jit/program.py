"""Compiling some functions of an object, together with all the code and state that they reach."""

import ast
import hashlib
import inspect
import re
from collections.abc import Callable, Mapping
from pathlib import Path
from types import FunctionType, ModuleType
from typing import Any

import numba
import numpy as np
from numba.core import types
from numba.core.compiler_lock import global_compiler_lock
from numba.core.errors import NumbaError, UnsupportedBytecodeError

from cbgym.engine.jit import cache, linalg_calls, numpy_calls, transfer
from cbgym.engine.jit.errors import explain
from cbgym.engine.jit.machine_code import compile_function
from cbgym.engine.jit.overloads import Function, by_type
from cbgym.engine.jit.source import methods_of
from cbgym.engine.jit.structs import Struct, WiderType, address_of, settled, struct_at, widen
from cbgym.engine.jit.survey import Part, Survey, label
from cbgym.engine.jit.syntax import is_numpy
from cbgym.engine.jit.translate import Translator

Entry = tuple[Function, tuple[Any, ...]]
Entries = Callable[[Function, Callable[[str], Function]], Mapping[str, Entry]]
"""Given the function from an address to the object, and its methods by name: each function to
compile, with examples of its arguments. Each returns an int."""


def is_enabled() -> bool:
    """False under Numba's debugging switch, `NUMBA_DISABLE_JIT=1`."""
    return not numba.config.DISABLE_JIT


class Program:
    """Machine code for objects like this one, from the disk's cache where it is there.

    Args:
        root: The object.
        methods: The names of the methods that the entries call.
        entries: Makes the functions to compile.
        float32: Whether the methods are given float32 arrays that they use.
    """

    def __init__(self, root: object, methods: tuple[str, ...], entries: Entries, float32: bool):
        self._survey = survey = Survey(root, methods)
        self._cls = type(root)
        self._globals = [(s, path, _snapshot(s.look_up(path))) for s, path in survey.lookups()]
        self._digest = self._fingerprint(entries)
        self._describe(float32)
        self.kind: Struct
        # The fingerprint cannot see an edit to a function that the user compiled with Numba.
        self._is_cached = not any(_is_numbas(value) for _, _, value in self._globals)
        with global_compiler_lock:
            cached = cache.load(self._digest) if self._is_cached else None
            self.kind, self._code = cached or self._compile(entries)
        fields = self.kind.attributes.items()
        self.changed = [n for n, kind in fields if n in survey.assigned or _holds_parts(kind)]

    def function(self, name: str) -> Function:
        """An entry, to call from Python. It checks nothing about its arguments."""
        return self._code[name].entry_point  # type: ignore[no-any-return]

    def address(self, name: str) -> int:
        """An entry, for `call_address`."""
        code = self._code[name]
        return int(code.library.get_pointer_to_function(code.fndesc.llvm_func_name))

    def pack(self, root: object) -> tuple[int, Callable[[], None]] | None:
        """The address of a struct with the object's state, and the function that copies it back.

        None if the object's types, or the global names that it uses, are no longer the same.
        """
        if any(_snapshot(source.look_up(path)) != was for source, path, was in self._globals):
            return None
        objects: list[Any] = []
        try:
            values = transfer.export(root, self.kind, objects, set())
        except transfer.MisfitError:
            return None
        memory, address = self.function("_pack")(values)

        def unpack(_alive: object = (memory, values)) -> None:
            state = self.function("_unpack")(address)
            transfer.restore(state, self.kind, objects, self._survey.assigned)

        return address, unpack

    def _describe(self, float32: bool) -> None:
        """Set the attributes that a `Translator` reads. `Surroundings` lists them."""
        survey, same_bits = self._survey, linalg_calls.NEED_SAME_BITS & self._survey.names
        self.functions = numpy_calls.FUNCTIONS | linalg_calls.FUNCTIONS[bool(same_bits)]
        fields = [pair for each in survey.fields.values() for pair in each.items()]
        optional = {name for name, kind in fields if isinstance(kind, types.Optional)}
        self.changing = survey.assigned | optional
        self.always_none = {name for name, kind in fields if kind == types.none} - self.changing
        self.always_none -= {name for name, kind in fields if kind != types.none}
        self.properties = {
            name
            for cls in survey.classes.values()
            for name in survey.names
            if methods_of(cls, name) and isinstance(inspect.getattr_static(cls, name), property)
        }
        arrays = {name for name, kind in fields if isinstance(kind, types.Array)}
        self.numpy_names = _numpy_names(survey, arrays) if float32 else None
        self._translations: dict[Any, Function] = {}
        self._started: set[Any] = set()

    def translated(self, function: FunctionType, cls: type | None) -> Function:
        """The compiled form of a user's function, as a method of `cls` or on its own."""
        source, key = self._survey.sources[function], (function, cls)
        if self._translations.setdefault(key, None) is None:  # type: ignore[arg-type]
            if key in self._started:
                raise source.error(source.tree.lineno, "It calls itself; write a loop instead.")
            self._started.add(key)
            translator = Translator(source, cls, self)
            number = list(self._survey.sources).index(function)
            name = f"{function.__name__}_{len(self._translations)}_{self._digest}"
            self._translations[key] = translator.translate(name, f"<jit {number}>")
        return self._translations[key]

    def method(self, cls: type, name: str, after: FunctionType | None = None) -> Function | None:
        """A class's method; or for `super()`, the next one that `after`'s class inherits."""
        bases = cls.__mro__
        if after is not None:
            owner = next(b for b in bases if after in methods_of(b, after.__name__, own=True))
            bases = bases[bases.index(owner) + 1 :]
        found = [function for base in bases for function in methods_of(base, name, own=True)]
        found = [function for function in found if function is not after]
        return self.translated(found[0], cls) if found else None

    def method_of_part(self, name: str) -> Function | None:
        """A function that calls this method on any of the objects inside the root."""
        classes = self._survey.classes.items()
        parts = {key: self.method(cls, name) for key, cls in classes if cls is not self._cls}
        if not any(parts.values()):
            return None

        def choose(owner: Any, *_: Any, **__: Any) -> Function | None:
            if isinstance(owner, Struct):
                return parts.get(owner.owner.partition(":")[2])
            others = f"lambda owner, *arguments: owner.{name}(*arguments)"
            return eval(others)  # type: ignore[no-any-return]

        return by_type(choose, boundscheck=True)

    def _compile(self, entries: Entries) -> tuple[Struct, dict[str, Any]]:
        while True:
            kind = self._struct(label(self._cls))
            try:
                code = self._attempt(kind, entries)
            except WiderType as wider:
                self._widen(wider)
            else:
                if self._is_cached:
                    cache.save(self._digest, kind, code)
                return kind, code

    def _attempt(self, kind: Struct, entries: Entries) -> dict[str, Any]:
        at = struct_at(kind)
        wanted = dict(entries(at, lambda name: self.method(self._cls, name)))  # type: ignore[arg-type, return-value]
        code, failures = {}, []
        for name, (function, examples) in wanted.items():
            try:  # try them all: a later one may give the type that an earlier one lacks
                code[name] = self._entry(name, function, tuple(map(_type_of, examples)))
            except (NumbaError, UnsupportedBytecodeError) as error:
                failures.append(error)
        if failures:
            short = explain(failures[0], self._survey)
            short.__context__, short.__suppress_context__ = failures[0], True
            raise short
        code["_pack"] = self._entry("_pack", lambda struct: address_of(struct), (kind,))
        code["_unpack"] = self._entry("_unpack", lambda where: at(where), (types.intp,))
        return code

    def _entry(self, name: str, function: Function, arguments: tuple[Any, ...]) -> Any:
        function.__qualname__ = f"{name}_{self._digest}"
        return compile_function(function, arguments)

    def _widen(self, wider: WiderType) -> None:
        fields = self._survey.fields[wider.owner.partition(":")[2]]
        old = fields.get(wider.name, types.none)
        if (new := widen(old, wider.kind)) in (None, old) or wider.name in self._survey.unusable:
            source = next(s for s in self._survey.sources.values() if wider.name in s.attributes)
            raise explain(wider, self._survey, source) from None
        fields[wider.name] = new

    def _struct(self, name: str) -> Struct:
        def resolve(kind: Any) -> Any:
            if isinstance(kind, Part):
                return self._struct(kind.name)
            return settled(kind, resolve)

        fields = self._survey.fields[name].items()
        usable = {key: resolve(kind) for key, kind in fields if key not in self._survey.unusable}
        return Struct(f"{self._digest}:{name}", usable)

    def _fingerprint(self, entries: Entries) -> str:
        """A hash of everything that the machine code depends on."""
        survey = self._survey
        ours = [*sorted(Path(__file__).parent.glob("*.py")), Path(inspect.getfile(entries))]
        parts = [
            [path.read_bytes() for path in ours],
            [(ast.dump(s.tree), _defaults(s.function)) for s in survey.sources.values()],
            [(path, value) for _, path, value in self._globals],
            [[label(base) for base in cls.__mro__] for cls in survey.classes.values()],
            [source.function.__qualname__ for source in survey.sources.values()],
            survey.fields,
            sorted(survey.unusable),
        ]
        return hashlib.sha256(re.sub(r" at 0x\w+", "", repr(parts)).encode()).hexdigest()[:24]


def _defaults(function: FunctionType) -> Any:
    return function.__defaults__, function.__kwdefaults__


def _is_numbas(value: Any) -> bool:
    return type(value).__module__.startswith("numba.")


def _snapshot(value: Any) -> Any:
    """A value to compare later, to see whether a global name still has the same meaning."""
    if isinstance(value, np.ndarray):
        return value.dtype, value.shape, hashlib.sha256(value.tobytes()).digest()
    return value if callable(value) or isinstance(value, ModuleType) else repr(value)


def _type_of(example: Any) -> Any:
    if isinstance(example, np.ndarray):
        return types.Array(numba.from_dtype(example.dtype), example.ndim, "C")
    return numba.typeof(example)


def _holds_parts(kind: Any) -> bool:
    return isinstance(getattr(kind, "type", kind), Struct | types.List)


def _numpy_names(survey: Survey, names: set[str]) -> set[str]:
    """Add the names and attributes that are ever given one of NumPy's numbers."""
    nodes = [node for source in survey.sources.values() for node in ast.walk(source.tree)]
    assignments = [node for node in nodes if isinstance(node, ast.Assign | ast.AugAssign)]
    size = None
    while size != (size := len(names)):
        for node in assignments:
            if is_numpy(node.value, names):
                for target in getattr(node, "targets", None) or [node.target]:  # type: ignore[union-attr]
                    for each in getattr(target, "elts", [target]):
                        names.add(getattr(each, "id", None) or getattr(each, "attr", ""))
    return names
