"""Numba's disk cache, but stamped with the source of all kernels, and never a cause of errors.

Numba stamps an entry with the kernel's own file, so a change in a loop or a constant that it takes
from another would leave stale code. It has no public way to change that, or to survive damage.
"""

from __future__ import annotations

import hashlib
import pickle
import sys
import zlib
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any

from numba.core.caching import FunctionCache, IndexDataCacheFile
from numba.core.serialize import dumps


class KernelCache(FunctionCache):
    def __init__(self, function: Callable[..., Any]) -> None:
        super().__init__(function)
        source = Path(function.__code__.co_filename)
        stamp = _digest(source.parent), _digest(Path(__file__).parent)
        name = f"{source.stem}.{function.__name__}.{sys.implementation.cache_tag}"
        self._cache_file = _CheckedFiles(self.cache_path, name, stamp)

    def load_overload(self, sig: Any, target_context: Any) -> Any:
        with suppress(Exception):  # Damaged bytes can raise anything; None has it compiled anew.
            return super().load_overload(sig, target_context)
        return None

    def save_overload(self, sig: Any, data: Any) -> None:
        with suppress(OSError):
            super().save_overload(sig, data)


class _CheckedFiles(IndexDataCacheFile):
    """Damaged machine code would crash the process, so each entry has a checksum.

    It also names its key, since two processes can give one file to different signatures.
    """

    def save(self, key: Any, data: Any) -> None:
        entry = dumps((key, data))
        super().save(key, (zlib.crc32(entry), entry))

    def load(self, key: Any) -> Any:
        checksum, entry = super().load(key) or (None, b"")
        if checksum != zlib.crc32(entry):
            return None
        saved_key, data = pickle.loads(entry)
        return data if saved_key == key else None

    def _load_index(self) -> Any:
        with suppress(Exception):  # An index that cannot be read is overwritten.
            return super()._load_index()
        return {}


@cache
def _digest(folder: Path) -> str:
    sources = (path.read_bytes() for path in sorted(folder.glob("*.py")))
    return hashlib.sha256(b"".join(sources)).hexdigest()
