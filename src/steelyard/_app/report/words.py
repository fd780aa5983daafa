"""How the report spells numbers and names. `report.js` spells the slider's figures alike."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Any

from steelyard._core import words
from steelyard._core.progress import printable
from steelyard._evaluation.stats.paired_tests import Interval
from steelyard.metrics import Fidelity

NOTHING = "–"
ERRORS = {
    "mean": "Error of the mean",
    "variance": "Error of the variance",
    "ks": "KS distance",
    "energy": "Energy distance",
}
_FINDINGS = {"better": "▲ better", "worse": "▼ worse", "unclear": "within noise"}


def clipped(text: str, length: int) -> str:
    return text if len(text) <= length else text[: length - 1] + "…"


def name(value: Any) -> str:
    return clipped(printable(value).replace("\n", "\\n"), 60) or "(empty)"


def count(value: float, decimals: int = 0) -> str:
    return f"{value:,.{decimals}f}"


def percent(value: float | None, decimals: int = 1) -> str:
    return NOTHING if value is None or not math.isfinite(value) else words.percent(value, decimals)


def decimals_for(value: float, usual: int = 3) -> int:
    """Return `usual` decimals, or more for a figure that would round to 0."""
    small = 1e-7 < abs(value) < 10**-usual
    return 1 - math.floor(math.log10(abs(value))) if small else usual


def figure(value: float | None, decimals: int = 3, sign: str = "") -> str:
    if value is None or not math.isfinite(value):
        return NOTHING
    decimals = 0 if abs(value) >= 1000 else decimals
    return f"{round(value, decimals) + 0.0:{sign},.{decimals}f}".replace("-", "−")


def small(value: float) -> str:
    """Format a sampling error to two significant digits."""
    if 0 < value < 1e-6:
        return "< 0.000001"
    return figure(value, max(0, 1 - math.floor(math.log10(value))) if value else 0)


def reach(span: Interval, decimals: int = 3, sign: str = "") -> str:
    return f"{figure(span.low, decimals, sign)} to {figure(span.high, decimals, sign)}"


def times(factor: float) -> str:
    if 0 < factor < 0.005:
        return "< 0.01×"
    return f"{factor:,.0f}×" if factor >= 10 else f"{factor:.{1 if factor >= 2 else 2}f}×"


def finding(outcome: str) -> str:
    return _FINDINGS.get(outcome, outcome)


def random_sampling(fidelity: Fidelity) -> str:
    return f"random {'over' if fidelity.n_sampled > fidelity.n_rows else 'under'}-sampling"


def capital(text: str) -> str:
    return text[:1].upper() + text[1:]


FILTERS: dict[str, Callable[..., Any]] = {
    spell.__name__: spell
    for spell in (name, count, percent, decimals_for, figure, small, reach, times, finding, capital)
}
