"""Which values are one and which are two, and which are never stored."""

import pickle
import string
import zipfile
from decimal import Decimal

import numpy as np
import polars as pl
import pytest
from sklearn.metrics import roc_auc_score

from steelyard import RareEventClassifier
from steelyard.exceptions import DataError
from steelyard.features import HistoryFeatures, TableEncoder
from steelyard.io import read_table

pytestmark = pytest.mark.filterwarnings("ignore::steelyard.exceptions.SteelyardWarning")


def fitted(X, y, model="logistic", time=None, **options):
    classifier = RareEventClassifier(
        model=model, treatment="none", random_state=0, n_jobs=1, **options
    )
    return classifier.fit(X, y, time=time)


def table(name, values, n_rows=900):
    """Return rows whose class follows their value: every second value is risky."""
    rng = np.random.default_rng(0)
    places = rng.integers(0, len(values), n_rows)
    y = (rng.random(n_rows) < np.where(places % 2, 0.6, 0.02)).astype(int)
    return pl.DataFrame({name: [values[at] for at in places], "x": rng.normal(size=n_rows)}), y


def base_62_twins(n_pairs):
    rng, signs = np.random.default_rng(0), list(string.ascii_letters + string.digits)
    stems = ["".join(rng.choice(signs, 9)) for _ in range(n_pairs)]
    return [stem + last for stem in stems for last in "qQ"]


@pytest.mark.parametrize(
    "values",
    [
        base_62_twins(3),
        base_62_twins(30),
        [2**62 + i for i in range(8)],
        [Decimal(10**20 + i) for i in range(8)],
    ],
)
def test_values_that_are_nearly_equal_stay_apart(values):
    X, y = table("item", values)
    model = fitted(X, y)
    scores = model.predict_proba(X)[:, 1]
    assert roc_auc_score(y, scores) > 0.78
    for row, score in zip(X.head(6).to_dicts(), scores, strict=False):
        assert model.decide(row)["probability"] == pytest.approx(score, abs=1e-6)


@pytest.mark.parametrize("values", [["web", "shop"], ["PayPal", "iPhone12", "macOS"], ["Q1", "Q2"]])
def test_words_are_one_category_in_any_case(values):
    X, y = table("channel", values, 100)
    encoder = TableEncoder(random_state=0).fit(X, y)
    shouted = X.with_columns(pl.col("channel").str.to_uppercase())
    np.testing.assert_array_equal(encoder.transform(shouted), encoder.transform(X))


@pytest.mark.parametrize(
    ("one", "other", "same"),
    [
        ("u8Zt", "u8ZT", False),
        ("abc", "ABC", False),
        ("K-17", "K-17", True),
        ("Ann@example.org", "ann@example.org", True),
        ("Acme Ltd", "ACME  LTD", True),
        ("a" * 32, "A" * 32, True),
    ],
)
def test_which_spellings_are_one_entity(one, other, same):
    past, new = (pl.DataFrame({"t": range(t, t + 4), "who": w}) for t, w in ((0, one), (4, other)))
    history = HistoryFeatures(["who"], "t", windows=[100])
    assert history.fit_transform(new, history=past)[0, 2] == 4 * same


def test_a_reason_quotes_each_row_as_it_was_written():
    X, y = table("code", ["0001", "0Ab-7", "0001"])
    written = ["0Ab-7", "0AB-7", "0ab-7"]
    reasons = fitted(X, y).explain(pl.DataFrame({"code": written, "x": 0.0})).reasons(1)
    assert [reason.split()[1] for [reason] in reasons] == written


@pytest.mark.parametrize(
    ("name", "first", "said"), [("built", 2000, "2019"), ("yearly_fee", 2600, "2,619")]
)
def test_a_year_is_known_by_its_values(name, first, said):
    X = pl.DataFrame({name: first + np.arange(400) % 20})
    y = (np.random.default_rng(0).random(400) < np.arange(400) % 20 / 40).astype(int)
    [[reason]] = fitted(X, y).explain(X[19:20]).reasons(1)
    assert reason.split()[1] == said


# Published test numbers, which belong to nobody.
CARDS = [4111111111111111, 5555555555554444, 4012888888881881, 378282246310005, 6011111111111117]
IBANS = ["GB82 WEST 1234 5698 7654 32", "DE89370400440532013000", "NL91ABNA0417164300"]
PERSONAL = [
    ("login", [f"person{i}@example.org" for i in range(6)]),
    ("sender", [f"Ann Lee <ann{i}@example.org>" for i in range(6)]),
    ("a", CARDS),
    ("b", [f"{str(card)[:4]}-{str(card)[4:]}" for card in CARDS]),
    ("c", IBANS),
    ("d", [f"+44 20 7946 000{i}" for i in range(6)]),
    ("HomePhone", [2025550100 + i for i in range(6)]),
    ("tel_no", [f"020 7946 000{i}" for i in range(6)]),
    ("account_number", [31926810.0 + i for i in range(6)]),
]


