"""Rows as events: a time, the entities involved, amounts, and a class if it is known."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from steelyard._core.arrays import Array, Floats, Indices, Mask
from steelyard._core.tables.objects import object_array
from steelyard._evaluation.validation.row_values import start_of
from steelyard.exceptions import Notice

UNLABELLED = -1


@dataclass(frozen=True, eq=False)
class Events:
    time: Floats
    entities: tuple[Indices, ...]  # Places in `levels`, or -1 where the entity is missing.
    levels: tuple[Array, ...]
    amounts: Floats  # (event, amount)
    codes: Indices
    refusals: tuple[Notice, ...] = ()  # Of columns that are not encoded as in training.

    def __len__(self) -> int:
        return len(self.time)

    @cached_property
    def start(self) -> float:
        return start_of(self.time)

    def take(self, rows: Indices | Mask | slice) -> Events:
        entities = tuple(codes[rows] for codes in self.entities)
        return Events(self.time[rows], entities, self.levels, self.amounts[rows], self.codes[rows])

    @classmethod
    def stack(cls, parts: Sequence[Events]) -> Events:
        """Concatenate events. The first part keeps its entities' codes."""
        entities, levels = [], []
        for e in range(len(parts[0].entities)):
            code_of: dict[str, int] = {}
            recoded = []
            for part in parts:
                codes = [code_of.setdefault(level, len(code_of)) for level in part.levels[e]]
                recoded.append(np.array([*codes, -1], np.int32)[part.entities[e]])
            entities.append(np.concatenate(recoded))
            levels.append(object_array(list(code_of)))
        time, amounts, labels = (
            np.concatenate([getattr(part, name) for part in parts])
            for name in ("time", "amounts", "codes")
        )
        refusals = tuple(dict.fromkeys(notice for part in parts for notice in part.refusals))
        return cls(time, tuple(entities), tuple(levels), amounts, labels, refusals)

    def joined_with(self, past: Events) -> Events:
        """Add the events of `past`. One that is in both counts once, labelled if either is."""
        both = Events.stack([self, past])
        own, other = (
            np.flatnonzero((side.time >= rest.time.min()) & (side.time <= rest.time.max()))
            for side, rest in ((self, past), (past, self))
        )
        if not len(own) or not len(other):
            return both
        other += len(self)
        own_keys, other_keys = both.take(own)._identities(), both.take(other)._identities()
        kept = np.ones(len(both), dtype=bool)
        kept[other] = ~np.isin(other_keys, own_keys[self.codes[own] != UNLABELLED])
        kept[own] = ~np.isin(own_keys, other_keys[kept[other]])
        return both.take(kept)

    def _identities(self) -> Array:
        amounts = np.nan_to_num(self.amounts.astype(np.float32) + 0).view(np.uint32)
        mixed = (self.time * 1000).round().view(np.uint64)
        for values in (*self.entities, *amounts.T):
            mixed = (mixed ^ (mixed >> np.uint64(29))) * np.uint64(0xBF58476D1CE4E5B9)
            mixed += values.astype(np.uint64)
        # Equal events pair off one by one, so that one row cannot stand for two of the past.
        order = np.argsort(mixed, kind="stable")
        repeats = np.arange(len(order)) - np.searchsorted(mixed[order], mixed[order])
        mixed[order] += repeats.astype(np.uint64) * np.uint64(0x9E3779B97F4A7C15)
        return mixed


def held_entities(codes: Indices) -> Indices:
    """Return the distinct entities of some events."""
    return np.flatnonzero(np.bincount(codes + 1)[1:])
