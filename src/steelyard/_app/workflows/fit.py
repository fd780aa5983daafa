"""The command `fit`."""

from __future__ import annotations

from dataclasses import asdict, dataclass, replace
from typing import Any

from sklearn.base import clone

from steelyard._app.report.data import ReportOrigin
from steelyard._app.report.fit import fit_page
from steelyard._app.report.scored import subgroups_of
from steelyard._app.workflows.goal import parse_goal, share
from steelyard._app.workflows.loading import InputTable, cost_columns
from steelyard._app.workflows.options import (
    FeatureOptions,
    FitOptions,
    GoalOptions,
    ModelOptions,
    ReportOptions,
    RunOptions,
    TableOptions,
)
from steelyard._app.workflows.reporting import (
    check_report,
    report_origin,
)
from steelyard._app.workflows.running import collecting_warnings, warn_all
from steelyard._app.workflows.sampling import FOR_FIT, load_labelled
from steelyard._app.workflows.scorecard_options import banding_parameters
from steelyard._app.workflows.training_input import score_column, training_of, with_typed_labels
from steelyard._core.progress import Progress
from steelyard._core.tables import as_table
from steelyard._evaluation.subgroups import sites_in
from steelyard._evaluation.validation.target import ClassTarget
from steelyard._features.banding import BANDING_RULES
from steelyard._features.preparing import Training
from steelyard._io.options import ReadOptions
from steelyard._io.output import check_output
from steelyard._model.check.slices import Slice
from steelyard._model.model import FileOrigin
from steelyard._model.parameters import stored_parameters
from steelyard._model.summary import as_plain
from steelyard.classifier import RareEventClassifier
from steelyard.exceptions import InvalidParameterError


@dataclass(frozen=True)
class SavedFit:
    classifier: RareEventClassifier
    output: str
    data: InputTable
    training: Training
    warnings: list[str]  # About the file; the summary has its own.
    origin: ReportOrigin
    sites: list[Slice]  # Each group's held-out figures, if the groups are few.

    def to_dict(self) -> dict[str, Any]:
        data, summary = self.data, self.classifier.summary_
        about = {"model": self.output, "rows": data.n_rows, "target": data.target}
        warnings = [*self.warnings, *summary.warnings]
        more = {"sites": [as_plain(asdict(site)) for site in self.sites], "warnings": warnings}
        return {**about, "notes": data.notes, **summary.to_dict(), **more}

    def report(self, command: str) -> str:
        return fit_page(self.classifier, replace(self.origin, command=command), self.training)


def fit(
    source: TableOptions,
    features: FeatureOptions,
    options: FitOptions,
    aim: GoalOptions,
    reading: ReadOptions,
    report: ReportOptions,
    run: RunOptions,
    progress: Progress,
) -> SavedFit:
    """Fit a calibrated model and a decision rule, and save them."""
    parse_goal(aim)  # A bad goal is refused before the file is read.
    if (output := options.output) == "-":
        raise InvalidParameterError("A model cannot go to standard output. Name a file with -o.")
    check_output(output, inputs=[source.file, features.history])
    check_report(report, source.file, features.history, output=output)
    data = load_labelled(
        source,
        reading,
        run,
        progress,
        FOR_FIT,
        options.sample,
        skip_unlabelled=options.skip_unlabelled,
    )
    remarks = warn_all(progress, data.notices)
    told = report_origin(data, report, remarks, progress)
    classifier, training = classifier_for(data, features, options, aim, reading, run, progress)
    with collecting_warnings():  # They are in the summary too.
        classifier._fit(training)
        if classifier._model.is_readable and classifier.summary_.metrics:
            _measure_beside_blend(classifier, training, progress)
    origin = FileOrigin(
        data.target,
        options.weight and data.table.column(options.weight),
        data.conventions,
        group=data.group,
    )
    # The columns of --drop never reached the classifier, but a later fit must leave them out too.
    classifier.set_params(drop=list(dict.fromkeys([*classifier.drop, *data.dropped])) or None)
    parameters = stored_parameters(classifier.get_params(deep=False))
    classifier._model = replace(classifier._model, origin=origin, parameters=parameters)
    classifier.save(output)
    sites = []
    if data.group and (held := classifier._held_out) is not None:
        model, groups = classifier._model, as_table(data.frame[[data.group]]).column(0)
        for grouping in sites_in(data.group, groups):
            scored = model.held_out(held, training.X)
            sites = subgroups_of(model, [grouping.take(held.rows)], scored)[0][1][1:]
            others = [own for own in told.groupings if own.column != data.group]
            told = replace(told, groupings=[grouping, *others])
    return SavedFit(classifier, output, data, training, remarks, told, sites)


def classifier_for(
    data: InputTable,
    features: FeatureOptions,
    options: ModelOptions,
    aim: GoalOptions,
    reading: ReadOptions,
    run: RunOptions,
    progress: Progress,
) -> tuple[RareEventClassifier, Training]:
    """Return the classifier that the options describe, and the arguments of its fit."""
    usual_goal = "prior" if options.method == "threshold" else "mcc"
    goal: Any = parse_goal(aim, data.table.column) or usual_goal
    weight = data.table.column(options.weight) if options.weight else None
    training, columns = training_of(
        data, features, reading, run, progress, weight=weight, costs=cost_columns(goal, data)
    )
    positive = ClassTarget.read(training.y, data.positive(), ask=True).positive_label
    training = with_typed_labels(training, data)
    classifier = RareEventClassifier(
        goal,
        model=options.model,
        score_column=score_column(options.score, data),
        treatment=options.method,
        ratio=options.ratio,
        pos_label={name: label for label, name in training.class_names.items()}.get(
            positive, positive
        ),
        prevalence=None
        if options.prevalence is None
        else share(options.prevalence, "--prevalence"),
        drop=columns.drop,
        roles=columns.roles,
        entities=columns.entities,
        label_delay=columns.label_delay,
        **banding_parameters(
            options.monotonic or (), options.bands or (), options.special or (), data.table.column
        ),
        holdout="auto" if options.holdout is None else options.holdout,
        time_budget=options.time_budget,
        n_jobs=run.jobs,
        random_state=run.seed,
        progress=progress,
    )
    return classifier, training


def _measure_beside_blend(
    readable: RareEventClassifier, training: Training, progress: Progress
) -> None:
    """Fit the default blend too, and add the gap in average precision to the summary."""
    summary = readable.summary_
    kind = summary.candidates[0].model
    progress.say(f"Fitting the default blend too, to measure what the {kind} costs.")
    default: dict[str, Any] = {"model": "auto", "treatment": "auto", "ratio": None}
    default |= dict.fromkeys(BANDING_RULES)
    blend = clone(readable).set_params(**default, random_state=summary.seed, progress=False)
    own, other = (
        round(each.metrics.get("average_precision", 0), 3)
        for each in (summary, blend._fit(training).summary_)
    )
    cost = f"costs {other - own:.3f}" if other > own else "costs nothing"
    words = (
        f" On held-out rows, the default blend has average precision {other:.3f} and the {kind} "
        f"{own:.3f}: being readable {cost}."
    )
    readable.summary_ = replace(summary, explanation=summary.explanation + words)
    readable._model = replace(readable._model, summary=readable.summary_)
