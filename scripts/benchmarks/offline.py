"""Offline evaluation beside bare NumPy and vw-estimators, and how it grows with the log."""

import tempfile
import time
import tracemalloc
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

import ab_tests
import numpy as np
from estimators.bandits import cressieread, cs

import cbgym
from cbgym.agents import LinUCB

from .timing import Job, Row, limit, race, seconds

N_ARMS, DIM, ROWS = 10, 8, 1_000_000


def uniform_log(n: int) -> cbgym.Log:
    rng = np.random.default_rng(0)
    contexts, actions = rng.uniform(-1, 1, (n, DIM)), rng.integers(N_ARMS, size=n)
    rewards = rng.random(n) < 0.3 + 0.2 * contexts[np.arange(n), actions % DIM]
    return cbgym.Log(contexts, actions, rewards, np.full(n, 1 / N_ARMS))


def estimates() -> Iterator[Row]:
    log, rng = uniform_log(ROWS), np.random.default_rng(1)
    policy, predictions = rng.dirichlet(np.ones(N_ARMS), ROWS), rng.random((ROWS, N_ARMS))

    def bare() -> float:
        played = np.arange(ROWS), log.actions
        weights = policy[played] / log.probabilities
        terms = np.einsum("ij,ij->i", policy, predictions) + weights * (
            log.rewards - predictions[played]
        )
        return float(terms.mean() + 1.96 * terms.std() / ROWS**0.5)

    def theirs() -> float:
        interval, chances = cressieread.Interval(), policy[np.arange(ROWS), log.actions]
        for row in np.column_stack([log.probabilities, log.rewards, chances]).tolist():
            interval.add_example(*row)
        return float(interval.get()[1])

    def ours(**options: object) -> Job:
        return Job(lambda: cbgym.evaluate(log, policy, **options).high, ROWS)

    dr, rival = ours(reward_model=predictions), "bare NumPy DR, Gaussian interval"
    yield race("DR and its interval, 1M rows, 10 arms", dr, rival, Job(bare, ROWS), 1 / 3, "rows/s")
    ips = ours(estimator="ips", interval="likelihood", max_weight=np.inf)
    yield race(
        "Empirical likelihood, 1M rows", ips, "vw-estimators", Job(theirs, ROWS), 20, "rows/s", 1
    )

    agent = LinUCB(log.observation_space, log.action_space, seed=0)

    def by_hand() -> None:
        learner, part = LinUCB(log.observation_space, log.action_space, seed=0), log[:100_000]
        for context, arm, reward in zip(
            part.contexts, part.actions.tolist(), part.rewards.tolist(), strict=True
        ):
            if learner.act(context) == arm:
                learner.update(context, arm, reward)

    replay = Job(lambda: cbgym.evaluate(log, agent, "replay"), ROWS)
    loop, rival = Job(by_hand, 100_000), "a loop over act and update"
    yield race("Replay of LinUCB", replay, rival, loop, 2, "rows/s", 2)


def comparisons() -> Iterator[Row]:
    rng, n = np.random.default_rng(0), 200_000
    arms = rng.integers(2, size=n)
    log = cbgym.Log(None, arms, rng.random(n) < np.where(arms, 0.065, 0.05), 0.5)

    def theirs() -> float:
        control, other = cs.Interval(), cs.Interval()
        for arm, reward in zip(log.actions.tolist(), log.rewards.tolist(), strict=True):
            control.add_example(0.5, reward, 1 - arm)
            other.add_example(0.5, reward, arm)
        return float(other.get()[0] - control.get()[1])

    ours = Job(lambda: float(cbgym.compare_arms(log)["lift_low"][1]), n)
    job = "`compare_arms`, 200k visitors (the note is the certain lift)"
    yield race(job, ours, "vw-estimators' sequences", Job(theirs, n), 2, "rows/s", 1)
    median = ab_tests.median_visitors([0.05, 0.05, 0.055, 0.065], 200)
    yield limit("`compare_arms`, four arms: median time to a verdict", median, 30_000, "visitors")


def peak_bytes(job: Callable[[], object]) -> int:
    tracemalloc.start()
    job()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return peak


def write(log: cbgym.Log, path: Path) -> None:
    if path.suffix != ".vw":
        log.save(path)
        return
    form = "%d:%g:%g |" + "".join(f" x{i}:%.4f" for i in range(DIM))
    np.savetxt(path, np.c_[log.actions + 1, -log.rewards, log.probabilities, log.contexts], form)


def answer(path: Path) -> None:
    cbgym.evaluate(cbgym.read_log(path), np.full(N_ARMS, 1 / N_ARMS))


def growth(suffix: str, n: int, folder: Path) -> Iterator[Row]:
    """Reading, cross-fitting and DR on `n` rows and on a tenth of them."""
    paths = [folder / f"{rows}.{suffix}" for rows in (n // 10, n)]
    for path in paths:
        write(uniform_log(int(path.stem)), path)
    jobs = [partial(answer, path) for path in paths]
    small, large = seconds(*map(Job, jobs), repeats=2, clock=time.process_time)
    title = f"From .{suffix} to an estimate, {n // 10:,} to {n:,} rows"
    yield limit(f"{title}: time", large / small, 11, "times")._replace(note=f"{large:.2f} s")
    small, large = map(peak_bytes, jobs)
    yield limit(f"{title}: memory", large / small, 11, "times")._replace(
        note=f"{large / 1e6:.0f} MB outside Arrow"
    )


def rows() -> Iterator[Row]:
    yield from estimates()
    yield from comparisons()
    with tempfile.TemporaryDirectory() as folder:
        for suffix, n in [("parquet", ROWS), ("csv", ROWS), ("dsjson", 50_000), ("vw", 50_000)]:
            yield from growth(suffix, n, Path(folder))
