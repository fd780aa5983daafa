"""A store gives what the same events give as a plain `history`."""

import datetime as dt
import sqlite3
import threading
import warnings
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from pathlib import Path

import numpy as np
import polars as pl
import pytest

from steelyard._model.store import event_table
from steelyard.exceptions import ConflictError, DataError, SteelyardWarning
from steelyard.features import HistoryStore
from tests.stores import TABLE, as_json, fitted, payments

ROWS = as_json(TABLE)
pytestmark = pytest.mark.filterwarnings("error::steelyard.exceptions.SteelyardWarning")


def in_batch(model, rows, history):
    with warnings.catch_warnings(action="ignore"):
        return model.predict_proba(rows, (history, history["label"]))[:, 1]


def close_to(expected):
    return pytest.approx(expected, abs=1e-9, rel=0)


def probabilities(model, store, rows):
    return [answer["probability"] for answer in model.decide(rows, history=store)]


@pytest.mark.parametrize("is_cached", [False, True])
def test_a_replay_with_only_its_cases_labelled_equals_the_batch(
    model, store, is_cached, monkeypatch
):
    if is_cached:
        monkeypatch.setattr(event_table, "_BUSY", 3)
    found, start = [], 600
    for size in (1, 1, 5, 1, 8) * 10:
        found += probabilities(model, store, ROWS[start : start + size])
        cases = TABLE[start : start + size].filter(label=1)["id"]
        assert store.label(dict.fromkeys(cases, 1)) == []
        start += size
    assert found == close_to(in_batch(model, TABLE[600:start], TABLE))
    assert found != close_to(in_batch(model, TABLE[600:start], TABLE[:600]))


def test_a_busy_entity_sees_what_another_server_changes(model, store, location, monkeypatch):
    def assert_sees(past):
        found = model.predict_proba(TABLE[610:625], history=store)[:, 1]
        assert found == close_to(in_batch(model, TABLE[610:625], past))

    monkeypatch.setattr(event_table, "_BUSY", 1)
    assert_sees(TABLE[:600])
    with HistoryStore(location, model, id="id") as other:
        other.add(TABLE[600:610], TABLE["label"][600:610])
        assert_sees(TABLE[:610])
        flipped = TABLE[:610].with_columns(label=1 - pl.col("label"))
        other.label(dict(flipped.select("id", "label").rows()))
        assert_sees(flipped)
        other.erase("customer", ROWS[610]["customer"])
        assert_sees(flipped.filter(pl.col("customer") != ROWS[610]["customer"]))


def test_reading_a_store_records_nothing(model, store):
    found = model.predict_proba(TABLE[600:620], history=store)[:, 1]
    assert found == close_to(in_batch(model, TABLE[600:620], TABLE[:600]))
    assert store.label({"p-599": 0, "p-600": 1}) == ["p-600"]


def test_a_retry_gets_its_first_answer_and_counts_once(model, store):
    late, row, later = (ROWS[n] | {"customer": "customer-1"} for n in (600, 601, 602))
    first = model.decide(row, history=store)
    model.decide(late, history=store)
    again = dict(reversed(row.items())) | {"time": TABLE["time"][601]}
    answers = model.decide([again, later, row, later], history=store)
    assert answers[0] == answers[2] == first
    assert answers[1] == answers[3]
    table = pl.concat([TABLE[:600], TABLE[600:603].with_columns(customer=pl.lit("customer-1"))])
    expected = in_batch(model, table[601:], table)
    assert first["probability"] != close_to(expected[0])  # It came before the late row.
    assert answers[1]["probability"] == close_to(expected[1])


def test_equal_events_with_other_ids_both_count(model, store):
    twin, later = ROWS[600] | {"id": "twin"}, ROWS[600] | {"id": "x", "time": ROWS[601]["time"]}
    model.decide(ROWS[600], history=store)
    last = TABLE[600].with_columns(time=TABLE["time"][601])
    expected = in_batch(model, last, pl.concat([TABLE[:601], TABLE[600]]))
    assert probabilities(model, store, [twin, later])[1:] == close_to(expected)


def test_a_loaded_event_can_be_scored(model, store):
    assert probabilities(model, store, ROWS[598:600]) == close_to(
        in_batch(model, TABLE[598:600], TABLE)
    )
    with pytest.raises(ConflictError):
        model.decide(ROWS[599] | {"shop": "elsewhere"}, history=store)


@pytest.mark.parametrize("change", [{"amount": 1.5}, {"customer": "CUSTOMER-x"}, {"note": "new"}])
def test_the_same_id_with_other_values_is_a_conflict(model, store, change):
    model.decide(ROWS[600], history=store)
    for rows in ([ROWS[601], ROWS[600] | change], [ROWS[601], ROWS[601] | change]):
        with pytest.raises(ConflictError) as refusal:
            model.decide(rows, history=store)
        assert (refusal.value.code, refusal.value.row) == ("id_conflict", 1)
    assert store.label({"p-601": 0}) == ["p-601"]


