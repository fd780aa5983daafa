"""Says what the history that a user gave lacks for the rows that are to be scored."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from steelyard._core.arrays import Floats
from steelyard._evaluation.validation.row_values import NEW_CLASS, start_of
from steelyard._features.contract import CellSource, first_of
from steelyard._features.durations import in_words
from steelyard._features.events import UNLABELLED, Events, held_entities
from steelyard._features.history import History
from steelyard._features.schema import Schema
from steelyard.exceptions import Notice, Remedy

# A history with fewer entities may be just that of the rows' own, which can be short or old.
MANY_ENTITIES = 20
_EXPECTED_KNOWN = 10  # Chance alone gives none of so many once in 20,000 times.
# In reaches. A later period is scored without its own labels, and often spans a window or two.
_STALE_LABELS = 3


def history_notices(schema: Schema, own: Events, past: Events | None) -> list[Notice]:
    """Refuse a history that is absent, stale, or lacks labels or entities. Warn if it is short."""
    spec = schema.history
    assert spec is not None
    if past is None:
        return [_lacking(spec, "no_history", "was given none")]
    found = [notice.within("In the history") for notice in past.refusals]
    if fault := _fault(schema, spec, own, past):
        found.append(fault)
    found += unknown_entities(schema, spec, own, past)
    if spec.classes and (n_new := np.count_nonzero(past.codes == NEW_CLASS)):
        text = (
            f"In {n_new:,} of the history's {len(past):,} rows the label is no class of the "
            "model, so it counts as one of the rest."
        )
        found.append(Notice("new_class", text, remedy=Remedy("If it is misspelled, correct it.")))
    return found


def _fault(schema: Schema, spec: History, own: Events, past: Events) -> Notice | None:
    first, last = own.start, own.time.max()
    in_reach = (past.time >= first - spec.reach) & (past.time <= last)
    if not in_reach.any() and _is_general(past):
        return _lacking(spec, "no_history", "was given one that has no row from that time")
    # The labels of the latest rows cannot be known yet.
    due, labelled = in_reach & (past.time < last - spec.label_delay), past.codes != UNLABELLED
    if spec.classes and due.any() and not labelled[due].any():
        if not labelled.any():
            return _lacking(spec, "unlabelled_history", "was given one without labels")
        if _is_general(past.take(due)):
            return _lacking(spec, "unlabelled_history", "was given one without labels of that time")
    if (stale := stale_row(spec, own, past.time, past.time[labelled])) and _is_general(past):
        fix = "Bring the history and its labels up to that time, or score a shorter period."
        source = CellSource.of(schema.fields[spec.time].name, spec.time)
        return replace(source.refusal(stale.code, "", fix, stale.row), text=stale.text)
    if fault := poor_coverage(spec, first, past.time[past.time <= first]):
        return _lacking(spec, "poor_history", f"was given one that {fault}", refusing=False)
    return None


def stale_row(spec: History, own: Events, events: Floats, labels: Floats) -> Notice | None:
    """Refuse the first row that is far later than a history's `events`, or than its `labels`.

    Both are times. Earlier rows of `own` count too, and any labels that they have.
    """
    ages = [("no_history", "it ends", _age_of_latest(own.time, events, own.time), 1)]
    if spec.classes:
        age = _age_of_latest(own.time, labels, own.time[own.codes != UNLABELLED])
        ages.append(("unlabelled_history", "its last label is", age, _STALE_LABELS))
    for code, fault, age, reaches in ages:
        if (row := first_of(age > reaches * spec.reach)) is not None:
            span = in_words(float(age[row]), dated=spec.dated)
            text = f"{history_needed(spec)}, and {fault} {span} before row {row} (from 0)."
            return Notice(code, text, row=row, refusing=True)
    return None


def _age_of_latest(times: Floats, given: Floats, own: Floats) -> Floats:
    """Return how long before each time the latest event was, or NaN if there was none.

    An event of the rows' `own` is no past for itself, but one that was `given` shows its time.
    """
    latest = [
        np.append(np.nan, events)[np.searchsorted(events, times, side)]  # type: ignore[call-overload]
        for events, side in ((np.sort(given), "right"), (np.sort(own), "left"))
    ]
    return times - np.where(np.isnan(latest[0]), np.nan, np.fmax(*latest))


def _is_general(events: Events) -> bool:
    return all(len(held_entities(codes)) >= MANY_ENTITIES for codes in events.entities)


def poor_coverage(spec: History, first: float, earlier: Floats) -> str | None:
    """Say how the `earlier` times fall short as the history of rows from the time `first`."""
    if not len(earlier) or first - start_of(earlier) < spec.lead / 2:
        return "does not go back as far as in training"
    return "ends long before these rows" if first - earlier.max() > spec.reach / 4 else None


def history_needed(spec: History) -> str:
    span = in_words(spec.reach, dated=spec.dated)
    return f"The model needs each entity's history over the {span} before these rows"


def _lacking(spec: History, code: str, fault: str, *, refusing: bool = True) -> Notice:
    text = f"{history_needed(spec)}, and {fault}."
    rows = "the rows of that time, with their labels, as" if spec.classes else "those rows as"
    python, command_line = f"Pass {rows} history.", f"Give {rows} --history FILE."
    server = f'Send {rows} "history", or start the server with `serve --store`.'
    if refusing:
        server += ' If there is no past yet, send "history": [].'
        python += " If there is no past yet, pass history=[]."
        command_line += " If there is no past yet, give --no-history."
    return Notice(code, text, remedy=Remedy(python, command_line, server), refusing=refusing)


def unknown_entities(schema: Schema, spec: History, own: Events, past: Events) -> Iterator[Notice]:
    """Refuse a column none of whose many values is in the history, though its values recur."""
    for e, j in enumerate(spec.entities):
        if len(now := held_entities(own.entities[e])) < MANY_ENTITIES:
            continue
        codes = past.entities[e]
        if not set(own.levels[e][now]).isdisjoint(past.levels[e][held_entities(codes)]):
            continue
        is_late = past.time > np.median(past.time)
        late = held_entities(codes[is_late])
        recurring = np.isin(late, codes[~is_late]).mean() if len(late) else 1.0
        if len(now) * recurring >= _EXPECTED_KNOWN:
            yield CellSource.of(schema.fields[j].name, j).refusal(
                "unknown_entities",
                f"has {len(now):,} values, and none of them is in the history.",
                "Write them as the history does.",
            )
