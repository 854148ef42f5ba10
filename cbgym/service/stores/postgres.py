"""The store in PostgreSQL, which any number of servers share.

One advisory lock lets one transaction write at a time, as in SQLite, so decisions are numbered
in the order of their commits. Whoever holds a second lock is the learner. PostgreSQL frees both
when their holder's connection ends.
"""

import contextlib
import logging
import threading
import time

from cbgym.logs.database.connection import ServerError
from cbgym.logs.database.location import shown
from cbgym.logs.database.postgres import Postgres
from cbgym.logs.database.schema import APPLICATION, POSTGRES, Facts, check_version
from cbgym.logs.database.snapshots import NOT_OURS
from cbgym.logs.errors import LogError
from cbgym.service.errors import StorageError
from cbgym.service.stores.store import Store

_LOCK = f"BEGIN ISOLATION LEVEL READ COMMITTED; SELECT pg_advisory_xact_lock({APPLICATION}, 1);"
_BEGIN = f"""{_LOCK}
SELECT name, value FROM facts
UNION ALL SELECT 'last', coalesce(max(number), 0) FROM decisions
UNION ALL SELECT 'time', extract(epoch FROM clock_timestamp())::float8
"""
# A server that freezes while it holds a lock loses its connection, and so the lock.
_WRITER = """SET idle_in_transaction_session_timeout = '10s';
SELECT set_config('synchronous_commit', 'on', false)
WHERE current_setting('synchronous_commit') = 'off'
"""
_LISTENER = "SET idle_session_timeout = '15s'; LISTEN cbgym"
_OLDER = """SELECT 'process ' || pid FROM pg_stat_activity, CAST(? AS xid) AS now
WHERE pid <> pg_backend_pid() AND usesysid IS NOT NULL AND (age(backend_xid) > age(now)
    OR age(backend_xmin) > age(now) AND coalesce(datname = current_database(), TRUE))
UNION ALL SELECT 'the replication slot ' || slot_name FROM pg_replication_slots
WHERE age(xmin) > age(CAST(? AS xid))
"""
SCRUB_WAIT = 5  # seconds, for other programs' transactions


class PostgresStore(Store):
    is_learner = False
    db: Postgres

    def __init__(self, url: str, serving: bool) -> None:
        super().__init__(shown(url))
        self._url, self._time, self._elected = url, 0.0, 0.0
        self._listener: Postgres | None = None
        with contextlib.ExitStack() as stack:
            try:
                self.db = Postgres(url)
                stack.callback(self._close)
                if int(self.db.rows("SHOW server_version_num")[0][0]) < 140_000:
                    raise LogError("the service needs PostgreSQL 14 or later")
                self.db.rows(_WRITER)
                self.db.rows(_LOCK)
                if self.db.rows("SELECT to_regclass('cbgym.facts')") == [(None,)]:
                    if not serving:
                        raise LogError(NOT_OURS)
                    if self.db.rows("SELECT to_regnamespace('cbgym')") == [(None,)]:
                        self.db.rows("CREATE SCHEMA cbgym")
                    self.db.rows(POSTGRES)
                self.db.rows("COMMIT")
                check_version(Facts.read(self.db)["format"])
            except (ServerError, LogError) as error:
                raise StorageError(f"cannot open {self.name}: {error}") from None
            stack.pop_all()

    def time(self) -> float:
        return self._time

    def notify(self) -> None:
        self.db.rows("NOTIFY cbgym")

    def elect(self) -> None:
        with self.locked():
            self._elect()

    def wait_turn(self, stop: threading.Event) -> None:
        try:
            listener = self._elect()
            stop.wait(0.1)  # however many notifications come, so that learning is done in batches
            listener.wait_for_notification(0 if self.is_learner else 0.2)
        except ServerError as error:
            if self._listener is not None:
                logging.getLogger("cbgym.service").warning("This server cannot learn: %s", error)
            self._resign()
            stop.wait(0.25)

    def scrub(self) -> None:
        # On a connection of its own. While it waits for a reader, every writer waits behind it.
        try:
            with contextlib.closing(Postgres(self._url)) as db:
                _wait_for_older_transactions(db)
                db.rows(f"SET lock_timeout = '{SCRUB_WAIT}s'")
                for table in ("decisions", "menus", "strays", "checkpoints"):
                    file = db.rows(query := f"SELECT pg_relation_filenode('{table}')")
                    db.rows(f"VACUUM FULL {table}")
                    if db.rows(query) == file:  # it was skipped, with only a warning
                        raise StorageError("only the role that owns the tables can rewrite them")
        except ServerError as error:
            raise StorageError(str(error)) from None

    def _elect(self) -> Postgres:
        if self._listener is None:
            self._listener, self._elected = Postgres(self._url), 0.0
            self._listener.rows(_LISTENER)
        if not self.is_learner:
            query = f"SELECT pg_try_advisory_lock({APPLICATION}, 2)"
            self.is_learner = self._listener.rows(query)[0][0]
        elif time.monotonic() > self._elected + 1:
            self._listener.rows("SELECT")  # this server is still at work
            self._elected = time.monotonic()
        return self._listener

    def _resign(self) -> None:
        self.is_learner = False
        if self._listener is not None:
            self._listener.close()
            self._listener = None

    def _begin(self) -> bool:
        try:
            rows = self.db.rows(_BEGIN)
        except ServerError:
            if not self.db.is_lost:
                raise
            self.db.connect()  # the database may be back already
            self.db.rows(_WRITER)
            self.rollbacks += 1
            rows = self.db.rows(_BEGIN)
        facts = Facts.of(rows)
        self.last, self._time = max(facts.pop("last"), facts["last_removed"]), facts.pop("time")
        self.facts = facts
        return True

    def _roll_back(self) -> None:
        try:
            self.db.rows("ROLLBACK")
        except ServerError:
            self.db.close()

    def _close(self) -> None:
        self._resign()
        self.db.close()


def _wait_for_older_transactions(db: Postgres) -> None:
    """A rewrite keeps each deleted row that any program's open transaction could still see."""
    (now,) = db.rows("SELECT CAST(CAST(pg_current_xact_id() AS xid) AS text)")[0]
    deadline = time.monotonic() + SCRUB_WAIT
    while older := db.rows(_OLDER, now, now):
        if time.monotonic() > deadline:
            raise StorageError(f"{older[0][0]} of PostgreSQL holds an older transaction open")
        time.sleep(0.02)
