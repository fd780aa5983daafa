"""Checks the address, listens, and stops cleanly."""

from __future__ import annotations

import ipaddress
import os
import signal
import socket
from collections.abc import Callable

import uvicorn

from steelyard._app.server.app import make_app
from steelyard._model.model import Model
from steelyard._model.scorer import Scorer
from steelyard.exceptions import InvalidParameterError

TOKEN_VARIABLE = "STEELYARD_TOKEN"
_SECONDS_TO_FINISH = 20


def token_for(host: str) -> str | None:
    """Return the bearer token. It is required beyond loopback, and enforced wherever set."""
    token = os.environ.get(TOKEN_VARIABLE, "").strip()
    if not (token.isascii() and token.isprintable()):
        raise InvalidParameterError(f"{TOKEN_VARIABLE} must be printable ASCII, as a header is.")
    if not token and not _is_loopback(host):
        raise InvalidParameterError(
            f"Other machines may reach {host!r}, so it needs a bearer token. Set {TOKEN_VARIABLE} "
            "to a long random text, or leave --host at 127.0.0.1."
        )
    return token or None


def _is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"


def serve(
    model: Model, host: str, port: int, max_bytes: int, on_listening: Callable[[str], None]
) -> None:
    """Serve the model until SIGTERM or Ctrl-C, then finish the requests under way."""
    token = token_for(host)
    scorer = Scorer(model)
    scorer.require_rule_for_parts("a server")
    scorer.warm_up()
    app = make_app(scorer, token, max_bytes)
    server = uvicorn.Server(
        uvicorn.Config(
            app,
            ws="none",
            log_level="warning",
            access_log=False,
            timeout_graceful_shutdown=_SECONDS_TO_FINISH,
        )
    )
    with _listener(host, port) as listener:
        # uvicorn raises the signal again once it has stopped, and that is no failure.
        signal.signal(signal.SIGTERM, lambda *_: setattr(server, "should_exit", True))
        shown = f"[{host}]" if ":" in host else host
        on_listening(f"http://{shown}:{listener.getsockname()[1]}")
        server.run([listener])


def _listener(host: str, port: int) -> socket.socket:
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    try:
        listener = socket.create_server((host, port), family=family)
    except (OSError, TypeError) as error:
        raise InvalidParameterError(
            f"Cannot listen on {host!r}, port {port}: {error}. Give another --host or --port."
        ) from None
    # Otherwise an answer's body waits some 40 ms for its head to be acknowledged.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener
