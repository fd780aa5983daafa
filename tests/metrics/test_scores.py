import inspect
import pickle
import warnings

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from sklearn import metrics as reference
from sklearn.dummy import DummyClassifier
from sklearn.exceptions import UndefinedMetricWarning

from steelyard import metrics
from steelyard.exceptions import DataError, InvalidParameterError

pytestmark = pytest.mark.filterwarnings("ignore::sklearn.exceptions.UndefinedMetricWarning")

AVERAGES = [None, "micro", "macro", "weighted"]


def labelled(classes, seed=0, rows=40):
    rng = np.random.default_rng(seed)
    truth = rng.choice(classes, rows)
    return truth, np.where(rng.random(rows) < 0.5, truth, rng.choice(classes, rows))


def answers(library):
    """Many calls of a library's metrics: each one's value and kinds of warning, or its error."""
    import importlib

    module = importlib.import_module(f"{library}.metrics")
    index = module.make_index_balanced_accuracy(alpha=0.3)
    unsquared = module.make_index_balanced_accuracy(squared=False)
    scores = [
        module.sensitivity_score,
        module.specificity_score,
        module.geometric_mean_score,
        index(module.geometric_mean_score),
        unsquared(reference.f1_score),
    ]
    found = {}

    def record(key, function, *args, **options):
        with warnings.catch_warnings(record=True) as caught:
            warnings.simplefilter("always")
            try:
                value = function(*args, **options)
            except ValueError:
                value = "ValueError"
        undefined = any(each.category is UndefinedMetricWarning for each in caught)
        found[f"{key} {args[0][:3]} {options}"] = value, undefined

    only_predicted = np.array([0, 1, 2, 0, 1, 2, 2]), np.array([0, 2, 1, 0, 0, 2, 3])
    for pair in [labelled([0, 1]), labelled(["b", "c", "a"]), only_predicted]:
        for labels in [None, np.unique(pair[0])[::-1][:2].tolist()]:
            for number, score in enumerate(scores):
                record(number, score, *pair, labels=labels)
                for average in [*AVERAGES, "binary", "samples"]:
                    record(number, score, *pair, labels=labels, average=average)
            record("all", module.sensitivity_specificity_support, *pair, labels=labels)
            for options in [{}, {"digits": 4}, {"zero_division": 1}, {"output_dict": True}]:
                report = module.classification_report_imbalanced
                record("report", report, *pair, labels=labels, **options)
        record("corrected", module.geometric_mean_score, *pair, correction=0.01)
        for name in ["accuracy_score", "jaccard_score", "matthews_corrcoef"]:
            record(name, index(getattr(reference, name)), *pair)
    record("error", module.macro_averaged_mean_absolute_error, *labelled([1, 2, 5]))
    return found


def assert_same(ours, theirs, key):
    if isinstance(theirs, str):
        assert ours == theirs, key
    elif isinstance(theirs, dict):
        assert list(ours) == list(theirs), key
        for name in theirs:
            assert_same(ours[name], theirs[name], key)
    else:
        assert_allclose(ours, theirs, err_msg=key, strict=True)


def test_values_errors_and_warnings_equal_imbalanced_learns(oracle):
    ours, theirs = answers("steelyard"), oracle(answers, "imblearn")
    for key, (value, warned) in theirs.items():
        assert_same(ours[key][0], value, key)
        assert ours[key][1] == warned or "zero_division" in key, key


def signatures(library, names):
    import importlib

    module = importlib.import_module(f"{library}.metrics")
    return {
        name: [
            (each.name, each.kind.name, each.default)
            for each in inspect.signature(getattr(module, name)).parameters.values()
        ]
        for name in names or module.__all__
    }


def test_signatures_equal_imbalanced_learns(oracle):
    theirs = oracle(signatures, "imblearn", None)
    assert signatures("steelyard", theirs) == theirs


