import contextlib
import os
import resource
import shutil
import sqlite3
import stat
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path, PureWindowsPath

import pytest
from service_harness import Client, launch, running

import cbgym
from cbgym.logs.database.snapshots import address
from cbgym.service import StorageError
from cbgym.service.stores import sqlite


@pytest.fixture
def store():
    return "sqlite"


def query(path, sql):
    with contextlib.closing(sqlite3.connect(path)) as db:
        return db.execute(sql).fetchall()


def test_every_commit_is_synced(service):
    with service.engine.store.locked() as db:
        assert db.execute("PRAGMA synchronous").fetchone() == (2,)  # FULL: NORMAL would not be


def test_concurrent_calls_share_a_commit_and_fail_alone(service, monkeypatch):
    statements, queue, taken = [], service._queue, []

    def batch(operations):
        taken.extend(operations)
        return service.engine.batch(operations)

    with ThreadPoolExecutor(8) as pool:
        with service.engine.store.locked() as db:
            db.set_trace_callback(statements.append)
            service.decide({}, ["a"], id="taken")
            statements.clear()
            monkeypatch.setattr(queue, "_batch", batch)
            calls = [pool.submit(service.decide, {}, ["b"], id=id) for id in [*"1234567", "taken"]]
            while len(taken) + len(queue._waiting) < 8:
                time.sleep(0.01)
        assert [call.exception() is None for call in calls] == [True] * 7 + [False]
    assert (
        len([part for part in "".join(statements).split("COMMIT") if "INTO decisions" in part]) <= 2
    )


def test_a_second_service_is_refused_until_the_first_closes(start, path):
    link = path.with_name("link.db")
    link.symlink_to(path)
    with start() as service, pytest.raises(StorageError, match="another decision service"):
        cbgym.DecisionService(link)
    with pytest.raises(StorageError, match="is closed"):
        service.decide({}, ["a"])
    assert start().status()["decisions"] == 0


def test_other_files_are_refused_and_left_alone(start, path):
    text, foreign = path.with_name("notes.db"), path.with_name("shop.db")
    text.write_text("not a database\n" * 20)
    query(foreign, "CREATE TABLE orders (id)")
    start().close()
    query(path, "PRAGMA user_version = 3")
    for file, cause in [
        (text, "not a database"),
        (foreign, "not a database of"),
        (path, "upgrade"),
    ]:
        before = file.read_bytes()
        with pytest.raises(StorageError, match=cause):
            cbgym.DecisionService(file)
        with pytest.raises(cbgym.LogError, match=cause):
            cbgym.read_log(file)
        assert file.read_bytes() == before
    with pytest.raises(StorageError, match="there is no folder"):
        cbgym.DecisionService(path.with_name("missing") / "a.db")


def test_a_full_database_gives_errors_and_no_damage(start, settle, path):
    service, made = start(checkpoint_every=1), []
    with service.engine.store.locked() as db:
        db.execute("PRAGMA max_page_count = 1")  # it keeps the pages that it has
    with pytest.raises(StorageError, match="full"):
        while True:
            made.append(service.decide({"pad": "x" * 500}, [f"arm {len(made)}", "b"]))
    assert "full" in service.status()["storage_error"]
    with pytest.raises(StorageError, match="full"):
        service.deploy(cbgym.Bandit(range(3000)), frozen=True)
    status = settle(service)  # no reward could have been stored in that time
    assert (status["waiting"], status["frozen"], status["registered_arms"]) == (len(made), False, 0)
    with service.engine.store.locked() as db:
        db.execute("PRAGMA max_page_count = 1000000")
    assert service.reward(made[0].id, 1) == "accepted"
    made.append(service.decide({}, [f"arm {len(made)}", "b"]))
    assert settle(service)["storage_error"] is None
    log = cbgym.read_log(path)
    assert [log.arms[arm] for arm in log.actions] == [decision.arm for decision in made]
    assert query(path, "PRAGMA integrity_check") == [("ok",)]


