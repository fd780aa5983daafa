"""Read LIBSVM text: a label, then index:value for each feature that is not zero."""

from __future__ import annotations

import io

import numpy as np
import polars as pl

from steelyard._core.words import shown
from steelyard._io import limits
from steelyard._io.options import advice
from steelyard._io.raw_table import RawTable, ReadLog, first_line
from steelyard.exceptions import DataError

_LABEL = "label"


def read_libsvm(text: str, start: int, log: ReadLog) -> RawTable:
    from sklearn.datasets import load_svmlight_file

    numbered = enumerate((line.partition("#")[0] for line in text.split("\n")), start)
    rows = {number: line.split(None, 1) for number, line in numbered if line.strip()}
    for number, (label, *_) in rows.items():
        if ":" in label or "," in label:
            raise DataError(
                f"Line {number} begins with {shown(label)}, where one label was expected.",
                code="not_in_format",
                remedy=advice(
                    "Give each row one label, or give {} if the file is not LIBSVM.", "format"
                ),
            )
    # scikit-learn reads labels as floats, which would lose their spelling.
    features = "\n".join(" ".join(["0", *rest]) for _, *rest in rows.values())
    try:
        X, _, queries = load_svmlight_file(
            io.BytesIO(features.replace(":?", ":nan").encode()), zero_based=True, query_id=True
        )
    except (ValueError, OverflowError, IndexError) as error:
        raise DataError(
            f"The file is not valid LIBSVM ({first_line(error)}).",
            code="not_in_format",
            remedy=advice(
                "Write each entry like 3:0.5, with rising indices below the limit of 100,000, "
                "or give {}.",
                "format",
            ),
        ) from None
    if not X.nnz:
        raise DataError(
            "The file has no index:value pairs.",
            code="not_in_format",
            remedy=advice("If it is not LIBSVM, give {}.", "format"),
        )
    limits.check_shape(X.shape[0], X.shape[1], sparse=True)
    first = min(1, int(X.indices.min()))
    series = [pl.Series(_LABEL, [label for label, *_ in rows.values()])]
    if len(queries) == len(rows):
        series.append(pl.Series("qid", queries))
    series += [pl.Series(f"feature_{j}", row) for j, row in enumerate(X.T.toarray()[first:], first)]
    log.notes.insert(0, f"Read as LIBSVM: a label, then features {first} to {X.shape[1] - 1}.")
    log.notes.append("Entries that are left out are zeros.")
    lines = np.array(list(rows))
    return RawTable(pl.DataFrame(series), lines, declared_target=_LABEL, decimal_points=True)
