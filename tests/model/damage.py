"""Damaged copies of a model file. Most get fresh checksums, to reach the later checks."""

import hashlib
import io
import json
import warnings
import zipfile
from pathlib import Path

import numpy as np
import polars as pl

from steelyard import load
from steelyard.exceptions import DataError, ModelFileError, SteelyardWarning

VERSION_1 = Path(__file__).with_name("version-1.steelyard")
STORED = (VERSION_1, VERSION_1.with_stem("version-1-oblique"))  # Between them, every kind of part.
EXPECTED = json.loads(VERSION_1.with_suffix(".json").read_text())
ROWS = pl.DataFrame(EXPECTED["rows"]).with_columns(pl.col("date").str.to_datetime())
VERSION_2 = VERSION_1.with_stem("version-2")  # With history, rates, a cross and text.
EXPECTED_2 = json.loads(VERSION_2.with_suffix(".json").read_text())
ROWS_2 = pl.DataFrame(EXPECTED_2["rows"])
FUZZED = [(STORED[0], ROWS), (STORED[1], ROWS), (VERSION_2, ROWS_2)]
_ODD_VALUES = [
    *(None, True, "", "x", "\ud800", [], {}, [[]], [None], {"type": "Cut"}),
    *(0, -1, 1, 2, 7, 2**31, 2**63, 10**400, 0.5, -0.5, 1e-320, 1e308, -1e308, float("nan")),
]


def parts_of(path):
    with zipfile.ZipFile(path) as archive:
        return json.loads(archive.read("model.json")), bytearray(archive.read("arrays.bin"))


def packed(document, arrays, **others):
    parts = {"model.json": json.dumps(document).encode(), "arrays.bin": bytes(arrays)}
    sums = "".join(f"{hashlib.sha256(data).hexdigest()}  {name}\n" for name, data in parts.items())
    with zipfile.ZipFile(file := io.BytesIO(), "w") as archive:
        for name, data in (parts | {"sha256.txt": sums} | others).items():
            archive.writestr(name, data)
    return file.getvalue()


def places(node):
    """Every (container, key) in a document, with only the first items of long lists."""
    for key in node if isinstance(node, dict) else range(min(len(node), 8)):
        yield node, key
        if isinstance(node[key], dict | list):
            yield from places(node[key])


def view(entry, arrays):
    return np.frombuffer(arrays, entry["dtype"], int(np.prod(entry["shape"])), entry["offset"])


def damaged(path, seed):
    rng, (document, arrays) = np.random.default_rng(seed), parts_of(path)

    def pick(options):
        return options[rng.integers(len(options))]

    way, everywhere = rng.integers(10), list(places(document))
    if way < 2:
        data = bytearray(path.read_bytes())
        if way == 0:
            return data[: rng.integers(len(data))]
        at = pick([rng.integers(len(data)), rng.integers(60), -1 - rng.integers(220)])
        data[at] ^= rng.integers(1, 256)
        return data
    if way < 6:
        entries = [node for node, key in everywhere if key == "dtype" and all(node["shape"])]
        values = view(pick(entries), arrays)
        odd = [0, -1, -2, 1, len(values) - 1, len(values), 2**31 - 1, pick(values)]
        odd += [np.nan, np.inf, 1e-40, 1e11, -1e11, 1e38] * (values.dtype.kind == "f")
        place = pick([rng.integers(len(values)), 0, -1, slice(None)])
        values[place] = int(pick(odd)) % 256 if values.dtype == np.uint8 else pick(odd)
    else:
        (node, key), (other, other_key) = pick(everywhere), pick(everywhere)
        if way == 6:
            del node[key]
        else:
            node[key] = json.loads(json.dumps(other[other_key])) if way == 7 else pick(_ODD_VALUES)
    return packed(document, arrays)


def outcome(path, rows=ROWS):
    """Either "refused" or "valid". Anything else is raised, even a warning of overflow."""
    with warnings.catch_warnings():
        warnings.simplefilter("error", RuntimeWarning)
        warnings.simplefilter("ignore", SteelyardWarning)
        try:
            model = load(path)
        except ModelFileError:
            return "refused"
        json.dumps(model.summary_.to_dict(), allow_nan=False)
        try:
            probabilities = model.predict_proba(rows)
            assert set(model.predict(rows).tolist()) <= set(model.classes_.tolist())
            json.dumps(model.check(rows).to_dict(), allow_nan=False)
            model.with_goal("prior")
        except DataError:  # A valid model of other columns.
            return "valid"
    assert (probabilities >= 0).all()
    assert np.allclose(probabilities.sum(axis=1), 1)
    return "valid"
