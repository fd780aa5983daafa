"""The command `methods`."""

from dataclasses import dataclass
from typing import Any

from steelyard._training.learners.builtin import MODELS
from steelyard._training.recipes.methods import METHODS, OTHER_METHODS


@dataclass(frozen=True)
class MethodList:
    methods: list[dict[str, Any]]
    other_methods: list[dict[str, Any]]  # For many labels, and for a numeric target.
    models: dict[str, str]  # What each is.

    def to_dict(self) -> dict[str, Any]:
        return {**vars(self), "models": list(self.models)}


def methods() -> MethodList:
    """List the methods, and when each fits."""
    keys = ("name", "family", "does", "fits", "default", "resamples", "target")
    listed, others = (
        [{key: getattr(method, key) for key in keys} for method in registry.values()]
        for registry in (METHODS, OTHER_METHODS)
    )
    return MethodList(listed, others, {model.name: model.description for model in MODELS.values()})
