"""steelyard's own models, behind scikit-learn's protocol so that any ensemble can hold them."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from typing import Any, Literal, Self

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin

from steelyard._core.arrays import Array, Floats
from steelyard._model.arrays import Oblique, Part, Trees, Vote, probabilities_of, rescaled
from steelyard._training.learners.additive import Layout, fit_additive
from steelyard._training.learners.linear import SPREADS, Form, fit_linear
from steelyard._training.learners.network import DECAYS, fit_networks
from steelyard._training.learners.training_rows import TrainingRows
from steelyard._training.learners.trees import boost, grow_trees, rotate

Purpose = Literal["kept", "measured", "tuning"]

AVERAGED = ("logistic", "forest", "lightgbm")
FORESTS = ("forest", "extra-trees", "rotation-trees")

# Rows of one class, beyond which a model gains little for the time that it takes.
_MAX_LINEAR_ROWS, _MAX_ROWS = 15_000, 60_000
_TREE_SHARES = {"kept": 1.0, "measured": 1 / 3, "tuning": 0.12}
# Boosting in fewer, longer steps reaches nearly the same model.
_ROUND_SHARES = {"kept": 0.8, "measured": 0.5, "tuning": 0.25}
_ROTATION_SHARE = 0.6  # Each of these trees costs as much as two or three others.
_MIN_BALANCED_ROWS = 30


class BuiltinClassifier(ClassifierMixin, BaseEstimator):
    """A named model, for encoded float32 features. It runs on one thread.

    `n_peers` is the size of the ensemble that it is a member of, which shares out one model's trees
    and rounds. `purpose` sets how many there are: most in the model that is kept, fewest in one
    that only tunes a threshold.
    With `ratio`, a forest draws the classes in that ratio for each tree. A scorecard's features
    are the numbers of bands, which `band_layout` describes.
    """

    def __init__(
        self,
        name: str,
        *,
        n_peers: int = 1,
        purpose: Purpose = "measured",
        ratio: float | None = None,
        band_layout: Layout = (),
        random_state: int | None = None,
    ) -> None:
        self.name = name
        self.n_peers = n_peers
        self.purpose = purpose
        self.ratio = ratio
        self.band_layout = band_layout
        self.random_state = random_state

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        self.classes_, codes = np.unique(y, return_inverse=True)
        X = np.ascontiguousarray(X, dtype=np.float32)
        rows = TrainingRows(X, codes, sample_weight, len(self.classes_))
        self.part_ = self._learn(self.name, rows)
        return self

    def predict_proba(self, X: Any) -> Floats:
        return probabilities_of(self.part_, np.ascontiguousarray(X, dtype=np.float32))

    def predict(self, X: Any) -> Array:
        return self.classes_[self.predict_proba(X).argmax(axis=1)]

    def _learn(self, name: str, rows: TrainingRows) -> Part:
        if name == "average":
            parts = tuple(self._learn(each, rows) for each in AVERAGED)
            return Vote("shares", parts, np.full(len(parts), 1 / len(parts)))
        learn, max_rows = _LEARNERS[name]
        rng, inclusion = np.random.RandomState(self.random_state), None
        if max_rows is not None and self.ratio is None:
            rows, inclusion = rows.at_most(max_rows * 2 // min(rows.n_classes, 6), rng)
        return rescaled(learn(self, rows, rng), inclusion)


def _linear(
    form: Form, model: BuiltinClassifier, rows: TrainingRows, rng: np.random.RandomState
) -> Part:
    return fit_linear(rows, form, SPREADS[form], rng)


def _scorecard(model: BuiltinClassifier, rows: TrainingRows, rng: np.random.RandomState) -> Part:
    return fit_additive(rows, model.band_layout)


def _network(model: BuiltinClassifier, rows: TrainingRows, rng: np.random.RandomState) -> Part:
    if model.n_peers > 1:  # Strict, or one that saw only hard rows runs wild on the rest.
        return fit_networks(rows, DECAYS[:1], rng)
    return fit_networks(rows, DECAYS * 2 if model.purpose == "kept" else DECAYS, rng)


def _forest(
    kind: str, model: BuiltinClassifier, rows: TrainingRows, rng: np.random.RandomState
) -> Part:
    sizes = None
    if model.ratio is not None:
        least = max(rows.counts.min(), _MIN_BALANCED_ROWS)
        sizes = np.clip(rows.counts, least, round(least / model.ratio))
    share = _TREE_SHARES[model.purpose] / model.n_peers
    share *= _ROTATION_SHARE if kind == "rotation-trees" else 1
    n_trees = max(2, round(share * np.clip(2_500_000 // len(rows.codes), 80, 300)))
    basis, n_tried = None, None
    if kind == "rotation-trees":
        basis, rows, n_tried = rotate(rows, rng)
    grown = grow_trees(
        rows, n_trees, rng, random_cuts=kind != "forest", sizes=sizes, n_tried=n_tried
    )
    trees = Trees.pack(grown, "shares")
    return trees if basis is None else Oblique(basis, trees)


def _boosted(
    deep: bool, model: BuiltinClassifier, rows: TrainingRows, rng: np.random.RandomState
) -> Part:
    return boost(rows, rng, deep=deep, effort=min(_ROUND_SHARES[model.purpose], 2 / model.n_peers))


_LEARNERS: dict[str, tuple[Callable[..., Part], int | None]] = {
    "logistic": (partial(_linear, "linear"), _MAX_LINEAR_ROWS),
    "spline-logistic": (partial(_linear, "splines"), _MAX_LINEAR_ROWS),
    "kernel-logistic": (partial(_linear, "kernel"), _MAX_LINEAR_ROWS),
    "scorecard": (_scorecard, _MAX_LINEAR_ROWS),
    "neural-net": (_network, _MAX_ROWS),
    **{kind: (partial(_forest, kind), _MAX_ROWS) for kind in FORESTS},
    "lightgbm": (partial(_boosted, False), None),
    "deep-lightgbm": (partial(_boosted, True), None),
}
