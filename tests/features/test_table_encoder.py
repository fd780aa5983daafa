import datetime as dt
import zipfile
from itertools import pairwise

import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import roc_auc_score
from sklearn.pipeline import make_pipeline

from steelyard import RareEventClassifier, compare, load
from steelyard._features.ngrams import FIRST_OF_CHARACTERS, ngrams_of
from steelyard.exceptions import DataError, InvalidParameterError
from steelyard.features import TableEncoder

pytestmark = pytest.mark.filterwarnings("ignore::steelyard.exceptions.SteelyardWarning")
N = 4000
RNG = np.random.default_rng(0)
NOISE = RNG.normal(size=N)
CODE = RNG.integers(0, 200, N)
RISKY = RNG.random(200) < 0.15
Y = (RNG.random(N) < np.where(RISKY[CODE], 0.5, 0.02)).astype(int)
QUICK = {"model": "logistic", "treatment": "none", "n_jobs": 1, "random_state": 0}


def encoded(X, y=Y, **given):
    encoder = TableEncoder(random_state=0)
    values = encoder.fit_transform(pd.DataFrame(X), y, **given)
    return pd.DataFrame(values, columns=encoder.get_feature_names_out()), encoder


def held_out_auc(X, y=Y):
    X = pd.DataFrame(X)
    model = make_pipeline(TableEncoder(random_state=0), LogisticRegression()).fit(X[::2], y[::2])
    return roc_auc_score(y[1::2], model.predict_proba(X[1::2])[:, 1])


def test_roles():
    days = np.datetime64("2024-01-01") + RNG.integers(0, 300, N)
    X = {
        "postcode": 10_000 + 7 * CODE,
        "age": 30 + 15 * Y + RNG.integers(0, 40, N),
        "row": np.arange(N),
        "ticket": [f"T-{i:06}" for i in RNG.permutation(N)],
        "shop": [f"s{code}" for code in CODE],
        "note": [f"called about order {i} again" for i in range(N)],
        "day": days.astype(str),
        "hour": [f"{h}:15" for h in RNG.integers(0, 24, N)],
        "dose": np.where(NOISE > 2.5, "refused", NOISE.round(2).astype(str)),
        "padded": [f"{code:05}" for code in CODE],
        "memo": [f"{'refund' if y else 'order'} {i}" for i, y in enumerate(Y)],
        "order": [f"order {i}" for i in range(N)],
        "same": 1,
        "nothing": None,
    }
    columns = {column.name: column for column in encoded(X)[1].columns_}
    assert {name: column.role for name, column in columns.items() if column.used} == {
        **dict.fromkeys(["postcode", "shop", "padded"], "category"),
        **dict.fromkeys(["age", "dose"], "number"),
        **dict.fromkeys(["day", "hour"], "time"),
        **dict.fromkeys(["note", "memo"], "text"),
    }
    reasons = {"row": "an id", "ticket": "an id", "same": "same value", "nothing": "empty"}
    assert all(reason in columns[name].note for name, reason in reasons.items())


def test_roles_can_be_given():
    X = pd.DataFrame({"code": CODE, "row": np.arange(N), "x": NOISE})
    roles = {"code": "number", "row": "number", "x": "id"}
    encoder = TableEncoder(roles).fit(X, Y)
    assert encoder.roles_ == roles
    assert encoder.get_feature_names_out().tolist() == ["code", "row"]
    with pytest.raises(InvalidParameterError, match="category"):
        TableEncoder({"code": "categorical"}).fit(X, Y)
    with pytest.raises(DataError, match="mostly words"):
        TableEncoder({"x": "number"}).fit(X.assign(x="a few words"), Y)


def test_codes_are_learned_for_two_classes_and_for_many():
    assert held_out_auc({"code": CODE}) > 0.82
    three = np.where(RNG.random(N) < 0.8, CODE * 7 % 11 % 3, RNG.integers(0, 3, N))
    model = RareEventClassifier(**QUICK).fit(pd.DataFrame({"code": CODE}), three)
    assert model.summary_.metrics["roc_auc"] > 0.85


