"""Helpers that look only at a piece of a syntax tree, not at the rest of the program."""

import ast
import copy
from typing import Any


def is_numpy(node: ast.AST, names: set[str]) -> bool:
    """Whether an expression gives NumPy's numbers, given the names and attributes that do."""
    match node:
        case ast.Name(id=name) | ast.Attribute(attr=name):
            return name in names
        case ast.Call(func=ast.Name(id="float" | "int" | "len")) | ast.Constant():
            return False
        case ast.Call(func=ast.Attribute(value=ast.Name(id="math"))):
            return False
        case ast.Call(func=ast.Name()) | ast.BinOp() | ast.UnaryOp() | ast.IfExp():
            is_product = isinstance(getattr(node, "op", None), ast.MatMult)
            return is_product or any(is_numpy(each, names) for each in ast.iter_child_nodes(node))
    return isinstance(node, ast.expr)


def loaded(target: ast.expr) -> ast.expr:
    """A copy of an assignment's target, for reading."""
    node: Any = copy.deepcopy(target)
    node.ctx = ast.Load()
    return node  # type: ignore[no-any-return]


def may_overlap(function: ast.AST, one: ast.expr, other: ast.expr) -> bool:
    """Whether two expressions in a function may be views of one array, as `A` and `A.T` are."""
    views = [
        (node.targets[0].id, _root_name(node.value))
        for node in ast.walk(function)
        if isinstance(node, ast.Assign) and isinstance(node.targets[0], ast.Name)
        if isinstance(node.value, ast.Name | ast.Attribute | ast.Subscript)
    ]

    def arrays(node: ast.expr) -> set[str]:
        names = {_root_name(node)}
        for _ in views:
            names |= {array for name, array in views if name in names}
        return names

    return not arrays(one).isdisjoint(arrays(other))


def _root_name(node: ast.expr) -> str:
    """The array that an expression such as `self.A[arm].T` is a view of."""
    while isinstance(node, ast.Subscript) or getattr(node, "attr", None) == "T":
        node = node.value  # type: ignore[attr-defined]
    return ast.unparse(node)


def looks_negative(node: ast.expr) -> bool:
    """Whether an exponent is written like `-n`, `-2 * n`, `-n + 1` or `1 - n`."""
    if isinstance(node, ast.BinOp):
        subtracts = isinstance(node.op, ast.Sub) and isinstance(node.left, ast.Constant)
        return subtracts or looks_negative(node.left)
    return isinstance(node, ast.UnaryOp)


def template_of(node: ast.JoinedStr, values: list[ast.expr]) -> str:
    """An f-string's text, for `str.format`. Its expressions are appended to `values`."""
    text = ""
    for part in node.values:
        match part:
            case ast.Constant(value=str(words)):
                text += words.replace("{", "{{").replace("}", "}}")
            case ast.FormattedValue(value, conversion, spec):
                values.append(value)
                text += "{" + (f"!{chr(conversion)}" if conversion > 0 else "")
                text += (
                    f":{template_of(spec, values)}}}" if isinstance(spec, ast.JoinedStr) else "}"
                )
    return text
