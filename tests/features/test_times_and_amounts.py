"""Local clocks, numbers that are dates, placeholders, and the amounts of a history."""

import datetime as dt
from zoneinfo import ZoneInfo

import numpy as np
import polars as pl
import pytest
from scipy import sparse

from steelyard import RareEventClassifier, load
from steelyard._io.cells import dates
from steelyard._io.cells.zones import on_the_clock
from steelyard.exceptions import InvalidParameterError
from steelyard.features import HistoryFeatures, TableEncoder
from steelyard.io import read_table
from steelyard.regression import SMOGN

pytestmark = pytest.mark.filterwarnings("ignore::steelyard.exceptions.SteelyardWarning")
DAY, START = 86_400, 1_704_067_200  # 2024-01-01


def fitted(X, y, model="logistic", time=None, **options):
    classifier = RareEventClassifier(
        model=model, treatment="none", random_state=0, n_jobs=1, **options
    )
    return classifier.fit(X, y, time=time)


def payments(n_rows=600, days=60):
    rng = np.random.default_rng(0)
    seconds = np.sort(rng.integers(START, START + days * DAY, n_rows))
    card = rng.integers(0, 20, n_rows)
    X = pl.DataFrame({"at": pl.from_epoch(pl.Series(seconds)), "card": card})
    X = X.with_columns(amount=rng.gamma(2, 30, n_rows).round(2))
    return X, (rng.random(n_rows) < np.where(card % 5, 0.02, 0.6)).astype(int)


@pytest.mark.parametrize("zone", ["America/New_York", "Australia/Lord_Howe", "Asia/Kolkata"])
def test_a_clock_agrees_with_the_standard_library(zone):
    hours = np.arange(START, START + 366 * DAY, 1800.0)
    seconds = np.concatenate([hours, hours - 1])
    offsets = [dt.datetime.fromtimestamp(s, ZoneInfo(zone)).utcoffset() for s in seconds]
    assert (on_the_clock(seconds, zone) - seconds).tolist() == [o.total_seconds() for o in offsets]


@pytest.mark.parametrize("form", ["polars", "pandas", "text", "file"])
def test_a_local_hour_has_the_same_features_in_winter_and_summer(form, tmp_path):
    X = payments(days=200)[0].select(pl.col("at").dt.convert_time_zone("Europe/Berlin"))
    if form in ("text", "file"):
        X = X.select(pl.col("at").dt.to_string("%Y-%m-%dT%H:%M:%S%:z"))
    if form == "file":
        X.write_csv(tmp_path / "t.csv")
        X = read_table(tmp_path / "t.csv").frame
    encoder = TableEncoder().fit(X.to_pandas() if form == "pandas" else X)
    mondays = pl.DataFrame({"at": ["2025-01-05T23:30:00Z", "2025-07-07T00:30:00+02:00"]})
    angles = 2 * np.pi * np.array([1 / 48, (4 + 1 / 48) / 7])  # 1970 began on a Thursday.
    expected = np.column_stack([np.sin(angles), np.cos(angles)]).ravel()
    np.testing.assert_allclose(encoder.transform(mondays)[:, -4:], [expected] * 2, atol=1e-6)


NUMBERS = {
    **{unit: pl.col("at").dt.epoch(unit) for unit in ("s", "ms", "us", "ns")},
    "float": pl.col("at").dt.epoch("s").cast(pl.Float64),
    "text": pl.col("at").dt.epoch("ms").cast(pl.String),
    "compact": pl.col("at").dt.to_string("%Y%m%d").cast(pl.Int32),
}


@pytest.mark.parametrize("form", NUMBERS)
def test_dates_as_numbers_give_the_history_of_the_dates(form):
    X, y = payments()
    X = X.with_columns(pl.col("at").dt.truncate("1d" if form == "compact" else "1s"))
    history = HistoryFeatures(["card"], "at", label_delay="7d")
    expected = history.fit_transform(X, y)
    np.testing.assert_array_equal(history.fit_transform(X.with_columns(NUMBERS[form]), y), expected)


@pytest.mark.parametrize("form", ["ms", "compact"])
@pytest.mark.parametrize("named", [True, False])
def test_dates_as_numbers_order_the_folds(form, named):
    X, y = payments()
    X = X.with_columns(pl.col("at").dt.truncate("1d"))
    numbers, options = X.with_columns(NUMBERS[form]), {"label_delay": "7d", "drop": ["at"]}
    model = fitted(numbers, y, time="at" if named else numbers["at"], **options)
    assert model.summary_.metrics == fitted(X, y, time="at", **options).summary_.metrics


