"""The model file: a zip of `model.json`, `arrays.bin` and `sha256.txt`."""

from __future__ import annotations

import hashlib
import json
import lzma
import math
import struct
import zipfile
import zlib
from pathlib import Path
from typing import IO, Any

import numpy as np

import steelyard
from steelyard._core.arrays import Array
from steelyard._core.integrity import Invalid
from steelyard._model.file.checks import validate
from steelyard._model.file.codec import decode, encode
from steelyard._model.file.migrations import VERSION, migrate
from steelyard._model.model import Model
from steelyard._model.sources import FittedEstimator
from steelyard.exceptions import ModelFileError

FORMAT = "steelyard-model"
LIMITS = {"model.json": 32 * 2**20, "arrays.bin": 2**30, "sha256.txt": 2**10}
_MOST_JSON_VALUES = 1_000_000
_MOST_DIRECTORY_BYTES = 2**12
_ALIGNMENT = 8
_DTYPES = ("<f4", "<f8", "<i4", "<i8", "<u8", "|u1")
_ZIP_ERRORS = (
    *(zipfile.BadZipFile, zlib.error, lzma.LZMAError, struct.error),
    *(EOFError, NotImplementedError, OSError, OverflowError, RuntimeError, ValueError),
)


def write_model(model: Model, path: str | Path) -> None:
    from steelyard._io.output import atomic_output

    _require_arrays(model)
    arrays = bytearray()

    def store(array: Any) -> dict[str, Any]:
        if not isinstance(array, np.ndarray):
            raise TypeError
        arrays.extend(bytes(-len(arrays) % _ALIGNMENT))
        dtype, offset = array.dtype.newbyteorder("<"), len(arrays)
        arrays.extend(array.astype(dtype).tobytes())
        return {"dtype": dtype.str, "shape": list(array.shape), "offset": offset}

    header = {"format": FORMAT, "version": VERSION, "steelyard": steelyard.__version__}
    try:
        plain = {**header, "model": encode(model)}
        document = json.dumps(plain, allow_nan=False, default=store).encode()
    except (TypeError, ValueError):
        raise ModelFileError(
            "The model cannot be saved: its labels must be text, numbers or truth values, and its "
            "columns within about ±1e150. Convert them, and fit again."
        ) from None
    parts = {"model.json": document, "arrays.bin": bytes(arrays)}
    parts["sha256.txt"] = _checksums(parts)
    try:  # No file is written that would be refused.
        _require_sizes({name: len(content) for name, content in parts.items()})
        _parse(parts, str(path))
    except Invalid as fault:
        raise ModelFileError(f"The model cannot be saved: {fault}.") from None
    with atomic_output(path) as temporary, zipfile.ZipFile(temporary, "w") as archive:
        for name, content in parts.items():
            # Without a date, the same model is the same bytes.
            archive.writestr(zipfile.ZipInfo(name), content, zipfile.ZIP_DEFLATED, 4)


def _require_arrays(model: Model) -> None:
    if isinstance(model.source, FittedEstimator):
        raise ModelFileError(
            f"The model cannot be saved: it holds your {type(model.source.estimator).__name__}, "
            "which takes its own library's code to run, and a model file holds no code.",
            code="fitted_estimator",
            remedy="Put its scores in a column and fit with score_column, which can be saved and "
            "served; or store this classifier with joblib.dump.",
        )
    if not model.has_own_scores and (external := model.blend.external):
        raise ModelFileError(
            f"The model cannot be saved: {external.obstacle}. A model file holds only arrays. "
            "Change that, fit a named model, or store the classifier with joblib.dump."
        )


def read_model(path: str | Path) -> Model:
    name = repr(str(path))
    try:
        if not Path(path).is_file():
            raise ModelFileError(f"There is no file {name}. Check the path.")
        with open(path, "rb") as file:
            parts = _unpack(file, name)
        return _parse(parts, name)
    except OSError as error:
        raise ModelFileError(f"Cannot read {name}: {error.strerror}. Check the path.") from None
    except Invalid as fault:
        raise ModelFileError(
            f"{name} is not a valid steelyard model: {fault}. Copy it again, or fit it again."
        ) from None


def _unpack(file: IO[bytes], name: str) -> dict[str, bytes]:
    start = file.read(4)
    if start != b"PK\x03\x04":
        kind = (
            "a pickle, which is never loaded" if start[:1] == b"\x80" else "not a steelyard model"
        )
        raise ModelFileError(f"{name} is {kind}. Name a file that `steelyard fit` or save() wrote.")
    _require_small_directory(file)
    try:
        with zipfile.ZipFile(file) as archive:
            entries = archive.infolist()
            if any(
                e.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED) for e in entries
            ):
                raise Invalid("it is packed by a method other than deflate")
            _require_sizes({entry.filename: entry.file_size for entry in entries})
            if len({entry.filename for entry in entries}) < len(entries):
                raise Invalid("it holds a part twice")
            # Reading stops at the declared size, however much the packed data would give.
            known = (entry for entry in entries if entry.filename in LIMITS)
            parts = {e.filename: archive.open(e).read(e.file_size + 1) for e in known}
    except _ZIP_ERRORS:
        raise Invalid("it is damaged or cut short") from None
    # Other parts are refused only once the version is known: a newer one may well have them.
    return parts | {entry.filename: b"" for entry in entries if entry.filename not in LIMITS}


