"""From text to a category's code. It avoids `StringNormalizer`, which needs a locale installed."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator, Sequence

import numpy as np

from steelyard._export.onnx.graph import Tensor, side_by_side
from steelyard._export.spellings import SPACE, UNKNOWN_CODE, listed_spellings, spelling_patterns
from steelyard._features.categories import CategoryContract

_MAX_GROUP_BYTES = 6000  # With a few times more, RE2 runs out of memory and logs that for each row.


def category_codes(text: Tensor, contract: CategoryContract, missing: Sequence[str]) -> Tensor:
    """As doubles, like every other column."""
    listed = listed_spellings(contract, missing)
    codes = text.look_up(np.array(list(listed), object), list(listed.values()), UNKNOWN_CODE)
    # The patterns are slower, and give up at once on this.
    unlisted = codes.equals(UNKNOWN_CODE).choose(text, np.array("\0", object))
    for patterns in _groups(spelling_patterns(contract, missing)):
        codes = codes.equals(UNKNOWN_CODE).choose(_matched(unlisted, patterns), codes)
    return codes.cast(np.float64)


def _groups(tiers: list[dict[str, int]]) -> Iterator[dict[int, list[str]]]:
    for tier in tiers:
        by_code = defaultdict[int, list[str]](list)
        for pattern, code in tier.items():
            by_code[code].append(pattern)
        group, size = dict[int, list[str]](), 0
        for code, patterns in by_code.items():
            group[code], size = patterns, size + len("|".join(patterns).encode())
            if size > _MAX_GROUP_BYTES:
                yield group
                group, size = {}, 0
        if group:
            yield group


def _matched(text: Tensor, patterns: dict[int, list[str]]) -> Tensor:
    """A match is only yes or no, so the codes are numbered from 1, with a match for each bit."""
    bits = [1 << place for place in range(len(patterns).bit_length())]
    matches = []
    for bit in bits:
        chosen = (p for number, own in enumerate(patterns.values(), 1) if number & bit for p in own)
        matches.append(
            text.apply("RegexFullMatch", pattern=f"{SPACE}*(?:{'|'.join(chosen)}){SPACE}*")
        )
    numbers = (side_by_side(matches).cast(np.int64) * bits).reduce("Sum")
    return numbers.take_from([UNKNOWN_CODE, *patterns])
