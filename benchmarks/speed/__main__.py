"""Steelyard beside imbalanced-learn, by the wall clock on all cores, and then on one thread.

python benchmarks/speed --quick     a run of over a second is timed once: about ten minutes
python benchmarks/speed             the median of at least three runs: about three times as long
python benchmarks/speed --quick --methods others --shapes 16000x150,covertype --limit 1
"""

import argparse
import math
from collections.abc import Iterator
from concurrent.futures import Executor
from contextlib import ExitStack
from pathlib import Path
from statistics import geometric_mean
from typing import NamedTuple

import numpy as np
from cases import CASES, DATA, GENERATED, TABLES
from machine import describe, set_conditions
from measuring import Job, Measured, measure, own_process, serial_seconds
from rivals import ENN_RIVALS

GROUPS = {
    "targets": [name for name, case in CASES.items() if case.target],
    "others": [name for name, case in CASES.items() if not case.target],
    "all": list(CASES),
}
Pools = dict[tuple[str, bool], Executor]  # By library, and whether it has all cores.


class Ratios(NamedTuple):
    all_cores: float  # Times faster than the peer.
    one_thread: float
    our_gain: float  # From one thread to all cores.
    serial_share: float

    def cells(self) -> list[str]:
        return [*(f"{ratio:.3g}" for ratio in self[:3]), f"{self.serial_share:.0%}"]


RATIOS = "Times faster | On one thread | Our gain from all cores | Serial share"


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    real = [shape for shapes in TABLES.values() for shape in shapes if shape not in GENERATED]
    parser.add_argument("--methods", default="targets", help=f"names, or {', '.join(GROUPS)}")
    parser.add_argument("--shapes", help=f"ROWSxCOLUMNS, or {', '.join(real)}")
    parser.add_argument("--data", type=Path, default=DATA, help="the folder of the real tables")
    parser.add_argument("--quick", action="store_true", help="time a long run only once")
    parser.add_argument("--limit", type=float, help="cut rows to about this many seconds")
    parser.add_argument("--rivals", action="store_true", help="add intelex and faiss to ENN")
    args = parser.parse_args()
    default = [*GENERATED, *(real if args.data.is_dir() else ())]
    args.shapes = args.shapes.split(",") if args.shapes else default
    args.methods = GROUPS.get(args.methods, args.methods.split(","))
    return args


def agreement(name: str, ours: Measured, peer: Measured) -> str:
    if isinstance(ours.result, str) or isinstance(peer.result, str):
        return "refused by " + ("both" if type(ours.result) is type(peer.result) else "one")
    if CASES[name].is_classifier:
        return f"AUC {ours.result:.3f} / {peer.result:.3f}"
    if name == "gus":
        return "no peer"
    same = ours.result.shape == peer.result.shape and np.allclose(ours.result, peer.result, 1e-9)
    return "same" if same else "differ"


def print_row(*cells: object) -> None:
    print("|", " | ".join(map(str, cells)), "|", flush=True)


def compare(job: Job, pools: Pools, args: argparse.Namespace) -> Iterator[tuple[str, Ratios]]:
    """Print a row for each peer, and yield its label and its ratios."""

    def timed(library: str) -> list[Measured]:
        return [pools[library, on].submit(measure, library, job).result() for on in (True, False)]

    if args.limit:
        limit = args.limit / (5 if CASES[job.method].fits_scikit_learn else 1)
        rows = pools["imblearn", False].submit(job.rows_within, limit).result()
        job = job._replace(rows=rows)
    rivals = ENN_RIVALS if job.method == "enn" and args.rivals else ()
    peers = {library: timed(library) for library in ("imblearn", *rivals)}
    ours, ours_alone = timed("steelyard")
    serial = math.nan
    if not math.isnan(ours.seconds):
        serial = pools["steelyard", True].submit(serial_seconds, job).result()
    for library, (peer, peer_alone) in peers.items():
        label = f"`{job.method}`" + ("" if library == "imblearn" else f", against {library}")
        ratios = Ratios(
            peer.seconds / ours.seconds,
            peer_alone.seconds / ours_alone.seconds,
            ours_alone.seconds / ours.seconds,
            min(serial / ours_alone.seconds, 1),
        )
        times = f"{peer.seconds:.3g}", f"{ours.seconds:.3g}"
        sizes = f"{peer.peak_mb:.0f}", f"{ours.peak_mb:.0f}"
        verdict = agreement(job.method, ours, peer)
        print_row(label, job.shape, f"{ours.rows:,}", *times, *ratios.cells(), *sizes, verdict)
        if not math.isnan(ratios.all_cores):
            yield label, ratios


def summarise(found: dict[str, dict[str, Ratios]], shapes: list[str]) -> None:
    """Print geometric means over each kind of table."""
    listed = {shape for group in TABLES.values() for shape in group}
    kinds = {**TABLES, "other": [shape for shape in shapes if shape not in listed]}
    print_row("Method | Tables", RATIOS)
    print("|---|---|--:|--:|--:|--:|")
    for kind, group in kinds.items():
        for label, by_shape in found.items():
            if chosen := [by_shape[shape] for shape in group if shape in by_shape]:
                means = Ratios(*map(geometric_mean, zip(*chosen, strict=True)))
                print_row(label, f"{len(chosen)} {kind}", *means.cells())


def main() -> None:
    args = parse_arguments()
    found: dict[str, dict[str, Ratios]] = {}
    with ExitStack() as stack:
        pools: Pools = {}
        for all_cores in (True, False):
            set_conditions(all_cores=all_cores)
            for library in ("imblearn", "steelyard", *(ENN_RIVALS if args.rivals else ())):
                pools[library, all_cores] = pool = stack.enter_context(own_process())
                conditions = pool.submit(describe).result()  # Starts the process now.
            print(conditions)
        print_row("Method | Table | Rows | Peer s | Ours s", RATIOS, "Peer MB | Ours MB | Rows")
        print("|---|---|" + "--:|" * 9 + "---|")
        for shape in args.shapes:
            for method in args.methods:
                job = Job(method, shape, args.data, least_runs=1 if args.quick else 3)
                for label, ratios in compare(job, pools, args):
                    found.setdefault(label, {})[shape] = ratios
    print()
    summarise(found, args.shapes)


if __name__ == "__main__":
    main()
