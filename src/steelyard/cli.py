"""The `steelyard` command. Heavy libraries load inside each command, so help is instant."""

from steelyard._app.cli.app import main

__all__ = ["main"]
