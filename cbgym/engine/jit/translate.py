"""Rewriting a user's function, with the same meaning, in the Python that Numba compiles."""

import ast
import inspect
import itertools
import sys
from types import FunctionType, ModuleType
from typing import Any, Protocol

import numpy as np

from cbgym.engine.jit import generators, linalg_calls, numpy_calls, random_calls, structs
from cbgym.engine.jit.integers import CheckedCompiler
from cbgym.engine.jit.overloads import Function, plain
from cbgym.engine.jit.source import MISSING, Source, function_in, is_users
from cbgym.engine.jit.syntax import is_numpy, loaded, looks_negative, may_overlap, template_of

METHODS = numpy_calls.METHODS | random_calls.METHODS
_DTYPES = {float: np.float64, int: np.int64, bool: np.bool_}
_JOINERS = np.concatenate, np.stack, np.vstack, np.hstack, np.column_stack
_DEFAULT_KEYWORDS = "keepdims=False", "replace=True", "strict=True", "strict=False"
_OWN_STREAM = "Draw from `self.rng = np.random.default_rng(seed)`, which the seed controls."
_LAZY = "Compiled code cannot make these items one at a time. Write a list comprehension."
_NO_SETS = (
    "A compiled set would have another order than Python's. Use a list, or an array of bools."
)


class Surroundings(Protocol):
    """What a translation needs to know of the whole program."""

    functions: dict[Any, Function]  # what stands in for each library function
    always_none: set[str]  # attributes that are None, and never assigned
    changing: set[str]  # attributes that may be None in some rounds
    properties: set[str]
    numpy_names: set[str] | None  # what holds NumPy's numbers, not Python's; None with no float32

    def translated(self, function: FunctionType, cls: type | None) -> Function: ...

    def method(self, cls: type, name: str, after: FunctionType | None) -> Function | None: ...

    def method_of_part(self, name: str) -> Function | None: ...


