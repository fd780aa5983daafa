from __future__ import annotations

from collections.abc import Mapping
from typing import Any, ClassVar, Self

import numpy as np
from scipy import sparse
from sklearn import config_context
from sklearn.ensemble import RandomForestClassifier
from sklearn.tree import DecisionTreeClassifier
from sklearn.utils import Tags, check_random_state
from sklearn.utils.class_weight import compute_sample_weight
from sklearn.utils.parallel import Parallel, delayed

from steelyard._core.arrays import Floats, Indices
from steelyard._core.params import (
    BOOLEAN,
    CALLABLE,
    NONE,
    SEED,
    Rules,
    Seed,
    check_params,
    instance,
    integer,
    one_of,
)
from steelyard._core.strategy import Strategy, in_codes
from steelyard._core.tables import collected
from steelyard._sampling.seeding import MAX_SEED
from steelyard.ensemble._bagging import COUNT_OR_SHARE, count_of
from steelyard.ensemble._parallel import (
    forget_out_of_bag,
    require_bootstrap_for,
    score_out_of_bag,
)
from steelyard.ensemble._training import (
    PARALLEL_RULES,
    RowSampler,
    TrainingSet,
    members_to_keep,
    read_training,
    seeded_copy,
)
from steelyard.pipeline import make_pipeline
from steelyard.under_sampling import RandomUnderSampler


