import inspect
import pickle
import re
import subprocess
import sys
from typing import ClassVar

import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn import pipeline as plain
from sklearn.base import clone, is_classifier
from sklearn.cluster import KMeans
from sklearn.decomposition import PCA
from sklearn.exceptions import NotFittedError
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV, StratifiedKFold, cross_validate
from sklearn.naive_bayes import GaussianNB
from sklearn.preprocessing import StandardScaler

from steelyard.exceptions import InvalidParameterError
from steelyard.over_sampling import SMOTE
from steelyard.pipeline import Pipeline, make_pipeline
from steelyard.under_sampling import RandomUnderSampler
from tests.pipeline.helpers import EveryOther, Recorder, blobs, either_routing, routed

X, Y = blobs()


def cut():
    return RandomUnderSampler(random_state=0)


@either_routing
def test_fitting_resamples_and_nothing_else_does(routing):
    scaled = StandardScaler().fit_transform(X)
    by_hand = LogisticRegression().fit(*cut().fit_resample(scaled, Y))
    with routed(routing):
        model = make_pipeline(StandardScaler(), "passthrough", cut(), None, LogisticRegression())
        model.fit(X, Y)
        for method in ["predict", "predict_proba", "predict_log_proba", "decision_function"]:
            assert_allclose(getattr(model, method)(X), getattr(by_hand, method)(scaled))
        assert model.score(X, Y) == by_hand.score(scaled, Y)
    assert is_classifier(model)
    assert (model.classes_.tolist(), model.n_features_in_) == ([0, 1], 2)


def outputs(library):
    """What pipelines of imbalanced-learn's samplers give, in the named library's Pipeline."""
    import importlib

    from imblearn.over_sampling import SMOTE
    from imblearn.under_sampling import TomekLinks

    make = importlib.import_module(f"{library}.pipeline").make_pipeline

    def ending_in(*last):
        return make(StandardScaler(), SMOTE(random_state=0), TomekLinks(), *last)

    reduced = ending_in(PCA()).fit(X, Y)
    return [
        ending_in(LogisticRegression()).fit(X, Y).predict_proba(X),
        ending_in(PCA()).fit_transform(X, Y),
        ending_in(KMeans(2, random_state=0)).fit_predict(X, Y),
        *ending_in().fit_resample(X, Y),
        reduced.transform(X),
        reduced.inverse_transform(X),
        reduced.score_samples(X),
    ]


def test_outputs_equal_imbalanced_learns_with_its_own_samplers(oracle):
    for ours, theirs in zip(oracle(outputs, "steelyard"), oracle(outputs, "imblearn"), strict=True):
        assert_array_equal(ours, theirs)


def signatures(library):
    import importlib

    module = importlib.import_module(f"{library}.pipeline")
    members = dict(inspect.getmembers(module.Pipeline, inspect.isfunction))
    functions = {name: each for name, each in members.items() if not name.startswith("_")}
    functions |= {"Pipeline": module.Pipeline, "make_pipeline": module.make_pipeline}
    return {
        name: [(p.name, p.kind.name, p.default) for p in inspect.signature(f).parameters.values()]
        for name, f in functions.items()
    }


def test_signatures_equal_imbalanced_learns(oracle):
    assert signatures("steelyard") == oracle(signatures, "imblearn")


def test_cross_validation_resamples_only_training_rows():
    found = cross_validate(make_pipeline(cut(), GaussianNB()), X, Y, cv=3)["test_score"]
    expected = [
        GaussianNB().fit(*cut().fit_resample(X[train], Y[train])).score(X[test], Y[test])
        for train, test in StratifiedKFold(3).split(X, Y)
    ]
    assert_allclose(found, expected)


def test_a_search_can_swap_the_sampler_or_do_without():
    model = Pipeline([("sampler", cut()), ("bayes", GaussianNB())])
    grid = [{"sampler": ["passthrough"]}, {"sampler__sampling_strategy": [1.0]}]
    search = GridSearchCV(model, grid, cv=3, scoring="recall", error_score="raise").fit(X, Y)
    assert_array_equal(search.best_estimator_["bayes"].class_count_, [15, 15])


@either_routing
@pytest.mark.parametrize(
    "nest",
    [
        lambda a, b, c, d: [make_pipeline(a, b), c, d],
        lambda a, b, c, d: [a, make_pipeline(b, c), d],
        lambda a, b, c, d: [a, make_pipeline(b, c, d)],
        lambda a, b, c, d: [make_pipeline(make_pipeline(a, make_pipeline(b)), c, "passthrough"), d],
        lambda a, b, c, d: [plain.make_pipeline(a), b, plain.make_pipeline(c, d)],
        lambda a, b, c, d: [make_pipeline(a), b, make_pipeline(c, "passthrough"), d],
    ],
)
def test_nesting_changes_nothing(routing, nest):
    def steps():
        return StandardScaler(), cut(), PCA(1), GaussianNB()

    with routed(routing):
        nested, flat = make_pipeline(*nest(*steps())), make_pipeline(*steps())
        assert_allclose(clone(nested).fit(X, Y).predict_proba(X), flat.fit(X, Y).predict_proba(X))