class Translator(ast.NodeTransformer):
    """Rewrites one function. `cls` is the class of its `self`, if it is a method."""

    def __init__(self, source: Source, cls: type | None, program: Surroundings) -> None:
        self.source, self.cls, self.program = source, cls, program
        self.tree = source.parse()
        self.namespace: dict[str, Any] = {"__name__": __name__}
        self._self = self.tree.args.args[0].arg if cls and self.tree.args.args else None
        self._numbers = itertools.count()
        self._messages = {  # error messages stay unformatted: formatting is slow to compile
            part
            for node in ast.walk(self.tree)
            if isinstance(node, ast.Raise | ast.Assert)
            for part in ast.walk(getattr(node, "msg", None) or getattr(node, "exc", ast.Pass()))
        }
        self._new_lists = {
            node.targets[0].id
            for node in ast.walk(self.tree)
            if isinstance(node, ast.Assign) and isinstance(node.targets[0], ast.Name)
            if isinstance(node.value, ast.List | ast.ListComp)
        }

    def translate(self, name: str, filename: str) -> Function:
        """The function for compiled code to call. Its name must be unique to its machine code."""
        self._name, self._filename = name, filename
        parameters = inspect.signature(self.source.function, follow_wrapped=False).parameters
        defaults = [each.default for each in parameters.values() if each.default is not each.empty]
        return self._define(self.generic_visit(self.tree), tuple(defaults))

    def _define(self, tree: Any, defaults: tuple[Any, ...] = ()) -> Function:
        module = compile(ast.fix_missing_locations(ast.Module([tree], [])), self._filename, "exec")
        code = next(filter(inspect.iscode, module.co_consts))
        function = FunctionType(code, self.namespace, argdefs=defaults or None)
        function.__qualname__ = f"{self._name}_{next(self._numbers)}"
        return plain(function, boundscheck=True, pipeline_class=CheckedCompiler)

    def bind(self, value: Any) -> ast.expr:
        """An expression that is this value."""
        if value is None or type(value) in (bool, int, float, str):
            return ast.Constant(value)
        self.namespace[name := f"_global{len(self.namespace)}"] = value
        return ast.Name(name, ast.Load())

    def call(self, function: Function, *arguments: Any) -> ast.Call:
        nodes = [each if isinstance(each, ast.AST) else ast.Constant(each) for each in arguments]
        return ast.Call(self.bind(function), nodes, [])  # type: ignore[arg-type]

    def visit(self, node: ast.AST) -> Any:
        result = self._global(node) if self.source.path_of(node) else super().visit(node)
        for each in result if isinstance(result, list) else [result]:
            if not hasattr(each, "lineno"):
                ast.copy_location(each, node)
        return result

    def _global(self, node: Any) -> ast.expr:
        value = self.source.look_up(self.source.path_of(node))
        module = (
            getattr(value, "__module__", None) or type(getattr(value, "__self__", 0)).__module__
        )
        if value is MISSING:
            raise self.source.error(node.lineno, f"{ast.unparse(node)} is not defined.")
        if module.startswith(("random", "numpy.random")):
            raise self.source.error(node.lineno, _OWN_STREAM)
        if (function := function_in(value)) and is_users(function):
            return self.bind(self.program.translated(function, None))
        if callable(value) and not isinstance(value, ModuleType):
            special = vars(sys.modules.get("scipy.special", self))
            for name, ours in numpy_calls.SCIPY_SPECIAL.items():
                value = ours if value is special.get(name) else value
            return self.bind(self.program.functions.get(value, value) if value.__hash__ else value)
        return self.bind(tuple(value) if isinstance(value, list) else value)

    def _refuse(self, node: Any) -> None:
        word = ast.unparse(node).split()[0].rstrip(":")
        raise self.source.error(node.lineno, f"Compiled code has no `{word}` statement.")

    visit_Global = visit_Try = visit_Import = visit_ImportFrom = _refuse

    def visit_With(self, node: ast.With) -> Any:
        for item in node.items:
            if self._value_of(getattr(item.context_expr, "func", node)) is not np.errstate:
                self._refuse(node)
        return self.generic_visit(ast.If(ast.Constant(True), node.body, []))

    def visit_JoinedStr(self, node: ast.JoinedStr) -> Any:
        values: list[ast.expr] = []
        template = template_of(node, values)
        if node in self._messages:
            return ast.Constant(ast.unparse(node)[2:-1])
        given = ast.Tuple(list(map(self.visit, values)), ast.Load())
        return self.call(numpy_calls.formatted, template, given)

    def visit_GeneratorExp(self, node: ast.expr) -> Any:
        raise self.source.error(node.lineno, _LAZY)

    def visit_Set(self, node: ast.expr) -> Any:
        raise self.source.error(node.lineno, _NO_SETS)

    visit_SetComp = visit_Set

    def visit_Compare(self, node: ast.Compare) -> Any:
        match node:
            case ast.Compare(ops=[ast.In() | ast.NotIn()], comparators=[ast.Set(elts=members)]):
                node.comparators = [ast.Tuple(members, ast.Load())]
        if not isinstance(node.ops[0], ast.Is | ast.IsNot):
            return self.generic_visit(node)
        node.left, node.comparators = self._or_none(node.left), [self.visit(node.comparators[0])]
        if all(ast.unparse(side) == "None" for side in (node.left, *node.comparators)):
            return ast.Constant(isinstance(node.ops[0], ast.Is))  # Python drops the dead branch
        return node

    def visit_Attribute(self, node: ast.Attribute) -> Any:
        value = self._or_none(node)
        may_be_none = isinstance(node.ctx, ast.Load) and node.attr in self.program.changing
        return self.call(structs.present, value) if may_be_none else value

    def _or_none(self, node: ast.expr) -> Any:
        """An expression in a place where None is allowed."""
        if not isinstance(node, ast.Attribute) or self.source.path_of(node):
            return self.visit(node)
        if node.attr in self.program.always_none:
            return ast.Constant(None)
        if node.attr in self.program.properties:
            return self.visit(ast.copy_location(ast.Call(node, [], []), node))
        return ast.Attribute(self.visit(node.value), structs.field_name(node.attr), node.ctx)

    def visit_Subscript(self, node: ast.Subscript) -> Any:
        index = node.slice
        is_list = isinstance(index, ast.List) or getattr(index, "id", None) in self._new_lists
        self.generic_visit(node)
        node.slice = self.call(numpy_calls.as_operand, node.slice) if is_list else node.slice
        return node

    def visit_BinOp(self, node: ast.BinOp) -> Any:
        names, operation = self.program.numpy_names, numpy_calls.OPERATORS.get(type(node.op))
        is_python = [names is not None and not is_numpy(n, names) for n in (node.left, node.right)]
        is_power = isinstance(node.op, ast.Pow)
        negative_power = is_power and looks_negative(node.right)
        self.generic_visit(node)
        if isinstance(node.op, ast.MatMult):
            return self.call(self.program.functions[np.matmul], node.left, node.right)
        if negative_power:  # Numba rounds an integer's negative power to 0
            node.right = ast.BinOp(node.right, ast.Mult(), ast.Constant(1.0))
        elif operation and any(is_python) and not isinstance(node.left, ast.List | ast.Tuple):
            return self.call(
                numpy_calls.operate, self.bind(operation), node.left, node.right, *is_python
            )
        elif is_power and not (isinstance(node.right, ast.Constant) and node.right.value == 2):
            return self.call(numpy_calls.power, node.left, node.right)
        return node

    def visit_Call(self, node: ast.Call) -> Any:
        node.keywords = [k for k in node.keywords if ast.unparse(k) not in _DEFAULT_KEYWORDS]
        function = self._value_of(node.func)
        if (simpler := self._builtin(node, function)) is not None:
            return simpler
        given = [*node.args, *(keyword.value for keyword in node.keywords)]
        arguments = [self._argument(each, function) for each in given]
        node.args, rest = arguments[: len(node.args)], arguments[len(node.args) :]
        for keyword, value in zip(node.keywords, rest, strict=True):
            keyword.value = value
        if function is np.einsum and isinstance(subscripts := node.args[0], ast.Constant):
            try:
                return self.call(linalg_calls.einsum(str(subscripts.value)), *node.args[1:])
            except ValueError as error:
                raise self.source.error(node.lineno, f"{error}.") from None
        if function is MISSING and isinstance(node.func, ast.Attribute):
            return self._method(node, node.func)
        node.func = self.visit(node.func)
        return node

    def _builtin(self, node: ast.Call, function: Any) -> Any:
        first = node.args[0] if node.args else None
        if function is float and isinstance(first, ast.Constant):
            return ast.Constant(float(first.value))  # type: ignore[arg-type]
        if function is pow and first and len(node.args) == 2:
            return self.visit(ast.copy_location(ast.BinOp(first, ast.Pow(), node.args[1]), node))
        if function is map or function is filter or function is set:
            raise self.source.error(node.lineno, _NO_SETS if function is set else _LAZY)
        if first and (items := self._as_list(first)):
            if any(function is each for each in generators.STOP_EARLY):
                return self._search(function, items, node.args[1:])
            is_extend = getattr(node.func, "attr", None) == "extend"
            if is_extend or any(function is each for each in generators.READ_ALL):
                node.args[0] = items
        has_key = len(node.args) == 1 and [k.arg for k in node.keywords] == ["key"]
        if (function is max or function is min) and has_key:
            pairs = generators.mapped(node.keywords[0].value, node.args[0])
            pairs.elt = ast.Tuple([loaded(pairs.generators[0].target), pairs.elt], ast.Load())
            return self.call(numpy_calls.pick, self.visit(pairs), function is max)
        return None

    def _as_list(self, node: ast.expr) -> ast.ListComp | None:
        """A generator expression, or a call of `map`, as a list comprehension."""
        match node:
            case ast.GeneratorExp(elt=item, generators=loops):
                return ast.copy_location(ast.ListComp(item, loops), node)
            case ast.Call(func=name, args=[function, items]) if self._value_of(name) is map:
                return generators.mapped(function, items)
        return None

    def _search(self, function: Any, items: ast.ListComp, default: list[ast.expr]) -> ast.Call:
        items = self.visit(items)
        names = [name for name in generators.outer_names(items) if name in self.source.locals]
        search = self._define(generators.search(function, items, names, bool(default)))
        given = [ast.Name(name, ast.Load()) for name in names]
        return self.call(search, *given, *map(self.visit, default))

    def _argument(self, node: ast.expr, function: Any) -> Any:
        """An argument of a call, as that function's compiled form wants it."""
        if isinstance(value := self._value_of(node), type) and value in _DTYPES:
            return self.bind(_DTYPES[value])
        in_numpy = (getattr(function, "__module__", "") or "").startswith("numpy")
        if not in_numpy or function is np.array or function is np.asarray:
            return self.visit(node)
        if any(function is each for each in _JOINERS) and isinstance(node, ast.List | ast.Tuple):
            return ast.Tuple([self._argument(each, np.add) for each in node.elts], ast.Load())
        if (
            isinstance(node, ast.Constant | ast.Tuple | ast.BinOp | ast.Compare)
            or value is not MISSING
        ):
            return self.visit(node)
        return self.call(numpy_calls.as_operand, self.visit(node))

    def _method(self, node: ast.Call, attribute: ast.Attribute) -> Any:
        owner, name, found = attribute.value, attribute.attr, None
        is_super = isinstance(owner, ast.Call) and self._value_of(owner.func) is super
        if self.cls and (is_super or getattr(owner, "id", None) == self._self):
            found = self.program.method(self.cls, name, self.source.function if is_super else None)
            owner = ast.Name(self._self or "", ast.Load())
            if found and isinstance(inspect.getattr_static(self.cls, name), staticmethod):
                return ast.Call(self.bind(found), node.args, node.keywords)
        found = found or self.program.method_of_part(name) or METHODS.get(name)
        if name == "dot" and not found:
            found = self.program.functions[np.dot]
        if name == "append" and getattr(owner, "id", None) not in self._new_lists:
            found = structs.append
        if name in ("append", "extend", "insert") and node.args:
            container = owner if name == "extend" else ast.Subscript(owner, ast.Constant(0))
            node.args[-1] = self._checked(container, node.args[-1], False, rooted_only=True)
        if found:
            return ast.Call(self.bind(found), [self.visit(owner), *node.args], node.keywords)
        node.func = ast.Attribute(self.visit(owner), name, ast.Load())
        return node

    def visit_AnnAssign(self, node: ast.AnnAssign) -> Any:
        return (
            self.visit_Assign(ast.Assign([node.target], node.value)) if node.value else ast.Pass()
        )

    def visit_Assign(self, node: ast.Assign) -> Any:
        """Each store in an attribute or a list becomes a statement of its own, with a check."""
        target, later = node.targets[0], []
        if isinstance(target, ast.Attribute) and ast.unparse(node.value) == "[]":
            node.value = ast.Subscript(loaded(target), ast.Slice(upper=ast.Constant(0)), ast.Load())
        match node.value:  # a new list of zeros is about to be filled, most likely with floats
            case ast.BinOp(ast.List([ast.Constant(0) as zero])) if isinstance(target, ast.Name):
                zero.value = 0.0

        def split(target: ast.expr) -> ast.expr:
            if isinstance(target, ast.Tuple | ast.List):
                return ast.Tuple(list(map(split, target.elts)), ast.Store())
            if not isinstance(target, ast.Attribute | ast.Subscript):
                return target
            name = f"_value{next(self._numbers)}"
            value = self._checked(target, ast.Name(name, ast.Load()), False)
            later.append(ast.Assign([self.visit(target)], value))
            return ast.Name(name, ast.Store())

        return [ast.Assign(list(map(split, node.targets)), self._or_none(node.value)), *later]

    def visit_AugAssign(self, node: ast.AugAssign) -> Any:
        overlaps = may_overlap(self.source.tree, node.value, node.target)
        negative_power = isinstance(node.op, ast.Pow) and looks_negative(node.value)
        value = self.visit(node.value)
        if isinstance(node.op, ast.Div) or negative_power:  # the result is a float
            value = ast.BinOp(value, ast.Mult(), ast.Constant(1.0))
        elif overlaps and type(node.op) in numpy_calls.OPERATORS:  # NumPy reads from a copy
            value = ast.BinOp(value, ast.Mult(), ast.Constant(1))
        node.value, node.target = self._checked(node.target, value, True), self.visit(node.target)
        return node

    def _checked(
        self, target: ast.expr, value: ast.expr, in_place: bool, rooted_only: bool = False
    ) -> ast.expr:
        """`value`, after the check that `target` can hold it."""
        root, levels = target, 0
        while isinstance(root, ast.Subscript):
            levels += not isinstance(root.slice, ast.Slice)
            root = root.value
        if any(isinstance(each, ast.Call) for each in ast.walk(getattr(root, "value", root))):
            raise self.source.error(root.lineno, "Give the result of this call a name first.")
        if isinstance(root, ast.Attribute):
            owner = self.visit(loaded(root.value))
            return self.call(structs.stored, owner, root.attr, levels, in_place, value)
        if levels and not rooted_only:
            return self.call(structs.fitting, self.visit(loaded(root)), value)
        return value

    def _value_of(self, node: ast.AST) -> Any:
        path = self.source.path_of(node)
        return self.source.look_up(path) if path else MISSING
