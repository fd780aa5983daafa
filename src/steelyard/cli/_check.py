from typing import TYPE_CHECKING, Annotated, Any

import typer

from steelyard.cli._goal import Aim
from steelyard.cli._options import Reading, Run, with_option_groups
from steelyard.cli._output import print_json, warn
from steelyard.cli._reporting import Reporting, command_line, splits_of
from steelyard.cli._score import ModelFile, NewerFile, load_model

if TYPE_CHECKING:
    from steelyard.io import LoadedTable

FOUND_PROBLEM = 1


@with_option_groups
def check(
    model: ModelFile,
    file: NewerFile,
    aim: Aim,
    run: Run,
    reading: Reading,
    reporting: Reporting,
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
    import polars as pl

    from steelyard.cli._model_pages import print_check
    from steelyard.cli._newer import look_for, read_for
    from steelyard.report._check import check_page
    from steelyard.report._data import Origin

    reporting.check(model, file)
    classifier, remarks = load_model(model, aim, run)
    origin, classes = classifier._model.origin, list(map(str, classifier.classes_.tolist()))
    features, labels, weights, by, notes = [], [], [], [], list[str]()
    roles = (target or origin.target, weight or origin.weight)
    for batch in read_for(classifier._model, file, reading, typed=[*roles, *reporting.names]):
        table = batch.table
        label_column, weight_column = (
            table.column(given) if given else look_for(name, table.frame.columns)
            for given, name in zip((target, weight), roles, strict=True)
        )
        features.append(batch.features)
        by.append(reporting.columns(table))
        remarks += table.warnings
        notes = notes or table.notes
        if label_column := label_column or table.declared_target:
            labels.append(_as_classes(table, label_column, classes))
        if weight_column:
            weights.append(table.frame[weight_column].to_frame())
    warn(remarks, quiet=run.quiet)
    splits = splits_of(pl.concat(by, how="vertical_relaxed"), quiet=run.quiet)
    rows = (
        pl.concat(features, how="vertical_relaxed"),
        pl.concat(labels) if labels else None,
        pl.concat(weights, how="vertical_relaxed").to_series() if weights else None,
    )
    found, title = classifier.check(*rows), "Standard input" if file == "-" else file
    told = Origin(title, roles[0], notes, remarks, command_line(), splits)
    with reporting.written(lambda: check_page(classifier, found, told, *rows), quiet=run.quiet):
        if run.json:
            print_json({**found.to_dict(), "warnings": remarks})
        else:
            print_check(found, title)
    if not found.ok:
        raise typer.Exit(FOUND_PROBLEM)


def _as_classes(table: "LoadedTable", column: str, classes: list[str]) -> Any:
    """The labels in the model's spelling, where it has the class."""
    from steelyard.io._labels import match_label

    labels = table.labels(column)[0]
    spellings = labels.drop_nulls().unique(maintain_order=True).head(1000)
    return labels.replace({v: match_label(v, classes) or v for v in spellings})
