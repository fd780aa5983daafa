"""The command `resample`."""

from __future__ import annotations

import re
from dataclasses import dataclass
from typing import Any

from steelyard._diagnostics.resampling import Resampling
from steelyard._io.options import ReadOptions
from steelyard._io.write_parts import check_parted_output
from steelyard._progress import Progress
from steelyard._recipes.registry import METHODS, find_method
from steelyard._report.data import Origin as ReportOrigin
from steelyard._workflows.loading import InputTable, load
from steelyard._workflows.options import (
    ReportOptions,
    ResampleOptions,
    RunOptions,
    TableOptions,
)
from steelyard._workflows.rebalancing import Totals, rebalance
from steelyard._workflows.reporting import (
    check_report,
    role_sentences,
)
from steelyard._workflows.running import collecting_warnings, runner_for, streams, warn_all
from steelyard._workflows.streamed_resample import require_streamable, resample_in_parts
from steelyard.exceptions import DataError, InvalidParameterError
from steelyard.io import check_output, write_table


@dataclass(frozen=True)
class Resampled:
    options: ResampleOptions
    totals: Totals
    warnings: list[str]
    held: tuple[InputTable, Resampling, int] | None = None

    def to_dict(self) -> dict[str, Any]:
        totals = self.totals
        return {
            "method": self.options.method,
            "output": self.options.output,
            "rows": sum(totals.after.values()),
            "synthetic": totals.synthetic,
            "dropped": totals.dropped,
            "classes_before": totals.before,
            "classes": totals.after,
            "warnings": self.warnings,
        }

    def report(self, command: str) -> str:
        from steelyard._report.resampling import resampling_page

        assert self.held is not None
        data, run, seed = self.held
        roles = {
            "Carried along, and not measured: {}.": [n for n in (data.group, data.time) if n],
            "Left out: {}.": data.dropped,
        }
        notes = [*data.table.notes, *role_sentences(roles)]
        origin = ReportOrigin(data.title, data.target, notes, self.warnings, command)
        return resampling_page(run, self.options.method, origin, seed)


def resample(
    source: TableOptions,
    options: ResampleOptions,
    reading: ReadOptions,
    run: RunOptions,
    progress: Progress,
) -> Resampled:
    sampler, output = (
        _sampler(options.method, options.ratio, options.neighbors, run),
        options.output,
    )
    remarks: list[str] = []

    def remark(messages: list[str]) -> None:
        remarks.extend(messages)
        warn_all(progress, messages)

    if streams(source.file, reading, run) or (output.endswith("/") and source.file):
        if options.report is not None:
            raise InvalidParameterError(
                "--report draws every row, so it needs a table that is small enough to load. "
                "Leave it out, or report on one of the files."
            )
        require_streamable(options.method, sampler)
        check_parted_output(output, str(source.file))
        with runner_for(run, progress) as runner, collecting_warnings() as caught:
            try:
                totals = resample_in_parts(source, reading, sampler, output, runner, remark)
            except DataError as error:
                raise DataError(_in_command_terms(str(error))) from None
        remark(list(map(_in_command_terms, caught)))
        return Resampled(options, totals, remarks)
    check_output(output, inputs=[source.file], table=True)
    check_report(ReportOptions(options.report), source.file, output=output)
    data = load(source, reading)
    with collecting_warnings() as caught:
        try:
            result = rebalance(data, sampler)
        except DataError as error:
            raise DataError(_in_command_terms(str(error))) from None
    remark([*data.table.warnings, *result.warnings, *map(_in_command_terms, caught)])
    plan = result.plan
    write_table(result.frame, output, like=data.table, source=plan.source, changed=plan.synthetic)
    totals = Totals(result.before, result.after, int(plan.synthetic.sum()), len(plan.dropped))
    return Resampled(options, totals, remarks, (data, result.run, run.seed))


def _sampler(name: str, ratio: float | None, neighbors: int | None, run: RunOptions) -> Any:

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
