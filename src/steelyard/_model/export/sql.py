"""A scorecard or an equation, and its decision rule, as one SELECT.

Each stage is a subquery that puts its columns before those that it passes on. A name then means
the stage's own column, even if the table has one of the same name; PostgreSQL refuses such a table.
"""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import assert_never

from steelyard._evaluation.decisions.costs import Costs
from steelyard._evaluation.decisions.rules import (
    CostMatrixRule,
    OffsetRule,
    PerRowCostRule,
    PriorRule,
    ThresholdRule,
    TieSplittingRule,
    TopKRule,
)
from steelyard._evaluation.decisions.tie_breaking import ENOUGH_ALERTS, SMALL_CALL_ROWS
from steelyard._model.export.dialects import Dialect
from steelyard._model.export.inputs import costs_of, cut_above
from steelyard._model.export.sql_terms import (
    as_number,
    curve_log_odds,
    curve_value,
    no_number_tests,
    standardised,
    term_log_odds,
)
from steelyard._model.export.sql_text import added, case, fails, identifier, literal, table_name
from steelyard._model.formula import Formula
from steelyard._model.model import Model

# It limits nothing, but stops a database from working out a subquery's column anew at each mention.
_ONCE = f"\nLIMIT {2**62 - 1} OFFSET 0"


@dataclass(frozen=True)
class Select:
    text: str
    outputs: tuple[str, ...]  # The probability and the decision; then, of many, each class's.
    added: tuple[str, ...]  # Every column that it adds to the table's.


class _Stages:
    def __init__(self, table: str, taken: Iterable[str], *, once: bool) -> None:
        self.text, self._source = "", table_name(table)
        self._taken, self._end = {name.lower() for name in taken}, _ONCE if once else ""
        self.names: dict[str, str] = {}  # What each wanted name became.

    def add(self, columns: dict[str, str]) -> list[str]:
        """Wrap the query in a stage that adds `columns`, and return their qualified names."""
        for wanted in columns:
            name, copy = wanted, 1
            while name.lower() in self._taken:  # To SQL, case makes no other name.
                copy += 1
                name = f"{wanted}_{copy}"
            self._taken.add(name.lower())
            self.names[wanted] = name
        quoted = [identifier(self.names[wanted]) for wanted in columns]
        own = "".join(f"  {e} AS {n},\n" for e, n in zip(columns.values(), quoted, strict=True))
        self.text = f"SELECT\n{own}  t.*\nFROM {self._source} AS t"
        self._source = f"(\n{self.text}{self._end}\n)"
        return [f"t.{name}" for name in quoted]


def select(model: Model, card: Formula, table: str, dialect: Dialect) -> Select:
    many, rule = len(model.classes) > 2, model.rule
    taken = [*map(model.schema.name_of, range(len(model.schema.fields))), model.origin.target or ""]
    stages = _Stages(table, taken, once=many or card.kind == "equation")
    first = _log_odds(model, card, stages, dialect)
    if counts_rows := isinstance(rule, TieSplittingRule | TopKRule):
        first["row_number"] = "row_number() OVER ()"
    references = stages.add(first)
    log_odds, order = dict(zip(card.classes, references, strict=False)), references[-1]
    scores = _softmax(
        [log_odds.get(name, "0") for name in model.names], any(term.curve for term in card.terms)
    )
    each_class = [f"probability_{name}" for name in model.names] if many else []
    if many:
        scores = stages.add(dict(zip(each_class, scores, strict=True)))
    choices = [(f"{references[0]} IS NULL", None), *_choices(model, scores, order, stages, dialect)]

    def chosen(results: Sequence[str]) -> str:
        branches = [(when, "NULL" if code is None else results[code]) for when, code in choices]
        return case(branches[:-1], branches[-1][1])

    probability = chosen(scores) if model.positive is None else scores[model.positive]
    decision = chosen([literal(label) for label in model.labels.tolist()])
    stages.add({"probability": probability, "decision": decision})
    outputs = tuple(stages.names[name] for name in ("probability", "decision", *each_class))
    what = "An equation" if card.kind == "equation" else "A scorecard"
    text = stages.text.replace("SELECT", f"SELECT /* {what}, for {dialect.title}. */", 1)
    text += f"\nORDER BY {order}\n" if counts_rows else "\n"
    return Select(text, outputs, tuple(stages.names.values()))


def _log_odds(model: Model, card: Formula, stages: _Stages, dialect: Dialect) -> dict[str, str]:
    terms = [term_log_odds(term, model.schema, dialect) for term in card.terms]
    if curved := [(term, term.curve) for term in card.terms if term.curve]:
        encoded = (standardised(term, curve, model.schema, dialect) for term, curve in curved)
        names = stages.add({f"z_{number}": z for number, z in enumerate(encoded, 1)})
        values = (curve_value(curve, z) for (_, curve), z in zip(curved, names, strict=True))
        names = stages.add({f"x_{number}": x for number, x in enumerate(values, 1)})
        terms += [curve_log_odds(curve, x) for (_, curve), x in zip(curved, names, strict=True)]
    sums = {
        "log_odds" if len(card.classes) == 1 else f"log_odds_{name}": added(
            [literal(card.intercepts[at]), *(term[at] for term in terms)], "\n  + "
        )
        for at, name in enumerate(card.classes)
    }
    # PostgreSQL adds literals as NUMERIC.
    return {name: f"CAST({total} AS DOUBLE PRECISION)" for name, total in sums.items()}