@pytest.mark.parametrize(("name", "values"), PERSONAL)
def test_personal_values_are_used_only_if_asked(name, values):
    X, y = table(name, values, 100)
    assert TableEncoder().fit(X, y).roles_[name] == "id"
    assert TableEncoder({name: "category"}).fit(X, y).columns_[0].used
    with pytest.raises(DataError, match="role of a category"):
        TableEncoder({name: "text"}).fit(X, y)


@pytest.mark.parametrize(
    ("name", "values"),
    [
        ("phone_calls", [1, 2, 3]),
        ("card", ["visa", "amex"]),
        ("card_limit", [1_000_000, 2_000_000, 5_000_000]),
        ("hotel", [1_000_001, 1_000_002]),
        ("last_contact", [20240131, 20240229, 20240301]),
        ("sent_ms", [1_700_000_000_000 + 7919 * i for i in range(20)]),
        ("offer", ["3 @ 1.50", "2@3.10"]),
    ],
)
def test_other_values_are_not_taken_for_personal_ones(name, values):
    assert TableEncoder().fit(*table(name, values, 200)).columns_[0].used


def stored_bytes(model, path):
    model.save(path)
    with zipfile.ZipFile(path) as archive:
        return b"".join(map(archive.read, archive.namelist())) + pickle.dumps(model)


def test_a_stray_address_is_left_out_of_a_vocabulary(tmp_path):
    X, y = table("source", [*(f"form {i}" for i in range(20)), "ann@example.org"])
    assert b"ann@" not in stored_bytes(fitted(X, y), tmp_path / "m.steelyard")


@pytest.mark.parametrize("roles", [None, {"who": "category"}])
def test_an_entity_is_stored_only_as_a_given_category(roles, tmp_path):
    X, y = table("who", [f"regular{i}" for i in range(4)], 400)
    model = fitted(X.with_row_index("t"), y, time="t", entities=["who"], label_delay=1, roles=roles)
    assert (b"regular" in stored_bytes(model, tmp_path / "m.steelyard")) == bool(roles)
    assert list(model.disclosed_columns_) == list(roles or ())


def test_a_pickled_history_holds_no_addresses():
    X = pl.DataFrame({"t": range(8), "who": ["ann@example.org", "bob@example.org"] * 4})
    history = HistoryFeatures(["who"], "t").fit(X)
    pickled = pickle.dumps(history)
    assert b"example" not in pickled
    np.testing.assert_array_equal(pickle.loads(pickled).transform(X, X), history.transform(X))
    with pytest.raises(DataError, match="history"):
        pickle.loads(pickled).transform(X)


def test_no_warning_about_a_file_quotes_a_personal_value(tmp_path):
    lines = [f"{2025550100 + i},ann@example.org,7Kp4xQa" for i in range(200)]
    lines += ["(202) 555-0199,Ann@example.org,7Kp4xQA"]
    (tmp_path / "t.csv").write_text("\n".join(["phone,email,key", *lines]))
    [warning] = map(str, read_table(tmp_path / "t.csv").warnings)
    assert "'phone'" in warning
    assert "555" not in warning


@pytest.mark.parametrize(
    ("one", "other"),
    [
        ("+44 20 7946 0958", "+31 55 1234 6627"),
        ("(415) 555-0134", "(907) 286-7719"),
        ("4111-1111-1111-1111", "5500-0055-5555-5559"),
        ("DE89 3704 0044 0532 0130 00", "DE44 5001 0517 5407 3249 31"),
    ],
)
def test_a_model_does_not_depend_on_the_numbers_in_its_texts(one, other, tmp_path):
    rng = np.random.default_rng(0)
    words = rng.choice(["late", "parcel", "thanks", "refund", "again", "please", "hello"], (300, 6))
    y, stored = rng.random(300) < 0.2, []
    for number in (one, other):
        notes = [
            " ".join(own) + f" on {number}" * int(case) for own, case in zip(words, y, strict=True)
        ]
        model = RareEventClassifier(model="logistic", treatment="none", random_state=0, n_jobs=1)
        model.set_params(roles={"note": "text"}).fit(pl.DataFrame({"note": notes}), y)
        learned = (*model._model.encoder.features, *model._model.histograms)
        stored.append([own.hashes.tolist() for own in learned if hasattr(own, "hashes")])
    assert stored[0] == stored[1] != []
    # That a text holds such a number is still learned.
    assert model.predict(
        pl.DataFrame({"note": [" ".join(words[0]) + end for end in ("", f" on {one}")]})
    ).tolist() == [0, 1]
