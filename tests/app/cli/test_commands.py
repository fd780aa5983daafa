import os
import signal
import subprocess
import sys
from pathlib import Path

import polars as pl
import pytest

from steelyard._training.recipes.methods import METHODS

QUICK = "--model logistic --methods gus,smote --repeats 1 --jobs 1"
METRICS = {"average_precision", "roc_auc", "f1", "g_mean", "mcc", "recall", "precision", "brier"}


@pytest.mark.parametrize(
    ("options", "scheme"),
    [("", "stratified"), ("--group customer", "grouped"), ("--time date --folds 3", "time")],
)
@pytest.mark.slow
def test_compare_prints_the_promised_json(steelyard, options, scheme):
    study = steelyard(f"compare payments.csv --target fraud --json {QUICK} {options}").json
    assert (study["positive"], study["design"]["scheme"]) == ("1", scheme)
    assert [(r["method"], r["model"]) for r in study["results"]] == [
        (m, "logistic") for m in ("none", "gus", "smote")
    ]
    for result in study["results"]:
        assert set(result["metrics"]) == set(result["tuned"]) == METRICS
        assert all(
            span["low"] <= span["mean"] <= span["high"] for span in result["metrics"].values()
        )


@pytest.mark.slow
def test_compare_prints_tables_and_the_same_verdict(steelyard):
    shown = steelyard(f"compare --example digits --quiet {QUICK} --methods rus")
    study = steelyard(f"compare --example digits --json {QUICK} --methods rus").json
    assert shown.err == ""
    assert f"{study['results'][1]['metrics']['roc_auc']['mean']:.3f}±" in shown.out
    assert study["verdict"].split(". ")[0] in shown.out


def test_inspect(steelyard):
    Path("t.csv").write_text(
        "id,x,y\n"
        + "".join(f"u{i},{i % 7 or ''},{'YES' if i % 9 == 0 else 'no'}\n" for i in range(45))
        + "u45,1,yes\nu46,1,\n"
    )
    facts = steelyard("inspect t.csv --target y --json").json
    assert facts["rows"] == 47
    counts = {"missing": 7, "distinct": 6, "distinct_exact": True}
    assert facts["columns"][1] == {"name": "x", "type": "integer", **counts} | {
        "role": "number",
        "used": True,
        "note": "",
    }
    assert facts["classes"] == {"YES": 6, "no": 40}
    assert all(
        any(text in warning for warning in facts["warnings"])
        for text in ("missing labels", "like an id", "'yes'")
    )
    assert "generated" in steelyard("inspect --example fraud").out


@pytest.mark.parametrize(
    "method",
    [name for name, method in METHODS.items() if method.resamples and name != "kmeans-smote"],
)
def test_resample_writes_real_categories(steelyard, method):
    report = steelyard(
        f"resample payments.csv --target fraud --method {method} --group customer -o out.parquet "
        "--json"
    ).json
    given, made = pl.read_csv("payments.csv"), pl.read_parquet("out.parquet")
    assert made.drop(report["weight_column"] or []).columns == given.columns
    assert made["fraud"].sum() == report["classes"]["1"]
    assert made["account_days"].dtype == pl.Int64
    assert all(set(made[name]) <= set(given[name]) for name in ("customer", "shop", "channel"))


def test_resample_passes_rows_through_as_written(steelyard):
    lines = ["code,amount,y", *(f"00{i % 3},{i}.50,{'a' if i % 5 else 'b'}" for i in range(50))]
    Path("t.csv").write_text("\n".join(lines) + "\n")
    written = steelyard(
        "resample t.csv --target y --method smote --ratio 0.5 -o -"
    ).out.splitlines()
    assert written[:51] == lines
    assert len(written) == 61


def test_methods_lists_the_registry_as_the_docs_do(steelyard):
    manual = (Path(__file__).parents[3] / "docs" / "methods.md").read_text()
    listed = steelyard("methods --json").json["methods"]
    assert [method["name"] for method in listed] == list(METHODS)
    for method in listed:
        assert f"| `{method['name']}` | {method['does']} | {method['fits']} |" in manual


def test_names_and_labels_stay_text(steelyard):
    Path("t.csv").write_text("[red]x[/red],y\n" + "1,\x1b[2Jlow\n2,:smile:\n3,:smile:\n" * 9)
    shown = steelyard("inspect t.csv --target y").out
    assert "[red]x[/red]" in shown
    assert ":smile:" in shown
    assert "\x1b" not in shown


@pytest.mark.parametrize(
    ("line", "words"),
    [
        ("compare nowhere.csv --target y", "nowhere.csv"),
        ("compare payments.csv --target fruad", "Did you mean 'fraud'"),
        ("compare payments.csv", "--target"),
        ("compare", "--example"),
        ("compare --example frod", "Did you mean 'fraud'"),
        ("compare payments.csv --target amount", "continuous"),
        ("compare payments.csv --target account_days", "continuous"),
        ("compare payments.csv --target fraud --drop fraud", "is the target"),
        ("compare payments.csv --target fraud --positive 2", "no class '2'"),
        ("compare payments.csv --target fraud --ratio half", "--ratio"),
        ("compare odd.csv --target same", "1 class"),
        ("compare odd.csv --target gap", "missing labels in 1 of 30 rows, first on line 4"),
        ("compare odd.csv --target few", "--folds 3"),
        ("resample odd.csv --target few --method smote -o o.csv", "--neighbors 2 or lower"),
        (
            "resample payments.csv --target fraud --method easy -o o.csv",
            "does not change the table",
        ),
        (
            "resample payments.csv --target fraud --method enn --ratio 1 -o o.csv",
            "Leave out --ratio",
        ),
        ("resample payments.csv --target fraud --method rus -o payments.csv", "input"),
    ],
)
def test_bad_input_gets_one_message(steelyard, line, words):
    rows = (f"{i},1,{'' if i == 2 else i % 2},{int(i < 3)}\n" for i in range(30))
    Path("odd.csv").write_text("x,same,gap,few\n" + "".join(rows))
    outcome = steelyard(line)
    assert (outcome.status, outcome.out) == (2, "")
    assert words in outcome.err
    assert outcome.err.count("\n") == 1
    assert not Path("o.csv").exists()


@pytest.mark.skipif(os.name == "nt", reason="process groups are POSIX")
@pytest.mark.slow
def test_ctrl_c_ends_a_parallel_study_without_a_traceback():
    command = [sys.executable, "-m", "steelyard", "compare", "--example", "digits", "--jobs", "2"]
    command += ["--methods", "rus", "--repeats", "6"]
    with subprocess.Popen(
        command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True, start_new_session=True,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.default_int_handler),
    ) as process:  # fmt: skip
        assert any(line.startswith("Fitting") for line in process.stderr)
        os.killpg(process.pid, signal.SIGINT)
        out, err = process.communicate(timeout=120)
    assert (process.returncode, out) == (130, "")
    assert "Traceback" not in err
    assert "leaked" not in err
