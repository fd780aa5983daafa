"""Turn a check's findings into a verdict. Advise keeping a model only if labels support it."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING

from steelyard._core.arrays import Indices
from steelyard._core.words import counted, listed, listing, percent
from steelyard._evaluation.stats.recalibration import CASES_TO_RECALIBRATE, MIN_CASES
from steelyard._model.check.comparison import ModelComparison
from steelyard._model.check.drift import PLACE_IN_TIME, ColumnDrift, Drift
from steelyard._model.check.histograms import LARGE_INDEX
from steelyard._model.check.performance import never_beat_chance
from steelyard._model.check.slice_findings import slice_problems
from steelyard._model.model import Model
from steelyard._model.summary import MEASURE_WORDS, in_words

if TYPE_CHECKING:
    from steelyard._model.check.judging import Check

RANKING_WORDS = {
    "held": "as good as at the fit",
    "unclear": "cannot tell",
    "worse": "worse than at the fit",
    "chance": "no better than chance",
    "unknown": "cannot tell",
}
_FEW_ROWS = 100
_FALL_IN_PRECISION = 0.5  # Of the fit's. It is judged apart only if nothing else can be.
_LIFT = 2
_AUDIT = (
    "To estimate the recall, label the rows that an audit of the whole table chooses, and check "
    "those: see `steelyard audit`, or the model's `audit`."
)
_REFIT = (
    "First see whether the file is at fault: a changed unit, code or export looks like drift. If "
    "the change is real, fit the model again with recent rows."
)


def with_verdict(
    found: Check, model: Model, class_sizes: Indices, refusals: Sequence[str], *, only_alerts: bool
) -> Check:
    # Only labels tell a file of alerts from a fault that flags every row.
    are_alerts = only_alerts and _richer_in_cases(found, model)
    if are_alerts and found.goal.measure == "alert_rate":
        found = replace(found, goal=replace(found.goal, status="unknown"))
    problems = (*refusals, *_problems(found, model), *(() if are_alerts else _changes(found)))
    found = replace(found, ok=not problems, problems=problems)
    verdict, advice = _verdict(found, model) if found.ok else _bad_verdict(found)
    if are_alerts and found.ok:
        verdict = "These rows are alerts alone, so they cannot tell whether the model still works."
        advice = f"Alerts alone look like drift, and show no miss. {_AUDIT}"
    elif only_alerts and not are_alerts:
        verdict = "Every row is flagged, and no labels show that these are only the alerts."
        advice = f"If these are all the rows, see whether the file is at fault. {_AUDIT}"
    if refusals:  # Any other finding may only follow from them.
        verdict = "Scoring would refuse these rows."
        advice = "Put the rows or their history right, and check again before you judge the model."
    notes = tuple(_notes(found, model, class_sizes))
    found = replace(found, verdict=verdict, advice=advice, notes=notes)
    if refusals or only_alerts or not _needs_recalibrating(found, model, class_sizes):
        return found
    return advising_recalibration(found, recalibration_call())


def _richer_in_cases(found: Check, model: Model) -> bool:
    """Whether the flagged rows clearly hold far more cases than rows at large did."""
    precision = found.goal.measures.get("precision")
    return precision is not None and bool(precision.low > _LIFT * model.prior[model.positive])


def recalibration_call(**given: object) -> str:
    """Return the call that recalibrates on a check's rows, with the arguments that it was given."""
    named = "".join(f", {name}={name}" for name, value in given.items() if value is not None)
    return f"model = model.recalibrate(X, y{named})"


def advising_recalibration(found: Check, command: str) -> Check:
    first = "First see whether the file is at fault, since a column has moved too. "
    advice = (
        f"{first * any(column.drifted for column in found.columns)}The ranking holds, so the model "
        "needs no new fit. Mend its probabilities and its rule from these rows:"
    )
    return replace(found, advice=f"{advice} {command}", command=command)


