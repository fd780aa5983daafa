from collections.abc import Iterator
from typing import TYPE_CHECKING

from steelyard._workflows.options import ResampleOptions, RunOptions, TableOptions
from steelyard.cli._options import OUTPUT, Printing, Reading, option, with_option_groups
from steelyard.cli._output import Page, class_summary, print_json, writing_report

if TYPE_CHECKING:
    from steelyard._workflows.resample import Resampled

_MAX_SHOWN = 12


@with_option_groups(
    method=option("NAME", "A sampler from `steelyard methods`."),
    output=OUTPUT,
    target=option(
        "COL", "The classes, a number, or a label of 0 and 1. Repeat it for many labels."
    ),
    ratio=option("R", "Rare over common rows afterwards. Default: 1."),
    neighbors=option("K", "Neighbours to use, for methods that do.", min=1),
    share=option("S", "With many labels: rows to add or drop, as a share. Default: 0.25.", min=0),
    relevance=option(
        "VALUE=R,...",
        "With a numeric target: how much values matter, as in 50=0,90=1. Default: by a box plot.",
    ),
)
def resample(
    source: TableOptions,
    options: ResampleOptions,
    run: RunOptions,
    printing: Printing,
    reading: Reading,
) -> None:
    """Write a rebalanced copy of a table, for training only: never evaluate on it."""
    from steelyard._workflows.resample import resample

    printing.check_output(options.output)
    result = resample(source, options, reading.parsed(), run, printing.progress)
    with writing_report(options.report, result.report, printing.progress):
        if printing.json:
            print_json(result.to_dict())
        elif not printing.quiet:
            Page(stderr=options.output == "-").text(
                *_balance(result),
                f"Wrote {result.rows:,} rows to {options.output}: {result.synthetic:,} are "
                f"synthetic, and {result.dropped:,} were dropped.",
                *result.notes,
                "Train on this table, but evaluate only on rows that were set aside before "
                "resampling.",
            )


def _balance(result: "Resampled") -> Iterator[str]:
    rarest = set(sorted(result.before, key=result.before.__getitem__)[:_MAX_SHOWN])
    left_out = len(result.before) - len(rarest)
    more = f", and {left_out:,} commoner ones" if left_out else ""
    for when, counts, n_rows in (
        ("Before:", result.before, result.rows_before),
        ("After: ", result.after, result.rows),
    ):
        if shown := {name: count for name, count in counts.items() if name in rarest}:
            yield f"{when} {class_summary(shown, n_rows)}{more}."
