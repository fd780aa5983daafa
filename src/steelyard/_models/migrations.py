"""Brings the document of an older model up to today's format, one version at a time.

A document is the model as plain values and arrays, with a tag for each record.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np

Document = dict[str, Any]

_VOTE_FLOOR = 0.002  # What version 1 added to every forest's shares.


def _from_version_1(model: Document) -> None:
    _one_part_for_each_member(model["blend"])
    model["threshold_counts"] = model.pop("tally")


def _one_part_for_each_member(blend: Document) -> None:
    """A member was the mean logits of several parts, plus offsets. The blend is linear in both."""
    members, weights = [], []
    for member, weight in zip(blend["members"], blend["weights"], strict=True):
        blend["intercepts"] = blend["intercepts"] + weight * member["offsets"]
        for part in member["parts"]:
            votes = part.get("trees", part).get("sums_to") == "shares"
            members.append({"type": "Member", "part": part, "floor": _VOTE_FLOOR * votes})
            weights.append(weight / len(member["parts"]))
    blend["members"], blend["weights"] = members, np.array(weights, dtype=np.float64)


_STEPS: tuple[Callable[[Document], None], ...] = (_from_version_1,)
VERSION = len(_STEPS) + 1


def migrate(model: Document, version: int) -> Document:
    for step in _STEPS[version - 1 :]:
        step(model)
    return model
