"""The real server, in a process of its own, on a free port of loopback."""

import hashlib
import json
import os
import re
import signal
import socket
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path

import httpx
import polars as pl
import pytest

from steelyard import load
from steelyard._app.server.access import token_for
from steelyard.datasets import make_fraud
from steelyard.decision import Budget
from steelyard.exceptions import InvalidParameterError

FIT = "fit payments.csv --target fraud --method none -o m"
LIMIT = 200_000


@contextmanager
def server(*options, token=""):
    command = [sys.executable, "-m", "steelyard", "serve", "m", "--port", "0", *options]
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    with subprocess.Popen(command, env=os.environ | {"STEELYARD_TOKEN": token}, **pipes) as process:
        try:
            found = re.search(r"http://127\.0\.0\.1:\d+", process.stdout.readline())
            assert found, process.stderr.read()
            yield process, found[0]
        finally:
            process.kill()


def client_of(url, **options):
    return httpx.Client(base_url=url, trust_env=False, timeout=120, **options)


def as_json(table):
    return json.loads(table.write_json())


def bad_requests(row):
    """Each with its status, and the row and the column that the answer names."""
    lacking = {name: cell for name, cell in row.items() if name != "age"}
    cells = [("amount", "secret"), ("amount", [1]), ("date", "secret"), ("date", True)]
    cells += [("shop", {"a": 1}), ("amount", "\ud800"), ("date", 1e300)]
    for name, cell in cells:
        yield json.dumps({"rows": [row, row, row | {name: cell}]}), (422, 2, name)
    yield json.dumps({"rows": [row, lacking]}), (422, 1, "age")
    yield json.dumps({"rows": [row, 5]}), (422, 1, None)
    for body in ([row], {"rows": row}, {"rows": [row], "\ud800": 1}, {"rows": [row], "history": 1}):
        yield json.dumps(body), (422, None, None)
    for more in ({"history": [row]}, {"reasons": -1}, {"reasons": "3"}):
        yield json.dumps({"rows": [row], **more}), (422, None, None)
    for text in (b"", b'{"rows": [', b"\xff\xfe\xfd", b"[" * 50_000):
        yield text, (400, None, None)
    yield json.dumps({"rows": [{}] * 10_001}), (413, None, None)
    yield b" " * (20 * LIMIT), (413, None, None)
    yield iter([b" " * LIMIT] * 3), (413, None, None)  # With no declared length.


@pytest.mark.skipif(sys.platform == "win32", reason="Windows ends a process without a signal.")
@pytest.mark.slow
def test_sixteen_clients_get_the_answers_of_score(steelyard):
    steelyard(f"{FIT} --model lightgbm --drop customer")
    steelyard("score m payments.csv --reasons 1 -o scored.csv")
    rows, scored = as_json(pl.read_csv("payments.csv")), pl.read_csv("scored.csv")
    expected = scored.select("probability", "decision").to_dicts()
    faults = list(bad_requests(rows[0]))

    def work(number):
        with client_of(url) as client:
            for size in (1, 3, 25, 1):
                own = slice(25 * number, 25 * number + size)
                answer = client.post("/score", json={"rows": rows[own]}).raise_for_status().json()
                assert answer["results"] == [pytest.approx(one) for one in expected[own]]
                for body, wanted in faults[number::16] if size == 3 else ():
                    refused = client.post("/score", content=body)
                    said = refused.json()
                    assert (refused.status_code, said.get("row"), said.get("column")) == wanted

    with server("--max-bytes", str(LIMIT)) as (process, url):
        with ThreadPoolExecutor(16) as pool:
            list(pool.map(work, range(16)))
        with client_of(url) as client:
            checksum = hashlib.sha256(Path("m").read_bytes()).hexdigest()
            assert client.get("/health").json() == {"status": "ok", "model_sha256": checksum}
            assert client.post("/score", json={"rows": []}).json()["results"] == []
            answer = client.post("/score", json={"rows": [rows[0] | {"shop": "secret"}]}).json()
            assert "'shop' has a category" in answer["warnings"][0]
            answer = client.post("/score", json={"rows": rows, "reasons": 1}).json()
            reasons = [[text] if text else [] for text in scored["reason_1"]]
            assert any(reasons)
            assert [one["reasons"] for one in answer["results"]] == reasons
            described = client.get("/openapi.json").json()["paths"]["/score"]["post"]
        body = described["requestBody"]["content"]["application/json"]["schema"]
        columns = body["properties"]["rows"]["items"]["properties"]
        assert set(columns) == set(rows[0]) - {"customer", "fraud"}
        assert columns["amount"]["type"] == ["number", "boolean", "string", "null"]

        body = json.dumps({"rows": rows[:1]}).encode()
        head = (
            b"POST /score HTTP/1.1\r\nHost: localhost\r\n"
            b"Expect: 100-continue\r\nContent-Length: %d\r\n\r\n"
        )
        address = "127.0.0.1", httpx.URL(url).port
        with socket.create_connection(address, 60) as unsent:
            unsent.sendall(head % 10**12)
            assert unsent.recv(100).startswith(b"HTTP/1.1 413")
        with socket.create_connection(address, 60) as under_way:
            under_way.sendall(head % len(body))
            assert under_way.recv(100).startswith(b"HTTP/1.1 100")
            process.send_signal(signal.SIGTERM)
            under_way.sendall(body)
            assert b'"probability"' in under_way.makefile("rb").read()
        assert process.communicate(timeout=60) == ("", "")
        assert process.returncode == 0