def _needs_recalibrating(found: Check, model: Model, class_sizes: Indices) -> bool:
    """Whether the ranking holds, the calibration does not, and these rows can mend it."""
    is_off = any(line.fault for line in found.recalibration)
    enough = class_sizes[model.judged].min() >= CASES_TO_RECALIBRATE
    is_outdone = found.against is not None and found.against.verdict == "worse"
    return bool(found.ranking.status == "held" and is_off and enough and not is_outdone)


def finding_of(drift: Drift, found: Check) -> str:
    if drift.drifted:
        return "drifted"
    if drift.psi >= LARGE_INDEX:
        return "within noise"
    name = drift.name if isinstance(drift, ColumnDrift) else None
    return "partly unchecked" if any(each.name == name for each in found.unchecked) else "stable"


def changes_in_words(against: ModelComparison, n_rows: int) -> str:
    text = f"The two models decide {against.changed:,} of {n_rows:,} rows differently"
    if not against.changed:
        return f"{text}."
    if against.newly_flagged is not None:
        text += (
            f": {against.newly_flagged:,} newly flagged, {against.no_longer_flagged:,} no longer"
        )
    if not against.newly_right + against.newly_wrong:
        return f"{text}."
    if against.cases_gained is None:
        right, wrong = against.newly_right, against.newly_wrong
        return f"{text}. Of those, the new one gets {right:,} right, and the old one {wrong:,}."
    gained, lost = counted(against.cases_gained, "case"), against.cases_lost
    return f"{text}. The new one finds {gained} that the old one missed, and loses {lost:,}."


def _bad_verdict(found: Check) -> tuple[str, str]:
    if found.ranking.status == "chance":
        return (
            "The model ranks these rows no better than chance.",
            "Do not act on its scores or decisions. See whether the labels and the columns mean "
            "what they did; if so, fit it again with recent rows, or with more telling columns.",
        )
    if found.goal.status == "missed":
        return "The goal is no longer met.", f"{_REFIT} Until then, do not rely on its goal."
    if found.ranking.status == "worse":
        return "The model ranks worse than it did.", _REFIT
    if any(line.fault for line in found.recalibration):
        return "The probabilities are off.", f"{_REFIT} Until then, do not rely on their size."
    if any(own.finding == "differs" for own in found.slices):
        return (
            "The model does not work alike in every subgroup or period.",
            "See what is different there, in the rows or in how they were labelled. If that is "
            "real and lasting, fit the model again with such rows, and a column that marks them.",
        )
    if _precision_collapsed(found):
        return "The alerts are right far less often than they were.", _REFIT
    if found.against and found.against.verdict == "worse" and len(found.problems) == 1:
        return "The old model is better on these rows.", "Do not replace it with this one."
    works = found.goal.status == "met" and found.ranking.status == "held"
    still = ", though the goal is still met" if works else ""
    return f"The data has changed since the fit{still}.", _REFIT


def _verdict(found: Check, model: Model) -> tuple[str, str]:
    more = "Check again when more outcomes are known."
    if found.ranking.status == "held":
        if not found.ranking.before:
            return (
                "No drift was found, and the model ranks these rows better than chance.",
                "Its fit had no held-out figures, so judge by these whether it is good enough.",
            )
        if found.goal.status == "met":
            advice = "Keep using the model, and check again as newer rows arrive."
            return "No drift was found, and the goal is still met.", advice
        if found.goal.status == "unclear":
            return "No drift was found; the goal falls short, but within noise.", more
        return "No drift was found; these rows cannot tell whether the goal is met.", more
    if never_beat_chance(model):
        return (
            "No drift was found, but the model was no better than chance at its fit.",
            "Do not act on it until labelled rows show otherwise.",
        )
    if found.labels_picked:
        return (
            "No drift was found, but rows that were picked by their scores cannot tell whether the "
            "model still works.",
            _AUDIT,
        )
    if found.labelled_rows:
        return "No drift was found, but these rows cannot tell whether the model still works.", more
    unchecked = "the goal" if found.goal.status == "unknown" else "the alerts"
    return (
        f"No drift was found; without labels, {unchecked} could not be checked.",
        "A model can fail while no column moves, so check again when the outcomes are known.",
    )


