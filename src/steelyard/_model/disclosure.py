"""Which columns' values a model discloses to whoever has its file, its pickle or an export."""

from __future__ import annotations

from steelyard._core.words import counted
from steelyard._features.target_encoder import TargetEncoder
from steelyard._features.text_encoder import TextEncoder
from steelyard._model.model import Model


def disclosed_columns(model: Model, *, exported: bool = False) -> dict[str, str]:
    """Return what is stored of each column that has training values in the model, in words.

    Medians, bounds and cuts are not counted. An export holds no text model, and so no n-grams.
    """
    schema, found = model.schema.watching(), dict[str, str]()
    features = () if model.has_own_scores else model.encoder.features
    for position, j in enumerate(schema.features):
        own = [feature for feature in features if position in feature.columns]
        rated = [f.values[f.columns.index(position)] for f in own if isinstance(f, TargetEncoder)]
        n_values = len(schema.fields[j].levels) or max(map(len, rated), default=0)
        parts = [counted(n_values, "value")] if n_values else []
        if not exported and any(isinstance(feature, TextEncoder) for feature in own):
            parts.append("hashes of its words")
        if parts:
            found[schema.name_of(j)] = ", and ".join(parts)
    return found


def disclosure_in_words(disclosed: dict[str, str], holder: str) -> str:
    """Say what `holder`, such as "The export", discloses."""
    if not disclosed:
        return f"{holder} discloses no category, code or word of the training rows."
    columns = "; ".join(f"{name!r} ({what})" for name, what in disclosed.items())
    return f"{holder} discloses training values, and how each bears on the class, of {columns}."
