"""What the commands take. This module imports nothing heavy, so that `--help` is instant."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, fields
from typing import Any

from steelyard.exceptions import InvalidParameterError


@dataclass(frozen=True)
class TableOptions:
    """A table, and the roles of its columns."""

    file: str | None = None
    target: list[str] | None = None  # Only the methods for many labels take more than one.
    example: str | None = None
    positive: str | None = None
    group: str | None = None
    time: str | None = None
    drop: list[str] | None = None


@dataclass(frozen=True)
class RoleOptions:
    role: list[str] | None = None


@dataclass(frozen=True)
class HistoryOptions:
    history: str | None = None


@dataclass(frozen=True)
class ScoringOptions(HistoryOptions):
    """The past of the rows to score, and the user's answers to what scoring would refuse."""

    no_history: bool = False
    accept: list[str] | None = None

    def __post_init__(self) -> None:
        if self.no_history and self.history is not None:
            raise InvalidParameterError("Give --history or --no-history, not both.")


@dataclass(frozen=True)
class StoreOptions:
    store: str | None = None
    id: str | None = None
    target: str | None = None  # In the history's file.


@dataclass(frozen=True)
class FeatureOptions(HistoryOptions, RoleOptions):
    entity: list[str] | None = None
    label_delay: str | None = None
    no_time: bool = False


@dataclass(frozen=True)
class RunOptions:
    """With neither `workers` nor `scheduler`, a large table streams through this process."""

    seed: int = 0
    jobs: int = -1
    workers: int | None = None
    scheduler: str | None = None

    def __post_init__(self) -> None:
        if self.jobs == 0:
            raise InvalidParameterError("--jobs takes 1 or more, or -1 for all cores.")
        if self.workers is not None and self.scheduler is not None:
            raise InvalidParameterError("Give --workers or --scheduler, not both.")

    @property
    def on_cluster(self) -> bool:
        return self.workers is not None or self.scheduler is not None


@dataclass(frozen=True)
class GoalOptions:
    goal: str | None = None
    confidence: float | None = None


@dataclass(frozen=True)
class ReportOptions:
    report: str | None = None
    by: list[str] | None = None


@dataclass(frozen=True)
class CompareOptions:
    sample: int | None = None
    score: str | None = None
    methods: str | None = None
    model: str | None = None
    metric: str | None = None
    ratio: str | None = None
    folds: int = 5
    repeats: int | None = None
    tune: bool = True
    skip_unlabelled: bool = False


@dataclass(frozen=True)
class ModelOptions:
    """What shapes a fit, in `fit` and in `backtest`."""

    sample: int | None = None
    weight: str | None = None
    prevalence: str | None = None
    score: str | None = None
    model: str = "auto"
    method: str = "auto"
    ratio: float | None = None
    monotonic: list[str] | None = None
    bands: list[str] | None = None
    special: list[str] | None = None
    holdout: float | None = None
    time_budget: float | None = None
    skip_unlabelled: bool = False


@dataclass(frozen=True, kw_only=True)
class FitOptions(ModelOptions):
    output: str


@dataclass(frozen=True)
class BacktestOptions:
    period: str
    window: str | None = None
    start: str | None = None
    as_of: str | None = None
    report: str | None = None


@dataclass(frozen=True)
class ResampleOptions:
    method: str
    output: str
    ratio: float | None = None
    neighbors: int | None = None
    share: float | None = None
    relevance: str | None = None
    report: str | None = None


@dataclass(frozen=True)
class CheckOptions:
    target: str | None = None
    weight: str | None = None
    skip_unlabelled: bool = False
    against: str | None = None
    period: str | None = None
    as_of: str | None = None
    time: str | None = None


@dataclass(frozen=True)
class RecalibrateOptions:
    output: str
    target: str | None = None
    weight: str | None = None
    group: str | None = None
    time: str | None = None
    as_of: str | None = None
    prevalence: str | None = None
    report: str | None = None


GOAL_FORMS = (
    "mcc, f1, f2, g-mean, prior, recall=0.9, precision=0.5, budget=0.01, budget=20/day, "
    "cost=FP:FN or review=COST:LOSS"
)


def split_commas(text: str | None) -> list[str]:
    return [part.strip() for part in (text or "").split(",") if part.strip()]


def words_of(*groups: Any) -> Iterator[str]:
    """Yield the command-line arguments for those options that are not at their defaults."""
    for group in groups:
        usual = type(group)()
        for field in fields(group):
            if (value := getattr(group, field.name)) != getattr(usual, field.name):
                yield from _words(field.name.replace("_", "-"), value)


def _words(name: str, value: Any) -> Iterator[str]:
    if name == "file":
        yield value
    elif isinstance(value, bool):
        yield f"--{name}" if value else f"--no-{name}"
    elif isinstance(value, Mapping):
        for column, setting in value.items():
            yield from (f"--{name.removesuffix('s')}", f"{column}={setting}")
    else:
        for each in value if isinstance(value, list | tuple) else [value]:
            yield from (f"--{name}", "tab" if each == "\t" else str(each))
