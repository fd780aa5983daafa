import json
import sys
from dataclasses import replace
from functools import cache
from pathlib import Path
from typing import get_args

import numpy as np
import polars as pl
import pytest
from sklearn.ensemble import AdaBoostClassifier, BaggingClassifier
from sklearn.naive_bayes import GaussianNB
from sklearn.svm import LinearSVC

from steelyard import load
from steelyard._evaluation.decisions.rules import DecisionRule
from steelyard._evaluation.stats.calibration_curves import Calibrator, Curve
from steelyard._features.encoders import NumberEncoder
from steelyard._features.target_encoder import TargetEncoder
from steelyard._model.arrays import Rescaled, Trees
from steelyard.datasets import make_fraud
from steelyard.decision import Budget, Costs
from steelyard.exceptions import ExportError, SteelyardWarning
from tests.classifier.tables import normal_rows, quick
from tests.model import damage
from tests.model.export.helpers import (
    assert_same_answers,
    mixed_rows,
    onnxruntime,
    run_onnx,
    session_of,
)

onnx = pytest.importorskip("onnx")
pytestmark = pytest.mark.filterwarnings("ignore::steelyard.exceptions.SteelyardWarning")
STORED = Path(__file__).parents[1]
NEW = mixed_rows(500, 1, new=True)[0]


@cache
def fitted(n_classes=2, **options):
    X, y = mixed_rows(900, n_classes=n_classes)
    return quick(**options).fit(X, np.array(["no", "yes", "é'"])[y])


def agrees(model, X, folder, batch=False):
    session = session_of(model, folder, batch)
    assert_same_answers(model, X, *run_onnx(session, X))
    return session


def with_parts(model, **parts):
    other = model.with_goal(model.goal)
    other._model = replace(other._model, **parts)
    return other


@pytest.mark.parametrize("n_classes", [2, 3])
@pytest.mark.parametrize(
    "member",
    [
        *("average", "rotation-trees", "spline-logistic", "kernel-logistic", "neural-net"),
        *("scorecard", AdaBoostClassifier(n_estimators=5), BaggingClassifier(LinearSVC(), 3)),
    ],
    ids=str,
)
def test_every_kind_of_member(member, n_classes, tmp_path):
    X, y = normal_rows(150, rate=0.2, n_classes=n_classes)
    model = quick(model=member).fit(X, y)
    rows = pl.DataFrame(3 * normal_rows(300, 1)[0], [f"column {j}" for j in range(3)])
    agrees(model, rows, tmp_path)


@pytest.mark.parametrize(("member", "n_classes"), [("tree", 2), ("logistic", 3), ("scorecard", 2)])
def test_every_encoder_with_missing_and_unseen_values(member, n_classes, tmp_path):
    model = fitted(n_classes, model=member)
    session = agrees(model, NEW, tmp_path)
    for n_rows in (0, 1):
        assert len(run_onnx(session, NEW[:n_rows])[1]) == n_rows
    features = model._model.encoder.features
    if member != "scorecard":
        assert any(isinstance(f, NumberEncoder) and f.flags_beyond for f in features)
        assert any(isinstance(f, TargetEncoder) and f.columns == (4,) for f in features)


@pytest.mark.parametrize("n_classes", [2, 3])
def test_trees_of_one_leaf(n_classes, tmp_path):
    X, y = normal_rows(200, rate=0.2, n_classes=n_classes)
    X = pl.DataFrame(X, ["a", "b", "c"])
    model = quick(model="tree").fit(X, y)
    blend = model._model.blend
    tree = blend.members[0].part
    root = np.zeros(1, np.int32)
    leaf = Trees("shares", root, root - 1, tree.threshold[:1], root, 0 * tree.value[:1] + 0.3)
    forest = Trees.join([tree, leaf, tree, leaf], np.array([0.4, 0.1, 0.3, 0.2]), "shares")
    blend = replace(blend, members=(replace(blend.members[0], part=forest),))
    agrees(with_parts(model, source=blend), X, tmp_path)


def test_crosses_of_codes_and_categories(tmp_path):
    rng = np.random.default_rng(0)
    user, role = rng.integers(60, size=4000), rng.integers(4, size=4000)
    y = rng.random(4000) < np.where(rng.random((60, 4)) < 0.2, 0.9, 0.02)[user, role]
    X = pl.DataFrame({"user": [f"u{u}" for u in user], "role": role.astype(float)})
    model = quick().fit(X, y)
    assert any(len(feature.columns) == 2 for feature in model._model.encoder.features)
    odd = pl.DataFrame({"user": ["u1", "new", None, "u2", "u3"], "role": [9.0, 1, 1, None, -0.0]})
    agrees(model, pl.concat([X[:200], odd]), tmp_path)


