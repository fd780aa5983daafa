import numpy as np
import pytest
from scipy.optimize import approx_fprime
from scipy.special import logsumexp
from sklearn.metrics import average_precision_score, roc_auc_score

from steelyard._training.learners.network import Networks, fit_networks, gradients
from steelyard._training.learners.training_rows import TrainingRows
from steelyard._training.learners.trees import rotate
from tests.classifier.tables import normal_rows, quick


def rows_of(X, y, weights=None):
    return TrainingRows(X.astype(np.float32), y.astype(np.intp), weights, y.max() + 1)


@pytest.mark.parametrize("n_outputs", [1, 3])
def test_a_networks_gradient_is_the_slope_of_its_loss(n_outputs):
    rng = np.random.default_rng(0)
    shapes = [(2, 3, 4), (2, 1, 4), (2, 4, n_outputs), (2, 1, n_outputs)]
    nets = Networks(*(rng.normal(size=shape) for shape in shapes))
    X, weights, decay = rng.normal(size=(9, 3)), rng.random((9, 1)), rng.random((2, 1, 1))
    truth = np.eye(max(2, n_outputs))[np.arange(9) % max(2, n_outputs), -n_outputs:]

    def loss(nets):
        z = (
            np.maximum(X @ nets.hidden_weights + nets.biases, 0) @ nets.output_weights
            + nets.intercepts
        )
        norm = np.logaddexp(0, z) if n_outputs == 1 else logsumexp(z, axis=2, keepdims=True)
        penalised = (nets.hidden_weights**2, nets.biases**2 / 10, nets.output_weights**2)
        fit = (weights * (norm - (z * truth).sum(axis=2, keepdims=True))).sum()
        return fit + sum((decay * squares).sum() for squares in penalised) / 2

    for name, found in gradients(nets, X, truth, weights, decay)._asdict().items():

        def varied(flat, name=name, shape=found.shape):
            return loss(nets._replace(**{name: flat.reshape(shape)}))

        slopes = approx_fprime(getattr(nets, name).ravel(), varied)
        assert found.ravel() == pytest.approx(slopes, abs=1e-4)


def test_a_network_follows_the_weights_of_rows():
    rng = np.random.default_rng(0)
    X, y = rng.choice([-1.0, 1.0], (2000, 1)), rng.random(2000) < 0.2
    rows = rows_of(X, y, np.where(y & (X[:, 0] > 0), 4.0, 1.0))
    network = fit_networks(rows, (0.1,), np.random.RandomState(0))
    odds = np.exp(network.outputs(np.float32([[-1], [1]]), 1)[:, 1])
    assert odds == pytest.approx([0.25, 1], rel=0.25)


def test_a_network_finds_an_interaction_that_no_column_shows():
    X = np.random.default_rng(0).normal(size=(3000, 4))
    y = X[:, 0] * X[:, 1] > 1
    model = quick(model="neural-net").fit(X[:1000], y[:1000])
    assert average_precision_score(y[1000:], model.predict_proba(X[1000:])[:, 1]) > 0.95


def test_rotations_find_a_boundary_between_close_columns():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(3500, 1)) + 0.03 * rng.normal(size=(3500, 2))
    y = X[:, 0] - X[:, 1] > 0.06
    straight, turned = (
        average_precision_score(y[500:], fitted.predict_proba(X[500:])[:, 1])
        for name in ("extra-trees", "rotation-trees")
        for fitted in [quick(model=name).fit(X[:500], y[:500])]
    )
    assert turned > straight + 0.05


def test_each_rotation_keeps_distances():
    rows = rows_of(*normal_rows(200))
    basis, turned, _ = rotate(rows, np.random.RandomState(0))
    lengths = np.linalg.norm(turned.X.reshape(200, -1, 3), axis=2)
    assert lengths.shape[1] > 1
    assert np.allclose(lengths, np.linalg.norm(basis.plain(rows.X), axis=1)[:, None], atol=1e-4)
    one_by_one = [basis.coordinates(row[None])[0] for row in rows.X]
    assert np.array_equal(one_by_one, turned.X)


@pytest.mark.parametrize("name", ["neural-net", "rotation-trees"])
@pytest.mark.slow
def test_the_informative_columns_of_a_wide_table_are_kept(name):
    X, y = normal_rows(700, rate=0.2)
    X = np.column_stack([np.random.default_rng(1).random((700, 400)) < 0.02, X])
    model = quick(model=name).fit(X[:200], y[:200])
    assert roc_auc_score(y[200:], model.predict_proba(X[200:])[:, 1]) > 0.8
