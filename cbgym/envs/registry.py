"""Registering problems with Gymnasium, and finding them again."""

from collections.abc import Callable
from typing import Any

import gymnasium as gym
from gymnasium.envs.registration import EnvSpec

from cbgym.base.arguments import unknown
from cbgym.problems.problem import Problem

_SINGLE, _VECTOR = "cbgym.envs.single:BanditEnv", "cbgym.envs.vector:BanditVectorEnv"


def register(id: str, problem_class: Callable[..., Problem] | str, **defaults: Any) -> None:
    """Make a problem available to `gymnasium.make`, `gymnasium.make_vec` and `cbgym.run`.

    Args:
        id: Its name, such as `"MyBandit-v0"`.
        problem_class: The class, or `"module:Class"` to import it when it is first made.
        **defaults: Arguments for the class, which those of `make` override.
    """
    gym.register(
        id,
        entry_point=_SINGLE,
        vector_entry_point=_VECTOR,
        kwargs={"problem": problem_class, **defaults},
        order_enforce=False,  # the environment checks the order of calls and its input itself
        disable_env_checker=True,
    )


def registered() -> dict[str, EnvSpec]:
    """The spec of every registered problem, by id."""
    return {id: spec for id, spec in gym.registry.items() if spec.entry_point == _SINGLE}


def find_spec(id: str) -> EnvSpec:
    """The spec for an id or for `"module:id"`; a mistyped id gets the nearest match."""
    module, _, id = id.rpartition(":")
    if module:
        __import__(module)
    if id not in gym.registry:
        raise unknown("environment", id, registered())
    return gym.spec(id)


def find_env(env: str | Callable[..., Any]) -> EnvSpec | Callable[..., Any]:
    """The spec for an id. A function that makes an environment is unchanged."""
    if not (isinstance(env, str) or callable(env)):
        raise ValueError(f"env must be an id or a function that makes an environment, got {env!r}")
    return find_spec(env) if isinstance(env, str) else env
