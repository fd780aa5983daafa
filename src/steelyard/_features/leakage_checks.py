"""Columns and rows that would make any result look better than it is."""

from __future__ import annotations

import re

import numpy as np

from steelyard._core import sparse
from steelyard._core.arrays import Floats, Indices, Mask
from steelyard._core.labels import Labels
from steelyard._notices import Notice
from steelyard._tables import Column, Table

_MOST_ROWS = 200_000  # A sample shows an id or a leak just as well.
_LEAST_ROWS = 20
_LEAST_CLASS_ROWS = 8
_NEARLY_UNIQUE = 0.98
_LEAK_AUC = 0.99
_ID_NAME = re.compile(
    r"(^|[\W_])(?i:id|uuid|key|index|no|number|serial)$|[a-z]I[dD]$|^(?i:id)[\W_]|编号|序号"
)


def find_leaks(table: Table, labels: Labels | None, *, grouped: bool = False) -> list[Notice]:
    """Notices coded "id", "leak", "entity", "constant" or "duplicates".

    `grouped` says that folds keep related rows together already.
    """
    if sparse.issparse(table.native):
        return []
    found = [] if grouped else repeated_rows(count_repeated_rows(table), table.n_rows)
    if table.n_rows > _MOST_ROWS:
        rows = _sample(table.n_rows, labels)
        table, labels = table.take(rows), None if labels is None else labels.take(rows)
    for position in range(table.n_columns):
        notice = _judge(table, position, labels)
        if notice and not (grouped and notice.code == "entity"):
            found.append(notice)
    return found


def count_repeated_rows(table: Table) -> int:
    """Rows that equal an earlier row in every column."""
    identity = np.zeros(table.n_rows, np.int64)
    for position in range(table.n_columns):
        codes = table.column(position).as_category().values
        distinct, identity = np.unique(
            identity * (int(codes.max()) + 1) + codes, return_inverse=True
        )
        if len(distinct) == table.n_rows:
            return 0
    return table.n_rows - len(distinct)


def repeated_rows(repeats: int, n_rows: int) -> list[Notice]:
    if repeats < 0.01 * n_rows:
        return []
    message = (
        f"{repeats:,} of {n_rows:,} rows repeat an earlier row's features. If they are "
        "copies of one record, remove them: a model is flattered by rows that it has seen."
    )
    return [Notice("duplicates", None, message)]


def _sample(n_rows: int, labels: Labels | None) -> Indices:
    rng = np.random.default_rng(0)
    classes = (
        [np.arange(n_rows)] if labels is None else list(map(labels.rows, range(labels.n_classes)))
    )
    each = max(1, _MOST_ROWS // len(classes))
    return np.sort(np.concatenate([rng.permutation(rows)[:each] for rows in classes]))


def _judge(table: Table, position: int, labels: Labels | None) -> Notice | None:
    column, subject = table.column(position), "C" + table.describe(position)[1:]
    codes = column.as_category().values
    n_distinct = np.count_nonzero(np.bincount(codes))
    named_id = bool(table.names and _ID_NAME.search(str(table.names[position])))
    if n_distinct == 1:
        state = "is empty" if column.missing.all() else "has the same value in every row"
        return Notice("constant", position, f"{subject} {state}, so it tells nothing.")
    if table.n_rows < _LEAST_ROWS:
        return None
    if n_distinct >= _NEARLY_UNIQUE * table.n_rows and _could_be_id(column, named_id):
        return Notice(
            "id",
            position,
            f"{subject} looks like an id: nearly every row has its own value. Drop it, or a model "
            "may learn the order of the file.",
        )
    if labels is not None and (auc := _best_auc(column, codes, labels)) >= _LEAK_AUC:
        return Notice(
            "leak",
            position,
            f"{subject} alone tells the classes apart (AUC {auc:.3f}). If it is known only after "
            "the outcome, it is a leak: drop it.",
        )
    entity = column.kind == "category" or (column.kind == "integer" and named_id)
    if entity and n_distinct >= max(100, table.n_rows / 100):
        return Notice(
            "entity",
            position,
            f"{subject} has {n_distinct:,} values that recur. If it names customers, patients or "
            "the like, group by it, so that none is in both the training and the test rows.",
        )
    return None


def _could_be_id(column: Column, named_id: bool) -> bool:
    if column.kind != "integer":
        return column.kind == "category"
    values = column.floats()[~column.missing]
    counts_rows = np.ptp(values) < 2 * len(values) or (np.diff(values) > 0).all()
    return named_id or bool(counts_rows)


def _best_auc(column: Column, codes: Indices, labels: Labels) -> float:
    """How well this column alone finds a class: the best of two, the worst of many."""
    aucs = []
    for code in np.flatnonzero(labels.counts >= _LEAST_CLASS_ROWS)[:20]:
        truth = labels.codes == code
        rates = np.unique(_rate_in_other_rows(codes, truth), return_inverse=True)[1]
        found = [_auc_of_ranks(rates, truth)]
        if column.kind != "category":  # Its codes are ranks, with missing values last.
            orders = [codes, np.where(column.missing, 0, codes + 1)][: 1 + column.missing.any()]
            found += [0.5 + abs(_auc_of_ranks(ranks, truth) - 0.5) for ranks in orders]
        aucs.append(max(found))
        if labels.n_classes == 2:
            return aucs[0] if labels.counts.min() >= _LEAST_CLASS_ROWS else 0.0
    return min(aucs, default=0.0)


def _auc_of_ranks(ranks: Indices, truth: Mask) -> float:
    """ROC AUC from counts alone, which is far quicker than a curve for each of many columns."""
    others = np.bincount(ranks[~truth], minlength=ranks.max() + 1)
    beaten = (np.cumsum(others) - others / 2)[ranks[truth]]
    return float(beaten.mean() / max(1, others.sum()))


def _rate_in_other_rows(codes: Indices, truth: Mask) -> Floats:
    """For each row, the share of the class among the other half of the rows with its value."""
    half, rates = np.random.default_rng(0).random(len(codes)) < 0.5, np.empty(len(codes))
    for side in (half, ~half):
        hits, seen = (np.bincount(codes[~side], w, codes.max() + 1) for w in (truth[~side], None))
        rates[side] = ((hits + truth.mean()) / (seen + 1))[codes[side]]
    return rates
