"""Checks of users' arguments. Each returns the clean value, or raises and names the argument."""

import difflib
import inspect
import math
import os
import pkgutil
import sys
from collections.abc import Callable, Iterable
from decimal import Decimal
from numbers import Integral, Real
from typing import Any

import numpy as np

from cbgym.base.arrays import Floats, Ints

LARGEST = float(np.finfo(np.float32).max)  # its square, summed over any run, is a finite float64


def scalar(value: Any) -> Any:
    """A scalar of NumPy, PyTorch, JAX or the like as Python's own. Anything else is unchanged."""
    if getattr(value, "shape", None) != ():
        return float(value) if isinstance(value, Decimal) else value
    return value.item() if hasattr(value, "item") else np.asarray(value).item()


def number(name: str, value: Any, low: float = -math.inf, high: float = math.inf) -> float:
    """A finite number from `low` to `high`."""
    value = scalar(value)
    real = isinstance(value, float | Real) and not isinstance(value, bool)
    if (
        not real
        or (type(value) is int and abs(value) > sys.float_info.max)
        or not math.isfinite(value)
    ):
        raise ValueError(f"{name} must be a finite number, got {value!r}")
    if not low <= float(value) <= high:
        limits = f"at least {low:g}" if high == math.inf else f"from {low:g} to {high:g}"
        raise ValueError(f"{name} must be {limits}, got {value}")
    return float(value)


def positive(name: str, value: Any, high: float = math.inf) -> float:
    """A finite number above 0, and at most `high`."""
    if type(value) is float and 0 < value <= high and math.isfinite(value):
        return value
    if number(name, value) <= 0:
        raise ValueError(f"{name} must be above 0, got {value}")
    return number(name, value, 0, high)


def fraction(name: str, value: Any) -> float:
    """A number above 0 and below 1."""
    if not 0 < number(name, value) < 1:
        raise ValueError(f"{name} must lie between 0 and 1, got {value}")
    return float(value)


def whole(name: str, value: Any, low: int = 1) -> int:
    """A whole number of at least `low`."""
    if type(value) is int and value >= low:
        return value
    value = scalar(value)
    if isinstance(value, bool) or not isinstance(value, int | Integral) or int(value) < low:
        raise ValueError(f"{name} must be a whole number of at least {low}, got {value!r}")
    return int(value)


def flag(name: str, value: Any) -> bool:
    """True or False, and nothing that is merely truthy, such as the text "no"."""
    if type(value) is not bool and not isinstance(scalar(value), bool):
        raise ValueError(f"{name} must be True or False, got {value!r}")
    return bool(value)


def numbers(name: str, value: Any, ndim: int = 1) -> Floats:
    """A copy of `value` as a non-empty array of finite numbers with `ndim` dimensions."""
    try:
        array = np.array(value, dtype=np.float64, order="C")
    except (TypeError, ValueError) as error:
        raise ValueError(f"{name} must be an array of numbers: {error}") from None
    if array.ndim != ndim or array.size == 0:
        raise ValueError(f"{name} must be a non-empty {ndim}-D array, got shape {array.shape}")
    if np.count_nonzero(np.isfinite(array)) < array.size:  # quicker than `all` on a few numbers
        where = tuple(np.argwhere(~np.isfinite(array))[0].tolist())
        raise ValueError(f"{name} must be finite, but holds {array[where]} at {list(where)}")
    return array


def arm_index(arm: Any, n_arms: int) -> int:
    """An arm as a Python int. An integer scalar of another library counts."""
    plain = int(arm) if isinstance(arm, np.integer) else scalar(arm)
    if isinstance(plain, bool) or not isinstance(plain, int) or not 0 <= plain < n_arms:
        raise ValueError(f"an arm must be an integer from 0 to {n_arms - 1}, got {arm!r}")
    return int(plain)


def arm_list(arms: Any, n_arms: int, shape: tuple[int, ...]) -> Ints:
    """A copy of an array of arms, such as one for each slot or for each copy of an environment."""
    try:
        array = np.array(arms)
    except ValueError:  # ragged
        array = np.empty(0)
    if array.shape == shape and array.dtype.kind in "iu":
        array = array.astype(np.int64, copy=False)
        flat = array.view(np.uint64).ravel()  # a negative number is huge here
        if flat[flat.argmax()] < n_arms:  # quicker than `max`
            return array
    count = " × ".join(map(str, shape))
    raise ValueError(f"the arms must be {count} integers from 0 to {n_arms - 1}, got {arms!r}")


def unknown(kind: str, name: object, known: Iterable[str]) -> ValueError:
    """The error for a mistyped name, with the nearest match or else the choices."""
    lowered = {choice.lower(): choice for choice in known}
    nearest = difflib.get_close_matches(str(name).lower(), lowered, n=1)
    if nearest:
        return ValueError(f"unknown {kind} {name!r}; did you mean {lowered[nearest[0]]!r}?")
    choices = f"choose from: {', '.join(lowered.values())}" if lowered else "there are none"
    return ValueError(f"unknown {kind} {name!r}; {choices}")


def choice(name: str, value: Any, known: Iterable[str]) -> str:
    """One of the `known` strings."""
    known = list(known)
    if not isinstance(value, str) or value not in known:
        raise unknown(name, value, known)
    return value


def keywords(function: Callable[..., object], names: Iterable[str]) -> None:
    """Refuse a keyword that `function` does not take."""
    parameters = inspect.signature(function).parameters
    if any(parameter.kind is parameter.VAR_KEYWORD for parameter in parameters.values()):
        return
    for name in names:
        if name not in parameters:
            known = (key for key in parameters if not key.endswith("_space"))
            raise unknown(f"{getattr(function, '__name__', 'function')} parameter", name, known)


def takes(function: Callable[..., object], parameter: str) -> bool:
    """Whether a function has a parameter of this name."""
    return parameter in inspect.signature(function).parameters


def imported(source: Any) -> Any:
    """The object that `"module:name"` stands for. Anything other than text is unchanged."""
    return pkgutil.resolve_name(source) if isinstance(source, str) else source


def require_memory(n_bytes: float, need: str, hint: str) -> None:
    """Refuse at once what would not fit in this machine's memory."""
    if not hasattr(os, "sysconf"):  # Windows refuses such an allocation by itself
        return
    total = os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES")
    if n_bytes > total:
        raise MemoryError(
            f"{need} needs {n_bytes / 1e9:,.0f} GB, and this machine has {total / 1e9:,.0f} GB; "
            f"{hint}"
        )
