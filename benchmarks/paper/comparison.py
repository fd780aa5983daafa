"""The paper's tables 4 to 6, on every table and under each threshold protocol."""

import numpy as np

from . import claims, published
from .cross_validation import MEASURES, PROTOCOLS, cross_validate
from .fold_scores import FoldScores
from .inference import mean_interval, rank
from .jobs import Job, Results
from .markdown import interval, section, table
from .methods import GUS, METHODS
from .settings import Settings

TITLES = {"auc": "AUC"} | {
    f"{measure} {protocol}": f"{title}, {protocol}"
    for measure, title in MEASURES.items()
    for protocol in PROTOCOLS
}


def jobs(settings: Settings) -> list[Job]:
    effort, found = settings.effort, []
    for repeat in range(effort.repeats):
        inner_folds = effort.inner_folds if repeat < effort.inner_repeats else 0
        protocol = (repeat, effort.folds, inner_folds, effort.trees)
        found += [
            Job((t.name, method, repeat), cross_validate, (t, method, *protocol))
            for t in settings.tables
            for method in METHODS
        ]
    return found


def report(results: Results, settings: Settings) -> str:
    scores = FoldScores(results, settings)
    parts = ["\n".join(f"- {name}: {meaning}" for name, meaning in PROTOCOLS.items())]
    parts += [published.report(scores, settings.published)] if settings.published else []
    parts += [claims.report(scores), _friedman(scores), _against_random(scores)]
    for measure, title in TITLES.items():
        rows = [
            [name, *(interval(*scores.interval(scores.of(name, m, measure))) for m in METHODS)]
            for name in scores.names
        ]
        parts += [section(title), table(["Table", *METHODS], rows)]
    return "\n\n".join(parts)


def _friedman(scores: FoldScores) -> str:
    rows = []
    for measure, title in TITLES.items():
        means = np.column_stack([scores.by_table(method, measure) for method in METHODS])
        ranking = rank(means)
        cells = zip(means.mean(axis=0), ranking.mean_ranks, strict=True)
        p = f"{ranking.p_value:.3f}" if ranking.p_value >= 0.001 else "< 0.001"
        rows.append([title, *(f"{mean:.3f} ({place:.1f})" for mean, place in cells), p])
    return "\n\n".join(
        [
            section("Mean over the tables, and mean rank"),
            table(["Measure", *METHODS, "Friedman p"], rows),
            f"Nemenyi's critical difference of ranks is {ranking.critical_difference:.1f}.",
        ]
    )


def _against_random(scores: FoldScores) -> str:
    rows = []
    for measure, title in TITLES.items():
        gains = [
            scores.by_table(gus, measure) - scores.by_table("Under-RF", measure) for gus in GUS
        ]
        rows.append([title, *(interval(*mean_interval(gain), signed=True) for gain in gains)])
    title = section("GUS's gain over random under-sampling, with an interval over the tables")
    return f"{title}\n\n{table(['Measure', *GUS], rows)}"
