"""The command `compare`."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import Any

from steelyard._app.report.data import ReportOrigin
from steelyard._app.workflows.goal import parse_goal
from steelyard._app.workflows.loading import InputTable, cost_columns
from steelyard._app.workflows.options import (
    CompareOptions,
    FeatureOptions,
    GoalOptions,
    ReportOptions,
    RunOptions,
    TableOptions,
    split_commas,
    words_of,
)
from steelyard._app.workflows.reporting import (
    check_report,
    report_origin,
)
from steelyard._app.workflows.running import warn_all
from steelyard._app.workflows.sampling import FOR_COMPARE, load_labelled
from steelyard._app.workflows.training_input import score_column, training_of
from steelyard._core.progress import Progress
from steelyard._core.tables import as_table
from steelyard._features.preparing import prepare
from steelyard._features.split.row_split import RowSplit
from steelyard._io.options import ReadOptions
from steelyard._training.studies.against_scores import without_score
from steelyard._training.studies.compare import split_words, study_of, with_command
from steelyard._training.studies.study import Study
from steelyard.exceptions import InvalidParameterError


@dataclass(frozen=True)
class ComparedFile:
    study: Study
    data: InputTable
    warnings: list[str]  # About the file; the study has its own.
    origin: ReportOrigin

    def to_dict(self) -> dict[str, Any]:
        about = {"rows": self.data.n_rows, "target": self.data.target, "notes": self.data.notes}
        return {**about, **self.study.to_dict(), "warnings": [*self.warnings, *self.study.warnings]}

    def report(self, command: str) -> str:
        from steelyard._app.report.study import study_page

        return study_page(self.study, replace(self.origin, command=command))


def compare(
    source: TableOptions,
    features: FeatureOptions,
    options: CompareOptions,
    aim: GoalOptions,
    reading: ReadOptions,
    report: ReportOptions,
    run: RunOptions,
    progress: Progress,
) -> ComparedFile:
    """Find out which treatment of the rare class helps on a table, if any."""
    ratios = [_number(part) for part in split_commas(options.ratio)]
    parse_goal(aim)  # A bad goal is refused before the file is read.
    check_report(report, source.file, features.history)
    data = load_labelled(
        source,
        reading,
        run,
        progress,
        FOR_COMPARE,
        options.sample,
        against_the_rest=True,
        skip_unlabelled=options.skip_unlabelled,
    )
    remarks = warn_all(progress, data.notices)
    origin = report_origin(data, report, remarks, progress)
    goal = parse_goal(aim, data.table.column)
    given, columns = training_of(
        data, features, reading, run, progress, costs=cost_columns(goal, data)
    )
    about_rows = {"groups": given.groups, "time": given.time, "history": given.history}
    about_rows |= {"class_sizes": given.class_sizes, "left_out": given.left_out}
    score = score_column(options.score, data)
    columns = without_score(columns, given.X, score)
    prepared = prepare(given.X, given.y, columns, positive=data.positive(), ask=True, **about_rows)
    study = study_of(
        prepared,
        methods=options.methods,
        model=options.model,
        score_column=score,
        metric=options.metric,
        goal=goal,
        ratio=ratios,
        folds=options.folds,
        repeats=options.repeats,
        tune=options.tune,
        n_jobs=run.jobs,
        random_state=run.seed,
        progress=progress,
        class_sizes=data.class_sizes,
    )
    same_input = [*words_of(source, features, reading, aim, RunOptions(seed=run.seed))]
    found = {kind: getattr(study.split, kind) for kind in study.split.found}
    same_input += split_words(RowSplit(**found), as_table(data.frame))
    if options.skip_unlabelled:
        same_input.append("--skip-unlabelled")
    if options.sample is not None:
        same_input += ["--sample", str(options.sample)]
    study = with_command(study, same_input)
    return ComparedFile(study, data, remarks, origin)


def _number(text: str) -> float:
    try:
        return float(text)
    except ValueError:
        raise InvalidParameterError(
            f"--ratio takes numbers above 0 and up to 1, such as 0.1,0.5,1, but got {text!r}."
        ) from None
