"""A pipeline passes the informed sampler's correction to the model."""

import pickle

import numpy as np
import pytest
from lightgbm import LGBMClassifier
from sklearn import config_context
from sklearn.dummy import DummyClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.neighbors import KNeighborsClassifier
from sklearn.preprocessing import StandardScaler

from steelyard.exceptions import InvalidParameterError
from steelyard.pipeline import Pipeline, make_pipeline
from steelyard.under_sampling import InformedUnderSampler, TomekLinks
from tests.sampling.test_informed import logistic_table
from tests.tables import blobs


def informed(**params):
    return InformedUnderSampler(pilot=LogisticRegression(), random_state=0, **params)


def boosting(**params):
    return LGBMClassifier(n_estimators=30, num_leaves=6, n_jobs=1, verbose=-1, **params)


@pytest.mark.parametrize("labels", [[0, 1], ["usual", "odd"]])
@pytest.mark.parametrize("model", [boosting(), boosting(sigmoid=2), LogisticRegression()])
def test_the_mean_probability_is_the_true_rate(model, labels):
    (X, y), (X_unseen, _) = logistic_table(40_000), logistic_table(40_000, seed=1)
    pipeline = make_pipeline(informed(sampling_strategy=0.5), model).fit(X, np.array(labels)[y])
    alone = pickle.loads(pickle.dumps(pipeline[-1]))
    found = alone.predict_proba(X_unseen)[:, sorted(labels).index(labels[1])]
    assert found.mean() == pytest.approx(y.mean(), rel=0.1)


@pytest.mark.parametrize("sizes", [(3000, 150), (3000, 900, 150), (60, 5)])
def test_lightgbm_is_fitted_with_the_offsets_and_predicts_without_them(sizes):
    X, y = blobs(sizes)
    pipeline = make_pipeline(informed(), boosting()).fit(X, y)
    sampler, rows = pipeline[0], pipeline[0].sample_indices_
    totals = np.log(np.bincount(y[rows], sampler.sample_weight_))
    start = totals[1] - totals[0] if len(sizes) == 2 else totals - totals.max()
    expected = boosting().fit(X[rows], y[rows], init_score=sampler.log_odds_offset_ + start)
    np.testing.assert_allclose(
        pipeline.predict(X, raw_score=True), expected.predict(X, raw_score=True) + start, atol=1e-9
    )
    assert pipeline.predict_proba(X).mean(axis=0) == pytest.approx(
        np.divide(sizes, len(y)), abs=0.03
    )


@pytest.mark.parametrize("shape", ["flat", "nested", "cached", "routed"])
def test_weights_follow_later_steps_and_multiply_the_given_ones(shape, tmp_path):
    X, y = blobs((400, 40))
    given, model = 1 + np.arange(440) % 4, DummyClassifier()
    steps = [("cut", informed()), ("clean", TomekLinks())]
    (sampler := informed()).fit_resample(X, y)
    rows = sampler.sample_indices_
    weights = given[rows] * sampler.sample_weight_
    _, y_new, weights = TomekLinks().fit_resample(X[rows], y[rows], sample_weight=weights)
    assert len(y_new) < 80
    with config_context(enable_metadata_routing=shape == "routed"):
        keyword = "model__sample_weight"
        if shape == "nested":
            steps, model = [("inner", Pipeline(steps))], make_pipeline(StandardScaler(), model)
            keyword = "model__dummyclassifier__sample_weight"
        if shape == "routed":
            model, keyword = model.set_fit_request(sample_weight=True), "sample_weight"
        memory = str(tmp_path) if shape == "cached" else None
        pipeline = Pipeline([*steps, ("model", model)], memory=memory).fit(X, y, **{keyword: given})
        found = pipeline.predict_proba(X[:1])[0]
    assert found == pytest.approx(np.bincount(y_new, weights) / weights.sum())


def test_a_model_that_takes_no_weights_is_refused():
    with pytest.raises(InvalidParameterError, match="KNeighborsClassifier takes no sample_weight"):
        make_pipeline(informed(), KNeighborsClassifier()).fit(*blobs())
