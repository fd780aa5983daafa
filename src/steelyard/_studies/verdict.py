"""Says in plain words what the differences show, and what to do next."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from steelyard._studies.measuring import RANKING_METRICS, RULE_METRICS
from steelyard._studies.results import LOWER_IS_BETTER, Result, against_none, differences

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
_WIDE = 0.05  # A gain of this size that the data cannot rule out is worth a warning.


@dataclass(frozen=True)
class Verdict:
    winner: str | None
    tied: tuple[str, ...]
    finding: str
    advice: str


def listing(names: Sequence[str]) -> str:
    return names[0] if len(names) == 1 else f"{', '.join(names[:-1])} and {names[-1]}"


def _verb(names: Sequence[str], singular: str, plural: str) -> str:
    return f"{listing(names)} {singular if len(names) == 1 else plural}"


def judge(results: list[Result], metric: str, overlap: float) -> Verdict:
    none, *others = results
    sign = -1 if metric in LOWER_IS_BETTER else 1
    better = [r for r in others if r.difference and r.difference.finding == "better"]
    better.sort(key=lambda result: -sign * result.by_fold[metric].mean())
    if not better:
        finding = " ".join(_no_gain(none, others, metric, overlap))
        return Verdict(None, (), finding, " ".join(_keep_untreated(results, metric)))
    best, *rest = better
    gaps = differences(
        {r.name: r.by_fold[metric] for r in rest}, best.by_fold[metric], metric, overlap
    )
    tied = tuple(name for name, gap in gaps.items() if gap.finding == "unclear")
    only_threshold = metric in RULE_METRICS and not _ranks_better(results, best, overlap)
    finding = " ".join(_gain(none, best, tied, metric, only_threshold))
    advice = _keep_untreated(results, metric) if only_threshold else _use(none, best, tied)
    return Verdict(best.name, tied, finding, " ".join(advice))


def _ranks_better(results: list[Result], result: Result, overlap: float) -> bool:
    gaps = (against_none(results, metric, overlap)[result.name] for metric in RANKING_METRICS)
    return any(gap.finding == "better" for gap in gaps)


def _no_gain(none: Result, others: list[Result], metric: str, overlap: float) -> Iterator[str]:
    words, level = WORDS[metric], f"{none.by_fold[metric].mean():.3f}"
    findings = {r.name: r.difference.finding for r in others if r.difference}
    worse = [name for name, finding in findings.items() if finding == "worse"]
    if not others:
        yield f"Only the untreated model ran, with {words} {level}, so there is nothing to compare."
    elif worse and "unclear" not in findings.values():
        yield (
            f"Doing nothing is best in {words} ({level}): {_verb(worse, 'is', 'are')} clearly "
            "worse."
        )
    else:
        yield (
            "There is no clear difference in favour of any treatment: no method beats the "
            f"untreated model's {words} ({level}) by more than noise."
        )
        if worse:
            yield f"{_verb(worse, 'is', 'are')} clearly worse."
    if metric in RANKING_METRICS and others:
        recalls = against_none([none, *others], "recall", overlap)
        moved = [r for r in others if recalls[r.name].finding == "better"]
        if moved:
            most = max(result.metrics["recall"].mean for result in moved)
            yield (
                f"Recall does rise, from {none.metrics['recall'].mean:.2f} to as much as "
                f"{most:.2f}, but that is a moved threshold, not a better ranking."
            )


def _gain(
    none: Result, best: Result, tied: Sequence[str], metric: str, only_threshold: bool
) -> Iterator[str]:
    gap = best.difference
    assert gap is not None
    yield (
        f"{best.name} beats the untreated model in {WORDS[metric]}: "
        f"{best.by_fold[metric].mean():.3f} against {none.by_fold[metric].mean():.3f}, a "
        f"difference of {gap.mean:+.3f} (95% interval {gap.low:+.3f} to {gap.high:+.3f})."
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


def _keep_untreated(results: list[Result], metric: str) -> Iterator[str]:
    none = results[0]
    if all(result.metrics["roc_auc"].low <= 0.5 for result in results):
        yield (
            "No model here is clearly better than chance, and rebalancing cannot add signal. "
            "Look for better features or more rare rows."
        )
        return
    yield (
        f"Train the {none.model} model on the table as it is, and set its threshold for your goal "
        "with `steelyard fit` or ThresholdClassifier."
    )
    if none.tuned:
        own, tuned = none.metrics, none.tuned
        yield (
            f"At the threshold with the best MCC it has recall {tuned['recall'].mean:.2f}, "
            f"precision {tuned['precision'].mean:.2f} and MCC {tuned['mcc'].mean:.2f}; at its own, "
            f"{own['recall'].mean:.2f}, {own['precision'].mean:.2f} and {own['mcc'].mean:.2f}."
        )
    open_gains = [
        r.difference.high for r in results if r.difference and r.difference.finding == "unclear"
    ]
    if metric in RANKING_METRICS and max(open_gains, default=0) >= _WIDE:
        yield (
            f"A gain of up to {max(open_gains):.2f} could hide in the noise; more rare rows would "
            "show it."
        )


def _use(none: Result, best: Result, tied: Sequence[str]) -> Iterator[str]:
    yield f"Use {best.name}" + (
        f", or whichever of {listing([best.name, *tied])} is simplest for you." if tied else "."
    )
    if best.model != none.model:
        yield (
            f"It uses another model ({best.model}, not {none.model}), so the gain may be the "
            "model's: name one model for all methods to find out."
        )
    yield (
        "Its scores are not probabilities: calibrate them, and choose the threshold, on rows that "
        "were not resampled."
    )
