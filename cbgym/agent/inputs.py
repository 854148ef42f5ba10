"""Checks on the contexts, rewards, masks and logs that an agent is given."""

import functools
import inspect
import math
import warnings
from collections.abc import Mapping
from typing import Any

import gymnasium as gym
import numpy as np
from numpy.typing import NDArray

from cbgym.base.arguments import LARGEST, arm_index, number, positive, scalar, unknown
from cbgym.base.arrays import Bools, Floats, Ints
from cbgym.envs.mistakes import TAKE_THE_CONTEXT

_NOT_A_SPACE = gym.Env, gym.vector.VectorEnv, str, int


def check_arguments(cls: Any, given: tuple[Any, ...], named: Mapping[str, Any]) -> None:
    """Explain a mistyped setting, and an environment or a number in place of the two spaces."""
    names, takes_any = _parameters(cls.__init__)
    if not takes_any and (mistyped := named.keys() - names):
        raise TypeError(*unknown(f"{cls.__name__} setting", min(mistyped), names[2:]).args)
    no_spaces = given and not any(isinstance(each, gym.Space) for each in given)
    if no_spaces and names[:1] == ["observation_space"] and isinstance(given[0], _NOT_A_SPACE):
        raise TypeError(
            f"an agent is built from an environment's two spaces, not from {given[0]!r}: write "
            f"{cls.__name__}(env.observation_space, env.action_space)"
        )


@functools.lru_cache(maxsize=256)
def _parameters(constructor: Any) -> tuple[list[str], bool]:
    """The names after `self`, and whether any other keyword is accepted too."""
    _, *parameters = inspect.signature(constructor).parameters.values()
    return [each.name for each in parameters], any(p.kind is p.VAR_KEYWORD for p in parameters)


def warn_of_old_context() -> None:
    problem = "act() was given the context that step() returned, which belongs to the last round. "
    warnings.warn(problem + TAKE_THE_CONTEXT, stacklevel=3)


def numeric_array(context: Any) -> NDArray[Any]:
    try:
        if (array := np.asarray(context)).dtype.kind in "fiub":
            return array
    except ValueError:  # ragged
        pass
    if isinstance(context, tuple) and context and isinstance(context[-1], dict):
        raise ValueError(
            "this is not a context: reset() returns a context and a dict, so write "
            "`context, _ = env.reset()`"
        )
    raise ValueError(f"a context must be an array of real numbers, got {context!r}")


def encoded(contexts: Any, encoder: Any) -> Any:
    """Named features (a DataFrame, a Series or a dict) as numbers, if there is an encoder."""
    if encoder is None or not hasattr(contexts, "keys"):
        return contexts
    is_series = not isinstance(contexts, Mapping) and contexts.ndim == 1
    return encoder.transform(dict(contexts) if is_series else contexts)


def is_batch(contexts: Any, space: gym.Space[Any]) -> bool:
    """Whether this has one more axis than an observation, as a vector environment gives it."""
    try:
        shape = tuple(np.shape(contexts))
    except ValueError:  # ragged
        return False
    if isinstance(space, gym.spaces.Discrete):
        return len(shape) == 1 and isinstance(contexts, np.ndarray) and contexts.dtype.kind in "iu"
    if not space.shape or len(shape) < 2 or shape == space.shape:
        return False
    return len(shape) == len(space.shape) + 1 or shape[1:] == (math.prod(space.shape),)


def bad_context(context: Any) -> ValueError:
    return ValueError(f"a context must be finite and within ±{LARGEST:.1e}, got {context}")


def checked_contexts(contexts: Any, shape: tuple[int, ...] | None, size: int) -> NDArray[Any]:
    """n contexts, each of this shape or flat, as rows of float32 or float64."""
    table = numeric_array(contexts)
    if table.shape[1:] not in (shape, (size,)):
        raise ValueError(f"a context must have shape {shape}, got {table.shape[1:]}")
    table = table.reshape(len(table), size)
    table = table if table.dtype == np.float32 else table.astype(np.float64, copy=False)
    if table.size and not -LARGEST <= float(table.min()) <= float(table.max()) <= LARGEST:
        raise bad_context(table[np.argmin((abs(table) <= LARGEST).all(axis=1))])
    return table


def finite_reward(reward: Any) -> float:
    """A number or a bool, of Python or of another library, as a float."""
    if isinstance(reward, (float, int)) and -LARGEST <= reward <= LARGEST:  # NumPy's float64 too
        return float(reward)
    if isinstance(reward, tuple) and len(reward) == 5:
        raise ValueError(
            "this is not a reward: step() returns five values, so write "
            "`_, reward, _, _, _ = env.step(arm)`"
        )
    plain = scalar(reward)
    return number("reward", float(plain) if isinstance(plain, bool) else plain)


def checked_rounds(
    arms: Any, rewards: Any, probabilities: Any, n_arms: int
) -> tuple[Ints, Floats, Floats]:
    """The columns of a batch of updates. Without probabilities, the last is all NaN."""
    n = len(arms)
    columns = {"arms": arms, "rewards": rewards, "probabilities": probabilities}
    for name, given in columns.items():
        column = np.full(n, math.nan) if given is None and name != "rewards" else np.asarray(given)
        if column.shape != (n,) or column.dtype.kind not in "fiub":
            raise ValueError(f"a batch of {n} rounds needs {n} numbers as {name}, got {given!r}")
        columns[name] = column
    arms, rewards, chances = columns.values()
    for end in (np.min, np.max) if n else ():
        arm_index(end(arms), n_arms)
        if probabilities is not None:
            positive("probability", end(chances), high=1)
    return arms.astype(np.int64), rewards.astype(np.float64), chances.astype(np.float64)


def logged_rounds(log: Any) -> tuple[Ints, Floats, Floats]:
    """A log's arms, rewards and propensities, checked again in case the user has edited them."""
    arms = np.asarray(log.actions)
    rewards, probabilities = np.asarray(log.rewards, float), np.asarray(log.probabilities, float)
    if not arms.shape == rewards.shape == probabilities.shape == (len(log.contexts),):
        raise ValueError("the log's columns differ in length")
    if arms.dtype.kind not in "iu" or not 0 <= arms.min() <= arms.max() < log.n_arms:
        raise ValueError(f"the log's actions must be integers from 0 to {log.n_arms - 1}")
    return arms.astype(np.int64, copy=False), rewards, probabilities


def checked_mask(mask: Any, shape: tuple[int, ...]) -> Bools:
    given = np.asarray(mask)
    available = given.astype(bool, copy=False)
    count = np.count_nonzero  # quicker than `any` on a few numbers
    if given.shape != shape or (available is not given and count(available != given)):
        raise ValueError(f"a mask must hold True or False for each of {shape[-1]} arms, got {mask}")
    if not (count(available) if available.ndim == 1 else available.any(axis=-1).all()):
        raise ValueError("a mask must leave at least one arm available")
    return available


def checked_masks(masks: Any, n: int, n_arms: int) -> Bools:
    """A mask for each of n rounds, from n masks, one for all rounds, or None."""
    if masks is not None and np.ndim(masks) != 1:
        return checked_mask(masks, (n, n_arms))
    return np.broadcast_to(True if masks is None else checked_mask(masks, (n_arms,)), (n, n_arms))