def test_a_bare_delay_suits_unix_times_but_not_compact_dates():
    X, y = payments()
    history = HistoryFeatures(["card"], "at", label_delay=7, windows=[1000])
    assert history.fit(X.with_columns(NUMBERS["ms"]), y).windows_ == {"card": (1000,)}
    with pytest.raises(InvalidParameterError, match="7d"):
        history.fit(X.with_columns(NUMBERS["compact"]), y)


@pytest.mark.parametrize(("year", "n_rows"), [(1900, 1), (1970, 100), (2020, 2), (9999, 1)])
def test_a_placeholder_date_does_not_choose_the_windows(year, n_rows):
    X = payments()[0]
    spoiled = pl.concat([X[:n_rows].with_columns(at=dt.datetime(year, 1, 1)), X])
    history = HistoryFeatures(["card"], "at")
    assert history.fit(spoiled).windows_ == history.fit(X).windows_


def test_a_stored_model_reads_years_of_birth_as_on_the_day_of_its_fit(tmp_path, monkeypatch):
    born = [f"25/03/{year}" for year in range(50, 100)] * 4
    X, y = pl.DataFrame({"DateOfBirth": born}), [int(cell[-2:] < "60") for cell in born]
    fitted(X, y, roles={"DateOfBirth": "time"}).save(tmp_path / "m.steelyard")
    later = type("Later", (dt.datetime,), {"now": staticmethod(lambda: dt.datetime(2060, 1, 1))})
    monkeypatch.setattr(dates, "datetime", later)
    new = pl.DataFrame({"DateOfBirth": ["25/03/55", "25/03/1955"]})
    short, full = load(tmp_path / "m.steelyard").predict_proba(new)[:, 1]
    assert short == full > 0.5


@pytest.mark.parametrize(("name", "year"), [("dob", 1955), ("expires", 2055)])
def test_a_file_has_no_birth_in_the_future(name, year, tmp_path):
    (tmp_path / "t.csv").write_text(f"{name},y\n25/03/55,0\n25/03/05,1\n")
    assert read_table(tmp_path / "t.csv").frame[name].dt.year().to_list() == [year, 2005]


@pytest.mark.parametrize(
    ("names", "followed"),
    [
        (["consumer_age", "summer", "TransactionAmt"], ["TransactionAmt"]),
        (["total_visits", "price_id", "fee"], ["fee"]),
        (["age", "bytesSent", "cost"], ["bytesSent", "cost"]),
    ],
)
def test_amounts_are_known_by_the_words_of_their_names(names, followed):
    X, rng = payments()[0], np.random.default_rng(1)
    columns = rng.integers(0, 6, 600), rng.integers(0, 90, 600), X["amount"]
    X = X.drop("amount").with_columns(**dict(zip(names, columns, strict=True)))
    made = HistoryFeatures(["card"], "at", windows=["7d"]).fit(X).get_feature_names_out()
    assert [name for name in names if f"card: mean {name} in 7d" in made] == followed


def test_the_user_can_name_an_amount():
    X, y = payments()
    X = X.with_columns(items=np.arange(600) % 7)
    model = fitted(X, y, time="at", entities=["card"], label_delay=0, roles={"items": "amount"})
    assert [c.name for c in model.summary_.columns if c.role == "amount"] == ["items"]


def test_a_row_depends_only_on_the_events_within_reach():
    rng = np.random.default_rng(0)
    amounts = rng.normal(size=400) * 10.0 ** rng.choice([0, 0, 0, 0, 14], 400)
    X = pl.DataFrame({"t": rng.integers(0, 200, 400), "who": rng.integers(0, 3, 400), "a": amounts})
    history = HistoryFeatures(["who"], "t", windows=[3, 10], amounts=["a"])
    whole = history.fit_transform(X)
    mean_in_10 = history.get_feature_names_out().tolist().index("who: mean a in 10")
    for row, (t, who, own) in enumerate(X.head(100).rows()):
        near = X.filter(pl.col("t").is_between(t - 10, t - 1), pl.col("who") == who)
        np.testing.assert_array_equal(history.transform(X[row], history=near)[0], whole[row])
        assert whole[row, mean_in_10] == pytest.approx(near["a"].mean() if len(near) else own, 1e-6)


@pytest.mark.parametrize("container", [np.float32, sparse.csr_matrix, pl.DataFrame])
def test_smogn_stays_within_the_observed_range(container):
    rng = np.random.default_rng(0)
    X, y = rng.choice([0.1, 0.5, 7.3], (300, 8)), rng.lognormal(6, 1, 300)
    new, target = SMOGN(perturbation=0.5, random_state=0).fit_resample(container(X), y)
    cells = new.toarray() if sparse.issparse(new) else np.asarray(new)
    assert len(np.unique(cells)) > 100
    assert (cells.min(), cells.max()) == tuple(np.array([0.1, 7.3], cells.dtype))
    assert target.max() <= y.max()
