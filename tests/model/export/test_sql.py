from dataclasses import replace
from functools import cache

import numpy as np
import polars as pl
import pytest

from steelyard._evaluation.decisions.rules import TieSplittingRule
from steelyard.datasets import make_fraud
from steelyard.decision import Budget, Costs
from steelyard.exceptions import ExportError, InvalidParameterError
from tests.classifier.tables import normal_rows, quick
from tests.model.export.helpers import assert_same_answers, mixed_rows, run_sql, sql_answers

pytestmark = pytest.mark.filterwarnings("ignore::steelyard.exceptions.SteelyardWarning")
NEW = mixed_rows(300, 1, new=True)[0]


def scorecard(X, y, **options):
    return quick(model="scorecard", **options).fit(X, y)


@cache
def fitted(n_classes, **options):
    return scorecard(*mixed_rows(1500, n_classes=n_classes), **options)


def agrees(model, X, database, types=None, names=("probability", "decision")):
    """Try the database's own dialect, and on DuckDB the default, which checks itself on SQLite."""
    database.fill(X, types=types)
    for dialect in [database.dialect, *[None] * (database.dialect == "duckdb")]:
        result = database.run(model.to_sql(dialect=dialect))
        assert_same_answers(model, X, *sql_answers(model, result, names))
        assert set(X.columns) - {"true", "false"} <= set(result)  # SQLite renames those two.


@pytest.mark.parametrize(
    "goal",
    ["mcc", Costs(false_alarm=2, miss="fee"), Costs(review="fee", miss=9), Budget(0.1, exact=True)],
    ids=repr,
)
def test_two_classes(goal, database):
    agrees(fitted(2).with_goal(goal), pl.concat([NEW, NEW[:99]]), database)


@pytest.mark.parametrize(
    "goal", ["mcc", "prior", Costs(matrix=[[0, 1, 2], [4, 0, 1], [9, 3, 0]])], ids=repr
)
def test_many_classes(goal, database):
    agrees(fitted(3).with_goal(goal), NEW, database)


def test_one_class_among_many_at_another_prevalence(database):
    agrees(fitted(3, pos_label=1, prevalence=0.05), NEW, database)


def test_a_budget_splits_tied_rows_in_order(database):
    X, y = normal_rows(1000)
    X = pl.DataFrame({"x": X[:, 0] > 1})
    model = scorecard(X, y, goal=Budget(0.07))
    assert isinstance(model._model.rule, TieSplittingRule)
    agrees(model, X, database)


def test_a_budget_holds_for_equal_rows_that_come_one_at_a_time(database):
    X, y = normal_rows(1000)
    X = pl.DataFrame({"x": X[:, 0] > 0})
    model = scorecard(X, y, goal=Budget(0.25))
    query = model.to_sql(dialect=database.dialect)
    database.fill(X.filter("x")[:1])
    flagged = np.mean([database.run(query)["decision"] for _ in range(120)])
    # SQLite's lots cannot be seeded, so this allows 5.5 standard errors.
    assert flagged == pytest.approx(0.25 / X["x"].mean(), abs=0.25)


def test_names_and_values_stay_text(database):
    rng = np.random.default_rng(0)
    values = np.array(
        ["it's", "'); DROP TABLE data; --", 'a "b"', "c:\\", "x\n-- y", "?1 %s", "Ärger"]
    )
    codes = rng.integers(len(values), size=900)
    X = pl.DataFrame(
        {'a"; --\n': values[codes], "Probability": rng.normal(size=900), "t": codes % 2}
    )
    y = rng.random(900) < 0.02 + codes**2 / 60 + 0.2 * (X["Probability"].to_numpy() > 0)
    model = scorecard(X, np.where(y, "won't", "*/ ok"))
    agrees(model, X, database, names=("probability_2", "decision"))


@pytest.mark.parametrize(
    ("given", "quoted"),
    [("s.pay ments", 's."pay ments"'), ('s."a.b"', 's."a.b"'), ('my "t"; --', '"my ""t""; --"')],
)
def test_a_table_may_be_in_a_schema(given, quoted, database):
    is_sqlite = database.dialect == "sqlite"
    database.connection.execute("ATTACH ':memory:' AS s" if is_sqlite else "CREATE SCHEMA s")
    model, X = of_fractions()
    query = model.to_sql(table=given, dialect=database.dialect)
    assert database.dialect in query.splitlines()[0].lower()
    assert_same_answers(model, X, *sql_answers(model, database.fill(X, quoted).run(query)))


@pytest.mark.parametrize("options", [{"table": "a..b"}, {"table": ""}, {"dialect": "mysql"}])
def test_a_bad_table_or_dialect_is_refused(options):
    with pytest.raises(InvalidParameterError, match=next(iter(options))):
        fitted(2).to_sql(**options)


@cache
def of_fractions(dtype=pl.Float64):
    rng = np.random.default_rng(0)
    X = pl.DataFrame({"tax": rng.choice([0, 0.00001, 0.07, 0.1, 10, 100], 2000)})
    X = X.with_columns(ratio=rng.integers(10, size=2000) / 10)
    risk = 0.02 + 0.4 * X["tax"].is_in([0.00001, 0.1, 10]) + 0.4 * (X["ratio"] >= 0.7)
    X, y = X.cast(dtype), rng.random(2000) < risk.to_numpy()
    return scorecard(X, y, roles={"tax": "category"}), X[:200]


