from collections import Counter
from collections.abc import Iterator
from typing import TYPE_CHECKING, Annotated, Any

import typer

from steelyard.cli._goal import Aim
from steelyard.cli._options import Reading, Run, with_option_groups
from steelyard.cli._output import Page, class_summary, collecting_warnings, print_json, tell, warn
from steelyard.exceptions import InvalidParameterError

if TYPE_CHECKING:
    from steelyard.classifier._streaming import Stream

ModelFile = Annotated[str, typer.Argument(metavar="MODEL", help="From `steelyard fit`.")]
NewerFile = Annotated[
    str, typer.Argument(metavar="FILE", help="The table, or - for standard input.")
]


@with_option_groups
def score(
    model: ModelFile,
    file: NewerFile,
    output: Annotated[
        str,
        typer.Option("--output", "-o", metavar="OUT", help="Where to write; - is standard output."),
    ],
    aim: Aim,
    run: Run,
    reading: Reading,
) -> None:
    """Write every row with its probability and decision. --goal overrides the model's."""
    from steelyard.classifier._streaming import Stream
    from steelyard.cli._newer import read_for
    from steelyard.io import check_output
    from steelyard.io._output import output_format
    from steelyard.io._write import write_batches

    if output == "-" and run.json:
        raise InvalidParameterError("-o - and --json both need standard output. Write to a file.")
    check_output(output, inputs=[file, model], table=True)
    classifier, remarks = load_model(model, aim, run)
    stream, decisions = Stream(classifier._model, run.jobs), Counter[str]()
    as_text = output_format(output) in ("csv", "tsv")

    def scored() -> Iterator[Any]:
        for batch in read_for(classifier._model, file, reading, typed=() if as_text else None):
            frame, added = batch.table.frame, _columns(stream, batch.features)
            names = _free_names(list(added), frame.columns)
            if decisions and not run.quiet:
                tell(f"Scored {stream.rows:,} rows.")
            elif not decisions and names != list(added):
                remarks.append(
                    f"The table has such columns already, so the new ones are {', '.join(names)}."
                )
            remarks.extend(batch.table.warnings)
            decisions.update({str(v): n for v, n in added["decision"].value_counts().rows()})
            yield frame.with_columns(**dict(zip(names, added.values(), strict=True))), batch.table

    write_batches(scored(), output)
    remarks += stream.remarks()
    warn(remarks, quiet=run.quiet)
    counts = {str(label): decisions[str(label)] for label in classifier.classes_.tolist()}
    if run.json:
        summary = classifier.summary_
        rule = {"positive": summary.positive, "threshold": summary.threshold}
        result = {"output": output, "rows": stream.rows, "decisions": counts}
        print_json({**result, **rule, "warnings": remarks})
    elif not run.quiet:
        Page(stderr=output == "-").text(
            f"Wrote {stream.rows:,} rows to {output}. Decisions: {class_summary(counts)}."
        )


def load_model(path: str, aim: Aim, run: Run) -> tuple[Any, list[str]]:
    from steelyard.classifier import load

    goal, classifier = aim.parsed(), load(path).set_params(n_jobs=run.jobs)
    with collecting_warnings() as remarks:
        classifier = classifier if goal is None else classifier.with_goal(goal)
    return classifier, remarks


def _columns(stream: "Stream", features: Any) -> dict[str, Any]:
    """Among many classes `probability` is that of the decision, and each class has its own too."""
    import polars as pl

    model, (probabilities, codes) = stream.model, stream.score(features)
    shown = codes if model.positive is None else model.positive
    columns = {
        "probability": pl.Series(probabilities[range(len(codes)), shown]),
        "decision": pl.Series(model.labels).gather(codes),
    }
    for label, own in zip(model.classes, probabilities.T, strict=True):
        if len(model.classes) > 2:
            columns[f"probability_{label}"] = pl.Series(own)
    return columns


def _free_names(wanted: list[str], taken: list[str]) -> list[str]:
    names, copy = wanted, 1
    while set(names) & set(taken):
        copy += 1
        names = [f"{name}_{copy}" for name in wanted]
    return names
