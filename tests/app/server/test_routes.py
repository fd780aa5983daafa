import json

import httpx
import pytest
from jsonschema import Draft202012Validator

from steelyard import RareEventClassifier
from steelyard._app.server.app import make_app
from steelyard._app.server.scoring import scoring_effort
from steelyard._model.scorer import Scorer
from steelyard.datasets import make_fraud

TABLE = make_fraud(400, rate=0.1).sort("date")
ROWS = json.loads(TABLE.drop("fraud").write_json()) * 3
ROW, PAST = ROWS[-1], ROWS[:3]


def scorer_of(time=None, **options):
    model = RareEventClassifier(model="logistic", treatment="none", n_jobs=1, random_state=0)
    model.set_params(**options).fit(TABLE.drop("fraud"), TABLE["fraud"], time=time)
    return Scorer(model._model)


@pytest.fixture(scope="module")
def plain():
    return scorer_of(drop=["customer"])


@pytest.fixture
def client_of(start):
    def connect(scorer, token=None):
        _, (host, port) = start(make_app(scorer, "0" * 64, token, 2**23))
        return httpx.Client(base_url=f"http://{host}:{port}", trust_env=False, timeout=120)

    return connect


def schema_of(part):
    schema = part["content"]["application/json"]["schema"]
    Draft202012Validator.check_schema(schema)
    return Draft202012Validator(schema)


def assert_the_schema_agrees(client, bodies):
    described = client.get("/openapi.json").json()["paths"]["/score"]["post"]
    request = schema_of(described["requestBody"])
    for body in bodies:
        answer = client.post("/score", json=body)
        assert request.is_valid(body) == answer.is_success, (str(body)[-300:], answer.text)
        schema_of(described["responses"][str(answer.status_code)]).validate(answer.json())


def test_the_schema_agrees_with_what_is_accepted_and_answered(plain, client_of):
    cells = [
        {name: cell}
        for name in ("amount", "abroad", "shop")
        for cell in (None, True, 1, "1", [1], {})
    ]
    cells += [{"date": cell} for cell in (None, True, 20250131)] + [{"other": [1]}]
    keys = [{"reasons": n} for n in (None, 0, 0.0, 1.5, -1, 101, True, "1", [])]
    keys += [{"history": past} for past in (None, [], {"rows": []}, PAST, 1, {}, "")]
    keys += [{"request_id": 1}, {"rows": None}, {"rows": []}, {"rows": [{}]}, {"rows": [1]}]
    keys += [{"rows": ROWS[:1001], "reasons": n} for n in (0, 1)]
    bodies = [{"rows": [ROW | cell]} for cell in cells] + [{"rows": [ROW]} | key for key in keys]
    with client_of(plain) as client:
        assert_the_schema_agrees(client, [*bodies, {}, []])
        health = client.get("/openapi.json").json()["paths"]["/health"]["get"]["responses"]
        schema_of(health["200"]).validate(client.get("/health").json())


@pytest.mark.slow
def test_the_schema_agrees_for_a_model_with_entities(client_of):
    scorer = scorer_of("date", entities=["customer"], label_delay="1d")
    apart = {"rows": PAST, "labels": [0, 1, None]}
    pasts = [PAST, apart, apart | {"labels": None}, apart | {"other": 1}, [{}], [], None]
    pasts += [apart | {"labels": ["maybe"] * 3}, [PAST[0] | {"date": None}]]
    bodies = [{"rows": [ROW], "history": past} for past in pasts]
    bodies += [{"rows": [ROW]}, {"rows": [ROW | {"date": None}], "history": PAST}]
    with client_of(scorer) as client:
        assert_the_schema_agrees(client, bodies)


def test_without_a_token_only_this_machine_may_be_named(plain, client_of):
    local = ["localhost", "LOCALHOST:80", "localhost.", "127.0.0.1:9", "[::1]:8000"]
    foreign = ["other.example", "localhost.example", "127.0.0.1.example", "a@localhost", "[", ""]
    with client_of(plain) as client, client_of(plain, "sesame") as guarded:
        for host in local + foreign:
            for headers in ({"Host": host}, {"Origin": f"http://{host}"}):
                status = client.get("/health", headers=headers).status_code
                assert status == (200 if host in local else 403), headers
        headers = {"Host": "other.example", "Authorization": "Bearer sesame"}
        assert guarded.get("/openapi.json", headers=headers).status_code == 200


def test_a_wrong_route_is_refused_and_not_redirected(plain, client_of):
    with client_of(plain) as client:
        slash, verb = client.post("/score/", json={"rows": []}), client.get("/score")
    assert (slash.status_code, slash.json()["code"]) == (404, "no_such_route")
    assert "POST /score" in slash.json()["detail"]
    assert (verb.status_code, verb.headers["allow"]) == (405, "POST")


def test_an_offer_to_upgrade_is_ignored_in_silence(plain, client_of, capfd):
    offer = {
        "Connection": "Upgrade, HTTP2-Settings",
        "Upgrade": "h2c",
        "HTTP2-Settings": "AAEAAEAA",
    }
    with client_of(plain) as client:
        for rows in ([ROW], ROWS, [ROW]):
            answer = client.post("/score", json={"rows": rows}, headers=offer)
            assert len(answer.json()["results"]) == len(rows)
    assert capfd.readouterr() == ("", "")


def test_reasons_count_as_effort_however_the_key_is_spelled():
    text = json.dumps({"rows": [{}] * 50, "reasons": 1})
    assert scoring_effort(text.replace("reasons", "history").encode()) == len(text)
    for body in (text.encode(), text.replace("rea", "r\\u0065a").encode(), text.encode("utf-16")):
        assert scoring_effort(body) > 100 * len(body)


def test_remedies_are_worded_for_a_client(plain, client_of):
    with client_of(plain) as client:
        detail = client.post("/score", json={"rows": [ROW | {"abroad": 7}]}).json()["detail"]
        assert detail.endswith("start the server with `serve --accept abroad`.")
    with client_of(scorer_of("date", entities=["customer"], label_delay="1d")) as client:
        assert (
            client.post("/score", json={"rows": [ROW]}).json()["detail"].endswith('"history": [].')
        )
