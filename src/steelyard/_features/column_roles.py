"""What became of each column, in words for a user."""

from __future__ import annotations

from collections.abc import Collection
from dataclasses import dataclass

from steelyard._features.bands import BandEncoder
from steelyard._features.encoders import DatetimeEncoder, NumberEncoder, OneHotEncoder
from steelyard._features.fields import Role
from steelyard._features.schema import Schema
from steelyard._features.screening import is_also_a_quantity
from steelyard._features.table_encoding import Encoder, Feature
from steelyard._features.target_encoder import TargetEncoder


@dataclass(frozen=True)
class ColumnRole:
    """What a model makes of one column.

    Attributes
    ----------
    name : str
    role : {"number", "amount", "category", "text", "time", "id"}
        An amount is a number whose recent mean is followed for each entity.
    used : bool
    note : str
        How it is used, or why it is not.
    """

    name: str
    role: Role
    used: bool
    note: str


def column_roles(
    schema: Schema, encoder: Encoder | None = None, n_rows: int = 0, codes: Collection[int] = ()
) -> tuple[ColumnRole, ...]:
    """Describe how each column is used by an `encoder` that learned from `n_rows`.

    Without an encoder, `codes` are the inputs whose whole numbers were found to be categories.
    """
    uses: dict[int, list[str]] = {j: [] for j in range(len(schema.fields))}
    coded = {schema.features[place] for place in codes}
    for feature in encoder.features if encoder else ():
        own = [schema.features[place] for place in feature.columns if place < len(schema.features)]
        for j in own:
            others = " and ".join(schema.name_of(other) for other in own if other != j)
            uses[j].append(f"crossed with {others}" if others else _use(feature))
        rated = isinstance(feature, TargetEncoder) and len(own) == 1
        if rated and not is_also_a_quantity(feature.values[0], feature.counts, n_rows):  # type: ignore[union-attr]
            coded.add(own[0])
    if history := schema.history:
        for j in history.columns:
            uses[j].append("its history" if j in history.entities else "in the history")
    roles = []
    for j, field in enumerate(schema.fields):
        role = "category" if j in coded and field.may_be_code else field.role
        role = "amount" if history and j in history.amounts else role
        role = "id" if history and j in history.entities and not field.is_feature else role
        unused = field.why_unused
        if encoder and not unused and not uses[j]:
            unused = "none of its values recurs enough among the rows that were learned from"
            if field.has_words:
                unused = "an equation or a scorecard reads no free text"
        note = unused or ", ".join(use for use in uses[j] if use)
        roles.append(ColumnRole(schema.name_of(j), role, unused is None, note))
    return tuple(roles)


def _use(feature: Feature) -> str:
    if isinstance(feature, NumberEncoder):
        return "extreme values set apart" if feature.flags_beyond else ""
    if isinstance(feature, DatetimeEncoder):
        names = {1.0: "time of day", 7.0: "day of the week", 365.25: "time of year"}
        return ", ".join(
            ["trend"] * bool(feature.trend) + [names.get(c, "cycle") for c in feature.cycles]
        )
    if isinstance(feature, BandEncoder):
        uses = {"category": "common values", "hour": "time of day", "weekday": "day of the week"}
        return uses.get(feature.measure, "bands" if len(feature.edges) else "")
    if isinstance(feature, OneHotEncoder):
        return "one-hot"
    return "rates and counts" if isinstance(feature, TargetEncoder) else "words and characters"
