"""Recognises ids: by a column's name, and by values in which case matters."""

from __future__ import annotations

import re

_TOKEN = re.compile(r"(?=[^A-Za-z]*[A-Za-z])[A-Za-z0-9_+/=:#-]+")
_UUID = re.compile(r"[0-9A-Fa-f]{8}(?:-?[0-9A-Fa-f]{4}){3}-?[0-9A-Fa-f]{12}")
# Capitals where no word or name has them.
_SCRAMBLED = re.compile(r"[a-z][A-Z](?![a-z]{2})|[A-Z]{2}[a-z]|[A-Z].*[0-9][a-z]|[a-z].*[0-9][A-Z]")
_ID_NAME = re.compile(
    r"(^|[\W_])(?i:id|uuid|guid|key|index|no|number|serial)$|[a-z]I[dD]$|^(?i:id)[\W_]|编号|序号"
)
_SURVEYED_LEVELS, _MANY_LEVELS, _SCRAMBLED_SHARE, _LONGEST_ID = 2000, 50, 0.3, 64


def is_named_like_an_id(name: str | None) -> bool:
    return bool(name and _ID_NAME.search(name))


def can_have_case(text: str) -> bool:
    """Say whether a value could be an id in which case matters. A name or a UUID could not."""
    return bool(_TOKEN.fullmatch(text)) and not _UUID.fullmatch(text)


def case_tells_apart(texts: list[str], name: str) -> bool:
    """Say whether distinct values are ids in which case matters, as it does in base 62."""
    tokens = [t for t in texts[:_SURVEYED_LEVELS] if len(t) <= _LONGEST_ID and _TOKEN.fullmatch(t)]
    if len(tokens) <= min(len(texts), _SURVEYED_LEVELS) / 2:
        return False
    coded = [token for token in tokens if not token.isalpha()]
    has_twins = len({token.lower() for token in coded}) < len(coded)
    scrambled = sum(bool(_SCRAMBLED.search(token)) for token in tokens) / len(tokens)
    many, named = len(tokens) > _MANY_LEVELS, is_named_like_an_id(name)
    if scrambled >= _SCRAMBLED_SHARE:
        return many or has_twins or named
    return named and (has_twins or (many and len(set(map(str.lower, tokens))) < len(tokens)))
