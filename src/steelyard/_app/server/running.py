"""Checks the address, listens, and stops cleanly."""

from __future__ import annotations

import signal
import socket
from collections.abc import Callable
from contextlib import AbstractContextManager, ExitStack

from steelyard._app.server.access import token_for
from steelyard._app.server.app import make_app
from steelyard._app.server.connections import LimitedServer
from steelyard._model.scorer import Scorer
from steelyard._model.store.history_store import HistoryStore
from steelyard.exceptions import InvalidParameterError

_BACKLOG = 2048


def serve(
    scorer: Scorer,
    opening_store: AbstractContextManager[HistoryStore | None],
    checksum: str,
    host: str,
    port: int,
    max_bytes: int,
    on_listening: Callable[[str], None],
) -> None:
    """Serve the model until SIGTERM or Ctrl-C, then finish the requests under way."""
    token = token_for(host)
    scorer.model.require_rule_for_parts("a server")
    with opening_store as store, ExitStack() as stack:
        scorer.warm_up()
        app = make_app(scorer, checksum, token, max_bytes, store)
        listener = stack.enter_context(_listener(host, port))
        server = LimitedServer(app, listener)
        # uvicorn raises the signal again once it has stopped, and that is no failure.
        signal.signal(signal.SIGTERM, lambda *_: setattr(server, "should_exit", True))
        shown = f"[{host}]" if ":" in host else host
        on_listening(f"http://{shown}:{listener.getsockname()[1]}")
        server.run(sockets=[])  # It accepts from the listener itself.


def _listener(host: str, port: int) -> socket.socket:
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    try:
        listener = socket.create_server((host, port), family=family, backlog=_BACKLOG)
    except (OSError, TypeError) as error:
        raise InvalidParameterError(
            f"Cannot listen on {host!r}, port {port}: {error}. Give another --host or --port."
        ) from None
    # Otherwise an answer's body waits some 40 ms for its head to be acknowledged.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener
