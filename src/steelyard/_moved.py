"""Lets estimators that an earlier release pickled load, though their classes have moved.

A pickle names each class by its private module. Importing one of the modules below gives a stand-in
that hands out today's classes.
"""

from __future__ import annotations

import sys
from functools import cache
from importlib import import_module
from importlib.machinery import ModuleSpec
from types import ModuleType
from typing import Any

# Old modules and their new names. None is for the parts of a fitted `RareEventClassifier`, which
# load as `Record`s, and then go through the migrations of the model file.
_MODULES = {
    "_features.encoding": None,
    "calibration._curves": "_stats.calibration_curves",
    "classifier._check": "_models.check",
    "classifier._columns": None,
    "classifier._drift": None,
    "classifier._model": None,
    "classifier._scoring": None,
    "classifier._summary": "_models.summary",
    "decision._costs": "_decisions.costs",
    "decision._evidence": "_moved",
    "decision._goals": "_decisions.goals",
    "decision._outcomes": "_stats.intervals",
    "decision._promises": "_decisions.promises",
    "decision._rules": "_decisions.rules",
    "decision._tally": "_stats.threshold_counts",
    "decision._target": None,
    "metrics._confusion": "_stats.confusion",
    "metrics._curve": "_stats.threshold_curve",
}
_CLASSES = {
    "Cut": "ThresholdRule",
    "LeastCost": "CostMatrixRule",
    "Quota": "TieSplittingRule",
    "Rescale": "PriorRule",
    "Shift": "OffsetRule",
    "Tally": "ThresholdCounts",
    "Top": "TopKRule",
    "WorthIt": "PerRowCostRule",
}


class Record:
    """The attributes of a class that is gone. Its name is its tag in a model file."""


class Evidence:
    def __setstate__(self, old: dict[str, Any]) -> None:
        self.__class__ = import_module("steelyard._validation.cross_fit").OutOfFoldScores
        target = old.pop("target")
        rows = import_module("numpy").arange(len(target.codes))
        vars(self).update(old, rows=rows, codes=target.codes, weights=target.weights)


class Facts:
    def __setstate__(self, old: dict[str, Any]) -> None:
        self.__class__ = import_module("steelyard._decisions.goals").RuleInputs
        vars(self).update(held_out=old.pop("evidence"), counts=old.pop("tally"), **old)


@cache
def _find(module: str, name: str) -> Any:
    if name.startswith("__"):
        raise AttributeError(name)
    if name == "Facts":
        return Facts
    if (home := _MODULES[module]) is None:
        return type(name, (Record,), {})
    return getattr(import_module(f"steelyard.{home}"), _CLASSES.get(name, name))


class _Finder:
    """The last on `sys.meta_path`, so it is asked only for modules that do not exist."""

    def find_spec(self, name: str, *_: Any) -> ModuleSpec | None:
        package, _dot, module = name.partition(".")
        moved = package == "steelyard" and module in _MODULES
        return ModuleSpec(name, self) if moved else None  # type: ignore[arg-type]

    def create_module(self, spec: ModuleSpec) -> None:
        return None

    def exec_module(self, module: ModuleType) -> None:
        old = module.__name__.partition(".")[2]
        vars(module)["__getattr__"] = lambda name: _find(old, name)


sys.meta_path.append(_Finder())
