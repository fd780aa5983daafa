"""inspect, fit, compare, score and check on tables in parts, against the same rows held whole."""

import json
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.metrics import average_precision_score

from steelyard import load
from steelyard._app.workflows import check as _checking
from steelyard._app.workflows import sampling as _sampling
from steelyard._io import listing as _listing
from steelyard._io import opening
from steelyard._io import profile as _profile
from steelyard._io import sample as _sample
from steelyard._io.sample import SampleSize
from steelyard.datasets import make_fraud
from tests.classifier.tables import normal_rows, true_probability

QUICK = "--model logistic --method none --jobs 1"
FRAUD = "--target fraud --drop customer"
RATE = 0.01


@pytest.fixture(autouse=True)
def small_pieces(monkeypatch):
    monkeypatch.setattr(opening, "PARTITION_CELLS", 20_000)
    monkeypatch.setattr(opening, "PARTITION_BYTES", 2**16)


@pytest.fixture
def nothing_is_small(monkeypatch):
    monkeypatch.setattr(_sampling, "is_small", lambda table: False)
    monkeypatch.setattr("steelyard._app.workflows.inspect.is_small", lambda table: False)


def write(frame, folder, kind="parquet", cuts=(0.1, 0.1, 0.6)):
    """The folder has an empty file. Its twin in one file is beside it."""
    Path(folder).mkdir()
    edges = [0, *(int(cut * frame.height) for cut in cuts), frame.height]
    pieces = {f"{folder}/{n}": frame[edges[n] : edges[n + 1]] for n in range(len(cuts) + 1)}
    for name, piece in (pieces | {folder: frame}).items():
        getattr(piece, f"write_{kind}")(f"{name}.{kind}")


def normal_table(n_rows, seed=0, **options):
    X, y = normal_rows(n_rows, seed, **{"rate": RATE} | options)
    return pl.DataFrame(X, ["a", "b", "c"]).with_columns(label=y)


def same(one, other, but=("notes", "model", "output")):
    if isinstance(one, dict):
        return one.keys() == other.keys() and all(same(one[k], other[k]) for k in one.keys() - but)
    if isinstance(one, list):
        return len(one) == len(other) and all(map(same, one, other))
    return one == (pytest.approx(other, abs=1e-9) if isinstance(other, float) else other)


@pytest.mark.parametrize("kind", ["parquet", "csv"])
@pytest.mark.slow
def test_a_small_folder_gives_what_one_file_gives(steelyard, kind):
    write(make_fraud(1500, rate=0.1), "t", kind)
    for command in (
        f"inspect {{}} {FRAUD}",
        f"compare {{}} {FRAUD} --methods rus --model logistic --repeats 1 --jobs 1",
        f"fit {{}} {FRAUD} {QUICK} -o m",
    ):
        whole, parted = (steelyard(command.format(p), "--json") for p in (f"t.{kind}", "t"))
        whole.out = whole.out.replace(f"fit t.{kind}", "fit t")  # The command that is advised.
        assert same(whole.json, parted.json)
    assert steelyard(f"inspect t/*.{kind} --json").json["rows"] == 1500


