"""A model that was fitted on a table in one form gives the same scores in every other."""

import numpy as np
import polars as pl
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from steelyard import load
from steelyard._io import opening
from tests.features.test_history import payments

QUICK = "--model logistic --method none --jobs 1"
FILES = ["t.csv", "european.csv", "t.parquet", "t.xlsx", "t.jsonl"]


def table(seed, n_rows=300):
    rng = np.random.default_rng(seed)
    y = (rng.random(n_rows) < 0.25).astype(int)
    hours = rng.integers(0, 24 * 60, n_rows) + 3 * y
    return pl.DataFrame(
        {
            "amount": pl.Series(rng.lognormal(3 + y, 1).round(2)).scatter([1, 2, 3], None),
            "count": rng.poisson(2 + y),
            "abroad": rng.random(n_rows) < 0.2 + 0.4 * y,
            "channel": pl.Series(
                np.array(["Web", "Shop", "NA", ""])[rng.integers(0, 3 + y)]
            ).replace("", None),
            "zip": [f"{code:05}" for code in rng.integers(0, 4 + 2 * y) * 1001],
            "paid": np.datetime64("2024-01-01", "ms") + hours.astype("timedelta64[h]"),
            "note": [
                f"{'urgent' if rare else 'usual'} order for case {i}"
                for i, rare in enumerate(y & (hours % 2))
            ],
            "label": y,
        }
    )


def save_all(frame):
    frame.write_csv("t.csv")
    frame.write_parquet("t.parquet")
    frame.write_excel("t.xlsx", float_precision=6)
    frame.write_ndjson("t.jsonl")
    respelled = frame.with_columns(
        pl.col("amount").cast(str).str.replace(".", ",", literal=True).fill_null("n/a"),
        pl.col("channel", "note").str.to_uppercase().fill_null("?"),
        pl.col("abroad").cast(int),
        pl.col("paid").dt.to_string("%d.%m.%Y %H:%M"),
    )
    respelled.rename(str.upper).write_csv("european.csv", separator=";")


def scores(steelyard, file, *more):
    done = steelyard(f"score m {file} -o out.parquet --jobs 1", *more)
    assert done.status == 0, done.err
    return pl.read_parquet("out.parquet")["probability"].to_numpy(), done.err


@settings(max_examples=5, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(seed=st.integers(0, 999), trained_on=st.sampled_from(FILES))
@pytest.mark.slow
def test_every_form_gives_the_same_probabilities(steelyard, monkeypatch, seed, trained_on):
    save_all(frame := table(seed))
    assert steelyard(f"fit {trained_on} --target label -o m {QUICK}").status == 0
    model = load("m")
    expected = model.predict_proba(frame)[:, 1]
    assert np.ptp(expected) > 0.3
    assert model.predict(frame).dtype.kind == "i"
    found = [scores(steelyard, file)[0] for file in FILES]
    found += [model.predict_proba(X)[:, 1] for X in (frame.to_pandas(), frame.to_arrow())]
    found.append(
        np.concatenate([model.predict_proba(part)[:, 1] for part in frame.iter_slices(70)])
    )
    with monkeypatch.context() as patch:
        patch.setattr(opening, "PARTITION_BYTES", 4000)
        found.append(scores(steelyard, "t.csv")[0])
    for probabilities in found:
        np.testing.assert_allclose(probabilities, expected, atol=1e-5)


@pytest.mark.parametrize(
    ("spelled", "typed"), [(["+1", "-1"], [-1, 1]), (["TRUE", "FALSE"], [False, True])]
)
def test_labels_have_the_type_of_the_target_and_files_its_spelling(steelyard, spelled, typed):
    frame = table(0).with_columns(pl.col("label").replace_strict([1, 0], spelled))
    frame.write_csv("t.csv")
    assert steelyard(f"fit t.csv --target label -o m --json {QUICK}").json["positive"] == spelled[0]
    assert load("m").classes_.tolist() == typed
    assert load("m").pos_label_ == typed[1]
    assert set(steelyard("score m t.csv -o out.csv --json").json["decisions"]) == set(spelled)
    assert set(pl.read_csv("out.csv", infer_schema=False)["decision"]) == set(spelled)


def test_history_in_parts_equals_history_in_python(steelyard, monkeypatch):
    X, y = payments(3000)
    frame = X.with_columns(label=y)
    for name, rows in {
        "older": frame[:500],
        "old": frame[500:2000],
        "past": frame[:2000],
        "new": X[2000:2700],
    }.items():
        rows.write_csv(f"{name}.csv")
    entities = "--time paid --entity terminal --label-delay 1d --history older.csv"
    done = steelyard(f"fit old.csv --target label -o m {entities} {QUICK}")
    assert "--history" in done.out, done.err
    expected = load("m").predict_proba(X[2000:2700], history=(X[:2000], y[:2000]))[:, 1]
    monkeypatch.setattr(opening, "PARTITION_BYTES", 9000)
    found, said = scores(steelyard, "new.csv", "--history", "past.csv")
    np.testing.assert_allclose(found, expected, atol=1e-5)
    assert "Warning" not in said
    assert "--no-history" in steelyard("score m new.csv -o refused.csv").err
    assert "Warning" not in scores(steelyard, "new.csv", "--no-history")[1]


def test_inspect_and_fit_say_each_role(steelyard):
    table(0).with_row_index("id").write_csv("t.csv")
    columns = steelyard("inspect t.csv --target label --role count=category --json").json["columns"]
    roles = {column["name"]: column["role"] for column in columns}
    assert list(roles.values()) == [
        "id",
        "number",
        "category",
        "number",
        "category",
        "category",
        "time",
        "text",
        "target",
    ]
    fitted = steelyard(f"fit t.csv --target label --role count=category -o m --json {QUICK}").json
    assert {column["name"]: column["role"] for column in fitted["columns"]}.items() < roles.items()
    assert (
        "Unused, since it looks like an id"
        in steelyard(f"fit t.csv --target label -o m {QUICK}").out
    )
