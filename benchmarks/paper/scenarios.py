"""The situations in which a more faithful sample might give a better model."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from sklearn.model_selection import StratifiedKFold
from sklearn.preprocessing import StandardScaler

from .datasets import Array, Dataset
from .settings import Settings

_MOST_TEST_ROWS = 20_000


@dataclass(frozen=True)
class Clustered:
    """A generated common class: two large modes, and eight of 2% each that ring the rare class."""

    seed: int

    @property
    def name(self) -> str:
        return f"clustered-{self.seed}"

    def load(self, most_rows: int | None) -> tuple[Array, Array]:
        rng, n_rows = np.random.default_rng(self.seed), min(most_rows or 4000, 4000)
        directions = rng.normal(size=(10, 6))
        directions /= np.linalg.norm(directions, axis=1, keepdims=True)
        centres = np.vstack([directions * np.repeat([9, 4], [2, 8])[:, None], np.zeros(6)])
        sizes = np.rint(np.repeat([0.42, 0.02, 0.02], [2, 8, 1]) * n_rows).astype(int)
        mode = np.repeat(np.arange(11), sizes)
        spread = np.repeat([1.5, 0.6, 1.0], [2, 8, 1])[mode, None]
        return centres[mode] + rng.normal(size=(len(mode), 6)) * spread, (mode == 10).astype(int)


@dataclass(frozen=True)
class Case:
    """A table, cut to `most_rows`, whose training folds keep at most `rare_rows` rare rows."""

    source: Dataset | Clustered
    most_rows: int | None
    rare_rows: int | None
    splits: int

    def folds(self) -> Iterator[tuple[Array, Array, Array, Array]]:
        """Standardised training rows and labels, then test rows and labels."""
        X, y = self.source.load(self.most_rows)
        rng = np.random.default_rng(0)
        for train, test in StratifiedKFold(self.splits, shuffle=True, random_state=0).split(X, y):
            rare = rng.permutation(train[y[train] == 1])[: self.rare_rows]
            train = np.concatenate([train[y[train] == 0], rare])
            test = rng.permutation(test)[:_MOST_TEST_ROWS]
            scaler = StandardScaler().fit(X[train])
            yield scaler.transform(X[train]), y[train], scaler.transform(X[test]), y[test]


def large_tables(settings: Settings) -> list[Dataset]:
    return [t for t in settings.held_out if len(t.load()[1]) >= settings.effort.large_rows]


def scenarios(settings: Settings) -> dict[tuple[str, str], list[Case]]:
    """The cases of each (situation, group of tables)."""
    effort, found = settings.effort, {}
    for situation, rare_rows in (("tables as they are", None), ("10 rare rows", 10)):
        for group, tables in settings.groups().items():
            found[situation, group] = [
                Case(t, effort.most_rows, rare_rows, effort.splits) for t in tables
            ]
    found["small modes", "generated"] = [
        Case(Clustered(seed), effort.most_rows, None, effort.splits)
        for seed in range(effort.clustered_tables)
    ]
    if large := large_tables(settings):
        found["30 rare rows in a large table", "held out"] = [
            Case(t, None, 30, effort.splits) for t in large
        ]
    return found
