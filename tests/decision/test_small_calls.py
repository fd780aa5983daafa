import datetime as dt
import warnings

import numpy as np
import pandas as pd
import polars as pl
import pytest
from scipy import sparse
from sklearn.tree import DecisionTreeClassifier

from steelyard._evaluation.decisions.rules import TieSplittingRule
from steelyard._evaluation.decisions.tie_breaking import TieBreaker, cells_at, spelled_cells
from steelyard.decision import Budget, ThresholdClassifier
from steelyard.exceptions import DataError, SteelyardWarning
from tests.classifier.tables import normal_rows, quick

RULE = TieSplittingRule(1, 0.6, 0.4, 0.03)


def start_of(n_rows, cells):
    return TieBreaker().start(RULE, np.full((n_rows, 2), 0.5), lambda row: cells)[0]


@pytest.mark.parametrize("size", [1, 7, 50])
def test_the_share_of_ties_is_right_on_average_and_within_one_row_in_each_call(size):
    scores = np.full((size, 2), 0.5)
    alerts = [RULE.decide(scores, start_of(size, {"id": n})).sum() for n in range(4000)]
    assert np.mean(alerts) == pytest.approx(0.03 * size, abs=0.025 if size > 1 else 0.008)
    assert set(alerts) == {int(0.03 * size), int(0.03 * size) + 1}


def test_large_calls_count_from_nothing():
    assert start_of(400, {"id": 1}) == start_of(1000, {"id": 1}) == 0


def test_a_row_hashes_alike_in_every_container():
    row = {
        "at": dt.datetime(2025, 3, 1, 9, 30),
        "n": 3,
        "x": 0.25,
        "on": True,
        "s": "Web",
        "z": None,
    }
    text = {"S": "web ", "at": "2025-03-01T09:30:00", "n": "3.0", "x": ".25", "on": "true", "z": ""}
    frames = pl.DataFrame([row]), pd.DataFrame([row]), pl.DataFrame([row]).to_arrow()
    for cells in (text, *(cells_at(X, 0) for X in frames)):
        assert spelled_cells(cells) == spelled_cells(row) != spelled_cells(row | {"n": 4})


@pytest.fixture(scope="module")
def banded():
    X, y = normal_rows(3000)
    X = pl.DataFrame({"band": np.where(X[:, 0] > 0.5, "high", "low"), "id": range(3000)})
    return quick(Budget(0.1), drop=["id"]).fit(X, y), X


@pytest.mark.filterwarnings("error")
def test_predict_keeps_a_budget_row_by_row(banded):
    model, X = banded
    singly = [model.predict(X[i : i + 1])[0] for i in range(600)]
    assert np.mean(singly) == pytest.approx(0.1, abs=0.035)
    assert singly[:50] == [model.predict(X[i : i + 1].to_pandas())[0] for i in range(50)]


def test_tied_rows_that_look_alike_are_refused(banded):
    with pytest.raises(DataError, match="tied at the budget"):
        banded[0].predict(pl.DataFrame({"band": ["high"], "note": ["none"]}))


@pytest.mark.parametrize("container", [np.asarray, sparse.csr_matrix])
def test_any_classifier_keeps_a_budget_row_by_row(container):
    X, y = normal_rows(3000)
    stump = DecisionTreeClassifier(max_depth=1)
    model = ThresholdClassifier(stump, Budget(0.3), random_state=0).fit(container(X), y)
    with warnings.catch_warnings(action="error"):
        singly = [model.predict(container(X[i : i + 1]))[0] for i in range(400)]
    assert np.mean(singly) == pytest.approx(0.3, abs=0.07)
    model.fit(container(np.where(X > 0, 0.7071, -0.7071)), y)
    with pytest.raises(DataError, match="tied"):  # noqa: PT012
        for value in (0.7071, -0.7071):
            model.predict(container(np.full((1, 3), value)))


def test_an_exact_budget_warns_when_rounding_eats_it(banded):
    model, X = banded[0].with_goal(Budget(0.1, exact=True)), banded[1]
    with pytest.warns(SteelyardWarning, match="exact budget.*0 of these 1"):
        model.predict(X[:1])
    with warnings.catch_warnings(action="error"):
        assert model.predict(X[:20]).sum() == 2
