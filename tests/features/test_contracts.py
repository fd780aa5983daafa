"""Another form of the same value gives the same score; what cannot be settled is said."""

import warnings

import numpy as np
import pandas as pd
import pytest

from steelyard.exceptions import DataError, SteelyardWarning
from steelyard.features import TableEncoder

RNG = np.random.default_rng(0)
PICK = RNG.integers(0, 3, 90)
RATES = RNG.uniform(5, 40, 90).round(1)
MOMENTS = pd.Series(pd.Timestamp("2024-03-01") + pd.to_timedelta(RNG.integers(0, 5000, 90), "h"))
DAYS = MOMENTS.dt.normalize()


def of(*values):
    return pd.Series([values[i % len(values)] for i in PICK])


def fitted(before):
    return TableEncoder().fit(pd.DataFrame({"it": before, "other": RATES}))


def transformed(encoder, now):
    return encoder.transform(pd.DataFrame({"it": now, "other": RATES}))


@pytest.mark.parametrize(
    ("before", "now"),
    [
        (of("Web", "Shop", "Call centre"), of("WEB", " shop ", "call\xa0 Centre")),
        (of("café", "ＡＢ", "x"), of("cafe\u0301", "AB", "X")),
        (of("1", "2", "3"), of(1.0, 2.0, 3.0)),
        (of("1", "2", "x"), of("1.0", "2,0", "x")),
        (of("04109", "01067", "80331"), of(4109, 1067, 80331)),
        (of("yes", "no"), of(True, False)),
        (of("Y", "N"), of(1, 0)),
        (of(1, 0), of(True, False)),
        (of(True, False), of("TRUE", "false")),
        (of("a", "b", None), of("a", "b", "?")),
        (of("front", "rear", "N/A"), of("front", "rear", "")),
        (of(1200.5, 3.0, None), of("1,200.5", "3", "n/a")),
        (of(1200.5, 3.25, 7.0), of("1.200,5", "3,25", "7")),
        (of("$1,200.50", "$3.00", "$7.10"), of(1200.5, 3, 7.1)),
        (of("$5.5", "$3.5"), of("USD 5.5", "USD 3.5")),
        ([f"{v}%" for v in RATES], RATES / 100),
        (["<5", *RATES[1:].astype(str)], [5, *RATES[1:]]),
        (DAYS, DAYS.dt.strftime("%Y%m%d").astype(int)),
        (DAYS, (DAYS - pd.Timestamp("1899-12-30")).dt.days),
        (DAYS, DAYS.dt.strftime("%d %b %Y")),
        (DAYS.dt.strftime("%d/%m/%Y"), DAYS),
        (
            MOMENTS.dt.tz_localize("UTC"),
            MOMENTS.dt.tz_localize("UTC").dt.tz_convert("Asia/Seoul").astype(str),
        ),
        (MOMENTS.dt.time, MOMENTS.dt.strftime("%I:%M %p")),
    ],
)
def test_the_same_values_in_another_form(before, now):
    encoder = fitted(before)
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        expected = transformed(encoder, before)
        np.testing.assert_allclose(transformed(encoder, now), expected, atol=1e-5)
    assert expected.shape[1] > 1


@pytest.mark.parametrize("before", [of("a", "A", "b"), of("007", "7", "8"), of("NA", "DE", None)])
def test_spellings_that_training_kept_apart_stay_apart(before):
    assert len(np.unique(transformed(fitted(before), before)[:, :-1], axis=0)) == 3


def test_one_ambiguous_date_is_read_in_the_order_of_training():
    encoder = TableEncoder().fit(pd.DataFrame({"it": DAYS.dt.strftime("%m/%d/%Y")}))
    one, other = (pd.DataFrame({"it": [day]}) for day in ("04/05/2024", pd.Timestamp("2024-04-05")))
    np.testing.assert_array_equal(encoder.transform(one), encoder.transform(other))


@pytest.mark.parametrize(
    ("before", "now", "said"),
    [
        (of("007", "7", "8"), of(7, 7, 8), "zeros"),
        (of("a", "b", "c"), of("x", "y", "c"), "does not know"),
        (RATES, RATES * 30, "far larger"),
        (RATES, RATES / 300, "far smaller"),
        (RATES, [None] * 90, "missing in 100%"),
        (["refused", *RATES[1:].astype(str)], of("low", "high", "5"), "words for numbers"),
        (MOMENTS, MOMENTS.dt.tz_localize("Asia/Seoul"), "now has one"),
        (MOMENTS, DAYS, "midnight"),
    ],
)
def test_a_doubt_names_the_column(before, now, said):
    with pytest.warns(SteelyardWarning, match=f"'it'.*{said}"):
        transformed(fitted(before), now)


@pytest.mark.parametrize(
    ("before", "now", "said"),
    [
        ([f"{v}%" for v in RATES], RATES, "percent"),
        (RATES, [f"{v}%" for v in RATES], "percent"),
        ([f"{v} kg" for v in RATES], [f"{v} lb" for v in RATES], "kg"),
        (RATES, ["high", *RATES[1:]], "'high'"),
        (of(1, 2), of(0, 1), "flag"),
        (RATES, DAYS, "dates"),
        (DAYS, of(2023, 2024), "dates"),
        (DAYS, of("01/02/2024", "03/04/2024"), "one way"),
    ],
)
def test_what_cannot_be_read_is_refused(before, now, said):
    with pytest.raises(DataError, match=f"'it'.*{said}"):
        transformed(fitted(before), now)


@pytest.mark.parametrize("names", [["a", "b", 2023], [2021, 2022, 2023], [0, 1, 2]])
def test_named_columns_are_never_matched_by_position(names):
    X = pd.DataFrame(RNG.normal(size=(30, 3)) * [1, 2, 3], columns=names)
    encoder = TableEncoder().fit(X)
    np.testing.assert_array_equal(encoder.transform(X[names[::-1]]), encoder.transform(X))


def test_names_are_found_in_another_case_and_a_nameless_model_says_so():
    X = pd.DataFrame({"Paid Amount": RATES, "b": RATES[::-1]})
    encoder, renamed = TableEncoder().fit(X), X.rename(columns={"Paid Amount": "paid_amount"})
    np.testing.assert_array_equal(encoder.transform(renamed), encoder.transform(X))
    with pytest.warns(SteelyardWarning, match="without names"):
        TableEncoder().fit(X.to_numpy()).transform(X)
