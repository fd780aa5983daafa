from functools import partial
from typing import Annotated

import typer

from steelyard.cli._cluster import Cluster
from steelyard.cli._goal import Aim
from steelyard.cli._options import Reading, Run, with_option_groups
from steelyard.cli._output import print_json, warn
from steelyard.cli._reporting import Reporting, command_line, splits_of
from steelyard.cli._score import ModelFile, NewerFile, load_model

FOUND_PROBLEM = 1


@with_option_groups
def check(
    model: ModelFile,
    file: NewerFile,
    aim: Aim,
    run: Run,
    reading: Reading,
    reporting: Reporting,
    cluster: Cluster,
    target: Annotated[
        str | None,
        typer.Option(metavar="COL", help="The labels. Default: the fit's column, if it is there."),
    ] = None,
    weight: Annotated[
        str | None,
        typer.Option(metavar="COL", help="The weights. Default: the fit's column, if it is there."),
    ] = None,
) -> None:
    """See whether newer rows have drifted and the goal is still met. Exits with 1 if not."""
    from steelyard._report.check import check_page
    from steelyard._report.data import Origin
    from steelyard.cli._checking import Wanted, check_parts, check_whole
    from steelyard.cli._model_pages import print_check

    reporting.check(model, file)
    classifier, remarks = load_model(model, aim, run)
    wanted = Wanted(target, weight, reporting)
    if cluster.streams(file, reading):
        with cluster.runner(run) as runner:
            done = check_parts(classifier._model, file, reading, wanted, run.seed, runner)
    else:
        done = check_whole(classifier, file, reading, wanted)
    remarks += done.warnings
    warn(remarks, quiet=run.quiet)
    found, title = done.found, "Standard input" if file == "-" else file
    splits, labels = splits_of(done.subgroups, quiet=run.quiet), wanted.roles(classifier._model)[0]
    told = Origin(title, labels, done.notes, remarks, command_line(), splits)
    rows = done.features, done.labels, done.weights
    page = partial(check_page, classifier, found, told, *rows, done.class_sizes)
    with reporting.written(page, quiet=run.quiet):
        if run.json:
            print_json({**found.to_dict(), "warnings": remarks})
        else:
            print_check(found, title)
    if not found.ok:
        raise typer.Exit(FOUND_PROBLEM)
