"""Each sampler against a slow, literal version of its definition."""

from collections import Counter

import numpy as np
import pandas as pd
import pytest
from scipy.stats import chisquare, kstest

from steelyard.exceptions import NotApplicableError, SteelyardWarning
from steelyard.multilabel import MLROS, MLRUS, MLSMOTE, MLSOL, MLeNN
from tests.multilabel.helpers import labelled, neighbours_of, ratios


def literal_ml_ros(Y, budget, rng):
    limit, rows = ratios(Y).mean(), list(range(len(Y)))
    active = [j for j in range(Y.shape[1]) if ratios(Y)[j] > limit]
    while active and len(rows) < len(Y) + budget:
        j = active.pop(0)
        if ratios(Y[rows])[j] > limit:
            rows.append(rng.choice(np.flatnonzero(Y[:, j])))
            active.append(j)
    return rows


def literal_ml_rus(Y, budget, rng):
    limit, rows = ratios(Y).mean(), list(range(len(Y)))
    protected = Y[:, ratios(Y) > limit].any(axis=1)
    active = [j for j in range(Y.shape[1]) if ratios(Y)[j] < limit]
    while active and len(rows) > len(Y) - budget:
        j = active.pop(0)
        eligible = [row for row in rows if Y[row, j] and not protected[row]]
        if eligible and ratios(Y[rows])[j] < limit:
            rows.remove(rng.choice(eligible))
            active.append(j)
    return rows


@pytest.mark.parametrize("share", [0.05, 0.25, 0.9])
@pytest.mark.parametrize(("kind", "literal"), [(MLROS, literal_ml_ros), (MLRUS, literal_ml_rus)])
def test_random_sampling_gives_the_label_counts_of_the_literal_version(kind, literal, share):
    X, Y = labelled(80)
    rng, ours, theirs = np.random.default_rng(0), [], []
    for seed in range(30):
        Y_new = kind(share=share, random_state=seed).fit_resample(X, Y)[1]
        Y_literal = Y[literal(Y, round(share * 80), rng)]
        ours.append([len(Y_new), *Y_new.sum(axis=0)])
        theirs.append([len(Y_literal), *Y_literal.sum(axis=0)])
    error = np.sqrt((np.var(ours, axis=0) + np.var(theirs, axis=0)) / 30)
    assert (np.abs(np.mean(ours, axis=0) - np.mean(theirs, axis=0)) <= 4 * error).all()
    assert np.mean(ours, axis=0)[0] != 80


@pytest.mark.parametrize(("k", "threshold"), [(3, 0.5), (3, 0.75), (4, 0.3)])
def test_mlenn_removes_the_rows_of_the_literal_version(k, threshold):
    X, Y = labelled()
    sets = [set(np.flatnonzero(row)) for row in Y]

    def differs(a, b):
        return len(sets[a] ^ sets[b]) / max(len(sets[a] | sets[b]), 1) > threshold

    removed = [
        row
        for row in np.flatnonzero(~Y[:, ratios(Y) > ratios(Y).mean()].any(axis=1))
        if sum(differs(row, other) for other in neighbours_of(X, row, range(len(X)), k)) >= k / 2
    ]
    sampler = MLeNN(n_neighbors=k, threshold=threshold)
    sampler.fit_resample(X, Y)
    assert sampler.plan_.dropped.tolist() == removed != []


@pytest.mark.parametrize("rule", ["ranking", "union", "intersection"])
def test_mlsmote_makes_the_rows_of_the_literal_version(rule):
    X, Y = labelled(120)
    sampler = MLSMOTE(labels=rule, n_rounds=3, random_state=0)
    X_new, Y_new = sampler.fit_resample(X, Y)
    plan, at = sampler.plan_, len(X)
    for j in np.flatnonzero(ratios(Y) > ratios(Y).mean()):
        bag = np.flatnonzero(Y[:, j])
        for seed in [*bag] * 3:
            near = neighbours_of(X, seed, bag, 5)
            held = Y[[seed, *near]].mean(axis=0)
            labels = {"ranking": held > 0.5, "union": held > 0, "intersection": held == 1}[rule]
            assert (plan.source[at], Y_new[at, j]) == (seed, 1)
            assert plan.partner[at] in near
            assert Y_new[at].tolist() == labels.tolist()
            at += 1
    assert at == len(X_new)
    made = plan.synthetic
    fractions = (X_new - X[plan.source])[made] / (X[plan.partner] - X[plan.source])[made]
    assert kstest(fractions.ravel(), "uniform").pvalue > 0.01
    assert abs(np.corrcoef(fractions.T)[0, 1]) < 0.4


