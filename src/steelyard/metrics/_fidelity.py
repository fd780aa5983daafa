"""How well a sample keeps a table's distribution, beside random samples of its size."""

from __future__ import annotations

import math
from dataclasses import dataclass, field, replace
from typing import Any, Literal

import numpy as np
from scipy import sparse
from sklearn.utils import check_random_state

from steelyard._core.arrays import Floats
from steelyard._core.params import SEED, Seed
from steelyard._core.tables import Table, as_table, length_of
from steelyard._core.threads import serial_blas
from steelyard.exceptions import DataError
from steelyard.metrics._column_errors import N_DRAWS, column_errors, random_samples
from steelyard.metrics._energy import EXACT_ROWS, energy_distances
from steelyard.metrics._pooled import pooled_column, pooled_points, pooled_sparse

_MAX_SPARSE_COLUMNS = 500
_ROUNDING = 1e-12


@dataclass(frozen=True)
class SampleError:
    """One kind of error in a sample, and the same in random samples of its size.

    Attributes
    ----------
    value : float
        The sample's own. 0 is a perfect match.
    random : float
        The mean over the random samples; for the energy distance, over all possible ones.
    low, high : float
        Their range, which holds a further random sample 95 times in 100.
    """

    value: float
    random: float
    low: float
    high: float

    @property
    def ratio(self) -> float:
        """`value` over `random`; NaN if random samples have no error."""
        return self.value / self.random if self.random else math.nan

    @property
    def finding(self) -> Literal["better", "unclear", "worse"]:
        """Whether `value` is below, within or above the range of the random samples."""
        if self.value < self.low - _ROUNDING:
            return "better"
        return "worse" if self.value > self.high + _ROUNDING else "unclear"


@dataclass(frozen=True)
class Fidelity:
    """The result of `sample_fidelity`.

    Attributes
    ----------
    errors : dict of SampleError
        Over the whole table. One that no column has, as with the mean of text, is left out.

        - "mean": the change in a column's mean, in standard deviations; root mean square.
        - "variance": the change in its variance, as a share of it; root mean square.
        - "ks": its Kolmogorov–Smirnov distance, averaged. Missing values sort last. Of a
          category, it is the largest change in the share of any one value.
        - "energy": the energy distance between the standardised rows, which also sees how the
          columns go together.
    columns : dict of dict
        The first three for each column that varies, by its name or else its position.
    n_rows, n_sampled : int
    exact : bool
        False above 4,000 rows in all, where the energy distance is estimated.
    """

    errors: dict[str, SampleError]
    columns: dict[Any, dict[str, SampleError]] = field(repr=False)
    n_rows: int
    n_sampled: int
    exact: bool


def sample_fidelity(X: Any, X_sample: Any, *, random_state: Seed = 0) -> Fidelity:
    """Measure how well a sample keeps the mean, the variance and the shape of a table.

    Each error is given beside that of 39 random samples of the same size: under-sampled if the
    sample is smaller than the table, and over-sampled if it is larger.

    Parameters
    ----------
    X : table
        The rows of one class. Text, dates and missing values are fine. Of a sparse table, the 500
        densest columns are measured one by one, and all enter the energy distance.
    X_sample : table
        That class after resampling, with the same columns. It may hold synthetic rows.
    random_state : int, RandomState or None, default=0
        Seeds the random samples.

    Examples
    --------
    >>> X = np.arange(1000).reshape(-1, 1)
    >>> ks = sample_fidelity(X, X[5::10]).errors["ks"]
    >>> round(ks.value, 3), ks.finding
    (0.005, 'better')
    >>> sample_fidelity(X, X[:100]).errors["mean"].finding
    'worse'
    """
    SEED.check("random_state", random_state, "sample_fidelity")
    if length_of(X_sample) == 0:
        raise DataError("The sample has no rows. Check that the sampler kept some of this class.")
    whole, sample, rng = as_table(X), as_table(X_sample), check_random_state(random_state)
    _check_alike(whole, sample)
    n_rows, draws = whole.n_rows, random_samples(whole.n_rows, sample.n_rows, rng)
    names = whole.names if whole.names and len(set(whole.names)) == whole.n_columns else None
    is_sparse = sparse.issparse(whole.native)
    found, varying = {}, []
    for position in _densest_columns(whole) if is_sparse else range(whole.n_columns):
        column = pooled_column(whole, sample, position)
        if (of_column := column_errors(column, n_rows, draws)) is not None:
            found[names[position] if names else position] = of_column
            varying += [] if is_sparse else [column]
    overall: dict[str, Floats] = dict.fromkeys(("ks", "energy"), np.zeros(1 + N_DRAWS))
    expected = 0.0
    if found:
        points = pooled_sparse(whole, sample) if is_sparse else pooled_points(varying, n_rows)
        with serial_blas:
            energy, expected = energy_distances(points, n_rows, draws, rng)
        mean, variance, ks = np.transpose(list(found.values()))
        overall = {"mean": _root_mean_square(mean), "variance": _root_mean_square(variance)}
        overall |= {"ks": ks.mean(axis=1), "energy": energy}
    columns = {
        name: _summarised(dict(zip(("mean", "variance", "ks"), errors.T, strict=True)))
        for name, errors in found.items()
    }
    summary = _summarised(overall)
    summary["energy"] = replace(summary["energy"], random=expected)
    exact = n_rows + sample.n_rows <= EXACT_ROWS
    return Fidelity(summary, columns, n_rows, sample.n_rows, exact)


def _check_alike(whole: Table, sample: Table) -> None:
    if whole.n_columns != sample.n_columns:
        raise DataError(
            f"X has {whole.n_columns:,} columns but the sample has {sample.n_columns:,}. Give "
            "both the same columns."
        )
    for ours, theirs in zip(whole.names or (), sample.names or (), strict=False):
        if ours != theirs:
            raise DataError(
                f"The sample has the column {theirs!r} where X has {ours!r}. Give both the same "
                "columns, in the same order."
            )
    if sparse.issparse(whole.native) != sparse.issparse(sample.native):
        raise DataError("Only one of X and the sample is sparse. Convert one of them.")


def _densest_columns(table: Table) -> list[int]:
    numbers: Any = table.numbers()
    filled = np.bincount(numbers.indices, minlength=table.n_columns)
    return sorted(np.argsort(-filled, kind="stable")[:_MAX_SPARSE_COLUMNS].tolist())


def _root_mean_square(errors: Floats) -> Floats:
    """Return each sample's root mean square error, over the columns where it is defined."""
    with np.errstate(invalid="ignore"):
        return np.sqrt(np.nansum(errors**2, axis=1) / (~np.isnan(errors)).sum(axis=1))


def _summarised(errors: dict[str, Floats]) -> dict[str, SampleError]:
    """Summarise arrays that each hold the sample's error, then those of the random samples."""
    summary = {}
    for measure, values in errors.items():
        values = np.where(values < _ROUNDING, 0, values)
        random = values[1:][~np.isnan(values[1:])]
        if len(random) and not np.isnan(values[0]):
            figures = values[0], random.mean(), random.min(), random.max()
            summary[measure] = SampleError(*map(float, figures))
    return summary
