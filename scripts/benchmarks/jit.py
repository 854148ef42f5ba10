"""Students' agents under `cbgym.jit`, beside the same classes as plain Python."""

from collections.abc import Iterator

import cbgym

from . import student_agents
from .core import played
from .timing import Row, race


def rows() -> Iterator[Row]:
    for cls in student_agents.CONTEXT_FREE + student_agents.CONTEXTUAL:
        contextual = cls in student_agents.CONTEXTUAL
        env, rounds = ("LinearContextual-v0", 4000) if contextual else ("BernoulliBandit-v0", 10**4)
        ours, plain = played(env, cbgym.jit(cls), 10 * rounds, 1), played(env, cls, rounds, 1)
        target = 15 if not contextual else 10 if "LinUCB" in cls.__name__ else None
        yield race(f"`run`, {cls.__name__}", ours, "plain Python", plain, target, repeats=2)
