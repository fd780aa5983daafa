"""Finds what would make any result look better than it is: leaking columns and copied records."""

from __future__ import annotations

from dataclasses import replace
from shlex import quote

import numpy as np

from steelyard._core.arrays import Floats, Indices, Mask
from steelyard._core.labels import Labels
from steelyard._core.tables import Column, Table
from steelyard._core.words import percent
from steelyard._evaluation.validation.problem import Problem, draw_each
from steelyard._features.contract import CellSource
from steelyard._features.fields import Role
from steelyard._features.schema import Schema
from steelyard.exceptions import DataError, Notice, Remedy

_MAX_ROWS = 200_000  # A sample shows a leak just as well.
_MIN_ROWS = 20
_MIN_CLASS_ROWS, _MAX_CLASSES = 8, 20
_LEAK_AUC, _LEAK_RECALL, _LEAK_PRECISION = 0.99, 0.9, 0.99

_MIN_SHARE = 0.01  # Of all rows, or of the rare ones. Fewer copies change no result.
_MAX_COPIES, _MAX_SHARE = 20, 0.01  # A row that is more common is a default, not a record.
_UNLIKELY = 0.1


def find_leaks(schema: Schema, problem: Problem) -> dict[int, Notice]:
    """Return a notice for each field that alone gives the class, and so may leak it."""
    if problem.n_rows < _MIN_ROWS:
        return {}
    rng = np.random.RandomState(0)
    if problem.n_rows > _MAX_ROWS:
        most = max(1, _MAX_ROWS // problem.labels.n_classes)
        problem = problem.sample(draw_each(problem.labels.codes, most, rng))
    labels, found = problem.labels, {}
    enough = np.minimum(labels.counts, problem.n_rows - labels.counts) >= _MIN_CLASS_ROWS
    truths = [labels.codes == code for code in problem.judged if enough[code]][:_MAX_CLASSES]
    # Rows that belong together lie in one half, or each would give the others away.
    units = np.arange(problem.n_rows) if problem.units is None else problem.units
    halves = (rng.uniform(size=units.max() + 1) < 0.5)[units]
    weights = None if problem.inclusion is None else 1 / problem.inclusion[labels.codes]
    for place, j in enumerate(schema.features if truths else ()):
        column = problem.table.column(place)
        findings = (_giveaway(column, truth, halves, weights) for truth in truths)
        if (finding := next(findings)) and all(findings):
            found[j] = CellSource.of(schema.fields[j].name, j).notice(
                "leak", finding, "If it is known only after the outcome, it is a leak: drop it."
            )
    return found


def question_about(leak: Notice, role: Role) -> DataError:
    """Return the refusal that asks whether a column is a leak."""
    advice = "Is it known only after the outcome? Then it is a leak: {}. If not, {}."
    name = str(leak.column)
    remedy = Remedy(
        advice.format("drop it", f"pass roles={ {name: role} }"),
        advice.format(f"give --drop {quote(name)}", f"give --role {quote(f'{name}={role}')}"),
    )
    return DataError(replace(leak, remedy=remedy))


def _giveaway(column: Column, truth: Mask, halves: Mask, weights: Floats | None) -> str | None:
    """Say how a column alone gives the class, if it does: by its order, or value by value."""
    codes = column.as_category().values
    orders = [_rank_in_other_half(codes, truth, halves)]
    if column.kind != "category":  # Its codes are ranks, with missing values last.
        rising = [codes, np.where(column.missing, 0, codes + 1)][: 1 + column.missing.any()]
        orders += [*rising, *(ranks.max() - ranks for ranks in rising)]
    for ranks in orders:
        # Counts by rank, highest first, are far quicker than a curve for each of many columns.
        cases, others = (
            np.bincount(ranks[own], None if weights is None else weights[own], ranks.max() + 1)[
                ::-1
            ]
            for own in (truth, ~truth)
        )
        caught, false = np.cumsum(cases), np.cumsum(others)
        if (auc := others @ (caught - cases / 2) / caught[-1] / false[-1]) >= _LEAK_AUC:
            return f"alone tells the classes apart (AUC {auc:.3f})."
        precise = caught >= _LEAK_PRECISION * (caught + false)
        if (recall := caught[precise].max(initial=0) / caught[-1]) >= _LEAK_RECALL:
            return f"alone finds {percent(recall, 0)} of the cases, with hardly a false alarm."
    return None


def _rank_in_other_half(codes: Indices, truth: Mask, halves: Mask) -> Indices:
    """Rank each row by the class's share among the rows with its value in the other half."""
    keys, size = 2 * codes + halves, 2 * (int(codes.max()) + 1)
    hits, seen = np.bincount(keys[truth], minlength=size), np.bincount(keys, minlength=size)
    # Few pairs of counts occur, so ranking those is quick.
    rates = (hits + truth.mean()) / (seen + 1)
    return np.searchsorted(np.unique(rates), rates)[keys ^ 1]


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
