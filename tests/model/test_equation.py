"""The equation, and what it shares with the scorecard: the printed form and the intervals."""

import re
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit, logit, softmax

from steelyard import compare, load
from steelyard._core.integrity import Invalid
from steelyard._features.table_encoding import Encoder
from steelyard._model.file.checks import validate
from steelyard.exceptions import InvalidParameterError, SteelyardWarning
from steelyard.model_selection import minimum_sample_size
from tests.classifier.tables import normal_rows, quick

pytestmark = pytest.mark.filterwarnings("ignore::steelyard.exceptions.SteelyardWarning")


def patients(n_rows, seed=0, *, bent=True):
    """Return rows, their classes and their true risks. If `bent`, age has a U and gaps."""
    rng = np.random.default_rng(seed)
    X = pd.DataFrame(
        {
            "age": rng.normal(60, 12, n_rows).round(),
            "income": rng.uniform(10_000, 90_000, n_rows).round(-2),
            "smokes": (rng.random(n_rows) < 0.3).astype(int),
            "stage": rng.choice(["A", "B", "C"], n_rows, p=[0.5, 0.3, 0.2]),
        }
    )
    by_age = np.hypot(X.age - 55, 5) * 0.12 - 1 if bent else 0.05 * (X.age - 60)
    by_stage = X.stage.map({"A": 0, "B": 0.5, "C": 1.1})
    risk = expit(-1.8 + by_age - 2e-5 * X.income + 0.8 * X.smokes + by_stage).to_numpy()
    if bent:
        X.loc[rng.random(n_rows) < 0.05, "age"] = np.nan
        X.loc[rng.random(n_rows) < 0.01, "income"] = 99_999_999
    return X, (rng.random(n_rows) < risk).astype(int), risk


def describes(label, value):
    """Say whether a printed line is the one for a value, as a reader would."""
    label = label.partition(": x = ")[0].replace(",", "")
    if pd.isna(value) or label == "missing":
        return pd.isna(value) and label == "missing"
    if isinstance(value, str):
        return value in label.split()
    patterns = {
        r"(no)": lambda _: value == 0,
        r"(yes)": lambda _: value == 1,
        r"exactly (\S+)": lambda code: value == float(code),
        r"under (\S+)": lambda high: value < float(high),
        r"(\S+) or more": lambda low: value >= float(low),
        r"(\S+) to under (\S+)": lambda low, high: float(low) <= value < float(high),
    }
    return any(
        (found := re.fullmatch(pattern, label)) and holds(*found.groups())
        for pattern, holds in patterns.items()
    )


def from_the_text(text, X, figure="log-odds"):
    """Add up one column of a printed table for each row, from nothing but the text."""
    header, *lines = text.partition("\n\n")[0].splitlines()
    start, end = header.index("value"), header.index(figure) + len(figure)
    table = {}
    for line in lines:
        name = line[:start].strip() or next(reversed(table))
        label = "" if name == "(intercept)" else line[start:].split("  ")[0]
        if not label.startswith("("):
            table.setdefault(name, []).append((label, float(line[:end].split()[-1])))
    sums = np.full(len(X), table.pop("(intercept)")[0][1])
    for name, own in table.items():
        for row, x in enumerate(X[name]):
            # A special code's line comes after the range that it would otherwise fall in.
            for label, log_odds in [each for each in own if describes(each[0], x)][-1:]:
                sums[row] += log_odds
                x = float(label.partition("x = ")[2]) if "x = " in label else x
            for label, coefficient in own:
                if label.startswith("× "):
                    sums[row] += coefficient * eval(label[2:].replace("^", "**"), {"x": x})
    return sums


@pytest.fixture(scope="module")
def fitted():
    return quick(model="equation", prevalence=0.02).fit(*patients(3000)[:2])


