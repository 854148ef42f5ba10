"""Checks before any run, which refuse an agent that cannot play in the given setting."""

import functools
import inspect
from collections.abc import Callable, Iterable
from numbers import Integral
from typing import Any

import cloudpickle
import gymnasium as gym
import numpy as np

from cbgym.agent.adapter import Adapter
from cbgym.agent.agent import Agent
from cbgym.agent.loop_owner import LoopOwner
from cbgym.agent.names import AgentFactory, name_of
from cbgym.agent.ranker import Ranker
from cbgym.problems.problem import Problem
from cbgym.spaces import count_arms


def for_lists(factory: AgentFactory, spaces: tuple[gym.Space[Any], Any], context: Any) -> Any:
    """The factory if its agent chooses lists, and a `Ranker` over it if that chooses one arm."""
    n_arms = count_arms(spaces[1])
    try:
        agent = factory(*spaces, seed=0)
        if isinstance(agent, Ranker | LoopOwner) or np.ndim(Adapter(agent, n_arms).act(context)):
            return factory
    except Exception:  # a one-arm agent may read `action_space.n`, which a list's space lacks
        trial_agent(factory, (spaces[0], gym.spaces.Discrete(n_arms)))
    return functools.partial(Ranker, agent=factory)


def trial_agent(factory: AgentFactory, spaces: tuple[gym.Space[Any], Any]) -> Any:
    """Build one agent, and check that a run could call the factory and the agent's methods."""
    name, n_arms = name_of(factory), count_arms(spaces[1])
    if "seed" in getattr(factory, "keywords", ()):
        raise ValueError(f"each run gives {name} its seed; choose them with seeds=")
    _require(factory, f"{name}(observation_space, action_space, seed=seed)", *spaces, seed=0)
    agent = factory(*spaces, seed=0)
    is_class = isinstance(getattr(factory, "func", factory), type)
    if not is_class and agent is factory(*spaces, seed=0):
        raise ValueError(f"each seed needs a new agent, and {name} gives the same one; copy it")
    if isinstance(agent, LoopOwner):
        return agent
    name = type(agent).__name__
    if not (hasattr(agent, "act") and hasattr(agent, "update")):
        raise ValueError(f"{name} needs act(context) and update(context, arm, reward)")
    if isinstance(own := getattr(agent, "n_arms", None), Integral) and own != n_arms:
        raise ValueError(
            f"{name} has {own} arms, and the environment has {n_arms}; build the agent from the "
            "action_space that it is given"
        )
    is_plain = Adapter(agent, n_arms).is_plain
    if is_plain and getattr(agent, "sees", "context") != "rewards":
        _require(agent.update, f"{name}.update(context, arm, reward)", None, 0, 0.0)
    return agent


def check_feedback(agent: Any, problem: Problem, late: bool, logged: bool) -> None:
    """Refuse an agent that cannot learn from this kind of feedback, or give propensities."""
    agent = agent.agent if isinstance(agent, Ranker) else agent
    name, adapter = type(agent).__name__, Adapter(agent, problem.n_arms)
    if logged and late:
        raise ValueError("log=True cannot be combined with delayed or batched feedback")
    if logged or (late and adapter.needs_probability):
        adapter.require_decide()
    if getattr(agent, "sees", None) == "rewards" and (late or not problem.full_information):
        raise ValueError(
            f"{name} needs all arms' rewards after each round (full_information=True); "
            "EXP3 needs only its own"
        )


def check_instances(problems: Iterable[Problem]) -> None:
    """Refuse `fresh_instances` if these problems, each from another seed, are all the same."""
    states = set()
    for problem in problems:
        try:
            states.add(cloudpickle.dumps(problem))
        except Exception:  # a user's problem may hold anything, and then cannot be compared
            return
        if len(states) > 1:
            return
    raise no_instances(f"with these arguments, nothing in {type(problem).__name__} is left to draw")


def no_instances(cause: str) -> ValueError:
    return ValueError(f"fresh_instances cannot draw a new instance: {cause}; leave it out")


def check_rewards(agent: Any, problem: Problem) -> None:
    """Refuse an agent for which the rewards are out of range."""
    agent = agent.agent if isinstance(agent, Ranker) else agent
    if not (isinstance(agent, Agent) and problem.reward_range):
        return
    methods = type(agent).update, type(agent).check_reward
    if not all(method.__module__.startswith("cbgym.") for method in methods):
        return  # a user's subclass may clip or rescale them
    (low, high), (least, most) = agent.reward_range, problem.reward_range
    if agent.reward_range != Agent.reward_range and (least < low or most > high):
        raise ValueError(
            f"{type(agent).__name__} takes rewards from {low:g} to {high:g}, and this environment "
            f"pays from {least:g} to {most:g}; {agent.reward_hint}"
        )


def _require(function: Callable[..., Any], form: str, *arguments: Any, **keywords: Any) -> None:
    try:
        inspect.signature(function, follow_wrapped=False).bind(*arguments, **keywords)
    except TypeError as error:
        raise ValueError(f"a run must be able to call {form}: {error}") from None
    except ValueError:  # an extension's function may have no signature
        pass
