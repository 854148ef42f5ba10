"""Running a notebook's graded definitions, and none of its experiments."""

import __future__

import ast
import json
import linecache
import re
import symtable
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, NoReturn, TypeGuard

CELL = "cell "  # how the name of a cell starts, in a traceback
Definition = ast.FunctionDef | ast.ClassDef


def run_definitions(path: Path, parts: Sequence[str], namespace: dict[str, Any]) -> None:
    """Run, in order, the statements that set the parts or a name that those statements use."""
    statements: list[tuple[str, ast.stmt]] = []
    broken: dict[str, SyntaxError] = {}
    for name, source in _code_cells(path):
        linecache.cache[name] = len(source), None, source.splitlines(True), name
        try:
            statements += [(name, statement) for statement in _parse(source, name).body]
        except SyntaxError as error:
            broken |= dict.fromkeys(re.findall(r"(?m)^(?:def|class) +(\w+)", source), error)

    written = {each.name for _, each in statements if _is_written(each)}
    stand_ins = {name: _raising(error) for name, error in broken.items() if name not in written}
    namespace.update(stand_ins)
    steps = []
    for name, statement in statements:
        # An experiment may reuse an answer's name, as in `ips = ips(...)` or an import.
        spared = written.intersection(parts) - _defined(statement, written) | stand_ins.keys()
        steps.append((name, statement, spared, *_names(statement, spared)))
    needed = {*parts, "*"}
    while more := {name for *_, sets, uses in steps if sets & needed for name in uses} - needed:
        needed |= more

    lazy_annotations = __future__.annotations.compiler_flag
    for name, statement, spared, sets, _ in steps:
        if sets & needed:
            answers = {key: namespace[key] for key in spared & namespace.keys()}
            exec(compile(ast.Module([statement], []), name, "exec", lazy_annotations), namespace)
            namespace.update(answers)


def _is_written(statement: ast.stmt) -> TypeGuard[Definition]:
    """Whether this defines a function or a class, and is no longer the starter's."""
    return isinstance(statement, Definition) and "NotImplementedError" not in ast.unparse(statement)


def _defined(statement: ast.stmt, written: set[str]) -> set[str]:
    """The names that a statement gives to code, as in `def f` or `UCB = SecondTry`."""
    if isinstance(statement, ast.Assign):
        value = statement.value
        if isinstance(value, ast.Lambda) or ast.unparse(value) in written:
            return set(map(ast.unparse, statement.targets))
    return {node.name for node in ast.walk(statement) if isinstance(node, Definition)}


def _raising(error: SyntaxError) -> type:
    """A stand-in for a definition in a cell with a syntax error. It raises only when it is used."""

    class Unreadable:
        def __new__(cls, *args: Any, **kwargs: Any) -> NoReturn:
            raise error

    return Unreadable


def _code_cells(path: Path) -> Iterator[tuple[str, str]]:
    try:
        cells = json.loads(path.read_bytes())["cells"]
    except (ValueError, LookupError, TypeError) as error:
        raise ValueError(f"{path.name} is not a notebook: save it from Jupyter again") from error
    for number, cell in enumerate(cells, 1):
        if cell["cell_type"] == "code":
            yield f"{CELL}{number}", "".join(cell["source"])


def _parse(source: str, name: str) -> ast.Module:
    """IPython's `%magic` and `!shell` lines are left out, one by one as the parser meets them."""
    lines = source.split("\n")
    while True:
        try:
            symtable.symtable("\n".join(lines), name, "exec")
            return ast.parse("\n".join(lines), name)
        except SyntaxError as error:
            row = min(error.lineno or 1, len(lines)) - 1
            lines[row], found = re.subn(r"^(\s*)[%!].*", r"\1pass", lines[row])
            if not found:
                raise


def _names(statement: ast.stmt, spared: set[str]) -> tuple[set[str], set[str]]:
    """The global names that a statement sets, unless spared, or changes; and those that it uses."""
    top = symtable.symtable(ast.unparse(statement), "", "exec")
    sets = {each.get_name() for each in top.get_symbols() if each.is_local()} - spared
    if not isinstance(statement, Definition):
        for node in ast.walk(statement):
            if isinstance(node, ast.alias) and node.name == "*":
                sets.add("*")
            elif isinstance(node, ast.Attribute | ast.Subscript) and type(node.ctx) is ast.Store:
                sets.add(re.split(r"\W", ast.unparse(node))[0])
    return sets, set(_globals_used(top))


def _globals_used(table: symtable.SymbolTable) -> Iterator[str]:
    for symbol in table.get_symbols():
        if symbol.is_global() and symbol.is_referenced():
            yield symbol.get_name()
    for child in table.get_children():
        yield from _globals_used(child)
