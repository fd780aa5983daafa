"""No row that a model or its threshold was fitted on is ever one that it is judged on."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from steelyard._evaluation.validation.design import make_design
from steelyard._evaluation.validation.problem import Problem
from steelyard._evaluation.validation.splits import set_aside
from steelyard.exceptions import DataError


def design_for(y, folds=5, repeats=None, groups=None, time=None, seed=0):
    problem = Problem.read(np.zeros((len(y), 1)), y, groups=groups, time=time, ask=True)
    return make_design(problem, folds, repeats, seed, tune=True)


@given(
    st.integers(0, 999),
    st.integers(2, 6),
    st.booleans(),
    st.booleans(),
    st.sampled_from([0.05, 0.45]),
)
def test_every_split_keeps_its_sides_apart(seed, folds, grouped, timed, share):
    rng = np.random.default_rng(seed)
    y = rng.random(4000) < share
    groups = rng.integers(0, 900, len(y)) if grouped else None
    time = rng.integers(0, 200, len(y)) if timed else None
    design = design_for(y, folds, 1, groups, time, seed)
    unit = np.arange(len(y)) if groups is None else groups
    assert len(design.folds) == folds
    for fit in design.splits:
        assert not set(unit[fit.train]) & set(unit[fit.test])
        assert not timed or time[fit.train].max() < time[fit.test].min()
    for fold in design.folds:
        train = set(design.splits[fold.split].train)
        assert fold.tuning
        for number, rows in fold.tuning:
            assert set(rows) <= train & set(design.splits[number].test)
            assert set(design.splits[number].train) <= train
    if not timed:
        tests = [design.splits[fold.split].test for fold in design.folds]
        assert sorted(np.concatenate(tests)) == list(range(len(y)))
        assert np.ptp([y[rows].sum() for rows in tests]) <= (6 if grouped else 1)


def test_repeats_draw_other_grouped_folds():
    y, groups = np.arange(600) % 10 == 0, np.arange(600) // 7
    design = design_for(y, repeats=2, groups=groups)
    assert len({design.splits[fold.split].test.tobytes() for fold in design.folds}) == 10


@given(st.integers(0, 999), st.floats(0.1, 0.66), st.sampled_from([None, 40, 900]))
def test_at_least_the_share_asked_for_is_set_aside(seed, share, n_groups):
    rng = np.random.default_rng(seed)
    y = rng.random(2000) < 0.1
    unit = np.arange(len(y)) if n_groups is None else rng.integers(0, n_groups, len(y))
    problem = Problem.read(np.zeros((len(y), 1)), y, groups=None if n_groups is None else unit)
    split = set_aside(problem, share, np.random.RandomState(seed))
    assert not set(unit[split.train]) & set(unit[split.test])
    assert len(split.train) + len(split.test) == len(y)
    assert share - 1e-9 <= y[split.test].sum() / y.sum() < share + 0.1


Y = np.arange(100) % 10 == 0


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"y": np.arange(100) < 3}, r"Class True has only 3 rows, but 5 folds.*Use 3 folds"),
        ({"y": Y, "groups": np.arange(100) // 50}, "only 2 groups"),
        ({"y": Y, "time": np.arange(100) // 50}, "too few distinct times"),
        ({"y": Y, "time": np.arange(100), "repeats": 2}, "cannot be repeated"),
        ({"y": Y, "time": [None, *range(99)]}, "time is missing in 1 of 100"),
        ({"y": Y, "time": ["soon"] * 100}, "should hold dates"),
        ({"y": Y, "groups": "customer"}, "not a name"),
        ({"y": ["cat", "dog"] * 50}, "equally common"),
    ],
)
def test_refusals(arguments, message):
    with pytest.raises(DataError, match=message):
        design_for(**arguments)
