"""An equation or a scorecard as plain data in the user's own terms, and its printed form.

A class's log-odds are its intercept plus, for each term, those of the band that the row falls in,
and the value of any curve. The probabilities are the softmax of these sums, in which the baseline
class has 0.
"""

from __future__ import annotations

import math
from collections.abc import Iterator
from dataclasses import asdict, dataclass, replace
from numbers import Real
from textwrap import fill, wrap
from typing import Any, Literal

from steelyard._core.words import listed, percent, shown
from steelyard._features.bands import Measure
from steelyard._features.value_words import number_words
from steelyard._model.summary import as_plain
from steelyard.exceptions import InvalidParameterError, Remedy

_LABEL_WIDTH, _TEXT_WIDTH = 50, 100


@dataclass(frozen=True, kw_only=True)
class Line:
    """One line of a printed model. Its figures are for each of the formula's `classes`."""

    label: str
    log_odds: tuple[float, ...]
    odds_ratios: tuple[float, ...] = ()
    interval: tuple[float, float] | None = None  # The odds ratio's, at 95%.
    share: float | None = None  # Of the training rows.
    points: int | None = None

    @property
    def figures(self) -> list[str]:
        """The log-odds as they are printed."""
        return [f"{b:+.3f}" for b in self.log_odds]

    @property
    def interval_words(self) -> str:
        return " to ".join(number_words(end, 3) for end in self.interval or ())


@dataclass(frozen=True, kw_only=True)
class Band(Line):
    """These `categories`, or the values from `low` to below `high`. The commonest has 0."""

    low: float | None = None
    high: float | None = None
    categories: tuple[str, ...] = ()  # In their usual spelling: the field's contract finds others.
    code: float | None = None  # A special code.


@dataclass(frozen=True, kw_only=True)
class Coefficient(Line):
    """The log-odds for each unit of an expression in x, which is the label."""

    @property
    def figures(self) -> list[str]:
        # The cubes of a spline nearly cancel, and so need more digits than a line does.
        return [f"{b:+.{5 if self.odds_ratios else 8}g}" for b in self.log_odds]


@dataclass(frozen=True, kw_only=True)
class Contrast(Line):
    """An odds ratio between two values of x. It helps to read a curve, and is not added."""

    @property
    def figures(self) -> list[str]:
        return [""] * len(self.log_odds)


@dataclass(frozen=True)
class Curve:
    """A number's straight line or spline, in x: the column's value divided by `unit`.

    The `coefficients` are of x - `reference`, then of max(min(x, last knot) - knot, 0)³ for each
    other knot, and of max(x - last knot, 0).
    """

    reference: float  # Also what a missing value is taken for.
    low: float | None  # x is held within these.
    high: float | None
    unit: float
    scale: float  # The model holds (x - reference) / scale as a float32.
    knots: tuple[float, ...]
    coefficients: tuple[Coefficient, ...]
    contrasts: tuple[Contrast, ...]


@dataclass(frozen=True)
class Term:
    """One column's bands. Dates are seconds since 1970, durations seconds, and Monday is 0."""

    name: str  # For a reader, such as "paid_at: hour".
    column: str
    input: int  # Its place among the schema's inputs.
    measure: Measure
    bands: tuple[Band, ...]  # Ranges rise, and cover all values but the special ones.
    other: Band | None  # Any category that no band lists.
    missing: Band
    special: tuple[Band, ...] = ()
    curve: Curve | None = None

    @property
    def lines(self) -> list[Line]:
        bands = [*self.bands, *self.special, *([self.other] if self.other else []), self.missing]
        if self.curve is None:
            return [*bands]
        # A curve's ordinary values are its reference band, which adds nothing and has no label.
        return [*self.curve.coefficients, *self.curve.contrasts, *(b for b in bands if b.label)]


@dataclass(frozen=True)
class PointScale:
    """A total of `score` means `odds` to 1 against the positive class; `double` doubles them."""

    score: float
    odds: float
    double: float
    base: int  # The points that every row starts with.


