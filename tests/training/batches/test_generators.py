import runpy
import sys
from importlib import import_module
from itertools import islice
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
from scipy import sparse

from steelyard import keras, tensorflow
from steelyard.exceptions import SteelyardWarning
from steelyard.keras import BalancedBatchGenerator, balanced_batch_generator
from steelyard.over_sampling import SMOTE, RandomOverSampler
from steelyard.under_sampling import OneSidedSelection, RandomUnderSampler
from tests.tables import blobs, counts

X, y = blobs((110, 23))
ROW = np.arange(len(y))


def from_function(*args, **kwargs):
    batches, steps = balanced_batch_generator(*args, **kwargs)
    return list(islice(batches, steps))


def from_class(*args, **kwargs):
    return list(BalancedBatchGenerator(*args, **kwargs))


either = pytest.mark.parametrize("epoch_of", [from_function, from_class])


@pytest.mark.parametrize(
    "choose",
    [
        lambda library: None,
        lambda library: import_module(f"{library}.under_sampling").NearMiss(),
        lambda library: import_module(f"{library}.over_sampling").RandomOverSampler(random_state=1),
    ],
)
@pytest.mark.slow
def test_gives_the_batches_of_imbalanced_learn(oracle, choose):
    arguments = {"sample_weight": ROW, "batch_size": 10, "random_state": 0}

    def run(library):
        generate = import_module(f"{library}.tensorflow").balanced_batch_generator
        batches, steps = generate(X, y, sampler=choose(library), **arguments)
        return list(islice(batches, 2 * steps + 3)), steps

    batches, steps = oracle(run, "imblearn")
    np.testing.assert_equal(run("steelyard"), (batches, steps))
    ours = from_class(X, y, sampler=choose("steelyard"), **arguments)
    np.testing.assert_equal(ours, batches[:steps])
    assert tensorflow.balanced_batch_generator is balanced_batch_generator


@either
def test_images_one_hot_labels_and_weights_stay_together(epoch_of):
    images = X.reshape(-1, 2, 2)
    batches = epoch_of(images, np.eye(2)[y], sample_weight=ROW, batch_size=23)
    for pixels, labels, rows in batches:
        np.testing.assert_equal((pixels, labels.argmax(axis=1)), (images[rows], y[rows]))
    assert counts(np.concatenate([y[rows] for *_, rows in batches])) == {0: 23, 1: 23}


@either
@pytest.mark.parametrize("keep_sparse", [False, True])
def test_sparse_batches_are_dense_unless_asked(epoch_of, keep_sparse):
    part, _, rows = epoch_of(sparse.coo_array(X), y, sample_weight=ROW, keep_sparse=keep_sparse)[0]
    assert sparse.issparse(part) == keep_sparse
    np.testing.assert_equal(part.toarray() if keep_sparse else part, X[rows])


def test_frames_are_read_by_position_and_reach_keras_as_arrays():
    data = pd.DataFrame(X, index=ROW[::-1]), pd.Series(y, index=ROW[::-1])
    for epoch_of, kind in ((from_function, pd.DataFrame), (from_class, np.ndarray)):
        part, _, rows = epoch_of(*data, sample_weight=ROW.tolist())[0]
        assert isinstance(part, kind)
        np.testing.assert_equal(np.asarray(part), X[rows])


@either
def test_a_sample_smaller_than_a_batch_is_one_step(epoch_of):
    assert [len(labels) for _, labels in epoch_of(X, y, batch_size=500)] == [46]


@either
def test_the_seed_reaches_a_sampler_without_one(epoch_of):
    sampler = RandomOverSampler()
    np.testing.assert_equal(*(epoch_of(X, y, sampler=sampler, random_state=0) for _ in "ab"))
    assert vars(sampler) == vars(RandomOverSampler())


@pytest.mark.parametrize("redraw", [False, True])
def test_only_redraw_changes_the_sample(redraw):
    arguments = {"sampler": RandomUnderSampler(random_state=0), "batch_size": 46, "redraw": redraw}
    batches, _ = balanced_batch_generator(X, y, sample_weight=ROW, **arguments)
    assert (set(next(batches)[2]) != set(next(batches)[2])) == redraw
    sequence = BalancedBatchGenerator(X, y, **arguments)
    first = set(sequence.indices_)
    sequence.on_epoch_end()
    assert (set(sequence.indices_) != first) == redraw


def test_every_batch_stays_full_when_draws_differ_in_size():
    sequence = BalancedBatchGenerator(
        X, y, sampler=OneSidedSelection(), batch_size=4, redraw=True, random_state=0
    )
    steps, drawn = len(sequence), set()
    for _ in range(5):
        sequence.on_epoch_end()
        drawn.add(len(sequence.sampler_.sample_indices_))
        assert [len(labels) for _, labels in sequence] == [4] * steps
    assert len(drawn) > 1


def test_is_indexed_like_a_sequence():
    sequence = BalancedBatchGenerator(X, y, batch_size=23)
    np.testing.assert_equal(sequence[-1], sequence[1])
    with pytest.raises(IndexError, match="an epoch has 2"):
        sequence[2]


@either
@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"sampler": SMOTE()}, "makes new rows"),
        ({"sampler": "under"}, "'sampler' parameter"),
        ({"sampler": RandomUnderSampler(sampling_strategy={0: 0, 1: 0})}, "kept no rows"),
        ({"batch_size": 0}, "'batch_size' parameter"),
        ({"sample_weight": [1, 2]}, "X and sample_weight .* and 2"),
    ],
)
def test_refuses(epoch_of, arguments, message):
    with pytest.raises(ValueError, match=message):
        epoch_of(X, y, **arguments)


def test_derives_from_the_dataset_class_of_an_installed_keras(monkeypatch):
    class PyDataset:
        def __init__(self, workers=1):
            self.workers = workers

    monkeypatch.setitem(
        sys.modules, "keras", SimpleNamespace(utils=SimpleNamespace(Sequence=PyDataset))
    )
    sequence = runpy.run_path(keras.__file__)["BalancedBatchGenerator"](X, y, workers=3)
    assert isinstance(sequence, PyDataset)
    assert sequence.workers == 3


def test_says_why_an_installed_keras_did_not_load(monkeypatch, tmp_path):
    (tmp_path / "keras.py").write_text("import an_absent_backend")
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.delitem(sys.modules, "keras", raising=False)
    with pytest.warns(SteelyardWarning, match="an_absent_backend.*KERAS_BACKEND"):
        runpy.run_path(keras.__file__)
