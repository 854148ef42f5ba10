import threading
from concurrent.futures import ThreadPoolExecutor

import pytest
from service_stress import stress

import cbgym
from cbgym.service import StorageError, backup, rebuild


def test_a_restart_continues_from_the_checkpoint_and_the_log(
    start, teach, beliefs, path, clock, tmp_path
):
    service = start(checkpoint_every=10, reward_wait=60)
    for rounds in (12, 11, 4):
        teach(service, rounds)
    waiting, crashed = service.decide({}, ["tea"]), tmp_path / "crashed.db"
    backup(path, crashed)
    assert [each["updates"] for each in service.status()["checkpoints"]] == [0, 12, 23]
    with cbgym.DecisionService(crashed, clock=clock) as again:
        assert again.status() == service.status()
        assert beliefs(again.agent()) == beliefs(service.agent())
        assert again.reward(waiting.id, 1) == "accepted"


def test_eight_clients_with_resent_rewards(start, settle, beliefs, path):
    service = start(checkpoint_every=100)

    def client(number):
        ids = [
            service.decide({"plan": "pro", "client": number}, ["tea", "b"]).id for _ in range(40)
        ]
        for id in ids + ids[::10]:
            service.reward(id, number % 2)
        return ids

    with ThreadPoolExecutor(8) as pool:
        ids = {id for ids in pool.map(client, range(8)) for id in ids}
    status = settle(service)
    assert len(ids) == status["updates"] == status["rewarded"] == 320
    assert beliefs(rebuild(path)) == beliefs(service.agent())


def test_an_interrupt_while_learning_teaches_nothing_twice(service, teach, beliefs, clock, path):
    teach(service, 4)
    bandit = service.engine.learner.model.bandit
    learn = bandit.learn

    def interrupted(*rounds):
        learn(*rounds)
        if threading.current_thread() is threading.main_thread():
            raise KeyboardInterrupt

    bandit.learn = interrupted
    service.reward(service.decide({"plan": "pro"}, ["tea"]).id, 1)
    with service.engine.store.locked(), pytest.raises(KeyboardInterrupt):
        clock.now += 600
        service.join()
    assert service.status()["updates"] == 5
    assert beliefs(rebuild(path)) == beliefs(service.agent())


def test_a_failed_commit_leaves_no_trace(service, settle, path, monkeypatch):
    db, arms = service.engine.store.db, {f"arm {n}": {"size": n} for n in range(10)}
    insert = db.insert

    def broken(table, rows):
        insert(table, rows)
        if table == "decisions":
            db.rows("SELECT broken")

    service.decide({}, arms, id="first")
    with monkeypatch.context() as patch, pytest.raises(StorageError, match="broken"):
        patch.setattr(db, "insert", broken)
        service.decide({}, arms, id="lost")  # it would have stored the menu for later decisions
    service.decide({}, arms, id="kept")
    assert (service.reward("lost", 1), service.reward("kept", 1)) == ("early", "accepted")
    assert (settle(service)["decisions"], cbgym.read_log(path).rewards.tolist()) == (2, [0, 1])


def test_kills_under_load_lose_nothing(store, path, request):
    database = request.getfixturevalue("postgres_server") if store == "postgres" else None
    counts = stress(path, kills=1, seed=0, longest=0.7, database=database, restarts=1)
    assert counts["acknowledged"] > 8
    assert counts["resent"] > 0
