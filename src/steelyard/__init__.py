"""Classification where the class that matters is rare."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from steelyard import _moved  # noqa: F401  Older pickles name modules that have moved.

if TYPE_CHECKING:
    from steelyard._core.versions import show_versions
    from steelyard.base import FunctionSampler
    from steelyard.classifier import RareEventClassifier, load
    from steelyard.model_selection import compare

__version__ = "0.2.0"
__all__ = [
    "FunctionSampler",
    "RareEventClassifier",
    "__version__",
    "compare",
    "load",
    "show_versions",
]

# Everything loads on first use, so that importing one sampler does not import them all.
_HOME_OF = {
    "FunctionSampler": "base",
    "RareEventClassifier": "classifier",
    "load": "classifier",
    "compare": "model_selection",
    "show_versions": "_core.versions",
}
_MODULES = (
    "base",
    "calibration",
    "classifier",
    "combine",
    "datasets",
    "decision",
    "ensemble",
    "exceptions",
    "features",
    "io",
    "keras",
    "metrics",
    "model_selection",
    "multilabel",
    "over_sampling",
    "pipeline",
    "plot",
    "regression",
    "tensorflow",
    "torch",
    "under_sampling",
    "utils",
)


def __getattr__(name: str) -> Any:
    if name in _MODULES:
        return import_module(f"{__name__}.{name}")
    if name in _HOME_OF:
        return getattr(import_module(f"{__name__}.{_HOME_OF[name]}"), name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")


def __dir__() -> list[str]:
    return sorted({*__all__, *_MODULES})
