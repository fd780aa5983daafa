"""A labelled table in parts, as the samplers see it, whether it is files or a Dask collection."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Protocol

import numpy as np

from steelyard._core.arrays import Array, Indices
from steelyard._core.choices import Choice
from steelyard._core.labels import Labels
from steelyard._core.runner import Result, Results, Runner, free_memory
from steelyard.exceptions import DataError, Remedy

# The rows themselves, their points, a tree, and the copies that are made to send and to search.
_COPIES = 8
_BYTES_PER_NEIGHBOUR = 48


class LoadedRows(Protocol):
    """Some rows in memory, with all that is needed to write them out."""

    @property
    def features(self) -> Any: ...


class Chunk(Protocol):
    """One part, in the process that works on it."""

    @property
    def start(self) -> int: ...

    @property
    def codes(self) -> Indices: ...

    def features(self) -> Any: ...

    def take(self, rows: Indices) -> LoadedRows: ...


class Handle(Protocol):
    """What is sent to a worker for one part."""

    def open(self) -> Chunk: ...


class CountedLabels(Labels):
    """Class sizes without a code for each row, which is all that a strategy needs."""

    @classmethod
    def of(cls, classes: Array, counts: Indices) -> CountedLabels:
        return cls(classes, np.empty(0, np.intp), counts)

    def __len__(self) -> int:
        return int(self.counts.sum())

    @property
    def values(self) -> Array:
        """For a strategy that is a function of y: every label, class by class."""
        if len(self) * self.classes.itemsize > free_memory() / 2:
            raise DataError(
                f"A function as sampling_strategy is given all {len(self):,} labels, which do not "
                "fit in memory. Give a dict of class sizes instead."
            )
        return np.repeat(self.classes, self.counts)


@dataclass(frozen=True)
class Gathered:
    held: Any
    rows: Indices  # Their numbers in the whole table, in order.
    codes: Indices


@dataclass(frozen=True, eq=False)
class Source:
    run: Runner
    handles: Sequence[Any]  # None of them is empty.
    classes: Array
    counts: Indices  # (part, class)
    width: int
    row_bytes: int
    stack: Callable[[list[Any]], Any]  # Puts `LoadedRows` rows one under another.
    tell_cost: Callable[[str, float], None]  # Gets a message and the seconds that it foresees.
    # Whether `PartitionedPlan.held` is used. A chunk then has `read_whole`, and its rows `take`.
    writes_held_rows: bool = False

    @cached_property
    def labels(self) -> CountedLabels:
        return CountedLabels.of(self.classes, self.counts.sum(axis=0))

    @cached_property
    def sizes(self) -> Indices:
        return self.counts.sum(axis=1)

    @property
    def n_rows(self) -> int:
        return len(self.labels)

    def map(
        self,
        function: Callable[..., Result],
        *shared: Any,
        parts: Iterable[int] | None = None,
        each: Sequence[Any] | None = None,
        label: str = "",
    ) -> Results[Result]:
        """``function(chunk, *shared)`` for the `parts`; with `each`, its entry follows `chunk`."""
        numbers = range(len(self.handles)) if parts is None else parts
        jobs = [(self.handles[n], () if each is None else (each[n],)) for n in numbers]
        return self.run.map(_on_part, jobs, function, *shared, label=label)

    def parts_with(self, classes: Iterable[int]) -> list[int]:
        return np.flatnonzero(self.counts[:, list(classes)].any(axis=1)).tolist()

    def gather(self, choices: Sequence[Choice], label: str) -> Gathered:
        """Bring the chosen rows into this process. Parts without any are not read."""
        parts = [n for n, choice in enumerate(choices) if choice.size(self.counts[n])]
        taken = list(self.map(_take, parts=parts, each=choices, label=label))
        return Gathered(
            self.stack([part.held for part in taken]),
            np.concatenate([part.rows for part in taken]),
            np.concatenate([part.codes for part in taken]),
        )

    def gather_classes(self, classes: list[int], also: Sequence[Indices] = ()) -> Gathered:
        """All rows of `classes`, and `also` those of other classes at these places in each part."""
        others = [code for code in range(len(self.classes)) if code not in classes]
        named = also or [np.empty(0, np.intp)] * len(self.handles)
        return self.gather([Choice.only(rows, others) for rows in named], "Gathering the rare rows")

    def require_room(self, method: str, classes: list[int], k: int = 0) -> None:
        """Refuse, before any work, classes that cannot be held with `k` neighbours a row."""
        n_rows = int(self.labels.counts[classes].sum())
        need, have = (
            n_rows * (_COPIES * self.row_bytes + _BYTES_PER_NEIGHBOUR * k),
            self.run.memory(),
        )
        if need > have:
            names = ", ".join(repr(self.labels.label(code)) for code in classes[:8])
            advice = "Use fewer columns or workers with more memory, or {}, which hold no class."
            raise DataError(
                f"{method} holds all {n_rows:,} rows of {names} in every process, "
                f"which takes about {need / 1e9:.2g} GB, but only {have / 1e9:.2g} GB is free.",
                code="out_of_memory",
                remedy=Remedy(
                    advice.format("RandomUnderSampler or GaussianUnderSampler"),
                    advice.format("--method rus or gus"),
                ),
            )


def _on_part(
    job: tuple[Handle, tuple[Any, ...]], function: Callable[..., Result], *shared: Any
) -> Result:
    handle, own = job
    return function(handle.open(), *own, *shared)


def _take(chunk: Chunk, choice: Choice) -> Gathered:
    rows = choice.rows(chunk.codes)
    return Gathered(chunk.take(rows), chunk.start + rows, chunk.codes[rows])
