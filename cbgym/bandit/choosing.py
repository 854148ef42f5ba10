"""Choosing a `Bandit`'s learner from its `agent` argument, or from a saved file."""

import functools
import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from cbgym.agent.agent import Agent
from cbgym.agent.learned import Arrays, learned_arrays
from cbgym.agent.names import find_agent
from cbgym.agent.storage import unpack_agent
from cbgym.bandit.default import DefaultLearner
from cbgym.bandit.fixed import FixedLearner, HashedLearner
from cbgym.bandit.growing import GrowingLearner
from cbgym.bandit.learner import Learner
from cbgym.bandit.offer import Name
from cbgym.spaces import HashedSpace


def learner_for(
    agent: Any, names: Sequence[Name], features: Sequence[str] | None, seed: int
) -> Learner:
    """The learner for None, an agent's name, a class or an instance."""
    is_instance = hasattr(agent, "act") and not isinstance(agent, type)
    if is_instance and (features is not None or not _is_new(agent)):
        return fixed_learner(agent, names, features)
    if features is not None:
        raise ValueError("features= lists the entries of an agent's context; pass that agent too")
    if agent is None:
        return DefaultLearner()
    if is_instance:
        own = agent.arguments.get("seed")
        return _growing(agent, seed if own is None else own)
    if not (isinstance(agent, str) or callable(agent)):
        raise ValueError(
            f"agent must be a name such as 'linucb', a class or an agent, not {agent!r}"
        )
    factory = find_agent(agent) if isinstance(agent, str) else agent
    sees = getattr(getattr(factory, "func", factory), "sees", "context")
    if sees != "context":
        raise ValueError(f"{agent} needs every arm's reward or mean, which a Bandit lacks")
    return GrowingLearner.start(factory, seed, len(names))


def fixed_learner(agent: Any, names: Sequence[Name], features: Sequence[str] | None) -> Learner:
    """The learner that keeps this very agent, with its arms and its kind of context."""
    if isinstance(getattr(agent, "observation_space", None), HashedSpace):
        if features is not None or agent.arms is not None:
            raise ValueError("this agent takes any named arms and features; do not list them")
        return HashedLearner(agent)
    own = list(getattr(agent, "arms", None) or range(getattr(agent, "n_arms", 0)))
    is_named = getattr(agent, "arms", None) is not None and {*map(str, names)} <= {*map(str, own)}
    return FixedLearner(agent, own if is_named or not names else names, features)


def unpack_learner(
    header: dict[str, Any], arrays: Arrays, path: object, cls: Any, given: dict[str, Any]
) -> Learner:
    """The learner that its `pack` described."""
    if header["kind"] == "default":
        return DefaultLearner.unpack(header, arrays)
    own = {k.removeprefix("agent/"): v for k, v in arrays.items() if k.startswith("agent/")}
    agent = unpack_agent(header["agent"], own, path, cls, **given)
    if header["kind"] == "growing":
        return _growing(agent, header["seed"]).restore(header, arrays)
    if header["kind"] == "fixed":
        return FixedLearner(agent, header["places"], header["features"])
    return HashedLearner(agent)


def _growing(agent: Agent, seed: int) -> GrowingLearner:
    width = math.prod(agent.observation_space.shape or ())
    return GrowingLearner(_factory_of(agent), seed, (agent, width, agent.n_arms))


def _factory_of(agent: Agent) -> Callable[..., Any]:
    arguments = {name: value for name, value in agent.arguments.items() if name != "seed"}
    return functools.partial(type(agent), **arguments)


def _is_new(agent: Any) -> bool:
    """Whether nothing would be lost if a larger agent with the same settings took its place."""
    if not isinstance(agent, Agent) or agent.arms is not None or agent.encoder is not None:
        return False
    if isinstance(agent.observation_space, HashedSpace) or agent.sees != "context":
        return False
    twin = type(agent)(agent.observation_space, agent.action_space, **agent.arguments)
    own, new = learned_arrays(agent), learned_arrays(twin)
    return own.keys() == new.keys() and all(
        np.array_equal(own[name], new[name], equal_nan=own[name].dtype.kind == "f") for name in own
    )
