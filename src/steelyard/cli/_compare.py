from typing import Annotated, Any

import typer

from steelyard.cli._cluster import Cluster
from steelyard.cli._goal import Aim
from steelyard.cli._options import (
    Reading,
    Run,
    SampleRows,
    Source,
    split_commas,
    with_option_groups,
)
from steelyard.cli._output import print_json, warn
from steelyard.cli._reporting import Reporting
from steelyard.exceptions import InvalidParameterError


@with_option_groups
def compare(
    source: Source,
    aim: Aim,
    run: Run,
    reading: Reading,
    reporting: Reporting,
    cluster: Cluster,
    sample: SampleRows = None,
    methods: Annotated[
        str | None,
        typer.Option(metavar="A,B", help="From `steelyard methods`. Default: the classic twelve."),
    ] = None,
    model: Annotated[
        str | None,
        typer.Option(metavar="NAME", help="forest (the default), logistic, lightgbm or svm."),
    ] = None,
    metric: Annotated[
        str | None,
        typer.Option(metavar="NAME", help="What the verdict rests on. Default: average_precision."),
    ] = None,
    ratio: Annotated[
        str | None,
        typer.Option(metavar="R,R", help="Rare over common rows after resampling; each is tried."),
    ] = None,
    folds: Annotated[int, typer.Option(min=2, metavar="N", help="Folds of cross-validation.")] = 5,
    repeats: Annotated[
        int | None,
        typer.Option(min=1, metavar="N", help="Times to redraw the folds. Default: by table size."),
    ] = None,
    tune: Annotated[
        bool, typer.Option(help="Also measure each method at a tuned threshold.")
    ] = True,
) -> None:
    """Find out which treatment of the rare class helps on a table, if any."""
    from steelyard._report.study import study_page
    from steelyard._studies.compare import study_of
    from steelyard._validation.problem import Problem
    from steelyard.cli._sampling import FOR_COMPARE, load_labelled
    from steelyard.cli._study_page import print_study

    ratios = [_number(part) for part in split_commas(ratio)]
    aim.parsed()  # A bad goal is refused before the file is read.
    reporting.check(source.file)
    data = load_labelled(source, reading, cluster, run, FOR_COMPARE, sample, against_the_rest=True)
    labels, spelling = data.complete_labels()
    remarks = [*data.table.warnings, *spelling]
    warn(remarks, quiet=run.quiet)
    origin = reporting.origin(data, remarks, quiet=run.quiet)
    features, goal = data.features(), aim.parsed(data.table.column)
    problem = Problem.read(
        features,
        labels,
        positive=data.positive(),
        sample_weight=None,
        groups=data.column(data.group),
        time=data.column(data.time),
        class_sizes=data.class_sizes,
    )
    study = study_of(
        problem,
        methods=methods,
        model=model,
        metric=metric,
        goal=_with_costs_at_hand(goal, data, features.columns),
        ratio=ratios,
        folds=folds,
        repeats=repeats,
        tune=tune,
        n_jobs=run.jobs,
        random_state=run.seed,
        progress=not run.quiet,
    )
    with reporting.written(lambda: study_page(study, origin), quiet=run.quiet):
        if run.json:
            about = {"rows": data.n_rows, "target": data.target, "notes": data.notes}
            print_json({**about, **study.to_dict(), "warnings": [*remarks, *study.warnings]})
        else:
            print_study(study, data)


def _with_costs_at_hand(goal: Any, data: Any, features: list[str]) -> Any:
    """A column of costs that is no feature is passed by its values."""
    from steelyard._decisions.row_costs import cost_per_row
    from steelyard.cli._fit import cost_columns

    apart = [name for name in cost_columns(goal, data) if name not in features]
    if not apart:
        return goal
    values = {name: cost_per_row(name, data.frame, data.frame.height) for name in apart}
    return type(goal)(**{role: values.get(cost, cost) for role, cost in goal._given.items()})


def _number(text: str) -> float:
    try:
        return float(text)
    except ValueError:
        raise InvalidParameterError(
            f"--ratio takes numbers above 0 and up to 1, such as 0.1,0.5,1, but got {text!r}."
        ) from None
