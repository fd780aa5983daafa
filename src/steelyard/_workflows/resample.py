"""The command `resample`."""

from __future__ import annotations

import re
from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl

from steelyard._core.labels import Labels
from steelyard._diagnostics.resampling import Resampling
from steelyard._features.leakage_checks import find_leaks
from steelyard._features.raw import read_features
from steelyard._io.options import ReadOptions
from steelyard._io.write_partitions import check_table_output
from steelyard._partitioned.protocol import alternative_to, require_supported, runs_over_partitions
from steelyard._partitioned.source import CountedLabels
from steelyard._progress import Progress
from steelyard._recipes.methods import METHODS, find_method
from steelyard._report.data import Origin as ReportOrigin
from steelyard._tables import Target
from steelyard._validation.target import against_the_rest, refuse_quantity
from steelyard._workflows.loading import InputTable, open_input
from steelyard._workflows.options import ReportOptions, ResampleOptions, RunOptions, TableOptions
from steelyard._workflows.reporting import check_report, role_sentences
from steelyard._workflows.resample_partitions import resample_partitions
from steelyard._workflows.running import collecting_warnings, runner_for, streams, warn_all
from steelyard.exceptions import DataError, InvalidParameterError
from steelyard.io import check_output, write_table


@dataclass(frozen=True)
class Resampled:
    options: ResampleOptions
    before: dict[str, int]
    after: dict[str, int]
    synthetic: int
    dropped: int
    warnings: list[str]
    held: tuple[InputTable, Resampling, int] | None  # For the report, with the seed.

    def to_dict(self) -> dict[str, Any]:
        return {
            "method": self.options.method,
            "output": self.options.output,
            "rows": sum(self.after.values()),
            "synthetic": self.synthetic,
            "dropped": self.dropped,
            "classes_before": self.before,
            "classes": self.after,
            "warnings": self.warnings,
        }

    def report(self, command: str) -> str:
        from steelyard._report.resampling import resampling_page

        assert self.held is not None
        data, run, seed = self.held
        roles = {
            "Carried along, and not measured: {}.": [n for n in (data.group, data.time) if n],
            "Left out: {}.": data.dropped,
        }
        notes = [*data.table.notes, *role_sentences(roles)]
        origin = ReportOrigin(data.title, data.target, notes, self.warnings, command)
        return resampling_page(run, self.options.method, origin, seed)


def resample(
    source: TableOptions,
    options: ResampleOptions,
    reading: ReadOptions,
    run: RunOptions,
    progress: Progress,
) -> Resampled:
    """Write a rebalanced copy of a table."""
    sampler, output = _sampler(options, run), options.output
    cut = streams(source.file, reading, run) or (output.endswith("/") and source.file is not None)
    if cut:
        _require_streamable(options, sampler)
        check_table_output(output, source.file)
    else:
        check_output(output, inputs=[source.file], table=True)
        check_report(ReportOptions(options.report), source.file, output=output)
    with runner_for(run, progress) as runner, collecting_warnings() as caught:
        data = open_input(source, reading, runner, cut=cut).with_classes(runner)
        classes, held = data.complete_classes(), None
        task = _classes_for_sampler(data)
        remarks = [*data.table.warnings, *classes.warnings]
        if hasattr(sampler, "metric"):
            remarks += _id_warnings(data)
        try:
            if cut:
                warn_all(progress, remarks)  # Before the long work.
                after, synthetic, dropped = resample_partitions(data, sampler, task, output, runner)
            else:
                data = data.with_rows(None, run.seed, runner)
                done = _resample_in_memory(data, sampler, task, output)
                plan, held = sampler.plan_, (data, done, run.seed)
                after = np.bincount(done.labels.codes[plan.source], minlength=len(classes.classes))
                synthetic, dropped = int(plan.synthetic.sum()), len(plan.dropped)
        except DataError as error:
            raise DataError(_in_command_terms(str(error))) from None
    late = list(map(_in_command_terms, caught))
    warn_all(progress, late if cut else [*remarks, *late])
    sizes = dict(zip(classes.classes, after.tolist(), strict=True))
    return Resampled(options, classes.sizes(), sizes, synthetic, dropped, [*remarks, *late], held)


