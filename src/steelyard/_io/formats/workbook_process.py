"""A script that reads a workbook under a memory limit, in a process of its own.

A small workbook can unpack to any size, and the reader aborts its process when memory runs out.
It imports nothing of steelyard, so that it starts at once.
"""

import io
import pickle
import sys
from contextlib import suppress
from typing import Any


def _limit_memory(limit: int) -> None:
    with suppress(ImportError, ValueError, OSError):  # Not every system has such a limit.
        import resource

        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
        inherited = resource.getrlimit(resource.RLIMIT_AS)[0]
        if inherited != resource.RLIM_INFINITY:  # The caller has to hold the cells too.
            limit = min(limit, inherited // 2)
        resource.setrlimit(resource.RLIMIT_AS, (limit, limit))


def _read(data: bytes, wanted: str) -> tuple[list[str], dict[str, list[list[Any]]]]:
    """Return all sheets' names, and the rows of those `wanted`: "visible", "none" or a position."""
    from python_calamine import CalamineWorkbook, SheetTypeEnum, SheetVisibleEnum

    book = CalamineWorkbook.from_filelike(io.BytesIO(data))
    sheets = [sheet for sheet in book.sheets_metadata if sheet.typ == SheetTypeEnum.WorkSheet]
    visible = [sheet for sheet in sheets if sheet.visible == SheetVisibleEnum.Visible] or sheets
    names = [sheet.name for sheet in visible] if wanted == "visible" else []
    if wanted.isdecimal():
        names = [book.sheet_names[int(wanted)]]
    rows = {name: book.get_sheet_by_name(name).to_python(skip_empty_area=False) for name in names}
    return book.sheet_names, rows


if __name__ == "__main__":
    _limit_memory(int(sys.argv[1]))
    pickle.dump(_read(sys.stdin.buffer.read(), sys.argv[2]), sys.stdout.buffer)
