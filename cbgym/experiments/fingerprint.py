"""A digest of values and code that is the same in every process, and changes when they do.

The digest of users' code covers its bytecode, and the globals, closures and modules that it uses.
So it works for a class from a notebook, and a new comment does not change it. The digest of
installed code covers its name, its version and the source of its whole package.
"""

import dis
import functools
import hashlib
import importlib
import importlib.util
import inspect
import os
import random
import site
import sys
import sysconfig
from collections.abc import Iterator
from pathlib import Path
from types import CodeType, FunctionType, MappingProxyType, ModuleType
from typing import Any

import numpy as np

from cbgym.results.versions import package_versions

_INSTALLED = (sysconfig.get_path("stdlib"), site.getusersitepackages(), *site.getsitepackages())
_BOOKKEEPING = {
    *("__annotations__", "__builtins__", "__cached__", "__dict__", "__doc__", "__file__"),
    *("__firstlineno__", "__loader__", "__module__", "__path__", "__slotnames__", "__spec__"),
    *("__warningregistry__", "__weakref__", "_abc_impl"),
}
# Seeded anew in each process, and held by SciPy's distributions and by `from random import choice`.
_GLOBAL_STREAMS = {id(vars(random)["_inst"]), id(vars(np.random.mtrand)["_rand"])}
_first_met: dict[tuple[str, int], tuple[object, str]] = {}


def fingerprint(value: object) -> str:
    """The digest of any value."""
    return _digest(value, {})


def named_files(value: object) -> set[str]:
    """The data files that are named in a value, or in the user's code that the value uses."""
    seen: dict[int, tuple[object, str]] = {}
    _digest(value, seen)
    lists = (each for each, _ in seen.values() if isinstance(each, list | tuple))
    names = (str(item) for each in lists for item in each if isinstance(item, str | Path))
    data = (name for name in names if os.path.splitext(name)[1] not in ("", ".py"))
    return set(filter(os.path.isfile, data))


