"""The named models: one `ModelSpec` for each, and the estimator that fits steelyard's own.

A name means the same model in `compare` and in `fit`. To add a model, add a row to `_SPECS`.
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import KW_ONLY, dataclass
from functools import partial
from typing import Any, Literal, Self

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.ensemble import AdaBoostClassifier, RandomForestClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.svm import LinearSVC
from sklearn.tree import DecisionTreeClassifier

from steelyard._core.arrays import Array, Floats, Indices, Matrix
from steelyard._core.params import did_you_mean
from steelyard._evaluation.validation.problem import Problem
from steelyard._features.table_encoding import (
    Encoder,
    SparseScaler,
    learn_band_encoder,
    learn_encoder,
    learn_equation_encoder,
)
from steelyard._model.arrays import Oblique, Part, Trees, Vote, probabilities_of, rescaled
from steelyard._training.learners.additive import Layout, fit_additive
from steelyard._training.learners.equation import fit_equation
from steelyard._training.learners.linear import SPREADS, Form, fit_linear
from steelyard._training.learners.network import DECAYS, fit_networks
from steelyard._training.learners.training_rows import TrainingRows
from steelyard._training.learners.trees import boost, grow_trees, rotate
from steelyard.exceptions import InvalidParameterError

Purpose = Literal["kept", "measured", "tuning"]
LearnEncoder = Callable[[Problem, int], tuple[Encoder | SparseScaler, Matrix]]

AVERAGED = ("logistic", "forest", "lightgbm")

_MAX_LINEAR_ROWS, _MAX_ROWS = 15_000, 60_000
_TREE_SHARES = {"kept": 1.0, "measured": 1 / 3, "tuning": 0.12}
# Boosting in fewer, longer steps reaches nearly the same model.
_ROUND_SHARES = {"kept": 0.8, "measured": 0.5, "tuning": 0.25}
_ROTATION_SHARE = 0.6  # Each of these trees costs as much as two or three others.
_MIN_BALANCED_ROWS = 30


@dataclass(frozen=True)
class ModelSpec:
    """Everything that training needs to know about a named model."""

    name: str
    description: str
    learn: Callable[[BuiltinClassifier, TrainingRows, np.random.RandomState], Part] | None = None
    _: KW_ONLY
    # Another library's estimator. It is used if there is no `learn`, or the rows are sparse.
    external: Callable[[], Any] | None = None
    encoder: LearnEncoder = learn_encoder
    max_rows: int | None = None  # For each class. More would add time, and little accuracy.
    # Its place among the default candidates. A time budget cuts the last, so unlike ones go first.
    default_rank: int | None = None
    smooth: bool = True  # Whether its scores come from logits, and so never reach 0.
    forest: bool = False  # Whether it can draw a balanced sample for each tree.
    # Whether it is one formula for people to read, which no ensemble or calibration curve may hide.
    readable: bool = False
    needs_lightgbm: bool = False

    def build(self, *, sparse: bool = False) -> Any:
        """Return the unfitted estimator."""
        if self.learn is not None and not sparse:
            return BuiltinClassifier(self.name)
        if self.external is None:
            takers = ", ".join(spec.name for spec in MODELS.values() if spec.external)
            raise InvalidParameterError(
                f"{self.name} needs dense rows, and this sparse matrix is too large to make dense. "
                f"Use {takers}, or a classifier of your own."
            )
        return self.external()


class BuiltinClassifier(ClassifierMixin, BaseEstimator):
    """One of steelyard's own models as a scikit-learn classifier, so that ensembles can hold it.

    It takes encoded float32 features, and runs on one thread.
    `n_peers` is the size of the ensemble that it is a member of, which shares out one model's trees
    and rounds. `purpose` sets how many there are: most in the model that is kept, fewest in one
    that only tunes a threshold.
    With `ratio`, a forest draws the classes in that ratio for each tree.
    `band_layout` has the encoders of a scorecard's or an equation's features.
    Those models get intervals only if they are kept, and given `row_units`: a number for
    each row, which dependent rows share.
    """

    row_units: Indices | None = None  # The pickles of earlier releases lack it.

    def __init__(
        self,
        name: str,
        *,
        n_peers: int = 1,
        purpose: Purpose = "measured",
        ratio: float | None = None,
        band_layout: Layout = (),
        row_units: Indices | None = None,
        random_state: int | None = None,
    ) -> None:
        self.name = name
        self.n_peers = n_peers
        self.purpose = purpose
        self.ratio = ratio
        self.band_layout = band_layout
        self.row_units = row_units
        self.random_state = random_state

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        self.classes_, codes = np.unique(y, return_inverse=True)
        X = np.ascontiguousarray(X, dtype=np.float32)
        rows = TrainingRows(X, codes, sample_weight, len(self.classes_), self.row_units)
        self.part_ = self._learn(MODELS[self.name], rows)
        return self

    def predict_proba(self, X: Any) -> Floats:
        return probabilities_of(self.part_, np.ascontiguousarray(X, dtype=np.float32))

    def predict(self, X: Any) -> Array:
        return self.classes_[self.predict_proba(X).argmax(axis=1)]

    def _learn(self, spec: ModelSpec, rows: TrainingRows) -> Part:
        assert spec.learn is not None
        rng, inclusion = np.random.RandomState(self.random_state), None
        if spec.max_rows is not None and self.ratio is None:
            rows, inclusion = rows.at_most(spec.max_rows * 2 // min(rows.n_classes, 6), rng)
        return rescaled(spec.learn(self, rows, rng), inclusion)


def _average(model: BuiltinClassifier, rows: TrainingRows, rng: np.random.RandomState) -> Part:
    parts = tuple(model._learn(MODELS[name], rows) for name in AVERAGED)
    return Vote("shares", parts, np.full(len(parts), 1 / len(parts)))


def _linear(
    form: Form, model: BuiltinClassifier, rows: TrainingRows, rng: np.random.RandomState
) -> Part:
    return fit_linear(rows, form, SPREADS[form], rng)


def _scorecard(model: BuiltinClassifier, rows: TrainingRows, rng: np.random.RandomState) -> Part:
    return fit_additive(rows, model.band_layout, kept=model.purpose == "kept")


def _equation(model: BuiltinClassifier, rows: TrainingRows, rng: np.random.RandomState) -> Part:
    return fit_equation(rows, model.band_layout, kept=model.purpose == "kept")


def _network(model: BuiltinClassifier, rows: TrainingRows, rng: np.random.RandomState) -> Part:
    if model.n_peers > 1:  # A member that saw only hard rows needs the strongest weight decay.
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


def _plain_lightgbm() -> Any:
    from lightgbm import LGBMClassifier

    return LGBMClassifier(n_jobs=1, verbose=-1)


def _bands(problem: Problem, seed: int) -> tuple[Encoder, Matrix]:
    return learn_band_encoder(problem)


def _numbers_and_bands(problem: Problem, seed: int) -> tuple[Encoder, Matrix]:
    return learn_equation_encoder(problem)


# fmt: off
_SPECS = (
    ModelSpec("forest", "A random forest.", partial(_forest, "forest"), max_rows=_MAX_ROWS,
              default_rank=7, smooth=False, forest=True, external=RandomForestClassifier),
    ModelSpec("logistic", "Logistic regression, with its L2 penalty chosen by the evidence.",
              partial(_linear, "linear"), max_rows=_MAX_LINEAR_ROWS, default_rank=2,
              external=partial(LogisticRegression, max_iter=1000)),
    ModelSpec("lightgbm", "Boosted trees, small and heavily shrunk, for noisy labels.",
              partial(_boosted, False), default_rank=1, needs_lightgbm=True,
              external=_plain_lightgbm),
    ModelSpec("average", "The mean probability of logistic, forest and lightgbm.", _average,
              needs_lightgbm=True),
    ModelSpec("scorecard", "Logistic regression on each column's bands, to be read whole.",
              _scorecard, encoder=_bands, max_rows=_MAX_LINEAR_ROWS, readable=True),
    ModelSpec("equation", "Logistic regression with splines where numbers bend, to be read whole.",
              _equation, encoder=_numbers_and_bands, max_rows=_MAX_ROWS, readable=True),
    ModelSpec("deep-lightgbm", "Boosted trees, large and hardly shrunk, for clean labels.",
              partial(_boosted, True), default_rank=5, needs_lightgbm=True),
    ModelSpec("extra-trees", "Extremely randomised trees, grown out.",
              partial(_forest, "extra-trees"), max_rows=_MAX_ROWS, default_rank=6, smooth=False,
              forest=True),
    ModelSpec("rotation-trees", "Extra-trees on rotated groups of columns.",
              partial(_forest, "rotation-trees"), max_rows=_MAX_ROWS, default_rank=3, smooth=False,
              forest=True),
    ModelSpec("spline-logistic", "Logistic regression on a linear spline of each column.",
              partial(_linear, "splines"), max_rows=_MAX_LINEAR_ROWS, default_rank=8),
    ModelSpec("kernel-logistic", "Logistic regression on random Fourier features.",
              partial(_linear, "kernel"), max_rows=_MAX_LINEAR_ROWS),
    ModelSpec("neural-net", "Networks with one hidden layer.", _network, max_rows=_MAX_ROWS,
              default_rank=4),
    ModelSpec("svm", "scikit-learn's LinearSVC.", external=LinearSVC),
    ModelSpec("adaboost", "AdaBoost on stumps.", external=AdaBoostClassifier),
    ModelSpec("tree", "One decision tree.", external=DecisionTreeClassifier, smooth=False),
    ModelSpec("stumps", "A tree of one split.", smooth=False,
              external=partial(DecisionTreeClassifier, max_depth=1)),
)
# fmt: on
MODELS = {spec.name: spec for spec in _SPECS}
USERS_MODEL = ModelSpec("", "A classifier of the caller's own.", smooth=False)


def find_model(name: str) -> ModelSpec:
    key = name.strip().lower().replace("_", "-")
    if key not in MODELS:
        raise InvalidParameterError(
            f"There is no model {name!r}.{did_you_mean(key, MODELS)} The models are "
            f"{', '.join(MODELS)}."
        )
    return MODELS[key]
