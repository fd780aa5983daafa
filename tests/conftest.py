import importlib.util
import multiprocessing
import os
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from urllib.parse import urlsplit

import cloudpickle
import pytest
from hypothesis import settings

# Test processes share the cores, so an idle OpenMP thread must not spin on one.
os.environ.setdefault("OMP_WAIT_POLICY", "passive")
os.environ["ORT_DISABLE_TELEMETRY"] = "1"  # onnxruntime reads it when it is first imported.

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=40, database=None)
settings.load_profile("seeded")

SHARED_DATA = Path(__file__).resolve().parents[2] / "shared" / "data"


@pytest.fixture(scope="session")
def shared_data():
    """The folder of public data sets beside the checkout."""
    if not SHARED_DATA.is_dir():
        pytest.skip("needs ../shared/data")
    return SHARED_DATA


@pytest.fixture(scope="session")
def postgresql_url():
    """The URL of an empty database, on the PostgreSQL that `.ci/run` starts.

    Each test process gets a database of its own, which is dropped at the end.
    """
    if not (server := os.environ.get("STEELYARD_TEST_POSTGRESQL")):
        pytest.skip("needs PostgreSQL, at the URL in STEELYARD_TEST_POSTGRESQL")
    psycopg = pytest.importorskip("psycopg")
    name = f"steelyard_test_{os.getpid()}"
    with psycopg.connect(server, autocommit=True) as connection:
        connection.execute(f"CREATE DATABASE {name}")
        yield urlsplit(server)._replace(path=f"/{name}").geturl()
        connection.execute(f"DROP DATABASE {name} WITH (FORCE)")


def _call_pickled(payload):
    function, args = cloudpickle.loads(payload)
    return function(*args)


@pytest.fixture(scope="session")
def oracle():
    """`oracle(function, *args)` runs in a process that may import imbalanced-learn.

    Importing it changes scikit-learn's metadata routing for a whole process, so only
    `function` may import it, and it must return plain values.
    """
    if importlib.util.find_spec("imblearn") is None:
        pytest.skip("needs imbalanced-learn")
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:

        def call(function, *args):
            return pool.submit(_call_pickled, cloudpickle.dumps((function, args))).result()

        yield call


def pytest_make_parametrize_id(val, argname):
    """Bytes may hold the time, as gzip's do, and parallel workers must agree on every name."""
    return argname if isinstance(val, bytes) else None