@pytest.mark.skipif(not hasattr(resource, "prlimit"), reason="needs Linux")
def test_a_server_on_a_full_disk_answers_503_and_recovers(path):
    request = {"contextFeatures": [{"pad": "x" * 20_000}], "actions": [{"id": "a"}]}
    server = launch(path, key="k")
    with running(server) as port, contextlib.closing(Client(port, "k")) as client:
        assert Client(port).rank(request).status == 401
        _, most = resource.prlimit(server.pid, resource.RLIMIT_FSIZE)
        resource.prlimit(server.pid, resource.RLIMIT_FSIZE, (400_000, most))
        replies = [client.rank(request) for _ in range(20)]
        assert (replies[0].status, replies[-1].status) == (201, 503)
        assert client.send("GET", "/health").status == 503
        resource.prlimit(server.pid, resource.RLIMIT_FSIZE, (most, most))
        assert client.send("GET", "/health").status == 200
        replies.append(client.rank(request))
        assert replies[-1].status == 201
        with pytest.raises(StorageError, match="another decision service"):
            cbgym.DecisionService(path)
        server.terminate()
        assert server.wait(60) == 0
    acknowledged = [(reply.body["eventId"],) for reply in replies if reply.status == 201]
    assert query(path, "SELECT id FROM decisions ORDER BY number") == acknowledged
    assert query(path, "PRAGMA integrity_check") == [("ok",)]


def test_new_files_are_private(service, teach, path, tmp_path):
    teach(service, 2)
    cbgym.service.backup(path, tmp_path / "backup.db")
    cbgym.service.export(path, tmp_path / "log.dsjson")
    files = [*path.parent.iterdir(), *tmp_path.iterdir()]
    assert len(files) == 6
    assert {stat.S_IMODE(file.stat().st_mode) for file in files} == {0o600}


def test_the_write_ahead_log_is_written_over_and_stops_growing(service, path, monkeypatch):
    monkeypatch.setattr(sqlite, "WAL_COMMITS", 10)
    sizes = []
    for count in 60, 20, 20, 20, 20, 20:
        with service.engine.store.locked():
            for _ in range(count):
                service.decide({}, ["a", "b"])
            service.engine.store.wait_turn(service._stop)
        sizes.append(Path(f"{path}-wal").stat().st_size)
    assert len(set(sizes)) == 1


@pytest.mark.parametrize("wal_size", [sqlite.WAL_SIZE, 0])
def test_a_copy_without_its_write_ahead_log_is_refused(
    service, teach, path, clock, monkeypatch, wal_size
):
    monkeypatch.setattr(sqlite, "WAL_SIZE", wal_size)
    teach(service, 100)
    service.engine.store.wait_turn(service._stop)
    alone, both, vacuumed, closed = (path.with_name(f"{name}.db") for name in "abvc")
    with service.engine.store.locked():
        shutil.copy(path, alone)
        for suffix in ("", "-wal"):
            shutil.copy(f"{path}{suffix}", f"{both}{suffix}")
        query(path, f"VACUUM INTO '{vacuumed}'")
    for _ in range(2):  # an attempt must not make the copy look whole
        with pytest.raises(StorageError, match=r"a\.db-wal, which is missing"):
            cbgym.DecisionService(alone)
        with pytest.raises(cbgym.LogError, match="which is missing"):
            cbgym.read_log(alone)
    service.close()
    shutil.copy(path, closed)
    assert query(both, "PRAGMA integrity_check") == [("ok",)]  # another program takes the log in
    for copy in (both, vacuumed, closed):
        with cbgym.DecisionService(copy, clock=clock) as again:
            assert again.status()["updates"] == 100


@pytest.mark.parametrize("has_crashed", [False, True])
def test_a_database_in_a_read_only_folder_is_read(service, teach, path, has_crashed):
    teach(service, 4)
    assert len(cbgym.read_log(path)) == 4
    if not has_crashed:
        service.close()
    with tempfile.TemporaryDirectory() as folder, contextlib.ExitStack() as stack:
        for suffix in ("", "-wal")[: 1 + has_crashed]:
            shutil.copyfile(f"{path}{suffix}", f"{folder}/d.db{suffix}")
            os.chmod(f"{folder}/d.db{suffix}", 0o444)
        os.chmod(folder, 0o555)
        service.close()
        if os.geteuid() == 0:  # root may write anywhere
            os.seteuid(65534)
            stack.callback(os.seteuid, 0)
        assert len(cbgym.read_log(Path(folder, "d.db"))) == 4
        assert len(os.listdir(folder)) == 1 + has_crashed


def test_a_network_path_is_given_to_sqlite_with_no_host(service, path):
    assert (
        address(PureWindowsPath(r"C:\my logs\a.db"), "mode=ro")
        == "file:///C:/my%20logs/a.db?mode=ro"
    )
    # Two slashes start a network path, which here names the same file.
    share = PureWindowsPath(f"/{path}")
    assert share.drive.startswith("\\\\")
    with contextlib.closing(sqlite3.connect(address(share, "mode=ro"), uri=True)) as db:
        assert db.execute("SELECT count(*) FROM versions").fetchone() == (1,)
