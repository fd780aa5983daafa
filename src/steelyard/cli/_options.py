"""The options that several commands share."""

import functools
import inspect
from collections.abc import Callable
from dataclasses import dataclass, is_dataclass
from typing import Annotated, Any

import typer

_READING = "Reading the file (detected unless given)"


def _reading(*names: str, help: str, metavar: str | None = None) -> Any:
    return typer.Option(*names, help=help, metavar=metavar, rich_help_panel=_READING)


@dataclass(frozen=True)
class Reading:
    """Overrides for the reader's guesses; the fields are those of `ReadOptions`."""

    format: Annotated[
        str | None, _reading(help="csv, tsv, parquet, xlsx, xls, jsonl, arff, keel or libsvm.")
    ] = None
    encoding: Annotated[str | None, _reading(help="Such as utf-8, cp1252, gbk or big5.")] = None
    delimiter: Annotated[str | None, _reading(help="One character, or tab or space.")] = None
    quote: Annotated[str | None, _reading(help="The mark around cells: \", ' or none.")] = None
    header: Annotated[
        bool | None, _reading("--header/--no-header", help="Whether the first row holds names.")
    ] = None
    skip_rows: Annotated[int | None, _reading(help="Lines above the table.", metavar="N")] = None
    decimal: Annotated[str | None, _reading(help="The decimal mark: point or comma.")] = None
    date_order: Annotated[str | None, _reading(help="dmy, mdy or ymd.")] = None
    sheet: Annotated[str | None, _reading(help="A sheet's name or number.")] = None
    types: Annotated[
        list[str] | None,
        _reading(
            "--type", metavar="COL=TYPE", help="integer, number, boolean, date, datetime or text."
        ),
    ] = None
    missing: Annotated[list[str] | None, _reading(help="Another spelling of a missing value.")] = (
        None
    )


@dataclass(frozen=True)
class Source:
    """A table, and the roles of its columns."""

    file: Annotated[
        str | None,
        typer.Argument(metavar="FILE", help="A file, a folder or a glob; - is standard input."),
    ] = None
    target: Annotated[
        str | None, typer.Option(metavar="COL", help="The column of class labels.")
    ] = None
    example: Annotated[
        str | None,
        typer.Option(metavar="NAME", help="fraud or digits, instead of FILE and --target."),
    ] = None
    positive: Annotated[
        str | None,
        typer.Option(metavar="LABEL", help="The class to find. Default: the rarer of two."),
    ] = None
    group: Annotated[
        str | None,
        typer.Option(metavar="COL", help="Rows that belong together, such as a customer's."),
    ] = None
    time: Annotated[
        str | None, typer.Option(metavar="COL", help="The date or time of each row.")
    ] = None
    drop: Annotated[
        list[str] | None, typer.Option(metavar="COL", help="Leave a column out. May be repeated.")
    ] = None


@dataclass(frozen=True)
class Run:
    """How a command runs and reports."""

    seed: Annotated[
        int, typer.Option(min=0, max=2**32 - 1, metavar="N", help="Seeds every draw.")
    ] = 0
    jobs: Annotated[int, typer.Option(metavar="N", help="Cores to use; -1 is all.")] = -1
    json: Annotated[bool, typer.Option("--json", help="Print one JSON object.")] = False
    quiet: Annotated[bool, typer.Option("--quiet", "-q", help="No progress or warnings.")] = False

    def __post_init__(self) -> None:
        if self.jobs == 0:
            raise typer.BadParameter("use 1 or more, or -1 for all cores.", param_hint="--jobs")


SampleRows = Annotated[
    int | None,
    typer.Option(
        min=100,
        metavar="ROWS",
        help="Rows to hold in memory; the rare ones come first. Default: by the table.",
        rich_help_panel="Large tables",
    ),
]


def with_option_groups(command: Callable[..., None]) -> Callable[..., None]:
    """Let a command take a group of options as one dataclass, which Typer cannot do itself."""
    own = inspect.signature(command).parameters
    groups: dict[str, Any] = {
        name: p.annotation for name, p in own.items() if is_dataclass(p.annotation)
    }
    members = {name: inspect.signature(group).parameters for name, group in groups.items()}
    flat = [
        member.replace(kind=inspect.Parameter.KEYWORD_ONLY)
        for name, parameter in own.items()
        for member in members.get(name, {name: parameter}).values()
    ]

    @functools.wraps(command)
    def unpacked(**values: Any) -> None:
        for name, group in groups.items():
            values[name] = group(**{member: values.pop(member) for member in members[name]})
        command(**values)

    unpacked.__signature__ = inspect.Signature(flat)  # type: ignore[attr-defined]
    unpacked.__annotations__ = {parameter.name: parameter.annotation for parameter in flat}
    return unpacked


def split_commas(text: str | None) -> list[str]:
    return [part.strip() for part in (text or "").split(",") if part.strip()]
