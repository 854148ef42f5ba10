"""A job for each feature and interface, at any size. `scaling` times them."""

import contextlib
import functools
import io
import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import gymnasium as gym
import numpy as np
import pandas as pd
from service_harness import PREFIX, Client

import cbgym
from cbgym.agent.names import find_agent
from cbgym.cli import app
from cbgym.service.http.protocol import read_rank

from .timing import Job

rng = np.random.default_rng(0)


def call(function: Any, *arguments: Any, **options: Any) -> Job:
    return Job(functools.partial(function, *arguments, **options))


def run(env: str, agent: Any, rounds: int, seeds: int = 1, **options: Any) -> Job:
    return call(cbgym.run, env, [agent], rounds=rounds, seeds=seeds, n_jobs=1, **options)


def identify(seeds: int, n_arms: int, rounds: int) -> Job:
    """Track-and-Stop on arms that are too close for it to stop early."""
    means = {"means": np.linspace(0.499, 0.5, n_arms)}
    options = {"seeds": seeds, "max_rounds": rounds, "env_kwargs": means, "n_jobs": 1}
    return call(cbgym.identify, "BernoulliBandit-v0", "track-and-stop", **options)


def batch(agent: str, rows: int, n_arms: int = 7, slots: int = 0) -> Job:
    """`decide` and `update` on one batch, of single arms or of lists."""
    actions = cbgym.ListSpace(n_arms, slots) if slots else gym.spaces.Discrete(n_arms)
    contexts, rewards = rng.random((rows, 13)), 1.0 * (rng.random((rows, *actions.shape)) < 0.3)

    def play() -> None:
        learner = find_agent(agent)(gym.spaces.Box(0, 1, (13,)), actions, seed=0)
        arms, probabilities = learner.decide(contexts)
        learner.update(contexts, arms, rewards, probabilities)

    return Job(play)


def users(n: int, n_features: int = 4) -> pd.DataFrame:
    """Categories and numbers, in turn."""
    words = np.array([f"word{i}" for i in range(31)])
    columns = (rng.random(n) if i % 2 else rng.choice(words, n) for i in range(n_features))
    return pd.DataFrame({f"trait{i}": column for i, column in enumerate(columns)})


def items(n: int) -> dict[str, dict[str, Any]]:
    return {f"item{i}": {"kind": f"kind{i % 23}", "price": i % 17 / 3} for i in range(n)}


def bandit_rounds(
    rounds: int,
    n_arms: int = 13,
    n_features: int = 4,
    slots: int = 1,
    offered: int | None = None,
    agent: str | None = None,
) -> Job:
    """`rank` and `update`, one user at a time."""
    bandit = cbgym.Bandit(items(n_arms), agent, seed=0)
    visits, arms = users(rounds, n_features).to_dict("records"), offered and bandit.arms[:offered]

    def play() -> None:
        for t, user in enumerate(visits):
            for position, (arm, probability) in enumerate(bandit.rank(user, slots, arms)):
                bandit.update(user, arm, float(t % 5 == position), probability, position)

    return Job(play)


def bandit_table(rows: int, agent: str | None = None, n_arms: int = 13) -> Job:
    """`update` and then `decide`, on a DataFrame."""
    table, arms = users(rows), rng.choice(list(items(n_arms)), rows)
    rewards = rng.random(rows) < 0.2

    def play() -> None:
        bandit = cbgym.Bandit(items(n_arms), agent, seed=0)
        bandit.update(table, arms, rewards)
        bandit.decide(table)

    return Job(play)


def ab_test(rows: int) -> pd.DataFrame:
    variants = rng.choice(["A", "B", "C"], rows)
    return pd.DataFrame({"variant": variants, "click": 1 * (rng.random(rows) < 0.1)})


def catalogue_log(rows: int, n_arms: int) -> cbgym.Log:
    """Each round offers the first arm, and about ten others."""
    available = rng.random((rows, n_arms)) < 10 / n_arms
    available[:, 0] = True
    arms = (available * rng.random(available.shape, np.float32)).argmax(axis=1)
    rewards = 1.0 * (rng.random(rows) < 0.1)
    return cbgym.Log(None, arms, rewards, 1 / available.sum(axis=1), available=available)


def list_log(n_features: int) -> cbgym.Log:
    options = {"context_dim": n_features}
    results = run("CascadeContextual-v0", "uniform", 130, log=True, env_kwargs=options).run()
    return results.logs["uniform"][0]


def command(line: str, *paths: Path) -> Job:
    """The `cbgym` command in this process, which leaves out the fixed time of starting Python."""

    def play() -> None:
        with contextlib.redirect_stdout(shown := io.StringIO()), contextlib.redirect_stderr(shown):
            app([*line.split(), *map(str, paths)], standalone_mode=False)

    return Job(play)


def compare_command(rows: int, folder: Path) -> Job:
    ab_test(rows).to_csv(path := folder / f"{rows}.csv", index=False)
    return command("compare", path)


def request(n_arms: int, slots: int = 0) -> bytes:
    """A body for /rank or, with slots, for /multislot/rank."""
    actions = [{"id": id, "features": [features]} for id, features in items(n_arms).items()]
    body = {"contextFeatures": users(1).to_dict("records"), "actions": actions}
    listed = [{"id": f"slot{i}", "baselineAction": f"item{i}"} for i in range(slots)]
    return json.dumps(body | ({"slots": listed} if slots else {})).encode()


def posts(client: Client, n_arms: int, slots: int = 0) -> Job:
    """Thirty requests over HTTP."""
    route, body = PREFIX + ("/multislot/rank" if slots else "/rank"), request(n_arms, slots)

    def play() -> None:
        for _ in range(30):
            assert client.send("POST", route, body).status == 201

    return Job(play)


def decisions(service: cbgym.DecisionService, count: int, n_arms: int = 13, slots: int = 1) -> Job:
    """Lists from registered arms, each with a reward."""
    service.add_arms(arms := items(n_arms))
    visits, ids = users(count).to_dict("records"), list(arms)

    def play() -> None:
        for user in visits:
            service.reward(service.rank(user, slots, ids)[0].id, 1.0, position=0)
        service.join()

    return Job(play)


def filling(service: cbgym.DecisionService, sizes: tuple[int, ...]) -> Iterator[int]:
    """Store decisions, and pause when there are as many as each size."""
    requests = [read_rank(request(13), False).request for _ in range(500)]
    for size in sizes:
        while service.status()["decisions"] < size:
            service.engine.batch(requests)
        service.join()
        yield size
