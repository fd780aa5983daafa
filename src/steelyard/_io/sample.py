"""A sample that fits in memory: the rare rows, and the others at known rates."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from steelyard._core.arrays import Indices
from steelyard._core.choices import Choice, by_part
from steelyard._core.runner import Runner, free_memory
from steelyard._io import listing
from steelyard._io.class_counts import ClassCounts, LabelCodes
from steelyard._io.dataset import Dataset, Partition
from steelyard._io.raw_table import RawTable
from steelyard._io.table import LoadedTable
from steelyard.exceptions import DataError

_MAX_BYTES, _FEWEST_ROWS = 2**28, 10_000
_ROWS_PER_RARE_ROW = 5
_COPIES = 4  # Of a row, while it is gathered and encoded.


@dataclass(frozen=True)
class SampleSize:
    """The size of a sample: `least` rows, or up to `most` if the rare class needs them."""

    least: int
    most: int

    def for_rows_of(self, row_bytes: int) -> SampleSize:
        room = max(_FEWEST_ROWS, _MAX_BYTES // row_bytes)
        return SampleSize(min(self.least, room), min(self.most, room))

    def sizes(self, counts: Indices) -> Indices:
        """Return how many rows to draw of each class. The others share what the rarest leaves."""
        rare = int(np.where(counts > 0, counts, np.inf).argmin())
        total, n_rare = int(counts.sum()), int(counts[rare])
        room = min(max(self.least, _ROWS_PER_RARE_ROW * n_rare), self.most)
        if room >= total:
            return counts.copy()
        # A rare class stays rare, or there would be nothing left for a treatment to do.
        own = min(n_rare, max(1, room // _ROWS_PER_RARE_ROW, room * n_rare // total))
        others, room = np.delete(counts, rare), room - own
        for left, count in zip(range(len(others), 0, -1), np.sort(others).tolist(), strict=True):
            if count * left > room:
                others = np.minimum(others, max(1, room // left))
                break
            room -= count
        return np.insert(others, rare, own)


def bytes_per_row(table: Dataset) -> int:
    """Estimate a row's size in memory from the first rows, alike on every machine."""
    some = table.top
    written = sum(cells.estimated_size() for cells in some.written.values())
    return max(8, int(some.frame.estimated_size() + written) // some.frame.height)


def is_small(table: Dataset) -> bool:
    """Say whether a table is in memory, or the same rows in one file would be read whole."""
    return table.partitions[0].held is not None or (
        table.n_rows * len(table.columns) <= listing.LARGE_CELLS
        and table.n_rows * bytes_per_row(table) <= 2 * listing.LARGE_BYTES
    )


def require_room(n_rows: int, row_bytes: int) -> None:
    need, have = _COPIES * n_rows * row_bytes, free_memory()
    if need > have:
        raise DataError(
            f"Holding {n_rows:,} rows takes about {need / 1e9:.2g} GB, but only {have / 1e9:.2g} "
            f"GB is free. Give --sample {have // (2 * _COPIES * row_bytes)}, or fewer."
        )


def strata(table: Dataset, labels: ClassCounts | None) -> Indices:
    """Count the rows by partition and class. The last class is the rows without a label."""
    if labels is None:
        return np.array([[part.n_rows] for part in table.partitions])
    return np.column_stack([labels.counts, labels.missing])


def draw_sample(
    table: Dataset,
    labels: ClassCounts | None,
    sizes: Indices,
    seed: int,
    run: Runner,
) -> tuple[LoadedTable, Indices]:
    """Draw `sizes` rows of each stratum, with their classes, wherever the partitions are cut."""
    coder, choices = labels.codes if labels else None, choose_rows(table, labels, sizes, seed)
    counts = strata(table, labels)
    jobs = [
        job
        for job in zip(table.partitions, choices, strict=True)
        if job[1].size(counts[job[0].number])
    ]
    tables, classes = zip(*run.map(_read_chosen, jobs, coder, label="Reading rows"), strict=True)
    return table.described(tables), np.concatenate(classes)


def choose_rows(
    table: Dataset, labels: ClassCounts | None, sizes: Indices, seed: int
) -> list[Choice]:
    """Choose the rows that each partition gives to the sample of `draw_sample`."""
    counts = strata(table, labels)
    rng, totals = np.random.default_rng(seed), counts.sum(axis=0)
    codes = [*range(len(totals) - 1), -1]
    ranks = {
        code: by_part(rng.choice(totals[code], sizes[code], replace=False), counts[:, code])
        for code in codes
        if sizes[code] < totals[code]
    }
    return [
        Choice({code: own[part.number] for code, own in ranks.items()}) for part in table.partitions
    ]


def _read_chosen(
    job: tuple[Partition, Choice], coder: LabelCodes | None
) -> tuple[LoadedTable, Indices]:
    part, choice = job
    raw = part.raw()
    codes = codes_of(raw, coder)
    if not choice.ranks:
        return part.read() if part.held else part.parse(raw), codes
    rows = choice.rows(codes)
    return part.parse(raw, rows), codes[rows]


def codes_of(raw: RawTable, coder: LabelCodes | None) -> Indices:
    return np.full(raw.frame.height, -1) if coder is None else coder.of(raw)
