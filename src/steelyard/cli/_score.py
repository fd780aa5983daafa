from typing import Annotated, Any

import typer

from steelyard.cli._cluster import Cluster
from steelyard.cli._goal import Aim
from steelyard.cli._options import Reading, Run, with_option_groups
from steelyard.cli._output import Page, class_summary, collecting_warnings, print_json, warn
from steelyard.exceptions import InvalidParameterError

ModelFile = Annotated[str, typer.Argument(metavar="MODEL", help="From `steelyard fit`.")]
NewerFile = Annotated[
    str, typer.Argument(metavar="FILE", help="A file, a folder or a glob; - is standard input.")
]


@with_option_groups
def score(
    model: ModelFile,
    file: NewerFile,
    output: Annotated[
        str,
        typer.Option(
            "--output", "-o", metavar="OUT", help="A file, a folder/, or - for standard output."
        ),
    ],
    aim: Aim,
    run: Run,
    reading: Reading,
    cluster: Cluster,
) -> None:
    """Write every row with its probability and decision. --goal overrides the model's."""
    from steelyard._io.write_parts import check_parted_output, is_folder_output
    from steelyard.cli._scoring import score_parts, score_stream
    from steelyard.io import check_output

    if output == "-" and run.json:
        raise InvalidParameterError("-o - and --json both need standard output. Write to a file.")
    in_parts = cluster.streams(file, reading) or output.endswith("/")
    if in_parts:
        check_parted_output(output, file)
    if not (in_parts and is_folder_output(output)):
        check_output(output, inputs=[file, model], table=True)
    classifier, remarks = load_model(model, aim, run)
    if in_parts:
        with cluster.runner(run) as runner:
            scored = score_parts(classifier._model, file, output, reading, runner)
    else:
        scored = score_stream(classifier._model, file, output, reading, run)
    remarks += [*scored.remarks, *scored.seen.remarks(classifier._model)]
    warn(remarks, quiet=run.quiet)
    counts = {str(label): scored.decisions[str(label)] for label in classifier.classes_.tolist()}
    if run.json:
        summary = classifier.summary_
        rule = {"positive": summary.positive, "threshold": summary.threshold}
        result = {"output": output, "rows": scored.seen.rows, "decisions": counts}
        print_json({**result, **rule, "warnings": remarks})
    elif not run.quiet:
        Page(stderr=output == "-").text(
            f"Wrote {scored.seen.rows:,} rows to {output}. Decisions: {class_summary(counts)}."
        )


def load_model(path: str, aim: Aim, run: Run) -> tuple[Any, list[str]]:
    from steelyard.classifier import load

    goal, classifier = aim.parsed(), load(path).set_params(n_jobs=run.jobs)
    with collecting_warnings() as remarks:
        classifier = classifier if goal is None else classifier.with_goal(goal)
    return classifier, remarks
