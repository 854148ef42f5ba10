"""One agent that plays many seeds in turn, where that is the same as building one for each."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from cbgym.agent.agent import Agent
from cbgym.agent.names import AgentFactory
from cbgym.base.seeding import bits
from cbgym.engine.state import is_state

_MAX_BYTES = 2**22  # above this, filling the arrays is most of the cost of building them


class Restarter:
    """Puts a new agent's arrays back as they were. Use `restarter` to make one."""

    def __init__(self, agent: Agent, arrays: list[Any]) -> None:
        self.agent = agent
        changing = [array for array in arrays if array.flags.writeable and array.size]
        self._starts = [(array.data.cast("B"), array.tobytes()) for array in changing]

    def __call__(self, seed: int) -> Agent:
        """The agent, as its factory would build it for this seed."""
        for memory, start in self._starts:
            memory[:] = start  # three times as fast as assigning to the array
        self.agent.rng.bit_generator.state = bits(seed, "agent").state
        return self.agent


def restarter(factory: AgentFactory, spaces: tuple[Any, Any]) -> Restarter | None:
    """None unless the seed only starts `agent.rng`, and all that is learned is in arrays."""
    cls: Any = getattr(factory, "func", factory)
    if not (isinstance(cls, type) and issubclass(cls, Agent) and cls._has_generated_init()):
        return None
    builders = [getattr(cls, n) for n in dir(cls) if n.startswith("build_") or n == "__new__"]
    if not all(str(getattr(each, "__module__", "")).startswith("cbgym.") for each in builders):
        return None
    agent = factory(*spaces, seed=0)
    has_drawn = agent.rng.bit_generator.random_raw() != bits(0, "agent").random_raw()
    if has_drawn or agent.transform is not None or not agent.is_compiled:
        return None
    fields = list(_fields(agent.session))
    if any(isinstance(each, np.random.Generator) and each is not agent.rng for each in fields):
        return None
    arrays = [each for each in fields if isinstance(each, np.ndarray)]
    if not all(each.flags.c_contiguous for each in arrays):
        return None
    return Restarter(agent, arrays) if sum(each.nbytes for each in arrays) <= _MAX_BYTES else None


def _fields(value: Any) -> Iterator[Any]:
    for field in value:
        yield from _fields(field) if is_state(field) else [field]
