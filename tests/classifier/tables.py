import numpy as np

from steelyard import RareEventClassifier

RATE, GAP = 0.1, 2.0


def normal_rows(n_rows, seed=0, *, rate=RATE, n_classes=2):
    """Class k is moved along column k - 1, so the true probabilities are known."""
    rng = np.random.default_rng(seed)
    y = rng.choice(n_classes, n_rows, p=[1 - rate * (n_classes - 1)] + [rate] * (n_classes - 1))
    return rng.normal(size=(n_rows, 3)) + GAP * (y[:, None] == [1, 2, 3]), y


def true_probability(X, rate=RATE):
    odds = rate / (1 - rate) * np.exp(GAP * X[:, 0] - GAP**2 / 2)
    return odds / (1 + odds)


def quick(goal="mcc", **options):
    settings = {"model": "logistic", "treatment": "none", "n_jobs": 1, "random_state": 0}
    return RareEventClassifier(goal, **settings | options)
