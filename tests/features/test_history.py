import warnings

import numpy as np
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.metrics import roc_auc_score

from steelyard import RareEventClassifier, compare, load
from steelyard._evaluation.validation.design import make_design
from steelyard._features.durations import read_duration
from steelyard._features.preparing import prepare
from steelyard._features.schema_learning import ColumnOptions
from steelyard.exceptions import DataError, InvalidParameterError, SteelyardWarning
from steelyard.features import HistoryFeatures

WINDOWS, DELAY = [3, 10], 4
QUICK = {"model": "logistic", "treatment": "none", "n_jobs": 1, "random_state": 0}


def events(n_rows, seed):
    """Unordered, with tied times and with missing entities and amounts."""
    rng = np.random.default_rng(seed)
    table = pl.DataFrame(
        {
            "t": rng.integers(0, 40, n_rows),
            "card": pl.Series(rng.choice(["a", "b", "c", ""], n_rows)).replace("", None),
            "shop": rng.integers(0, 4, n_rows),
            "amount": pl.Series(rng.uniform(1, 9, n_rows)).scatter(rng.integers(n_rows), None),
        }
    )
    return table, np.resize([0, 0, 1], n_rows)[rng.permutation(n_rows)]


def transformer():
    options = {"label_delay": DELAY, "windows": WINDOWS, "amounts": ["amount"], "pos_label": 1}
    return HistoryFeatures(["card", "shop"], "t", **options)


def literal(table, y):
    rows, longest = table.with_columns(y=y).to_dicts(), WINDOWS[-1]
    found = []
    for row in rows:
        now, own, features = row["t"], row["amount"], {}
        for entity in ("card", "shop"):
            same = [r for r in rows if row[entity] is not None and r[entity] == row[entity]]
            same.sort(key=lambda r: r["t"])
            seen = [r["t"] for r in same if now - longest <= r["t"] < now]
            known = [r for r in same if now - DELAY - longest <= r["t"] < now - DELAY]
            each = {
                "time since the first event": now - min(seen, default=now),
                "time since the last event": now - max(seen, default=now - longest),
                "rate of class 1 in the last 3 labels": sum(r["y"] for r in known[-3:])
                / (len(known[-3:]) + 1),
                "time since the last class 1": min(
                    (now - r["t"] for r in known if r["y"]), default=longest + DELAY
                ),
            }
            for window in WINDOWS:
                recent = [r for r in same if now - window <= r["t"] < now]
                amounts = [r["amount"] for r in recent if r["amount"] is not None]
                mean = np.mean(amounts) if amounts else own
                labels = [r["y"] for r in known if r["t"] >= now - DELAY - window]
                each[f"events in {window}"] = len(recent)
                each[f"mean amount in {window}"] = mean
                each[f"amount over its mean in {window}"] = None if own is None else own / mean
                each[f"rate of class 1 in {window}"] = sum(labels) / (len(labels) + 1)
            if entity == "card":
                each["new to this shop"] = not any(
                    r["shop"] == row["shop"] and now - longest <= r["t"] < now for r in same
                )
            features |= {
                f"{entity}: {k}": None if row[entity] is None else v for k, v in each.items()
            }
        found.append(features)
    return found


@pytest.mark.parametrize("seed", range(3))
def test_features_equal_a_literal_version(seed):
    table, y = events(120, seed)
    history = transformer()
    found, expected = history.fit_transform(table, y), literal(table, y)
    names = history.get_feature_names_out()
    assert set(names) == set(expected[0])
    rows = [[row[name] for name in names] for row in expected]
    np.testing.assert_allclose(found, np.array(rows, dtype=float), rtol=1e-5)


@settings(max_examples=25, deadline=None, derandomize=True)
@given(st.integers(0, 999), st.integers(8, 35))
def test_later_rows_and_young_labels_move_no_feature(seed, now):
    (table, y), (other, _) = events(90, seed), events(90, seed + 1)
    times = table["t"].to_numpy()
    changed = pl.concat([table.filter(times <= now), other.filter(pl.col("t") > now)])
    labels = np.where(times < now - DELAY, y, 1 - y)[times <= now]
    labels = np.append(labels, np.resize([1, 0], len(changed) - len(labels)))
    before = transformer().fit_transform(table, y)[times <= now]
    np.testing.assert_array_equal(
        transformer().fit_transform(changed, labels)[: len(before)], before
    )


