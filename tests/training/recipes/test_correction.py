"""`compare` and `fit` undo the unequal chances of informed under-sampling."""

from dataclasses import replace

import numpy as np
import pytest
from scipy.special import expit
from sklearn.linear_model import LogisticRegression
from sklearn.neighbors import KNeighborsClassifier

from steelyard import compare
from steelyard._features.preparing import prepare
from steelyard._features.schema_learning import ColumnOptions
from steelyard._training.recipes.methods import METHODS
from steelyard._training.recipes.recipe import EncodedTraining
from steelyard._training.recipes.resolving import treated, untreated

RNG = np.random.default_rng(0)
X = RNG.normal(size=(20_000, 2))
TRUTH = expit(1.5 * X[:, 0] - 4.5)
Y = (RNG.random(len(X)) < TRUTH).astype(int)


@pytest.mark.parametrize("model", ["logistic", LogisticRegression()])
@pytest.mark.parametrize("doubled_by", [None, "weights", "inclusion"])
def test_the_true_probabilities_are_recovered(model, doubled_by):
    """Twice the weight for the common class halves the odds, and so does having drawn half."""
    weights = 2.0 - Y if doubled_by == "weights" else None
    problem = prepare(X, Y, ColumnOptions(), sample_weight=weights).problem
    if doubled_by == "inclusion":
        problem = replace(problem, inclusion=np.array([0.5, 1]))
    recipe = treated(untreated(model, problem), METHODS["gus-informed"], 0.5, problem)
    found = recipe.scorer(EncodedTraining.learn(problem, 0))(problem.table)[:, 1]
    truth = TRUTH if doubled_by is None else TRUTH / (2 - TRUTH)
    assert np.abs(found - truth).mean() < 0.12 * truth.mean()


def test_a_model_without_weights_is_skipped():
    quick = {"folds": 2, "repeats": 1, "tune": False, "n_jobs": 1}
    model = KNeighborsClassifier()
    study = compare(X[:1000], Y[:1000], methods=["gus-informed"], model=model, **quick)
    assert "takes no sample_weight" in study.skipped[0].reason
