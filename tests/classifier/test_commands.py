import gzip
import io
import json
import sys

import numpy as np
import polars as pl
import pytest

from steelyard import load
from steelyard._io import opening
from steelyard.cli import main
from tests.classifier.tables import normal_rows

QUICK = ("--model", "logistic", "--method", "none", "--jobs", "1")


def table(n_rows, seed):
    X, y = normal_rows(n_rows, seed)
    return pl.DataFrame(
        {
            "signal": [f"{v:.2f}" for v in X[:, 0]],
            "amount": [f"{v:.2f}" for v in np.exp(3 + X[:, 1])],
            "zip": np.where(X[:, 2] + y > 1, "007", "123"),
            "country": np.array(["NA", "DE", "FR"])[(np.arange(n_rows) % 3) * (1 - y)],
            "day": [f"{1 + i % 28:02}/{1 + i % 5:02}/2024" for i in range(n_rows)],
            "note": [f'"r",\n{i}' for i in range(n_rows)],
            "label": np.where(y, "bad", "ok"),
        }
    )


@pytest.fixture
def run(tmp_path, monkeypatch, capsys):
    def call(*arguments):
        monkeypatch.setattr(sys, "argv", ["steelyard", *arguments])
        with pytest.raises(SystemExit) as left:
            main()
        return left.value.code, *capsys.readouterr()

    monkeypatch.chdir(tmp_path)
    table(1200, 0).write_csv("old.csv")
    table(600, 1).write_csv("new.csv")
    status, _, said = call("fit", "old.csv", "--target", "label", "-o", "m", *QUICK)
    assert status == 0, said
    return call


def text_of(path):
    return pl.read_csv(path, infer_schema=False)


def scored(run, frame, *options):
    frame.write_csv("in.csv")
    status, _, said = run("score", "m", "in.csv", "-o", "out.csv", *options)
    assert status == 0, said
    return text_of("out.csv")


def test_score_keeps_every_cell_and_agrees_with_the_library(run):
    new = table(600, 1)
    out = scored(run, new)
    assert out.drop("probability", "decision").equals(new)
    typed = new.with_columns(
        pl.col("signal", "amount").cast(float), pl.col("day").str.to_date("%d/%m/%Y")
    )
    assert out["probability"].cast(float).to_numpy() == pytest.approx(
        load("m").predict_proba(typed)[:, 0]
    )
    assert out["decision"].to_list() == load("m").predict(typed).tolist()


def test_a_category_is_known_in_another_case(run):
    new = table(60, 1)
    lower = new.with_columns(pl.col("country").replace({"DE": "de", "FR": "Fr."}))
    assert scored(run, lower)["probability"].equals(scored(run, new)["probability"])


def test_a_libsvm_feature_that_is_always_zero_is_not_missing(run, tmp_path):
    X, y = normal_rows(300)
    lines = [f"{label} 1:{a:.3f} 2:{b:.3f}\n" for (a, b, _), label in zip(X, y, strict=True)]
    (tmp_path / "old.svm").write_text("".join(lines))
    (tmp_path / "new.svm").write_text("0 1:0.5\n1 1:3\n")
    run("fit", "old.svm", "-o", "m", *QUICK)
    run("score", "m", "new.svm", "-o", "out.csv")
    expected = load("m").predict_proba([[0.5, 0], [3, 0]])[:, 1]
    assert pl.read_csv("out.csv")["probability"].to_numpy() == pytest.approx(expected)


def test_a_few_rows_are_read_as_the_training_rows_were(run):
    new = table(600, 1)
    expected = scored(run, new)["probability"]
    # Alone, 123 looks like a number, NA like a gap, and 04/04 or 01/02 like either order.
    rows = new.with_row_index().filter(
        (pl.col("zip") == "123") & (pl.col("country") == "NA") & (pl.col("day") < "12")
    )
    for some in (rows, rows.head(1)):
        turned = some.select(reversed(new.columns)).drop("label", "note").rename({"zip": "ZIP"})
        assert scored(run, turned)["probability"].equals(expected.gather(some["index"]))


@pytest.mark.parametrize("source", ["new.csv", "new.csv.gz", "utf16.csv", "new.parquet", "-"])
@pytest.mark.parametrize("output", ["out.csv", "out.parquet"])
def test_streaming_changes_nothing(run, source, output, tmp_path, monkeypatch):
    expected = scored(run, table(600, 1))
    content = (tmp_path / "new.csv").read_bytes()
    (tmp_path / "new.csv.gz").write_bytes(gzip.compress(content))
    (tmp_path / "utf16.csv").write_bytes(content.decode().encode("utf-16"))
    table(600, 1).with_columns(pl.col("day").str.to_date("%d/%m/%Y")).write_parquet("new.parquet")
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(content)))
    monkeypatch.setattr(opening, "PARTITION_BYTES", 8192)
    monkeypatch.setattr(opening, "PARTITION_CELLS", 1500)
    status, _, said = run("score", "m", source, "-o", output)
    assert (status, "Writing: " in said) == (0, True), said
    out = text_of(output) if output == "out.csv" else pl.read_parquet(output)
    assert out["note", "zip", "decision"].equals(expected["note", "zip", "decision"])
    assert out["probability"].cast(float).equals(expected["probability"].cast(float))


