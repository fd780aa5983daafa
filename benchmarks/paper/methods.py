"""The paper's classifiers, under the protocol of Liu, Wu and Zhou: 40 trees for every method."""

from typing import Any

from sklearn.ensemble import AdaBoostClassifier, RandomForestClassifier
from sklearn.tree import DecisionTreeClassifier

from steelyard.ensemble import BalanceCascadeClassifier, EasyEnsembleClassifier
from steelyard.pipeline import make_pipeline
from steelyard.under_sampling import GaussianUnderSampler, RandomUnderSampler

SUBSETS = 4
RIVALS = ("RF", "Under-RF", "BalanceCascade", "EasyEnsemble")
# The paper's literal step 3, and steelyard's default draw.
GUS = ("GUS-random", "GUS-spread")
METHODS = (*RIVALS, *GUS)
NO_CELLS = "spread, no cells"


def make_sampler(name: str, seed: int, strategy: Any = "auto") -> Any:
    """`name` is "random", for random under-sampling, `NO_CELLS`, or "GUS-" and a draw."""
    if name == "random":
        return RandomUnderSampler(sampling_strategy=strategy, random_state=seed)
    if name == NO_CELLS:
        return GaussianUnderSampler(strategy, n_components=1, n_intervals=1, random_state=seed)
    return GaussianUnderSampler(strategy, draw=name.removeprefix("GUS-"), random_state=seed)


def make_booster(trees: int) -> AdaBoostClassifier:
    cart = DecisionTreeClassifier(min_samples_split=10)
    return AdaBoostClassifier(cart, n_estimators=trees // SUBSETS)


def make_method(name: str, trees: int, seed: int) -> Any:
    forest = RandomForestClassifier(trees, random_state=seed)
    if name == "RF":
        return forest
    if name == "BalanceCascade":
        return BalanceCascadeClassifier(SUBSETS, make_booster(trees), random_state=seed)
    if name == "EasyEnsemble":
        return EasyEnsembleClassifier(SUBSETS, make_booster(trees), vote="paper", random_state=seed)
    return make_pipeline(make_sampler("random" if name == "Under-RF" else name, seed), forest)
