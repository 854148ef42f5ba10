"""Generator expressions, which Numba lacks, as lists or loops that do the same work."""

import ast
import math
import symtable
from collections import deque
from collections.abc import Iterator
from typing import Any

import numpy as np

from cbgym.engine.jit.source import ITEM

READ_ALL = sum, max, min, list, tuple, sorted, deque, math.fsum, math.prod, np.fromiter
"""These take every item at once, so they may be given a list."""
STOP_EARLY: dict[Any, tuple[str, str]] = {
    any: ("if _found: return True", "return False"),
    all: ("if not _found: return False", "return True"),
    next: ("return _found", "raise StopIteration"),
}
"""What these do with each item, and after the last."""


def mapped(function: ast.expr, items: ast.expr) -> ast.ListComp:
    """`[function(item) for item in items]`."""
    name: str = function.args.args[0].arg if isinstance(function, ast.Lambda) else ITEM
    value = ast.Call(function, [ast.Name(name, ast.Load())], [])
    loop = ast.comprehension(ast.Name(name, ast.Store()), items, [], 0)
    result = ast.ListComp(function.body if isinstance(function, ast.Lambda) else value, [loop])
    return ast.fix_missing_locations(ast.copy_location(result, items))


def outer_names(items: ast.ListComp) -> list[str]:
    """The names that a comprehension takes from the code around it."""

    def names(scope: symtable.SymbolTable) -> Iterator[str]:
        yield from (each.get_name() for each in scope.get_symbols() if each.is_global())
        for inner in scope.get_children():
            yield from names(inner)

    generator = ast.GeneratorExp(items.elt, items.generators)
    return sorted(set(names(symtable.symtable(ast.unparse(generator), "", "eval"))))


def search(
    consumer: object, items: ast.ListComp, parameters: list[str], has_default: bool
) -> ast.FunctionDef:
    """A function that does `any`, `all` or `next` of the items, and computes no later one.

    With `has_default`, it takes the second argument of `next` after the parameters.
    """
    each, last = STOP_EARLY[consumer]
    if has_default:
        parameters, last = [*parameters, "_default"], "return _default"
    text = f"def search({', '.join(parameters)}):\n  {each}\n  {last}"
    function = ast.parse(text).body[0]
    assert isinstance(function, ast.FunctionDef)
    for node in ast.walk(function):
        ast.copy_location(node, items)
    body = [ast.Assign([ast.Name("_found", ast.Store())], items.elt), function.body[0]]
    for loop in reversed(items.generators):
        for condition in reversed(loop.ifs):
            body = [ast.If(condition, body, [])]
        body = [ast.For(loop.target, loop.iter, body, [])]
    function.body[0] = body[0]
    return function
