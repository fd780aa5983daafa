"""Tables and figures as the manual writes them."""

import math
from collections.abc import Iterable, Sequence
from typing import Any


def section(title: str) -> str:
    return f"## {title}"


def table(header: Sequence[str], rows: Iterable[Sequence[Any]], digits: int = 3) -> str:
    cells = [[f"{c:.{digits}f}" if isinstance(c, float) else str(c) for c in row] for row in rows]
    first = cells[0] if cells else header
    rule = ["--:" if cell.lstrip("*+−-")[:1].isdigit() else "---" for cell in first]
    lines = [f"| {' | '.join(line)} |" for line in (header, *cells)]
    return "\n".join([lines[0], f"|{'|'.join(rule)}|", *lines[1:]])


def interval(mean: float, low: float, high: float, digits: int = 3, signed: bool = False) -> str:
    centre, *ends = (
        f"{value:{'+' if signed else ''}z.{digits}f}".replace("-", "−")
        for value in (mean, low, high)
    )
    return centre if math.isnan(low) else f"{centre} ({ends[0]} to {ends[1]})"
