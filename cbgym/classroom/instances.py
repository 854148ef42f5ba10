"""Drawing a hidden instance that a student has not met before."""

from collections.abc import Callable, Mapping
from typing import Any

from numpy.random import Generator

from cbgym.base.arguments import imported, takes
from cbgym.envs.registry import find_spec

Arguments = Mapping[str, Any] | Callable[[Generator], Mapping[str, Any]] | None


def draw_seed(rng: Generator) -> int:
    """A seed that every library takes."""
    return int(rng.integers(2**31))


def draw_arguments(env: str, given: Arguments, rng: Generator) -> dict[str, Any]:
    """The given arguments, drawn if they are a function, and an `instance_seed` if one is taken."""
    arguments = dict((given(rng) if callable(given) else given) or {})
    problem = find_spec(env).kwargs.get("problem", lambda: None)
    factory = imported(problem)
    if callable(factory) and takes(factory, "instance_seed"):
        arguments.setdefault("instance_seed", draw_seed(rng))
    return arguments