def _problems(found: Check, model: Model) -> Iterator[str]:
    if found.ranking.status in ("chance", "worse"):
        yield f"The ranking is {RANKING_WORDS[found.ranking.status]}: {_ranking(found)}."
    if found.goal.status == "missed":
        yield f"The goal, {found.goal.goal}, is missed: {_goal_figure(found)}."
    if _precision_collapsed(found):
        yield f"The precision has fallen: {_goal_figure(found, 'precision')}."
    for line in found.recalibration:
        if line.fault:
            yield f"The probabilities of {line.label!r} are off: {line.fault}."
    yield from slice_problems(found)
    for label, share in found.prevalence.items():
        if share["changed"]:
            yield (
                f"The prevalence of {label!r} has changed, from {share['expected']:.3g} to "
                f"{in_words(share['observed'])}."
            )
    if _new_class_is_a_problem(found, model):
        yield _new_classes(found, model)
    if found.against and found.against.verdict == "worse":
        yield _comparison(found.against)


def _changes(found: Check) -> Iterator[str]:
    if (alerts := found.alerts) and alerts["changed"]:
        yield (
            f"The alert rate has changed, from {alerts['expected']:.3g} to "
            f"{in_words(alerts['observed'])}."
        )
    if found.scores.drifted:
        yield f"The scores have drifted (PSI {found.scores.psi:.2f})."
    yield from (_drift(column) for column in found.columns if column.drifted)


def _drift(column: ColumnDrift) -> str:
    shares = {
        "are missing": (column.missing_before, column.missing_now),
        "have an unknown category": (column.unseen_before, column.unseen_now),
    }
    details = (
        f"; {percent(now, 0)} of its rows {words}, against {percent(before, 0)}"
        for words, (before, now) in shares.items()
        if abs(now - before) > 0.02
    )
    plain = column.aspect in ("values", "categories", "missing values")
    where = "" if plain else f" in its {column.aspect}"
    return f"Column {column.name!r} has drifted{where} (PSI {column.psi:.2f}){''.join(details)}."


def _precision_collapsed(found: Check) -> bool:
    now, then = (goal.measures.get("precision") for goal in (found.goal, found.goal_before))
    if not found.labels_picked or now is None or then is None:
        return False
    return now.high < _FALL_IN_PRECISION * then.low


def _goal_figure(found: Check, name: str | None = None) -> str:
    name = name or found.goal.measure
    then = found.goal_before.measures.get(name)
    past = f", and was {then.value:.3g} on held-out rows" if then else ""
    return f"{MEASURE_WORDS[name]} is {in_words(found.goal.measures[name])}{past}"


def _ranking(found: Check) -> str:
    before = found.ranking.before
    return "; ".join(
        f"{MEASURE_WORDS[name]} is {in_words(now)}"
        + (f", and was {before[name]:.3g}" if name in before else "")
        for name, now in found.ranking.measures.items()
    )


def _new_class_is_a_problem(found: Check, model: Model) -> bool:
    return model.positive is None and sum(found.new_classes.values()) >= MIN_CASES


def _new_classes(found: Check, model: Model) -> str:
    rows = counted(sum(found.new_classes.values()), "row")
    fate = "It cannot predict them, and they count towards drift only"
    if model.positive is not None:
        fate = f"They count as not {model.names[model.positive]!r}"
    return f"The model does not know the class of {rows}: {listed(found.new_classes)}. {fate}."


def _comparison(against: ModelComparison) -> str:
    if against.verdict == "unknown":
        return "Without enough labelled cases, these rows cannot tell which model is better."
    if against.verdict == "unclear":
        return "Neither model is clearly better on these rows."
    sides = (
        f"{way} in {listing([MEASURE_WORDS[name] for name in names])}"
        for way, names in (("better", against.better), ("worse", against.worse))
        if names
    )
    return f"Against the old model, this one is {', but '.join(sides)}."


