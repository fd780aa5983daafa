import pickle
from dataclasses import replace
from itertools import product
from math import factorial

import numpy as np
import pandas as pd
import pytest
from scipy.special import logit
from sklearn.naive_bayes import GaussianNB

from steelyard import load
from steelyard._core.integrity import Invalid
from steelyard._core.kernels import forest
from steelyard._model.explain.shapley import shapley_values
from steelyard._model.file.checks import validate
from steelyard.datasets import make_fraud
from steelyard.exceptions import InvalidParameterError
from tests.classifier.tables import normal_rows, quick
from tests.model.explain.tables import payments
from tests.model.test_released import ROWS, STORED, opened

pytestmark = pytest.mark.filterwarnings("ignore::steelyard.exceptions.SteelyardWarning")


def by_definition(worth, n):
    """`worth` is by coalition, in the order of `product`."""
    of = dict(zip(product([0, 1], repeat=n), worth, strict=True))
    values = np.zeros((n, *np.shape(worth[0])))
    for members, j in product(of, range(n)):
        if not members[j]:
            weight = factorial(sum(members)) * factorial(n - 1 - sum(members)) / factorial(n)
            values[j] += weight * (of[(*members[:j], 1, *members[j + 1 :])] - of[members])
    return values


def brute_force(model, row, reference):
    """Through `predict_proba` on raw rows, for every class."""
    pairs = [(reference[name], row[name]) for name in reference]
    mixed = pd.DataFrame(list(product(*pairs)), columns=list(reference))
    return by_definition(logit(model.predict_proba(mixed)), len(reference))


@pytest.mark.parametrize(
    "options",
    [
        {"model": "average", "prevalence": 0.01},
        {"model": "rotation-trees", "treatment": "rus"},
        {"model": "scorecard"},
        {"model": GaussianNB(var_smoothing=1)},
    ],
    ids=lambda options: str(options["model"]),
)
def test_values_are_those_of_brute_force(options):
    X, y = payments(400)
    model = quick(**options).fit(X, y)
    new = payments(3, seed=1)[0].assign(channel=["phone", None, "web"], age=[np.nan, 30, 70])
    why = model.explain(new)
    assert (why.columns, why.of_class, why.exact.all()) == (list(X), "fraud", True)
    for values, row in zip(why.values, new.to_dict("records"), strict=True):
        assert values == pytest.approx(brute_force(model, row, why.reference)[:, 0], abs=1e-5)
    usual = pd.DataFrame([why.reference])
    assert why.base == pytest.approx(logit(model.predict_proba(usual)[0, 0]))
    assert not model.explain(usual).values.any()


def test_crosses_and_codes_are_shared_among_their_columns():
    rng = np.random.default_rng(0)
    shop, kind = rng.integers(0, 60, 4000), rng.integers(0, 3, 4000)
    y = rng.random(4000) < np.where(rng.random((60, 3)) < 0.15, 0.8, 0.02)[shop, kind]
    X = pd.DataFrame({"shop": [f"s{s}" for s in shop], "kind": kind, "x": rng.normal(size=4000)})
    model = quick().fit(X, y)
    assert any(len(feature.columns) > 1 for feature in model._model.encoder.features)
    why = model.explain(X[y][:8])
    for values, row in zip(why.values, X[y][:8].to_dict("records"), strict=True):
        assert values == pytest.approx(brute_force(model, row, why.reference)[:, 1], abs=1e-5)


@pytest.mark.parametrize("name", ["logistic", "scorecard"])
def test_many_classes(name):
    rows, y = normal_rows(400, n_classes=3)
    X = pd.DataFrame(rows, columns=["a", "b", "c"])
    model = quick(model=name).fit(X, y)
    why = model.explain(X)
    assert why.values.sum(axis=1) + why.base == pytest.approx(logit(model.predict_proba(X)))
    assert why.values[0] == pytest.approx(brute_force(model, X.iloc[0], why.reference), abs=1e-5)
    assert model.explain(X, of_class=2).values == pytest.approx(why.values[:, :, 2])
    clear = pd.DataFrame({"a": [4.0, 0.0], "b": [0.0, 4.0], "c": 0.0})
    assert [own[0][:3] for own in model.explain(clear).reasons(1)] == ["a 4", "b 4"]
    with pytest.raises(InvalidParameterError, match="no class 7"):
        model.explain(X, of_class=7)


