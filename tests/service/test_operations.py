"""Erasure, retention, backups and upgrades."""

import json
import sqlite3
import zipfile
from pathlib import Path

import numpy as np
import psycopg
import pytest
from typer.testing import CliRunner

import cbgym
from cbgym.cli import app
from cbgym.logs.database.connection import Sqlite
from cbgym.service import Conflict, StorageError, backup, export, forget, rebuild
from cbgym.service.models import Model, to_bytes

RELEASE = Path(__file__).parents[1] / "stored" / "0.1.0"
ARMS = ["tea", "coffee"]


def command(*words):
    done = CliRunner().invoke(app, list(map(str, words)))
    return done.output + str(done.exception or "")


@pytest.fixture
def stored_bytes(store, path, request):
    """The bytes of SQLite's files, or of the files of PostgreSQL's tables and indexes."""

    def stored_bytes():
        if store == "sqlite":
            return b"".join(
                file.read_bytes() for file in path.parent.glob("*") if "lock" not in file.name
            )
        server = request.getfixturevalue("postgres_server")
        server.run("CHECKPOINT")
        query = (
            "SELECT pg_relation_filepath(oid) FROM pg_class WHERE oid > 16383 AND relfilenode > 0"
        )
        return b"".join(
            (server.folder / "data" / name).read_bytes() for (name,) in server.run(query)
        )

    return stored_bytes


def test_erasure_reaches_the_bytes_and_leaves_the_log_whole(service, settle, path, stored_bytes):
    def visit(n):
        who = "alice-secret" if n % 3 == 0 else f"user{n}"
        arms = {arm: {"note": f"for {who} " * 10} for arm in ARMS}
        id = service.decide({"_user": who, "n": n}, arms, id=f"{who}/{n}").id
        return [service.reward(id, n) for _ in range(2)]

    list(map(visit, range(60)))
    settle(service)
    list(map(visit, range(60, 64)))  # the last decision is hers, and still waits
    assert b"alice-secret" in stored_bytes()
    assert "Erased 22 decisions" in command("forget", path, "--where", "_user=alice-secret")
    assert b"alice-secret" not in stored_bytes()
    assert b"user59" in stored_bytes()

    assert service.reward(service.decide({}, ARMS).id, 64) == "accepted"
    status = settle(service)
    assert cbgym.read_log(path).rewards.tolist() == [n for n in range(65) if n % 3]
    counts = [status[name] for name in ("decisions", "rewarded", "waiting", "forgotten")]
    assert counts == [43, 43, 0, 22]
    with pytest.raises(cbgym.LogError, match="erased or pruned"):
        rebuild(path, "user1/1")


@pytest.mark.parametrize("store", ["sqlite"])
def test_a_commit_during_an_erasure_keeps_no_old_pages(service, path, stored_bytes, monkeypatch):
    for n in range(20):
        service.decide({"_user": "alice-secret", "n": n}, ARMS)
    rows, between = Sqlite.rows, []

    def then_decide(db, sql, *values):
        found = rows(db, sql, *values)
        if "RESTART" in sql and not between:
            between.append(service.decide({}, ARMS))
        return found

    monkeypatch.setattr(Sqlite, "rows", then_decide)
    assert (forget(path, {"_user": "alice-secret"}), len(between)) == (20, 1)
    assert b"alice-secret" not in stored_bytes()


@pytest.mark.parametrize("store", ["postgres"])
def test_an_erasure_says_when_postgres_keeps_the_bytes(
    service, path, stored_bytes, postgres_server, monkeypatch
):
    who = {"_user": "alice-secret"}
    service.decide(who, ARMS)
    with psycopg.connect(path) as other, monkeypatch.context() as patch:
        patch.setattr("cbgym.service.stores.postgres.SCRUB_WAIT", 0.2)
        other.execute("SET TRANSACTION ISOLATION LEVEL REPEATABLE READ; SELECT 1")
        with pytest.raises(StorageError, match=f"process {other.info.backend_pid} .* again"):
            forget(path, who)
    postgres_server.run("CREATE ROLE clerk LOGIN PASSWORD 'x' IN ROLE pg_read_all_data")
    postgres_server.run("GRANT pg_write_all_data TO clerk")
    with pytest.raises(StorageError, match="role that owns"):
        forget(f"postgresql://clerk:x@{path.partition('@')[2]}", who)
    assert b"alice-secret" in stored_bytes()
    forget(path, who)
    assert b"alice-secret" not in stored_bytes()


