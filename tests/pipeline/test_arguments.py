import numpy as np
import pandas as pd
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.exceptions import UnsetMetadataPassedError
from sklearn.metrics import accuracy_score, make_scorer
from sklearn.model_selection import GroupKFold, cross_validate
from sklearn.pipeline import Pipeline as PlainPipeline
from sklearn.preprocessing import FunctionTransformer, StandardScaler

from steelyard.base import BaseSampler
from steelyard.decision import ClassWeightClassifier
from steelyard.exceptions import DataError, InvalidParameterError
from steelyard.over_sampling import SMOTE, RandomOverSampler
from steelyard.pipeline import Pipeline, make_pipeline
from steelyard.under_sampling import RandomUnderSampler
from tests.pipeline.helpers import EveryOther, Recorder, Untraced, blobs, either_routing, routed

X, Y = blobs((200, 60))
# Each row shows its own weight and group, so any misalignment is visible in the last step.
WEIGHTS, GROUPS = np.linspace(1, 2, len(Y)), np.arange(len(Y)) % 7
TABLE = np.c_[WEIGHTS, GROUPS]

STEPS = st.recursive(
    st.one_of(
        st.builds(RandomUnderSampler, random_state=st.just(0)),
        st.builds(RandomOverSampler, random_state=st.just(0)),
        st.builds(EveryOther),
        st.builds(FunctionTransformer),
    ),
    lambda inner: st.lists(inner, min_size=1, max_size=2).map(lambda steps: make_pipeline(*steps)),
    max_leaves=3,
)


def assert_aligned(recorder):
    assert_array_equal(recorder.X_, np.c_[recorder.weights_, recorder.groups_])


@either_routing
@settings(max_examples=20)
@given(first=STEPS, second=STEPS)
def test_weights_and_groups_follow_their_rows_through_any_steps(routing, first, second):
    inner = Pipeline([("second", second), ("last", Recorder())])
    model = Pipeline([("first", first), ("inner", inner)])
    with routed(routing):
        if routing:
            inner[-1].set_fit_request(sample_weight=True, groups=True)
            model.fit(TABLE, Y, sample_weight=WEIGHTS, groups=GROUPS)
        else:
            model.fit(TABLE, Y, inner__last__sample_weight=WEIGHTS, inner__last__groups=GROUPS)
    assert_aligned(inner[-1])


def test_aliases_are_carried_into_nested_estimators():
    with routed():
        last = Recorder().set_fit_request(sample_weight="amount", groups="customer")
        model = make_pipeline(EveryOther(), make_pipeline(EveryOther(), last))
        model.fit(TABLE, Y, amount=WEIGHTS, customer=GROUPS)
    assert_aligned(last)


def test_routed_cross_validation_keeps_rows_aligned():
    with routed():
        last = Recorder().set_fit_request(sample_weight=True, groups=True)
        model = make_pipeline(RandomUnderSampler(), last)
        scorer = make_scorer(accuracy_score).set_score_request(sample_weight=True)
        params = {"sample_weight": WEIGHTS, "groups": GROUPS}
        folds = cross_validate(
            model, TABLE, Y, scoring=scorer, cv=GroupKFold(2), params=params, return_estimator=True
        )
    assert np.isfinite(folds["test_score"]).all()
    for fitted in folds["estimator"]:
        assert_aligned(fitted[-1])


def test_each_transformer_gets_the_weights_of_the_rows_that_it_sees():
    model = Pipeline([("a", StandardScaler()), ("cut", EveryOther()), ("b", StandardScaler())])
    model.fit_transform(X, Y, a__sample_weight=WEIGHTS, b__sample_weight=WEIGHTS)
    assert_allclose(model["a"].mean_, np.average(X, 0, WEIGHTS))
    assert_allclose(model["b"].mean_, np.average(model["a"].transform(X)[::-2], 0, WEIGHTS[::-2]))


@pytest.mark.parametrize("container", [list, pd.Series, pl.Series])
def test_synthetic_rows_take_the_group_of_their_source(container):
    names = [f"crew {group}" for group in GROUPS]
    model = make_pipeline(SMOTE(), Recorder()).fit(X, Y, recorder__groups=container(names))
    assert list(model[-1].groups_) == [names[row] for row in model[0].plan_.source]