def test_a_frozen_pipeline_only_transforms():
    frozen = FrozenEstimator(make_pipeline(StandardScaler(), cut()).fit(X, Y))
    last = make_pipeline(frozen, EveryOther(), Recorder()).fit(X + 1, Y)[-1]
    assert_allclose(last.X_, StandardScaler().fit(X).transform(X + 1)[::-2])


@pytest.mark.parametrize("ending", [[], ["passthrough"]])
def test_fit_resample_returns_rows_and_labels(ending):
    got = make_pipeline(StandardScaler(), cut(), *ending).fit_resample(X, Y)
    expected = cut().fit_resample(StandardScaler().fit_transform(X), Y)
    for part, wanted in zip(got, expected, strict=True):
        assert_array_equal(part, wanted)


def test_fit_resample_passes_on_what_else_the_last_sampler_returns():
    model = make_pipeline(make_pipeline(StandardScaler(), EveryOther()))
    assert model.fit_resample(X, Y, pipeline__everyother__note="hello")[2:] == ("hello",)


def test_methods_exist_only_if_the_last_step_allows_them():
    def methods(last):
        names = ["fit_resample", "fit_transform", "transform", "fit_predict", "predict", "score"]
        return [name for name in names if hasattr(make_pipeline(cut(), last), name)]

    assert methods(GaussianNB()) == ["predict", "score"]
    assert methods(StandardScaler()) == ["fit_transform", "transform"]
    assert methods(cut()) == methods(None) == ["fit_resample", "fit_transform", "transform"]


@pytest.mark.filterwarnings("ignore::FutureWarning")
def test_unfitted_use_is_refused():
    with pytest.raises(NotFittedError):
        make_pipeline(cut(), GaussianNB()).predict(X)


def test_slices_and_column_names():
    table = pd.DataFrame(X, columns=["depth", "flow"])
    model = make_pipeline(StandardScaler(), SMOTE(), LogisticRegression())
    model.set_output(transform="pandas").fit(table, Y)
    head = model[:-1]
    assert type(head) is Pipeline
    assert head.transform(table).shape == table.shape
    for names in [
        model.feature_names_in_,
        model[-1].feature_names_in_,
        head.get_feature_names_out(),
    ]:
        assert list(names) == ["depth", "flow"]
    unnamed = make_pipeline(EveryOther(), PCA(1)).fit(X, Y)
    assert list(unnamed.get_feature_names_out()) == ["pca0"]


class Counted(RandomUnderSampler):
    calls: ClassVar = []

    def fit_resample(self, X, y):
        self.calls.append(len(y))
        return super().fit_resample(X, y)


def test_memory_caches_samplers_and_still_carries_weights(tmp_path):
    sampler = Counted(random_state=0)
    Counted.calls.clear()
    for column in [0, 1]:
        model = make_pipeline(sampler, Recorder(), memory=str(tmp_path))
        model = pickle.loads(pickle.dumps(model.fit(X, Y, recorder__sample_weight=X[:, column])))
        assert_array_equal(model[-1].weights_, X[model[0].sample_indices_, column])
    assert Counted.calls == [105]
    assert not hasattr(sampler, "sample_indices_")


def test_verbose_prints_like_scikit_learn(capsys):
    printed = []
    for kind, middle in [(Pipeline, cut()), (plain.Pipeline, PCA())]:
        kind([("skip", None), ("middle", middle), ("last", GaussianNB())], verbose=True).fit(X, Y)
        printed.append(re.sub(r"[ \d]{4}\.\ds", "", capsys.readouterr().out))
    assert printed[0] == printed[1] != ""


class Both(StandardScaler):
    def fit_resample(self, X, y):
        return X, y


@pytest.mark.parametrize(
    ("steps", "message"),
    [
        ([], "one or more"),
        ([cut(), GaussianNB()], "pairs"),
        ([("a", cut()), ("a", GaussianNB())], "unique"),
        ([("a__b", cut())], "Rename"),
        ([("memory", cut())], "Rename"),
        ([("a", SMOTE), ("b", GaussianNB())], r"instance: SMOTE\(\)"),
        ([("a", Both()), ("b", GaussianNB())], "both"),
        ([("a", GaussianNB()), ("b", cut())], "neither"),
        ([("a", cut()), ("b", "drop")], "has no fit"),
        ([("a", plain.make_pipeline(PCA(), cut())), ("b", GaussianNB())], "steelyard.pipeline"),
    ],
)
def test_bad_steps_are_named(steps, message):
    with pytest.raises(InvalidParameterError, match=message):
        Pipeline(steps).fit(X, Y)


def test_importing_loads_no_heavy_library():
    script = (
        "import sys\n"
        "sys.modules.update(dict.fromkeys(['numba', 'polars', 'pandas', 'lightgbm']))\n"
        "import steelyard.decision, steelyard.metrics.pairwise, steelyard.pipeline"
    )
    assert subprocess.run([sys.executable, "-c", script], check=False).returncode == 0
