"""Tells copies of a record from the natural repeats of a table with few distinct values."""

from __future__ import annotations

import numpy as np

from steelyard._core.arrays import Indices
from steelyard._core.labels import Labels
from steelyard._tables import Table

_MIN_SHARE = 0.01  # Of all rows, or of the rare ones. Fewer copies change no result.
_MAX_COPIES, _MAX_SHARE = 20, 0.01  # A row that is more common is a default, not a record.
_UNLIKELY = 0.1


def find_records(table: Table, labels: Labels | None) -> Indices | None:
    """For each row, the first row that it is a copy of, or itself. None if copies are too few.

    Equal rows are copies if chance would hardly bring their values together twice, unless equal
    rows often differ in class: copies of one record do not.
    """
    n_rows, identity, by_column = table.n_rows, np.zeros(table.n_rows, np.int64), []
    for position in range(table.n_columns):
        by_column.append(codes := table.column(position).as_category().values)
        combined = identity * (int(codes.max()) + 1) + codes
        distinct, identity = np.unique(combined, return_inverse=True)
        if len(distinct) == n_rows:
            return None
    sizes = np.bincount(identity)
    first = np.unique(identity, return_index=True)[1]
    log_expected = np.full(len(sizes), np.log(n_rows))
    for codes in by_column:
        log_expected += np.log((np.bincount(codes)[codes[first]] - sizes + 0.5) / n_rows)
    rare, agreement, limit = np.zeros(n_rows, dtype=bool), 1.0, _UNLIKELY
    small = (sizes > 1) & (sizes <= max(_MAX_COPIES, _MAX_SHARE * n_rows))
    if labels is not None:
        rare = labels.codes != labels.counts.argmax()
        twinned = rare & small[identity]
        pairs = identity[twinned] * labels.n_classes + labels.codes[twinned]
        _, inverse, alike = np.unique(pairs, return_inverse=True, return_counts=True)
        if len(alike) >= 5:
            agreement = float(((alike[inverse] - 1) / (sizes[identity[twinned]] - 1)).mean())
        if len(alike) >= 20 and agreement >= 0.9:
            limit = 1.0
    if agreement < 0.6:
        return None
    copied = (small & (log_expected < np.log(limit)))[identity]
    records = np.where(copied, first[identity], np.arange(n_rows))
    copies = records != np.arange(n_rows)
    shares = [copies.mean(), copies[rare].mean() if rare.any() else 0]
    return records if max(shares) >= _MIN_SHARE else None


def copies_warning(n_copies: int, n_rows: int) -> str:
    return (
        f"{n_copies:,} of {n_rows:,} rows repeat an earlier row in every column that is used, and "
        "look like copies of a record. Folds keep them together, since a model is flattered by "
        "rows that it has seen. If they are a mistake, remove them."
    )
