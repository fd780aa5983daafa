from contextlib import closing

import pytest


@pytest.fixture(params=["sqlite", "duckdb", "postgresql"])
def database(request):
    from tests.model.export.helpers import Database  # It skips without onnxruntime.

    url = request.getfixturevalue("postgresql_url") if request.param == "postgresql" else None
    with closing(Database(request.param, url)) as made:
        yield made
