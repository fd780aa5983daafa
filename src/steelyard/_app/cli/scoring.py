"""The commands that apply a model to rows: `score`, `audit` and `explain`."""

import shlex
from typing import Annotated

import typer

from steelyard._app.cli.options import (
    OUTPUT,
    ModelFile,
    NewerFile,
    Printing,
    RawReadOptions,
    option,
    with_option_groups,
)
from steelyard._app.cli.output import Page, class_summary, print_json
from steelyard._app.workflows.options import (
    GoalOptions,
    RunOptions,
    ScoringOptions,
)
from steelyard.exceptions import InvalidParameterError

_REASONS = option("N", "Say why each flagged row was, in reason_1 to reason_N.", min=0, max=100)
_INTERVAL = option(
    None, "Add the 95% interval of an equation's or a scorecard's probability.", "--interval"
)
_POINTS = option(
    "SCORE,ODDS,DOUBLE", "Give a scorecard points, such as 600,50,20: 600 at 50 to 1, 20 to double."
)

_SAMPLED = option("N", "How many of the unflagged rows to draw.", min=1)

_FILE = typer.Argument(metavar="[FILE]", help="The table that holds the row to explain.")
_ROW = option("N", "The row of FILE, counted from 1 below the header.", min=1)
_CLASS = option(
    "LABEL", "The class to explain. Default: the positive or likeliest rare one.", "--class"
)


@with_option_groups()
def score(
    model: ModelFile,
    file: NewerFile,
    output: Annotated[str, OUTPUT],
    aim: GoalOptions,
    run: RunOptions,
    printing: Printing,
    scoring: ScoringOptions,
    reading: RawReadOptions,
    reasons: Annotated[int, _REASONS] = 0,
    interval: Annotated[bool, _INTERVAL] = False,
) -> None:
    """Write every row with its probability and decision. --goal overrides the model's."""
    from steelyard._app.workflows.score import score

    printing.check_output(output)
    result = score(
        model,
        file,
        scoring,
        output,
        aim,
        reading.parsed(),
        run,
        printing.progress,
        reasons,
        interval,
    )
    if printing.json:
        print_json(result.to_dict())
    elif not printing.quiet:
        Page(stderr=output == "-").text(
            f"Wrote {result.rows:,} rows to {output}. Decisions: {class_summary(result.decisions)}."
        )


@with_option_groups()
def audit(
    model: ModelFile,
    file: NewerFile,
    output: Annotated[str, OUTPUT],
    aim: GoalOptions,
    run: RunOptions,
    printing: Printing,
    scoring: ScoringOptions,
    reading: RawReadOptions,
    rows: Annotated[int, _SAMPLED] = 500,
) -> None:
    """Write the rows to label, so that check can estimate the recall and the missed cases."""
    from steelyard._app.workflows.audit import audit

    printing.check_output(output)
    result = audit(
        model, file, rows, output, scoring, aim, reading.parsed(), run, printing.progress
    )
    if printing.json:
        print_json(result.to_dict())
    elif not printing.quiet:
        again = ["steelyard", "check", model, "FILE" if output == "-" else output]
        again += [word for goal in [aim.goal] if goal for word in ("--goal", goal)]
        past = " --history PAST_AND_THIS_TABLE" if scoring.history or scoring.no_history else ""
        Page(stderr=output == "-").text(
            f"Wrote to {output} the {result.flagged:,} flagged rows of {result.rows:,}, and "
            f"{result.sampled:,} of the others.",
            f"Label every one, and keep audit_weight. Next: {shlex.join(again)}{past}",
        )


@with_option_groups()
def explain(
    model: ModelFile,
    run: RunOptions,
    printing: Printing,
    scoring: ScoringOptions,
    reading: RawReadOptions,
    file: Annotated[str | None, _FILE] = None,
    row: Annotated[int | None, _ROW] = None,
    of_class: Annotated[str | None, _CLASS] = None,
    points: Annotated[str | None, _POINTS] = None,
) -> None:
    """Say what a model is, print an equation or a scorecard whole, or give one row's reasons."""
    from steelyard._app.cli.explain_pages import print_model, print_row
    from steelyard._app.workflows.explain import describe_model, explain_row

    if file is None and (row, of_class, scoring) == (None, None, ScoringOptions()):
        described = describe_model(model, points)
        if printing.json:
            return print_json(described.to_dict())
        return print_model(described.model, described.formula, model)
    if points is not None:
        raise InvalidParameterError(
            "--points prints the whole scorecard, so it takes no FILE or row."
        )
    if file is None or row is None:
        raise InvalidParameterError(
            "To explain a row, give both FILE and --row N. For all flagged rows, use steelyard "
            "score --reasons 3."
        )
    found = explain_row(
        model, file, row, of_class, scoring, reading.parsed(), run, printing.progress
    )
    return print_json(found.to_dict()) if printing.json else print_row(found, file)
