"""The record of how a table's rows were split, and why."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from shlex import quote
from typing import get_args

from steelyard._core.words import listed
from steelyard.exceptions import DataError, Interface, Remedy


@dataclass(frozen=True)
class RowSplit:
    """How the rows were split into training and held-out rows, and why. It is plain data.

    Attributes
    ----------
    reason : str
        The split and its grounds, in words. ``str(split)`` adds any history and label delay.
    time : str or None
        The column by which the folds go forward in time.
    group : str or None
        The column whose values are never on both sides of a split.
    unit : str or None
        The column whose known values score better than new ones. The main figures are for new ones.
    found : tuple of str
        Which of "time", "group" and "unit" were found from the rows, and not given.
    dated_by : str or None
        The column that dates the rows, even if the folds do not follow it.
    ignores_time : bool
        Whether the user said that the rows are in no order.
    entities : tuple of str
        The columns whose history the model follows.
    label_delay : str or None
        As it would be written for ``--label-delay``, if it was stated.
    keeps_gap : bool
        False if the rows span too short a time to leave the label delay between folds. There are
        then no held-out figures.
    """

    reason: str = ""
    time: str | None = None
    group: str | None = None
    unit: str | None = None
    found: tuple[str, ...] = ()
    dated_by: str | None = None
    ignores_time: bool = False
    entities: tuple[str, ...] = ()
    label_delay: str | None = None
    keeps_gap: bool = True

    @property
    def override(self) -> Remedy | None:
        """How to undo what was found, if the user knows better."""
        if "time" in self.found:
            advice = "If the rows are in no order, {}."
            return Remedy(advice.format("pass time=False"), advice.format("give --no-time"))
        if name := self.group or self.unit if self.found else None:
            advice = "If new rows will have the same values, {}."
            return Remedy(
                advice.format(f"pass roles={ {name: 'category'} }"),
                advice.format(f"give --role {quote(f'{name}=category')}"),
            )
        return None

    def require_gap(self, refused: str) -> None:
        """Raise an error that begins with `refused` if there can be no held-out figures."""
        if not self.keeps_gap:
            raise DataError(
                f"{refused}: the rows span too short a time to leave the label delay of "
                f"{self.label_delay} as a gap between folds, so no figure would hold in use.",
                code="no_gap",
                remedy="Use rows that span over twice the delay, or fit with a goal such as 'mcc'.",
            )

    @contextmanager
    def explaining(self) -> Iterator[None]:
        """Add what was found to any error about the folds, since the user did not ask for them."""
        try:
            yield
        except DataError as error:
            if (override := self.override) is None:
                raise
            own = error.remedy or Remedy("")
            both = (f"{own.worded(to)} {override.worded(to)}".strip() for to in get_args(Interface))
            text = f"{self.reason} {error.notice.text}"
            raise DataError(replace(error.notice, text=text, remedy=Remedy(*both))) from None

    def __str__(self) -> str:
        sentences = [self.reason]
        if self.entities:
            sentences.append(f"Each row has the history of {listed(self.entities, 20)}.")
        if self.label_delay == "0":
            sentences.append("Labels count as known at once.")
        elif self.label_delay and self.keeps_gap:
            sentences.append(f"Labels take {self.label_delay}, and the folds leave that gap.")
        elif self.label_delay:
            sentences.append(
                f"Labels take {self.label_delay}, and the rows span too short a time to leave that "
                "gap between folds, so there are no held-out figures."
            )
        return " ".join(sentences).strip()


UNRECORDED = RowSplit()  # Of a model or a study from a release that kept no such record.
