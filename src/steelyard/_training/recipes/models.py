"""The short names of models. Each means the same model in `compare` and in `fit`."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

from sklearn.ensemble import AdaBoostClassifier, RandomForestClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.svm import LinearSVC
from sklearn.tree import DecisionTreeClassifier

from steelyard._core.params import did_you_mean
from steelyard._training.learners.builtin import BuiltinClassifier
from steelyard.exceptions import InvalidParameterError


@dataclass(frozen=True)
class NamedModel:
    name: str
    does: str
    smooth: bool = False  # Whether its scores come from logits, and so never reach 0.
    needs_lightgbm: bool = False
    banded: bool = False  # Whether it reads the bands of the raw columns, not the usual features.
    make: Callable[[], Any] | None = None  # If it is not one of steelyard's own.
    for_sparse: Callable[[], Any] | None = None  # Ours need dense rows.

    def build(self, *, sparse: bool = False) -> Any:
        if self.make is not None:
            return self.make()
        if not sparse:
            return BuiltinClassifier(self.name)
        if self.for_sparse is None:
            takers = [model.name for model in MODELS.values() if model.make or model.for_sparse]
            raise InvalidParameterError(
                f"{self.name} needs dense rows, and this sparse matrix is too large to make dense. "
                f"Use {', '.join(takers)}, or a classifier of your own."
            )
        return self.for_sparse()


def _plain_lightgbm() -> Any:
    from lightgbm import LGBMClassifier

    return LGBMClassifier(n_jobs=1, verbose=-1)


# fmt: off
_MODELS = (
    NamedModel("forest", "A random forest.", for_sparse=RandomForestClassifier),
    NamedModel("logistic", "Logistic regression, with its L2 penalty chosen by the evidence.",
               smooth=True, for_sparse=partial(LogisticRegression, max_iter=1000)),
    NamedModel("lightgbm", "Boosted trees, small and heavily shrunk, for noisy labels.",
               smooth=True, needs_lightgbm=True, for_sparse=_plain_lightgbm),
    NamedModel("average", "The mean probability of logistic, forest and lightgbm.",
               smooth=True, needs_lightgbm=True),
    NamedModel("scorecard", "Logistic regression on each column's bands, to be read whole.",
               smooth=True, banded=True),
    NamedModel("deep-lightgbm", "Boosted trees, large and hardly shrunk, for clean labels.",
               smooth=True, needs_lightgbm=True),
    NamedModel("extra-trees", "Extremely randomised trees, grown out."),
    NamedModel("rotation-trees", "Extra-trees on rotated groups of columns."),
    NamedModel("spline-logistic", "Logistic regression on a linear spline of each column.",
               smooth=True),
    NamedModel("kernel-logistic", "Logistic regression on random Fourier features.", smooth=True),
    NamedModel("neural-net", "Networks with one hidden layer.", smooth=True),
    NamedModel("svm", "scikit-learn's LinearSVC.", smooth=True, make=LinearSVC),
    NamedModel("adaboost", "AdaBoost on stumps.", smooth=True, make=AdaBoostClassifier),
    NamedModel("tree", "One decision tree.", make=DecisionTreeClassifier),
    NamedModel("stumps", "A tree of one split.", make=partial(DecisionTreeClassifier, max_depth=1)),
)
# fmt: on
MODELS = {model.name: model for model in _MODELS}


def find_model(name: str) -> NamedModel:
    key = name.strip().lower().replace("_", "-")
    if key not in MODELS:
        raise InvalidParameterError(
            f"There is no model {name!r}.{did_you_mean(key, MODELS)} The models are "
            f"{', '.join(MODELS)}."
        )
    return MODELS[key]