def _notes(found: Check, model: Model, class_sizes: Indices) -> Iterator[str]:
    yield from _on_the_goal(found)
    if (missed := found.missed_cases) is not None:
        bounds = f"95% interval {missed.low:,.0f} to {missed.high:,.0f}"
        finding = f"the model missed about {counted(round(missed.value), 'case')} ({bounds})"
        if not missed.value:
            finding = f"it found no missed case, but there may be up to {missed.high:,.0f}"
        recall = in_words(found.goal.measures["recall"])
        yield f"These rows are an audit: {finding}. The recall is {recall}."
    yield from _on_the_ranking(found, model, class_sizes)
    dates = [each.name for each in found.unchecked if each.aspect == PLACE_IN_TIME]
    if (
        dates
        and found.scores.psi >= LARGE_INDEX
        and not any(column.drifted for column in found.columns)
    ):
        yield (
            f"The scores may have moved with {listed(dates)}, since the model takes all later rows "
            "for its last days. If that column orders the rows, fit with it as the time column."
        )
    if found.new_classes and not _new_class_is_a_problem(found, model):
        yield _new_classes(found, model)
    if found.against:
        if found.against.verdict != "worse":
            yield _comparison(found.against)
        yield changes_in_words(found.against, found.rows)
    set_apart = sum(found.new_classes.values()) if model.positive is None else 0
    if (
        not found.labels_picked
        and 0 < found.labelled_rows < found.rows - set_apart - found.young_rows
    ):
        yield f"Only {found.labelled_rows:,} of {found.rows:,} rows have a label."
    if found.rows < _FEW_ROWS:
        yield f"With {counted(found.rows, 'row')}, only the largest drift can show."
    names = defaultdict(list)
    for each in found.unchecked:
        names[each.aspect, each.reason].append(each.name)
    for (aspect, reason), own in names.items():
        yield f"The {aspect} of {listed(own)} went unchecked, since {reason}."


def _on_the_goal(found: Check) -> Iterator[str]:
    goal, status = f"The goal, {found.goal.goal},", found.goal.status
    if status == "met" and (found.ranking.status == "held" or found.labels_picked):
        yield f"{goal} is still met: {_goal_figure(found)}."
    elif status == "met":
        yield f"{goal} does not show that the model works, though {_goal_figure(found)}."
    elif status == "unclear":
        yield f"{goal} falls short but within noise: {_goal_figure(found)}."
    elif status == "unknown" and found.ranking.status != "unknown":
        yield "These rows cannot tell whether the goal is met."


def _on_the_ranking(found: Check, model: Model, class_sizes: Indices) -> Iterator[str]:
    status = found.ranking.status
    if found.labels_picked:
        yield (
            f"The {found.labelled_rows:,} labelled rows of {found.rows:,} were picked by their "
            "scores, so they cannot tell the recall, the ranking, the calibration or the "
            "prevalence."
        )
        if "precision" in found.goal.measures and found.goal.measure != "precision":
            yield f"The alerts have labels: {_goal_figure(found, 'precision')}."
    elif status == "held":
        finding = "holds" if found.ranking.before else "is better than chance"
        yield f"The ranking {finding}: {_ranking(found)}."
    elif status == "unclear":
        yield f"These rows cannot tell whether the ranking holds: {_ranking(found)}."
    elif status == "unknown":
        what = ["the ranking", "the calibration"]
        if found.goal.status == "unknown":
            what.append("the goal")
        rows = "Without labels, these rows"
        if found.labelled_rows and model.positive is not None:
            cases = counted(int(class_sizes[model.positive]), "row")
            rows = f"{cases} of {model.names[model.positive]!r} among {found.labelled_rows:,}"
        elif found.labelled_rows:
            rows = counted(found.labelled_rows, "labelled row")
        text = f"{rows} cannot tell whether {listing(what)} hold."
        need = f"It takes {MIN_CASES} rows of a class, and {MIN_CASES} of the others."
        yield f"{text} {need}" if found.labelled_rows else text
    judged = {line.label for line in found.recalibration}
    if judged and (rest := [name for name in found.prevalence if name not in judged]):
        yield f"Too few rows of {listed(rest)} have a label to judge their ranking and calibration."
