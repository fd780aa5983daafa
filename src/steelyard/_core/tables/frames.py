"""Results as a data frame of the user's library."""

from __future__ import annotations

import importlib
import importlib.util
from typing import Any

from steelyard._core.params import one_of


def frame_of(rows: list[dict[str, Any]], library: str | None) -> Any:
    """Return a pandas or polars frame. By default it is of pandas, if that is installed."""
    chosen = library or ("pandas" if importlib.util.find_spec("pandas") else "polars")
    one_of("pandas", "polars").check("library", chosen, "to_frame")
    return importlib.import_module(chosen).DataFrame(rows)
