"""`cbgym.identify`: how soon, or how often, agents find the best arm."""

import contextlib
import dataclasses
import functools
import warnings
from collections.abc import Callable, Iterable, Mapping
from typing import Any

import numpy as np

from cbgym.agent.agent import Agent
from cbgym.agent.names import AgentFactory
from cbgym.base.arguments import number, positive, takes, whole
from cbgym.base.arrays import Floats
from cbgym.envs.registry import find_env
from cbgym.experiments.best_arm.search import Search
from cbgym.experiments.best_arm.thresholds import Threshold, Thresholds
from cbgym.experiments.run import Agents, label_agents, list_seeds, progress_bar
from cbgym.experiments.setting import Env
from cbgym.experiments.workers.batches import Cell
from cbgym.experiments.workers.pools import count_jobs
from cbgym.experiments.workers.seeds import SeedPlayer
from cbgym.results.curves import CurveCollector
from cbgym.results.identification import Identification

_TYPICAL_ROUNDS = 10_000  # the pool plans by this, where the length of a run is not known


def identify(
    env: str | Callable[..., Env],
    agents: Agents,
    *,
    delta: float | None = None,
    budget: int | None = None,
    seeds: int | Iterable[int] = 100,
    env_kwargs: Mapping[str, Any] | None = None,
    threshold: Threshold = "safe",
    epsilon: float = 0.0,
    max_rounds: int | None = None,
    fresh_instances: bool = False,
    n_jobs: int | None = None,
    progress: bool = False,
) -> Identification:
    """Let every agent look for the best arm under every seed.

    With `delta`, an agent only chooses the arms. One stopping rule ends the run when the arm with
    the highest mean reward is surely the best, and that arm is the answer. With `budget`, the
    answer is the agent's `recommend()`, or if it has none, the arm with the highest mean reward.

    A best-arm agent, or a plain class of your own, is given `delta` or `budget` if its constructor
    has a parameter of that name.

    Args:
        env: An id, or a function that makes an environment. Its means must never change.
        agents: Names or classes, as for `run`.
        delta: The chance of stopping with a wrong arm; 0.05 unless there is a `budget`.
        budget: The number of rounds in each run.
        seeds: A count, for 0, 1, ..., or the seeds themselves.
        env_kwargs: Arguments for the environment.
        threshold: The log-likelihood ratio needed to stop after t rounds. `"safe"` is
            ln(2·t·(K - 1) / delta). `"heuristic"` is ln((ln t + 1) / delta), as in most papers'
            experiments; it may err more often than `delta`. Or pass a function `(t, delta)`.
        epsilon: An arm also counts as correct if its mean is within this of the best.
        max_rounds: Where a run ends if the rule has not stopped it. By default 100,000 for each
            arm and at least a million; but 100,000 if the best arms tie, since no more will help.
        fresh_instances: Whether seed s also draws its own problem, with `instance_seed=s`.
        n_jobs: The number of cores, or -1 for all. By default all, where that pays.
        progress: Whether to show a progress bar.

    >>> found = identify("FourArmedBernoulli-v0", ["track-and-stop", "uniform"], seeds=20)
    >>> bool(found.rounds["track-and-stop"].mean() < found.rounds["uniform"].mean())
    True
    >>> bool(found.correct["uniform"].all())
    True
    """
    if budget is None:
        delta = positive("delta", 0.05 if delta is None else delta)
        if delta >= 1:
            raise ValueError(
                f"delta is a chance of error, such as 0.05, and must be below 1: {delta}"
            )
    elif (delta, threshold, max_rounds) != (None, "safe", None):
        raise ValueError("a budget fixes the rounds: leave out delta, threshold and max_rounds")
    search = Search(
        env=find_env(env),
        checkpoints=np.array([_TYPICAL_ROUNDS if budget is None else whole("budget", budget)]),
        env_kwargs=dict(env_kwargs or {}),
        fresh_instances=fresh_instances,
        epsilon=number("epsilon", epsilon, low=0),
    )
    means = search.means
    if delta is None:
        search = dataclasses.replace(search, limit=search.rounds)
    else:
        limit = _limit(means, search) if max_rounds is None else whole("max_rounds", max_rounds)
        thresholds = Thresholds(threshold, delta, len(means))
        search = dataclasses.replace(search, limit=limit, thresholds=thresholds)
    seeds, told = list_seeds(seeds), {"budget": budget} if delta is None else {"delta": delta}
    factories = {label: _tell(each, **told) for label, each in label_agents(agents).items()}
    n_jobs = None if n_jobs is None else count_jobs(n_jobs)
    compiled, runs = {label: search.check(each) for label, each in factories.items()}, {}
    with (
        progress_bar(progress, len(seeds) * len(factories)) as tick,
        contextlib.closing(SeedPlayer(n_jobs, lambda rounds: None)) as player,
    ):
        for label, factory in factories.items():
            gathered, cell = CurveCollector(), Cell(label, search, factory, label, seeds)
            with contextlib.closing(player.play(cell, compiled[label])) as played:
                for curves in played:
                    gathered.add(curves)
                    tick(len(curves.seeds))
            runs[label] = gathered.curves(seeds)
    found = Identification.of(seeds, runs, delta, budget)
    _warn_of_unfinished_runs(found, search.limit)
    return found


def _limit(means: Floats, search: Search) -> int:
    is_tied = (means == means.max()).sum() > 1 and not (search.epsilon or search.fresh_instances)
    return 100_000 * (1 if is_tied else max(len(means), 10))


def _tell(factory: AgentFactory, **told: Any) -> AgentFactory:
    """The factory with `delta` or `budget` filled in, if it takes that and it is not yet given.

    cbgym's agents for regret are left as they are, since there these names mean other things.
    """
    cls = getattr(factory, "func", factory)
    if isinstance(cls, type) and issubclass(cls, Agent) and not getattr(cls, "identifies", False):
        return factory
    given = getattr(factory, "keywords", ())
    told = {name: value for name, value in told.items() if takes(cls, name) and name not in given}
    return functools.partial(factory, **told) if told else factory


def _warn_of_unfinished_runs(found: Identification, limit: int) -> None:
    counts = [
        f"{(~done).sum()} of {label}" for label, done in found.stopped.items() if not done.all()
    ]
    if counts:
        warnings.warn(
            f"Some runs had not stopped after {limit:,} rounds ({', '.join(counts)}), so their "
            "answers are guesses. The best arms may be tied or very close, or the agent may "
            "explore too little. Pass epsilon= to accept an arm that is almost the best, or raise "
            "max_rounds.",
            stacklevel=3,
        )
