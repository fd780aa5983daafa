import httpx
import pytest

from steelyard import RareEventClassifier
from steelyard._app.server.app import make_app
from steelyard._model.scorer import Scorer
from tests.classifier.test_own_scores import table


def test_a_request_needs_only_the_score(start):
    X, y, _ = table(1000, 0)
    model = RareEventClassifier(score_column="risk", random_state=0).fit(X, y)
    _, (host, port) = start(make_app(Scorer(model._model), "0" * 64, None, 2**20))
    rows = [{"risk": X["risk"][0]}]
    with httpx.Client(base_url=f"http://{host}:{port}", trust_env=False, timeout=120) as client:
        (result,) = client.post("/score", json={"rows": rows}).json()["results"]
        assert result["probability"] == pytest.approx(model.predict_proba(X)[0, 1])
        assert '"shop"' not in client.get("/openapi.json").text
        for body, code in (
            ({"rows": rows, "reasons": 1}, "own_scores"),
            ({"rows": [{"risk": None}]}, "missing_score"),
        ):
            refused = client.post("/score", json=body)
            assert refused.is_client_error
            assert code in refused.text
