"""optbinning's scorecard on the folds that scorecard_quality.py has written. It is run by that.

Usage: python benchmarks/optbinning_rival.py FOLDER

It needs no steelyard, so that optbinning and its solvers can have an environment of their own.
"""

import json
import sys
import warnings
from pathlib import Path
from time import process_time

import pandas as pd
from optbinning import BinningProcess, Scorecard
from sklearn.linear_model import LogisticRegression


def main(folder: Path) -> None:
    table = pd.read_csv(folder / "table.csv", keep_default_na=False, na_values=[""])
    table = table.dropna(axis="columns", how="all")  # It fails on an empty column.
    X, y, start = table.drop(columns="label"), table["label"], process_time()
    categories = [name for name in X if not pd.api.types.is_numeric_dtype(X[name])]
    X, scores = X.astype(dict.fromkeys(categories, object)), []
    for train, test, directions in json.loads((folder / "folds.json").read_text()):
        trends = {
            name: {"monotonic_trend": "ascending" if way > 0 else "descending"}
            for name, way in directions.items()
        }
        bins = BinningProcess(list(X), categorical_variables=categories, binning_fit_params=trends)
        card = Scorecard(bins, LogisticRegression(max_iter=1000))
        card.fit(X.iloc[train], y.iloc[train], metric_missing="empirical")
        scores.append(card.predict_proba(X.iloc[test])[:, 1].tolist())
    (folder / "scores.json").write_text(json.dumps([scores, process_time() - start]))


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    main(Path(sys.argv[1]))
