"""Write the reference of options in commands.md from the commands: `python docs/options.py`."""

from collections import Counter
from pathlib import Path
from typing import Any

from typer.main import get_command

from steelyard._app.cli.app import app

PAGE = Path(__file__).resolve().with_name("commands.md")
MARK = "<!-- The rest of this page is written by docs/options.py. -->\n"


def _row(option: Any) -> str:
    """Return an option's row of a table."""
    names = ", ".join([*option.opts, *option.secondary_opts])
    usage = f"{names} {option.metavar or ''}".strip().replace("|", " or ")
    has_default = option.default is not None and not isinstance(option.default, bool)
    default = f" Default: {option.default}." if has_default else ""
    return f"| `{usage}` | {option.help}{default} |"


def reference() -> str:
    """Return a section for each command, and one for the options that several share."""
    commands = get_command(app).commands
    options = {
        name: [option for option in command.params if option.opts[0].startswith("-")]
        for name, command in commands.items()
    }
    uses = Counter(_row(option) for own in options.values() for option in own)
    # Where one name has several meanings, only the commonest is listed as shared.
    rows = {_row(option): option.opts[0] for own in options.values() for option in own}
    usual = {rows[row]: row for row in sorted(uses, key=uses.__getitem__) if uses[row] > 1}
    header = ["| Option | Meaning |", "|---|---|"]
    lines = []
    for name, command in commands.items():
        arguments = [word.metavar for word in command.params if word not in options[name]]
        own = [_row(option) for option in options[name] if _row(option) not in usual.values()]
        shared = [option.opts[0] for option in options[name] if _row(option) not in own]
        lines += [f"## {name}", "", f"`{' '.join(['steelyard', name, *arguments])}`", ""]
        lines += [command.help, "", *([*header, *own, ""] if own else [])]
        lines += [f"[Shared options](#shared-options): `{'`, `'.join(shared)}`.", ""]
    lines += ["## Shared options", "", *header, *(usual[name] for name in sorted(usual))]
    return "\n" + "\n".join(lines) + "\n"


def current_page() -> str:
    return PAGE.read_text(encoding="utf-8").partition(MARK)[0] + MARK + reference()


if __name__ == "__main__":
    PAGE.write_text(current_page(), encoding="utf-8")
