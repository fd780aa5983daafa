import datetime as dt
import pickle
import warnings
from dataclasses import replace

import numpy as np
import pandas as pd
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from steelyard._features.preparing import Training
from steelyard._model.scorer import Scorer
from steelyard.datasets import make_fraud
from steelyard.decision import Budget, Costs
from steelyard.exceptions import DataError, SteelyardWarning
from tests.classifier.tables import normal_rows, quick

pytestmark = pytest.mark.filterwarnings("ignore::steelyard.exceptions.SteelyardWarning")
START = dt.datetime(2024, 1, 1)


def varied_table(n_rows=1200):
    """It calls for every kind of encoder."""
    rng = np.random.default_rng(0)
    y, draws = rng.random(n_rows) < 0.2, rng.random((12, n_rows))
    amount = np.where(draws[0] < 0.02, 99999999.0, rng.normal(y * 2.0).round(2))
    shop = (draws[1] * 40).astype(int) * 2 + (y & (draws[2] < 0.8))
    words = np.array(["please", "pay", "invoice", "rent", "thanks", "order", "gift", "march"])
    memos = [" ".join(rng.choice(words, 5)) + " urgent" * int(one) for one in y]
    at = [START + dt.timedelta(seconds=int(share * 9e7)) for share in draws[3]]
    table = {
        "amount": pl.Series(np.where(draws[4] < 0.1, np.nan, amount)).fill_nan(None),
        "share": [f"{int(share * 30)}%" for share in draws[5]],
        "abroad": draws[6] < 0.3 + 0.3 * y,
        "channel": np.where(draws[7] < 0.1, None, np.where(draws[8] < 0.5, "Web", "till")).tolist(),
        "shop": [f"s{code}" for code in shop],
        "zip": 1000 + shop * 7 % 83,
        "code": np.array(["007", "7", "12"])[(draws[9] * 3).astype(int)],
        "known": np.where(draws[10] < 0.5, "yes", "no"),
        "memo": memos,
        "at": at,
        "zoned": pl.Series(at[::-1]).dt.replace_time_zone("UTC"),
        "born": [START.date() - dt.timedelta(int(share * 9000)) for share in draws[11]],
    }
    return pl.DataFrame(table), y.astype(int)


TABLE, LABELS = varied_table()
ROWS = [row | {"share": int(row["share"][:-1]) / 100} for row in TABLE.head(60).to_dicts()]
NUMBERS = [None, np.nan, np.inf, -999, -999.0, 0, True, 32, 1e15, 1e300, 10**30, 1007, 1007.5]
NUMBERS += [99999999, -1e9, "1.5", "12%", "x", "?", np.float32(2), np.int64(3), [1], START]
WORDS = [None, np.nan, "", "?", "NA", " WEB ", "web", "new", "S3", "7", "007", "7.0", "Y", "-999"]
WORDS += [7, 1, 0, 7.0, True, 10**30, "é", "\ud800", "Pay  URGENT", {}, START]
TIMES = [None, np.nan, "", "soon", 5, START, START.date(), pd.Timestamp("2025-01-02 03:04"), pd.NaT]
TIMES += ["2025-03-04", "2025-02-30", "2025-03-04 05:06:07", "2025-03-04T05:06:07.25", "04/03/2025"]
TIMES += ["2025-03-04T05:06:07Z", "2025-03-04T05:30:00+05:30", "2025-03-04T05:06:07.123456-08:00"]
TIMES += ["1931-03-04T05:06:07", "9999-12-31", dt.datetime(2025, 1, 2, 3, tzinfo=dt.UTC)]
ODD_CELLS = [
    (name, cell)
    for names, cells in (
        (["amount", "share", "abroad", "zip"], NUMBERS),
        (["channel", "shop", "code", "known", "memo"], WORDS),
        (["at", "zoned", "born"], TIMES),
    )
    for name in names
    for cell in cells
]


@pytest.fixture(scope="module", params=["logistic", "scorecard"])
def fitted(request):
    model = quick(model=request.param, roles={"memo": "text", "code": "category"})
    return model._fit(replace(Training(TABLE, LABELS), missing=("-999",)))


def outcome(scorer, rows, quick):
    try:
        decided = scorer.score_records(rows, None if quick else scorer.read_records(rows))
    except DataError as error:
        return [], str(error)
    return decided.probabilities, (decided.decisions.tolist(), decided.notices)


def assert_paths_agree(scorer, rows):
    if (found := scorer._quick_encoder.encode(rows)) is None:
        return False
    (ours, said), (general, expected) = (outcome(scorer, rows, quick) for quick in (True, False))
    assert said == expected, rows
    np.testing.assert_allclose(ours, general, rtol=1e-5)
    table = scorer.read_records(rows).table
    np.testing.assert_allclose(found[0], scorer.model.encoder.encode(table), atol=1e-7)
    return True


def test_the_quick_path_reads_any_one_cell_as_the_general_path_or_declines(fitted):
    scorer = Scorer(fitted._model)
    taken = [assert_paths_agree(scorer, [ROWS[0] | {name: cell}]) for name, cell in ODD_CELLS]
    assert 0.3 < np.mean(taken) < 0.8
    kinds = {type(feature).__name__ for feature in fitted._model.encoder.features}
    assert len(kinds) == 5 or kinds == {"BandEncoder"}


@pytest.fixture(scope="module")
def ordinary(fitted):
    scorer = Scorer(fitted._model)
    return scorer, [
        pair for pair in ODD_CELLS if scorer._quick_encoder.encode([ROWS[0] | dict([pair])])
    ]


