import datetime
import json
import pickle
import subprocess
import sys
import zipfile

import numpy as np
import pytest

from steelyard import RareEventClassifier, load
from steelyard._model.file import archive as _file
from steelyard.decision import Budget, Costs, MinPrecision, MinRecall
from steelyard.exceptions import ModelFileError
from tests.classifier.tables import normal_rows, quick
from tests.model.damage import (
    EXPECTED_2,
    FUZZED,
    ROWS,
    ROWS_2,
    STORED,
    VERSION_1,
    VERSION_2,
    damaged,
    outcome,
    packed,
    parts_of,
    places,
    view,
)


@pytest.mark.parametrize("path", STORED, ids=lambda path: path.stem)
def test_a_version_1_file_still_gives_its_scores(path):
    model, expected = load(path), json.loads(path.with_suffix(".json").read_text())
    assert model.predict_proba(ROWS)[:, 1] == pytest.approx(expected["probability"], rel=1e-5)
    assert model.predict(ROWS).tolist() == expected["decision"]


@pytest.mark.slow
def test_scoring_loads_neither_lightgbm_nor_a_pickle():
    code = (
        "import sys, steelyard; from tests.model.damage import ROWS, VERSION_1\n"
        "seen = []; steelyard.load\n"
        "sys.addaudithook(lambda event, _: seen.append(event))\n"
        "model = steelyard.load(VERSION_1); assert 'pickle.find_class' not in seen\n"
        "model.predict(ROWS); assert 'lightgbm' not in sys.modules"
    )
    root = VERSION_1.parents[2]
    done = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, cwd=root)
    assert done.returncode == 0, done.stderr


@pytest.mark.parametrize(
    ("goal", "n_classes"),
    [
        *((goal, 2) for goal in ("f1", MinRecall(0.8), Budget(0.1), Budget(0.1, exact=True))),
        *((goal, 3) for goal in ("mcc", "prior", Costs(matrix=1 - np.eye(3)))),
    ],
)
def test_a_saved_model_is_the_same_model(goal, n_classes, tmp_path):
    X, y = normal_rows(900, n_classes=n_classes)
    model = quick(goal).fit(X, y)
    model.save(tmp_path / "a")
    loaded = load(tmp_path / "a")
    assert np.array_equal(loaded.predict_proba(X), model.predict_proba(X))
    assert np.array_equal(loaded.predict(X), model.predict(X))
    assert (loaded.summary_, loaded.goal, loaded.held_out_rows_) == (model.summary_, goal, None)
    loaded.save(tmp_path / "b")
    assert (tmp_path / "a").read_bytes() == (tmp_path / "b").read_bytes()


def test_the_goal_can_change_after_loading(tmp_path):
    model = quick(holdout=0.5).fit(*normal_rows(8000))
    model.save(tmp_path / "m")
    for goal in ("mcc", MinRecall(0.9), MinPrecision(0.5), Budget(0.03), Costs(review=1, miss=9)):
        fresh, loaded = model.with_goal(goal), load(tmp_path / "m").with_goal(goal)
        assert loaded.threshold_ == pytest.approx(fresh.threshold_, rel=0.01)
        for name, figure in fresh.summary_.goal.measures.items():
            assert loaded.summary_.goal.measures[name].value == pytest.approx(
                figure.value, abs=0.01
            )


def test_only_trees_with_random_cuts_have_leaves_of_under_three_rows():
    X, y = normal_rows(300)
    for name in ("forest", "deep-lightgbm"):
        model = quick(model=name).fit(X, y)._model
        trees, encoded = (
            model.blend.members[0].part,
            model.encoder.encode(model.schema.read(X).table),
        )
        at = np.tile(trees.roots, (len(X), 1))
        while (inner := trees.feature[at] >= 0).any():
            cells = np.take_along_axis(encoded, trees.feature[at], axis=1)
            at = trees.left[at] + (inner & (cells > trees.threshold[at]))
        assert np.bincount(at.ravel(), minlength=len(trees.left))[trees.feature < 0].min() >= 3


