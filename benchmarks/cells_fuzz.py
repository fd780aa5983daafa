"""Look for a cell that takes more than linear time to read.

    python benchmarks/cells_fuzz.py [SECONDS] [SEED]

Each cell is a few runs of repeated pieces. It is read at two lengths, by the file's reader, by a
fit's first look at a column, and by models with each kind of column. The run ends after SECONDS of
processor time, 60 by default, and fails if it found a cell.
"""

import random
import sys
import tempfile
import time
import warnings
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

import numpy as np
import polars as pl

from steelyard import RareEventClassifier
from steelyard.exceptions import SteelyardError
from steelyard.features import TableEncoder
from steelyard.io import read_table

Reader = Callable[[str], object]
Runs = list[tuple[str, bool]]  # Each piece, and whether it is repeated.

PIECES = [
    *"0019..,, -+e:/%$'\"(<=@aAZT_;|\t\r#是é", "0.", "1,", ",000", "a ", "aA", "A1", "a@", "a.",
    "1 ", "1-", "\u0301\u0316", "\u0f73", "\uff9e\u0301", "\xa0", "\ufdfa", "Total ", "''",
]  # fmt: skip
SHORT, GROWTH = 3000, 4
NOTICEABLE = 0.05  # Seconds. A quadratic reader takes longer than this over the longer cell.


def readers(folder: Path) -> dict[str, Reader]:
    rng, n = np.random.default_rng(0), 200
    y = (np.arange(n) % 5 == 0).astype(int)
    columns = {
        "number": [f"{x:.2f}" if x > 0 else "pending" for x in rng.normal(1, 1, n)],
        "category": rng.choice(["web", "app", "7", "007"], n).tolist(),
        "text": [f"the note of case {i} says that nothing much happened" for i in range(n)],
        "date": [f"{1 + i % 28}/03/2024" for i in range(n)],
        "time of day": [f"{i % 24}:30" for i in range(n)],
    }
    found = {}
    for kind, cells in columns.items():
        model = RareEventClassifier(model="logistic", treatment="none", n_jobs=1, random_state=0)
        model.fit(pl.DataFrame({"x": cells}), y)
        found[kind] = lambda cell, model=model: model.decide({"x": cell})

    def in_a_file(cell: str) -> None:
        cell = '"{}"'.format(cell.replace('"', '""'))
        rows = ["x,y,z", f"{cell},1,2", *["1,2,3"] * 4, f"{cell},,"]
        (folder / "t.csv").write_text("\n".join(rows), encoding="utf-8")
        read_table(folder / "t.csv")

    def in_a_fit(cell: str) -> None:
        TableEncoder().fit(pl.DataFrame({"x": [cell, cell + "1", "b", "2"] * 5}), y[:20])

    return found | {"file": in_a_file, "fit": in_a_fit}


def seconds(read: Reader, runs: Runs, length: int) -> float:
    cell = "".join(piece * (length // len(piece) if long else 1) for piece, long in runs)
    start = time.process_time()
    with suppress(SteelyardError):
        read(cell)
    return time.process_time() - start


def is_superlinear(read: Reader, runs: Runs) -> bool:
    long = seconds(read, runs, GROWTH * SHORT)
    return long > NOTICEABLE and long > 2 * GROWTH * seconds(read, runs, SHORT)


def main(allowed: int = 60, seed: int = 0) -> bool:
    warnings.simplefilter("ignore")
    rng, n_cells, n_slow = random.Random(seed), 0, 0
    with tempfile.TemporaryDirectory() as folder:
        each = readers(Path(folder))
        end = time.process_time() + allowed
        while time.process_time() < end:
            runs = [(rng.choice(PIECES), rng.random() < 0.6) for _ in range(rng.randint(1, 4))]
            n_cells += 1
            for name, read in each.items():
                # Twice, since a first call may import or compile something.
                if is_superlinear(read, runs) and is_superlinear(read, runs):
                    n_slow += 1
                    print(f"{name}: {runs!a}", flush=True)
    print(f"{n_cells} cells, {len(each)} readers: {n_slow} superlinear.")
    return n_slow > 0


if __name__ == "__main__":
    sys.exit(main(*map(int, sys.argv[1:])))
