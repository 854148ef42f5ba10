"""`cbgym.jit`: an ordinary class whose `act` and `update` run as machine code."""

import contextlib
import functools
from collections.abc import Callable
from typing import Any, TypeVar

import numpy as np
from gymnasium.spaces import Discrete

from cbgym.agent.agent import Agent
from cbgym.agent.jit_calls import CompiledCalls, CompiledState, UsersPolicy
from cbgym.agent.ranker import Ranker
from cbgym.engine.jit.source import function_in, keep_source, methods_of

_T = TypeVar("_T")
_PAUSE = 100
"""After Python reads an attribute that compiled code changes, this many calls stay in Python. So a
loop that reads one in every round does not pay for moving the state back and forth."""

# Bounded, since a notebook defines its classes again and again.
calls_of: Callable[[type], CompiledCalls] = functools.lru_cache(maxsize=64)(CompiledCalls)


def jit(cls: type[_T]) -> type[_T]:
    """Compile an agent that is written in plain Python and NumPy. It plays the same arms.

    The constructor stays plain Python. `act`, `update` and all that they call are compiled on
    first use, and cached on disk. Attributes can be read and assigned as before.

    Raises:
        ValueError: On first use, for code that cannot be compiled. It names the line.
    """
    if not (isinstance(cls, type) and methods_of(cls, "act") and methods_of(cls, "update")):
        if isinstance(cls, type) and issubclass(cls, Agent):
            raise TypeError(f"{cls.__name__} is a cbgym.Agent, which is compiled without jit")
        raise TypeError(f"cbgym.jit needs a class with act and update methods, got {cls!r}")
    functions = [f for base in cls.__mro__[:-1] for f in map(function_in, vars(base).values()) if f]
    for function in functions:
        with contextlib.suppress(OSError):  # an error only if it is to be compiled
            keep_source(function)

    # A subclass leaves `cls` unchanged. But in a subclass of the same name, `super(Name, self)`
    # would call itself without end, so a class that may use that form is changed in place.
    names = {name: getattr(cls, name) for name in ("__module__", "__qualname__", "__doc__")}
    in_place = any({"super", cls.__name__} <= set(f.__code__.co_names) for f in functions)
    result: Any = cls if in_place else type(cls)(cls.__name__, (cls,), names)  # type: ignore[misc]
    result.act, result.update = _wrap(result, "act"), _wrap(result, "update")
    result._is_jit = True
    result.__getattr__, result.__setattr__, result.__getstate__ = _get, _set, _state
    return result  # type: ignore[no-any-return]


def _wrap(cls: type, name: str) -> Callable[..., Any]:
    plain = methods_of(cls, name)[0]

    @functools.wraps(plain)
    def method(self: Any, *arguments: Any, **keywords: Any) -> Any:
        if arguments and type(self) is cls and (state := _state_for_call(self)):
            answer = getattr(state, name)(*arguments, **keywords)
            if answer is not NotImplemented:
                return answer
        return plain(self, *arguments, **keywords)

    vars(method)["_plain"] = plain
    return method


def _state_for_call(agent: Any) -> CompiledState | None:
    held = vars(agent).get("_jit", 0)
    if isinstance(held, CompiledState):
        return held
    if held:
        vars(agent)["_jit"] = held - 1
        return None
    state = compiled_state(agent)
    if state and any(hasattr(type(agent), name) for name in state.program.changed):
        write_back(agent)  # otherwise Python would find the class attribute, not ours
        return None
    return state


def compiled_state(agent: Any) -> CompiledState | None:
    """Move a `jit` agent's state into compiled code. None where Numba is switched off."""
    if not isinstance(state := vars(agent).get("_jit"), CompiledState):
        if not (state := calls_of(type(agent)).state_of(agent)):
            return None
        vars(agent)["_jit"] = state
        state.away = {n: vars(agent).pop(n) for n in state.program.changed if n in vars(agent)}
    return state


def write_back(agent: Any) -> None:
    """Make the agent an ordinary Python object again, with all that it has learned."""
    if isinstance(state := getattr(agent, "__dict__", {}).get("_jit"), CompiledState):
        vars(agent).update(state.away, _jit=_PAUSE)
        state.unpack()


def _get(agent: Any, name: str) -> Any:
    state = vars(agent).get("_jit")
    if isinstance(state, CompiledState) and name in state.program.changed:
        write_back(agent)
    return object.__getattribute__(agent, name)


def _set(agent: Any, name: str, value: Any) -> None:
    write_back(agent)
    object.__setattr__(agent, name, value)


def _state(agent: Any) -> dict[str, Any]:
    write_back(agent)
    return {name: value for name, value in vars(agent).items() if name != "_jit"}


class _InLoop(Agent):
    """A `jit` agent, as the compiled loops of `cbgym.run` play it."""

    policy: UsersPolicy

    def __init__(self, agent: Any, *spaces: Any, in_list: bool) -> None:
        super().__init__(*spaces, seed=0)
        self._agent = agent
        self.n_inputs = self.context_dim if calls_of(type(agent)).reads_context else 0
        context = np.zeros(self.context_dim, np.float32)
        self.policy = UsersPolicy(np.zeros(4, np.int64), context, in_list)

    def hold_state(self) -> None:
        """Before each loop, since a metric that reads an attribute moves the state to Python."""
        self._held = compiled_state(self._agent)
        assert self._held
        self.policy.addresses[:] = self._held.addresses()

    def bind(self, loop: Callable[..., Any], *examples: Any) -> Callable[..., Any]:
        self.hold_state()
        return super().bind(loop, *examples)


class _RankerInLoop(Ranker):
    """A ranker over an `_InLoop`."""

    def bind(self, loop: Callable[..., Any], *examples: Any) -> Callable[..., Any]:
        self.agent.hold_state()
        return super().bind(loop, *examples)


def for_loops(agent: Any, observation_space: Any, action_space: Any) -> Any:
    """A `jit` agent, or a ranker over one, as compiled loops can play it. Others are unchanged."""
    in_list = isinstance(agent, Ranker)
    own = agent.agent if in_list else agent
    if "_is_jit" not in vars(type(own)) or not compiled_state(own):
        return agent
    calls = calls_of(type(own))
    if calls.needs_probability or (calls.takes_mask or in_list) != calls.mask_is_next:
        return agent
    if not in_list:
        return _InLoop(own, observation_space, action_space, in_list=False)
    inner = _InLoop(own, observation_space, Discrete(agent.n_arms), in_list=True)
    return _RankerInLoop.resume(inner, agent.action_space.examination, agent._zeros)
