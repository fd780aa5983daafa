"""Read LIBSVM text: a label, then index:value for each feature that is not zero."""

from __future__ import annotations

import math
from array import array

import numpy as np
import polars as pl

from steelyard._io import limits as _limits
from steelyard._io.cells import Cells, Log, shown
from steelyard.exceptions import DataError

_LABEL = "label"


def read_libsvm(text: str, first_line: int, log: Log) -> Cells:
    labels: list[str] = []
    queries: list[str | None] = []
    lines, counts, indices, values = array("q"), array("q"), array("q"), array("d")
    for number, line in enumerate(text.split("\n"), first_line):
        if not (words := line.partition("#")[0].split()):
            continue
        label, *entries = words
        if ":" in label or "," in label:
            raise DataError(
                f"Line {number} begins with {shown(label)}, where one label was expected. "
                "Give each row one label, or give --format if the file is not LIBSVM."
            )
        queries.append(entries.pop(0)[4:] if entries and entries[0].startswith("qid:") else None)
        features = _features(entries, number)
        labels.append(label)
        lines.append(number)
        counts.append(len(features))
        indices.extend(features)
        values.extend(features.values())
    if not indices:
        raise DataError("The file has no index:value pairs. If it is not LIBSVM, give --format.")

    columns = np.array(indices)
    first, last = min(1, int(columns.min())), int(columns.max())
    _limits.check_shape(len(labels), last - first + 2, sparse=True)
    dense = np.zeros((last - first + 1, len(labels)))
    dense[columns - first, np.repeat(np.arange(len(labels)), counts)] = values
    series = [pl.Series(_LABEL, labels)]
    if any(queries):
        series.append(pl.Series("qid", queries, pl.String))
    series += [pl.Series(f"feature_{index}", row) for index, row in enumerate(dense, first)]
    log.notes.insert(0, f"Read as LIBSVM: a label, then features {first} to {last}.")
    log.notes.append("Entries that are left out are zeros.")
    return Cells(pl.DataFrame(series), np.array(lines), declared_target=_LABEL, decimal=".")


def _features(entries: list[str], line: int) -> dict[int, float]:
    features: dict[int, float] = {}
    for entry in entries:
        index_text, _, value_text = entry.partition(":")
        try:
            index, value = int(index_text), math.nan if value_text == "?" else float(value_text)
        except ValueError:
            index, value = -1, math.nan
        if index < 0 or index in features:
            raise DataError(
                f"Line {line} holds {shown(entry)}, where a new index and a number, such as "
                "3:0.5, were expected. Correct it, or give --format if the file is not LIBSVM."
            )
        if index > _limits.MAX_COLUMNS:
            _limits.check_shape(1, index)
        features[index] = value
    return features
