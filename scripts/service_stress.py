"""Kill `cbgym serve` at random moments under load, then check its log against what it answered.

    python scripts/service_stress.py [sqlite | postgres [KILLS [RESTARTS [SEED]]]]

On PostgreSQL there are two servers, every request goes to either, every second kill is the
learner's, and the database itself is stopped as in a crash.
"""

import collections
import contextlib
import io
import itertools
import json
import math
import random
import subprocess
import sys
import tempfile
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
from service_harness import PREFIX, Client, Reply, launch, port_of
from throwaway_postgres import Server, postgres

import cbgym
from cbgym.logs.database.snapshots import snapshot

CLIENTS = 8
OPTIONS = "--reward-wait", "0.5", "--checkpoint-every", "500"  # so that kills interrupt both
ARMS = {f"arm {n}": {"size": n % 3} for n in range(12)}
SEGMENTS = "abc"


def mean_reward(segment: str, arm: str) -> float:
    return 0.7 if ARMS[arm]["size"] == SEGMENTS.index(segment) else 0.2


class Load:
    """Clients that send each request until it is answered, and remember the answers."""

    def __init__(self, seed: int) -> None:
        self.seed, self.ports, self.stopping = seed, list[int](), threading.Event()
        self.decisions: dict[tuple[str, str], tuple[str, float | None]] = {}  # by event and slot
        self.rewards: list[tuple[str, str, float, str]] = []
        self.refusals: list[tuple[float, float]] = []  # when each 503 was asked for, and came
        self.resent = 0

    def client(self, number: int) -> None:
        rng, links = random.Random(f"{self.seed} {number}"), dict[int, Client]()

        def insist(route: str, body: dict) -> Reply:
            deadline = time.monotonic() + 180
            while (sent := time.monotonic()) < deadline:
                port = rng.choice(self.ports)
                with contextlib.suppress(ConnectionError):
                    reply = links.setdefault(port, Client(port)).send("POST", PREFIX + route, body)
                    if reply.status != 503:
                        assert reply.status in (201, 204), reply
                        return reply
                    self.refusals.append((sent, time.monotonic()))
                self.resent += 1
                time.sleep(0.01)
            raise TimeoutError

        for count in itertools.takewhile(lambda _: not self.stopping.is_set(), itertools.count()):
            segment, arms = rng.choice(SEGMENTS), rng.sample(list(ARMS), rng.randint(2, 10))
            request = {
                "contextFeatures": [{"segment": segment, "hour": rng.random()}],
                "actions": [{"id": arm, "features": [ARMS[arm]]} for arm in arms],
                "eventId": f"{number}-{count}" if number else None,
            }
            if number == 1:  # this client fills two slots
                request["slots"] = [{"id": f"s{n}", "baselineAction": arms[n]} for n in range(2)]
                answer = insist("/multislot/rank", request).body
                shown = {slot["id"]: (slot["rewardActionId"], None) for slot in answer["slots"]}
            else:
                answer = insist("/rank", request).body
                shown = {"": (answer["rewardActionId"], answer["ranking"][0]["probability"])}
            id = answer["eventId"]
            for slot, (arm, probability) in shown.items():
                self.decisions[id, slot] = arm, probability
                n_reports = rng.choice([1, 1, 2]) * (rng.random() < mean_reward(segment, arm))
                for value in (1, 0.5)[:n_reports]:
                    body = (
                        {"reward": [{"slotId": slot, "value": value}]} if slot else {"value": value}
                    )
                    reply = insist(f"{'/multislot' if slot else ''}/events/{id}/reward", body)
                    self.rewards.append((id, slot, value, reply.headers["Cbgym-Outcome"]))
        for link in links.values():
            link.close()


def get(port: int, path: str):
    with contextlib.closing(Client(port)) as client:
        return client.send("GET", path).body


