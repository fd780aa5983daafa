"""The command `resample`."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import polars as pl

from steelyard._app.diagnostics.row_provenance import Resampling
from steelyard._app.report.data import ReportOrigin
from steelyard._app.workflows.loading import InputTable, open_input
from steelyard._app.workflows.options import (
    ReportOptions,
    ResampleOptions,
    RunOptions,
    TableOptions,
)
from steelyard._app.workflows.reporting import check_report, role_sentences
from steelyard._app.workflows.resample_partitions import resample_partitions
from steelyard._app.workflows.resample_targets import (
    as_in_file,
    load_whole,
    parse_relevance,
    relevance_notes,
    target_counts,
)
from steelyard._app.workflows.running import collecting_warnings, runner_for, streams, warn_all
from steelyard._core.labels import Labels
from steelyard._core.progress import Progress
from steelyard._core.tables import Target
from steelyard._core.words import listed
from steelyard._evaluation.validation.target import one_vs_rest, refuse_quantity
from steelyard._features.raw import read_features
from steelyard._features.roles import FEW_LEVELS
from steelyard._features.schema_learning import ColumnOptions, learn_fields
from steelyard._features.weight_columns import RESAMPLE_WEIGHT
from steelyard._io.cells.ids import is_named_like_an_id
from steelyard._io.names import free_names
from steelyard._io.options import ReadOptions
from steelyard._io.write_partitions import check_table_output
from steelyard._sampling.partitioned.protocol import (
    alternative_to,
    require_supported,
    runs_over_partitions,
)
from steelyard._sampling.partitioned.source import CountedLabels
from steelyard._sampling.planned import weights_rows
from steelyard._training.recipes.methods import (
    METHODS,
    OTHER_METHODS,
    TARGET_WORDS,
    Method,
    find_method,
)
from steelyard.exceptions import ComponentLimitWarning, InvalidParameterError, Notice
from steelyard.io import check_output, write_table


@dataclass(frozen=True)
class Resampled:
    options: ResampleOptions
    rows_before: int
    rows: int
    before: dict[str, int]  # By class, by label, or for rare and usual values.
    after: dict[str, int]
    synthetic: int
    dropped: int
    weight: str | None  # The column that was added.
    notes: list[str]
    notices: list[Notice]
    held: tuple[InputTable, Resampling, int] | None = None  # For the report, with the seed.

    @property
    def warnings(self) -> list[str]:
        return [notice.worded("command line") for notice in self.notices]

    def to_dict(self) -> dict[str, Any]:
        return {
            "method": self.options.method,
            "output": self.options.output,
            "rows": self.rows,
            "synthetic": self.synthetic,
            "dropped": self.dropped,
            "classes_before": self.before,
            "classes": self.after,
            "weight_column": self.weight,
            "notes": self.notes,
            "warnings": self.warnings,
        }

    def report(self, command: str) -> str:
        from steelyard._app.report.resampling import resampling_page

        assert self.held is not None
        data, run, seed = self.held
        roles = {
            "Carried along, and not measured: {}.": [
                n for n in (data.group, data.time, *data.carried) if n
            ],
            "Left out: {}.": data.dropped,
        }
        notes = [*data.table.notes, *role_sentences(roles)]
        if self.weight is not None:
            notes.append(
                f"The sample is biased on purpose, and the weights in {self.weight!r} undo that. "
                "This report measures it without them."
            )
        # The section on the mixture tells of its limit, which is no fault of the data.
        about_data = [n for n in self.notices if n.code != ComponentLimitWarning.__name__]
        warnings = [notice.worded("command line") for notice in about_data]
        origin = ReportOrigin(data.title, data.target, notes, warnings, command)
        return resampling_page(run, self.options.method, origin, seed)


def resample(
    source: TableOptions,
    options: ResampleOptions,
    reading: ReadOptions,
    run: RunOptions,
    progress: Progress,
) -> Resampled:
    """Write a rebalanced copy of a table."""
    method = find_method(options.method, any_target=True)
    sampler = _sampler(method, options, run)
    work = _resample_classes if method.target == "classes" else _resample_other_target
    return work(source, options, method, sampler, reading, run, progress)


def _resample_classes(
    source: TableOptions,
    options: ResampleOptions,
    method: Method,
    sampler: Any,
    reading: ReadOptions,
    run: RunOptions,
    progress: Progress,
) -> Resampled:
    output = options.output
    cut = streams(source.file, reading, run) or (output.endswith("/") and source.file is not None)
    if cut:
        _require_streamable(method, options, sampler)
        check_table_output(output, source.file)
    else:
        check_output(output, inputs=[source.file], table=True)
        check_report(ReportOptions(options.report), source.file, output=output)
    with runner_for(run, progress) as runner, collecting_warnings() as caught:
        data = open_input(source, reading, runner, cut=cut).with_classes(runner)
        classes, held = data.complete_classes(), None
        task, weight = _classes_for_sampler(data), _weight_column(data, sampler)
        data, remarks = _with_ids_carried(data), data.notices
        if cut:
            warn_all(progress, remarks)  # Before the long work.
            after, synthetic, dropped = resample_partitions(
                data, sampler, task, output, weight, runner
            )
        else:
            data = data.with_rows(None, run.seed, runner)
            done = _resample_in_memory(data, sampler, task, output)
            plan, held = sampler.plan_, (data, done, run.seed)
            after = np.bincount(done.labels.codes[plan.source], minlength=len(classes.classes))
            synthetic, dropped = int(plan.synthetic.sum()), len(plan.dropped)
    late = list(caught)
    if options.ratio is not None and not synthetic and after.sum() == data.n_rows and not dropped:
        text = f"The table already meets the ratio {options.ratio:g}, so no row was changed."
        late.append(Notice("ratio_met", text))
    warn_all(progress, late if cut else [*remarks, *late])
    return Resampled(
        options,
        rows_before=data.n_rows,
        rows=int(after.sum()),
        before=classes.sizes(),
        after=dict(zip(classes.classes, after.tolist(), strict=True)),
        synthetic=synthetic,
        dropped=dropped,
        weight=weight,
        notes=_notes(data, weight),
        notices=[*remarks, *late],
        held=held,
    )


def _resample_other_target(
    source: TableOptions,
    options: ResampleOptions,
    method: Method,
    sampler: Any,
    reading: ReadOptions,
    run: RunOptions,
    progress: Progress,
) -> Resampled:
    for flag, value in {"--positive": source.positive, "--report": options.report}.items():
        if value is not None:
            raise InvalidParameterError(
                f"{flag} is for classes, and {method.name} for {TARGET_WORDS[method.target]}. "
                f"Leave out {flag}."
            )
    check_output(options.output, inputs=[source.file], table=True)
    cut = streams(source.file, reading, run)
    with runner_for(run, progress) as runner, collecting_warnings() as caught:
        data, target = load_whole(source, method, reading, runner, cut=cut)
        data = _with_ids_carried(data, *target.columns)
        features, made = sampler.fit_resample(data.features(data.time, *target.columns), target)
        resampled = features.with_columns(as_in_file(made, data.frame, sampler.plan_.source))
        _write(data, sampler, resampled, options.output)
    remarks = [*data.notices, *caught]
    warn_all(progress, remarks)
    plan, weight = sampler.plan_, _weight_column(data, sampler)
    return Resampled(
        options,
        rows_before=data.n_rows,
        rows=len(plan),
        before=target_counts(target, sampler),
        after=target_counts(made, sampler),
        synthetic=int(plan.synthetic.sum()),
        dropped=len(plan.dropped),
        weight=weight,
        notes=[*relevance_notes(sampler), *_notes(data, weight)],
        notices=remarks,
    )


def _resample_in_memory(data: InputTable, sampler: Any, task: Labels, output: str) -> Resampling:
    labels, features = Target(data.complete_labels()).labels, data.features(data.time)
    task = Labels.encode(task.values[labels.codes])
    resampled, _ = sampler.fit_resample(features, task.values)
    _write(data, sampler, resampled, output)
    return Resampling(sampler, features, resampled, labels, task)


def _write(data: InputTable, sampler: Any, resampled: pl.DataFrame, output: str) -> None:
    """Write the resampled table. The columns that the sampler did not see follow their rows."""
    plan = sampler.plan_
    columns = [
        resampled[column.name] if column.name in resampled else column.gather(plan.source)
        for column in data.frame.iter_columns()
        if column.name not in data.dropped
    ]
    if (weight := _weight_column(data, sampler)) is not None:
        columns.append(pl.Series(weight, sampler.sample_weight_))
    frame = pl.DataFrame(columns)
    write_table(frame, output, like=data.table, source=plan.source, changed=plan.synthetic)


def _weight_column(data: InputTable, sampler: Any) -> str | None:
    return free_names([RESAMPLE_WEIGHT], data.frame.columns)[0] if weights_rows(sampler) else None


def _notes(data: InputTable, weight: str | None) -> list[str]:
    notes = []
    if data.carried:
        notes.append(
            f"Ids are copied with their rows, and neither measured nor blended: "
            f"{listed(data.carried)}. If one is a quantity, give --type COL=number."
        )
    if weight is not None:
        notes.append(
            f"The new column {weight!r} holds row weights, and is no feature. `fit` and `compare` "
            "recognise it; give it to any other model as its weights."
        )
    return notes


def _classes_for_sampler(data: InputTable) -> Labels:
    """Return, for each class of the table, the class that the sampler sees."""
    classes = data.complete_classes()
    each = Labels.encode(np.array(classes.classes, dtype=object))
    if (positive := data.positive()) is None:
        refuse_quantity(CountedLabels.of(each.classes, classes.counts.sum(axis=0)))
    elif each.n_classes > 2:
        return one_vs_rest(each, classes.classes.index(positive))[0]
    return each


def _with_ids_carried(data: InputTable, *labels: str) -> InputTable:
    """Set the columns of ids apart: between two ids lies someone else's, or nobody's."""
    largest = max(data.dataset.partitions, key=lambda part: part.n_rows)
    frame = largest.read(data.features(data.time, *labels).columns).frame
    formats = data.dataset.schema.formats
    quantities = {name for name, form in formats.items() if form.forced and form.type == "number"}
    ids = [c.name for c in frame.iter_columns() if c.name not in quantities and _holds_ids(c)]
    if len(ids) == frame.width:  # Then only a name is evidence enough to leave nothing.
        ids = list(filter(is_named_like_an_id, ids))
    return replace(data, carried=ids)


def _holds_ids(column: pl.Series) -> bool:
    """Say whether `fit` would take a column for ids, or it has integers that identify something."""
    present = column.drop_nulls()
    if column.dtype.is_numeric():
        if present.is_empty() or (column.dtype.is_float() and (present.head(1000) % 1 != 0).any()):
            return False
        many = present.n_unique() > FEW_LEVELS
        # A few values of "floor_number" are a quantity, but those of "shop_id" are not.
        if is_named_like_an_id(column.name) and (many or column.name.lower().endswith("id")):
            return True
        if many and (present >= 10**14).all():  # As long as a card's number.
            return True
    (field,), _ = learn_fields(read_features(column.to_frame()), ColumnOptions(), (), None)
    return field.role == "id"


def _require_streamable(method: Method, options: ResampleOptions, sampler: Any) -> None:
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
        f"{method.name} needs the whole table in memory, but this one is read "
        f"in partitions. Use --method {like}, or shrink it first with --method rus --ratio 0.01. "
        f"These work in partitions: {', '.join(working)}. "
        "To load one file whole, give - as FILE and pipe it in."
    )


def _sampler(method: Method, options: ResampleOptions, run: RunOptions) -> Any:
    ratio = options.ratio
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
    sampler = method.build(
        ratio, neighbours=options.neighbors, random_state=run.seed, n_jobs=run.jobs
    )
    relevance = None if options.relevance is None else parse_relevance(options.relevance)
    for name, value in {"share": options.share, "relevance": relevance}.items():
        if value is None:
            continue
        if name not in sampler.get_params():
            takers = [m.name for m in OTHER_METHODS.values() if name in m.build().get_params()]
            raise InvalidParameterError(
                f"{method.name} takes no --{name}, which is for {', '.join(takers)}. Leave it out."
            )
        sampler.set_params(**{name: value})
    return sampler
