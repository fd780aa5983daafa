from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from scipy.special import softmax

from steelyard import RareEventClassifier, compare, load
from steelyard._core.integrity import Invalid
from steelyard._features.table_encoding import Encoder
from steelyard._model.file.checks import validate
from steelyard.exceptions import InvalidParameterError
from tests.classifier.tables import normal_rows, quick
from tests.model.explain.tables import payments

MEASURES = {
    "number": float,
    "date": lambda value: value.timestamp(),
    "duration": lambda value: value.total_seconds(),
    "hour": lambda value: value.hour,
    "weekday": lambda value: value.weekday(),
}


def band_of(term, value):
    if pd.isna(value):
        return term.missing
    if term.measure == "category":
        return next((band for band in term.bands if value in band.categories), term.other)
    value = MEASURES[term.measure](value)
    (band,) = (
        band
        for band in term.bands
        if (band.low is None or band.low <= value) and (band.high is None or value < band.high)
    )
    return band


def by_hand(card, X):
    sums = [
        np.sum([card.intercepts, *(band_of(t, row[t.column]).log_odds for t in card.terms)], axis=0)
        for row in X.to_dict("records")
    ]
    shares = softmax(np.pad(sums, ((0, 0), (1, 0))), axis=1)
    return pd.DataFrame(shares, columns=[card.baseline, *card.classes])


@pytest.fixture(scope="module")
def fitted():
    return RareEventClassifier(model="scorecard", n_jobs=1, random_state=0).fit(*payments(4000))


@pytest.mark.filterwarnings("ignore::steelyard.exceptions.SteelyardWarning")
@pytest.mark.parametrize("n_classes", [2, 3])
@pytest.mark.parametrize(
    "options", [{}, {"treatment": "smote", "pos_label": "fraud", "prevalence": 0.01}]
)
def test_the_card_gives_the_models_probabilities(n_classes, options, tmp_path):
    X, y = payments(800)
    y = np.where((X.noise > 1) & (n_classes == 3), "refund", y)
    quick(model="scorecard", **options).fit(X, y).save(tmp_path / "m")
    model = load(tmp_path / "m")
    card, new = model.formula(), payments(200, seed=1)[0]
    new.loc[:5, "channel"], new.loc[3:9, ["amount", "paid_at", "wait"]] = "phone", None
    amount = next(term for term in card.terms if term.column == "amount")
    new.loc[20 : 18 + len(amount.bands), "amount"] = [band.low for band in amount.bands[1:]]
    assert by_hand(card, new)[model.classes_].to_numpy() == pytest.approx(model.predict_proba(new))


def test_it_finds_the_true_odds_ratios(fitted):
    card = fitted.formula()
    terms = {term.name: term for term in card.terms}

    def effect(name, risky, usual):
        return band_of(terms[name], risky).log_odds[0] - band_of(terms[name], usual).log_odds[0]

    night, noon = pd.Timestamp("2024-01-05 02:00"), pd.Timestamp("2024-01-05 12:00")
    assert (card.classes, card.baseline) == (("fraud",), "ok")
    assert effect("amount", 300, 30) == pytest.approx(3, abs=0.5)
    assert effect("channel", "web", "shop") == pytest.approx(2, abs=0.4)
    assert effect("paid_at: hour", night, noon) == pytest.approx(2, abs=0.5)
    assert effect("age", None, 40) == pytest.approx(1.5, abs=0.5)
    assert [band.label for band in terms["abroad"].bands] == ["no", "yes"]
    for term in card.terms:
        assert max(term.lines, key=lambda band: band.share).odds_ratios == (1,)
        assert sum(band.share for band in term.lines) == pytest.approx(1)


def test_it_is_calibrated_on_new_rows(fitted):
    X, y = payments(20_000, seed=1)
    p = fitted.predict_proba(X)[:, 0]
    for rows in (p < 0.05, (p >= 0.05) & (p < 0.3), p >= 0.3):
        assert p[rows].mean() == pytest.approx((y[rows] == "fraud").mean(), rel=0.2)


def test_compare_takes_it_and_ensembles_keep_their_members():
    X, y = normal_rows(300)
    study = compare(
        X, y, model="scorecard", methods=["weights", "rusboost"], folds=2, repeats=1, n_jobs=1
    )
    assert [study[name].model for name in ("weights", "rusboost")] == ["scorecard", "stumps"]
    assert study["weights"].metrics["roc_auc"].mean > 0.8
    with pytest.raises(InvalidParameterError, match="The scorecard is one model"):
        quick(model="scorecard", treatment="easy").fit(X, y)
    assert not quick().fit(X, y)._model.is_readable


def test_a_card_that_would_not_be_the_model_is_refused(fitted):
    model = fitted._model
    blend, features = model.blend, model.encoder.features
    curve = replace(model.calibrator.curves[0], slope=2.0)
    reversed_edges = (replace(features[0], edges=-features[0].edges), *features[1:])
    damaged = {
        "out of order": {"source": replace(blend, encoder=Encoder(reversed_edges))},
        "other bands": {"source": replace(blend, encoder=Encoder(features[::-1]))},
        "blended": {"source": replace(blend, members=blend.members * 2, weights=np.ones(2))},
        "calibration": {"calibrator": replace(model.calibrator, curves=(curve,))},
    }
    for fault, change in damaged.items():
        with pytest.raises(Invalid, match=fault):
            validate(replace(model, **change))
