"""Brings the document of an older model up to today's format, one version at a time.

A document is the model as plain values and arrays, with a tag for each record.
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import MISSING
from dataclasses import fields as dataclass_fields
from typing import Any

import numpy as np

from steelyard._features.categories import pack
from steelyard._model.file.codec import CLASSES, encode, rebuild
from steelyard._model.model import Model
from steelyard._model.parameters import Parameter
from steelyard._moved import PickledRecord

Document = dict[str, Any]

_VOTE_FLOOR = 0.002  # What version 1 added to every forest's shares.


def _from_version_1(model: Document) -> None:
    _one_part_for_each_member(model["blend"])
    model["threshold_counts"] = model.pop("tally")
    _contracts_apart_from_encoders(model)
    _histograms_that_name_their_column(model)


def _one_part_for_each_member(blend: Document) -> None:
    """Split each member that averaged several parts into one member for each part."""
    members, weights = [], []
    for member, weight in zip(blend["members"], blend["weights"], strict=True):
        blend["intercepts"] = blend["intercepts"] + weight * member["offsets"]
        for part in member["parts"]:
            votes = part.get("trees", part).get("sums_to") == "shares"
            members.append({"type": "Member", "part": part, "floor": _VOTE_FLOOR * votes})
            weights.append(weight / len(member["parts"]))
    blend["members"], blend["weights"] = members, np.array(weights, dtype=np.float64)


def _contracts_apart_from_encoders(model: Document) -> None:
    """Move each field's encoder out of the field, and its bins off the encoder's scale."""
    model["usual_values"] = [_usual_value(f) for f in model["schema"]["fields"] if f["feature"]]
    fields, features, roles = model["schema"]["fields"], list[Document](), []
    for position, field in enumerate(fields):
        feature, kind = field.pop("feature"), field["kind"]
        role = {"text": "category", "date": "time"}.get(kind, "number")
        unused = None if feature else "it was dropped, empty, or text that never repeats"
        field |= {"role": role, "contract": None, "is_feature": bool(feature), "unused": unused}
        field |= {"may_be_code": False, "has_words": False, "missing_share": 1.0}
        name = field["name"] or f"column {position}"
        about = {"name": name, "role": role, "used": not unused, "note": unused or ""}
        roles.append({"type": "ColumnRole", **about})
        if feature:
            histogram = model["histograms"][len(features)]
            features.append(_encoder_of(field, feature, len(features), histogram))
    model["schema"] |= {"missing": model["origin"].pop("missing"), "history": None}
    model["encoder"] = {"type": "Encoder", "features": features}
    model["summary"]["columns"] = roles


def _usual_value(field: Document) -> float | None:
    """Return a field's median, or the code of its commonest category. Times were in days."""
    old = field["feature"]
    if old["type"] in ("Number", "Moment"):
        median = float(old.get("trend", old)["median"])
        if field["kind"] == "boolean":
            return float(round(median))
        return median if field["kind"] == "number" else median * 86_400
    known = [level for level in (*old["levels"], *old["implied"]) if level is not None]
    commonest = next(iter((*old["implied"], *old["levels"])), None)
    return None if commonest is None else float(known.index(commonest))


def _encoder_of(
    field: Document, old: Document, column: int, histogram: Document | None
) -> Document:
    unbounded = {"column": column, "low": None, "high": None, "flags_beyond": False}
    unknown = 1.0
    if histogram:
        shares = histogram["counts"] / histogram["counts"].sum()
        unknown, field["missing_share"] = shares[-2:].tolist()
    if old["type"] == "Moment":
        field["contract"] = {
            "type": "DateContract",
            "date_order": "",
            "zoned": None,
            "has_times": False,
        }
        return old | {"column": column, "trend": old["trend"] | unbounded}
    if old["type"] == "Number":
        field["contract"] = {"type": "DurationContract"}
        if field["kind"] != "duration":
            field["contract"] = {"type": "NumberContract", "unit": "", "decimal": ""}
            field["contract"] |= {
                "word_share": 0.0,
                "has_bounds": False,
                "small": None,
                "large": None,
            }
        if histogram:
            histogram["edges"] = histogram["edges"] * old["scale"] + old["median"]
        return old | unbounded
    known = [level for level in (*old["levels"], *old["implied"]) if level is not None]
    field["contract"] = {"type": "CategoryContract", "vocabulary": pack(known)}
    field["contract"] |= {"keeps_case": False, "keeps_numerals": False, "unknown_share": unknown}
    if histogram:
        histogram["edges"] = np.arange(len(known)) + 0.5
    codes = [-1 if level is None else known.index(level) for level in old["levels"]]
    return {"type": "Category", "column": column, "codes": codes}


