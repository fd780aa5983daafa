"""Says in plain words what the differences show, and what to do next."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from steelyard._core.words import listing, percent, with_verb
from steelyard._evaluation.decisions.outcomes import NEARLY_ALL
from steelyard._training.studies.measuring import RANKING_METRICS, RULE_METRICS
from steelyard._training.studies.results import (
    LOWER_IS_BETTER,
    Result,
    against_untreated,
    best_first,
    differences,
    ranking_metric,
)

WORDS = {
    "average_precision": "average precision",
    "roc_auc": "ROC AUC",
    "f1": "F1",
    "g_mean": "G-mean",
    "mcc": "MCC",
    "recall": "recall",
    "precision": "precision",
    "brier": "Brier score",
    "cost": "cost",
    "alert_rate": "alert rate",
    "f_beta": "F-beta",
    "precision_at_recall": "precision at the promised recall",
    "recall_at_precision": "recall at the promised precision",
    "recall_in_budget": "recall within the budget",
}
_NOTABLE_GAIN = 0.05  # A gain of this size that the data cannot rule out is worth a warning.


@dataclass(frozen=True)
class Verdict:
    winner: str | None
    tied: tuple[str, ...]
    finding: str
    advice: str
    advised: Result


def judge(results: list[Result], models: list[Result], metric: str, overlap: float) -> Verdict:
    """Say whether any treatment beats its untreated model, and then which model to train."""
    better = [r for r in results if r.difference and r.difference.finding == "better"]
    winner, tied, treatment = None, tuple[str, ...](), None
    if better:
        winner, *rest = best_first(better, metric)
        gaps = differences({r.name: (r, winner) for r in rest}, metric, overlap)
        tied = tuple(name for name, gap in gaps.items() if gap.finding == "unclear")
        if metric not in RULE_METRICS or _ranks_better(results, winner, overlap):
            treatment = winner
        finding = [*_gain(winner, tied, metric, only_threshold=treatment is None)]
    else:
        finding = [*_no_gain(results, metric, overlap)]

    by = ranking_metric(metric)
    best_model = best_first(models, by)[0]
    advised = best_first([best_model, treatment], by)[0] if treatment else best_model
    finding += _about_models(models, best_model, by)
    if all(result.metrics["roc_auc"].low <= 0.5 for result in (*results, *models)):
        advice = [
            "No model here is clearly better than chance, and rebalancing cannot add signal. "
            "Look for better features or more rare rows."
        ]
    elif advised is treatment:
        advice = [*_use_treatment(results, advised, tied, best_model, by, overlap)]
    else:
        advice = [*_use_untreated(results, advised, treatment, metric)]
    advice += _flags_nearly_everything(winner, advised)
    name = None if winner is None else winner.name
    return Verdict(name, tied, " ".join(finding), " ".join(advice), advised)


def _ranks_better(results: list[Result], result: Result, overlap: float) -> bool:
    gaps = (against_untreated(results, metric, overlap)[result.name] for metric in RANKING_METRICS)
    return any(gap.finding == "better" for gap in gaps)


def _no_gain(results: list[Result], metric: str, overlap: float) -> Iterator[str]:
    findings = {r.name: r.difference.finding for r in results if r.difference}
    untreated = [r for r in results if r.difference is None]
    worse = [name for name, finding in findings.items() if finding == "worse"]
    words = WORDS[metric]
    if len(untreated) == 1:
        words += f" ({untreated[0].by_fold[metric].mean():.3f})"
    if not findings:
        yield "No treatment ran, so there is none to compare."
    elif worse and "unclear" not in findings.values():
        yield f"Doing nothing is best in {words}: {with_verb(worse, 'is', 'are')} clearly worse."
    else:
        yield (
            "There is no clear difference in favour of any treatment: no method beats the "
            f"untreated model's {words} by more than noise."
        )
        if worse:
            yield f"{with_verb(worse, 'is', 'are')} clearly worse."
    if metric in RANKING_METRICS:
        recalls = against_untreated(results, "recall", overlap)
        moved = [r for r in results if r.name in recalls and recalls[r.name].finding == "better"]
        if moved:
            most = best_first(moved, "recall")[0]
            after = most.metrics["recall"].mean
            yield (
                f"Recall does rise, from {after - recalls[most.name].mean:.2f} to as much as "
                f"{after:.2f}, but that is a moved threshold, not a better ranking."
            )


def _gain(best: Result, tied: Sequence[str], metric: str, only_threshold: bool) -> Iterator[str]:
    gap, values, where = best.difference, best.by_fold[metric], ""
    assert gap is not None
    if best.further_folds is not None:
        values = np.append(values, best.further_folds)
        where = f" over all its {len(values)} folds"
    level = values.mean()
    yield (
        f"{best.name} beats the untreated model in {WORDS[metric]}{where}: {level:.3f} "
        f"against {level - gap.mean:.3f}, a difference of {gap.mean:+.3f} (95% interval "
        f"{gap.low:+.3f} to {gap.high:+.3f})."
    )
    if tied:
        yield (
            f"So {'does' if len(tied) == 1 else 'do'} {listing(tied)}, and the data cannot tell "
            "which of these is best."
        )
    if only_threshold:
        yield "That is a moved threshold: there is no sign that it ranks the rows any better."
    elif metric not in LOWER_IS_BETTER:
        yield "It is a better ranking of the rows, which no threshold on the untreated model gives."


def _about_models(models: list[Result], best: Result, metric: str) -> Iterator[str]:
    findings = {r.model: r.difference.finding for r in models if r.difference}
    close = [model for model, finding in findings.items() if finding == "unclear"]
    worse = [model for model, finding in findings.items() if finding == "worse"]
    figure = f"{WORDS[metric]} ({best.by_fold[metric].mean():.3f})"
    if close:
        yield (
            f"Of the untreated models, {best.model} has the best {figure}, but "
            f"{with_verb(close, 'is', 'are')} within noise of it."
        )
        if worse:
            yield f"{with_verb(worse, 'is', 'are')} clearly behind."
    elif worse:
        yield f"Of the untreated models, {best.model} is clearly the best in {figure}."


def _use_untreated(
    results: list[Result], model: Result, treatment: Result | None, metric: str
) -> Iterator[str]:
    yield (
        f"Train the {model.model} model on the table as it is, and set its threshold for your goal."
    )
    if treatment is not None:
        yield f"It does at least as well as {treatment.name}, which only helps another model."
    if model.tuned:
        tuned = model.tuned
        yield (
            f"At the best MCC it has recall {tuned['recall'].mean:.2f} and precision "
            f"{tuned['precision'].mean:.2f}."
        )
    gaps = [r.difference for r in results if r.difference and r.difference.finding == "unclear"]
    hidden = max((gap.high for gap in gaps), default=0)
    if metric in RANKING_METRICS and hidden >= _NOTABLE_GAIN:
        yield f"A gain of up to {hidden:.2f} could hide in the noise; more rare rows would show it."


def _use_treatment(
    results: list[Result],
    best: Result,
    tied: Sequence[str],
    model: Result,
    metric: str,
    overlap: float,
) -> Iterator[str]:
    others = f", or whichever of {listing([best.name, *tied])} is simplest for you" if tied else ""
    yield f"Use {best.name}{others}."
    baseline = next(result for result in results if result.name == best._baseline)
    if best.model != baseline.model:
        yield (
            f"It uses another model ({best.model}, not {baseline.model}), so the gain may be the "
            "model's: name one model for all methods to find out."
        )
    if model.name != baseline.name:
        gap = differences({"": (best, model)}, metric, overlap)[""]
        if gap.finding == "unclear":
            yield f"The untreated {model.model} model is within noise of it."
    yield "Its scores are not probabilities until they are calibrated, as `fit` does."


def _flags_nearly_everything(winner: Result | None, advised: Result) -> Iterator[str]:
    if winner is not None and winner._alert_rate >= NEARLY_ALL:
        yield f"Beware: {winner.name} flags nearly every row ({percent(winner._alert_rate, 0)})."
    if advised.goal and (share := advised.goal.get("alert_rate")) and share.mean >= NEARLY_ALL:
        yield (
            f"Beware: to meet the goal, the rule flags nearly every row "
            f"({percent(share.mean, 0)}), so it saves almost no work. Ask for less, or collect "
            "more rare rows."
        )
