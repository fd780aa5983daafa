"""A store's database on PostgreSQL. No message holds its URL or its password."""

from __future__ import annotations

import os
from collections.abc import Sequence
from contextlib import suppress
from typing import Any, ClassVar
from urllib.parse import quote

from steelyard._model.store.database import PATIENCE, Database, Row
from steelyard.exceptions import InvalidParameterError

SCHEMES = ("postgresql://", "postgres://")
_LOCK_SPACE = 0x5374_6565  # Keeps our advisory locks apart from other programs'.
_MANY_ROWS = 20
# Without these, a host that vanishes would hold a request for minutes or hours.
_TIMEOUTS = {"connect_timeout": "5", "keepalives_idle": "5", "keepalives_interval": "2"}
_TIMEOUTS |= {"keepalives_count": "3", "tcp_user_timeout": str(1000 * PATIENCE)}
# Local settings also hold behind a pooler. Each statement must see what was committed while the
# locks were awaited, and a plan that was made for an empty table must not scan a full one.
_BEGIN = (
    f"BEGIN ISOLATION LEVEL READ COMMITTED; SET LOCAL lock_timeout = '{PATIENCE}s'; "
    "SET LOCAL idle_in_transaction_session_timeout = '60s'; SET LOCAL synchronous_commit = on; "
    "SET LOCAL enable_seqscan = off; SET LOCAL jit = off; SET LOCAL extra_float_digits = 3"
)


class PostgreSQL(Database):
    types: ClassVar = {
        "serial": "BIGINT GENERATED ALWAYS AS IDENTITY PRIMARY KEY",
        "bytes": "BYTEA",
    }
    has_table = "SELECT 1 FROM pg_class WHERE relname = ? AND pg_table_is_visible(oid)"

    def __init__(self, url: str) -> None:
        super().__init__()
        try:
            import psycopg
        except ImportError:
            raise InvalidParameterError(
                "A store on PostgreSQL needs psycopg.",
                code="missing_extra",
                remedy='Install the `postgres` extra: pip install "psycopg[binary]"',
            ) from None
        self._driver, self.errors = psycopg, (psycopg.Error, OSError)
        settings = None
        # libpq would take the rest of such a password for the host, and name it in its errors.
        if url.count("@") <= 1 and "@" not in url.partition("://")[2].partition("/")[2]:
            with suppress(psycopg.Error, ValueError):
                settings = psycopg.conninfo.conninfo_to_dict(url)
        if settings is None:
            raise InvalidParameterError(
                "The store's URL is not like postgresql://user@host:5432/database.",
                code="bad_store",
                remedy="Write any @, / or % within a name as %40, %2F or %25, and keep the "
                "password in PGPASSWORD or ~/.pgpass.",
            )
        self._settings: dict[str, Any] = _TIMEOUTS | settings

    def connect(self) -> Any:
        return self._driver.connect(**self._settings, autocommit=True)

    def begin(self, connection: Any, locks: list[int]) -> None:
        waits = "".join(f", pg_advisory_xact_lock({_LOCK_SPACE}, {lock:d})" for lock in locks)
        connection.execute(f"{_BEGIN}; SELECT 1{waits}", prepare=False)

    def is_lost(self, connection: Any) -> bool:
        return connection.broken

    def after_loading(self, table: str) -> None:
        with self.transaction() as transaction:
            transaction.run(f"ANALYZE {table}")

    def after_erasing(self) -> None:
        """Leave the erased rows to the database's own vacuum."""

    def cause_of(self, error: Exception) -> str:
        cause = str(error).partition("\n")[0].rstrip(".")  # Later lines may quote a row.
        secrets = [self._settings.get(name) for name in ("password", "sslpassword")]
        for secret in filter(None, [*secrets, os.environ.get("PGPASSWORD")]):
            cause = cause.replace(secret, "***").replace(quote(secret, safe=""), "***")
        return cause

    def spelled(self, statement: str) -> str:
        return statement.replace("?", "%s")

    def insert(self, connection: Any, target: str, rows: Sequence[Row]) -> None:
        if len(rows) < _MANY_ROWS:
            super().insert(connection, target, rows)
            return
        with connection.cursor().copy(f"COPY {target} FROM STDIN") as copy:
            for row in rows:
                copy.write_row(row)
