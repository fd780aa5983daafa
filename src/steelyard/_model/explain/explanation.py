"""What `RareEventClassifier.explain` returns."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np

from steelyard._core.arrays import Floats, Indices
from steelyard._core.params import integer
from steelyard._core.tables import Table, as_table
from steelyard._core.words import counted
from steelyard._model.explain.contributions import FeatureGroups, contributions
from steelyard._model.explain.mixtures import reference_rows
from steelyard._model.explain.reasons import Describer, strongest
from steelyard._model.file.migrations import pickled_form, unpickled
from steelyard._model.model import Model
from steelyard.exceptions import InvalidParameterError


@dataclass(frozen=True)
class Contribution:
    column: str
    words: str
    log_odds: float


@dataclass(frozen=True)
class RowExplanation:
    of_class: str
    base: float
    exact: bool
    contributions: tuple[Contribution, ...]  # The largest in size first.

    @property
    def log_odds(self) -> float:
        return self.base + sum(each.log_odds for each in self.contributions)

    @property
    def probability(self) -> float:
        return float(np.exp(-np.logaddexp(0, -self.log_odds)))


class Explanation:
    """Each row's log-odds, as a base plus one contribution for each column.

    ``values.sum(axis=1) + base`` is the logit of `predict_proba`. The contributions are Shapley
    values against one reference row, in which every column has its usual value.

    Attributes
    ----------
    values : ndarray of shape (n_rows, n_columns) or (n_rows, n_columns, n_classes)
        The last axis is there among many classes, if none is positive and none was asked for.
    columns : list of str
        The columns that the model learned from, and then one such as "customer history" for each
        entity.
    base : float or ndarray of shape (n_classes,)
        The log-odds of the reference row.
    of_class : label or None
        The class whose log-odds against the rest these are. None if they are of every class.
    reference : dict
        The reference row: each column's usual value, or None where that is a missing one. It
        leaves out free text, whose reference says nothing either way, and the histories.
    exact : ndarray of bool, of shape (n_rows,)
        Whether the row's values are exact, or else estimated from a fixed set of permutations.
    """

    def __init__(self, model: Model, table: Table, of_class: Any, n_jobs: int | None) -> None:
        self._model, self._table, self._n_jobs = model, table, n_jobs
        self._classes = model.judged if of_class is None else [_code_of(model, of_class)]
        self._found = found = contributions(model, table, self._classes, n_jobs)
        alone = len(self._classes) == 1
        self.values: Floats = found.values[:, :, 0] if alone else found.values
        self.base: Any = float(found.base[0]) if alone else found.base
        self.of_class = model.classes[self._classes[0]] if alone else None
        self.columns, self.exact = FeatureGroups.of(model.schema).names, found.exact
        self.reference = reference_values(model, table)

    def reasons(self, n: int = 3) -> list[list[str]]:
        """For each row, up to `n` columns that raise its log-odds, strongest first, in words.

        With values for every class, they are for the row's likeliest class but the commonest.
        """
        integer(1).check("n", n, "reasons")
        places = self._shown_classes()
        values = self._found.values[np.arange(len(places)), :, places]
        codes = np.array(self._classes)[places]
        return strongest(self._model, self._table, values, codes, n, self._n_jobs)

    def _shown_classes(self) -> Indices:
        log_odds = self._found.values.sum(axis=1) + self._found.base
        log_odds[:, np.equal(self._classes, self._model.prior.argmax())] = -np.inf
        return log_odds.argmax(axis=1)

    def _row(self, row: int) -> RowExplanation:
        place = int(self._shown_classes()[row])
        code, values = self._classes[place], self._found.values[row, :, place].tolist()
        words = Describer(self._model, as_table(self._table.take(np.array([row]))), self._n_jobs)
        found = [
            Contribution(self.columns[j], words(0, j, code, v), v) for j, v in enumerate(values)
        ]
        return RowExplanation(
            self._model.names[code],
            float(self._found.base[place]),
            bool(self.exact[row]),
            tuple(sorted(found, key=lambda each: -abs(each.log_odds))),
        )

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_model": pickled_form(self._model)}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state, _model=unpickled(state["_model"], version_of_objects=2))

    def __repr__(self) -> str:
        subject = "every class" if self.of_class is None else f"class {self.of_class!r}"
        size = f"{counted(len(self.values), 'row')} and {counted(len(self.columns), 'column')}"
        return f"<Explanation of {subject} in {size}>"


def reference_values(model: Model, table: Table) -> dict[str, Any]:
    schema, usual = model.schema, reference_rows(model, as_table(table.take(np.arange(1))))
    values = {}
    for j, field in enumerate(schema.inputs[: len(schema.features)]):
        value = usual.column(j).cells()[0]
        if value is not None or not field.has_words:
            is_truth = field.kind == "boolean" and value is not None
            values[str(field.name)] = bool(value) if is_truth else value
    return values


def _code_of(model: Model, label: Any) -> int:
    for labels in (model.classes, model.names):
        if label in labels:
            return labels.index(label)
    raise InvalidParameterError(
        f"The model has no class {label!r}. Name one of {', '.join(map(repr, model.classes))}."
    )
