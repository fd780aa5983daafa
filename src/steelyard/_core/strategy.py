"""Turns every form of `sampling_strategy` into a number of rows per class."""

from __future__ import annotations

import math
from collections.abc import Callable, Mapping
from numbers import Integral, Real
from typing import Any, Literal, TypeAlias

from steelyard._core.labels import Labels, plain
from steelyard._core.params import did_you_mean, one_of
from steelyard.exceptions import DataError, InvalidParameterError

CleaningStrategy: TypeAlias = str | list[Any]
SamplingType: TypeAlias = Literal["over-sampling", "under-sampling", "clean-sampling"]
Targets: TypeAlias = dict[int, int]  # By class code: rows to add (over) or to keep (under).

SIZED_TYPES = ("over-sampling", "under-sampling", "clean-sampling")
SAMPLING_TYPE = one_of(*SIZED_TYPES, "ensemble", "bypass")
NAMED_STRATEGIES = ("auto", "all", "majority", "minority", "not majority", "not minority")


class Ratio:
    """A `sampling_strategy` that sets rare over common rows, for any number of classes.

    Over-sampling grows every class to at least `ratio` times the largest. Under-sampling cuts
    every class to at most the smallest divided by `ratio`. A class that is there already is
    left alone, so unlike a bare float this never fails in one fold of many.

    Parameters
    ----------
    ratio : float
        Above 0 and at most 1.

    Examples
    --------
    >>> from steelyard.utils import Ratio, check_sampling_strategy
    >>> y = [0] * 100 + [1] * 60 + [2] * 10
    >>> check_sampling_strategy(Ratio(0.5), y, "over-sampling")[2]
    40
    """

    def __init__(self, ratio: float) -> None:
        self.ratio = _checked_ratio(ratio)

    def __repr__(self) -> str:
        return f"Ratio({self.ratio:g})"

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Ratio) and other.ratio == self.ratio

    def __hash__(self) -> int:
        return hash(self.ratio)


Strategy: TypeAlias = str | float | Ratio | Mapping[Any, float] | Callable[..., Mapping[Any, float]]


def resolve(strategy: Any, labels: Labels, kind: SamplingType, **kwargs: Any) -> Targets:
    """The classes that `strategy` targets, in label order, with their row counts."""
    if isinstance(strategy, str):
        return _by_name(strategy, labels, kind)
    if kind == "clean-sampling":
        if not isinstance(strategy, list):
            raise InvalidParameterError(
                "A cleaning method cannot promise class sizes, so sampling_strategy must be a "
                f"list of labels or one of {NAMED_STRATEGIES}, but is {strategy!r}."
            )
        codes = sorted({code_of(label, labels) for label in strategy})
        return dict.fromkeys(codes, int(labels.counts.min()))
    if isinstance(strategy, Ratio):
        return _by_ratio(strategy.ratio, labels, kind)
    if isinstance(strategy, Real):
        return _by_binary_ratio(_checked_ratio(strategy), labels, kind)
    sizes = strategy(labels.values, **kwargs) if callable(strategy) else strategy
    if not isinstance(sizes, Mapping):
        raise InvalidParameterError(
            f"For {kind}, sampling_strategy must be a ratio, one of {NAMED_STRATEGIES}, a dict "
            f"of class sizes or a function that returns one, but got {sizes!r}."
        )
    return _by_size(sizes, labels, kind)


def _by_name(name: str, labels: Labels, kind: SamplingType) -> Targets:
    over = kind == "over-sampling"
    if name not in NAMED_STRATEGIES:
        raise InvalidParameterError(
            f"sampling_strategy {name!r} is not one of {NAMED_STRATEGIES}."
            + did_you_mean(name, NAMED_STRATEGIES)
        )
    if name == ("majority" if over else "minority"):
        raise InvalidParameterError(
            f"sampling_strategy={name!r} makes no sense for {kind}: that class sets the size "
            "that the others aim for. Use 'auto'."
        )
    if name == "auto":
        name = "not majority" if over else "not minority"
    counts = labels.counts.tolist()
    present = [code for code, count in enumerate(counts) if count]
    smallest, largest = min(present, key=counts.__getitem__), max(present, key=counts.__getitem__)
    codes = {
        "all": present,
        "majority": [largest],
        "minority": [smallest],
        "not majority": [code for code in present if code != largest],
        "not minority": [code for code in present if code != smallest],
    }[name]
    return {code: counts[largest] - counts[code] if over else counts[smallest] for code in codes}