def test_bad_ids_and_labels_are_refused_and_odd_ones_stay_text(model, store):
    for id in (None, " ", [1], True, 1e17, "x" * 201, "a\0b", "\ud800"):
        with pytest.raises(DataError) as refusal:
            model.decide([ROWS[600], ROWS[601] | {"id": id}], history=store)
        assert (refusal.value.code, refusal.value.row) == ("bad_id", 1)
    with pytest.raises(DataError, match="needs the column 'id'"):
        model.decide({name: cell for name, cell in ROWS[600].items() if name != "id"}, store)
    with pytest.raises(DataError, match="'fraud' in row 0"):
        store.label({"p-599": "fraud"})
    ids = ["'; DROP TABLE steelyard_events; -- ?%s", 7, "007", 2**63 + 1, "é"]
    model.decide([row | {"id": id} for row, id in zip(ROWS[600:], ids, strict=False)], store)
    assert store.label(dict.fromkeys([*ids, "7", 2**63], True)) == [2**63]


def test_missing_entities_and_amounts(model, store):
    gaps = [pl.when(pl.int_range(20) % n > 0).then(c) for n, c in ((2, "customer"), (3, "amount"))]
    rows = TABLE[600:620].with_columns(gaps)
    with warnings.catch_warnings(action="ignore"):
        found = [model.decide(row, history=store)["probability"] for row in as_json(rows)]
    assert found == close_to(in_batch(model, rows, TABLE[:600]))


def test_loading_again_changes_nothing_and_keeps_newer_labels(model, store):
    store.label(dict.fromkeys(TABLE["id"][500:550], 1))
    before = model.predict_proba(TABLE[600:620], history=store)
    assert store.add(TABLE[:600].drop("label"), TABLE["label"][:600]) == 0
    assert store.add(ROWS[550:600]) == 0
    assert np.array_equal(model.predict_proba(TABLE[600:620], history=store), before)
    with pytest.raises(ConflictError):
        store.add([ROWS[599] | {"amount": 0.5}])
    with pytest.raises(DataError, match="'id'"):
        store.add(TABLE.drop("id"))


def test_unlabelled_events_stay_so_if_training_had_some(location):
    table = TABLE.with_columns(pl.when(pl.int_range(len(TABLE)) % 3 > 0).then("label"))
    model = fitted(table[:600].drop_nulls(), history=(table[:600], table["label"][:600]))
    with HistoryStore(location, model, id="id") as store:
        store.add(table[:600], table["label"][:600])
        found = probabilities(model, store, ROWS[600:700])
    assert found == close_to(in_batch(model, table[600:700], table[:600]))


def test_a_store_is_judged_whole(model, location):
    def refusal_of(rows):
        with pytest.raises(DataError) as refusal:
            model.decide(rows, history=store)
        return refusal.value.code

    with HistoryStore(location, model, id="id") as store:
        assert refusal_of(ROWS[600]) == "no_history"
        store.add(TABLE[:600])
        assert refusal_of(ROWS[600]) == "unlabelled_history"
        store.add(TABLE[:600], TABLE["label"][:600])
        assert refusal_of(ROWS[899]) == refusal_of([ROWS[600], ROWS[899]]) == "no_history"
        renamed = [row | {"customer": f"other-{n}"} for n, row in enumerate(ROWS[600:640])]
        assert refusal_of(renamed) == "unknown_entities"
        model.decide(ROWS[600] | {"customer": "new", "terminal": 99}, history=store)
        with pytest.warns(SteelyardWarning, match="ends long before"):
            model.decide(ROWS[899], history=store)


def test_a_store_may_start_empty_and_says_if_no_cases_come(model, location):
    with HistoryStore(location, model, id="id", no_history=True) as store:
        with warnings.catch_warnings(action="ignore"):
            expected = model.predict_proba(TABLE[:20], history=[])[:, 1]
        assert probabilities(model, store, ROWS[:20]) == close_to(expected)
        model.decide(ROWS[20:500], history=store)
        with pytest.warns(SteelyardWarning, match="hold 0 cases"):
            model.decide(ROWS[500], history=store)
        store.label(dict.fromkeys(TABLE.filter(label=1)["id"], 1))
        model.decide(ROWS[501], history=store)


