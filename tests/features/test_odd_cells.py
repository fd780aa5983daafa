"""Words among numbers, lists of codes, columns of weights, and cells that were slow to read."""

import numpy as np
import polars as pl
import pytest
from sklearn.metrics import roc_auc_score

from steelyard import RareEventClassifier

pytestmark = pytest.mark.filterwarnings("ignore::steelyard.exceptions.SteelyardWarning")


def fitted(X, y, sample_weight=None, **options):
    model = RareEventClassifier(
        model="logistic", treatment="none", n_jobs=1, random_state=0, **options
    )
    return model.fit(X, y, sample_weight=sample_weight)


@pytest.mark.parametrize(("share", "decimals"), [(0.3, 2), (0.9, 2), (0.5, 0)])
def test_numbers_and_the_word_beside_them_are_both_learned(share, decimals):
    rng = np.random.default_rng(0)
    x, pending = rng.normal(50, 5, 3000).round(decimals), rng.random(3000) < share
    y = rng.random(3000) < np.where(pending, 0.3, 1 / (1 + np.exp(3 - (x - 50) / 3)))
    cells = ["pending" if word else f"{value:g}" for value, word in zip(x, pending, strict=True)]
    model = fitted(pl.DataFrame({"x": cells}), y)
    low, high, word = model.predict_proba(pl.DataFrame({"x": ["45.5", "65.5", "pending"]}))[:, 1]
    assert low < 0.05
    assert high > 0.5
    assert word == pytest.approx(0.3, abs=0.05)


@pytest.mark.parametrize("form", ["E{}", "{}"])
@pytest.mark.parametrize("separator", [";", " ", ", "])
def test_a_list_of_codes_is_learned_from(form, separator):
    rng = np.random.default_rng(0)
    lists = [rng.choice(60, rng.integers(3, 7), replace=False) + 10 for _ in range(800)]
    y = np.array([11 in codes for codes in lists]) ^ (rng.random(800) < 0.01)
    X = pl.DataFrame({"x": [separator.join(map(form.format, codes)) for codes in lists]})
    assert roc_auc_score(y[600:], fitted(X[:600], y[:600]).predict_proba(X[600:])[:, 1]) > 0.85


def test_the_weights_of_a_sample_weight_the_rows_and_a_measured_weight_is_a_feature():
    rng = np.random.default_rng(0)
    y = np.arange(400) % 4 == 0
    X = pl.DataFrame({"x": rng.normal(size=400) + y, "weight": rng.normal(70, 9, 400) + 9 * y})
    weights = np.where(y, 1, rng.uniform(1, 30, 400))
    expected = fitted(X, y, weights)
    found = fitted(X.with_columns(weight_2=weights), y)
    assert np.array_equal(found.predict_proba(X), expected.predict_proba(X))
    assert [column.name for column in found.summary_.columns if column.used] == ["x", "weight"]


@pytest.fixture(scope="module")
def shops():
    rng = np.random.default_rng(0)
    shop = rng.choice(["web", "7.5", "till"], 300)
    return fitted(pl.DataFrame({"shop": shop}), rng.random(300) < np.where(shop == "7.5", 0.6, 0.1))


@pytest.mark.parametrize(
    ("cell", "like"),
    [
        ("0" * 50_000 + "7.5" + "0" * 50_000, "7.5"),
        ("0" * 50_000 + "." + "0" * 50_000 + "x1", "new"),
        ("0" * 100_000 + " ref 1", "new"),
        ("a" + "\u0301\u0316" * 100_000, "new"),
        ("\u0f73" * 100_000, "new"),
    ],
    ids=["padded", "zeros around a point", "leading zeros", "accents", "accents within letters"],
)
def test_a_long_cell_is_read_like_a_short_one(shops, cell, like):
    """A reader that is not linear takes minutes over these."""
    long, short = shops.predict_proba(pl.DataFrame({"shop": [cell, like]}))[:, 1]
    assert long == short