def test_a_rate_is_the_shrunk_log_odds_ratio():
    X = pd.DataFrame({"shop": [f"s{code}" for code in CODE]})
    encoder = TableEncoder().fit(X, Y)
    rate = encoder.transform(X)[:, list(encoder.get_feature_names_out()).index("shop rate")]
    sizes, hits = np.bincount(CODE)[CODE], np.bincount(CODE, Y)[CODE]

    def shrunk(strength):
        share = (hits + strength * Y.mean()) / (sizes + strength)
        return np.log(share / (1 - share) * (1 - Y.mean()) / Y.mean())

    assert min(np.abs(shrunk(m) - rate).max() for m in np.arange(1, 10, 0.01)) < 0.01
    assert not encoder.transform(pd.DataFrame({"shop": ["new"]})).any()


def test_a_cross_is_kept_only_where_it_gains():
    shop, channel = RNG.integers(0, 60, N), RNG.integers(0, 3, N)
    X = {"shop": [f"s{s}" for s in shop], "channel": np.array(["a", "b", "c"])[channel]}
    jointly = (RNG.random(N) < np.where(shop % 3 == channel, 0.4, 0.02)).astype(int)
    alone = (RNG.random(N) < np.where(shop % 3 == 0, 0.4, 0.02)).astype(int)
    assert held_out_auc(X, jointly) > 0.75
    assert not any("×" in name for name in encoded(X, alone)[0])


def own_label_moves(X, rows, **given):
    """The features of `rows`, before and after their labels are reordered."""
    flipped = Y.copy()
    flipped[rows] = Y[rows][::-1]
    return [encoded(X, y, **given)[0]["shop rate"].to_numpy() for y in (Y, flipped)]


