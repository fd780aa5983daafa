import typer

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
    CheckOptions,
    GoalOptions,
    ReportOptions,
    RunOptions,
    ScoringOptions,
)

FOUND_PROBLEM = 1


@with_option_groups(
    target=option("COL", "The labels. Default: the fit's column, if it is there."),
    skip_unlabelled=option(
        None, "Rows without a label count towards drift only; do not warn.", "--skip-unlabelled"
    ),
    weight=option("COL", "The weights. Default: the fit's column, if it is there."),
    against=option("OLD_MODEL", "Also compare with an older model, on the same rows."),
    by=option("COL", "Also judge each subgroup, such as a site. May be repeated."),
    period=option("1w", "Also judge each calendar day, week or month: 1d, 1w, 1mo."),
    as_of=option("DATE", "When the labels were taken; younger ones do not count. Default: now."),
    time=option("COL", "The date of each row. Default: the fit's column."),
)
def check(
    model: ModelFile,
    file: NewerFile,
    aim: GoalOptions,
    run: RunOptions,
    printing: Printing,
    scoring: ScoringOptions,
    reading: RawReadOptions,
    report: ReportOptions,
    options: CheckOptions,
) -> None:
    """See whether the model still holds on newer rows. Exits with 1 if not."""
    from steelyard._app.cli.check_page import print_check
    from steelyard._app.workflows.check import check

    result = check(
        model, file, scoring, options, aim, reading.parsed(), report, run, printing.progress
    )
    with writing_report(report.report, result.report, printing.progress):
        if printing.json:
            print_json(result.to_dict())
        else:
            print_check(result.found, str(result.origin.title))
    if not result.found.ok:
        raise typer.Exit(FOUND_PROBLEM)
