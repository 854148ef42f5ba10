"""The store in one SQLite file, which one service holds at a time."""

import contextlib
import sqlite3
import threading
import time
from pathlib import Path

from cbgym.logs.database.connection import Sqlite
from cbgym.logs.database.schema import FORMAT, SQLITE, Facts, last_number
from cbgym.logs.database.snapshots import check_file
from cbgym.logs.errors import LogError
from cbgym.service.errors import StorageError
from cbgym.service.stores.copies import copy_to_file
from cbgym.service.stores.store import Store

# The write-ahead log is moved into the main file when it passes either limit. The second usually
# comes first, so the file is written over and seldom grows. A growing file syncs half as fast.
WAL_SIZE, WAL_COMMITS = 16 << 20, 700
_SETTINGS = f"""
PRAGMA journal_mode = WAL; PRAGMA wal_autocheckpoint = 0; PRAGMA journal_size_limit = {WAL_SIZE};
PRAGMA synchronous = FULL; PRAGMA fullfsync = ON; PRAGMA secure_delete = ON;
"""


class SqliteStore(Store):
    is_learner = True
    db: Sqlite

    def __init__(self, path: Path, serving: bool) -> None:
        super().__init__(str(path))
        self._path, self._data_version = path.resolve(), None
        self._commits = 0  # that changed a row, since the write-ahead log was last moved
        self._changes = 0  # SQLite's count of changed rows, when the last transaction began
        if not path.parent.is_dir():
            raise StorageError(f"cannot open {path}: there is no folder {path.parent}")
        if not serving and not path.is_file():
            raise StorageError(f"cannot open {path}: there is no such file")
        with contextlib.ExitStack() as stack:
            try:
                version = self._format()
                if serving or version != FORMAT:
                    stack.callback(_claim(self._path).close)
                if version == 1:
                    self._upgrade()
                self.db = stack.enter_context(contextlib.closing(_connect(self._path)))
                self.db.executescript(_SETTINGS)
                if version is None and not _has_tables(self.db):
                    self.db.executescript(f"BEGIN IMMEDIATE; {SQLITE} COMMIT;")
                self._empty_wal()
            except (sqlite3.Error, LogError, OSError) as error:
                raise StorageError(f"cannot open {path}: {error}") from None
            self._resources = stack.pop_all()

    def time(self) -> float:
        return time.time()

    def notify(self) -> None:
        pass

    def elect(self) -> None:
        pass

    def wait_turn(self, stop: threading.Event) -> None:
        stop.wait(0.1)
        if self._commits > WAL_COMMITS or Path(f"{self._path}-wal").stat().st_size > WAL_SIZE:
            self._empty_wal()

    def scrub(self) -> None:
        with self.locked():
            try:
                self.db.executescript("VACUUM; PRAGMA journal_size_limit = 0;")
                if not any(self._cut_wal() for _ in range(100)):
                    raise StorageError("another program keeps writing to the database")
            finally:
                self.db.executescript(_SETTINGS)

    def _cut_wal(self) -> bool:
        """Move the write-ahead log into the main file, and cut it short. Returns whether it did.

        The first commit after the move starts the log again. It also cuts the file only if it is
        from this connection. After a commit by a running service, the old pages would stay in the
        rest of the file.
        """
        self._mark(1)
        before = self._data_version
        try:
            if self.db.rows("PRAGMA wal_checkpoint(RESTART)")[0][0]:
                raise StorageError("another program is reading the database")
        finally:
            self._mark(0)
        return self._data_version == before

    def _empty_wal(self) -> None:
        """Move the write-ahead log into the main file, and leave that marked as incomplete.

        So a copy of the main file alone is refused. The mark is cleared in the write-ahead log,
        and reaches the main file when the last connection closes.
        """
        with self.locked():
            self._commits = 0
            self._mark(1)
            try:
                self.db.rows("PRAGMA wal_checkpoint(PASSIVE)")
            finally:
                self._mark(0)

    def _mark(self, needs_wal: int) -> None:
        with self.writing():
            self.facts["needs_wal"] = needs_wal

    def _format(self) -> int | None:
        """The file's format, or None for a new one."""
        with contextlib.closing(_connect(self._path)) as db:
            return check_file(db, self._path) if _has_tables(db) else None

    def _upgrade(self) -> None:
        """The old file stays whole until the new one takes its place."""
        with contextlib.closing(_connect(self._path)) as old:
            old.rows("PRAGMA journal_mode = DELETE")  # its write-ahead log must not outlive it
        copy_to_file(self._path, self._path)

    def _begin(self) -> bool:
        self.db.execute("BEGIN IMMEDIATE")
        self._commits += self.db.total_changes > self._changes
        self._changes = self.db.total_changes
        (version,) = self.db.execute("PRAGMA data_version").fetchone()
        if version == self._data_version:  # no other connection has written
            return False
        self.facts = Facts.read(self.db)
        self.last, self._data_version = last_number(self.db, self.facts), version
        return True

    def _roll_back(self) -> None:
        self._data_version = None
        self.db.rollback()

    def _close(self) -> None:
        self._resources.close()


def _connect(path: Path, timeout: float = 5) -> Sqlite:
    """A new file is for its owner alone, and SQLite gives its other files the same mode."""
    with contextlib.suppress(FileExistsError):
        path.touch(0o600, exist_ok=False)
    return Sqlite(path, timeout, isolation_level=None, check_same_thread=False)


def _has_tables(db: Sqlite) -> bool:
    return bool(db.rows("SELECT 1 FROM sqlite_master"))


def _claim(path: Path) -> Sqlite:
    """A lock on a file beside the database, which the system frees however the process ends."""
    claim = _connect(Path(f"{path}-lock"), 0)
    try:
        claim.executescript("PRAGMA journal_mode = OFF; BEGIN EXCLUSIVE;")
    except sqlite3.Error as error:
        claim.close()
        if error.sqlite_errorcode != sqlite3.SQLITE_BUSY:
            raise
        raise StorageError(
            "another decision service is using it; stop or close that one, or use PostgreSQL"
        ) from None
    return claim
