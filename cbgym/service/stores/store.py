"""What both stores do: transactions that run one at a time, and are on disk when they end."""

import contextlib
import threading
from abc import ABC, abstractmethod
from collections.abc import Iterator

from cbgym.logs.database.connection import DATABASE_ERRORS, Connection
from cbgym.logs.database.schema import Facts
from cbgym.service.errors import StorageError

_SET_FACT = (
    "INSERT INTO facts VALUES (?, ?) ON CONFLICT (name) DO UPDATE SET value = excluded.value"
)
_PROBE = 1 << 16  # bytes: more than an ordinary commit writes


class Store(ABC):
    """A database that this process writes to.

    Attributes:
        name: The location, with no password.
        is_learner: Whether this process is the one that learns.
        facts: The table `facts`, as of the latest transaction. Change it inside one.
        last: The number of the latest decision, kept in the same way.
        failure: Why the database cannot be written, until a call or `probe` shows that it can.
        rollbacks: How many transactions have failed. Caches are cleared when this changes.
    """

    db: Connection
    is_learner: bool

    def __init__(self, name: str) -> None:
        self.name, self.lock = name, threading.RLock()
        self.facts, self.last = Facts(), 0
        self.failure: str | None = None
        self.rollbacks, self.closed = 0, False

    @contextlib.contextmanager
    def locked(self) -> Iterator[Connection]:
        """The connection, for this thread alone."""
        with self.lock:
            self._check_open()
            try:
                yield self.db
            except DATABASE_ERRORS as error:
                raise self._failed(error) from None

    @contextlib.contextmanager
    def writing(self) -> Iterator[Connection]:
        """A transaction, during which no other thread or process writes."""
        with self.lock:
            self._check_open()
            before, last = self.facts.copy(), self.last
            try:
                if self._begin():
                    before, last = self.facts.copy(), self.last
                yield self.db
                if self.facts != before:
                    self.db.for_each(_SET_FACT, sorted(self.facts.items() - before.items()))
                self.db.rows("COMMIT")
            except BaseException as error:
                self.facts, self.last = Facts(before), last
                self.rollbacks += 1
                self._roll_back()
                if isinstance(error, DATABASE_ERRORS):
                    raise self._failed(error) from None
                raise

    def probe(self) -> None:
        """Find out by a real write whether the database can be written."""
        with self.lock:
            with self.writing() as db:
                db.rows("DELETE FROM menus WHERE menu = 0")
                db.insert("menus", [(0, 0, bytes(_PROBE))])
            with self.writing() as db:
                db.rows("DELETE FROM menus WHERE menu = 0")
            self.failure = None

    def close(self) -> None:
        with self.lock:
            self.closed = True
            self._close()

    @abstractmethod
    def time(self) -> float:
        """The time in a transaction, by a clock that all servers share."""

    @abstractmethod
    def notify(self) -> None:
        """When this transaction commits, wake the other servers."""

    @abstractmethod
    def elect(self) -> None:
        """Become the learner, if there is none. After this, call `wait_turn` often to stay so."""

    @abstractmethod
    def wait_turn(self, stop: threading.Event) -> None:
        """Wait until the background thread's next turn, and do the store's own upkeep."""

    @abstractmethod
    def scrub(self) -> None:
        """Rewrite the files, so that deleted rows are gone from their bytes."""

    @abstractmethod
    def _begin(self) -> bool:
        """Start a transaction. Returns whether it had to read `facts` and `last` again."""

    @abstractmethod
    def _roll_back(self) -> None: ...

    @abstractmethod
    def _close(self) -> None: ...

    def _check_open(self) -> None:
        if self.closed:
            raise StorageError(f"the service on {self.name} is closed")

    def _failed(self, error: Exception) -> StorageError:
        self.failure = str(error)
        return StorageError(f"cannot use the database: {error}")
