import numpy as np
import pytest

from steelyard.over_sampling import RandomOverSampler
from steelyard.torch import BalancedBatchSampler
from steelyard.under_sampling import NearMiss, RandomUnderSampler
from tests.tables import blobs

X, y = blobs((200, 60, 25))


def rows_of(batches):
    return [row for batch in batches for row in batch]


@pytest.mark.parametrize(("sampler", "n_rows"), [(None, 75), (RandomOverSampler(), 600)])
@pytest.mark.parametrize("batch_size", [3, 8, 32])
def test_every_batch_is_balanced_to_within_a_row(sampler, n_rows, batch_size):
    batches = list(BalancedBatchSampler(y, sampler=sampler, batch_size=batch_size, random_state=0))
    assert len(rows_of(batches)) == n_rows
    assert all(np.ptp(np.bincount(y[batch], minlength=3)) <= 1 for batch in batches)
    assert {type(row) for row in rows_of(batches)} == {int}


@pytest.mark.parametrize("sampler", [None, RandomUnderSampler(random_state=0)])
def test_each_pass_draws_other_common_rows(sampler):
    batches = BalancedBatchSampler(y, sampler=sampler, random_state=0)
    first, second = set(rows_of(batches)), set(rows_of(batches))
    assert first != second
    assert set(np.flatnonzero(y == 2)) <= first & second


def test_the_seed_and_the_epoch_decide_a_pass():
    running, resumed, other = (BalancedBatchSampler(y, random_state=seed) for seed in (0, 0, 1))
    passes = [list(running) for _ in range(3)]
    resumed.set_epoch(1)
    assert [list(resumed), list(resumed)] == passes[1:]
    assert list(other) != passes[0]


def test_an_unused_iterator_costs_no_epoch():
    batches = BalancedBatchSampler(y)
    iter(batches)
    assert batches.epoch == 0


@pytest.mark.parametrize(("drop_last", "sizes"), [(False, [32, 32, 11]), (True, [32, 32])])
def test_the_length_counts_the_batches(drop_last, sizes):
    batches = BalancedBatchSampler(y, drop_last=drop_last)
    assert len(batches) == len(sizes)
    assert [len(batch) for batch in batches] == sizes


def test_a_sampler_that_measures_distance_gets_the_features():
    batches = BalancedBatchSampler(y, X=X, sampler=NearMiss())
    direct = NearMiss()
    direct.fit_resample(X, y)
    assert sorted(rows_of(batches)) == sorted(direct.sample_indices_)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"sampler": NearMiss()}, "pass them as X"),
        ({"X": X[:5]}, "X and y .* 5 and"),
        ({"batch_size": 100, "drop_last": True}, "Lower batch_size"),
        ({"y": [1, 1]}, "1 class"),
    ],
)
def test_refuses(arguments, message):
    with pytest.raises(ValueError, match=message):
        BalancedBatchSampler(**{"y": y, **arguments})


def test_refuses_a_negative_epoch():
    with pytest.raises(ValueError, match="'epoch' parameter"):
        BalancedBatchSampler(y).set_epoch(-1)
