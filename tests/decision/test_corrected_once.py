"""The rare class is corrected for once, and no wrapper loses what a model needs."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy.special import expit
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import roc_auc_score
from sklearn.model_selection import GridSearchCV
from sklearn.preprocessing import FunctionTransformer, StandardScaler

from steelyard import RareEventClassifier, compare
from steelyard.calibration import CalibratedClassifier
from steelyard.combine import SMOTEENN
from steelyard.decision import ClassWeightClassifier, Costs, ThresholdClassifier
from steelyard.ensemble import BalancedBaggingClassifier
from steelyard.exceptions import InvalidParameterError
from steelyard.keras import balanced_batch_generator
from steelyard.over_sampling import SMOTE
from steelyard.pipeline import make_pipeline
from steelyard.torch import BalancedBatchSampler
from steelyard.under_sampling import InformedUnderSampler, RandomUnderSampler

RNG = np.random.default_rng(0)
X = RNG.normal(size=(4000, 2))
TRUE = expit(1.5 * X[:, 0] - 3.5)
y = (RNG.random(len(X)) < TRUE).astype(int)
COSTS = Costs(false_alarm=1, miss=9)

REBALANCED = {
    "sampler": make_pipeline(SMOTE(random_state=0), LogisticRegression()),
    "class_weight": make_pipeline(StandardScaler(), LogisticRegression(class_weight={1: 20})),
    "wrapper": ClassWeightClassifier(LogisticRegression()),
    "ensemble": BalancedBaggingClassifier(LogisticRegression(), 3, random_state=0),
    "search": GridSearchCV(LogisticRegression(), {"class_weight": ["balanced"]}, cv=2),
    "frozen": FrozenEstimator(
        LogisticRegression().fit(*RandomUnderSampler(random_state=0).fit_resample(X, y))
    ),
}


@pytest.mark.parametrize("name", REBALANCED)
def test_costs_get_the_true_probabilities_of_a_rebalanced_model(name):
    model = ThresholdClassifier(REBALANCED[name], COSTS, random_state=0).fit(X, y)
    assert np.abs(model.predict_proba(X)[:, 1] - TRUE).mean() < 0.015
    assert np.mean(model.predict(X) != (TRUE > 0.1)) < 0.04


def test_only_a_goal_that_trusts_a_rebalanced_model_calibrates():
    searched = ThresholdClassifier(REBALANCED["sampler"], "mcc", random_state=0).fit(X, y)
    assert not searched.calibrated_
    assert np.mean(searched.with_goal(COSTS).predict(X) != (TRUE > 0.1)) < 0.04
    for plain in (LogisticRegression(), CalibratedClassifier(REBALANCED["wrapper"], cv=2)):
        assert not ThresholdClassifier(plain).fit(X, y).calibrated_


def test_batches_and_bags_undo_an_informed_draw():
    sampler = InformedUnderSampler(random_state=0)
    batch = next(balanced_batch_generator(X, y, sampler=sampler, batch_size=len(y))[0])
    common = batch[1] == 0
    assert batch[0][common, 0].mean() > X[y == 0, 0].mean() + 0.4
    found = np.average(batch[0][common, 0], weights=batch[2][common])
    assert found == pytest.approx(X[y == 0, 0].mean(), abs=0.15)
    bags = BalancedBaggingClassifier(LogisticRegression(), 3, sampler=sampler, random_state=0)
    slopes = [member[-1].coef_[0, 0] for member in bags.fit(X, y).estimators_]
    assert np.mean(slopes) == pytest.approx(1.5, abs=0.3)
    trees = bags.set_params(estimator=None, n_estimators=5).fit(X[:3000], y[:3000])
    assert roc_auc_score(y[3000:], trees.predict_proba(X[3000:])[:, 1]) > 0.7


@pytest.mark.parametrize(
    "use",
    [
        lambda sampler: SMOTEENN(enn=sampler).fit_resample(X, y),
        lambda sampler: BalancedBatchSampler(y, X=X, sampler=sampler),
        lambda sampler: BalancedBaggingClassifier(sampler=make_pipeline(sampler)).fit(X, y),
        lambda sampler: compare(X, y, methods=[make_pipeline(sampler)], model="logistic"),
    ],
)
def test_what_cannot_pass_on_informed_weights_refuses_them(use):
    with pytest.raises(InvalidParameterError, match="InformedUnderSampler"):
        use(InformedUnderSampler())


@pytest.mark.parametrize(
    "use",
    [
        lambda frozen: RareEventClassifier(model=ThresholdClassifier(frozen)).fit(X, y),
        lambda frozen: compare(X, y, model=frozen),
        lambda frozen: compare(X, y, methods=[frozen], model="logistic"),
        lambda frozen: BalancedBaggingClassifier(frozen, max_features=1).fit(X, y),
        lambda frozen: ClassWeightClassifier(frozen).fit(X, y),
    ],
)
def test_a_frozen_model_is_refused_where_it_would_get_other_columns(use):
    with pytest.raises(InvalidParameterError) as caught:
        use(REBALANCED["frozen"])
    assert caught.value.code == "frozen_model"


@pytest.mark.filterwarnings("ignore::steelyard.exceptions.SteelyardWarning")
def test_wrappers_pass_on_time_and_history():
    rows = pd.DataFrame({"t": np.arange(900.0), "shop": np.arange(900) % 7, "x": X[:900, 0]})
    options = {"model": "logistic", "treatment": "none", "n_jobs": 1, "random_state": 0}
    inner = RareEventClassifier(entities=["shop"], label_delay=1, **options)
    old, new, labels = rows[:600], rows[600:], y[:900] | (RNG.random(900) < 0.1)
    past = old, labels[:600]
    wrapped = ThresholdClassifier(inner).fit(*past, time="t")
    expected = wrapped.estimator_.predict_proba(new, past)
    assert_allclose(wrapped.predict_proba(new, history=past), expected)

    rename = FunctionTransformer(lambda table: table.rename(columns={"store": "shop"}))
    raw = rows.rename(columns={"shop": "store"})
    pipeline = make_pipeline(rename, inner).fit(raw[:600], past[1], rareeventclassifier__time="t")
    assert_allclose(pipeline.predict_proba(raw[600:], history=(raw[:600], past[1])), expected)

    frozen = CalibratedClassifier(FrozenEstimator(inner)).fit(new, labels[600:], history=past)
    order = np.argsort(frozen.predict_proba(new, history=past)[:, 1])
    assert (np.diff(expected[order, 1]) >= -1e-12).all()
    with pytest.raises(InvalidParameterError, match="history"):
        CalibratedClassifier(inner).fit(*past, time="t")
    with pytest.raises(InvalidParameterError, match="history"):
        make_pipeline(RandomUnderSampler(), inner).fit(*past, rareeventclassifier__time="t")
