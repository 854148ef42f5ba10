"""How a `jit` agent's `act` and `update` are called: from Python, and from compiled loops."""

import ast
import inspect
import math
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray

from cbgym.agent.adapter import Adapter
from cbgym.agent.policy import Policy
from cbgym.base.arrays import Bools, Floats, Ints
from cbgym.engine.jit.program import Entry, Program, is_enabled
from cbgym.engine.jit.source import Source, methods_of
from cbgym.engine.jit.structs import call_address, integer
from cbgym.engine.state import state

_NO_CONTEXT, _NO_MASK = np.zeros(1, np.float32), np.ones(0, bool)


class CompiledCalls:
    """The compiled forms of one class. Instances whose attributes differ in type need several."""

    def __init__(self, cls: type) -> None:
        act, update = (Source(methods_of(cls, name)[0]) for name in ("act", "update"))
        self.reads_context = _reads_context(act) or _reads_context(update)
        adapter, parameters = Adapter(object.__new__(cls), 0), _after_context(act)
        self.takes_mask = adapter.takes_mask()
        self.mask_name = adapter.mask_name()
        self.needs_mask = bool(parameters) and parameters[0].default is parameters[0].empty
        self.mask_is_next = self.takes_mask and self.mask_name in (None, parameters[0].name)
        self.needs_probability = adapter.needs_probability
        self._programs: list[Program] = []

    def state_of(self, agent: Any) -> "CompiledState | None":
        if not is_enabled():
            return None
        for program in self._programs:
            if packed := program.pack(agent):
                return CompiledState(self, program, *packed)
        program = Program(agent, ("act", "update"), self._entries, self.reads_context)
        self._programs.insert(0, program)
        packed = program.pack(agent)
        return packed and CompiledState(self, program, *packed)

    def _entries(self, at: Callable[[int], Any], method: Callable[[str], Any]) -> dict[str, Entry]:
        act, update, copies = method("act"), method("update"), self.reads_context

        def act_freely(where: int, context: Any, mask: Any) -> Any:
            return integer(act(at(where), context.copy() if copies else context))

        def act_with_mask(where: int, context: Any, mask: Any) -> Any:
            return integer(act(at(where), context.copy() if copies else context, mask.copy()))

        def learn(where: int, context: Any, arm: int, reward: float, probability: float) -> Any:
            update(at(where), context.copy() if copies else context, arm, reward)
            return np.int64(0)

        def learn_weighted(where: int, context: Any, arm: int, reward: float, p: float) -> Any:
            update(at(where), context.copy() if copies else context, arm, reward, p)
            return np.int64(0)

        for_act, for_update = (0, _NO_CONTEXT, _NO_MASK), (0, _NO_CONTEXT, 0, 0.0, 0.0)
        entries: dict[str, Entry] = {
            "update": (learn_weighted if self.needs_probability else learn, for_update)
        }
        if not self.needs_mask:
            entries = {"act": (act_freely, for_act)} | entries
        if self.mask_is_next:
            entries["act_with_mask"] = act_with_mask, for_act
        return entries


class CompiledState:
    """One agent's state in compiled code. A call that it has no code for gives `NotImplemented`.

    Attributes:
        away: The attributes that were taken out of the agent, because they are out of date.
    """

    def __init__(
        self, calls: CompiledCalls, program: Program, address: int, unpack: Callable[[], None]
    ) -> None:
        self.calls, self.program, self.address, self.unpack = calls, program, address, unpack
        self.away: dict[str, Any] = {}

    def act(self, context: Any, *rest: Any, **keywords: Any) -> Any:
        calls, context = self.calls, self._checked(context)
        if context is None:
            return NotImplemented
        if not (rest or keywords or calls.needs_mask):
            return self.program.function("act")(self.address, context, _NO_MASK)
        given = [*rest, *keywords.values()]
        is_mask = calls.mask_is_next and len(given) == 1 and set(keywords) <= {calls.mask_name}
        if is_mask and _is_vector(given[0], _NO_MASK.dtype):
            return self.program.function("act_with_mask")(self.address, context, given[0])
        return NotImplemented

    def update(self, context: Any, *rest: Any, **keywords: Any) -> Any:
        context = self._checked(context)
        if context is None or keywords or len(rest) != 2 + self.calls.needs_probability:
            return NotImplemented
        if not (isinstance(rest[0], int | np.integer) and isinstance(rest[1], float | int)):
            return NotImplemented
        self.program.function("update")(self.address, context, rest[0], rest[1], rest[-1])
        return None

    def _checked(self, context: Any) -> Any:
        if not self.calls.reads_context:
            return _NO_CONTEXT
        return context if _is_vector(context, _NO_CONTEXT.dtype) else None

    def addresses(self) -> list[int]:
        """The addresses of the state and of the three compiled calls, for a `UsersPolicy`."""
        free = "act_with_mask" if self.calls.needs_mask else "act"
        masked = "act_with_mask" if self.calls.takes_mask else "act"
        return [self.address, *map(self.program.address, (free, masked, "update"))]


_STATE, _ACT, _ACT_WITH_MASK, _UPDATE = range(4)


@state
class UsersPolicy(Policy):
    """Calls a user's compiled methods by their addresses, so one loop serves every class."""

    addresses: Ints
    context: NDArray[np.float32]
    in_list: bool  # then `act` always gets the mask, and must obey it

    def show(self, x: Floats) -> None:
        for i in range(len(x)):
            self.context[i] = x[i]

    def choose(self, x: Floats, mask: Bools, rng: Generator, out: Floats) -> tuple[int, float]:
        self.show(x)
        everything = not self.in_list
        for available in mask:
            everything &= available
        act = self.addresses[_ACT if everything else _ACT_WITH_MASK]
        arm = call_address(act, (self.addresses[_STATE], self.context, mask))
        if not 0 <= arm < len(mask):
            raise ValueError("act must return an arm, from 0 to the number of arms minus 1")
        if self.in_list and not mask[arm]:
            raise ValueError(
                "act chose an arm that its mask rules out: it is not left for the list"
            )
        return arm, math.nan

    def learn(self, x: Floats, arm: int, reward: float, probability: float, rng: Generator) -> None:
        self.show(x)
        given = self.addresses[_STATE], self.context, np.int64(arm), reward, probability
        call_address(self.addresses[_UPDATE], given)


def _is_vector(value: Any, dtype: Any) -> bool:
    is_array = type(value) is np.ndarray
    return bool(is_array and value.dtype == dtype and value.ndim == 1 and value.flags.c_contiguous)


def _after_context(method: Source) -> list[inspect.Parameter]:
    return list(inspect.signature(method.function).parameters.values())[2:]


def _reads_context(method: Source) -> bool:
    names = [argument.arg for argument in method.tree.args.args[1:2]]
    return any(isinstance(n, ast.Name) and n.id in names for n in ast.walk(method.tree))