@pytest.mark.parametrize("store", ["sqlite"])
def test_a_rollback_does_not_bring_back_what_is_erased_meanwhile(service, teach, path, monkeypatch):
    teach(service, 4)
    service.freeze()
    learned = Model.learned

    def erase_first(model):
        monkeypatch.undo()
        forget(path, {"plan": "pro"})
        return learned(model)

    monkeypatch.setattr(Model, "learned", erase_first)
    with pytest.raises(Conflict, match="erased just now"):
        service.rollback()
    service.rollback()
    assert b"plan=pro" not in to_bytes(service.agent())


def test_relearning_leaves_no_model_that_knew_the_user(service, settle, beliefs, path):
    twin = cbgym.Bandit(ARMS)
    for n in range(12):
        context = {"plan": "pro", "user": f"user{n % 3}", "email": f"mail{n % 3}"}
        id, arm, probability = service.decide(context, ARMS)
        service.reward(id, n % 2)
        if n % 3:
            twin.update(context, arm, n % 2, probability)
    settle(service)
    service.freeze()
    assert "still hold what they learned" in command("forget", path, "--where", "user=user0")
    service.join()
    for _ in range(2):  # the present version, and then the earlier one
        saved = to_bytes(service.agent())
        assert [name in saved for name in (b"user0", b"mail0", b"=pro")] == [False, False, True]
        service.rollback(1)
    service.freeze()
    assert "A new model" in command("forget", path, "--relearn")
    service.join()
    assert b"mail0" not in to_bytes(service.agent())
    assert (beliefs(service.agent()), service.status()["frozen"]) == (beliefs(twin), True)
    with pytest.raises(ValueError, match="no such earlier"):
        service.rollback(1)


def test_erasing_an_event_drops_its_own_categories_and_not_what_a_model_brought(service, settle):
    trained = cbgym.Bandit(ARMS)
    for _ in range(5):
        trained.update({"city": "York"}, ARMS[0], 1)
    service.deploy(trained)
    service.decide({"city": "York", "email": "ann@example.com"}, ARMS, id="hers")
    settle(service)
    assert b"ann@" in to_bytes(service.agent())
    service.freeze()
    service.forget(events="hers")
    assert [name in to_bytes(service.agent()) for name in (b"ann@", b"York")] == [False, True]


def test_who_is_erased(service, client):
    contexts = [
        {"u": {"id": 7}},
        {"u": {"id": "7"}, "app": "x"},
        {"u": {"id": 77}},
        {"with": ['"é', 8]},
    ]
    for n, context in enumerate(contexts):
        service.decide(context, ARMS, id=f"e{n}")
    service.rank({"user": "ranked"}, 2, ARMS)
    for body, cause in [
        ({}, "say whose"),
        ({"where": {"id": 7}}, "['u.id']"),
        ({"where": {"_App": "x"}}, "['app']"),
        ({"where": {"u.id": None}}, "text or numbers"),
        ({"user": "u1"}, "not a field"),
    ]:
        assert cause in client.send("POST", "/forget", body).body["error"]["message"]
    assert service.forget({"u.id": 7, "app": "x"}) == 1
    assert client.send("POST", "/forget", {"where": {"u.id": ["7", 9]}}).body["forgotten"] == 1
    assert service.forget({"with": '"é'}) == service.forget(events=["e2", "none"]) == 1
    assert (service.forget({"user": "ranked"}), service.status()["decisions"]) == (2, 0)


