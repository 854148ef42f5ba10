"""From Numba's pages of errors to the user's line, and a way round it."""

import ast
import re

from cbgym.engine.jit.source import CompileError, Source
from cbgym.engine.jit.structs import WiderType
from cbgym.engine.jit.survey import Survey

_STATE = "Keep the state in numbers, NumPy arrays, lists, and np.random.default_rng(seed)."
_PLAINER = "Write it with simpler NumPy calls, or as a loop."
_HINTS = {
    r"<function (fitting|append) ": (
        "This puts a float in a list of integers. Start the list with floats, such as [0.0] * n."
    ),
    r"Cannot unify|Can't unify": (
        "A name or a result has two types here, such as a number and an array. Give it one."
    ),
    r"<function integer ": "It must return the arm as an integer. Use int(...).",
    r"Untyped global name|Cannot determine Numba type|Use of unsupported NumPy": (
        f"Compiled code cannot use this function or object. {_PLAINER}"
    ),
}


def explain(error: Exception, survey: Survey, source: Source | None = None) -> CompileError:
    """The error to show. Numba's text names the innermost function that failed first."""
    sources, text = list(survey.sources.values()), str(error)
    if isinstance(error, WiderType) and source:
        line = _line_of(source, error.name)
        reason = survey.unusable.get(error.name)
        change = f"`{error.name}` changes its type, such as from a number to an array. Start it"
        return source.error(line, f"{reason}. {_STATE}" if reason else f"{change} as it will be.")
    if place := re.search(r"<jit (\d+)>\D+(\d+)", text):
        source, line = sources[int(place[1])], int(place[2])
        text = text[: place.end()]
    else:  # the methods compile, but the caller cannot use what `act` returns
        source = sources[0]
        line = max(n.lineno for n in ast.walk(source.tree) if isinstance(n, ast.stmt))
    if unknown := re.findall(r"Unknown attribute '(\w+)' of type (\w+)", text):
        name = unknown[-1][0].removeprefix("private")
        if name in survey.unusable:
            return source.error(line, f"{survey.unusable[name]}. {_STATE}")
        return source.error(line, f"Compiled code does not know `{name}` here. {_PLAINER}")
    found = (hint for pattern, hint in _HINTS.items() if re.search(pattern, text))
    return source.error(line, next(found, f"Compiled code lacks this operation. {_PLAINER}"))


def _line_of(source: Source, attribute: str) -> int:
    uses = [
        n for n in ast.walk(source.tree) if isinstance(n, ast.Attribute) and n.attr == attribute
    ]
    return min(uses, key=lambda node: not isinstance(node.ctx, ast.Store)).lineno
