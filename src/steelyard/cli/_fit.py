from steelyard._workflows.options import (
    FeatureOptions,
    FitOptions,
    GoalOptions,
    ReportOptions,
    RunOptions,
    TableOptions,
)
from steelyard.cli._options import SAMPLE, Details, Printing, Reading, option, with_option_groups
from steelyard.cli._output import print_json, writing_report


@with_option_groups(
    output=option("MODEL", "The model file to write.", "--output", "-o"),
    sample=SAMPLE,
    weight=option("COL", "What each row counts for."),
    prevalence=option("P", "The positive share in use, if not that of the file."),
    model=option("NAME", "Only logistic, forest, lightgbm, scorecard and so on."),
    method=option("NAME", "Only this treatment, such as none or gus."),
    ratio=option("R", "Rare over common rows after --method. Default: 1."),
    holdout=option("SHARE", "Rows to set aside for the rule. Default: by goal."),
    time_budget=option("SECONDS", "Try fewer models, to end in time."),
)
def fit(
    source: TableOptions,
    options: FitOptions,
    aim: GoalOptions,
    run: RunOptions,
    printing: Printing,
    features: FeatureOptions,
    reading: Reading,
    report: ReportOptions,
    details: Details = False,
) -> None:
    """Fit a calibrated model and a decision rule, and save them. The default goal is mcc."""
    from steelyard._workflows.fit import fit
    from steelyard.cli._model_pages import print_fit

    result = fit(source, features, options, aim, reading.parsed(), report, run, printing.progress)
    with writing_report(report.report, result.report, printing.progress):
        if printing.json:
            print_json(result.to_dict())
        else:
            print_fit(
                result.classifier.summary_,
                result.data,
                result.output,
                details,
                bool(features.entity),
            )
