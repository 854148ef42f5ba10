"""Reading a database as it is at one moment, while a service goes on writing."""

import contextlib
import shutil
import sqlite3
import tempfile
from collections.abc import Iterator
from pathlib import Path, PurePath
from urllib.parse import quote

from cbgym.logs.database.connection import DATABASE_ERRORS, Connection, Sqlite
from cbgym.logs.database.format1 import show_as_format_2
from cbgym.logs.database.location import Location, locate
from cbgym.logs.database.schema import APPLICATION, Facts, check_version
from cbgym.logs.errors import LogError

NOT_OURS = "it is not a database of cbgym's decision service"


@contextlib.contextmanager
def snapshot(location: Location) -> Iterator[Connection]:
    """The database as it is now, read-only and in the current format. Errors are `LogError`s."""
    where = locate(location)
    try:
        with _of_file(where.resolve()) if isinstance(where, Path) else _of_server(where) as db:
            yield db
    except DATABASE_ERRORS as error:
        raise LogError(str(error)) from None


def address(path: PurePath, options: str) -> str:
    """SQLite's URI for a file. Unlike `Path.as_uri`, it keeps a network path's host in the path."""
    posix = path.as_posix()
    return f"file://{'' if posix[0] == '/' else '/'}{quote(posix, '/:')}?{options}"


def check_file(db: Sqlite, path: Path) -> int:
    """Refuse a file that is not a complete database of the service, and return its format."""
    if db.rows("PRAGMA application_id") != [(APPLICATION,)]:
        raise LogError(NOT_OURS)
    check_version(version := db.rows("PRAGMA user_version")[0][0])
    # The service keeps this fact true in the main file, and false in its write-ahead log.
    wal = Path(f"{path}-wal")
    if Facts.read(db)["needs_wal"] and not (wal.exists() and wal.stat().st_size):
        raise LogError(
            f"its latest decisions are in {wal.name}, which is missing. It was copied while its "
            "service ran, or after a crash: copy both files, or use `cbgym backup`"
        )
    return int(version)


@contextlib.contextmanager
def _of_file(path: Path) -> Iterator[Connection]:
    if not path.is_file():
        raise LogError("there is no such file")
    with contextlib.ExitStack() as stack:

        def connect(file: Path, options: str) -> Sqlite:
            db = Sqlite(address(file, options), uri=True, isolation_level=None)
            stack.callback(db.close)
            db.rows("PRAGMA schema_version")
            return db

        try:
            db = connect(path, "mode=ro")
        except sqlite3.OperationalError as error:
            if error.sqlite_errorcode & 0xFF == sqlite3.SQLITE_BUSY:
                raise
            # SQLite cannot make its shared-memory file here, so no service has the database open.
            if Path(f"{path}-wal").exists():
                copy = Path(stack.enter_context(tempfile.TemporaryDirectory()), path.name)
                for suffix in ("", "-wal"):
                    shutil.copyfile(f"{path}{suffix}", f"{copy}{suffix}")
                db = connect(copy, "mode=ro")
            else:
                db = connect(path, "immutable=1")
        if check_file(db, path) == 1:
            show_as_format_2(db)
        db.execute("BEGIN")
        yield db


@contextlib.contextmanager
def _of_server(url: str) -> Iterator[Connection]:
    from cbgym.logs.database.postgres import Postgres

    with contextlib.closing(Postgres(url)) as db:
        if db.rows("SELECT to_regclass('cbgym.facts')") == [(None,)]:
            raise LogError(NOT_OURS)
        # Erasure rewrites these tables, and a snapshot from before that would find them empty.
        db.rows(
            "BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY;"
            "LOCK decisions, menus, strays, checkpoints IN ACCESS SHARE MODE"
        )
        check_version(Facts.read(db)["format"])
        yield db
