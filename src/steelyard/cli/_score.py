from typing import Annotated

from steelyard._workflows.options import (
    GoalOptions,
    HistoryOptions,
    RunOptions,
)
from steelyard.cli._options import (
    OUTPUT,
    ModelFile,
    NewerFile,
    Printing,
    Reading,
    option,
    with_option_groups,
)
from steelyard.cli._output import Page, class_summary, print_json

_REASONS = option("N", "Say why each flagged row was, in reason_1 to reason_N.", min=0, max=100)


@with_option_groups()
def score(
    model: ModelFile,
    file: NewerFile,
    output: Annotated[str, OUTPUT],
    aim: GoalOptions,
    run: RunOptions,
    printing: Printing,
    past: HistoryOptions,
    reading: Reading,
    reasons: Annotated[int, _REASONS] = 0,
) -> None:
    """Write every row with its probability and decision. --goal overrides the model's."""
    from steelyard._workflows.score import score

    printing.check_output(output)
    result = score(
        model, file, past.history, output, aim, reading.parsed(), run, printing.progress, reasons
    )
    if printing.json:
        print_json(result.to_dict())
    elif not printing.quiet:
        Page(stderr=output == "-").text(
            f"Wrote {result.rows:,} rows to {output}. Decisions: {class_summary(result.decisions)}."
        )
