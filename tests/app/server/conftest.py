import socket
import threading
from contextlib import ExitStack

import pytest

from steelyard._app.server.connections import LimitedServer


@pytest.fixture
def start():
    """`start(app)` serves it from a thread, on a free port of loopback, and returns the address."""
    with ExitStack() as stack:

        def run(app):
            listener = socket.create_server(("127.0.0.1", 0))
            # The kernel then hides little of an unread answer.
            listener.setsockopt(socket.SOL_SOCKET, socket.SO_SNDBUF, 2**15)
            listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            server = LimitedServer(app, listener)
            thread = threading.Thread(target=server.run, args=([],), daemon=True)
            thread.start()
            stack.callback(thread.join, 60)
            stack.callback(setattr, server, "should_exit", True)
            return server, listener.getsockname()

        yield run
