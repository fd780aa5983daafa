"""Which columns have drifted since the fit, and what about them could not be checked."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from steelyard._core.arrays import Floats
from steelyard._features.schema import Reading
from steelyard._model.check.baseline import (
    cycles_of,
    features_by_input,
    reads_the_calendar,
    reads_words,
)
from steelyard._model.check.histograms import (
    CYCLES,
    LARGE_INDEX,
    AnyHistogram,
    CategoryHistogram,
    CycleHistogram,
    Distance,
    Histogram,
    TextHistogram,
    score_distance,
)
from steelyard._model.model import Model

LEVEL = 0.01
PLACE_IN_TIME = "place in time"
_COARSE_SHARE = 0.3  # Of the rows in one bin of a model of format version 1.
_NO_BASELINE = "the model stores nothing to compare with"


@dataclass(frozen=True)
class Drift:
    """How far a distribution has moved since training.

    Attributes
    ----------
    psi : float
        The population stability index.
    p_value : float
        Of the hypothesis that nothing has changed.
    drifted : bool
        Whether `psi` is at least 0.2, and `p_value` below 0.01 over the number of tests.
    """

    psi: float
    p_value: float
    drifted: bool


@dataclass(frozen=True)
class ColumnDrift(Drift):
    """The `Drift` of one column, in the aspect that moved most.

    Attributes
    ----------
    name, kind : str
    missing_before, missing_now : float
        Shares of the rows.
    unseen_before, unseen_now : float
        Shares of the rows whose category or code the model does not know.
    aspect : str
        Such as "values", "time of day" or "common words".
    """

    name: str
    kind: str
    missing_before: float
    missing_now: float
    unseen_before: float
    unseen_now: float
    aspect: str = "values"


@dataclass(frozen=True)
class Unchecked:
    """Something that the model uses, but whose drift the check cannot see.

    Attributes
    ----------
    name : str
        The column.
    aspect : str
        Such as "day of the week".
    reason : str
    """

    name: str
    aspect: str
    reason: str


def count_columns(model: Model, reading: Reading, weights: Floats) -> tuple[Any, ...]:
    """Count newer rows in the bins of each of the model's histograms."""

    def counted(histogram: AnyHistogram) -> Floats:
        if isinstance(histogram, Histogram) and histogram.lead and reading.leads is not None:
            return weights * (reading.leads >= histogram.lead)
        return weights

    return tuple(
        h.count(reading.table.column(h.column), counted(h)) for h in model.checked_histograms
    )


def find_drift(
    model: Model, counts: Sequence[Any], score_bins: Floats, scale: float
) -> tuple[Drift, tuple[ColumnDrift, ...], tuple[Unchecked, ...]]:
    """Test the scores and each column for drift. `scale` turns weights into numbers of rows."""
    schema = model.schema
    made = schema.history.described(schema.fields) if schema.history else []
    owners = [*((j, "") for j in schema.features), *made]
    counted, found = defaultdict(list), defaultdict[int, list[Distance]](list)
    idle = []
    for histogram, now in zip(model.checked_histograms, counts, strict=True):
        j, feature = owners[histogram.column]
        if not (distances := list(histogram.compare(now, scale))):
            idle.append(histogram)
            continue
        counted[j].append((histogram, now))
        found[j] += [d._replace(aspect=f"history: {feature}") if feature else d for d in distances]
    references = model.score_counts, *model.recent_score_counts
    of_scores = [
        Distance("", *min(score_distance(own[c], score_bins[c] * scale) for own in references))
        for c in model.judged
    ]
    level = LEVEL / (len(of_scores) + sum(map(len, found.values())))
    columns = []
    for j, distances in found.items():
        drift, aspect = _worst(distances, level)
        name, kind = schema.name_of(j), schema.fields[j].kind
        about: dict[str, Any] = {"name": name, "kind": kind, "aspect": aspect}
        columns.append(ColumnDrift(**vars(drift), **about, **_shares(counted[j])))
    columns.sort(key=lambda drift: -drift.psi)
    unchecked = [*_unchecked_columns(model, idle), *_unchecked_history(model, idle)]
    scores = _worst(of_scores, level)[0]
    # Later dates alone move the scores of a model that reads the calendar, and they are expected.
    is_dated = any(each.aspect == PLACE_IN_TIME for each in unchecked)
    if is_dated and all(column.p_value >= level for column in columns):
        scores = replace(scores, drifted=False)
    return scores, tuple(columns), tuple(unchecked)


