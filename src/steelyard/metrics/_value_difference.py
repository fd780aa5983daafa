"""The value difference metric (Stanfill and Waltz, 1986)."""

from __future__ import annotations

from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from sklearn.base import BaseEstimator
from sklearn.utils.validation import check_is_fitted, validate_data

from steelyard._core.labels import Labels
from steelyard._core.params import Rule, check_params, integer, one_of, real
from steelyard._evaluation.stats.inputs import as_labels
from steelyard._sampling.algorithms.smote_categories import class_shares
from steelyard.exceptions import DataError, InvalidParameterError

_RULES = {
    "n_categories": one_of("auto")
    | Rule(
        "a list of whole numbers",
        lambda value: np.ndim(value) == 1 and np.asarray(value).dtype.kind in "iu",
    ),
    "k": integer(1),
    "r": real(0, open_low=True),
}


class ValueDifferenceMetric(BaseEstimator):
    """A distance between rows of categories: two values are near if they predict the same classes.

    Each value stands for the vector of P(class | value). The distance between two rows is the sum,
    over features, of the Minkowski-`k` distance between those vectors raised to the power `r`.

    Parameters
    ----------
    n_categories : "auto" or array-like of shape (n_features,), default="auto"
        The number of categories of each feature. "auto" takes the largest code plus one.
    k : int, default=1
        The order of the distance between two values.
    r : float, default=2
        The power to which each feature's distance is raised.

    Attributes
    ----------
    n_categories_ : ndarray of shape (n_features,)
    proba_per_class_ : list of ndarray of shape (n_categories, n_classes)
        For each feature, P(class | value). All 0 for a value that `fit` never saw.
    n_features_in_ : int
    feature_names_in_ : ndarray of shape (n_features,)
        Only if `X` had column names.

    Examples
    --------
    >>> metric = ValueDifferenceMetric().fit([[0], [0], [1], [1], [2]], ["a", "a", "a", "b", "b"])
    >>> metric.pairwise([[0], [1], [2]])
    array([[0., 1., 4.],
           [1., 0., 1.],
           [4., 1., 0.]])
    """

    def __init__(self, *, n_categories: Any = "auto", k: int = 1, r: float = 2) -> None:
        self.n_categories = n_categories
        self.k = k
        self.r = r

    def fit(self, X: Any, y: Any) -> Self:
        """Learn P(class | value) from `X`, which holds codes 0, 1, … as `OrdinalEncoder` gives."""
        check_params(self, _RULES)
        codes = self._as_codes(X, reset=True)
        labels = Labels.encode(as_labels("y", y, len(codes)))
        auto = isinstance(self.n_categories, str)
        sizes = codes.max(axis=0) + 1 if auto else np.array(self.n_categories)
        if len(sizes) != codes.shape[1]:
            raise InvalidParameterError(
                f"n_categories has {len(sizes)} entries, but X has {codes.shape[1]} features. "
                "Give one per feature, or 'auto'."
            )
        _check_range(codes, sizes)
        self.n_categories_ = sizes
        columns = zip(codes.T, sizes.tolist(), strict=True)
        self.proba_per_class_ = [class_shares(column, labels, size) for column, size in columns]
        return self

    def pairwise(self, X: Any, Y: Any = None) -> NDArray[np.float64]:
        """The distance from each row of `X` to each row of `Y`, which is `X` by default."""
        check_is_fitted(self)
        left = self._as_codes(X, reset=False)
        right = left if Y is None else self._as_codes(Y, reset=False)
        _check_range(left, self.n_categories_)
        _check_range(right, self.n_categories_)
        distances = np.zeros((len(left), len(right)))
        for shares, here, there in zip(self.proba_per_class_, left.T, right.T, strict=True):
            # Only the values that occur are compared, and each pair of them once.
            values, rows = np.unique(here, return_inverse=True)
            others, columns = np.unique(there, return_inverse=True)
            powers = sum(np.abs(of[values, None] - of[others]) ** self.k for of in shares.T)
            distances += ((powers ** (1 / self.k)) ** self.r)[np.ix_(rows, columns)]
        return distances

    def _as_codes(self, X: Any, *, reset: bool) -> NDArray[np.intp]:
        values = validate_data(self, X, reset=reset, dtype=np.float64)
        if (values < 0).any() or (values != np.rint(values)).any():
            raise DataError(
                "Negative values in data or fractions are not category codes, which run 0, 1, 2, … "
                "Encode X with OrdinalEncoder first."
            )
        return values.astype(np.intp)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.positive_only = tags.input_tags.categorical = True
        tags.target_tags.required = True
        return tags


def _check_range(codes: NDArray[np.intp], sizes: NDArray[np.intp]) -> None:
    highest = codes.max(axis=0)
    if (beyond := np.flatnonzero(highest >= sizes)).size:
        feature = beyond[0]
        raise DataError(
            f"Feature {feature} holds the code {highest[feature]}, but has only {sizes[feature]} "
            "categories. Fit with n_categories large enough for every code."
        )
