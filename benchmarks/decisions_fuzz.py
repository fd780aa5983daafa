"""Loads seeded, damaged copies of a model file. Each must be refused, or score validly.

python benchmarks/decisions_fuzz.py [--runs N]
"""

from __future__ import annotations

import argparse
import resource
import sys
import tempfile
from collections import Counter
from pathlib import Path
from time import process_time

sys.path.insert(0, str(Path(__file__).resolve().parents[1]))

from tests.model.damage import FUZZED, damaged, outcome


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=3000)
    runs, outcomes, slowest = parser.parse_args().runs, Counter[str](), 0.0
    for stored, rows in FUZZED:  # Loads the compiled loops.
        outcome(stored, rows)
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "damaged.steelyard")
        for seed in range(runs):
            stored, rows = FUZZED[seed % len(FUZZED)]
            path.write_bytes(damaged(stored, seed))
            start = process_time()
            try:
                outcomes[outcome(path, rows)] += 1
            except Exception as failure:
                outcomes["failed"] += 1
                print(f"Seed {seed}: {failure!r}")
            slowest = max(slowest, process_time() - start)
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024
    print(f"{dict(outcomes)}; the slowest took {slowest:.2f} s; peak memory {peak:.0f} MiB.")
    sys.exit(bool(outcomes["failed"]))


if __name__ == "__main__":
    main()
