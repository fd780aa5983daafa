from pathlib import Path

import polars as pl
import pytest

from tests.model.export.helpers import onnxruntime, run_onnx, run_sql

FIT = "fit payments.csv --target fraud --drop customer --method none --jobs 1 -o m --model"


@pytest.mark.slow
def test_both_formats_give_the_answers_of_score(steelyard):
    assert steelyard(f"{FIT} scorecard").status == 0
    steelyard("score m payments.csv --goal cost=5:amount -o scored.csv")
    scored = pl.read_csv("scored.csv", try_parse_dates=True)
    rows = scored.drop("probability", "decision")

    listed = steelyard("export m --goal cost=5:amount -o m.onnx --json").json
    session = onnxruntime.InferenceSession("m.onnx")
    assert [i["name"] for i in listed["inputs"]] == [i.name for i in session.get_inputs()]
    printed = steelyard("export m --goal cost=5:amount -o m.sql --table paid").out
    assert "Columns of the table 'paid'" in printed
    assert "also a cost" in printed
    result = run_sql("sqlite", Path("m.sql").read_text(), rows, "paid")
    for answers in (run_onnx(session, rows), (result["probability"], result["decision"])):
        assert list(answers[0]) == pytest.approx(scored["probability"].to_list(), abs=1e-9)
        assert list(answers[1]) == scored["decision"].to_list()
    listed = steelyard("export m -o p.sql --dialect postgresql --table sales.paid --json").json
    assert listed["dialect"] == "PostgreSQL"
    assert 'FROM "sales"."paid"' in Path("p.sql").read_text()


def test_bad_usage(steelyard):
    steelyard(f"{FIT} logistic")
    Path("m.onnx").write_bytes(Path("m").read_bytes())
    for line, cause in {
        "m -o out.pmml": ".onnx or .sql",
        "m -o out.sql": "Only a scorecard",
        "m -o out.onnx --table t": "--table",
        "m -o out.onnx --dialect duckdb": "--dialect",
        "m -o out.sql --dialect oracle": "sqlite, duckdb, postgresql",
        "m.onnx -o m.onnx": "never overwritten",
        "absent -o out.onnx": "no file",
    }.items():
        outcome = steelyard(f"export {line}")
        assert (outcome.status, cause in outcome.err) == (2, True), outcome.err
    assert not list(Path().glob("out*"))
