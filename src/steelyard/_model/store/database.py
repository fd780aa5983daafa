"""Transactions on a store's database. All that differs between the two kinds is in a subclass."""

from __future__ import annotations

import os
import sqlite3
import threading
from abc import ABC, abstractmethod
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any, ClassVar

from steelyard.exceptions import StoreUnavailableError

PATIENCE = 10  # The seconds that a transaction waits for others.
Row = tuple[Any, ...]


class Database(ABC):
    """A pool of connections. One that fails is dropped, so the next transaction starts afresh."""

    types: ClassVar[dict[str, str]]  # The SQL for a `serial` key and for `bytes`.
    has_table: ClassVar[str]
    errors: tuple[type[Exception], ...]

    def __init__(self) -> None:
        self._idle = defaultdict[int, list[Any]](list)  # By process, since a fork cannot share one.

    @contextmanager
    def transaction(self, locks: Iterable[int] = ()) -> Iterator[Transaction]:
        """Run a block whole or not at all, and durably, after any other with one of its `locks`."""
        idle = self._idle[os.getpid()]
        try:
            connection = self._begun(idle, sorted(set(locks)))
            try:
                yield Transaction(self, connection)
                connection.execute("COMMIT")
            except self.errors:
                connection.close()
                raise
            except BaseException:
                try:
                    connection.execute("ROLLBACK")
                    idle.append(connection)
                except self.errors:
                    connection.close()
                raise
            idle.append(connection)
        except self.errors as error:
            cause = self.cause_of(error)
        else:
            return
        raise unavailable(cause)  # Outside the handler, so that it keeps no driver's message.

    def _begun(self, idle: list[Any], locks: list[int]) -> Any:
        while True:
            try:
                connection, is_new = idle.pop(), False
            except IndexError:
                connection, is_new = self.connect(), True
            try:
                self.begin(connection, locks)
            except self.errors:
                is_stale = not is_new and self.is_lost(connection)
                connection.close()
                if not is_stale:
                    raise
            else:
                return connection

    def close(self) -> None:
        idle = self._idle[os.getpid()]
        while idle:
            idle.pop().close()

    @abstractmethod
    def connect(self) -> Any: ...

    @abstractmethod
    def begin(self, connection: Any, locks: list[int]) -> None: ...

    @abstractmethod
    def is_lost(self, connection: Any) -> bool:
        """Say whether a connection broke while it was idle, so that a new one may work."""

    @abstractmethod
    def after_loading(self, table: str) -> None: ...

    @abstractmethod
    def after_erasing(self) -> None: ...

    def cause_of(self, error: Exception) -> str:
        return str(getattr(error, "strerror", None) or error)

    def spelled(self, statement: str) -> str:
        """Return a statement, written with `?` for its values, as the driver takes it."""
        return statement

    def insert(self, connection: Any, target: str, rows: Sequence[Row]) -> None:
        statement = self.spelled(f"INSERT INTO {target} VALUES ({marks(rows[0])})")
        if len(rows) == 1:
            connection.execute(statement, rows[0])
        else:
            connection.cursor().executemany(statement, rows)


@dataclass(frozen=True)
class Transaction:
    database: Database
    connection: Any

    def run(self, statement: str, values: Sequence[Any] = ()) -> Any:
        """Run a statement, and return its cursor."""
        return self.connection.execute(self.database.spelled(statement), values)

    def rows(self, statement: str, values: Sequence[Any] = ()) -> list[Row]:
        return self.run(statement, values).fetchall()

    def insert(self, target: str, rows: Sequence[Row]) -> None:
        if rows:
            self.database.insert(self.connection, target, rows)


class SQLite(Database):
    """A file with a write-ahead log. It has one writer at a time, so it has only one lock."""

    types: ClassVar = {"serial": "INTEGER PRIMARY KEY AUTOINCREMENT", "bytes": "BLOB"}
    has_table = "SELECT 1 FROM sqlite_master WHERE name = ?"
    errors = (sqlite3.DatabaseError, OSError)

    def __init__(self, path: str) -> None:
        super().__init__()
        self._path, self._turn = Path(path).absolute(), threading.Lock()
        self._inode: int | None = None
        try:
            # Closing a file that this process has open would release SQLite's locks on it.
            with suppress(FileExistsError):
                self._path.touch(0o600, exist_ok=False)
        except OSError as error:
            raise unavailable(self.cause_of(error)) from None

    @contextmanager
    def transaction(self, locks: Iterable[int] = ()) -> Iterator[Transaction]:
        with self._in_turn(), super().transaction(locks) as transaction:
            yield transaction

    @contextmanager
    def _in_turn(self) -> Iterator[None]:
        """Queue this process's threads, which SQLite would have sleep and try again."""
        if not self._turn.acquire(timeout=PATIENCE):
            raise unavailable("it is busy")
        try:
            yield
        finally:
            self._turn.release()

    def connect(self) -> sqlite3.Connection:
        self._inode = self._path.stat().st_ino
        connection = sqlite3.connect(
            f"{self._path.as_uri()}?mode=rw",
            PATIENCE,
            isolation_level=None,
            check_same_thread=False,
            uri=True,
        )
        try:
            connection.executescript(
                "PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL; PRAGMA fullfsync = ON; "
                "PRAGMA secure_delete = ON; PRAGMA cache_size = -65536"
            )
        except sqlite3.Error:
            connection.close()
            raise
        return connection

    def begin(self, connection: Any, locks: list[int]) -> None:
        if self.is_lost(connection):  # SQLite would go on writing to a file that has no name.
            raise FileNotFoundError("its file has gone")
        connection.execute("BEGIN IMMEDIATE" if locks else "BEGIN")

    def is_lost(self, connection: Any) -> bool:
        try:
            return self._path.stat().st_ino != self._inode
        except OSError:
            return True

    def after_loading(self, table: str) -> None:
        self._empty_the_log()  # It has grown as large as a batch.

    def after_erasing(self) -> None:
        self._empty_the_log()  # It still holds the erased rows.

    def _empty_the_log(self) -> None:
        with self._in_turn(), suppress(sqlite3.Error):
            for connection in self._idle[os.getpid()][:1]:
                connection.execute("PRAGMA wal_checkpoint(TRUNCATE)").fetchall()

    def cause_of(self, error: Exception) -> str:
        return f"{super().cause_of(error)} ({self._path.name})"


def marks(values: Sequence[Any]) -> str:
    return ", ".join("?" * len(values))


def unavailable(cause: str) -> StoreUnavailableError:
    return StoreUnavailableError(
        f"The history store cannot be used: {cause}.",
        code="store_unavailable",
        remedy="Once that is mended, try again.",
    )