def test_the_printed_equation_gives_the_probabilities(fitted, tmp_path):
    fitted.save(tmp_path / "m")
    text, new = str(load(tmp_path / "m").formula()), patients(300, 1)[0]
    new.loc[:1, "age"] = [0, 110]
    assert "^3" in text
    assert "or more: x =" in text
    # Five lines are each rounded to three decimals.
    expected = logit(fitted.predict_proba(new)[:, 1])
    assert from_the_text(text, new) == pytest.approx(expected, abs=0.0025)
    X, y, _ = patients(3000)
    in_use = np.where(y, 0.02 / y.mean(), 0.98 / (1 - y.mean()))
    assert np.mean(in_use * fitted.predict_proba(X)[:, 1]) == pytest.approx(0.02, rel=0.05)
    assert (load(tmp_path / "m").predict_interval(new) == fitted.predict_interval(new)).all()


def test_among_many_classes_each_has_its_printed_equation():
    X, y, _ = patients(1500)
    y[X.income < 25_000] = 2
    model = quick(model="equation").fit(X, y)
    sums = [from_the_text(str(model.formula()), X[:50], f"{c}: log-odds") for c in (1, 2)]
    by_hand = softmax(np.column_stack([np.zeros(50), *sums]), axis=1)
    assert by_hand == pytest.approx(model.predict_proba(X[:50]), abs=0.002)
    with pytest.raises(InvalidParameterError, match="only of two classes"):
        model.predict_interval(X)


def test_only_the_number_that_bends_gets_a_spline(fitted):
    curves = {term.column: term.curve for term in fitted.formula().terms}
    assert (len(curves["age"].knots), curves["income"].knots, curves["smokes"]) == (4, (), None)
    slopes = np.diff(logit(fitted.predict_proba(at_ages(110, 120, 130))[:, 1]))
    assert slopes[0] == pytest.approx(slopes[1], rel=1e-5)  # Its tail is straight,
    age = curves["age"].knots[-1]  # and joins it smoothly.
    slopes = np.diff(logit(fitted.predict_proba(at_ages(age - 0.1, age, age + 0.1))[:, 1]))
    assert slopes[0] == pytest.approx(slopes[1], rel=1e-3)


def at_ages(*ages):
    return pd.DataFrame({"age": ages, "income": 50_000, "smokes": 0, "stage": "A"})


def test_the_odds_ratios_of_a_spline_are_those_of_its_probabilities(fitted):
    curve = next(term.curve for term in fitted.formula().terms if term.column == "age")
    ages = [curve.reference, *(knot for knot in curve.knots if knot != curve.reference)]
    odds = np.exp(logit(fitted.predict_proba(at_ages(*ages))[:, 1]))
    assert [c.odds_ratios[0] for c in curve.contrasts] == pytest.approx(
        odds[1:] / odds[0], rel=1e-5
    )


def test_one_row_gets_the_same_answer_quickly(fitted):
    new = patients(200, 2)[0]
    rows = new.astype(object).where(new.notna(), None).to_dict("records")
    assert fitted._scorer()._quick_encoder.encode(rows[:1]) is not None
    quickly = [fitted.decide(row)["probability"] for row in rows]
    assert quickly == fitted.predict_proba(new)[:, 1].tolist()


def test_with_ample_cases_it_agrees_with_statsmodels():
    sm = pytest.importorskip("statsmodels.api")
    X, y, _ = patients(30_000, bent=False)
    model = quick(model="equation").fit(X, y)
    formula = model.formula()
    lines = {(term.column, line.label): line for term in formula.terms for line in term.lines}
    curves = {term.column: term.curve for term in formula.terms if term.curve}
    ours = [curves[name].coefficients[0] for name in ("age", "income")]
    ours += [lines["smokes", "yes"], lines["stage", "B"], lines["stage", "C"]]
    centred = [X[name] - curves[name].reference for name in ("age", "income")]
    design = np.column_stack([np.ones(len(X)), *centred, X.smokes, X.stage == "B", X.stage == "C"])
    theirs = sm.GLM(y, design, sm.families.Binomial()).fit()
    estimates = [formula.intercepts[0], *(line.log_odds[0] for line in ours)]
    intervals = np.array([formula.intercept_interval, *np.log([line.interval for line in ours])])
    assert (estimates - theirs.params) / theirs.bse == pytest.approx(0, abs=0.2)
    assert np.diff(intervals) == pytest.approx(np.diff(theirs.conf_int()), rel=0.01)
    of_rows = theirs.get_prediction(design[:200]).conf_int()
    assert model.predict_interval(X[:200]) == pytest.approx(of_rows, rel=0.02)


