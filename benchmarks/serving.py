"""The time of `decide` beside LightGBM's own, and the requests a second of `steelyard serve`.

    python benchmarks/serving.py ../shared/data/bench/adult.parquet FOLDER

The last column is the target. The models stay in FOLDER for the next run.
"""

import argparse
import asyncio
import json
import re
import subprocess
import sys
import time
import warnings
from collections.abc import Callable
from pathlib import Path
from statistics import median
from typing import Any

import lightgbm
import numpy as np
import polars as pl

from steelyard import RareEventClassifier, load

MODELS = {"lightgbm": {"model": "lightgbm", "treatment": "none"}, "blend": {}}
CLIENTS, TURNS = 16, 7


def microseconds(call: Callable[[Any], object], rows: list[Any]) -> float:
    """Processor time for each row. The rows differ, so no branch is learned by heart."""
    start = time.process_time()
    for row in rows:
        call(row)
    return (time.process_time() - start) / len(rows) * 1e6


def peers(model: RareEventClassifier, X: pl.DataFrame, y: pl.Series) -> tuple[dict[str, Any], Any]:
    """LightGBM at its defaults, and with our model's number of trees and of leaves."""
    fitted = model._model
    encoded = np.ascontiguousarray(fitted.encoder.encode(fitted.schema.read(X).table))
    trees = fitted.blend.members[0].part
    n_trees, leaves = len(trees.roots), (len(trees.left) // len(trees.roots) + 1) // 2
    settings = {"default": {}, "same size": {"n_estimators": n_trees, "num_leaves": leaves}}
    boosters = {
        name: lightgbm.LGBMClassifier(verbose=-1, n_jobs=1, **own).fit(encoded, y).booster_
        for name, own in settings.items()
    }
    return boosters, encoded


def time_decide(paths: dict[str, Path], X: pl.DataFrame, y: pl.Series) -> None:
    models = {name: load(path) for name, path in paths.items()}
    boosters, encoded = peers(models["lightgbm"], X, y)
    rows, singles = X.head(500).to_dicts(), list(encoded[:500, None])
    cases = {f"Booster.predict, {name}": (own.predict, singles) for name, own in boosters.items()}
    cases |= {f"decide, {name}": (model.decide, rows) for name, model in models.items()}
    turns = [[microseconds(*case) for case in cases.values()] for _ in range(TURNS)]
    times = [median(own) for own in zip(*turns, strict=True)]
    print("| Call | Microseconds | Over the default booster | Over that of the same size |")
    print("|---" * 4 + "|")
    for name, own in zip(cases, times, strict=True):
        print(f"| {name} | {own:.0f} | {own / times[0]:.1f} | {own / times[1]:.1f} |")


async def client(port: int, bodies: list[bytes]) -> list[float]:
    """Bare HTTP on one connection, since a client library would take more time than the server."""
    reader, writer = await asyncio.open_connection("127.0.0.1", port)
    waits = []
    for body in bodies:
        start = time.perf_counter()
        head = f"POST /score HTTP/1.1\r\nHost: localhost\r\nContent-Length: {len(body)}\r\n\r\n"
        writer.write(head.encode() + body)
        answer = await reader.readuntil(b"\r\n\r\n")
        assert answer.startswith(b"HTTP/1.1 200"), answer
        await reader.readexactly(int(re.findall(rb"content-length: (\d+)", answer)[0]))
        waits.append(time.perf_counter() - start)
    writer.close()
    return waits


async def clients(port: int, bodies: list[bytes]) -> list[float]:
    each = await asyncio.gather(*(client(port, bodies[n::CLIENTS]) for n in range(CLIENTS)))
    return [wait for waits in each for wait in waits]


def processor_seconds(pid: int) -> float:
    """Linux only."""
    return sum(map(int, Path(f"/proc/{pid}/stat").read_text().split()[13:15])) / 100


def time_server(paths: dict[str, Path], X: pl.DataFrame, n_requests: int) -> None:
    bodies = [json.dumps({"rows": [row]}).encode() for row in X.head(n_requests).to_dicts()]
    print("\n| Model | Requests a second | Median, ms | 99th percentile, ms | Processor ms each |")
    print("|---" * 5 + "|")
    for name, path in paths.items():
        command = [sys.executable, "-m", "steelyard", "serve", str(path), "--port", "0"]
        with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as server:
            try:
                port = int(re.findall(r"127\.0\.0\.1:(\d+)", server.stdout.readline())[0])
                asyncio.run(clients(port, bodies[:100]))
                start, before = time.perf_counter(), processor_seconds(server.pid)
                waits = asyncio.run(clients(port, bodies))
                rate = len(bodies) / (time.perf_counter() - start)
                used = (processor_seconds(server.pid) - before) / len(bodies) * 1000
            finally:
                server.terminate()
        middle, tail = np.percentile(waits, [50, 99]) * 1000
        print(f"| {name} | {rate:,.0f} | {middle:.1f} | {tail:.1f} | {used:.2f} |")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("table", type=Path)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--cases", nargs="+", default=["decide", "serve"])
    parser.add_argument("--requests", type=int, default=4000)
    arguments = parser.parse_args()
    arguments.folder.mkdir(exist_ok=True)
    table = pl.read_parquet(arguments.table)
    X, y = table[:, :-1], table[:, -1]
    warnings.simplefilter("ignore")
    paths = {name: arguments.folder / f"{name}.steelyard" for name in MODELS}
    for name, path in paths.items():
        if not path.exists():
            RareEventClassifier(random_state=0, **MODELS[name]).fit(X, y).save(path)
    if "decide" in arguments.cases:
        time_decide(paths, X, y)
    if "serve" in arguments.cases:
        time_server(paths, X, arguments.requests)


if __name__ == "__main__":
    main()
