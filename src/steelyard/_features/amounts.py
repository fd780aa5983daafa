"""Chooses the amounts: the numbers whose recent mean is followed for each entity."""

from __future__ import annotations

import re
from collections.abc import Mapping, Sequence

import numpy as np

from steelyard._core.tables import Column
from steelyard._core.words import name_words
from steelyard._features.fields import Field
from steelyard._io.cells.ids import is_named_like_an_id

_MAX_AMOUNTS = 2
_SURVEYED_ROWS, _FEW_VALUES = 10_000, 20
_MONEY = re.compile(
    r"(?!paramount|tantamount)\w*(?:amount|price|betrag|preis)s?|(?:txn?|trans|tran)?amt"
    r"|amount(?:usd|eur|gbp|paid|due)|montant|monto|importe|importo|bedrag|\w*金额\w*"
)
# These also name counts, as in total_visits.
_QUANTITY = re.compile(r"(?:value|(?:sub)?total|sum|cost|byte)s?|paid|summe|valor")


def choose_amounts(fields: Sequence[Field], columns: Mapping[int, Column]) -> tuple[int, ...]:
    """Choose the columns named like amounts, or else those with fractions and many values."""
    money, quantities, counts, fractional = list[int](), list[int](), list[int](), list[int]()
    for j, field in enumerate(fields):
        if not field.is_feature or field.kind != "number" or is_named_like_an_id(field.name):
            continue
        values = np.unique(columns[j].values[~columns[j].missing][:_SURVEYED_ROWS])
        words, has_fractions = name_words(field.name), (values % 1).any()
        if len(values) > 2 and any(map(_MONEY.fullmatch, words)):
            money.append(j)
        elif len(values) > 2 and any(map(_QUANTITY.fullmatch, words)):
            (quantities if has_fractions or len(values) > _FEW_VALUES else counts).append(j)
        elif has_fractions and len(values) > _FEW_VALUES:
            fractional.append(j)
    return tuple(sorted((money + quantities or fractional or counts)[:_MAX_AMOUNTS]))