def stress(
    path: Path | str,
    kills: int,
    seed: int,
    longest: float = 2.0,
    database: Server | None = None,
    restarts: int = 0,
    n_servers: int | None = None,
) -> dict[str, float]:
    """Counts of what happened. Raises an `AssertionError` if a promise is broken."""
    rng, load, outages = random.Random(seed), Load(seed), []
    events = ["kill"] * kills + ["restart"] * (restarts if database else 0)
    rng.shuffle(events)
    servers = [launch(path, *OPTIONS) for _ in range(n_servers or (2 if database else 1))]
    learners_killed = 0
    with ThreadPoolExecutor(CLIENTS) as pool:
        try:
            load.ports = list(map(port_of, servers))
            clients = [pool.submit(load.client, number) for number in range(CLIENTS)]
            for turn, event in enumerate([*events, "end"]):
                enough = len(load.decisions) + 4 * CLIENTS
                while len(load.decisions) < enough and not any(c.done() for c in clients):
                    time.sleep(0.01)  # so that a kill meets a load, however slow the machine
                time.sleep(rng.uniform(0.1, 1) * longest)
                if event == "restart" and database:
                    began = time.monotonic()
                    database.stop()
                    time.sleep(rng.uniform(0.1, 1) * longest)
                    database.start()
                    outages.append((began, time.monotonic()))
                elif event == "kill":
                    roles = [get(port, "/status")["learner"] for port in load.ports]
                    wanted = turn % 2 == 0
                    victim = roles.index(wanted) if wanted in roles else 0
                    learners_killed += roles[victim]
                    end(servers[victim])
                    servers[victim] = launch(path, *OPTIONS)
                    load.ports[victim] = port_of(servers[victim])
            load.stopping.set()
            for client in clients:
                client.result()
            served = list(map(final_model, load.ports))
        finally:
            load.stopping.set()
            for server in servers:
                end(server)
    for sent, came in load.refusals:
        assert any(sent < up and came > down for down, up in outages), "a 503 with the database up"
    return {
        "acknowledged": len(load.decisions),
        "stored": check(path, load, served),
        "resent": load.resent,
        "503s": len(load.refusals),
        "learners killed": learners_killed,
        **collections.Counter(outcome for *_, outcome in load.rewards),
        "policy's reward": value_of(served[0]),
    }


def end(server: subprocess.Popen) -> None:
    with server:
        server.kill()


def final_model(port: int) -> cbgym.Bandit:
    deadline = time.monotonic() + 120
    while (status := get(port, "/status"))["updates"] != status["decisions"]:
        assert time.monotonic() < deadline, f"a decision was learned twice, or not at all: {status}"
        time.sleep(0.1)
    return cbgym.load_agent(io.BytesIO(get(port, "/model")))


def ask(bandit: cbgym.Bandit) -> np.ndarray:
    users = [{"segment": segment, "hour": 0.5} for segment in SEGMENTS]
    return bandit.distributions(users, bandit.offer(ARMS))


def value_of(bandit: cbgym.Bandit) -> float:
    """The true mean reward of a policy that chooses among all arms. The best has 0.7."""
    means = [[mean_reward(segment, arm) for arm in ARMS] for segment in SEGMENTS]
    return round(float((ask(bandit) * means).sum(axis=1).mean()), 4)


def check(path: Path | str, load: Load, served: list[cbgym.Bandit]) -> int:
    """Rebuild the model with plain `update` calls, apart from the service's own replay."""
    bandit, stored = cbgym.Bandit(ARMS), {}
    with snapshot(path) as db:
        if isinstance(path, Path):
            assert db.rows("PRAGMA integrity_check") == [("ok",)]
        strays = set(db.rows("SELECT id, slot, value FROM strays"))
        for id, slot, position, context, arm, probability, rewarded, reward in db.rows(
            "SELECT id, slot, position, context, arm, probability, rewarded, reward "
            "FROM decisions ORDER BY number"
        ):
            stored[id, slot] = arm, None if slot else probability, reward if rewarded else math.nan
            bandit.update(json.loads(context), arm, reward, probability, position)
    for key, answer in load.decisions.items():
        assert key in stored and stored[key][:2] == answer, "a decision was lost or changed"
    first: dict[tuple[str, str], float] = {}
    for id, slot, value, outcome in load.rewards:
        assert outcome != "early", "a reward did not find its decision"
        if outcome == "late":
            assert math.isnan(stored[id, slot][2])
        else:
            assert stored[id, slot][2] == first.setdefault((id, slot), value), "a reward was lost"
        assert outcome == "accepted" or (id, slot, value) in strays, "a stray reward was not logged"
    for other in (*served, cbgym.service.rebuild(path)):
        assert np.array_equal(ask(other), ask(bandit)), "the model differs from the log's"
    return len(stored)


def main(store: str = "sqlite", kills: str = "20", restarts: str = "3", seed: str = "0") -> None:
    if store == "sqlite":
        with tempfile.TemporaryDirectory() as folder:
            print(stress(Path(folder, "stress.db"), int(kills), int(seed)))
    else:
        with postgres() as database:
            print(stress(database.url, int(kills), int(seed), 2.0, database, int(restarts)))
            calm = stress(database.emptied(), 0, int(seed), 30.0, database, n_servers=1)
            print("One server, with no failure:", calm)
    print(
        "Nothing acknowledged was lost or learned twice; each model equals one built from the log."
    )


if __name__ == "__main__":
    main(*sys.argv[1:])