def _histograms_that_name_their_column(model: Document) -> None:
    """Give each histogram its column. They were listed by input, with null for none."""
    kinds = [field["kind"] for field in model["schema"]["fields"] if field["is_feature"]]
    aspects = {"text": "common categories", "date": "missing values"}
    model["histograms"] = [
        old
        | {"column": j, "aspect": aspects.get(kind, "deciles"), "design_effect": 1.0, "lead": 0.0}
        for j, (kind, old) in enumerate(zip(kinds, model["histograms"], strict=True))
        if old
    ]


def _from_version_2(model: Document) -> None:
    """Move the calibrator out of the blend, and the encoder into it."""
    blend = model.pop("blend")
    model["calibrator"] = blend.pop("calibrator")
    model["source"] = {"type": "Blend", "encoder": model.pop("encoder"), **blend}
    settings = _parameters_shown_by(model).items()
    model["parameters"] = [encode(Parameter.of(name, value)) for name, value in settings]
    for candidate in model["summary"]["candidates"]:  # Format 2 recorded this only in words.
        candidate["stopped_early"] = str(candidate.get("skipped")).startswith("It added little")


def _parameters_shown_by(model: Document) -> dict[str, Any]:
    """Infer the estimator's parameters from the model, since version 2 did not store them."""
    fields, history = model["schema"]["fields"], model["schema"]["history"]
    names = [j if field["name"] is None else field["name"] for j, field in enumerate(fields)]
    found: dict[str, Any] = {}
    if dropped := [names[j] for j, f in enumerate(fields) if f["unused"] == "it was dropped"]:
        found["drop"] = dropped
    if history is not None:
        delay = history["label_delay"]
        found["entities"] = [names[j] for j in history["entities"]]
        found["label_delay"] = f"{delay:f}s" if history["dated"] else delay
    if (model["odds_factors"] != 1).any():
        found["prevalence"] = dict(zip(model["classes"], model["prior"].tolist(), strict=True))
    for name in ("model", "treatment"):
        if len(tried := {each[name] for each in model["summary"]["candidates"]}) == 1:
            found[name] = tried.pop()
    return found


def _add_newer_fields(value: Any) -> None:
    """Give each record the fields that it lacks. A new field's default is the older behaviour."""
    if isinstance(value, dict):
        tag = value.get("type")
        for field in (
            dataclass_fields(CLASSES[tag]) if isinstance(tag, str) and tag in CLASSES else ()
        ):
            if field.name not in value and field.default is not MISSING:
                value[field.name] = encode(field.default)
        value = list(value.values())
    for item in value if isinstance(value, list) else ():
        _add_newer_fields(item)


_STEPS: tuple[Callable[[Document], None], ...] = (_from_version_1, _from_version_2)
VERSION = len(_STEPS) + 1


def migrate(model: Document, version: int) -> Document:
    if version < VERSION:
        for step in _STEPS[version - 1 :]:
            step(model)
        _add_newer_fields(model)
    return model


def pickled_form(model: Model) -> tuple[int, Document]:
    """Return a model as its file's document, so that a pickle names none of its classes."""
    return VERSION, encode(model)


def unpickled(stored: tuple[int, Document] | PickledRecord, version_of_objects: int) -> Model:
    """Undo `pickled_form`. Some earlier releases pickled the model's own objects."""
    version, document = (
        stored if isinstance(stored, tuple) else (version_of_objects, encode(stored))
    )
    for cached in ("reference", "_tie_breaker"):
        document.pop(cached, None)
    return rebuild(migrate(document, version))
