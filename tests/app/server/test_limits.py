"""Deadlines, caps and lanes, on a route whose work and answer the test controls."""

import http.client
import json
import select
import socket
import threading
import time
from contextlib import ExitStack, suppress

import pytest
from fastapi import FastAPI, Request

from steelyard._app.server import connections, dispatch

MAX_BYTES, LARGE = 2**22, 2**21


class Bench:
    """A server whose route answers with `pad` bytes, and waits for `release` if told to `hold`."""

    def __init__(self, start, stack):
        self.release, self.begun, self._stack = threading.Event(), [], stack
        app, self.dispatcher = FastAPI(), dispatch.Dispatcher(MAX_BYTES)

        @app.post("/")
        async def post(request: Request):
            return await self.dispatcher.respond(request, self._route)

        self.server, self._address = start(app)

    def _route(self, body):
        asked = json.loads(body)
        self.begun.append(asked)
        if asked.get("hold"):
            self.release.wait(60)
        return "x" * asked.get("pad", 0)

    def send(self, data):
        client = self._stack.enter_context(socket.create_connection(self._address, 30))
        client.sendall(data)
        return client


@pytest.fixture
def bench(start, monkeypatch):
    monkeypatch.setattr(connections, "_TICK", 0.02)
    monkeypatch.setattr(connections, "_MAX_CONNECTIONS", 12)
    monkeypatch.setattr(dispatch, "_BUFFERED_BODIES", 4)
    with ExitStack() as stack:
        made = Bench(start, stack)
        yield made
        made.release.set()


@pytest.fixture
def impatient(monkeypatch):
    monkeypatch.setattr(connections, "_PATIENCE", 0.4)


def request(size=0, **asked):
    body = json.dumps(asked).encode().ljust(size)
    return b"POST / HTTP/1.1\r\nHost: localhost\r\nContent-Length: %d\r\n\r\n%s" % (len(body), body)


def answer(client):
    with http.client.HTTPResponse(client) as response:
        response.begin()
        return response.status, json.loads(response.read())


def until(condition):
    for _ in range(3000):
        if condition():
            return
        time.sleep(0.01)
    pytest.fail("It never happened.")


def test_a_half_sent_request_is_refused_and_a_silent_client_dropped(bench, impatient):
    whole = request(LARGE)
    clients = [bench.send(whole[:end]) for end in (1, 30, 100, -1)]
    silent = bench.send(b"")
    for status, said in map(answer, clients):
        assert (status, said["code"]) == (408, "too_slow")
    assert silent.recv(1) == b""
    until(lambda: not bench.server.clients and not bench.dispatcher._buffered)


@pytest.mark.parametrize("sent", [0, 100], ids=["head", "body"])
def test_a_byte_at_a_time_does_not_put_off_the_deadline(bench, impatient, sent):
    whole = request(400).replace(b"Host", b"X: %s\r\nHost" % (b"x" * 400 * (not sent)))
    client = bench.send(whole[:sent])
    with suppress(ConnectionError):
        while sent < 400 and not select.select([client], [], [], 0.03)[0]:
            sent += client.send(whole[sent : sent + 1])
    assert sent < 400


def test_steady_progress_and_long_work_outlast_the_deadline(bench, impatient):
    whole, step = request(LARGE, hold=True, pad=LARGE), 2**16
    client = bench.send(b"")
    for at in range(0, len(whole), step):
        client.sendall(whole[at : at + step])
        time.sleep(0.02)
    time.sleep(0.6)
    bench.release.set()
    received = 0
    while received < LARGE:
        part = client.recv(step)
        assert part
        received += len(part)
        time.sleep(0.02)


def test_an_unread_answer_is_dropped(bench, impatient):
    bench.send(request(pad=2**23))
    until(lambda: bench.begun and not bench.server.clients)


def test_stalled_clients_give_way_to_a_new_one(bench, monkeypatch):
    monkeypatch.setattr(connections, "_PATIENCE", 1000)
    monkeypatch.setattr(connections, "_PATIENCE_WHEN_FULL", 0.1)
    working = bench.send(request(hold=True))
    until(lambda: bench.begun)
    for _ in range(30):
        bench.send(request(100)[:-1])
    assert answer(bench.send(request())) == (200, "")
    assert len(bench.server.clients) <= 12
    bench.release.set()
    assert answer(working) == (200, "")


def test_clients_beyond_the_cap_wait_and_are_all_answered(bench):
    clients = [bench.send(request(pad=number)) for number in range(25)]
    assert [answer(client) for client in clients] == [(200, "x" * n) for n in range(25)]


def test_large_requests_neither_starve_smaller_ones_nor_pass_the_cap_on_bytes(bench):
    large = [bench.send(request(MAX_BYTES, hold=True)) for _ in range(3)]
    large.append(bench.send(request(MAX_BYTES - 2**19, hold=True)))
    until(lambda: bench.dispatcher._buffered == 4 * MAX_BYTES - 2**19)
    assert answer(bench.send(request(2**18)))[0] == 200
    status, said = answer(bench.send(request(LARGE)))
    assert (status, said["code"]) == (503, "busy")
    assert answer(bench.send(request()))[0] == 200
    bench.release.set()
    assert [answer(client)[0] for client in large] == [200] * 4
    assert answer(bench.send(request(LARGE)))[0] == 200


def test_unread_answers_count_against_the_cap_on_bytes(bench):
    bench.send(request(pad=5 * MAX_BYTES))
    until(lambda: any(client.unsent for client in list(bench.server.clients)))
    assert answer(bench.send(request(LARGE)))[0] == 503


def test_no_work_begins_for_a_client_that_has_gone(bench):
    held = [bench.send(request(LARGE, hold=True)) for _ in range(2)]
    until(lambda: len(bench.begun) == 2)
    gone = bench.send(request(LARGE))
    until(lambda: bench.dispatcher._buffered == 3 * LARGE)
    gone.close()
    until(lambda: bench.dispatcher._buffered == 2 * LARGE)
    bench.release.set()
    assert [answer(client)[0] for client in held] == [200] * 2
    assert len(bench.begun) == 2


def test_pipelined_requests_are_read_only_as_they_are_answered(bench):
    client = bench.send(b"")
    until(lambda: bench.server.clients)
    (connection,) = bench.server.clients
    sender = threading.Thread(target=client.sendall, args=(request(2**14) * 200,))
    sender.start()
    received, most = b"", 0
    while received.count(b"200 OK") < 200:
        part = client.recv(2**16)
        assert part
        received += part
        most = max(most, len(connection.conn.trailing_data[0]))
    sender.join()
    assert most < 2**20


def test_a_failure_is_logged_without_its_value(bench, caplog):
    status, said = answer(bench.send(request(pad="secret")))
    assert (status, said["code"]) == (500, "failed")
    assert "TypeError" in caplog.text
    assert "secret" not in caplog.text
