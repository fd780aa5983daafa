from typing import Annotated

from steelyard._app.cli.options import ModelFile, Printing, option, with_option_groups
from steelyard._app.cli.output import Page, print_json
from steelyard._app.workflows.options import GoalOptions
from steelyard._core.words import listing


@with_option_groups()
def export(
    model: ModelFile,
    output: Annotated[str, option("OUT", "A file that ends in .onnx or .sql.", "--output", "-o")],
    aim: GoalOptions,
    printing: Printing,
    table: Annotated[
        str | None, option("NAME", "What SQL reads: TABLE or SCHEMA.TABLE. Default: data.")
    ] = None,
    dialect: Annotated[
        str | None, option("NAME", "sqlite, duckdb or postgresql. Default: for the first two.")
    ] = None,
    batch: Annotated[
        bool, option(None, "Each ONNX run gets a whole batch, as an exact budget needs.", "--batch")
    ] = False,
) -> None:
    """Write the model as ONNX, or a scorecard or an equation as SQL. --goal overrides its own."""
    from steelyard._app.workflows.export import export
    from steelyard._model.disclosure import disclosure_in_words

    result = export(
        model, output, aim, printing.progress, table=table, dialect=dialect, batch=batch
    )
    if printing.json:
        print_json(result.to_dict())
        return
    if printing.quiet:
        return
    page, made = Page(), result.export
    written = output if made.dialect is None else f"{output} for {made.dialect}"
    page.text(
        f"Wrote {written}, which gives {listing(made.outputs)}.",
        f"It agrees with the model in {made.agreement.agreeing:,} of {made.agreement.rows:,} "
        f"made-up rows; probabilities differ by at most {made.agreement.largest_difference:.0e}.",
        disclosure_in_words(result.discloses, "It"),
    )
    page.table(
        "Inputs" if result.table is None else f"Columns of the table {result.table!r}",
        ["name", "type", "if missing", "holds"],
        (
            [i["name"], i["type"], '""' if i["missing"] == "" else i["missing"] or "-", i["holds"]]
            for i in made.described_inputs()
        ),
        left=4,
    )
