"""Deadlines for slow clients and a cap on connections, neither of which uvicorn has."""

from __future__ import annotations

import asyncio
import socket
import sys
import weakref
from collections.abc import Iterator
from contextlib import contextmanager

import uvicorn
from anyio import CancelScope
from starlette.types import ASGIApp
from uvicorn.protocols.http.h11_impl import H11Protocol

from steelyard._app.server.messages import Refusal, error_response

_PATIENCE = 10.0  # How many seconds a client may keep the server waiting.
_PATIENCE_WHEN_FULL = 0.5  # The same, while another client needs its place.
_BYTES_A_SECOND = 16 * 1024  # A body or an answer that moves this fast is never late.
_TICK = 0.25
_SECONDS_TO_FINISH = 20
_MAX_CONNECTIONS = 1000
_SPARE_FILES = 32  # For all that is not a client: modules, compiled code, a database.


class Connection(H11Protocol):
    """A client's connection, with the seconds for which that client has kept the server waiting.

    Routes find it in `request.state.connection`. It parses with h11 even where httptools is
    installed, which drops the body of a request that offers an upgrade, as Java's client does.
    """

    def __init__(self, server: LimitedServer) -> None:
        super().__init__(server.config, server.server_state, {"connection": weakref.proxy(self)})
        self.waited = 0.0
        self.unsent = 0  # Bytes of answers that the client had not taken at the last look.
        self._owner = server
        self._is_unanswered = False
        self._work: CancelScope | None = None

    def data_received(self, data: bytes) -> None:
        self._is_unanswered = True
        super().data_received(data)

    def on_response_complete(self) -> None:
        self.waited, self._is_unanswered = 0.0, False
        self.unsent = self.transport.get_write_buffer_size()
        super().on_response_complete()
        if self._owner.is_crowded:  # Busy clients take turns with those who wait for a place.
            self.retire(within=0)

    def connection_lost(self, exc: Exception | None) -> None:
        self._owner.clients.discard(self)
        if self._work is not None:
            self._work.cancel()
        super().connection_lost(exc)

    def credit(self, n_bytes: int) -> None:
        """Count progress against the wait. None is saved up, so a burst buys no later stall."""
        self.waited = max(0.0, self.waited - n_bytes / _BYTES_A_SECOND)

    def all_unsent(self) -> int:
        """Count the bytes of answers that any client of this server has yet to take."""
        return sum(client.unsent for client in self._owner.clients)

    def hold_back_next_request(self) -> None:
        """Stop reading while a pipelined request waits. uvicorn would buffer any number of them."""
        if self.conn.trailing_data[0]:
            self.flow.pause_reading()

    @contextmanager
    def working(self) -> Iterator[None]:
        """Stop the client's clock, and cancel the block's wait for a thread if the client goes."""
        self.waited = 0.0
        try:
            with CancelScope() as self._work:
                if self.transport.is_closing():
                    self._work.cancel()
                yield
        finally:
            self._work = None

    def tick(self) -> None:
        if self.transport is None or self._work is not None:
            return
        self.waited += _TICK
        before, self.unsent = self.unsent, self.transport.get_write_buffer_size()
        self.credit(max(0, before - self.unsent))
        if self.waited > _PATIENCE:
            self.hang_up()

    def hang_up(self) -> None:
        if self._is_unanswered and not self.transport.is_closing():
            late = Refusal(408, "too_slow", "The request did not arrive in time. Send it again.")
            body = error_response(late).body
            self.transport.write(
                b"HTTP/1.1 408 Request Timeout\r\ncontent-type: application/json\r\n"
                b"connection: close\r\ncontent-length: %d\r\n\r\n%s" % (len(body), body)
            )
        self.transport.abort()  # `close` would wait for the client to read.


class LimitedServer(uvicorn.Server):
    """A uvicorn server that accepts a connection only when it has a place for it.

    Other clients wait in the listener's backlog, where they take no file descriptor.
    """

    def __init__(self, app: ASGIApp, listener: socket.socket) -> None:
        config = uvicorn.Config(
            app,
            loop="asyncio",
            ws="none",
            lifespan="off",
            proxy_headers=False,
            log_level="error",  # It warns of single requests, so a client could fill the log.
            access_log=False,
            timeout_graceful_shutdown=_SECONDS_TO_FINISH,
        )
        super().__init__(config)
        self.clients: set[Connection] = set()
        self.is_crowded = False
        self._listener, self._places = listener, _count_places()

    async def main_loop(self) -> None:
        self._tick()
        with self._listener:
            async with asyncio.TaskGroup() as tasks:
                accepting = tasks.create_task(self._accept(tasks))
                await super().main_loop()
                accepting.cancel()

    def _tick(self) -> None:
        # Ticks are counted, not timed, so that no client is blamed for a pause of the server's.
        asyncio.get_running_loop().call_later(_TICK, self._tick)
        for client in self.clients:
            client.tick()

    async def _accept(self, tasks: asyncio.TaskGroup) -> None:
        self._listener.setblocking(False)
        while True:
            try:
                accepted, _ = await asyncio.get_running_loop().sock_accept(self._listener)
            except OSError:  # The client has gone already, or the system is short of descriptors.
                await asyncio.sleep(0.01)
                continue
            await self._make_room()
            self.clients.add(client := Connection(self))
            tasks.create_task(self._connect(client, accepted))

    async def _make_room(self) -> None:
        """Wait for a free place, and meanwhile drop the clients that have stalled."""
        while len(self.clients) >= self._places:
            self.is_crowded = True
            slowest = max(self.clients, key=lambda client: client.waited)
            if has_stalled := slowest.waited > _PATIENCE_WHEN_FULL:
                slowest.hang_up()
            await asyncio.sleep(0 if has_stalled else 0.01)
        self.is_crowded = False

    async def _connect(self, client: Connection, accepted: socket.socket) -> None:
        try:
            await asyncio.get_running_loop().connect_accepted_socket(lambda: client, accepted)
        except OSError:
            self.clients.discard(client)
            accepted.close()


def _count_places() -> int:
    """Return how many connections fit in the limit on open files, which is raised if it may be."""
    if sys.platform == "win32":
        return _MAX_CONNECTIONS
    import resource

    wanted = _MAX_CONNECTIONS + _SPARE_FILES
    limits = resource.getrlimit(resource.RLIMIT_NOFILE)
    soft, hard = (wanted if n == resource.RLIM_INFINITY else min(n, wanted) for n in limits)
    if soft < hard:
        resource.setrlimit(resource.RLIMIT_NOFILE, (hard, limits[1]))
    return max(1, hard - _SPARE_FILES)
