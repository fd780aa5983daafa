import sqlite3
from contextlib import closing

import httpx
import pytest
from jsonschema import Draft202012Validator

from steelyard._app.server.app import make_app
from steelyard._model.scorer import Scorer
from steelyard.features import HistoryStore
from tests.stores import TABLE, as_json, usual_model

ROWS = as_json(TABLE)


@pytest.fixture
def client(start, tmp_path):
    model = usual_model()
    with HistoryStore(tmp_path / "events.db", model, id="id") as store:
        store.add(TABLE[:600], TABLE["label"][:600])
        _, (host, port) = start(make_app(Scorer(model._model), "0" * 64, "sesame", 2**23, store))
        token = {"Authorization": "Bearer sesame"}
        with httpx.Client(base_url=f"http://{host}:{port}", trust_env=False, timeout=120) as own:
            own.headers.update(token)
            yield own


def test_the_schema_agrees_with_what_is_accepted_and_answered(client):
    def is_valid(part, value):
        return Draft202012Validator(part["content"]["application/json"]["schema"]).is_valid(value)

    row, label = ROWS[600], {"id": "p-599", "label": 1}
    no_id = {name: cell for name, cell in row.items() if name != "id"}
    bodies = {
        "/score": [{"rows": [one]} for one in (row, no_id, row | {"id": None}, row | {"id": 5})]
        + [{"rows": [row], "history": past} for past in (None, [], ROWS[:2])],
        "/labels": [{"labels": [label | c]} for c in ({}, {"label": None}, {"label": 2}, {"x": 1})]
        + [{"labels": [label | {name: [1]}]} for name in label]
        + [{"labels": []}, {"labels": {"p-1": 1}}, [], {"labels": [label] * 10_001}],
        "/erase": [{"entity": "terminal", "value": value} for value in (3, "x", None, [3])]
        + [{"entity": entity, "value": 3} for entity in ("shop", None)]
        + [{"terminal": 3}],
    }
    paths = client.get("/openapi.json").json()["paths"]
    for path, some in bodies.items():
        for body in some:
            answer, route = client.post(path, json=body), paths[path]["post"]
            assert is_valid(route["requestBody"], body) == answer.is_success, answer.text
            assert answer.status_code < 500
            assert is_valid(route["responses"][str(answer.status_code)], answer.json())
        assert client.post(path, json=some[0], headers={"Authorization": ""}).status_code == 401


def test_retries_labels_and_erasure(client):
    body = {"rows": ROWS[600:620], "reasons": 2}
    first = client.post("/score", json=body).json()
    past = (TABLE[:600], TABLE["label"][:600])
    plain = [{"probability": r["probability"], "decision": r["decision"]} for r in first["results"]]
    assert plain == [pytest.approx(one) for one in usual_model().decide(ROWS[600:620], past)]
    assert any(result["reasons"] for result in first["results"])
    assert client.post("/score", json=body).json() == first
    changed = client.post("/score", json={"rows": [ROWS[600] | {"amount": 1}]})
    assert (changed.status_code, changed.json()["code"]) == (409, "id_conflict")
    labels = {"labels": [{"id": "p-600", "label": 1}, {"id": 12, "label": "0"}]}
    assert client.post("/labels", json=labels).json() == {"labelled": 1, "unknown": [12]}
    erasure = {"entity": "customer", "value": ROWS[600]["customer"]}
    assert client.post("/erase", json=erasure).json()["erased"] > 1
    assert client.post("/labels", json=labels).json()["unknown"] == ["p-600", 12]


def test_a_store_that_fails_gives_503_until_it_is_back(client, tmp_path, caplog):
    body = {"rows": [ROWS[600]]}
    with closing(sqlite3.connect(tmp_path / "events.db", isolation_level=None)) as other:
        other.execute("ALTER TABLE steelyard_events RENAME TO away")
        for _ in range(2):
            answer = client.post("/score", json=body)
            assert (answer.status_code, answer.json()["code"]) == (503, "store_unavailable")
        other.execute("ALTER TABLE away RENAME TO steelyard_events")
    assert client.post("/score", json=body).status_code == 200
    assert caplog.text.count("The history store cannot be used") == 1
