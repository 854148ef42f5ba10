"""`cbgym.watch`: a lesson that shows agents' beliefs round by round."""

import functools
from collections.abc import Callable, Mapping
from typing import Any

import gymnasium as gym

from cbgym.base.arguments import whole
from cbgym.classroom.recording import record
from cbgym.envs.base import base_of
from cbgym.envs.picture import context_form
from cbgym.envs.registry import find_env
from cbgym.envs.wrappers.feedback import feedback_holder
from cbgym.experiments.run import Agents, label_agents
from cbgym.reports.context_grid import context_grid
from cbgym.reports.lessons import Lesson

MAX_AGENTS, MAX_ARMS, MAX_NUMBERS = 8, 200, 10_000_000


def watch(
    env: str | Callable[..., gym.Env[Any, Any]],
    agents: Agents,
    *,
    rounds: int = 300,
    seed: int = 0,
    env_kwargs: Mapping[str, Any] | None = None,
) -> Lesson:
    """Play agents on the same rounds, and keep what each believed, what it chose, and why.

    Args:
        env: An id, or a function that makes an environment.
        agents: Up to eight agents, in any of the forms that `cbgym.run` takes.
        rounds: The length of the lesson.
        seed: Each agent plays exactly as it does in `cbgym.run` under this seed.
        env_kwargs: Arguments for the environment.
    """
    found = find_env(env)
    make = found if callable(found) else functools.partial(gym.make, found)
    make = functools.partial(make, **(env_kwargs or {}))
    sample, factories = make(), label_agents(agents)
    rounds, seed = whole("rounds", rounds), whole("seed", seed, low=0)
    problem = base_of(sample).problem
    if not isinstance(sample.action_space, gym.spaces.Discrete):
        raise ValueError("a lesson needs an environment in which an action is one arm")
    if feedback_holder(sample) is not None:
        raise ValueError("a lesson cannot show late or batched rewards; leave out that wrapper")
    if len(factories) > MAX_AGENTS or problem.n_arms > MAX_ARMS:
        raise ValueError(f"a lesson can show {MAX_AGENTS} agents and {MAX_ARMS} arms at most")
    most = MAX_NUMBERS // (len(factories) * 4 * (problem.n_arms + 20) + problem.context_dim)
    if rounds > most:
        raise ValueError(f"this lesson can have {most:,} rounds at most; use cbgym.run for more")
    grid, space = None, sample.observation_space
    is_plain = space == problem.observation_space() and context_form(problem) != "one-hot"
    if is_plain and problem.context_kind == "context" and problem.context_dim in (1, 2):
        grid = context_grid(space, range(problem.context_dim), 36)
    stories = {
        label: record(make(), factory, rounds, seed, grid and grid.contexts)
        for label, factory in factories.items()
    }
    title = sample.unwrapped.spec.id if sample.unwrapped.spec else type(problem).__name__
    return Lesson(title, problem, stories, grid)