@pytest.mark.parametrize("member", ["tree", "logistic"])
def test_rescaled_members_isotonic_curves_and_a_prevalence(member, tmp_path):
    model = quick(model=member, prevalence={1: 0.01}).fit(*normal_rows(300, n_classes=3))
    blend = model._model.blend
    members = [replace(m, part=Rescaled(m.part, np.array([5.0, 1, 2]))) for m in blend.members]
    curve = Curve("isotonic", np.array([-2.0, 0, 1]), np.array([-3, -0.5, 2]), 0.7)
    blend = replace(blend, members=tuple(members))
    rows = pl.DataFrame(4 * normal_rows(300, 1)[0], [f"column {j}" for j in range(3)])
    agrees(with_parts(model, source=blend, calibrator=Calibrator((curve,) * 3)), rows, tmp_path)


def test_models_of_version_1_which_hold_every_rule(tmp_path):
    rows = pl.DataFrame(json.loads((STORED / "released" / "answers.json").read_text())["rows"])
    rules = set()
    for path in sorted((STORED / "released").glob("*.steelyard")):
        model = load(path)
        agrees(model, pl.concat([rows] * 90), tmp_path, batch=True)
        rules.add(type(model._model.rule))
    assert rules == set(get_args(DecisionRule))


@pytest.mark.parametrize("path", damage.STORED, ids=lambda path: path.stem)
def test_blends_of_version_1(path, tmp_path):
    agrees(load(path), damage.ROWS, tmp_path)


@pytest.mark.parametrize("goal", [Budget(0.07), Budget(0.07, exact=True)], ids=repr)
def test_a_budget_splits_tied_rows_in_order(goal, tmp_path):
    X, y = normal_rows(1000)
    X = pl.DataFrame({"x": X[:, 0] > 1, "z": X[:, 1] > 0})
    model = quick(goal).fit(X, y)
    session = agrees(model, X, tmp_path, batch=True)
    assert X.with_columns(d=model.predict(X)).n_unique() > X.n_unique()
    assert not len(run_onnx(session, X[:0])[1])


@pytest.mark.parametrize("size", [1, 7])
def test_a_budget_holds_for_equal_rows_that_come_a_few_at_a_time(size, tmp_path):
    X, y = normal_rows(1000)
    X = pl.DataFrame({"x": X[:, 0] > 0})
    model = quick(Budget(0.1)).fit(X, y)
    onnxruntime.set_seed(0)
    session, x = session_of(model, tmp_path), np.tile(X["x"].to_numpy().astype(float), 7)
    flagged = np.concatenate([session.run(None, {"x": part})[1] for part in x.reshape(-1, size)])
    assert flagged.mean() == pytest.approx(0.1, abs=0.02)
    assert not flagged[x == 0].any()


@pytest.mark.parametrize("columns", [["amount", "at"], ["at", "amount"]])
def test_lightgbm_at_noon_alone_and_in_a_batch(columns, tmp_path):
    rng = np.random.default_rng(0)
    hours = rng.integers(24 * 60, size=1000)
    X = pl.DataFrame({"at": hours.astype("M8[h]").astype("M8[us]"), "amount": rng.random(1000)})
    y = rng.random(1000) < np.where((hours % 24 >= 1) & (hours % 24 <= 12), 0.4, 0.02)
    model = quick(model="lightgbm").fit(X[columns], y)
    session, noon = agrees(model, X, tmp_path), X.filter(hours % 24 == 12)[:1]
    assert_same_answers(model, noon, *run_onnx(session, noon))


def test_the_check_finds_a_fault_that_shows_only_alone_and_at_a_boundary(tmp_path, monkeypatch):
    from steelyard._model.export.onnx import features

    model = fitted(model="scorecard")
    edge = next(f.edges[0] for f in model._model.encoder.features if f.column == 0)
    right = features._bands

    def wrong(encoder, values):
        is_hit = values.apply("Shape", end=1).equals(1) & values.equals(np.nextafter(edge, 0))
        return right(encoder, is_hit.choose(np.inf, values))

    monkeypatch.setattr(features, "_bands", wrong)
    with pytest.raises(ExportError, match="differs from the model"):
        model.to_onnx(tmp_path / "m.onnx")


@pytest.mark.parametrize(
    "costs", [Costs(false_alarm=2, miss="fee"), Costs(review="fee", miss="loss")], ids=repr
)
def test_costs_by_row(costs, tmp_path):
    model, rows = fitted(model="tree").with_goal(costs), NEW.with_columns(loss=pl.col("fee") ** 2)
    session = agrees(model, rows, tmp_path)
    assert_same_answers(model, rows, *session.run(None, model.export_inputs(rows)))
    for unfit in (None, -1.0):
        with pytest.raises(Exception, match="'fee' holds costs, but is missing or negative"):
            run_onnx(session, rows.with_columns(fee=pl.lit(unfit)))


