"""The sizes of a Parquet file's row groups, which polars does not tell.

A cut inside a row group makes two parts unpack the same pages. The footer is in Thrift's compact
protocol: field 4 of `FileMetaData` lists the row groups, and field 3 of each is its `num_rows`.
"""

from __future__ import annotations

import os
from pathlib import Path
from typing import Any

_TRUE, _FALSE, _BYTE, _I16, _I32, _I64, _DOUBLE, _BINARY, _LIST, _SET, _MAP, _STRUCT = range(1, 13)
_MOST_BYTES = 2**25


def row_group_sizes(path: Path) -> list[int]:
    """Empty if the footer is not understood. They only guide the cuts, so that does no harm."""
    try:
        with path.open("rb") as file:
            file.seek(-8, os.SEEK_END)
            length = int.from_bytes(file.read(4), "little")
            if length > _MOST_BYTES:
                return []
            file.seek(-8 - length, os.SEEK_END)
            groups = _Reader(file.read(length)).value(_STRUCT, depth=0)[4]
        return [int(group[3]) for group in groups]
    except (OSError, LookupError, TypeError, ValueError, RecursionError):
        return []


class _Reader:
    def __init__(self, data: bytes) -> None:
        self._data, self._at = data, 0

    def _byte(self) -> int:
        self._at += 1
        return self._data[self._at - 1]

    def _unsigned(self) -> int:
        number = 0
        for shift in range(0, 70, 7):
            number |= ((byte := self._byte()) & 127) << shift
            if byte < 128:
                return number
        raise ValueError

    def value(self, kind: int, depth: int) -> Any:
        """Integers, lists, and structs by field number. What lies deeper than needed is None."""
        if kind in (_I16, _I32, _I64):
            number = self._unsigned()
            return number >> 1 ^ -(number & 1)
        if kind == _STRUCT:
            fields, field = {}, 0
            while header := self._byte():
                field = field + (header >> 4) if header >> 4 else self.value(_I16, depth)
                if header & 15 > _FALSE:  # A truth value is all in its header.
                    fields[field] = self.value(header & 15, depth + 1)
            return fields if depth < 2 else None
        if kind in (_LIST, _SET):
            header = self._byte()
            size = self._unsigned() if header >> 4 == 15 else header >> 4
            if size > len(self._data):
                raise ValueError
            return [self.value(header & 15, depth) for _ in range(size)]
        widths = {_TRUE: 1, _FALSE: 1, _BYTE: 1, _DOUBLE: 8}
        skipped = self._unsigned() if kind == _BINARY else widths[kind]
        self._at += skipped
        return None
