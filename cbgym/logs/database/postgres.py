"""A connection to PostgreSQL. The service's tables are in the schema `cbgym`."""

import contextlib
import re
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

from cbgym.base.extras import missing_extra
from cbgym.logs.database.connection import ServerError

try:
    import psycopg
    from psycopg.conninfo import conninfo_to_dict
except ModuleNotFoundError as error:
    raise missing_extra("PostgreSQL", "postgres") from error

# Without these, a network that drops packets holds a call for many minutes.
_TIMEOUTS = {
    "connect_timeout": 5,
    "keepalives_idle": 5,
    "keepalives_interval": 2,
    "tcp_user_timeout": 10_000,
}
_PLAIN_URL = re.compile(r"postgres(ql)?://([^@/]*@)?[^@?=]*(\?[^@]*)?")


class Postgres:
    """See `Connection`. Every error is a `ServerError`, which holds no password."""

    def __init__(self, url: str) -> None:
        self._options: dict[str, Any] = {"application_name": "cbgym", **_TIMEOUTS, **_parse(url)}
        self.connect()

    def connect(self) -> None:
        with _errors():
            self._link = psycopg.connect(autocommit=True, **self._options)
            self._cursor = self._link.cursor()
        self.rows("SET search_path = cbgym")

    @property
    def is_lost(self) -> bool:
        return self._link.closed

    def rows(self, sql: str, *values: Any) -> list[Any]:
        """Without values, `sql` may be several statements. The rows are those of the last."""
        with _errors():
            cursor = self._cursor.execute(sql.replace("?", "%s"), values or None)
            while cursor.nextset():
                pass
            return cursor.fetchall() if cursor.pgresult and cursor.pgresult.nfields else []

    def stream(self, sql: str) -> Iterable[Any]:
        with _errors():
            yield from self._link.cursor().stream(sql)

    def for_each(self, sql: str, rows: Sequence[Sequence[Any]]) -> None:
        if rows:
            with _errors():
                self._cursor.executemany(sql.replace("?", "%s"), rows)

    def insert(self, table: str, rows: Sequence[Sequence[Any]]) -> None:
        if rows:
            with _errors(), self._cursor.copy(f"COPY {table} FROM STDIN") as copy:
                for row in rows:
                    copy.write_row(row)

    def wait_for_notification(self, seconds: float) -> None:
        """Take all notifications that have come or, if there are none, wait for one."""
        with _errors():
            if not list(self._link.notifies(timeout=0)) and seconds:
                list(self._link.notifies(timeout=seconds, stop_after=1))

    def close(self) -> None:
        self._link.close()


def _parse(url: str) -> dict[str, Any]:
    """The URL's settings. The driver's error is hidden, since it may quote the password."""
    with contextlib.suppress(psycopg.Error, UnicodeError):
        if _PLAIN_URL.fullmatch(url):
            return conninfo_to_dict(url)
    raise ServerError(
        "the URL must look like postgresql://user:password@host:5432/database; "
        "in a user or a password, write @ as %40, / as %2F and % as %25"
    )


@contextlib.contextmanager
def _errors() -> Iterator[None]:
    try:
        yield
    except psycopg.Error as error:  # later lines may quote a row, and so a user's data
        raise ServerError(str(error).partition("\n")[0]) from None
