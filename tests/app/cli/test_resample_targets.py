"""`steelyard resample` with weights, many labels and a numeric target."""

from pathlib import Path

import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal

from steelyard._training.recipes.methods import OTHER_METHODS
from steelyard.multilabel import MLSOL
from steelyard.regression import SMOGN, Relevance
from steelyard.under_sampling import InformedUnderSampler

LABELS = "--target l_a --target l_b --target l_c"


@pytest.fixture
def table(steelyard):
    rng = np.random.default_rng(0)
    x = rng.normal(size=200).round(3)
    frame = pl.DataFrame(
        {
            "x": x,
            "kind": rng.choice(["u", "v"], 200),
            "price": np.exp(x).round(2),
            "l_a": (rng.random(200) < 0.7).astype(int),
            "l_b": (x + rng.normal(size=200) > 0.5).astype(int),
            "l_c": (x + rng.normal(size=200) > 2).astype(int),
        }
    )
    frame.write_csv("t.csv")
    return frame


@pytest.mark.parametrize("method", OTHER_METHODS.values(), ids=OTHER_METHODS)
def test_every_method_keeps_the_columns_and_counts_what_it_wrote(steelyard, table, method):
    target = LABELS if method.target == "labels" else "--target price"
    told = steelyard(f"resample t.csv {target} --method {method.name} -o o.csv --json").json
    made = pl.read_csv("o.csv")
    assert made.drop(told["weight_column"] or []).schema == table.schema
    assert not made.equals(table)
    assert told["rows"] == len(made)
    if method.target == "labels":
        assert told["classes"] == made.select("^l_.*$").sum().row(0, named=True)
    manual = (Path(__file__).parents[3] / "docs" / "methods.md").read_text()
    assert f"| `{method.name}` | {method.does} | {method.fits} |" in manual


def test_a_numeric_target_is_resampled_as_in_python(steelyard, table):
    line = "resample t.csv --target price --method smogn --relevance 1=0,5=1 --neighbors 3 -o o.csv"
    told = steelyard(f"{line} --json").json
    sampler = SMOGN(relevance=Relevance([(1, 0), (5, 1)]), k_neighbors=3, random_state=0)
    X, y = sampler.fit_resample(table.drop("price"), table["price"])
    assert_frame_equal(pl.read_csv("o.csv"), X.with_columns(y), check_column_order=False)
    assert told["classes_before"]["rare"] == (table["price"] >= 3).sum()


@pytest.mark.parametrize("words", [("0", "1"), ("No", "yes")])
def test_labels_are_resampled_as_in_python_and_keep_their_spelling(steelyard, table, words):
    spelled = pl.col("^l_.*$").replace_strict(dict(enumerate(words)))
    table.with_columns(spelled).write_parquet("t.parquet")
    line = "resample t.parquet --target l_* --method ml-sol --share 0.5 -o o.parquet"
    assert "Wrote 300 rows" in steelyard(line).out
    X, Y = MLSOL(share=0.5, random_state=0).fit_resample(table[:, :3], table[:, 3:])
    assert_frame_equal(pl.read_parquet("o.parquet"), X.hstack(Y).with_columns(spelled))


def test_informed_weights_get_a_column_of_their_own(steelyard, table):
    table = table.rename({"price": "weight"})
    table.write_csv("t.csv")
    assert (
        "'weight_2'" in steelyard("resample t.csv --target l_c --method gus-informed -o o.csv").out
    )
    sampler = InformedUnderSampler(random_state=0)
    sampler.fit_resample(table.drop("l_c"), table["l_c"])
    expected = table[sampler.sample_indices_].with_columns(weight_2=sampler.sample_weight_)
    assert_frame_equal(pl.read_csv("o.csv"), expected)


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("resample --target price --method smote", "a method such as smogn"),
        ("compare --target price", "a method such as smogn"),
        (f"resample {LABELS} --method smote", "a method such as mlsmote"),
        (f"fit {LABELS}", "a method such as mlsmote"),
        ("compare --target l_a --methods smogn", "smogn is for a numeric target"),
        ("resample --target l_a --method mlros", "each of two or more"),
        ("resample --method wercs", "Name it with --target"),
        ("resample --target kind --method wercs", "must be numbers"),
        ("resample --target l_c --method wercs", "--relevance USUAL=0,RARE=1"),
        ("resample --target l_a --target kind --method mlros", "column 'kind'"),
        (f"resample {LABELS} --drop l_a --method mlros", "'l_a' is a label"),
        (f"resample {LABELS} --method mlros --ratio 0.5", "Leave out --ratio"),
        (f"resample {LABELS} --method mlsmote --share 0.5", "mlros, mlrus, mlsol"),
        ("resample --target price --method smogn --relevance 1=0", "50=0,90=1"),
        ("resample --target price --method smogn --report r.html", "Leave out --report"),
    ],
)
def test_refusals_name_the_fix(steelyard, table, line, message):
    done = steelyard(f"{line} t.csv {'' if line.startswith('compare') else '-o o.csv'}")
    assert (done.status, Path("o.csv").exists()) == (2, False)
    assert message in done.err
