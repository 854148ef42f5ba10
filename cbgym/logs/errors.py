"""The error and the warning of logs and their evaluation, and checks that raise the error."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from cbgym.base.arrays import Bools

CUT_OFF = "last round, which is cut off"  # a reason to skip, as in a log still being written


class LogError(ValueError):
    """A log that cannot be used. `row` counts from 0, where one row is the cause."""

    def __init__(self, cause: str, row: int | None = None) -> None:
        super().__init__(cause if row is None else f"row {row} (counting from 0): {cause}")
        self.cause, self.row = cause, row


class EvaluationWarning(UserWarning):
    """The log gives only weak support to an estimate."""


def require(valid: Bools, values: NDArray[Any], cause: str) -> None:
    """Raise an error for the first row that is not valid. Its value replaces `{}` in `cause`."""
    if not valid.all():
        first = np.unravel_index(valid.argmin(), valid.shape)
        raise LogError(cause.format(values.item(first)), int(first[0]))


def floats(name: str, values: Any, dtype: type) -> NDArray[Any]:
    """`values` as an array of this type."""
    try:
        with np.errstate(over="ignore"):  # an overflow is refused by row, as an infinity
            return np.asarray(values, dtype, order="C")
    except (TypeError, ValueError, OverflowError) as error:
        raise LogError(f"{name} must be numbers: {error}") from None


def numbers(name: str, values: Any, shape: tuple[int, ...]) -> NDArray[Any]:
    """`values` as finite floats of the given shape."""
    array = floats(name, values, np.float64)
    check_shape(name, array, shape)
    require(np.isfinite(array), array, name + " holds {}, where a finite number is needed")
    return array


def check_shape(name: str, array: NDArray[Any], shape: tuple[int, ...]) -> None:
    if array.shape != shape:
        raise LogError(f"{name} has shape {array.shape}, but the log needs {shape}")
