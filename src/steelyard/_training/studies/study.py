"""What `compare` returns."""

from __future__ import annotations

import math
from collections.abc import Iterator
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any, Literal

from steelyard._core.params import did_you_mean
from steelyard._core.tables.frames import frame_of
from steelyard._core.words import listing
from steelyard._evaluation.decisions.goals import goal_argument
from steelyard._evaluation.validation.problem import Problem
from steelyard._features.split.row_split import UNRECORDED, RowSplit
from steelyard._training.recipes.recipe import Recipe
from steelyard._training.studies.results import Difference, Result, Skipped
from steelyard._training.studies.running import FoldScores
from steelyard._training.studies.verdict import WORDS


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Study:
    """The outcome of `compare`. ``study["gus"]`` is that method's `Result`.

    Attributes
    ----------
    verdict : str
        `finding`, `advice` and `command`.
    finding, advice : str
        What the differences show, and what to do next.
    advised : Result
        The method and the model to use.
    fit_options : dict
        The arguments with which `RareEventClassifier` builds `advised`.
    command : str or None
        The same as a ``steelyard fit`` command; None if it takes an estimator of the caller's.
    winner : str or None
        The best of the methods that clearly beat `none`; None if there is no such method.
    tied : tuple of str
        The others that clearly beat `none` and are within noise of `winner`.
    results : list of Result
        `none` first, then in the order asked for.
    models : list of Result
        The untreated logistic, forest and LightGBM models, their average, and any other that was
        named. The `difference` of each is from the best of them.
    score : Result or None
        With a `score_column`: what those scores did on the same folds, once calibrated.
    against_score : dict of Difference
        Each method and model minus `score`. Unless one is "better", `score` is advised.
    skipped : list of Skipped
        The methods that could not run, with the reasons.
    warnings : list of str
        Unused columns, repeated rows, and any leak that could not be asked about.
    metric : str
        What the verdict rests on.
    goal : goal or None
        What each result's `goal` figures are measured under.
    positive : label or None
        The class to be found; None with many classes.
    classes : dict
        The rows in each class.
    scheme : {"stratified", "grouped", "time"}
    split : RowSplit
        How the rows were split and why, with any history and label delay.
    folds, repeats : int
        The folds that every method ran on, and how often they were drawn.
    further_repeats : int
        How many more draws a method got if its verdict was still open; 0 if the number was fixed.
    drawn_further : list of str
        Those methods. Only their `difference` includes the further draws.
    seed : int
        Repeats the study when passed as `random_state`.
    """

    finding: str
    advice: str
    command: str | None = None
    winner: str | None
    tied: tuple[str, ...]
    results: list[Result]
    models: list[Result] = field(default_factory=list)
    score: Result | None = None
    against_score: dict[str, Difference] = field(default_factory=dict)
    skipped: list[Skipped]
    warnings: list[str]
    metric: str
    goal: Any
    positive: Any
    classes: dict[Any, int]
    scheme: str
    split: RowSplit = UNRECORDED
    folds: int
    repeats: int
    further_repeats: int = 0
    seed: int
    _problem: Problem = field(repr=False)
    _scores: dict[str, list[FoldScores]] = field(repr=False)
    _treatments: dict[str, Recipe] = field(repr=False)
    _model: Any = field(default=None, repr=False)  # As the caller gave it.
    _library: str | None = field(default=None, repr=False)
    _advised: str = field(default="none", repr=False)
    _score_column: Any = field(default=None, repr=False)
    _given: Any = field(default=None, repr=False)  # The rows with the user's own columns.
    _columns: dict[str, Any] = field(default_factory=dict, repr=False)  # Roles and entities.

    @property
    def verdict(self) -> str:
        return " ".join(filter(None, (self.finding, self.advice, self.command)))

    @property
    def advised(self) -> Result:
        return self.score if self.score and self._keeps_score else self[self._advised]

    @property
    def _keeps_score(self) -> bool:
        """Whether the user's own scores were measured, and nothing beat them."""
        if self.score is None:
            return False
        return all(gap.finding != "better" for gap in self.against_score.values())

    @property
    def drawn_further(self) -> list[str]:
        return [r.name for r in self.results if r.difference and r.further_folds is not None]

    @property
    def further_in_words(self) -> list[str]:
        """Which differences rest on further draws of the folds, if any do."""
        if not (names := self.drawn_further):
            return []
        return [
            f"The verdict on {listing(names)} was still open, so "
            f"{'their differences rest' if names[1:] else 'its difference rests'} on "
            f"{self.repeats + self.further_repeats} draws of the folds."
        ]

    @property
    def split_in_words(self) -> list[str]:
        """How the rows were split, and the advised figures for a unit's new and known values."""
        if (known := self.advised.known_values) is None:
            return [str(self.split)]
        figures = ", ".join(
            f"{WORDS[name]} {self.advised.metrics[name].mean:.3f} ({known[name].mean:.3f})"
            for name in ("average_precision", "roc_auc")
        )
        return [str(self.split), f"For new values (and known ones), as advised: {figures}."]

    @property
    def fit_options(self) -> dict[str, Any]:
        recipe = self._treatments[self._advised]
        options: dict[str, Any] = {
            "model": recipe.model,
            "treatment": recipe.method,
            "ratio": recipe.ratio,
        }
        if recipe.given_model is not None:
            options["model"] = recipe.given_model
        if recipe.given is not None:
            options["treatment"] = "none" if recipe.sampler is None else recipe.given
        columns = self._columns
        if self._keeps_score:
            options, columns = {"score_column": self._score_column}, columns | {"entities": None}
        elif self.score is not None:
            options["drop"] = [self._score_column]
        goal = None if self.goal is None else goal_argument(self.goal)
        options |= {"goal": goal, "pos_label": self.positive, "random_state": self.seed}
        return {name: value for name, value in (options | columns).items() if value is not None}

    def __getitem__(self, name: str) -> Result:
        by_name = {result.model: result for result in self.models}
        by_name |= {result.name: result for result in (*self.models, *self.results)}
        by_name |= {self.score.name: self.score} if self.score else {}
        if name not in by_name:
            reasons = [skipped.reason for skipped in self.skipped if skipped.name == name]
            raise KeyError(
                f"No result for {name!r}."
                + (f" {reasons[0]}" if reasons else did_you_mean(name, by_name))
            )
        return by_name[name]

    def __iter__(self) -> Iterator[Result]:
        return iter(self.results)

    def __repr__(self) -> str:
        width = max(len(result.name) for result in self.results)
        spans = ((r.name, r.figure(self.metric)) for r in self.results)
        rows = [
            f"  {name:{width}}  {s.mean:.3f} ({s.low:.3f} to {s.high:.3f})" for name, s in spans
        ]
        about = [*self.split_in_words, *self.further_in_words, self.verdict]
        return "\n".join([f"Study of {self.metric}:", *rows, *about])

    def to_dict(self) -> dict[str, Any]:
        """Return the study as plain values, as ``steelyard compare --json`` prints it."""
        return _finite(
            {
                "positive": self.positive,
                "classes": {str(label): count for label, count in self.classes.items()},
                "metric": self.metric,
                "goal": None if self.goal is None else str(self.goal),
                "verdict": self.verdict,
                "winner": self.winner,
                "tied": list(self.tied),
                "design": {
                    "scheme": self.scheme,
                    "folds": self.folds,
                    "repeats": self.repeats,
                    "seed": self.seed,
                    **self._about_further(),
                },
                "split": {
                    k: list(v) if isinstance(v, tuple) else v for k, v in vars(self.split).items()
                },
                "results": [result.to_dict() for result in self.results],
                "models": [result.to_dict() for result in self.models],
                **self._about_score(),
                "advice": {
                    "model": self.advised.model,
                    "method": self.advised.method,
                    "ratio": self.advised.ratio,
                    "command": self.command,
                },
                "skipped": [asdict(skipped) for skipped in self.skipped],
                "warnings": list(self.warnings),
            }
        )

    def _about_further(self) -> dict[str, Any]:
        if not self.further_repeats:
            return {}
        return {"further_repeats": self.further_repeats, "drawn_further": self.drawn_further}

    def _about_score(self) -> dict[str, Any]:
        if self.score is None:
            return {}
        gaps = {name: asdict(gap) for name, gap in self.against_score.items()}
        return {"score": self.score.to_dict(), "against_score": gaps}

    def to_frame(self, library: Literal["pandas", "polars"] | None = None) -> Any:
        """A row for each method, with each metric's mean, `_low` and `_high`.

        Parameters
        ----------
        library : {"pandas", "polars"}, optional
            By default polars if `X` was a polars frame or pandas is not installed, else pandas.
        """
        return frame_of(list(map(_row_of, self.results)), library or self._library)

    def to_html(self, path: str | Path | None = None, *, by: Any = None) -> str | None:
        """The report: one HTML page that needs no network and holds no rows.

        To find which columns matter, the advised method is fitted again on up to five folds.

        Parameters
        ----------
        path : str or Path, optional
            Where to write it, whole or not at all. Without one, the page is returned.
        by : column name, list of names, vector, or dict of vectors, optional
            Also give results for each subgroup of these columns.

        Examples
        --------
        >>> from steelyard import compare
        >>> X, y = [[i % 7, i] for i in range(60)], [i % 7 == 0 for i in range(60)]
        >>> study = compare(X, y, methods=[], model="logistic", repeats=1, n_jobs=1)
        >>> study.to_html()[:15]
        '<!DOCTYPE html>'
        """
        from steelyard._app.report.study import study_to_html

        return study_to_html(self, path, by)

    def _repr_html_(self) -> str:
        from steelyard._app.report.study import study_card

        return study_card(self)


def _row_of(result: Result) -> dict[str, Any]:
    row: dict[str, Any] = {"method": result.name, "model": result.model}
    for prefix, spans in (("", result.metrics), ("tuned_", result.tuned), ("goal_", result.goal)):
        for metric, span in (spans or {}).items():
            name = prefix + metric
            row |= {name: span.mean, f"{name}_low": span.low, f"{name}_high": span.high}
    gap = {} if result.difference is None else asdict(result.difference)
    names = {"difference": "mean", "difference_low": "low", "difference_high": "high"}
    names |= {"p_value": "p_value", "finding": "finding"}
    return row | {name: gap.get(key) for name, key in names.items()} | {"seconds": result.seconds}


def _finite(value: Any) -> Any:
    """Replace NaN and infinity by None, since JSON has neither."""
    if isinstance(value, dict):
        return {key: _finite(item) for key, item in value.items()}
    if isinstance(value, list):
        return list(map(_finite, value))
    return None if isinstance(value, float) and not math.isfinite(value) else value
