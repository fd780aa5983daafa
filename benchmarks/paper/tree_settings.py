"""How far the settings of the trees move the AUC on balance, with pima as a control."""

from typing import Any

import numpy as np

from .cross_validation import cross_validate
from .jobs import Job, Results
from .markdown import section, table
from .settings import Settings

TABLES = ("balance", "pima")
_FOREST: dict[str, dict[str, Any]] = {
    "as in the comparison": {},
    "1 feature tried for a split": {"randomforestclassifier__max_features": 1},
    "3 features tried for a split": {"randomforestclassifier__max_features": 3},
}
_BOOSTED: dict[str, dict[str, Any]] = {
    "as in the comparison": {},
    "at least 5 rows in a leaf": {"estimator__estimator__min_samples_leaf": 5},
    "at least 20 rows to split": {"estimator__estimator__min_samples_split": 20},
    "at most 3 levels": {"estimator__estimator__max_depth": 3},
}
VARIANTS = {"Under-RF": _FOREST, "EasyEnsemble": _BOOSTED, "BalanceCascade": _BOOSTED}


def jobs(settings: Settings) -> list[Job]:
    effort = settings.effort
    return [
        Job(
            (t.name, method, variant, repeat),
            cross_validate,
            (t, method, repeat, effort.folds, 0, effort.trees, changes),
        )
        for t in settings.tables
        if t.name in TABLES
        for method, variants in VARIANTS.items()
        for variant, changes in variants.items()
        for repeat in range(effort.repeats)
    ]


def report(results: Results, settings: Settings) -> str:
    def auc(*key: str) -> float:
        repeats = range(settings.effort.repeats)
        return float(np.mean([fold["auc"] for r in repeats for fold in results[*key, r]]))

    names = [t.name for t in settings.tables if t.name in TABLES]
    rows = [
        [method, variant, *(auc(name, method, variant) for name in names)]
        for method, variants in VARIANTS.items()
        for variant in variants
    ]
    return f"{section('AUC')}\n\n{table(['Method', 'Trees', *names], rows)}"
