"""Geometry for the inline SVG, which takes its colours from the style sheet."""

from __future__ import annotations

import math
from collections.abc import Iterable
from dataclasses import dataclass, field

import numpy as np
from markupsafe import Markup

from steelyard._core.arrays import Floats
from steelyard._evaluation.stats.paired_tests import Interval

WIDTH, HEIGHT = 260, 180  # Of a chart's plotting area.


@dataclass(frozen=True)
class Axis:
    low: float = 0.0
    high: float = 1.0
    power: float = 1.0  # A square root opens up the small values of a rare class.
    percent: bool = True

    @classmethod
    def around(cls, values: Iterable[float], *, power: float = 1.0, percent: bool = False) -> Axis:
        finite = [value for value in values if math.isfinite(value)] or [0.0]
        low, high = min(finite), max(finite)
        high = high if high - low > 1e-9 else low + 0.01
        step = _round_step(high - low)
        low, high = math.floor(low / step + 1e-9) * step, math.ceil(high / step - 1e-9) * step
        return cls(low, high, power, percent)

    @classmethod
    def over(cls, spans: Iterable[Interval], *also: float) -> Axis:
        return cls.around([*also, *(end for s in spans for end in (s.low, s.value, s.high))])

    def share(self, values: Floats | float) -> Floats:
        along = (np.asarray(values, dtype=float) - self.low) / (self.high - self.low)
        return np.nan_to_num(along).clip(0, 1) ** self.power

    def at(self, value: float) -> str:
        return f"{100 * self.share(value):.1f}%"

    def spell(self, value: float) -> str:
        text = f"{100 * value:.6g}%" if self.percent else f"{round(value, 12) + 0.0:,.6g}"
        return text.replace("-", "−")

    @property
    def ticks(self) -> list[tuple[float, str]]:
        """Each tick's share of the axis, and its label."""
        if self.power != 1:
            inner = (float(f"{self.high * part:.1g}") for part in (0.05, 0.2, 0.5))
            values = [0, *inner, self.high]
        else:
            step = _round_step(self.high - self.low)
            first, last = math.ceil(self.low / step - 1e-9), math.floor(self.high / step + 1e-9)
            values = [step * multiple for multiple in range(first, last + 1)]
        return [(round(float(self.share(value)), 4), self.spell(value)) for value in values]


def _round_step(length: float) -> float:
    unit = 10.0 ** math.floor(math.log10(length / 5))
    return next(unit * factor for factor in (1, 2, 5, 10) if 5.001 * unit * factor >= length)


@dataclass(frozen=True)
class Line:
    style: str
    path: Markup
    label: str | None


@dataclass(frozen=True)
class Chart:
    key: str  # The script finds a chart, and knows how to mark it, by this.
    title: str
    caption: str
    x_label: str
    x: Axis
    y: Axis
    lines: list[Line] = field(default_factory=list)

    def _points(self, xs: Floats, ys: Floats) -> list[str]:
        pairs = zip(WIDTH * self.x.share(xs), HEIGHT * (1 - self.y.share(ys)), strict=True)
        return [f"{x:.1f} {y:.1f}" for x, y in pairs]

    def line(self, style: str, xs: Floats, ys: Floats, label: str | None = None) -> None:
        points = dict.fromkeys(self._points(xs, ys))
        self.lines.append(Line(style, Markup("M" + "L".join(points) if points else ""), label))

    def outline(self, style: str, pieces: Iterable[Floats]) -> None:
        """Draw contour lines, each piece an array of (x, y) that may close on itself."""
        paths = ("M" + "L".join(self._points(*piece.T)) for piece in pieces if len(piece))
        self.lines.append(Line(style, Markup("".join(paths)), None))

    def band(self, xs: Floats, lows: Floats, highs: Floats) -> None:
        points = self._points(np.append(xs, xs[::-1]), np.append(lows, highs[::-1]))
        self.lines.append(Line("band", Markup("M" + "L".join(points) + "Z"), None))

    def level(self, value: float, label: str) -> None:
        self.line("guide", np.array([self.x.low, self.x.high]), np.full(2, value), label)

    def diagonal(self, label: str) -> None:
        ends = np.array([self.x.low, self.x.high])
        self.line("guide", ends, ends, label)

    def whiskers(self, xs: Floats, ys: Floats, lows: Floats, highs: Floats) -> None:
        bars = zip(self._points(xs, lows), self._points(xs, highs), strict=True)
        self.lines.append(Line("whisker", Markup("".join(f"M{a}L{b}" for a, b in bars)), None))
        dots = "".join(f"M{point}h0" for point in self._points(xs, ys))
        self.lines.append(Line("dots", Markup(dots), None))
