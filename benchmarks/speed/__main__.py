"""Steelyard beside imbalanced-learn: time, peak memory, and whether the rows agree.

python benchmarks/speed                     everything, which takes hours
python benchmarks/speed --methods enn --shapes 50000x30
"""

import argparse
import math
from pathlib import Path
from statistics import geometric_mean

import numpy as np
from brute_force import agrees
from cases import CASES, REAL, SHAPES
from measuring import Measured, measure, own_process


def agreement(name: str, ours: Measured, peer: Measured) -> str:
    if isinstance(ours.result, str) or isinstance(peer.result, str):
        return "refused by " + ("both" if type(ours.result) is type(peer.result) else "one")
    if CASES[name].is_classifier:
        return f"AUC {ours.result:.3f} / {peer.result:.3f}"
    if name == "gus":
        return "no peer"
    same = ours.result.shape == peer.result.shape and np.allclose(ours.result, peer.result, 1e-9)
    return "same" if same else "DIFFERENT"


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--methods", default=",".join(CASES))
    parser.add_argument("--shapes", default=",".join(SHAPES))
    parser.add_argument("--data", type=Path, default=Path("../shared/data/bench"))
    parser.add_argument(
        "--limit", type=float, default=300, help="cut rows to about this many seconds"
    )
    args = parser.parse_args()
    ratios: dict[str, list[float]] = {name: [] for name in args.methods.split(",")}
    print(
        "| Method | Table | Rows | Peer s | Ours s | Ratio | Peer MB | Ours MB | Output MB | Rows "
        "agree |"
    )
    print("|---|---|--:|--:|--:|--:|--:|--:|--:|---|")
    with own_process() as theirs, own_process() as own:
        for shape in args.shapes.split(","):
            for name, found in ratios.items():
                job, limit = (
                    (name, shape, args.data),
                    args.limit / (5 if CASES[name].fits_scikit_learn else 1),
                )
                peer = theirs.submit(measure, "imblearn", *job, None, limit).result()
                ours = own.submit(measure, "steelyard", *job, peer.rows, limit).result()
                verdict = agreement(name, ours, peer)
                if verdict == "DIFFERENT" and (shape in REAL or name == "smoten"):
                    exact = own.submit(agrees, *job).result() if shape in REAL else None
                    verdict = {True: "brute force", None: "ties", False: "DIFFERENT"}[exact]
                ratio = peer.seconds / ours.seconds
                found += [] if math.isnan(ratio) else [ratio]
                figures = (
                    f"{peer.rows:,}",
                    f"{peer.seconds:.3g}",
                    f"{ours.seconds:.3g}",
                    f"{ratio:.1f}",
                )
                sizes = (f"{size:.0f}" for size in (peer.peak_mb, ours.peak_mb, ours.output_mb))
                print("|", " | ".join([name, shape, *figures, *sizes, verdict]), "|", flush=True)
    print("\n| Method | Geometric mean | Least | Target |\n|---|--:|--:|--:|")
    for name, found in ratios.items():
        if found:
            print(
                f"| {name} | {geometric_mean(found):.1f} | {min(found):.1f} | "
                f"{CASES[name].target or ''} |"
            )


if __name__ == "__main__":
    main()
