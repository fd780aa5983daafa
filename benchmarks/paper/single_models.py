"""Does one model learn better, or more steadily, from a GUS sample than from a random one?"""

from typing import Any

from sklearn.ensemble import RandomForestClassifier
from sklearn.linear_model import LogisticRegression

from .gains import GAIN_COLUMNS, gain_cells, summarise
from .jobs import Job, Results
from .markdown import section, table
from .methods import NO_CELLS, make_sampler
from .samples import independent_samples
from .scenarios import Case, scenarios
from .settings import Settings

ALL_ROWS = "all rows"
SAMPLERS = ("random", "GUS-random", "GUS-spread", "GUS-guided", NO_CELLS, ALL_ROWS)
MODELS = ("logistic", "forest")


def jobs(settings: Settings) -> list[Job]:
    effort = settings.effort
    return [
        Job((situation, case.source.name, s), fit_on_samples, (case, s, effort.draws, effort.trees))
        for (situation, _), cases in scenarios(settings).items()
        for case in cases
        for s in SAMPLERS
    ]


def fit_on_samples(case: Case, sampler: str, draws: int, trees: int) -> dict[str, Any]:
    """By model, a summary of each fold."""
    summaries: dict[str, Any] = {model: [] for model in MODELS}
    for fold, (X, y, X_test, y_test) in enumerate(case.folds()):
        samples: list[Any] = [slice(None)]
        if sampler != ALL_ROWS:
            samples = independent_samples(make_sampler(sampler, fold), X, y, draws, fold)
        for name in MODELS:
            models = [
                _model(name, trees, s).fit(X[rows], y[rows]) for s, rows in enumerate(samples)
            ]
            summaries[name].append(
                summarise(y_test, [m.predict_proba(X_test)[:, 1] for m in models])
            )
    return summaries


def _model(name: str, trees: int, seed: int) -> Any:
    if name == "logistic":
        return LogisticRegression(max_iter=1000)
    return RandomForestClassifier(trees, random_state=seed)


def report(results: Results, settings: Settings) -> str:
    parts, found = [], scenarios(settings)
    for model in MODELS:
        rows = []
        for (situation, group), cases in found.items():
            of = {s: [results[situation, c.source.name, s][model] for c in cases] for s in SAMPLERS}
            where = f"{group} ({len(cases)})"
            rows += [[situation, where, s, *gain_cells(of[s], of["random"])] for s in SAMPLERS[1:]]
        parts += [
            section(f"One {model} model, against random under-sampling"),
            table(["Situation", "Tables", "Rows", *GAIN_COLUMNS], rows),
        ]
    return "\n\n".join(parts)
