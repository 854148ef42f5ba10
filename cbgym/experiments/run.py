"""`cbgym.run`: agents × seeds on one environment."""

import collections
import contextlib
import inspect
import itertools
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import Any, Never

import numpy as np

from cbgym.agent.names import AgentFactory, find_agent, name_of, split_list
from cbgym.base.arguments import unknown, whole
from cbgym.envs.registry import find_env
from cbgym.experiments.checkpoints import choose_checkpoints
from cbgym.experiments.meter import Metrics, Tick
from cbgym.experiments.provenance import describe
from cbgym.experiments.results import Results
from cbgym.experiments.setting import Env, Setting, takes_argument
from cbgym.experiments.workers.batches import Cell
from cbgym.experiments.workers.pools import count_jobs
from cbgym.experiments.workers.seeds import SeedPlayer
from cbgym.problems.advice import Policies
from cbgym.results.curves import CurveCollector

Agents = str | Sequence[str | AgentFactory] | Mapping[str, str | AgentFactory]

MAX_SEEDS = 1_000_000


class Interrupted(KeyboardInterrupt):
    """Ctrl-C during `run`. `results` holds the runs that had finished."""

    def __init__(self, results: Results) -> None:
        super().__init__("the finished runs are in this exception's .results")
        self.results = results


def run(
    env: str | Callable[..., Env],
    agents: Agents,
    *,
    rounds: int,
    seeds: int | Iterable[int] = 10,
    env_kwargs: Mapping[str, Any] | None = None,
    checkpoints: int | Sequence[int] | None = None,
    n_jobs: int | None = None,
    progress: bool = False,
    regret: str | None = None,
    realised: bool = False,
    policies: Policies | None = None,
    fresh_instances: bool = False,
    delay: int | Callable[[np.random.Generator], float] = 0,
    batch_size: int = 1,
    n_envs: int | None = None,
    metrics: Metrics | None = None,
    log: bool = False,
    **misplaced: Never,
) -> Results:
    """Play every agent under every seed. Agents under one seed meet the same rounds.

    Seed s gives exactly the hand-written loop in which the agent and the first reset get seed s.

    Args:
        env: An id, or a function that makes an environment or a vector environment.
        agents: Names (`"linucb"`, `"linucb:alpha=2"`, `"file.py:Class"`) or classes; or a dict
            from label to either, or to any factory, such as a `functools.partial`.
        rounds: The horizon. Agents are not told it.
        seeds: A count, for 0, 1, ..., or the seeds themselves.
        env_kwargs: Arguments for the environment.
        checkpoints: The rounds at which totals are kept, or how many evenly spaced ones.
        n_jobs: The number of cores, or -1 for all. By default all, where that pays.
        progress: Whether to show a progress bar.
        regret: What to measure against: the `"best-arm"` of each round, the best `"fixed-arm"`
            in hindsight, the best `"arm-per-context"`, or the best `"policy"`. By default it is the
            problem's own benchmark, or `"policy"` if there are `policies`.
        realised: Whether regret counts the rewards received, in place of their means.
        policies: The class of policies for `regret="policy"`; see `RegretTracker`.
        fresh_instances: Whether seed s also draws its own problem, with `instance_seed=s`.
        delay: How many rounds late each reward arrives; see `DelayedFeedback`.
        batch_size: How many rounds pass between updates; see `BatchedFeedback`.
        n_envs: Play this many copies side by side, for agents whose `act` and `update` take a
            batch. `rounds` counts the rounds of all copies together.
        metrics: Functions `(agent, env)` by name. Each gives a number at every checkpoint, just
            after the agent has learned from that round. They are kept in `results.metrics`.
        log: Whether to play with `decide` and keep each run as a `Log`, in `results.logs`.

    >>> results = run("FourArmedBernoulli-v0", ["ucb", "uniform"], rounds=1000, seeds=3)
    >>> bool((results.regret["ucb"][:, -1] < results.regret["uniform"][:, -1]).all())
    True
    """
    if misplaced:
        raise _misplaced(next(iter(misplaced)), find_env(env))
    setting = Setting(
        env=find_env(env),
        checkpoints=choose_checkpoints(whole("rounds", rounds), checkpoints),
        env_kwargs=dict(env_kwargs or {}),
        regret=regret,
        realised=realised,
        policies=policies,
        fresh_instances=fresh_instances,
        delay=delay,
        batch_size=batch_size,
        n_envs=n_envs,
        metrics={} if metrics is None else metrics,
        log=log,
    )
    seeds, factories = list_seeds(seeds), label_agents(agents)
    n_jobs = None if n_jobs is None else count_jobs(n_jobs)
    compiled = {label: setting.check(factory) for label, factory in factories.items()}
    setting.warn_of_lost_facts()
    benchmark = setting.benchmark.name
    gathered: dict[str, CurveCollector] = collections.defaultdict(CurveCollector)

    def results() -> Results:
        title = setting.sample.unwrapped.spec.id if setting.sample.unwrapped.spec else ""
        runs = {label: collector.curves(seeds) for label, collector in gathered.items()}
        settings = describe(setting, factories)
        return Results(title, setting.checkpoints, seeds, runs, benchmark, realised, settings)

    try:
        with (
            progress_bar(progress, rounds * len(seeds) * len(factories)) as tick,
            contextlib.closing(SeedPlayer(n_jobs, tick)) as player,
        ):
            for label, factory in factories.items():
                cell = Cell(label, setting, factory, label, seeds)
                with contextlib.closing(player.play(cell, compiled[label])) as runs:
                    for curves in runs:
                        gathered[label].add(curves)
    except KeyboardInterrupt:
        raise Interrupted(results()) from None
    return results()


