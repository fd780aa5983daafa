"""The resampling plan: which rows a sampler copies or synthesises, apart from any table."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from steelyard._core.arrays import Floats, Indices, Mask, Matrix, stack_rows
from steelyard._core.packing import (
    SegmentDraws,
    mostly_ascending,
    pack,
    pack_by,
    repeat_draws,
    unpack,
    unpack_by,
)


@dataclass(frozen=True)
class NewRows:
    """Synthetic rows, each `source + step * (partner - source)`, or else `source + offsets`."""

    source: Indices
    partner: Indices
    step: Floats
    donors: Mapping[int, Indices] = field(default_factory=dict)
    offsets: Matrix | None = None
    draws: tuple[SegmentDraws, ...] = ()  # Where they are known, a pickle holds these, not `step`.

    def __reduce__(self) -> tuple[Any, ...]:
        columns = [self.partner, *self.donors.values()]
        choices, steps = repeat_draws(self.draws) if self.draws else (self.source, None)
        if steps is None or not np.array_equal(steps, self.step):
            packed = pack(self.source), list(map(pack, columns))
            return _unpack_new_rows, (*packed, list(self.donors), pack(self.step), self.offsets)
        source = (
            pack(self.source) if mostly_ascending(self.source) else pack_by(self.source, choices)
        )
        pairs = _pair_numbers(self.source, choices)
        by_pair = [pack_by(column, pairs) for column in columns]
        return _redraw_new_rows, (source, by_pair, list(self.donors), self.draws)

    @classmethod
    def shifted(cls, source: Indices, offsets: Matrix) -> NewRows:
        return cls(source, source, np.zeros(len(source)), offsets=offsets)

    @classmethod
    def join(cls, parts: Sequence[NewRows]) -> NewRows:
        if len(parts) == 1:
            return parts[0]
        offsets = [part.offsets for part in parts if part.offsets is not None]
        return cls(
            np.concatenate([part.source for part in parts]),
            np.concatenate([part.partner for part in parts]),
            np.concatenate([part.step for part in parts]),
            {j: np.concatenate([part.donors[j] for part in parts]) for j in parts[0].donors},
            stack_rows(offsets) if offsets else None,
            tuple(run for part in parts for run in part.draws),
        )

    def __len__(self) -> int:
        return len(self.source)

    def take(self, positions: Indices) -> NewRows:
        return NewRows(
            self.source[positions],
            self.partner[positions],
            self.step[positions],
            {j: donor[positions] for j, donor in self.donors.items()},
            None if self.offsets is None else self.offsets[positions],
        )

    def nearer_end(self) -> Indices:
        return np.where(self.step > 0.5, self.partner, self.source)

    def with_categories(self, columns: Sequence[int]) -> NewRows:
        """Give each of `columns` that has no donors the category of the nearer end."""
        if all(j in self.donors for j in columns):
            return self
        return replace(self, donors={**dict.fromkeys(columns, self.nearer_end()), **self.donors})


def _unpack_new_rows(
    source: Any, columns: list[Any], categories: list[int], step: Any, offsets: Matrix
) -> NewRows:
    partner, *donors = map(unpack, columns)
    return NewRows(
        unpack(source), partner, unpack(step), dict(zip(categories, donors, strict=True)), offsets
    )


def _redraw_new_rows(
    source: Any, columns: list[Any], categories: list[int], draws: tuple[SegmentDraws, ...]
) -> NewRows:
    choices, steps = repeat_draws(draws)
    source = unpack_by(source, choices) if isinstance(source, tuple) else unpack(source)
    pairs = _pair_numbers(source, choices)
    partner, *donors = (unpack_by(column, pairs) for column in columns)
    return NewRows(source, partner, steps, dict(zip(categories, donors, strict=True)), None, draws)


def _pair_numbers(source: Indices, choices: Indices) -> Indices:
    """Number the distinct pairs of a seed and a chosen neighbour, from 0."""
    pairs = source.astype(np.int64) * (choices.max() + 1) + choices
    return np.unique(pairs, return_inverse=True)[1]


class Plan:
    """Where each output row of a sampler comes from; found in its `plan_`.

    Rows are positions in the input, not index labels. A number in output row `i` is
    ``X[source[i]] + step[i] * (X[partner[i]] - X[source[i]])``, rounded in an integer column.
    Anything else that belongs to a row, such as a weight, follows it as ``weights[source]``.

    Attributes
    ----------
    n_input : int
        The number of input rows.
    source : ndarray of int
        The input row behind each output row.
    inclusion : ndarray of float or None
        Each *input* row's chance of being kept, where the sampler knows it.
    """

    _stages: tuple[Plan, Plan] | None = None  # Set by `chain`.

    def __init__(
        self,
        n_input: int,
        source: Indices,
        *,
        inclusion: Floats | None = None,
        _new: NewRows | None = None,
        _new_at: Indices | None = None,
    ) -> None:
        self.n_input = n_input
        self.source = source
        self.inclusion = inclusion
        self._new = _new if _new is not None and len(_new) else None
        self._new_at = np.empty(0, np.intp) if _new_at is None else _new_at

    def __len__(self) -> int:
        return len(self.source)

    def __reduce__(self) -> tuple[Any, ...]:
        """Pickle the plan compressed, since its arrays would otherwise dwarf a fitted model."""
        if self._stages is not None:
            return chain, self._stages
        copied = self.source if self._new is None else np.delete(self.source, self._new_at)
        packed = map(pack, (copied, self.inclusion, self._new_at))
        return _unpack_plan, (self.n_input, *packed, self._new)

    def __repr__(self) -> str:
        return f"Plan({self.n_input} rows in, {len(self)} out, {len(self._new_at)} synthetic)"

    @property
    def synthetic(self) -> Mask:
        """Whether each output row was made, not copied."""
        mask = np.zeros(len(self), dtype=bool)
        mask[self._new_at] = True
        return mask

    @property
    def partner(self) -> Indices:
        """The input row that each output row heads for; `source` for a copied row."""
        return self.source if self._new is None else self._spread(self._new.partner)

    @property
    def step(self) -> Floats:
        """How far each output row lies towards its partner; negative is away from it."""
        step = np.zeros(len(self))
        if self._new is not None:
            step[self._new_at] = self._new.step
        return step

    @property
    def donors(self) -> dict[int, Indices]:
        """By column position, the input row that each output row takes its category from."""
        donors = {} if self._new is None else self._new.donors
        return {j: self._spread(donor) for j, donor in donors.items()}

    @property
    def offsets(self) -> Matrix | None:
        """What each synthetic row adds to its source, where one `step` does not describe it."""
        return None if self._new is None else self._new.offsets

    @property
    def dropped(self) -> Indices:
        """The input rows that the output holds no copy of."""
        gone = np.ones(self.n_input, dtype=bool)
        gone[self.source[~self.synthetic]] = False
        return np.flatnonzero(gone)

    def _spread(self, of_new_rows: Indices) -> Indices:
        rows = self.source.copy()
        rows[self._new_at] = of_new_rows
        return rows


def _unpack_plan(
    n_input: int, copied: Any, inclusion: Any, new_at: Any, new: NewRows | None
) -> Plan:
    source, new_at = unpack(copied), unpack(new_at)
    if new is not None:
        source = np.insert(source, new_at - np.arange(len(new_at)), new.source)
    return Plan(n_input, source, inclusion=unpack(inclusion), _new=new, _new_at=new_at)


def extend(n_input: int, parts: Sequence[NewRows]) -> Plan:
    """Build a plan that copies every input row in order, and then adds the new rows."""
    parts = [part for part in parts if len(part)]
    if not parts:
        return Plan(n_input, np.arange(n_input))
    new = NewRows.join(parts)
    source = np.arange(n_input + len(new))
    source[n_input:] = new.source
    new = replace(new, source=source[n_input:])  # Held once.
    return Plan(n_input, source, _new=new, _new_at=np.arange(n_input, len(source)))


def assemble(n_input: int, parts: Sequence[Indices | NewRows]) -> Plan:
    """Build a plan from runs of copied rows and of new rows, one after another."""
    source = np.concatenate([p.source if isinstance(p, NewRows) else p for p in parts])
    made = [part for part in parts if isinstance(part, NewRows)]
    if not made:
        return Plan(n_input, source)
    is_new = np.repeat([isinstance(part, NewRows) for part in parts], [len(p) for p in parts])
    return Plan(n_input, source, _new=NewRows.join(made), _new_at=np.flatnonzero(is_new))


def select(plan: Plan, kept: Indices) -> Plan:
    """The plan whose output is rows `kept` of the output of `plan`."""
    if plan._new is None:
        return Plan(plan.n_input, plan.source[kept])
    position = np.full(len(plan), -1)
    position[plan._new_at] = np.arange(len(plan._new))
    position = position[kept]
    new_at = np.flatnonzero(position >= 0)
    new = plan._new.take(position[new_at])
    return Plan(plan.n_input, plan.source[kept], _new=new, _new_at=new_at)


def chain(first: Plan, then: Plan) -> Plan:
    """The plan of two samplers in turn, of which the second only selects rows."""
    plan = select(first, then.source)
    plan._stages = first, then
    return plan


def with_categories(plan: Plan, columns: Sequence[int]) -> Plan:
    """`plan`, with a donor for every synthetic cell of the category `columns`."""
    if plan._new is None:
        return plan
    new = plan._new.with_categories(columns)
    return Plan(plan.n_input, plan.source, _new=new, _new_at=plan._new_at)


def with_offsets(plan: Plan, offsets: Matrix) -> Plan:
    """The same rows of another table, where the synthetic ones add `offsets` to their source."""
    new = NewRows.shifted(plan.source[plan._new_at], offsets)
    return Plan(plan.n_input, plan.source, _new=new, _new_at=plan._new_at)


def new_rows_of(plan: Plan) -> tuple[Indices, NewRows] | None:
    """The synthetic rows and their output positions; None if the plan only selects."""
    return None if plan._new is None else (plan._new_at, plan._new)