def test_rates_honour_groups_time_and_weights():
    X = {"shop": [f"s{code}" for code in CODE], "x": NOISE}
    assert "shop rate" not in encoded(X, groups=CODE)[0]
    before, after = own_label_moves(X, slice(N // 2, None), time=np.arange(N))
    np.testing.assert_array_equal(before[: N // 2], after[: N // 2])
    assert not before[: N // 25].any()
    rates = [
        encoded(X, sample_weight=w)[0]["shop rate"]
        for w in (None, np.where((CODE == 0) & (Y == 0), 50, 1))
    ]
    assert rates[1][CODE == 0].mean() < rates[0][CODE == 0].mean() - 0.5


@pytest.mark.parametrize("method", ["none", "smote"])
def test_shuffled_labels_stay_at_chance(method):
    rng = np.random.default_rng(1)
    X = pd.DataFrame(
        {
            "user": [f"u{v}" for v in rng.integers(0, 700, 3000)],
            "code": rng.integers(0, 500, 3000),
            "note": [
                " ".join("".join(rng.choice(list("abcdefgh"), 3)) for _ in range(4))
                for _ in range(3000)
            ],
        }
    )
    model = RareEventClassifier(**QUICK | {"treatment": method}).fit(X, rng.random(3000) < 0.15)
    assert abs(model.summary_.candidates[0].roc_auc - 0.5) < 0.04
    assert any("chance" in warning for warning in model.summary_.warnings)


def test_training_features_do_not_hold_their_own_label():
    y = RNG.permutation(Y)
    X = {
        "user": [f"u{v}" for v in RNG.integers(0, 800, N)],
        "note": [f"see case {v} today" for v in RNG.permutation(N) // 4],
    }
    features = encoded(X, y)[0]
    for name in ("user rate", "note score"):
        assert abs(roc_auc_score(y, features[name]) - 0.5) < 0.05


def test_chinese_needs_no_spaces():
    rng = np.random.default_rng(2)
    filler = ["".join(rng.choice(list("今天我们去公园散步吃饭看书中大奖金"), 12)) for _ in range(N)]
    notes = [
        text[:5] + ("中奖" if rare else "奖中") + text[5:]
        for text, rare in zip(filler, Y, strict=True)
    ]
    assert held_out_auc({"note": notes}) > 0.97


def test_ngrams_equal_a_literal_count():
    texts = ["Win win a PRIZE!", "中奖 now", ""]
    (found,) = ngrams_of(texts)
    for place, words in enumerate([["win", "win", "a", "prize"], ["中", "奖", "now"], []]):
        padded, own = f" {texts[place].lower()} ", found.hashes[found.texts == place]
        runs = {padded[i : i + n] for n in (2, 3, 4) for i in range(len(padded) - n + 1)}
        assert np.count_nonzero(own >= FIRST_OF_CHARACTERS) == len(runs)
        assert np.count_nonzero(own < FIRST_OF_CHARACTERS) == len({*words, *pairwise(words)})


@pytest.mark.parametrize("sentinels", [[99_999_999], [np.finfo(float).max], [-9999, 9999, 1e30]])
@pytest.mark.parametrize("share", [0.01, 0.2])
def test_sentinels_do_not_erase_a_column(sentinels, share):
    clean, marked = NOISE + 2 * Y, RNG.random(N) < share
    values = np.where(marked, RNG.choice(sentinels, N), clean)
    other = RNG.normal(size=N)
    as_missing = held_out_auc({"x": np.where(marked, np.nan, clean), "other": other})
    assert held_out_auc({"x": values, "other": other}) > as_missing - 0.03 > 0.8


def test_times_of_day_are_used_and_a_trend_stays_level():
    hours = np.where(Y, 2, RNG.integers(6, 23, N))
    assert held_out_auc({"at": [dt.time(hour, 30) for hour in hours]}) > 0.95
    days = pd.Timestamp("2024-01-01") + pd.to_timedelta(RNG.integers(0, 70, N), "D")
    encoder = encoded({"day": days})[1]
    soon, late = (
        encoder.transform(pd.DataFrame({"day": days + pd.Timedelta(weeks=w)})) for w in (11, 520)
    )
    np.testing.assert_allclose(soon, late, atol=1e-6)


@pytest.mark.slow
def test_the_file_holds_no_rare_value_and_gives_the_same_scores(tmp_path):
    X = pd.DataFrame(
        {
            "shop": ["Lone Shop", "Twice Shop", "Twice Shop", *(f"s{code}" for code in CODE[3:])],
            "code": np.append([987_654_321] * 2, CODE[2:]),
            "note": [f"{'fine again' if i else 'zebra quartz'} order {i}" for i in range(N)],
        }
    )
    model = RareEventClassifier(**QUICK).fit(X, Y)
    model.save(tmp_path / "m")
    with zipfile.ZipFile(tmp_path / "m") as archive:
        content = b"".join(map(archive.read, archive.namelist()))
    assert b"s17" in content
    for secret in (
        b"Lone",
        b"Twice",
        b"zebra",
        b"order 1",
        b"987654321",
        np.float64(987_654_321).tobytes(),
    ):
        assert secret not in content
    (words,) = ngrams_of(["zebra quartz"])
    assert not np.isin(
        words.hashes[words.hashes < FIRST_OF_CHARACTERS], model._model.encoder.features[-1].hashes
    ).any()
    np.testing.assert_array_equal(load(tmp_path / "m").predict_proba(X), model.predict_proba(X))


def test_compare_and_fit_agree_on_such_columns():
    X = pd.DataFrame(
        {"code": CODE, "note": [f"about item {c} and {i}" for i, c in enumerate(CODE)]}
    )[:1200]
    study = compare(
        X,
        Y[:1200],
        methods=["rus"],
        model="logistic",
        repeats=1,
        tune=False,
        n_jobs=1,
        random_state=0,
    )
    model = RareEventClassifier(**QUICK).fit(X, Y[:1200])
    assert study["none"].metrics["roc_auc"].mean == pytest.approx(
        model.summary_.metrics["roc_auc"], abs=0.02
    )
    assert study["rus"].metrics["roc_auc"].mean > 0.65


def test_without_labels_and_as_a_frame():
    X = pd.DataFrame({"x": NOISE, "kind": np.where(Y, "a", "b")})
    frame = TableEncoder().set_output(transform="pandas").fit_transform(X)
    assert list(frame) == ["x", "kind=a"]
    assert (frame["kind=a"] == Y).all()


def test_dates_that_cannot_be_settled_are_asked_about():
    X = pd.DataFrame({"day": [f"{1 + code % 12:02}/{1 + code % 5:02}/2024" for code in CODE]})
    with pytest.raises(ValueError, match=r"'day'.*like a date"):
        RareEventClassifier(**QUICK).fit(X, Y)
    model = RareEventClassifier(**QUICK, roles={"day": "category"}).fit(X, Y)
    assert not any("like a date" in warning for warning in model.summary_.warnings)
