"""A default fit against one 200-tree scikit-learn forest on adult, in CPU seconds on one thread.

    python benchmarks/decisions_time.py

The forest's time leaves out its one-hot encoding. Compiled loops are loaded first.
"""

from __future__ import annotations

import tempfile
from itertools import pairwise
from pathlib import Path
from time import process_time

import pandas as pd
from decisions_quality import DATA, encoder
from sklearn.ensemble import RandomForestClassifier
from threadpoolctl import threadpool_limits

from steelyard import RareEventClassifier


def main() -> None:
    X = pd.read_parquet(DATA / "adult.parquet")
    y = X.pop("label")
    encoded, model = encoder().fit_transform(X), RareEventClassifier(n_jobs=1, random_state=0)
    with threadpool_limits(1), tempfile.TemporaryDirectory() as folder:
        RareEventClassifier(model="forest", treatment="none").fit(X[:200], y[:200])
        marks = [process_time()]
        for step in (
            lambda: RandomForestClassifier(200, random_state=0).fit(encoded, y),
            lambda: model.fit(X, y),
            lambda: model.predict_proba(X),
        ):
            step()
            marks.append(process_time())
        model.save(path := Path(folder, "adult.steelyard"))
        size = path.stat().st_size
    forest, fit, scoring = (end - start for start, end in pairwise(marks))
    print(f"Forest {forest:.1f} s, RareEventClassifier {fit:.1f} s: {fit / forest:.1f} times.")
    print(f"It scores {len(y) / scoring:,.0f} rows a second, and its file has {size / 1e6:.1f} MB.")


if __name__ == "__main__":
    main()