def file_digest(path: str | Path) -> str:
    with open(path, "rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


@functools.cache
def installation() -> str:
    """The digest of cbgym's source and of the versions of its dependencies."""
    return fingerprint((sorted(_sources("cbgym") | _sources("cbgym.agents")), package_versions()))


def own_modules() -> dict[str, str]:
    """The digest of the file of each of the user's modules that this process has imported."""
    paths = {name: _path(name) for name in list(sys.modules) if not name.startswith("__")}
    own = (name for name, path in paths.items() if not _is_library(name.partition(".")[0], path))
    return {name: file_digest(paths[name]) for name in own if os.path.isfile(paths[name])}


def check_modules(expected: dict[str, str]) -> None:
    """In a worker, refuse to play if a module differs from the one in the study's digest."""
    for name, digest in expected.items():
        if os.path.isfile(path := _path(name)) and _first_digest(path) != digest:
            raise ValueError(
                f"a worker has another version of the module {name!r}; give Dask's workers the "
                "same file and restart them, and do not edit it during a study"
            )


_first_digest = functools.cache(file_digest)  # a later edit does not reach an imported module


def _path(module: str) -> str:
    # Not getattr, which would make a lazy module load itself.
    path = inspect.getattr_static(sys.modules.get(module), "__file__", None)
    return path if isinstance(path, str) else ""


def _digest(value: Any, seen: dict[int, tuple[object, str]]) -> str:
    if type(value) in (str, bytes, int, float, complex, bool, type(None)):
        return repr(value)
    if id(value) not in seen:
        seen[id(value)] = value, "cycle"  # holding the value keeps its id from being used again
        if isinstance(value, set | frozenset):
            parts = sorted(_digest(item, dict(seen)) for item in value)
        else:
            parts = [_digest(part, seen) for part in _parts(value)]
        text = repr((type(value).__name__, parts))
        seen[id(value)] = value, hashlib.sha256(text.encode()).hexdigest()[:32]
    return seen[id(value)][1]


def _parts(value: Any) -> Any:
    """The values that make up a value."""
    if id(value) in _GLOBAL_STREAMS:
        return ()
    if type(value) in (list, tuple):
        return value
    if type(value) in (dict, MappingProxyType):
        return list(value.items())
    if type(value) is np.ndarray and not value.dtype.hasobject:
        return str(value.dtype), value.shape, hashlib.sha256(value.tobytes()).digest()
    if isinstance(value, ModuleType):
        return _installed(value.__name__) or _members(value)
    if isinstance(value, type | FunctionType) and (library := _installed(value.__module__)):
        made = _captured(value) if isinstance(value, FunctionType) else ()
        return value.__qualname__, library, made
    if isinstance(value, type):
        return value.__bases__, _members(value)
    if isinstance(value, FunctionType):
        reached = list(_reached(value.__code__, value.__globals__))
        return value.__code__, reached, _captured(value), vars(value)
    if isinstance(value, CodeType):
        names = value.co_names, value.co_varnames
        return value.co_code, value.co_exceptiontable, value.co_consts, names
    if isinstance(value, property):
        return value.fget, value.fset
    if isinstance(value, functools.cached_property):
        return [value.func]
    if callable(wrapped := getattr(value, "__wrapped__", None)):  # static, cached or compiled
        return [wrapped]
    try:
        recipe = value.__reduce_ex__(4)
    except Exception:  # a lock, an open file or the like, which holds no setting
        return [type(value)]
    return [list(part) if isinstance(part, Iterator) else part for part in recipe]


def _members(holder: Any) -> list[tuple[str, Any]]:
    return sorted(item for item in vars(holder).items() if item[0] not in _BOOKKEEPING)


def _captured(function: FunctionType) -> tuple[Any, ...]:
    cells = [cell.cell_contents for cell in function.__closure__ or () if "empty" not in repr(cell)]
    return cells, function.__defaults__, function.__kwdefaults__


def _reached(code: CodeType, namespace: dict[str, Any]) -> Iterator[Any]:
    """The globals that code reads, and the modules that it imports as it runs."""
    steps = [step for step in dis.get_instructions(code) if step.opname != "EXTENDED_ARG"]
    for i, step in enumerate(steps):
        if step.opname in ("LOAD_GLOBAL", "LOAD_NAME"):
            yield namespace.get(step.argval)
        elif step.opname == "IMPORT_NAME":
            name, members = "." * steps[i - 2].argval + step.argval, steps[i - 1].argval
            try:
                name = importlib.util.resolve_name(name, namespace.get("__package__"))
                top = importlib.util.find_spec(name.partition(".")[0])
                if top and not _is_library(top.name, top.origin or ""):
                    yield __import__(name, fromlist=members or ["__name__"])
                elif top:
                    yield importlib.import_module(top.name)
            except (ImportError, ValueError):  # the run will say so, if it gets that far
                continue
    for inner in code.co_consts:
        if isinstance(inner, CodeType):
            yield from _reached(inner, namespace)


def _installed(name: str | None) -> tuple[str, ...] | None:
    """The name and the digest of an installed module, or None for a user's own."""
    top = str(name).partition(".")[0]
    if name == "__main__":
        return None
    if not _is_library(top, _path(str(name))):
        _require_unedited(str(name))
        return None
    known = top == "cbgym" or top in sys.stdlib_module_names  # `installation` covers these
    return str(name), "" if known else _package_digest(top)


def _require_unedited(name: str) -> None:
    """Python keeps a module as it was imported, while a new worker would read the edited file."""
    if not os.path.isfile(path := _path(name)):
        return
    spec, digest = sys.modules[name].__spec__, file_digest(path)  # each reload makes a new spec
    if _first_met.setdefault((path, id(spec)), (spec, digest))[1] != digest:
        raise ValueError(f"{path} was edited after it was imported; reload it, or restart Python")


def _is_library(top: str, path: str) -> bool:
    is_built_in = top in sys.stdlib_module_names and not Path(path).is_file()
    return top == "cbgym" or is_installed(path) or is_built_in


def is_installed(path: str) -> bool:
    """Whether a file belongs to Python or to an installed package."""
    return path.startswith(_INSTALLED) or "site-packages" in Path(path).parts


@functools.cache
def _package_digest(name: str) -> str:
    version = getattr(importlib.import_module(name), "__version__", "")
    return fingerprint((str(version), sorted(_sources(name))))


def _sources(name: str) -> set[str]:
    """The digest of each source file of a package, or of a lone module."""
    module = importlib.import_module(name)
    files = [path for at in getattr(module, "__path__", ()) for path in Path(at).rglob("*.py")]
    return {file_digest(path) for path in (*files, module.__file__) if path}
