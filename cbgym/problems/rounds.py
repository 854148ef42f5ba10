"""What a problem's `draw` returns, and the checks that turn it into a block."""

import functools
import math
from typing import Any, NamedTuple, Protocol

import numpy as np
from numpy.typing import ArrayLike, DTypeLike, NDArray

from cbgym.base.arrays import Floats
from cbgym.problems.block import Block
from cbgym.problems.clicks import ClickModel

_NO_NOISE = 0.0


class Rounds(NamedTuple):
    """n rounds of a problem with K arms. An arm pays `mean + scale * noise`, or flips a coin.

    Attributes:
        means: Every arm's mean reward: (n, K), or (K,) where they do not change.
        contexts: (n, context_dim), or None where there is no context.
        noise: Zero-mean draws: (n,) where one draw serves whichever arm is played, or (n, K).
        scale: What the noise is multiplied by: a number, (K,), (n, 1) or (n, K).
        coins: In place of noise, uniform draws from [0, 1): an arm pays 1 if the coin falls
            below its mean, and else 0.
        available: Which arms may be played, (n, K); None for all.
    """

    means: ArrayLike
    contexts: ArrayLike | None = None
    noise: ArrayLike = _NO_NOISE
    scale: ArrayLike = 1.0
    coins: ArrayLike | None = None
    available: ArrayLike | None = None


class RoundSource(Protocol):
    """The part of a `Problem` that a stream needs, to draw rounds and check them."""

    n_arms: int
    context_dim: int
    context_range: tuple[ArrayLike, ArrayLike]
    adaptive: bool
    click_rule: ClickModel | None

    @property
    def worst_reward(self) -> float: ...

    @property
    def context_limits(self) -> tuple[Any, Any]: ...

    def draw(self, n: int, stream: Any) -> Rounds: ...


@functools.lru_cache(maxsize=16)
def _defaults(copies: tuple[int, ...]) -> list[NDArray[Any]]:
    """The tables for no context, no scale and no mask."""
    return [np.ones((*copies, 1, 1), dtype) for dtype in (np.float32, np.float64, bool)]


def _is_finite(array: Floats) -> bool:
    """Also False past about 1e150. One BLAS call takes a third of the time of `isfinite`."""
    flat = array.ravel("K")
    return math.isfinite(np.vdot(flat, flat))


def lies_within(array: NDArray[Any], low: Any, high: Any) -> bool:
    """False for NaN too. On small arrays this takes a quarter of the time of `min` and `max`."""
    if isinstance(low, np.ndarray):
        return bool(((low <= array) & (array <= high)).all())
    flat = array.ravel("K")
    return bool(low <= flat[flat.argmin()] and flat[flat.argmax()] <= high)


def _is_mask(array: NDArray[Any]) -> bool:
    """Zeros and ones count, except for the list [0, 1], which may as well name two arms."""
    if array.dtype == bool:
        return True
    return bool(np.isin(array, (0, 1)).all()) and not np.array_equal(array, [0, 1])


def check_rounds(
    problem: RoundSource, rounds: Rounds, n: int, copies: tuple[int, ...] = ()
) -> Block:
    """Turn what `problem.draw` returned into a block, or say what is wrong with it.

    For several draws at once, `copies` is the leading axis of each field.
    """

    def error(message: str) -> ValueError:
        return ValueError(f"{type(problem).__name__}.draw: {message}")

    if not isinstance(rounds, Rounds):
        raise error(f"it must return cbgym.Rounds, not a {type(rounds).__name__}")
    n_arms, binary = problem.n_arms, rounds.coins is not None

    def table(name: str, value: ArrayLike, dtype: DTypeLike, *widths: int) -> "NDArray[Any]":
        array = np.asarray(value, dtype)
        by_arm = name == "means" and array.ndim == len(copies) + 2 and array.mT.flags.c_contiguous
        if not by_arm:
            array = np.ascontiguousarray(array)
        shape = array.shape[len(copies) :] or (1,)
        if len(shape) == 1:
            shape = (*shape, 1) if name in ("noise", "coins") else (1, *shape)
            array = array.reshape(copies + shape)
        # One row serves a whole block only where nothing is drawn.
        is_drawn = name in ("contexts", "coins") or (
            name == "noise" and shape[0] == 1 and array.any()
        )
        heights = (n,) if is_drawn else (1, n)
        if len(shape) != 2 or shape[0] not in heights or shape[1] not in widths:
            raise error(f"{name} must have shape ({n}, {widths[0]}), got {np.shape(value)}")
        if name in ("means", "scale", "noise") and not _is_finite(array):
            raise error(f"{name} must be finite")
        return array

    contexts, unscaled, every_arm = _defaults(copies)
    if (rounds.contexts is None) != (problem.context_dim == 0):
        raise error(f"the contexts do not match context_dim={problem.context_dim}")
    if rounds.contexts is not None:
        contexts = table("contexts", rounds.contexts, np.float32, problem.context_dim)
        low, high = problem.context_limits
        if not lies_within(contexts, low, high):
            span = f"from {contexts.min():g} to {contexts.max():g}"
            raise error(f"contexts run {span}, outside context_range={problem.context_range}")

    means = table("means", rounds.means, np.float64, n_arms)
    if rounds.coins is None:
        scale = table("scale", rounds.scale, np.float64, n_arms, 1)
        noise = table("noise", rounds.noise, np.float64, n_arms, 1)
    else:
        if rounds.noise is not _NO_NOISE and np.any(rounds.noise):
            raise error("give noise or coins, not both")
        if not lies_within(means, 0, 1):
            raise error("with coins, means are probabilities and must lie from 0 to 1")
        widths = (n_arms, 1) if problem.click_rule is None else (problem.click_rule.n_slots,)
        scale, noise = unscaled, table("coins", rounds.coins, np.float64, *widths)
        if not lies_within(noise[..., :100, :], 0, 1):  # the wrong distribution shows in a sample
            raise error("coins must be uniform draws from 0 to 1")
    if rounds.available is None:
        return Block(n, n_arms, binary, contexts, means, scale, noise, every_arm)

    if not _is_mask(np.asarray(rounds.available)):
        raise error("available must hold True or False for each arm, not a list of arm numbers")
    available = table("available", rounds.available, bool, n_arms)
    if not available.any(axis=-1).all():
        raise error("every round needs an available arm")
    means = np.where(available, means, 0.0 if binary else problem.worst_reward)
    if means.min() < problem.worst_reward:
        raise error(f"a mean of {means.min():g} lies below worst_reward={problem.worst_reward}")
    scale = scale if binary else scale * available
    return Block(n, n_arms, binary, contexts, means, scale, noise, available)