def test_old_decisions_are_pruned_so_the_database_levels_off(start, clock, settle, path):
    service, sizes = start(keep_days=2), []
    for day in range(7):
        service.add_arms({"tea": {"price": day}})
        for _ in range(10):
            id = service.decide({}, {"tea": {}, "other": {"text": f"{day} " * 60}}).id
            service.reward(id, day)
            service.reward(id, day)
        clock.now += 86_400 - 601
        settle(service)
        service.engine.tick()
        with service.engine.store.writing() as db:
            tables = "decisions", "menus", "items", "strays"
            sizes.append([db.rows(f"SELECT count(*) FROM {table}")[0][0] for table in tables])
    assert sizes[3:] == [[20, 2, 2, 20]] * 4
    assert cbgym.read_log(path).rewards.tolist() == [5] * 10 + [6] * 10
    service.close()
    status = start().status()
    assert {"decisions": 20, "pruned": 50, "updates": 70, "keep_days": 2}.items() <= status.items()


def test_a_database_moves_to_postgres_and_back(postgres_server, tmp_path, clock, teach, beliefs):
    first, url, last = tmp_path / "first.db", postgres_server.emptied(), tmp_path / "last.db"
    with cbgym.DecisionService(first, clock=clock, explore=0.3) as service:
        service.add_arms({"tea": {"hot": True}})
        teach(service, 10)
        waiting = service.rank({}, 2, ARMS)
        service.reward("soon", 1)
        assert "Copied" in command("backup", first, url)
        status, learned = service.status(), beliefs(service.agent())
    assert "already holds a service" in command("backup", first, url)
    assert "exists" in command("backup", url, first)
    assert postgres_server.password not in command("backup", url, last)
    for location in (url, last):
        with cbgym.DecisionService(location, clock=clock) as service:
            assert (service.status(), beliefs(service.agent())) == (status, learned)
            assert service.reward(waiting[1].id, 1, 1) == "accepted"
            service.decide({}, id="soon")
            assert service.reward("soon", 2) == "repeated"


@pytest.mark.parametrize("name", ["default.db", "deployed.db"])
def test_a_database_of_format_1_opens_whole(name, store, path, clock, tmp_path):
    expected = json.loads((RELEASE / "expected.json").read_text())["services"][name]
    with zipfile.ZipFile(RELEASE / "services.zip") as packed:
        old = Path(packed.extract(name, tmp_path))
    before = old.read_bytes()
    db = sqlite3.connect(old)
    shares = np.frombuffer(
        db.execute("SELECT probabilities FROM decisions WHERE number = 62").fetchone()[0]
    )
    db.close()
    export(old, tmp_path / "old.dsjson")
    assert old.read_bytes() == before
    if store == "postgres":
        backup(old, path)
    location = path if store == "postgres" else old
    arms = {"tea": {"price": 2, "hot": True}, "juice": {"price": 3}}
    with cbgym.DecisionService(location, clock=clock) as service:
        assert expected["status"].items() <= service.status().items()
        export(location, tmp_path / "new.dsjson")
        assert (tmp_path / "new.dsjson").read_text() == (tmp_path / "old.dsjson").read_text()
        for visit, each in enumerate(expected["decisions"]):
            context = {"plan": ["pro", "free"][visit % 2], "age": visit / 60}
            again = service.decide(context, arms, id=each["id"])
            assert (again.arm, again.probability) == (each["arm"], each["probability"])
        # The model has not changed since the last decision, which 0.1.0 made.
        _, arm, probability = service.decide({"plan": "pro", "age": 0.5}, arms)
        assert probability == pytest.approx(shares[list(arms).index(arm)], rel=1e-5)
        assert service.reward(expected["waiting"][0], 1.0) == "accepted"
        assert service.forget({"plan": "free"}) == 30
        assert len(cbgym.read_log(location)) == 30
        service.forget(relearn=True)
        assert service.status()["agent"] == "Bandit"


def test_commands_make_no_database_where_there_is_none(path, store):
    with pytest.raises(StorageError, match=r"no such file|not a database of"):
        forget(path, {"user": "u1"})
    with pytest.raises(cbgym.LogError, match=r"no such file|not a database of"):
        cbgym.read_log(path)
