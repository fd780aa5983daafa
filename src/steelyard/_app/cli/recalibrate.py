"""The command `recalibrate`."""

from steelyard._app.cli.options import (
    ModelFile,
    NewerFile,
    Printing,
    RawReadOptions,
    option,
    with_option_groups,
)
from steelyard._app.cli.output import print_json, writing_report
from steelyard._app.workflows.options import (
    GoalOptions,
    RecalibrateOptions,
    RunOptions,
    ScoringOptions,
)


@with_option_groups(
    output=option("NEW", "The model file to write.", "--output", "-o"),
    target=option("COL", "The labels. Default: the fit's column."),
    weight=option("COL", "The weights. Default: the fit's column, if it is there."),
    as_of=option("DATE", "When the labels were taken. Default: now."),
    prevalence=option("P", "The positive share in use, if not that of the file."),
)
def recalibrate(
    model: ModelFile,
    file: NewerFile,
    options: RecalibrateOptions,
    aim: GoalOptions,
    run: RunOptions,
    printing: Printing,
    scoring: ScoringOptions,
    reading: RawReadOptions,
) -> None:
    """Mend a model's probabilities and its rule from recent rows, with no refit."""
    from steelyard._app.cli.model_pages import print_recalibration
    from steelyard._app.workflows.recalibrate import recalibrate

    result = recalibrate(
        model, file, scoring, options, aim, reading.parsed(), run, printing.progress
    )
    with writing_report(options.report, result.report, printing.progress):
        if printing.json:
            print_json(result.to_dict())
        else:
            summary, title = result.classifier.summary_, str(result.origin.title)
            print_recalibration(summary, result.threshold_before, title, result.output)