@pytest.mark.parametrize(
    ("line", "message"),
    [("1,2\n", "Line 1202 has 2 cells"), ("x,2,007,DE,01/01/2024,n,ok\n", "'x' on line 1202")],
)
def test_a_bad_row_late_in_a_stream_leaves_no_output(run, line, message, tmp_path, monkeypatch):
    monkeypatch.setattr(opening, "PARTITION_BYTES", 8192)
    with open("new.csv", "a") as file:
        file.write(line)
    status, _, said = run("score", "m", "new.csv", "-o", "out.csv")
    assert (status, message in said) == (2, True), said
    assert {path.name for path in tmp_path.iterdir()} == {"old.csv", "new.csv", "m"}


def test_a_budget_is_carried_across_batches(run, monkeypatch):
    pl.concat([table(1200, 0)["country", "label"]] * 2).write_csv("tied.csv")
    run("fit", "tied.csv", "--target", "label", "--goal", "budget=1%", "-o", "m", *QUICK)
    whole = scored(run, text_of("tied.csv"))["decision"]
    monkeypatch.setattr(opening, "PARTITION_BYTES", 1024)
    assert scored(run, text_of("tied.csv"))["decision"].equals(whole)
    assert (whole == "bad").sum() == pytest.approx(24, abs=3)


def test_costs_from_a_dropped_column(run):
    goal = ("--goal", "cost=2:Amount", "--drop", "amount")
    _, out, _ = run("fit", "old.csv", "--target", "label", *goal, "-o", "m", "--json", *QUICK)
    assert json.loads(out)["goal"]["measures"]["cost"]["value"] > 0
    out = scored(run, table(600, 1))
    p, amount = out["probability"].cast(float), out["amount"].cast(float)
    assert ((out["decision"] == "bad") == (p * amount > (1 - p) * 2)).all()
    out = scored(run, table(600, 1), "--goal", "review=2:amount")
    assert ((out["decision"] == "bad") == (p * amount > 2)).all()


def test_unseen_categories_and_taken_names_are_reported(run):
    table(50, 1).with_columns(country=pl.lit("PT"), decision=1).write_csv("in.csv")
    warnings = json.loads(run("score", "m", "in.csv", "-o", "out.csv", "--json")[1])["warnings"]
    assert "probability_2, decision_2" in warnings[0]
    assert "'country' has a category that the model does not know in 50 of 50" in warnings[-1]


def test_check_exits_with_1_for_a_problem(run):
    table(600, 1).with_columns(pl.col("label").str.to_uppercase()).write_csv("in.csv")
    status, out, _ = run("check", "m", "in.csv", "--json")
    assert (status, json.loads(out)["labelled_rows"]) == (0, 600)
    table(600, 1).drop("label").with_columns(pl.col("amount").cast(float) * 9).write_csv("in.csv")
    status, out, _ = run("check", "m", "in.csv")
    assert (status, "Column 'amount' has drifted" in out) == (1, True)


def test_compare_reports_the_goal(run):
    options = ("--methods", "rus", "--model", "logistic", "--repeats", "1", "--jobs", "1")
    goal = ("--goal", "cost=2:amount", "--drop", "amount")
    _, out, _ = run("compare", "old.csv", "--target", "label", *goal, *options, "--details")
    assert "Difference from none in cost" in out


@pytest.mark.parametrize(
    ("command", "message"),
    [
        ("score m short.csv -o out.csv", "needs the column 'signal'"),
        ("check m short.csv", "needs the column 'signal'"),
        ("score m absent.csv -o out.csv", "no file 'absent.csv'"),
        ("score m new.csv -o new.csv", "never overwritten"),
        ("score new.csv m -o out.csv", "not a steelyard model"),
        ("fit old.csv --target label -o m --goal recal=0.9", "Did you mean 'recall'"),
        ("fit old.csv --target label -o m --goal recall=90", "between 0 and 1"),
        ("fit old.csv --target label -o m --goal recall=0.99", "at least 299 positive"),
        ("fit old.csv --target label -o m --goal cost=1", "cost=1:20"),
        ("fit old.csv --target label -o m --goal cost=1:zip", "must hold numbers"),
        ("fit old.csv --target label -o m --confidence 0.9", "--confidence needs"),
    ],
)
def test_bad_input_gets_one_message(run, command, message):
    table(50, 1).drop("signal").write_csv("short.csv")
    status, _, said = run(*command.split())
    assert (status, message in said) == (2, True), said