def test_mlsmote_takes_the_commonest_category_of_the_neighbours():
    X, Y = labelled()
    shop = np.random.default_rng(0).choice(["a", "b"], len(X))
    Y = np.column_stack([np.ones(len(X), int), np.arange(len(X)) < 6])
    sampler = MLSMOTE(random_state=0)
    X_new, _ = sampler.fit_resample(pd.DataFrame({"x": X[:, 0], "shop": shop}), Y)
    expected = [Counter(np.delete(shop[:6], seed)).most_common(1)[0][0] for seed in range(6)]
    assert X_new["shop"].tolist()[len(X) :] == expected


def test_a_missing_partner_leaves_the_value_of_the_source():
    X = np.column_stack([np.arange(9.0), [0, 0, 0, 0, 0, 0, 0, 100, np.nan]])
    Y = np.array([[1, 0]] * 7 + [[0, 1]] * 2)
    for table in (X, pd.DataFrame(X).astype({0: int})):
        made = np.asarray(MLSMOTE(random_state=0).fit_resample(table, Y)[0])[9:, 1]
        np.testing.assert_array_equal(made, [100, np.nan])


def literal_mlsol(X, Y, k=5):
    near = [neighbours_of(X, row, range(len(X)), k) for row in range(len(X))]
    C = np.array([(Y[near[row]] != Y[row]).mean(axis=0) for row in range(len(X))])
    is_rare = np.equal(Y, Y.mean(axis=0) <= 0.5)
    counted = C * (is_rare & (C < 1))
    weights = sum(column / column.sum() for column in counted.T if column.any())
    names = np.select([C < 0.3, C < 0.7, C < 1], ["safe", "borderline", "rare"], "outlier")
    types, changed = np.where(is_rare, names, "majority"), True
    while changed:
        changed = False
        for row, j in np.argwhere(types == "rare"):
            if {"safe", "borderline"} & set(types[near[row], j]):
                types[row, j], changed = "borderline", True
    return near, weights / weights.sum(), types


def test_mlsol_makes_the_rows_of_the_literal_version():
    X, Y = labelled()
    near, chances, types = literal_mlsol(X, Y)
    assert {"safe", "borderline", "rare", "outlier"} <= set(types.ravel())
    sampler = MLSOL(share=20, random_state=0)
    X_new, Y_new = (part[len(X) :] for part in sampler.fit_resample(X, Y))
    seeds, partners = sampler.plan_.source[len(X) :], sampler.plan_.partner[len(X) :]
    drawn, possible = np.bincount(seeds, minlength=len(X)), chances > 0
    assert drawn[possible].sum() == 20 * len(X)
    assert chisquare(drawn[possible], chances[possible] * len(seeds)).pvalue > 0.001
    theta = {"safe": 0.5, "borderline": 0.75, "rare": 2, "outlier": -1}
    for x, labels, seed, partner in zip(X_new, Y_new, seeds, partners, strict=True):
        assert partner in near[seed]
        expected = Y[seed].copy()
        for j in np.flatnonzero(Y[seed] != Y[partner]):
            a, b = (partner, seed) if types[seed, j] == "majority" else (seed, partner)
            to_a, to_b = np.linalg.norm(X[[a, b]] - x, axis=1)
            expected[j] = Y[a if to_a / (to_a + to_b) <= theta[types[a, j]] else b, j]
        assert labels.tolist() == expected.tolist()


def test_what_cannot_be_done_is_said():
    X = np.arange(12.0)[:, None]
    with pytest.warns(SteelyardWarning, match="only one row: column 1"):
        assert len(MLSMOTE().fit_resample(X, [[1, 0]] * 11 + [[1, 1]])[0]) == 12
    with pytest.warns(SteelyardWarning, match="equally common"):
        MLROS().fit_resample(X, [[1, 0], [0, 1]] * 6)
    with pytest.raises(NotApplicableError, match="no row to seed from"):
        MLSOL().fit_resample(X, [[1, 1]] * 12)
    with pytest.raises(NotApplicableError, match="remove every row"):
        MLeNN().fit_resample(X, np.eye(12))
    with pytest.warns(SteelyardWarning, match="removes every row of these labels: column 0, col"):
        MLeNN().fit_resample(X, np.eye(5)[[0, 1, 2] * 3 + [3, 4, 4]])
