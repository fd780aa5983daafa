import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV
from sklearn.svm import LinearSVC
from sklearn.tree import DecisionTreeClassifier

from steelyard.model_selection import InstanceHardnessCV
from tests.tables import blobs

X, y = blobs((111, 40))
TEXT = np.array(["usual", "fraud"])[y]


@pytest.mark.parametrize(
    "model", [LogisticRegression(), DecisionTreeClassifier(max_depth=2, random_state=0)]
)
@pytest.mark.parametrize(("labels", "pos_label"), [(y, None), (y, 0), (TEXT, "fraud")])
def test_gives_the_folds_of_imbalanced_learn(oracle, model, labels, pos_label):
    def theirs():
        from imblearn.model_selection import InstanceHardnessCV

        return list(InstanceHardnessCV(model, n_splits=4, pos_label=pos_label).split(X, labels))

    ours = InstanceHardnessCV(model, n_splits=4, pos_label=pos_label).split(X, labels)
    np.testing.assert_equal(list(ours), oracle(theirs))


def test_serves_a_search_on_a_data_frame():
    cv = InstanceHardnessCV(LogisticRegression(), n_splits=3)
    search = GridSearchCV(LogisticRegression(), {"C": [1]}, cv=cv)
    search.fit(pd.DataFrame(X), pd.Series(TEXT, index=np.arange(len(y))[::-1]))
    assert search.n_splits_ == 3
    assert search.best_score_ > 0.8


def test_keeps_groups_whole():
    groups = np.arange(len(y)) // 4
    folds = list(InstanceHardnessCV(LogisticRegression()).split(X, y, groups.astype(str)))
    assert sorted(np.concatenate([test for _, test in folds])) == list(range(len(y)))
    for train, test in folds:
        assert not set(groups[train]) & set(groups[test])
        assert set(y[test]) == {0, 1}


@pytest.mark.parametrize(
    ("arguments", "labels", "message"),
    [
        ({}, np.arange(len(y)) % 3, "only supports binary"),
        ({}, np.zeros(len(y)), "1 class"),
        ({"pos_label": 7}, y, r"one of \[0, 1\]"),
        ({"n_splits": 1}, y, "n_splits"),
        ({"estimator": LinearSVC()}, y, "predict_proba"),
    ],
)
def test_refuses(arguments, labels, message):
    cv = InstanceHardnessCV(**{"estimator": LogisticRegression(), **arguments})
    with pytest.raises(ValueError, match=message):
        next(cv.split(X, labels))
