"""What earlier releases stored: model files of each version, and pickled estimators."""

import gzip
import json
import pickle
import pickletools
import re
import zipfile
from pathlib import Path

import numpy as np
import polars as pl
import pytest

from steelyard import load
from steelyard._model.file.tags import TAGS
from steelyard.decision import Costs, MinRecall
from tests.classifier.tables import normal_rows, quick
from tests.tables import blobs

pytestmark = pytest.mark.filterwarnings("ignore::sklearn.exceptions.InconsistentVersionWarning")
FOLDER = Path(__file__).with_name("released")
STORED = json.loads((FOLDER / "answers.json").read_text())
ROWS = pl.DataFrame(STORED["rows"])


def opened(name):
    if name.endswith(".steelyard"):
        return load(FOLDER / name)
    return pickle.loads(gzip.decompress((FOLDER / name).read_bytes()))


@pytest.mark.parametrize("name", STORED["answers"])
def test_it_gives_the_answers_that_it_gave(name):
    first, expected = opened(name), STORED["answers"][name]
    rows = ROWS if hasattr(first, "summary_") else ROWS.drop("channel").to_numpy()
    for model in (first, pickle.loads(pickle.dumps(first))):
        np.testing.assert_allclose(model.predict_proba(rows), expected["probabilities"], atol=1e-6)
        assert model.predict(rows).tolist() == expected["decisions"]


def test_every_tag_of_version_1_is_in_a_stored_file():
    paths = [*FOLDER.glob("*.steelyard"), *FOLDER.parent.glob("version-1*.steelyard")]
    texts = (zipfile.ZipFile(path).read("model.json") for path in paths)
    tags = {tag for text in texts for tag in re.findall(r'"type": "(\w+)"', text.decode())}
    assert len(tags) == 35
    assert tags <= set(TAGS.values())


@pytest.mark.parametrize("name", ["classifier.pickle.gz", "threshold.pickle.gz"])
def test_an_old_pickle_keeps_its_held_out_scores(name):
    model = opened(name)
    assert model.with_goal("mcc").threshold_ != model.threshold_
    assert model.get_params()["goal"] == model.goal


def test_an_old_pickle_can_be_saved_and_reported(tmp_path):
    model = opened("classifier.pickle.gz")
    model.save(tmp_path / "m")
    assert np.array_equal(load(tmp_path / "m").predict_proba(ROWS), model.predict_proba(ROWS))
    assert len(model.held_out_rows_) == len(model.held_out_proba_) > 100
    assert "The rule catches" in model.to_html()


def test_a_new_pickle_names_no_private_class_of_the_model():
    X, y = normal_rows(600)
    model = quick(MinRecall(0.7)).fit(X, y)
    stored = pickle.dumps(model, 2)
    named = {name for op, name, _ in pickletools.genops(stored) if op.name == "GLOBAL"}
    assert {name.split()[1] for name in named if "steelyard" in name} == {
        *("RareEventClassifier", "MinRecall")
    }
    assert pickle.loads(stored).summary_ == model.summary_


def test_what_no_file_can_hold_can_be_pickled():
    X, y = normal_rows(200)
    model = quick(Costs(false_alarm=1, miss=np.full(200, 9.0))).fit(X, y)
    assert np.array_equal(pickle.loads(pickle.dumps(model)).predict(X), model.predict(X))


VERSION_2 = zipfile.ZipFile(FOLDER / "version-2.zip")
ANSWERS_2 = json.loads(VERSION_2.read("answers.json"))
TABLE_2 = pl.read_parquet(VERSION_2.read("table.parquet"))


def unpickled(name):
    return pickle.loads(VERSION_2.read(f"{name}.pickle"))


@pytest.mark.filterwarnings("ignore::steelyard.exceptions.SteelyardWarning")
@pytest.mark.parametrize(
    "file", [name for name in VERSION_2.namelist() if name.endswith((".pickle", ".steelyard"))]
)
def test_what_the_release_of_version_2_stored_gives_the_answers_that_it_gave(file, tmp_path):
    name, suffix = file.split(".")
    first = unpickled(name) if suffix == "pickle" else load(VERSION_2.extract(file, tmp_path))
    expected = dict(ANSWERS_2.get(name, {"rows": None}))
    kind, table = expected.pop("rows"), TABLE_2.drop("fraud")
    rows = blobs()[0][:12] if kind == "numbers" else table.head(12)
    past = {"history": (table, TABLE_2["fraud"])} if kind == "events" else {}
    for stored in (first, pickle.loads(pickle.dumps(first))):
        assert type(stored).__module__.startswith("steelyard")
        for method, answer in expected.items():
            np.testing.assert_allclose(getattr(stored, method)(rows, **past), answer, atol=1e-6)


def test_results_that_the_release_of_version_2_pickled_can_still_be_read():
    assert "goal" in str(unpickled("summary"))
    assert unpickled("check").to_dict()["rows"] == 500
    study = unpickled("study")
    assert study.to_dict()["verdict"] == study.verdict
    assert "rus" in study.to_html()
    assert len(unpickled("explanation").reasons()) == 3


VERSION_3 = zipfile.ZipFile(FOLDER / "version-3.zip")


@pytest.mark.filterwarnings("ignore::steelyard.exceptions.SteelyardWarning")
@pytest.mark.parametrize("file", [n for n in VERSION_3.namelist() if n.endswith(".steelyard")])
def test_a_file_of_version_3_gives_the_answers_that_it_gave(file, tmp_path):
    model, table = load(VERSION_3.extract(file, tmp_path)), TABLE_2.drop("fraud")
    past = {"history": (table, TABLE_2["fraud"])} if model.entities else {}
    expected = json.loads(VERSION_3.read("answers.json"))[file]
    for method, answer in expected.items():
        found = getattr(model, method)(table.head(12), **past)
        np.testing.assert_allclose(found, answer, atol=1e-6)
