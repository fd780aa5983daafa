"""Loads the rows that `compare` and `fit` work on: all, or a sample of them."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from steelyard._app.workflows.loading import InputTable, open_input
from steelyard._app.workflows.options import RunOptions, TableOptions
from steelyard._app.workflows.running import runner_for, streams
from steelyard._core.arrays import Indices
from steelyard._core.choices import systematic_quotas
from steelyard._core.progress import Progress
from steelyard._evaluation.validation.target import spelled_positive
from steelyard._io.class_counts import ClassCounts
from steelyard._io.options import ReadOptions
from steelyard._io.sample import SampleSize, bytes_per_row, is_small, require_room
from steelyard.exceptions import InvalidParameterError, Notice, Remedy

FOR_COMPARE = SampleSize(100_000, 500_000)
FOR_FIT = SampleSize(500_000, 2_000_000)


def load_labelled(
    source: TableOptions,
    reading: ReadOptions,
    run: RunOptions,
    progress: Progress,
    allowance: SampleSize,
    sample: int | None,
    *,
    against_the_rest: bool = False,
    skip_unlabelled: bool = False,
) -> InputTable:
    """Load up to `sample` rows. `against_the_rest` samples all negative classes at one rate."""
    if sample and source.example is not None:
        raise InvalidParameterError("--sample needs a FILE. An example is small already.")
    cut = streams(source.file, reading, run) or bool(sample)
    with runner_for(run, progress) as runner:
        data = open_input(source, reading, runner, cut=cut).with_classes(runner)
        data = data.without_unlabelled() if skip_unlabelled else data
        classes = data.complete_classes("give --skip-unlabelled")
        counts = classes.counts.sum(axis=0)
        if sample is None and is_small(data.dataset):
            return _with_positive(data.with_rows(np.append(counts, 0), run.seed, runner), None)
        row_bytes = bytes_per_row(data.dataset)
        allowance = SampleSize(sample, sample) if sample else allowance.for_rows_of(row_bytes)
        positive = data.positive()
        if positive is None and len(counts) == 2 and np.ptp(counts):  # A sample may not show it.
            positive = classes.classes[counts.argmin()]
        sizes, remarks = _sizes(classes, positive, allowance, against_the_rest)
        require_room(int(sizes.sum()), row_bytes)
        data = data.with_rows(np.append(sizes, 0), run.seed, runner)
    dataset = replace(data.dataset, warnings=[*data.dataset.warnings, *remarks])
    return _with_positive(replace(data, dataset=dataset), positive)


def _with_positive(data: InputTable, by_counts: str | None) -> InputTable:
    if data.wanted_positive is not None:
        return data
    if (selected := data.positive_if_selected()) is not None:
        return replace(data, wanted_positive=selected)
    assert data.classes is not None
    names, counts = data.classes.classes, data.classes.counts.sum(axis=0)
    if len(names) == 2 and np.ptp(counts) and spelled_positive(names) == counts.argmax():
        text = f"Class {names[counts.argmin()]!r} is the rarer, so it is taken as the one to find."
        remedy = (
            "If these rows were selected, as reviewed alerts are, name the other with --positive."
        )
        notice = Notice("rarer_is_negative", text, remedy=Remedy(remedy))
        data = replace(
            data, dataset=replace(data.dataset, warnings=[*data.dataset.warnings, notice])
        )
    return replace(data, wanted_positive=by_counts)


def _sizes(
    labels: ClassCounts, positive: str | None, allowance: SampleSize, against_the_rest: bool
) -> tuple[Indices, list[Notice]]:
    counts = labels.counts.sum(axis=0)
    rare = int(counts.argmin())
    if against_the_rest and positive is not None and len(counts) > 2:
        rare = labels.classes.index(positive)
        both = np.array([counts[rare], counts.sum() - counts[rare]])
        own, rest = allowance.sizes(both).tolist()
        others = systematic_quotas(np.delete(counts, rare), rest, np.random.default_rng(0))
        sizes = np.insert(others, rare, own)
    else:
        sizes = allowance.sizes(counts)
    if sizes[rare] == counts[rare]:
        return sizes, []
    remark = (
        f"Class {labels.classes[rare]!r} has {counts[rare]:,} rows, too many to hold, so "
        f"{sizes[rare]:,} of them are drawn too."
    )
    return sizes, [Notice("sampled_cases", remark, remedy=Remedy("For more, raise --sample."))]