def _resample_in_memory(data: InputTable, sampler: Any, task: Labels, output: str) -> Resampling:
    """The features are resampled, and the other columns follow their rows."""
    labels, features = Target(data.complete_labels()[0]).labels, data.features(data.time)
    task = Labels.encode(task.values[labels.codes])
    resampled, _ = sampler.fit_resample(features, task.values)
    plan = sampler.plan_
    columns = [
        resampled[column.name] if column.name in features else column.gather(plan.source)
        for column in data.frame.iter_columns()
        if column.name not in data.dropped
    ]
    frame = pl.DataFrame(columns)
    write_table(frame, output, like=data.table, source=plan.source, changed=plan.synthetic)
    return Resampling(sampler, features, resampled, labels, task)


def _classes_for_sampler(data: InputTable) -> Labels:
    """For each class of the table, the class that the sampler sees."""
    classes = data.complete_classes()
    each = Labels.encode(np.array(classes.classes, dtype=object))
    if (positive := data.positive()) is None:
        refuse_quantity(CountedLabels.of(each.classes, classes.counts.sum(axis=0)))
    elif each.n_classes > 2:
        return against_the_rest(each, classes.classes.index(positive))[0]
    return each


def _id_warnings(data: InputTable) -> list[str]:
    largest = max(data.dataset.partitions, key=lambda part: part.n_rows)
    features = read_features(largest.read(data.features(data.time).columns).frame)
    return [s.text for s in find_leaks(features, None, grouped=True) if s.code == "id"]


def _require_streamable(options: ResampleOptions, sampler: Any) -> None:
    if options.report is not None:
        raise InvalidParameterError(
            "--report draws every row, so it needs a table that is small enough to load. "
            "Leave it out, or report on one of the files."
        )
    if runs_over_partitions(sampler):
        require_supported(sampler)
        return
    samplers = {m.name: m.build() for m in METHODS.values() if m.resamples}
    working = {name: type(s).__name__ for name, s in samplers.items() if runs_over_partitions(s)}
    like = next(name for name, kind in working.items() if kind == alternative_to(sampler))
    raise InvalidParameterError(
        f"{options.method} needs the whole table in memory, but this one is read "
        f"in partitions. Use --method {like}, or shrink it first with --method rus --ratio 0.01. "
        f"These work in partitions: {', '.join(working)}. "
        "To load one file whole, give - as FILE and pipe it in."
    )


def _sampler(options: ResampleOptions, run: RunOptions) -> Any:
    method, ratio, neighbors = find_method(options.method), options.ratio, options.neighbors
    if not method.resamples:
        samplers = ", ".join(m.name for m in METHODS.values() if m.resamples)
        raise InvalidParameterError(
            f"{method.name} does not change the table. Use one of {samplers}."
        )
    if ratio is not None and not method.takes_ratio:
        raise InvalidParameterError(f"{method.name} cannot promise class sizes. Leave out --ratio.")
    if ratio is not None and not 0 < ratio <= 1:
        raise InvalidParameterError(
            f"--ratio is rare rows over common rows, above 0 and at most 1, but is {ratio:g}."
        )
    return method.build(ratio, neighbours=neighbors, random_state=run.seed, n_jobs=run.jobs)


def _in_command_terms(message: str) -> str:
    message = re.sub(r"\b[kn]_neighbors=", "--neighbors ", message)
    message = message.replace("a random sampler", "--method ros or rus")
    message = message.replace("RandomUnderSampler or GaussianUnderSampler", "--method rus or gus")
    return re.sub(r" (In cross-validation|Raise max_components).*", "", message)