def _checked_ratio(ratio: Any) -> float:
    if not isinstance(ratio, Real) or not 0 < float(ratio) <= 1:
        raise InvalidParameterError(
            f"A sampling_strategy ratio is rare rows over common rows, so it must be above 0 "
            f"and at most 1, but is {ratio!r}."
        )
    return float(ratio)


def _whole_rows(size: float) -> int:
    """Round down, but not for float error alone: 0.29 of 100 is 29."""
    return math.floor(size * (1 + 1e-14))


def _by_ratio(ratio: float, labels: Labels, kind: SamplingType) -> Targets:
    counts, codes = labels.counts.tolist(), _by_name("auto", labels, kind)
    if kind == "over-sampling":
        size = _whole_rows(max(counts) * ratio)
        return {code: max(0, size - counts[code]) for code in codes}
    size = _whole_rows(min(counts) / ratio)
    return {code: min(size, counts[code]) for code in codes}


def _by_binary_ratio(ratio: float, labels: Labels, kind: SamplingType) -> Targets:
    if labels.n_classes != 2:
        raise DataError(
            f"A float sampling_strategy needs 2 classes, but the target has {labels.n_classes}. "
            f"Use steelyard.utils.Ratio({ratio:g}), or a dict of class sizes."
        )
    fewest, most = sorted(labels.counts.tolist())
    over = kind == "over-sampling"
    if _whole_rows(most * ratio) < fewest if over else _whole_rows(fewest / ratio) > most:
        raise DataError(
            f"sampling_strategy={ratio:g} is below the ratio that the data has already "
            f"({fewest:,} to {most:,} rows, {fewest / most:.4g}), and {kind} can only raise it. "
            f"Ask for more, or use steelyard.utils.Ratio({ratio:g}) to leave such data alone."
        )
    return _by_ratio(ratio, labels, kind)


def _by_size(sizes: Mapping[Any, Any], labels: Labels, kind: SamplingType) -> Targets:
    over = kind == "over-sampling"
    targets = {}
    for label, size in sizes.items():
        code = code_of(label, labels)
        have = int(labels.counts[code])
        whole = isinstance(size, Integral) or (isinstance(size, Real) and size % 1 == 0)
        if not whole or size < 0:
            raise InvalidParameterError(
                f"sampling_strategy gives class {plain(label)!r} the size {plain(size)!r}, but a "
                "size is a whole number of rows, not negative. For a ratio, use "
                "steelyard.utils.Ratio."
            )
        if size < have if over else size > have:
            raise DataError(
                f"sampling_strategy asks for {int(size):,} rows of class {plain(label)!r}, which "
                f"has {have:,}, but {kind} can only {'add' if over else 'remove'} rows. "
                f"Ask for {'at least' if over else 'at most'} {have:,}."
            )
        targets[code] = int(size) - have if over else int(size)
    return dict(sorted(targets.items()))


def code_of(label: Any, labels: Labels) -> int:
    known = labels.classes.tolist()
    if label not in known:
        raise DataError(
            f"sampling_strategy names the class {plain(label)!r}, which the target does not "
            f"have. Its classes are {known[:20]}."
        )
    return int(known.index(label))


def in_codes(strategy: Any, labels: Labels) -> Any:
    """Translate a strategy from the caller's labels to the class codes that members see."""
    if callable(strategy):
        strategy = strategy(labels.values)
    if isinstance(strategy, Mapping):
        return {code_of(label, labels): size for label, size in strategy.items()}
    if isinstance(strategy, list):
        return [code_of(label, labels) for label in strategy]
    return strategy
