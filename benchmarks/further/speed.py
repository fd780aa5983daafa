"""The time of SMOGN and MLSMOTE, beside the package smogn and beside SMOTE."""

import os
import subprocess
import sys
import tempfile
from pathlib import Path
from time import process_time
from typing import Any

import numpy as np
import pandas as pd

from steelyard.multilabel import MLSMOTE
from steelyard.over_sampling import SMOTE
from steelyard.regression import SMOGN

PEER = """
import sys, time, pandas, smogn
table = pandas.read_csv(sys.argv[1])
start = time.process_time()
smogn.smoter(table, "target")
print(time.process_time() - start)
"""


def seconds(sampler: Any, X: Any, y: Any, repeats: int = 3) -> float:
    """The best of a few runs, so that loading the compiled loops does not count."""
    times = []
    for _ in range(repeats):
        start = process_time()
        sampler.fit_resample(X, y)
        times.append(process_time() - start)
    return min(times)


def beside_smogn(data: Path) -> str:
    """SMOGN_PATH names a folder that holds smogn, NumPy 1.26 and pandas 2.1. It takes minutes."""
    table = pd.read_parquet(data / "regression" / "cpusm.parquet")
    sampler = SMOGN(metric="mixed", random_state=0)
    X, y = table.drop(columns="target"), table["target"]
    first, ours = seconds(sampler, X, y, repeats=1), seconds(sampler, X, y)
    with tempfile.TemporaryDirectory() as folder:
        table.to_csv(path := Path(folder, "cpusm.csv"), index=False)
        environment = os.environ | {"PYTHONPATH": os.environ["SMOGN_PATH"]}
        command = [sys.executable, "-c", PEER, str(path)]
        theirs = float(subprocess.check_output(command, env=environment, stderr=subprocess.DEVNULL))
    return (
        f"smogn {theirs:.1f} s; SMOGN {ours:.3f} s ({theirs / ours:,.0f} times), or {first:.2f} s "
        f"on its first call ({theirs / first:,.0f} times)."
    )


def beside_smote(data: Path) -> str:
    """A million normal rows. SMOTE makes as many new rows, from the same rare ones."""
    lines = []
    for width in (4, 10, 30):
        rng = np.random.default_rng(0)
        X = rng.standard_normal((1_000_000, width))
        y = np.exp(X[:, 0] + 0.5 * rng.standard_normal(len(X)))
        rare = y > np.quantile(y, 0.98)
        Y = np.column_stack([X[:, 1] > 0, X[:, 2] > 0.5, X[:, 3] > 1, rare]).astype(np.int8)
        cut = y[rare].min()
        for name, sampler, target in (
            ("SMOGN", SMOGN(relevance=lambda y, cut=cut: y >= cut), y),
            ("MLSMOTE", MLSMOTE(), Y),
            ("MLSMOTE, 25 rounds", MLSMOTE(n_rounds=25), Y),
        ):
            ours, made = seconds(sampler, X, target, 2), int(sampler.plan_.synthetic.sum())
            peer = seconds(SMOTE(sampling_strategy={True: int(rare.sum()) + made}), X, rare, 2)
            lines.append(
                f"{width} columns, {made:,} new rows: {name} {ours:.2f} s, SMOTE {peer:.2f} s, "
                f"{ours / peer:.1f} times"
            )
    return "\n".join(lines)
