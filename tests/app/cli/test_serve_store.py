"""Real servers with a store, each in a process of its own on a free port of loopback."""

import datetime as dt
import itertools
import multiprocessing
import os
import random
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager

import httpx
import polars as pl
import pytest

from steelyard import load
from steelyard._app.cli import serve
from steelyard.cli import main
from steelyard.features import HistoryStore
from tests.stores import TABLE, as_json, location, usual_model  # noqa: F401

pytestmark = pytest.mark.skipif(sys.platform == "win32", reason="Windows has no fork server.")


def run_server(folder, line, pipe):
    os.chdir(folder)
    os.environ.pop("STEELYARD_TOKEN", None)
    sys.argv, serve._announce = ["steelyard", *line.split()], pipe.send
    main()


@contextmanager
def server(line):
    """Yield the URL of `steelyard serve`, and end it with SIGKILL. Forking saves its imports."""
    context = multiprocessing.get_context("forkserver")
    heavy = ["steelyard._app.server.running", "steelyard._features.kernels.history_loops"]
    context.set_forkserver_preload([__name__, *heavy])
    ours, theirs = context.Pipe()
    process = context.Process(target=run_server, args=(os.getcwd(), f"{line} --port 0", theirs))
    process.start()
    theirs.close()
    try:
        yield ours.recv()
    finally:
        process.kill()
        process.join()


@pytest.fixture
def client():
    with httpx.Client(trust_env=False, timeout=120) as own:
        yield own


@pytest.fixture
def saved(steelyard):
    usual_model().save("m")
    TABLE[:600].write_csv("past.csv")


def test_a_server_refuses_to_start_without_what_it_needs(steelyard, saved):
    TABLE.drop("id").write_csv("no_ids.csv")
    TABLE.with_columns(label=None).write_csv("no_labels.csv")
    store = "--store events.db --id id"
    for options, cause in {
        "--store events.db": "--id COL",
        "--history past.csv": "--store FILE",
        "--store events.db --id misspelt --history past.csv": "by their 'misspelt'",
        store: "the store is empty",
        f"{store} --history past.csv": "--target COL",
        f"{store} --history no_ids.csv --target label": "by their 'id'",
        f"{store} --history no_labels.csv --target label": "the store has no labels",
        "--store events.db --id shop": "its id is 'id'",
    }.items():
        refused = steelyard(f"serve m --port 0 {options}")
        assert (refused.status, cause in refused.err) == (2, True), refused.err


@pytest.mark.slow
def test_a_replay_with_late_labels_equals_score(steelyard, shared_data, location, client):  # noqa: F811
    table = pl.read_parquet(shared_data / "messy" / "card_transactions.parquet")
    table = table.filter(pl.col("customer") % 10 == 0).with_row_index("id")
    is_new = pl.col("time") > pl.col("time").max() - dt.timedelta(weeks=2)
    table.filter(~is_new).write_csv("past.csv")
    table.write_parquet("all.parquet")
    (new := table.filter(is_new)).drop("label").write_parquet("new.parquet")
    fit = "--target label --time time --entity customer --entity terminal --label-delay 7d"
    steelyard(f"fit past.csv {fit} --drop id --model logistic --method none --jobs 1 -o m")
    steelyard("score m new.parquet --history all.parquet --jobs 1 -o scored.parquet")
    rows, found, line = as_json(new), [], f"serve m --store {location} --id id --history past.csv"
    cases = new.filter(label=1).select("id", "time").rows()
    with ExitStack() as stack:
        urls = [stack.enter_context(server(line)) for _ in range(2 if "://" in location else 1)]
        for url, size in zip(itertools.cycle(urls), itertools.cycle((1, 2, 1, 7, 60, 1, 30))):
            if not (some := rows[len(found) : len(found) + size]):
                break
            while cases and cases[0][1] < new["time"][len(found)] - dt.timedelta(days=6):
                labels = {"labels": [{"id": cases.pop(0)[0], "label": 1}]}
                assert client.post(f"{url}/labels", json=labels).json()["labelled"] == 1
            answer = client.post(f"{url}/score", json={"rows": some}).raise_for_status().json()
            assert answer["warnings"] == []
            found += [result["probability"] for result in answer["results"]]
    expected = pl.read_parquet("scored.parquet")["probability"].to_list()
    assert found == pytest.approx(expected, abs=1e-9, rel=0)


@pytest.mark.slow
def test_twenty_kills_lose_nothing_and_count_nothing_twice(saved, location, client):  # noqa: F811
    pattern, numbers = TABLE[600:610], itertools.count()
    rows, answers, retried = as_json(pattern), {}, set()
    urls, is_up, is_over = [], threading.Event(), threading.Event()

    def answer_to(number):
        body = {"rows": [rows[number % 10] | {"id": number}]}
        while is_up.wait(120):
            try:
                return client.post(f"{urls[-1]}/score", json=body).raise_for_status().json()
            except httpx.TransportError:
                retried.add(number)
        raise TimeoutError

    def keep_sending():
        while not is_over.is_set():
            answers[number] = answer_to(number := next(numbers))

    line, rng = (
        f"serve m --store {location} --id id --history past.csv --target label",
        random.Random(0),
    )
    with ThreadPoolExecutor(6) as pool:
        senders = [pool.submit(keep_sending) for _ in range(6)]
        try:
            for n_kills in range(21):
                with server(line) as url:
                    urls.append(url)
                    is_up.set()
                    enough = len(answers) + 10
                    while len(answers) < enough and not any(own.done() for own in senders):
                        time.sleep(0.005)
                    time.sleep(rng.uniform(0, 0.02))
                    if n_kills == 20:
                        is_over.set()
                        [sender.result() for sender in senders]
                    is_up.clear()
        finally:
            is_over.set()
    assert len(retried) >= 20
    model = load("m")
    with HistoryStore(location, model, id="id") as store:
        assert store.label(dict.fromkeys(answers, 0)) == []
        sent = pattern[[number % 10 for number in answers]].with_columns(label=pl.lit(0, pl.Int64))
        past, later = pl.concat([TABLE[:600], sent]), pattern.with_columns(time=TABLE["time"][611])
        # These are the features themselves, with each entity's count of events.
        stored = model.export_inputs(later, history=store)
        expected = model.export_inputs(later, (past, past["label"]))
        assert (counts := [name for name in expected if "events" in name])
        assert all(stored[name].tolist() == expected[name].tolist() for name in counts)
        again = model.decide([rows[n % 10] | {"id": n} for n in answers], history=store)
        assert again == [answer["results"][0] for answer in answers.values()]
