"""Steelyard beside imbalanced-learn: time, peak memory, and whether the rows agree.

python benchmarks/speed --short             a quarter of the rows, in about a minute
python benchmarks/speed                     the methods with a target, in about eight minutes
python benchmarks/speed --methods others --shapes 20000x200,covertype --limit 1
"""

import argparse
import math
from collections import defaultdict
from concurrent.futures import Executor
from contextlib import ExitStack
from pathlib import Path
from statistics import geometric_mean

import numpy as np
from brute_force import agrees
from cases import CASES, GENERATED, REAL
from machine import describe, set_conditions
from measuring import Measured, measure, own_process
from rivals import ENN_RIVALS

GROUPS = {
    "targets": [name for name, case in CASES.items() if case.target],
    "others": [name for name, case in CASES.items() if not case.target],
    "all": list(CASES),
}


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--methods", default="targets", help=f"names, or {', '.join(GROUPS)}")
    parser.add_argument(
        "--shapes", default=",".join(GENERATED), help=f"ROWSxCOLUMNS, or {', '.join(REAL)}"
    )
    parser.add_argument("--data", type=Path, default=Path("../shared/data/bench"))
    parser.add_argument("--short", action="store_true", help="use a quarter of the rows")
    parser.add_argument("--limit", type=float, help="cut rows to about this many seconds")
    parser.add_argument("--all-cores", action="store_true", help="and time by the wall clock")
    parser.add_argument("--no-rivals", action="store_true", help="leave out intelex and faiss")
    return parser.parse_args()


def agreement(name: str, ours: Measured, peer: Measured) -> str:
    if isinstance(ours.result, str) or isinstance(peer.result, str):
        return "refused by " + ("both" if type(ours.result) is type(peer.result) else "one")
    if CASES[name].is_classifier:
        return f"AUC {ours.result:.3f} / {peer.result:.3f}"
    if name == "gus":
        return "no peer"
    same = ours.result.shape == peer.result.shape and np.allclose(ours.result, peer.result, 1e-9)
    return "same" if same else "DIFFERENT"


def print_row(*cells: object) -> None:
    print("|", " | ".join(map(str, cells)), "|", flush=True)


def compare(
    name: str, shape: str, pools: dict[str, Executor], args: argparse.Namespace
) -> dict[str, float]:
    """Print a row for each peer, and return how many times faster steelyard is."""
    job = name, shape, args.data, 0.25 if args.short else 1
    limit = args.limit and args.limit / (5 if CASES[name].fits_scikit_learn else 1)
    peers = {"imblearn": pools["imblearn"].submit(measure, "imblearn", *job, None, limit).result()}
    rows = peers["imblearn"].rows
    ours = pools["steelyard"].submit(measure, "steelyard", *job, rows).result()
    for rival in ENN_RIVALS if name == "enn" and not args.no_rivals else ():
        peers[rival] = pools[rival].submit(measure, rival, *job, rows).result()
    for library, peer in peers.items():
        verdict = agreement(name, ours, peer)
        if verdict == "DIFFERENT" and (shape in REAL or name == "smoten"):
            check = pools["steelyard"].submit
            exact = check(agrees, name, shape, args.data).result() if shape in REAL else None
            verdict = {True: "brute force", None: "ties", False: "DIFFERENT"}[exact]
        times = f"{peer.seconds:.3g}", f"{ours.seconds:.3g}", f"{peer.seconds / ours.seconds:.1f}"
        sizes = (f"{size:.0f}" for size in (peer.peak_mb, ours.peak_mb, ours.output_mb))
        print_row(f"`{name}`", shape, f"{rows:,}", library, *times, *sizes, verdict)
    ratios = {f"`{name}`": peers["imblearn"].seconds / ours.seconds}
    if len(peers) > 1:
        fastest = min(peer.seconds for peer in peers.values())
        ratios[f"`{name}`, against the fastest rival"] = fastest / ours.seconds
    return ratios


def main() -> None:
    args = parse_arguments()
    names, shapes = GROUPS.get(args.methods, args.methods.split(",")), args.shapes.split(",")
    set_conditions(all_cores=args.all_cores)
    ratios: dict[str, list[float]] = defaultdict(list)
    with ExitStack() as stack:
        libraries = "imblearn", "steelyard", *ENN_RIVALS
        pools = {library: stack.enter_context(own_process()) for library in libraries}
        print(pools["imblearn"].submit(describe).result())
        print_row(
            "Method | Table | Rows | Peer | Peer s | Ours s | Ratio",
            "Peer MB | Ours MB | Output MB | Rows agree",
        )
        print("|---|---|--:|---|--:|--:|--:|--:|--:|--:|---|")
        for shape in shapes:
            for name in names:
                for label, ratio in compare(name, shape, pools, args).items():
                    ratios[label].append(ratio)
    print()
    print_row("Times faster", *shapes, "Geometric mean", "Target")
    print("|---|" + "--:|" * (len(shapes) + 2))
    targets = {f"`{name}`": case.target for name, case in CASES.items()}
    for label, found in ratios.items():
        if known := [ratio for ratio in found if not math.isnan(ratio)]:
            figures = (f"{ratio:.1f}" for ratio in (*found, geometric_mean(known)))
            print_row(label, *figures, targets.get(label) or "")


if __name__ == "__main__":
    main()