@pytest.mark.parametrize("goal", ["mcc", "review=5:amount"])
@pytest.mark.parametrize("kind", ["parquet", "csv"])
def test_scores_and_checks_do_not_depend_on_the_parts(steelyard, kind, goal):
    newer = make_fraud(3000, rate=0.1, random_state=5)
    gaps = pl.when(pl.int_range(pl.len()) % 7 > 0).then("fraud")
    write(newer.with_columns(gaps, w=(pl.int_range(pl.len()) // 400) % 3), "t", kind)
    assert steelyard(f"fit payments.csv {FRAUD} {QUICK} --goal {goal} -o m").status == 0
    whole = steelyard(f"score m t.{kind} -o whole.{kind} --json").json
    for output in (f"one.{kind}", "many/"):
        assert same(whole, steelyard(f"score m t -o {output} --json").json)
    read = pl.read_parquet if kind == "parquet" else lambda p: pl.read_csv(p, infer_schema=False)
    assert read(f"one.{kind}").equals(read(f"whole.{kind}"))
    assert read(f"many/*.{kind}").equals(read(f"whole.{kind}"))
    checks = [steelyard(f"check m {path} --weight w --json") for path in (f"t.{kind}", "t")]
    assert checks[0].status == checks[1].status
    assert same(*(json.loads(done.out) for done in checks))


def test_a_budget_is_shared_among_ties_across_parts(steelyard):
    write(normal_table(9000, rate=0.1).select(pl.col("a") > 0.5, "label"), "t")
    assert steelyard(f"fit t --target label {QUICK} --goal budget=0.0123 -o m").status == 0
    assert steelyard("score m t -o out.parquet").status == 0
    expected = load("m").predict(pl.read_parquet("t.parquet"))
    assert 80 < (expected == 1).sum() < 140
    assert pl.read_parquet("out.parquet")["decision"].to_list() == expected.tolist()


def test_a_fit_on_a_sample_speaks_of_the_whole_table(steelyard):
    write(table := normal_table(60_000), "t")
    found = steelyard(
        f"fit t --target label {QUICK} --sample 4000 -o m --json --report r.html"
    ).json
    n_rare, X = table["label"].sum(), table.drop("label")
    assert (found["rows"], found["classes"]) == (60_000, {"0": 60_000 - n_rare, "1": n_rare})
    assert found["prevalence"]["1"] == pytest.approx(n_rare / 60_000)
    assert f"{4000 - n_rare:,} of the {60_000 - n_rare:,} rows of '0'" in found["notes"][-1]
    p, truth = load("m").predict_proba(X)[:, 1], true_probability(X.to_numpy(), RATE)
    assert p.mean() == pytest.approx(n_rare / 60_000, rel=0.1)
    assert np.abs(p - truth).mean() < 0.2 * RATE
    on_all = average_precision_score(table["label"], p)
    assert found["metrics"]["average_precision"] == pytest.approx(on_all, abs=0.08)
    assert "60,000 rows" in Path("r.html").read_text()
    assert steelyard("check m t").status == 0


def test_a_sample_does_not_depend_on_where_the_files_are_cut(steelyard):
    write(table := normal_table(8000, rate=0.02), "t")
    write(table, "u", cuts=(0.3, 0.35, 0.9, 0.95))
    for name, path in (("m", "t"), ("n", "u --jobs 2"), ("o", "t.parquet")):
        assert steelyard(f"fit {QUICK} {path} --target label --sample 1000 -o {name}").status == 0
    assert Path("m").read_bytes() == Path("n").read_bytes() == Path("o").read_bytes()


@pytest.mark.parametrize(("n_classes", "option"), [(2, ""), (3, ""), (3, "--positive 1")])
def test_a_comparison_on_a_sample_speaks_of_the_whole_table(steelyard, n_classes, option):
    write(normal_table(40_000, n_classes=n_classes), "t")
    line = f"compare t --target label {option} --model logistic --methods rus,threshold --folds 2"
    whole, sampled = (
        steelyard(f"{line} --no-tune --repeats 1 --jobs 1 --json {sample}").json
        for sample in ("", "--sample 10000")
    )
    assert (sampled["rows"], sampled["classes"]) == (whole["rows"], whole["classes"])
    for all_rows, some in zip(whole["results"], sampled["results"], strict=True):
        for metric, slack in (("average_precision", 0.06), ("recall", 0.05), ("brier", 0.008)):
            expected = all_rows["metrics"][metric]["mean"]
            assert some["metrics"][metric]["mean"] == pytest.approx(expected, abs=slack)


@given(st.lists(st.integers(0, 10**9), min_size=1, max_size=6).filter(sum), st.integers(100, 10**6))
def test_a_sample_is_bounded_and_keeps_the_rare_rows_first(counts, least):
    counts = np.array(counts)
    sizes, rare = SampleSize(least, 3 * least).sizes(counts), counts[counts > 0].min()
    assert min(least, counts.sum()) - len(counts) <= sizes.sum() <= 3 * least
    assert (sizes <= counts).all()
    assert np.array_equal(sizes > 0, counts > 0)
    assert 5 * rare > 3 * least or sizes[counts == rare].max() == rare


def test_a_rare_class_that_is_too_large_is_sampled_with_a_warning(steelyard):
    write(normal_table(5000, rate=0.1), "t")
    found = steelyard(f"fit t --target label {QUICK} --sample 1000 -o m --json").json
    assert "too many to hold, so 200 of them" in found["warnings"][0]
    assert found["positive"] == "1"


def test_a_sample_that_cannot_fit_is_refused(steelyard, monkeypatch):
    write(normal_table(5000), "t")
    monkeypatch.setattr(_sample, "free_memory", lambda: 100_000)
    done = steelyard("fit t --target label --sample 5000 -o m")
    assert (done.status, "Give --sample" in done.err, Path("m").exists()) == (2, True, False)


def test_a_check_on_a_sample_counts_every_row_where_it_can(steelyard, monkeypatch):
    write(normal_table(60_000), "t")
    assert steelyard(f"fit t --target label {QUICK} --sample 3000 -o m").status == 0
    whole = steelyard("check m t.parquet --json").json
    monkeypatch.setattr(_checking, "FOR_CHECK", SampleSize(4000, 4000))
    found = steelyard("check m t --json --report r.html --by label").json
    sampled = ("notes", "metrics", "calibration", "ranking", "recalibration", "performance")
    assert same(found, whole, but=(*sampled, "slices", "decision_curve"))
    assert sum(part["rows"] for part in found["slices"]) == 60_000
    assert found["metrics"] == pytest.approx(whole["metrics"], abs=0.01)
    assert "drawn at known rates" in found["notes"][-1]
    assert "60,000 rows" in Path("r.html").read_text()


@pytest.mark.usefixtures("nothing_is_small")
@pytest.mark.parametrize("kind", ["parquet", "csv"])
def test_inspect_counts_over_all_the_parts(steelyard, kind):
    table = make_fraud(2000, rate=0.1).with_columns(pl.col("shop").cast(pl.Categorical), one=1)
    write(pl.concat([table, table[:50], table[:20]]), "t", kind)
    whole, parted = (
        steelyard(f"inspect {p} --target fraud --json").json for p in (f"t.{kind}", "t")
    )
    assert whole["duplicates"] == 70
    assert same(whole, parted)


@pytest.mark.usefixtures("nothing_is_small")
def test_inspect_says_which_counts_are_estimates(steelyard, monkeypatch):
    monkeypatch.setattr(_profile, "MAX_ROWS", 8000)
    monkeypatch.setattr("steelyard._app.workflows.inspect.FOR_INSPECT", SampleSize(500, 500))
    table = normal_table(30_000).with_columns(seldom=pl.int_range(pl.len()) == 20_000)
    write(pl.concat([table, table[:10_000]]), "t")
    found = steelyard("inspect t --target label --json").json
    a, label = found["columns"][0], found["columns"][3]
    assert (a["distinct"], a["distinct_exact"]) == (pytest.approx(30_000, rel=0.08), False)
    assert (label["distinct"], label["distinct_exact"], label["type"]) == (2, True, "integer")
    assert (found["duplicates"], found["duplicates_exact"]) == (pytest.approx(1e4, rel=0.08), False)
    assert sum(found["classes"].values()) == 40_000
    assert [w for w in found["warnings"] if "repeat an earlier" not in w] == []
    assert "about" in steelyard("inspect t").out
    assert "continuous" in steelyard("inspect t --target a --json").json["warnings"][-1]


@pytest.mark.usefixtures("nothing_is_small")
def test_labels_are_spelled_as_in_the_whole_table(steelyard):
    spelled = pl.when(pl.col("label") == 0).then(pl.lit("no")).when(pl.col("b") > 1)
    words = spelled.then(pl.lit("YES ")).otherwise(pl.lit("yes"))
    write(normal_table(2000, rate=0.1).with_columns(label=words), "t", "csv")
    found = steelyard(f"fit t --target label --positive Yes {QUICK} -o m --json").json
    assert (list(found["classes"]), found["positive"]) == (["no", "yes"], "yes")
    assert any("taken as one class" in warning for warning in found["warnings"])


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("fit t --sample 200 -o n", "--target. These have few values"),
        ("fit t --target a --sample 200 -o n", "continuous"),
        ("fit t --target gaps --sample 200 -o n", "first on row 1 of 't/0.parquet'"),
        ("fit t --target label -o t/0.parquet", "is an input"),
        ("fit t/*.parquet --target label -o t/0.parquet", "is an input"),
        ("fit --example fraud --sample 200 -o n", "needs a FILE"),
        ("score m t -o t/more.parquet", "inside the input folder"),
        ("score m - -o out/ --workers 1", "need a file"),
        ("score m bad -o out/", "'bad/3.parquet'"),
        ("check m bad", "'bad/3.parquet'"),
        ("inspect bad", "'bad/3.parquet'"),
    ],
)
def test_bad_input_gets_one_message_and_no_output(steelyard, line, message):
    table = normal_table(600, rate=0.1)
    write(table.with_columns(gaps=pl.when(pl.int_range(pl.len()) > 0).then("label")), "t")
    write(table, "bad")
    Path("bad/3.parquet").write_bytes(Path("bad/3.parquet").read_bytes()[:-20])
    assert steelyard(f"fit t --target label --drop gaps {QUICK} -o m").status == 0
    before = {path: path.stat().st_size for path in Path().rglob("*")}
    done = steelyard(line)
    assert done.status == 2
    assert message in " ".join(done.err.split())
    assert {path: path.stat().st_size for path in Path().rglob("*")} == before


def test_a_large_file_is_sampled_without_being_asked(steelyard, monkeypatch):
    normal_table(20_000).write_parquet("t.parquet")
    monkeypatch.setattr(_listing, "LARGE_CELLS", 1000)
    monkeypatch.setattr("steelyard._app.workflows.fit.FOR_FIT", SampleSize(2000, 2000))
    done = steelyard(f"fit t.parquet --target label {QUICK} -o m")
    assert "20,000 rows" in done.out
    assert "Worked on a random" in done.out
