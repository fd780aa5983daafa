"""Each sampler against a slow, literal version of its definition."""

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from scipy.spatial.distance import cdist
from scipy.stats import kstest

from steelyard._core.points import Points
from steelyard._sampling.algorithms.smoter import safe_radii
from steelyard.exceptions import DataError, NotApplicableError, SteelyardWarning
from steelyard.regression import SMOGN, SMOTER, WERCS, Relevance

TAILS = Relevance([(-4, 1), (0, 0), (3, 1)])


def table(n_rows=600):
    rng = np.random.default_rng(0)
    return rng.normal(size=(n_rows, 3)) * [1, 2, 3], rng.normal(size=n_rows)


def bins_of(y):
    return [np.flatnonzero(rows) for rows in (y <= -2, (y > -2) & (y < 1.5), y >= 1.5)]


def distances_within(X, rows):
    """From each of `rows` to the others, in ascending order, and which those are."""
    distances = cdist(X[rows], X[rows])
    order = distances.argsort(axis=1)[:, 1:]
    return np.take_along_axis(distances, order, axis=1), rows[order]


@pytest.mark.parametrize("kind", [SMOTER, SMOGN])
@pytest.mark.parametrize("strategy", ["balance", "extreme"])
def test_bins_get_their_sizes_and_seed_evenly(kind, strategy):
    X, y = table()
    sampler = kind(relevance=TAILS, sampling_strategy=strategy, random_state=0)
    assert len(sampler.fit_resample(X, y)[0]) == 600
    plan, bins = sampler.plan_, bins_of(y)
    shares = np.array([1 / len(rows) if strategy == "extreme" else 1 for rows in bins])
    for rows, size, told in zip(bins, 600 * shares / shares.sum(), sampler.bins_, strict=True):
        own = np.isin(plan.source, rows)
        assert told == (y[rows].min(), y[rows].max(), len(rows), own.sum())
        assert own.sum() == pytest.approx(size, abs=1)
        assert np.isin(plan.partner[own], rows).all()
        copies = plan.source[own & ~plan.synthetic]
        assert len(set(copies)) == len(copies) == min(len(rows), own.sum())
        assert np.ptp(np.bincount(plan.source[own & plan.synthetic], minlength=600)[rows]) <= 1


def test_smoter_blends_the_target_as_it_does_the_numbers():
    X, y = table()
    sampler = SMOTER(relevance=TAILS, random_state=0)
    both, plan = np.column_stack(sampler.fit_resample(X, y)), sampler.plan_
    start, end = (np.column_stack([X, y])[rows] for rows in (plan.source, plan.partner))
    np.testing.assert_allclose(both, start + plan.step[:, None] * (end - start))
    assert kstest(plan.step[plan.synthetic], "uniform").pvalue > 0.01
    for rows in bins_of(y)[::2]:
        nearest = dict(zip(rows, distances_within(X, rows)[1][:, :5], strict=True))
        made = np.flatnonzero(plan.synthetic & np.isin(plan.source, rows))
        assert all(plan.partner[at] in nearest[plan.source[at]] for at in made)


def test_categories_come_from_either_end_and_count_in_the_target():
    X, y = table()
    frame = pd.DataFrame(
        {"x": X[:, 1], "shop": np.random.default_rng(1).choice(list("abcdef"), 600)}
    )
    sampler = SMOTER(relevance=TAILS, random_state=0)
    X_new, y_new = sampler.fit_resample(frame, y)
    made = sampler.plan_.synthetic
    ends = sampler.plan_.source[made], sampler.plan_.partner[made]
    other = [X_new["shop"].to_numpy()[made] != frame["shop"].to_numpy()[rows] for rows in ends]
    apart = [(X_new["x"].to_numpy()[made] - X[rows, 1]) / X[:, 1].std() for rows in ends]
    d1, d2 = np.sqrt(np.square(apart) + 2 * np.array(other))
    np.testing.assert_allclose(y_new[made], (d2 * y[ends[0]] + d1 * y[ends[1]]) / (d1 + d2))
    assert not (other[0] & other[1]).any()
    assert other[0].sum() / (other[0] | other[1]).sum() == pytest.approx(0.5, abs=0.12)


def test_between_twins_the_target_is_the_mean():
    y = np.array([0.0] * 8 + [10, 20])
    y_new = SMOTER(relevance=lambda y: y > 5).fit_resample(np.zeros((10, 1)), y)[1]
    assert y_new.tolist() == [0] * 5 + [10, 20, 15, 15, 15]


@pytest.mark.parametrize("perturbation", [0.02, 100])
def test_smogn_blends_inside_the_safe_radius_and_adds_noise_outside(perturbation):
    X, y = table(1500)
    sampler = SMOGN(relevance=TAILS, perturbation=perturbation, random_state=0)
    new, plan = np.column_stack(sampler.fit_resample(X, y)), sampler.plan_
    old, noise, expected_blends = np.column_stack([X, y]), [], 0
    for rows in bins_of(y)[::2]:
        distances, nearest = distances_within(X, rows)
        radii = np.median(distances, axis=1) / 2
        for at in np.flatnonzero(plan.synthetic & np.isin(plan.source, rows)):
            seed, partner = plan.source[at], plan.partner[at]
            i = np.searchsorted(rows, seed)
            safe = nearest[i, :5][distances[i, :5] < radii[i]]
            expected_blends += len(safe) / 5
            if partner == seed:
                assert len(safe) < 5
                deviations = min(radii[i], perturbation) * old[rows].std(axis=0)
                noise.append((new[at] - old[seed]) / deviations)
            else:
                assert partner in safe
                assert new[at] == pytest.approx(
                    old[seed] + plan.step[at] * (old[partner] - old[seed])
                )
    assert plan.synthetic.sum() - len(noise) == pytest.approx(expected_blends, rel=0.05)
    assert all(kstest(column, "norm").pvalue > 0.001 for column in np.transpose(noise))


@pytest.mark.parametrize(("n_rows", "tolerance"), [(2, 1e-9), (7, 1e-9), (8, 1e-9), (3100, 0.08)])
def test_the_safe_radius_is_half_the_median_distance(n_rows, tolerance):
    X = table(n_rows)[0] + [0, 0, 1e6]
    radii = safe_radii(Points.plain(X), np.random.RandomState(0))[:50]
    expected = np.median(np.sort(cdist(X[:50], X), axis=1)[:, 1:], axis=1) / 2
    assert radii == pytest.approx(expected, rel=tolerance)


def test_noise_draws_categories_from_the_bin_and_keeps_a_table_sparse():
    y = np.repeat([0.0, 9.0], [4000, 8])
    X = sparse.eye_array(4008, format="csr")
    sampler = SMOGN(relevance=lambda y: y > 5, random_state=0)
    assert sampler.fit_resample(X, y)[0].nnz == 4008
    frame = pd.DataFrame({"id": np.arange(4008).astype(str), "shop": ["c"] * 4000 + [*"aaaaaabb"]})
    made = sampler.fit_resample(frame, y)[0][sampler.plan_.synthetic]
    assert made["shop"].value_counts(normalize=True).to_dict() == pytest.approx(
        {"a": 0.75, "b": 0.25}, abs=0.03
    )


def test_wercs_copies_and_removes_as_often_as_the_literal_version():
    relevance, rng = np.array([0, 0, 0.2, 0.4, 0.6, 0.9, 1, 1]), np.random.RandomState(0)
    sampler, ours, theirs = WERCS(relevance=lambda y: y, random_state=rng), 0, 0
    for _ in range(1500):
        sampler.fit_resample(relevance[:, None], relevance)
        ours += np.bincount(sampler.sample_indices_, minlength=8)
        copies = rng.choice(8, 4, p=relevance / relevance.sum())
        removed = rng.choice(8, 4, replace=False, p=(1 - relevance) / (1 - relevance).sum())
        theirs += 1 + np.bincount(copies, minlength=8) - np.bincount(removed, minlength=8)
    assert ours / 1500 == pytest.approx(theirs / 1500, abs=0.1)
    kept = sampler.set_params(over=0, under=0.95).fit_resample(relevance[:, None], relevance)[1]
    assert kept.tolist() == [1, 1]


def test_the_relevance_is_fitted_to_the_rows_given():
    X, y = table()
    y = np.exp(y)  # So that the high tail has outliers.
    given = Relevance(tails="high").fit(100 * y)
    sampler = SMOGN(relevance=given).fit(X, y)
    np.testing.assert_allclose(sampler.relevance_.points_[:, 0], given.points_[:, 0] / 100)


def test_what_cannot_be_done_is_said():
    X, y = table(40)
    with pytest.warns(SteelyardWarning, match="from 9 to 9, SMOGN copies its one row 19 times"):
        y_new = SMOGN(relevance=lambda y: y > 5).fit_resample(X, [*y[1:], 9])[1]
    assert y_new.count(9) == 20
    with pytest.raises(DataError, match="target is constant"):
        WERCS(relevance=TAILS).fit_resample(X, np.ones(40))
    with pytest.raises(DataError, match="relevance is constant: it is 1"):
        WERCS(relevance=TAILS).fit_resample(X, y + 100)
    with pytest.raises(NotApplicableError, match=r"threshold=0\.5 does not part"):
        SMOTER(relevance=TAILS).fit_resample(X, y / 10)
