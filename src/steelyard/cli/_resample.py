import re
from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING, Annotated, Any

import typer

from steelyard.cli._cluster import Cluster
from steelyard.cli._options import Reading, Run, Source, with_option_groups
from steelyard.cli._output import Page, class_summary, collecting_warnings, print_json, warn
from steelyard.cli._reporting import ReportFile, Reporting, resampling_report
from steelyard.exceptions import DataError, InvalidParameterError

if TYPE_CHECKING:
    from steelyard.cli._rebalancing import Totals


@with_option_groups
def resample(
    source: Source,
    run: Run,
    reading: Reading,
    cluster: Cluster,
    method: Annotated[
        str, typer.Option(metavar="NAME", help="A sampler from `steelyard methods`.")
    ],
    output: Annotated[
        str,
        typer.Option(
            "--output", "-o", metavar="OUT", help="A file, a folder/, or - for standard output."
        ),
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
    sampler = _sampler(method, ratio, neighbors, run)
    if output == "-" and run.json:
        raise InvalidParameterError("-o - and --json both need standard output. Write to a file.")
    job = _Job(source, run, reading, method, output, sampler)
    if cluster.streams(source.file, reading) or (output.endswith("/") and source.file):
        if report is not None:
            raise InvalidParameterError(
                "--report draws every row, so it needs a table that is small enough to load. "
                "Leave it out, or report on one of the files."
            )
        job.in_parts(cluster)
    else:
        job.in_memory(Reporting(report))


@dataclass(frozen=True)
class _Job:
    source: Source
    run: Run
    reading: Reading
    method: str
    output: str
    sampler: Any

    def in_memory(self, reporting: Reporting) -> None:
        from steelyard.cli._loading import load
        from steelyard.cli._rebalancing import Totals, rebalance
        from steelyard.io import check_output, write_table

        source, run, output = self.source, self.run, self.output
        check_output(output, inputs=[source.file], table=True)
        reporting.check(source.file, output=output)
        data = load(source, self.reading)
        with collecting_warnings() as remarks:
            try:
                result = rebalance(data, self.sampler)
            except DataError as error:
                raise DataError(_in_command_terms(str(error))) from None
        remarks = [*data.table.warnings, *result.warnings, *map(_in_command_terms, remarks)]
        warn(remarks, quiet=run.quiet)
        plan = result.plan
        write_table(
            result.frame, output, like=data.table, source=plan.source, changed=plan.synthetic
        )

        totals = Totals(result.before, result.after, int(plan.synthetic.sum()), len(plan.dropped))
        page = partial(resampling_report, data, result.run, self.method, remarks, run.seed)
        with reporting.written(page, quiet=run.quiet):
            self._print(totals, remarks)

    def in_parts(self, cluster: Cluster) -> None:
        from steelyard._io.write_parts import check_parted_output
        from steelyard.cli._streamed_resample import require_streamable, resample_in_parts

        require_streamable(self.method, self.sampler)
        check_parted_output(self.output, str(self.source.file))
        remarks: list[str] = []

        def remark(messages: list[str]) -> None:
            remarks.extend(messages)
            warn(messages, quiet=self.run.quiet)

        with cluster.runner(self.run) as runner, collecting_warnings() as caught:
            try:
                totals = resample_in_parts(
                    self.source, self.reading, self.sampler, self.output, runner, remark
                )
            except DataError as error:
                raise DataError(_in_command_terms(str(error))) from None
        remark(list(map(_in_command_terms, caught)))
        self._print(totals, remarks)

    def _print(self, totals: "Totals", remarks: list[str]) -> None:
        n_rows, output = sum(totals.after.values()), self.output
        if self.run.json:
            sizes = {"rows": n_rows, "synthetic": totals.synthetic, "dropped": totals.dropped}
            classes = {"classes_before": totals.before, "classes": totals.after}
            print_json(
                {"method": self.method, "output": output, **sizes, **classes, "warnings": remarks}
            )
        elif not self.run.quiet:
            Page(stderr=output == "-").text(
                f"Before: {class_summary(totals.before)}.",
                f"After:  {class_summary(totals.after)}.",
                f"Wrote {n_rows:,} rows to {output}: {totals.synthetic:,} are synthetic, and "
                f"{totals.dropped:,} were dropped.",
                "Train on this table, but evaluate only on rows that were set aside before "
                "resampling.",
            )


def _sampler(name: str, ratio: float | None, neighbors: int | None, run: Run) -> Any:
    from steelyard._recipes.registry import METHODS, find_method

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
    message = message.replace("RandomUnderSampler or GaussianUnderSampler", "--method rus or gus")
    return re.sub(r" (In cross-validation|Raise max_components).*", "", message)