def _softmax(logits: list[str], unbounded: bool) -> list[str]:
    """Write softmax in a form in which an overflow gives 0."""

    def exp(gap: str) -> str:
        if unbounded:  # PostgreSQL refuses an exponent that is out of range, either way.
            gap = f"CASE WHEN {gap} > 300 THEN 300e0 WHEN {gap} < -300 THEN -300e0 ELSE {gap} END"
        return f"exp({gap})"

    odds = (
        ["1" if other == own else exp(f"{other} - {own}") for other in logits] for own in logits
    )
    return [f"(1 / ({added(terms)}))" for terms in odds]


def _choices(
    model: Model, scores: list[str], order: str, stages: _Stages, dialect: Dialect
) -> list[tuple[str, int | None]]:
    """Write the rule as (condition, class code) pairs. The first that holds wins."""
    rule = model.rule
    match rule:
        case PriorRule():
            shares = {code: prior for code, prior in enumerate(rule.prior.tolist()) if prior > 0}
            return _largest({c: f"{scores[c]} / {literal(prior)}" for c, prior in shares.items()})
        case CostMatrixRule():
            expected = {
                f"expected_cost_{name}": added(
                    [f"{p} * {literal(cost)}" for p, cost in zip(scores, costs, strict=True)]
                )
                for name, costs in zip(model.names, rule.matrix.T.tolist(), strict=True)
            }
            return _largest({code: f"-{cost}" for code, cost in enumerate(stages.add(expected))})
        case OffsetRule():
            if rule.of_probabilities:
                scores = [f"ln(CASE WHEN {p} > 1e-15 THEN {p} ELSE 1e-15 END)" for p in scores]
            pairs = enumerate(zip(scores, rule.offsets.tolist(), strict=True))
            return _largest({code: f"{p} + {literal(offset)}" for code, (p, offset) in pairs})
    own, unfit = scores[rule.positive], list[str]()
    match rule:
        case ThresholdRule():
            flagged = f"{own} > {literal(cut_above(rule.threshold))}"
        case TieSplittingRule():
            flagged = _splitting_ties(rule, own, order, stages, dialect)
        case TopKRule():
            room = f"{literal(rule.share)} * count(*) OVER () + 1e-9"
            flagged = f"row_number() OVER (ORDER BY {own} DESC, {order}) <= {room}"
        case PerRowCostRule():
            assert isinstance(model.goal, Costs)
            flagged, unfit = _worth_an_alert(model.goal, own, dialect)
        case _:
            assert_never(rule)
    others = {code: score for code, score in enumerate(scores) if code != rule.positive}
    return [*((when, None) for when in unfit), (flagged, rule.positive), *_largest(others)]


def _largest(merits: dict[int, str]) -> list[tuple[str, int | None]]:
    """Write conditions that pick the class with the highest merit; ties go to the first."""
    values = list(merits.values())
    return [
        (" AND ".join(f"{own} >= {later}" for later in values[at + 1 :]), code)
        for at, (code, own) in enumerate(merits.items())
    ]


def _splitting_ties(
    rule: TieSplittingRule, own: str, order: str, stages: _Stages, dialect: Dialect
) -> str:
    """Flag every nth tied row. A small query rounds by lot, since it knows of no earlier one."""
    floor, threshold = (literal(cut_above(cut)) for cut in (rule.floor, rule.threshold))
    tied = f"{own} > {floor} AND {own} <= {threshold}"
    ties = f"count(CASE WHEN {tied} THEN 1 END) OVER (ORDER BY {order})"
    share = literal(rule.tie_share)
    alerts = (
        f"sum(CASE WHEN {own} > {threshold} THEN 1 WHEN {tied} THEN {share} ELSE 0 END) OVER ()"
    )
    is_small = f"count(*) OVER () < {SMALL_CALL_ROWS} AND {alerts} < {ENOUGH_ALERTS}"
    drawn = f"CASE WHEN {is_small} THEN first_value({dialect.uniform}) OVER () ELSE 0 END"
    [lot] = stages.add({"tie_lot": drawn})
    now, before = (f"floor({n} * {share} + 1e-9 + {lot})" for n in (ties, f"({ties} - 1)"))
    return f"{own} > {threshold} OR ({tied} AND {now} > {before})"


def _worth_an_alert(goal: Costs, own: str, dialect: Dialect) -> tuple[str, list[str]]:
    """Return the condition for an alert, and those under which a row's cost is invalid."""
    alert, miss = (as_number(c) if isinstance(c, str) else literal(c) for c in costs_of(goal))
    expected = f"(1 - {own}) * {alert}" + ("" if goal.review is None else f" + {own} * {alert}")
    unfit = []
    for name in goal._columns:
        is_valid = f"{as_number(name)} >= 0 AND {as_number(name)} < {dialect.infinity}"
        unfit += [*no_number_tests(name, dialect), fails(is_valid)]
    return f"{own} * {miss} > {expected}", unfit