class BalancedRandomForestClassifier(RandomForestClassifier):
    """A random forest that grows each tree on a balanced sample (Chen, Liaw and Breiman, 2004).

    The arguments that are not listed are those of scikit-learn's `RandomForestClassifier`.

    Parameters
    ----------
    n_estimators : int, default=100
        The number of trees.
    bootstrap : bool, default=False
        Also take a bootstrap sample of each tree's balanced sample.
    oob_score : bool or callable, default=False
        Score each row with the trees that never saw it, dropped by the sampler or by the
        bootstrap. Needs `bootstrap=True`.
    sampling_strategy : str, float, Ratio, dict or callable, default="all"
        The rows that each tree gets. By default, as many of every class as the smallest has.
    replacement : bool, default=True
        Draw them with replacement.

    Attributes
    ----------
    estimators_, samplers_, pipelines_ : list
        Each tree, its sampler, and the two as a pipeline; all are fitted on class codes.
    estimator_, base_sampler_ : estimator
        What they were cloned from.
    estimators_samples_ : list of ndarray
        The rows that each tree was grown on.
    classes_ : ndarray
    oob_score_, oob_decision_function_ : float, ndarray
        With `oob_score`.

    Examples
    --------
    >>> from sklearn.datasets import make_blobs
    >>> X, y = make_blobs([95, 5], centers=[[0, 0], [9, 9]], random_state=0)
    >>> BalancedRandomForestClassifier(10, random_state=0).fit(X, y).predict([[0, 0], [9, 9]])
    array([0, 1])
    """

    estimators_: list[Any]
    samplers_: list[Any]
    _rows_of_tree: list[Indices]
    _rules: ClassVar[Rules] = {
        **PARALLEL_RULES,
        "n_estimators": integer(1),
        "bootstrap": BOOLEAN,
        "oob_score": BOOLEAN | CALLABLE,
        "random_state": SEED,
        "class_weight": one_of("balanced", "balanced_subsample")
        | instance("a dict", Mapping)
        | NONE,
        "max_samples": COUNT_OR_SHARE | NONE,
    }

    def __init__(
        self,
        n_estimators: int = 100,
        *,
        criterion: str = "gini",
        max_depth: int | None = None,
        min_samples_split: float = 2,
        min_samples_leaf: float = 1,
        min_weight_fraction_leaf: float = 0.0,
        max_features: str | float | None = "sqrt",
        max_leaf_nodes: int | None = None,
        min_impurity_decrease: float = 0.0,
        bootstrap: bool = False,
        oob_score: Any = False,
        sampling_strategy: Strategy = "all",
        replacement: bool = True,
        n_jobs: int | None = None,
        random_state: Seed = None,
        verbose: int = 0,
        warm_start: bool = False,
        class_weight: Any = None,
        ccp_alpha: float = 0.0,
        max_samples: float | None = None,
        monotonic_cst: Any = None,
    ) -> None:
        super().__init__(
            n_estimators,
            criterion=criterion,
            max_depth=max_depth,
            min_samples_split=min_samples_split,
            min_samples_leaf=min_samples_leaf,
            min_weight_fraction_leaf=min_weight_fraction_leaf,
            max_features=max_features,
            max_leaf_nodes=max_leaf_nodes,
            min_impurity_decrease=min_impurity_decrease,
            bootstrap=bootstrap,
            oob_score=oob_score,
            n_jobs=n_jobs,
            random_state=random_state,
            verbose=verbose,
            warm_start=warm_start,
            class_weight=class_weight,
            ccp_alpha=ccp_alpha,
            max_samples=max_samples,
            monotonic_cst=monotonic_cst,
        )
        self.sampling_strategy = sampling_strategy
        self.replacement = replacement

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Grow the trees.

        Parameters
        ----------
        X : array-like or sparse matrix of shape (n_samples, n_features)
            Dense rows may have missing values.
        y : array-like of shape (n_samples,)
        sample_weight : array-like of shape (n_samples,), optional
            Follows its rows to the trees. A row of weight 0 is never drawn.
        """
        check_params(self, self._rules)
        require_bootstrap_for(self, "oob_score", "max_samples")
        training = read_training(self, X, y, sample_weight, None, dtype=np.float32)
        self.n_outputs_ = 1
        tree_params = {name: getattr(self, name) for name in self.estimator_params}
        self.estimator_ = DecisionTreeClassifier(**tree_params)
        strategy = in_codes(self.sampling_strategy, training.labels)
        self.base_sampler_ = RandomUnderSampler(
            sampling_strategy=strategy, replacement=self.replacement
        )
        kept = members_to_keep(self, self.n_estimators)
        seeds = check_random_state(self.random_state).randint(MAX_SEED, size=(self.n_estimators, 2))
        row_sampler, weights = RowSampler(training, training.counted()), self._row_weights(training)
        grown = Parallel(self.n_jobs, verbose=self.verbose, prefer="threads")(
            delayed(self._grow)(training, row_sampler, weights, tree_params, *pair)
            for pair in seeds[kept:].tolist()
        )
        if kept:
            grown[:0] = zip(self.samplers_, self.estimators_, self._rows_of_tree, strict=True)
        self.samplers_, self.estimators_, self._rows_of_tree = map(list, zip(*grown, strict=True))
        self.pipelines_ = list(map(make_pipeline, self.samplers_, self.estimators_))
        forget_out_of_bag(self)
        if self.oob_score:
            columns = np.arange(self.n_features_in_)
            trees = zip(self.estimators_, self._rows_of_tree, strict=True)
            score_out_of_bag(self, training, ((tree, rows, columns) for tree, rows in trees))
        return self

    @property
    def estimators_samples_(self) -> list[Indices]:
        """The rows that each tree was grown on."""
        return self._rows_of_tree

    def predict_proba(self, X: Any) -> Floats:
        """The mean of the trees' class shares."""
        return super().predict_proba(collected(X))

    def _row_weights(self, training: TrainingSet) -> Floats:
        weights = training.row_weights
        if self.class_weight in (None, "balanced_subsample"):
            return weights
        return weights * compute_sample_weight(self.class_weight, training.labels.values)

    def _grow(
        self,
        training: TrainingSet,
        row_sampler: RowSampler,
        weights: Floats,
        tree_params: dict[str, Any],
        sampler_seed: int,
        tree_seed: int,
    ) -> tuple[Any, Any, Indices]:
        sampler = seeded_copy(self.base_sampler_, sampler_seed)
        rows, labels = row_sampler.draw(sampler), training.labels
        if self.bootstrap:
            size = count_of(self.max_samples or 1.0, len(rows))
            rows = np.random.default_rng(tree_seed).choice(rows, size)
        drawn, row_weights = rows, weights[rows]
        if self.class_weight == "balanced_subsample":
            row_weights = row_weights * compute_sample_weight("balanced", labels.codes[rows])
        if self.bootstrap or (self.min_samples_leaf == 1 and self.min_samples_split == 2):
            # A repeated row is one heavier row, unless a limit counts rows. Fewer grow faster.
            rows, position = np.unique(rows, return_inverse=True)
            row_weights = np.bincount(position, row_weights).astype(np.float64)
        # A row of weight 0 keeps the column of a class that the tree happens not to see.
        absent = [labels.rows(code)[0] for code in np.flatnonzero(labels.take(rows).counts == 0)]
        rows = np.append(rows, absent).astype(np.intp)
        row_weights = np.pad(row_weights, (0, len(absent)))
        X = training.X[rows]
        plain = not sparse.issparse(X) and not np.isnan(X).any()
        tree = DecisionTreeClassifier(**{**tree_params, "random_state": tree_seed})
        with config_context(assume_finite=plain):
            tree.fit(X, labels.codes[rows], row_weights, check_input=not plain)
        return sampler, tree, drawn

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.target_tags.multi_output = tags.classifier_tags.multi_label = False
        return tags