def _misplaced(name: str, env: Any) -> TypeError:
    """The error for an argument that `run` does not take, with the place where it belongs."""
    if takes_argument(env, name):
        return TypeError(f"give {name} to the environment: env_kwargs={{{name!r}: ...}}")
    own = list(inspect.signature(run).parameters)[:-1]
    return TypeError(
        f"{unknown('argument', name, own)}\nAn agent's setting goes after its name, as in "
        '"ucb:alpha=2".'
    )


def list_seeds(seeds: int | Iterable[int]) -> list[int]:
    """A count or a collection of seeds, as a checked list."""
    if not isinstance(seeds, Iterable):
        seeds = range(whole("seeds", seeds))
    listed = list(itertools.islice(seeds, MAX_SEEDS + 1))
    if len(listed) > MAX_SEEDS:
        raise ValueError(f"the limit is {MAX_SEEDS:,} seeds; ask for fewer")
    listed = [whole("a seed", seed, low=0) for seed in listed]
    if not listed or len(set(listed)) < len(listed):
        raise ValueError(f"seeds must be one or more different numbers, got {listed}")
    return listed


def label_agents(agents: Agents) -> dict[str, AgentFactory]:
    """Agents in any of the forms that `run` takes, as a factory for each label."""
    given: Any = split_list(agents) if isinstance(agents, str) else agents
    if isinstance(given, Mapping):
        pairs = [(str(label), agent) for label, agent in given.items()]
    else:
        listed = given if isinstance(given, Iterable) else [given]
        pairs = [(agent if isinstance(agent, str) else name_of(agent), agent) for agent in listed]
    if not pairs:
        raise ValueError("agents is empty")
    factories = {}
    for label, agent in pairs:
        if label in factories:
            raise ValueError(f"two agents are labelled {label!r}; pass a dict from label to agent")
        if not (isinstance(agent, str) or callable(agent)):
            raise ValueError(f"each seed needs a new agent: pass a name or a class, not {agent!r}")
        factories[label] = find_agent(agent) if isinstance(agent, str) else agent
    return factories


@contextlib.contextmanager
def progress_bar(shown: bool, total: int) -> Iterator[Tick]:
    if not shown:
        yield lambda rounds: None
        return
    from rich.console import Console
    from rich.progress import Progress

    with Progress(console=Console(stderr=True), transient=True) as bar:
        task = bar.add_task("Playing", total=total)
        yield lambda rounds: bar.advance(task, rounds)