def test_sampled_values_add_up_and_do_not_depend_on_other_rows(tmp_path):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(300, 14))
    model = quick(model="forest").fit(X, X[:, 0] * X[:, 1] + X[:, 2] > 1.5)
    plain = model.explain(X[:1])
    forest.compiled_loops()
    forest.load_bitmap_loop()
    why = model.explain(X[:30])
    assert not why.exact.any()
    assert why.values.sum(axis=1) + why.base == pytest.approx(
        logit(model.predict_proba(X[:30])[:, 1]), abs=1e-9
    )
    assert np.array_equal(plain.values, why.values[:1])
    model.save(tmp_path / "m")
    for copy in (load(tmp_path / "m"), pickle.loads(pickle.dumps(model))):
        assert np.array_equal(copy.explain(X[[17, 3]]).values, why.values[[17, 3]])


def test_permutations_are_exact_for_pairs_and_near_for_more():
    rng, n = np.random.default_rng(0), 12
    singles, pairs = rng.normal(size=n), rng.normal(size=(n, n)) / 4

    def worth(_, members):
        score = members @ singles + ((members @ pairs) * members).sum(axis=1)
        return np.column_stack([score, np.logaddexp(0, score)])

    every = worth(None, np.array(list(product([0, 1], repeat=n))))
    active = np.ones((1, n), dtype=bool)
    found, exact = shapley_values(worth, active, every[0], every[-1:], additive=False, batch=50)
    truth = by_definition(every, n)
    assert not exact.any()
    assert found[0, :, 0] == pytest.approx(truth[:, 0])
    assert np.abs(found[0, :, 1] - truth[:, 1]).mean() < 0.15 * np.abs(truth[:, 1]).mean()


def test_words_are_in_the_users_units():
    model = quick(model="scorecard").fit(*payments(4000))
    row = {"amount": 4200.0, "channel": "web", "paid_at": pd.Timestamp("2024-02-04 03:14")}
    row |= {"age": np.nan, "abroad": True, "wait": pd.Timedelta("3D"), "noise": 0.0}
    why = model.explain(pd.DataFrame([row]))
    (reasons,) = why.reasons(6)
    assert reasons[0].startswith("amount 4,200 (usual: 3")
    assert {"channel web (usual: shop)", "abroad true (usual: false)"} < set(reasons)
    assert {reason.split(" (")[0] for reason in reasons} > {
        *("paid_at Sun 2024-02-04 03:14", "age missing", "wait 3d")
    }


def test_a_history_is_one_column_and_text_has_no_usual_value():
    table = make_fraud(1500, rate=0.1).to_pandas()
    time = next(name for name in table if table[name].dtype.kind == "M")
    table = table.sort_values(time)
    X, y = table[[time, "customer", "amount"]], table["fraud"].to_numpy()
    words = np.where(y == y[y != pd.Series(y).mode()[0]][0], "urgent wire", "weekly shop")
    X = X.assign(memo=[f"{word} number {n}" for n, word in enumerate(words)])
    model = quick(entities=["customer"], label_delay=0, roles={"memo": "text"}).fit(X, y, time=time)
    past = X[:1300], y[:1300]
    why = model.explain(X[1300:], history=past)
    assert why.columns == [time, "amount", "memo", "customer history"]
    assert list(why.reference) == [time, "amount"]
    expected = logit(model.predict_proba(X[1300:], past)[:, 1])
    assert why.values.sum(axis=1) + why.base == pytest.approx(expected)
    reasons = [reason for own in why.reasons(4) for reason in own]
    assert any(
        reason.startswith("memo 'urgent wire") and "usual" not in reason for reason in reasons
    )
    assert any(reason.startswith("customer: ") and "(usual: " in reason for reason in reasons)


@pytest.mark.parametrize("name", STORED["answers"])
def test_released_models_are_explained(name):
    if hasattr(model := opened(name), "summary_"):
        why = model.explain(ROWS)
        expected = logit(model.predict_proba(ROWS))
        if why.of_class is not None:
            expected = expected[:, model.classes_.tolist().index(why.of_class)]
        assert why.values.sum(axis=1) + why.base == pytest.approx(expected)
        assert not model.explain(pd.DataFrame([why.reference])).values.any()


def test_a_damaged_reference_is_refused():
    model = quick().fit(*payments(300))._model
    for place, value, fault in [(1, 99.0, "no such usual category"), (2, 1e30, "out of range")]:
        values = [*model.usual_values[:place], value, *model.usual_values[place + 1 :]]
        with pytest.raises(Invalid, match=fault):
            validate(replace(model, usual_values=tuple(values)))
    with pytest.raises(Invalid, match="lacks a column's usual value"):
        validate(replace(model, usual_values=()))
