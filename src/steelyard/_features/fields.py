"""One column of a model: its role, and the contract by which new rows of it are read."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Literal

from steelyard._features.categories import CategoryContract
from steelyard._features.contract import MIN_COUNT, ValueType
from steelyard._features.numbers import DurationContract, NumberContract
from steelyard._features.times import DateContract, TimeOfDayContract

Role = Literal["number", "amount", "category", "text", "time", "id"]
Contract = NumberContract | DurationContract | DateContract | TimeOfDayContract | CategoryContract
_WHY_UNUSED = {
    "empty": "it is empty",
    "constant": "it has the same value in every row",
    "nearly_constant": "it hardly ever varies",
    "like_an_id": "it looks like an id, as nearly every row has its own value",
    "nothing_recurs": f"none of its values occurs {MIN_COUNT} times",
    "given_as_id": "it was given the role of an id",
    "personal": "it holds e-mail addresses, or phone, card or bank numbers, which are not stored",
    "dropped": "it was dropped",
    "grouping": "it only groups the rows",
    "ordering": "it only puts the rows in order",
}


@dataclass(frozen=True, eq=False)
class Field:
    name: str | None
    kind: ValueType
    role: Role
    contract: Contract | None = None  # None if the model does not read the column.
    is_feature: bool = False  # An entity or a time may be read for the history alone.
    unused: str | None = None  # Why the model does not read it, as a key of `_WHY_UNUSED`.
    may_be_code: bool = False  # Whole numbers, whose role the folds decide.
    has_words: bool = False
    missing_share: float = 0.0
    holds_years: bool = False  # Then 2019 is not written as 2,019.

    @property
    def why_unused(self) -> str | None:
        """The reason as a clause. Older model files store the clause itself."""
        return self.unused and _WHY_UNUSED.get(self.unused, self.unused)

    @property
    def levels(self) -> list[str]:
        """The known categories, commonest first. A column's codes are places in this list."""
        return self.contract.levels if isinstance(self.contract, CategoryContract) else []
