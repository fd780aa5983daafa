import pytest

from steelyard.datasets import make_fraud
from tests.report.helpers import quick_study


@pytest.fixture(scope="session")
def payments():
    return make_fraud(1500, rate=0.06)


@pytest.fixture(scope="session")
def study(payments):
    X, y = payments.drop("fraud", "customer"), payments["fraud"]
    return quick_study(X, y, ["threshold", "weights", "rus"], tune=True)
