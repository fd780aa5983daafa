"""What a sampler did to each row, and the rows' projection on two axes."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.decomposition import PCA

from steelyard._core.arrays import Floats, Indices, Mask, Matrix, dense
from steelyard._core.labels import Labels
from steelyard._core.sparse import issparse
from steelyard._core.tables import Table, column_positions
from steelyard._core.words import percent
from steelyard._features.schema_learning import ColumnOptions, learn_schema
from steelyard._features.table_encoding import SparseScaler, learn_plain_encoder
from steelyard.exceptions import DataError, InvalidParameterError

_FITTED_ROWS = 5_000


@dataclass(frozen=True, eq=False)
class RowProvenance:
    copies: Indices  # Of each input row in the output; 0 if it was dropped.
    synthetic: Mask  # By output row.


def provenance_of(
    sampler: Any, before: Table, codes: Indices, after: Table, new_codes: Indices
) -> RowProvenance:
    """Trace output rows to input rows, by the sampler's own record or else by matching values."""
    plan, kept = getattr(sampler, "plan_", None), getattr(sampler, "sample_indices_", None)
    if plan is not None:
        source = np.where(plan.synthetic, -1, plan.source)
    elif kept is not None and len(kept) == after.n_rows and _same(before, kept, after):
        source = np.asarray(kept)
    else:
        source = _match(_keys(before, codes), _keys(after, new_codes))
    return RowProvenance(np.bincount(source[source >= 0], minlength=before.n_rows), source < 0)


def _keys(table: Table, codes: Indices) -> list[Any]:
    if sparse.issparse(table.native):
        rows = table.native.tolil()
        return list(zip(codes.tolist(), map(tuple, rows.rows), map(tuple, rows.data), strict=True))
    columns = (table.column(j).cells().tolist() for j in range(table.n_columns))
    return list(zip(codes.tolist(), *columns, strict=True))


def _same(before: Table, kept: Indices, after: Table) -> bool:
    """Whether `after` copies the `kept` rows, which a smoothed bootstrap names but perturbs."""
    keys = _keys(before, np.zeros(before.n_rows, np.intp))
    return [keys[row] for row in kept] == _keys(after, np.zeros(after.n_rows, np.intp))


def _match(before: list[Any], after: list[Any]) -> Indices:
    """Return an equal input row for each output row, or -1. Duplicates are used up in turn."""
    rows_of: dict[Any, list[int]] = {}
    for row, key in enumerate(before):
        rows_of.setdefault(key, []).append(row)
    equals = (rows_of.get(key, [-1]) for key in after)
    return np.array([rows.pop() if len(rows) > 1 else rows[0] for rows in equals], dtype=np.intp)


def project_2d(before: Table, after: Table, columns: Any) -> tuple[Floats, Floats, list[str]]:
    """Project both tables on two named columns, the only two, or two principal components."""
    if (positions := columns_to_draw(before, columns, sizes=(2,))) is None:
        return _principal_components(before, after)
    old, new = (np.column_stack([t.column(j).floats() for j in positions]) for t in (before, after))
    return old, new, axis_names(before, positions)


def columns_to_draw(table: Table, columns: Any, *, sizes: tuple[int, ...]) -> list[int] | None:
    """Return the named columns, or all if they are numeric and `sizes` allows; else None."""
    if columns is None:
        few = table.n_columns in sizes and not {"category", "time"} & set(table.kinds())
        return list(range(table.n_columns)) if few else None
    positions = column_positions(table, [columns] if np.isscalar(columns) else columns, "columns")
    if len(positions) not in sizes:
        wanted = "one column or two" if 1 in sizes else "two different columns"
        raise InvalidParameterError(f"columns takes {wanted}, but got {columns!r}.")
    for position in positions:
        if table.column(position).kind in ("category", "time"):
            raise DataError(
                f"Cannot draw {table.describe(position)}, which holds no numbers. Choose another, "
                "or leave out columns to see the principal components."
            )
    return positions


def axis_names(table: Table, positions: list[int]) -> list[str]:
    return [f"Column {j}" if table.names is None else table.names[j] for j in positions]


def _encoded(before: Table, after: Table) -> tuple[Matrix, Matrix]:
    if issparse(before.native):
        scaler = SparseScaler.learn(before)
        return scaler.encode(before), scaler.encode(after)
    schema, columns, _, _ = learn_schema(before, None, ColumnOptions(), None, None)
    inputs = schema.table_of(columns)
    encoder = learn_plain_encoder(inputs, schema.inputs)
    return encoder.encode(inputs), encoder.encode(schema.read(after).table)


def _principal_components(before: Table, after: Table) -> tuple[Floats, Floats, list[str]]:
    old, new = _encoded(before, after)
    if old.shape[1] == 1:
        raise DataError("The table has only one column that varies, but a plane needs two.")
    sample = old[np.random.default_rng(0).permutation(before.n_rows)[:_FITTED_ROWS]]
    narrow = min(sample.shape) <= 500
    components = PCA(2, random_state=0).fit(dense(sample) if narrow else sample)
    shares = enumerate(components.explained_variance_ratio_, 1)
    names = [f"Component {number} ({percent(share, 0)} of variance)" for number, share in shares]
    return components.transform(old), components.transform(new), names


@dataclass(frozen=True)
class Resampling:
    sampler: Any  # Fitted, with a `plan_`.
    before: Any  # The tables that went into it and came out.
    after: Any
    labels: Labels  # As in the file.
    task: Labels  # As the sampler saw them: perhaps one class against the rest.
