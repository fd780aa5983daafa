from steelyard._workflows.options import ResampleOptions, RunOptions, TableOptions
from steelyard.cli._options import OUTPUT, Printing, Reading, option, with_option_groups
from steelyard.cli._output import Page, class_summary, print_json, writing_report


@with_option_groups(
    method=option("NAME", "A sampler from `steelyard methods`."),
    output=OUTPUT,
    ratio=option("R", "Rare over common rows afterwards. Default: 1."),
    neighbors=option("K", "Neighbours to use, for methods that do.", min=1),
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
    done = result.to_dict()
    with writing_report(options.report, result.report, printing.progress):
        if printing.json:
            print_json(done)
        elif not printing.quiet:
            Page(stderr=options.output == "-").text(
                f"Before: {class_summary(done['classes_before'])}.",
                f"After:  {class_summary(done['classes'])}.",
                f"Wrote {done['rows']:,} rows to {options.output}: {done['synthetic']:,} are "
                f"synthetic, and {done['dropped']:,} were dropped.",
                "Train on this table, but evaluate only on rows that were set aside before "
                "resampling.",
            )
