"""Ten times the rounds, seeds, arms, features, slots or rows: a search for cliffs."""

import functools
import tempfile
import time
import warnings
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path

import gymnasium as gym
from service_harness import in_thread
from throwaway_postgres import postgres

import cbgym

from . import sized_jobs as jobs
from . import student_agents
from .core import bernoulli_row, linear_row, runs
from .rivals import env_rounds, vector_rounds
from .timing import Job, Row, seconds

BERNOULLI, LINEAR, CASCADE = "BernoulliBandit-v0", "LinearContextual-v0", "CascadeContextual-v0"
TARGET = 0.8  # ten times the work may take 12.5 times as long

Sized = Callable[[int], Job]
Clock = Callable[[], float]


def growth(
    job: str, build: Sized, sizes: Sequence[int], power: int = 1, clock: Clock = time.process_time
) -> Row:
    """Time a job at each size. Its work grows as the size to this power."""
    return steepest_step(job, sizes, seconds(*map(build, sizes), repeats=2, clock=clock), power)


def steepest_step(job: str, sizes: Sequence[int], times: Sequence[float], power: int) -> Row:
    """The steepest step in time from one size to the next, beside that of the work itself."""
    steps = [
        (times[i + 1] / times[i], (sizes[i + 1] / sizes[i]) ** power) for i in range(len(sizes) - 1)
    ]
    took, work = max(steps, key=lambda step: step[0] / step[1])
    note = ", ".join(f"{size:,}: {duration(t)}" for size, t in zip(sizes, times, strict=True))
    return Row(job, "the work", took, work, "times as long", work / took, TARGET, note)


def duration(took: float) -> str:
    return f"{took:.3g} s" if took >= 0.999 else f"{1000 * took:.3g} ms"


def tenfold(first: int) -> tuple[int, int, int]:
    return first, 10 * first, 100 * first


def features(folder: Path) -> list[tuple[str, int, Sized]]:
    """Each job's name, its smallest size, and how to build it."""
    mine, metrics = cbgym.jit(student_agents.UCB), {"theta": lambda agent, env: agent.theta.sum()}
    run, call, rounds, command = jobs.run, jobs.call, jobs.bandit_rounds, jobs.command

    def lists(n_arms: int, n_slots: int) -> dict[str, int]:
        return {"n_arms": n_arms, "n_slots": n_slots}

    return [
        ("`jit`, by rounds", 7000, lambda n: run(BERNOULLI, mine, n)),
        ("`jit`, by seeds", 7, lambda n: run(BERNOULLI, mine, 130, n)),
        ("`jit` in lists, by rounds", 3000, lambda n: run(CASCADE, mine, n)),
        ("A batch, by rows", 1300, lambda n: jobs.batch("linear-thompson", n)),
        ("A batch, by arms", 7, lambda n: jobs.batch("linear-thompson", 1300, n)),
        ("A batch of lists, by rows", 1300, lambda n: jobs.batch("linucb", n, slots=3)),
        ("`run`, by `n_envs`", 13, lambda n: run(LINEAR, "linucb", 100 * n, n_envs=n)),
        ("`run`, by `delay`", 300, lambda n: run(LINEAR, "linucb", 30 * n, delay=n)),
        ("`Bandit`, by rounds", 70, rounds),
        ("`Bandit`, by arms", 130, lambda n: rounds(70, n)),
        ("`Bandit`, by features", 3, lambda n: rounds(70, n_features=n)),
        ("`Bandit`, by slots", 3, lambda n: rounds(13, 700, slots=n)),
        ("`Bandit`, by rows of a table", 3000, jobs.bandit_table),
        ("`Bandit` on a table, by arms", 13, lambda n: jobs.bandit_table(1300, n_arms=n)),
        ("`Bandit` over linucb, by rows", 700, lambda n: jobs.bandit_table(n, "linucb")),
        (
            "`Bandit` over linucb, by arms, of which 20 are offered",
            30,
            lambda n: rounds(130, n, offered=20, agent="linucb"),
        ),
        (
            "`run` of lists, by arms",
            13,
            lambda n: run(CASCADE, "linucb", 3000, env_kwargs=lists(n, 3)),
        ),
        (
            "`run` of lists, by slots",
            3,
            lambda n: run(CASCADE, "linucb", 130, env_kwargs=lists(700, n)),
        ),
        ("`gym.make`, by slots", 3, lambda n: env_rounds(gym.make(CASCADE, **lists(700, n)), 1000)),
        (
            "`gym.make_vec`, by slots",
            3,
            lambda n: vector_rounds(gym.make_vec(CASCADE, 13, **lists(700, n)), 100),
        ),
        (
            "Saving a log of lists, by features",
            13,
            lambda n: call(jobs.list_log(n).save, folder / "lists.dsjson"),
        ),
        ("`identify`, by rounds", 13_000, lambda n: jobs.identify(1, 7, n)),
        ("`identify`, by seeds", 7, lambda n: jobs.identify(n, 7, 1300)),
        ("`identify`, by arms", 13, lambda n: jobs.identify(1, n, 30_000)),
        ("`compare_arms`, by rows", 13_000, lambda n: call(cbgym.compare_arms, jobs.ab_test(n))),
        (
            "`compare_arms`, by arms, of which 10 are offered",
            30,
            lambda n: call(cbgym.compare_arms, jobs.catalogue_log(13_000, n)),
        ),
        ("A metric, by seeds", 1, lambda n: run(LINEAR, "linucb", 1300, n, metrics=metrics)),
        (
            "A metric, by checkpoints",
            300,
            lambda n: run(LINEAR, "linucb", 30_000, metrics=metrics, checkpoints=n),
        ),
        ("`watch`, by rounds", 70, lambda n: call(cbgym.watch, LINEAR, "linucb", rounds=n)),
        (
            "`watch`, by arms",
            2,
            lambda n: call(cbgym.watch, LINEAR, "linucb", env_kwargs={"n_arms": n}),
        ),
        (
            "`cbgym run` of lists with a report, by seeds",
            7,
            lambda n: command(
                f"run {CASCADE} --agents linucb --rounds 700 --seeds {n} --jobs 1 --force --out",
                folder / "report",
            ),
        ),
        (
            "`cbgym identify`, by seeds",
            7,
            lambda n: command(f"identify FourArmedBernoulli-v0 --seeds {n} --jobs 1"),
        ),
        ("`cbgym compare`, by rows", 13_000, lambda n: jobs.compare_command(n, folder)),
        (
            "`cbgym watch`, by rounds",
            30,
            lambda n: command(
                f"watch {BERNOULLI} --rounds {n} --force --out", folder / "lesson.html"
            ),
        ),
    ]


