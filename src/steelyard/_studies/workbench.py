"""Fits treatments on one set of training rows. Nothing here sees the labels of scored rows."""

from __future__ import annotations

from collections.abc import Callable
from functools import cached_property
from typing import Any

import numpy as np
from scipy.special import expit
from sklearn.base import clone

from steelyard._core.arrays import Floats, Matrix
from steelyard._delegation import fit_clone, takes
from steelyard._features.encoding import Encoder
from steelyard._sampling.planned import only_plans
from steelyard._stats.odds import rescale
from steelyard._studies.treatments import Treatment
from steelyard._tables import Table, as_table
from steelyard._validation.problem import Problem
from steelyard._validation.splits import Split
from steelyard.exceptions import DataError


class Workbench:
    """One fit's rows. Its encoding and neighbour searches serve every treatment."""

    def __init__(self, problem: Problem, fit: Split) -> None:
        self._train, self._seed = problem.take(fit.train), fit.seed
        self._encoder = Encoder.learn(self._train.table)
        self._scored = self._encoder.encode(as_table(problem.table.take(fit.scored)))

    @cached_property
    def _encoded(self) -> Matrix:
        return self._encoder.encode(self._train.table)

    def scores(self, treatment: Treatment) -> Floats:
        """Fit on the training rows, and give the scored rows a score for each class."""
        return self._scores(treatment, self._fit(treatment), self._scored)

    def scorer(self, treatment: Treatment) -> Callable[[Table], Floats]:
        """Fit on the training rows, and return what scores any table of the same columns."""
        model = self._fit(treatment)
        return lambda table: self._scores(treatment, model, self._encoder.encode(table))

    def _scores(self, treatment: Treatment, model: Any, X: Matrix) -> Floats:
        scores, inclusion = (
            _scores_of(model, X, self._train.labels.n_classes),
            self._train.inclusion,
        )
        # A sample tilts the odds, unless the treatment goes on to set a balance of its own.
        if inclusion is not None and treatment.family in ("baseline", "clean"):
            return rescale(scores, 1 / inclusion)
        return scores

    def _fit(self, treatment: Treatment) -> Any:
        train = self._train
        given = {
            "sample_weight": train.weights,
            "groups": train.groups if takes(treatment.model, "groups") else None,
        }
        carried = {name: values for name, values in given.items() if values is not None}
        if treatment.sampler is None:
            X, codes = self._encoded, train.labels.codes
        else:
            X, codes, *followed = self._resample(self._seeded(treatment.sampler), carried)
            carried = dict(zip(carried, followed, strict=False))
        return fit_clone(self._seeded(treatment.model), X, codes, **(given | carried), params={})

    def _resample(self, sampler: Any, carried: dict[str, Any]) -> tuple[Any, ...]:
        train = self._train
        if only_plans(sampler):
            # It gets the labels as spelled, which its strategy and its messages refer to.
            table, _, *followed = sampler.fit_resample(train.table, train.labels.values, **carried)
            X, codes = (
                self._encoder.encode(as_table(table)),
                train.labels.codes[sampler.plan_.source],
            )
        else:  # Other code expects plain numbers.
            X, codes, *followed = sampler.fit_resample(self._encoded, train.labels.codes, **carried)
        left = np.bincount(codes, minlength=train.labels.n_classes)
        if np.count_nonzero(left) < 2:
            raise DataError(
                f"It removed every row of class {train.labels.label(int(left.argmin()))!r}."
            )
        return X, codes, *followed

    def _seeded(self, estimator: Any) -> Any:
        """A clone in which every seed that the user left open is this fit's."""
        estimator = clone(estimator, safe=False)
        params = estimator.get_params() if hasattr(estimator, "get_params") else {}
        unset = [
            name
            for name, value in params.items()
            if name.split("__")[-1] == "random_state" and value is None
        ]
        return estimator.set_params(**dict.fromkeys(unset, self._seed)) if unset else estimator


def _scores_of(model: Any, X: Matrix, n_classes: int) -> Floats:
    """A margin is squashed into (0, 1), so that 0.5 is the model's own cut for every model."""
    scores = np.zeros((X.shape[0], n_classes))
    if hasattr(model, "predict_proba"):
        scores[:, model.classes_] = model.predict_proba(X)
    elif hasattr(model, "decision_function"):
        margins = np.asarray(model.decision_function(X), dtype=np.float64)
        scores[:, model.classes_] = expit(
            np.column_stack([-margins, margins]) if margins.ndim == 1 else margins
        )
    else:
        scores[np.arange(len(scores)), model.predict(X)] = 1
    return scores