@given(st.integers(0, 10**6), st.sampled_from(AVERAGES))
def test_a_weight_counts_as_that_many_rows(seed, average):
    truth, guess = labelled([1, 2, 4], seed)
    weights = np.random.default_rng(seed).integers(0, 4, len(truth))
    repeated = np.repeat(truth, weights), np.repeat(guess, weights)
    for score, options in [
        (metrics.sensitivity_score, {"average": average}),
        (metrics.specificity_score, {"average": average}),
        (metrics.geometric_mean_score, {"average": average}),
        (metrics.geometric_mean_score, {}),
        (balanced_recall, {"average": average}),
        (metrics.macro_averaged_mean_absolute_error, {}),
    ]:
        weighted = score(truth, guess, sample_weight=weights, **options)
        assert_allclose(weighted, score(*repeated, **options))
    report = metrics.classification_report_imbalanced
    weighted = report(truth, guess, sample_weight=weights, output_dict=True)
    assert weighted["2"] == pytest.approx(report(*repeated, output_dict=True)["2"])


def test_specificity_is_defined_without_positives():
    assert metrics.specificity_score([0, 0], [0, 0]) == 1
    with pytest.warns(UndefinedMetricWarning, match="Sensitivity"):
        assert metrics.sensitivity_score([0, 0], [0, 0]) == 0


def test_ignored_pos_label_warns():
    with pytest.warns(UserWarning, match=r"labels=\[2\]"):
        metrics.sensitivity_score([1, 2], [1, 2], pos_label=2, average="macro")


def test_macro_error_averages_over_the_true_classes_that_have_weight():
    error = metrics.macro_averaged_mean_absolute_error
    assert error([2, 2, 4], [2, 5, 2]) == (1.5 + 2) / 2
    assert error([2, 2, 4], [2, 5, 2], sample_weight=[1, 1, 0]) == 1.5
    assert error(np.uint8([1, 3]), np.uint8([3, 1])) == 2


@metrics.make_index_balanced_accuracy(alpha=0.5, squared=False)
def balanced_recall(y_true, y_pred, **options):
    return reference.recall_score(y_true, y_pred, **options)


def test_index_balanced_metrics_pickle_and_make_scorers():
    truth, guess = labelled([0, 1])
    called = metrics.make_index_balanced_accuracy(alpha=0.5, squared=False)(reference.recall_score)
    counts = metrics.binary_confusion(truth, guess)
    expected = (1 + 0.5 * (counts.recall - counts.specificity)) * counts.recall
    for score in [called, balanced_recall]:
        restored = pickle.loads(pickle.dumps(score))
        assert restored(truth, guess, average="binary") == pytest.approx(expected)
    always = DummyClassifier(strategy="constant", constant=1).fit(truth, truth)
    assert pickle.loads(pickle.dumps(reference.make_scorer(called)))(always, truth, truth) == 1.5


@pytest.mark.parametrize("name", ["roc_auc_score", "brier_score_loss", "hinge_loss"])
def test_index_refuses_metrics_of_scores(name):
    with pytest.raises(AttributeError, match=name):
        metrics.make_index_balanced_accuracy()(getattr(reference, name))([0, 1], [0, 1])


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"target_names": ["a"]}, "target_names has 1 names, but the report has 2"),
        ({"target_names": ["a", "a"], "output_dict": True}, "distinct"),
        ({"digits": -1}, "digits"),
        ({"zero_division": 2}, "zero_division"),
    ],
)
def test_report_refuses_bad_options(options, message):
    with pytest.raises(InvalidParameterError, match=message):
        metrics.classification_report_imbalanced([0, 1], [0, 1], **options)


@pytest.mark.parametrize(
    ("truth", "guess", "labels", "message"),
    [
        (np.eye(3), np.eye(3), None, "multilabel"),
        ([0, 1], ["0", "1"], None, "mix text and numbers"),
        ([0, 1], [0, 1], ["0"], "mix text and numbers"),
        ([0, 1], [0.2, 0.9], None, "threshold"),
    ],
)
def test_scores_refuse_what_is_not_a_pair_of_labels(truth, guess, labels, message):
    with pytest.raises(DataError, match=message):
        metrics.geometric_mean_score(truth, guess, labels=labels)