@settings(max_examples=40, derandomize=True, deadline=None, database=None)
@given(data=st.data())
@pytest.mark.slow
def test_both_paths_give_the_same_scores_errors_and_warnings(ordinary, data):
    scorer, taken = ordinary
    changes = st.lists(st.sampled_from(taken), max_size=6).map(dict)
    row = st.builds(dict.__or__, st.sampled_from(ROWS), changes)
    assert assert_paths_agree(scorer, data.draw(st.lists(row, min_size=1, max_size=9)))


@pytest.mark.slow
def test_no_mixture_of_cells_fails_with_anything_but_a_data_error(ordinary):
    rng, huge = np.random.default_rng(0), [10**400, -(2**63), 2**63, "1e999", "9" * 5000, "\0"]
    for name in ("amount", "shop", "at"):
        cells = [cell for own, cell in ODD_CELLS if own == name] + huge
        for cell in cells:
            rows = [ROWS[0] | {name: own} for own in (cell, cells[rng.integers(len(cells))])]
            probabilities, said = outcome(ordinary[0], rows, quick=False)
            assert repr(name) in said if isinstance(said, str) else np.isfinite(probabilities).all()


def test_it_gives_what_predict_gives(fitted):
    singly, together = [fitted.decide(row) for row in ROWS], fitted.decide(ROWS)
    for results in (singly, together):
        assert [one["decision"] for one in results] == fitted.predict(TABLE[:60]).tolist()
        expected = fitted.predict_proba(TABLE[:60])[:, 1]
        assert [one["probability"] for one in results] == pytest.approx(expected, rel=1e-5)
    assert fitted.decide([]) == []
    assert fitted.decide({name.upper(): cell for name, cell in ROWS[0].items()}) == pytest.approx(
        singly[0]
    )
    assert pickle.loads(pickle.dumps(fitted)).decide(ROWS[0]) == singly[0]
    with pytest.warns(SteelyardWarning, match="'channel' has a category"):
        fitted.decide(ROWS[0] | {"channel": "phone"})


@pytest.mark.parametrize("row", [0, 13, 59])
def test_an_error_names_the_row_and_the_column(fitted, row):
    lacking = {name: cell for name, cell in ROWS[0].items() if name != "amount"}
    for bad in (lacking, *(ROWS[0] | {"amount": cell} for cell in ("lots", [1], "\ud800"))):
        with pytest.raises(DataError, match=f"row {row} .*'amount'") as caught:
            fitted.decide([*ROWS[:row], bad, *ROWS[row + 1 :]])
        assert (caught.value.row, caught.value.column) == (row, "amount")
    with pytest.raises(DataError, match="takes a dict or a list"):
        fitted.decide(TABLE)


def test_many_classes_and_columns_without_names():
    X, y = normal_rows(600, n_classes=3)
    model = quick(model="forest").fit(X, np.array(["a", "b", "c"])[y])
    for row, shares, label in zip(X[:20], model.predict_proba(X), model.predict(X), strict=False):
        each = {f"probability_{name}": share for name, share in zip("abc", shares, strict=True)}
        expected = {"probability": each[f"probability_{label}"], "decision": label, **each}
        assert model.decide(dict(enumerate(row))) == pytest.approx(expected)


def test_costs_by_row_and_a_budget_row_by_row():
    X, y = normal_rows(3000)
    X = pl.DataFrame({"band": X[:, 0] > 0.5, "loss": np.arange(3000) % 100, "id": range(3000)})
    model, rows = quick(Budget(0.1), drop=["id", "loss"]).fit(X, y), X.to_dicts()
    with warnings.catch_warnings(action="error"):
        singly = [model.decide(row)["decision"] for row in rows]
    assert np.mean(singly) == pytest.approx(0.1, abs=0.02)
    assert singly[:40] == [model.predict(X[i : i + 1])[0] for i in range(40)]
    by_cost = model.with_goal(Costs(review=5, miss="loss"))
    assert [by_cost.decide(row)["decision"] for row in rows[:99]] == by_cost.predict(
        X[:99]
    ).tolist()
    with pytest.raises(DataError, match=r"row 1 .*'loss'"):
        by_cost.decide([rows[0], rows[1] | {"loss": None}])


def test_history_as_a_table_or_as_dicts():
    table = make_fraud(1500, rate=0.1).sort("date")
    X, y = table.drop("fraud"), table["fraud"]
    model = quick(entities=["customer"], label_delay="1d").fit(X[:1200], y[:1200], time="date")
    past, rows = (X[:1400], y[:1400]), X[1400:].to_dicts()
    expected = model.predict_proba(X[1400:], history=past)[:, 1]
    for history in (past, (past[0].to_dicts(), past[1].to_list())):
        found = [one["probability"] for one in model.decide(rows, history=history)]
        assert found == pytest.approx(expected)
    with pytest.raises(DataError, match="needs each entity's history"):
        model.decide(rows[0])
    with pytest.raises(DataError, match=r"history.*row 1 .*'date'"):
        model.decide(rows, history=([rows[0], rows[1] | {"date": None}], [0, 1]))


def test_durations_may_be_text():
    X, y = normal_rows(400)
    X = pl.DataFrame({"wait": (X[:, 0] * 1e8).astype("timedelta64[ms]")})
    model, texts = quick().fit(X, y), X["wait"].dt.to_string("iso")
    found = model.decide([{"wait": text} for text in texts])
    assert [one["probability"] for one in found] == pytest.approx(model.predict_proba(X)[:, 1])
    with pytest.raises(DataError, match=r"'wait'.*'P'.*PT1H30M"):
        model.decide({"wait": "P"})