@pytest.mark.parametrize("name", ["forest", "extra-trees", "rotation-trees", "neural-net"])
def test_ids_and_values_are_not_in_the_file(name, tmp_path):
    import polars as pl

    X, y = normal_rows(400)
    frame = pl.DataFrame(X).with_columns(name=pl.Series([f"person-{i}" for i in range(400)]))
    with pytest.warns(UserWarning, match="looks like an id"):
        quick(model=name).fit(frame, y).save(tmp_path / "m")
    document, arrays = parts_of(tmp_path / "m")
    text = json.dumps(document)
    assert "person-" not in text
    assert not any(value.tobytes() in arrays or repr(float(value)) in text for value in X.ravel())


def loop_in_a_tree(document, arrays):
    view(next(node[key] for node, key in places(document) if key == "left"), arrays)[0] = 0


def feature_out_of_range(document, arrays):
    trees = next(node for node, key in places(document) if key == "roots")
    view(trees["feature"], arrays)[0] = 10_000


def huge_shape(document, arrays):
    document["model"]["prior"]["shape"] = [2**30, 2**30]


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (loop_in_a_tree, "bad index"),
        (feature_out_of_range, "reads no feature"),
        (huge_shape, "outside its place"),
        (lambda document, _: document.update(version=4), "version 4, which is newer.*Upgrade"),
        (lambda document, _: document["model"]["goal"].update(type="os.system"), "wrong type"),
        (lambda document, _: document["model"]["prior"].update(dtype="O"), "wrong type"),
    ],
)
def test_refuses_what_does_not_fit_together(change, message, tmp_path):
    document, arrays = parts_of(VERSION_1)
    change(document, arrays)
    (tmp_path / "m").write_bytes(packed(document, arrays))
    with pytest.raises(ModelFileError, match=message):
        load(tmp_path / "m")


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (lambda: b"", "not a steelyard model"),
        (lambda: pickle.dumps([1]), "a pickle, which is never loaded"),
        (lambda: VERSION_1.read_bytes()[:-100], "cut short"),
        (lambda: packed(*parts_of(VERSION_1), **{"sha256.txt": "0"}), "altered"),
        (lambda: packed(*parts_of(VERSION_1), extra="x"), "must hold exactly"),
        (lambda: packed({}, b"", **{"model.json": "[" * 100_000}), "not JSON"),
        (lambda: packed({}, b"", **{str(i): "" for i in range(500)}), "too many parts"),
    ],
)
def test_refuses_other_files(content, message, tmp_path):
    (tmp_path / "m").write_bytes(content())
    with pytest.raises(ModelFileError, match=message):
        load(tmp_path / "m")


def test_refuses_a_part_over_its_limit_without_unpacking_it(monkeypatch):
    monkeypatch.setitem(_file.LIMITS, "arrays.bin", 100)
    monkeypatch.delattr(zipfile.ZipFile, "open")
    with pytest.raises(ModelFileError, match=r"arrays\.bin is too large"):
        load(VERSION_1)


def test_what_cannot_be_saved_leaves_no_file(tmp_path):
    X, y = normal_rows(200)
    dated = quick().fit(X, np.array([datetime.date(2020, 1, 1 + v) for v in y]))
    priced = quick(Costs(false_alarm=1, miss=np.ones(200))).fit(X, y)
    for model in (dated, priced):
        with pytest.raises(ModelFileError, match="cannot be saved"):
            model.save(tmp_path / "m")
    with pytest.raises(ValueError, match="not fitted"):
        RareEventClassifier().save(tmp_path / "m")
    assert not list(tmp_path.iterdir())


@pytest.mark.slow
def test_damaged_files_are_refused_or_valid(tmp_path):
    outcomes = set()
    for seed in range(120):
        (tmp_path / "m").write_bytes(damaged(FUZZED[seed % 3][0], seed))
        outcomes.add(outcome(tmp_path / "m", FUZZED[seed % 3][1]))
    assert outcomes == {"refused", "valid"}


def test_a_stored_file_of_version_2_gives_the_scores_that_it_gave():
    found = load(VERSION_2).predict_proba(ROWS_2, history=[])[:, 1]
    np.testing.assert_allclose(found, EXPECTED_2["probabilities"], atol=1e-6)
