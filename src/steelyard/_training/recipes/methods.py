"""The short names of methods. The commands, `compare`, the docs and tests read it."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, Literal

from steelyard import combine, ensemble, multilabel, over_sampling, regression, under_sampling
from steelyard._core.params import did_you_mean
from steelyard._core.strategy import Ratio
from steelyard.exceptions import InvalidParameterError

Family = Literal["baseline", "rule", "weights", "over", "under", "clean", "combined", "ensemble"]
TargetKind = Literal["classes", "labels", "number"]
TARGET_WORDS = {"classes": "classes", "labels": "many labels", "number": "a numeric target"}
_SIZED = ("over", "under", "combined", "ensemble")


@dataclass(frozen=True)
class Method:
    name: str
    family: Family
    make: Callable[..., Any] | None
    does: str
    fits: str
    default: bool = False
    own_model: str | None = None  # What an ensemble's members are unless a model is named.
    target: TargetKind = "classes"

    @property
    def resamples(self) -> bool:
        return self.make is not None and self.family != "ensemble"

    @property
    def takes_ratio(self) -> bool:
        return self.family in _SIZED and self.target == "classes"

    def build(
        self, ratio: float | None = None, *, neighbours: int | None = None, **settings: Any
    ) -> Any:
        """Return the estimator for raw tables, with those of `settings` that it accepts."""
        assert self.make is not None
        estimator = self.make()
        if ratio is not None:
            settings |= {"sampling_strategy": Ratio(ratio), "ratio": ratio}
        known = estimator.get_params(deep=False)
        if neighbours is not None:
            settings |= {"k_neighbors": neighbours, "n_neighbors": neighbours}
        settings = {"metric": "mixed", "exact_counts": True, **settings}
        return estimator.set_params(
            **{name: value for name, value in settings.items() if name in known}
        )


_wilson = partial(under_sampling.EditedNearestNeighbours, kind_sel="mode", sampling_strategy="all")

# fmt: off
_METHODS = (
    Method("none", "baseline", None, "Train on the table as it is.",
           "Always try it: it often ranks best, and keeps its calibration.", default=True),
    Method("threshold", "rule", None, "Flag a row when its probability exceeds the class's share.",
           "The ranking is fine, but too few rows are flagged.", default=True),
    Method("weights", "weights", None, "Weigh the classes equally in the fit.",
           "Linear models, or a model that ignores the rare class.", default=True),
    Method("rus", "under", under_sampling.RandomUnderSampler, "Drop common rows at random.",
           "Large tables, where it saves most of the time.", default=True),
    Method("gus", "under", under_sampling.GaussianUnderSampler,
           "Drop common rows, keeping their distribution.",
           "As rus, when the sample should stand in for the whole class.", default=True),
    Method("gus-informed", "under", under_sampling.InformedUnderSampler,
           "Keep mostly the hard common rows, and weight them.",
           "As rus, when little may be lost and the model takes weights."),
    Method("ros", "over", over_sampling.RandomOverSampler, "Repeat rare rows at random.",
           "Models that take no weights.", default=True),
    Method("smote", "over", over_sampling.SMOTE, "Add rows between neighbouring rare rows.",
           "A rare class that forms regions in a few numeric columns.", default=True),
    Method("adasyn", "over", over_sampling.ADASYN, "SMOTE, mostly where the classes mix.",
           "A hard boundary and clean labels.", default=True),
    Method("borderline-smote", "over", over_sampling.BorderlineSMOTE,
           "SMOTE from rows near the boundary.", "As adasyn, with some noise in the labels."),
    Method("svm-smote", "over", over_sampling.SVMSMOTE, "SMOTE from an SVM's support vectors.",
           "Small tables; the SVM is slow on large ones."),
    Method("kmeans-smote", "over", over_sampling.KMeansSMOTE,
           "SMOTE within clusters that the rare class holds.", "A rare class in separate clumps."),
    Method("enn", "clean", under_sampling.EditedNearestNeighbours,
           "Drop common rows that have a rare neighbour.",
           "Overlapping classes or noisy labels.", default=True),
    Method("enn-wilson", "clean", _wilson, "Drop any row that two of three neighbours outvote.",
           "Noisy labels in classes of similar size; it can erase a rare one."),
    Method("repeated-enn", "clean", under_sampling.RepeatedEditedNearestNeighbours,
           "Repeat enn until nothing changes.", "When enn helps and more cleaning might."),
    Method("all-knn", "clean", under_sampling.AllKNN, "enn with 1, 2, then 3 neighbours.",
           "Between enn and repeated-enn."),
    Method("tomek", "clean", under_sampling.TomekLinks,
           "Drop common rows that pair up with a rare one.", "The lightest cleaning."),
    Method("ncr", "clean", under_sampling.NeighbourhoodCleaningRule,
           "Drop outvoted common rows, and those that outvote rare ones.",
           "Noise around the rare rows."),
    Method("cnn", "clean", under_sampling.CondensedNearestNeighbour,
           "Keep only the common rows that 1-NN needs.", "Shrinking a neighbours model."),
    Method("oss", "clean", under_sampling.OneSidedSelection,
           "One condensing step, then tomek.", "A milder cnn."),
    Method("near-miss", "under", under_sampling.NearMiss,
           "Keep the common rows closest to the rare ones.",
           "Well separated classes; it distorts overlapping ones."),
    Method("centroids", "under", under_sampling.ClusterCentroids,
           "Replace common rows by cluster centres.", "Few rare rows, and numeric columns."),
    Method("hardness", "under", under_sampling.InstanceHardnessThreshold,
           "Keep the common rows that a forest finds easiest.", "Heavy label noise."),
    Method("smote-enn", "combined", combine.SMOTEENN, "smote, then enn on all classes.",
           "When smote spreads the rare class into the common one.", default=True),
    Method("smote-tomek", "combined", combine.SMOTETomek, "smote, then tomek on all classes.",
           "As smote-enn, removing far fewer rows."),
    Method("smote-rus", "combined", combine.SMOTERUS, "smote part of the way, then rus.",
           "Extreme ratios, where either alone goes too far."),
    Method("easy", "ensemble", ensemble.EasyEnsembleClassifier,
           "EasyEnsemble: a model on each of ten balanced subsets.",
           "When rus helps but throws too much away.", default=True, own_model="adaboost"),
    Method("cascade", "ensemble", ensemble.BalanceCascadeClassifier,
           "BalanceCascade: easy in sequence, dropping the rows already learnt.",
           "A large, mostly easy common class.", default=True, own_model="adaboost"),
    Method("self-paced", "ensemble", ensemble.SelfPacedEnsembleClassifier,
           "Trees on subsets that move from easy rows to hard ones.",
           "Extreme ratios; steadier than cascade under noise.", own_model="tree"),
    Method("balanced-forest", "ensemble", ensemble.BalancedRandomForestClassifier,
           "A forest with a balanced sample for each tree.",
           "A quick, steady choice for large tables.", own_model="forest"),
    Method("balanced-bagging", "ensemble", ensemble.BalancedBaggingClassifier,
           "Bagging with a balanced sample for each model.",
           "As balanced-forest, for any model.", own_model="tree"),
    Method("rusboost", "ensemble", ensemble.RUSBoostClassifier,
           "AdaBoost with a fresh rus in each round.",
           "Large tables with a simple boundary.", own_model="stumps"),
)
_FOR_LABELS = (
    Method("mlros", "over", multilabel.MLROS, "Repeat rows that have a rare label.",
           "Models that take no weights."),
    Method("mlrus", "under", multilabel.MLRUS, "Drop rows that have only common labels.",
           "Saving time; it harms labels with few rows."),
    Method("mlsmote", "over", multilabel.MLSMOTE, "Add rows between rows that share a rare label.",
           "Rare labels that form regions."),
    Method("mlsol", "over", multilabel.MLSOL, "Add rows where neighbours disagree on a rare label.",
           "A forest that flags too few labels."),
    Method("mlenn", "clean", multilabel.MLeNN, "Drop rows whose neighbours have other labels.",
           "Noisy labels; it can remove most of a table."),
)
_FOR_A_NUMBER = (
    Method("wercs", "combined", regression.WERCS, "Repeat rare values, and drop usual ones.",
           "A model that takes no weights."),
    Method("smoter", "combined", regression.SMOTER,
           "Add rows between rare values, and drop usual ones.", "A smooth target."),
    Method("smogn", "combined", regression.SMOGN, "smoter, with noise where neighbours are far.",
           "As smoter, when the rare rows are scattered."),
    Method("denseweight", "weights", regression.DenseWeight,
           "Weight each row by how rare its value is.", "When no relevance can be stated."),
)
# fmt: on
METHODS = {method.name: method for method in _METHODS}
DEFAULT_METHODS = tuple(method.name for method in _METHODS if method.default)
OTHER_METHODS = {
    **{method.name: replace(method, target="labels") for method in _FOR_LABELS},
    **{method.name: replace(method, target="number") for method in _FOR_A_NUMBER},
}


def find_method(name: str, *, any_target: bool = False) -> Method:
    key, known = name.strip().lower().replace("_", "-"), METHODS | OTHER_METHODS
    method = known.get(key) or known.get(key.replace("-", ""))
    if method is None:
        offered = known if any_target else METHODS
        raise InvalidParameterError(
            f"There is no method {name!r}.{did_you_mean(key, offered)} "
            f"The methods are {', '.join(offered)}."
        )
    if method.target != "classes" and not any_target:
        raise InvalidParameterError(
            f"{method.name} is for {TARGET_WORDS[method.target]}, not for classes. Use it with "
            "`steelyard resample`, or in a Pipeline."
        )
    return method
