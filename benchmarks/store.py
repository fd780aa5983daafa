"""The time of `decide` with a history store, and the requests a second of `serve --store`.

    python benchmarks/store.py FOLDER [--cases million ten-million busy serve] [--postgresql URL]

Each case can be run alone. Payments are generated over 30 days, with 50 for each customer and 100
for each terminal. The filled SQLite stores stay in FOLDER for the next run, and take
1.5 GB. On PostgreSQL it works in a schema of its own, which it drops.
"""

import argparse
import asyncio
import json
import os
import re
import secrets
import sqlite3
import subprocess
import sys
import time
import warnings
from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl
from serving import CLIENTS, client, processor_seconds

from steelyard import RareEventClassifier
from steelyard.features import HistoryStore

DAY, MILLION, TURNS = 86_400_000, 1_000_000, 5
START = np.datetime64("2025-01-01", "ms")


def payments(n_rows: int, days: float = 30, n_events: int = 0, busy: float = 0) -> pl.DataFrame:
    """Payments among the entities of `n_events`, of which terminal 0 takes a share `busy`."""
    rng, n_events = np.random.default_rng(n_rows), n_events or n_rows
    terminals = rng.integers(1, n_events // 100, size=n_rows) * (rng.random(n_rows) >= busy)
    amounts = rng.lognormal(3, 1, n_rows).round(2)
    risk = np.where(terminals % 50 == 1, 0.3, 0.002) + 0.2 * (amounts > 200)
    return pl.DataFrame(
        {
            "time": START + np.sort(rng.integers(int(days * DAY), size=n_rows)).astype("m8[ms]"),
            "customer": rng.integers(n_events // 50, size=n_rows),
            "terminal": terminals,
            "amount": amounts,
            "label": (rng.random(n_rows) < risk).astype(np.int8),
        }
    )


def new_rows(n_rows: int, **cells: Any) -> list[dict[str, Any]]:
    """The next payments as JSON, with ids that no earlier run has used."""
    table = payments(n_rows, 0.01, MILLION).drop("label")
    rows = json.loads(table.with_columns(pl.col("time") + pl.duration(days=30)).write_json())
    return [row | cells | {"id": secrets.token_hex(8)} for row in rows]


def model_in(folder: Path) -> RareEventClassifier:
    """Its longest window is 30 days and its delay 7, so every stored event is within its reach."""
    table = payments(30_000, 90)
    settings: dict[str, Any] = {"entities": ["customer", "terminal"], "label_delay": "7d"}
    model = RareEventClassifier(
        model="lightgbm", treatment="none", n_jobs=1, random_state=0, **settings
    )
    model.fit(table.drop("label"), table["label"], time="time").save(folder / "store.steelyard")
    return model


def fill(location: str | Path, model: RareEventClassifier, table: pl.DataFrame) -> None:
    start = time.process_time()
    with HistoryStore(location, model, id="id") as store:
        n_events = store.add(table.with_row_index("id"), table["label"])
    print(f"Loaded {n_events:,} events in {time.process_time() - start:.0f} s of processor time.")


def sqlite_store(folder: Path, model: RareEventClassifier, name: str) -> Path:
    if (path := folder / f"{name}.db").exists():
        return path
    (unfinished := path.with_suffix(".part")).unlink(missing_ok=True)
    if name == "ten-million":
        multiply(sqlite_store(folder, model, "million"), unfinished)
    else:
        fill(unfinished, model, payments(MILLION, busy=0.1 * (name == "busy")))
    return unfinished.rename(path)


def multiply(source: Path, target: Path) -> None:
    """Follow each event with nine copies that have other entities."""
    with closing(sqlite3.connect(target, isolation_level=None)) as new:
        new.executescript("PRAGMA journal_mode = OFF; PRAGMA cache_size = -500000")
        new.execute("ATTACH ? AS old", [str(source)])
        query = "SELECT type, sql FROM old.sqlite_master WHERE name LIKE 'steelyard%'"
        parts = new.execute(query).fetchall()
        new.executescript(";".join(sql for kind, sql in parts if kind == "table"))
        new.executescript("""
            INSERT INTO main.steelyard_store SELECT * FROM old.steelyard_store;
            INSERT INTO main.steelyard_events (id, time, label, entity_0, entity_1, amount_0)
            SELECT printf('%08d', 10 * arrival + value), time, label, entity_0 + value,
                entity_1 + value, amount_0
            FROM old.steelyard_events CROSS JOIN json_each('[0, 1, 2, 3, 4, 5, 6, 7, 8, 9]')
            WHERE answer IS NULL;
            DETACH old""")
        new.executescript(";".join(sql for kind, sql in parts if kind == "index"))


@contextmanager
def postgresql_store(url: str, model: RareEventClassifier) -> Iterator[str]:
    import psycopg

    schema = f"benchmark_{os.getpid()}"
    with psycopg.connect(url, autocommit=True) as connection:
        print(f"PostgreSQL has fsync {connection.execute('SHOW fsync').fetchall()[0][0]}.")
        connection.execute(f"CREATE SCHEMA {schema}")
        try:
            location = f"{url}{'&' if '?' in url else '?'}options=-csearch_path%3D{schema}"
            fill(location, model, payments(MILLION))
            yield location
        finally:
            connection.execute(f"DROP SCHEMA {schema} CASCADE")


def milliseconds(call: Callable[[Any], object], rows: list[Any]) -> list[tuple[float, float]]:
    """The processor time and the wall time of each call."""
    found = []
    for row in rows:
        processor, wall = time.process_time(), time.perf_counter()
        call(row)
        found.append(
            (1000 * (time.process_time() - processor), 1000 * (time.perf_counter() - wall))
        )
    return found


def time_decide(
    folder: Path, model: RareEventClassifier, cases: list[str], postgresql: str | None
) -> None:
    """Time the cases by turns, so that a change in the machine's load falls on all alike."""
    table = payments(MILLION)
    past, rows = (table.drop("label"), table["label"]), iter(new_rows(2000))
    calls = {"A million events as `history`": (lambda row: model.decide(row, past), 2)}
    with ExitStack() as stack:

        def deciding(location: str | Path, **cells: Any) -> Callable[[Any], object]:
            store = stack.enter_context(HistoryStore(location, model, id="id"))
            return lambda row: model.decide(row | cells, history=store)

        calls["SQLite, a million"] = deciding(sqlite_store(folder, model, "million")), 60
        if "ten-million" in cases:
            calls["SQLite, ten million"] = deciding(sqlite_store(folder, model, "ten-million")), 60
        if "busy" in cases:
            path = sqlite_store(folder, model, "busy")
            calls["SQLite, a terminal with a tenth of a million"] = deciding(path, terminal=0), 10

            def after_a_label(row: Any) -> None:
                model.decide(row | {"terminal": 0}, history=labelled)
                labelled.label({row["id"]: 1})

            labelled = stack.enter_context(HistoryStore(path, model, id="id"))
            calls["The same, and a label after each row"] = after_a_label, 10
        if postgresql:
            calls["PostgreSQL, a million"] = deciding(postgresql), 60
        times: dict[str, list[tuple[float, float]]] = {name: [] for name in calls}
        for turn in range(TURNS + 1):
            for name, (call, n_rows) in calls.items():
                found = milliseconds(call, [next(rows) for _ in range(n_rows)])
                times[name] += found if turn else []
    medians = {name: np.median(own, axis=0) for name, own in times.items()}
    print(
        "\n| `decide` | Processor ms | Times faster | Wall ms | Times faster |\n" + "|---" * 5 + "|"
    )
    for name, own in medians.items():
        gain = next(iter(medians.values())) / own
        print(f"| {name} | {own[0]:.2f} | {gain[0]:.1f} | {own[1]:.2f} | {gain[1]:.1f} |")


async def clients(ports: list[int], n_clients: int, n_requests: int) -> list[float]:
    bodies = [json.dumps({"rows": [row]}).encode() for row in new_rows(n_requests)]
    each = (client(ports[n % len(ports)], bodies[n::n_clients]) for n in range(n_clients))
    return [wait for waits in await asyncio.gather(*each) for wait in waits]


def time_servers(name: str, folder: Path, location: str, n_servers: int, n_requests: int) -> None:
    command = [sys.executable, "-m", "steelyard", "serve", str(folder / "store.steelyard")]
    command += ["--port", "0", "--store", location, "--id", "id"]
    with ExitStack() as stack:
        ports, pids = [], []
        for _ in range(n_servers):
            server = stack.enter_context(
                subprocess.Popen(command, stdout=subprocess.PIPE, text=True)
            )
            stack.callback(server.terminate)
            ports.append(int(re.findall(r"127\.0\.0\.1:(\d+)", server.stdout.readline())[0]))
            pids.append(server.pid)
        asyncio.run(clients(ports, CLIENTS, 100))
        for n_clients in (1, CLIENTS)[n_servers - 1 :]:
            start, before = time.perf_counter(), sum(map(processor_seconds, pids))
            waits = asyncio.run(clients(ports, n_clients, n_requests))
            rate = n_requests / (time.perf_counter() - start)
            used = (sum(map(processor_seconds, pids)) - before) / n_requests * 1000
            middle, tail = np.percentile(waits, [50, 99]) * 1000
            print(
                f"| {name} | {n_clients} | {rate:,.0f} | {middle:.1f} | {tail:.1f} | {used:.2f} |"
            )


def main() -> None:
    cases = ["million", "ten-million", "busy", "serve"]
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--cases", nargs="+", choices=cases, default=cases)
    parser.add_argument("--postgresql", metavar="URL")
    parser.add_argument("--requests", type=int, default=1500)
    arguments = parser.parse_args()
    folder, n_requests = arguments.folder, arguments.requests
    folder.mkdir(exist_ok=True)
    warnings.simplefilter("ignore")
    model = model_in(folder)
    with ExitStack() as stack:
        url = arguments.postgresql and stack.enter_context(
            postgresql_store(arguments.postgresql, model)
        )
        if arguments.cases != ["serve"]:
            time_decide(folder, model, arguments.cases, url)
        if "serve" in arguments.cases:
            path = sqlite_store(folder, model, "million")
            print("\n| Store | Clients | Requests a second | Median ms | 99th | Processor ms |")
            print("|---" * 6 + "|")
            time_servers("SQLite", folder, str(path), 1, n_requests)
            if url:
                time_servers("PostgreSQL", folder, url, 1, n_requests)
                time_servers("PostgreSQL, two servers", folder, url, 2, n_requests)
    print(f"\nThe load average is {os.getloadavg()[0]:.1f}, on {os.cpu_count()} cores.")


if __name__ == "__main__":
    main()
