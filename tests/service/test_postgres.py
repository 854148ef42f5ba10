import contextlib
import os
import signal
from concurrent.futures import ThreadPoolExecutor

import psutil
import pytest
from service_harness import Client, launch, running
from typer.testing import CliRunner

import cbgym
from cbgym.cli import app
from cbgym.service import StorageError

ARMS = ["tea", "coffee"]


@pytest.fixture
def store():
    return "postgres"


def test_two_servers_act_as_one(start, clock, beliefs, wait_for):
    first, second = start(), start(seed=1)
    assert (first.status()["learner"], second.status()["learner"]) == (True, False)
    second.add_arms(ARMS)
    for n in range(10):
        deciding, rewarding = (first, second) if n % 2 else (second, first)
        assert rewarding.reward(deciding.decide({"plan": "pro"}).id, n % 2) == "accepted"
    clock.now += 600
    wait_for(lambda: second.status()["updates"] == first.status()["updates"] == 10)
    assert beliefs(first.agent()) == beliefs(second.agent()) != beliefs(cbgym.Bandit())

    assert second.freeze() == 2
    wait_for(lambda: first.status()["frozen"])
    assert first.freeze(False) == 3
    first.close()
    wait_for(lambda: second.status()["learner"] and second.status()["version"] == 3)
    second.decide({})
    clock.now += 600
    wait_for(lambda: second.status()["updates"] == 1)


def test_one_event_sent_to_two_servers_at_once_is_one_decision(start):
    servers = [start(seed=0), start(seed=1)]

    def send(service):
        return [
            (service.decide({}, range(50), id=f"e{n}"), service.reward(f"e{n}", 1))
            for n in range(30)
        ]

    with ThreadPoolExecutor(2) as pool:
        for one, other in zip(*pool.map(send, servers), strict=True):
            assert (one[0], {one[1], other[1]}) == (other[0], {"accepted", "repeated"})
    assert servers[0].status()["decisions"] == 30


def test_while_the_database_is_away_calls_get_503_and_waits_stop(
    service, client, clock, postgres_server, wait_for
):
    id = service.decide({}, ARMS).id
    postgres_server.stop()
    try:
        assert client.reward(id, 1).status == client.send("GET", "/health").status == 503
        assert b"cbgym_database_up 0" in client.send("GET", "/metrics").body
        assert client.send("GET", "/dashboard/data").status == 503
        clock.now += 3600
    finally:
        postgres_server.start()
    assert client.reward(id, 1).headers["Cbgym-Outcome"] == "accepted"
    assert client.send("GET", "/health").status == 200
    clock.now += 600
    wait_for(lambda: service.status()["updates"] == 1)


def test_workers_share_a_port_and_one_that_dies_is_replaced(path, tmp_path, wait_for):
    done = CliRunner().invoke(app, ["serve", str(tmp_path / "a.db"), "--workers", "2"])
    assert "need PostgreSQL" in str(done.exception)

    def workers():
        return [each for each in parent.children() if "spawn_main" in str(each.cmdline())]

    server = launch(path, "--workers", "2")
    with running(server) as port, contextlib.closing(Client(port)) as client:
        parent = psutil.Process(server.pid)
        dead, living = workers()
        os.kill(dead.pid, signal.SIGKILL)
        wait_for(lambda: not dead.is_running() and len(workers()) == 2)
        assert client.rank({"actions": [{"id": "tea"}]}).status == 201
        server.terminate()
        assert (server.wait(120), living.is_running()) == (0, False)


def test_no_password_is_shown(postgres_server, service, teach, path, tmp_path):
    teach(service, 30)
    place, runner = f"127.0.0.1:{postgres_server.port}", CliRunner()
    assert str(service.path) == f"postgresql://{place}/postgres"
    done = runner.invoke(app, ["evaluate", path, "--agents", "uniform"])
    assert "30 rounds" in done.output
    assert postgres_server.password not in done.output
    for url in [
        f"postgresql://shop:hunter2@{place}/postgres",
        f"postgresql://shop@{place}/postgres?password=hunter2",
        f"postgresql://shop:a@hunter2@{place}/postgres",
        f"postgresql://shop:hunter2/x@{place}/postgres",
        f"postgresql://shop:hunter2%zz@{place}/postgres",
        f"postgresql+psycopg://shop:hunter2@{place}/postgres",
        f'"postgresql://shop:hunter2@{place}/postgres"',
        f" postgresql://shop:hunter2@{place}/postgres",
        f"postgresql//shop:hunter2@{place}/postgres",
        f"postgresql://{place}/postgres&password=hunter2",
        f"jdbc:postgresql://{place}/postgres?password=hunter2",
        f"shop:hunter2@{place}/postgres",
        "host=127.0.0.1 user=shop password=hunter2",
    ]:
        with pytest.raises(StorageError, match="cannot open") as caught:
            cbgym.DecisionService(url)
        assert "hunter2" not in str(caught.value)
        for words in [
            ["evaluate", url],
            ["export", url, str(tmp_path / "out.dsjson")],
            ["forget", url, "--event", "e"],
            ["backup", url, str(tmp_path / "out.db")],
            ["backup", path, url],
        ]:
            done = runner.invoke(app, words)
            assert isinstance(done.exception, ValueError | OSError)
            assert "hunter2" not in f"{done.output} {done.exception}"
