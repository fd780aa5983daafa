"""The command `export`: writes a model as ONNX, or a scorecard or an equation as SQL."""

from __future__ import annotations

from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

from steelyard._app.workflows.options import GoalOptions
from steelyard._app.workflows.running import warn_all
from steelyard._app.workflows.scoring_input import model_with_goal
from steelyard._core.progress import Progress
from steelyard._io.output import check_output
from steelyard._model.disclosure import disclosed_columns
from steelyard._model.export.writing import DEFAULT_TABLE, Export, make_onnx, make_sql
from steelyard.exceptions import InvalidParameterError


@dataclass(frozen=True)
class ExportedFile:
    output: str
    format: str
    table: str | None
    export: Export
    discloses: dict[str, str]
    warnings: list[str]

    def to_dict(self) -> dict[str, Any]:
        return {
            "output": self.output,
            "format": self.format,
            "table": self.table,
            "dialect": self.export.dialect,
            "inputs": self.export.described_inputs(),
            "outputs": list(self.export.outputs),
            "check": asdict(self.export.agreement),
            "discloses": self.discloses,
            "warnings": self.warnings,
        }


def export(
    model: str,
    output: str,
    aim: GoalOptions,
    progress: Progress,
    *,
    table: str | None,
    dialect: str | None,
    batch: bool,
) -> ExportedFile:
    """Export a model in the format that the output's extension names."""
    kind = Path(output).suffix.lower().removeprefix(".")
    if kind not in ("onnx", "sql"):
        raise InvalidParameterError(
            f"Cannot tell which format to write from the name {output!r}. End it in .onnx or .sql."
        )
    if kind == "onnx" and table is not None:
        raise InvalidParameterError("--table names the table of a .sql output. Leave it out.")
    if kind == "onnx" and dialect is not None:
        raise InvalidParameterError("--dialect names the database of a .sql output. Leave it out.")
    check_output(output, inputs=[model])
    fitted = model_with_goal(model, aim)
    if kind == "sql":
        table = DEFAULT_TABLE if table is None else table
    made = make_onnx(fitted, batch=batch) if table is None else make_sql(fitted, table, dialect)
    made.write(output)
    remarks = warn_all(progress, made.warnings)
    return ExportedFile(
        output, kind, table, made, disclosed_columns(fitted, exported=True), remarks
    )
