"""A user's own classifier is saved and exported, or refused for its true reason."""

import numpy as np
import polars as pl
import pytest
from lightgbm import LGBMClassifier
from sklearn.base import clone
from sklearn.ensemble import BaggingClassifier
from sklearn.linear_model import SGDClassifier
from sklearn.svm import SVC

from steelyard import load
from steelyard._model.arrays import probabilities_of
from steelyard._training.learners.conversion import as_part
from steelyard.exceptions import ExportError, ModelFileError
from tests.classifier.tables import normal_rows, quick
from tests.model.export.helpers import assert_same_answers, run_onnx, session_of

pytestmark = pytest.mark.filterwarnings("ignore")
FOREST = {"boosting_type": "rf", "subsample": 0.7, "subsample_freq": 1}


def lightgbm(**options):
    return LGBMClassifier(n_estimators=5, n_jobs=1, verbose=-1, **options)


@pytest.mark.parametrize(
    ("own", "n_classes"),
    [
        (lightgbm(**FOREST), 2),
        (lightgbm(**FOREST), 3),
        (lightgbm(boosting_type="dart", sigmoid=0.7), 2),
        (lightgbm(objective="multiclassova", sigmoid=2), 3),
        (SGDClassifier(loss="log_loss", alpha=0.1, random_state=0), 3),
        (BaggingClassifier(SGDClassifier(loss="log_loss", alpha=0.1), 2, random_state=0), 3),
    ],
)
def test_it_is_saved_and_exported(own, n_classes, tmp_path):
    X, y = normal_rows(300, rate=0.2, n_classes=n_classes)
    X, new = X.astype(np.float32), normal_rows(50, 1)[0].astype(np.float32)
    fitted = clone(own).fit(X, y)
    found = probabilities_of(as_part(fitted, X, n_classes), new)
    expected = fitted.predict_proba(new)
    np.testing.assert_allclose(found, expected / expected.sum(axis=1, keepdims=True), atol=1e-5)
    model = quick(model=own).fit(pl.DataFrame(X, ["a", "b", "c"]), y)
    model.save(tmp_path / "m.steelyard")
    loaded, new = load(tmp_path / "m.steelyard"), pl.DataFrame(new, ["a", "b", "c"])
    assert_same_answers(model, new, *run_onnx(session_of(loaded, tmp_path), new))
    assert len(loaded.explain(new[:2]).reasons(1)) == 2


@pytest.mark.parametrize(
    ("own", "reason"),
    [
        (lightgbm(linear_tree=True), "linear_tree=True"),
        (lightgbm(zero_as_missing=True), "zero_as_missing=True"),
        (SGDClassifier(loss="modified_huber"), "modified_huber"),
        (BaggingClassifier(max_features=2, n_estimators=2), "max_features"),
        (SVC(), "only LightGBM and scikit-learn's linear"),
    ],
)
def test_a_refusal_names_the_obstacle(own, reason, tmp_path):
    model = quick(model=own).fit(*normal_rows(200, rate=0.2))
    with pytest.raises(ModelFileError, match=reason):
        model.save(tmp_path / "m.steelyard")
    with pytest.raises(ExportError, match=reason):
        model.to_onnx(tmp_path / "m.onnx")
