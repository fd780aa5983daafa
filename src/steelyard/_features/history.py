"""History features: what was known of each of a row's entities before the row's own time."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import combinations
from typing import NamedTuple

import numpy as np

from steelyard._core.arrays import Floats, Indices
from steelyard._core.tables import Column
from steelyard._evaluation.validation.row_values import in_seconds, require_times
from steelyard._features.contract import rounded
from steelyard._features.durations import in_words, windows_for
from steelyard._features.events import UNLABELLED, Events
from steelyard._features.fields import Field

MAX_ENTITIES, MAX_WINDOWS = 20, 20
_MAX_PAIRED = 4
_LAST_LABELS = 3
_LARGEST_AMOUNT = 1e15  # So that means and ratios stay within float32.


class Measure(NamedTuple):
    """What one history feature measures."""

    entity: int
    words: str
    activity_window: float | None = None  # None if it uses labels or amounts.
    is_gap: bool = False  # Whether it is the time since some event.


@dataclass(frozen=True)
class History:
    """The definition of a model's history features: its entities, amounts and windows.

    Columns are positions among a schema's fields. Durations are in the unit of `Events.time`.
    """

    time: int
    dated: bool
    entities: tuple[int, ...]
    amounts: tuple[int, ...]
    windows: tuple[tuple[float, ...], ...]  # For each entity, shortest first.
    label_delay: float
    classes: tuple[int, ...]  # Those whose recent rates are features; none without labels.
    class_names: tuple[str, ...]
    lead: float = 0.0  # How far back the history of a middling training row went.
    unlabelled_share: float = 0.0  # Of training's events that were old enough to have a label.

    @property
    def columns(self) -> list[int]:
        return [self.time, *self.entities, *self.amounts]

    @property
    def reach(self) -> float:
        """The age beyond which an event has no effect on a row."""
        return max(windows[-1] for windows in self.windows) + self.label_delay

    @property
    def pairs(self) -> list[tuple[int, int]]:
        return list(combinations(range(min(len(self.entities), _MAX_PAIRED)), 2))

    def names(self, fields: Sequence[Field]) -> list[str]:
        return [
            f"{fields[entity].name or entity}: {what}" for entity, what in self.described(fields)
        ]

    def measures(self, fields: Sequence[Field]) -> list[Measure]:
        """Describe the features, in the order of the columns that `features` returns."""
        amounts, found = [fields[j].name or f"column {j}" for j in self.amounts], []
        for entity, windows in zip(self.entities, self.windows, strict=True):
            measure = partial(Measure, entity)
            spans = [in_words(window, dated=self.dated) for window in windows]
            for which in ("first", "last"):
                found.append(measure(f"time since the {which} event", windows[-1], is_gap=True))
            for window, span in zip(windows, spans, strict=True):
                found.append(measure(f"events in {span}", window))
                for amount in amounts:
                    found.append(measure(f"mean {amount} in {span}"))
                    found.append(measure(f"{amount} over its mean in {span}"))
            for label in self.class_names:
                found += [measure(f"rate of {label} in {span}") for span in spans]
                found.append(measure(f"rate of {label} in the last {_LAST_LABELS} labels"))
                found.append(measure(f"time since the last {label}", is_gap=True))
        for first, second in self.pairs:
            words = f"new to this {fields[self.entities[second]].name or self.entities[second]}"
            found.append(Measure(self.entities[first], words, self.windows[first][-1]))
        return found

    def described(self, fields: Sequence[Field]) -> list[tuple[int, str]]:
        """Return for each feature the field of its entity, and what it measures in words."""
        return [(measure.entity, measure.words) for measure in self.measures(fields)]

    def activity(self, fields: Sequence[Field]) -> dict[int, float]:
        """Return the features that use no label or amount, each with how far back it looks."""
        measures = enumerate(self.measures(fields))
        return {place: m.activity_window for place, m in measures if m.activity_window is not None}

    def events(self, columns: Mapping[int, Column], codes: Indices | None) -> Events:
        time = columns[self.time]
        require_times(time)
        entities = [columns[j] for j in self.entities]
        amounts = np.empty((len(time.values), len(self.amounts)))
        for place, j in enumerate(self.amounts):
            amounts[:, place] = in_seconds(columns[j]).clip(-_LARGEST_AMOUNT, _LARGEST_AMOUNT)
        return Events(
            in_seconds(time),
            tuple(np.where(entity.missing, np.int32(-1), entity.values) for entity in entities),
            tuple(np.asarray(entity.levels) for entity in entities),
            amounts,
            np.full(len(amounts), UNLABELLED) if codes is None else codes,
        )

    def warm_up(self) -> None:
        """Load the compiled code, so that no later call waits for it."""
        n_entities, amounts = len(self.entities), np.zeros((2, len(self.amounts)))
        entities, levels = (np.zeros(2, np.int32),) * n_entities, (np.array([""]),) * n_entities
        events = Events(np.arange(2.0), entities, levels, amounts, np.full(2, UNLABELLED))
        self.features(events, None)

    def features(self, own: Events, past: Events | None) -> Floats:
        """Compute the features of each of `own`, from the strictly earlier events of both."""
        from steelyard._features.kernels import history_loops as loops

        known = own
        if past is not None:
            near = (past.time >= own.time.min() - self.reach) & (past.time <= own.time.max())
            if near.any():
                past = past if near.all() else past.take(near)
                # A lone row may be in both, since no event of its own time counts for it.
                known = Events.stack([own, past]) if len(own) == 1 else own.joined_with(past)
        n_amounts, classes = len(self.amounts), np.array(self.classes, np.intp)
        widths = [
            2 + len(windows) * (1 + 2 * n_amounts) + len(classes) * (len(windows) + 2)
            for windows in self.windows
        ]
        out = np.empty((len(own), sum(widths) + len(self.pairs)), np.float32)
        in_order = np.argsort(own.time, kind="stable")
        known_in_order = in_order if known is own else np.argsort(known.time, kind="stable")
        for e, windows in enumerate(self.windows):
            size = len(known.levels[e])
            order, starts = loops.by_entity(own.entities[e], in_order, size)
            queries = events = loops.Side(order, starts, own.time, own.amounts)
            if known is not own:
                order, starts = loops.by_entity(known.entities[e], known_in_order, size)
                events = loops.Side(order, starts, known.time, known.amounts)
            first = sum(widths[:e])
            out[own.entities[e] < 0, first : first + widths[e]] = np.nan
            loops.summarise(
                queries,
                events,
                known.codes.astype(np.intp, copy=False),
                np.array(windows, np.float64),
                float(self.label_delay),
                classes,
                _LAST_LABELS,
                out,
                first,
            )
            for place, (one, other) in enumerate(self.pairs, sum(widths)):
                if one == e:
                    out[:, place] = loops.new_pairings(
                        queries,
                        events,
                        own.entities[other],
                        known.entities[other],
                        len(known.levels[other]),
                        float(windows[-1]),
                    )
        return out


def unlabelled_share(spec: History, own: Events, past: Events | None) -> float:
    """Return the share of the training rows' history that lacked a label although it was due."""
    if past is None or not (past.codes == UNLABELLED).any():
        return 0.0
    known = own.joined_with(past)
    due = (known.time >= own.start - spec.reach) & (known.time < own.time.max() - spec.label_delay)
    return rounded(float(np.mean(known.codes[due] == UNLABELLED))) if due.any() else 0.0


def choose_windows(events: Events, lead: float, *, dated: bool) -> tuple[tuple[float, ...], ...]:
    """Choose each entity's look-back windows, from the usual gap between events up to `lead`.

    A longer window would still be filling up in most training rows, and so only tell the date.
    """
    span, found = lead or float(np.ptp(events.time)), []
    for codes, levels in zip(events.entities, events.levels, strict=True):
        # Every nth entity shows the usual gap as well as all do.
        step = min(max(1, len(events) // 200_000), max(1, len(levels) // 20))
        some = np.flatnonzero((codes >= 0) & (codes % step == 0))
        some = some[np.lexsort((events.time[some], codes[some]))]
        gaps = np.diff(events.time[some])[np.diff(codes[some]) == 0]
        usual = float(np.median(gaps[gaps > 0])) if gaps.any() else span
        found.append(windows_for(usual, span, dated=dated))
    return tuple(found)
