"""The recipes for databases and MLflow give the model that the same rows give from memory."""

import re
from pathlib import Path

import numpy as np
import polars as pl
import pyarrow as pa
import pytest
from sklearn.base import clone
from sklearn.linear_model import LogisticRegression

from steelyard import RareEventClassifier
from steelyard.calibration import CalibratedClassifier
from steelyard.decision import Budget, ClassWeightClassifier, ThresholdClassifier
from steelyard.ensemble import (
    BalancedRandomForestClassifier,
    EasyEnsembleClassifier,
    RUSBoostClassifier,
)
from steelyard.exceptions import DataError
from steelyard.over_sampling import SMOTE
from steelyard.pipeline import make_pipeline

PAGE = (Path(__file__).resolve().parents[1] / "docs" / "files.md").read_text(encoding="utf-8")
SECTIONS = PAGE.partition("## Databases\n")[2]
START, *REST = re.findall(r"(?ms)^```python\n(.*?)^```", SECTIONS)
RECIPES = dict(zip(re.findall(r"(?m)^##+ (.*)", SECTIONS), REST, strict=True))


@pytest.mark.parametrize("name", ["DuckDB", "SQLite", "PostgreSQL"])
def test_a_table_from_a_database(name, request, monkeypatch):
    exec(START, scope := {})
    payments, model = scope["payments"], scope["model"]
    if name == "PostgreSQL":
        monkeypatch.setenv("DATABASE_URL", url := request.getfixturevalue("postgresql_url"))
        with pytest.importorskip("psycopg").connect(url) as database:
            database.execute("DROP TABLE IF EXISTS payments")
            database.execute("CREATE TABLE payments (amount NUMERIC(12, 2), shop TEXT, fraud INT)")
            rows = payments.cast({"fraud": int}).rows()
            database.cursor().executemany("INSERT INTO payments VALUES (%s, %s, %s)", rows)
    exec(RECIPES[name], scope)
    expected = clone(model).fit(payments.drop("fraud"), payments["fraud"])
    assert model.predict_proba(payments) == pytest.approx(expected.predict_proba(payments))


@pytest.mark.slow
def test_mlflow_gives_back_the_model_and_its_figures(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    exec(START + RECIPES["SQLite"] + RECIPES["MLflow"], scope := {})
    payments, model = scope["payments"], scope["model"]
    assert np.array_equal(scope["again"].predict_proba(payments), model.predict_proba(payments))
    logged = scope["mlflow"].get_run(scope["run"].info.run_id).data.metrics
    assert logged["roc_auc"] == model.summary_.metrics["roc_auc"]


class OnlyOnce:
    """A table with nothing but the stream interface, like a query that must not run twice."""

    def __init__(self, frame):
        self.frames = [frame]

    def __arrow_c_stream__(self, requested_schema=None):
        return self.frames.pop().__arrow_c_stream__(requested_schema)


STREAMS = {
    "interface": OnlyOnce,
    "reader": lambda frame: frame.to_arrow().to_reader(max_chunksize=70),
    "batch": lambda frame: frame.to_arrow().to_batches()[0],
}
rng = np.random.default_rng(0)
X = pl.DataFrame({"a": rng.normal(size=300), "b": rng.normal(size=300)})
y = (X["a"].to_numpy() + rng.normal(size=300) > 1.3).astype(int)


@pytest.mark.parametrize("stream", STREAMS.values(), ids=STREAMS)
@pytest.mark.parametrize(
    "estimator",
    [
        RareEventClassifier(Budget(0.2), score_column="a", random_state=0),
        make_pipeline(SMOTE(random_state=0), LogisticRegression()),
        ThresholdClassifier(LogisticRegression(), random_state=0),
        CalibratedClassifier(LogisticRegression(), random_state=0),
        ClassWeightClassifier(LogisticRegression()),
        BalancedRandomForestClassifier(3, random_state=0),
        RUSBoostClassifier(n_estimators=3, random_state=0),
        EasyEnsembleClassifier(2, random_state=0),
    ],
    ids=lambda estimator: type(estimator).__name__,
)
def test_an_arrow_stream_is_a_table(estimator, stream):
    fitted, expected = clone(estimator).fit(stream(X), y), clone(estimator).fit(X, y)
    assert np.array_equal(fitted.predict(stream(X)), expected.predict(X))
    assert np.array_equal(fitted.predict_proba(stream(X)), expected.predict_proba(X))
    if isinstance(estimator, RareEventClassifier):
        assert fitted.check(stream(X), y).metrics == expected.check(X, y).metrics
        assert fitted.recalibrate(stream(X), y).threshold_ == expected.recalibrate(X, y).threshold_


@pytest.mark.parametrize("stream", STREAMS.values(), ids=STREAMS)
def test_a_sampler_returns_a_stream_as_a_polars_frame(stream):
    found, expected = (SMOTE(random_state=0).fit_resample(rows, y)[0] for rows in (stream(X), X))
    assert found.equals(expected)


def test_a_stream_of_one_bare_column_is_no_table():
    with pytest.raises(DataError, match="named columns"):
        SMOTE().fit_resample(OnlyOnce(pa.chunked_array([y])), y)
