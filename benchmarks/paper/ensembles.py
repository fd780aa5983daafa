"""Does GUS help as the sampler of EasyEnsemble and of bagging, and what does sharing save?"""

import time
from typing import Any

import numpy as np

from steelyard.ensemble import BalancedBaggingClassifier, EasyEnsembleClassifier
from steelyard.under_sampling import GaussianUnderSampler

from .datasets import Dataset
from .gains import GAIN_COLUMNS, gain_cells, summarise
from .jobs import Job, Results
from .markdown import section, table
from .scenarios import Case, scenarios
from .settings import Settings

ENSEMBLES = {"EasyEnsemble": EasyEnsembleClassifier, "bagging": BalancedBaggingClassifier}
_FITS = 2


class UnsharedGUS(GaussianUnderSampler):
    """An ensemble shares no mixture for a subclass, so each member fits its own."""


def jobs(settings: Settings) -> list[Job]:
    effort = settings.effort
    fits = [
        Job(
            (situation, case.source.name, kind, gus),
            fit_ensembles,
            (case, kind, gus, effort.subsets),
        )
        for (situation, _), cases in scenarios(settings).items()
        for case in cases
        for kind in ENSEMBLES
        for gus in (False, True)
    ]
    timed = [
        Job((t.name,), time_ensembles, (t, effort.subsets, effort.most_rows))
        for t in settings.tables
    ]
    return fits + timed


def fit_ensembles(case: Case, kind: str, gus: bool, subsets: int) -> list[list[float]]:
    summaries, sampler = [], GaussianUnderSampler() if gus else None
    for fold, (X, y, X_test, y_test) in enumerate(case.folds()):
        models = [
            ENSEMBLES[kind](n_estimators=subsets, sampler=sampler, random_state=fold * _FITS + fit)
            for fit in range(_FITS)
        ]
        summaries.append(
            summarise(y_test, [m.fit(X, y).predict_proba(X_test)[:, 1] for m in models])
        )
    return summaries


def time_ensembles(dataset: Dataset, subsets: int, most_rows: int) -> dict[str, float]:
    X, y = dataset.load(most_rows)
    samplers: dict[str, Any] = {
        "random": None,
        "GUS, one mixture": GaussianUnderSampler(),
        "GUS, a mixture for each subset": UnsharedGUS(),
    }
    # Compiled loops are loaded on first use, which is no part of a fit.
    EasyEnsembleClassifier(1, sampler=GaussianUnderSampler(n_components=1)).fit(X, y)
    seconds = {}
    for name, sampler in samplers.items():
        start = time.process_time()
        EasyEnsembleClassifier(subsets, sampler=sampler, random_state=0).fit(X, y)
        seconds[name] = time.process_time() - start
    return seconds


def report(results: Results, settings: Settings) -> str:
    rows, found = [], scenarios(settings)
    for kind in ENSEMBLES:
        for (situation, group), cases in found.items():
            ours, random = (
                [results[situation, case.source.name, kind, gus] for case in cases]
                for gus in (True, False)
            )
            rows.append([kind, situation, f"{group} ({len(cases)})", *gain_cells(ours, random)])
    timed = [results[t.name,] for t in settings.tables]
    seconds = [[name, np.mean([each[name] for each in timed])] for name in timed[0]]
    return "\n\n".join(
        [
            section("Ensembles with GUS, against the same with random subsets"),
            table(["Ensemble", "Situation", "Tables", *GAIN_COLUMNS], rows),
            section("Fitting EasyEnsemble: mean over the development tables"),
            table(["Sampler", "Processor seconds"], seconds, digits=2),
        ]
    )
