"""The measures of every fold, by table and method."""

from dataclasses import dataclass

import numpy as np

from .datasets import Array
from .inference import mean_interval
from .jobs import Results
from .settings import Settings


@dataclass(frozen=True)
class FoldScores:
    results: Results
    settings: Settings

    @property
    def names(self) -> list[str]:
        return [table.name for table in self.settings.tables]

    def of(self, name: str, method: str, measure: str) -> Array:
        """All methods have the same folds, in the same order."""
        repeats = range(self.settings.effort.repeats)
        folds = (fold for repeat in repeats for fold in self.results[name, method, repeat])
        return np.array([fold[measure] for fold in folds if measure in fold])

    def mean(self, name: str, method: str, measure: str) -> float:
        return float(self.of(name, method, measure).mean())

    def by_table(self, method: str, measure: str) -> Array:
        return np.array([self.mean(name, method, measure) for name in self.names])

    def interval(self, of_folds: Array) -> tuple[float, float, float]:
        return mean_interval(of_folds, overlap=1 / (self.settings.effort.folds - 1))
