"""The decision service in process, by the wall clock, with every decision synced to disk.

Waits are short, so each rate includes joining and learning from every decision. The million
stored decisions are copies of one, under random ids. The files lie in the temporary folder, which
should be on a real disk.
"""

import contextlib
import json
import random
import sqlite3
import tempfile
import time
import uuid
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

import numpy as np
from throwaway_postgres import postgres

import cbgym
from cbgym.logs.database.schema import Row as Decision
from cbgym.service.http.protocol import read_rank
from cbgym.service.requests import Report

from .timing import Job, Row, limit, race, seconds

ALL_CORES = True
N_ARMS, STORED, WAIT, ROUNDS = 10, 1_000_000, 0.001, 1000
STEADY = 0.9  # "does not slow", allowing for the noise of a disk
wall = partial(race, clock=time.perf_counter, unit="decisions/s")


def requests(count: int, fresh_arms: bool = False) -> list[tuple[dict, dict]]:
    """Four context features, and three for each arm, one of which may change in every round."""
    rng = np.random.default_rng(0)
    return [
        (
            {"plan": f"p{n % 3}", "city": f"c{n % 40}", "age": rng.random(), "hour": rng.random()},
            {
                f"arm{a}": {"topic": f"t{a % 4}", "size": a / 10, "fit": fit}
                for a, fit in enumerate(rng.random(N_ARMS).tolist() if fresh_arms else [1] * N_ARMS)
            },
        )
        for n in range(count)
    ]


def deciding(service: cbgym.DecisionService, rounds: list, own_ids: bool = False) -> Job:
    def run() -> None:
        for context, arms in rounds:
            service.decide(context, arms, id=uuid.uuid4().hex.upper() if own_ids else None)
        service.join()

    return Job(run, len(rounds))


def by_hand(db: sqlite3.Connection, rounds: list) -> Job:
    """A synced insert of a short row, then VW's predict and learn, from text made beforehand."""
    from vowpalwabbit import Workspace

    vw = Workspace("--cb_explore_adf -q UA --epsilon 0.05 --quiet")

    def text(features: dict) -> str:
        return " ".join(f"{k}{'=' if isinstance(v, str) else ':'}{v}" for k, v in features.items())

    examples = [
        [f"shared |U {text(context)}", *(f"|A id={a} {text(f)}" for a, f in arms.items())]
        for context, arms in rounds
    ]

    def run() -> None:
        for n, lines in enumerate(examples):
            arm = n % N_ARMS
            probability = vw.predict(lines)[arm]
            db.execute("INSERT INTO log VALUES (?, ?)", (arm, probability))
            labelled = lines.copy()
            labelled[arm + 1] = f"0:{-(n % 2)}:{probability} {lines[arm + 1]}"
            vw.learn(labelled)

    return Job(run, len(rounds))


def prepare(path: Path, stored: int) -> Path:
    """A file with this many decisions, all final and all behind its checkpoint."""
    with cbgym.DecisionService(path, reward_wait=WAIT) as service:
        service.decide(*requests(1)[0])
        time.sleep(WAIT)
    with contextlib.closing(sqlite3.connect(path)) as db:
        columns = ", ".join(Decision._fields[1:]).replace(" id,", " hex(randomblob(16)),")
        db.executescript(f"""
            PRAGMA journal_mode = OFF; PRAGMA cache_size = -200000;
            WITH RECURSIVE copies(n) AS
                (SELECT 2 UNION ALL SELECT n + 1 FROM copies WHERE n < {stored})
            INSERT INTO decisions
                SELECT n, {columns.replace(" arms,", " NULL,").replace(" menu,", " 1,")}
                FROM copies, (SELECT * FROM decisions LIMIT 1);
            INSERT INTO menus SELECT 1, {stored}, arms FROM decisions WHERE number = 1;
            UPDATE facts SET value = {stored} WHERE name IN ('joined', 'defaulted', 'saved_joined');
            UPDATE checkpoints SET joined = {stored} WHERE joined > 0;
        """)
    return path