def test_events_expire_whatever_one_date_says(model, location):
    table = payments(3000, days=100)
    rows = as_json(table)
    with HistoryStore(location, model, id="id") as store:
        assert store.add(table[:1500], table["label"][:1500]) < 600
        for start in range(1500, 3000, 150):
            store.label(dict(table.select("id", "label").rows()))
            with warnings.catch_warnings(action="ignore"):
                model.decide(rows[start : start + 150], history=store)
                model.decide(rows[0] | {"id": f"wrong-{start}", "time": "2026-06-01 12:00"}, store)
        unknown = store.label(dict(table.select("id", "label").rows()))
        assert unknown == table["id"][: len(unknown)].to_list()
        assert 2300 < len(unknown) < 3000 - 8 * 30
        last = table[-1].with_columns(time=pl.col("time") + dt.timedelta(hours=1), id=pl.lit("z"))
        assert probabilities(model, store, as_json(last)) == close_to(in_batch(model, last, table))
        with pytest.warns(SteelyardWarning, match="so late"):
            model.decide(rows[len(unknown) + 50] | {"id": "late"}, history=store)
        with pytest.raises(DataError, match="have expired"):
            model.decide(rows[0], history=store)


def test_an_erased_entity_is_gone_and_is_not_loaded_again(model, store, location):
    theirs = TABLE[:600].filter(customer="customer-3")["id"].to_list()
    kept = set(theirs) - set(store.label(dict(TABLE.select("id", "label").rows())))
    assert store.erase("customer", "customer-3") == len(kept) > 0
    assert store.erase("customer", "customer-3") == 0
    assert store.add(TABLE[:600], TABLE["label"][:600]) == 0
    assert store.label(dict.fromkeys(theirs, 0)) == theirs
    rest = TABLE[:600].filter(pl.col("customer") != "customer-3")
    assert probabilities(model, store, ROWS[600:625]) == close_to(
        in_batch(model, TABLE[600:625], rest)
    )
    assert store.erase("terminal", "4.0") > 0
    with pytest.raises(DataError, match="no entity 'shop'"):
        store.erase("shop", "travel")
    if (path := Path(location)).suffix == ".db":
        stored = b"".join(file.read_bytes() for file in path.parent.iterdir())
        assert b"p-599" in stored
        assert not any(text.encode() in stored for text in (*kept, "customer-", "bakery"))
        with closing(sqlite3.connect(path)) as connection:
            assert connection.execute("PRAGMA integrity_check").fetchall() == [("ok",)]


def test_two_stores_that_race_take_turns(model, store, location):
    """Each row goes to both at once: first as it is, and then with other values to one."""
    barrier = threading.Barrier(2)

    def send(own, rows):
        outcomes = []
        for row in rows:
            barrier.wait(60)
            try:
                outcomes.append(model.decide(row, history=own)["probability"])
            except ConflictError:
                outcomes.append(None)
        return outcomes

    rows = [row | {"customer": "customer-1"} for row in ROWS[600:620]]
    with HistoryStore(location, model, id="id") as other, ThreadPoolExecutor(2) as pool:
        one, two = pool.map(send, (store, other), (rows, rows))
        table = TABLE[600:620].with_columns(customer=pl.lit("customer-1"))
        assert one == two == close_to(in_batch(model, table, TABLE[:600]))
        rivals = [row | {"customer": "rival", "terminal": 99} for row in ROWS[620:630]]
        one, two = pool.map(send, (store, other), (ROWS[620:630], rivals))
        assert [(a is None) + (b is None) for a, b in zip(one, two, strict=True)] == [1] * 10


@pytest.mark.parametrize(
    ("name", "roles", "is_dated"),
    [
        ("lightgbm", {"terminal": "category"}, True),
        ("scorecard", None, True),
        ("logistic", None, False),
    ],
)
def test_the_quick_path_for_a_few_rows_equals_the_batch(tmp_path, name, roles, is_dated):
    table = TABLE if is_dated else TABLE.with_columns(pl.int_range(len(TABLE)).alias("time") / 4)
    with warnings.catch_warnings(action="ignore"):
        model = fitted(table[:600], model=name, roles=roles, label_delay="1d" if is_dated else 8)
    rows = as_json(table[600:640])
    assert model._scorer()._quick_encoder.read(rows[:2]) is not None
    with HistoryStore(tmp_path / "events.db", model, id="id") as store:
        store.add(table[:600], table["label"][:600])
        found = [
            p for at in range(0, 40, 2) for p in probabilities(model, store, rows[at : at + 2])
        ]
    past = pl.concat([table[:600], table[600:640].with_columns(label=pl.lit(0, pl.Int64))])
    assert found == close_to(in_batch(model, table[600:640], past))


def test_a_far_value_gets_the_note_that_it_would_without_a_store(model, store):
    row = ROWS[600] | {"amount": 1e9}
    with warnings.catch_warnings(action="ignore"):
        expected = model.decide(row, history=(TABLE[:600], TABLE["label"][:600]))
        assert model.decide(row, history=store)["note"] == expected["note"]
