"""How every figure is measured: side by side, in one run, as the best of interleaved repeats."""

import time
from collections.abc import Callable
from typing import NamedTuple


class Job(NamedTuple):
    """Something to time, and the number of rounds or rows that it handles."""

    run: Callable[[], object]
    count: int = 1


class Row(NamedTuple):
    """A line of the table. `ours` and `theirs` are in `unit`; a `ratio` above 1 is in our favour.

    A row with no rival compares `ours` with a limit: `theirs` is the limit, and `target` is 1.
    """

    job: str
    rival: str
    ours: float
    theirs: float
    unit: str
    ratio: float
    target: float | None
    note: str = ""


def figure(value: float) -> str:
    """Three digits, with k or M."""
    for size, suffix in ((1e6, "M"), (1e3, "k")):
        if value >= size:
            return f"{value / size:.3g}{suffix}"
    return f"{value:.3g}"


def seconds(
    *jobs: Job, repeats: int = 5, clock: Callable[[], float] = time.perf_counter
) -> list[float]:
    """Each job's best time, after one warm-up that absorbs compiling."""
    best = [float("inf")] * len(jobs)
    for repeat in range(repeats + 1):
        for i, job in enumerate(jobs):
            start = clock()
            job.run()
            if repeat:
                best[i] = min(best[i], clock() - start)
    return best


def race(
    job: str,
    ours: Job,
    rival: str,
    theirs: Job,
    target: float | None,
    unit: str = "rounds/s",
    repeats: int = 5,
    clock: Callable[[], float] = time.process_time,
) -> Row:
    """Time two jobs. If both return a float, such as their regret, the row notes them."""
    answers: dict[int, object] = {}
    first = Job(lambda: answers.update({0: ours.run()}))
    second = Job(lambda: answers.update({1: theirs.run()}))
    mine, other = seconds(first, second, repeats=repeats, clock=clock)
    rates = ours.count / mine, theirs.count / other
    noted = all(isinstance(answer, float) for answer in answers.values())
    note = f"{answers[0]:.4g} vs {answers[1]:.4g}" if noted else ""
    return Row(job, rival, *rates, unit, rates[0] / rates[1], target, note)


def limit(job: str, measured: float, most: float, unit: str) -> Row:
    """A time or a size that must stay under a limit."""
    return Row(job, "limit", measured, most, unit, most / measured, 1.0)
