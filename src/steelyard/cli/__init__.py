"""The `steelyard` command. Heavy libraries load inside each command, so help is instant."""

from steelyard.cli._app import main

__all__ = ["main"]
