"""Lists the commands, and turns every expected failure into one message and an exit status."""

from __future__ import annotations

import atexit
import gc
import os
import signal
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Annotated

import typer

from steelyard import __version__
from steelyard._app.cli.check import check
from steelyard._app.cli.export import export
from steelyard._app.cli.output import tell
from steelyard._app.cli.recalibrate import recalibrate
from steelyard._app.cli.scoring import audit, explain, score
from steelyard._app.cli.serve import serve
from steelyard._app.cli.tables import inspect, methods, resample
from steelyard._app.cli.training import backtest, compare, fit
from steelyard.exceptions import SteelyardError

BAD_INPUT, INTERRUPTED, PIPE_CLOSED = 2, 130, 141
# At the default, searching newly imported modules for garbage takes an eighth of a short command.
_ALLOCATIONS_BETWEEN_COLLECTIONS = 50_000

app = typer.Typer(
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"]},
)
for command in (
    compare,
    inspect,
    resample,
    fit,
    score,
    explain,
    check,
    backtest,
    recalibrate,
    audit,
    serve,
    export,
    methods,
):
    app.command()(command)


def _show_version(wanted: bool) -> None:
    if wanted:
        print(f"steelyard {__version__}")
        raise typer.Exit


@app.callback()
def _about(
    version: Annotated[
        bool,
        typer.Option("--version", callback=_show_version, is_eager=True, help="Show the version."),
    ] = False,
) -> None:
    """Classification where the class that matters is rare.

    Start with: steelyard compare --example fraud
    """


def main() -> None:
    gc.set_threshold(_ALLOCATIONS_BETWEEN_COLLECTIONS)
    atexit.register(gc.freeze)  # A last search of every module for garbage would gain nothing.
    for stream in (sys.stdout, sys.stderr):
        if hasattr(stream, "reconfigure"):  # A label must not fail for the terminal's encoding.
            stream.reconfigure(errors="backslashreplace")
    try:
        try:
            with _unwinding_when_terminated():
                # A glob is one table, so it must arrive whole on Windows too.
                app(prog_name="steelyard", windows_expand_args=False)
        except SystemExit as leaving:
            # Typer and Rich end a closed pipe with 1, which is for a problem that `check` found.
            if isinstance(leaving.__context__, BrokenPipeError):
                raise leaving.__context__ from None
            raise
        finally:
            sys.stdout.flush()
    except SteelyardError as error:
        _leave(BAD_INPUT, f"Error: {error.notice.worded('command line')}")
    except MemoryError:
        _leave(BAD_INPUT, "Error: there is not enough memory. Use fewer rows, columns or --jobs.")
    except KeyboardInterrupt:
        _leave(INTERRUPTED, "Interrupted.")
    except OSError as error:
        # Python flushes once more on exit, which would fail again.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        if isinstance(error, BrokenPipeError):
            sys.exit(PIPE_CLOSED)
        _leave(BAD_INPUT, f"Error: {error.strerror or error}. The output is incomplete.")


def _leave(status: int, message: str) -> None:
    tell(message)
    sys.exit(status)


@contextmanager
def _unwinding_when_terminated() -> Iterator[None]:
    """Turn SIGTERM and SIGHUP into SystemExit, so that an unfinished output is removed."""
    if threading.current_thread() is not threading.main_thread():
        yield
        return
    endings = [getattr(signal, name) for name in ("SIGTERM", "SIGHUP") if hasattr(signal, name)]
    # Under nohup, SIGHUP is ignored and must stay so.
    caught = [ending for ending in endings if signal.getsignal(ending) == signal.SIG_DFL]
    for ending in caught:
        signal.signal(ending, lambda number, _: sys.exit(128 + number))
    try:
        yield
    finally:
        for ending in caught:
            signal.signal(ending, signal.SIG_DFL)
