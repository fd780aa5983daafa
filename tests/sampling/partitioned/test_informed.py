import dask
import numpy as np
import pytest
from sklearn.dummy import DummyClassifier

from steelyard.pipeline import make_pipeline
from steelyard.under_sampling import InformedUnderSampler
from tests.sampling.partitioned.helpers import as_if_large, cut, mixed, numbers
from tests.sampling.test_informed import FixedPilot


@pytest.fixture(autouse=True)
def one_thread():
    with dask.config.set(scheduler="synchronous"):
        yield


def test_a_small_table_gives_the_rows_and_weights_that_it_does_in_memory():
    X, y = numbers()
    whole, parted = InformedUnderSampler(random_state=0), InformedUnderSampler(random_state=0)
    whole.fit_resample(X, y)
    parted.fit_resample(cut(X, [90, 250]), y)
    order = np.argsort(whole.sample_indices_)
    for name in ("sample_indices_", "chances_", "sample_weight_", "log_odds_offset_"):
        np.testing.assert_array_equal(getattr(parted, name), getattr(whole, name)[order])


def test_a_large_table_gives_every_row_the_chance_that_it_has_in_memory(monkeypatch):
    as_if_large(monkeypatch)
    X, y = numbers(120, (0.85, 0.15))
    X, y = X[np.argsort(-y, kind="stable")], np.sort(y)[::-1]  # The first part has no common row.
    sampler = InformedUnderSampler(sampling_strategy={0: 30}, pilot=FixedPilot(), n_components=1)
    sampler.fit_resample(X, y)
    chances, times = sampler.plan_.inclusion, np.zeros(120)
    for seed in range(60):
        sampler.set_params(random_state=seed).fit_resample(cut(X, [5, 40, 41]), y)
        rows = np.asarray(sampler.sample_indices_)
        assert len(set(rows)) == len(rows) == 30 + y.sum()
        np.testing.assert_allclose(sampler.chances_, chances[rows])
        times[rows] += 1
    uncertain = chances < 1
    errors = (times - 60 * chances)[uncertain] / np.sqrt(60 * chances * (1 - chances))[uncertain]
    assert np.mean(errors**2) < 1.5


def test_a_large_mixed_table_has_exact_sizes_and_a_pipeline_gets_its_weights(monkeypatch):
    as_if_large(monkeypatch)
    X, y = mixed(900)
    pipeline = make_pipeline(InformedUnderSampler(random_state=0), DummyClassifier())
    pipeline.fit(cut(X, [100, 500]), cut(y, [100, 500]))
    kept = y.iloc[np.asarray(pipeline[0].sample_indices_)]
    assert set(kept.value_counts()) == {(y == "rare").sum()}
    assert pipeline[0].log_odds_offset_.shape == (len(kept), 3)
    shares = y.value_counts(normalize=True).sort_index()
    assert pipeline[-1].class_prior_ == pytest.approx(shares, abs=0.04)
