"""The SQL dialects, and all that differs between them."""

from __future__ import annotations

from dataclasses import dataclass, replace


@dataclass(frozen=True)
class Dialect:
    """How one database writes what is not standard. In a template, `{0}` is a column."""

    title: str
    infinity: str
    bytewise: str  # The collation that compares text exactly, whatever the column's own is.
    lowered: str  # Text in lower case, where only ASCII letters can become ASCII letters.
    fraction: str  # The value of a floating-point or DECIMAL column, and NULL for any other type.
    uniform: str  # A random number from 0 to 1.
    flag: str = "CAST({0} AS DOUBLE PRECISION)"  # A number that may be stored as a truth value.
    no_number: str | None = None  # A test for text that a cast would misread instead of refusing.
    name_bytes: int | None = None  # Longer names are cut.


# A cast by way of text gives the REAL 0.1 as 0.1, and not as 0.10000000149.
_AS_WRITTEN = "CAST(CAST({0} AS TEXT) AS DOUBLE PRECISION)"

SQLITE = Dialect(
    title="SQLite",
    infinity="9e999",
    bytewise='"binary"',
    lowered="lower({0})",
    fraction="CASE WHEN typeof({0}) = 'real' THEN {0} END",
    uniform="abs(random() / 9223372036854775808e0)",
    no_number="typeof({0}) = 'text' AND CAST({0} AS DOUBLE PRECISION) <> {0}",
)
DUCKDB = Dialect(
    title="DuckDB",
    infinity="9e999",
    bytewise='"binary"',
    lowered="lower(replace({0}, 'İ', 'ı'))",  # It would lower İ to i.
    fraction=(
        "CASE WHEN typeof({0}) IN ('real', 'DOUBLE') THEN CAST({0} AS DOUBLE PRECISION) "
        f"WHEN typeof({{0}}) = 'FLOAT' OR typeof({{0}}) LIKE 'DECIMAL(%)' THEN {_AS_WRITTEN} END"
    ),
    uniform="random()",
)
POSTGRESQL = Dialect(
    title="PostgreSQL",
    infinity="CAST('Infinity' AS DOUBLE PRECISION)",
    bytewise='"C"',
    lowered="lower({0})",
    # The CASE around the column turns a domain into its base type.
    fraction=(
        "CASE WHEN pg_typeof(CASE WHEN 1 = 1 THEN {0} END) "
        f"IN ('real', 'double precision', 'numeric') THEN {_AS_WRITTEN} END"
    ),
    uniform="random()",
    flag=f"CASE CAST({{0}} AS TEXT) WHEN 'true' THEN 1 WHEN 'false' THEN 0 ELSE {_AS_WRITTEN} END",
    name_bytes=63,
)
# The default: one statement that both run.
SQLITE_AND_DUCKDB = replace(
    DUCKDB,
    title="SQLite and DuckDB",
    uniform=f"CASE WHEN typeof(random()) = 'integer' THEN {SQLITE.uniform} ELSE random() END",
    no_number=SQLITE.no_number,
)

DIALECTS = {"sqlite": SQLITE, "duckdb": DUCKDB, "postgresql": POSTGRESQL}
