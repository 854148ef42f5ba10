"""Comparing a student's answer with the right one, and the check of a function's answers."""

import dataclasses
import functools
import reprlib
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np
from numpy.random import Generator
from numpy.typing import ArrayLike

from cbgym.classroom.checks import Check
from cbgym.classroom.student import Diagnosis, Mistake, Student


def show(value: Any) -> str:
    """A value, short enough for feedback."""
    if isinstance(value, np.ndarray):
        return show(value.tolist()) if value.size <= 12 else f"<array of shape {value.shape}>"
    if isinstance(value, list | tuple):
        items = ", ".join([*map(show, value[:12]), *["..."] * (len(value) > 12)])
        return f"[{items}]" if isinstance(value, list) else f"({items})"
    value = value.item() if isinstance(value, np.generic) else value
    return f"{value:.5g}" if isinstance(value, float) else reprlib.repr(value)


def are_close(given: ArrayLike, right: ArrayLike) -> bool:
    """To 1 part in 10,000. An entry near 0 may have the rounding error of the largest entry."""
    right = np.asarray(right, np.float64)
    largest = np.abs(right[np.isfinite(right)]).max(initial=0.01)
    return np.allclose(given, right, rtol=1e-4, atol=1e-5 * largest)


def compare(
    question: Callable[[], str],
    answer: Any,
    expected: Any,
    mistakes: Mapping[str, Callable[[], Any]],
    hint: str,
) -> None:
    """Raise unless the answer is right. A known mistake gets its message, others the hint."""
    try:
        given = np.asarray(answer)
    except ValueError:  # rows of different lengths
        given = np.asarray(None)

    def matches(value: ArrayLike) -> bool:
        alike = given.dtype.kind in "biuf" and given.shape == np.shape(value)
        return alike and are_close(given, value)

    if np.isnan(np.asarray(expected, np.float64)).any():
        raise ValueError(f"the expected answer is {show(expected)}, which no student can match")
    if matches(expected):
        return
    with np.errstate(all="ignore"):
        cause = next((text for text, wrong in mistakes.items() if matches(wrong())), "")
    shape = np.shape(expected)
    if answer is None:
        cause = "Is a `return` missing?"
    elif not cause and (given.dtype.kind not in "biuf" or given.shape != shape):
        cause = f"Return a list or an array of shape {shape}." if shape else "Return one value."
    elif not cause and np.isnan(given).any():
        cause = f"nan comes from 0/0, inf - inf, 0·inf or the root of a negative number. {hint}"
    found = f"{question()} should be {show(np.asarray(expected))}, and yours is {show(answer)}."
    raise Diagnosis(f"{found}\n{cause}") if cause else Mistake(f"{found}\n{hint}")


@dataclasses.dataclass(frozen=True, kw_only=True)
class Returns(Check):
    """A function returns what is expected, to 1 part in 10,000.

    Attributes:
        cases: Pairs `(arguments, answer)`, or a function that draws them from a NumPy generator.
        mistakes: Known mistakes: a dict from a message to a function that makes that mistake.
    """

    cases: Sequence[tuple[Any, Any]] | Callable[[Generator], Sequence[tuple[Any, Any]]]
    mistakes: Mapping[str, Callable[..., Any]] = dataclasses.field(default_factory=dict)

    def run(self, student: Student, rng: Generator) -> str:
        for arguments, expected in self.cases(rng) if callable(self.cases) else self.cases:
            self._try(student, tuple(arguments), expected)
        return ""

    def _try(self, student: Student, arguments: tuple[Any, ...], expected: Any) -> None:
        call = f"`{self.part}{show(arguments)}`"
        try:
            answer = student.call(self.part, *arguments)
        except Mistake as mistake:
            raise type(mistake)(f"{mistake}\nThe call was {call}.") from None
        wrong = {text: functools.partial(f, *arguments) for text, f in self.mistakes.items()}
        compare(lambda: call, answer, expected, wrong, self.hint)
