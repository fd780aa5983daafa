import re
from functools import partial
from typing import Annotated, Any

import typer

from steelyard.cli._options import Reading, Run, Source, with_option_groups
from steelyard.cli._output import Page, class_summary, collecting_warnings, print_json, warn
from steelyard.cli._reporting import ReportFile, Reporting, resampling_report
from steelyard.exceptions import DataError, InvalidParameterError


@with_option_groups
def resample(
    source: Source,
    run: Run,
    reading: Reading,
    method: Annotated[
        str, typer.Option(metavar="NAME", help="A sampler from `steelyard methods`.")
    ],
    output: Annotated[
        str,
        typer.Option("--output", "-o", metavar="OUT", help="Where to write; - is standard output."),
    ],
    ratio: Annotated[
        float | None,
        typer.Option(metavar="R", help="Rare over common rows afterwards. Default: 1."),
    ] = None,
    neighbors: Annotated[
        int | None, typer.Option(min=1, metavar="K", help="Neighbours to use, for methods that do.")
    ] = None,
    report: ReportFile = None,
) -> None:
    """Write a rebalanced copy of a table, for training only: never evaluate on it."""
    from steelyard.cli._loading import load
    from steelyard.cli._rebalancing import rebalance
    from steelyard.io import check_output, write_table

    sampler = _sampler(method, ratio, neighbors, run)
    if output == "-" and run.json:
        raise InvalidParameterError("-o - and --json both need standard output. Write to a file.")
    check_output(output, inputs=[source.file], table=True)
    reporting = Reporting(report)
    reporting.check(source.file, output=output)
    data = load(source, reading)
    with collecting_warnings() as remarks:
        try:
            result = rebalance(data, sampler)
        except DataError as error:
            raise DataError(_in_command_terms(str(error))) from None
    remarks = [*data.table.warnings, *result.warnings, *map(_in_command_terms, remarks)]
    warn(remarks, quiet=run.quiet)
    plan = result.plan
    write_table(result.frame, output, like=data.table, source=plan.source, changed=plan.synthetic)

    made, dropped = int(plan.synthetic.sum()), len(plan.dropped)
    page = partial(resampling_report, data, result.run, method, remarks, run.seed)
    with reporting.written(page, quiet=run.quiet):
        if run.json:
            sizes = {"rows": len(plan), "synthetic": made, "dropped": dropped}
            classes = {"classes_before": result.before, "classes": result.after}
            print_json(
                {"method": method, "output": output, **sizes, **classes, "warnings": remarks}
            )
        elif not run.quiet:
            Page(stderr=output == "-").text(
                f"Before: {class_summary(result.before)}.",
                f"After:  {class_summary(result.after)}.",
                f"Wrote {len(plan):,} rows to {output}: {made:,} are synthetic, and {dropped:,} "
                "were dropped.",
                "Train on this table, but evaluate only on rows that were set aside before "
                "resampling.",
            )


def _sampler(name: str, ratio: float | None, neighbors: int | None, run: Run) -> Any:
    from steelyard._registry import METHODS, find_method

    method = find_method(name)
    if not method.resamples:
        samplers = ", ".join(m.name for m in METHODS.values() if m.resamples)
        raise InvalidParameterError(
            f"{method.name} does not change the table. Use one of {samplers}."
        )
    if ratio is not None and not method.takes_ratio:
        raise InvalidParameterError(f"{method.name} cannot promise class sizes. Leave out --ratio.")
    if ratio is not None and not 0 < ratio <= 1:
        raise InvalidParameterError(
            f"--ratio is rare rows over common rows, above 0 and at most 1, but is {ratio:g}."
        )
    return method.build(ratio, neighbours=neighbors, random_state=run.seed, n_jobs=run.jobs)


def _in_command_terms(message: str) -> str:
    message = re.sub(r"\b[kn]_neighbors=", "--neighbors ", message)
    message = message.replace("a random sampler", "--method ros or rus")
    return re.sub(r" (In cross-validation|Raise max_components).*", "", message)
