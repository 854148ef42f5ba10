"""Every id that needs no data, beside an environment that computes nothing.

Each id is timed on its own. The table keeps the slowest, the median and the fastest.
"""

import pkgutil
from collections.abc import Callable, Iterator
from typing import Any

import gymnasium as gym

from cbgym.envs.registry import registered
from cbgym.problems.catalogue import GROUPS

from . import rivals
from .timing import Job, Row, race


def ids() -> list[str]:
    problems = {id: spec.kwargs["problem"] for id, spec in registered().items()}
    return [
        id
        for id, name in problems.items()
        if id not in GROUPS["Rankings"]  # they have their own area
        and not getattr(pkgutil.resolve_name(name), "needs_data", False)
    ]


def from_the_start(loop: Callable[[Any, int], Job], env: Any, steps: int) -> Job:
    """Start a new run in each repeat, so that every repeat pays for drawing its rounds."""
    job = loop(env, steps)
    return Job(lambda: (env.reset(seed=0)[1], job.run()), job.count)


def single(id: str) -> Row:
    ours, empty = (
        from_the_start(rivals.env_rounds, gym.make(each), 20_000) for each in (id, "Empty-v0")
    )
    return race(id, ours, "empty environment", empty, 1 / 5, repeats=3)


def vector(id: str) -> Row:
    empty = rivals.empty_vector_rounds(256, 10)
    ours = from_the_start(rivals.vector_rounds, gym.make_vec(id, 256), 2500)
    return race(id, ours, "`SyncVectorEnv`, empty", empty, 2, repeats=2)


def rows() -> Iterator[Row]:
    for job, measure in (("`gym.make`", single), ("`gym.make_vec`, 256 copies", vector)):
        ranked = sorted(map(measure, ids()), key=lambda row: row.ratio)
        for rank, place in (("slowest", 0), ("median", len(ranked) // 2), ("fastest", -1)):
            row = ranked[place]
            yield row._replace(job=f"{job}, {rank} of {len(ranked)} ids", note=f"`{row.job}`")
