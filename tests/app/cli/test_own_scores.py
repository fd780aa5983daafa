"""The commands on a column of scores, and `recalibrate`."""

import json
import shlex
import sqlite3
from contextlib import closing
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from scipy.special import expit

from steelyard import RareEventClassifier, load
from steelyard._io.sample import SampleSize


def write(name, n_rows, seed, shift=0.0):
    rng = np.random.default_rng(seed)
    a, b = rng.normal(size=(2, n_rows))
    z = -3.5 + 1.4 * a + 0.7 * b
    label = np.where(rng.random(n_rows) < expit(z + shift), "bad", "ok")
    shop = rng.choice(["007", "x"], n_rows)
    rows = pl.DataFrame({"a": a, "b": b, "shop": shop, "Risk": (600 + 40 * z).round(), "y": label})
    rows.write_csv(name)
    return rows


def test_a_column_of_scores_from_fit_to_recalibrate(steelyard):
    write("old.csv", 3000, 0)
    rows = write("new.csv", 3000, 1, shift=1.4)
    fit = steelyard("fit old.csv --target y --score risk --goal recall=0.8 -o m --report fit.html")
    assert fit.status == 0, fit.err
    assert "No model was fitted" in Path("fit.html").read_text()
    assert "the score" in steelyard("explain m").out

    rows.select("Risk").write_csv("only.csv")
    assert steelyard("score m only.csv -o out.csv").status == 0
    scored = pl.read_csv("out.csv")["probability"].to_numpy()
    assert scored == pytest.approx(load("m").predict_proba(rows)[:, 0], rel=1e-5)
    for line in ("score m new.csv -o r.csv --reasons 2", "explain m new.csv --row 1"):
        assert "only calibrates" in steelyard(line).err

    found = json.loads(steelyard("check m only.csv --json").out)
    assert {each["name"] for each in found["unchecked"]} == {"a", "b", "shop"}
    checked = steelyard("check m new.csv --report check.html")
    (command,) = [line for line in checked.out.splitlines() if line.startswith("steelyard recal")]
    assert checked.status == 1
    assert command in Path("check.html").read_text()
    done = steelyard(shlex.join(shlex.split(command)[1:]) + " --report new.html")
    assert done.status == 0, done.err
    assert "not fitted again" in Path("new.html").read_text()
    after = steelyard("check m-recalibrated new.csv --json").json
    assert {column["name"] for column in after["columns"]} == {"a", "b", "shop", "Risk"}
    assert after["prevalence"]["bad"]["expected"] == pytest.approx((rows["y"] == "bad").mean())


def test_recalibrates_on_a_sample_of_a_table_in_parts(steelyard, monkeypatch):
    write("old.csv", 2000, 0)
    rows = write("new.csv", 6000, 1, shift=1)
    Path("parts").mkdir()
    for number, part in enumerate(rows.iter_slices(1500)):
        part.write_parquet(f"parts/{number}.parquet")
    steelyard("fit old.csv --target y --drop Risk --model logistic --method none --jobs 1 -o m")
    whole = steelyard("recalibrate m new.csv -o whole --json").json
    workflow = "steelyard._app.workflows.recalibrate"
    monkeypatch.setattr(f"{workflow}.streams", lambda *_: True)
    monkeypatch.setattr(f"{workflow}.is_small", lambda _: False)
    monkeypatch.setattr(f"{workflow}.FOR_FIT", SampleSize(3000, 3000))
    sampled = steelyard("recalibrate m parts -o sampled --json").json
    assert sampled["classes"] == whole["classes"]
    for name, slack in (("whole", 1e-6), ("sampled", 0.05)):
        mean = load(name).predict_proba(rows)[:, 0].mean()
        assert mean == pytest.approx((rows["y"] == "bad").mean(), rel=slack)
    rows.drop("y").write_csv("bare.csv")
    assert "--target" in steelyard("recalibrate m bare.csv -o n").err


@pytest.mark.slow
def test_compare_advises_a_command_that_keeps_unbeaten_scores(steelyard):
    write("old.csv", 1500, 0)
    quick = "--methods none --model logistic --repeats 1 --no-tune --jobs 1 --report r.html"
    found = steelyard(f"compare old.csv --target y --score risk {quick} --json").json
    assert found["verdict"].startswith("Nothing here beats")
    assert "Against your scores" in Path("r.html").read_text()
    assert steelyard(found["advice"]["command"].removeprefix("steelyard ")).status == 0
    assert load("model.steelyard").score_column == "Risk"


@pytest.mark.parametrize("library", ["sqlite3", "duckdb"])
def test_a_database_file_is_refused_with_the_way_to_export_it(steelyard, library):
    connect = sqlite3.connect if library == "sqlite3" else pytest.importorskip(library).connect
    with closing(connect("payments.db")) as database:
        database.execute("CREATE TABLE t (a INTEGER)")
    refused = steelyard("inspect payments.db")
    assert refused.status == 2
    assert f"Export one table, and give that: {library}" in " ".join(refused.err.split())


def test_check_asks_for_the_labels_of_a_model_from_python(steelyard):
    rows = write("rows.csv", 1000, 0)
    RareEventClassifier(score_column="Risk").fit(rows.select("Risk"), rows["y"]).save("m")
    assert "--target" in steelyard("check m rows.csv").err
    assert "--target" not in steelyard("check m rows.csv --target y").err
