"""A treatment and a model, and how the pair is fitted on the training rows of a fold."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from sklearn.base import clone

from steelyard._core.arrays import Floats, Indices, Matrix
from steelyard._core.delegation import fit_clone, takes
from steelyard._core.tables import Table, as_table
from steelyard._core.threads import serial_blas
from steelyard._evaluation.validation.cross_fit import Fold
from steelyard._evaluation.validation.problem import Problem
from steelyard._features.table_encoding import Encoder, SparseScaler, learn_encoder
from steelyard._model.arrays import ExternalEstimator, Part, probabilities_of, rescaled
from steelyard._sampling.algorithms.search import ONLY_TRAINING_ROWS
from steelyard._sampling.planned import only_plans, weights_rows
from steelyard._training.learners.builtin import (
    MODELS,
    USERS_MODEL,
    LearnEncoder,
    ModelSpec,
    Purpose,
)
from steelyard._training.learners.conversion import as_part
from steelyard._training.recipes.methods import Family
from steelyard.exceptions import DataError, Remedy, SteelyardError


def split_correction(sampler: Any, classifier: Any, train: Problem) -> tuple[Floats, Floats]:
    """Return weights for the sampler's rows, and each class's sampling rate that is left to undo.

    Any factor of a whole class can move from the weights to the odds. With none moved, a flexible
    model overestimates the rare class, and with all moved it underestimates it. Half, on the log
    scale, also ranks best.
    """
    if not takes(classifier, "sample_weight"):
        raise DataError(
            f"{type(classifier).__name__} takes no sample_weight, so it would learn the biased "
            "sample as it is. Use a model that takes weights, or the method gus."
        )
    rows: Indices = sampler.plan_.source
    codes, weights = train.labels.codes[rows], sampler.sample_weight_
    factors = np.ones(train.labels.n_classes)
    if hasattr(classifier, "predict_proba"):  # Only log-odds can be shifted, and not margins.
        kept = np.bincount(codes, minlength=len(factors))
        factors = np.sqrt(np.maximum(train.labels.counts, 1) / np.maximum(kept, 1))
    own = 1 if train.weights is None else train.weights[rows]
    before = 1 if train.inclusion is None else train.inclusion
    return own * weights / factors[codes], before / factors


@dataclass(frozen=True, eq=False)
class EncodedTraining:
    """Training rows with the encoder that was learned from them, before any resampling."""

    problem: Problem
    encoder: Encoder | SparseScaler
    X: Matrix
    seed: int

    @classmethod
    def learn(
        cls, problem: Problem, seed: int, encoder: LearnEncoder = learn_encoder
    ) -> EncodedTraining:
        return cls(problem, *encoder(problem, seed), seed)


def _encoded_training(fold: Fold, encoder: LearnEncoder) -> EncodedTraining:
    return EncodedTraining.learn(fold.problem.take(fold.split.train), fold.split.seed, encoder)


def _encoded_test(fold: Fold, encoder: LearnEncoder) -> Matrix:
    learned = fold.once(_encoded_training, encoder).encoder
    return learned.encode(fold.problem.take(fold.split.test).table)


@dataclass(frozen=True, eq=False)
class Recipe:
    name: str  # Unique among those that are fitted together.
    method: str
    family: Family
    model: str
    classifier: Any
    sampler: Any = None
    ratio: float | None = None
    smooth: bool = False  # Whether its scores come from logits, and so never reach 0.
    obstacle: str | None = None  # Why it cannot run, where that is known in advance.
    given_model: Any = None  # The user's own estimators, where the model or the method has no name.
    given: Any = None

    @property
    def spec(self) -> ModelSpec:
        return MODELS[self.model] if self.given_model is None else USERS_MODEL

    @property
    def gives_probabilities(self) -> bool:
        """Whether its scores are probabilities, and not squashed margins or votes for one class."""
        return hasattr(self.classifier, "predict_proba")

    def scores(self, fold: Fold) -> Floats:
        purpose: Purpose = "tuning" if fold.split.rough else "measured"
        with serial_blas:
            part = self._fit(fold.once(_encoded_training, self.spec.encoder), purpose)
            return probabilities_of(part, fold.once(_encoded_test, self.spec.encoder))

    def scorer(self, training: EncodedTraining) -> Callable[[Table], Floats]:
        """Fit as on a fold, and return what scores any table of the same columns."""
        part = self._fit(training, "measured")
        return lambda table: probabilities_of(part, training.encoder.encode(table))

    def fit(self, training: EncodedTraining) -> Part:
        """Fit the final model at full size, and return it as plain arrays if it converts."""
        with serial_blas:
            return self._fit(training, "kept")

    def _fit(self, training: EncodedTraining, purpose: Purpose) -> Part:
        train = training.problem
        given = {
            "sample_weight": train.weights,
            "groups": train.groups if takes(self.classifier, "groups") else None,
        }
        carried = {name: values for name, values in given.items() if values is not None}
        X, codes = training.X, train.labels.codes
        # Sampling by class biased the odds. Undo that, unless the treatment rebalances anyway.
        inclusion = train.inclusion if self.family in ("baseline", "rule", "clean") else None
        if self.sampler is not None:
            sampler = _prepared(self.sampler, training.seed)
            try:
                X, codes, carried = _resample(sampler, training, carried)
            except SteelyardError as error:
                if self.given is not None or error.remedy is None:
                    raise
                # A method that was only named has no parameters for the user to change.
                advice = "Use another method, such as ros."
                if error.code == "too_few_neighbours":
                    advice = f"{ONLY_TRAINING_ROWS} {advice}"
                raise DataError(replace(error.notice, remedy=Remedy(advice))) from None
            if weights_rows(sampler):
                weights, inclusion = split_correction(sampler, self.classifier, train)
                carried["sample_weight"] = weights
        described: dict[str, Any] = {}
        if self.spec.readable and isinstance(training.encoder, Encoder):
            described["band_layout"] = training.encoder.features
            # The curvature on rebalanced rows is not that of the table, and gives no interval.
            if self.family in ("baseline", "rule"):
                own = np.arange(train.n_rows) if train.units is None else train.units
                described["row_units"] = own
        classifier = _prepared(self.classifier, training.seed, purpose, **described)
        fitted = fit_clone(classifier, X, codes, **(given | carried), params={})
        n_classes = train.labels.n_classes
        part = (
            as_part(fitted, X, n_classes)
            if purpose == "kept"
            else ExternalEstimator(fitted, n_classes)
        )
        return rescaled(part, inclusion)


def _resample(
    sampler: Any, training: EncodedTraining, carried: dict[str, Any]
) -> tuple[Matrix, Indices, dict[str, Any]]:
    labels = training.problem.labels
    if only_plans(sampler):
        # It gets the raw columns, and the labels as spelled, which its messages refer to.
        table, _, *followed = sampler.fit_resample(training.problem.table, labels.values, **carried)
        source = sampler.plan_.source
        X = training.encoder.encode_resampled(as_table(table), training.X, source)
        codes = labels.codes[source]
    else:  # Other libraries' samplers expect plain numbers.
        X, codes, *followed = sampler.fit_resample(training.X, labels.codes, **carried)
    erased = (np.bincount(codes, minlength=labels.n_classes) == 0) & (labels.counts > 0)
    if erased.any():
        raise DataError(f"It removed every row of class {labels.label(int(erased.argmax()))!r}.")
    return X, codes, dict(zip(carried, followed, strict=False))


def _prepared(estimator: Any, seed: int, purpose: Purpose = "measured", **described: Any) -> Any:
    """Return a clone with every unset seed and purpose filled in, and what is `described`."""
    estimator = clone(estimator, safe=False)
    params = estimator.get_params() if hasattr(estimator, "get_params") else {}
    settings: dict[str, Any] = {}
    for name, value in params.items():
        if name.split("__")[-1] == "random_state" and value is None:
            settings[name] = seed
        elif name.split("__")[-1] == "purpose" and value == "measured":
            settings[name] = purpose
        elif name.split("__")[-1] in described:
            settings[name] = described[name.split("__")[-1]]
    return estimator.set_params(**settings) if settings else estimator
