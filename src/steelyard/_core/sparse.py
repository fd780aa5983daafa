"""`scipy.sparse`, imported on first use: that takes longer than reading a small table."""

import sys
from importlib import import_module
from typing import Any


def issparse(value: Any) -> bool:
    module = sys.modules.get("scipy.sparse")
    # Another thread may be importing it just now.
    return hasattr(module, "issparse") and bool(module.issparse(value))  # type: ignore[union-attr]


def __getattr__(name: str) -> Any:
    if name.startswith("__"):
        raise AttributeError(name)
    return getattr(import_module("scipy.sparse"), name)