def test_history_and_text_are_inputs(tmp_path):
    payments = make_fraud(700, rate=0.1).sort("date")
    memos = [
        f"{'urgent' if f else 'usual'} note {i} on it" for i, f in enumerate(payments["fraud"])
    ]
    X, y = payments.drop("fraud").with_columns(memo=pl.Series(memos)), payments["fraud"]
    model = quick(entities=["customer"], label_delay="1d", roles={"memo": "text"})
    model.fit(X[:600], y[:600], time="date")
    with pytest.warns(SteelyardWarning, match="export_inputs"):
        session = session_of(model, tmp_path)
    past = {"history": (X[:600], y[:600])}
    values = model.export_inputs(X[600:], **past)
    assert_same_answers(model, X[600:], *session.run(None, values), **past)
    listed = json.loads(session.get_modelmeta().custom_metadata_map["inputs"])
    assert [i["name"] for i in listed] == [i.name for i in session.get_inputs()] == list(values)
    sources = {each["name"]: each["source"] for each in listed}
    assert (sources["amount"], sources["memo: score"]) == ("column", "text")
    assert sources["customer: time since the last event"] == "history"


def test_the_users_own_marks_are_missing_values(tmp_path):
    model = fitted(model="tree")
    marked = with_parts(model, schema=replace(model._model.schema, missing=("-1,0", "unknown")))
    rows = NEW.with_columns(pl.col("amount").fill_null(-1), pl.col("kind").fill_null("Unknown"))
    rows = rows.with_columns(pl.col("age").fill_null(np.inf))
    assert_same_answers(model, NEW, *run_onnx(session_of(marked, tmp_path), rows))


def test_the_file_is_standard_and_needs_no_locale(tmp_path):
    fitted(model="tree").to_onnx(tmp_path / "m.onnx")
    proto = onnx.load(tmp_path / "m.onnx")
    onnx.checker.check_model(proto, full_check=True)
    assert {node.domain for node in proto.graph.node} == {"", "ai.onnx.ml"}
    assert "StringNormalizer" not in {node.op_type for node in proto.graph.node}
    assert [each.name for each in proto.graph.input] == NEW.columns
    assert [each.name for each in proto.graph.output] == ["probability", "decision"]


def test_columns_may_have_the_names_of_outputs_and_nodes(tmp_path):
    X, y = normal_rows(200)
    X = pl.DataFrame(X, ["decision", "_1", "decision_2"])
    model = quick().fit(X, y > 0)
    session, values = session_of(model, tmp_path), model.export_inputs(X)
    assert list(values) == ["decision_3", "_1", "decision_2"]
    assert_same_answers(model, X, *session.run(None, values))


@pytest.mark.parametrize(
    ("options", "named"),
    [
        ({"model": GaussianNB()}, "its GaussianNB has no form as arrays"),
        ({"goal": Costs(false_alarm=1, miss=np.full(200, 9.0))}, "a list as miss"),
        ({"goal": Budget(0.1, exact=True)}, "never a row that is scored alone.*batch=True"),
    ],
)
def test_what_cannot_be_exported_is_refused_by_name(options, named, tmp_path):
    with pytest.raises(ExportError, match=named):
        quick(**options).fit(*normal_rows(200)).to_onnx(tmp_path / "m.onnx")
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(
    ("target", "fault"),
    [
        ("features._target_encoding", lambda right: lambda *given: right(*given) * 0.99),
        ("features._cosine", lambda right: lambda angle: angle),
        ("model.cut_above", lambda right: lambda threshold: threshold / 2),
    ],
)
def test_a_wrong_export_is_not_written(target, fault, tmp_path, monkeypatch):
    model, path = fitted(), tmp_path / "m.onnx"
    model.to_onnx(path)
    before, (module, name) = path.read_bytes(), target.split(".")
    module = sys.modules[f"steelyard._model.export.onnx.{module}"]
    monkeypatch.setattr(module, name, fault(getattr(module, name)))
    with pytest.raises(ExportError, match="differs from the model"):
        model.to_onnx(path)
    assert [each.read_bytes() for each in tmp_path.iterdir()] == [before]


def test_without_the_extra(tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "onnxruntime", None)
    with pytest.raises(ExportError, match=r"pip install \"\.\[onnx\]\""):
        fitted().to_onnx(tmp_path / "m.onnx")
