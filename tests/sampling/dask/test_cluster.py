"""On a real local cluster. One cluster serves all the tests, since starting it takes longest."""

import os
import signal
import socket
from pathlib import Path

import dask
import numpy as np
import psutil
import pytest
from sklearn.base import clone

from steelyard._sampling.dask import cluster as _cluster
from steelyard._sampling.dask.cluster import ClusterRunner, local_client
from steelyard.under_sampling import EditedNearestNeighbours
from tests.sampling.partitioned.helpers import as_if_large, cut, numbers

ROLES = "--target fraud --group customer --quiet"


@pytest.fixture(scope="module")
def client():
    with local_client(2) as client:
        yield client


def contents(folder):
    return {file.name: file.read_bytes() for file in Path(folder).iterdir()}


def test_every_socket_listens_on_loopback(client):
    workers = map(psutil.Process, client.run(os.getpid).values())
    sockets = [
        found.laddr
        for process in (psutil.Process(), *workers)
        for found in process.net_connections()
        if found.status == psutil.CONN_LISTEN
    ]
    assert len(sockets) >= 5  # The scheduler, two nannies and two workers.
    assert {address.ip for address in sockets} == {"127.0.0.1"}


@pytest.mark.usefixtures("folders")
@pytest.mark.parametrize("method", ["smote", "enn"])
def test_workers_write_what_one_process_writes(steelyard, client, monkeypatch, method):
    as_if_large(monkeypatch)
    line = f"resample csv {ROLES} --method {method}"
    assert steelyard(f"{line} --jobs 1 -o here").status == 0
    assert steelyard(f"{line} --scheduler {client.scheduler.address} -o there").status == 0
    assert contents("there") == contents("here")


@pytest.mark.usefixtures("folders")
def test_one_worker_of_its_own_writes_the_same(steelyard, monkeypatch):
    as_if_large(monkeypatch)
    monkeypatch.delenv("MKL_NUM_THREADS", raising=False)
    environment = dict(os.environ)
    for name, where in {"here": "", "there": "--workers 1"}.items():
        done = steelyard(f"resample parquet {ROLES} --method rus {where} -o {name}.csv")
        assert (done.status, done.err) == (0, "")
    assert Path("there.csv").read_bytes() == Path("here.csv").read_bytes()
    assert dict(os.environ) == environment


def test_a_collection_uses_the_current_client(client):
    X, y = numbers()
    sampler = EditedNearestNeighbours()
    expected = clone(sampler)
    expected.fit_resample(X, y)
    with dask.config.set(scheduler=client):
        X_new = sampler.fit_resample(cut(X, [100, 300]), y)[0].compute()
    np.testing.assert_array_equal(X_new, X[np.sort(expected.sample_indices_)])


@pytest.mark.usefixtures("folders")
def test_a_workers_complaint_reaches_the_user(steelyard, client):
    Path("csv/3.csv").write_text("other,columns\n1,2\n")
    done = steelyard(
        f"resample csv {ROLES} --method rus -o out --scheduler", client.scheduler.address
    )
    assert done.status == 2
    assert done.err.startswith("Error: 'csv/3.csv' does not have the columns")


@pytest.mark.usefixtures("folders")
def test_no_scheduler_at_the_address(steelyard, monkeypatch):
    monkeypatch.setattr(_cluster, "_CONNECT_SECONDS", 0.2)
    with socket.socket() as silent:
        silent.bind(("127.0.0.1", 0))
        address = f"tcp://127.0.0.1:{silent.getsockname()[1]}"
        done = steelyard(f"resample csv {ROLES} --method rus -o out --scheduler {address}")
    assert (done.status, "No Dask scheduler answers" in done.err) == (2, True)


@pytest.mark.usefixtures("folders")
@pytest.mark.slow
def test_killed_workers_change_nothing(steelyard, client, monkeypatch, tmp_path):
    """A worker dies with a part's work done but not reported: when counting, and when writing."""
    as_if_large(monkeypatch)
    line = f"resample csv {ROLES} --method gus --ratio 0.5"
    assert steelyard(f"{line} -o calm").status == 0
    (victims := tmp_path / "victims").mkdir()

    def fatal_map(self, function, items, *shared, label=""):
        def fatal(numbered, *shared):
            number, item = numbered
            result = function(item, *shared)
            victim = victims / label
            if number == 1 and label in ("Counting the cells", "Writing") and not victim.exists():
                if label == "Writing":
                    item[1].write_text("half a fi")
                    item[1].with_name(".partial-of-the-dead").touch()
                victim.write_text(str(os.getpid()))
                os.kill(os.getpid(), signal.SIGKILL)
            return result

        return plain_map(self, fatal, list(enumerate(items)), *shared, label=label)

    plain_map = ClusterRunner.map
    monkeypatch.setattr(ClusterRunner, "map", fatal_map)
    assert steelyard(f"{line} -o troubled --scheduler {client.scheduler.address}").status == 0
    assert contents("troubled") == contents("calm")
    client.wait_for_workers(2)
    dead = {int(victim.read_text()) for victim in victims.iterdir()}
    assert len(dead) == 2
    assert not dead & set(client.run(os.getpid).values())


@pytest.mark.usefixtures("folders")
@pytest.mark.slow
def test_workers_sample_score_and_check_as_one_process_does(steelyard, client):
    quick = "--model logistic --method none --sample 250"
    for name, where in {"here": "", "there": f"--scheduler {client.scheduler.address}"}.items():
        assert steelyard(f"fit csv {ROLES} {quick} {where} -o {name}.model").status == 0
        assert steelyard(f"score here.model parquet {where} -o {name}").status == 0
        Path(f"{name}.json").write_text(steelyard(f"check here.model csv {where} --json").out)
    for suffix in ("model", "json"):
        assert Path(f"there.{suffix}").read_bytes() == Path(f"here.{suffix}").read_bytes() != b""
    assert contents("there") == contents("here")