def test_other_arguments_are_left_alone_whatever_their_length():
    model = make_pipeline(EveryOther(), Recorder())
    last = model.fit(X, Y, recorder__X_val=X, recorder__sample_weight=2.0)[-1]
    assert last.X_val_ is X
    assert last.weights_ == 2


def test_weights_made_for_the_resampled_rows_are_used_as_they_are():
    model = make_pipeline(EveryOther(), Recorder())
    assert_array_equal(model.fit(X, Y, recorder__sample_weight=Y[:130])[-1].weights_, Y[:130])
    with pytest.raises(DataError, match="has 7 values, but X has 260 rows"):
        model.fit(X, Y, recorder__sample_weight=Y[:7])


def test_a_sampler_that_loses_track_fails_only_if_there_is_something_to_carry():
    model = make_pipeline(make_pipeline(Untraced()), EveryOther(), Recorder())
    assert_array_equal(model.fit(X, Y)[-1].X_, X[::-1][::-2])
    with pytest.raises(DataError, match="groups cannot follow its rows through Untraced"):
        model.fit(X, Y, recorder__groups=GROUPS)


@pytest.mark.parametrize("requests", [None, [], ["groups"], ["sample_weight", "groups"]])
def test_fit_resample_returns_weights_and_groups_as_a_sampler_does(requests):
    with routed(requests is not None):
        model = make_pipeline(EveryOther(), RandomUnderSampler())
        if requests:
            model[-1].set_fit_resample_request(**dict.fromkeys(requests, True))
        rows, _, weights, groups = model.fit_resample(
            TABLE, Y, groups=GROUPS, sample_weight=WEIGHTS
        )
    assert_array_equal(rows, np.c_[weights, groups])


class Priced(BaseSampler):
    _sampling_type = "bypass"

    def fit(self, X, y, price=None):
        return super().fit(X, y)

    def _fit_resample(self, X, y, **params):
        self.params_ = params
        return X, y


@either_routing
def test_a_users_sampler_gets_its_own_arguments(routing):
    with routed(routing):
        sampler = Priced().set_fit_resample_request(price=True) if routing else Priced()
        make_pipeline(sampler, Recorder()).fit(X, Y, **{"price" if routing else "priced__price": 3})
    assert sampler.params_ == {"price": 3}


def test_transform_input_is_transformed_but_not_resampled():
    with routed():
        steps = StandardScaler(), EveryOther(), Recorder().set_fit_request(X_val=True)
        model = make_pipeline(*steps, transform_input=["X_val"])
        assert_allclose(model.fit(X, Y, X_val=X[:9])[-1].X_val_, model[0].transform(X[:9]))
        pair = model.fit(X, Y, X_val=(X[:9], X[9:]))[-1].X_val_
    assert_allclose(np.vstack(pair), model[0].transform(X))
    with pytest.raises(ValueError, match="metadata routing"):
        model.fit(X, Y)


def test_the_default_transform_input_is_scikit_learns():
    steps = [("scale", StandardScaler()), ("cut", EveryOther()), ("last", Recorder())]
    assert make_pipeline(Recorder()).transform_input == PlainPipeline([]).transform_input
    model = Pipeline(steps).fit(X, Y, last__X_val=X[:9])
    assert_array_equal(model[-1].X_val_, X[:9])  # Without routing, nothing is transformed.
    with routed():
        model[-1].set_fit_request(X_val=True)
        model.set_params(transform_input=("X_val",)).fit(X, Y, X_val=X[:9])
    assert_allclose(model[-1].X_val_, model[0].transform(X[:9]))


@either_routing
def test_class_weights_pass_through_a_sampler(routing):
    with routed(routing):
        model = ClassWeightClassifier(make_pipeline(RandomUnderSampler(), Recorder()), {1: 5})
        last = model.fit(X, Y).estimator_[-1]
    assert_array_equal(last.weights_, 1 + 4 * last.y_)


def test_misaddressed_arguments_are_refused():
    model = make_pipeline(EveryOther(), Recorder())
    with pytest.raises(InvalidParameterError, match="as recorder__sample_weight"):
        model.fit(X, Y, sample_weight=WEIGHTS)
    with pytest.raises(InvalidParameterError, match="Did you mean 'recorder'"):
        model.fit(X, Y, record__sample_weight=WEIGHTS)
    with routed(), pytest.raises(UnsetMetadataPassedError, match="Recorder"):
        model.fit(X, Y, sample_weight=WEIGHTS)