def service_rows(store: str, location: Path | str, folder: Path, clock: Clock) -> Iterator[Row]:
    timed = functools.partial(growth, clock=clock)
    with (
        cbgym.DecisionService(location, reward_wait=0.001) as service,
        in_thread(service) as client,
    ):
        reads = {
            "`read_log`": jobs.call(cbgym.read_log, location),
            "`cbgym export`": jobs.command("export --force", location, folder / "log.dsjson"),
            "the dashboard": jobs.call(client.send, "GET", "/dashboard/data"),
        }
        sizes, timed_jobs = tenfold(500), [*reads.values(), jobs.decisions(service, 70)]
        times = [seconds(*timed_jobs, repeats=2, clock=clock) for _ in jobs.filling(service, sizes)]
        for name, column in zip([*reads, "70 decisions"], zip(*times, strict=True), strict=True):
            yield steepest_step(
                f"{store}, {name}, by stored decisions", sizes, column, int(name in reads)
            )
        deciding = functools.partial(jobs.decisions, service)
        yield timed(f"{store}, by decisions", deciding, tenfold(7))
        yield timed(f"{store}, by arms", lambda n: deciding(30, n), tenfold(130))
        yield timed(f"{store}, by slots", lambda n: deciding(13, 700, n), tenfold(1))
        yield timed(f"{store} over HTTP, by arms", lambda n: jobs.posts(client, n), tenfold(13))
        yield timed(
            f"{store} over HTTP, by slots", lambda n: jobs.posts(client, 130, n), tenfold(1)
        )


def feature_rows() -> Iterator[Row]:
    warnings.filterwarnings("ignore", "Some runs had not stopped")
    with tempfile.TemporaryDirectory() as name, postgres() as server:
        for job, first, build in features(folder := Path(name)):
            yield growth(job, build, tenfold(first))
        # Waits for the disk are left out, since they vary tenfold and would hide a cliff.
        yield from service_rows("SQLite", folder / "decisions.db", folder, time.process_time)
        server.run("ALTER SYSTEM SET fsync = off")
        server.run("SELECT pg_reload_conf()")
        yield from service_rows("PostgreSQL", server.url, folder, time.perf_counter)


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
    yield from feature_rows()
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
