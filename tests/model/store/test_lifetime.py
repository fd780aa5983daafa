"""A store outlives its model, its release, and failures of its database."""

import json
import pickle
import shutil
import socket
import sqlite3
import traceback
from contextlib import closing
from pathlib import Path

import polars as pl
import pytest

from steelyard.exceptions import (
    ConflictError,
    DataError,
    InvalidParameterError,
    SteelyardError,
    StoreUnavailableError,
)
from steelyard.features import HistoryStore
from tests.stores import TABLE, as_json, fitted

ROWS, HERE = as_json(TABLE), Path(__file__).parent


def assert_agrees(model, store, row):
    expected = model.decide(ROWS[row], history=(TABLE[:row], TABLE["label"][:row]))
    assert model.decide(ROWS[row], history=store) == pytest.approx(expected, abs=1e-9)


def test_a_refitted_model_uses_the_store_as_it_is(model, store, location):
    first = model.decide(ROWS[600], history=store)
    table = TABLE[100:700].select(reversed(TABLE.columns)).with_columns(pl.col("label") == 1)
    refitted = fitted(table, entities=["terminal", "customer"])
    with HistoryStore(location, refitted, id="ID") as same:
        assert refitted.decide(ROWS[600], history=same) == first
        assert_agrees(refitted, same, 601)
    assert_agrees(refitted, store, 602)
    assert_agrees(model.with_goal("f1"), store, 603)


def test_a_model_is_told_what_the_store_lacks(model, store, location):
    others = {
        "the entity 'shop'": fitted(TABLE[:600], entities=["customer", "shop"]),
        "the amount 'price'": fitted(TABLE[:600].rename({"amount": "price"})),
        "its labels are": fitted(TABLE[:600].with_columns(pl.col("label") + 5)),
    }
    for missing, other in others.items():
        with pytest.raises(DataError, match=missing):
            HistoryStore(location, other, id="id")
    with pytest.raises(DataError, match="its id is 'id'"):
        HistoryStore(location, model, id="shop")
    assert_agrees(fitted(TABLE[:600], entities=["terminal"]), store, 600)
    with pytest.raises(DataError, match="stored events without the entity 'customer'"):
        HistoryStore(location, model, id="id")


def test_longer_windows_need_the_expired_events_again(model, store):
    longer = fitted(TABLE, label_delay="12d")
    with pytest.raises(DataError, match=r"over the 19d .* up to 2025-01-0.* have expired"):
        longer.decide(ROWS[560], history=store)
    assert store.add(TABLE[:600], TABLE["label"][:600]) > 0
    assert_agrees(model, store, 600)
    assert_agrees(longer, store, 601)


def test_a_store_of_version_1_gives_the_same_answers(model, tmp_path):
    """It was loaded with payments 300 to 599, lost customer 3, and then scored five more."""
    answers = json.loads((HERE / "version-1.json").read_text())
    path = shutil.copy(HERE / "version-1.sqlite", tmp_path)
    loaded = TABLE[300:600].filter(pl.col("customer") != "customer-3")
    past = pl.concat([loaded, TABLE[600:605].with_columns(label=pl.Series([0, 1, 0, 0, 0]))])
    with HistoryStore(path, model, id="id") as store:
        assert model.decide(ROWS[600:605], history=store) == answers
        with pytest.raises(ConflictError):
            model.decide(ROWS[600] | {"shop": "other"}, history=store)
        assert store.add(TABLE[300:600]) == 0
        expected = model.decide(ROWS[650:669], history=(past, past["label"]))
        assert model.decide(ROWS[650:669], store) == [pytest.approx(one) for one in expected]
    with closing(sqlite3.connect(path)) as connection, connection:
        connection.execute("UPDATE steelyard_store SET version = 2")
    with pytest.raises(StoreUnavailableError, match="version 2"):
        HistoryStore(path, model, id="id")