def _require_small_directory(file: IO[bytes]) -> None:
    """Refuse a zip file with a huge directory, before `zipfile` loads every entry of it."""
    file.seek(max(0, file.seek(0, 2) - 42))
    tail = file.read()
    if len(tail) < 42 or tail[20:24] != b"PK\x05\x06":
        raise Invalid("it is cut short, or has something added")
    if tail[:4] == b"PK\x06\x07" or struct.unpack("<I", tail[32:36])[0] > _MOST_DIRECTORY_BYTES:
        raise Invalid("it holds too many parts")


def _require_sizes(sizes: dict[str, int]) -> None:
    for part, limit in LIMITS.items():
        if sizes.get(part, 0) > limit:
            raise Invalid(f"{part} is too large: {sizes[part]:,} bytes, and the limit is {limit:,}")


def _checksums(parts: dict[str, bytes]) -> bytes:
    names = ("model.json", "arrays.bin")
    return "".join(f"{hashlib.sha256(parts[n]).hexdigest()}  {n}\n" for n in names).encode()


def _parse(parts: dict[str, bytes], name: str) -> Model:
    text = parts.get("model.json", b"")
    if sum(map(text.count, (b",", b"[", b"{"))) > _MOST_JSON_VALUES:
        raise Invalid(f"model.json is too large: it has over {_MOST_JSON_VALUES:,} values")
    try:
        document = json.loads(text.decode())
    except (ValueError, RecursionError):
        raise Invalid("model.json is absent, or is not JSON") from None
    if not isinstance(document, dict) or document.get("format") != FORMAT:
        raise Invalid("model.json describes something else")
    if type(version := document.get("version")) is not int or not 1 <= version < 10**9:
        raise Invalid("it has no version")
    if version > VERSION:
        raise ModelFileError(
            f"{name} is a model of format version {version}, which is newer than this steelyard "
            f"({steelyard.__version__}) can read (up to {VERSION}). Upgrade steelyard."
        )
    if parts.keys() != LIMITS.keys():
        raise Invalid(f"it must hold exactly {', '.join(LIMITS)}")
    if parts["sha256.txt"] != _checksums(parts):
        raise Invalid("it was altered, since its checksums do not match")
    try:
        plain = _Arrays(parts["arrays.bin"]).put_into(document.get("model"))
        model: Model = decode(_migrated(plain, version), Model, "model")
        validate(model)
    except RecursionError:
        raise Invalid("model.json is nested too deeply") from None
    return model


def _migrated(plain: Any, version: int) -> Any:
    try:
        with np.errstate(all="ignore"):
            return migrate(plain, version)
    except (ArithmeticError, AttributeError, LookupError, TypeError, ValueError):
        raise Invalid(f"it does not have the layout of version {version}") from None


class _Arrays:
    """Reads arrays as views of one buffer. They may not overlap, which bounds the model's size."""

    def __init__(self, content: bytes) -> None:
        self._content, self._end = content, 0

    def put_into(self, value: Any) -> Any:
        if isinstance(value, list):
            return [self.put_into(item) for item in value]
        if not isinstance(value, dict):
            return value
        if isinstance(value.get("dtype"), str):
            return self._read(value)
        return {key: self.put_into(item) for key, item in value.items()}

    def _read(self, entry: dict[str, Any]) -> Array:
        shape, offset = entry.get("shape"), entry.get("offset")
        if entry["dtype"] not in _DTYPES or not isinstance(shape, list) or len(shape) not in (1, 2):
            raise Invalid("an array has the wrong type")
        dtype = np.dtype(entry["dtype"])
        if any(type(number) is not int or not 0 <= number < 2**31 for number in (offset, *shape)):
            raise Invalid("an array has an impossible size")
        start, size = int(offset or 0), math.prod(shape)
        if (
            start < self._end
            or start % _ALIGNMENT
            or start + size * dtype.itemsize > len(self._content)
        ):
            raise Invalid("an array lies outside its place")
        self._end = start + size * dtype.itemsize
        array = np.frombuffer(self._content, dtype, size, start).reshape(shape)
        limit = min(1e100, float(np.finfo(dtype).max)) if dtype.kind == "f" else math.inf
        if size and not -limit <= float(array.min()) <= float(array.max()) <= limit:
            raise Invalid("an array holds a number that is not finite, or is absurdly large")
        return array.astype(dtype.newbyteorder("="), copy=False)
