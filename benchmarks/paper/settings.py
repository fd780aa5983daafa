"""How much each experiment repeats, and on which tables."""

from dataclasses import dataclass

from .datasets import Dataset


@dataclass(frozen=True)
class Effort:
    folds: int = 10
    repeats: int = 5
    inner_folds: int = 3
    inner_repeats: int = 1  # A threshold searched inside the training data triples the cost.
    trees: int = 40
    toy_seeds: int = 100
    mixture_seeds: int = 3
    splits: int = 3  # Folds in the experiments past the paper.
    draws: int = 3  # Samples for each of those folds.
    subsets: int = 10
    clustered_tables: int = 8
    most_rows: int = 10_000  # A larger table is cut to this, except where its size is the point.
    large_rows: int = 20_000


FULL = Effort()
QUICK = Effort(
    folds=2,
    repeats=1,
    inner_folds=2,
    trees=4,
    toy_seeds=2,
    mixture_seeds=1,
    splits=2,
    draws=2,
    subsets=2,
    clustered_tables=2,
    most_rows=1000,
)


@dataclass(frozen=True)
class Settings:
    effort: Effort
    tables: list[Dataset]  # The paper's, on which steelyard's draws were also developed.
    held_out: list[Dataset]  # Played no part in any choice.
    published: list[dict[str, str]]

    def groups(self) -> dict[str, list[Dataset]]:
        named = {"development": self.tables, "held out": self.held_out}
        return {name: tables for name, tables in named.items() if tables}