@pytest.mark.parametrize("name", ["equation", "scorecard"])
def test_intervals_hold_the_probability_and_narrow_with_more_cases(name):
    new, widths = patients(200, 1)[0], []
    for n_rows in (600, 5400):
        X, y, _ = patients(n_rows)
        model = quick(model=name, prevalence=0.05).fit(X, np.where(y, "ill", "well"))
        (low, high), p = model.predict_interval(new).T, model.predict_proba(new)[:, 0]
        assert (low < p).all()
        assert (p < high).all()
        widths.append(np.median(logit(high) - logit(low)))
    # Nine times the rows give a third of the width, but a scorecard spends some on finer bands.
    assert {"equation": 2, "scorecard": 1.5}[name] < widths[0] / widths[1] < 4


def test_repeated_visits_of_a_patient_do_not_narrow_the_intervals():
    X, y, _ = patients(1200, bent=False)
    visits = np.repeat(np.arange(len(X)), 4)
    again = X.iloc[visits].assign(income=X.income.to_numpy()[visits] + np.arange(len(visits)) / 100)
    once = quick(model="equation").fit(X, y)
    often = quick(model="equation").fit(again, y[visits], groups=visits)
    widths = [np.diff(logit(model.predict_interval(X))).mean() for model in (once, often)]
    assert widths[1] == pytest.approx(widths[0], rel=0.15)


@pytest.mark.parametrize(
    ("options", "reason"),
    [({}, "is neither"), ({"model": "scorecard", "treatment": "rus"}, "rebalanced")],
)
def test_other_models_have_no_interval_and_say_which_have(options, reason):
    X, y = normal_rows(300)
    with pytest.raises(InvalidParameterError, match=f"an equation or a scorecard .*{reason}"):
        quick(**options).fit(X, y).predict_interval(X)


def test_compare_takes_it():
    X, y = normal_rows(300)
    study = compare(X, y, model="equation", methods=["smote"], folds=2, repeats=1, n_jobs=1)
    assert study["smote"].model == "equation"
    assert study["smote"].metrics["roc_auc"].mean > 0.85


def test_an_equation_that_would_not_be_the_model_is_refused(fitted):
    model = fitted._model
    blend, (*first, last) = model.blend, model.encoder.features
    [member] = blend.members
    short = replace(member.part, covariance_root=member.part.covariance_root[1:])
    damaged = {
        "other numbers": {"encoder": Encoder((*first, replace(last, high=None)))},
        "covariance": {"members": (replace(member, part=short),)},
    }
    for fault, change in damaged.items():
        with pytest.raises(Invalid, match=fault):
            validate(replace(model, source=replace(blend, **change)))


def test_the_sample_size_of_the_worked_case():
    found = minimum_sample_size(parameters=24, prevalence=0.174, r2=0.288)
    assert (found.rows, found.cases, found.criteria) == (662, 116, (623, 662, 221))
    with pytest.raises(InvalidParameterError, match="Nagelkerke"):
        minimum_sample_size(24, 0.01, 0.288)
    with pytest.raises(InvalidParameterError, match="'prevalence'"):
        minimum_sample_size(24, 17.4)


@pytest.mark.parametrize("name", ["equation", "scorecard"])
def test_a_fit_with_too_few_cases_says_how_many_it_would_take(name):
    rng = np.random.default_rng(0)
    X, y = rng.normal(size=(800, 14)), np.arange(800) < 79
    X[y, :2] += 0.7
    with pytest.warns(SteelyardWarning, match="79 rows of class 'True' are too few") as caught:
        quick(model=name).fit(X, y)
    [text] = [str(each.message) for each in caught]
    figures = re.search(r"of (\d+) parameters.* of ([\d.]+), it would take (\d+)", text).groups()
    assert int(figures[0]) == 14 if name == "equation" else int(figures[0]) >= 14
    needed = minimum_sample_size(int(figures[0]), 79 / 800, float(figures[1]))
    assert int(figures[2]) == pytest.approx(needed.cases, rel=0.05)
    assert not quick(model=name).fit(*patients(4000)[:2]).summary_.warnings
