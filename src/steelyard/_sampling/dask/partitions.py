"""Cut Dask collections, and vectors in memory, into partitions that line up by position."""

from __future__ import annotations

import secrets
import zlib
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import dask
import numpy as np
from dask.highlevelgraph import HighLevelGraph
from dask.sizeof import sizeof

from steelyard._core.arrays import Indices, stack_rows
from steelyard._core.tables import is_dask, length_of, take_rows, vector_values
from steelyard._core.tables.dispatch import is_a


class Opaque:
    """Keeps Dask from searching a value for tasks, and from hashing it."""

    def __init__(self, value: Any) -> None:
        self.value = value

    def __sizeof__(self) -> int:
        """Dask decides by this what to spill."""
        return sizeof(self.value)


def as_node(value: Any) -> Any:
    """An `Opaque` that is in the graph once, however many tasks use it."""
    return dask.delayed(Opaque(value), name=f"shared-{secrets.token_hex(8)}", traverse=False)


def is_pandas(value: Any) -> bool:
    return is_a(value, "pandas", "DataFrame", "Series")


def stacked(parts: Sequence[Any]) -> Any:
    """One under another. Categories that differ between the partitions are united."""
    if len(parts) == 1:
        return parts[0]
    if is_pandas(parts[0]):
        from dask.dataframe.dispatch import concat

        return concat(list(parts), uniform=True, ignore_order=True)
    return stack_rows(parts)


def fingerprint(part: Any) -> int:
    """Changes if a pandas partition comes back with its rows in another order."""
    if not is_pandas(part) or is_a(part.index, "pandas", "RangeIndex"):
        return 0
    from pandas.util import hash_pandas_object

    return zlib.crc32(hash_pandas_object(part.index).to_numpy().tobytes())


@dataclass(frozen=True)
class Partitions:
    """A collection, or else the whole of a vector in memory as its one partition."""

    parts: list[Any]
    empty: Any  # A partition without rows.
    measures: list[Any]  # Each one's length and fingerprint; delayed where they are not known.
    lazy: bool

    @classmethod
    def of(cls, values: Any) -> Partitions:
        if not is_dask(values):
            values = values if is_pandas(values) else vector_values(values)
            return cls([values], take_rows(values, np.arange(0)), [(length_of(values), 0)], False)
        if is_a(values, "dask.array", "Array"):
            from dask.array.utils import meta_from_array

            values = values.rechunk(dict.fromkeys(range(1, values.ndim), -1))
            parts, chunks = list(values.to_delayed().ravel()), values.chunks[0]
            empty = meta_from_array(values)
            if isinstance(empty, np.ndarray):
                empty = np.empty((0, *values.shape[1:]), values.dtype)
            else:
                empty = type(empty)((0, values.shape[1]), dtype=values.dtype)
        else:
            from dask.dataframe.utils import make_meta

            # The optimiser may fuse partitions, so there can be fewer than `npartitions`.
            parts, empty = values.to_delayed(), make_meta(values)
            chunks = [np.nan] * len(parts)
        measures = [
            dask.delayed(_measure)(part) if np.isnan(length) else (int(length), 0)
            for part, length in zip(parts, chunks, strict=True)
        ]
        return cls(parts, empty, measures, True)

    def cut_at(self, lengths: Sequence[int], bounds: Indices) -> list[Any]:
        """Delayed runs of rows from each of `bounds` to the next, given partitions' `lengths`."""
        edges, runs = np.concatenate([[0], np.cumsum(lengths)]), []
        for start, stop in zip(bounds[:-1].tolist(), bounds[1:].tolist(), strict=True):
            if not self.lazy:
                runs.append(dask.delayed(_inside)(as_node(_rows(self.parts[0], start, stop))))
                continue
            first, last = np.searchsorted(edges, [start, stop - 1], "right") - 1
            pieces = [
                self.parts[n]
                if start <= edges[n] and edges[n + 1] <= stop
                else dask.delayed(_rows)(self.parts[n], max(0, start - edges[n]), stop - edges[n])
                for n in range(first, last + 1)
                if lengths[n]
            ]
            runs.append(pieces[0] if len(pieces) == 1 else dask.delayed(stacked)(pieces))
        return runs


def _measure(part: Any) -> tuple[int, int]:
    return length_of(part), fingerprint(part)


def _inside(node: Opaque) -> Any:
    return node.value


def _rows(part: Any, start: int, stop: int) -> Any:
    return part.iloc[start:stop] if is_pandas(part) else part[start:stop]


def collections_of(
    parts: list[Any], sizes: Sequence[int], empties: list[Any], divisions: tuple[Any, ...] | None
) -> list[Any]:
    """A Dask frame or array like each of `empties`. Each partition has a member for each."""
    frames = _frames(parts, empties, divisions) if any(map(is_pandas, empties)) else {}
    return [
        frames[at] if at in frames else _array(parts, sizes, at, empty)
        for at, empty in enumerate(empties)
    ]


def _member(part: Opaque, at: int) -> Any:
    return part.value[at]


def _frames(
    parts: list[Any], empties: list[Any], divisions: tuple[Any, ...] | None
) -> dict[int, Any]:
    """All stem from one collection, so Dask joins X and y row by row, whatever their index."""
    import dask.dataframe as dd

    frames = {at: empty for at, empty in enumerate(empties) if is_pandas(empty)}
    # Not from_delayed: it converts text, and `to_dask_array` fails on what it makes.
    graph = dict(HighLevelGraph.merge(*(part.__dask_graph__() for part in parts)))
    divisions, keys = divisions or (None,) * (len(parts) + 1), [part.key for part in parts]
    stem = dd.from_graph(graph, next(iter(frames.values())), divisions, keys, "resampled")
    return {
        at: stem.map_partitions(
            _member, at, meta=empty, enforce_metadata=False, transform_divisions=False
        )
        for at, empty in frames.items()
    }


def _array(parts: list[Any], sizes: Sequence[int], at: int, empty: Any) -> Any:
    import dask.array as da

    shapes = [(size, *empty.shape[1:]) for size in sizes]
    blocks = [
        da.from_delayed(dask.delayed(_member)(part, at), shape, empty.dtype, meta=empty)
        for part, shape in zip(parts, shapes, strict=True)
    ]
    return da.concatenate(blocks)
