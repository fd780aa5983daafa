from steelyard._workflows.options import (
    CompareOptions,
    FeatureOptions,
    GoalOptions,
    ReportOptions,
    RunOptions,
    TableOptions,
)
from steelyard.cli._options import SAMPLE, Details, Printing, Reading, option, with_option_groups
from steelyard.cli._output import print_json, writing_report


@with_option_groups(
    sample=SAMPLE,
    methods=option("A,B", "From `steelyard methods`. Default: the classic twelve."),
    model=option("A,B", "Such as forest (the default), logistic or lightgbm; each is tried."),
    metric=option("NAME", "What the verdict rests on. Default: average_precision."),
    ratio=option("R,R", "Rare over common rows after resampling; each is tried."),
    folds=option("N", "Folds of cross-validation.", min=2),
    repeats=option("N", "Times to redraw the folds. Default: by table size.", min=1),
    tune=option(None, "Also measure each method at a tuned threshold."),
)
def compare(
    source: TableOptions,
    aim: GoalOptions,
    run: RunOptions,
    printing: Printing,
    features: FeatureOptions,
    reading: Reading,
    report: ReportOptions,
    options: CompareOptions,
    details: Details = False,
) -> None:
    """Find out which treatment of the rare class helps on a table, if any, and which model."""
    from steelyard._workflows.compare import compare
    from steelyard.cli._study_page import print_study

    result = compare(
        source, features, options, aim, reading.parsed(), report, run, printing.progress
    )
    with writing_report(report.report, result.report, printing.progress):
        if printing.json:
            print_json(result.to_dict())
        else:
            print_study(result.study, result.data, details)
