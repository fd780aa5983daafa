"""The commands that learn from a table: `compare`, `fit` and `backtest`."""

from steelyard._app.cli.options import (
    SAMPLE,
    Details,
    Printing,
    RawReadOptions,
    option,
    with_option_groups,
)
from steelyard._app.cli.output import print_json, writing_report
from steelyard._app.workflows.options import (
    BacktestOptions,
    CompareOptions,
    FeatureOptions,
    FitOptions,
    GoalOptions,
    ModelOptions,
    ReportOptions,
    RunOptions,
    TableOptions,
)


@with_option_groups(
    sample=SAMPLE,
    score=option("COL", "Your model's scores: say whether anything here beats them."),
    methods=option("A,B", "From `steelyard methods`. Default: the classic twelve."),
    model=option("A,B", "Such as forest (the default), logistic or lightgbm; each is tried."),
    metric=option("NAME", "What the verdict rests on. Default: average_precision."),
    ratio=option("R,R", "Rare over common rows after resampling; each is tried."),
    folds=option("N", "Folds of cross-validation.", min=2),
    repeats=option("N", "Times to redraw the folds. Default: by table size and verdict.", min=1),
    tune=option(None, "Also measure each method at a tuned threshold."),
)
def compare(
    source: TableOptions,
    aim: GoalOptions,
    run: RunOptions,
    printing: Printing,
    features: FeatureOptions,
    reading: RawReadOptions,
    report: ReportOptions,
    options: CompareOptions,
    details: Details = False,
) -> None:
    """Find out which treatment of the rare class helps on a table, if any, and which model."""
    from steelyard._app.cli.study_page import print_study
    from steelyard._app.workflows.compare import compare

    result = compare(
        source, features, options, aim, reading.parsed(), report, run, printing.progress
    )
    with writing_report(report.report, result.report, printing.progress):
        if printing.json:
            print_json(result.to_dict())
        else:
            print_study(result.study, result.data, details)


_MODEL_OPTIONS = {
    "sample": SAMPLE,
    "weight": option("COL", "What each row counts for."),
    "prevalence": option("P", "The positive share in use, if not that of the file."),
    "score": option("COL", "Your model's scores: calibrate them, and fit nothing."),
    "model": option("NAME", "Only logistic, forest, equation, scorecard and so on."),
    "method": option("NAME", "Only this treatment, such as none or gus."),
    "ratio": option("R", "Rare over common rows after --method. Default: 1."),
    "monotonic": option("COL=up", "A scorecard's risk only rises with COL; or COL=down."),
    "bands": option("COL=A,B", "Your own edges for a scorecard's bands of COL."),
    "special": option("[COL=]A,B", "Codes that each get their own line in a scorecard."),
    "holdout": option("SHARE", "Rows to set aside for the rule. Default: by goal."),
    "time_budget": option("SECONDS", "Try fewer models, to end in time."),
}


@with_option_groups(
    output=option("MODEL", "The model file to write.", "--output", "-o"),
    **_MODEL_OPTIONS,
)
def fit(
    source: TableOptions,
    options: FitOptions,
    aim: GoalOptions,
    run: RunOptions,
    printing: Printing,
    features: FeatureOptions,
    reading: RawReadOptions,
    report: ReportOptions,
    details: Details = False,
) -> None:
    """Fit a calibrated model and a decision rule, and save them. The default goal is mcc."""
    from steelyard._app.cli.model_pages import print_fit
    from steelyard._app.workflows.fit import fit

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
                result.sites,
            )


@with_option_groups(
    period=option("1w", "Refit and score each calendar day, week or month: 1d, 1w, 1mo."),
    window=option("8w", "Learn only from this span of the latest labelled rows. Default: all."),
    start=option("DATE", "A day in the first period to score. Default: as early as can be."),
    as_of=option("DATE", "When the labels were taken; younger ones do not count. Default: now."),
    **_MODEL_OPTIONS,
)
def backtest(
    source: TableOptions,
    options: BacktestOptions,
    model: ModelOptions,
    aim: GoalOptions,
    run: RunOptions,
    printing: Printing,
    features: FeatureOptions,
    reading: RawReadOptions,
) -> None:
    """Replay the past period by period: how fast does a model decay, and does refitting pay?"""
    from steelyard._app.cli.backtest_page import print_backtest
    from steelyard._app.workflows.backtest import backtest

    done = backtest(source, features, model, options, aim, reading.parsed(), run, printing.progress)
    with writing_report(options.report, done.report, printing.progress):
        if printing.json:
            print_json(done.to_dict())
        else:
            print_backtest(done.result, done.origin)