def test_a_full_or_absent_file_refuses_rows_until_it_is_mended(model, tmp_path):
    path = tmp_path / "events.db"
    with HistoryStore(path, model, id="id") as store:
        store.add(TABLE[:600], TABLE["label"][:600])
    with HistoryStore(path, model, id="id") as store:
        with store._database.transaction() as transaction:
            transaction.run("PRAGMA max_page_count = 1")  # For this connection: no more pages.
        with pytest.raises(StoreUnavailableError, match="full"):
            model.decide(ROWS[600:] + [row | {"id": -n} for n, row in enumerate(ROWS[600:])], store)
        assert store.label({"p-600": 0}) == ["p-600"]
        store._database.close()
        assert_agrees(model, store, 600)
        store._database.close()
        path.rename(tmp_path / "away")
        with pytest.raises(StoreUnavailableError):
            model.decide(ROWS[601], history=store)
        (tmp_path / "away").rename(path)
        assert_agrees(model, store, 601)
        for file in tmp_path.iterdir():
            file.unlink()
        with pytest.raises(StoreUnavailableError):
            model.decide(ROWS[602], history=store)
        HistoryStore(path, model, id="id").close()
        with pytest.raises(StoreUnavailableError, match="taken its place"):
            model.decide(ROWS[602], history=store)


@pytest.mark.parametrize("location", ["postgresql"], indirect=True)
def test_postgresql_that_is_down_refuses_rows_until_it_is_back(model, store, location):
    import psycopg

    name = psycopg.conninfo.conninfo_to_dict(location)["dbname"]
    end_them = "SELECT pg_terminate_backend(pid, 9000) FROM pg_stat_activity WHERE datname = %s"
    with psycopg.connect(location, dbname="postgres", autocommit=True) as admin:
        admin.execute(end_them, [name])
        assert_agrees(model, store, 600)
        admin.execute(f"ALTER DATABASE {name} ALLOW_CONNECTIONS false")
        try:
            admin.execute(end_them, [name])
            with pytest.raises(StoreUnavailableError):
                model.decide(ROWS[601], history=store)
        finally:
            admin.execute(f"ALTER DATABASE {name} ALLOW_CONNECTIONS true")
    assert_agrees(model, store, 601)


def test_no_error_shows_a_password(model, tmp_path, monkeypatch):
    pytest.importorskip("psycopg")
    monkeypatch.chdir(tmp_path)
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        place = f"127.0.0.1:{closed.getsockname()[1]}"
        secret = "hunter"
        for url in (
            f"postgresql://me:{secret}@{place}/db",
            f"postgresql://me:{secret}%zz@{place}/db",
            f"postgresql://me:{secret}@[{place}/db",
            f"postgresql://me@{place}/db?password={secret}&sslmode={secret}",
            f"postgresql://me@{place}/db?password=a&{secret}",
            f"postgresql+psycopg://me:{secret}@{place}/db",
            f"postgresql:/me:{secret}@{place}/db",
            f"host=127.0.0.1 password={secret}",
        ):
            with pytest.raises(SteelyardError) as refusal:
                HistoryStore(url, model, id="id")
            assert secret not in "".join(traceback.format_exception(refusal.value))
            assert refusal.value.__context__ is None
    assert list(tmp_path.iterdir()) == []


@pytest.mark.parametrize("password", ["a@hunter", "a/hunter"])
def test_a_password_that_would_be_taken_for_a_host_is_refused_unused(model, password, monkeypatch):
    monkeypatch.delattr(pytest.importorskip("psycopg"), "connect")
    with pytest.raises(InvalidParameterError, match="%40"):
        HistoryStore(f"postgresql://me:{password}@127.0.0.1/db", model, id="id")


def test_bad_arguments(model, tmp_path):
    (text := tmp_path / "notes.txt").write_text("no database" * 100)
    for path in (text, tmp_path, tmp_path / "absent" / "events.db"):
        with pytest.raises(StoreUnavailableError):
            HistoryStore(path, model, id="id")
    assert text.read_text() == "no database" * 100
    for other in ("a path", fitted(TABLE[:600], entities=None, label_delay=None)):
        with pytest.raises(InvalidParameterError):
            HistoryStore(tmp_path / "new.db", other, id="id")
    with HistoryStore(tmp_path / "new.db", model, id="id") as store, pytest.raises(TypeError):
        pickle.dumps(store)
    with pytest.raises(InvalidParameterError, match="closed"):
        store.label({})
