"""What a user's wrappers do to the facts that a problem's observation space states.

Gymnasium's wrappers know nothing of these facts. Some drop facts that still hold, and others
pass on facts that are now false. Playing a few rounds on an extra environment shows which.
"""

from typing import Any, NamedTuple

import gymnasium as gym
import numpy as np

from cbgym.envs.base import base_of
from cbgym.envs.wrappers.ledger import Recorder
from cbgym.problems.problem import Problem
from cbgym.spaces import ContextSpace, count_arms

_ROUNDS = 20
_KINDS = {
    "none": "that there is no context",
    "arm-features": "that the observation is a feature vector for each arm",
    "advice": "that the observation is the experts' advice",
}


class Changes(NamedTuple):
    """Which parts of an environment its wrappers change."""

    observations: bool = False
    reward_scale: bool = False


def users_wrapper(env: Any) -> gym.Wrapper[Any, Any, Any, Any] | None:
    """The outermost wrapper that is not one of cbgym's own."""
    while isinstance(env, gym.Wrapper) and type(env).__module__.startswith("cbgym."):
        env = env.env
    return env if isinstance(env, gym.Wrapper) else None


def find_changes(env: gym.Env[Any, Any]) -> Changes:
    """Play a spare environment, and compare what comes out with what its base gave."""
    base, seen, received, shown, paid = base_of(env), [], [], [], []

    def note(block: Any, arms: Any, rewards: Any) -> None:
        shown.extend(block.contexts)
        paid.extend(np.nansum(rewards, axis=1) if base.problem.click_rule else rewards)

    base.listeners.append(recorder := Recorder(note))
    try:
        for t in range(_ROUNDS):
            seen.append(np.array(env.reset(seed=None if t else 0)[0]))
            arms = np.full(env.action_space.shape or (), t % count_arms(env.action_space))
            received.append(float(env.step(arms.tolist())[1]))
    finally:
        base.listeners.remove(recorder)
    recorder.flush()
    low, high = base.reward_range
    in_range = all(low <= reward <= high for reward in received)
    same_spread = np.std(paid) / 1.5 <= np.std(received) <= np.std(paid) * 1.5
    return Changes(not np.array_equal(seen, shown), not (in_range and same_spread))


def true_space(env: gym.Env[Any, Any], changes: Changes) -> gym.Space[Any]:
    """The observation space, with the facts that still hold and no others."""
    space = env.observation_space
    if not (isinstance(space, ContextSpace) or changes.observations):
        space = base_of(env).problem.observation_space()
    if changes.reward_scale and type(space) is ContextSpace:
        return ContextSpace(space.low, space.high, len(space.low), space.kind, space.feature_map)
    return space


def lost_facts(problem: Problem, space: gym.Space[Any]) -> list[str]:
    """What the problem's own space would tell agents about observations, and this one does not."""
    own = problem.observation_space()
    if isinstance(space, ContextSpace):
        return []
    facts = [_KINDS[own.kind]] if own.kind in _KINDS else []
    if own.feature_map and own.feature_map.kind != "blocks":  # agents assume blocks by default
        facts.append("the feature map under which the means are linear")
    return facts