@settings(max_examples=15, deadline=None, derandomize=True)
@given(st.integers(0, 999), st.integers(1, 89))
def test_a_part_gets_the_features_of_the_whole_and_no_row_counts_twice(seed, cut):
    table, y = events(90, seed)
    history = transformer()
    whole = history.fit_transform(table, y)
    parts = [history.transform(part, history=(table, y)) for part in (table[:cut], table[cut:])]
    # Among tied times, which labels are the last three depends on the order of the rows.
    settled = ["last 3" not in name for name in history.get_feature_names_out()]
    np.testing.assert_allclose(np.vstack(parts)[:, settled], whole[:, settled], rtol=1e-5)


def payments(n_rows=6000, seed=0):
    """A terminal is compromised for ten days at a time, and only its history shows that."""
    rng = np.random.default_rng(seed)
    day, terminal = np.sort(rng.uniform(0, 90, n_rows)), rng.integers(0, 60, n_rows)
    compromised = rng.random((60, 9)) < 0.1
    y = (rng.random(n_rows) < np.where(compromised[terminal, day.astype(int) // 10], 0.7, 0.01)) * 1
    paid = np.datetime64("2025-01-01", "ms") + (day * 86_400_000).astype("timedelta64[ms]")
    columns = {"paid": paid, "terminal": [f"T{t:04}" for t in terminal]}
    return pl.DataFrame(columns | {"amount": rng.lognormal(3, 1, n_rows).round(2)}), y


@pytest.fixture(scope="module")
def fitted():
    X, y = payments()
    model = RareEventClassifier(entities=["terminal"], label_delay="1d", **QUICK)
    return model.fit(X[1000:4000], y[1000:4000], time="paid", history=(X[:1000], y[:1000])), X, y


def test_a_model_learns_from_history_and_keeps_no_entity(fitted, tmp_path):
    model, X, y = fitted
    model.save(tmp_path / "m")
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        scores = load(tmp_path / "m").predict_proba(X[4000:], history=(X, y))
    assert roc_auc_score(y[4000:], scores[:, 1]) > 0.8
    np.testing.assert_array_equal(scores, model.predict_proba(X[4000:], history=(X, y)))
    assert not any(field.levels for field in model._model.schema.fields)


@pytest.mark.parametrize(
    ("past", "said"),
    [
        (lambda X, y: (X[3990:4000], y[3990:4000]), "does not go back"),
        (lambda X, y: (X[:3750], y[:3750]), "ends long before"),
    ],
)
def test_a_poor_history_is_said(fitted, past, said):
    model, X, y = fitted
    with pytest.warns(SteelyardWarning, match=said):
        model.predict(X[4000:4500], history=past(X, y))


def test_forward_folds_leave_the_delay():
    X, y = payments()
    problem = prepare(X, y, ColumnOptions(label_delay="7d"), time="paid").problem
    for split in make_design(problem, 4, 1, 0, tune=False).splits:
        gap = problem.time[split.test].min() - problem.time[split.train].max()
        assert 7 < gap / 86_400 < 7.5


def test_compare_follows_entities():
    X, y = payments(3000)
    options = {"methods": [], "model": "logistic", "folds": 2, "tune": False, "n_jobs": 1}
    study = compare(X, y, time="paid", entities="terminal", label_delay="1d", **options)
    assert study["none"].metrics["roc_auc"].mean > 0.7
    assert RareEventClassifier(**study.fit_options).label_delay == "1d"


@pytest.mark.parametrize(
    ("settings", "given", "said"),
    [
        ({"entities": ["terminal"]}, {}, "time as a column"),
        ({"entities": ["termnal"]}, {"time": "paid"}, "terminal"),
        ({"label_delay": "7d"}, {}, "needs the rows' times"),
        ({"label_delay": 7}, {"time": "paid"}, "such as '7d'"),
        ({}, {"time": "paid", "history": ([[1]], [0])}, "needs entities"),
    ],
)
def test_bad_arguments_name_the_fix(settings, given, said):
    with pytest.raises((DataError, InvalidParameterError), match=said):
        RareEventClassifier(**settings, **QUICK).fit(*payments(300), **given)


def test_durations():
    spellings = ["36h", "1.5d", "1.5 days", "2160 min", np.timedelta64(36, "h")]
    assert {read_duration(text, "it", dated=True) for text in spellings} == {36 * 3600}
    for unclear in ("5m", "5ms", "-1d", "soon"):
        with pytest.raises(InvalidParameterError):
            read_duration(unclear, "it", dated=True)
