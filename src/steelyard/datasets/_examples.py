"""The tables behind ``--example``. Neither needs the network."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np
from scipy.optimize import brentq
from scipy.special import expit
from sklearn.utils import check_random_state

from steelyard._core.params import NONE, Rule, Seed, integer, real

if TYPE_CHECKING:
    import polars as pl

# For each kind of shop: its share of payments, its typical amount, and its log-odds of fraud.
_SHOPS = {
    "groceries": (0.34, 35, -1.0),
    "restaurant": (0.20, 28, -0.6),
    "fuel": (0.14, 50, 0.0),
    "clothing": (0.13, 70, 0.2),
    "electronics": (0.08, 220, 1.2),
    "travel": (0.07, 380, 0.8),
    "gift cards": (0.04, 90, 2.0),
}
_PAYMENTS_PER_CUSTOMER = 12
_MINUTES_PER_DAY = 24 * 60


def make_fraud(
    n_rows: int = 6000, *, rate: float = 0.03, month: int | None = None, random_state: Seed = 0
) -> pl.DataFrame:
    """Generate a year of card payments, a few of them fraudulent. The data is made up.

    Parameters
    ----------
    n_rows : int, default=6000
    rate : float, default=0.03
        The expected share of fraud.
    month : int, optional
        Generate instead that month after the year, from 1 for January 2026. Its customers are all
        new, so it shows how a model of the year does in use.
    random_state : int, RandomState or None, default=0

    Returns
    -------
    polars.DataFrame
        In order of `date`, with a `customer`, amounts, categories, missing values and the label
        `fraud`, which is 0 or 1.

    Examples
    --------
    >>> payments = make_fraud(1000)
    >>> payments.shape, payments.columns[-1]
    ((1000, 10), 'fraud')
    >>> str(make_fraud(1000, month=2)["date"].max().date())
    '2026-02-28'
    """
    import polars as pl

    integer(1).check("n_rows", n_rows, "make_fraud")
    real(0, 1, open_low=True, open_high=True).check("rate", rate, "make_fraud")
    (integer(1) | NONE).check("month", month, "make_fraud")
    rng = check_random_state(random_state)
    if month:  # The same seed must not bring the year's customers back under other names.
        rng = np.random.RandomState([rng.randint(2**31), month])

    n_customers = max(1, n_rows // _PAYMENTS_PER_CUSTOMER)
    customer = rng.randint(n_customers, size=n_rows)
    spending, exposure = rng.normal(size=(2, n_customers))[:, customer] * [[0.4], [0.5]]
    age = rng.randint(18, 80, n_customers)[customer]
    day = rng.randint(365, size=n_rows)
    account_days = rng.gamma(1.2, 700, n_customers).astype(int)[customer] + day
    minute = (rng.normal(14.5, 5, n_rows) * 60).astype(int) % _MINUTES_PER_DAY

    share, typical, shop_risk = np.array(list(_SHOPS.values())).T
    shop = rng.choice(len(_SHOPS), n_rows, p=share)
    splurge = rng.normal(size=n_rows)
    channel = rng.choice(["in person", "online", "phone"], n_rows, p=[0.6, 0.35, 0.05])
    remote, abroad = channel != "in person", rng.uniform(size=n_rows) < 0.08
    distance = rng.lognormal(1.5 + 4 * abroad, 1.1)

    risk = (
        1.3 * shop_risk[shop]
        + 2.2 * np.maximum(splurge - 0.3, 0)
        + remote * (1.2 + 2.6 * (minute < 6 * 60))
        + abroad * (1.6 + 1.6 * remote)
        + 2.0 * (account_days < 250)
        + 2.4 * ((age > 65) & (channel == "phone"))
        + exposure
    )
    base = brentq(lambda base: expit(base + risk).mean() - rate, -60, 60)
    first, prefix = np.datetime64("2025-01"), f"N{month}-" if month else "C"
    if month:
        first += 11 + month
        day = day * np.diff(np.array([first, first + 1], "M8[D]")).astype(int)[0] // 365
    moments = first.astype("M8[ms]") + (day * _MINUTES_PER_DAY + minute).astype("m8[m]")
    undisclosed = (rng.uniform(size=n_customers) < 0.1)[customer]
    table = {
        "date": moments,
        "customer": [f"{prefix}{number:05d}" for number in customer],
        "amount": np.round(typical[shop] * np.exp(spending + 0.7 * splurge), 2),
        "shop": np.array(list(_SHOPS))[shop],
        "channel": channel,
        "abroad": abroad,
        "distance_km": pl.Series(np.where(remote, np.nan, distance.round(1)), nan_to_null=True),
        "age": pl.Series(np.where(undisclosed, np.nan, age), nan_to_null=True).cast(pl.Int64),
        "account_days": account_days,
        "fraud": (rng.uniform(size=n_rows) < expit(base + risk)).astype(np.int64),
    }
    return pl.DataFrame(table).sort("date", maintain_order=True)


def load_rare_digits(digit: int = 8) -> pl.DataFrame:
    """The handwritten digits that scikit-learn ships, with one digit as the rare class.

    The data is by E. Alpaydin and C. Kaynak, from the UCI Machine Learning Repository.

    Parameters
    ----------
    digit : int, default=8

    Returns
    -------
    polars.DataFrame
        1,797 images of 8 × 8 pixels, and `label`, which is 1 for that digit and else 0.

    Examples
    --------
    >>> load_rare_digits()["label"].sum()
    174
    """
    import polars as pl
    from sklearn.datasets import load_digits

    Rule("a digit from 0 to 9", lambda value: value in range(10)).check("digit", digit)
    digits = load_digits()
    pixels = pl.DataFrame(digits.data.astype(np.int64), schema=digits.feature_names, orient="row")
    return pixels.with_columns(label=(digits.target == digit).astype(np.int64))