@pytest.mark.parametrize("kind", ["REAL", "DECIMAL(9, 5)", "DECIMAL(38, 20)"])
def test_numbers_and_categories_of_any_numeric_type(kind, database):
    agrees(*of_fractions(), database, {"tax": kind, "ratio": kind})


def test_a_model_that_learned_from_float32(database):
    agrees(*of_fractions(pl.Float32), database)


def test_collations_and_a_column_named_true_change_nothing(database):
    rng = np.random.default_rng(0)
    grades = rng.choice(["a", "A", "Izmir", "é", "e"], 900)
    y = rng.random(900) < np.where(np.isin(grades, ["A", "Izmir", "é"]), 0.5, 0.02)
    model = scorecard(pl.DataFrame({"grade": grades, "x": y + rng.normal(size=900)}), y)
    if database.dialect == "postgresql":
        options = "provider = icu, locale = 'tr-u-ks-level1', deterministic = false"
        database.connection.execute(f"CREATE COLLATION nocase ({options})")
    rows = pl.DataFrame({"grade": ["a", "A", "IZMIR", "İZMIR", "é", "e"]})
    rows = rows.with_columns(x=0.5, true=0, false=1)
    agrees(model, rows, database, {"grade": "TEXT COLLATE nocase"})


def test_other_spellings_and_types_of_categories(database):
    rng = np.random.default_rng(0)
    codes, letters = rng.integers(3, size=1500), rng.integers(2, size=1500)
    X = pl.DataFrame({"word": np.array(["New York", "Ärger", "x"])[codes], "zip": codes[::-1] + 7})
    X = X.with_columns(grade=np.array(["a", "A"])[letters])
    y = rng.random(1500) < 0.02 + 0.1 * codes + 0.1 * codes[::-1] + 0.2 * letters
    model = scorecard(X, y, roles={"zip": "category"})
    words = [" nEW york ", "ÄRGER", "ärger", "n/a", "", None]
    agrees(
        model,
        pl.DataFrame({"word": words, "zip": [7.0, 8, 9] * 2, "grade": ["a", " A"] * 3}),
        database,
    )


def test_infinities_and_the_users_own_marks_are_missing(database):
    model = fitted(2).with_goal("mcc")
    model._model = replace(model._model, schema=replace(model._model.schema, missing=("-1", "nan")))
    agrees(model, NEW[:4].with_columns(amount=pl.Series([-1.0, np.inf, -np.inf, np.nan])), database)


def test_a_table_that_was_scored_before_is_scored_afresh():
    model = fitted(2)
    rows = NEW.with_columns(log_odds=9.0, probability=1.0)
    for engine in ("sqlite", "duckdb"):
        result = run_sql(engine, model.to_sql(), rows)
        assert_same_answers(model, NEW, result["probability"], result["decision"])


def test_bad_rows_get_no_answer_and_an_absent_column_an_error():
    query = fitted(2).with_goal(Costs(false_alarm=2, miss="fee")).to_sql()
    rows = NEW[:4].with_columns(amount=pl.Series(["12.5", "2024-01-31", "1", "1"]))
    result = run_sql("sqlite", query, rows.with_columns(fee=pl.Series([1, 1, None, -1])))
    assert [p is None for p in result["probability"]] == [False, True, False, False]
    assert [d is None for d in result["decision"]] == [False, True, True, True]
    with pytest.raises(Exception, match="no such column"):
        run_sql("sqlite", query, NEW.drop("amount"))


def test_history_is_read_from_columns():
    payments = make_fraud(1500, rate=0.1).sort("date")
    X, y = payments.drop("fraud"), payments["fraud"]
    model = quick(model="scorecard", entities=["customer"], label_delay=0).fit(X, y, time="date")
    result = run_sql("duckdb", model.to_sql(), pl.DataFrame(model.export_inputs(X, history=(X, y))))
    assert_same_answers(model, X, result["probability"], result["decision"], history=(X, y))


def test_what_cannot_be_exported_is_refused_by_name(tmp_path):
    X, y = normal_rows(400)
    with pytest.raises(ExportError, match="made of 'logistic"):
        quick().fit(X, y).to_sql(tmp_path / "m.sql")
    twins = pl.DataFrame({"x": X[:, 0], "X": X[:, 1] + 2 * y})
    with pytest.raises(ExportError, match=r"'x' .* and 'X' .* for one column"):
        scorecard(twins, y).to_sql(tmp_path / "m.sql")
    with pytest.raises(ExportError, match="NUL"):
        scorecard(twins.rename({"X": "a\0"}), y).to_sql(tmp_path / "m.sql")
    assert not list(tmp_path.iterdir())


def test_an_equation_with_splines_sentinels_and_ties_at_a_budget(database):
    X, y = mixed_rows(1500)
    X, new = (rows["amount", "age", "flag", "wait"] for rows in (X, NEW))
    y = y | (X["amount"] < 6).fill_null(False).to_numpy()
    model = quick(Budget(0.1), model="equation").fit(X, y)
    assert any(term.curve and term.curve.knots for term in model.formula().terms)
    huge = new[:2].with_columns(amount=pl.Series([1e300, -1e12]))
    agrees(model, pl.concat([X, new, huge]), database)
