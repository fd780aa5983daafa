"""A named model is one row, and a named method's errors name no parameter."""

import numpy as np
import pytest

from steelyard import RareEventClassifier, compare
from steelyard._features.table_encoding import Encoder, learn_plain_encoder
from steelyard._training.learners.builtin import MODELS, ModelSpec
from steelyard.exceptions import DataError
from steelyard.over_sampling import SMOTE

X = np.random.default_rng(0).normal(size=(300, 2))


def test_a_new_row_brings_its_own_encoder_to_fit_and_compare(monkeypatch):
    def first_column(problem, seed):
        encoder = Encoder(learn_plain_encoder(problem.table, problem.fields).features[:1])
        return encoder, encoder.encode(problem.table)

    spec = ModelSpec("first", "", MODELS["logistic"].learn, encoder=first_column)
    monkeypatch.setitem(MODELS, "first", spec)
    y = X.sum(axis=1) > 1.5
    model = RareEventClassifier(model="first", treatment="none", n_jobs=1, random_state=0).fit(X, y)
    assert np.array_equal(model.predict_proba(X), model.predict_proba(X * [1, -1]))
    study = compare(
        X, y, methods=["none"], model="first", folds=2, repeats=1, tune=False, n_jobs=1,
        random_state=0,
    )  # fmt: skip
    auc = {result.model: result.metrics["roc_auc"].mean for result in study.models}
    assert 0.7 < auc["first"] < 0.95 < auc["logistic"]


def test_too_few_neighbours_has_a_remedy_for_each_caller():
    y = np.arange(300) < 5
    with pytest.raises(DataError) as caught:
        SMOTE().fit_resample(X, y)
    assert caught.value.code == "too_few_neighbours"
    assert "k_neighbors=4 or lower" in caught.value.remedy.python
    assert "--neighbors 4 or lower" in caught.value.remedy.command_line
    with pytest.raises(DataError, match="Use another method") as caught:
        RareEventClassifier(model="logistic", treatment="smote", n_jobs=1).fit(X, y)
    assert "_neighbors" not in str(caught.value)