@pytest.mark.slow
def test_a_token_and_a_history(steelyard):
    table = make_fraud(700, rate=0.1).sort("date")
    table[:600].write_csv("payments.csv")
    table[600:].drop("fraud").write_csv("new.csv")
    steelyard(f"{FIT} --model logistic --time date --entity customer --label-delay 1d")
    steelyard("score m new.csv --history payments.csv -o scored.csv")
    expected = pl.read_csv("scored.csv")["probability"].to_list()
    rows, past = as_json(table[600:].drop("fraud")), table[:600]
    apart = {"rows": as_json(past.drop("fraud")), "labels": past["fraud"].to_list()}
    with server(token="sesame") as (_, url), client_of(url) as client:
        assert client.get("/health").status_code == 200
        assert client.get("/openapi.json").status_code == 401
        for headers in ({}, {"Authorization": "Bearer other"}, {"Authorization": "sesame"}):
            assert client.post("/score", json={"rows": rows}, headers=headers).status_code == 401
        client.headers["Authorization"] = "Bearer sesame"
        for history in (as_json(past), apart):
            answer = client.post("/score", json={"rows": rows, "history": history}).json()
            assert [one["probability"] for one in answer["results"]] == pytest.approx(expected)
        assert client.post("/score", json={"rows": rows}).json()["code"] == "no_history"
        for labels in ([1], ["maybe"] * 600, [[1]] * 600):
            body = {"rows": rows, "history": apart | {"labels": labels}}
            assert client.post("/score", json=body).status_code == 422


def test_only_loopback_does_without_a_token(monkeypatch):
    monkeypatch.delenv("STEELYARD_TOKEN", raising=False)
    assert [token_for(host) for host in ("127.0.0.1", "::1", "localhost")] == [None] * 3
    for host in ("0.0.0.0", "::", "", "localhost.example"):  # Only judged: nothing listens.
        with pytest.raises(InvalidParameterError, match="STEELYARD_TOKEN"):
            token_for(host)


def test_an_exact_budget_and_a_taken_port_are_refused(steelyard):
    steelyard(f"{FIT} --model logistic")
    load("m").with_goal(Budget(0.1, exact=True)).save("exact")
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = taken.getsockname()[1]
        for model, cause in (("exact", "--goal budget=0.1"), ("m", "another --host or --port")):
            refused = steelyard(f"serve {model} --port {port}")
            assert (refused.status, cause in refused.err) == (2, True)
