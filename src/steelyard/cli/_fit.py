from dataclasses import replace
from typing import TYPE_CHECKING, Annotated, Any

import typer

from steelyard.cli._cluster import Cluster
from steelyard.cli._goal import Aim, share
from steelyard.cli._options import Reading, Run, SampleRows, Source, with_option_groups
from steelyard.cli._output import collecting_warnings, print_json, warn
from steelyard.cli._reporting import Reporting
from steelyard.exceptions import DataError, InvalidParameterError

if TYPE_CHECKING:
    from steelyard.cli._loading import Dataset


@with_option_groups
def fit(
    source: Source,
    output: Annotated[
        str, typer.Option("--output", "-o", metavar="MODEL", help="The model file to write.")
    ],
    aim: Aim,
    run: Run,
    reading: Reading,
    reporting: Reporting,
    cluster: Cluster,
    sample: SampleRows = None,
    weight: Annotated[
        str | None, typer.Option(metavar="COL", help="What each row counts for.")
    ] = None,
    prevalence: Annotated[
        str | None,
        typer.Option(metavar="P", help="The positive share in use, if not that of the file."),
    ] = None,
    model: Annotated[
        str, typer.Option(metavar="NAME", help="Only logistic, forest, lightgbm and so on.")
    ] = "auto",
    method: Annotated[
        str, typer.Option(metavar="NAME", help="Only this treatment, such as none or gus.")
    ] = "auto",
    holdout: Annotated[
        float | None,
        typer.Option(metavar="SHARE", help="Rows to set aside for the rule. Default: by goal."),
    ] = None,
    time_budget: Annotated[
        float | None, typer.Option(metavar="SECONDS", help="Try fewer models, to end in time.")
    ] = None,
) -> None:
    """Fit a calibrated model and a decision rule, and save them. The default goal is mcc."""
    from steelyard._models.model import Origin
    from steelyard._report.fit import Training, fit_page
    from steelyard.classifier import RareEventClassifier
    from steelyard.cli._model_pages import print_fit
    from steelyard.cli._sampling import FOR_FIT, load_labelled
    from steelyard.io import check_output

    aim.parsed()  # A bad goal is refused before the file is read.
    if output == "-":
        raise InvalidParameterError("A model cannot go to standard output. Name a file with -o.")
    check_output(output, inputs=[source.file])
    reporting.check(source.file, output=output)
    data = load_labelled(source, reading, cluster, run, FOR_FIT, sample)
    labels, spelling = data.complete_labels()
    remarks = [*data.table.warnings, *spelling]
    warn(remarks, quiet=run.quiet)
    told = reporting.origin(data, remarks, quiet=run.quiet)
    goal: Any = aim.parsed(data.table.column) or "mcc"
    weight = weight and data.table.column(weight)
    features = data.features(weight)
    costs = [name for name in cost_columns(goal, data) if name not in features.columns]
    classifier = RareEventClassifier(
        goal,
        model=model,
        treatment=method,
        pos_label=_positive(data, labels),
        prevalence=None if prevalence is None else share(prevalence, "--prevalence"),
        drop=costs,
        holdout="auto" if holdout is None else holdout,
        time_budget=time_budget,
        n_jobs=run.jobs,
        random_state=run.seed,
        progress=not run.quiet,
    )
    training = Training(
        features.with_columns(data.frame[name] for name in costs),
        labels,
        sample_weight=data.column(weight),
        groups=data.column(data.group),
        time=data.column(data.time),
        class_sizes=data.class_sizes,
    )
    with collecting_warnings():  # They are in the summary too.
        classifier._fit(**vars(training))
    conventions = tuple(sorted(data.table._origin.conventions - {"."}))
    origin = Origin(data.target, weight, tuple(reading.missing or ()), conventions)
    classifier._model = replace(classifier._model, origin=origin)
    classifier.save(output)

    summary = classifier.summary_
    with reporting.written(lambda: fit_page(classifier, told, training), quiet=run.quiet):
        if run.json:
            about = {"model": output, "rows": data.n_rows, "target": data.target}
            warnings = [*remarks, *summary.warnings]
            print_json({**about, "notes": data.notes, **summary.to_dict(), "warnings": warnings})
        else:
            print_fit(summary, data, output)


def cost_columns(goal: Any, data: "Dataset") -> list[str]:
    names = list(dict.fromkeys(getattr(goal, "_columns", ())))
    if data.target in names:
        raise DataError(f"{data.target!r} is the target, so it cannot also hold the costs.")
    return names


def _positive(data: "Dataset", labels: Any) -> Any:
    """As `compare` does, ask which of two equally common classes is meant."""
    from steelyard._features.raw import positive_code
    from steelyard._tables import Target

    classes = Target(labels).labels
    classes.require_several()
    code = positive_code(classes, data.positive())
    return None if code is None else classes.label(code)
