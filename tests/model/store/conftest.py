import pytest

from steelyard.features import HistoryStore
from tests.stores import TABLE, location, usual_model  # noqa: F401


@pytest.fixture
def model():
    return usual_model()


@pytest.fixture
def store(location, model):  # noqa: F811
    """It holds the first 600 payments."""
    with HistoryStore(location, model, id="id") as opened:
        opened.add(TABLE[:600].drop("label"), TABLE["label"][:600])
        yield opened
