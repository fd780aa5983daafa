"""Read any run of a file's bytes, also where they have to be unpacked from gzip."""

from __future__ import annotations

import os
import threading
import zlib
from collections import OrderedDict
from pathlib import Path
from typing import IO, Any

from steelyard.exceptions import DataError

_STEP = 2**20
_MOST_BOOKMARKS = 256  # About 40 kB each.

# gzip can only be read from its start, so each process remembers where it has been: by (version
# of a file, unpacked position), the position in the file and the state of the decompressor.
_bookmarks: OrderedDict[tuple[Any, int], tuple[int, Any]] = OrderedDict()
_lock = threading.Lock()


def is_packed(path: Path) -> bool:
    with path.open("rb") as file:
        return file.read(2) == b"\x1f\x8b"


def read_range(path: Path, start: int, size: int) -> bytes:
    """`size` bytes of the unpacked content from `start` on, or fewer at its end."""
    with path.open("rb") as file:
        if file.read(2) != b"\x1f\x8b":
            file.seek(start)
            return file.read(size)
        try:
            return _unpack(file, start, start + size)
        except (zlib.error, EOFError):
            raise DataError(
                "The gzip file is damaged or cut short. Copy or pack it again."
            ) from None


def _unpack(file: IO[bytes], start: int, stop: int) -> bytes:
    status = os.fstat(file.fileno())
    version = (file.name, status.st_ino, status.st_size, status.st_mtime_ns)
    with _lock:
        at = max((at for of, at in _bookmarks if of == version and at <= start), default=0)
        position, state = _bookmarks.get((version, at), (0, zlib.decompressobj(wbits=31)))
        state = state.copy()
    runs = []
    while at < stop:
        file.seek(position)
        packed = file.read(_STEP // 16)
        if state.eof:  # Another member may follow, or padding.
            if not packed:
                break
            if packed[0] == 0:
                position += len(packed) - len(packed.lstrip(b"\0"))
                continue
            state = zlib.decompressobj(wbits=31)
        run = state.decompress(packed, min(_STEP, (start if at < start else stop) - at))
        if not (packed or run or state.eof):
            raise EOFError
        position += len(packed) - len(state.unused_data if state.eof else state.unconsumed_tail)
        if at >= start:
            runs.append(run)
        at += len(run)
    with _lock:
        _bookmarks[version, at] = position, state
        _bookmarks.move_to_end((version, at))
        if len(_bookmarks) > _MOST_BOOKMARKS:
            _bookmarks.popitem(last=False)
    return b"".join(runs)
