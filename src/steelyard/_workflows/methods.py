"""The command `methods`."""

from dataclasses import dataclass
from typing import Any

from steelyard._recipes.methods import METHODS
from steelyard._recipes.models import MODELS


@dataclass(frozen=True)
class MethodList:
    methods: list[dict[str, Any]]
    models: dict[str, str]  # What each is.

    def to_dict(self) -> dict[str, Any]:
        return {"methods": self.methods, "models": list(self.models)}


def methods() -> MethodList:
    """List the methods, and when each fits."""
    keys = ("name", "family", "does", "fits", "default", "resamples")
    listed = [{key: getattr(method, key) for key in keys} for method in METHODS.values()]
    return MethodList(listed, {model.name: model.does for model in MODELS.values()})