@dataclass(frozen=True, repr=False)
class Formula:
    """An equation or a scorecard in the user's own units, calibrated. `print` shows it whole.

    Attributes
    ----------
    kind : {"equation", "scorecard"}
    classes : tuple of str
        Those that have figures: all but the baseline, in the model's order.
    baseline : str
        Of two classes, the one that is not positive; of many, the commonest such.
    intercepts : tuple of float
    terms : tuple
        The strongest first. Each has a `column`, and `lines` with a `label`, `log_odds`,
        `odds_ratios`, the odds ratio's 95% `interval` and any `points`. A number in an equation
        also has a `curve`, with its `reference`, `knots` and `coefficients`.
    without_effect : tuple of str
        The columns that no term reads.
    calibration_slope : float
        What the fitted log-odds were multiplied by. It is in all the figures.
    intercept_interval : tuple of two floats, or None
        In log-odds, at 95%.
    points : object or None
        The scale of any points: `score`, `odds` and `double` as given, and the `base` points.
    """

    kind: Literal["equation", "scorecard"]
    classes: tuple[str, ...]
    baseline: str
    intercepts: tuple[float, ...]
    terms: tuple[Term, ...]
    without_effect: tuple[str, ...]
    calibration_slope: float
    intercept_interval: tuple[float, float] | None = None
    points: PointScale | None = None

    def to_dict(self) -> dict[str, Any]:
        """The formula as plain values, for JSON."""
        return as_plain(asdict(self))

    @property
    def notes(self) -> list[str]:
        """Sentences that tell a reader how to use the formula."""
        add = "Add the intercept and the log-odds of one line for each column."
        if any(term.curve for term in self.terms):
            add = (
                "Add the intercept, the log-odds of each line that describes the row, and those of "
                "each × line times its expression, where x is the column's value."
            )
        use = f"The probability of {self.classes[0]!r} is 1 / (1 + exp(-sum))."
        if len(self.classes) > 1:
            use = (
                f"Each class's odds against {self.baseline!r} are exp(sum), and its probability "
                "those odds over 1 plus the odds of all."
            )
        unused = (
            f" Without effect: {listed(self.without_effect, 50)}." if self.without_effect else ""
        )
        notes = [
            f"{add} {use} A line with no training rows has its column's mean effect.",
            "Log-odds are against the column's commonest line. They are shrunk towards 0, and "
            f"calibrated: held-out rows scaled them by {self.calibration_slope:.2f}.{unused}",
        ]
        if scale := self.points:
            notes.append(
                "Or add the points, of which more mean less risk. The probability is then 1 / (1 + "
                f"{scale.odds:.15g} × 2^((total - {scale.score:.15g}) / {scale.double:.15g})), "
                "apart from the rounding of each line to a whole number."
            )
        return notes

    def __repr__(self) -> str:
        header, lines = table_of(self)
        rows = [header, *([c if c.isprintable() else ascii(c) for c in row] for row in lines)]
        widths = [max(map(len, cells)) for cells in zip(*rows, strict=True)]
        aligned = "  ".join(f"{{:{'<' if at < 2 else '>'}{n}}}" for at, n in enumerate(widths))
        table = "\n".join(aligned.format(*row).rstrip() for row in rows)
        return "\n\n".join(
            [table, *(fill(n, _TEXT_WIDTH, break_on_hyphens=False) for n in self.notes)]
        )


def table_of(formula: Formula) -> tuple[list[str], list[list[str]]]:
    """Return the header and the rows of the printed table. Its first two columns are words."""
    figures = ["log-odds", "odds ratio"]
    if len(formula.classes) > 1:
        figures = [f"{label}: {figure}" for label in formula.classes for figure in figures]
    header = ["column", "value", "rows", *figures, "95% interval", "points"]
    first = Line(
        label="",
        log_odds=formula.intercepts,
        points=formula.points.base if formula.points else None,
    )
    rows = [*_rows("(intercept)", first)]
    for term in formula.terms:
        for place, line in enumerate(term.lines):
            rows += _rows("" if place else term.name, line)
    kept = [True] * (len(header) - 2) + [bool(formula.intercept_interval), bool(formula.points)]
    header, *rows = ([c for c, keep in zip(r, kept, strict=True) if keep] for r in [header, *rows])
    return header, rows


def _rows(name: str, line: Line) -> Iterator[list[str]]:
    ratios = [number_words(ratio, 3) for ratio in line.odds_ratios] or [""] * len(line.log_odds)
    cells = [
        "" if line.share is None else percent(line.share),
        *(cell for pair in zip(line.figures, ratios, strict=True) for cell in pair),
        line.interval_words,
        "" if line.points is None else str(line.points),
    ]
    first, *rest = wrap(line.label, _LABEL_WIDTH, break_on_hyphens=False) or [""]
    yield [name, first, *cells]
    yield from (["", f"  {more}", *[""] * len(cells)] for more in rest)


def with_points(formula: Formula, scale: Any) -> Formula:
    """Give a scorecard whole-number points, from a base score, its odds and the doubling points."""
    values: list[Any] = list(scale) if isinstance(scale, list | tuple) else []
    if len(values) != 3 or not (
        all(isinstance(value, Real) and abs(float(value)) < 1e9 for value in values)
        and min(values[1:]) > 0
    ):
        raise InvalidParameterError(
            "Points take three numbers: a score, the odds against the positive class at that "
            f"score, and the points that double them. The last two exceed 0. Got {shown(scale)}.",
            code="bad_points",
            remedy=Remedy("Pass points=(600, 50, 20), say.", "Give --points 600,50,20, say."),
        )
    if formula.kind != "scorecard" or len(formula.classes) > 1:
        raise InvalidParameterError(
            "Only a scorecard of two classes has points.",
            code="not_a_scorecard",
            remedy=Remedy(
                "Fit one class against the rest, with model='scorecard'.",
                "Fit one class against the rest, with --model scorecard.",
            ),
        )
    score, odds, double = map(float, values)
    factor = double / math.log(2)

    def scored(band: Band) -> Band:
        return replace(band, points=round(-factor * band.log_odds[0]))

    terms = (
        replace(
            term,
            bands=tuple(map(scored, term.bands)),
            special=tuple(map(scored, term.special)),
            other=term.other and scored(term.other),
            missing=scored(term.missing),
        )
        for term in formula.terms
    )
    base = round(score - factor * (math.log(odds) + formula.intercepts[0]))
    return replace(formula, terms=tuple(terms), points=PointScale(score, odds, double, base))
