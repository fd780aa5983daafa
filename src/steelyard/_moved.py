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

# Packages that moved whole, with their modules' names unchanged.
_PACKAGES = {
    "_algorithms": "_sampling.algorithms",
    "_decisions": "_evaluation.decisions",
    "_explain": "_model.explain",
    "_kernels": "_sampling.kernels",
    "_models": "_model.check",
    "_recipes": "_training.recipes",
    "_stats": "_evaluation.stats",
    "_studies": "_training.studies",
    "_tables": "_core.tables",
    "_validation": "_evaluation.validation",
}
# Single modules. None is for the parts of a fitted model, which load as `PickledRecord`s and then
# go through the migrations of the model file.
_MODULES = {
    "_decisions.small_calls": None,
    "_features.encoding": None,
    "_models.arrays": None,
    "_models.check": "_model.check.judging",
    "_models.learners": "_training.learners.builtin",
    "_models.model": None,
    "_models.summary": "_model.summary",
    "calibration._curves": "_evaluation.stats.calibration_curves",
    "classifier._check": "_model.check.judging",
    "classifier._columns": None,
    "classifier._drift": None,
    "classifier._model": None,
    "classifier._scoring": None,
    "classifier._summary": "_model.summary",
    "decision._costs": "_evaluation.decisions.costs",
    "decision._evidence": "_moved",
    "decision._goals": "_evaluation.decisions.goals",
    "decision._outcomes": "_evaluation.stats.intervals",
    "decision._promises": "_evaluation.decisions.promises",
    "decision._rules": "_evaluation.decisions.rules",
    "decision._tally": "_evaluation.stats.threshold_counts",
    "decision._target": None,
    "metrics._confusion": "_evaluation.stats.confusion",
    "metrics._curve": "_evaluation.stats.threshold_curve",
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


class PickledRecord:
    """The attributes of a class that is gone. Its name is its tag in a model file."""


class Evidence:
    def __setstate__(self, old: dict[str, Any]) -> None:
        self.__class__ = import_module("steelyard._evaluation.validation.cross_fit").OutOfFoldScores
        target = old.pop("target")
        rows = import_module("numpy").arange(len(target.codes))
        vars(self).update(old, rows=rows, codes=target.codes, weights=target.weights)


class Facts:
    def __setstate__(self, old: dict[str, Any]) -> None:
        self.__class__ = import_module("steelyard._evaluation.decisions.goals").RuleInputs
        vars(self).update(held_out=old.pop("evidence"), counts=old.pop("tally"), **old)


@cache
def _find(module: str, name: str) -> Any:
    if name.startswith("__"):
        raise AttributeError(name)
    if name == "Facts":
        return Facts
    package, _, leaf = module.partition(".")
    if not leaf:
        raise AttributeError(name)
    home = _MODULES[module] if module in _MODULES else f"{_PACKAGES[package]}.{leaf}"
    if home is None:
        return type("Origin" if name == "FileOrigin" else name, (PickledRecord,), {})
    return getattr(import_module(f"steelyard.{home}"), _CLASSES.get(name, name))


class _Finder:
    """The last on `sys.meta_path`, so it is asked only for modules that do not exist."""

    def find_spec(self, name: str, *_: Any) -> ModuleSpec | None:
        top, _dot, module = name.partition(".")
        if top != "steelyard" or not (module in _MODULES or module.split(".")[0] in _PACKAGES):
            return None
        return ModuleSpec(name, self, is_package=module in _PACKAGES)  # type: ignore[arg-type]

    def create_module(self, spec: ModuleSpec) -> None:
        return None

    def exec_module(self, module: ModuleType) -> None:
        old = module.__name__.partition(".")[2]
        vars(module)["__getattr__"] = lambda name: _find(old, name)


sys.meta_path.append(_Finder())
