import numpy as np
import polars as pl
import pytest
from scipy import sparse
from sklearn.datasets import make_blobs

from steelyard.datasets import make_fraud
from steelyard.exceptions import DataError, InvalidParameterError
from steelyard.metrics import sample_fidelity
from steelyard.over_sampling import SMOTE
from steelyard.plot import CellsDisplay, CriteriaDisplay, FidelityDisplay, MixtureDisplay
from steelyard.under_sampling import GaussianUnderSampler

X, BLOB = make_blobs([600, 300, 60], centers=[[0, 0], [9, 9], [4, 4]], random_state=0)
X, y = X * [1, 1e6] + [0, 1e9], (BLOB == 2).astype(int)


def gus(n_components=2, **options):
    return GaussianUnderSampler(n_components=n_components, random_state=0, **options)


def test_criteria_and_cells_are_the_samplers():
    sampler = gus("bic", max_components=4, n_intervals=5)
    criteria = CriteriaDisplay.from_sampler(sampler, X, y)
    cells = CellsDisplay.from_sampler(sampler, X, y)
    assert not hasattr(sampler, "cells_")
    sampler.fit_resample(X, y)
    assert criteria.lines_["AIC"].get_ydata().tolist() == list(sampler.aic_[0].values())
    assert criteria.lines_["BIC"].get_label() == "BIC (least at 2)"
    kept = np.isin(np.flatnonzero(y == 0), sampler.sample_indices_)
    for cell, text in cells.text_.items():
        inside = (sampler.cells_[0] == cell).all(axis=1)
        assert text.get_text() == f"{(inside & kept).sum()}\n{inside.sum()}"
    assert len(cells.text_) == 10
    assert np.abs(cells.drawn - cells.held * 60 / 900).max() < 1
    assert CellsDisplay.from_sampler(gus(n_intervals=40), X, y).text_ == {}


@pytest.mark.parametrize("covariance_type", ["full", "tied", "diag", "spherical"])
def test_the_density_is_the_mixtures_in_the_tables_units(covariance_type):
    sampler = gus(covariance_type=covariance_type)
    display = MixtureDisplay.from_sampler(sampler, X, y)
    sampler.fit_resample(X, y)
    projection = sampler.projections_[0]
    standard = np.exp(sampler.mixtures_[0].score_samples(projection.transform(X)))
    expected = standard * abs(np.linalg.det(projection.axes))
    assert display._marginal.density(X) == pytest.approx(expected, rel=1e-3, abs=0)


def test_contours_enclose_their_share_of_the_rows():
    display = MixtureDisplay.from_sampler(gus(), X, y, rows="kept")
    heights = display._marginal.density(X[y == 0])
    inside = [np.mean(heights > level) for level in display.density_.levels]
    assert inside == pytest.approx([0.99, 0.9, 0.75, 0.5, 0.25], abs=0.04)
    assert sorted(len(rows.get_offsets()) for rows in display.rows_.values()) == [20, 40]
    assert display.plot(rows=None).rows_ == {}
    assert display.plot(density=False).density_ is None


def test_a_table_without_labels():
    display = MixtureDisplay.from_table(X[y == 0], n_components="bic", random_state=0)
    assert np.array_equal(display.points, X[y == 0])
    assert sorted(np.bincount(display.components)) == [300, 600]
    assert display.kept.all()


def tables():
    rng, fraud = np.random.default_rng(0), make_fraud(len(y), rate=0.1).drop("fraud")
    return {
        "raw": (fraud, None, 2),
        "raw-pandas": (fraud.to_pandas(), "amount", 1),
        "one-column": (X[:, :1], None, 1),
        "collinear": (X[:, :1] * [1, 2], None, 1),
        "one-constant": (X * [1, 0], None, 1),
        "gaps": (np.where(rng.random(X.shape) < 0.1, np.nan, X), None, 2),
        "text": (pl.DataFrame({"$a$": rng.choice([*"xyz"], len(y))}), None, 2),
        "sparse": (sparse.random(len(y), 600, 0.02, "csr", random_state=0), [3, 7], 2),
    }


@pytest.mark.parametrize("name", list(tables()))
def test_any_table_has_a_mixture_with_the_moments_of_its_rows(name):
    table, columns, n_axes = tables()[name]
    display = MixtureDisplay.from_sampler(gus(), table, y, columns=columns)
    display.figure_.canvas.draw()
    assert display.points.shape == (900, n_axes)
    mean, spread = display.weights @ display.means, display.points.std(axis=0)
    within = np.einsum("kii->ki", display.covariances)
    variance = display.weights @ (within + (display.means - mean) ** 2)
    assert (mean - display.points.mean(axis=0)) / spread == pytest.approx(0, abs=0.01)
    assert variance / spread**2 == pytest.approx(1, abs=0.02)


def test_fidelity_of_any_sampler_and_class():
    X_new, y_new = gus().fit_resample(X, BLOB)
    display = FidelityDisplay.from_sampler(gus(), X, BLOB, of_class=1)
    assert display.fidelity == sample_fidelity(X[BLOB == 1], X_new[y_new == 1])
    for measure, error in display.fidelity.errors.items():
        assert display.points_[measure].get_xdata() == pytest.approx([error.ratio])
    worst = max(display.fidelity.columns.items(), key=lambda pair: pair[1]["ks"].value)[0]
    assert list(display.plot(by_column="ks", max_columns=1).points_) == [worst]
    grown = FidelityDisplay.from_sampler(SMOTE(random_state=0), X, y)
    assert (grown.fidelity.n_rows, grown.fidelity.n_sampled) == (60, 900)
    assert "over-sampling" in grown.ax_.get_xlabel()


def test_bad_input_names_the_fix():
    with pytest.raises(InvalidParameterError, match="must be a GaussianUnderSampler"):
        CellsDisplay.from_sampler(SMOTE(), X, y)
    with pytest.raises(DataError, match=r"did not shrink.*one of \[0, 1\]"):
        CriteriaDisplay.from_sampler(gus(), X, BLOB, of_class=2)
    with pytest.raises(DataError, match="no class 7"):
        FidelityDisplay.from_sampler(gus(), X, y, of_class=7)
    with pytest.raises(DataError, match="No class shrank"):
        MixtureDisplay.from_sampler(gus(), X, np.arange(len(y)) % 2)
    with pytest.raises(DataError, match="all alike"):
        MixtureDisplay.from_table(np.ones((20, 3)))
    with pytest.raises(DataError, match="column 1 never varies"):
        MixtureDisplay.from_sampler(gus(), X * [1, 0], y, columns=1)
    with pytest.raises(DataError, match="text has no mean"):
        FidelityDisplay.from_sampler(gus(), tables()["text"][0], y, by_column="mean")
