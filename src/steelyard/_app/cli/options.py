"""How the fields of the commands' dataclasses appear on the command line."""

import functools
import inspect
from collections.abc import Callable
from dataclasses import asdict, dataclass, is_dataclass
from typing import Annotated, Any

import typer

from steelyard._app.cli.output import Terminal
from steelyard._app.workflows.options import GOAL_FORMS
from steelyard._core.progress import Progress
from steelyard._io.options import ReadOptions
from steelyard.exceptions import DataError, InvalidParameterError

Command = Callable[..., None]


def option(metavar: str | None, help: str, *names: str, **settings: Any) -> Any:
    return typer.Option(*names, metavar=metavar, help=help, **settings)


_reading = functools.partial(option, rich_help_panel="Reading the file (detected unless given)")
_columns = functools.partial(option, rich_help_panel="Roles and history")
_large = functools.partial(option, rich_help_panel="Large tables")
_FILE = typer.Argument(metavar="FILE", help="A file, a folder or a glob; - is standard input.")

ModelFile = Annotated[str, typer.Argument(metavar="MODEL", help="From `steelyard fit`.")]
Details = Annotated[bool, typer.Option("--details", help="Print every table.")]
NewerFile = Annotated[str, _FILE]
OUTPUT = option("OUT", "A file, a folder/, or - for standard output.", "--output", "-o")
SAMPLE = _large(
    "ROWS", "Rows to hold in memory; the rare ones come first. Default: by the table.", min=100
)
ACCEPT = _columns("COL", "This column really has changed; score it as it is. May be repeated.")
_SHARED = {
    "file": _FILE,
    "target": option("COL", "The column of class labels."),
    "example": option("NAME", "fraud or digits, instead of FILE and --target."),
    "positive": option("LABEL", "The class to find. Default: the rarer of two."),
    "group": option("COL", "Rows that belong together, such as a customer's."),
    "time": option("COL", "The date or time of each row."),
    "no_time": option(None, "The rows are in no order, whatever dates they hold.", "--no-time"),
    "drop": option("COL", "Leave a column out. May be repeated."),
    "skip_unlabelled": option(None, "Leave out rows without a label.", "--skip-unlabelled"),
    "role": _columns("COL=ROLE", "number, amount, category, text, time or id. May be repeated."),
    "entity": _columns("COL", "Follow the history of a customer or the like. May be repeated."),
    "label_delay": _columns("7d", "How long until a row's class is known; 0 is at once."),
    "history": _columns("FILE", "Earlier rows with their labels, as the entities' past."),
    "no_history": _columns(None, "The entities have no past yet.", "--no-history"),
    "accept": ACCEPT,
    "goal": option("GOAL", f"{GOAL_FORMS}. Costs are numbers or columns.", "--goal"),
    "confidence": option("C", "Of a promised recall or precision. Default: 0.95."),
    "seed": option("N", "Seeds every draw.", min=0, max=2**32 - 1),
    "jobs": option("N", "Cores to use; -1 is all."),
    "workers": _large("N", "Start N Dask workers on this machine.", min=1),
    "scheduler": _large("ADDRESS", "Use a running Dask cluster."),
    "json": option(None, "Print one JSON object.", "--json"),
    "quiet": option(None, "No progress or warnings.", "--quiet", "-q"),
    "report": option("OUT.html", "Also write a report to forward."),
    "by": option("COL", "In the report, results by subgroup. May be repeated."),
    "format": _reading(None, "csv, tsv, parquet, xlsx, xls, jsonl, arff, keel or libsvm."),
    "encoding": _reading(None, "Such as utf-8, cp1252, gbk or big5."),
    "delimiter": _reading(None, "One character, or tab or space."),
    "quote": _reading(None, "The mark around cells: \", ' or none."),
    "header": _reading(None, "Whether the first row holds names.", "--header/--no-header"),
    "skip_rows": _reading("N", "Lines above the table."),
    "decimal": _reading(None, "The decimal mark: point or comma."),
    "date_order": _reading(None, "dmy, mdy or ymd."),
    "sheet": _reading(None, "A sheet's name or number."),
    "types": _reading("COL=TYPE", "integer, number, boolean, date, datetime or text.", "--type"),
    "missing": _reading(None, "Another spelling of a missing value."),
}


@dataclass(frozen=True)
class RawReadOptions:
    """`ReadOptions` as they are typed."""

    format: str | None = None
    encoding: str | None = None
    delimiter: str | None = None
    quote: str | None = None
    header: bool | None = None
    skip_rows: int | None = None
    decimal: str | None = None
    date_order: str | None = None
    sheet: str | None = None
    types: list[str] | None = None
    missing: list[str] | None = None

    def parsed(self) -> ReadOptions:
        types = {}
        for entry in self.types or ():
            column, equals, kind = entry.rpartition("=")
            if not equals:
                raise DataError(
                    f"--type takes COL=TYPE, such as --type zip=text, but got {entry!r}."
                )
            types[column] = kind
        return ReadOptions(**{**asdict(self), "types": types})


@dataclass(frozen=True)
class Printing:
    json: bool = False
    quiet: bool = False

    @property
    def progress(self) -> Progress:
        return Progress() if self.quiet else Terminal()

    def check_output(self, output: str) -> None:
        if output == "-" and self.json:
            raise InvalidParameterError(
                "-o - and --json both need standard output. Write to a file."
            )


def with_option_groups(**own: Any) -> Callable[[Command], Command]:
    """Let a command take a group of options as one dataclass, which Typer cannot do itself.

    `own` describes, by name, the fields that no other command has or that mean something else here.
    """
    described = _SHARED | own

    def decorate(command: Command) -> Command:
        parameters = inspect.signature(command).parameters
        groups: dict[str, Any] = {
            name: p.annotation for name, p in parameters.items() if is_dataclass(p.annotation)
        }
        fields = {
            name: inspect.signature(group, eval_str=True).parameters
            for name, group in groups.items()
        }
        flat = []
        for name, parameter in parameters.items():
            flat += [
                field.replace(annotation=Annotated[field.annotation, described[field.name]])
                for field in fields.get(name, {}).values()
            ] or [parameter]

        @functools.wraps(command)
        def unpacked(**values: Any) -> None:
            for name, group in groups.items():
                values[name] = group(**{field: values.pop(field) for field in fields[name]})
            command(**values)

        signature = inspect.Signature([p.replace(kind=p.KEYWORD_ONLY) for p in flat])
        unpacked.__signature__ = signature  # type: ignore[attr-defined]
        unpacked.__annotations__ = {parameter.name: parameter.annotation for parameter in flat}
        return unpacked

    return decorate
