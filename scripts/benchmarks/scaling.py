"""Ten times the rounds, seeds, arms or features: does the time ever grow much faster than that?"""

import functools
import time
from collections.abc import Callable, Iterator, Sequence

from .core import bernoulli_row, linear_row, runs
from .timing import Job, Row, seconds

BERNOULLI, LINEAR = "BernoulliBandit-v0", "LinearContextual-v0"


def growth(job: str, build: Callable[[int], Job], sizes: Sequence[int], power: int = 1) -> Row:
    """The steepest step in time from one size to the next, beside that of the work itself."""
    times = seconds(*map(build, sizes), repeats=2, clock=time.process_time)
    steps = [
        (times[i + 1] / times[i], (sizes[i + 1] / sizes[i]) ** power) for i in range(len(sizes) - 1)
    ]
    took, work = max(steps, key=lambda step: step[0] / step[1])
    note = ", ".join(f"{size:,}: {1000 * t:.3g} ms" for size, t in zip(sizes, times, strict=True))
    return Row(job, "the work", took, work, "times as long", work / took, None, note)


def rows() -> Iterator[Row]:
    for env, agent in ((BERNOULLI, "ucb"), (LINEAR, "linucb")):
        job = functools.partial(runs, env, agent)
        sizes = 100, 1000, 10**4, 10**5, 10**6, 10**7
        yield growth(f"{agent}, by rounds", lambda n, job=job: job(n, 1), sizes)
        sizes = 1, 10, 100, 1000, 10_000
        yield growth(f"{agent}, by seeds of 100 rounds", lambda n, job=job: job(100, n), sizes)
        arms = 2, 10, 100, 1000
        yield growth(f"{agent}, by arms", lambda n, job=job: job(20_000, 1, n_arms=n), arms)
    yield growth(
        "linucb, by features",
        lambda n: runs(LINEAR, "linucb", 5000, 1, context_dim=n),
        (2, 5, 50, 500),
        power=2,
    )
    for n_arms, rounds, seeds in (
        (2, 10**6, 4),
        (1000, 20_000, 8),
        (10, 10**6, 1),
        (10, 100, 10**4),
    ):
        yield bernoulli_row("ucb", n_arms, rounds, seeds, 2)
    for dim, n_arms, rounds, seeds in (
        (2, 2, 100_000, 1),
        (8, 5, 100, 1000),
        (50, 30, 10_000, 4),
        (10, 1000, 5000, 2),
        (500, 5, 2000, 1),
    ):
        for agent in ("linucb", "linear-thompson"):
            yield linear_row(agent, dim, n_arms, rounds, seeds)
