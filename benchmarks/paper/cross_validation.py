"""One repeat of cross-validation for one method, under the three threshold protocols."""

from typing import Any

from sklearn.model_selection import StratifiedKFold

from steelyard.decision import ThresholdClassifier
from steelyard.metrics import binary_confusion, threshold_curve

from .datasets import Array, Dataset
from .methods import make_method

PROTOCOLS = {
    "fixed": "a fixed threshold of 0.5",
    "test": "the threshold with the best MCC on the test fold (the paper's)",
    "inner": "the threshold with the best MCC inside the training data",
}
MEASURES = {"f1": "F", "g_mean": "G-mean", "mcc": "MCC"}


def cross_validate(
    dataset: Dataset,
    method: str,
    repeat: int,
    folds: int,
    inner_folds: int,
    trees: int,
    changes: dict[str, Any] | None = None,
) -> list[dict[str, float]]:
    """Each fold's measures. Without `inner_folds`, the protocol "inner" is left out."""
    X, y = dataset.load()
    measured = []
    splits = StratifiedKFold(folds, shuffle=True, random_state=repeat).split(X, y)
    for fold, (train, test) in enumerate(splits):
        seed = repeat * folds + fold
        model = make_method(method, trees, seed).set_params(**(changes or {}))
        if inner_folds:
            model = ThresholdClassifier(
                model, goal="mcc", cv=inner_folds, pos_label=1, random_state=seed
            )
        model.fit(X[train], y[train])
        inner = model.predict(X[test]) if inner_folds else None
        measured.append(measure(y[test], model.predict_proba(X[test])[:, 1], inner))
    return measured


def measure(truth: Array, scores: Array, inner: Array | None) -> dict[str, float]:
    curve = threshold_curve(truth, scores, pos_label=1)
    decisions: dict[str, Any] = {
        "fixed": scores > 0.5,
        "test": scores > curve.best_threshold("mcc"),
        "inner": inner,
    }
    measures = {"auc": float(curve.roc_auc)}
    for protocol, flagged in decisions.items():
        if flagged is not None:
            counts = binary_confusion(truth, flagged.astype(int), pos_label=1)
            measures |= {f"{name} {protocol}": float(getattr(counts, name)) for name in MEASURES}
    return measures
