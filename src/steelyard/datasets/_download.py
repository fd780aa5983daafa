"""Fills a cache from an archive of `.npz` files, so that no failure leaves a bad file in it."""

from __future__ import annotations

import gzip
import shutil
import tarfile
import zlib
from collections.abc import Collection
from http.client import HTTPException
from pathlib import Path, PurePosixPath
from tempfile import TemporaryDirectory
from urllib.request import urlopen
from zipfile import BadZipFile

import numpy as np

from steelyard._core.arrays import Array
from steelyard.exceptions import SteelyardError

_TIMEOUT_SECONDS = 60
_MAX_FILE_BYTES = 2**30  # Far above any real table; stops a bad archive from filling the disk.

UNREADABLE = (OSError, EOFError, ValueError, KeyError, BadZipFile, tarfile.TarError, zlib.error)


class FetchError(SteelyardError, OSError):
    """A data set is neither in the cache nor to be had from its address."""


def read_arrays(path: Path) -> tuple[Array, Array]:
    """The features and labels in one file. Raises one of `UNREADABLE` if it is damaged."""
    with path.open("rb") as file:
        arrays = np.load(file, allow_pickle=False)
        if not isinstance(arrays, np.lib.npyio.NpzFile):
            raise ValueError(f"{path.name} is not an .npz file")
        X, y = arrays["data"], arrays["label"]
    if X.ndim != 2 or X.shape[:1] != y.shape[:1]:
        raise ValueError(f"{path.name} has data of shape {X.shape} and labels of shape {y.shape}")
    return X, y


def download(url: str, folder: Path, filenames: Collection[str]) -> None:
    """Put those of `filenames` that the archive holds into `folder`, once all of them read."""
    folder.mkdir(parents=True, exist_ok=True)
    # Staged on the cache's own file system, where a rename is atomic.
    with TemporaryDirectory(prefix=".download-", dir=folder) as staging:
        archive = Path(staging, "archive.tar.gz")
        try:
            with urlopen(url, timeout=_TIMEOUT_SECONDS) as response, archive.open("wb") as file:
                shutil.copyfileobj(response, file)
        except (OSError, HTTPException) as error:
            raise FetchError(
                f"Could not download {url} ({error}). Check the connection and try again, or "
                f"unpack that archive into {folder} yourself."
            ) from error
        try:
            unpacked = _unpack(archive, filenames)
        except UNREADABLE as error:
            raise FetchError(
                f"The download from {url} is incomplete or damaged ({error}), so none of it was "
                "kept. Try again."
            ) from error
        for path in unpacked:
            path.replace(folder / path.name)


def _unpack(archive: Path, filenames: Collection[str]) -> set[Path]:
    """Copy out regular files with known names. No path, link or mode in the archive is used."""
    unpacked = set()
    with gzip.open(archive) as stream, tarfile.open(fileobj=stream, mode="r|") as members:
        for member in members:
            name = PurePosixPath(member.name).name
            wanted = member.isfile() and name in filenames
            content = members.extractfile(member) if wanted else None
            if content is None:
                continue
            if member.size > _MAX_FILE_BYTES:
                raise ValueError(f"{name} claims to hold {member.size:,} bytes")
            path = archive.with_name(name)
            with path.open("wb") as file:
                shutil.copyfileobj(content, file)
            read_arrays(path)
            unpacked.add(path)
        while stream.read(2**20):  # gzip compares its checksum only at the very end.
            pass
    return unpacked
