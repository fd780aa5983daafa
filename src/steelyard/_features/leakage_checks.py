"""Finds what would make any result look better than it is: leaking columns and copied records."""

from __future__ import annotations

from functools import lru_cache
from typing import TYPE_CHECKING

import numpy as np

from steelyard._core.arrays import Indices, Mask
from steelyard._core.labels import Labels
from steelyard._core.tables import Column, Table
from steelyard._features.contract import CellSource
from steelyard._features.roles import is_named_like_an_id
from steelyard._features.schema import Schema
from steelyard.exceptions import Notice, Remedy

if TYPE_CHECKING:
    from steelyard._features.fields import Field

_MAX_ROWS = 200_000  # A sample shows a leak just as well.
_MIN_ROWS = 20
_MIN_CLASS_ROWS = 8
_LEAK_AUC = 0.99

_MIN_SHARE = 0.01  # Of all rows, or of the rare ones. Fewer copies change no result.
_MAX_COPIES, _MAX_SHARE = 20, 0.01  # A row that is more common is a default, not a record.
_UNLIKELY = 0.1


def find_leaks(
    schema: Schema, inputs: Table, labels: Labels | None, *, grouped: bool
) -> list[Notice]:
    """Warn of columns that may leak the label. `grouped` says that folds use groups or times."""
    if inputs.n_rows < _MIN_ROWS:
        return []
    if inputs.n_rows > _MAX_ROWS:
        rows = _sample(inputs.n_rows, labels)
        inputs, labels = inputs.take(rows), None if labels is None else labels.take(rows)
    found = []
    for place, j in enumerate(schema.features):
        if leak := _leak_in(schema.fields[j], inputs.column(place), labels, grouped):
            found.append(CellSource.of(schema.fields[j].name, j).notice(*leak))
    return found


def _sample(n_rows: int, labels: Labels | None) -> Indices:
    rng = np.random.default_rng(0)
    classes = (
        [np.arange(n_rows)] if labels is None else list(map(labels.rows, range(labels.n_classes)))
    )
    each = max(1, _MAX_ROWS // len(classes))
    return np.sort(np.concatenate([rng.permutation(rows)[:each] for rows in classes]))


def _leak_in(
    field: Field, column: Column, labels: Labels | None, grouped: bool
) -> tuple[str, str, str] | None:
    """Return the code, the finding and the remedy of a column's leak, if it may have one."""
    codes = column.as_category().values
    n_distinct, n_rows = np.count_nonzero(np.bincount(codes)), len(codes)
    if labels is not None and (auc := _best_auc(column, codes, labels)) >= _LEAK_AUC:
        return (
            "leak",
            f"alone tells the classes apart (AUC {auc:.3f}).",
            "If it is known only after the outcome, it is a leak: drop it.",
        )
    if field.may_be_code and n_distinct == n_rows and (np.diff(column.floats()) > 0).all():
        return (
            "rising_id",
            "looks like an id: it rises with every row.",
            "Drop it, or a model may learn the order of the file.",
        )
    entity = field.role == "category" or (field.may_be_code and is_named_like_an_id(field.name))
    if entity and not grouped and n_distinct >= max(100, n_rows / 100):
        return (
            "ungrouped_entity",
            f"has {n_distinct:,} values that recur.",
            "If it names customers, patients or the like, and the model is for new ones, group by "
            "it, so that none is in both the training and the test rows.",
        )
    return None


def _best_auc(column: Column, codes: Indices, labels: Labels) -> float:
    """Return the AUC of this column alone; with many classes, that of the hardest class."""
    aucs = []
    for code in np.flatnonzero(labels.counts >= _MIN_CLASS_ROWS)[:20]:
        truth = labels.codes == code
        found = [_auc_of_ranks(_rank_in_other_rows(codes, truth), truth)]
        if column.kind != "category":  # Its codes are ranks, with missing values last.
            orders = [codes, np.where(column.missing, 0, codes + 1)][: 1 + column.missing.any()]
            found += [0.5 + abs(_auc_of_ranks(ranks, truth) - 0.5) for ranks in orders]
        aucs.append(max(found))
        if labels.n_classes == 2:
            return aucs[0] if labels.counts.min() >= _MIN_CLASS_ROWS else 0.0
    return min(aucs, default=0.0)


def _auc_of_ranks(ranks: Indices, truth: Mask) -> float:
    """Compute ROC AUC from counts, which is far quicker than a curve for each of many columns."""
    others = np.bincount(ranks[~truth], minlength=ranks.max() + 1)
    beaten = (np.cumsum(others) - others / 2)[ranks[truth]]
    return float(beaten.mean() / max(1, others.sum()))


def _rank_in_other_rows(codes: Indices, truth: Mask) -> Indices:
    """Rank each row by the class's share among the rows with its value in the other half."""
    keys, size = 2 * codes + _halves(len(codes)), 2 * (int(codes.max()) + 1)
    hits, seen = np.bincount(keys[truth], minlength=size), np.bincount(keys, minlength=size)
    # Few pairs of counts occur, so ranking those is quick.
    rates = (hits + truth.mean()) / (seen + 1)
    return np.searchsorted(np.unique(rates), rates)[keys ^ 1]


@lru_cache(maxsize=1)
def _halves(n_rows: int) -> Mask:
    return np.random.default_rng(0).random(n_rows) < 0.5


def find_records(table: Table, labels: Labels | None) -> Indices | None:
    """Return for each row the first row that it duplicates, or None if duplicates are few.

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


def copies_warning(n_copies: int, n_rows: int) -> Notice:
    return Notice(
        "copied_rows",
        f"{n_copies:,} of {n_rows:,} rows repeat an earlier row in every column that is used, and "
        "look like copies of a record. Folds keep them together, since a model is flattered by "
        "rows that it has seen.",
        remedy=Remedy("If they are a mistake, remove them."),
    )