def _worst(distances: list[Distance], level: float) -> tuple[Drift, str]:
    """Return the largest significant drift, or failing that the column's first aspect."""
    clear = [each for each in distances if each.p_value < level]
    first = next((each for each in distances if each.aspect != "missing values"), distances[0])
    aspect, psi, p_value = max(clear, key=lambda each: each.psi, default=first)
    return Drift(psi, p_value, psi >= LARGE_INDEX and p_value < level), aspect


def _shares(counted: list[tuple[AnyHistogram, Any]]) -> dict[str, Any]:
    missing, unknown = None, [0.0, 0.0]
    for histogram, now in counted:
        if isinstance(histogram, Histogram | CategoryHistogram):
            shares = np.array([histogram.counts / histogram.counts.sum(), now / now.sum()])
            missing = missing or shares[:, -1].tolist()
            if isinstance(histogram, CategoryHistogram) or histogram.aspect == "common categories":
                unknown = shares[:, -2].tolist()
    names = "missing_before", "missing_now", "unseen_before", "unseen_now"
    return dict(zip(names, [*(missing or (0.0, 0.0)), *unknown], strict=True))


def _unchecked_columns(model: Model, idle: list[AnyHistogram]) -> Iterator[Unchecked]:
    schema, by_input = model.schema, defaultdict(list)
    for histogram in model.checked_histograms:
        by_input[histogram.column].append(histogram)
    if model.has_own_scores:
        absent = (j for j in schema.watched if j not in schema.features)
        yield from (Unchecked(schema.name_of(j), "values", "these rows lack them") for j in absent)
        return
    for j, features in features_by_input(model.encoder).items():
        if j >= len(schema.features):
            break
        field, own = schema.inputs[j], by_input[j]
        name = str(field.name)
        if not own:
            yield Unchecked(name, "values", _NO_BASELINE)
        elif reads_words(features) and not any(isinstance(h, TextHistogram) for h in own):
            yield Unchecked(name, "words", _NO_BASELINE)
        elif isinstance(first := own[0], Histogram) and first.aspect == "missing values":
            if reads_the_calendar(features):
                yield Unchecked(name, PLACE_IN_TIME, "newer rows are meant to be later")
            stored = {h.cycle: h for h in own if isinstance(h, CycleHistogram)}
            for cycle in (cycle for cycle in cycles_of(features) if cycle in CYCLES):
                if cycle not in stored:
                    yield Unchecked(name, CYCLES[cycle][0], _NO_BASELINE)
                elif stored[cycle] in idle:
                    yield Unchecked(name, CYCLES[cycle][0], "these rows span too short a time")
        elif isinstance(first, Histogram) and field.kind != "boolean" and _is_coarse(first):
            aspect = "less common " + ("categories" if field.kind == "text" else "values")
            yield Unchecked(name, aspect, _NO_BASELINE)


def _is_coarse(histogram: Histogram) -> bool:
    counts = histogram.counts[:-1]
    lumped = {"deciles": counts.max(), "common categories": counts[-1]}.get(histogram.aspect, 0)
    return bool(lumped > _COARSE_SHARE * counts.sum())


def _unchecked_history(model: Model, idle: list[AnyHistogram]) -> Iterator[Unchecked]:
    schema = model.schema
    if (history := schema.history) is None:
        return
    described, reasons = history.described(schema.fields), defaultdict(list)
    stored = {h.column - len(schema.features): h for h in model.checked_histograms}
    for place in history.activity(schema.fields):
        entity, feature = described[place]
        if place not in stored:
            reasons[entity, _NO_BASELINE].append(feature)
        elif stored[place] in idle:
            reasons[entity, "the history does not go back far enough"].append(feature)
    for (entity, reason), features in reasons.items():
        yield Unchecked(schema.name_of(entity), f"history ({', '.join(features)})", reason)
    others = ["rates"] * bool(history.classes) + ["amounts"] * bool(history.amounts)
    for entity in history.entities if others else ():
        aspect = f"recent {' and '.join(others)}"
        yield Unchecked(schema.name_of(entity), aspect, "they follow the labels and other columns")
