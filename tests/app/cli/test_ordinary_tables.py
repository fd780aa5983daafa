"""Tables and machines that are a little off are not refused."""

import signal
import subprocess
import sys
from pathlib import Path

import polars as pl
import pytest

from steelyard.datasets import make_fraud

QUICK = "--target fraud --model logistic --jobs 1"
FIT = f"{QUICK} --method none -o m"
ROW = pl.int_range(pl.len())


@pytest.fixture
def table():
    return make_fraud(300, rate=0.2).select("amount", "age", "fraud")


def test_unlabelled_rows_are_skipped_on_request(steelyard, table):
    table.with_columns(pl.when(ROW % 3 > 0).then("fraud")).write_csv("t.csv")
    table.filter(ROW % 3 > 0).write_csv("labelled.csv")
    assert "--skip-unlabelled" in steelyard(f"fit t.csv {FIT}").err
    expected = steelyard(f"fit labelled.csv {FIT} --json").json
    fitted = steelyard(f"fit t.csv {FIT} --json --skip-unlabelled").json
    assert fitted["warnings"][0] == "Left out 100 rows without a label."
    assert (fitted["rows"], fitted["threshold"]) == (200, expected["threshold"])
    assert "100 of 300 rows have no label" in steelyard("check m t.csv").err
    assert "no label" not in steelyard("check m t.csv --skip-unlabelled").err
    study = steelyard(
        f"compare t.csv {QUICK} --methods rus --repeats 1 --skip-unlabelled --json"
    ).json
    assert study["rows"] == 200
    assert "--skip-unlabelled" in str(study)


def test_a_stray_class_counts_among_the_rest(steelyard, table):
    table.write_csv("clean.csv")
    stray = ROW.eq(table["fraud"].arg_min())
    table.with_columns(fraud=pl.when(stray).then(7).otherwise("fraud")).write_csv("t.csv")
    clean, fitted = (
        steelyard(f"fit {n}.csv {FIT} --positive 1 --json").json for n in ("clean", "t")
    )
    assert fitted["threshold"] == clean["threshold"]
    assert any("'7'" in warning for warning in fitted["warnings"])


def test_names_in_a_second_header_row_are_found(steelyard, table):
    Path("t.csv").write_text("X1,X2,Y\n" + table.write_csv())
    assert "--skip-rows 1" in steelyard("inspect t.csv --json").json["warnings"][0]
    assert steelyard("inspect t.csv --target Y --json").json["rows"] == 300
    assert steelyard(f"fit t.csv {FIT} --json").json["rows"] == 300
    assert steelyard("score m t.csv -o -").out.startswith("amount,age,fraud,probability")


def test_a_row_of_data_is_not_taken_for_a_second_header(steelyard):
    first = pl.read_csv("payments.csv")["channel"][0]
    assert "There is no column" in steelyard("inspect payments.csv --target", first).err


def test_without_openmp_lightgbm_is_left_out(steelyard, table, monkeypatch):
    monkeypatch.setattr(
        "steelyard._training.recipes.resolving.lightgbm_obstacle", lambda: "Get libomp."
    )
    table.write_csv("t.csv")
    done = steelyard(
        "compare t.csv --target fraud --methods rus --repeats 1 --folds 2 --no-tune --jobs 1"
    )
    assert done.status == 0
    assert "Get libomp." in done.out


def in_a_process(code, *arguments):
    command = [
        sys.executable,
        "-c",
        f"import sys\nfrom steelyard.cli import main\n{code}",
        *arguments,
    ]
    return subprocess.run(command, capture_output=True, text=True)


def test_inspect_starts_without_the_heavy_libraries(steelyard):
    code = "try: main()\nfinally: print(*sys.modules, file=sys.stderr)"
    done = in_a_process(code, "inspect", "payments.csv", "--target", "fraud")
    assert done.returncode == 0
    assert not {"sklearn", "scipy", "numba", "matplotlib", "pandas"} & set(done.stderr.split())


@pytest.mark.skipif(sys.platform == "win32", reason="Windows ends a process without a signal.")
@pytest.mark.slow
def test_sigterm_leaves_no_partial_file(steelyard):
    code = "import os\nos.fsync = lambda _: os.kill(os.getpid(), 15)\nmain()"
    line = "resample payments.csv --target fraud --method rus -o o.csv"
    done = in_a_process(code, *line.split())
    assert done.returncode == 128 + signal.SIGTERM
    assert [path.name for path in Path().iterdir()] == ["payments.csv"]


@pytest.mark.slow
def test_score_starts_without_the_heavy_libraries(steelyard):
    steelyard("fit payments.csv --target fraud --model forest --method none -o m")
    steelyard("score m payments.csv --goal budget=0.1 -o here.csv")
    code = "try: main()\nfinally: print(*sys.modules, file=sys.stderr)"
    done = in_a_process(code, "score", "m", "payments.csv", "--goal", "budget=0.1", "-o", "-")
    with open("here.csv") as scored:
        assert done.stdout == scored.read()
    assert not {"sklearn", "numba", "matplotlib", "pandas"} & set(done.stderr.split())
    done = in_a_process(code, "score", "m", "payments.csv", "-o", "-")
    assert "scipy" not in done.stderr.split()
