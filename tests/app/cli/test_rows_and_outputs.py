"""No command loses a row, invents an id or replaces an input."""

from pathlib import Path

import numpy as np
import polars as pl
import pytest

from steelyard import RareEventClassifier

BODY = "".join(f"{10 + i},{100 + 7 * i}\n" for i in range(20))


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    rng = np.random.default_rng(0)
    X = pl.DataFrame({"crp": rng.uniform(6, 90, 300), "trop": rng.uniform(4, 500, 300)})
    fitted = RareEventClassifier(model="logistic", treatment="none", n_jobs=1, random_state=0)
    path = tmp_path_factory.mktemp("model") / "m.steelyard"
    fitted.fit(X, X["trop"] + rng.normal(0, 50, 300) > 400).save(path)
    return path


@pytest.mark.parametrize(
    ("rows", "written"),
    [
        ("mg/L,ng/L\n" + BODY, 20),
        (BODY + "Total,3330\n", 20),
        (BODY + ",\n" + BODY, 41),
        (BODY + "\n" + BODY, 40),
        ("<5,>500\n" + BODY, None),
        ("pending,clotted\n" + BODY, None),
        (BODY + "sample lost,\n", None),
        (BODY + ",3330\n", None),
    ],
    ids=["units", "total", "empty cells", "blank", "bounds", "words", "note", "like a sum"],
)
def test_score_writes_every_row_or_names_the_line(steelyard, model, rows, written):
    Path("t.csv").write_text("crp,trop\n" + rows)
    done = steelyard(f"score {model} t.csv -o out.csv")
    if written is None:
        assert (done.status, Path("out.csv").exists()) == (2, False)
        assert "line 2" in done.err
    else:
        assert pl.read_csv("out.csv").height == written


@pytest.mark.parametrize("history", ["out/", "out/*.csv", "out/part-00000.csv", "link.csv", "."])
def test_a_folder_that_holds_the_history_is_not_replaced(steelyard, model, history):
    Path("t.csv").write_text("crp,trop\n" + BODY)
    assert steelyard(f"score {model} t.csv -o out/").status == 0
    Path("link.csv").symlink_to("out/part-00000.csv")
    done = steelyard(f"score {model} t.csv --history {history} -o out/")
    assert done.status == 2
    assert "never overwritten" in done.err


@pytest.mark.parametrize("output", ["out.csv", "out/"])
def test_resample_copies_ids_with_their_rows(steelyard, output):
    rng = np.random.default_rng(0)
    columns = {"id": np.arange(300) + 1000, "shop_id": rng.integers(0, 9, 300) * 10}
    table = pl.DataFrame(columns | {"a": rng.normal(size=300), "y": np.arange(300) % 10 == 0})
    table.write_csv("t.csv")
    assert steelyard(f"resample t.csv --target y --method smote -o {output} --jobs 1").status == 0
    made = pl.read_csv(output.replace("/", "/*.csv"))
    assert made["a"].n_unique() > 500
    assert set(made.drop("a").rows()) == set(table.drop("a").rows())


def test_a_rare_share_is_not_printed_as_zero(steelyard):
    pl.DataFrame({"x": 1, "y": np.arange(100_000) < 1}).write_parquet("t.parquet")
    shown = steelyard("inspect t.parquet --target y").out
    assert "0.001" in shown
    assert "100.0%" not in shown