def restarting(path: Path) -> Callable[[], None]:
    def run() -> None:
        with cbgym.DecisionService(path) as service:
            service.decide(None, ["arm0"])

    return run


def shop(
    name: str, location: Path | str, size: Callable[[], int], n: int = 30_000
) -> Iterator[Row]:
    """Decisions among 20 of 2,000 registered items, with 5% rewarded."""
    rng, now, joining = random.Random(0), 0, 0.0
    items = {
        f"item-{i}": {"kind": f"k{i % 12}", "brand": f"b{i % 150}", "price": i % 90}
        for i in range(2000)
    }
    names = list(items)

    def request() -> bytes:
        user = {"segment": f"s{rng.randrange(6)}", "device": f"d{rng.randrange(3)}"}
        user |= {"age": rng.randint(18, 75), "_user": f"u{rng.randrange(50_000)}"}
        actions = [{"id": name} for name in rng.sample(names, 20)]
        return json.dumps({"contextFeatures": [user], "actions": actions}).encode()

    with cbgym.DecisionService(location, reward_wait=6, clock=lambda: now) as service:
        service.add_arms(items)
        for batch in range(n // 100):
            answers = service.engine.batch(
                [read_rank(request(), False).request for _ in range(100)]
            )
            service.engine.batch([Report(each.rows[0].id, [("", 1.0)]) for each in answers[:5]])
            if batch % 10 == 9:
                with service.engine.store.locked():  # so that this thread does the join
                    now, began = now + 6, time.perf_counter()
                    service.join()
                joining += time.perf_counter() - began
        rate = n / joining
    row = limit(f"{name}: a decision among 20 registered items", size() / n, 500, "bytes")
    yield row._replace(note=f"the learner joins and learns {rate:,.0f} decisions/s")


def rows() -> Iterator[Row]:
    # With fewer rounds, the service would remember all their arms from one repeat to the next.
    steady, changing = requests(ROUNDS), requests(2 * ROUNDS, fresh_arms=True)
    with tempfile.TemporaryDirectory() as folder:
        small, large = prepare(Path(folder, "a.db"), 2), prepare(Path(folder, "b.db"), STORED)
        times = seconds(Job(restarting(large)), Job(restarting(small)), repeats=10)
        ours, theirs = (1000 * each for each in times)
        job, rival = "Reopen with 1M decisions stored", "the same on a new file"
        yield Row(job, rival, ours, theirs, "ms", theirs / ours, STEADY)

        with (
            cbgym.DecisionService(small) as new,
            cbgym.DecisionService(large) as old,
            contextlib.closing(sqlite3.connect(Path(folder, "c.db"), isolation_level=None)) as db,
        ):
            db.executescript(
                "PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL; CREATE TABLE log (a, p)"
            )
            for label, rounds in (("", steady), (", arm features ever new", changing)):
                ours, theirs = deciding(new, rounds), by_hand(db, rounds)
                name = "synced insert + VW's loop"
                yield wall(f"In-process{label}", ours, name, theirs, 1, repeats=10)
            job = "In-process, 1M stored"
            ours = deciding(old, steady)
            theirs = deciding(new, steady)
            yield wall(job, ours, rival, theirs, STEADY, repeats=10)
            ours, theirs = deciding(old, steady * 2, True), deciding(new, steady * 2, True)
            yield wall(f"{job}, callers' random ids", ours, rival, theirs, STEADY, repeats=3)

            delays = []
            for context, arms in steady * 25:
                began = time.perf_counter()
                old.decide(context, arms, id=uuid.uuid4().hex.upper())
                delays.append(1000 * (time.perf_counter() - began))
            row = limit("The longest of 25,000 such calls", max(delays), 100, "ms")
            yield row._replace(note=f"p99 {np.quantile(delays, 0.99):.2f} ms")

        path = Path(folder, "shop.db")
        yield from shop("SQLite", path, lambda: path.stat().st_size)
    with postgres() as server:
        query = "SELECT sum(pg_total_relation_size(relid))::int FROM pg_statio_user_tables"
        yield from shop("PostgreSQL", server.url, lambda: server.run(query)[0][0])
